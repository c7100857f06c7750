-- What a conversion would break, which only the user can mend. It *will* break if the ids are seen
-- to reach something that cannot hold them, or if it fails on a sample. It *might* if there are
-- only names and likenesses to go by.

-- "class" and "object" say where the flow is that leads to the place.
CREATE FUNCTION idgen_private.place_finding(weight text, place idgen_private.id_place,
        class regclass, object oid, problem text)
    RETURNS idgen_private.convert_finding LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT weight,
        CASE WHEN place.kind = 'column' THEN place.object::regclass::text
            ELSE coalesce(rel::regclass::text, place.object::regprocedure::text) END,
        CASE place.kind WHEN 'result' THEN 'the result'
            WHEN 'column' THEN 'column ' || quote_ident(place.name)
            ELSE coalesce(part, place.kind || ' ' || place.name) END,
        problem,
        CASE WHEN place.kind = 'call'
                THEN 'Pass these functions a hash of the id, or call others that take a bigint'
            WHEN place.kind IN ('cast', 'input') THEN 'Change these casts to bigint'
            WHEN place.kind = 'clash'
                THEN 'Add casts, so that these work whether the columns are integer or bigint'
            WHEN place.kind = 'limit' THEN 'Make room for 19 digits in these, or compute in numeric'
            WHEN place.kind = 'remainder' THEN 'Hash the id first, as in abs(hashint8(id) % 4), '
                'since most new ids have the same low bits'
            WHEN place.kind <> 'column'
                OR place.object IN (SELECT oid FROM pg_class WHERE relkind = 'c')
                THEN 'Give these the type bigint, or bigint[]'
            ELSE CASE weight WHEN 'will break' THEN 'Widen these columns, '
                ELSE 'If these columns hold the ids, widen them, ' END || CASE
                WHEN attinhcount > 0 THEN 'in the tables that they are inherited from'
                WHEN atttypid = ANY ('{int2, int4}'::regtype[]) AND attgenerated = ''
                    AND attrelid NOT IN (SELECT ftrelid FROM pg_foreign_table)
                    THEN 'with ALTER TABLE or --also'
                WHEN attlen < 0 AND idgen_private.is_narrow(atttypid) THEN 'with ALTER TABLE, '
                    'which blocks the table, and compare them only with bigint[] from then on'
                ELSE 'with ALTER TABLE, which blocks the table' END END
    FROM (SELECT) one LEFT JOIN pg_attribute ON (attrelid, attname) = (place.object, place.name)
    LEFT JOIN (
        SELECT NULL::oid, 'the body' WHERE class = 'pg_proc'::regclass
        UNION ALL SELECT polrelid, format('policy %I', polname) FROM pg_policy p
            WHERE (p.tableoid, p.oid) = (class, object)
        UNION ALL SELECT adrelid, format('the %s for %I',
                CASE attgenerated WHEN '' THEN 'default' ELSE 'expression' END, attname)
            FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
            WHERE (d.tableoid, d.oid) = (class, object)
        UNION ALL SELECT ev_class, coalesce('rule ' || quote_ident(nullif(rulename, '_RETURN')),
            'the query') FROM pg_rewrite r WHERE (r.tableoid, r.oid) = (class, object)
        UNION ALL SELECT conrelid, format('constraint %I', conname) FROM pg_constraint k
            WHERE (k.tableoid, k.oid) = (class, object)
        UNION ALL SELECT tgrelid, format('trigger %I', tgname) FROM pg_trigger t
            WHERE (t.tableoid, t.oid) = (class, object)
        UNION ALL SELECT indrelid, format('index %s', indexrelid::regclass) FROM pg_index
            WHERE ('pg_class'::regclass, indexrelid) = (class, object)
        UNION ALL SELECT partrelid, 'the partition key' FROM pg_partitioned_table
            WHERE ('pg_class'::regclass, partrelid) = (class, object)
    ) owner (rel, part) ON place.kind IN ('cast', 'input', 'call', 'clash', 'limit', 'remainder')
$$;
COMMENT ON FUNCTION idgen_private.place_finding(text, idgen_private.id_place, regclass, oid, text)
    IS 'a finding that names a place, and says what to do about it';

