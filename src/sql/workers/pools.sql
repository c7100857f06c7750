-- Worker pools. src/pg/map/worker_pools.h reads the first table's columns by position, and
-- src/pg/workers/window_floor.cpp the second's.

CREATE TABLE @extschema@.idgen_worker_pools (
    name text PRIMARY KEY CHECK (octet_length(name) BETWEEN 1 AND 63),
    first integer NOT NULL,
    last integer NOT NULL,
    usable_by name NOT NULL,
    CHECK (0 <= first AND first <= last AND last <= 65535),
    CONSTRAINT idgen_worker_pools_apart EXCLUDE USING gist (int4range(first, last, '[]') WITH &&)
);
COMMENT ON TABLE @extschema@.idgen_worker_pools IS 'the shard numbers lent to applications';

-- Every number has a row from the start, so that a claim can lock one or skip it.
CREATE TABLE idgen_private.workers (
    worker integer PRIMARY KEY,
    pool text NOT NULL,       -- no foreign key, for the same reason as in idgen_shards
    token_hash bytea UNIQUE,  -- everyone may read what is dumped; null once released
    not_before timestamptz,   -- null until the first claim
    expires_at timestamptz,
    ttl_ms integer,           -- the longest that this window's claim or renewals asked for
    held_until timestamptz    -- when the lease ends, if that is before its window does
);
COMMENT ON TABLE idgen_private.workers IS 'each worker number''s latest window';

SELECT pg_extension_config_dump('@extschema@.idgen_worker_pools', '');
SELECT pg_extension_config_dump('idgen_private.workers', '');

-- See src/pg/workers/window_floor.h.
CREATE SEQUENCE idgen_private.window_floor AS bigint MINVALUE 0;
COMMENT ON SEQUENCE idgen_private.window_floor
    IS 'a time that new windows begin after, in Unix milliseconds';

CREATE FUNCTION idgen_private.window_floor() RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'idgen_window_floor' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.window_floor()
    IS 'a time that bounds the windows lost in a failover or to DROP EXTENSION';

CREATE FUNCTION idgen_private.raise_window_floor(unix_ms bigint) RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_raise_window_floor' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.raise_window_floor(bigint) IS 'load the floor from a dump';

CREATE FUNCTION idgen_private.check_shard_is_unpooled()
    RETURNS trigger
    AS 'MODULE_PATHNAME', 'idgen_check_shard_is_unpooled' LANGUAGE c;
CREATE FUNCTION idgen_private.check_pool_is_unmapped()
    RETURNS trigger
    AS 'MODULE_PATHNAME', 'idgen_check_pool_is_unmapped' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.check_shard_is_unpooled()
    IS 'keep the map out of the worker pools';
COMMENT ON FUNCTION idgen_private.check_pool_is_unmapped()
    IS 'keep the worker pools out of the map';

CREATE TRIGGER idgen_unpooled AFTER INSERT OR UPDATE OF shard ON @extschema@.idgen_shards
    FOR EACH ROW EXECUTE FUNCTION idgen_private.check_shard_is_unpooled();
COMMENT ON TRIGGER idgen_unpooled ON @extschema@.idgen_shards
    IS 'keeps the map out of the worker pools';
CREATE TRIGGER idgen_unmapped
    AFTER INSERT OR UPDATE OF first, last ON @extschema@.idgen_worker_pools
    FOR EACH ROW EXECUTE FUNCTION idgen_private.check_pool_is_unmapped();
COMMENT ON TRIGGER idgen_unmapped ON @extschema@.idgen_worker_pools
    IS 'keeps the worker pools out of the map';
CREATE TRIGGER idgen_invalidate AFTER INSERT OR UPDATE OR DELETE ON @extschema@.idgen_worker_pools
    FOR EACH ROW EXECUTE FUNCTION idgen_private.invalidate();
COMMENT ON TRIGGER idgen_invalidate ON @extschema@.idgen_worker_pools
    IS 'makes every session read this table again';
ALTER TABLE @extschema@.idgen_shards ENABLE ALWAYS TRIGGER idgen_unpooled;
ALTER TABLE @extschema@.idgen_worker_pools
    ENABLE ALWAYS TRIGGER idgen_unmapped, ENABLE ALWAYS TRIGGER idgen_invalidate;

CREATE FUNCTION idgen_private.make_commit_durable() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_guard_commit' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.make_commit_durable() IS 'implementation of commit_durably';

-- A session that loaded 1.0.0's library before the upgrade lacks that function, and its workers
-- must not lose their leases for that.
CREATE FUNCTION idgen_private.commit_durably() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.make_commit_durable();
EXCEPTION WHEN undefined_function THEN
    PERFORM set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') IN ('off', 'local');
END $$;
COMMENT ON FUNCTION idgen_private.commit_durably()
    IS 'keep a crash or a failover from undoing this transaction once it has committed';

