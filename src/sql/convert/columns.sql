-- Which columns a conversion concerns, and what depends on them. This analysis serves both
-- idgen_convert_column() and "idgenctl convert". All of it runs with the caller's privileges.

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

-- The two arrays name the columns. The first of them, as many as "keys" says, get the new default.
-- The result adds every column that must be widened with them: those that refer to them by a
-- foreign key, and the same column in parent and child tables. The test of attlen also covers
-- domains, which have the length of their base type.
CREATE FUNCTION idgen_private.convert_linked(tables regclass[], columns name[], keys integer)
    RETURNS idgen_private.linked_column[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT idgen_private.convert_check(tbl, col) FROM unnest(tables, columns) named (tbl, col);

    WITH RECURSIVE links (from_rel, from_num, to_rel, to_num) AS MATERIALIZED (
        SELECT confrelid, unnest(confkey), conrelid, unnest(conkey)
        FROM pg_constraint WHERE contype = 'f'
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
    SELECT array_agg((attrelid, attnum, attname, atttypid, attlen IN (2, 4), attinhcount,
            (attrelid, attname) IN (SELECT unnest(tables[:keys]), unnest(columns[:keys])),
            format('column %I of table %s', attname, attrelid::regclass)
        )::idgen_private.linked_column ORDER BY attrelid::regclass::text COLLATE "C", attnum)
    FROM linked
$$;
COMMENT ON FUNCTION idgen_private.convert_linked(regclass[], name[], integer)
    IS 'the named columns, and all that share their values or their type';

CREATE FUNCTION idgen_private.convert_family(tbl regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE family (rel) AS (
        SELECT tbl::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = rel
    )
    SELECT rel FROM family
$$;
COMMENT ON FUNCTION idgen_private.convert_family(regclass) IS 'a table and its descendants';

-- The sequences behind the column, here or in a child. The link is as in pg_depend: "i" for an
-- identity's, "a" for one that the column owns, and "n" for one that its default names.
CREATE FUNCTION idgen_private.convert_sequences(tbl regclass, col name)
    RETURNS TABLE (seq regclass, link "char")
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT s.seqrelid, d.deptype
    FROM idgen_private.convert_family(tbl) rel
    JOIN pg_attribute a ON a.attrelid = rel AND a.attname = col
    CROSS JOIN LATERAL (
        SELECT objid, deptype FROM pg_depend
        WHERE (classid, refclassid, refobjid, refobjsubid)
            = ('pg_class'::regclass, 'pg_class'::regclass, rel, a.attnum)
        UNION ALL
        SELECT refobjid, deptype FROM pg_attrdef f JOIN pg_depend ON objid = f.oid
        WHERE (classid, refclassid, adrelid, adnum)
            = ('pg_attrdef'::regclass, 'pg_class'::regclass, rel, a.attnum)
    ) d
    JOIN pg_sequence s ON s.seqrelid = d.objid
$$;
COMMENT ON FUNCTION idgen_private.convert_sequences(regclass, name)
    IS 'the sequences behind a column';

-- Finds all that depends on the columns to be widened. A view has to be dropped whole, so the
-- search goes on to all that depends on the view. "kind" is the type that pg_identify_object()
-- gives, and "fate" is one of:
--   rebuilt   ALTER TYPE rebuilds it, or it is created again as a part of its view
--   remade    it is dropped before the change, and created again in order of "step"
--   obstacle  it prevents the conversion
CREATE FUNCTION idgen_private.convert_dependents(linked idgen_private.linked_column[])
    RETURNS TABLE (class regclass, object oid, kind text, rel regclass, fate text, step integer,
        label text, needs text)
    LANGUAGE sql STABLE ROWS 20 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE found (class, object, part, depth, needs, column_default) AS (
        SELECT 'pg_class'::regclass::oid, rel::oid, num::integer, 0, NULL::text, false
        FROM unnest(linked) WHERE narrow
        UNION
        -- A view is known by its rule, and from 15 on a generated column by its expression.
        SELECT CASE WHEN coalesce(r.ev_class, a.adrelid) IS NULL THEN d.classid ELSE f.class END,
            coalesce(r.ev_class, a.adrelid, d.objid), coalesce(a.adnum, d.objsubid), f.depth + 1,
            pg_describe_object(f.class, f.object, f.part), a.adnum = f.part
        FROM found f
        JOIN pg_class c ON (c.tableoid, c.oid) = (f.class, f.object)
        JOIN pg_type t ON t.oid = c.reltype
        CROSS JOIN LATERAL (
            SELECT * FROM pg_depend
            WHERE (refclassid, refobjid) = (c.tableoid, c.oid) AND f.part IN (0, refobjsubid)
            UNION ALL
            SELECT * FROM pg_depend
            WHERE refclassid = t.tableoid AND refobjid IN (t.oid, t.typarray) AND f.part = 0
                AND deptype = 'n'
        ) d
        LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid, r.rulename) = (d.classid, d.objid, '_RETURN')
        LEFT JOIN pg_attrdef a ON (a.tableoid, a.oid) = (d.classid, d.objid)
        -- CREATE OR REPLACE can make views depend on each other in a circle.
        WHERE (f.depth = 0 OR (c.relkind IN ('v', 'm') AND f.part = 0 AND f.depth < 100
                AND d.deptype <> 'i' AND a.oid IS NULL))
            AND r.ev_class IS DISTINCT FROM f.object
    ), described AS (
        SELECT class, object, (pg_identify_object(class, object, part)).type AS kind,
            max(depth) AS depth, pg_describe_object(class, object, part) AS label,
            min(needs COLLATE "C") AS needs
        FROM found WHERE depth > 0 AND column_default IS NOT TRUE GROUP BY class, object, part
    )
    SELECT class, object, kind,
        coalesce(r.ev_class, p.polrelid, g.tgrelid, i.indrelid, k.conrelid, s.stxrelid, v.oid),
        CASE WHEN kind IN ('view', 'materialized view', 'rule', 'policy', 'trigger') AND depth < 100
                THEN 'remade'
            WHEN coalesce(i.indrelid, k.conrelid, s.stxrelid) IS NOT NULL THEN 'rebuilt'
            WHEN kind = 'sequence' AND depth = 1 THEN 'rebuilt'  -- a view's would go with it
            ELSE 'obstacle' END,
        CASE WHEN v.oid IS NULL THEN 100 ELSE depth END, label, needs
    FROM described
    LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (class, object)
    LEFT JOIN pg_policy p ON (p.tableoid, p.oid) = (class, object)
    LEFT JOIN pg_trigger g ON (g.tableoid, g.oid) = (class, object)
    LEFT JOIN pg_index i ON kind LIKE '%index' AND i.indexrelid = object
    LEFT JOIN pg_constraint k ON kind = 'table constraint' AND k.oid = object
    LEFT JOIN pg_statistic_ext s ON (s.tableoid, s.oid) = (class, object)
    LEFT JOIN pg_class v ON kind LIKE '%view' AND v.oid = object
    -- A partition's copy of a trigger comes and goes with the parent's.
    WHERE g.oid IS NULL OR (g.tgparentid = 0 AND NOT idgen_private.is_twin(g.tgname))
$$;
COMMENT ON FUNCTION idgen_private.convert_dependents(idgen_private.linked_column[])
    IS 'all that depends on the columns to be widened';
