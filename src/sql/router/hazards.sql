-- What would give another result behind a router than in the shard itself.
--
-- postgres_fdw's session on a node has pg_catalog for its search_path, UTC for its time zone, and
-- none of the client's settings. The catalogs do not say what a function's body uses, so bodies are
-- read as text. That errs towards refusing, and each refusal has a cure that does no harm.

-- The name that a word of SQL stands for.
CREATE FUNCTION idgen_private.name_of(word text) RETURNS name LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN word ^@ '"' THEN btrim(word, '"') ELSE lower(word COLLATE "C") END;
COMMENT ON FUNCTION idgen_private.name_of(text) IS 'an identifier, unquoted or folded';

-- The text of a function, trigger, constraint, default, policy or rule. A default begins with its
-- column's name, since the cast to the column's type is not printed.
CREATE FUNCTION idgen_private.source_of(classid oid, objid oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE classid::regclass::text
        WHEN 'pg_proc' THEN (
            SELECT idgen_private.without_comments(concat(prosrc, pg_get_function_sqlbody(p.oid)))
            FROM pg_proc p JOIN pg_language l ON l.oid = prolang
            WHERE p.oid = objid AND lanname NOT IN ('c', 'internal'))
        WHEN 'pg_trigger' THEN substring(pg_get_triggerdef(objid) FROM ' WHEN (.*) EXECUTE ')
        WHEN 'pg_constraint' THEN (
            SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE oid = objid AND contype = 'c')
        WHEN 'pg_attrdef' THEN (
            SELECT format('%I := %s', attname, pg_get_expr(adbin, adrelid))
            FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
            WHERE d.oid = objid AND attgenerated = '')
        WHEN 'pg_policy' THEN (
            SELECT concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
            FROM pg_policy WHERE oid = objid)
        WHEN 'pg_rewrite' THEN pg_get_ruledef(objid)
    END
$$;
COMMENT ON FUNCTION idgen_private.source_of(oid, oid) IS 'the SQL that an object runs';

CREATE FUNCTION idgen_private.schemas_around(tbl regclass) RETURNS oid[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(oid) FROM pg_namespace
    WHERE oid = (SELECT relnamespace FROM pg_class WHERE oid = tbl)
        OR nspname !~ '^(shard_[0-9]|pg_|idgen_private$|information_schema$)'
$$;
COMMENT ON FUNCTION idgen_private.schemas_around(regclass)
    IS 'the schema of a shard''s table, and those that all shards share';

-- All that a statement on the table can run or touch in the shard. A body's names are looked up in
-- the given schemas. is_written says that the way to the object was a write, is_nested that it led
-- through a function, and fixed names the settings that those functions declare.
CREATE FUNCTION idgen_private.reached_from(tbl regclass, schemas oid[])
    RETURNS TABLE (classid oid, objid oid, fixed text[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE reached (class, id, is_written, is_nested, fixed) AS (
        SELECT 'pg_class'::regclass::oid, tbl::oid, true, false, '{}'::text[] COLLATE "C"
        UNION
        SELECT next.class, next.id, next.is_written, r.is_nested OR r.class = 'pg_proc'::regclass,
            ARRAY(SELECT unnest(r.fixed)
                  UNION SELECT lower(split_part(unnest(proconfig), '=', 1)) FROM pg_proc
                  WHERE (tableoid, oid) = (next.class, next.id) ORDER BY 1)
        FROM reached r, LATERAL (
            -- What is attached to a table or a domain. The router computes the table's own
            -- defaults, unless they use a generator or something in the shard's schema.
            SELECT d.classid, d.objid, r.is_written FROM pg_depend d
            WHERE (refclassid, refobjid) = (r.class, r.id) AND deptype IN ('a', 'i')
                AND CASE d.classid::regclass::text
                    WHEN 'pg_policy' THEN (SELECT relrowsecurity FROM pg_class WHERE oid = r.id)
                    WHEN 'pg_rewrite' THEN true
                    WHEN 'pg_trigger' THEN r.is_written AND (
                        SELECT NOT (tgisinternal OR tgenabled = 'D' OR tgname ^@ 'idgen_')
                        FROM pg_trigger WHERE oid = d.objid)
                    WHEN 'pg_constraint' THEN r.is_written AND (
                        SELECT contype <> 'f' AND conname <> 'idgen_embargo'
                        FROM pg_constraint WHERE oid = d.objid)
                    WHEN 'pg_attrdef' THEN r.is_written AND (r.is_nested OR (
                        SELECT source IS NULL OR source ~ 'nextval\(|\mshard_[0-9]+\.'
                            OR EXISTS (SELECT FROM idgen_private.generator_calls(source))
                        FROM idgen_private.source_of(d.classid, d.objid) source))
                    WHEN 'pg_class' THEN r.is_written
                END
            UNION ALL
            SELECT r.class, inhrelid, r.is_written FROM pg_inherits
            WHERE r.class = 'pg_class'::regclass AND inhparent = r.id
            UNION ALL
            -- The tables that foreign keys' actions change.
            SELECT r.class, conrelid, true
            FROM pg_depend d JOIN pg_constraint c ON (c.tableoid, c.oid) = (d.classid, d.objid)
            WHERE (refclassid, refobjid) = (r.class, r.id) AND confrelid = r.id AND r.is_written
                AND (confupdtype IN ('c', 'n', 'd') OR confdeltype IN ('c', 'n', 'd'))
            UNION ALL
            -- What the catalogs know that the object uses.
            SELECT refclassid, refobjid, r.is_written
                AND (refclassid <> 'pg_class'::regclass OR r.class = 'pg_rewrite'::regclass)
            FROM pg_depend d
            WHERE (d.classid, d.objid) = (r.class, r.id) AND deptype = 'n'
                AND (refclassid = ANY ('{pg_proc, pg_type, pg_operator}'::regclass[])
                     OR refclassid = 'pg_class'::regclass AND r.class <> refclassid)
            UNION ALL
            -- The functions and tables that a body names.
            SELECT named.*
            FROM regexp_matches(
                    CASE r.class WHEN 'pg_proc'::regclass
                        THEN idgen_private.source_of(r.class, r.id) END,
                    '(\m(?:into|update|delete\s+from|truncate)\s+(?:only\s+|table\s+)?(?:\S+\.)?)?'
                    '(\w+|"[^"]+")(\s*\()?', 'gi') word,
                idgen_private.name_of(word[2]) name,
                LATERAL (
                    SELECT tableoid, oid, true FROM pg_proc
                    WHERE word[3] IS NOT NULL AND proname = name AND pronamespace = ANY (schemas)
                    UNION ALL
                    SELECT tableoid, oid, word[1] IS NOT NULL FROM pg_class
                    WHERE relname = name AND relnamespace = ANY (schemas)) named
        ) next (class, id, is_written)
        WHERE NOT EXISTS (
            SELECT FROM pg_depend d WHERE (d.classid, d.objid) = (next.class, next.id)
                AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen') OFFSET 0)
    )
    SELECT DISTINCT class, id, fixed FROM reached
$$;
COMMENT ON FUNCTION idgen_private.reached_from(regclass, oid[])
    IS 'the objects that a statement on a table can run or touch';

-- Whether code turns a moment into a date, a time of day or text, or back, without naming a zone.
-- The arrays hold the names of columns: those with a time zone, those without, and those of text.
CREATE FUNCTION idgen_private.uses_time_zone(source text, zoned name[], zoneless name[], texts name[])
    RETURNS boolean LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT words && '{current_date, current_time, localtime, localtimestamp, timeofday}'
        OR words && '{make_timestamptz}' OR code ~* '\mage\s*\([^,)]*\)'
        OR zoned <> '{}' AND code ~* 'jsonb?\w*\s*\((new|old)\)'
        OR words && moments AND (
            words && (zoneless || '{date, time, timestamp, age, date_trunc, date_part, extract,
                                   to_char, concat, concat_ws, format}')
            OR code ~* '\|\||::\s*(text|varchar|character)|\minterval\M[^;]*(day|week|mon|year)'
                '|(day|week|mon|year)s?''::interval')
        OR EXISTS (
            SELECT FROM regexp_matches(code, '(\w+|"[^"]+")\s*:?=\s*(?:\w+\.)?(\w+|"[^"]+")', 'g') m
            WHERE idgen_private.name_of(m[1]) = ANY (texts)
                AND idgen_private.name_of(m[2]) = ANY (moments))
    FROM regexp_replace(source, '\mtimestamp(\(\d\))? with time zone', 'timestamptz', 'gi') spelt,
        -- This leaves out the casts of literals, and the moments that are used in a safe way.
        regexp_replace(spelt, '(''[^'']*'')::(text|character varying)'
            '|("[^"]+"|\w+)(\(\))?\s+at time zone|\mtimezone\([^,]*,\s*[\w.]+'
            '|\mextract\(\s*epoch', '\1', 'gi') code,
        array_cat(zoned, '{now, current_timestamp, clock_timestamp, statement_timestamp,
                           transaction_timestamp, to_timestamp, timestamptz, id_time}') moments,
        LATERAL (SELECT ARRAY(SELECT idgen_private.name_of(word[1])
                              FROM regexp_matches(code, '(\w+|"[^"]+")', 'g') word)) w (words)
$$;
COMMENT ON FUNCTION idgen_private.uses_time_zone(text, name[], name[], name[])
    IS 'whether the result of some SQL seems to depend on the session''s time zone';

-- collations says how the default collations of a router's node and of a shard's differ, or is ''.
-- kind is that of the finding in "idgenctl check".
CREATE FUNCTION idgen_private.router_hazards(tbl regclass, collations text)
    RETURNS TABLE (kind text, problem text, cure text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH scope AS MATERIALIZED (
        SELECT relnamespace::regnamespace::text || '.' AS prefix,
            idgen_private.schemas_around(tbl) AS schemas
        FROM pg_class WHERE oid = tbl
    ), reached AS MATERIALIZED (
        SELECT r.*, idgen_private.source_of(classid, objid) AS source,
            pg_describe_object(classid, objid, 0) AS description
        FROM scope, idgen_private.reached_from(tbl, schemas) r
    ), columns AS MATERIALIZED (
        SELECT coalesce(array_agg(attname) FILTER (WHERE base = 'timestamptz'::regtype), '{}') AS zoned,
            -- An INSERT need not name its columns, so another table's name stands for them.
            coalesce(array_agg(attname) FILTER (WHERE is_zoneless), '{}')
                || array_agg(relname) FILTER (WHERE is_zoneless AND attrelid <> tbl) AS zoneless,
            array_agg(attname) FILTER (WHERE base = ANY ('{text, varchar}'::regtype[])) AS texts,
            array_agg(attname) FILTER (WHERE EXISTS (
                SELECT FROM pg_operator WHERE (oprname, oprleft, oprright) = ('=', base, base)
                    AND oprnamespace <> 'pg_catalog'::regnamespace)) AS with_own_operators
        FROM reached, LATERAL (
            SELECT attrelid, attname, relname, coalesce(nullif(typbasetype, 0), t.oid) AS base
            FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
            WHERE (c.tableoid, c.oid) = (classid, objid) AND attnum > 0 OFFSET 0) a,
            LATERAL (SELECT base = ANY ('{date, time, timetz, timestamp}'::regtype[])) z (is_zoneless)
    ), unqualified AS (
        SELECT classid, objid, description, string_agg(DISTINCT quote_ident(name), ', ') AS names
        FROM scope, columns, reached,
            (VALUES ('relation', '(?:\m(?:from|join|into|update|truncate)(?:\s+only)?\s+|::'
                                 '|(?:val|regclass)\('')@(?![.\w])'),
                    ('relation', '(?<![.\w])@(?:%(?:row)?type|''::regclass)'),
                    ('function', '(?<![.\w])@\s*\('),
                    ('word', '@')) place (sort, pattern),
            regexp_matches(source, replace(pattern, '@', '(\w+|"[^"]+")'), 'gi') word,
            idgen_private.name_of(word[1]) name
        WHERE classid = 'pg_proc'::regclass AND 'search_path' <> ALL (fixed)
            AND (SELECT prosrc <> '' FROM pg_proc WHERE oid = objid)
            AND CASE sort
                WHEN 'word' THEN name = ANY (with_own_operators) OR name ^@ 'current_schema'
                ELSE (SELECT bool_and(space <> 'pg_catalog'::regnamespace) FROM (
                    SELECT pronamespace FROM pg_proc WHERE proname = name AND sort = 'function'
                    UNION ALL
                    SELECT relnamespace FROM pg_class WHERE relname = name AND sort = 'relation'
                    UNION ALL
                    SELECT typnamespace FROM pg_type WHERE typname = name AND sort = 'relation'
                    ) s (space) WHERE space = ANY (schemas || 'pg_catalog'::regnamespace::oid))
                END
        GROUP BY classid, objid, description
    ), unfixed (kind, classid, objid, problem, clause) AS (
        SELECT 'router-search-path', classid, objid,
            format('%s needs the search_path for %s', description, names), 'search_path'
        FROM unqualified
        UNION
        SELECT 'router-setting', classid, objid, description || ' depends on the time zone',
            'TimeZone'
        FROM reached, columns
        WHERE 'timezone' <> ALL (fixed) AND idgen_private.uses_time_zone(source, zoned,
            -- A view names all its columns, without comparing them.
            CASE WHEN classid <> 'pg_rewrite'::regclass THEN zoneless END, texts)
        UNION
        -- A setting is no hazard if this code sets it too, or if no session can change it.
        SELECT 'router-setting', classid, objid,
            format('%s reads %s', description, coalesce('the setting ' || wanted, 'a setting')),
            CASE WHEN wanted IN ('timezone', 'search_path') THEN wanted END
        FROM reached,
            regexp_matches(source, '\mcurrent_setting\s*\(\s*(?:''([\w.]+)''(?:::text)?\s*[,)])?',
                'gi') m,
            lower(m[1]) wanted
        WHERE (wanted = ANY (fixed)) IS NOT TRUE
            AND NOT EXISTS (SELECT FROM reached
                            WHERE source ~* ('\mset_config\s*\(\s*''' || wanted || ''''))
            AND NOT EXISTS (SELECT FROM pg_settings
                            WHERE lower(name) = wanted AND context NOT IN ('user', 'superuser'))
    )
    SELECT kind, problem, CASE
        WHEN clause IS NULL THEN 'The client''s settings do not reach the shard. Pass the value in '
            'a column, or put a policy on the router''s tables instead.'
        WHEN classid <> 'pg_proc'::regclass THEN 'Name the zone with AT TIME ZONE, '
            'or have this run within a function that has SET TimeZone.'
        ELSE format('Run this with "idgenctl migrate%s": ALTER FUNCTION %s SET %s FROM CURRENT;',
            CASE WHEN NOT objid::regprocedure::text ^@ prefix THEN ' --per-node' END,
            replace(objid::regprocedure::text, prefix, ''), clause)
        END
    FROM unfixed, scope
    UNION ALL
    SELECT 'router-collation',
        format('%s, and that decides how text compares in %s', collations,
            string_agg(quote_ident(attname), ', ' ORDER BY attnum)),
        'Give each text column a COLLATE clause, or give all nodes the same locale.'
    FROM pg_attribute
    WHERE collations <> '' AND attrelid = tbl AND attnum > 0 AND NOT attisdropped
        AND (attcollation = 'default'::regcollation OR atttypid = ANY ('{json, jsonb}'::regtype[]))
    HAVING count(*) > 0
    UNION ALL
    -- The guards on keys need transition tables, which these cannot have.
    (WITH RECURSIVE family (member) AS (
        SELECT tbl::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member)
     SELECT 'unguarded-table',
         format('%s is not an ordinary table, so an UPDATE could give a row the key of another shard',
             member::regclass),
         'Use the shards directly for this table.'
     FROM family WHERE (SELECT relkind NOT IN ('r', 'p') FROM pg_class WHERE oid = member))
    ORDER BY 1, 2
$$;
COMMENT ON FUNCTION idgen_private.router_hazards(regclass, text)
    IS 'what in a shard''s table would give another result behind a router';
