\echo Use "CREATE EXTENSION idgen" to load this file. \quit

-- The extension is trusted: this runs as a superuser, in a schema where the caller may have
-- planted lookalikes. So that schema stays off the path, and every name in it is qualified.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Tools that dump a list of schemas, as Rails does, create idgen_private before the extension. Such
-- a schema is dropped and created again, so that nothing remains of its owner, its grants or its
-- default privileges. This script runs as a superuser, so it must check for itself that the role
-- that installs the extension could have dropped the schema.
DO $$  -- install only
DECLARE
    owner constant name := pg_get_userbyid(nspowner) FROM pg_namespace
        WHERE nspname = 'idgen_private';
    contents text;
BEGIN
    IF owner IS NULL THEN
        RETURN;
    ELSIF NOT pg_has_role(extowner, owner, 'USAGE') FROM pg_extension WHERE extname = 'idgen' THEN
        RAISE duplicate_schema USING MESSAGE = 'schema "idgen_private" already exists',
            DETAIL = format('It belongs to role "%s".', owner),
            HINT = 'The extension needs that name. Have the schema renamed or dropped.';
    END IF;
    DROP SCHEMA idgen_private RESTRICT;
EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS contents = PG_EXCEPTION_DETAIL;
    RAISE duplicate_schema USING MESSAGE = 'schema "idgen_private" already exists, and is in use',
        DETAIL = contents, HINT = 'The extension needs that name. Rename or drop the schema.';
END $$;
