-- Taking ids apart, and putting them together.

CREATE FUNCTION @extschema@.id_time(id bigint)
    RETURNS timestamptz AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_time(id bigint, layout @extschema@.id_layout)
    RETURNS timestamptz AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.id_time(bigint)
    IS 'when an id was made';
COMMENT ON FUNCTION @extschema@.id_time(bigint, @extschema@.id_layout)
    IS 'when an id was made';

CREATE FUNCTION @extschema@.id_shard(id bigint)
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_shard(id bigint, layout @extschema@.id_layout)
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.id_shard(bigint)
    IS 'an id''s logical shard';
COMMENT ON FUNCTION @extschema@.id_shard(bigint, @extschema@.id_layout)
    IS 'an id''s logical shard';

CREATE FUNCTION @extschema@.id_sequence(id bigint)
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_sequence(id bigint, layout @extschema@.id_layout)
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.id_sequence(bigint)
    IS 'an id''s number within its tick';
COMMENT ON FUNCTION @extschema@.id_sequence(bigint, @extschema@.id_layout)
    IS 'an id''s number within its tick';

CREATE FUNCTION @extschema@.id_parts(id bigint,
        OUT created_at timestamptz, OUT shard integer, OUT sequence integer)
    RETURNS record AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_parts(id bigint, layout @extschema@.id_layout,
        OUT created_at timestamptz, OUT shard integer, OUT sequence integer)
    RETURNS record AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.id_parts(bigint)
    IS 'an id''s time, shard and sequence number';
COMMENT ON FUNCTION @extschema@.id_parts(bigint, @extschema@.id_layout)
    IS 'an id''s time, shard and sequence number';

CREATE FUNCTION @extschema@.make_id(created_at timestamptz, shard integer, sequence integer)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.make_id(created_at timestamptz, shard integer, sequence integer,
        layout @extschema@.id_layout)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.make_id(timestamptz, integer, integer)
    IS 'the id with these parts; reserves nothing';
COMMENT ON FUNCTION @extschema@.make_id(timestamptz, integer, integer, @extschema@.id_layout)
    IS 'the id with these parts; reserves nothing';
