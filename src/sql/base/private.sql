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
