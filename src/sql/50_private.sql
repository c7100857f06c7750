-- What counters and worker pools share.

-- SECURITY DEFINER functions touch only what is in this schema. The owner of the extension's own
-- schema could rename that, and put lookalikes under the names that such a function uses.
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

CREATE FUNCTION idgen_private.check_definition(name text, usable_by name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.require('name', name), idgen_private.require('usable_by', usable_by);
    IF octet_length(name) NOT BETWEEN 1 AND 63 THEN
        RAISE invalid_name USING MESSAGE = format('name "%s" is not 1 to 63 bytes long', name);
    END IF;
    IF usable_by <> 'public' AND NOT EXISTS (SELECT FROM pg_roles WHERE rolname = usable_by) THEN
        RAISE undefined_object USING MESSAGE = format('role "%s" does not exist', usable_by);
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.check_definition(text, name)
    IS 'check the name and role of a new counter or pool';
