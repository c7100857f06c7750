-- What may break once the ids are 64 bits wide, and only the user can mend. PostgreSQL records no
-- dependencies for most functions' bodies, so these are guesses from names and source text.

-- Whether a name suggests that it holds values of this column. It does if it is the table's name,
-- or ends in the table's name, singular or plural, followed by "id". It also does if it ends in the
-- column's own name, where that is more than just "id". tbl is null for a column that is not a key.
CREATE FUNCTION idgen_private.names_reference(name text, tbl name, col name) RETURNS boolean
    LANGUAGE sql IMMUTABLE COST 1000 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT name = tbl OR words ~ ('(^|_)' || stem || '(y|e|s|es|ies)?_?ids?$')
        OR (own ~ '._?id$' AND words ~ ('(^|_)' || own || 's?$'))
    FROM (SELECT ARRAY(
        SELECT regexp_replace(lower(regexp_replace(n, '([a-z])([A-Z])', '\1_\2', 'g')),
            '\W', '_', 'g')
        FROM unnest(ARRAY[name, tbl, col]) n)) snake_case (names),
    LATERAL (VALUES (names[1], regexp_replace(names[2], '(?<=..)(ies|es|s|y)$', ''), names[3]))
        parts (words, stem, own)
$$;
COMMENT ON FUNCTION idgen_private.names_reference(text, name, name)
    IS 'whether a name looks as if it stood for the values of this column';

CREATE FUNCTION idgen_private.is_narrow(type oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT e.typoutput IN ('int2out'::regproc, 'int4out'::regproc)
    FROM pg_type t
    JOIN pg_type e ON e.oid = CASE t.typcategory WHEN 'A' THEN t.typelem ELSE t.oid END
    WHERE t.oid = type
$$;
COMMENT ON FUNCTION idgen_private.is_narrow(oid)
    IS 'whether a type holds integers narrower than bigint';

CREATE FUNCTION idgen_private.function_hazards(linked idgen_private.linked_column[])
    RETURNS TABLE (message text, hint text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH holders AS MATERIALIZED (
        SELECT l.*, relname, idgen_private.word_pattern(relname) AS table_word,
            idgen_private.word_pattern(name) AS column_word
        FROM unnest(linked) l JOIN pg_class c ON c.oid = rel
    ), functions AS MATERIALIZED (
        SELECT f.oid, proname, source, lower(source) AS lower_source, typrelid,
            idgen_private.is_narrow(prorettype) AS returns_narrow,
            ARRAY(SELECT coalesce(name, '')
                FROM unnest(coalesce(proallargtypes, proargtypes), proargnames) a (type, name)
                WHERE idgen_private.is_narrow(type)) AS narrow_arguments
        FROM idgen_private.user_functions(), LATERAL (SELECT (function).*) f
        JOIN pg_type t ON t.oid = prorettype
    ), users AS MATERIALIZED (
        SELECT f.*, is_key, label, name, column_word
        FROM holders JOIN functions f ON strpos(lower_source, lower(relname)) > 0
        WHERE parents = 0 AND source ~* table_word AND source ~* column_word
        UNION
        -- A trigger can also be told the column's name in its arguments.
        SELECT f.*, is_key, label, name, column_word
        FROM holders JOIN pg_trigger ON (tgrelid, tgparentid) = (rel, 0)
        JOIN functions f ON f.oid = tgfoid
        WHERE source || replace(' ' || encode(tgargs, 'escape'), '\000', ' ') ~* column_word
    ), comparers AS (
        SELECT is_key, label, f.tableoid AS class, f.oid AS object,
            pg_get_expr(adbin, rel) AS source
        FROM holders JOIN pg_attrdef f ON (adrelid, adnum) = (rel, num) WHERE NOT is_key
        UNION ALL
        SELECT is_key, label, classid, objid,
            concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
        FROM holders
        JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, rel, num)
        JOIN pg_policy p ON (p.tableoid, p.oid) = (classid, objid)
    ), suspects (class, object, is_key, label) AS (
        SELECT 'pg_proc'::regclass::oid, oid, is_key, label FROM users
        WHERE returns_narrow OR narrow_arguments <> '{}'
            OR source ~* '\m(integer|int[24]?|smallint)\M|advisory\w*\s*\([^()]*,'
            OR EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (typrelid, name)
                AND idgen_private.is_narrow(atttypid) AND attrelid NOT IN (SELECT rel FROM holders))
        UNION
        SELECT 'pg_proc'::regclass, f.oid, is_key, label
        FROM functions f JOIN users u ON strpos(u.lower_source, lower(f.proname)) > 0
        WHERE f.narrow_arguments <> '{}'
            AND u.source ~* (idgen_private.word_pattern(f.proname) || '"?\s*\([^()]*'
                || column_word)
        UNION
        SELECT 'pg_proc'::regclass, f.oid, is_key, label
        FROM functions f, unnest(narrow_arguments) argument, holders
        WHERE parents = 0 AND argument ~* 'ids?$'
            AND idgen_private.names_reference(argument, CASE WHEN is_key THEN relname END, name)
        UNION
        -- As in tenant_id = current_setting('app.tenant')::integer, or a function that does so.
        SELECT class, object, is_key, label FROM comparers WHERE source ~ '\)::(integer|smallint)'
        UNION
        SELECT refclassid, f.oid, is_key, label
        FROM comparers JOIN pg_depend
            ON (classid, objid, refclassid) = (class, object, 'pg_proc'::regclass)
        JOIN functions f ON f.oid = refobjid WHERE returns_narrow OR narrow_arguments <> '{}'
    )
    SELECT format('%s seems to handle %s as a narrow integer', pg_describe_object(class, object, 0),
            (array_agg(label ORDER BY is_key DESC, label COLLATE "C"))[1]),
        'Give its arguments, variables, casts and result the type bigint where they hold these ids.'
    FROM suspects GROUP BY class, object
