-- What converting and leaving must know of the extension beyond its public functions.

CREATE FUNCTION idgen_private.require_own_shard(shard integer) RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_require_own_shard' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.require_own_shard(integer)
    IS 'the error that next_shard_id would raise for a shard that is not this database''s';

-- The shard is -1 for next_node_id().
CREATE FUNCTION idgen_private.sample_id(shard integer, layout @extschema@.id_layout) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    detail text;
    hint text;
    id bigint;
BEGIN
    BEGIN
        shard := coalesce(nullif(shard, -1), idgen_private.require_node_shard(layout));
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
        RAISE object_not_in_prerequisite_state USING MESSAGE = SQLERRM, DETAIL = detail,
            HINT = 'On one server, give any shard, as in shard => 1 or --shard 1. '
                'On several, each needs a number of its own. ' || hint;
    END;
    id := @extschema@.make_id(clock_timestamp(), shard, 0, layout);
    PERFORM idgen_private.require_own_shard(shard);
    RETURN id;
END
$$;
COMMENT ON FUNCTION idgen_private.sample_id(integer, @extschema@.id_layout)
    IS 'an id like the next one, which is not issued, or the error that issuing it would raise';

-- The extension's members, with their parts: indexes, triggers, row types and the like.
CREATE FUNCTION idgen_private.own_objects() RETURNS TABLE (classid oid, objid oid)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE own (classid, objid) AS (
        SELECT tableoid, oid FROM pg_extension WHERE extname = 'idgen'
        UNION
        SELECT d.classid, d.objid FROM own
        JOIN pg_depend d ON (d.refclassid, d.refobjid) = (own.classid, own.objid)
        WHERE d.deptype IN ('e', 'i', 'a')
            AND d.objsubid = 0  -- On 14, a generated column counts as part of what it calls.
    )
    TABLE own
$$;
COMMENT ON FUNCTION idgen_private.own_objects() IS 'implementation of idgen_leave';

CREATE FUNCTION idgen_private.has_shard_map() RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (SELECT FROM @extschema@.idgen_shards)
$$;
COMMENT ON FUNCTION idgen_private.has_shard_map() IS 'implementation of idgen_leave';

CREATE FUNCTION idgen_private.last_lease_end() RETURNS timestamptz
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT max(expires_at) FROM idgen_private.workers
$$;
COMMENT ON FUNCTION idgen_private.last_lease_end() IS 'implementation of idgen_leave';

-- What is stored with the extension, and would go with it.
CREATE FUNCTION idgen_private.own_state() RETURNS TABLE (object text, remains text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('counter "%s"', name),
        format('Its tickets have not passed %s.', coalesce(reserved_to, 0))
    FROM @extschema@.idgen_counter_status
    UNION ALL
    SELECT format('worker pool "%s"', name), 'Its workers must stop making ids.'
    FROM @extschema@.idgen_worker_pools
    UNION ALL
    SELECT 'the shard map', 'It goes with the extension.'
    WHERE EXISTS (SELECT FROM @extschema@.idgen_nodes UNION SELECT FROM @extschema@.idgen_shards)
    UNION ALL
    SELECT concat('setting ', setting, ' of role ' || nullif(setrole, 0)::regrole),
        'Only a superuser can restore it where idgen is missing.'
    FROM pg_db_role_setting, unnest(setconfig) setting
    WHERE setting ^@ 'idgen.' AND setdatabase
        IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
$$;
COMMENT ON FUNCTION idgen_private.own_state() IS 'implementation of idgen_leave';
