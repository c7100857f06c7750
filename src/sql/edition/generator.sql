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

CREATE FUNCTION idgen_private.sequence_at(drawn bigint, l idgen_private.layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN CASE l.tick_ms WHEN 1 THEN drawn & 1048575 ELSE (drawn & 1048575)
        + idgen_private.first_sequence(idgen_private.place_in_tick(drawn >> 20, l), l) END;

-- open_ms was read before the position was drawn. So a position from before a restart is refused,
-- and so is one that a million failed calls have carried into the next millisecond.
CREATE FUNCTION idgen_private.is_usable(drawn bigint, open_ms bigint, l idgen_private.layout)
    RETURNS boolean LANGUAGE sql
    RETURN drawn >> 20 = open_ms
        AND open_ms >= l.epoch_ms AND open_ms < idgen_private.end_ms(l)
        AND CASE l.tick_ms WHEN 1 THEN drawn & 1048575 < 1 << least(l.sequence_bits, 16)
            ELSE drawn & 1048575 < 65536 AND idgen_private.sequence_at(drawn, l)
                    < idgen_private.first_sequence(idgen_private.place_in_tick(open_ms, l) + 1, l)
                AND open_ms - idgen_private.place_in_tick(open_ms, l)
                    > coalesce(pg_sequence_last_value('idgen_private.cutoff'), 0) END
        AND clock_timestamp() - 'epoch' < (open_ms + 1) * interval '1 ms';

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

-- Spins, because pg_sleep() goes by the wall clock: if that stepped back by a day, it would sleep for
-- a day. The count ends the wait if the clock stands still.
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
            idgen_private.time_at(idgen_private.end_ms(l)), idgen_private.time_at(now_ms)),
        HINT = 'Check the clock and idgen_horizon(), or use a layout that lasts longer.';
END
$$;

-- Returns a usable position, from a later millisecond unless someone has just opened one.
CREATE FUNCTION idgen_private.open_later(l idgen_private.layout) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    last_ms bigint;
    now_ms bigint;
    ms bigint;
    drawn bigint;
BEGIN
    LOCK TABLE idgen_private.clock_lock IN EXCLUSIVE MODE;
    last_ms := idgen_private.open_ms();
    drawn := nextval('idgen_private.clock');
    IF idgen_private.is_usable(drawn, last_ms, l) THEN
        RAISE SQLSTATE 'IDG00';
    END IF;

    now_ms := idgen_private.now_ms();
    IF idgen_private.has_leapt(now_ms) THEN
        PERFORM idgen_private.refuse_leap(now_ms);
    END IF;
    IF drawn >> 20 IS DISTINCT FROM last_ms THEN
        last_ms := idgen_private.skip_inherited(now_ms);
    END IF;
    ms := greatest(last_ms + 1, now_ms);
    -- Any role can pass a made-up layout to next_id(), and must not move the clock far with it.
    IF l.tick_ms <> 1 THEN
        ms := least(greatest(idgen_private.first_with_room(ms, l), ms), ms + 1000);
    END IF;
    IF now_ms < l.epoch_ms OR ms >= idgen_private.end_ms(l) THEN
        PERFORM idgen_private.refuse_time(now_ms, l);
    END IF;

    -- A burst may borrow a second from the future. After that, ids gain no more on the clock.
    IF ms - now_ms > 1000 THEN
        PERFORM idgen_private.let_pass(ms - greatest(last_ms, now_ms));
    END IF;
    drawn := idgen_private.set_clock(ms, 0);
    RAISE SQLSTATE 'IDG00';
EXCEPTION WHEN SQLSTATE 'IDG00' THEN
    RETURN drawn;
END
$$;

CREATE FUNCTION idgen_private.refuse_shard(shard integer, l idgen_private.layout) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idgen_private.require('layout', l), idgen_private.require('shard', shard);
    RETURN idgen_private.refuse_number('shard', 'Shard numbers', shard,
        idgen_private.all_ones(l.shard_bits));
END
$$;

CREATE FUNCTION idgen_private.checked_shard(shard integer, l idgen_private.layout) RETURNS bigint
    LANGUAGE sql
    RETURN CASE WHEN shard >> l.shard_bits = 0 THEN shard
        ELSE idgen_private.refuse_shard(shard, l) END;

-- nextval() makes last_shard_id the sequence that lastval() reports, and setval() makes the id its
-- value in this session. They also write WAL, which the clock's nextval() seldom does. Without
-- that, a transaction that changes nothing else would commit before its position is on disk.
CREATE FUNCTION idgen_private.issue(drawn bigint, shard bigint, l idgen_private.layout)
    RETURNS bigint LANGUAGE sql
    RETURN CASE WHEN nextval('idgen_private.last_shard_id') IS NOT NULL
        THEN setval('idgen_private.last_shard_id', idgen_private.id_of(drawn >> 20, shard,
            idgen_private.sequence_at(drawn, l), l)) END;

CREATE FUNCTION idgen_private.next_id(shard integer, l idgen_private.layout) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
AS $$
DECLARE
    checked constant bigint := idgen_private.checked_shard(shard, l);
    open_ms constant bigint := idgen_private.open_ms();
    drawn bigint := pg_catalog.nextval('idgen_private.clock'::pg_catalog.regclass);
BEGIN
    IF idgen_private.is_usable(drawn, open_ms, l) IS NOT TRUE THEN
        drawn := idgen_private.open_later(l);
    END IF;
    RETURN idgen_private.issue(drawn, checked, l);
END
$$;

-- The same again, so that the default layout's shifts and masks are constants.
CREATE FUNCTION @extschema@.next_shard_id(shard integer) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
AS $$
DECLARE
    checked constant bigint := idgen_private.checked_shard(shard, idgen_private.default_layout());
    open_ms constant bigint := idgen_private.open_ms();
    drawn bigint := pg_catalog.nextval('idgen_private.clock'::pg_catalog.regclass);
BEGIN
    IF idgen_private.is_usable(drawn, open_ms, idgen_private.default_layout()) IS NOT TRUE THEN
        drawn := idgen_private.open_later(idgen_private.default_layout());
    END IF;
    RETURN idgen_private.issue(drawn, checked, idgen_private.default_layout());
END
$$;

CREATE FUNCTION @extschema@.next_shard_id(shard integer, layout @extschema@.id_layout)
    RETURNS bigint LANGUAGE sql
    RETURN idgen_private.next_id(shard, idgen_private.layout_of(layout));

CREATE FUNCTION idgen_private.checked_count(shard integer, count integer, l idgen_private.layout)
    RETURNS integer LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idgen_private.checked_shard(shard, l), idgen_private.require('count', count);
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
