-- The horizon, which is the clock's millisecond, and how it gets through a dump.

-- A promoted server skips only at its first id, and the horizon must cover lost ids before then.
CREATE FUNCTION @extschema@.idgen_horizon() RETURNS timestamptz LANGUAGE sql
    RETURN idgen_private.time_at(CASE WHEN idgen_private.promotions() > 0
        THEN idgen_private.beyond_inherited(idgen_private.now_ms(), idgen_private.promotions())
        ELSE idgen_private.clock_ms() END);
COMMENT ON FUNCTION @extschema@.idgen_horizon() IS 'a time that no issued id has passed';

-- The functions that move it run with their caller's privileges, so EXECUTE gives nothing away.
CREATE FUNCTION idgen_private.horizon_argument(caller text, target timestamptz) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ms constant numeric := ceil(idgen_private.ms_at(target));
BEGIN
    IF NOT (pg_has_role('pg_database_owner', 'USAGE') OR pg_has_role(nspowner, 'USAGE'))
        FROM pg_namespace WHERE nspname = 'idgen_private'
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'must be owner of the database to move the horizon';
    ELSIF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = format('cannot execute %s() in a read-only transaction', caller);
    END IF;
    PERFORM idgen_private.require('target', target);
    -- The clock has 43 bits for milliseconds.
    IF ms NOT BETWEEN 0 AND idgen_private.ms_at('2248-01-01 UTC') THEN
        RAISE datetime_field_overflow USING
            MESSAGE = format('time %s is out of range for the horizon', target),
            HINT = CASE WHEN ms > 0 AND isfinite(target) THEN 'Use a time before 2248.'
                ELSE 'Use a finite time, not before 1970.' END;
    END IF;
    RETURN ms;
END
$$;

CREATE FUNCTION @extschema@.idgen_advance_to(target timestamptz, force boolean DEFAULT false)
    RETURNS timestamptz LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ms constant bigint := idgen_private.horizon_argument('idgen_advance_to', target);
    -- This also locks the sequence, which must not be waited for under the clock's lock.
    last_ms bigint := idgen_private.clock_ms();
    now_ms bigint;
BEGIN
    PERFORM idgen_private.require('force', force);
    LOCK TABLE idgen_private.clock_lock IN SHARE UPDATE EXCLUSIVE MODE;
    last_ms := idgen_private.clock_ms();
    now_ms := idgen_private.now_ms();
    IF ms > greatest(last_ms, now_ms + 60000) AND NOT force THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('time %s is more than a minute ahead of the clock',
                idgen_private.time_at(ms)),
            DETAIL = 'Every later id would carry that time or a later one.',
            HINT = 'Pass force => true if that is what you want.';
    END IF;

    -- A wall clock that has leapt is believed only as far as the target, and only with `force`.
    IF idgen_private.has_leapt(last_ms, now_ms) THEN
        now_ms := least(ms, now_ms);
        IF idgen_private.has_leapt(last_ms, now_ms) AND NOT force THEN
            PERFORM idgen_private.refuse_leap(now_ms);
        END IF;
    END IF;
    IF last_ms IS DISTINCT FROM idgen_private.open_ms() THEN
        last_ms := idgen_private.skip_inherited(now_ms);
    END IF;

    last_ms := greatest(last_ms, ms);
    PERFORM setval('idgen_private.cutoff',
        greatest(ms, pg_sequence_last_value('idgen_private.cutoff')));
    PERFORM idgen_private.set_clock(last_ms, 65536);
    RAISE SQLSTATE 'IDG00';
EXCEPTION WHEN SQLSTATE 'IDG00' THEN
    RETURN idgen_private.time_at(last_ms);
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_advance_to(timestamptz, boolean)
    IS 'make all later ids come after this time, and return the horizon';

CREATE FUNCTION @extschema@.idgen_reset_horizon(target timestamptz) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ms constant bigint := idgen_private.horizon_argument('idgen_reset_horizon', target);
    before bigint;
