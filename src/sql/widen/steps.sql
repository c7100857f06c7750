-- What both ways to widen do before and after the columns become bigint.

CREATE FUNCTION idgen_private.drop_dependents(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.define_drop(class, object)
    FROM idgen_private.convert_dependents(linked, replaced) WHERE fate = 'remade'
    ORDER BY step DESC, label COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.drop_dependents(idgen_private.linked_column[], regclass[])
    IS 'the statements that clear the way for a conversion';

-- A session keeps a PL/pgSQL function's variables and plans with the types that they first had,
-- until the function's row in pg_proc changes. An ALTER that sets nothing new is enough for that.
-- A "record" may be filled from any table, so each function that has one counts.
CREATE FUNCTION idgen_private.recompile_functions(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH changed AS MATERIALIZED (
        SELECT oid, reltype, lower(relname) AS name FROM pg_class WHERE oid IN (
            SELECT rel FROM unnest(linked) WHERE narrow UNION SELECT unnest(replaced)
            UNION SELECT rel FROM idgen_private.convert_dependents(linked, replaced)
                WHERE object = rel)
    )
    SELECT format('ALTER ROUTINE %s SECURITY %s', p.oid::regprocedure,
        CASE WHEN prosecdef THEN 'DEFINER' ELSE 'INVOKER' END)
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    JOIN pg_namespace n ON n.oid = pronamespace,
        lower(prosrc) source
    WHERE lanname = 'plpgsql' AND pg_has_role(proowner, 'USAGE')
        AND has_schema_privilege(n.oid, 'USAGE')
            AND nspname !~ '^(pg_temp_|idgen_(private|convert)$)'
        AND (p.oid IN (SELECT tgfoid FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM changed))
            OR (p.oid IN (SELECT (function).oid FROM idgen_private.user_functions())
                AND EXISTS (SELECT FROM changed WHERE strpos(source, name) > 0
                    OR reltype = ANY (prorettype || proargtypes::oid[]) OR source ~ '\mrecord\M'
                    OR proargtypes::regtype[] && '{record, anyelement}')))
    ORDER BY p.oid::regprocedure::text COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.recompile_functions(idgen_private.linked_column[], regclass[])
    IS 'the statements that make open sessions forget the old types';

-- Foreign keys act in the order of their triggers' names, which are made from OIDs. A key that is
-- made again would come last, and a DELETE that relied on one key's cascade could fail on another.
-- So the new triggers are named after the old ones. A name's 22nd letter tells a key's two ends
-- apart. Renaming is slow on a table with many triggers, and is left out if their order is right.
CREATE FUNCTION idgen_private.place_foreign_keys(tables regclass[], keys name[], old_triggers name[])
    RETURNS void LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        WITH RECURSIVE parts AS (
            SELECT oid, was FROM unnest(tables, keys, old_triggers) o (tbl, key, was)
            JOIN pg_constraint ON (conrelid, conname) = (tbl, key)
            UNION ALL SELECT k.oid, was FROM pg_constraint k JOIN parts ON k.conparentid = parts.oid
        ), places AS MATERIALIZED (
            SELECT t.oid, tgrelid, (split_part(min(was), '.', 1) || '.' || t.oid)::name AS wanted
            FROM parts JOIN pg_trigger t ON tgconstraint = parts.oid
            WHERE left(was, 22) = left(tgname, 22) AND tgparentid = 0 GROUP BY t.oid, tgrelid
        ), ends AS MATERIALIZED (
            SELECT tgrelid, array_agg(oid) AS triggers, array_agg(oid ORDER BY tgname)
                = array_agg(oid ORDER BY coalesce(wanted, tgname)) AS is_in_order
            FROM pg_trigger LEFT JOIN places USING (oid, tgrelid)
            WHERE tgrelid IN (SELECT tgrelid FROM places) GROUP BY tgrelid, left(tgname, 22)
        )
        SELECT format('ALTER TRIGGER %I ON %s RENAME TO %I', tgname, c.oid::regclass, wanted)
        FROM ends JOIN pg_class c ON c.oid = ends.tgrelid, unnest(triggers) t (oid)
        JOIN places USING (oid) JOIN pg_trigger USING (oid)
        WHERE (NOT is_in_order OR relkind = 'p') AND tgname <> wanted
            AND pg_has_role(relowner, 'USAGE')
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.place_foreign_keys(regclass[], name[], name[])
    IS 'give foreign keys that were made again their old places in the order of firing';

-- Each of the "parts" is the key itself, or its copy on a partition.
CREATE FUNCTION idgen_private.define_places(keys oid[], parts oid[]) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('SELECT idgen_private.place_foreign_keys(%L, %L, %L)', array_agg(rel),
        array_agg(conname), array_agg(was))
    FROM (SELECT part.conrelid::regclass AS rel, part.conname, min(tgname) AS was
        FROM unnest(keys, parts) WITH ORDINALITY given (key_oid, part_oid, n)
        JOIN pg_constraint key ON key.oid = key_oid JOIN pg_constraint part ON part.oid = part_oid
        JOIN pg_trigger ON tgconstraint IN (key_oid, part_oid)
        WHERE EXISTS (SELECT FROM pg_constraint
            WHERE contype = 'f' AND oid <> key.oid AND conparentid = 0
                AND (conrelid IN (key.conrelid, part.conrelid) OR confrelid = key.confrelid))
        GROUP BY n, 1, 2, left(tgname, 22) ORDER BY n, 3) ends
    HAVING count(*) > 0
$$;
COMMENT ON FUNCTION idgen_private.define_places(oid[], oid[])
    IS 'the statement that gives foreign keys their old places, unless each is alone';
