-- Taking ids apart, and putting them together.

CREATE FUNCTION @extschema@.id_time(id bigint)
    RETURNS timestamptz AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_time(id bigint, layout @extschema@.id_layout)
    RETURNS timestamptz AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@.id_shard(id bigint)
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_shard(id bigint, layout @extschema@.id_layout)
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@.id_sequence(id bigint)
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_sequence(id bigint, layout @extschema@.id_layout)
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@.id_parts(id bigint,
        OUT created_at timestamptz, OUT shard integer, OUT sequence integer)
    RETURNS record AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_parts(id bigint, layout @extschema@.id_layout,
        OUT created_at timestamptz, OUT shard integer, OUT sequence integer)
    RETURNS record AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@.make_id(created_at timestamptz, shard integer, sequence integer)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.make_id(created_at timestamptz, shard integer, sequence integer,
        layout @extschema@.id_layout)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
