-- Set-up scripts grant everything in a schema to an application's role, or make that the default for
-- new objects. Neither may let that role do what is for the database's owner. The C functions check
-- for themselves, and the others write one of the tables below.

CREATE FUNCTION idgen_private.require_owner() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A subscription may apply its publisher's map under any role.
    IF NOT pg_has_role('pg_database_owner', 'USAGE')
        AND current_setting('session_replication_role') <> 'replica'
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('must be owner of the database to change table %s', TG_TABLE_NAME);
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.require_owner() IS 'refuse a write by any role but the owner';

DO $$
DECLARE
    guarded regclass;
BEGIN
    FOREACH guarded IN ARRAY ARRAY['@extschema@.idgen_nodes', '@extschema@.idgen_shards',
        '@extschema@.idgen_moves', '@extschema@.idgen_migrations', '@extschema@.idgen_counters',
        '@extschema@.idgen_restored_counters', '@extschema@.idgen_restored_horizons',
        '@extschema@.idgen_worker_pools', '@extschema@.idgen_imports', 'idgen_private.handovers',
        'idgen_private.identity', 'idgen_private.workers']
    LOOP
        EXECUTE format($sql$
            CREATE TRIGGER idgen_require_owner BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %1$s
                FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.require_owner();
            ALTER TABLE %1$s ENABLE ALWAYS TRIGGER idgen_require_owner;
            COMMENT ON TRIGGER idgen_require_owner ON %1$s
                IS 'refuses any role but the database''s owner, whatever was granted'$sql$, guarded);
    END LOOP;
END $$;

-- These cannot check their caller: sequences, and what runs as the extension's owner. No grant in
-- the extension's own schema reaches them, but default privileges do.
DO $$
BEGIN
    PERFORM idgen_private.revoke_all('SCHEMA idgen_private', nspacl)
    FROM pg_namespace WHERE nspname = 'idgen_private';
    GRANT USAGE ON SCHEMA idgen_private TO PUBLIC;

    PERFORM idgen_private.revoke_all('TABLE ' || oid::regclass, relacl)
    FROM pg_class WHERE relnamespace = 'idgen_private'::regnamespace
        AND (relname IN ('horizon', 'origin', 'window_floor', 'identity', 'workers', 'handovers')
            OR relkind = 'S' AND relname ^@ 'counter_');
    GRANT SELECT ON idgen_private.horizon, idgen_private.identity, idgen_private.workers,
        idgen_private.handovers TO PUBLIC;

    PERFORM idgen_private.revoke_all('FUNCTION ' || oid::regprocedure,
        coalesce(proacl, acldefault('f', proowner)))
    FROM pg_proc WHERE pronamespace = 'idgen_private'::regnamespace
        AND proname IN ('create_storage', 'drop_storage', 'claim_worker', 'check_lease_clock',
            'inherit', 'remember', 'take_over');
END $$;
