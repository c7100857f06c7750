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

-- Objects that users do not call are in this schema, where a GRANT ... ON ALL in the extension's
-- own schema does not reach them.
--
-- SECURITY DEFINER functions use only objects in this schema. The owner of the extension's own
-- schema could rename that schema, and create lookalikes under the names that such a function uses.
CREATE SCHEMA idgen_private;
COMMENT ON SCHEMA idgen_private IS 'internal objects of the extension idgen';
GRANT USAGE ON SCHEMA idgen_private TO PUBLIC;

CREATE FUNCTION idgen_private.require(argument text, value anyelement) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF value IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = format('%s must not be null', argument);
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.require(text, anyelement) IS 'refuse a null argument';

CREATE FUNCTION idgen_private.excerpt(value text) RETURNS text
    AS 'MODULE_PATHNAME', 'idgen_excerpt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION idgen_private.excerpt(text) IS 'as much of a text as a message should repeat';
