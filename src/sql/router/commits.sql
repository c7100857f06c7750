-- postgres_fdw commits on one node after another, so a deferred constraint that fails on the second
-- would leave the first committed. Here a transaction that has written on several nodes has them all
-- check their constraints first. That happens in a deferred trigger, which fires before any commit.

CREATE FUNCTION idgen_private.check_constraints() RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SET CONSTRAINTS ALL IMMEDIATE;
    RETURN pg_current_xact_id_if_assigned() IS NOT NULL;
END $$;
COMMENT ON FUNCTION idgen_private.check_constraints()
    IS 'checks deferred constraints now, and tells whether the transaction has written';

-- A foreign table is the only way to run something in postgres_fdw's transaction on a node.
CREATE VIEW idgen_private.checked_constraints AS
    SELECT idgen_private.check_constraints() AS has_written;
COMMENT ON VIEW idgen_private.checked_constraints IS 'check_constraints(), for a router to read';

-- Only a change to a row of a local table can queue a deferred trigger.
CREATE UNLOGGED TABLE idgen_private.router_commits ();
COMMENT ON TABLE idgen_private.router_commits IS 'always empty; an insert queues its trigger';

GRANT SELECT ON idgen_private.checked_constraints TO PUBLIC;
GRANT SELECT, INSERT, DELETE ON idgen_private.router_commits TO PUBLIC;

-- A sequential scan would make serializable transactions conflict with each other.
CREATE FUNCTION idgen_private.note_router_write() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    place tid;
BEGIN
    IF current_setting('idgen_router.has_written', true) IS DISTINCT FROM 'on' THEN
        PERFORM set_config('idgen_router.has_written', 'on', true);
        INSERT INTO idgen_private.router_commits DEFAULT VALUES RETURNING ctid INTO place;
        DELETE FROM idgen_private.router_commits WHERE ctid = place;
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.note_router_write()
    IS 'trigger that has the nodes check their constraints before this transaction commits';

CREATE FUNCTION idgen_private.check_written_nodes() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    written constant oid[] := ARRAY(
        SELECT DISTINCT (SELECT ftserver FROM pg_foreign_table WHERE ftrelid = relation)
        FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
        EXCEPT SELECT NULL);
    checker regclass;
    server name;
    is_checked boolean;
BEGIN
    -- SET CONSTRAINTS may have fired this trigger early, and a later write must queue it again.
    PERFORM set_config('idgen_router.has_written', 'off', true);
    IF cardinality(written) < 2 THEN
        RETURN NULL;
    END IF;
    FOR checker, server IN
        SELECT ftrelid, srvname FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
        WHERE ftserver = ANY (written)
            AND ftoptions = '{schema_name=idgen_private,table_name=checked_constraints}'
    LOOP
        EXECUTE format('TABLE %s', checker) INTO is_checked;
        -- If this connection wrote nothing, that of a view's or a function's owner may have.
        IF NOT is_checked THEN
            EXECUTE (SELECT format('SELECT count(*) = 1 FROM %s.postgres_fdw_get_connections() '
                                   'WHERE server_name = $1', extnamespace::regnamespace)
                     FROM pg_extension WHERE extname = 'postgres_fdw')
                INTO is_checked USING server;
        END IF;
        IF NOT is_checked THEN
            RAISE feature_not_supported USING
                MESSAGE = format('cannot check deferred constraints on server "%s"', server),
                DETAIL = 'The transaction writes on several nodes, and this session has used '
                    'another role''s user mapping for that server.',
                HINT = 'Write as one role, or on one node in each transaction.';
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.check_written_nodes()
    IS 'trigger that checks the deferred constraints on each node that a router has written to';

CREATE CONSTRAINT TRIGGER idgen_check_nodes AFTER INSERT ON idgen_private.router_commits
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION idgen_private.check_written_nodes();
COMMENT ON TRIGGER idgen_check_nodes ON idgen_private.router_commits
    IS 'runs before postgres_fdw commits on any node';
ALTER TABLE idgen_private.router_commits ENABLE ALWAYS TRIGGER idgen_check_nodes;
