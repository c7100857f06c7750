-- What a router by key is made of. As with id_shard_ops, PARTITION BY HASH with one of these classes
-- puts a key in (MODULUS n, REMAINDER its shard of n), and none may ever get a function 1.
--
-- A router declares any integer key as bigint. The narrower types are there for the constants and
-- parameters that it is compared with, which would otherwise not prune.

CREATE FUNCTION idgen_private.key_hash(smallint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_key_hash_int2' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION idgen_private.key_hash(integer, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_key_hash_int4' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION idgen_private.key_hash(bigint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_key_hash_int8' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION idgen_private.key_hash(smallint, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.key_hash(integer, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.key_hash(bigint, bigint) IS 'implementation of a router by key';

CREATE FUNCTION idgen_private.text_hash(smallint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_text_hash_int2' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION idgen_private.text_hash(integer, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_text_hash_int4' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION idgen_private.text_hash(bigint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_text_hash_int8' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION idgen_private.text_hash(text, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_text_hash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION idgen_private.text_hash(uuid, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_text_hash_uuid' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION idgen_private.text_hash(smallint, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.text_hash(integer, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.text_hash(bigint, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.text_hash(text, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.text_hash(uuid, bigint) IS 'implementation of a router by key';

CREATE OPERATOR CLASS idgen_private.key_shard_ops FOR TYPE bigint USING hash AS
    OPERATOR 1 = (bigint, bigint), FUNCTION 2 (bigint) idgen_private.key_hash(bigint, bigint),
    OPERATOR 1 = (bigint, integer), FUNCTION 2 (integer) idgen_private.key_hash(integer, bigint),
    OPERATOR 1 = (bigint, smallint), FUNCTION 2 (smallint) idgen_private.key_hash(smallint, bigint);
COMMENT ON OPERATOR CLASS idgen_private.key_shard_ops USING hash IS 'partitions by shard_for_key';
COMMENT ON OPERATOR FAMILY idgen_private.key_shard_ops USING hash IS 'partitions by shard_for_key';

CREATE OPERATOR CLASS idgen_private.bigint_text_shard_ops FOR TYPE bigint USING hash AS
    OPERATOR 1 = (bigint, bigint), FUNCTION 2 (bigint) idgen_private.text_hash(bigint, bigint),
    OPERATOR 1 = (bigint, integer), FUNCTION 2 (integer) idgen_private.text_hash(integer, bigint),
    OPERATOR 1 = (bigint, smallint), FUNCTION 2 (smallint) idgen_private.text_hash(smallint, bigint);
COMMENT ON OPERATOR CLASS idgen_private.bigint_text_shard_ops USING hash IS 'partitions by shard_for_text';
COMMENT ON OPERATOR FAMILY idgen_private.bigint_text_shard_ops USING hash IS 'partitions by shard_for_text';

CREATE OPERATOR CLASS idgen_private.text_shard_ops FOR TYPE text USING hash AS
    OPERATOR 1 = (text, text), FUNCTION 2 (text) idgen_private.text_hash(text, bigint);
COMMENT ON OPERATOR CLASS idgen_private.text_shard_ops USING hash IS 'partitions by shard_for_text';
COMMENT ON OPERATOR FAMILY idgen_private.text_shard_ops USING hash IS 'partitions by shard_for_text';

CREATE OPERATOR CLASS idgen_private.uuid_text_shard_ops FOR TYPE uuid USING hash AS
    OPERATOR 1 = (uuid, uuid), FUNCTION 2 (uuid) idgen_private.text_hash(uuid, bigint);
COMMENT ON OPERATOR CLASS idgen_private.uuid_text_shard_ops USING hash IS 'partitions by shard_for_text';
COMMENT ON OPERATOR FAMILY idgen_private.uuid_text_shard_ops USING hash IS 'partitions by shard_for_text';

-- This body is parsed now, so a router's user needs no USAGE on the extension's schema.
CREATE FUNCTION idgen_private.next_local_id(layout @extschema@.id_layout) RETURNS bigint LANGUAGE sql
    RETURN @extschema@.next_shard_id((SELECT min(shard) FROM @extschema@.idgen_shards
        WHERE node = (SELECT @extschema@.idgen_local_node())), layout);
COMMENT ON FUNCTION idgen_private.next_local_id(@extschema@.id_layout)
    IS 'a new id from one of this node''s shards, for a key that a router must make';
