-- Changing the map. These run as the caller, and only the database's owner may write its tables.

CREATE FUNCTION idgen_private.check_node_name(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF octet_length(name) > 1000 THEN
        RAISE name_too_long USING MESSAGE =
            format('node name "%s" is longer than 1000 bytes', idgen_private.excerpt(name));
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.check_node_name(text) IS 'refuse a node name that is too long';

-- Anyone may read the map, and it is included in dumps, so it must hold no password, not even one
-- that libpq would misread. For the same reason no error repeats the connection string.
CREATE FUNCTION idgen_private.has_password(conninfo text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN conninfo ~* '(pass(word|wd)?|pwd|secret|scram_(client|server)_key)\s*='
        OR conninfo ~ '://[^@/]*:[^@/]*@'
        OR conninfo ~ '://.*[?&][^=&]*%'  -- a keyword in a URI can be percent-encoded
        -- user:password@ with any characters, and with or without a scheme. Some parameters can
        -- rightly have an @ after the port's colon.
        OR conninfo !~ '^\s*\w+\s*=' AND regexp_replace(conninfo,
            '^[^:]*://|[?&](user|dbname|host|options|passfile|ssl\w+|\w*application_name)=[^&]*',
            '', 'g') ~* '(:|%3A).*@';
COMMENT ON FUNCTION idgen_private.has_password(text)
    IS 'whether a connection string holds a password';

CREATE FUNCTION idgen_private.refuse_password() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.check_node_name(NEW.name);
    IF octet_length(NEW.conninfo) > 10000 THEN
        RAISE string_data_right_truncation USING
            MESSAGE = format('conninfo of node "%s" is longer than 10000 bytes',
                idgen_private.excerpt(NEW.name));
    ELSIF idgen_private.has_password(NEW.conninfo) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('conninfo of node "%s" must not contain a password',
                idgen_private.excerpt(NEW.name)),
            HINT = 'Keep passwords in libpq''s password file or service file.';
    END IF;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION idgen_private.refuse_password()
    IS 'keep passwords, and text of no sensible length, out of idgen_nodes';

CREATE TRIGGER idgen_refuse_password BEFORE INSERT OR UPDATE ON @extschema@.idgen_nodes
    FOR EACH ROW EXECUTE FUNCTION idgen_private.refuse_password();
COMMENT ON TRIGGER idgen_refuse_password ON @extschema@.idgen_nodes
    IS 'keeps passwords out';
ALTER TABLE @extschema@.idgen_nodes ENABLE ALWAYS TRIGGER idgen_refuse_password;

CREATE FUNCTION @extschema@.idgen_add_node(name text, conninfo text, weight numeric DEFAULT 1)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.require('name', name), idgen_private.require('conninfo', conninfo),
        idgen_private.require('weight', weight);
    IF name = '' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'node name must not be empty';
    ELSIF NOT (weight >= 0 AND weight < 'Infinity') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('weight %s is out of range', idgen_private.excerpt(weight::text)),
            HINT = 'Use a positive number, or 0 for a node that is to hold no shards.';
    END IF;
    INSERT INTO @extschema@.idgen_nodes VALUES (name, conninfo, weight) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RAISE duplicate_object USING
            MESSAGE = format('node "%s" already exists', idgen_private.excerpt(name)),
            HINT = 'To change its conninfo or weight, update idgen_nodes.';
    END IF;
END $$;
COMMENT ON FUNCTION @extschema@.idgen_add_node(text, text, numeric) IS 'add a node to the map';

CREATE FUNCTION idgen_private.lock_node(node text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.require('node name', node);
    PERFORM FROM @extschema@.idgen_nodes WHERE name = node FOR UPDATE;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('node "%s" does not exist', idgen_private.excerpt(node)),
            HINT = 'The nodes are listed in idgen_nodes.';
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.lock_node(text)
    IS 'keep a node from being removed while it is given a shard';

CREATE FUNCTION @extschema@.idgen_remove_node(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owned bigint;
BEGIN
    PERFORM idgen_private.lock_node(name);
    owned := count(*) FROM @extschema@.idgen_shards WHERE node = name;
    IF owned > 0 THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('node "%s" still owns %s of the shards',
                idgen_private.excerpt(name), owned),
            HINT = 'Set its weight to 0 and rebalance first.';
    END IF;
    DELETE FROM @extschema@.idgen_nodes n WHERE n.name = idgen_remove_node.name;
END $$;
COMMENT ON FUNCTION @extschema@.idgen_remove_node(text) IS 'take a node with no shards off the map';

CREATE FUNCTION @extschema@.idgen_set_local_node(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF name = '' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'node name must not be empty', HINT = 'Pass NULL to take the name away.';
    ELSIF name IS NOT NULL AND idgen_private.is_subscriber_copy() THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'cannot name a database that pg_createsubscriber made',
            DETAIL = 'Its publisher may have issued the same ids.',
            HINT = 'Stop the publisher''s writers, and load the output of its pg_dump '
                '--data-only --table=''*.idgen_restored_*'' here.';
    END IF;
    PERFORM idgen_private.check_node_name(name);
    DELETE FROM idgen_private.identity;
    INSERT INTO idgen_private.identity
    SELECT oid, name FROM pg_database WHERE datname = current_database() AND name IS NOT NULL;
END $$;
COMMENT ON FUNCTION @extschema@.idgen_set_local_node(text) IS 'say which node this database is';

CREATE FUNCTION @extschema@.idgen_local_node() RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (SELECT node FROM idgen_private.identity JOIN pg_database d ON d.oid = database
        WHERE d.datname = current_database() AND NOT idgen_private.is_subscriber_copy());
COMMENT ON FUNCTION @extschema@.idgen_local_node() IS 'which node this database is, if any';

CREATE FUNCTION @extschema@.idgen_assign_shard(shard integer, node text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.require('shard', shard);
    PERFORM @extschema@.shard_node(shard); -- for its check of the range
    PERFORM idgen_private.lock_node(node);
    INSERT INTO @extschema@.idgen_shards VALUES (shard, node)
    ON CONFLICT ON CONSTRAINT idgen_shards_pkey DO UPDATE SET node = excluded.node;
END $$;
COMMENT ON FUNCTION @extschema@.idgen_assign_shard(integer, text)
    IS 'give a shard to a node in this copy of the map; moves no data';