CREATE FUNCTION @extschema@.idgen_create_worker_pool(name text, first integer, last integer,
        usable_by name DEFAULT 'pg_database_owner')
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    other record;
BEGIN
    PERFORM idgen_private.check_definition(name, usable_by),
        idgen_private.require('first', first), idgen_private.require('last', last);
    IF NOT (0 <= first AND first <= last AND last <= 65535) THEN
        RAISE numeric_value_out_of_range
        USING MESSAGE = format('%s to %s is not a range of worker numbers', first, last),
            HINT = 'Worker numbers run from 0 to 65535. Give the lower one first.';
    END IF;

    INSERT INTO @extschema@.idgen_worker_pools VALUES (name, first, last, usable_by)
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
        INSERT INTO idgen_private.workers SELECT generate_series(first, last), name;
    ELSIF EXISTS (SELECT FROM @extschema@.idgen_worker_pools p WHERE p.name = name) THEN
        RAISE duplicate_object USING MESSAGE = format('worker pool "%s" already exists', name);
    ELSE
        SELECT * INTO other FROM @extschema@.idgen_worker_pools p
        WHERE p.first <= last AND p.last >= first ORDER BY p.first;
        RAISE exclusion_violation
        USING MESSAGE = format('worker pool "%s" would overlap worker pool "%s"', name, other.name),
            DETAIL = format('That pool has numbers %s to %s.', other.first, other.last);
    END IF;
END $$;
COMMENT ON FUNCTION @extschema@.idgen_create_worker_pool(text, integer, integer, name)
    IS 'set shard numbers aside for applications to claim';

-- Once the pool's rows are gone, only the horizon keeps its ids from being issued again:
-- next_shard_id() and the first windows of any later pool both start after it. So the horizon is
-- advanced to the end of the last window. That end may be at most 2 seconds ahead, about as far as
-- the horizon often is in normal use.
CREATE FUNCTION @extschema@.idgen_drop_worker_pool(name text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    held boolean;
    used_until timestamptz;
    horizon timestamptz := @extschema@.idgen_horizon();
    floor timestamptz := nullif(idgen_private.window_floor(), 'epoch');
BEGIN
    PERFORM idgen_private.require('name', name), idgen_private.commit_durably();
    WITH gone AS (DELETE FROM idgen_private.workers w WHERE w.pool = name RETURNING *)
    SELECT bool_or(token_hash IS NOT NULL AND expires_at > clock_timestamp()),
        max(greatest(expires_at, floor))
    INTO held, used_until FROM gone;
    IF held OR used_until > greatest(clock_timestamp(), horizon) + '2 s' THEN
        RAISE object_in_use USING MESSAGE = format('worker pool "%s" is in use', name),
            DETAIL = format('Its last window ends at %s.', used_until),
            HINT = 'Release any numbers that are held, and wait until then.';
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
COMMENT ON FUNCTION @extschema@.idgen_drop_worker_pool(text)
    IS 'take back the numbers of a worker pool that is no longer in use';

CREATE FUNCTION @extschema@.idgen_reset_worker_pool(name text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    clock constant timestamptz := date_trunc('ms', clock_timestamp());
BEGIN
    PERFORM idgen_private.require('name', name);
    IF NOT rolsuper FROM pg_roles WHERE rolname = current_user THEN
        RAISE insufficient_privilege USING MESSAGE = 'must be superuser to reset a worker pool';
    END IF;
    UPDATE idgen_private.workers w
    SET token_hash = NULL, ttl_ms = NULL, held_until = NULL,
        not_before = CASE WHEN w.not_before > clock THEN clock ELSE w.not_before END,
        expires_at = CASE WHEN w.expires_at > clock THEN clock ELSE w.expires_at END
    WHERE w.pool = name;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('worker pool "%s" does not exist', idgen_private.excerpt(name));
    END IF;
END $$;
COMMENT ON FUNCTION @extschema@.idgen_reset_worker_pool(text)
    IS 'end all windows now after a wrong clock; ids past that can be made again';
REVOKE ALL ON FUNCTION @extschema@.idgen_reset_worker_pool(text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @extschema@.idgen_reset_worker_pool(text) TO pg_database_owner;

CREATE VIEW @extschema@.idgen_worker_status AS
    SELECT pool, worker,
        token_hash IS NOT NULL AND coalesce(held_until, expires_at) > clock_timestamp() AS held,
        not_before, expires_at
    FROM idgen_private.workers;
COMMENT ON VIEW @extschema@.idgen_worker_status IS 'each worker number, and its latest window';

REVOKE ALL ON FUNCTION @extschema@.idgen_create_worker_pool(text, integer, integer, name),
    @extschema@.idgen_drop_worker_pool(text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @extschema@.idgen_create_worker_pool(text, integer, integer, name),
    @extschema@.idgen_drop_worker_pool(text) TO pg_database_owner;
GRANT SELECT ON @extschema@.idgen_worker_pools, @extschema@.idgen_worker_status,
    idgen_private.workers TO PUBLIC;
GRANT INSERT, UPDATE (usable_by), DELETE ON @extschema@.idgen_worker_pools TO pg_database_owner;
GRANT INSERT, DELETE ON idgen_private.workers TO pg_database_owner;
