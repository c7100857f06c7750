-- Ticket counters. src/pg/tickets reads this table's columns by position.

CREATE TABLE @extschema@.idgen_counters (
    name text PRIMARY KEY CHECK (octet_length(name) BETWEEN 1 AND 63),
    start bigint NOT NULL CHECK (start > 0),
    stride bigint NOT NULL CHECK (stride > 0),
    usable_by name NOT NULL,
    -- the sequence in idgen_private that holds the reservation
    storage name NOT NULL UNIQUE CHECK (storage ^@ 'counter_')
);
COMMENT ON TABLE @extschema@.idgen_counters IS 'the ticket counters';

CREATE TRIGGER idgen_invalidate AFTER INSERT OR UPDATE OR DELETE ON @extschema@.idgen_counters
    FOR EACH ROW EXECUTE FUNCTION idgen_private.invalidate();
COMMENT ON TRIGGER idgen_invalidate ON @extschema@.idgen_counters
    IS 'makes every session read this table again';
ALTER TABLE @extschema@.idgen_counters ENABLE ALWAYS TRIGGER idgen_invalidate;

CREATE FUNCTION @extschema@.next_ticket(name text)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.next_ticket(text)
    IS 'a ticket above all before it from this counter';

CREATE FUNCTION @extschema@.next_ticket_batch(name text, count bigint,
        OUT first bigint, OUT last bigint, OUT stride bigint)
    RETURNS record AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.next_ticket_batch(text, bigint)
    IS 'that many tickets in a row, as a range';

CREATE FUNCTION @extschema@.idgen_advance_counter(name text, past bigint)
    RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.idgen_advance_counter(text, bigint)
    IS 'make all later tickets of this counter greater than a value';

-- As a member of the extension, the sequence goes through pg_upgrade and stays out of dumps.
CREATE FUNCTION idgen_private.create_storage() RETURNS name
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    storage name := 'counter_' || replace(gen_random_uuid()::text, '-', '');
    qualified text := format('idgen_private.%I', storage);
    other_extension name;
BEGIN
    EXECUTE format('CREATE SEQUENCE %s AS bigint MINVALUE 0', qualified);
    PERFORM idgen_private.revoke_all('SEQUENCE ' || qualified, relacl)
    FROM pg_class WHERE oid = qualified::regclass;
    -- If an extension's script is the caller, the server has made the sequence a member of that.
    SELECT extname INTO other_extension FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE classid = 'pg_class'::regclass AND objid = qualified::regclass AND deptype = 'e';
    IF FOUND THEN
        EXECUTE format('ALTER EXTENSION %I DROP SEQUENCE %s', other_extension, qualified);
    END IF;
    EXECUTE format('ALTER EXTENSION idgen ADD SEQUENCE %s', qualified);
    RETURN storage;
END $$;
COMMENT ON FUNCTION idgen_private.create_storage() IS 'make a sequence for a counter';

