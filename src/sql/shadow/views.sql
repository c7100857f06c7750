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
        SELECT class, object, step, label FROM remade
        WHERE kind = 'materialized view' AND relispopulated
        UNION
        SELECT r.class, r.object, r.step, r.label
        FROM early JOIN pg_rewrite w ON (ev_class, rulename) = (early.object, '_RETURN')
        JOIN pg_depend ON (classid, objid) = (w.tableoid, w.oid)
        JOIN remade r ON (refclassid, refobjid) IN ((r.class, r.object),
            ('pg_type'::regclass, reltype))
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
    UNION ALL
    -- A view reads with its owner's privileges, which the shadows otherwise get only in the swap.
    (SELECT DISTINCT format('GRANT SELECT ON %s TO %s', idgen_private.shadow(refobjid),
        relowner::regrole)
    FROM pg_rewrite w JOIN pg_depend ON (classid, objid) = (w.tableoid, w.oid), pg_class c
    WHERE ev_class = ANY (early) AND rulename = '_RETURN' AND refobjid = ANY (replaced || early)
        AND c.oid = ANY (early) ORDER BY 1)
$$;

-- Changes with each REFRESH of a materialized view, even one that is CONCURRENTLY.
CREATE FUNCTION idgen_private.filling_version(view regclass, OUT version text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF relispopulated AND has_table_privilege(view, 'SELECT') FROM pg_class WHERE oid = view THEN
        EXECUTE format('SELECT (count(*), sum(hashint8(xmin::text::bigint)))::text FROM %s', view)
            INTO version;
    END IF;
    version := concat(pg_relation_filenode(view), version);
END
$$;

CREATE FUNCTION idgen_private.define_refresh(view regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('REFRESH MATERIALIZED VIEW %s%s;', (SELECT 'CONCURRENTLY ' FROM pg_index
        WHERE indrelid = view AND indisunique AND indisvalid AND indpred IS NULL
            AND indexprs IS NULL
        LIMIT 1), view)
$$;
