-- Claiming, renewing and releasing worker numbers.
--
-- A lease gives a worker a "window", the span of time that its ids may carry. Each window of a
-- number starts after the end of the previous one, as stored in the number's row, whatever the
-- clock says. The clock decides only when a number may pass to another worker. So a wrong clock can
-- end a lease early, but can never repeat an id.

CREATE FUNCTION idgen_private.window_end(not_before timestamptz, ttl interval)
    RETURNS timestamptz LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.require('ttl', ttl);
    IF extract(epoch FROM ttl) NOT BETWEEN 0.001 AND 86400 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('ttl %s is out of range', ttl),
            HINT = 'A lease lasts from 1 millisecond to 1 day, and can be renewed.';
    END IF;
    RETURN date_trunc('ms', greatest(not_before, clock_timestamp())
        + make_interval(secs => extract(epoch FROM ttl)));
END $$;
COMMENT ON FUNCTION idgen_private.window_end(timestamptz, interval)
    IS 'when a window ends that is granted or renewed now';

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

CREATE FUNCTION idgen_private.check_lease_clock(expires_at timestamptz) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'idgen_check_lease_clock' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.check_lease_clock(timestamptz) IS 'implementation of lease_clock';

-- A session that loaded its library before the upgrade lacks that function, and its workers must not
-- lose their leases for that.
CREATE FUNCTION idgen_private.lease_clock(expires_at timestamptz) RETURNS timestamptz
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN idgen_private.check_lease_clock(expires_at);
EXCEPTION WHEN undefined_function THEN
    RETURN clock_timestamp();
END $$;
COMMENT ON FUNCTION idgen_private.lease_clock(timestamptz)
    IS 'refuse a leap of the clock, note a new window''s end, and say by when a lease is over';

-- After a promotion, all windows begin after a floor that is far ahead of the clock. A claim may
-- then begin as late as this, half a margin past the floor, which the next promotion's skip still
-- covers. Null once the clock has passed that time.
CREATE FUNCTION idgen_private.floor_reach() RETURNS timestamptz LANGUAGE sql
    RETURN (SELECT reach FROM idgen_private.window_floor,
        LATERAL (SELECT to_timestamp(last_value / 1000.0)
            + current_setting('idgen.failover_lease_margin', true)::interval / 2) r (reach)
        WHERE reach > clock_timestamp());
COMMENT ON FUNCTION idgen_private.floor_reach() IS 'how far windows may run ahead after a promotion';

-- A lease normally ends with its window. One that is so far ahead would then keep a dead worker's
-- number for an hour, so it ends a ttl from now instead.
CREATE FUNCTION idgen_private.held_until(not_before timestamptz, ttl interval, clock timestamptz)
    RETURNS timestamptz LANGUAGE sql
    RETURN CASE WHEN not_before > clock + interval '1 min' AND idgen_private.floor_reach() IS NOT NULL
        THEN idgen_private.window_end(clock, ttl) END;
COMMENT ON FUNCTION idgen_private.held_until(timestamptz, interval, timestamptz)
    IS 'when a lease ends whose window is far ahead, or null for any other';

-- `horizon` is the later of the horizon and the floor.
CREATE FUNCTION idgen_private.claim_worker(pool text, ttl interval, horizon timestamptz,
        OUT worker integer, OUT token uuid, OUT not_before timestamptz, OUT expires_at timestamptz)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    clock timestamptz := date_trunc('ms', clock_timestamp());
    -- Released windows may end in the future. Without a limit, each claim could add to that lead.
    latest_start timestamptz := greatest(idgen_private.window_end(horizon, ttl) + '1 min',
        idgen_private.floor_reach());
    used_until timestamptz;