-- The columns that are sure to get the ids are followed too, so that one round shows all there is
-- to mend.
CREATE FUNCTION idgen_private.convert_breakage(linked idgen_private.linked_column[], id bigint)
    RETURNS SETOF idgen_private.convert_finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH loose AS MATERIALIZED (
        SELECT r.*, attnum, atttypid, attlen FROM idgen_private.loose_references(linked, id) r
        JOIN pg_attribute ON (attrelid, attname) = (rel, name)
    ), holding AS MATERIALIZED (
        SELECT linked || ARRAY(
            SELECT (rel, attnum, name, atttypid, attlen < 8, 0, false, NULL
                )::idgen_private.linked_column
            FROM loose WHERE is_sure AND attlen > 0
                AND atttypid <> ALL ('{real, float8}'::regtype[])) AS holders
    ), flows AS MATERIALIZED (
        SELECT f.* FROM holding, unnest(idgen_private.trace_ids(holders)) f
    ), short AS MATERIALIZED (
        -- Of the ways to a place, one is named: from a key if there is one, and by the first name.
        SELECT * FROM (SELECT DISTINCT ON (target) target, class, object,
                format('%s.%I', rel, name) AS origin,
                replace(pg_describe_object(class, object, 0), 'rule _RETURN on ', '') AS way
            FROM flows JOIN unnest((TABLE holding))
                ON (rel, name) = ((source).object, (source).name)
            WHERE how = 'copied' AND class IS NOT NULL
            ORDER BY target, is_key DESC, format('%s.%I', rel, name) COLLATE "C",
                pg_describe_object(class, object, 0) COLLATE "C") reached
        WHERE idgen_private.is_too_small(target, id) AND NOT EXISTS (
            SELECT FROM pg_inherits JOIN flows f ON (f.target).object = inhparent AND how = 'copied'
            WHERE inhrelid = (reached.target).object AND (f.target).name = (reached.target).name)
    ), failing AS MATERIALIZED (
        SELECT * FROM idgen_private.failing_triggers((TABLE holding), id, ARRAY(
            SELECT DISTINCT object FROM flows WHERE how = 'copied' AND class = 'pg_proc'::regclass
                AND target IN (SELECT target FROM short)
            EXCEPT SELECT object FROM flows WHERE how = 'unread'))
        WHERE NOT EXISTS (SELECT FROM short JOIN pg_proc p ON p.oid = (target).object
            WHERE (target).kind = 'argument' AND strpos(message, proname || '(') > 0)
    ), stems AS (
        SELECT idgen_private.name_stem(CASE WHEN is_key THEN relname ELSE name END) AS stem
        FROM unnest(linked) JOIN pg_class c ON c.oid = rel WHERE is_key OR name ~* '.ids?$'
    ), doubted (place, problem) AS MATERIALIZED (
        SELECT target, 'is in a function that could not be wholly checked' FROM flows
        WHERE how = 'unread' AND (target).kind IN ('argument', 'output', 'variable')
            AND (idgen_private.snake_case((target).name) ~ '(^|_)(ids?|key|pk)$|^[$]'
                OR idgen_private.name_stem((target).name) IN (TABLE stems))
        UNION
        SELECT place, 'is named like an id of these tables'
        FROM idgen_private.user_functions(),
            unnest(idgen_private.argument_places((function).oid, '{i, b, v}')) place
        WHERE (function).proargnames::text ~* 'ids?\M' AND place.name ~* '.ids?$' AND
            regexp_replace(idgen_private.name_stem(place.name), '^(p|in|a|v|arg)?_', '')
                IN (TABLE stems)
    ), blamed AS MATERIALIZED (
        -- A sample that is out of range settles the doubt about that function, and those it calls.
        SELECT DISTINCT d.place, function
        FROM failing f JOIN pg_proc p ON p.oid = function, doubted d
        JOIN pg_proc own ON own.oid = (d.place).object
        WHERE f.place LIKE p.proname || '(%' AND f.place LIKE '% at EXECUTE'
            AND (own.oid = p.oid
                OR p.prosrc ~* (idgen_private.word_pattern(own.proname) || '\s*[(]'))
            AND idgen_private.is_narrow((d.place).type) AND message LIKE '%out of range%'
    )
    SELECT idgen_private.place_finding('will break', target, class, object, CASE (target).kind
            WHEN 'column' THEN format('gets ids from %s, through %s', origin, way)
            WHEN 'call' THEN format('passes ids to %s', (target).name)
            WHEN 'cast' THEN format('casts ids%s to %s',
                CASE WHEN class = 'pg_proc'::regclass THEN ' from ' || origin END, (target).type)
            WHEN 'input' THEN format('casts ids to %s', (target).type)
            WHEN 'clash' THEN (target).name
            WHEN 'limit' THEN (target).name
            ELSE format('gets ids from %s', origin) END)
    FROM short
    UNION
    SELECT idgen_private.place_finding('might break', target, class, object, (target).name)
    FROM flows WHERE how = 'copied' AND id > 2 ^ 31
        AND ((target).kind = 'remainder' OR ((target).kind = 'limit' AND (target).name !~ '\d'))
    UNION
    SELECT ('will break', rel, format('trigger %I', trigger),
        format('fails on %s, in %s: %s', event, place, replace(message, id::text, '<id>')),
        'Widen what these triggers keep the id in, since they fail on a sample row with a large one'
        )::idgen_private.convert_finding
    FROM failing WHERE function NOT IN (SELECT function FROM blamed WHERE (place).object = function)
    UNION
    SELECT idgen_private.place_finding('will break', place, NULL, NULL,
        'gets ids in a trigger that fails on a sample row')
    FROM blamed WHERE place NOT IN (SELECT target FROM short)
    UNION
    SELECT idgen_private.place_finding(CASE WHEN is_sure THEN 'will break' ELSE 'might break' END,
        ('column', rel, name, 'integer'), NULL, NULL, evidence)
    FROM loose WHERE atttypid <> 'bigint'::regtype
        AND (rel, name) NOT IN (SELECT (target).object, (target).name FROM short)
    UNION
    SELECT idgen_private.place_finding('might break', target, NULL, NULL,
        'is compared with, or copied to, '
            || min(format('%s.%I', (source).object::regclass, (source).name) COLLATE "C"))
    FROM flows WHERE how = 'compared' AND (target).kind = 'column'
        AND ((target).object, (target).name) IN (
            SELECT attrelid, attname FROM idgen_private.loose_columns(linked, id)
            WHERE atttypid <> 'bigint'::regtype
            EXCEPT SELECT rel, name FROM loose
            EXCEPT SELECT (target).object, (target).name FROM short)
    GROUP BY target
    UNION
    SELECT idgen_private.place_finding('might break', place, NULL, NULL, min(problem COLLATE "C"))
    FROM doubted WHERE idgen_private.is_narrow((place).type)
        AND place NOT IN (SELECT target FROM short UNION SELECT place FROM blamed)
    GROUP BY place
    UNION
    SELECT ('might break', object::regprocedure, 'the body', 'writes what could not be checked',
        'See that these triggers put the ids only where a bigint fits'
        )::idgen_private.convert_finding
    FROM flows JOIN pg_proc p ON p.oid = object JOIN pg_trigger ON tgfoid = object
    WHERE how = 'unread' AND tgrelid IN (SELECT rel FROM unnest(linked))
        AND prosrc ~* '\minsert\s+into\M|\mupdate\s+\S+\s+set\M'
        AND (tgname, tgrelid) NOT IN (SELECT trigger, rel FROM failing)
        AND object NOT IN (SELECT object FROM short)
    UNION
    SELECT ('might break', object::regprocedure, 'the body',
        'makes a temporary table with a narrow id', 'Give these the type bigint, or bigint[]'
        )::idgen_private.convert_finding
    FROM flows JOIN pg_proc p ON p.oid = object
    WHERE how = 'unread' AND prosrc ~* ('\mtemp(orary)?\s+table\M[^;]*'
        '(\m|_)id"?\s+(integer|int[24]?|smallint)\M')
    UNION
    SELECT ('might break', rel, format('column %I', name), 'is published',
        'Widen these on each subscriber, or replication will stop')::idgen_private.convert_finding
    FROM unnest(linked) JOIN pg_publication_tables
        ON format('%I.%I', schemaname, tablename) = rel::text
    WHERE narrow
$$;
COMMENT ON FUNCTION idgen_private.convert_breakage(idgen_private.linked_column[], bigint)
    IS 'what will or might break once these columns hold ids as large as this one';
