-- Installing and dropping, and the other DDL that idgen has to hear of.

CREATE FUNCTION idgen_private.inherit() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_inherit' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.inherit()
    IS 'go on from the counters and windows that an earlier installation has left in shared memory';
SELECT idgen_private.inherit();  -- install only

CREATE FUNCTION idgen_private.settle() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_settle' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.settle() IS 'make any skip that a promotion calls for, and note it';
SELECT idgen_private.settle();

-- A later skip would include a new counter, and miss one whose deletion is then rolled back.
CREATE FUNCTION idgen_private.settle_first() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.settle();
    RETURN NULL;
EXCEPTION WHEN undefined_function THEN
    RETURN NULL;  -- the session has an older library
END $$;
COMMENT ON FUNCTION idgen_private.settle_first() IS 'skip ahead before the set of counters changes';

CREATE TRIGGER idgen_settle_first BEFORE INSERT OR DELETE ON @extschema@.idgen_counters
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.settle_first();
COMMENT ON TRIGGER idgen_settle_first ON @extschema@.idgen_counters
    IS 'makes any skip that a promotion calls for';
ALTER TABLE @extschema@.idgen_counters ENABLE ALWAYS TRIGGER idgen_settle_first;

CREATE FUNCTION idgen_private.remember() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_remember' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.remember()
    IS 'put the horizon, the counters and the windows in shared memory';

-- pg_restore --clean drops the extension, perhaps as the first thing since a restart. A library that
-- is older or has been removed must not stand in the way.
CREATE FUNCTION idgen_private.before_drop() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.remember();
EXCEPTION WHEN undefined_function OR undefined_file OR feature_not_supported THEN
    NULL;
END $$;
COMMENT ON FUNCTION idgen_private.before_drop() IS 'keep what a later installation must go on from';

CREATE EVENT TRIGGER idgen_before_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SUBSCRIPTION') EXECUTE FUNCTION idgen_private.before_drop();
COMMENT ON EVENT TRIGGER idgen_before_drop IS 'keeps what idgen must go on from';

-- GRANT ALL includes TRIGGER, with which a role could replace the triggers of idgen's tables, or add
-- one that runs as whoever writes them.
CREATE FUNCTION idgen_private.refuse_trigger() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pg_has_role('pg_database_owner', 'USAGE') AND EXISTS (
        SELECT FROM pg_event_trigger_ddl_commands() made
        JOIN pg_trigger t ON (t.tableoid, t.oid) = (made.classid, made.objid)
        JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = ('pg_class'::regclass, t.tgrelid, 'e')
        JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'idgen')
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'must be owner of the database to create a trigger on a table of idgen';
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.refuse_trigger() IS 'keep other roles'' triggers off idgen''s tables';

CREATE EVENT TRIGGER idgen_refuse_trigger ON ddl_command_end
    WHEN TAG IN ('CREATE TRIGGER') EXECUTE FUNCTION idgen_private.refuse_trigger();
COMMENT ON EVENT TRIGGER idgen_refuse_trigger IS 'keeps other roles'' triggers off idgen''s tables';
