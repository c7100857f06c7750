-- Changing the map. These run as the caller, whose rights on the map's tables decide.

-- Anyone may read the map, and it is included in dumps, so it must hold no password. For the same
-- reason the error does not repeat the connection string.
CREATE FUNCTION idgen_private.refuse_password() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NEW.conninfo ~* '(password|secret|scram_(client|server)_key)\s*='
        OR NEW.conninfo ~ '://[^@/]*:[^@/]*@'
        OR NEW.conninfo ~ '://.*[?&][^=&]*%' -- a keyword in a URI can be percent-encoded
    THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('conninfo of node "%s" must not contain a password',
                idgen_private.excerpt(NEW.name)),
            HINT = 'Keep passwords in libpq''s password file or service file.';
    END IF;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION idgen_private.refuse_password() IS 'keep passwords out of idgen_nodes';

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
    END IF;
    DELETE FROM idgen_private.identity;
    INSERT INTO idgen_private.identity
    SELECT oid, name FROM pg_database WHERE datname = current_database() AND name IS NOT NULL;
END $$;
COMMENT ON FUNCTION @extschema@.idgen_set_local_node(text) IS 'say which node this database is';

CREATE FUNCTION @extschema@.idgen_local_node() RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (SELECT node FROM idgen_private.identity JOIN pg_database d ON d.oid = database
        WHERE d.datname = current_database());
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