$$;
COMMENT ON FUNCTION idgen_private.function_hazards(idgen_private.linked_column[])
    IS 'the functions, policies and defaults that may break after a conversion';

CREATE FUNCTION idgen_private.column_hazards(linked idgen_private.linked_column[])
    RETURNS TABLE (message text, hint text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH holders AS MATERIALIZED (
        SELECT l.*, relname,
            '\m(new|old)\s*\.\s*(\*|"?' || idgen_private.word_pattern(name) || ')' AS read
        FROM unnest(linked) l JOIN pg_class c ON c.oid = rel
    ), narrow_columns AS MATERIALIZED (
        SELECT attrelid, attnum, attname, relname, atttypid, attlen
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE relkind IN ('r', 'p', 'f') AND attnum > 0 AND attinhcount = 0 AND attidentity = ''
            AND c.oid >= 16384 AND idgen_private.is_narrow(atttypid)
            AND (attrelid, attnum) NOT IN (SELECT rel, num FROM holders)
            AND NOT EXISTS (SELECT FROM pg_constraint
                WHERE conrelid = attrelid AND contype = 'f' AND attnum = ANY (conkey))
            AND NOT EXISTS (SELECT FROM pg_depend
                WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))
    ), writes AS MATERIALIZED (
        -- What a trigger's statements write, if the id is in it, or may come through a variable.
        SELECT t.oid, label, written
        FROM holders JOIN pg_trigger t ON (tgrelid, tgparentid) = (rel, 0)
        JOIN idgen_private.user_functions() ON (function).oid = tgfoid
        CROSS JOIN regexp_split_to_table(source, ';') statement
        CROSS JOIN regexp_replace(statement, '\mwhere\M.*', '', 'i') written
        WHERE written ~* '\m(insert|update|execute)\M'
            AND (written ~* read OR source ~* (':=\s*' || read) OR tgnewtable IS NOT NULL)
    ), copies (class, object, label, target) AS (
        SELECT 'pg_trigger'::regclass, oid, label, format('%s.%I', attrelid::regclass, attname)
        FROM writes JOIN narrow_columns ON strpos(lower(written), lower(relname)) > 0
        CROSS JOIN concat('\m(into|update)\s+(\S+\.)?"?', idgen_private.word_pattern(relname)) head
        WHERE written ~* (head || '("?\s+(values|select)\M|.*'
            || idgen_private.word_pattern(attname) || ')')
        UNION
        SELECT 'pg_trigger'::regclass, oid, label, NULL FROM writes WHERE written ~* '\mexecute\M'
        UNION
        SELECT r.tableoid, r.oid, label, format('%s.%I', attrelid::regclass, attname)
        FROM holders JOIN pg_rewrite r ON ev_class = rel
        JOIN pg_depend i
            ON (i.classid, i.objid, i.refobjid, i.refobjsubid) = (r.tableoid, r.oid, rel, num)
        JOIN pg_depend o ON (o.classid, o.objid) = (r.tableoid, r.oid)
        JOIN narrow_columns ON (attrelid, attnum) = (o.refobjid, o.refobjsubid) AND attrelid <> rel
    )
    SELECT format('%s may copy %s into a narrow column%s', pg_describe_object(class, object, 0),
            min(label COLLATE "C"), ': ' || string_agg(DISTINCT target COLLATE "C", ', ')),
        'If it does, widen that column too, or it will fail on the new ids.'
    FROM copies GROUP BY class, object
    UNION
    SELECT format('column %I of table %s has type %s, and looks like a reference to %s', attname,
            attrelid::regclass, atttypid::regtype, coalesce(named, 'any table')),
        concat('If it holds these ids, widen it too, with ALTER TABLE',
            CASE WHEN attlen > 0 THEN ' or "idgenctl convert --also"' END, '.')
    FROM narrow_columns n LEFT JOIN LATERAL (
        SELECT label FROM holders h
        WHERE parents = 0 AND (attname = h.relname OR lower(attname) ~ 'ids?$')
            AND idgen_private.names_reference(attname, CASE WHEN is_key THEN h.relname END, name)
        ORDER BY is_key DESC, label COLLATE "C" LIMIT 1) reference (named) ON true
    WHERE named IS NOT NULL OR EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = n.attrelid
        AND lower(a.attname) = substring(lower(n.attname) FROM '^(.+)id$') || 'type')
    UNION
    SELECT format('%s is published', label),
        'Widen it to bigint on each subscriber, or replication will stop.'
    FROM holders JOIN pg_publication_tables ON format('%I.%I', schemaname, tablename) = rel::text
    WHERE narrow