BEGIN
    IF seqmin > ms << 20 FROM pg_sequence WHERE seqrelid = 'idgen_private.clock'::regclass THEN
        ALTER SEQUENCE idgen_private.clock MINVALUE 0 START 0;
    END IF;
    before := idgen_private.clock_ms();
    BEGIN
        LOCK TABLE idgen_private.clock_lock IN SHARE UPDATE EXCLUSIVE MODE;
        PERFORM setval('idgen_private.cutoff', ms), idgen_private.set_clock(ms, 65536),
            setval('idgen_private.timeline', idgen_private.current_timeline());
        RAISE SQLSTATE 'IDG00';
    EXCEPTION WHEN SQLSTATE 'IDG00' THEN
    END;
    IF ms < before THEN
        RAISE WARNING 'horizon moved back from % to %', idgen_private.time_at(before),
                idgen_private.time_at(ms)
            USING DETAIL = 'Ids with times between the two can be issued again.';
    END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_reset_horizon(timestamptz)
    IS 'move the horizon back after a wrong clock; ids past it can be issued again';

-- A dump of a database with the extension copies its horizon to this name. As a view, it has no
-- rows for a later dump or a publication to carry.
CREATE VIEW @extschema@.idgen_restored_horizons AS  -- install only
    SELECT NULL::timestamptz AS horizon WHERE false;
COMMENT ON VIEW @extschema@.idgen_restored_horizons
    IS 'takes the horizon from a dump of a database that has the extension';

CREATE FUNCTION idgen_private.restore_horizon() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM @extschema@.idgen_advance_to(NEW.horizon, true);
    RETURN NEW;
END
$$;
CREATE TRIGGER restore INSTEAD OF INSERT ON @extschema@.idgen_restored_horizons  -- install only
    FOR EACH ROW EXECUTE FUNCTION idgen_private.restore_horizon();
GRANT INSERT ON @extschema@.idgen_restored_horizons TO pg_database_owner;

-- A dump of this edition ends with a setval() of the clock. Restored with --data-only or --clean
-- into a database that has issued ids, that would take the clock back. So this function first makes
-- the clock's position its minimum, and the setval() fails unless it goes forward.
CREATE FUNCTION idgen_private.hold_clock() RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms'
AS $$
BEGIN
    PERFORM idgen_private.revoke_strays();
    IF pg_sequence_last_value('idgen_private.flush') IS NULL
        AND idgen_private.clock_ms() <= idgen_private.now_ms()
    THEN
        RETURN true;
    END IF;
    -- Keeps out those who draw from the clock, without making them queue behind a long transaction.
    LOOP
        BEGIN
            ALTER SEQUENCE idgen_private.clock NO CYCLE;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;
    EXECUTE format('ALTER SEQUENCE idgen_private.clock MINVALUE %1$s START %1$s',
        coalesce(pg_sequence_last_value('idgen_private.clock'), 0));
    RAISE WARNING 'idgen will not let this restore move its clock back' USING
        HINT = 'Ignore an error from setval() for sequence "clock", or leave schema idgen_private '
            'out of the restore.';
    RETURN true;
END
$$;

-- A restore calls it by reading a value of this domain: in the table's row, which is loaded before
-- sequences are set, and in its default, which comes in time even with --jobs. A literal is checked
-- as it is parsed only if it is an array. A trigger would be skipped by --disable-triggers.
CREATE DOMAIN idgen_private.hold AS boolean CHECK (idgen_private.hold_clock());

-- The row goes in without WAL, since it would stop a subscriber to all tables that lacks this one.
DO $$ BEGIN
    CREATE UNLOGGED TABLE idgen_private.restores (held idgen_private.hold[] DEFAULT '{t}');
    INSERT INTO idgen_private.restores DEFAULT VALUES;
    ALTER TABLE idgen_private.restores SET LOGGED;
END $$;
COMMENT ON TABLE idgen_private.restores IS 'has a row, so that idgen notices a restore';
GRANT SELECT ON idgen_private.restores TO PUBLIC;
SELECT idgen_private.revoke_strays();

-- Gives has_leapt() a time to measure from.
SELECT @extschema@.idgen_advance_to(clock_timestamp() - interval '1 s', false);  -- install only
