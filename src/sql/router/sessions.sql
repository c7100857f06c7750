-- What runs on a router's own node when a statement uses the router. src/ctl/router/servers.cpp makes
-- the foreign tables that these functions read.

CREATE VIEW idgen_private.instance AS
    SELECT pg_postmaster_start_time() AS started_at;
COMMENT ON VIEW idgen_private.instance IS 'which running server this is, for a router that asks';

CREATE SEQUENCE idgen_private.verified_start MINVALUE 0 START 0;
COMMENT ON SEQUENCE idgen_private.verified_start
    IS 'when the server started that last found itself at its node''s address, in microseconds';

GRANT SELECT ON idgen_private.instance TO PUBLIC;
GRANT SELECT, UPDATE ON SEQUENCE idgen_private.verified_start TO PUBLIC;

CREATE FUNCTION idgen_private.recheck_statements() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_recheck_statements' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.recheck_statements()
    IS 'have this session''s cached plans and COPY TO make the checks that the planner does';

-- A session may have kept an earlier release's library. To catch that function's absence would take a
-- subtransaction, which a parallel query cannot have before 17. The first call loads the library.
CREATE FUNCTION idgen_private.can_recheck() RETURNS boolean LANGUAGE sql STABLE
    RETURN @extschema@.shard_for_key(0::bigint, 1) = 0 AND current_setting('idgen.can_recheck', true) IS NOT NULL;
COMMENT ON FUNCTION idgen_private.can_recheck() IS 'whether this session''s library has recheck_statements()';

-- A copy of a node has the node's foreign servers, which lead to the original shards.
--
-- A restored dump or a copy of the database has no name. A copy of the server's files does, so it
-- asks who answers at its node's address. If that is this very server, the answer holds until the
-- next start. Silence proves nothing: the node may have failed over to here, or be out of reach.
-- A local address would lead a copy to itself, so idgenctl allows one only if all nodes have such.
CREATE FUNCTION idgen_private.require_original() RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    started constant bigint := extract(epoch FROM pg_postmaster_start_time()) * 1000000;
    is_here boolean;
    way text;
    detail text;
    trouble text;
BEGIN
    IF idgen_private.can_recheck() THEN
        PERFORM idgen_private.recheck_statements();
    END IF;
    IF NOT EXISTS (SELECT FROM idgen_private.identity JOIN pg_database d ON d.oid = database
                   WHERE datname = current_database())
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a router cannot be used in a database that is not a node',
            DETAIL = 'In a copy of a node, the router leads to the original shards.',
            HINT = 'Run "idgenctl detach" on copies of all the nodes. '
                'If this database replaces a lost node, run "idgenctl add-node".';
    END IF;
    IF pg_is_in_recovery() OR pg_sequence_last_value('idgen_private.verified_start') = started
        OR current_setting('idgen_router.is_original', true) = 'on'
    THEN
        RETURN true;
    END IF;

    -- A role that uses the router only through views has no mapping, and borrows the owner's.
    FOREACH way IN ARRAY '{own_node, own_node_as_owner}'::text[] LOOP
        BEGIN
            EXECUTE format('SELECT started_at = pg_postmaster_start_time() FROM idgen_router.%I', way)
                INTO is_here;
            EXIT;
        EXCEPTION WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
            trouble := coalesce(trouble, concat(SQLERRM, ': ' || nullif(detail, '')));
        END;
    END LOOP;
    IF is_here IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a router cannot tell whether it is in a copy of its node', DETAIL = coalesce(trouble, ''),
            HINT = 'If the node has failed over to a new address, run "idgenctl add-node". '
                'Otherwise give this role a user mapping that works for the router''s own node too.';
    ELSIF NOT is_here THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a router cannot be used in a copy of a node',
            DETAIL = 'Another server is running at this node''s address.',
            HINT = 'Run "idgenctl detach" on copies of all the nodes. '
                'If the node has failed over, run "idgenctl add-node".';
    ELSIF NOT current_setting('transaction_read_only')::boolean THEN
        PERFORM setval('idgen_private.verified_start', started);
    ELSE
        PERFORM set_config('idgen_router.is_original', 'on', false);
    END IF;
    RETURN true;
END $$;
COMMENT ON FUNCTION idgen_private.require_original() IS 'refuse to use a router in a copy of a node';

-- With "shard_0005, public" as its path, a client means that shard's table. If the shard is not on
-- this node, the same name leads to the router, and so to the rows of all shards.
CREATE FUNCTION idgen_private.require_shards(wanted text, resolved name[]) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    absent text;
BEGIN
    SELECT found_name[1] INTO absent
    FROM regexp_matches(lower(wanted), '(?:^|,)\s*"?(shard_[0-9]{4,5})"?\s*(?=,|$)', 'g') found_name
    WHERE found_name[1] <> ALL (resolved);
    IF FOUND THEN
        RAISE invalid_schema_name USING
            MESSAGE = format('search_path names %s, which is not available on this node', absent),
            DETAIL = 'The statement would have used a router, and so all shards.',
            HINT = 'Look the shard''s node up again and retry the transaction.';
    END IF;
    RETURN true;
END $$;
COMMENT ON FUNCTION idgen_private.require_shards(text, name[])
    IS 'refuse to use a router in place of a shard that is not here';

