\echo Use "ALTER EXTENSION idgen UPDATE" to load this file. \quit

-- As in the install script, the extension's schema may be hostile, and stays off the path.
SET LOCAL search_path = pg_catalog, pg_temp;

DROP FUNCTION idgen_private.convert_linked(regclass, name),
    idgen_private.convert_obstacles(regclass, name),
    idgen_private.convert_rejections(regclass, name, bigint),
    idgen_private.convert_tables(regclass, name),
    idgen_private.convert_statements(regclass, name, integer, @extschema@.id_layout);


CREATE FUNCTION idgen_private.excerpt(value text) RETURNS text
    AS 'MODULE_PATHNAME', 'idgen_excerpt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION idgen_private.excerpt(text) IS 'as much of a text as a message should repeat';

CREATE FUNCTION @extschema@.next_node_id()
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c;

CREATE FUNCTION @extschema@.next_node_id(layout @extschema@.id_layout)
    RETURNS bigint AS 'MODULE_PATHNAME', 'next_node_id_in_layout' LANGUAGE c;

CREATE FUNCTION @extschema@.idgen_node_shard()
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.next_node_id()
    IS 'a new id, with this server''s own number as its shard';
COMMENT ON FUNCTION @extschema@.next_node_id(@extschema@.id_layout)
    IS 'a new id in this layout, with this server''s own number as its shard';
COMMENT ON FUNCTION @extschema@.idgen_node_shard()
    IS 'the shard number that next_node_id uses on this server, or null if it has none';

CREATE FUNCTION idgen_private.require_node_shard(layout @extschema@.id_layout)
    RETURNS integer AS 'MODULE_PATHNAME', 'idgen_require_node_shard' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.require_node_shard(@extschema@.id_layout)
    IS 'this server''s shard number, or the error that next_node_id would raise for lack of one';

CREATE OR REPLACE VIEW @extschema@.idgen_status AS
    SELECT *, @extschema@.idgen_node_shard() AS node_shard FROM idgen_private.status_rows();

CREATE OR REPLACE FUNCTION idgen_private.refuse_password() RETURNS trigger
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

CREATE OR REPLACE FUNCTION @extschema@.idgen_add_node(name text, conninfo text, weight numeric DEFAULT 1)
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

CREATE OR REPLACE FUNCTION idgen_private.lock_node(node text) RETURNS void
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

CREATE OR REPLACE FUNCTION @extschema@.idgen_remove_node(name text) RETURNS void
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

CREATE FUNCTION idgen_private.adopt_partitions(parent regclass, donor regclass) RETURNS boolean
    AS 'MODULE_PATHNAME', 'idgen_adopt_partitions' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.adopt_partitions(regclass, regclass)
    IS 'moves a table''s foreign partitions to a router that is being built';

CREATE FUNCTION idgen_private.guard_ctid() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A statement that was sent whole can have the same words only within quotes. The depth leaves
    -- out what another table's triggers and foreign keys do meanwhile.
    IF pg_trigger_depth() > 1 OR current_query()
        !~ '^(UPDATE|DELETE FROM) (?!ONLY )("[^"]*"|[^"''])* WHERE ctid = [$]1($| RETURNING )'
    THEN
        RETURN NULL;
    END IF;
    -- Unlike pg_inherits, pg_partition_tree shows what was attached after our snapshot was taken.
    IF (WITH RECURSIVE family (member) AS (
            SELECT TG_RELID
            UNION SELECT relid FROM pg_partition_tree(TG_RELID)
            UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member)
        SELECT count(*) > 1 FROM family
        WHERE pg_relation_size(member) > 0
            OR EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid = member))
    THEN
        RAISE feature_not_supported USING
            MESSAGE = format('a router cannot run this %s on table %I.%I',
                TG_OP, TG_TABLE_SCHEMA, TG_TABLE_NAME),
            DETAIL = 'The statement could not be sent to the shard whole. postgres_fdw then finds '
                'each row by its ctid, which rows of other partitions or child tables have too.',
            HINT = 'Compute values such as now() first, and pass them as parameters. '
                'Or run the statement on the shard''s node.',
            SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME;
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.guard_ctid()
    IS 'trigger that keeps a router from changing rows of the wrong partition';

CREATE FUNCTION idgen_private.routed_shard(rule text, value text, shards integer) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE rule
        -- As id_shard_ops, which takes any bigint.
        WHEN 'id' THEN ((value::bigint >> 10) & 8191)::integer % shards
        WHEN 'key' THEN @extschema@.shard_for_key(value::bigint, shards)
        WHEN 'text' THEN @extschema@.shard_for_text(value, shards)
    END;
COMMENT ON FUNCTION idgen_private.routed_shard(text, text, integer)
    IS 'the shard to which a router sends an id or a key';

CREATE FUNCTION idgen_private.guard_keys() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    here constant integer := substring(TG_TABLE_SCHEMA FROM '^shard_([0-9]{4,5})$');
    value text;
    home integer;
BEGIN
    FOR i IN 0 .. TG_NARGS - 1 BY 3 LOOP
        -- A migration may have renamed the column, which the router then cannot change either.
        CONTINUE WHEN NOT EXISTS (
            SELECT FROM pg_attribute WHERE attrelid = TG_RELID AND attname = TG_ARGV[i]::name);
        -- A row that was misplaced before can still have its other columns changed.
        FOR value IN EXECUTE format('SELECT n.%1$I::text COLLATE "C" FROM new_rows n '
            || CASE TG_OP WHEN 'INSERT' THEN ''
               ELSE 'EXCEPT ALL SELECT o.%1$I::text COLLATE "C" FROM old_rows o' END, TG_ARGV[i])
        LOOP
            home := idgen_private.routed_shard(TG_ARGV[i + 1], value, TG_ARGV[i + 2]::integer);
            IF home <> here AND TG_OP = 'INSERT' THEN
                RAISE check_violation USING
                    MESSAGE = format('a router cannot insert a row of shard %s into table %I.%I',
                        home, TG_TABLE_SCHEMA, TG_TABLE_NAME),
                    DETAIL = format('The value of column "%s" belongs in that shard.', TG_ARGV[i]),
                    HINT = 'Insert into the router whose name ends in _in, and give no id.',
                    SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME, COLUMN = TG_ARGV[i];
            ELSIF home <> here THEN
                RAISE check_violation USING
                    MESSAGE = format('a router cannot move a row of table %I.%I to shard %s',
                        TG_TABLE_SCHEMA, TG_TABLE_NAME, home),
                    DETAIL = format('The new value of column "%s" belongs in that shard.',
                        TG_ARGV[i]),
                    HINT = 'Delete the row, and insert it with the new value.',
                    SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME, COLUMN = TG_ARGV[i];
            END IF;
        END LOOP;
    END LOOP;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.guard_keys()
    IS 'trigger that keeps a router from giving a row the id or key of another shard';

CREATE FUNCTION idgen_private.restore_guards(schema text, guards jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    definition text;
BEGIN
    FOR definition IN
        SELECT key FROM jsonb_each_text(guards) JOIN pg_class c ON relname = value::name
        WHERE relnamespace = to_regnamespace(schema) AND relkind IN ('r', 'p')
            AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid
                                AND tgname IN ('idgen_guard_ctid', 'idgen_guard_keys',
                                               'idgen_guard_inserts'))
    LOOP
        EXECUTE definition;
    END LOOP;
END $$;
COMMENT ON FUNCTION idgen_private.restore_guards(text, jsonb)
    IS 'gives a table that a migration has replaced the guards of the old one';

CREATE FUNCTION idgen_private.pulse(pid integer) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_pulse' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.pulse(integer)
    IS 'a number that rises unless that session of this role has stalled; null if unknown';