CREATE FUNCTION idgen_private.drop_storage(storage name) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF storage ^@ 'counter_' AND to_regclass(format('idgen_private.%I', storage)) IS NOT NULL THEN
        EXECUTE format('ALTER EXTENSION idgen DROP SEQUENCE idgen_private.%1$I;
            DROP SEQUENCE idgen_private.%1$I', storage);
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.drop_storage(name) IS 'drop a counter''s sequence';

CREATE FUNCTION @extschema@.idgen_create_counter(name text, start bigint DEFAULT 1,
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
COMMENT ON FUNCTION @extschema@.idgen_create_counter(text, bigint, bigint, name)
    IS 'create a ticket counter';

CREATE FUNCTION @extschema@.idgen_drop_counter(name text)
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
COMMENT ON FUNCTION @extschema@.idgen_drop_counter(text)
    IS 'drop a ticket counter, and forget what it has issued';

CREATE FUNCTION idgen_private.reserved_to(storage name) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_reserved_to' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.reserved_to(name)
    IS 'the value of a counter''s sequence; null if there is none, and -1 if it is hidden';

-- A counter that has no sequence is left out. Either it was dropped after the query's snapshot, or
-- only its row was copied to this database. Nothing says how far it got, and a restore must not
-- start it again from the beginning.
CREATE FUNCTION idgen_private.counters()
    RETURNS TABLE (name text, start bigint, stride bigint, usable_by name, reserved_to bigint)
    LANGUAGE sql
BEGIN ATOMIC
    SELECT c.name, c.start, c.stride, c.usable_by, nullif(reserved, 0)
    FROM @extschema@.idgen_counters c, idgen_private.reserved_to(c.storage) reserved
    WHERE reserved IS NOT NULL;
END;
COMMENT ON FUNCTION idgen_private.counters() IS 'each counter, and how far it has reserved';

CREATE VIEW @extschema@.idgen_counter_status AS
    SELECT name, start, stride, usable_by, nullif(reserved_to, -1) AS reserved_to,
        (9223372036854775807 - start) / stride + 1 - CASE
            WHEN reserved_to = -1 THEN NULL
            WHEN reserved_to >= start THEN (reserved_to - start) / stride + 1
            ELSE 0
        END AS tickets_left
    FROM idgen_private.counters();
COMMENT ON VIEW @extschema@.idgen_counter_status
    IS 'each ticket counter, and a value that none of its tickets has passed';

-- What a counter of this name had reserved when DROP EXTENSION took it, as pg_restore --clean does.
CREATE FUNCTION idgen_private.earlier_reserved_to(name text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_earlier_reserved_to' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.earlier_reserved_to(text)
    IS 'how far a counter had got in an earlier installation, if shared memory knows';

-- Counters are dumped in the same way as the horizon: see horizon.sql. The dump has them as rows
-- of idgen_restored_counters, whose CHECK calls this function. So loading a row creates its counter
-- if that is missing, and advances it, but never lowers it.
CREATE FUNCTION idgen_private.restore_counter(name text, start bigint, stride bigint,
        usable_by name, reserved_to bigint)
    RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF name = '' THEN
        PERFORM idgen_private.raise_window_floor(reserved_to);
        RETURN true;
    END IF;
    INSERT INTO @extschema@.idgen_counters
    SELECT name, start, stride, usable_by, idgen_private.create_storage()
    -- The argument has taken the collation of usable_by, with which the index would be of no use.
    WHERE NOT EXISTS (SELECT FROM @extschema@.idgen_counters c
        WHERE c.name = restore_counter.name COLLATE "default");
    PERFORM @extschema@.idgen_advance_counter(name,
        greatest(reserved_to, idgen_private.earlier_reserved_to(name)));
    RETURN true;
END $$;
COMMENT ON FUNCTION idgen_private.restore_counter(text, bigint, bigint, name, bigint)
    IS 'load a counter from a dump';

CREATE TABLE @extschema@.idgen_restored_counters (
    name text NOT NULL,
    start bigint NOT NULL,
    stride bigint NOT NULL,
    usable_by name NOT NULL,
    reserved_to bigint,
    CONSTRAINT restored
        CHECK (idgen_private.restore_counter(name, start, stride, usable_by, reserved_to))
);
COMMENT ON TABLE @extschema@.idgen_restored_counters
    IS 'the table through which a dump carries the counters';

-- Everyone may read the table, as pg_dump needs, and a row would show a counter's progress. So this
-- trigger loads the counter and discards the row. Only a restore that disables triggers gets as far
-- as the CHECK.
CREATE FUNCTION idgen_private.take_counter() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.restore_counter(NEW.name, NEW.start, NEW.stride, NEW.usable_by,
        NEW.reserved_to);
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.take_counter() IS 'load a counter from a dump, and keep no row';

-- Triggers fire in the order of their names, so idgen_skip_replicated comes before this one.
CREATE TRIGGER idgen_take_counter BEFORE INSERT ON @extschema@.idgen_restored_counters
    FOR EACH ROW EXECUTE FUNCTION idgen_private.take_counter();
COMMENT ON TRIGGER idgen_take_counter ON @extschema@.idgen_restored_counters
    IS 'loads the counter in place of storing the row';
ALTER TABLE @extschema@.idgen_restored_counters ENABLE ALWAYS TRIGGER idgen_take_counter;

-- A function, because pg_dump does not allow its queries to read views.
CREATE FUNCTION idgen_private.dumped_counters()
    RETURNS TABLE (name text, start bigint, stride bigint, usable_by name, reserved_to bigint)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    FOR name, start, stride, usable_by, reserved_to IN SELECT * FROM idgen_private.counters() LOOP
        IF reserved_to = -1 THEN
            RAISE insufficient_privilege USING
                MESSAGE = format('permission denied for counter "%s"', name),
                DETAIL = 'Restored from a dump without its value, it would repeat its tickets.',
                HINT = 'Dump as the database''s owner, or as a member of pg_read_all_data.';
        END IF;
        RETURN NEXT;
    END LOOP;
    -- The floor of the workers' windows goes along while it matters, under a name that no counter has.
    RETURN QUERY SELECT '', 1::bigint, 1::bigint, 'public'::name,
        (1000 * extract(epoch FROM floor))::bigint
    FROM idgen_private.window_floor() floor WHERE floor > now();
END $$;
COMMENT ON FUNCTION idgen_private.dumped_counters() IS 'the counters, for pg_dump';

SELECT pg_extension_config_dump('@extschema@.idgen_restored_counters',
    'WHERE false UNION ALL SELECT * FROM idgen_private.dumped_counters()');

REVOKE ALL ON FUNCTION @extschema@.idgen_create_counter(text, bigint, bigint, name),
    @extschema@.idgen_drop_counter(text), @extschema@.idgen_advance_counter(text, bigint),
    idgen_private.create_storage(), idgen_private.drop_storage(name) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @extschema@.idgen_create_counter(text, bigint, bigint, name),
    @extschema@.idgen_drop_counter(text), @extschema@.idgen_advance_counter(text, bigint),
    idgen_private.create_storage(), idgen_private.drop_storage(name) TO pg_database_owner;
GRANT SELECT ON @extschema@.idgen_counters, @extschema@.idgen_counter_status,
    @extschema@.idgen_restored_counters TO PUBLIC;
GRANT INSERT, UPDATE (usable_by), DELETE ON @extschema@.idgen_counters TO pg_database_owner;
GRANT INSERT ON @extschema@.idgen_restored_counters TO pg_database_owner;