BEGIN
    PERFORM idgen_private.refuse_subscriber();
    SELECT w.worker, greatest(w.expires_at, horizon) INTO worker, used_until
    FROM idgen_private.workers w
    WHERE w.pool = pool AND (w.expires_at IS NULL OR w.expires_at <= clock
        OR (w.token_hash IS NULL OR w.held_until <= clock) AND w.expires_at <= latest_start)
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
    clock := idgen_private.lease_clock(expires_at);
    UPDATE idgen_private.workers w
    SET token_hash = sha256(uuid_send(token)), not_before = not_before, expires_at = expires_at,
        ttl_ms = 1000 * extract(epoch FROM ttl),
        held_until = idgen_private.held_until(not_before, ttl, clock)
    WHERE w.worker = worker;
    PERFORM idgen_private.commit_durably();
END $$;
COMMENT ON FUNCTION idgen_private.claim_worker(text, interval, timestamptz)
    IS 'implementation of idgen_claim_worker';
REVOKE ALL ON FUNCTION idgen_private.claim_worker(text, interval, timestamptz) FROM PUBLIC;

CREATE FUNCTION @extschema@.idgen_claim_worker(pool text, ttl interval,
        OUT worker integer, OUT token uuid, OUT not_before timestamptz, OUT expires_at timestamptz)
    RETURNS record AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.idgen_claim_worker(text, interval)
    IS 'lease a worker number, and a window of time to make ids in';

CREATE FUNCTION idgen_private.lock_lease(token uuid) RETURNS idgen_private.workers
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease idgen_private.workers;
BEGIN
    PERFORM idgen_private.require('token', token);
    SELECT * INTO lease FROM idgen_private.workers WHERE token_hash = sha256(uuid_send(token))
    FOR UPDATE;
    IF NOT FOUND OR least(lease.expires_at, lease.held_until) <= idgen_private.lease_clock(NULL) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'token holds no worker number',
            DETAIL = 'Its lease has expired or been released, or its claim was never committed.',
            HINT = 'Stop using the number, and claim another.';
    END IF;
    RETURN lease;
END $$;
COMMENT ON FUNCTION idgen_private.lock_lease(uuid) IS 'find and lock the lease that a token holds';

CREATE FUNCTION @extschema@.idgen_renew_worker(token uuid, ttl interval) RETURNS timestamptz
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease idgen_private.workers := idgen_private.lock_lease(token);
    held timestamptz;
BEGIN
    PERFORM idgen_private.refuse_subscriber();
    -- Never shorter: the holder may have used all that it was given.
    lease.expires_at := greatest(lease.expires_at, idgen_private.window_end(lease.not_before, ttl));
    held := idgen_private.held_until(lease.not_before, ttl,
        idgen_private.lease_clock(lease.expires_at));
    UPDATE idgen_private.workers
    SET expires_at = lease.expires_at, ttl_ms = greatest(ttl_ms, 1000 * extract(epoch FROM ttl)),
        held_until = CASE WHEN held_until > held THEN held_until ELSE held END
    WHERE worker = lease.worker;
    PERFORM idgen_private.commit_durably();
    RETURN lease.expires_at;
END $$;
COMMENT ON FUNCTION @extschema@.idgen_renew_worker(uuid, interval)
    IS 'extend a lease, and return the new end of its window';

CREATE FUNCTION @extschema@.idgen_release_worker(token uuid, last_used timestamptz) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease idgen_private.workers := idgen_private.lock_lease(token);
BEGIN
    -- A time outside the window says nothing of what was used, and nor does null.
    IF last_used >= lease.not_before AND last_used < lease.expires_at THEN
        lease.expires_at := least(lease.expires_at,
            date_trunc('ms', greatest(last_used, clock_timestamp())) + '1 ms');
    END IF;
    UPDATE idgen_private.workers SET token_hash = NULL, expires_at = lease.expires_at
    WHERE worker = lease.worker;
END $$;
COMMENT ON FUNCTION @extschema@.idgen_release_worker(uuid, timestamptz)
    IS 'give a worker number back, with the part of its window after last_used';
