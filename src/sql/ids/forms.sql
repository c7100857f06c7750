-- Other forms of an id. Each is lossless, and fixed for ever.

CREATE FUNCTION @extschema@.id_to_text(id bigint, format text)
    RETURNS text AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_from_text(string text, format text)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.id_to_text(bigint, text)
    IS 'an id as base62, crockford or shortcode text';
COMMENT ON FUNCTION @extschema@.id_from_text(text, text)
    IS 'the id that base62, crockford or shortcode text stands for';

CREATE FUNCTION @extschema@.id_to_uuid(id bigint)
    RETURNS uuid AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_to_uuid(id bigint, layout @extschema@.id_layout)
    RETURNS uuid AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.id_to_uuid(bigint)
    IS 'an id as a version 7 UUID with the same time';
COMMENT ON FUNCTION @extschema@.id_to_uuid(bigint, @extschema@.id_layout)
    IS 'an id as a version 7 UUID with the same time';

CREATE FUNCTION @extschema@.id_from_uuid(uuid uuid)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_from_uuid(uuid uuid, layout @extschema@.id_layout)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.id_from_uuid(uuid)
    IS 'the inverse of id_to_uuid';
COMMENT ON FUNCTION @extschema@.id_from_uuid(uuid, @extschema@.id_layout)
    IS 'the inverse of id_to_uuid';

CREATE FUNCTION @extschema@.id_scatter(id bigint)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_gather(scattered bigint)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.id_scatter(bigint)
    IS 'a key for this id alone, far from those of its neighbours';
COMMENT ON FUNCTION @extschema@.id_gather(bigint)
    IS 'the inverse of id_scatter';
