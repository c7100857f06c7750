CREATE FUNCTION idgen_private.excerpt(value text) RETURNS text
    AS 'MODULE_PATHNAME', 'idgen_excerpt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION idgen_private.excerpt(text) IS 'as much of a text as a message should repeat';
