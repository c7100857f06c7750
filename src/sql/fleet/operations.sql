-- What idgenctl needs in each node: its records of moves, of an unfinished import and of the files
-- applied to each shard, and the functions that its moves and migrations call.

CREATE TABLE @extschema@.idgen_moves (
    shard integer PRIMARY KEY,
    source text NOT NULL,
    target text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    verified boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE @extschema@.idgen_moves
    IS 'unfinished shard moves from or to this node, kept by idgenctl';
COMMENT ON COLUMN @extschema@.idgen_moves.verified
    IS 'on the source: the copy was found equal, so the target may have taken the shard over';

-- More about moves. idgen_moves cannot get these columns, since a subscriber that has not been
-- updated would lack them.
CREATE TABLE idgen_private.handovers (
    shard integer PRIMARY KEY,
    number bigint NOT NULL DEFAULT 0,
    keeps_old_copy boolean NOT NULL DEFAULT false,
    sequences jsonb
);
COMMENT ON TABLE idgen_private.handovers
    IS 'for a shard that this node has or had: how often it had moved, whether its unfinished move has --keep, and where that stopped its sequences';

CREATE TABLE @extschema@.idgen_imports (
    token text PRIMARY KEY,
    source text NOT NULL,
    tables text NOT NULL
);
COMMENT ON TABLE @extschema@.idgen_imports IS 'the unfinished import into the shards, kept by idgenctl';

SELECT pg_extension_config_dump('idgen_private.handovers', '');
SELECT pg_extension_config_dump('@extschema@.idgen_imports', '');
GRANT SELECT ON idgen_private.handovers, @extschema@.idgen_imports TO PUBLIC;
GRANT INSERT, UPDATE, DELETE ON idgen_private.handovers, @extschema@.idgen_imports
    TO pg_database_owner;

CREATE TABLE @extschema@.idgen_migrations (
    shard integer,
    name text,
    checksum text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (shard, name)
);
COMMENT ON TABLE @extschema@.idgen_migrations
    IS 'the files that idgenctl has applied to the shards of this node';

SELECT pg_extension_config_dump('@extschema@.idgen_moves', '');
SELECT pg_extension_config_dump('@extschema@.idgen_migrations', '');
GRANT SELECT ON @extschema@.idgen_moves, @extschema@.idgen_migrations TO PUBLIC;
GRANT INSERT, UPDATE, DELETE ON @extschema@.idgen_moves, @extschema@.idgen_migrations
    TO pg_database_owner;

CREATE FUNCTION idgen_private.pulse(pid integer) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_pulse' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.pulse(integer)
    IS 'a number that rises unless that session of this role has stalled; null if unknown';

-- The triggers that call this have a WHEN clause which holds while the node does not own the shard.
CREATE FUNCTION idgen_private.frozen() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('shard %s is moving to node "%s"', TG_ARGV[0], TG_ARGV[1]),
        DETAIL = format('Table %I.%I is read-only meanwhile.', TG_TABLE_SCHEMA, TG_TABLE_NAME),
        HINT = 'Look the shard''s node up again and retry the transaction.',
        SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME;
END
$$;
COMMENT ON FUNCTION idgen_private.frozen()
    IS 'trigger with which idgenctl refuses writes to a shard that is moving';

-- The "fence" of a shard's new copy. No trigger fires for a read, but the planner evaluates the
-- constant expressions of a table's extended statistics whenever it plans a scan. So each table has
-- this call as one, until no snapshot from before the handover is left. That is why it is declared
-- immutable, which also makes it read with the query's own snapshot. Autovacuum has no query.
-- COPY TO is not planned, and only src/pg/map/rechecks.cpp can have it make this call.
CREATE FUNCTION idgen_private.fence(shard integer, handover bigint) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_query() IS NULL OR current_setting('application_name') ^@ 'idgenctl' OR EXISTS (
        SELECT FROM idgen_private.handovers h WHERE h.shard = fence.shard AND number >= handover)
    THEN
        RETURN true;
    END IF;
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('shard %s had not moved to this node when the transaction began', shard),
        HINT = 'Look the shard''s node up again and retry the transaction.';
END
$$;
COMMENT ON FUNCTION idgen_private.fence(integer, bigint)
    IS 'fails under a snapshot that would miss rows of a shard that moves here';

CREATE FUNCTION idgen_private.begin_migration(shard integer, name text, checksum text)
    RETURNS boolean
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Keeps moves out, which hold this lock shared. A psql can outlive the idgenctl that started
    -- it, and that one's locks.
    PERFORM pg_advisory_xact_lock(x'6964676e'::int, -2);
    IF @extschema@.shard_node(shard) IS DISTINCT FROM @extschema@.idgen_local_node() THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('shard %s belongs to node "%s"', shard, @extschema@.shard_node(shard));
    END IF;
    INSERT INTO @extschema@.idgen_migrations VALUES (shard, name, checksum) ON CONFLICT DO NOTHING;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idgen_private.begin_migration(integer, text, text)
    IS 'records that idgenctl applies a file to a shard; false if the shard has had it';

CREATE FUNCTION idgen_private.refuse_commit() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE invalid_transaction_termination USING
        MESSAGE = 'a migration file must not commit',
        HINT = 'Take BEGIN and COMMIT out: idgenctl runs the file in one transaction a shard.';
END
$$;
COMMENT ON FUNCTION idgen_private.refuse_commit()
    IS 'the error with which idgenctl keeps a migration file from committing part-way';

-- Only a privileged role may see a standby's position. A backup is no standby, and neither is
-- pg_receivewal, which reports what it has written but nothing replayed.
CREATE FUNCTION idgen_private.standbys(wanted pg_lsn) RETURNS TABLE (name text, is_behind boolean)
    LANGUAGE sql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce('the standby of slot "' || slot_name || '"', 'standby "' || application_name || '"'),
        bool_or(coalesce(flush_lsn, restart_lsn, '0/0') < wanted)
    FROM (SELECT r.* FROM pg_stat_replication r JOIN pg_stat_activity USING (pid)
          WHERE datid IS NULL) sender
        FULL JOIN (SELECT * FROM pg_replication_slots
                   WHERE slot_type = 'physical' AND wal_status <> 'lost') slot ON active_pid = pid
    WHERE state IS DISTINCT FROM 'backup' AND (replay_lsn IS NOT NULL OR write_lsn IS NULL)
    GROUP BY 1
$$;
COMMENT ON FUNCTION idgen_private.standbys(pg_lsn)
    IS 'the standbys that are connected or hold a slot, and whether each lacks WAL before this position';
