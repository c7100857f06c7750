-- Locking all that a conversion changes, while the application goes on taking locks of its own.

-- The relations in the order in which to lock them. Views come first, as they do for a query. Both
-- tables of a foreign key are listed, because dropping it locks both, but not one that the caller
-- has no right to lock. Sequences are listed because a transaction that has called nextval() keeps
-- the sequence locked, whether or not it has touched the table.
CREATE FUNCTION idgen_private.convert_relations(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS regclass[] LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH relations (rel, rank) AS (
        SELECT rel, CASE WHEN object = rel THEN -step ELSE 1 END
        FROM idgen_private.convert_dependents(linked, replaced) WHERE fate = 'remade'
        UNION SELECT rel, 0 FROM unnest(linked) WHERE is_key
        UNION SELECT rel, 1 FROM unnest(linked) WHERE narrow AND parents = 0
        UNION SELECT rel, 1 FROM unnest(replaced) rel
            WHERE rel NOT IN (SELECT inhrelid FROM pg_inherits)
        UNION SELECT unnest(ARRAY[conrelid, confrelid]), 1
            FROM idgen_private.convert_foreign_keys(linked, replaced)
        UNION SELECT seq, 2 FROM idgen_private.key_sequences(linked)
            WHERE (link = 'a' OR NOT is_shared) AND NOT idgen_private.citus_holds_sequence(seq, rel)
        UNION SELECT seq, 2 FROM idgen_private.owned_sequences(replaced || ARRAY(
                SELECT rel FROM unnest(linked) WHERE narrow))
            WHERE (rel = ANY (replaced) OR (rel, name) IN (SELECT rel, name FROM unnest(linked)))
                AND NOT idgen_private.citus_holds_sequence(seq, rel)
    )
    SELECT ARRAY(SELECT rel FROM relations JOIN pg_class c ON c.oid = rel
        WHERE NOT pg_is_other_temp_schema(relnamespace) AND CASE WHEN relkind IN ('r', 'p')
            THEN has_table_privilege(rel, 'UPDATE, DELETE, TRUNCATE') OR rel = ANY (replaced)
            ELSE pg_has_role(relowner, 'USAGE') END
        GROUP BY rel ORDER BY min(rank), rel::text COLLATE "C")
$$;
COMMENT ON FUNCTION idgen_private.convert_relations(idgen_private.linked_column[], regclass[])
    IS 'the tables, views and sequences that a conversion must lock';

CREATE FUNCTION idgen_private.lock_room() RETURNS integer
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT current_setting('max_locks_per_transaction')::integer * sum(setting::integer)
    FROM pg_settings WHERE name IN
        ('max_connections', 'max_prepared_transactions', 'max_worker_processes', 'max_wal_senders')
$$;
COMMENT ON FUNCTION idgen_private.lock_room() IS 'how many locks the server is sure to hold';

-- With no room left for locks, the application's statements would fail too.
CREATE FUNCTION idgen_private.lock_shortage(locks bigint) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('one transaction takes about %s locks, which needs max_locks_per_transaction = %s',
        locks, locks * current_setting('max_locks_per_transaction')::integer / room + 1)
    FROM idgen_private.lock_room() room WHERE locks > room
$$;
COMMENT ON FUNCTION idgen_private.lock_shortage(bigint)
    IS 'the obstacle, if the server lacks room for so many locks';

-- The application locks these relations in an order of its own, and in a deadlock its transaction
-- could be the one to fail. So only the first lock is awaited for the caller's whole lock_timeout.
-- Each later one is awaited for patience_ms.
CREATE FUNCTION idgen_private.try_to_lock(relations regclass[], patience_ms integer)
    RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    own_timeout constant text := current_setting('lock_timeout');
    awaited regclass;
    statement text;
    lingers boolean;
BEGIN
    -- LOCK on a view would lock all that it reads. Giving it to its owner locks the view alone.
    FOR awaited, statement, lingers IN
        SELECT rel, CASE WHEN relkind IN ('r', 'p') THEN format('LOCK TABLE %s', rel)
            ELSE format('ALTER TABLE %s OWNER TO %s', rel, relowner::regrole) END,
            n = min(n) FILTER (WHERE relkind = 'S' AND deptype = 'i') OVER ()
        FROM unnest(relations) WITH ORDINALITY r (rel, n) JOIN pg_class c ON c.oid = rel
        LEFT JOIN pg_depend ON (classid, objid, deptype) = (c.tableoid, c.oid, 'i') ORDER BY n
    LOOP
        -- A session's lastval() goes with an identity's sequence, and the clients that have just
        -- let go of the tables are about to call it.
        PERFORM pg_sleep(0.03) WHERE lingers;
        EXECUTE statement;
        PERFORM set_config('lock_timeout', patience_ms::text, true);
    END LOOP;
    PERFORM set_config('lock_timeout', own_timeout, true);
    RETURN NULL;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    RETURN awaited;
END
$$;
COMMENT ON FUNCTION idgen_private.try_to_lock(regclass[], integer)
    IS 'lock all these relations and return null, or lock none and return the one that was busy';

-- Each attempt begins with the relation that was busy. The wait grows, so that steady traffic
-- cannot hold this off for ever.
CREATE FUNCTION idgen_private.convert_lock(tables regclass[]) RETURNS void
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
