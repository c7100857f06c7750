-- The generator's state. It is all in sequences, since those change at once for every session,
-- outlast a rollback, and reach standbys.
--
-- The sequence `clock` holds a position, ms << 20 | count. An id is one nextval() of it, if that
-- millisecond has not passed, and the layout has room for the count. Otherwise the caller takes a
-- lock, looks again, and opens a later millisecond with setval(). Others go on calling nextval()
-- meanwhile, but do not leave the old millisecond that way: only the first 2^16 counts are used,
-- and whoever draws a greater one waits for the lock. So the setval() takes nothing back, however
-- long its caller stalls after it has looked.

CREATE SEQUENCE idgen_private.clock AS bigint MINVALUE 0;
CREATE SEQUENCE idgen_private.opened AS bigint MINVALUE -9223372036854775808;
CREATE SEQUENCE idgen_private.timeline AS bigint MINVALUE 0;
CREATE SEQUENCE idgen_private.cutoff AS bigint MINVALUE 0;
CREATE SEQUENCE idgen_private.flush AS bigint MINVALUE 0;
CREATE SEQUENCE idgen_private.last_shard_id AS bigint MINVALUE 0 CYCLE;
COMMENT ON SEQUENCE idgen_private.clock IS 'Unix milliseconds << 20 | a count of ids';
COMMENT ON SEQUENCE idgen_private.opened
    IS 'the open millisecond, xor the stamp of the server''s run';
COMMENT ON SEQUENCE idgen_private.timeline IS 'the timeline on which the clock was last set';
COMMENT ON SEQUENCE idgen_private.cutoff IS 'the latest time given to idgen_advance_to';
COMMENT ON SEQUENCE idgen_private.flush IS 'set by each transaction that takes an id, to write WAL';
COMMENT ON SEQUENCE idgen_private.last_shard_id IS 'keeps each session''s last id as its currval';

-- Its stored value matters to nobody, and would cost two WAL records an id.
DO $$ BEGIN  -- install only
    IF current_setting('server_version_num')::integer >= 150000 THEN
        ALTER SEQUENCE idgen_private.last_shard_id SET UNLOGGED;
    END IF;
END $$;

-- Whoever sets the clock locks this view, in a mode that conflicts with no lock that other roles
-- can hold on it. Any role could take an advisory lock, and sit on it. The lock is taken in a block
-- that ends with the error IDG00, since only a rollback lets go of it before the commit.
CREATE VIEW idgen_private.clock_lock AS SELECT;  -- install only

-- Differs after a restart, a recovery from a crash, a promotion, and a restore into new sequences.
-- It is constant for as long as a session lives on a primary, and IMMUTABLE so that it is computed
-- only when a session plans its first call.
CREATE FUNCTION idgen_private.run_stamp() RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    recovered_to pg_lsn;
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE read_only_sql_transaction
            USING MESSAGE = 'cannot execute next_shard_id() during recovery';
    END IF;
    BEGIN
        recovered_to := pg_last_wal_replay_lsn();
    EXCEPTION WHEN feature_not_supported OR insufficient_privilege THEN
        NULL;  -- Some hosts withhold the functions that show WAL.
    END;
    RETURN hashtextextended(concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
        recovered_to, 'idgen_private.clock'::regclass::oid), 0);
END
$$;

-- Null if the host does not tell.
CREATE FUNCTION idgen_private.current_timeline() RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN ('x' || pg_walfile_name(pg_current_wal_lsn()))::bit(32)::bigint;
EXCEPTION WHEN feature_not_supported OR insufficient_privilege OR object_not_in_prerequisite_state
THEN
    RETURN NULL;
END
$$;

-- The millisecond that set_clock() last opened. If another run of the server did that, this is a
-- random number, which matches no position.
CREATE FUNCTION idgen_private.open_ms() RETURNS bigint LANGUAGE sql
    RETURN pg_sequence_last_value('idgen_private.opened') # idgen_private.run_stamp();

CREATE FUNCTION idgen_private.clock_ms() RETURNS bigint LANGUAGE sql
    RETURN coalesce(pg_sequence_last_value('idgen_private.clock') >> 20, 0);

-- The cast rounds to the nearest, so taking just under a half off first rounds down.
CREATE FUNCTION idgen_private.now_ms() RETURNS bigint LANGUAGE sql
    RETURN date_part('epoch', clock_timestamp()) * 1000 - 0.4995;

