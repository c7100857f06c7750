-- What converting and leaving ask of an edition. The extension answers in convert/extension.sql.

CREATE FUNCTION idgen_private.sample_id(shard integer, layout @extschema@.id_layout) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF shard = -1 THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'the SQL edition of idgen needs a shard number',
            DETAIL = 'It has no next_node_id().',
            HINT = 'Give any shard, as in shard => 1 or --shard 1.';
    END IF;
    RETURN @extschema@.make_id(clock_timestamp(), shard, 0, layout);
END
$$;

CREATE FUNCTION idgen_private.has_shard_map() RETURNS boolean LANGUAGE sql RETURN false;

CREATE FUNCTION idgen_private.last_lease_end() RETURNS timestamptz LANGUAGE sql
    RETURN NULL::timestamptz;

CREATE FUNCTION idgen_private.own_state() RETURNS TABLE (object text, remains text) LANGUAGE sql
    AS 'SELECT NULL, NULL WHERE false';

CREATE FUNCTION @extschema@.idgen_node_shard() RETURNS integer LANGUAGE sql RETURN NULL::integer;
COMMENT ON FUNCTION @extschema@.idgen_node_shard()
    IS 'the shard number that next_node_id uses on this server, or null if it has none';
