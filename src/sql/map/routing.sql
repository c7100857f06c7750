-- From a key to its shard, and from a shard or an id to its node or partition.

CREATE FUNCTION @extschema@.shard_node(shard integer)
    RETURNS text AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.shard_node(integer) IS 'the node that owns a shard, if any';

CREATE FUNCTION @extschema@.id_node(id bigint)
    RETURNS text AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_node(id bigint, layout @extschema@.id_layout)
    RETURNS text AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.id_node(bigint) IS 'the node that owns an id''s shard, if any';
COMMENT ON FUNCTION @extschema@.id_node(bigint, @extschema@.id_layout)
    IS 'the node that owns an id''s shard, if any';

CREATE FUNCTION @extschema@.shard_for_key(key bigint, shards integer)
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@.shard_for_text(key text, shards integer)
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@.id_shard_hash(id bigint, seed bigint)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION @extschema@.id_shard_hash(bigint, bigint) IS 'implementation of id_shard_ops';

-- Never add function 1: hash joins and aggregates on any bigint could then pick it for "=".
CREATE OPERATOR CLASS @extschema@.id_shard_ops FOR TYPE bigint USING hash AS
    OPERATOR 1 = (bigint, bigint),
    FUNCTION 2 @extschema@.id_shard_hash(bigint, bigint);
COMMENT ON OPERATOR CLASS @extschema@.id_shard_ops USING hash
    IS 'PARTITION BY HASH with this puts shard s in (MODULUS n, REMAINDER s % n)';
COMMENT ON OPERATOR FAMILY @extschema@.id_shard_ops USING hash IS 'partitions ids by their shard';
