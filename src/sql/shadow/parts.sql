-- What idgenctl must know to divide a conversion into short swaps.
--
-- A foreign key may join an integer to a bigint, so its two tables can be swapped apart. A view
-- that was made again between the two swaps might not parse, or would gain casts for good.

-- Pairs of objects. Those that are "bound" must be in one swap, and the others only may be.
CREATE FUNCTION idgen_private.swap_ties(replaced regclass[])
    RETURNS TABLE (one oid, other oid, is_bound boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH remade AS MATERIALIZED (
        SELECT class, object FROM idgen_private.convert_dependents(NULL, replaced)
        WHERE fate = 'remade'
    ), tables AS MATERIALIZED (
        SELECT oid, reltype, idgen_private.word_pattern(relname) AS word
        FROM pg_class WHERE oid = ANY (replaced)
    ), picky AS MATERIALIZED (
        -- A recursive query, and one whose rows are returned as a table's, cast nothing.
        SELECT (function).oid, source FROM idgen_private.user_functions()
        WHERE source ~* '\mrecursive\M' OR (function).prorettype IN (SELECT reltype FROM tables)
    )
    SELECT conrelid, confrelid, false FROM pg_constraint WHERE contype = 'f'
    UNION ALL
    SELECT inhrelid, inhparent, true FROM pg_inherits WHERE inhrelid = ANY (replaced)
    UNION ALL
    SELECT object, needed, true FROM remade
    LEFT JOIN pg_rewrite r ON (class, object, rulename) = ('pg_class'::regclass, ev_class, '_RETURN')
    JOIN pg_depend ON (classid, objid) = (coalesce(r.tableoid, class), coalesce(r.oid, object))
    LEFT JOIN pg_type t ON (t.tableoid, t.oid) = (refclassid, refobjid)
    LEFT JOIN pg_type element ON element.oid = t.typelem,
        coalesce(element.typrelid, t.typrelid, refobjid) needed
    WHERE needed IN (SELECT oid FROM tables UNION SELECT object FROM remade)
    UNION ALL
    SELECT picky.oid, tables.oid, true FROM picky JOIN tables ON source ~* word
$$;

-- About how many locks a swap takes for each object, since it locks all that it drops or makes.
-- That is a fair measure of its time too.
CREATE FUNCTION idgen_private.swap_locks(replaced regclass[])
    RETURNS TABLE (object oid, locks integer)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest(replaced)::oid, 14
    UNION ALL
    SELECT rel, 4 FROM pg_constraint, unnest(ARRAY[conrelid, confrelid]) rel
    WHERE contype = 'f' AND rel = ANY (replaced)
    UNION ALL
    SELECT object, 2 FROM idgen_private.convert_dependents(NULL, replaced) WHERE fate = 'remade'
$$;

-- The ties that hold most together are named, since the user may drop them for the run.
CREATE FUNCTION idgen_private.warn_of_long_swap(replaced regclass[]) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF cardinality(replaced) > 30 THEN
        RAISE WARNING 'one swap will replace % tables and partitions', cardinality(replaced) USING
            HINT = 'Clients wait about 10 ms for each. A table''s partitions share a swap'
                || coalesce(', and so do the tables of ' || nullif(array_to_string(ARRAY(
                    SELECT coalesce(label, 'function ' || one::regprocedure)
                    FROM idgen_private.swap_ties(replaced)
                    LEFT JOIN idgen_private.convert_dependents(NULL, replaced) ON object = one
                    WHERE is_bound AND one <> other AND one <> ALL (replaced)
                    GROUP BY one, label HAVING count(DISTINCT other) > 1
                    ORDER BY count(DISTINCT other) DESC, 1 LIMIT 5), ', '), ''), '') || '.';
    END IF;
END
$$;
