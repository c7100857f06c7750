-- Views are made again in the swap. But a materialized view takes too long to fill for that, so it
-- gets a shadow too, as does each view that lies between it and the tables. These are the "early"
-- views.

-- With the functions on which they depend, if those have to be made again.
CREATE FUNCTION idgen_private.early_objects(replaced regclass[])
    RETURNS TABLE (class regclass, object oid, step integer, label text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE remade AS MATERIALIZED (
        SELECT d.*, reltype, relispopulated
        FROM idgen_private.convert_dependents(NULL, replaced) d LEFT JOIN pg_class c ON c.oid = rel
        WHERE fate = 'remade' AND step < 100
    ), early AS (
        SELECT class, object, step, label FROM remade WHERE kind = 'materialized view' AND relispopulated
        UNION
        SELECT r.class, r.object, r.step, r.label
        FROM early JOIN pg_rewrite w ON (ev_class, rulename) = (early.object, '_RETURN')
        JOIN pg_depend ON (classid, objid) = (w.tableoid, w.oid)
        JOIN remade r ON (refclassid, refobjid) IN ((r.class, r.object), ('pg_type'::regclass, reltype))
    )
    SELECT * FROM early ORDER BY step, label COLLATE "C"
$$;

CREATE FUNCTION idgen_private.early_views(replaced regclass[]) RETURNS regclass[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(SELECT object::regclass FROM idgen_private.early_objects(replaced)
        WHERE class = 'pg_class'::regclass)
$$;

-- The server prints each relation's name with its schema, and qualifies columns with the bare name,
-- which the shadow shares. So it is enough to cut the query into strings, names and single
-- characters, and to replace the names that match. A name before a parenthesis is a function's.
CREATE FUNCTION idgen_private.on_shadows(query text, relations regclass[]) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(coalesce(replacement, token[1]), '' ORDER BY n)
    FROM regexp_matches(query,
        $re$(?:'[^']*')+(?:::regclass)?|(?:(?:"[^"]*")+|\w+)(?:\.(?:(?:"[^"]*")+|\w+))?\(?|.$re$, 'g')
        WITH ORDINALITY t (token, n)
    LEFT JOIN (SELECT format(form, rel), format(form, idgen_private.shadow(rel))
        FROM unnest(relations) rel, unnest(ARRAY['%s', '%L::regclass']) form
    ) names (original, replacement) ON original = token[1]
$$;

CREATE FUNCTION idgen_private.shadow_views(replaced regclass[], early regclass[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.admit_owners(early)
    UNION ALL
    SELECT idgen_private.define_view(view, idgen_private.shadow(view),
        idgen_private.on_shadows(pg_get_viewdef(view), replaced || early))
    FROM unnest(early) view
    UNION ALL
    SELECT statements FROM idgen_private.shadow_indexes(early)
    UNION ALL
    SELECT 'SELECT idgen_private.seclude()'
$$;

-- A view reads with its owner's privileges, which the shadows have only from the swap on. No other
-- session sees them granted here.
CREATE FUNCTION idgen_private.shadow_refills(replaced regclass[], early regclass[])
    RETURNS TABLE (view regclass, statements text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT view, format('%s; REFRESH MATERIALIZED VIEW %s; ANALYZE %2$s; SELECT idgen_private.seclude()',
        (SELECT format('GRANT SELECT ON %s TO %s', string_agg(idgen_private.shadow(rel), ', '),
            (SELECT string_agg(DISTINCT relowner::regrole::text, ', ') FROM pg_class WHERE oid = ANY (early)))
        FROM unnest(replaced || early) rel), idgen_private.shadow(view))
    FROM unnest(early) WITH ORDINALITY e (view, n) JOIN pg_class c ON c.oid = view
    WHERE relkind = 'm' AND relispopulated ORDER BY n
$$;
