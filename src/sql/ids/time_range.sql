-- Querying by time through the key.

CREATE FUNCTION @extschema@.id_floor(since timestamptz)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_floor(since timestamptz, layout @extschema@.id_layout)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION idgen_private.last_id_between(since timestamptz, until timestamptz,
        layout @extschema@.id_layout)
    RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_last_id_between' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION idgen_private.last_id_between(timestamptz, timestamptz,
        @extschema@.id_layout)
    IS 'implementation of id_between';

CREATE FUNCTION idgen_private.between_support(internal)
    RETURNS internal
    AS 'MODULE_PATHNAME', 'idgen_between_support' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION idgen_private.between_support(internal)
    IS 'planner support for id_between';

-- Both ends are inclusive. "< id_floor(until)" would miss bigint's maximum, which is an id, and
-- with ">" at the lower end the planner would keep the partition before it.
CREATE FUNCTION @extschema@.id_between(id bigint, since timestamptz, until timestamptz,
        layout @extschema@.id_layout)
    RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE SUPPORT idgen_private.between_support
    RETURN id BETWEEN @extschema@.id_floor(since, layout)
        AND idgen_private.last_id_between(since, until, layout);
CREATE FUNCTION @extschema@.id_between(id bigint, since timestamptz, until timestamptz)
    RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN @extschema@.id_between(id, since, until, 'default'::@extschema@.id_layout);