-- The caller holds the lock. A count of 65536 leaves no id in that millisecond. `opened` is set
-- second, so that the millisecond counts as open only once the clock is in it.
CREATE FUNCTION idgen_private.set_clock(ms bigint, count integer) RETURNS bigint LANGUAGE sql
    RETURN CASE WHEN setval('idgen_private.clock', (ms << 20) | count) IS NOT NULL
            AND setval('idgen_private.opened', ms # idgen_private.run_stamp()) IS NOT NULL
        THEN (ms << 20) | count END;

-- The promotions since the clock was last set, or null if the host does not tell. A dump may be
-- restored on a timeline that has nothing to do with its own, hence the limit.
CREATE FUNCTION idgen_private.promotions() RETURNS bigint LANGUAGE sql
    RETURN (SELECT int8smaller(5,
            timeline - coalesce(pg_sequence_last_value('idgen_private.timeline'), timeline))
        FROM idgen_private.current_timeline() timeline);

-- How far another run of the server may have got beyond what this one inherited. A burst leads the
-- wall clock by a second at most, and a crash loses less than a second of WAL. The margin for each
-- promotion covers a standby's lag, and a clock that is slow.
CREATE FUNCTION idgen_private.beyond_inherited(now_ms bigint, promotions bigint) RETURNS bigint
    LANGUAGE sql
    RETURN CASE idgen_private.clock_ms() WHEN 0 THEN 0
        ELSE greatest(idgen_private.clock_ms(), now_ms) + greatest(2000, 120000 * promotions) END;

-- Moves the clock past all that another run may have issued. The caller holds the lock.
CREATE FUNCTION idgen_private.skip_inherited(now_ms bigint) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    inherited constant bigint := idgen_private.clock_ms();
    skipped constant bigint :=
        idgen_private.beyond_inherited(now_ms, coalesce(idgen_private.promotions(), 1));
BEGIN
    PERFORM idgen_private.set_clock(skipped, 65536);
    PERFORM setval('idgen_private.timeline', idgen_private.current_timeline());
    IF skipped > 0 THEN
        RAISE LOG 'idgen skips from % to % after a restart, a promotion or a restore',
            idgen_private.time_at(inherited), idgen_private.time_at(skipped);
    END IF;
    RETURN skipped;
END
$$;

-- The clock never comes back, so one wild reading would stay in all later ids. SQL has no monotonic
-- clock with which to tell a leap from a quiet spell, so the limit is far above those. It is higher
-- still if the server has been down since, or the database comes from a dump.
CREATE FUNCTION idgen_private.has_leapt(last_ms bigint, now_ms bigint) RETURNS boolean LANGUAGE sql
    RETURN CASE WHEN now_ms - last_ms > 400 * bigint '86400000' THEN last_ms > 0
        AND (now_ms - last_ms > 1826 * bigint '86400000' OR last_ms = idgen_private.open_ms()) END;

CREATE FUNCTION idgen_private.refuse_leap(now_ms bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('clock has leapt ahead to %s', idgen_private.time_at(now_ms)),
        DETAIL = format('The horizon is %s.',
            idgen_private.time_at(idgen_private.clock_ms())),
        HINT = 'Correct the clock. If it is right, accept the leap with '
            'SELECT idgen_advance_to(now(), force => true).';
END
$$;

-- Default privileges would let other roles set the clock, hold its lock, or add to this schema.
-- They apply again whenever a dump is restored, so this is also called then.
CREATE FUNCTION idgen_private.revoke_strays() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT DISTINCT format('REVOKE %s ON %s FROM %s CASCADE', privilege_type, object,
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM (SELECT oid::regclass::text, relacl, relowner, 'SELECT' FROM pg_class
              WHERE relnamespace = 'idgen_private'::regnamespace AND relname IN ('clock', 'opened',
                  'timeline', 'cutoff', 'flush', 'last_shard_id', 'clock_lock', 'restores')
              UNION ALL
              SELECT 'SCHEMA idgen_private', nspacl, nspowner, 'USAGE' FROM pg_namespace
              WHERE nspname = 'idgen_private') objects (object, acl, owner, harmless),
            aclexplode(acl)
        WHERE grantee NOT IN (owner, 'pg_database_owner'::regrole) AND privilege_type <> harmless
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

GRANT SELECT ON idgen_private.clock, idgen_private.opened, idgen_private.timeline,
    idgen_private.cutoff, idgen_private.flush, idgen_private.last_shard_id TO PUBLIC;
GRANT UPDATE ON idgen_private.clock, idgen_private.opened, idgen_private.timeline,
    idgen_private.cutoff, idgen_private.clock_lock TO pg_database_owner;
