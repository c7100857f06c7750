-- What idgen_convert_column() learns from the catalogs. Nothing here changes anything.

-- A column's values also go to the columns that refer to it, and its type is shared with the
-- same column in parents and children. A domain has the length of its base type.
CREATE FUNCTION idgen_private.convert_linked(tbl regclass, col name)
    RETURNS TABLE (rel regclass, num smallint, name name, type regtype, narrow boolean,
        parents integer, label text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE links (from_rel, from_num, to_rel, to_num) AS MATERIALIZED (
        SELECT confrelid, unnest(confkey), conrelid, unnest(conkey)
        FROM pg_constraint WHERE contype = 'f'
        UNION ALL SELECT inhparent, NULL, inhrelid, NULL FROM pg_inherits
        UNION ALL SELECT inhrelid, NULL, inhparent, NULL FROM pg_inherits
    ), linked AS (
        SELECT attrelid, attnum, attname, atttypid, attlen, attinhcount
        FROM pg_attribute WHERE attrelid = tbl AND attname = col
        UNION
        SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.attlen, a.attinhcount
        FROM linked l
        JOIN links k ON k.from_rel = l.attrelid AND coalesce(k.from_num = l.attnum, true)
        JOIN pg_attribute a ON a.attrelid = k.to_rel
            AND coalesce(a.attnum = k.to_num, a.attname = l.attname)
    )
    SELECT attrelid, attnum, attname, atttypid, attlen IN (2, 4), attinhcount,
        format('column %I of table %s', attname, attrelid::regclass)
    FROM linked
$$;

CREATE FUNCTION idgen_private.convert_family(tbl regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE family (rel) AS (
        SELECT tbl::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = rel
    )
    SELECT rel FROM family
$$;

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

-- All that would stop the conversion, so that a dry run finds it, and a real one before it has
-- spent an hour on a rewrite.
CREATE FUNCTION idgen_private.convert_obstacles(tbl regclass, col name) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH linked AS (
        SELECT * FROM idgen_private.convert_linked(tbl, col)
    ), widened AS (
        SELECT l.*, c.reltype, c.reloftype FROM linked l JOIN pg_class c ON c.oid = rel WHERE narrow
    ), changed AS (
        SELECT rel FROM widened UNION SELECT idgen_private.convert_family(tbl)
    )
    -- ALTER TYPE itself rebuilds indexes, constraints, statistics and the column's own default.
    -- A view is known by its rule, and from 15 on a generated column by its expression.
    SELECT format('%s depends on %s', CASE
            WHEN r.rulename = '_RETURN' THEN pg_describe_object(d.refclassid, r.ev_class, 0)
            WHEN f.adnum <> num THEN pg_describe_object(d.refclassid, rel, f.adnum)
            ELSE pg_describe_object(d.classid, d.objid, d.objsubid) END, label)
    FROM widened
    JOIN pg_depend d ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, rel, num)
    LEFT JOIN pg_rewrite r ON (d.classid, d.objid) = (r.tableoid, r.oid)
    LEFT JOIN pg_attrdef f ON (d.classid, d.objid) = (f.tableoid, f.oid)
    WHERE d.classid NOT IN ('pg_constraint'::regclass, 'pg_statistic_ext'::regclass)
        AND (d.classid, d.objsubid) <> ('pg_class'::regclass, 0) AND f.adnum IS DISTINCT FROM num
    UNION
    SELECT format('%s is in the partition key, which cannot be widened', label)
    FROM widened JOIN pg_depend ON (classid, objid, objsubid) = ('pg_class'::regclass, rel, num)
    WHERE (refobjid, refobjsubid, deptype) = (rel, 0, 'i')
    UNION
    SELECT format('%s has type %s, a domain narrower than bigint', label, type)
    FROM widened WHERE type NOT IN ('smallint'::regtype, 'integer'::regtype)
    UNION
    SELECT format('%s is inherited from more than one parent', label) FROM widened WHERE parents > 1
    UNION
    SELECT format('%s is defined by type %s', label, reloftype::regtype)
    FROM widened WHERE reloftype <> 0
    UNION
    SELECT format('%s stores rows of table %s', pg_describe_object(classid, objid, objsubid), rel)
    FROM widened
    JOIN pg_type t ON t.oid = reltype
    JOIN pg_depend ON refclassid = t.tableoid AND refobjid IN (t.oid, t.typarray)
    JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid) AND c.relkind IN ('r', 'p', 'm')
    UNION
    SELECT format('%s refers to partition %s, not to its parent',
        pg_describe_object(c.tableoid, c.oid, 0), rel)
    FROM widened
    JOIN pg_constraint c ON c.confrelid = rel AND num = ANY (c.confkey) AND c.conparentid = 0
    JOIN pg_class i ON i.oid = c.conindid AND i.relispartition
    UNION
    SELECT format('%s refers to column %I of table %s, which would stay narrower than bigint',
        label, a.attname, a.attrelid::regclass)
    FROM linked
    JOIN pg_constraint c ON c.conrelid = rel AND c.contype = 'f' AND c.conparentid = 0
    JOIN pg_attribute a ON a.attrelid = confrelid
        AND a.attnum = confkey[array_position(conkey, num)]
    WHERE (rel, name) = (tbl, col) AND a.attlen IN (2, 4)
        AND (a.attrelid, a.attnum) NOT IN (SELECT rel, num FROM linked)
    UNION
    SELECT format('%s depends on sequence %s, which goes with the identity',
        pg_describe_object(classid, objid, objsubid), seq)
    FROM idgen_private.convert_sequences(tbl, col)
    JOIN pg_depend ON (refclassid, refobjid, deptype) = ('pg_class'::regclass, seq, 'n')
    WHERE link = 'i'
    UNION
    SELECT format('foreign table %s keeps its rows on another server', rel)
    FROM changed JOIN pg_foreign_table ON ftrelid = rel
    UNION
    SELECT format('table %s belongs to role %s', rel, relowner::regrole)
    FROM changed JOIN pg_class c ON c.oid = rel WHERE NOT pg_has_role(relowner, 'USAGE')
    UNION
    SELECT format('row security on table %s could hide its greatest id', tbl)
    WHERE row_security_active(tbl)
    UNION
    SELECT format('row security on table %s could hide rows that a foreign key refers to',
        confrelid::regclass)
    FROM pg_class t
    JOIN pg_constraint ON confrelid = t.oid
    JOIN widened ON (rel = confrelid AND num = ANY (confkey))
        OR (rel = conrelid AND num = ANY (conkey))
    WHERE t.oid <> tbl AND t.relforcerowsecurity AND row_security_active(t.oid)
        AND pg_has_role(t.relowner, 'USAGE')
