-- idgen @version@: replaces one edition with the other, while ids are being issued.
--
-- Run this file as a superuser, in each database. It rewrites no table. It is one statement, so it
-- takes effect whole or not at all. Tables that use idgen are locked until it commits.
DO $idgen_switch$
DECLARE
    script constant pg_catalog.text := $idgen_other$
@script@
$idgen_other$;
    their_path constant pg_catalog.text := pg_catalog.current_setting('search_path');
    their_timeout constant pg_catalog.text := pg_catalog.current_setting('lock_timeout');
    to_extension boolean;
    schema pg_catalog.name;
    owner pg_catalog.regrole;
    functions pg_catalog.oid[];   -- the old edition's
    kept pg_catalog.oid[];        -- those of them that users' objects call
    signatures pg_catalog.text[];
    relations pg_catalog.oid[];   -- users' tables and indexes that call any
    tables pg_catalog.text;
    layout_users pg_catalog.oid[];
    afterwards pg_catalog.text[];
    horizon numeric;              -- in Unix seconds
    statement pg_catalog.text;
    f record;
BEGIN
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    to_extension := script ~ '^[[:space:]]*CREATE EXTENSION';
    IF NOT rolsuper FROM pg_roles WHERE rolname = current_user THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'must be superuser to switch editions in place',
            HINT = 'Without one, move the database by a dump.';
    ELSIF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'cannot switch editions above isolation level read committed',
            HINT = 'Use BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;

    SELECT nspname, extowner, extversion, ARRAY(SELECT objid FROM pg_depend
        WHERE classid = 'pg_proc'::regclass
            AND (refclassid, refobjid, deptype) = (e.tableoid, e.oid, 'e'))
    INTO schema, owner, statement, functions
    FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = 'idgen';
    IF FOUND = to_extension OR to_regnamespace('idgen_private') IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('this database does not have the %s',
                CASE WHEN to_extension THEN 'SQL edition of idgen' ELSE 'extension idgen' END);
    ELSIF to_extension THEN
        SELECT min(nspname), array_agg(p.oid) INTO schema, functions
        FROM pg_depend JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
        JOIN pg_namespace n ON n.oid = pronamespace
        WHERE (classid, objid) = (p.tableoid, 'idgen_private.public_functions()'::regprocedure);
        SELECT nspowner, functions || ARRAY(SELECT oid FROM pg_proc WHERE pronamespace = n.oid)
        INTO owner, functions FROM pg_namespace n WHERE nspname = 'idgen_private';
    ELSIF statement <> '@version@' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('extension "idgen" has version %s, not @version@', statement),
            HINT = 'Update the extension first, and use the file that came with it.';
    END IF;

    -- The owner can change the SQL edition's code, so that must never run as a superuser. Unlike
    -- SET ROLE, a SECURITY DEFINER function leaves no way back.
    CREATE FUNCTION pg_temp.idgen_as_owner(statement text, is_query boolean, OUT answer text)
        LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    AS $$ BEGIN
        IF is_query THEN EXECUTE statement INTO answer; ELSE EXECUTE statement; END IF;
        PERFORM set_config('search_path', 'pg_catalog, pg_temp', true);
    END $$;
    EXECUTE format('ALTER FUNCTION pg_temp.idgen_as_owner OWNER TO %s', owner);

    -- Finds what calls the old edition, other than its own objects, and on which relations.
    WITH callers AS (
        SELECT classid, objid, refobjid AS called FROM pg_depend
        WHERE refclassid = 'pg_proc'::regclass AND refobjid = ANY (functions)
            AND classid <> 'pg_type'::regclass AND classid <> 'pg_amproc'::regclass
            AND classid <> 'pg_event_trigger'::regclass
            AND NOT (classid = 'pg_proc'::regclass AND objid = ANY (functions))
            AND (classid, objid) NOT IN (SELECT tableoid, oid FROM pg_constraint
                WHERE connamespace = 'idgen_private'::regnamespace)
    ), located AS (
        SELECT c.*, r.oid AS relation FROM callers c
        LEFT JOIN pg_depend part ON (part.classid, part.objid) = (c.classid, c.objid)
            AND part.refclassid = 'pg_class'::regclass AND part.deptype IN ('a', 'i')
        LEFT JOIN pg_class r ON r.oid = part.refobjid OR (r.tableoid, r.oid) = (c.classid, c.objid)
        WHERE c.classid <> 'pg_operator'::regclass AND (r.oid IS NULL
            OR r.relnamespace <> 'idgen_private'::regnamespace
                AND NOT (r.relnamespace = quote_ident(schema)::regnamespace
                    AND r.relname ^@ 'idgen_'))
    )
    SELECT array_agg(DISTINCT called) FILTER (WHERE NOT takes_layout),
        array_agg(objid) FILTER (WHERE takes_layout AND classid = 'pg_attrdef'::regclass),
        array_agg(DISTINCT relation)
    INTO kept, layout_users, relations
    FROM located JOIN pg_proc p ON p.oid = called,
        LATERAL (SELECT format('%I.id_layout', schema)::regtype = ANY (proargtypes))
            l (takes_layout);

    -- Whoever inserts now finishes first, and whoever comes later waits, and gets the new edition.
    -- Locking the old edition's sequence keeps it from getting any further.
    SELECT string_agg(oid::regclass::text, ', ') INTO tables FROM pg_class
    WHERE oid = ANY (relations) AND relkind IN ('r', 'p') AND relpersistence <> 't';
    SELECT format('ALTER SEQUENCE %s OWNER TO %s', oid::regclass, relowner::regrole) INTO statement
    FROM pg_class WHERE relnamespace = 'idgen_private'::regnamespace
        AND relname = CASE WHEN to_extension THEN 'clock' ELSE 'horizon' END;
    FOR attempt IN 1 .. 60 LOOP
        BEGIN
            SET LOCAL lock_timeout = '200ms';
            EXECUTE concat('LOCK TABLE ' || tables || '; ', statement);
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF attempt = 60 THEN
                RAISE lock_not_available USING MESSAGE = 'could not lock the tables that use idgen',
                    HINT = 'Try again when no long transaction uses them, or has taken an id.';
            END IF;
            PERFORM pg_sleep(0.3);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', their_timeout, true);

    FOR f IN SELECT * FROM (VALUES ('idgen_nodes', 'a shard map'), ('idgen_counters', 'counters'),
        ('idgen_worker_pools', 'worker pools')) v (name, what) WHERE NOT to_extension
    LOOP
        EXECUTE format('LOCK TABLE %1$I.%2$I; SELECT 1 FROM %1$I.%2$I', schema, f.name)
            INTO statement;
        IF statement IS NOT NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('this database has %s, which the SQL edition lacks', f.what);
        END IF;
    END LOOP;

    -- Advancing also ends what the extension's sessions have reserved.
    horizon := pg_temp.idgen_as_owner(format('SELECT extract(epoch FROM '
        '%1$I.idgen_advance_to(%1$I.idgen_horizon() + interval ''1 ms'', true))', schema), true);

    -- Each edition has a type id_layout of its own, so a default that names a layout is read anew.
    FOR f IN SELECT format('ALTER TABLE ONLY %s ALTER %I', adrelid::regclass, attname) AS target,
            pg_get_expr(adbin, adrelid) AS expression
        FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        WHERE d.oid = ANY (layout_users) AND attgenerated = ''
    LOOP
        EXECUTE f.target || ' DROP DEFAULT';
        afterwards := afterwards || format('%s SET DEFAULT %s', f.target,
            regexp_replace(f.expression,
                E'[(](\'[^\']*\')::text[)](?=::[^\',]*[.]id_layout)', E'\\1', 'g'));
    END LOOP;

    -- Any other function that users' objects call keeps its OID, so they stay as they are. It is
    -- emptied and set aside while the editions change, and then takes its new twin's place.
    CREATE SCHEMA idgen_switch_old;
    CREATE SCHEMA idgen_switch_new;
    signatures := kept::regprocedure[]::text[];
    FOR f IN SELECT oid, oid::regprocedure::text AS signature, pronamespace::regnamespace, proname
        FROM pg_proc WHERE oid = ANY (kept)
    LOOP
        IF NOT to_extension THEN
            EXECUTE format('ALTER EXTENSION idgen DROP FUNCTION %s', f.signature);
        END IF;
        EXECUTE format('CREATE OR REPLACE FUNCTION %s.%I(%s) RETURNS %s LANGUAGE plpgsql AS %L',
            f.pronamespace, f.proname, pg_get_function_arguments(f.oid),
            pg_get_function_result(f.oid), 'BEGIN END');
        EXECUTE format('ALTER FUNCTION %s SET SCHEMA idgen_switch_old', f.signature);
    END LOOP;

    BEGIN
        IF to_extension THEN
            EXECUTE format('CREATE OR REPLACE FUNCTION idgen_private.public_functions() '
                'RETURNS regprocedure[] LANGUAGE sql RETURN %L::regprocedure[]',
                ARRAY(SELECT oid::regprocedure FROM pg_proc WHERE oid = ANY (functions)
                    AND pronamespace = quote_ident(schema)::regnamespace));
            PERFORM pg_temp.idgen_as_owner(format('SELECT %I.idgen_uninstall()', schema), false);
        ELSE
            -- PostgreSQL 14 would drop a generated column, in spite of RESTRICT.
            SELECT string_agg(object || ' depends on idgen', E'\n') INTO statement
            FROM idgen_private.dependents();
            IF statement IS NOT NULL THEN
                RAISE dependent_objects_still_exist USING DETAIL = statement;
            END IF;
            DROP EXTENSION idgen RESTRICT;
        END IF;
    EXCEPTION WHEN dependent_objects_still_exist THEN
        GET STACKED DIAGNOSTICS statement = PG_EXCEPTION_DETAIL;
        RAISE dependent_objects_still_exist USING DETAIL = statement,
            MESSAGE = 'cannot switch editions because other objects depend on this one',
            HINT = 'Only a column''s default can keep a layout. Drop these objects, and create '
                'them again after the switch. Or move the database by a dump.';
    END;
    PERFORM pg_temp.idgen_as_owner(replace(script, '@sch' || 'ema@', schema), false);
    PERFORM pg_temp.idgen_as_owner(format('SELECT %I.idgen_advance_to(to_timestamp(%s), true)',
        schema, horizon), false);

    SELECT string_agg(signature, ', ') INTO statement FROM unnest(signatures) signature
    WHERE to_regprocedure(signature) IS NULL;
    IF statement IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database uses what the other edition lacks',
            DETAIL = format('Its objects call %s.', statement);
    END IF;

    -- The new edition's functions that call a twin are defined again too.
    afterwards := ARRAY(SELECT pg_get_functiondef(oid) FROM pg_proc
        WHERE oid = ANY (signatures::regprocedure[]) OR oid IN (SELECT objid FROM pg_depend
            WHERE (classid, refclassid) = ('pg_proc'::regclass, 'pg_proc'::regclass)
                AND refobjid = ANY (signatures::regprocedure[]))) || afterwards;
    FOR f IN SELECT old::regprocedure, signature, p.oid AS twin, pronamespace::regnamespace,
            proowner::regrole, obj_description(p.oid, 'pg_proc') AS comment
        FROM unnest(kept, signatures) k (old, signature)
        JOIN pg_proc p ON p.oid = signature::regprocedure
    LOOP
        IF to_extension THEN
            EXECUTE format('ALTER EXTENSION idgen DROP FUNCTION %s', f.signature);
            afterwards := afterwards
                || format('ALTER EXTENSION idgen ADD FUNCTION %s', f.signature);
        END IF;
        EXECUTE format('ALTER FUNCTION %1$s SET SCHEMA idgen_switch_new; '
            'ALTER FUNCTION %2$s SET SCHEMA %3$s; ALTER FUNCTION %1$s OWNER TO %4$s; '
            'COMMENT ON FUNCTION %1$s IS %5$L',
            f.signature, f.old, f.pronamespace, f.proowner, f.comment);
        afterwards := afterwards || format('DROP FUNCTION %s', f.twin::regprocedure);
    END LOOP;

    -- Sessions cache the expressions of indexes and partitions with the old functions inlined.
    -- Resetting an option that nothing has makes them read those again.
    FOREACH statement IN ARRAY afterwards || ARRAY(
        SELECT format('ALTER TABLE %s RESET (idgen)', oid::regclass) FROM pg_class
        WHERE relkind IN ('r', 'p', 'i') AND relpersistence <> 't' AND (oid = ANY (relations)
            OR oid IN (SELECT (pg_partition_tree(unnest(relations))).relid)))
    LOOP
        EXECUTE statement;
    END LOOP;

    DROP SCHEMA idgen_switch_old, idgen_switch_new;
    DROP FUNCTION pg_temp.idgen_as_owner;
    PERFORM set_config('search_path', their_path, true);
END
$idgen_switch$;
