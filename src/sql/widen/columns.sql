-- Which columns a conversion concerns, and what depends on them.
--
-- The files of this folder widen columns to bigint, with the caller's privileges. They use nothing
-- else of idgen, because idgenctl also loads them into its session, in a database that may lack it.

CREATE TYPE idgen_private.linked_column AS (
    rel regclass,
    num smallint,
    name name,
    type regtype,
    narrow boolean,   -- it must be widened
    parents integer,  -- how many tables it is inherited from
    is_key boolean,   -- it was named to get the new default
    label text
);
COMMENT ON TYPE idgen_private.linked_column IS 'a column that a conversion concerns';

CREATE FUNCTION idgen_private.convert_check(tbl regclass, col name) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label constant text := format('column %I of table %s', col, tbl);
    target record;
BEGIN
    PERFORM FROM pg_class WHERE oid = tbl AND relkind IN ('r', 'p');
    IF NOT FOUND THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', tbl);
    END IF;
    IF NOT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = tbl THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', tbl);
    END IF;

    SELECT a.*, t.typoutput INTO target FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE attrelid = tbl AND attname = col AND attnum > 0;
    IF NOT FOUND THEN
        RAISE undefined_column USING MESSAGE = format('%s does not exist', label);
    ELSIF target.typoutput NOT IN ('int2out'::regproc, 'int4out'::regproc, 'int8out'::regproc) THEN
        RAISE datatype_mismatch USING
            MESSAGE = format('%s has type %s', label, target.atttypid::regtype),
            HINT = 'Only smallint, integer and bigint columns can be converted.';
    ELSIF target.attgenerated <> '' THEN
        RAISE invalid_column_definition USING MESSAGE = format('%s is generated', label),
            HINT = 'Drop its expression first.';
    ELSIF target.attinhcount > 0 THEN
        RAISE invalid_table_definition USING MESSAGE = format('%s is inherited', label),
            HINT = 'Convert the table that it comes from, which converts this one too.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_check(regclass, name)
    IS 'refuse a column that cannot be named for conversion';

-- The two arrays name the columns. The first of them, as many as "keys" says, are the keys.
-- The result adds the same column in parent and child tables, and if asked the columns that refer
-- to them by a foreign key. The test of attlen also covers domains, which have the length of their
-- base type.
CREATE FUNCTION idgen_private.linked_columns(tables regclass[], columns name[], keys integer,
        with_references boolean)
    RETURNS idgen_private.linked_column[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT idgen_private.convert_check(tbl, col) FROM unnest(tables, columns) named (tbl, col)
    WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (tbl, col));

    WITH RECURSIVE links (from_rel, from_num, to_rel, to_num) AS MATERIALIZED (
        SELECT confrelid, unnest(confkey), conrelid, unnest(conkey)
        FROM pg_constraint WHERE contype = 'f' AND with_references
        UNION ALL SELECT inhparent, NULL, inhrelid, NULL FROM pg_inherits
        UNION ALL SELECT inhrelid, NULL, inhparent, NULL FROM pg_inherits
    ), linked AS (
        SELECT attrelid, attnum, attname, atttypid, attlen, attinhcount
        FROM pg_attribute WHERE (attrelid, attname) IN (SELECT unnest(tables), unnest(columns))
        UNION
        SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.attlen, a.attinhcount
        FROM linked l
        JOIN links k ON k.from_rel = l.attrelid AND coalesce(k.from_num = l.attnum, true)
        JOIN pg_attribute a ON a.attrelid = k.to_rel
            AND coalesce(a.attnum = k.to_num, a.attname = l.attname)
    )
    SELECT ARRAY(SELECT (attrelid, attnum, attname, atttypid, attlen IN (2, 4), attinhcount,
            (attrelid, attname) IN (SELECT unnest(tables[:keys]), unnest(columns[:keys])),
            format('column %I of table %s', attname, attrelid::regclass)
        )::idgen_private.linked_column
        FROM linked ORDER BY attrelid::regclass::text COLLATE "C", attnum)
$$;
COMMENT ON FUNCTION idgen_private.linked_columns(regclass[], name[], integer, boolean)
    IS 'these columns, and those that share their type or refer to them';