$$;
COMMENT ON FUNCTION idgen_private.column_hazards(idgen_private.linked_column[])
    IS 'the narrow columns that may be given the new ids';

-- Whether a call finds its function, as seen from that search path. Nothing is run.
CREATE FUNCTION idgen_private.call_resolves(call text, path text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    query constant text := format('SELECT CASE WHEN false THEN %s END IS NULL', call);
BEGIN
    PERFORM set_config('search_path', path, true);
    EXECUTE query;
    RETURN true;
EXCEPTION WHEN undefined_function THEN
    RETURN false;
WHEN OTHERS THEN
    RETURN true;  -- such as a procedure, which is found but cannot be called in this way
END
$$;
COMMENT ON FUNCTION idgen_private.call_resolves(text, text)
    IS 'whether the server finds a call''s function';

-- This is no guess: a trigger passes a widened column to a function that the server finds for the
-- old type, and not for bigint. Arguments that are not plain columns of the row are left untyped.
CREATE FUNCTION idgen_private.broken_calls(linked idgen_private.linked_column[]) RETURNS SETOF text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH calls AS MATERIALIZED (
        SELECT tgrelid, tgfoid, call[1] AS name, call[3] AS arguments, coalesce(
            (SELECT substr(s, 13) FROM unnest(proconfig) s WHERE s ^@ 'search_path='),
            (SELECT reset_val FROM pg_settings WHERE name = 'search_path')) AS path
        FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid,
            regexp_matches(regexp_replace(prosrc, $re$'[^']*'|--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/$re$, ' ', 'g'),
                $re$((?:\w+\.)?(\w+))\s*\(([^();]*\m(?:new|old)\.[^();]*)\)$re$, 'gi') call
        WHERE tgrelid IN (SELECT rel FROM unnest(linked) WHERE narrow) AND tgenabled IN ('O', 'A')
            AND tgparentid = 0 AND EXISTS (SELECT FROM pg_proc WHERE proname = lower(call[2])::name)
    ), typed AS MATERIALIZED (
        SELECT calls.*, narrowly, widely FROM calls, LATERAL (
            SELECT string_agg(concat('NULL', '::' || format_type(atttypid, NULL)), ', ' ORDER BY n),
                string_agg(concat('NULL', '::' || CASE WHEN narrow THEN 'bigint'
                    ELSE format_type(atttypid, NULL) END), ', ' ORDER BY n)
            FROM string_to_table(arguments, ',') WITH ORDINALITY a (argument, n)
            LEFT JOIN pg_attribute ON attrelid = tgrelid AND attname =
                (parse_ident(substring(argument
                    FROM '(?i)^\s*(?:new|old)\.([a-z_]\w*|"[^"]+")\s*$')))[1]
            LEFT JOIN unnest(linked) l ON (rel, num) = (attrelid, attnum)) types (narrowly, widely)
        WHERE narrowly <> widely
    )
    SELECT format('function %s() must take a bigint, since it is given a widened column by %s',
        name,
        string_agg(DISTINCT tgfoid::regprocedure::text COLLATE "C", ', '))
    FROM typed WHERE idgen_private.call_resolves(format('%s(%s)', name, narrowly), path)
        AND NOT idgen_private.call_resolves(format('%s(%s)', name, widely), path)
    GROUP BY name
$$;
COMMENT ON FUNCTION idgen_private.broken_calls(idgen_private.linked_column[])
    IS 'the calls in triggers that will fail once the columns are widened';

CREATE FUNCTION idgen_private.convert_hazards(linked idgen_private.linked_column[])
    RETURNS TABLE (message text, hint text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM idgen_private.function_hazards(linked)
    UNION ALL SELECT * FROM idgen_private.column_hazards(linked)
$$;
COMMENT ON FUNCTION idgen_private.convert_hazards(idgen_private.linked_column[])
    IS 'what may break after a conversion';