$$;

-- What would let the conversion succeed, and then fail every insert: the constraints and partition
-- bounds that concern this column alone, tried on a new id.
CREATE FUNCTION idgen_private.convert_rejections(tbl regclass, col name, new_id bigint)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    num constant smallint := attnum FROM pg_attribute WHERE (attrelid, attname) = (tbl, col);
    subject text;
    condition text;
    accepts boolean;
BEGIN
    FOR subject, condition IN
        SELECT pg_describe_object(tableoid, oid, 0), pg_get_expr(conbin, conrelid)
        FROM pg_constraint WHERE conrelid = tbl AND contype = 'c' AND conkey = ARRAY[num]
        UNION
        SELECT format('domain %s', type), format('%I::%s IS NOT NULL', col, type)
        FROM idgen_private.convert_linked(tbl, col) JOIN pg_type t ON t.oid = type
        WHERE t.typtype = 'd' AND NOT narrow
        UNION
        SELECT format('every partition of table %s', tbl),
            string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' OR ')
        FROM pg_partitioned_table JOIN pg_inherits ON inhparent = partrelid
        JOIN pg_class c ON c.oid = partrelid AND NOT c.relispartition
        WHERE partrelid = tbl AND partnatts = 1 AND partattrs[0] = num
        GROUP BY partrelid
    LOOP
        BEGIN
            EXECUTE format('SELECT %s FROM (SELECT $1 AS %I) new', condition, col)
                INTO accepts USING new_id;
        EXCEPTION WHEN check_violation OR data_exception OR undefined_function THEN
            accepts := false;
        END;
        IF NOT accepts THEN
            RETURN NEXT format('%s would reject the new ids', subject);
        END IF;
    END LOOP;
END
$$;

COMMENT ON FUNCTION idgen_private.convert_linked(regclass, name)
    IS 'implementation of idgen_convert_column';
COMMENT ON FUNCTION idgen_private.convert_family(regclass)
    IS 'implementation of idgen_convert_column';
COMMENT ON FUNCTION idgen_private.convert_sequences(regclass, name)
    IS 'implementation of idgen_convert_column';
COMMENT ON FUNCTION idgen_private.convert_obstacles(regclass, name)
    IS 'implementation of idgen_convert_column';
COMMENT ON FUNCTION idgen_private.convert_rejections(regclass, name, bigint)
    IS 'implementation of idgen_convert_column';
