-- Issuing ids. The functions that run for each id have no SET search_path, which would make them
-- half as fast. So their bodies hold no operator, and no name without its schema.

-- All layouts draw on one clock. A tick of several milliseconds deals its sequence numbers out
-- among them, and this is the first that falls to the tick's nth millisecond, counted from 0.
CREATE FUNCTION idgen_private.first_sequence(nth bigint, l idgen_private.layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN ((nth << l.sequence_bits) + l.tick_ms - 1) / l.tick_ms;

CREATE FUNCTION idgen_private.place_in_tick(ms bigint, l idgen_private.layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN (ms - l.epoch_ms) % l.tick_ms;

-- Whether this run of the server has set the clock, and so has skipped what it inherited. It is
-- IMMUTABLE so that it is asked only when a session plans its first call. A "no" that is out of
-- date only costs is_open() a little time.
CREATE FUNCTION idgen_private.has_skipped() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idgen_private.clock_ms() IS NOT DISTINCT FROM idgen_private.open_ms();
END
$$;

-- Whether ids may be drawn from a millisecond. It must not have passed, and must be one that this
-- run of the server opened, not one from before a restart. The sequence can also get ahead of the
-- wall clock with nobody opening the millisecond: each call that gives up waiting for the lock has
-- drawn a count, and a million of those carry into the next.
CREATE FUNCTION idgen_private.is_open(ms bigint) RETURNS boolean LANGUAGE sql
    RETURN CASE timestamptz_cmp(timestamptz 'epoch' + ms * interval '1 ms',
            date_bin('1 ms', clock_timestamp(), timestamptz 'epoch'))
        WHEN 0 THEN idgen_private.has_skipped() OR ms = idgen_private.open_ms()
        WHEN 1 THEN ms = idgen_private.open_ms() END;

CREATE FUNCTION idgen_private.id_in_long_tick(drawn bigint, shard integer, l idgen_private.layout)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ms constant bigint := drawn >> 20;
    nth constant bigint := idgen_private.place_in_tick(ms, l);
    sequence constant bigint := idgen_private.first_sequence(nth, l) + (drawn & 1048575);
BEGIN
    RETURN CASE WHEN drawn & 1048575 < 65536 AND sequence < idgen_private.first_sequence(nth + 1, l)
        AND ms >= l.epoch_ms AND ms < l.end_ms AND idgen_private.is_open(ms)
        AND ms - nth > coalesce(pg_sequence_last_value('idgen_private.cutoff'), 0)
    THEN idgen_private.id_of(ms, shard, sequence, l) END;
END
$$;

-- The id of a position, or null if it has none. With ticks of one millisecond, a position that is
-- counted from the epoch has a bit of `unusable` just if its time or its count does not fit.
CREATE FUNCTION idgen_private.id_at(drawn bigint, shard integer, l idgen_private.layout)
    RETURNS bigint LANGUAGE sql
    RETURN CASE
        WHEN l.unusable IS NULL THEN idgen_private.id_in_long_tick(drawn, shard, l)
        WHEN (drawn - (l.epoch_ms << 20)) & l.unusable = 0 AND idgen_private.is_open(drawn >> 20)
        THEN ((drawn >> 20) - l.epoch_ms << l.time_shift) | (shard::bigint << l.shard_shift)
            | ((drawn & 1048575) << l.sequence_shift) END;

-- The first millisecond from `earliest` on that has a sequence number, in a tick after the cutoff.
CREATE FUNCTION idgen_private.first_with_room(earliest bigint, l idgen_private.layout)
    RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    cutoff constant bigint := pg_sequence_last_value('idgen_private.cutoff');
    nth constant bigint := idgen_private.place_in_tick(earliest, l);
BEGIN
    RETURN earliest - nth + CASE WHEN earliest - nth <= cutoff THEN l.tick_ms
        ELSE idgen_private.first_sequence(nth, l) * l.tick_ms >> l.sequence_bits END;
END
$$;

-- Spins, because pg_sleep() goes by the wall clock: if that stepped back by a day, it would sleep
-- for a day. The count ends the wait if the clock stands still.
CREATE FUNCTION idgen_private.let_pass(ms bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    since constant timestamptz := clock_timestamp();
    until constant timestamptz := since + ms * interval '1 ms';
BEGIN
    FOR turn IN 1 .. ms * 20000 LOOP
        EXIT WHEN clock_timestamp() NOT BETWEEN since AND until;
    END LOOP;
END
$$;

CREATE FUNCTION idgen_private.refuse_time(now_ms bigint, l idgen_private.layout) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF now_ms < l.epoch_ms THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('clock reads %s, before the epoch of layout "%s"',
                idgen_private.time_at(now_ms), idgen_private.layout_text(l)),
            DETAIL = format('The layout begins at %s.', idgen_private.time_at(l.epoch_ms)),
            HINT = 'Correct the clock, or use a layout with an earlier epoch.';
    END IF;
    RAISE sequence_generator_limit_exceeded USING
        MESSAGE = format('layout "%s" has no more ids', idgen_private.layout_text(l)),
        DETAIL = format('The layout ends at %s, and the clock reads %s.',
            idgen_private.time_at(l.end_ms), idgen_private.time_at(now_ms)),
        HINT = 'Check the clock and idgen_horizon(), or use a layout that lasts longer.';
END
$$;

-- Returns the first id of a later millisecond, unless someone has just opened one.
CREATE FUNCTION idgen_private.open_later(shard integer, l idgen_private.layout) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    drawn bigint;
    last_ms bigint;
    now_ms bigint;
    ms bigint;
    sequence bigint := 0;
    wait_ms bigint;
    waited_for bigint;
    is_first boolean;
    id bigint;
BEGIN
    LOOP
        BEGIN
            LOCK TABLE idgen_private.clock_lock IN SHARE UPDATE EXCLUSIVE MODE;
            drawn := nextval('idgen_private.clock');
            last_ms := drawn >> 20;
            now_ms := idgen_private.now_ms();
            IF last_ms >= now_ms THEN
                id := idgen_private.id_at(drawn, shard, l);
                IF id IS NOT NULL THEN
                    RAISE SQLSTATE 'IDG00';
                END IF;
            ELSIF idgen_private.has_leapt(last_ms, now_ms) THEN
                PERFORM idgen_private.refuse_leap(now_ms);
            END IF;
            IF last_ms IS DISTINCT FROM idgen_private.open_ms() THEN
                last_ms := idgen_private.skip_inherited(now_ms);
                is_first := true;
            END IF;

            ms := greatest(last_ms + 1, now_ms);
            IF l.tick_ms <> 1 THEN
                -- Any role can pass next_id() a made-up layout, which must not move the clock far.
                ms := least(greatest(idgen_private.first_with_room(ms, l), ms), ms + 1000);
                sequence := idgen_private.first_sequence(idgen_private.place_in_tick(ms, l), l);
            END IF;
            IF now_ms < l.epoch_ms OR ms >= l.end_ms THEN
                PERFORM idgen_private.refuse_time(now_ms, l);
            END IF;

            -- A burst may borrow a second from the future. After that, ids gain no more on the wall
            -- clock. A short wait keeps the lock, so that the other callers sleep and do not spin.
            IF ms - now_ms > 1000 AND ms IS DISTINCT FROM waited_for THEN
                wait_ms := ms - greatest(last_ms, now_ms);
                IF wait_ms > 1 THEN
                    RAISE SQLSTATE 'IDG00';
                END IF;
                PERFORM idgen_private.let_pass(wait_ms);
            END IF;
            drawn := idgen_private.set_clock(ms, 0);
            id := coalesce(idgen_private.id_of(ms, shard, sequence, l), 0);  -- null if made up
            RAISE SQLSTATE 'IDG00';
        EXCEPTION WHEN SQLSTATE 'IDG00' THEN
            EXIT WHEN id IS NOT NULL;
        END;
        PERFORM idgen_private.let_pass(wait_ms);
        waited_for := ms;
    END LOOP;

    IF is_first THEN
        PERFORM idgen_private.revoke_strays();  -- for a restore of the schema alone
    END IF;
    RETURN id;
END
$$;

CREATE FUNCTION idgen_private.refuse_shard(shard integer, l idgen_private.layout) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idgen_private.require('layout', l), idgen_private.require('shard', shard);
    RETURN idgen_private.refuse_number('shard', 'Shard numbers', shard, l.max_shard);
END
$$;

CREATE FUNCTION idgen_private.write_wal_once() RETURNS boolean LANGUAGE plpgsql
AS $$
BEGIN
    RETURN pg_catalog.setval('idgen_private.flush', 0) IS NOT NULL
        AND pg_catalog.set_config('idgen_private.wrote_wal', 'on', true) IS NOT NULL;
END
$$;

-- A transaction that has written no WAL commits without a flush, so the position of its id might
-- never reach the disk. The clock's nextval() seldom writes any, so this does, and returns true. A
-- transaction that begins with its only id is spared the cost of the setting.
CREATE FUNCTION idgen_private.ensure_flush() RETURNS boolean LANGUAGE sql
    RETURN CASE WHEN pg_current_xact_id_if_assigned() IS NULL
        THEN setval('idgen_private.flush', 0) IS NOT NULL
        ELSE current_setting('idgen_private.wrote_wal', true) = 'on' COLLATE "C"
            OR idgen_private.write_wal_once() END;

CREATE FUNCTION idgen_private.draw(shard integer, l idgen_private.layout) RETURNS bigint
    LANGUAGE sql
    RETURN CASE WHEN shard >> l.shard_bits = 0 AND idgen_private.ensure_flush()
        THEN nextval('idgen_private.clock') ELSE idgen_private.refuse_shard(shard, l) END;

-- Once the id is known, nextval() makes last_shard_id the sequence that lastval() reports, and
-- setval() makes the id its value in this session. Nothing cheaper makes lastval() fail for every
-- role: a superuser may read any sequence.
CREATE FUNCTION idgen_private.issue(drawn bigint, shard integer, l idgen_private.layout)
    RETURNS bigint LANGUAGE sql
    RETURN setval('idgen_private.last_shard_id',
        coalesce(idgen_private.id_at(drawn, shard, l), idgen_private.open_later(shard, l)),
        nextval('idgen_private.last_shard_id') IS NOT NULL);

-- The last two arguments are never read. Through them, a column's default depends on the sequences
-- that hold_clock() needs, so pg_restore --clean cannot drop those while it leaves the table.
CREATE FUNCTION idgen_private.next_id(shard integer, l idgen_private.layout,
        clock regclass DEFAULT 'idgen_private.clock', flush regclass DEFAULT 'idgen_private.flush')
    RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER
AS $$
DECLARE
    drawn constant bigint := idgen_private.draw(shard, l);
BEGIN
    RETURN idgen_private.issue(drawn, shard, l);
END
$$;

-- The same again, so that the default layout's shifts and masks are constants.
CREATE FUNCTION idgen_private.next_default_id(shard integer,
        clock regclass DEFAULT 'idgen_private.clock', flush regclass DEFAULT 'idgen_private.flush')
    RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER
AS $$
DECLARE
    drawn constant bigint := idgen_private.draw(shard, idgen_private.default_layout());
BEGIN
    RETURN idgen_private.issue(drawn, shard, idgen_private.default_layout());
END
$$;

CREATE FUNCTION @extschema@.next_shard_id(shard integer) RETURNS bigint LANGUAGE sql
    RETURN idgen_private.next_default_id(shard);
CREATE FUNCTION @extschema@.next_shard_id(shard integer, layout @extschema@.id_layout)
    RETURNS bigint LANGUAGE sql
    RETURN idgen_private.next_id(shard, idgen_private.layout_of(layout));

CREATE FUNCTION idgen_private.checked_count(shard integer, count integer, l idgen_private.layout)
    RETURNS integer LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF (shard >> l.shard_bits = 0) IS NOT TRUE THEN
        PERFORM idgen_private.refuse_shard(shard, l);
    END IF;
    PERFORM idgen_private.require('count', count);
    IF count < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('count %s is negative', count);
    END IF;
    RETURN count;
END
$$;

-- In SQL, and with generate_series() in a select list, so that each id is made as it is read.
CREATE FUNCTION @extschema@.next_shard_ids(shard integer, count integer)
    RETURNS SETOF bigint LANGUAGE sql
BEGIN ATOMIC
    SELECT @extschema@.next_shard_id(shard) FROM (SELECT generate_series(1,
        idgen_private.checked_count(shard, count, idgen_private.default_layout()))) numbers;
END;
CREATE FUNCTION @extschema@.next_shard_ids(shard integer, count integer,
        layout @extschema@.id_layout)
    RETURNS SETOF bigint LANGUAGE sql
BEGIN ATOMIC
    SELECT idgen_private.next_id(shard, l)
    FROM (SELECT l, generate_series(1, idgen_private.checked_count(shard, count, l))
          FROM (SELECT idgen_private.layout_of(layout) OFFSET 0) once (l)) numbers;
END;

CREATE FUNCTION @extschema@.last_shard_id() RETURNS bigint LANGUAGE sql
    RETURN currval('idgen_private.last_shard_id');