CREATE FUNCTION idgen_private.convert_linked(tables regclass[], columns name[], keys integer)
    RETURNS idgen_private.linked_column[] LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.convert_check(tbl, col) FROM unnest(tables, columns) named (tbl, col);
    SELECT idgen_private.linked_columns(tables, columns, keys, true)
$$;
COMMENT ON FUNCTION idgen_private.convert_linked(regclass[], name[], integer)
    IS 'the named columns, and all that must be widened with them';

CREATE FUNCTION idgen_private.convert_family(tbl regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE family (rel) AS (
        SELECT tbl::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = rel
    )
    SELECT rel FROM family
$$;
COMMENT ON FUNCTION idgen_private.convert_family(regclass) IS 'a table and its descendants';

-- "idgenctl convert" keeps its own objects in this schema, until it has finished.
CREATE FUNCTION idgen_private.work_triggers() RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT t.* FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
    WHERE pronamespace = to_regnamespace('idgen_convert')
$$;
COMMENT ON FUNCTION idgen_private.work_triggers()
    IS 'the triggers of an unfinished online conversion';

CREATE FUNCTION idgen_private.user_functions() RETURNS TABLE (function pg_proc, source text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p, coalesce(pg_get_function_sqlbody(p.oid), prosrc)
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE p.oid >= 16384 AND nspname !~ '^(pg_temp_|idgen_(private|convert)$)' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e'))
        AND p.oid NOT IN (SELECT refobjid FROM pg_proc list
            JOIN pg_depend ON (classid, objid, refclassid) = (list.tableoid, list.oid,
                list.tableoid)
            WHERE (proname, pronamespace) = ('public_functions', to_regnamespace('idgen_private')))
$$;
COMMENT ON FUNCTION idgen_private.user_functions()
    IS 'the functions that belong neither to an extension nor to the SQL edition';

CREATE FUNCTION idgen_private.word_pattern(word text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    RETURN '(?<!\w)' || regexp_replace(word, '\W', '\\\&', 'g') || '(?!\w)';
COMMENT ON FUNCTION idgen_private.word_pattern(text)
    IS 'a regular expression that matches this text as a whole word';

-- Finds all that depends on the columns to be widened, or else on the "replaced" tables as wholes.
-- A view or a function has to be dropped, so the search goes on to all that depends on that.
-- "kind" is the type that pg_identify_object() gives, and "fate" is one of:
--   rebuilt   it comes back as a part of its table or view
--   remade    it is dropped before the change, and created again in order of "step"
--   obstacle  it prevents the conversion
CREATE FUNCTION idgen_private.convert_dependents(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS TABLE (class regclass, object oid, kind text, rel regclass, fate text, step integer,
        label text, needs text)
    LANGUAGE sql STABLE ROWS 20 SET search_path = pg_catalog, pg_temp
AS $$
    -- An object is "pinned" if it names another by its OID, and does not just use its columns.
    WITH RECURSIVE found (class, object, part, depth, needs, pinned) AS (
        SELECT 'pg_class'::regclass::oid, rel::oid, num::integer, 0, NULL::text, false
        FROM unnest(linked) WHERE narrow AND replaced IS NULL
        UNION SELECT 'pg_class'::regclass, unnest(replaced), 0, 0, NULL, false
        UNION
        -- A view is known by its rule, and from 15 on a generated column by its expression.
        SELECT CASE WHEN coalesce(r.ev_class, g.attrelid) IS NULL THEN d.classid
                ELSE 'pg_class'::regclass END,
            coalesce(r.ev_class, g.attrelid, d.objid), coalesce(g.attnum, d.objsubid), f.depth + 1,
            pg_describe_object(f.class, f.object, f.part), d.deptype = 'n' AND d.refobjsubid = 0
        FROM found f
        LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (f.class, f.object)
        LEFT JOIN pg_type t ON t.oid = c.reltype
        CROSS JOIN LATERAL (
            SELECT * FROM pg_depend
            WHERE (refclassid, refobjid) = (f.class, f.object) AND f.part IN (0, refobjsubid)
            UNION ALL
            SELECT * FROM pg_depend
            WHERE refclassid = t.tableoid AND refobjid IN (t.oid, t.typarray) AND f.part = 0
                AND deptype = 'n'
        ) d
        LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid, r.rulename) = (d.classid, d.objid, '_RETURN')
        LEFT JOIN pg_attrdef a ON (a.tableoid, a.oid) = (d.classid, d.objid)
        LEFT JOIN pg_attribute g ON (g.attrelid, g.attnum) = (a.adrelid, a.adnum)
            AND g.attgenerated <> ''
        -- CREATE OR REPLACE can make views depend on each other in a circle.
        WHERE (f.depth = 0 OR (f.part = 0 AND f.depth < 100
                AND (c.relkind IN ('v', 'm') OR f.class = 'pg_proc'::regclass)))
            AND d.deptype <> 'i' AND (a.oid IS NULL OR d.deptype = 'n')
            AND r.ev_class IS DISTINCT FROM f.object
    ), described AS (
        SELECT class, object, (pg_identify_object(class, object, part)).type AS kind,
            max(depth) AS depth, pg_describe_object(class, object, part) AS label,
            min(needs COLLATE "C") AS needs, bool_or(pinned) AS pinned
        FROM found WHERE depth > 0 AND (class = 'pg_class'::regclass AND object = ANY (replaced)
            AND (part = 0 OR NOT pinned)) IS NOT TRUE
        GROUP BY class, object, part
    )
    SELECT class, object, kind,
        coalesce(r.ev_class, p.polrelid, g.tgrelid, i.indrelid, k.conrelid, s.stxrelid, v.oid,
            a.adrelid, u.prrelid),
        CASE WHEN depth < 100 AND kind IN ('view', 'materialized view', 'function', 'procedure',
                'rule', 'policy', 'trigger', 'default value', 'publication relation') THEN 'remade'
            WHEN coalesce(i.indrelid, k.conrelid, s.stxrelid) IS NOT NULL AND NOT pinned
                THEN 'rebuilt'
            WHEN kind = 'sequence' AND depth = 1 THEN 'rebuilt'  -- a view's would go with it
            ELSE 'obstacle' END,
        CASE WHEN v.oid IS NOT NULL OR class = 'pg_proc'::regclass THEN depth ELSE 100 END,
        label, needs
    FROM described
    LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (class, object)
    LEFT JOIN pg_policy p ON (p.tableoid, p.oid) = (class, object)
    LEFT JOIN pg_trigger g ON (g.tableoid, g.oid) = (class, object)
    LEFT JOIN pg_index i ON kind LIKE '%index' AND i.indexrelid = object
    LEFT JOIN pg_constraint k ON kind = 'table constraint' AND k.oid = object
    LEFT JOIN pg_statistic_ext s ON (s.tableoid, s.oid) = (class, object)
    LEFT JOIN pg_class v ON kind LIKE '%view' AND v.oid = object
    LEFT JOIN pg_attrdef a ON (a.tableoid, a.oid) = (class, object)
    LEFT JOIN pg_publication_rel u ON (u.tableoid, u.oid) = (class, object)
    -- A partition's copy of a trigger comes and goes with the parent's.
    WHERE g.oid IS NULL
        OR (g.tgparentid = 0 AND g.oid NOT IN (SELECT oid FROM idgen_private.work_triggers()))
$$;
COMMENT ON FUNCTION idgen_private.convert_dependents(idgen_private.linked_column[], regclass[])
    IS 'all that depends on the columns to be widened, or on the tables to be replaced';

CREATE FUNCTION idgen_private.convert_foreign_keys(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF pg_constraint LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
        AND (conrelid = ANY (replaced) OR confrelid = ANY (replaced) OR EXISTS (
            SELECT FROM unnest(linked) WHERE narrow
                AND ((rel = conrelid AND num = ANY (conkey))
                    OR (rel = confrelid AND num = ANY (confkey)))))
    ORDER BY conrelid::regclass::text COLLATE "C", conname
$$;
COMMENT ON FUNCTION idgen_private.convert_foreign_keys(idgen_private.linked_column[], regclass[])
    IS 'the foreign keys that a conversion makes again';
