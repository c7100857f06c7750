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
-- So the new triggers are named after the old ones. A name's 22nd letter tells the key's two ends
-- apart.
CREATE FUNCTION idgen_private.place_foreign_key(tbl regclass, key name, old_triggers name[])
    RETURNS void LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        WITH RECURSIVE parts AS (
            SELECT oid FROM pg_constraint WHERE (conrelid, conname) = (tbl, key)
            UNION ALL SELECT k.oid FROM pg_constraint k JOIN parts ON k.conparentid = parts.oid
        )
        SELECT format('ALTER TRIGGER %I ON %s RENAME TO %I', tgname, tgrelid::regclass,
            split_part(min(was), '.', 1) || '.' || t.oid)
        FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
        JOIN unnest(old_triggers) was ON left(was, 22) = left(tgname, 22)
        WHERE tgconstraint IN (TABLE parts) AND tgparentid = 0 AND strpos(tgname, '.') = 0
            AND pg_has_role(relowner, 'USAGE')
        GROUP BY t.oid, tgname, tgrelid
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.place_foreign_key(regclass, name, name[])
    IS 'give a foreign key that was made again its old place in the order of firing';

-- "part" is the key itself, or its copy on a partition.
CREATE FUNCTION idgen_private.define_place(key pg_constraint, part pg_constraint) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('SELECT idgen_private.place_foreign_key(%L, %L, %L)', part.conrelid::regclass,
        part.conname, array_agg(name ORDER BY name))
    FROM (SELECT min(tgname) AS name FROM pg_trigger WHERE tgconstraint IN (key.oid, part.oid)
        GROUP BY left(tgname, 22)) ends
    HAVING count(*) > 0 AND EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND oid <> key.oid
        AND conparentid = 0 AND (conrelid IN (key.conrelid, part.conrelid)
            OR confrelid = key.confrelid))
$$;
COMMENT ON FUNCTION idgen_private.define_place(pg_constraint, pg_constraint)
    IS 'the statement that gives a foreign key its old place, unless it is alone';