CREATE FUNCTION idgen_private.key_hash(smallint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_key_hash_int2' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION idgen_private.key_hash(integer, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_key_hash_int4' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION idgen_private.key_hash(bigint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_key_hash_int8' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION idgen_private.key_hash(smallint, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.key_hash(integer, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.key_hash(bigint, bigint) IS 'implementation of a router by key';

CREATE FUNCTION idgen_private.text_hash(smallint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_text_hash_int2' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION idgen_private.text_hash(integer, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_text_hash_int4' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION idgen_private.text_hash(bigint, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_text_hash_int8' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION idgen_private.text_hash(text, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_text_hash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION idgen_private.text_hash(uuid, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_text_hash_uuid' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION idgen_private.text_hash(smallint, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.text_hash(integer, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.text_hash(bigint, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.text_hash(text, bigint) IS 'implementation of a router by key';
COMMENT ON FUNCTION idgen_private.text_hash(uuid, bigint) IS 'implementation of a router by key';

CREATE OPERATOR CLASS idgen_private.key_shard_ops FOR TYPE bigint USING hash AS
    OPERATOR 1 = (bigint, bigint), FUNCTION 2 (bigint) idgen_private.key_hash(bigint, bigint),
    OPERATOR 1 = (bigint, integer), FUNCTION 2 (integer) idgen_private.key_hash(integer, bigint),
    OPERATOR 1 = (bigint, smallint), FUNCTION 2 (smallint) idgen_private.key_hash(smallint, bigint);
COMMENT ON OPERATOR CLASS idgen_private.key_shard_ops USING hash IS 'partitions by shard_for_key';
COMMENT ON OPERATOR FAMILY idgen_private.key_shard_ops USING hash IS 'partitions by shard_for_key';

CREATE OPERATOR CLASS idgen_private.bigint_text_shard_ops FOR TYPE bigint USING hash AS
    OPERATOR 1 = (bigint, bigint), FUNCTION 2 (bigint) idgen_private.text_hash(bigint, bigint),
    OPERATOR 1 = (bigint, integer), FUNCTION 2 (integer) idgen_private.text_hash(integer, bigint),
    OPERATOR 1 = (bigint, smallint), FUNCTION 2 (smallint) idgen_private.text_hash(smallint, bigint);
COMMENT ON OPERATOR CLASS idgen_private.bigint_text_shard_ops USING hash IS 'partitions by shard_for_text';
COMMENT ON OPERATOR FAMILY idgen_private.bigint_text_shard_ops USING hash IS 'partitions by shard_for_text';

CREATE OPERATOR CLASS idgen_private.text_shard_ops FOR TYPE text USING hash AS
    OPERATOR 1 = (text, text), FUNCTION 2 (text) idgen_private.text_hash(text, bigint);
COMMENT ON OPERATOR CLASS idgen_private.text_shard_ops USING hash IS 'partitions by shard_for_text';
COMMENT ON OPERATOR FAMILY idgen_private.text_shard_ops USING hash IS 'partitions by shard_for_text';

CREATE OPERATOR CLASS idgen_private.uuid_text_shard_ops FOR TYPE uuid USING hash AS
    OPERATOR 1 = (uuid, uuid), FUNCTION 2 (uuid) idgen_private.text_hash(uuid, bigint);
COMMENT ON OPERATOR CLASS idgen_private.uuid_text_shard_ops USING hash IS 'partitions by shard_for_text';
COMMENT ON OPERATOR FAMILY idgen_private.uuid_text_shard_ops USING hash IS 'partitions by shard_for_text';

CREATE FUNCTION idgen_private.next_local_id(layout @extschema@.id_layout) RETURNS bigint LANGUAGE sql
    RETURN @extschema@.next_shard_id((SELECT min(shard) FROM @extschema@.idgen_shards
        WHERE node = (SELECT @extschema@.idgen_local_node())), layout);
COMMENT ON FUNCTION idgen_private.next_local_id(@extschema@.id_layout)
    IS 'a new id from one of this node''s shards, for a key that a router must make';

CREATE OR REPLACE FUNCTION idgen_private.check_definition(name text, usable_by name) RETURNS void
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

CREATE OR REPLACE FUNCTION idgen_private.create_storage() RETURNS name
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    storage name := 'counter_' || replace(gen_random_uuid()::text, '-', '');
    qualified text := format('idgen_private.%I', storage);
    other_extension name;
BEGIN
    EXECUTE format('CREATE SEQUENCE %1$s AS bigint MINVALUE 0; GRANT SELECT ON %1$s TO PUBLIC',
        qualified);
    -- If an extension's script is the caller, the server has made the sequence a member of that.
    SELECT extname INTO other_extension FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE classid = 'pg_class'::regclass AND objid = qualified::regclass AND deptype = 'e';
    IF FOUND THEN
        EXECUTE format('ALTER EXTENSION %I DROP SEQUENCE %s', other_extension, qualified);
    END IF;
    EXECUTE format('ALTER EXTENSION idgen ADD SEQUENCE %s', qualified);
    RETURN storage;
END $$;

CREATE OR REPLACE FUNCTION @extschema@.idgen_create_counter(name text, start bigint DEFAULT 1,
        stride bigint DEFAULT 1, usable_by name DEFAULT 'pg_database_owner')
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most integer;
BEGIN
    PERFORM idgen_private.check_definition(name, usable_by),
        idgen_private.require('start', start), idgen_private.require('stride', stride);
    IF start < 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('start %s is less than 1', start);
    ELSIF stride < 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('stride %s is less than 1', stride);
    END IF;

    INSERT INTO @extschema@.idgen_counters
    VALUES (name, start, stride, usable_by, idgen_private.create_storage()) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RAISE duplicate_object USING MESSAGE = format('counter "%s" already exists', name);
    END IF;

    -- A restore locks every counter's sequence in one transaction, and the server's lock table has
    -- room for a little over 10,000 by default. The restore itself is not held to the limit.
    -- No row is under 180 bytes, so a smaller table need not be counted.
    most := current_setting('idgen.max_counters');
    IF pg_relation_size('@extschema@.idgen_counters') / 180 > most
        AND (SELECT count(*) FROM @extschema@.idgen_counters) > most
    THEN
        RAISE configuration_limit_exceeded USING
            MESSAGE = format('too many counters to create counter "%s"', name),
            DETAIL = format('idgen.max_counters allows %s.', most),
            HINT = 'Drop some, or raise both idgen.max_counters and max_locks_per_transaction.';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION @extschema@.idgen_drop_counter(name text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped name;
BEGIN
    PERFORM idgen_private.require('name', name);
    DELETE FROM @extschema@.idgen_counters c WHERE c.name = idgen_drop_counter.name
    RETURNING c.storage INTO dropped;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('counter "%s" does not exist', idgen_private.excerpt(name));
    END IF;
    PERFORM idgen_private.drop_storage(dropped);
END $$;

CREATE FUNCTION idgen_private.reserved_to(storage name) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_reserved_to' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.reserved_to(name)
    IS 'the value of a counter''s sequence, or null if there is no such sequence';

CREATE OR REPLACE FUNCTION idgen_private.counters()
    RETURNS TABLE (name text, start bigint, stride bigint, usable_by name, reserved_to bigint)
    LANGUAGE sql
BEGIN ATOMIC
    SELECT c.name, c.start, c.stride, c.usable_by, nullif(reserved, 0)
    FROM @extschema@.idgen_counters c, idgen_private.reserved_to(c.storage) reserved
    WHERE reserved IS NOT NULL;
END;

CREATE OR REPLACE FUNCTION idgen_private.restore_counter(name text, start bigint, stride bigint,
        usable_by name, reserved_to bigint)
    RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO @extschema@.idgen_counters
    SELECT name, start, stride, usable_by, idgen_private.create_storage()
    -- The argument has taken the collation of usable_by, with which the index would be of no use.
    WHERE NOT EXISTS (SELECT FROM @extschema@.idgen_counters c
        WHERE c.name = restore_counter.name COLLATE "default");
    PERFORM @extschema@.idgen_advance_counter(name, coalesce(reserved_to, 0));
    RETURN true;
END $$;

CREATE FUNCTION idgen_private.guard_commit() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_guard_commit' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.guard_commit() IS 'implementation of commit_durably';

CREATE OR REPLACE FUNCTION idgen_private.commit_durably() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.guard_commit();
EXCEPTION WHEN undefined_function THEN
    PERFORM set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') IN ('off', 'local');
END $$;
COMMENT ON FUNCTION idgen_private.commit_durably()
    IS 'keep a crash or a failover from undoing this transaction once it has committed';

CREATE OR REPLACE FUNCTION @extschema@.idgen_drop_worker_pool(name text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    held boolean;
    used_until timestamptz;
    horizon timestamptz := @extschema@.idgen_horizon();
BEGIN
    PERFORM idgen_private.require('name', name), idgen_private.commit_durably();
    WITH gone AS (DELETE FROM idgen_private.workers w WHERE w.pool = name RETURNING *)
    SELECT bool_or(token_hash IS NOT NULL AND expires_at > clock_timestamp()), max(expires_at)
    INTO held, used_until FROM gone;
    IF held OR used_until > greatest(clock_timestamp(), horizon) + '2 s' THEN
        RAISE object_in_use USING MESSAGE = format('worker pool "%s" is in use', name),
            DETAIL = format('Its last window ends at %s.', used_until),
            HINT = 'Release its numbers, or wait until then.';
    END IF;

    DELETE FROM @extschema@.idgen_worker_pools p WHERE p.name = name;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('worker pool "%s" does not exist', idgen_private.excerpt(name));
    END IF;
    IF used_until IS NOT NULL THEN
        PERFORM @extschema@.idgen_advance_to(used_until, used_until <= horizon + '2 s');
    END IF;
END $$;

CREATE FUNCTION idgen_private.refuse_subscriber() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = 'idgen_private.workers'::regclass)
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'cannot lend worker numbers in a subscriber',
            DETAIL = 'The pools are replicated from a publisher, which lends the same numbers.',
            HINT = 'Use the publisher. After a cut-over, drop the subscription first.';
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.refuse_subscriber()
    IS 'keep a subscriber from lending the numbers of its publisher''s pools';

CREATE OR REPLACE FUNCTION idgen_private.claim_worker(pool text, ttl interval, horizon timestamptz,
        OUT worker integer, OUT token uuid, OUT not_before timestamptz, OUT expires_at timestamptz)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    clock timestamptz := date_trunc('ms', clock_timestamp());
    -- Released windows may end in the future. Without a limit, each claim could add to that lead.
    latest_start timestamptz := idgen_private.window_end(clock, ttl) + '1 min';
    used_until timestamptz;
BEGIN
    PERFORM idgen_private.refuse_subscriber();
    SELECT w.worker, coalesce(w.expires_at, horizon) INTO worker, used_until
    FROM idgen_private.workers w
    WHERE w.pool = pool AND (w.expires_at IS NULL OR w.expires_at <= clock
        OR w.token_hash IS NULL AND w.expires_at <= latest_start)
    ORDER BY coalesce(w.expires_at, horizon), w.worker
    LIMIT 1 FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RAISE configuration_limit_exceeded
        USING MESSAGE = format('worker pool "%s" has no free number', pool),
            HINT = 'Try again when a lease has ended; idgen_worker_status shows them.';
    END IF;

    token := gen_random_uuid();
    -- No layout has a longer tick than this gap, so no tick has a part in two windows.
    not_before := greatest(clock, used_until + '1 s');
    expires_at := idgen_private.window_end(not_before, ttl);
    UPDATE idgen_private.workers w
    SET token_hash = sha256(uuid_send(token)), not_before = not_before, expires_at = expires_at
    WHERE w.worker = worker;
    PERFORM idgen_private.commit_durably();
END $$;

CREATE OR REPLACE FUNCTION @extschema@.idgen_renew_worker(token uuid, ttl interval) RETURNS timestamptz
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease idgen_private.workers := idgen_private.lock_lease(token);
BEGIN
    PERFORM idgen_private.refuse_subscriber();
    -- Never shorter: the holder may have used all that it was given.
    lease.expires_at := greatest(lease.expires_at, idgen_private.window_end(lease.not_before, ttl));
    UPDATE idgen_private.workers SET expires_at = lease.expires_at WHERE worker = lease.worker;
    PERFORM idgen_private.commit_durably();
    RETURN lease.expires_at;
END $$;
DO $$
DECLARE
    cached regclass;
BEGIN
    FOREACH cached IN ARRAY ARRAY['@extschema@.idgen_shards', 'idgen_private.identity',
        '@extschema@.idgen_counters', '@extschema@.idgen_worker_pools']
    LOOP
        EXECUTE format($sql$
            CREATE TRIGGER idgen_invalidate_first BEFORE INSERT OR UPDATE OR DELETE ON %1$s
                FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.invalidate();
            ALTER TABLE %1$s ENABLE ALWAYS TRIGGER idgen_invalidate_first;
            COMMENT ON TRIGGER idgen_invalidate_first ON %1$s
                IS 'makes a session forget what it read of a statement that fails'$sql$, cached);
    END LOOP;
END $$;

CREATE FUNCTION idgen_private.skip_replicated() RETURNS trigger
    AS 'MODULE_PATHNAME', 'idgen_skip_replicated' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.skip_replicated()
    IS 'discard a change that logical replication brings';
DO $$
DECLARE
    own regclass;
BEGIN
    FOREACH own IN ARRAY ARRAY['idgen_private.identity', '@extschema@.idgen_counters',
        '@extschema@.idgen_restored_counters', '@extschema@.idgen_restored_horizons']
    LOOP
        EXECUTE format($sql$
            CREATE TRIGGER idgen_skip_replicated BEFORE INSERT OR UPDATE OR DELETE ON %1$s
                FOR EACH ROW EXECUTE FUNCTION idgen_private.skip_replicated();
            ALTER TABLE %1$s ENABLE ALWAYS TRIGGER idgen_skip_replicated;
            COMMENT ON TRIGGER idgen_skip_replicated ON %1$s
                IS 'keeps a publisher''s rows out'$sql$, own);
    END LOOP;
END $$;

CREATE TYPE idgen_private.linked_column AS (
    rel regclass,
    num smallint,
    name name,
    type regtype,
    narrow boolean,   -- it must be widened
    parents integer,  -- how many tables it is inherited from
    is_key boolean,   -- it was named to get the new default
    label text
);
COMMENT ON TYPE idgen_private.linked_column IS 'a column that a conversion concerns';
COMMENT ON FUNCTION idgen_private.convert_check(regclass, name)
    IS 'refuse a column that cannot be named for conversion';

CREATE FUNCTION idgen_private.convert_linked(tables regclass[], columns name[], keys integer)
    RETURNS idgen_private.linked_column[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT idgen_private.convert_check(tbl, col) FROM unnest(tables, columns) named (tbl, col);

    WITH RECURSIVE links (from_rel, from_num, to_rel, to_num) AS MATERIALIZED (
        SELECT confrelid, unnest(confkey), conrelid, unnest(conkey)
        FROM pg_constraint WHERE contype = 'f'
        UNION ALL SELECT inhparent, NULL, inhrelid, NULL FROM pg_inherits
        UNION ALL SELECT inhrelid, NULL, inhparent, NULL FROM pg_inherits
    ), linked AS (
        SELECT attrelid, attnum, attname, atttypid, attlen, attinhcount
        FROM pg_attribute WHERE (attrelid, attname) IN (SELECT unnest(tables), unnest(columns))
        UNION
        SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.attlen, a.attinhcount
        FROM linked l
        JOIN links k ON k.from_rel = l.attrelid AND coalesce(k.from_num = l.attnum, true)
        JOIN pg_attribute a ON a.attrelid = k.to_rel
            AND coalesce(a.attnum = k.to_num, a.attname = l.attname)
    )
    SELECT array_agg((attrelid, attnum, attname, atttypid, attlen IN (2, 4), attinhcount,
            (attrelid, attname) IN (SELECT unnest(tables[:keys]), unnest(columns[:keys])),
            format('column %I of table %s', attname, attrelid::regclass)
        )::idgen_private.linked_column ORDER BY attrelid::regclass::text COLLATE "C", attnum)
    FROM linked
$$;
COMMENT ON FUNCTION idgen_private.convert_linked(regclass[], name[], integer)
    IS 'the named columns, and all that share their values or their type';
COMMENT ON FUNCTION idgen_private.convert_family(regclass) IS 'a table and its descendants';
COMMENT ON FUNCTION idgen_private.convert_sequences(regclass, name)
    IS 'the sequences behind a column';

CREATE FUNCTION idgen_private.convert_dependents(linked idgen_private.linked_column[])
    RETURNS TABLE (class regclass, object oid, kind text, rel regclass, fate text, step integer,
        label text, needs text)
    LANGUAGE sql STABLE ROWS 20 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE found (class, object, part, depth, needs, column_default) AS (
        SELECT 'pg_class'::regclass::oid, rel::oid, num::integer, 0, NULL::text, false
        FROM unnest(linked) WHERE narrow
        UNION
        -- A view is known by its rule, and from 15 on a generated column by its expression.
        SELECT CASE WHEN coalesce(r.ev_class, a.adrelid) IS NULL THEN d.classid ELSE f.class END,
            coalesce(r.ev_class, a.adrelid, d.objid), coalesce(a.adnum, d.objsubid), f.depth + 1,
            pg_describe_object(f.class, f.object, f.part), a.adnum = f.part
        FROM found f
        JOIN pg_class c ON (c.tableoid, c.oid) = (f.class, f.object)
        JOIN pg_type t ON t.oid = c.reltype
        CROSS JOIN LATERAL (
            SELECT * FROM pg_depend
            WHERE (refclassid, refobjid) = (c.tableoid, c.oid) AND f.part IN (0, refobjsubid)
            UNION ALL
            SELECT * FROM pg_depend
            WHERE refclassid = t.tableoid AND refobjid IN (t.oid, t.typarray) AND f.part = 0
                AND deptype = 'n'
        ) d
        LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid, r.rulename) = (d.classid, d.objid, '_RETURN')
        LEFT JOIN pg_attrdef a ON (a.tableoid, a.oid) = (d.classid, d.objid)
        -- CREATE OR REPLACE can make views depend on each other in a circle.
        WHERE (f.depth = 0 OR (c.relkind IN ('v', 'm') AND f.part = 0 AND f.depth < 100
                AND d.deptype <> 'i' AND a.oid IS NULL))
            AND r.ev_class IS DISTINCT FROM f.object
    ), described AS (
        SELECT class, object, (pg_identify_object(class, object, part)).type AS kind,
            max(depth) AS depth, pg_describe_object(class, object, part) AS label,
            min(needs COLLATE "C") AS needs
        FROM found WHERE depth > 0 AND column_default IS NOT TRUE GROUP BY class, object, part
    )
    SELECT class, object, kind,
        coalesce(r.ev_class, p.polrelid, g.tgrelid, i.indrelid, k.conrelid, s.stxrelid, v.oid),
        CASE WHEN kind IN ('view', 'materialized view', 'rule', 'policy', 'trigger') AND depth < 100
                THEN 'remade'
            WHEN coalesce(i.indrelid, k.conrelid, s.stxrelid) IS NOT NULL THEN 'rebuilt'
            WHEN kind = 'sequence' AND depth = 1 THEN 'rebuilt'  -- a view's would go with it
            ELSE 'obstacle' END,
        CASE WHEN v.oid IS NULL THEN 100 ELSE depth END, label, needs
    FROM described
    LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (class, object)
    LEFT JOIN pg_policy p ON (p.tableoid, p.oid) = (class, object)
    LEFT JOIN pg_trigger g ON (g.tableoid, g.oid) = (class, object)
    LEFT JOIN pg_index i ON kind LIKE '%index' AND i.indexrelid = object
    LEFT JOIN pg_constraint k ON kind = 'table constraint' AND k.oid = object
    LEFT JOIN pg_statistic_ext s ON (s.tableoid, s.oid) = (class, object)
    LEFT JOIN pg_class v ON kind LIKE '%view' AND v.oid = object
    -- A partition's copy of a trigger comes and goes with the parent's.
    WHERE g.oid IS NULL OR (g.tgparentid = 0 AND NOT idgen_private.is_twin(g.tgname))
$$;
COMMENT ON FUNCTION idgen_private.convert_dependents(idgen_private.linked_column[])
    IS 'all that depends on the columns to be widened';

CREATE FUNCTION idgen_private.define_comment(class regclass, object oid, part integer DEFAULT 0)
    RETURNS SETOF text LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('COMMENT ON %s %s IS %L',
        upper(regexp_replace(type, '^.* (column|constraint|index)$| object$', '\1') COLLATE "C"),
        identity, description)
    FROM pg_description, pg_identify_object(class, object, part)
    WHERE (classoid, objoid, objsubid) = (class, object, part)
$$;
COMMENT ON FUNCTION idgen_private.define_comment(regclass, oid, integer)
    IS 'the statement that gives an object its comment';

CREATE FUNCTION idgen_private.role_name(role oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    RETURN CASE role WHEN 0::oid THEN 'PUBLIC' ELSE role::regrole::text END;
COMMENT ON FUNCTION idgen_private.role_name(oid) IS 'a role as GRANT would name it';

CREATE FUNCTION idgen_private.define_grants(rel regclass, col name, acl aclitem[])
    RETURNS SETOF text LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM (SELECT min(n) AS n, grantor, format('GRANT %s ON %s TO %s%s',
            string_agg(privilege || coalesce(' (' || quote_ident(col) || ')', ''), ', ' ORDER BY n),
            rel, idgen_private.role_name(grantee),
            CASE WHEN grantable THEN ' WITH GRANT OPTION' END) AS grant_statement
        FROM aclexplode(acl) WITH ORDINALITY e (grantor, grantee, privilege, grantable, n)
        GROUP BY grantor, grantee, grantable) grants
    JOIN pg_class c ON c.oid = rel
    CROSS JOIN unnest(ARRAY[format('SET LOCAL ROLE %s', grantor::regrole), grant_statement,
        format('SET LOCAL ROLE %L', current_setting('role'))]) WITH ORDINALITY s (statement, part)
    WHERE grantor <> relowner OR part = 2
    ORDER BY n, part
$$;
COMMENT ON FUNCTION idgen_private.define_grants(regclass, name, aclitem[])
    IS 'the statements that give a relation or a column these privileges';

CREATE FUNCTION idgen_private.define_column(rel regclass, num smallint) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE ONLY %s ALTER %I SET %s', rel, attname, setting)
    FROM pg_attribute
    JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (rel, num)
    CROSS JOIN unnest(ARRAY[
        'DEFAULT ' || pg_get_expr(adbin, rel),
        'STATISTICS ' || nullif(attstattarget, -1),
        -- Recent minor releases keep an option of their own here, which is not ours to copy.
        (SELECT '(' || string_agg(pair, ', ') || ')' FROM unnest(attoptions) pair
         WHERE NOT starts_with(pair, 'pg_attver=')),
        'STORAGE ' || CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN' WHEN 'm' THEN 'MAIN'
            WHEN 'e' THEN 'EXTERNAL' WHEN 'x' THEN 'EXTENDED' END,
        'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END
    ]) setting
    WHERE (attrelid, attnum) = (rel, num) AND setting IS NOT NULL
    UNION ALL
    SELECT idgen_private.define_grants(rel, attname, attacl)
    FROM pg_attribute WHERE (attrelid, attnum) = (rel, num)
    UNION ALL
    SELECT idgen_private.define_comment('pg_class', rel, num)
$$;
COMMENT ON FUNCTION idgen_private.define_column(regclass, smallint)
    IS 'the statements that give a column its default, options, privileges and comment';

CREATE FUNCTION idgen_private.define_index(index regclass, name text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat(head, name,
        substr(left(whole, length(whole) - length(predicate)),
            length(head || quote_ident(relname)) + 1),
        ' TABLESPACE ' || quote_ident(spcname), predicate)
    FROM pg_index
    JOIN pg_class c ON c.oid = indexrelid
    LEFT JOIN pg_tablespace s ON s.oid = reltablespace
    CROSS JOIN pg_get_indexdef(index) whole
    CROSS JOIN concat('CREATE ', CASE WHEN indisunique THEN 'UNIQUE ' END, 'INDEX ') head
    CROSS JOIN concat(' WHERE ' || pg_get_expr(indpred, indrelid)) predicate
    WHERE indexrelid = index
$$;
COMMENT ON FUNCTION idgen_private.define_index(regclass, text)
    IS 'the statement that builds an index like this one';

CREATE FUNCTION idgen_private.define_index_settings(index regclass) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE %s %s %I', indrelid::regclass, action, relname)
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    CROSS JOIN LATERAL (VALUES (indisclustered, 'CLUSTER ON'),
        (indisreplident, 'REPLICA IDENTITY USING INDEX')) uses (is_used, action)
    WHERE indexrelid = index AND is_used
    UNION ALL
    SELECT format('ALTER INDEX %s ALTER %s SET STATISTICS %s', index, attnum, attstattarget)
    FROM pg_attribute WHERE attrelid = index AND attstattarget >= 0
    UNION ALL
    SELECT idgen_private.define_comment('pg_class', index)
$$;
COMMENT ON FUNCTION idgen_private.define_index_settings(regclass)
    IS 'the statements that follow the creation of an index';

CREATE FUNCTION idgen_private.define_statistics(statistics oid) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM pg_statistic_ext s, pg_identify_object(s.tableoid, s.oid, 0), unnest(ARRAY[
        pg_get_statisticsobjdef(s.oid),
        'ALTER STATISTICS ' || identity || ' SET STATISTICS ' || nullif(stxstattarget, -1),
        'ALTER STATISTICS ' || identity || ' OWNER TO ' || stxowner::regrole]) statement
    WHERE s.oid = statistics AND statement IS NOT NULL
    UNION ALL
    SELECT idgen_private.define_comment('pg_statistic_ext', statistics)
$$;
COMMENT ON FUNCTION idgen_private.define_statistics(oid)
    IS 'the statements that make a statistics object';

CREATE FUNCTION idgen_private.define_view(view regclass) RETURNS SETOF text
    LANGUAGE plpgsql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v pg_class;
    kind text;
    default_grantees text;
BEGIN
    SELECT * INTO v FROM pg_class WHERE oid = view;
    kind := CASE v.relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END;
    RETURN NEXT concat('CREATE ', CASE v.relpersistence WHEN 't' THEN 'TEMP ' END, kind, ' ', view,
        (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = v.relam),
        (SELECT ' WITH ('
                || string_agg(format('%s%I = %L', prefix, option_name, option_value), ', ') || ')'
            FROM (VALUES (v.oid, ''), (v.reltoastrelid, 'toast.')) parts (part, prefix)
            JOIN pg_class c ON c.oid = part CROSS JOIN pg_options_to_table(reloptions)),
        (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace
            WHERE oid = v.reltablespace),
        ' AS', rtrim(pg_get_viewdef(view), ';'), CASE v.relkind WHEN 'm' THEN ' WITH NO DATA' END);

    -- The caller's default privileges have just been applied. The old view may have lacked them.
    SELECT string_agg(DISTINCT idgen_private.role_name(grantee), ', ') INTO default_grantees
    FROM pg_default_acl, aclexplode(defaclacl)
    WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
        AND defaclnamespace IN (0, v.relnamespace);
    IF pg_get_userbyid(v.relowner) <> current_user THEN
        RETURN NEXT format('ALTER %s %s OWNER TO %s', kind, view, v.relowner::regrole);
    END IF;
    IF v.relacl IS NOT NULL OR default_grantees IS NOT NULL THEN
        RETURN NEXT format('REVOKE ALL ON %s FROM %s', view,
            concat_ws(', ', v.relowner::regrole, default_grantees));
        RETURN QUERY SELECT idgen_private.define_grants(view, NULL,
            coalesce(v.relacl, acldefault('r', v.relowner)));
    END IF;

    RETURN QUERY SELECT idgen_private.define_comment('pg_class', view);
    RETURN QUERY SELECT idgen_private.define_column(view, num::smallint)
        FROM generate_series(1, v.relnatts) num;
    RETURN QUERY SELECT unnest(idgen_private.define_index(c.oid, quote_ident(relname))
            || ARRAY(SELECT idgen_private.define_index_settings(c.oid)))
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid
        WHERE indrelid = view AND indisvalid ORDER BY relname;
    RETURN QUERY SELECT idgen_private.define_statistics(oid)
        FROM pg_statistic_ext WHERE stxrelid = view ORDER BY stxname;
END
$$;
COMMENT ON FUNCTION idgen_private.define_view(regclass)
    IS 'the statements that make a view or a materialized view';

CREATE FUNCTION idgen_private.define_firing(rel regclass, what text, name name, state "char")
    RETURNS SETOF text LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE ONLY %s %s %s %I', rel, CASE state WHEN 'D' THEN 'DISABLE'
        WHEN 'R' THEN 'ENABLE REPLICA' WHEN 'A' THEN 'ENABLE ALWAYS' END, what, name)
    WHERE state <> 'O'
$$;
COMMENT ON FUNCTION idgen_private.define_firing(regclass, text, name, "char")
    IS 'the statement that says when a new trigger or rule fires, unless that is the default';

CREATE FUNCTION idgen_private.define(class regclass, object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    CASE class WHEN 'pg_class'::regclass THEN
        RETURN QUERY SELECT idgen_private.define_view(object);
    WHEN 'pg_rewrite'::regclass THEN
        RETURN NEXT rtrim(pg_get_ruledef(object), ';');
        RETURN QUERY SELECT idgen_private.define_firing(ev_class, 'RULE', rulename, ev_enabled)
            FROM pg_rewrite WHERE oid = object
            UNION ALL SELECT idgen_private.define_comment(class, object);
    WHEN 'pg_policy'::regclass THEN
        RETURN QUERY SELECT concat(
                format('CREATE POLICY %I ON %s AS %s FOR %s TO %s', polname, polrelid::regclass,
                    CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                    CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                        WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                    (SELECT string_agg(idgen_private.role_name(r), ', ') FROM unnest(polroles) r)),
                ' USING (' || pg_get_expr(polqual, polrelid) || ')',
                ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')
            FROM pg_policy WHERE oid = object
            UNION ALL SELECT idgen_private.define_comment(class, object);
    WHEN 'pg_trigger'::regclass THEN
        -- Each partition's copy can be disabled on its own.
        RETURN NEXT pg_get_triggerdef(object);
        RETURN QUERY SELECT unnest(
                ARRAY(SELECT idgen_private.define_firing(rel, 'TRIGGER', t.tgname, t.tgenabled)
                    UNION ALL SELECT idgen_private.define_comment(class, t.oid)
                    UNION ALL SELECT idgen_private.define_comment('pg_constraint', t.tgconstraint)))
            FROM pg_trigger root, idgen_private.convert_family(root.tgrelid) rel, pg_trigger t
            WHERE root.oid = object AND (t.tgrelid, t.tgname) = (rel, root.tgname)
                AND (t.oid = object OR t.tgparentid <> 0);
    END CASE;
END
$$;
COMMENT ON FUNCTION idgen_private.define(regclass, oid)
    IS 'the statements that make a view, rule, policy or trigger';

CREATE FUNCTION idgen_private.define_drop(class regclass, object oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('DROP %s %s', upper(type COLLATE "C"), identity)
    FROM pg_identify_object(class, object, 0)
$$;
COMMENT ON FUNCTION idgen_private.define_drop(regclass, oid)
    IS 'the statement that drops a view, rule, policy or trigger';

CREATE FUNCTION idgen_private.convert_column_obstacles(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH widened AS (
        SELECT l.*, c.reltype, c.reloftype FROM unnest(linked) l JOIN pg_class c ON c.oid = rel
        WHERE narrow
    ), keys AS (
        SELECT * FROM unnest(linked) WHERE is_key
    ), changed AS (
        SELECT rel FROM widened UNION SELECT idgen_private.convert_family(rel) FROM keys
    )
    SELECT format('%s is in the partition key, which cannot be widened', label)
    FROM widened JOIN pg_depend ON (classid, objid, objsubid) = ('pg_class'::regclass, rel, num)
    WHERE (refobjid, refobjsubid, deptype) = (rel, 0, 'i')
    UNION
    SELECT format('%s has type %s, a domain narrower than bigint', label, type)
    FROM widened WHERE type NOT IN ('smallint'::regtype, 'integer'::regtype)
    UNION
    SELECT format('%s is inherited from more than one parent', label) FROM widened WHERE parents > 1
    UNION
    SELECT format('%s is defined by type %s', label, reloftype::regtype)
    FROM widened WHERE reloftype <> 0
    UNION
    -- A row type can also be stored inside an array, a domain, a range or another row type.
    SELECT format('%s stores rows of table %s', pg_describe_object(classid, objid, objsubid), rel)
    FROM (WITH RECURSIVE holders (rel, type) AS (
            SELECT rel, reltype FROM widened
            UNION
            SELECT rel, coalesce(c.reltype, objid) FROM holders
            JOIN pg_depend ON (refclassid, refobjid) = ('pg_type'::regclass, type)
            LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
                AND c.relkind IN ('c', 'v')
            WHERE classid = refclassid OR c.oid IS NOT NULL
        ) TABLE holders) holders
    JOIN pg_depend ON (refclassid, refobjid) = ('pg_type'::regclass, type)
    JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid) AND c.relkind IN ('r', 'p', 'm', 'i')
    UNION
    SELECT format('%s refers to partition %s, not to its parent',
        pg_describe_object(c.tableoid, c.oid, 0), rel)
    FROM widened
    JOIN pg_constraint c ON c.confrelid = rel AND num = ANY (c.confkey) AND c.conparentid = 0
    JOIN pg_class i ON i.oid = c.conindid AND i.relispartition
    UNION
    SELECT format('%s refers to column %I of table %s, which would stay narrower than bigint',
        label, a.attname, a.attrelid::regclass)
    FROM keys
    JOIN pg_constraint c ON c.conrelid = rel AND c.contype = 'f' AND c.conparentid = 0
    JOIN pg_attribute a ON a.attrelid = confrelid
        AND a.attnum = confkey[array_position(conkey, num)]
    WHERE a.attlen IN (2, 4) AND (a.attrelid, a.attnum) NOT IN (SELECT rel, num FROM unnest(linked))
    UNION
    SELECT format('%s depends on sequence %s, which goes with the identity',
        pg_describe_object(classid, objid, objsubid), seq)
    FROM keys, idgen_private.convert_sequences(rel, name)
    JOIN pg_depend ON (refclassid, refobjid, deptype) = ('pg_class'::regclass, seq, 'n')
    WHERE link = 'i'
    UNION
    SELECT format('foreign table %s keeps its rows on another server', rel)
    FROM changed JOIN pg_foreign_table ON ftrelid = rel
    UNION
    SELECT format('table %s belongs to role %s', rel, relowner::regrole)
    FROM changed JOIN pg_class c ON c.oid = rel WHERE NOT pg_has_role(relowner, 'USAGE')
    UNION
    SELECT format('table %s is a temporary table of another session', rel)
    FROM changed JOIN pg_class c ON c.oid = rel WHERE pg_is_other_temp_schema(relnamespace)
    UNION
    SELECT format('row security on table %s could hide its greatest id', rel)
    FROM keys WHERE row_security_active(rel)
    UNION
    SELECT format(problem, t.oid::regclass)
    FROM pg_class t
    JOIN pg_constraint ON confrelid = t.oid AND conparentid = 0
    JOIN widened ON (rel = confrelid AND num = ANY (confkey))
        OR (rel = conrelid AND num = ANY (conkey))
    CROSS JOIN LATERAL (VALUES
        ('row security on table %s could hide rows that a foreign key refers to',
            t.relforcerowsecurity AND row_security_active(t.oid)
            AND pg_has_role(t.relowner, 'USAGE') AND t.oid NOT IN (SELECT rel FROM keys)),
        ('a foreign key must be made again, which takes the REFERENCES privilege on table %s',
            false = ANY (SELECT has_column_privilege(t.oid, unnest(confkey), 'REFERENCES')))
    ) problems (problem, is_there)
    WHERE is_there
$$;
COMMENT ON FUNCTION idgen_private.convert_column_obstacles(idgen_private.linked_column[])
    IS 'why these columns cannot be converted';

CREATE FUNCTION idgen_private.may_become(role oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT pg_has_role(role, CASE WHEN current_setting('server_version_num')::integer < 160000
        THEN 'MEMBER' ELSE 'SET' END)
$$;
COMMENT ON FUNCTION idgen_private.may_become(oid) IS 'whether the caller may SET ROLE to this one';

CREATE FUNCTION idgen_private.convert_dependent_obstacles(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH dependents AS (
        SELECT * FROM idgen_private.convert_dependents(linked)
    ), remade AS (
        SELECT d.*, c.relowner, c.relnamespace, c.relacl, c.relispopulated,
            d.object = c.oid AS is_view
        FROM dependents d JOIN pg_class c ON c.oid = rel WHERE fate = 'remade'
    )
    SELECT format('%s depends on %s', label, needs) FROM dependents WHERE fate = 'obstacle'
    UNION
    -- GROUP BY can rely on a primary key of which the column is only an INCLUDE.
    SELECT format('%s depends on %s', pg_describe_object(classid, objid, 0), label)
    FROM dependents JOIN pg_depend ON (refclassid, refobjid, deptype) = (class, object, 'n')
    LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
    WHERE kind = 'table constraint' AND NOT EXISTS (SELECT FROM dependents d
        WHERE d.object IN (objid, ev_class))
    UNION
    SELECT format('%s depends on %s, and %s', label, needs, problem)
    FROM remade CROSS JOIN LATERAL (
        SELECT format('belongs to role %s', relowner::regrole)
        WHERE NOT pg_has_role(relowner, 'USAGE')
            OR (is_view AND NOT idgen_private.may_become(relowner))
        UNION ALL
        SELECT 'is temporary in another session' WHERE pg_is_other_temp_schema(relnamespace)
        UNION ALL
        SELECT format('belongs to %s', pg_describe_object(refclassid, refobjid, 0))
        FROM pg_depend WHERE (classid, objid) = (class, object) AND deptype IN ('e', 'x')
        UNION ALL
        SELECT 'has a security label' FROM pg_seclabel WHERE (classoid, objoid) = (class, object)
        UNION ALL
        SELECT format('role %I may not create it in schema %s', rolname, relnamespace::regnamespace)
        FROM pg_roles r
        WHERE is_view AND (r.oid = relowner OR rolname = current_user)
            AND NOT has_schema_privilege(r.oid, relnamespace, 'CREATE')
            AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
        UNION ALL
        SELECT format('has a privilege that only role %s can grant again', grantor::regrole)
        FROM (SELECT relacl UNION ALL
            SELECT attacl FROM pg_attribute WHERE attrelid = object) a (acl), aclexplode(acl)
        WHERE is_view AND grantor <> relowner AND NOT idgen_private.may_become(grantor)
        UNION ALL
        SELECT format('its owner may not read %s to fill it again', refobjid::regclass)
        FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
        WHERE kind = 'materialized view' AND relispopulated AND r.ev_class = object
            AND refclassid = class AND refobjid <> object
            AND NOT has_column_privilege(relowner, refobjid,
                nullif(refobjsubid, 0)::smallint, 'SELECT')
    ) problems (problem)
$$;
COMMENT ON FUNCTION idgen_private.convert_dependent_obstacles(idgen_private.linked_column[])
    IS 'what depends on these columns and cannot be made again';

CREATE FUNCTION idgen_private.convert_rejections(linked idgen_private.linked_column[],
        new_id bigint)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    subject text;
    col name;
    condition text;
    accepts boolean;
BEGIN
    FOR subject, col, condition IN
        SELECT pg_describe_object(c.tableoid, c.oid, 0), name, pg_get_expr(conbin, conrelid)
        FROM unnest(linked) JOIN pg_constraint c ON conrelid = rel AND conkey = ARRAY[num]
        WHERE contype = 'c' AND is_key
        UNION
        SELECT format('domain %s', type), 'id', format('id::%s IS NOT NULL', type)
        FROM unnest(linked) JOIN pg_type t ON t.oid = type WHERE t.typtype = 'd' AND NOT narrow
        UNION
        SELECT format('every partition of table %s', rel), name,
            string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' OR ')
        FROM unnest(linked)
        JOIN pg_partitioned_table ON partrelid = rel AND partnatts = 1 AND partattrs[0] = num
        JOIN pg_inherits ON inhparent = rel
        JOIN pg_class c ON c.oid = rel AND NOT c.relispartition
        WHERE is_key GROUP BY rel, name
    LOOP
        BEGIN
            EXECUTE format('SELECT %s FROM (SELECT $1 AS %I) new', condition, col)
                INTO accepts USING new_id;
        EXCEPTION WHEN check_violation OR data_exception OR undefined_function THEN
            accepts := false;
        END;
        IF NOT accepts THEN
            RETURN NEXT format('%s would reject the new ids', subject);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_rejections(idgen_private.linked_column[], bigint)
    IS 'the constraints that a new id would break';

CREATE FUNCTION idgen_private.convert_refuse(linked idgen_private.linked_column[], obstacles text[])
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF obstacles <> '{}' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = (SELECT concat('cannot convert ', min(label COLLATE "C"),
                ' and ' || nullif(count(*) - 1, 0) || ' more') FROM unnest(linked) WHERE is_key),
            DETAIL = (SELECT string_agg(DISTINCT o COLLATE "C", E'\n') FROM unnest(obstacles) o),
            HINT = 'Remove these obstacles, convert, and restore them.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_refuse(idgen_private.linked_column[], text[])
    IS 'raise an error that names these obstacles, if there are any';

CREATE FUNCTION idgen_private.stand_in(rel regclass) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    RETURN 'idgen_stand_in_' || rel::oid::text;
COMMENT ON FUNCTION idgen_private.stand_in(regclass) IS 'the name of a relation''s stand-in';

CREATE FUNCTION idgen_private.run_on_stand_ins(statement text, relations regclass[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    used record;
    name text;
    undo text[] := '{}';
BEGIN
    FOR used IN
        SELECT rel, relname,
            '(?<![\w".])' || regexp_replace(rel::text, '\W', '\\\&', 'g') || '(?![\w"$(])'
                AS pattern
        FROM unnest(relations) rel JOIN pg_class c ON c.oid = rel
        WHERE strpos(statement, rel::text) > 0 ORDER BY strpos(statement, rel::text)
    LOOP
        CONTINUE WHEN statement !~ used.pattern;
        name := idgen_private.stand_in(used.rel);
        IF to_regclass(format('pg_temp.%I', used.relname)) IS NULL THEN
            EXECUTE format('ALTER TABLE pg_temp.%s RENAME TO %I', name, used.relname);
            undo := undo || format('ALTER TABLE pg_temp.%I RENAME TO %s', used.relname, name);
            name := quote_ident(used.relname);
        ELSIF strpos(statement, quote_ident(used.relname) || '.') > 0 THEN
            statement := regexp_replace(statement, used.pattern || '(?! [a-z_"])',
                '\& ' || replace(quote_ident(used.relname), '\', '\\'), 'g');
        END IF;
        statement := regexp_replace(statement, used.pattern,
            'pg_temp.' || replace(name, '\', '\\'), 'g');
    END LOOP;
    FOREACH statement IN ARRAY statement || undo LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.run_on_stand_ins(text, regclass[])
    IS 'run a statement on the stand-ins for these relations';

CREATE FUNCTION idgen_private.convert_rehearsal_steps(linked idgen_private.linked_column[])
    RETURNS TABLE (label text, statement text, rel regclass, makes boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH remade AS (
        SELECT * FROM idgen_private.convert_dependents(linked) WHERE fate = 'remade'
    ), widened AS (
        SELECT rel, string_agg(format('ALTER %I TYPE bigint', name), ', ') AS changes
        FROM unnest(linked) WHERE narrow GROUP BY rel
    ), tables AS (
        SELECT rel FROM widened UNION SELECT rel FROM remade
        EXCEPT SELECT rel FROM remade WHERE object = rel
    ), steps (step, rel, makes, label, statement) AS (
        SELECT -2, rel, true, format('table %s', rel),
            format('CREATE TEMP TABLE %s AS TABLE ONLY %s LIMIT %s',
                idgen_private.stand_in(rel), rel, CASE WHEN changes IS NULL THEN 0 ELSE 100 END)
        FROM tables LEFT JOIN widened USING (rel)
        UNION ALL
        SELECT -1, rel, false, format('table %s', rel), format('ALTER TABLE %s %s', rel, changes)
        FROM widened
        UNION ALL
        SELECT 0, rel, false, pg_describe_object(c.tableoid, c.oid, 0),
            format('ALTER TABLE %s ADD %s', rel, pg_get_constraintdef(c.oid))
        FROM tables JOIN pg_constraint c ON conrelid = rel AND contype IN ('c', 'p', 'u', 'x')
        UNION ALL
        SELECT 100, indrelid, false, format('index %s', indexrelid::regclass),
            idgen_private.define_index(indexrelid, '')
        FROM pg_index WHERE NOT indisprimary AND NOT indisexclusion AND indrelid IN
            (SELECT rel FROM widened UNION SELECT rel FROM remade WHERE object = rel)
        UNION ALL
        SELECT 100, rel, false, pg_describe_object(s.tableoid, s.oid, 0),
            format('CREATE STATISTICS pg_temp.idgen_%s ON %s FROM %s', s.oid,
                pg_get_statisticsobjdef_columns(s.oid), rel)
        FROM widened JOIN pg_statistic_ext s ON stxrelid = rel
        UNION ALL
        SELECT step, rel, object = rel, label, CASE kind
                WHEN 'view' THEN format('CREATE TEMP VIEW %s AS %s',
                    idgen_private.stand_in(rel), pg_get_viewdef(rel))
                WHEN 'materialized view' THEN format('CREATE TEMP TABLE %s AS %s WITH NO DATA',
                    idgen_private.stand_in(rel), rtrim(pg_get_viewdef(rel), ';'))
                ELSE (SELECT idgen_private.define(class, object) LIMIT 1) END
        FROM remade
    )
    SELECT label, statement, rel, makes FROM steps ORDER BY step, label COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.convert_rehearsal_steps(idgen_private.linked_column[])
    IS 'the statements of a conversion''s rehearsal';

CREATE FUNCTION idgen_private.convert_rehearse(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET default_tablespace = ''
AS $$
DECLARE
    step record;
    made regclass[] := '{}';
BEGIN
    IF NOT EXISTS (SELECT FROM unnest(linked) JOIN pg_class c ON c.oid = rel
        WHERE narrow AND relpersistence <> 't')
    THEN
        RETURN;
    ELSIF current_setting('transaction_read_only')::boolean
        OR NOT has_database_privilege(current_database(), 'TEMP')
    THEN
        RAISE WARNING 'could not rehearse the conversion' USING
            DETAIL = 'An index, constraint or view that needs the narrow type would go unnoticed.',
            HINT = 'The rehearsal needs a transaction that may create temporary tables.';
        RETURN;
    END IF;

    BEGIN
        FOR step IN SELECT * FROM idgen_private.convert_rehearsal_steps(linked) LOOP
            -- If its stand-in could not be made, this step would change the real relation.
            CONTINUE WHEN NOT step.makes AND step.rel <> ALL (made);
            BEGIN
                PERFORM idgen_private.run_on_stand_ins(step.statement, made);
                IF step.makes THEN
                    made := made || step.rel;
                END IF;
            EXCEPTION WHEN OTHERS THEN
                -- It is no fault if a function that takes a table's rows rejects the stand-in's.
                IF step.statement NOT LIKE '%.*%' OR SQLSTATE NOT IN ('42883', '42846') THEN
                    RETURN NEXT format('%s cannot be made again: %s', step.label, SQLERRM);
                END IF;
            END;
        END LOOP;
        RAISE transaction_rollback;
    EXCEPTION WHEN transaction_rollback THEN
        RETURN;
    END;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_rehearse(idgen_private.linked_column[])
    IS 'what fails when the conversion is tried on stand-ins';

CREATE FUNCTION idgen_private.as_role(role regrole, query text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN pg_get_userbyid(role) = current_user THEN query
        WHEN current_setting('transaction_read_only')::boolean OR NOT has_database_privilege(
            CASE current_setting('is_superuser') WHEN 'on' THEN current_user
                ELSE pg_get_userbyid(role) END, current_database(), 'TEMP') THEN 'SELECT false'
        ELSE format('CREATE FUNCTION pg_temp.idgen_query() RETURNS boolean LANGUAGE sql '
            'SECURITY DEFINER AS %L; ALTER FUNCTION pg_temp.idgen_query OWNER TO %s; '
            'SELECT pg_temp.idgen_query()', query, role) END
$$;
COMMENT ON FUNCTION idgen_private.as_role(regrole, text)
    IS 'statements that run a boolean query as this role, or return false if they cannot';

CREATE FUNCTION idgen_private.convert_row_obstacles(linked idgen_private.linked_column[],
        updates_rows boolean)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    problem text;
    query text;
    is_there boolean;
BEGIN
    FOR problem, query IN
        SELECT format('%s does not hold for all rows', pg_describe_object(c.tableoid, c.oid, 0)),
            format('SELECT true FROM ONLY %s WHERE NOT (%s) LIMIT 1', rel, pg_get_expr(conbin, rel))
        FROM unnest(linked) JOIN pg_constraint c ON conrelid = rel AND contype = 'c'
        WHERE narrow AND NOT idgen_private.is_twin(conname)
            AND CASE WHEN updates_rows THEN pg_get_constraintdef(c.oid) !~ 'NOT ENFORCED$'
                ELSE convalidated AND num = ANY (conkey) END
        UNION
        SELECT format('column %I of table %s cannot be computed', attname, rel),
            format('SELECT count(%s) < 0 FROM (TABLE ONLY %s LIMIT 100) t',
                pg_get_expr(adbin, rel), rel)
        FROM unnest(linked) JOIN pg_attribute ON attrelid = rel AND attgenerated = 's'
        JOIN pg_attrdef ON (adrelid, adnum) = (rel, attnum)
        WHERE narrow AND updates_rows
        UNION
        SELECT format('%s cannot be filled again', label), idgen_private.as_role(relowner,
            format('SELECT count(q.*) < 0 FROM (%s) q', rtrim(pg_get_viewdef(rel), ';')))
        FROM idgen_private.convert_dependents(linked) JOIN pg_class c ON c.oid = rel
        WHERE kind = 'materialized view' AND relispopulated
        UNION
        SELECT format('unique index %s is invalid, and would be built again', i.oid::regclass),
            'SELECT true'
        FROM unnest(linked) JOIN pg_index ON indrelid = rel JOIN pg_class i ON i.oid = indexrelid
        WHERE narrow AND indisunique AND NOT indisvalid AND relkind = 'i'
            AND NOT idgen_private.is_twin(relname)
    LOOP
        BEGIN
            EXECUTE query INTO is_there;
            IF is_there THEN
                RETURN NEXT problem;
            END IF;
            RAISE transaction_rollback;
        EXCEPTION WHEN transaction_rollback THEN
            NULL;
        WHEN OTHERS THEN
            RETURN NEXT format('%s: %s', problem, SQLERRM);
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_row_obstacles(idgen_private.linked_column[], boolean)
    IS 'what the tables'' rows show would stop a conversion';

CREATE FUNCTION idgen_private.citus_tables() RETURNS TABLE (rel regclass, key name)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        RETURN QUERY SELECT logicalrelid, column_to_column_name(logicalrelid, partkey)::name
        FROM pg_catalog.pg_dist_partition;
    END IF;
END
$$;

CREATE FUNCTION idgen_private.converts_in_citus(linked idgen_private.linked_column[])
    RETURNS boolean LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (SELECT FROM unnest(linked) JOIN idgen_private.citus_tables() USING (rel)
        WHERE is_key)
$$;

CREATE FUNCTION idgen_private.citus_holds_sequence(seq regclass, tbl regclass) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_object') IS NULL THEN
        RETURN false;
    END IF;
    RETURN tbl IN (SELECT rel FROM idgen_private.citus_tables())
        OR seq IN
            (SELECT objid FROM pg_catalog.pg_dist_object WHERE classid = 'pg_class'::regclass);
END
$$;

CREATE FUNCTION idgen_private.convert_citus_obstacles(linked idgen_private.linked_column[],
        layout @extschema@.id_layout)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- The id just before a tick has every bit of its shard set.
    max_shard constant integer :=
        @extschema@.id_shard(@extschema@.id_floor(clock_timestamp(), layout) - 1, layout);
BEGIN
    RETURN QUERY
    SELECT format('%s %s', label, problem)
    FROM unnest(linked) JOIN idgen_private.citus_tables() USING (rel)
    LEFT JOIN LATERAL idgen_private.convert_sequences(rel, name) ON true
    CROSS JOIN LATERAL (SELECT CASE
        WHEN name = key THEN 'is a distribution column, which Citus cannot alter'
        WHEN link = 'i' THEN 'is an identity column, which Citus cannot alter'
        WHEN narrow AND seq IS NOT NULL THEN 'has a sequence, so Citus cannot widen it'
        WHEN @extschema@.idgen_node_shard() IS DISTINCT FROM 0
            THEN 'can be altered only on the Citus coordinator' END) found (problem)
    WHERE (narrow OR is_key) AND problem IS NOT NULL;

    IF idgen_private.converts_in_citus(linked) THEN
        RETURN QUERY
        SELECT format('Citus node %s:%s %s', nodename, nodeport, CASE WHEN hasmetadata
            THEN format('has group id %s, for which layout "%s" has no room', groupid, layout)
            ELSE 'has no metadata, and so no shard number' END)
        FROM pg_catalog.pg_dist_node
        WHERE noderole = 'primary' AND isactive AND (NOT hasmetadata OR groupid > max_shard);
    END IF;
END
$$;

CREATE FUNCTION idgen_private.advance_citus_nodes(target timestamptz) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO'
AS $$
DECLARE
    failures text;
BEGIN
    PERFORM @extschema@.idgen_advance_to(target, false);
    SELECT string_agg(format('%s:%s: %s', nodename, nodeport, result), E'\n') INTO failures
    FROM run_command_on_workers(
        format('SELECT %s(timestamptz %L, false)', '@extschema@.idgen_advance_to', target))
    WHERE NOT success;
    IF failures IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('could not advance the horizon of every Citus worker to %s', target),
            DETAIL = failures,
            HINT = 'Check the Citus workers and their clocks, and try again.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.citus_tables() IS 'the tables that Citus manages';
COMMENT ON FUNCTION idgen_private.converts_in_citus(idgen_private.linked_column[])
    IS 'whether Citus manages the table of a key';
COMMENT ON FUNCTION idgen_private.citus_holds_sequence(regclass, regclass)
    IS 'whether Citus would refuse to alter a sequence';
COMMENT ON FUNCTION idgen_private.convert_citus_obstacles(idgen_private.linked_column[],
        @extschema@.id_layout)
    IS 'why Citus would refuse a conversion';
COMMENT ON FUNCTION idgen_private.advance_citus_nodes(timestamptz)
    IS 'advance the horizon on every Citus node';

CREATE FUNCTION idgen_private.word_pattern(word text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    RETURN '(?<!\w)' || regexp_replace(word, '\W', '\\\&', 'g') || '(?!\w)';
COMMENT ON FUNCTION idgen_private.word_pattern(text)
    IS 'a regular expression that matches this text as a whole word';

CREATE FUNCTION idgen_private.names_reference(name text, tbl name, col name) RETURNS boolean
    LANGUAGE sql IMMUTABLE COST 1000 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT name = tbl OR words ~ ('(^|_)' || stem || '(y|e|s|es|ies)?_?ids?$')
        OR (own ~ '._?id$' AND words ~ ('(^|_)' || own || 's?$'))
    FROM (SELECT ARRAY(
        SELECT regexp_replace(lower(regexp_replace(n, '([a-z])([A-Z])', '\1_\2', 'g')),
            '\W', '_', 'g')
        FROM unnest(ARRAY[name, tbl, col]) n)) snake_case (names),
    LATERAL (VALUES (names[1], regexp_replace(names[2], '(?<=..)(ies|es|s|y)$', ''), names[3]))
        parts (words, stem, own)
$$;
COMMENT ON FUNCTION idgen_private.names_reference(text, name, name)
    IS 'whether a name looks as if it stood for the values of this column';

CREATE FUNCTION idgen_private.is_narrow(type oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT e.typoutput IN ('int2out'::regproc, 'int4out'::regproc)
    FROM pg_type t
    JOIN pg_type e ON e.oid = CASE t.typcategory WHEN 'A' THEN t.typelem ELSE t.oid END
    WHERE t.oid = type
$$;
COMMENT ON FUNCTION idgen_private.is_narrow(oid)
    IS 'whether a type holds integers narrower than bigint';

CREATE FUNCTION idgen_private.user_functions() RETURNS TABLE (function pg_proc, source text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p, coalesce(pg_get_function_sqlbody(p.oid), prosrc) FROM pg_proc p
    WHERE p.oid >= 16384 AND NOT idgen_private.is_twin(proname) AND NOT EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e'))
$$;
COMMENT ON FUNCTION idgen_private.user_functions() IS 'the functions that belong to no extension';

CREATE FUNCTION idgen_private.function_hazards(linked idgen_private.linked_column[])
    RETURNS TABLE (message text, hint text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH holders AS MATERIALIZED (
        SELECT l.*, relname, idgen_private.word_pattern(relname) AS table_word,
            idgen_private.word_pattern(name) AS column_word
        FROM unnest(linked) l JOIN pg_class c ON c.oid = rel
    ), functions AS MATERIALIZED (
        SELECT f.oid, proname, source, lower(source) AS lower_source, typrelid,
            idgen_private.is_narrow(prorettype) AS returns_narrow,
            ARRAY(SELECT coalesce(name, '')
                FROM unnest(coalesce(proallargtypes, proargtypes), proargnames) a (type, name)
                WHERE idgen_private.is_narrow(type)) AS narrow_arguments
        FROM idgen_private.user_functions(), LATERAL (SELECT (function).*) f
        JOIN pg_type t ON t.oid = prorettype
    ), users AS MATERIALIZED (
        SELECT f.*, is_key, label, name, column_word
        FROM holders JOIN functions f ON strpos(lower_source, lower(relname)) > 0
        WHERE parents = 0 AND source ~* table_word AND source ~* column_word
        UNION
        -- A trigger can also be told the column's name in its arguments.
        SELECT f.*, is_key, label, name, column_word
        FROM holders JOIN pg_trigger ON (tgrelid, tgparentid) = (rel, 0)
        JOIN functions f ON f.oid = tgfoid
        WHERE source || replace(' ' || encode(tgargs, 'escape'), '\000', ' ') ~* column_word
    ), comparers AS (
        SELECT is_key, label, f.tableoid AS class, f.oid AS object,
            pg_get_expr(adbin, rel) AS source
        FROM holders JOIN pg_attrdef f ON (adrelid, adnum) = (rel, num) WHERE NOT is_key
        UNION ALL
        SELECT is_key, label, classid, objid,
            concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
        FROM holders
        JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, rel, num)
        JOIN pg_policy p ON (p.tableoid, p.oid) = (classid, objid)
    ), suspects (class, object, is_key, label) AS (
        SELECT 'pg_proc'::regclass::oid, oid, is_key, label FROM users
        WHERE returns_narrow OR narrow_arguments <> '{}'
            OR source ~* '\m(integer|int[24]?|smallint)\M|advisory\w*\s*\([^()]*,'
            OR EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (typrelid, name)
                AND idgen_private.is_narrow(atttypid) AND attrelid NOT IN (SELECT rel FROM holders))
        UNION
        SELECT 'pg_proc'::regclass, f.oid, is_key, label
        FROM functions f JOIN users u ON strpos(u.lower_source, lower(f.proname)) > 0
        WHERE f.narrow_arguments <> '{}'
            AND u.source ~* (idgen_private.word_pattern(f.proname) || '"?\s*\([^()]*'
                || column_word)
        UNION
        SELECT 'pg_proc'::regclass, f.oid, is_key, label
        FROM functions f, unnest(narrow_arguments) argument, holders
        WHERE parents = 0 AND argument ~* 'ids?$'
            AND idgen_private.names_reference(argument, CASE WHEN is_key THEN relname END, name)
        UNION
        -- As in tenant_id = current_setting('app.tenant')::integer, or a function that does so.
        SELECT class, object, is_key, label FROM comparers WHERE source ~ '\)::(integer|smallint)'
        UNION
        SELECT refclassid, f.oid, is_key, label
        FROM comparers JOIN pg_depend
            ON (classid, objid, refclassid) = (class, object, 'pg_proc'::regclass)
        JOIN functions f ON f.oid = refobjid WHERE returns_narrow OR narrow_arguments <> '{}'
    )
    SELECT format('%s seems to handle %s as a narrow integer', pg_describe_object(class, object, 0),
            (array_agg(label ORDER BY is_key DESC, label COLLATE "C"))[1]),
        'Give its arguments, variables, casts and result the type bigint where they hold these ids.'
    FROM suspects GROUP BY class, object
    UNION
    SELECT format('%s seems to use the sequence of %s',
            pg_describe_object('pg_proc'::regclass, oid, 0), label),
        'The sequence will stand still, so currval() and lastval() will give old ids. '
        'Use RETURNING, or last_shard_id().'
    FROM holders CROSS JOIN idgen_private.convert_sequences(rel, name)
    JOIN (SELECT * FROM functions WHERE source ~* '(curr|next|last|set)val') f
        ON source ~* idgen_private.word_pattern((SELECT relname FROM pg_class WHERE oid = seq))
        OR (source ~* 'lastval|pg_get_serial_sequence' AND source ~* table_word)
    WHERE is_key
$$;
COMMENT ON FUNCTION idgen_private.function_hazards(idgen_private.linked_column[])
    IS 'the functions, policies and defaults that may break after a conversion';

CREATE FUNCTION idgen_private.column_hazards(linked idgen_private.linked_column[])
    RETURNS TABLE (message text, hint text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH holders AS MATERIALIZED (
        SELECT l.*, relname,
            '\m(new|old)\s*\.\s*(\*|"?' || idgen_private.word_pattern(name) || ')' AS read
        FROM unnest(linked) l JOIN pg_class c ON c.oid = rel
    ), narrow_columns AS MATERIALIZED (
        SELECT attrelid, attnum, attname, relname, atttypid, attlen
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE relkind IN ('r', 'p', 'f') AND attnum > 0 AND attinhcount = 0 AND attidentity = ''
            AND c.oid >= 16384 AND idgen_private.is_narrow(atttypid)
            AND (attrelid, attnum) NOT IN (SELECT rel, num FROM holders)
            AND NOT EXISTS (SELECT FROM pg_constraint
                WHERE conrelid = attrelid AND contype = 'f' AND attnum = ANY (conkey))
            AND NOT EXISTS (SELECT FROM pg_depend
                WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))
    ), writes AS MATERIALIZED (
        -- What a trigger's statements write, if the id is in it, or may come through a variable.
        SELECT t.oid, label, written
        FROM holders JOIN pg_trigger t ON (tgrelid, tgparentid) = (rel, 0)
        JOIN idgen_private.user_functions() ON (function).oid = tgfoid
        CROSS JOIN regexp_split_to_table(source, ';') statement
        CROSS JOIN regexp_replace(statement, '\mwhere\M.*', '', 'i') written
        WHERE written ~* '\m(insert|update|execute)\M'
            AND (written ~* read OR source ~* (':=\s*' || read) OR tgnewtable IS NOT NULL)
    ), copies (class, object, label, target) AS (
        SELECT 'pg_trigger'::regclass, oid, label, format('%s.%I', attrelid::regclass, attname)
        FROM writes JOIN narrow_columns ON strpos(lower(written), lower(relname)) > 0
        CROSS JOIN concat('\m(into|update)\s+(\S+\.)?"?', idgen_private.word_pattern(relname)) head
        WHERE written ~* (head || '("?\s+(values|select)\M|.*'
            || idgen_private.word_pattern(attname) || ')')
        UNION
        SELECT 'pg_trigger'::regclass, oid, label, NULL FROM writes WHERE written ~* '\mexecute\M'
        UNION
        SELECT r.tableoid, r.oid, label, format('%s.%I', attrelid::regclass, attname)
        FROM holders JOIN pg_rewrite r ON ev_class = rel
        JOIN pg_depend i
            ON (i.classid, i.objid, i.refobjid, i.refobjsubid) = (r.tableoid, r.oid, rel, num)
        JOIN pg_depend o ON (o.classid, o.objid) = (r.tableoid, r.oid)
        JOIN narrow_columns ON (attrelid, attnum) = (o.refobjid, o.refobjsubid) AND attrelid <> rel
    )
    SELECT format('%s may copy %s into a narrow column%s', pg_describe_object(class, object, 0),
            min(label COLLATE "C"), ': ' || string_agg(DISTINCT target COLLATE "C", ', ')),
        'If it does, widen that column too, or it will fail on the new ids.'
    FROM copies GROUP BY class, object
    UNION
    SELECT format('column %I of table %s has type %s, and looks like a reference to %s', attname,
            attrelid::regclass, atttypid::regtype, coalesce(named, 'any table')),
        concat('If it holds these ids, widen it too, with ALTER TABLE',
            CASE WHEN attlen > 0 THEN ' or "idgenctl convert --also"' END, '.')
    FROM narrow_columns n LEFT JOIN LATERAL (
        SELECT label FROM holders h
        WHERE parents = 0 AND (attname = h.relname OR lower(attname) ~ 'ids?$')
            AND idgen_private.names_reference(attname, CASE WHEN is_key THEN h.relname END, name)
        ORDER BY is_key DESC, label COLLATE "C" LIMIT 1) reference (named) ON true
    WHERE named IS NOT NULL OR EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = n.attrelid
        AND lower(a.attname) = substring(lower(n.attname) FROM '^(.+)id$') || 'type')
    UNION
    SELECT format('%s is published', label),
        'Widen it to bigint on each subscriber, or replication will stop.'
    FROM holders JOIN pg_publication_tables ON format('%I.%I', schemaname, tablename) = rel::text
    WHERE narrow
$$;
COMMENT ON FUNCTION idgen_private.column_hazards(idgen_private.linked_column[])
    IS 'the narrow columns that may be given the new ids';

CREATE FUNCTION idgen_private.convert_hazards(linked idgen_private.linked_column[])
    RETURNS TABLE (message text, hint text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM idgen_private.function_hazards(linked)
    UNION ALL SELECT * FROM idgen_private.column_hazards(linked)
$$;
COMMENT ON FUNCTION idgen_private.convert_hazards(idgen_private.linked_column[])
    IS 'what may break after a conversion';

CREATE FUNCTION idgen_private.convert_warn(linked idgen_private.linked_column[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    hazard record;
BEGIN
    FOR hazard IN
        SELECT * FROM idgen_private.convert_hazards(linked) ORDER BY message COLLATE "C"
    LOOP
        RAISE WARNING USING MESSAGE = hazard.message, HINT = hazard.hint;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_warn(idgen_private.linked_column[])
    IS 'warn of what may break after a conversion';
COMMENT ON FUNCTION idgen_private.likeliest_preset(bigint, timestamptz)
    IS 'the preset that gives an id the latest time up to this one';

CREATE FUNCTION idgen_private.dated_row(tbl regclass, col name, least_id bigint,
        OUT id bigint, OUT created timestamptz)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stamp constant name := attname FROM pg_attribute
        WHERE attrelid = tbl AND atttypid IN ('timestamptz'::regtype, 'timestamp'::regtype)
            AND attname ~* 'creat|insert' ORDER BY attnum LIMIT 1;
BEGIN
    IF stamp IS NOT NULL THEN
        EXECUTE format('SELECT %1$I, '
            'CASE WHEN isfinite(%2$I) THEN least(%2$I, clock_timestamp()) END '
            'FROM %3$s WHERE %1$I >= $1 ORDER BY 1 LIMIT 1', col, stamp, tbl)
            INTO id, created USING least_id;
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.dated_row(regclass, name, bigint)
    IS 'the first row from this id on, and when it was made, if a column such as created_at tells';

CREATE FUNCTION idgen_private.layout_advice(tbl regclass, col name, id bigint,
        layout @extschema@.id_layout)
    RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC'
AS $$
DECLARE
    created constant timestamptz := (idgen_private.dated_row(tbl, col, id)).created;
    made constant timestamptz := coalesce(created, clock_timestamp());
    preset constant @extschema@.id_layout := idgen_private.likeliest_preset(id,
        least(made + interval '1 day', clock_timestamp() + interval '1 minute'));
    split text;
    epoch timestamptz;
    assumption text;
BEGIN
    IF @extschema@.id_time(id, preset) > made - interval '1 day' THEN
        RETURN format('Try layout => %L, in which it dates from %s.', preset,
            @extschema@.id_time(id, preset));
    END IF;

    -- No preset fits, so the epoch must be a custom one. Choose the division of bits under which
    -- the distance from an older id best matches the time between their rows.
    SELECT name,
        made - (@extschema@.id_time(layout_advice.id, l) - @extschema@.id_time(bigint '0', l)),
        CASE WHEN older.created < made - interval '1 minute'
            THEN '' ELSE ' and only its epoch differs' END
    INTO split, epoch, assumption
    FROM unnest(ARRAY[regexp_replace(regexp_replace(layout::text, ' epoch=\d+', ''), '^default',
        'instagram'), 'instagram', 'twitter', 'sonyflake', 'js53']) WITH ORDINALITY s (name, n)
    CROSS JOIN LATERAL (SELECT name::@extschema@.id_layout) parsed (l)
    CROSS JOIN idgen_private.dated_row(tbl, col, layout_advice.id / 2) older
    WHERE layout_advice.id <= @extschema@.id_floor(timestamptz 'infinity', l)
    ORDER BY abs(round(extract(epoch FROM made - older.created
        - (@extschema@.id_time(layout_advice.id, l) - @extschema@.id_time(older.id, l))) / 60)), n
    LIMIT 1;

    -- People choose a round epoch, and a row is stamped a moment before it gets its id.
    epoch := date_trunc('minute', epoch + interval '5 seconds');
    RETURN 'No preset fits them.' || CASE WHEN epoch >= 'epoch' THEN format(
        ' If that id %s%s, their epoch is about %s. Pass the exact one, as in layout => %L.',
        coalesce('dates from ' || created, 'is new'), assumption, epoch,
        split || to_char(epoch, '" epoch="YYYY-MM-DD"T"HH24:MI"Z"')) ELSE '' END;
END
$$;
COMMENT ON FUNCTION idgen_private.layout_advice(regclass, name, bigint, @extschema@.id_layout)
    IS 'a hint at the layout that a column''s greatest id comes from';

CREATE OR REPLACE FUNCTION idgen_private.convert_horizon(tbl regclass, col name,
        layout @extschema@.id_layout, new_id bigint)
    RETURNS timestamptz LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label constant text := format('column %I of table %s', col, tbl);
    newest bigint;
    made timestamptz;     -- its time in the layout, or null if the layout has no such id
    created timestamptz;  -- its row's time, if that is known
    soon timestamptz;
    lately timestamptz;
    otherwise text;       -- the rest of the hint, if the ids do not fit
BEGIN
    -- No value of a narrow column matters, unless the layout has only just begun. Finding the
    -- greatest could take a scan, while the table is locked.
    IF new_id <= 2147483647 OR attlen = 8 FROM pg_attribute WHERE (attrelid, attname) = (tbl, col)
    THEN
        EXECUTE format('SELECT max(%I) FROM %s', col, tbl) INTO newest;
    END IF;
    -- A sequence remembers ids whose rows are gone, are in another table, or are yet to come.
    SELECT greatest(newest, max(pg_sequence_last_value(seq))) INTO newest
    FROM idgen_private.convert_sequences(tbl, col)
    WHERE has_sequence_privilege(seq, 'SELECT, USAGE');
    IF newest IS NULL OR newest < 0 THEN
        RETURN NULL;
    END IF;

    soon := clock_timestamp() + interval '1 minute';
    lately := clock_timestamp() - interval '7 days';
    IF newest > 2147483647 THEN
        created := (idgen_private.dated_row(tbl, col, newest)).created;
    END IF;
    IF newest <= @extschema@.id_floor(timestamptz 'infinity', layout) THEN
        made := @extschema@.id_time(newest, layout);
    END IF;

    IF made IS NULL THEN
        otherwise := '';
    ELSIF made > greatest(soon, @extschema@.idgen_horizon()) THEN
        otherwise := ' If a wrong clock made them, first use idgen_advance_to().';
    ELSIF made < lately
        AND @extschema@.id_time(newest, idgen_private.likeliest_preset(newest, soon)) >= lately
        AND (made - created BETWEEN '-1 day' AND '1 day') IS NOT TRUE
    THEN
        -- Another layout's ids can also be behind, which shows only if a preset finds them fresh.
        otherwise := ' To change layouts on purpose, set the default with ALTER TABLE.';
    END IF;
    IF otherwise IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('ids in %s do not fit layout "%s"', label, layout),
            DETAIL = format('The greatest, %s, %s.', newest,
                coalesce('would date from ' || made, 'is beyond its end')),
            HINT = idgen_private.layout_advice(tbl, col, newest, layout) || otherwise;
    END IF;

    -- No sequence gets as far as a day's worth of ids, so these came from a generator.
    IF made > @extschema@.id_time(bigint '0', layout) + interval '1 day'
        AND coalesce(made - created NOT BETWEEN '-1 day' AND '1 day', made < lately)
    THEN
        RAISE WARNING 'ids in % may not be in layout "%"', label, layout USING
            DETAIL = format('The greatest, %s, would date from %s. New ids will exceed it, but if '
                'that time is wrong, all old ids will decode wrongly.', newest, made),
            HINT = idgen_private.layout_advice(tbl, col, newest, layout);
    END IF;

    IF new_id > newest THEN
        RETURN NULL;
    ELSIF NOT has_function_privilege('@extschema@.idgen_advance_to(timestamptz, boolean)',
            'EXECUTE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to advance the horizon to %s', made),
            DETAIL = format('The greatest id in %s has that time.', label),
            HINT = 'Try again after that time, or as the owner of the database.';
    END IF;
    RETURN made;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_horizon(regclass, name, @extschema@.id_layout, bigint)
    IS 'the time that the horizon must reach for new ids to exceed a column''s';

CREATE FUNCTION idgen_private.require_own_shard(shard integer) RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_require_own_shard' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.require_own_shard(integer)
    IS 'the error that next_shard_id would raise for a shard that is not this database''s';

CREATE FUNCTION idgen_private.convert_advance(linked idgen_private.linked_column[], shard integer,
        layout @extschema@.id_layout, dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO'
AS $$
DECLARE
    in_citus constant boolean := idgen_private.converts_in_citus(linked);
    number constant integer :=
        coalesce(nullif(shard, -1), idgen_private.require_node_shard(layout));
    new_id bigint := @extschema@.make_id(clock_timestamp(), number, 0, layout);
    horizon timestamptz;
BEGIN
    -- A real run takes a real id, since no later id can be less than that, whatever the clock does.
    IF dry_run THEN
        PERFORM idgen_private.require_own_shard(number);
    ELSE
        new_id := CASE shard WHEN -1 THEN @extschema@.next_node_id(layout)
            ELSE @extschema@.next_shard_id(shard, layout) END;
    END IF;
    -- The other Citus nodes have clocks of their own, which may be somewhat behind.
    IF in_citus THEN
        new_id := @extschema@.id_floor(clock_timestamp() - interval '1 minute', layout);
    END IF;

    SELECT max(idgen_private.convert_horizon(rel, name, layout, new_id)) INTO horizon
    FROM unnest(linked) WHERE is_key;
    RETURN QUERY SELECT CASE WHEN in_citus
        THEN format('SELECT idgen_private.advance_citus_nodes(timestamptz %L)', horizon)
        ELSE format('SELECT %s(timestamptz %L, false)', '@extschema@.idgen_advance_to', horizon) END
    WHERE horizon IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_advance(idgen_private.linked_column[], integer,
        @extschema@.id_layout, boolean)
    IS 'the statement, if one is needed, that makes new ids exceed the old';

CREATE FUNCTION idgen_private.convert_relations(linked idgen_private.linked_column[])
    RETURNS regclass[] LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH widened AS (
        SELECT * FROM unnest(linked) WHERE narrow
    ), relations (rel, rank) AS (
        SELECT rel, CASE WHEN object = rel THEN -step ELSE 1 END
        FROM idgen_private.convert_dependents(linked) WHERE fate = 'remade'
        UNION SELECT rel, 0 FROM unnest(linked) WHERE is_key
        UNION SELECT rel, 1 FROM widened WHERE parents = 0
        UNION SELECT conrelid, 1 FROM widened JOIN pg_constraint ON confrelid = rel
            WHERE num = ANY (confkey) AND conparentid = 0
        UNION SELECT confrelid, 1 FROM widened JOIN pg_constraint ON conrelid = rel
            WHERE num = ANY (conkey) AND conparentid = 0 AND contype = 'f'
        UNION SELECT seq, 2 FROM unnest(linked), idgen_private.convert_sequences(rel, name)
            WHERE link <> 'n' AND parents = 0 AND NOT idgen_private.citus_holds_sequence(seq, rel)
                AND (narrow OR is_key)
    )
    SELECT ARRAY(SELECT rel FROM relations JOIN pg_class c ON c.oid = rel
        WHERE NOT pg_is_other_temp_schema(relnamespace) AND CASE WHEN relkind IN ('r', 'p')
            THEN has_table_privilege(rel, 'UPDATE, DELETE, TRUNCATE')
            ELSE pg_has_role(relowner, 'USAGE') END
        GROUP BY rel ORDER BY min(rank), rel::text COLLATE "C")
$$;
COMMENT ON FUNCTION idgen_private.convert_relations(idgen_private.linked_column[])
    IS 'the tables, views and sequences that a conversion must lock';

CREATE FUNCTION idgen_private.try_to_lock(relations regclass[], patience_ms integer,
        command text DEFAULT 'LOCK TABLE %s')
    RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    own_timeout constant text := current_setting('lock_timeout');
    awaited regclass;
    statement text;
BEGIN
    -- LOCK on a view would lock all that it reads. Giving it to its owner locks the view alone.
    FOR awaited, statement IN
        SELECT rel, CASE WHEN relkind IN ('r', 'p') THEN format(command, rel)
            ELSE format('ALTER TABLE %s OWNER TO %s', rel, relowner::regrole) END
        FROM unnest(relations) WITH ORDINALITY r (rel, n) JOIN pg_class c ON c.oid = rel ORDER BY n
    LOOP
        EXECUTE statement;
        PERFORM set_config('lock_timeout', patience_ms::text, true);
    END LOOP;
    PERFORM set_config('lock_timeout', own_timeout, true);
    RETURN NULL;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    RETURN awaited;
END
$$;
COMMENT ON FUNCTION idgen_private.try_to_lock(regclass[], integer, text)
    IS 'lock all these relations and return null, or lock none and return the one that was busy';

CREATE OR REPLACE FUNCTION idgen_private.convert_lock(tables regclass[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    patience_ms integer := 100;
    busy regclass;
BEGIN
    LOOP
        busy := idgen_private.try_to_lock(tables, patience_ms);
        EXIT WHEN busy IS NULL;
        IF busy = tables[1] OR patience_ms > 60000 THEN
            RAISE lock_not_available USING MESSAGE = format('could not obtain a lock on %s', busy),
                HINT = 'Look for a long transaction in pg_stat_activity, or raise lock_timeout.';
        END IF;
        tables := busy || array_remove(tables, busy);
        patience_ms := patience_ms * 2;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_lock(regclass[])
    IS 'lock these relations without a deadlock';

CREATE FUNCTION idgen_private.hasten_deadlock_check() RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT set_config('deadlock_timeout', '5ms', true)
$$;
COMMENT ON FUNCTION idgen_private.hasten_deadlock_check()
    IS 'have this transaction look for a deadlock soon after it begins to wait for a lock';

CREATE FUNCTION idgen_private.convert_before(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT idgen_private.define_drop(class, object)
    FROM idgen_private.convert_dependents(linked) WHERE fate = 'remade'
    ORDER BY step DESC, label COLLATE "C";

    -- From 17 on, partitions share their parent's identity, and have no sequence of their own.
    RETURN QUERY SELECT format('ALTER TABLE %s ALTER %I DROP IDENTITY', refobjid::regclass, name)
    FROM unnest(linked), idgen_private.convert_sequences(rel, name)
    JOIN pg_depend ON (classid, objid, deptype) = ('pg_class'::regclass, seq, link)
    WHERE is_key AND link = 'i' ORDER BY refobjid::regclass::text COLLATE "C";

    -- The sequence stays, as others may use it. If the column still owned it, tools that reset
    -- sequences would set it to the greatest id. Citus refuses this, so there it stays owned.
    RETURN QUERY SELECT format('ALTER SEQUENCE %s OWNED BY NONE', seq)
    FROM unnest(linked), idgen_private.convert_sequences(rel, name)
    WHERE is_key AND link = 'a' AND NOT idgen_private.citus_holds_sequence(seq, rel)
    ORDER BY seq::text COLLATE "C";
END
$$;
COMMENT ON FUNCTION idgen_private.convert_before(idgen_private.linked_column[])
    IS 'the statements that clear the way for a conversion';

CREATE FUNCTION idgen_private.convert_default(shard integer, layout @extschema@.id_layout)
    RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s(%s)',
        CASE shard WHEN -1 THEN '@extschema@.next_node_id' ELSE '@extschema@.next_shard_id' END,
        concat_ws(', ', nullif(shard, -1), CASE WHEN layout::text <> 'default'
            THEN format('%L::%s', layout, pg_typeof(layout)) END))
$$;
COMMENT ON FUNCTION idgen_private.convert_default(integer, @extschema@.id_layout)
    IS 'a key''s new default, as pg_get_expr() would print it';

CREATE FUNCTION idgen_private.convert_after(linked idgen_private.linked_column[], shard integer,
        layout @extschema@.id_layout)
    RETURNS SETOF text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT format('ALTER TABLE %s ALTER %I SET DEFAULT %s', rel, name,
        idgen_private.convert_default(shard, layout))
    FROM unnest(linked) WHERE is_key;

    RETURN QUERY SELECT statement
    FROM idgen_private.convert_dependents(linked),
        idgen_private.define(class, object) WITH ORDINALITY d (statement, n)
    WHERE fate = 'remade' ORDER BY step, label COLLATE "C", n;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_after(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'the statements that set the new defaults, and make again what was dropped';

CREATE FUNCTION idgen_private.convert_refills(linked idgen_private.linked_column[])
    RETURNS SETOF regclass LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT rel FROM idgen_private.convert_dependents(linked) JOIN pg_class c ON c.oid = rel
    WHERE kind = 'materialized view' AND relispopulated ORDER BY step, label COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.convert_refills(idgen_private.linked_column[])
    IS 'the materialized views that a conversion must fill again, in order';

CREATE FUNCTION idgen_private.convert_obstacles(linked idgen_private.linked_column[], shard integer,
        layout @extschema@.id_layout)
    RETURNS text[] LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(SELECT idgen_private.convert_column_obstacles(linked)
        UNION SELECT idgen_private.convert_dependent_obstacles(linked)
        UNION SELECT idgen_private.convert_citus_obstacles(linked, layout)
        UNION SELECT idgen_private.convert_rejections(linked, @extschema@.make_id(clock_timestamp(),
            coalesce(nullif(shard, -1), idgen_private.require_node_shard(layout)), 0, layout)))
$$;
COMMENT ON FUNCTION idgen_private.convert_obstacles(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'what the catalogs show would stop either way to convert';

CREATE FUNCTION idgen_private.rewrite_obstacles(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- PostgreSQL 18 gives the child its parent's constraint, and then fails to add the child's own.
    SELECT format('ALTER TYPE cannot keep %s, which repeats one of its parent',
        pg_describe_object(c.tableoid, c.oid, 0))
    FROM unnest(linked)
    JOIN pg_constraint c ON (conrelid, contype, conkey) = (rel, 'n', ARRAY[num])
    WHERE narrow AND conislocal AND coninhcount > 0 AND NOT EXISTS (SELECT FROM pg_inherits
        JOIN pg_constraint p ON (p.conrelid, p.conname) = (inhparent, c.conname)
        WHERE inhrelid = rel)
    UNION
    SELECT format('ALTER TYPE cannot rebuild index %s, on which %s depends', conindid::regclass,
        pg_describe_object(c.tableoid, c.oid, 0))
    FROM pg_constraint c
    WHERE oid IN (SELECT idgen_private.online_foreign_keys(linked)) AND NOT EXISTS (
        SELECT FROM unnest(linked) WHERE narrow
            AND ((rel = conrelid AND num = ANY (conkey))
                OR (rel = confrelid AND num = ANY (confkey))))
    UNION
    SELECT format('"idgenctl convert" has begun to convert table %s', rel)
    FROM unnest(linked) JOIN idgen_private.online_unfinished() USING (rel) WHERE narrow
$$;
COMMENT ON FUNCTION idgen_private.rewrite_obstacles(idgen_private.linked_column[])
    IS 'what would stop only the conversion in one transaction';

CREATE FUNCTION idgen_private.rewrite_statements(linked idgen_private.linked_column[],
        shard integer, layout @extschema@.id_layout)
    RETURNS TABLE (statement text, rewrites_table boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    widened regclass[];
    changes text[];
BEGIN
    -- One statement, and so one rewrite, for each table. It reaches the children by itself.
    SELECT array_agg(rel ORDER BY n), array_agg(change ORDER BY n) INTO widened, changes
    FROM (SELECT rel, string_agg(format('ALTER %I TYPE bigint', name), ', ' ORDER BY num) change,
            row_number() OVER (ORDER BY bool_or(is_key) DESC, rel::text COLLATE "C") n
        FROM unnest(linked) WHERE narrow AND parents = 0 GROUP BY rel) tables;

    RETURN QUERY SELECT format('LOCK TABLE %s', string_agg(rel::text, ', ' ORDER BY n)), false
    FROM unnest(idgen_private.convert_relations(linked)) WITH ORDINALITY r (rel, n)
    JOIN pg_class c ON c.oid = rel AND relkind IN ('r', 'p') HAVING count(*) > 0;

    RETURN QUERY SELECT idgen_private.convert_before(linked), false;
    RETURN QUERY SELECT format('ALTER TABLE %s %s', unnest(widened), unnest(changes)), true;
    RETURN QUERY SELECT idgen_private.convert_after(linked, shard, layout), false;

    -- A change of type discards the column's statistics, and does not prompt autovacuum. Citus
    -- refuses ANALYZE once the transaction has touched a Citus shard on the coordinator.
    RETURN QUERY SELECT format('ANALYZE %s', rel), false FROM unnest(widened) rel
    WHERE rel NOT IN (SELECT c.rel FROM idgen_private.citus_tables() c);

    RETURN QUERY SELECT format('REFRESH MATERIALIZED VIEW %s', view), true
    FROM idgen_private.convert_refills(linked) view;
END
$$;
COMMENT ON FUNCTION idgen_private.rewrite_statements(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'the statements of a conversion in one transaction';

CREATE OR REPLACE FUNCTION @extschema@.idgen_convert_column(tbl regclass, col name, shard integer DEFAULT -1,
        layout @extschema@.id_layout DEFAULT 'default', dry_run boolean DEFAULT false)
    RETURNS TABLE (statement text, rewrites_table boolean)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET jit = off
    SET IntervalStyle = 'postgres' SET extra_float_digits = 3 SET default_tablespace = ''
    SET standard_conforming_strings = on
AS $$
DECLARE
    linked idgen_private.linked_column[];
    advance text;
BEGIN
    PERFORM idgen_private.require('tbl', tbl), idgen_private.require('col', col),
        idgen_private.require('shard', shard), idgen_private.require('layout', layout),
        idgen_private.require('dry_run', dry_run);
    PERFORM @extschema@.make_id(clock_timestamp(),
        coalesce(nullif(shard, -1), idgen_private.require_node_shard(layout)), 0, layout);
    linked := idgen_private.convert_linked(ARRAY[tbl], ARRAY[col], 1);
    IF shard <> -1 AND idgen_private.converts_in_citus(linked) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot give Citus table %s the fixed shard %s', tbl, shard),
            DETAIL = 'Every Citus node would issue ids for that shard, and they would repeat.',
            HINT = 'Leave the shard out, so that the default becomes next_node_id().';
    END IF;
    IF NOT dry_run
        AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable')
    THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('cannot convert a column at isolation level %s',
                current_setting('transaction_isolation')),
            DETAIL = 'The transaction''s snapshot could miss the greatest id.',
            HINT = 'Use BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;

    PERFORM idgen_private.convert_refuse(linked,
        idgen_private.convert_obstacles(linked, shard, layout)
        || ARRAY(SELECT idgen_private.rewrite_obstacles(linked)));
    -- ALTER TYPE finds its own faults at once. Those of a view would show only after the rewrite.
    IF dry_run OR 'remade' IN (SELECT fate FROM idgen_private.convert_dependents(linked)) THEN
        PERFORM idgen_private.convert_refuse(linked,
            ARRAY(SELECT idgen_private.convert_rehearse(linked)
                UNION ALL SELECT idgen_private.convert_row_obstacles(linked, false)));
    END IF;
    PERFORM idgen_private.convert_warn(linked);

    -- Each query after the lock has a new snapshot, and so sees every old id and the final schema.
    IF NOT dry_run THEN
        PERFORM idgen_private.convert_lock(idgen_private.convert_relations(linked));
        linked := idgen_private.convert_linked(ARRAY[tbl], ARRAY[col], 1);
        PERFORM idgen_private.convert_refuse(linked,
            idgen_private.convert_obstacles(linked, shard, layout)
            || ARRAY(SELECT idgen_private.rewrite_obstacles(linked)));
    END IF;
    advance := idgen_private.convert_advance(linked, shard, layout, dry_run);

    FOR statement, rewrites_table IN
        SELECT * FROM idgen_private.rewrite_statements(linked, shard, layout)
        UNION ALL SELECT advance, false WHERE advance IS NOT NULL
    LOOP
        IF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_convert_column(regclass, name, integer,
        @extschema@.id_layout, boolean)
    IS 'move a column onto the generator, widening it and the columns that refer to it';

CREATE FUNCTION idgen_private.twin_name(name name, identity text) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    RETURN left(name::text, 8) || '_idgen_'::text
        || left(encode(sha256(convert_to(identity, 'UTF8')), 'hex'), 16);
COMMENT ON FUNCTION idgen_private.twin_name(name, text)
    IS 'the name for a column''s or index''s twin';

CREATE FUNCTION idgen_private.is_twin(name name) RETURNS boolean
    LANGUAGE sql IMMUTABLE RETURN name ~ '_idgen_[0-9a-f]{16}'::text;
COMMENT ON FUNCTION idgen_private.is_twin(name) IS 'whether "idgenctl convert" chose this name';

CREATE FUNCTION idgen_private.online_columns(linked idgen_private.linked_column[])
    RETURNS TABLE (rel regclass, num smallint, name name, root regclass, depth integer, twin name,
        is_local boolean, not_null boolean, has_rows boolean)
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE tree (rel, name, root, depth, twin) AS (
        SELECT rel, name, rel, 0, idgen_private.twin_name(name, format('%s.%I', rel, name))
        FROM unnest(linked) WHERE narrow AND parents = 0
        UNION
        SELECT inhrelid, name, root, depth + 1, twin FROM tree JOIN pg_inherits ON inhparent = rel
    )
    SELECT rel, attnum, name, root, depth, twin, attislocal, attnotnull, relkind = 'r'
    FROM tree JOIN pg_attribute ON (attrelid, attname) = (rel, name) JOIN pg_class c ON c.oid = rel
$$;
COMMENT ON FUNCTION idgen_private.online_columns(idgen_private.linked_column[])
    IS 'the columns to be widened, and their twins';

CREATE FUNCTION idgen_private.online_indexes(linked idgen_private.linked_column[])
    RETURNS TABLE (index regclass, rel regclass, depth integer, twin name, built regclass)
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH tables AS (
        SELECT rel, max(depth) AS depth, array_agg(num) AS nums,
            string_agg(twin, ' ' ORDER BY twin) AS twins
        FROM idgen_private.online_columns(linked) GROUP BY rel
    )
    SELECT indexrelid, rel, depth, CASE relkind WHEN 'i' THEN twin END,
        to_regclass(format('%s.%I', relnamespace::regnamespace, twin))
    FROM tables JOIN pg_index ON indrelid = rel JOIN pg_class c ON c.oid = indexrelid
    CROSS JOIN idgen_private.twin_name(relname,
        idgen_private.define_index(indexrelid, relname) || twins) twin
    WHERE NOT idgen_private.is_twin(relname) AND (indkey::smallint[] && nums OR EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid, refclassid, refobjid)
            = (c.tableoid, c.oid, c.tableoid, rel) AND refobjsubid = ANY (nums)))
$$;
COMMENT ON FUNCTION idgen_private.online_indexes(idgen_private.linked_column[])
    IS 'the indexes on the columns to be widened, and their twins';

CREATE FUNCTION idgen_private.online_unfinished()
    RETURNS TABLE (rel regclass, twin name, trigger oid, function regprocedure)
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT tgrelid, proname, t.oid, tgfoid FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
    WHERE tgparentid = 0 AND NOT tgisinternal AND idgen_private.is_twin(proname)
$$;
COMMENT ON FUNCTION idgen_private.online_unfinished() IS 'the twin columns that exist now';

CREATE FUNCTION idgen_private.outside_backfill(owner name) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN CASE WHEN current_setting('idgenctl.backfill', true) = 'on'::text
        THEN NOT pg_has_role(session_user, owner, 'MEMBER') ELSE true END;
COMMENT ON FUNCTION idgen_private.outside_backfill(name)
    IS 'false in the statements with which "idgenctl convert" fills its new columns';

CREATE FUNCTION idgen_private.skip_in_backfill(trigger oid, wanted boolean) RETURNS SETOF text
    LANGUAGE plpgsql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statements constant text[] := ARRAY(SELECT idgen_private.define('pg_trigger', trigger));
    definition text := statements[1];
    pattern constant text := $re$idgen_private\.outside_backfill\('([^']|'')*'::name\)$re$;
    guard text;
    head constant text := substring(definition FROM '^(.*? FOR EACH (?:ROW|STATEMENT) )');
    tail constant text := substr(definition, length(head) + 1);
BEGIN
    IF wanted = (definition ~ pattern) THEN
        RETURN;
    ELSIF wanted THEN
        SELECT format('WHEN (idgen_private.outside_backfill(%L)', pg_get_userbyid(relowner))
        INTO guard FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid WHERE t.oid = trigger;
        definition := head || guard
            || CASE WHEN tail LIKE 'WHEN (%' THEN ' AND ' || substr(tail, 7) ELSE ') ' || tail END;
    ELSE
        definition := regexp_replace(definition, format('WHEN \(%s\) |%1$s AND ', pattern), '');
    END IF;
    RETURN QUERY SELECT unnest(
        ARRAY[idgen_private.define_drop('pg_trigger', trigger), definition] || statements[2:]);
END
$$;
COMMENT ON FUNCTION idgen_private.skip_in_backfill(oid, boolean)
    IS 'the statements that add outside_backfill to a trigger''s condition, or take it out';

CREATE FUNCTION idgen_private.online_prepare(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- Triggers fire in order of name, and a twin must get the value that the last one leaves.
    last_initial constant text := chr(greatest(125, max(ascii(tgname))) + 1)
        FROM unnest(linked) JOIN pg_trigger ON tgrelid = rel
        WHERE NOT idgen_private.is_twin(tgname);
BEGIN
    -- A child that declares the column itself gets its twin first, and so keeps it as its own.
    RETURN QUERY SELECT format('ALTER TABLE %s ADD %I bigint', rel, twin)
    FROM idgen_private.online_columns(linked)
    WHERE is_local AND NOT EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (rel, twin))
    ORDER BY depth DESC, rel, num;

    -- OR REPLACE would leave a function of this name to whoever had made it first.
    RETURN QUERY SELECT format('CREATE FUNCTION %s.%I() RETURNS trigger LANGUAGE plpgsql AS %L',
        relnamespace::regnamespace, twin,
        format('BEGIN NEW.%I := NEW.%I; RETURN NEW; END', twin, name))
    FROM idgen_private.online_columns(linked) JOIN pg_class c ON c.oid = rel
    WHERE depth = 0
        AND (rel, twin) NOT IN (SELECT rel, twin FROM idgen_private.online_unfinished());

    -- Partitions copy their parent's trigger. ALWAYS covers sessions that act as replicas.
    RETURN QUERY SELECT unnest(ARRAY[
        format('CREATE TRIGGER %I BEFORE INSERT OR UPDATE ON %s FOR EACH ROW '
            'WHEN (NEW.%I IS DISTINCT FROM NEW.%I) EXECUTE FUNCTION %s()',
            last_initial || twin, rel, twin, name, function),
        format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', rel, last_initial || twin)])
    FROM idgen_private.online_columns(linked)
    JOIN pg_class c ON c.oid = rel JOIN pg_class r ON r.oid = root
    CROSS JOIN format('%s.%I', r.relnamespace::regnamespace, twin) function
    WHERE (depth = 0 OR NOT c.relispartition)
        AND (rel, twin) NOT IN (SELECT rel, twin FROM idgen_private.online_unfinished());

    -- Once valid, these prove that the twin is complete, and spare SET NOT NULL its scan.
    RETURN QUERY
    SELECT format('ALTER TABLE %s ADD CONSTRAINT %I CHECK (%I %s) NO INHERIT NOT VALID',
        rel, proof, twin, condition)
    FROM idgen_private.online_columns(linked) CROSS JOIN LATERAL (
        SELECT twin::text, format('IS NOT DISTINCT FROM %I', name)
        UNION ALL SELECT twin || '_set', 'IS NOT NULL' WHERE not_null) proofs (proof, condition)
    WHERE has_rows
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE (conrelid, conname) = (rel, proof));

    RETURN QUERY SELECT idgen_private.skip_in_backfill(oid, true) FROM pg_trigger
    WHERE tgrelid IN (SELECT rel FROM unnest(linked) WHERE narrow) AND tgtype & 16 <> 0  -- UPDATE
        AND tgparentid = 0 AND NOT tgisinternal AND NOT idgen_private.is_twin(tgname);
END
$$;
COMMENT ON FUNCTION idgen_private.online_prepare(idgen_private.linked_column[])
    IS 'the statements that add the twin columns';

CREATE FUNCTION idgen_private.online_builds(linked idgen_private.linked_column[])
    RETURNS TABLE (original regclass, invalid_twin regclass, statement text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    indexes regclass[];
    twins name[];
    leftovers regclass[];
    rename text;
BEGIN
    SELECT array_agg(index), array_agg(twin), array_agg(built) INTO indexes, twins, leftovers
    FROM idgen_private.online_indexes(linked) LEFT JOIN pg_index ON indexrelid = built
    WHERE twin IS NOT NULL AND indisvalid IS NOT TRUE;

    FOR rename IN
        SELECT format('ALTER TABLE %s RENAME %I TO %I; ALTER TABLE %1$s RENAME %4$I TO %2$I',
            rel, twin, twin || '_', name)
        FROM idgen_private.online_columns(linked) WHERE depth = 0
    LOOP
        EXECUTE rename;
    END LOOP;
    RETURN QUERY SELECT index, leftover,
        idgen_private.define_index(index, format('CONCURRENTLY %I', twin))
    FROM unnest(indexes, twins, leftovers) i (index, twin, leftover)
    ORDER BY index::text COLLATE "C";
    RAISE transaction_rollback;
EXCEPTION WHEN transaction_rollback THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idgen_private.online_builds(idgen_private.linked_column[])
    IS 'the statements that build the missing twin indexes; the caller must have locked the tables';

CREATE FUNCTION idgen_private.online_fills(linked idgen_private.linked_column[])
    RETURNS TABLE (rel regclass, before text, batch text, after text, validation text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT rel, before, batch, after, validation
    FROM (SELECT rel, format('UPDATE ONLY %s SET %s WHERE ctid >= $1 AND ctid < $2 AND (%s)', rel,
            string_agg(format('%I = %I', twin, name), ', '),
            string_agg(format('%I IS DISTINCT FROM %I', twin, name), ' OR ')) AS batch
        FROM idgen_private.online_columns(linked) WHERE has_rows GROUP BY rel) tables
    CROSS JOIN LATERAL (
        SELECT 'ALTER TABLE ' || rel || ' '
            || string_agg(format('VALIDATE CONSTRAINT %I', conname), ', ') AS validation
        FROM pg_constraint
        WHERE conrelid = rel AND idgen_private.is_twin(conname) AND NOT convalidated) proofs
    CROSS JOIN LATERAL (
        SELECT string_agg(format('ALTER TABLE %s DISABLE RULE %I', rel, rulename), '; ') AS before,
            string_agg(format('ALTER TABLE %s ENABLE %s RULE %I', rel,
                CASE ev_enabled WHEN 'A' THEN 'ALWAYS' END, rulename), '; ') AS after
        FROM pg_rewrite WHERE (ev_class, ev_type) = (rel, '2') AND ev_enabled IN ('O', 'A')) rules
    WHERE validation IS NOT NULL ORDER BY rel::text COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.online_fills(idgen_private.linked_column[])
    IS 'how to fill the twin columns that are not yet known to be complete';

CREATE FUNCTION idgen_private.online_release() RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.skip_in_backfill(oid, false) FROM pg_trigger
    WHERE tgparentid = 0 AND tgqual IS NOT NULL AND tgrelid IN (
        SELECT idgen_private.convert_family(rel) FROM idgen_private.online_unfinished())
    UNION ALL
    SELECT idgen_private.define_drop('pg_trigger', trigger) FROM idgen_private.online_unfinished()
    UNION ALL
    SELECT DISTINCT format('DROP FUNCTION %s', function) FROM idgen_private.online_unfinished()
$$;
COMMENT ON FUNCTION idgen_private.online_release()
    IS 'the statements that leave the triggers as they were before the twins were added';

CREATE FUNCTION idgen_private.online_abort() RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.online_release()
    UNION ALL
    (SELECT format('ALTER TABLE %s DROP %I', rel, twin)
    FROM idgen_private.online_unfinished() JOIN pg_attribute ON (attrelid, attname) = (rel, twin)
    WHERE attislocal ORDER BY (SELECT count(*) FROM idgen_private.convert_family(rel)) DESC)
$$;
COMMENT ON FUNCTION idgen_private.online_abort() IS 'the statements that remove all twins';

CREATE FUNCTION idgen_private.pending_prefix() RETURNS text
    LANGUAGE sql IMMUTABLE RETURN 'idgenctl convert has yet to finish this: '::text;
COMMENT ON FUNCTION idgen_private.pending_prefix()
    IS 'how the comment on an unfinished object begins';

CREATE FUNCTION idgen_private.mark_pending(class regclass, object oid, notes jsonb DEFAULT '{}')
    RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('COMMENT ON %s %s IS %L', upper(replace(type, 'table ', '') COLLATE "C"),
        identity, idgen_private.pending_prefix() || (notes || jsonb_build_object('comment',
            (SELECT description FROM pg_description
                WHERE (classoid, objoid, objsubid) = (class, object, 0))))::text)
    FROM pg_identify_object(class, object, 0)
$$;
COMMENT ON FUNCTION idgen_private.mark_pending(regclass, oid, jsonb)
    IS 'the statement that marks a constraint or materialized view as unfinished';

CREATE FUNCTION idgen_private.online_foreign_keys(linked idgen_private.linked_column[])
    RETURNS SETOF oid LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT oid FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
        AND (conindid IN (SELECT index FROM idgen_private.online_indexes(linked))
            OR EXISTS (SELECT FROM unnest(linked)
                WHERE narrow AND rel = conrelid AND num = ANY (conkey)))
    ORDER BY conrelid::regclass::text COLLATE "C", conname
$$;
COMMENT ON FUNCTION idgen_private.online_foreign_keys(idgen_private.linked_column[])
    IS 'the foreign keys that the swap must make again';

CREATE FUNCTION idgen_private.define_unvalidated(target oid) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE top AS (
        SELECT k.*, relname FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
        WHERE k.oid = target
    ), copies AS (
        SELECT oid, conrelid, conname FROM top
        UNION ALL
        SELECT k.oid, k.conrelid, k.conname FROM copies, pg_constraint k, top
        WHERE k.conparentid = copies.oid AND k.confrelid = top.confrelid AND top.convalidated
    ), leaves AS (
        SELECT copies.* FROM copies JOIN pg_class c ON c.oid = conrelid, top
        WHERE relkind = 'r' OR contype = 'c'
    )
    SELECT unnest(ARRAY[
        format('ALTER TABLE %s ADD CONSTRAINT %I %s NOT VALID', l.conrelid::regclass, l.conname,
            pg_get_constraintdef(l.oid)),
        idgen_private.mark_pending('pg_constraint', l.oid, CASE WHEN l.oid = target THEN '{}'
            ELSE jsonb_build_object('parent', top.conrelid::regclass::text, 'name', top.conname,
                'parent_comment', obj_description(target, 'pg_constraint')) END)])
    FROM leaves l, top WHERE convalidated
    UNION ALL
    SELECT unnest(format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname,
            pg_get_constraintdef(oid))
        || ARRAY(SELECT idgen_private.define_comment('pg_constraint', oid)))
    FROM top WHERE NOT convalidated OR NOT EXISTS (TABLE leaves)
$$;
COMMENT ON FUNCTION idgen_private.define_unvalidated(oid)
    IS 'the statements that add a check or a foreign key without reading a row';

CREATE FUNCTION idgen_private.swap_columns(linked idgen_private.linked_column[]) RETURNS SETOF text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- A sequence would be dropped with the column that owns it. A key's has been set free already.
    RETURN QUERY SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', seqrelid::regclass, rel, twin)
    FROM idgen_private.online_columns(linked)
    JOIN pg_depend ON (classid, refclassid, refobjid, refobjsubid)
        = ('pg_class'::regclass, 'pg_class'::regclass, rel, num)
    JOIN pg_sequence ON seqrelid = objid
    WHERE (root, name) NOT IN (SELECT rel, name FROM unnest(linked) WHERE is_key);

    RETURN QUERY SELECT format('ALTER TABLE %s DROP %I', rel, name)
    FROM idgen_private.online_columns(linked) WHERE is_local ORDER BY depth, rel, num;
    RETURN QUERY SELECT format('ALTER TABLE %s RENAME %I TO %I', rel, twin, name)
    FROM idgen_private.online_columns(linked) WHERE depth = 0 ORDER BY rel, num;

    -- From 18 on, NOT NULL is a constraint with a name. Children come first, to keep their own.
    RETURN QUERY SELECT CASE WHEN k.oid IS NULL
        THEN format('ALTER TABLE ONLY %s ALTER %I SET NOT NULL', rel, name)
        ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s', rel, conname,
            pg_get_constraintdef(k.oid)) END
    FROM idgen_private.online_columns(linked) JOIN pg_class c ON c.oid = rel
    LEFT JOIN pg_constraint k ON (conrelid, contype, conkey) = (rel, 'n', ARRAY[num])
    WHERE not_null AND (conislocal IS NOT false OR relispartition) ORDER BY depth DESC, rel, num;
    RETURN QUERY SELECT format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I', rel, twin || '_set')
    FROM idgen_private.online_columns(linked) WHERE has_rows;

    RETURN QUERY SELECT idgen_private.define_column(rel, num)
    FROM idgen_private.online_columns(linked);
END
$$;
COMMENT ON FUNCTION idgen_private.swap_columns(idgen_private.linked_column[])
    IS 'the statements that replace the old columns with their twins';

CREATE FUNCTION idgen_private.swap_indexes(linked idgen_private.linked_column[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH indexes AS (
        SELECT * FROM idgen_private.online_indexes(linked)
    ), statements (step, depth, index, n, statement) AS (
        -- The original of such a twin was changed or dropped along the way.
        SELECT 0, 0, c.oid::regclass, 0, format('DROP INDEX IF EXISTS %s', c.oid::regclass)
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid
        WHERE indrelid IN (SELECT rel FROM unnest(linked)) AND idgen_private.is_twin(relname)
            AND NOT EXISTS (SELECT FROM indexes WHERE built = c.oid)
        UNION ALL
        SELECT 1, depth, index, n, statement
        FROM indexes JOIN pg_class c ON c.oid = index
        LEFT JOIN pg_constraint k ON conindid = index AND contype IN ('p', 'u')
        CROSS JOIN unnest(CASE
            WHEN twin IS NULL AND k.oid IS NULL
                THEN idgen_private.define_index(index, quote_ident(relname))
            WHEN twin IS NULL THEN format('ALTER TABLE ONLY %s ADD CONSTRAINT %I %s%s%s', rel,
                conname, pg_get_constraintdef(k.oid),
                ' WITH (' || array_to_string(reloptions, ', ') || ')',
                (SELECT ' USING INDEX TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace
                    WHERE oid = reltablespace))
            WHEN k.oid IS NULL THEN format('ALTER INDEX %s.%I RENAME TO %I',
                relnamespace::regnamespace, twin, relname)
            ELSE format('ALTER TABLE ONLY %s ADD CONSTRAINT %I %s USING INDEX %I', rel, conname,
                CASE contype WHEN 'p' THEN 'PRIMARY KEY' ELSE 'UNIQUE' END, twin) END
            || ARRAY(
                SELECT format('ALTER TABLE %s RENAME %I TO %I', index, t.twin, t.name)
                FROM idgen_private.online_columns(linked) t JOIN pg_index ON indexrelid = index
                WHERE t.rel = indrelid AND num = ANY (indkey) AND indexes.twin IS NOT NULL
                UNION ALL SELECT idgen_private.define_index_settings(index)
                UNION ALL SELECT idgen_private.define_comment('pg_constraint', k.oid))
        ) WITH ORDINALITY s (statement, n)
        UNION ALL
        SELECT 2, depth, index, 0,
            format('ALTER INDEX %s ATTACH PARTITION %s', inhparent::regclass, index)
        FROM indexes JOIN pg_inherits ON inhrelid = index
    )
    SELECT statement FROM statements ORDER BY step, depth DESC, index::text COLLATE "C", n
$$;
COMMENT ON FUNCTION idgen_private.swap_indexes(idgen_private.linked_column[])
    IS 'the statements that give the twin indexes their originals'' names and uses';

CREATE FUNCTION idgen_private.online_swap(linked idgen_private.linked_column[], shard integer,
        layout @extschema@.id_layout)
    RETURNS SETOF text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    foreign_keys constant oid[] := ARRAY(SELECT idgen_private.online_foreign_keys(linked));
BEGIN
    RETURN QUERY SELECT idgen_private.convert_before(linked);
    RETURN QUERY SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
    FROM pg_constraint WHERE oid = ANY (foreign_keys) ORDER BY array_position(foreign_keys, oid);
    RETURN QUERY SELECT idgen_private.swap_columns(linked);
    RETURN QUERY SELECT idgen_private.swap_indexes(linked);

    RETURN QUERY WITH constraints AS (
        SELECT k.oid, contype, conislocal, max(depth) AS depth
        FROM idgen_private.online_columns(linked)
        JOIN pg_constraint k ON conrelid = rel AND num = ANY (conkey)
        WHERE contype IN ('c', 'n') AND NOT idgen_private.is_twin(conname) GROUP BY 1, 2, 3
    )
    (SELECT idgen_private.define_unvalidated(oid) FROM constraints
    WHERE contype = 'c' AND conislocal ORDER BY depth DESC, oid)
    UNION ALL
    SELECT idgen_private.define_comment('pg_constraint', oid) FROM constraints
    WHERE contype = 'n' OR NOT conislocal;
    RETURN QUERY SELECT idgen_private.define_unvalidated(unnest(foreign_keys));

    RETURN QUERY SELECT idgen_private.define_statistics(object)
    FROM idgen_private.convert_dependents(linked)
    WHERE kind = 'statistics object' AND rel IN (SELECT rel FROM unnest(linked));
    RETURN QUERY SELECT idgen_private.convert_after(linked, shard, layout);
    RETURN QUERY SELECT idgen_private.mark_pending('pg_class', view)
    FROM idgen_private.convert_refills(linked) view;
END
$$;
COMMENT ON FUNCTION idgen_private.online_swap(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'the statements that end an online conversion';

CREATE FUNCTION idgen_private.online_pending(linked idgen_private.linked_column[])
    RETURNS TABLE (label text, is_view boolean, statements text, locks regclass[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH marked AS MATERIALIZED (
        SELECT classoid, objoid, substr(description, length(prefix) + 1)::jsonb AS notes
        FROM pg_description, idgen_private.pending_prefix() prefix
        WHERE objoid >= 16384 AND starts_with(description, prefix)
    ), constraints AS (
        SELECT k.oid, conname, convalidated, conrelid::regclass AS rel,
            confrelid::regclass AS other, notes, parent,
            format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, conrelid::regclass,
                notes ->> 'comment') AS unmark
        FROM marked JOIN pg_constraint k ON (k.tableoid, k.oid) = (classoid, objoid)
        JOIN pg_class c ON c.oid = conrelid AND pg_has_role(relowner, 'USAGE')
        LEFT JOIN pg_partition_ancestors(conrelid) parent ON parent::text = notes ->> 'parent'
        WHERE contype = 'f' OR linked IS NULL OR conrelid IN (SELECT rel FROM unnest(linked))
    ), steps (step, object, label, statements, locks) AS (
        SELECT 0, c.oid, pg_describe_object(classoid, objoid, 0),
            format('REFRESH MATERIALIZED VIEW %s; COMMENT ON MATERIALIZED VIEW %1$s IS %L',
                c.oid::regclass, notes ->> 'comment'), NULL::regclass[]
        FROM marked JOIN pg_class c ON (c.tableoid, c.oid, relkind) = (classoid, objoid, 'm')
        WHERE pg_has_role(relowner, 'USAGE')
        UNION ALL
        SELECT 1, oid, format('constraint %I on table %s', conname, rel),
            concat_ws('; ', format('ALTER TABLE %s VALIDATE CONSTRAINT %I', rel, conname),
                CASE WHEN parent IS NULL THEN unmark END), NULL
        FROM constraints WHERE parent IS NULL OR NOT convalidated
        UNION ALL
        SELECT 2, min(oid), format('constraint %I on table %s', notes ->> 'name', parent),
            format('%s; ALTER TABLE %s ADD CONSTRAINT %I %s; '
                'COMMENT ON CONSTRAINT %3$I ON %2$s IS %5$L',
                string_agg(unmark, '; '), parent, notes ->> 'name',
                regexp_replace(pg_get_constraintdef(min(oid)), ' NOT VALID$', ''),
                min(notes ->> 'parent_comment')), ARRAY[other, parent]
        FROM constraints WHERE parent IS NOT NULL GROUP BY parent, other, notes ->> 'name'
    )
    SELECT label, step = 0, statements, locks FROM steps ORDER BY step, object
$$;
COMMENT ON FUNCTION idgen_private.online_pending(idgen_private.linked_column[])
    IS 'what is left to do after the swap of these columns, or of any if they are null';

CREATE FUNCTION idgen_private.online_obstacles(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH columns AS (
        SELECT *, format('column %I of table %s', name, rel) AS label
        FROM idgen_private.online_columns(linked)
    ), tables AS (
        SELECT DISTINCT rel, relnamespace::regnamespace AS schema
        FROM columns JOIN pg_class c ON c.oid = rel
    )
    SELECT format('table %s is part of another conversion, which must be finished or aborted', rel)
    FROM idgen_private.online_unfinished() WHERE twin NOT IN (SELECT twin FROM columns)
    UNION
    SELECT format('Citus manages table %s', rel)
    FROM idgen_private.citus_tables() JOIN unnest(linked) USING (rel) WHERE narrow OR is_key
    UNION
    SELECT format('table %s is in publication %I, whose subscribers would lack the twin column',
        rel, pubname)
    FROM tables JOIN pg_publication_tables ON format('%I.%I', schemaname, tablename) = rel::text
    UNION
    SELECT format('a subscription writes to table %s', rel)
    FROM tables JOIN pg_subscription_rel ON srrelid = rel
    UNION
    SELECT format('row security on table %s could hide rows that must be filled', rel)
    FROM tables WHERE row_security_active(rel)
    UNION
    SELECT format('filling table %s takes the SELECT and UPDATE privileges on it', rel)
    FROM tables
    WHERE NOT (has_table_privilege(rel, 'SELECT') AND has_table_privilege(rel, 'UPDATE'))
    UNION
    SELECT format('building indexes takes the CREATE privilege on schema %s', schema)
    FROM tables WHERE NOT has_schema_privilege(schema, 'CREATE')
    UNION
    SELECT format('%s is an identity column, but is not to get the new default', label)
    FROM columns JOIN pg_attribute ON (attrelid, attnum) = (rel, num)
    WHERE attidentity <> ''
        AND (root, name) NOT IN (SELECT rel, name FROM unnest(linked) WHERE is_key)
    UNION
    SELECT format('%s is generated, so that no trigger can copy it', label)
    FROM columns JOIN pg_attribute ON (attrelid, attnum) = (rel, num) WHERE attgenerated <> ''
    UNION
    -- The swap locks each object that it drops or makes. With no room left for locks, the
    -- application's statements would fail too.
    SELECT format('the swap takes about %s locks, which needs max_locks_per_transaction = %s',
        locks, locks / sessions + 1)
    FROM (SELECT (SELECT count(*) FROM tables) + 3 * (SELECT count(*) FROM columns)
            + 3 * (SELECT count(*) FROM idgen_private.online_indexes(linked))
            + 3 * (SELECT count(*) FROM pg_constraint WHERE contype = 'f'
                AND (conrelid IN (SELECT rel FROM tables) OR confrelid IN (SELECT rel FROM tables)))
        ) needed (locks),
        (SELECT sum(setting::integer) FROM pg_settings WHERE name IN ('max_connections',
            'max_prepared_transactions', 'max_worker_processes', 'max_wal_senders')) room (sessions)
    WHERE locks > sessions * current_setting('max_locks_per_transaction')::integer
    UNION
    SELECT format('%s has a security label', columns.label)
    FROM columns JOIN pg_seclabel ON (classoid, objoid, objsubid) = ('pg_class'::regclass, rel, num)
    UNION
    SELECT format('%s has a privilege that only role %s can grant again', label, grantor::regrole)
    FROM columns JOIN pg_attribute ON (attrelid, attnum) = (rel, num)
    JOIN pg_class c ON c.oid = rel, aclexplode(attacl)
    WHERE grantor <> relowner AND NOT idgen_private.may_become(grantor)
    UNION
    SELECT format('index %s %s, and so cannot be built concurrently', index,
        CASE WHEN indisexclusion THEN 'enforces an exclusion constraint' ELSE 'is deferrable' END)
    FROM idgen_private.online_indexes(linked) JOIN pg_index ON indexrelid = index
    WHERE indisexclusion OR NOT indimmediate
    UNION
    SELECT format('index %s is on whole rows, whose columns would change places',
        indexrelid::regclass)
    FROM tables JOIN pg_index ON indrelid = rel WHERE indexprs::text LIKE '%:varattno 0 %'
    UNION
    SELECT format('%s is NOT VALID, so that a row which breaks it could not be filled',
        pg_describe_object(k.tableoid, k.oid, 0))
    FROM tables JOIN pg_constraint k ON (conrelid, contype, convalidated) = (rel, 'n', false)
    UNION
    SELECT format('%s must be made again, and belongs to role %s',
        pg_describe_object(class, object, 0), owner::regrole)
    FROM (SELECT k.tableoid, k.oid, relowner
        FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
        WHERE k.oid IN (SELECT idgen_private.online_foreign_keys(linked))
        UNION ALL
        SELECT class, object, stxowner FROM idgen_private.convert_dependents(linked)
        JOIN pg_statistic_ext s ON (s.tableoid, s.oid) = (class, object)
    ) remade (class, object, owner)
    WHERE NOT pg_has_role(owner, 'USAGE')
    UNION
    SELECT format('%s has no index in which to find its greatest id at once', label)
    FROM unnest(linked), idgen_private.convert_family(rel) member
    JOIN pg_class c ON c.oid = member AND relkind = 'r'
    WHERE is_key AND NOT narrow AND pg_relation_size(member) > 8 * 2 ^ 20 AND NOT EXISTS (
        SELECT FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
        WHERE (indrelid, attname) = (member, name) AND indisvalid AND indpred IS NULL
            AND pg_index_column_has_property(indexrelid, 1, 'orderable'))
    UNION
    -- As in INSERT INTO history SELECT NEW.*, which would fail as soon as the twin column is added.
    SELECT format('%s inserts whole rows by position', pg_describe_object(t.tableoid, t.oid, 0))
    FROM tables JOIN pg_trigger t ON tgrelid = rel AND tgparentid = 0 AND tgenabled IN ('O', 'A')
    JOIN pg_proc p ON p.oid = tgfoid
    WHERE prosrc ~* '\minsert\s+into\M[^;]*(\mselect|\mvalues\s*\(|,)\s*\(?(new|old|\$1)\)?\.\*'
        OR (coalesce(tgnewtable, tgoldtable) IS NOT NULL
            AND prosrc ~* '\minsert\s+into\M[^;]*(\mselect|,)\s*(\w+\.)?\*')
    UNION
    SELECT format('%s names the columns of a table by position', label)
    FROM idgen_private.convert_dependents(linked) d JOIN pg_rewrite r ON ev_class = d.rel
    WHERE fate = 'remade' AND d.object IN (r.oid, ev_class) AND EXISTS (SELECT FROM tables t
        WHERE pg_get_ruledef(r.oid)
            ~ (idgen_private.word_pattern(t.rel::text) || ' (\w+|"[^"]+")\('))
$$;
COMMENT ON FUNCTION idgen_private.online_obstacles(idgen_private.linked_column[])
    IS 'what would stop only the online conversion';

CREATE FUNCTION idgen_private.online_hazards(linked idgen_private.linked_column[])
    RETURNS TABLE (message text, hint text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH moved AS (
        SELECT rel, relname, reltype, string_agg(quote_ident(name), ', ' ORDER BY num) AS names
        FROM idgen_private.online_columns(linked) JOIN pg_class c ON c.oid = rel
        WHERE depth = 0 GROUP BY rel, relname, reltype
        HAVING min(num) < (SELECT max(attnum) FROM pg_attribute
            WHERE attrelid = rel AND NOT attisdropped AND NOT idgen_private.is_twin(attname)
                AND (rel, attnum) NOT IN (SELECT rel, num FROM unnest(linked) WHERE narrow))
    )
    SELECT format('the columns of table %s will change order: %s will come last', rel, names),
        'An INSERT or COPY without a list of columns, and code that reads SELECT * by position, '
        'must be changed first.'
    FROM moved
    UNION
    SELECT format('%s seems to rely on the order of the columns of table %s',
            pg_describe_object('pg_proc'::regclass, (function).oid, 0), rel),
        'Have it name the columns on both sides first, or it will put values in the wrong ones.'
    FROM moved JOIN idgen_private.user_functions()
        ON strpos(lower(source), lower(relname)) > 0 OR (function).prorettype = reltype
    CROSS JOIN concat('\s+(\S+\.)?"?', idgen_private.word_pattern(relname)) word
    WHERE source ~* ('\minsert\s+into' || word || '"?\s+(values|select)\M')
        OR source ~* ('\minsert\s+into\M[^;]*(\mselect|,)\s*(\w+\.)?\*[^;]*\mfrom' || word)
        OR (((function).prorettype = reltype OR source ~* (word || '"?%rowtype'))
            AND source !~* '(\mselect|\mreturning)\s+(\w+\.)?\*')
    UNION
    SELECT format('the swap will lock %s tables, partitions and views at once', n),
        'It can take 10 ms for each. For a shorter wait, convert fewer keys in a run.'
    FROM (SELECT count(*) FROM unnest(idgen_private.convert_relations(linked)) rel
        JOIN pg_class c ON c.oid = rel AND relkind <> 'S'
        CROSS JOIN idgen_private.convert_family(rel)) locks (n)
    WHERE n > 50
    UNION
    SELECT format('materialized view %s will be filled again', view),
        'If that takes more than a moment, it cannot be read from the swap until it is done.'
    FROM idgen_private.convert_refills(linked) view
$$;
COMMENT ON FUNCTION idgen_private.online_hazards(idgen_private.linked_column[])
    IS 'what the online conversion does differently';

CREATE FUNCTION idgen_private.own_objects() RETURNS TABLE (classid oid, objid oid)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE own (classid, objid) AS (
        SELECT tableoid, oid FROM pg_extension WHERE extname = 'idgen'
        UNION
        SELECT d.classid, d.objid FROM own
        JOIN pg_depend d ON (d.refclassid, d.refobjid) = (own.classid, own.objid)
        WHERE d.deptype IN ('e', 'i', 'a')
            AND d.objsubid = 0  -- On 14, a generated column counts as part of what it calls.
    )
    TABLE own
$$;

CREATE FUNCTION idgen_private.dependents()
    RETURNS TABLE (classid oid, objid oid, objsubid integer, object text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH own AS (SELECT * FROM idgen_private.own_objects())
    SELECT DISTINCT d.classid, d.objid, d.objsubid, coalesce(
        (SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite r
         WHERE (r.tableoid, r.oid) = (d.classid, d.objid) AND rulename = '_RETURN'),
        (SELECT pg_describe_object('pg_class'::regclass, adrelid, adnum) FROM pg_attrdef e
         JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
         WHERE (e.tableoid, e.oid) = (d.classid, d.objid) AND attgenerated <> ''),
        pg_describe_object(d.classid, d.objid, d.objsubid))
    FROM pg_depend d
    WHERE (d.refclassid, d.refobjid) IN (TABLE own) AND (d.classid, d.objid) NOT IN (TABLE own)
$$;

CREATE FUNCTION idgen_private.decoded_columns(defaults oid[])
    RETURNS TABLE (attrelid oid, attnum integer, decoder text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH dependents AS (
        SELECT * FROM idgen_private.dependents()
        WHERE classid <> 'pg_attrdef'::regclass OR objid NOT IN (SELECT unnest(defaults))
    ), decoded (rel, num, object) AS (
        -- A check, a policy or a generated column.
        SELECT refobjid, refobjsubid, object
        FROM dependents JOIN pg_depend USING (classid, objid, objsubid)
        WHERE refclassid = 'pg_class'::regclass
            AND (classid = ANY ('{pg_constraint, pg_policy, pg_attrdef}'::regclass[])
                OR objsubid > 0)
        UNION ALL
        -- A partition key, each of whose columns is recorded as a part of the table.
        SELECT d.objid, d.objsubid, object FROM dependents u JOIN pg_depend d USING (classid, objid)
        WHERE u.objsubid = 0 AND deptype = 'i' AND refobjid = objid
        UNION ALL
        -- A domain's check.
        SELECT attrelid, attnum, object FROM dependents
        JOIN pg_constraint c ON (c.tableoid, c.oid) = (classid, objid)
        JOIN pg_attribute ON atttypid = contypid
    )
    SELECT rel, num, min(object COLLATE "C") FROM decoded GROUP BY rel, num
$$;

CREATE FUNCTION idgen_private.leave_families(tbl regclass)
    RETURNS TABLE (head regclass, col name, tables regclass[], defaults oid[], layouts text[],
        obstacle text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE calls AS (
        SELECT e.oid AS def, adrelid AS rel, attname AS col, CASE pronargs
            WHEN (proname = 'next_shard_id')::integer THEN 'default'  -- no argument but the shard
            ELSE substring(expr FROM '[( ]''([^'']*)''::(?:(?:"[^"]*")+|[^ '']+)[.]id_layout[)]$')
            END AS layout
        FROM pg_attrdef e JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        JOIN pg_depend d ON (d.classid, d.objid) = (e.tableoid, e.oid)
        JOIN pg_proc p ON (p.tableoid, p.oid) = (d.refclassid, d.refobjid),
        pg_get_expr(adbin, adrelid) expr
        WHERE (p.tableoid, p.oid) IN (SELECT * FROM idgen_private.own_objects())
            AND proname IN ('next_shard_id', 'next_node_id')
            AND expr ^@ format('%s.%I(', pronamespace::regnamespace, proname)
    ), above (rel, col, ancestor, height) AS (
        SELECT rel, col, rel, 0 FROM calls
        UNION
        SELECT rel, col, inhparent, height + 1 FROM above JOIN pg_inherits ON inhrelid = ancestor
        JOIN pg_attribute ON (attrelid, attname) = (inhparent, col)
    ), below (head, col, rel) AS (
        (SELECT DISTINCT ON (rel, col) ancestor, col, ancestor FROM above
         ORDER BY rel, col, height DESC, ancestor)
        UNION
        SELECT head, col, inhrelid FROM below JOIN pg_inherits ON inhparent = rel
    ), members AS (
        SELECT head::regclass, col, rel::regclass, def, layout, CASE
            WHEN relkind NOT IN ('r', 'p') OR relpersistence = 't'
                THEN format('%s is not an ordinary table.', rel::regclass)
            WHEN NOT pg_has_role(relowner, 'USAGE')
                THEN format('%s belongs to role %s.', rel::regclass, relowner::regrole)
            WHEN NOT has_schema_privilege(relnamespace, 'USAGE')
                THEN format('You may not use schema %s.', relnamespace::regnamespace)
            WHEN rel = head AND NOT (has_schema_privilege(relnamespace, 'CREATE')
                    AND (has_schema_privilege(relowner, relnamespace, 'CREATE')
                        OR current_setting('is_superuser')::boolean))
                THEN format('Role %s cannot create a sequence in schema %s.', relowner::regrole,
                    relnamespace::regnamespace)
            WHEN rel = head AND row_security_active(rel)
                THEN 'Row security could hide its greatest id.'
            WHEN typoutput <> 'int8out'::regproc THEN 'It is not a bigint.'
            WHEN def IS NOT NULL AND layout IS NULL THEN 'Its layout is not a constant.'
            WHEN count(*) OVER (PARTITION BY rel, col) > 1
                THEN format('%s inherits it from unrelated tables.', rel::regclass)
            WHEN EXISTS (SELECT FROM @extschema@.idgen_shards)
                THEN 'This database has a shard map, and a sequence''s numbers name no shard.'
            WHEN rel IN (SELECT srrelid FROM pg_subscription_rel)
                    OR rel IN (SELECT t.rel FROM idgen_private.citus_tables() t)
                THEN 'Other servers add rows too, and their ids could meet the sequence''s.'
            WHEN decoder IS NOT NULL THEN format('It is decoded by %s.', decoder)
            END AS obstacle
        FROM below LEFT JOIN calls USING (rel, col) JOIN pg_class c ON c.oid = rel
        JOIN pg_attribute ON (attrelid, attname) = (rel, col) JOIN pg_type y ON y.oid = atttypid
        LEFT JOIN idgen_private.decoded_columns(ARRAY(SELECT def FROM calls))
            USING (attrelid, attnum)
    )
    SELECT head, col,
        array_agg(rel ORDER BY rel <> head, rel::text COLLATE "C") FILTER (WHERE def IS NOT NULL),
        array_remove(array_agg(def), NULL), array_remove(array_agg(DISTINCT layout), NULL),
        min(obstacle COLLATE "C")
    FROM members GROUP BY head, col HAVING tbl = 0 OR bool_or(rel = tbl)
    ORDER BY head::text COLLATE "C", col
$$;

CREATE FUNCTION idgen_private.leave_bound(head regclass, col name, layouts text[]) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stored bigint;
    latest timestamptz;
BEGIN
    EXECUTE format('SELECT max(%I) FROM %s', col, head) INTO stored;
    SELECT greatest(clock_timestamp(), @extschema@.idgen_horizon(), max(expires_at)) INTO latest
    FROM idgen_private.workers;
    RETURN greatest(stored,
            max(@extschema@.id_floor(latest + interval '1 ms', layout::@extschema@.id_layout)))
        FROM unnest(layouts) layout;
END
$$;

CREATE FUNCTION idgen_private.leave_sequence_name(head regclass, col name, taken text[])
    RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stem text := relname || '_' || col FROM pg_class WHERE oid = head;
    schema constant regnamespace := relnamespace FROM pg_class WHERE oid = head;
    attempt integer := 0;
    bare text;
    qualified text;
BEGIN
    LOOP
        bare := concat(stem, '_seq', nullif(attempt, 0));
        qualified := format('%s.%I', schema, bare);
        IF bare::name::text <> bare THEN
            stem := left(stem, -1);
        ELSIF qualified = ANY (taken) OR to_regclass(qualified) IS NOT NULL
            OR to_regtype(qualified) IS NOT NULL
        THEN
            attempt := attempt + 1;
        ELSE
            RETURN qualified;
        END IF;
    END LOOP;
END
$$;

CREATE FUNCTION idgen_private.leave_remaining(defaults oid[])
    RETURNS TABLE (object text, remains text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH own AS (
        SELECT * FROM idgen_private.own_objects()
    ), dependents AS (
        SELECT * FROM idgen_private.dependents()
    ), mention (pattern) AS (
        SELECT format('[[:<:]]((%s)"?[[:space:]]*[(]|id_layout|idgen_)',
            string_agg(DISTINCT proname, '|'))
        FROM pg_proc WHERE (tableoid, oid) IN (TABLE own)
            AND pronamespace <> 'idgen_private'::regnamespace
    )
    SELECT object, 'It depends on idgen.' FROM dependents
    WHERE NOT (classid = 'pg_attrdef'::regclass AND objid = ANY (defaults))
    UNION ALL
    -- The server does not know what a body in quotes uses, and would let the extension go.
    SELECT pg_describe_object(p.tableoid, p.oid, 0), 'Its body seems to use idgen.'
    FROM pg_proc p, mention
    WHERE prosrc ~* pattern AND (p.tableoid, p.oid) NOT IN (TABLE own)
        AND (p.tableoid, p.oid) NOT IN (SELECT classid, objid FROM dependents)
    UNION ALL
    SELECT format('counter "%s"', name),
        format('Its tickets have not passed %s.', coalesce(reserved_to, 0))
    FROM @extschema@.idgen_counter_status
    UNION ALL
    SELECT format('worker pool "%s"', name), 'Its workers must stop making ids.'
    FROM @extschema@.idgen_worker_pools
    UNION ALL
    SELECT 'the shard map', 'It goes with the extension.'
    WHERE EXISTS (SELECT FROM @extschema@.idgen_nodes UNION SELECT FROM @extschema@.idgen_shards)
    UNION ALL
    SELECT concat('setting ', setting, ' of role ' || nullif(setrole, 0)::regrole),
        'Only a superuser can restore it where idgen is missing.'
    FROM pg_db_role_setting, unnest(setconfig) setting
    WHERE setting ^@ 'idgen.' AND setdatabase
        IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
$$;

CREATE FUNCTION @extschema@.idgen_leave(tbl regclass DEFAULT 0, dry_run boolean DEFAULT false)
    RETURNS TABLE (object text, statement text, remains text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    family record;
    bound bigint;
    seq text;
    taken text[] := '{}';
    seen oid[] := '{}';
BEGIN
    PERFORM idgen_private.require('tbl', tbl), idgen_private.require('dry_run', dry_run);
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('cannot move columns onto sequences at isolation level %s',
                current_setting('transaction_isolation')),
            DETAIL = 'The transaction''s snapshot could miss the greatest id.',
            HINT = 'Use BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
    IF tbl <> 0 AND NOT EXISTS (SELECT FROM idgen_private.leave_families(tbl)) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('%s has no default that is a call of next_shard_id or next_node_id',
                tbl),
            HINT = 'Use idgen_leave(dry_run => true) to see what depends on idgen.';
    END IF;

    -- Each query after the locks takes a new snapshot, and so sees every old id and partition.
    FOR family IN SELECT * FROM idgen_private.leave_families(tbl)
        WHERE obstacle IS NULL AND NOT dry_run
    LOOP
        EXECUTE format('LOCK TABLE %s', family.head);
    END LOOP;

    FOR family IN SELECT * FROM idgen_private.leave_families(tbl) LOOP
        object := format('column %I of table %s', family.col, family.head);
        seen := seen || family.defaults;
        remains := family.obstacle;
        IF remains IS NULL THEN
            bound := idgen_private.leave_bound(family.head, family.col, family.layouts);
            remains := CASE WHEN bound = 9223372036854775807 THEN 'No bigint is above its ids.' END;
        END IF;
        IF remains IS NOT NULL THEN
            IF NOT dry_run THEN
                RAISE WARNING '% stays on idgen', object USING DETAIL = remains;
            END IF;
            statement := NULL;
            RETURN NEXT;
            CONTINUE;
        END IF;

        seq := idgen_private.leave_sequence_name(family.head, family.col, taken);
        taken := taken || seq;
        -- The sequence is granted to PUBLIC, as the generator was. The table's grants do not show
        -- who needs it, since roles also insert through views.
        FOREACH statement IN ARRAY ARRAY[format('CREATE SEQUENCE %s START %s', seq, bound + 1)]
            || ARRAY(SELECT format('ALTER SEQUENCE %s OWNER TO %s', seq, relowner::regrole)
                FROM pg_class WHERE oid = family.head AND pg_get_userbyid(relowner) <> current_user)
            || format('ALTER SEQUENCE %s OWNED BY %s.%I', seq, family.head, family.col)
            || format('GRANT USAGE ON SEQUENCE %s TO PUBLIC', seq)
            || ARRAY(SELECT format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT nextval(%L)',
                unnest(family.tables), family.col, seq))
        LOOP
            IF NOT dry_run THEN
                EXECUTE statement;
            END IF;
            RETURN NEXT;
        END LOOP;
    END LOOP;

    RETURN QUERY SELECT r.object, NULL, r.remains FROM idgen_private.leave_remaining(seen) r
    WHERE tbl = 0 ORDER BY r.object COLLATE "C";
END
$$;
COMMENT ON FUNCTION idgen_private.own_objects() IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.dependents() IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.decoded_columns(oid[]) IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.leave_families(regclass) IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.leave_bound(regclass, name, text[])
    IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.leave_sequence_name(regclass, name, text[])
    IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.leave_remaining(oid[]) IS 'implementation of idgen_leave';
COMMENT ON FUNCTION @extschema@.idgen_leave(regclass, boolean)
    IS 'move columns from the generator onto sequences, and list what else needs the extension';

-- From now on a publisher's name and counters stay out. Whether those that are here came from a
-- publisher, only the administrator can tell.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_subscription_rel, idgen_private.identity
        WHERE srrelid = 'idgen_private.identity'::regclass)
    THEN
        RAISE WARNING 'this subscriber may have copied its publisher''s node name' USING
            DETAIL = 'Both databases would then issue the same ids.',
            HINT = 'Unless you named it yourself, run SELECT idgen_set_local_node(NULL) here.';
    END IF;
END $$;
