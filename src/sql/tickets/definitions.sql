-- What counters and worker pools share.

CREATE FUNCTION idgen_private.check_definition(name text, usable_by name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.require('name', name), idgen_private.require('usable_by', usable_by);
    IF octet_length(name) NOT BETWEEN 1 AND 63 THEN
        RAISE invalid_name USING
            MESSAGE = format('name "%s" is not 1 to 63 bytes long', idgen_private.excerpt(name));
    END IF;
    IF usable_by <> 'public' AND NOT EXISTS (SELECT FROM pg_roles WHERE rolname = usable_by) THEN
        RAISE undefined_object USING MESSAGE = format('role "%s" does not exist', usable_by);
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.check_definition(text, name)
    IS 'check the name and role of a new counter or pool';

CREATE FUNCTION idgen_private.revoke_all(object text, acl aclitem[], harmless text DEFAULT '')
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN SELECT format('REVOKE %s ON %s FROM %s CASCADE', privilege_type, object,
            coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM aclexplode(acl) WHERE grantee NOT IN (grantor, 'pg_database_owner'::regrole)
            AND privilege_type <> harmless
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
COMMENT ON FUNCTION idgen_private.revoke_all(text, aclitem[], text)
    IS 'leave an object to its owner and to the database''s';
