-- From the last batch of the change log until the swap, each writer "mirrors" its changes to the
-- shadow in its own transaction. So every snapshot from then on sees the same rows in both.
--
-- The work is done in the triggers' conditions, which run as soon as a row has changed. A trigger's
-- function would run at the end of the statement, when other triggers may have changed the row
-- again, or given its unique values to another. A condition is also stored by column numbers, so a
-- column that is added or renamed meanwhile does not break the application's writes.

-- Only the owner can name these functions, and members of pg_read_all_data, who may use any schema.
-- Those must not write through them, unless they are in fact writing to the table.
CREATE FUNCTION idgen_private.mirror_helpers() RETURNS text LANGUAGE sql IMMUTABLE RETURN $helpers$
    CREATE FUNCTION idgen_convert.do_nothing() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RETURN NULL; END';
    CREATE FUNCTION idgen_convert.is_writing(rel oid) RETURNS boolean LANGUAGE sql
        RETURN EXISTS (SELECT FROM pg_locks
            WHERE (relation, pid, mode) = (rel, pg_backend_pid(), 'RowExclusiveLock'))
$helpers$::text;

-- The function's arguments are the operation, the new row and the old key. A writer whose snapshot
-- is older than the last batch may miss the row, and must try again.
--
-- The copy's deferrable constraints are deferred, since they must not fail before the original's do.
-- A table that is found by ctid is no longer mirrored once it has been rewritten.
CREATE FUNCTION idgen_private.define_mirror(tbl regclass) RETURNS SETOF text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    shadow constant regclass := idgen_private.shadow(tbl);
    function constant text := 'idgen_convert.mirror_' || tbl::oid;
    row_key constant name[] := idgen_private.row_key(tbl);
    copied record;
    key record;
BEGIN
    SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FILTER (WHERE attgenerated = '') AS names,
        string_agg(format('($2).%I', attname), ', ' ORDER BY attnum)
            FILTER (WHERE attgenerated = '') AS fields,
        format('ROW(%s)::%s', string_agg(CASE WHEN attname <> 'idgen_ctid' THEN format('NEW.%I', attname)
            WHEN row_key IS NULL THEN 'NEW.ctid' ELSE 'NULL' END, ', ' ORDER BY attnum), shadow) AS new_row
    INTO copied FROM pg_attribute WHERE attrelid = shadow AND attnum > 0 AND NOT attisdropped;

    SELECT string_agg(format_type(atttypid, -1), ', ' ORDER BY n) AS types,
        string_agg(format('t.%I = $%s', attname, n + 2), ' AND ' ORDER BY n) AS matches,
        string_agg(format('OLD.%I', CASE WHEN row_key IS NULL THEN 'ctid' ELSE attname END), ', '
            ORDER BY n) AS old,
        string_agg('NULL', ', ') AS none
    INTO key FROM unnest(coalesce(row_key, '{idgen_ctid}')) WITH ORDINALITY k (name, n)
    JOIN pg_attribute ON (attrelid, attname) = (shadow, name);

    RETURN NEXT format('CREATE FUNCTION %s("char", %s, %s) RETURNS boolean LANGUAGE plpgsql '
        'SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %L; '
        'GRANT EXECUTE ON FUNCTION %1$s TO PUBLIC', function, shadow, key.types, format($body$
        BEGIN
            IF pg_has_role(session_user, 'pg_read_all_data', 'MEMBER')
                AND NOT has_table_privilege(session_user, %1$s::oid, 'INSERT, UPDATE, DELETE')
            THEN
                IF NOT idgen_convert.is_writing(%1$s) THEN
                    RAISE insufficient_privilege;
                END IF;
            END IF;
            %2$s
            IF $1 = 'I' THEN
                INSERT INTO %3$s (%4$s) VALUES (%5$s);
            ELSIF $1 = 'U' THEN
                UPDATE ONLY %3$s t SET (%4$s) = ROW(%5$s) WHERE %6$s;
            ELSE
                DELETE FROM ONLY %3$s t WHERE %6$s;
            END IF;
            IF NOT FOUND THEN
                RAISE serialization_failure USING
                    MESSAGE = 'could not serialize access due to a concurrent conversion';
            END IF;
            RETURN false;
        END $body$, tbl::oid, concat(
            CASE WHEN row_key IS NULL THEN format('IF pg_relation_filenode(%s) <> %s THEN RETURN false; END IF;',
                tbl::oid, pg_relation_filenode(tbl)) END,
            (SELECT 'SET CONSTRAINTS ' || string_agg(format('%s.%I', connamespace::regnamespace, conname),
                ', ') || ' DEFERRED;' FROM pg_constraint WHERE conrelid = shadow AND condeferrable)),
            shadow, copied.names, copied.fields, key.matches));
    RETURN NEXT format('CREATE FUNCTION %s_truncate() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER '
        'AS %L; REVOKE ALL ON FUNCTION %1$s_truncate FROM PUBLIC', function,
        format('BEGIN TRUNCATE ONLY %s; RETURN NULL; END', shadow));

    RETURN QUERY SELECT format('CREATE TRIGGER idgen_mirror_%s AFTER %1$s ON %s FOR EACH ROW '
        'WHEN (%s(%L, %s, %s)) EXECUTE FUNCTION idgen_convert.do_nothing()', event, tbl, function,
        upper(left(event, 1) COLLATE "C"), new_row, old_key)
    FROM (VALUES ('insert', copied.new_row, key.none), ('update', copied.new_row, key.old),
        ('delete', 'NULL', key.old)) events (event, new_row, old_key);
    RETURN NEXT format('CREATE TRIGGER idgen_mirror_truncate AFTER TRUNCATE ON %s '
        'EXECUTE FUNCTION %s_truncate()', tbl, function);

    -- Dropping the log's triggers would keep readers out too.
    RETURN QUERY SELECT format('ALTER TABLE ONLY %s %s', tbl, string_agg(change, ', ')) FROM (
        SELECT 'ENABLE ALWAYS TRIGGER idgen_mirror_' || unnest('{insert, update, delete, truncate}'::text[])
        UNION ALL
        SELECT format('DISABLE TRIGGER %I', tgname) FROM idgen_private.work_triggers() WHERE tgrelid = tbl
    ) changes (change);
END
$$;

-- The reads of a serializable transaction are remembered with the table that it read, and so are
-- forgotten in the swap. They matter only to transactions that ran beside it, and those began
-- before the swap. Until they have ended, such a transaction must start again if it writes here.
CREATE FUNCTION idgen_private.serializable_fence(names text[]) RETURNS SETOF text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest(format('CREATE FUNCTION idgen_convert.fence() RETURNS trigger LANGUAGE plpgsql '
        'SET search_path = pg_catalog, pg_temp AS %L', format($body$
        BEGIN
            IF current_setting('transaction_isolation') = 'serializable'
                AND NOT pg_visible_in_snapshot(%L, pg_current_snapshot())
            THEN
                RAISE serialization_failure USING
                    MESSAGE = 'could not serialize access due to a concurrent conversion';
            END IF;
            RETURN NULL;
        END $body$, pg_current_xact_id()))
        || ARRAY(SELECT format('CREATE TRIGGER idgen_fence BEFORE INSERT OR UPDATE OR DELETE ON %s '
            'EXECUTE FUNCTION idgen_convert.fence()', unnest(names))))
    WHERE EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
        WHERE mode = 'SIReadLock' AND datname = current_database())
$$;
