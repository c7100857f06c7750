\echo Use "ALTER EXTENSION idgen UPDATE" to load this file. \quit

-- As in the install script, the extension's schema may be hostile, and stays off the path.
SET LOCAL search_path = pg_catalog, pg_temp;

-- 1.1.0 converted online by adding twin columns. A conversion that it left before its swap is undone,
-- and one that it left after is finished, by its own functions. Their statements involve users'
-- code, so they run as the role that began the conversion or owns the tables, and not as the
-- superuser that runs this script. Roles that may act for others come last.
DO $$
DECLARE
    role regrole;
    query text;
BEGIN
    FOR role, query IN
        SELECT * FROM (
            SELECT proowner, 'SELECT idgen_private.online_abort()'
            FROM idgen_private.online_unfinished() JOIN pg_proc p ON p.oid = function
            UNION
            SELECT relowner, 'SELECT statements FROM idgen_private.online_pending(NULL)'
            FROM pg_description
            LEFT JOIN pg_constraint k ON (k.tableoid, k.oid) = (classoid, objoid)
            JOIN pg_class c ON c.oid = coalesce(conrelid, objoid)
            WHERE starts_with(description, idgen_private.pending_prefix())
        ) unfinished (role, query)
        ORDER BY 2, (SELECT count(*) FROM pg_roles r WHERE pg_has_role(unfinished.role, r.oid, 'USAGE'))
    LOOP
        EXECUTE format('CREATE FUNCTION idgen_private.settle() RETURNS void LANGUAGE plpgsql '
            'SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %L; '
            'ALTER FUNCTION idgen_private.settle OWNER TO %s',
            format('DECLARE statement text; BEGIN FOREACH statement IN ARRAY ARRAY(%s) '
                'LOOP EXECUTE statement; END LOOP; END', query), role);
        PERFORM idgen_private.settle();
        ALTER EXTENSION idgen DROP FUNCTION idgen_private.settle;
        DROP FUNCTION idgen_private.settle;
        SET LOCAL search_path = pg_catalog, pg_temp;
    END LOOP;
END $$;

-- By hand: CREATE TABLE idgen_private.workers
ALTER TABLE idgen_private.workers ADD ttl_ms integer, ADD held_until timestamptz;

-- Anyone may read this table, and the rows that restores left in it show how far counters had got.
DO $$
BEGIN
    IF EXISTS (SELECT FROM @extschema@.idgen_restored_counters) THEN
        TRUNCATE @extschema@.idgen_restored_counters;
    END IF;
END $$;

-- The draft gives these dumps new filters, and the views of counters and workers new queries.
-- By hand: SELECT pool, worker, token_hash IS NOT NULL AND expires_at > clock_timestamp() AS held, not_before, expires_at FROM idgen_private.workers
-- By hand: SELECT pg_extension_config_dump('@extschema@.idgen_restored_horizons', 'WHERE false UNION ALL SELECT pg_catalog.to_timestamp(last_value / 1000.0) FROM idgen_private.horizon')
-- By hand: SELECT pg_extension_config_dump('@extschema@.idgen_restored_counters', 'WHERE false UNION ALL SELECT * FROM idgen_private.counters()')
-- By hand: SELECT *, (9223372036854775807 - start) / stride + 1 - CASE WHEN reserved_to >= start THEN (reserved_to - start) / stride + 1 ELSE 0 END AS tickets_left FROM idgen_private.counters()

-- "make update-script" writes what stands between the next two marks.
-- BEGIN DRAFT
-- END DRAFT

-- 1.1.0 recorded a move's --keep as an empty schema, and an import in the comment of another.
DO $$
DECLARE
    marker record;
BEGIN
    FOR marker IN
        SELECT nspname, shard FROM @extschema@.idgen_moves JOIN pg_namespace
            ON substring(nspname FROM '^shard_([0-9]{4,5})_keep$')::integer = shard
    LOOP
        INSERT INTO idgen_private.handovers (shard, keeps_old_copy) VALUES (marker.shard, true);
        EXECUTE format('DROP SCHEMA %I', marker.nspname);
    END LOOP;

    INSERT INTO @extschema@.idgen_imports
    SELECT word[1], word[2], array_to_string(word[3:], ' ')
    FROM string_to_array(obj_description(to_regnamespace('idgen_import'), 'pg_namespace'), ' ') word
    WHERE cardinality(word) > 2;
    IF FOUND THEN
        DROP SCHEMA idgen_import;
    END IF;
END
$$;
