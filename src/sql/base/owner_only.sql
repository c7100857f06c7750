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
    protected regclass;
BEGIN
    FOREACH protected IN ARRAY ARRAY['@extschema@.idgen_nodes', '@extschema@.idgen_shards',
        '@extschema@.idgen_moves', '@extschema@.idgen_migrations', '@extschema@.idgen_counters',
        '@extschema@.idgen_restored_counters', '@extschema@.idgen_restored_horizons',
        '@extschema@.idgen_worker_pools', '@extschema@.idgen_imports', 'idgen_private.handovers',
        'idgen_private.identity', 'idgen_private.workers', 'idgen_private.canary']
    LOOP
        EXECUTE format($sql$
            CREATE TRIGGER idgen_require_owner BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %1$s
                FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.require_owner();
            ALTER TABLE %1$s ENABLE ALWAYS TRIGGER idgen_require_owner;
            COMMENT ON TRIGGER idgen_require_owner ON %1$s
                IS 'refuses any role but the database''s owner, whatever was granted'$sql$, protected);
    END LOOP;
END $$;

-- Sequences cannot check their caller, and nor can what runs as the extension's owner. So they keep
-- no grant but SELECT, whether it comes from default privileges or from a script that visits every
-- schema.
CREATE FUNCTION idgen_private.withdraw_grants() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.revoke_all('SCHEMA idgen_private', nspacl, 'USAGE')
    FROM pg_namespace WHERE nspname = 'idgen_private';

    -- Every GRANT in the database comes here, and there may be thousands of counters.
    PERFORM idgen_private.revoke_all('SEQUENCE ' || oid::regclass, relacl, 'SELECT')
    FROM pg_class WHERE relnamespace = 'idgen_private'::regnamespace AND relkind = 'S'
        AND (relname IN ('horizon', 'origin', 'settled', 'window_floor') OR relname LIKE 'counter\_%')
        AND EXISTS (SELECT FROM aclexplode(relacl) WHERE grantee <> relowner AND privilege_type <> 'SELECT');

    PERFORM idgen_private.revoke_all('FUNCTION ' || oid::regprocedure,
        coalesce(proacl, acldefault('f', proowner)))
    FROM pg_proc WHERE pronamespace = 'idgen_private'::regnamespace
        AND proname IN ('create_storage', 'drop_storage', 'claim_worker', 'check_lease_clock',
            'inherit', 'remember', 'take_over');
END $$;
COMMENT ON FUNCTION idgen_private.withdraw_grants() IS 'take back what is for the owner alone';
SELECT idgen_private.withdraw_grants();

CREATE FUNCTION idgen_private.after_grant() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.withdraw_grants();
END $$;
COMMENT ON FUNCTION idgen_private.after_grant() IS 'undo a grant of what is for the owner alone';

CREATE EVENT TRIGGER idgen_after_grant ON ddl_command_end
    WHEN TAG IN ('GRANT') EXECUTE FUNCTION idgen_private.after_grant();
COMMENT ON EVENT TRIGGER idgen_after_grant IS 'keeps grants off what is for the owner alone';
