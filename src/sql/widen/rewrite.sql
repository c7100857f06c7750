-- Widening in one transaction, with ALTER TYPE.

CREATE FUNCTION idgen_private.rewrite_obstacles(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH widened AS (
        SELECT * FROM unnest(linked) WHERE narrow
    )
    SELECT idgen_private.convert_column_obstacles(linked)
    UNION
    SELECT idgen_private.convert_dependent_obstacles(linked)
    UNION
    SELECT format('%s is in the partition key, which only "idgenctl convert" can widen', label)
    FROM widened JOIN pg_depend ON (classid, objid, objsubid) = ('pg_class'::regclass, rel, num)
    WHERE (refobjid, refobjsubid, deptype) = (rel, 0, 'i')
    UNION
    SELECT format('%s is inherited from more than one parent', label) FROM widened WHERE parents > 1
    UNION
    SELECT format('%s refers to partition %s, not to its parent',
        pg_describe_object(c.tableoid, c.oid, 0), rel)
    FROM widened
    JOIN pg_constraint c ON c.confrelid = rel AND num = ANY (c.confkey) AND c.conparentid = 0
    JOIN pg_class i ON i.oid = c.conindid AND i.relispartition
    UNION
    -- PostgreSQL 18 gives the child its parent's constraint, and then fails to add the child's own.
    SELECT format('ALTER TYPE cannot keep %s, which repeats one of its parent',
        pg_describe_object(c.tableoid, c.oid, 0))
    FROM widened JOIN pg_constraint c ON (conrelid, contype, conkey) = (rel, 'n', ARRAY[num])
    WHERE conislocal AND coninhcount > 0 AND NOT EXISTS (SELECT FROM pg_inherits
        JOIN pg_constraint p ON (p.conrelid, p.conname) = (inhparent, c.conname)
        WHERE inhrelid = rel)
    UNION
    SELECT format('ALTER TYPE cannot rebuild index %s, on which %s depends', conindid::regclass,
        pg_describe_object(c.tableoid, c.oid, 0))
    FROM pg_constraint c JOIN pg_index ON indexrelid = conindid
    JOIN widened ON rel = indrelid AND num = ANY (indkey)
    WHERE contype = 'f' AND conparentid = 0
        AND c.oid NOT IN (SELECT oid FROM idgen_private.convert_foreign_keys(linked))
    UNION
    -- Whatever is dropped or made stays locked until the transaction ends.
    SELECT idgen_private.lock_shortage(14 * (SELECT count(DISTINCT rel) FROM widened)
        + 3 * (SELECT count(*) FROM pg_index WHERE indrelid IN (SELECT rel FROM widened))
        + 5 * (SELECT count(*) FROM idgen_private.convert_dependents(linked))
        + 3 * (SELECT count(*) FROM unnest(linked) WHERE is_key))
    UNION
    SELECT format('"idgenctl convert" has begun to convert table %s', rel)
    FROM unnest(linked) JOIN idgen_private.work_triggers() ON tgrelid = rel
$$;
COMMENT ON FUNCTION idgen_private.rewrite_obstacles(idgen_private.linked_column[])
    IS 'what the catalogs show would stop the widening in one transaction';

-- ALTER TYPE gives the partitions' indexes the default names. Another index may have such a name
-- for the moment, so all step aside first.
CREATE FUNCTION idgen_private.name_partition_indexes(tops regclass[], tables regclass[],
        names name[])
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    aside text;
    back text;
BEGIN
    SELECT string_agg(format('ALTER INDEX %s RENAME TO idgen_%s', relid, c.oid), ';'),
        string_agg(format('ALTER INDEX %s.idgen_%s RENAME TO %I', relnamespace::regnamespace, c.oid,
            name), ';')
    INTO aside, back
    FROM unnest(tops, tables, names) wanted (top, rel, name), pg_partition_tree(top)
    JOIN pg_index ON indexrelid = relid JOIN pg_class c ON c.oid = relid
    WHERE indrelid = rel AND relname <> name;
    EXECUTE concat_ws(';', aside, back);
END
$$;
COMMENT ON FUNCTION idgen_private.name_partition_indexes(regclass[], regclass[], name[])
    IS 'give the indexes of partitions these names';

-- The statements that put back what ALTER TYPE loses of the objects that it rebuilds.
CREATE FUNCTION idgen_private.rewrite_repairs(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH rebuilt AS (
        SELECT * FROM idgen_private.convert_dependents(linked)
        WHERE fate = 'rebuilt' AND rel IN (SELECT rel FROM unnest(linked))
    ), indexes AS (
        SELECT c.oid::regclass AS index, relname, rel, relispartition
        FROM rebuilt LEFT JOIN pg_constraint k ON (k.tableoid, k.oid) = (class, object)
        JOIN pg_class c ON c.oid = CASE WHEN kind LIKE '%index' THEN object
            WHEN contype <> 'f' THEN conindid END
        ORDER BY c.oid::regclass::text COLLATE "C"
    )
    SELECT format('SELECT idgen_private.name_partition_indexes(%L, %L, %L)',
        array_agg(pg_partition_root(index)), array_agg(rel), array_agg(relname))
    FROM indexes WHERE relispartition HAVING count(*) > 0
    UNION ALL
    SELECT idgen_private.define_index_extras(index, index::text) FROM indexes
    UNION ALL
    SELECT format('ALTER STATISTICS %s.%I SET STATISTICS %s', stxnamespace::regnamespace, stxname,
        stxstattarget)
    FROM rebuilt JOIN pg_statistic_ext s ON (s.tableoid, s.oid) = (class, object)
    WHERE stxstattarget >= 0
    UNION ALL
    SELECT idgen_private.define_places(array_agg(oid), array_agg(oid))
    FROM idgen_private.convert_foreign_keys(linked)
    UNION ALL
    -- Sessions compile a trigger's function anew for a new trigger, whoever owns the function.
    SELECT unnest(idgen_private.define_drop(t.tableoid, t.oid)
        || ARRAY(SELECT idgen_private.define(t.tableoid, t.oid)))
    FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid JOIN pg_language l ON l.oid = prolang
    WHERE tgrelid IN (SELECT rel FROM unnest(linked) WHERE narrow) AND tgparentid = 0
        AND lanname = 'plpgsql' AND NOT pg_has_role(proowner, 'USAGE')
        AND has_function_privilege(tgfoid, 'EXECUTE')
            AND has_schema_privilege(pronamespace, 'USAGE')
        AND t.oid NOT IN (SELECT object FROM idgen_private.convert_dependents(linked))
$$;
COMMENT ON FUNCTION idgen_private.rewrite_repairs(idgen_private.linked_column[])
    IS 'the statements that make up for what ALTER TYPE forgets';

CREATE FUNCTION idgen_private.rewrite_statements(linked idgen_private.linked_column[])
    RETURNS TABLE (statement text, rewrites_table boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT format('LOCK TABLE %s', string_agg(rel::text, ', ' ORDER BY n)), false
    FROM unnest(idgen_private.convert_relations(linked)) WITH ORDINALITY r (rel, n)
    JOIN pg_class c ON c.oid = rel AND relkind IN ('r', 'p') HAVING count(*) > 0;

    RETURN QUERY SELECT idgen_private.drop_dependents(linked), false;

    -- One statement, and so one rewrite, for each table. It reaches the children by itself.
    RETURN QUERY SELECT format('ALTER TABLE %s %s', rel,
        string_agg(format('ALTER %I TYPE bigint', name), ', ' ORDER BY num)), true
    FROM unnest(linked) WHERE narrow AND parents = 0
    GROUP BY rel ORDER BY bool_or(is_key) DESC, rel::text COLLATE "C";

    RETURN QUERY SELECT d.statement, false
    FROM idgen_private.convert_dependents(linked),
        idgen_private.define(class, object) WITH ORDINALITY d (statement, n)
    WHERE fate = 'remade' ORDER BY step, label COLLATE "C", n;
    RETURN QUERY SELECT idgen_private.rewrite_repairs(linked), false;
    RETURN QUERY SELECT idgen_private.recompile_functions(linked), false;

    -- A change of type discards the column's statistics, and does not prompt autovacuum. Citus
    -- refuses ANALYZE once the transaction has touched a Citus shard on the coordinator.
    RETURN QUERY SELECT format('ANALYZE %s', rel), false
    FROM unnest(linked) JOIN pg_class c ON c.oid = rel
    WHERE narrow AND NOT relispartition
        AND rel NOT IN (SELECT rel FROM idgen_private.citus_tables())
    GROUP BY rel ORDER BY bool_or(is_key) DESC, rel::text COLLATE "C";

    RETURN QUERY SELECT format(command, rel), n = 1
    FROM idgen_private.convert_dependents(linked) JOIN pg_class c ON c.oid = rel,
        unnest(ARRAY['REFRESH MATERIALIZED VIEW %s', 'ANALYZE %s']) WITH ORDINALITY s (command, n)
    WHERE kind = 'materialized view' AND relispopulated ORDER BY step, label COLLATE "C", n;
END
$$;
COMMENT ON FUNCTION idgen_private.rewrite_statements(idgen_private.linked_column[])
    IS 'the statements that widen the columns in one transaction';
