\echo Use "ALTER EXTENSION idgen UPDATE" to load this file. \quit

-- As in the install script, the extension's schema may be hostile, and stays off the path.
SET LOCAL search_path = pg_catalog, pg_temp;

-- "make update-script" writes what stands between the next two marks.
-- BEGIN DRAFT

DROP FUNCTION idgen_private.adopt_partitions(parent regclass, donor regclass);

CREATE FUNCTION idgen_private.generator_calls(source text)
    RETURNS TABLE (generator text, shard integer, layout text, counter text, is_whole boolean)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1
    BEGIN ATOMIC
        SELECT name, number[1]::integer,
            CASE WHEN number[2] = ')' AND arguments !~* '^\(\s*layout\M'
                    OR name = 'next_node_id' AND arguments ~ '^\(\s*\)' THEN 'default'
                ELSE coalesce(substring(arguments FROM $$^\([^()']*'([^']*)'::[^']*id_layout$$),
                    substring(arguments FROM '''([^'']*)''::[^'']*id_layout\)$')) END,
            CASE WHEN name ^@ 'next_ticket' THEN replace(substring(arguments
                FROM $$^\(\s*(?:name\s*(?:=>|:=)\s*)?'((?:[^']|'')*)'(?:::text)?\s*[,)]$$), $$''$$, $$'$$)
                END,
            place = 2 AND pieces[1] ~ '^ (((?:"[^"]*")+|\w+)\.)?$'
        FROM regexp_split_to_array(
                ' ' || regexp_replace(source COLLATE "C",
                    $$('[^']*'|"[^"]*")|--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/$$, '\1', 'g'),
                '\m(?=next_(?:shard_ids?|node_id|ticket|ticket_batch)"?\s*\()', 'i') pieces,
            unnest(pieces) WITH ORDINALITY p (piece, place),
            lower(substring(piece FROM '^\w+')) name,
            substring(piece FROM '\(.*') arguments,
            regexp_match(CASE WHEN name ^@ 'next_shard' THEN arguments END,
                $$^\((?:[^()]*\mshard\s*(?:=>|:=))?[\s(']*(-?[0-9]{1,9})'?(?:\)?::\w+)*\s*([,)])$$,
                'i') number
        WHERE place > 1;
    END;
COMMENT ON FUNCTION idgen_private.generator_calls(text)
    IS 'the calls of generators in an expression or in a function''s body';

CREATE TABLE idgen_private.handovers (
    shard integer PRIMARY KEY,
    number bigint NOT NULL DEFAULT 0,
    keeps_old_copy boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE idgen_private.handovers
    IS 'for a shard that this node has or had: how often it had moved, and whether its unfinished move has --keep';

CREATE TABLE @extschema@.idgen_imports (
    token text PRIMARY KEY,
    source text NOT NULL,
    tables text NOT NULL
);
COMMENT ON TABLE @extschema@.idgen_imports IS 'the unfinished import into the shards, kept by idgenctl';
SELECT pg_extension_config_dump('idgen_private.handovers', '');
SELECT pg_extension_config_dump('@extschema@.idgen_imports', '');
GRANT SELECT ON idgen_private.handovers, @extschema@.idgen_imports TO PUBLIC;
GRANT INSERT, UPDATE, DELETE ON idgen_private.handovers, @extschema@.idgen_imports
    TO pg_database_owner;

CREATE FUNCTION idgen_private.standbys(wanted pg_lsn) RETURNS TABLE (name text, is_behind boolean)
    LANGUAGE sql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce('the standby of slot "' || slot_name || '"', 'standby "' || application_name || '"'),
        bool_or(coalesce(flush_lsn, restart_lsn, '0/0') < wanted)
    FROM (SELECT r.* FROM pg_stat_replication r JOIN pg_stat_activity USING (pid)
          WHERE datid IS NULL) sender
        FULL JOIN (SELECT * FROM pg_replication_slots
                   WHERE slot_type = 'physical' AND wal_status <> 'lost') slot ON active_pid = pid
    WHERE state IS DISTINCT FROM 'backup' AND (replay_lsn IS NOT NULL OR write_lsn IS NULL)
    GROUP BY 1
$$;
COMMENT ON FUNCTION idgen_private.standbys(pg_lsn)
    IS 'the standbys that are connected or hold a slot, and whether each lacks WAL before this position';

CREATE OR REPLACE FUNCTION idgen_private.leave_families(tbl regclass)
    RETURNS TABLE (head regclass, col name, tables regclass[], defaults oid[], layouts text[],
        obstacle text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE calls AS (
        SELECT e.oid AS def, adrelid AS rel, attname AS col, CASE pronargs
            WHEN (proname = 'next_shard_id')::integer THEN 'default'  -- no argument but the shard
            ELSE call.layout END AS layout
        FROM pg_attrdef e JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        JOIN pg_depend d ON (d.classid, d.objid) = (e.tableoid, e.oid)
        JOIN pg_proc p ON (p.tableoid, p.oid) = (d.refclassid, d.refobjid),
        idgen_private.generator_calls(pg_get_expr(adbin, adrelid)) call
        WHERE (p.tableoid, p.oid) IN (SELECT * FROM idgen_private.own_objects())
            AND proname IN ('next_shard_id', 'next_node_id') AND generator = proname AND is_whole
    ), above (rel, col, ancestor, height) AS (
        SELECT rel, col, rel, 0 FROM calls
        UNION
        SELECT rel, col, inhparent, height + 1 FROM above JOIN pg_inherits ON inhrelid = ancestor
        JOIN pg_attribute ON (attrelid, attname) = (inhparent, col)
    ), below (head, col, rel) AS (
        (SELECT DISTINCT ON (rel, col) ancestor, col, ancestor FROM above
         ORDER BY rel, col, height DESC, ancestor)
        UNION
        SELECT head, col, inhrelid FROM below JOIN pg_inherits ON inhparent = rel
    ), members AS (
        SELECT head::regclass, col, rel::regclass, def, layout, CASE
            WHEN relkind NOT IN ('r', 'p') OR relpersistence = 't'
                THEN format('%s is not an ordinary table.', rel::regclass)
            WHEN NOT pg_has_role(relowner, 'USAGE')
                THEN format('%s belongs to role %s.', rel::regclass, relowner::regrole)
            WHEN NOT has_schema_privilege(relnamespace, 'USAGE')
                THEN format('You may not use schema %s.', relnamespace::regnamespace)
            WHEN rel = head AND NOT (has_schema_privilege(relnamespace, 'CREATE')
                    AND (has_schema_privilege(relowner, relnamespace, 'CREATE')
                        OR current_setting('is_superuser')::boolean))
                THEN format('Role %s cannot create a sequence in schema %s.', relowner::regrole,
                    relnamespace::regnamespace)
            WHEN rel = head AND row_security_active(rel)
                THEN 'Row security could hide its greatest id.'
            WHEN typoutput <> 'int8out'::regproc THEN 'It is not a bigint.'
            WHEN def IS NOT NULL AND layout IS NULL THEN 'Its layout is not a constant.'
            WHEN count(*) OVER (PARTITION BY rel, col) > 1
                THEN format('%s inherits it from unrelated tables.', rel::regclass)
            WHEN EXISTS (SELECT FROM @extschema@.idgen_shards)
                THEN 'This database has a shard map, and a sequence''s numbers name no shard.'
            WHEN rel IN (SELECT srrelid FROM pg_subscription_rel)
                    OR rel IN (SELECT t.rel FROM idgen_private.citus_tables() t)
                THEN 'Other servers add rows too, and their ids could meet the sequence''s.'
            WHEN decoder IS NOT NULL THEN format('It is decoded by %s.', decoder)
            END AS obstacle
        FROM below LEFT JOIN calls USING (rel, col) JOIN pg_class c ON c.oid = rel
        JOIN pg_attribute ON (attrelid, attname) = (rel, col) JOIN pg_type y ON y.oid = atttypid
        LEFT JOIN idgen_private.decoded_columns(ARRAY(SELECT def FROM calls))
            USING (attrelid, attnum)
    )
    SELECT head, col,
        array_agg(rel ORDER BY rel <> head, rel::text COLLATE "C") FILTER (WHERE def IS NOT NULL),
        array_remove(array_agg(def), NULL), array_remove(array_agg(DISTINCT layout), NULL),
        min(obstacle COLLATE "C")
    FROM members GROUP BY head, col HAVING tbl = 0 OR bool_or(rel = tbl)
    ORDER BY head::text COLLATE "C", col
$$;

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