-- A router's tables and their partitions have this call in a trigger's WHEN clause, for writes. No
-- trigger fires for a read, so it is also an expression in their extended statistics. The planner
-- evaluates that for every scan, but only because the function is declared immutable. For a cached plan,
-- src/pg/map/rechecks.cpp does.
CREATE FUNCTION idgen_private.admit_to_router() RETURNS boolean LANGUAGE sql IMMUTABLE
    RETURN idgen_private.require_original() AND (strpos(lower(current_setting('search_path')), 'shard_') = 0
        OR idgen_private.require_shards(current_setting('search_path'), current_schemas(false)));
COMMENT ON FUNCTION idgen_private.admit_to_router() IS 'fails if a router must not be used here';

CREATE FUNCTION idgen_private.before_router_write() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    leave regclass;
BEGIN
    IF TG_OP = 'TRUNCATE' THEN  -- see guard_truncate()
        FOR leave IN SELECT ftrelid FROM pg_foreign_table
            WHERE ftoptions = '{schema_name=idgen_private,table_name=leave_to_truncate}'
                AND ftserver IN (SELECT ftserver FROM pg_foreign_table
                                 JOIN pg_inherits ON inhrelid = ftrelid WHERE inhparent = TG_RELID)
        LOOP
            EXECUTE format('TABLE %s', leave);
        END LOOP;
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.before_router_write()
    IS 'trigger that runs once admit_to_router() has let a write through';

CREATE FUNCTION idgen_private.has_admission(tbl oid) RETURNS boolean LANGUAGE sql STABLE
    RETURN EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname, tgenabled) = (tbl, 'idgen_admit', 'A'))
        AND EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = tbl AND stxname ^@ 'admit_');
COMMENT ON FUNCTION idgen_private.has_admission(oid) IS 'whether add_admission() is in force for a table';

CREATE PROCEDURE idgen_private.add_admission(tbl regclass)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE (SELECT format('
        CREATE OR REPLACE TRIGGER idgen_admit BEFORE INSERT OR UPDATE OR DELETE %2$s ON %1$s
            FOR EACH STATEMENT WHEN (idgen_private.admit_to_router())
            EXECUTE FUNCTION idgen_private.before_router_write();
        ALTER TABLE ONLY %1$s ENABLE ALWAYS TRIGGER idgen_admit;'
        || CASE WHEN EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = tbl AND stxname ^@ 'admit_')
           THEN '' ELSE '
        CREATE STATISTICS idgen_router.admit_%3$s ON (idgen_private.admit_to_router()) FROM %1$s;
        ALTER STATISTICS idgen_router.admit_%3$s OWNER TO %4$s' END,
        tbl, CASE relkind WHEN 'p' THEN 'OR TRUNCATE' END, replace(gen_random_uuid()::text, '-', ''),
        relowner::regrole)
    FROM pg_class WHERE oid = tbl);
END $$;
COMMENT ON PROCEDURE idgen_private.add_admission(regclass)
    IS 'makes every statement on a router''s table or partition call admit_to_router()';

-- A dump of an earlier release has none of those triggers, and a restore may stop before it comes to
-- them. So loading the map into a database that has no name also closes the foreign servers: libpq does
-- not connect if it cannot find a service. Giving the database a name opens them again.
CREATE FUNCTION idgen_private.close_or_open_servers() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    service constant text := 'this copy needs idgenctl detach';
    is_node constant boolean := EXISTS (
        SELECT FROM idgen_private.identity JOIN pg_database d ON d.oid = database
        WHERE datname = current_database());
    command text;
BEGIN
    FOR command IN
        SELECT format('ALTER SERVER %I OPTIONS (%s service %s)', srvname,
            CASE WHEN is_node THEN 'DROP' WHEN present IS NULL THEN 'ADD' ELSE 'SET' END,
            CASE WHEN NOT is_node THEN quote_literal(service) END)
        FROM pg_foreign_server s
            LEFT JOIN pg_options_to_table(srvoptions) o (name, present) ON name = 'service'
        WHERE CASE WHEN is_node THEN present = service
            ELSE srvname ^@ 'idgen_' AND EXISTS (
                SELECT FROM pg_foreign_table JOIN pg_class c ON c.oid = ftrelid
                WHERE ftserver = s.oid AND relnamespace = to_regnamespace('idgen_router')) END
    LOOP
        EXECUTE command;
    END LOOP;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.close_or_open_servers()
    IS 'trigger that lets routers connect only from a database that is a node';

CREATE TRIGGER idgen_close_servers AFTER INSERT ON @extschema@.idgen_nodes
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.close_or_open_servers();
COMMENT ON TRIGGER idgen_close_servers ON @extschema@.idgen_nodes
    IS 'keeps the routers of a restored dump from the original shards';
ALTER TABLE @extschema@.idgen_nodes ENABLE ALWAYS TRIGGER idgen_close_servers;

CREATE TRIGGER idgen_open_servers AFTER INSERT ON idgen_private.identity
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.close_or_open_servers();
COMMENT ON TRIGGER idgen_open_servers ON idgen_private.identity
    IS 'lets the routers of a restored dump connect once it is a node';
ALTER TABLE idgen_private.identity ENABLE ALWAYS TRIGGER idgen_open_servers;

-- postgres_fdw sends NULL for a column that has no default, and the shard would store that.
CREATE FUNCTION idgen_private.no_default(col text) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE feature_not_supported USING
        MESSAGE = format('a router cannot compute the default of column "%s"', col),
        HINT = 'Give the column a value, or insert into the router whose name ends in _in.',
        COLUMN = col;
END $$;
COMMENT ON FUNCTION idgen_private.no_default(text)
    IS 'a router''s default for a column that only the shard can fill in';
