-- What an extension has from the server: a version, a list of its objects, and a way to drop them.

CREATE FUNCTION idgen_private.edition_version() RETURNS text LANGUAGE sql IMMUTABLE
    RETURN '@version@';

-- The functions outside idgen_private. install.sql writes the list once they all exist.
CREATE FUNCTION idgen_private.public_functions() RETURNS regprocedure[] LANGUAGE sql STABLE
    RETURN '{}'::regprocedure[];

-- With their parts: indexes, triggers, row types and the like.
CREATE FUNCTION idgen_private.own_objects() RETURNS TABLE (classid oid, objid oid)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE own (classid, objid) AS (
        SELECT 'pg_proc'::regclass::oid, unnest(idgen_private.public_functions())::oid
        UNION ALL
        SELECT tableoid, oid FROM pg_operator
        WHERE oprcode::oid = ANY (idgen_private.public_functions()::oid[])
        UNION ALL
        VALUES ('pg_type'::regclass::oid, '@extschema@.id_layout'::regtype::oid),
            ('pg_class'::regclass, '@extschema@.idgen_restored_horizons'::regclass),
            ('pg_namespace'::regclass, 'idgen_private'::regnamespace)
        UNION
        SELECT d.classid, d.objid FROM own
        JOIN pg_depend d ON (d.refclassid, d.refobjid) = (own.classid, own.objid)
        WHERE (d.deptype IN ('i', 'a') OR d.refclassid = 'pg_namespace'::regclass)
            AND d.objsubid = 0  -- On 14, a generated column counts as part of what it calls.
    )
    TABLE own
$$;

CREATE FUNCTION @extschema@.idgen_uninstall() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
DECLARE
    dependents text;
BEGIN
    WITH own AS (SELECT * FROM idgen_private.own_objects())
    SELECT string_agg(DISTINCT format('%s depends on %s',
        pg_describe_object(classid, objid, objsubid), pg_describe_object(refclassid, refobjid, 0)),
        E'\n')
    INTO dependents FROM pg_depend
    WHERE (refclassid, refobjid) IN (TABLE own) AND (classid, objid) NOT IN (TABLE own);
    IF dependents IS NOT NULL THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = 'cannot drop idgen because other objects depend on it', DETAIL = dependents,
            HINT = 'idgen_leave() moves columns to sequences, and lists what else is left.';
    END IF;
    EXECUTE format('DROP FUNCTION %s CASCADE',
        array_to_string(idgen_private.public_functions(), ', '));
    DROP VIEW @extschema@.idgen_restored_horizons;
    DROP DOMAIN @extschema@.id_layout CASCADE;
    DROP SCHEMA idgen_private CASCADE;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_uninstall()
    IS 'drop the SQL edition, unless something depends on it';
