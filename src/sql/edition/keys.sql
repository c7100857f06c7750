-- From a key to its shard.

CREATE FUNCTION @extschema@.shard_for_key(key bigint, shards integer) RETURNS integer
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF shards < 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('shard count %s is out of range', shards),
            HINT = 'There must be at least one shard.';
    END IF;
    RETURN (key % shards + shards) % shards;
END
$$;

CREATE FUNCTION @extschema@.shard_for_text(key text, shards integer) RETURNS integer
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN @extschema@.shard_for_key(
        ('x' || encode(sha256(convert_to(key, 'UTF8')), 'hex'))::bit(32)::bigint, shards);
