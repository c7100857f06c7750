-- From the last batch of the change log until the swap, each writer "mirrors" its changes to the
-- shadow in its own transaction. So every snapshot from then on sees the same rows in both.
--
-- The work is done in the triggers' conditions, which run as soon as a row has changed. A trigger's
-- function would run at the end of the statement, when other triggers may have changed the row
-- again, or given its unique values to another. A condition is also stored by column numbers, so a
-- column that is added or renamed meanwhile does not break the application's writes.

-- The function's arguments are the operation, the new row and the old key. It runs as the table's
-- owner. A writer whose snapshot is older than the last batch may miss the row, and must try again.
--
-- Two predefined roles may use any schema, and so could call the function themselves. For their
-- members it believes no argument, and copies whatever the table has under those keys.
--
-- The shadow's deferrable constraints are deferred, since they must not fail before the original's
-- do. A table that is found by ctid is no longer mirrored once it has been rewritten.
CREATE FUNCTION idgen_private.define_mirror(tbl regclass, OUT functions text, OUT triggers text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    shadow constant regclass := idgen_private.shadow(tbl);
    function constant text := 'idgen_convert.mirror_' || tbl::oid;
    owner constant regrole := relowner FROM pg_class WHERE oid = tbl;
    row_key constant name[] := idgen_private.row_key(tbl);
    set_constraints constant text := 'SET CONSTRAINTS '
        || string_agg(format('%s.%I', connamespace::regnamespace, conname), ', ')
        FROM pg_constraint WHERE conrelid = shadow AND condeferrable;
    copied record;
    key record;
BEGIN
    SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum)
        FILTER (WHERE attgenerated = '') AS names,
        string_agg(format('t.%I', attname), ', ' ORDER BY attnum)
            FILTER (WHERE attgenerated = '') AS stored,
        string_agg(format('($2).%I', attname), ', ' ORDER BY attnum)
            FILTER (WHERE attgenerated = '') AS given,
        format('ROW(%s)::%s',
            string_agg(CASE WHEN attname <> 'idgen_ctid' THEN format('NEW.%I', attname)
            WHEN row_key IS NULL THEN 'NEW.ctid' ELSE 'NULL' END, ', ' ORDER BY attnum),
                shadow) AS new_row
    INTO copied FROM pg_attribute WHERE attrelid = shadow AND attnum > 0 AND NOT attisdropped;

    SELECT string_agg(format_type(atttypid, -1), ', ' ORDER BY n) AS types,
        string_agg(format('t.%I = $%s', attname, n + 2), ' AND ' ORDER BY n) AS is_old,
        string_agg(format('t.%I = ($2).%1$I', attname), ' AND ' ORDER BY n) AS is_new,
        string_agg(format('OLD.%I', CASE WHEN row_key IS NULL THEN 'ctid' ELSE attname END), ', '
            ORDER BY n) AS old,
        string_agg('NULL', ', ') AS none
    INTO key FROM unnest(coalesce(row_key, '{idgen_ctid}')) WITH ORDINALITY k (name, n)
    JOIN pg_attribute ON (attrelid, attname) = (shadow, name);

    functions := format('CREATE FUNCTION %s("char", %s, %s) RETURNS boolean LANGUAGE plpgsql '
        'SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET row_security = off AS %L; '
        'GRANT EXECUTE ON FUNCTION %1$s TO PUBLIC; ', function, shadow, key.types, format($body$
        BEGIN
            %1$s
            IF (pg_has_role(session_user, 'pg_read_all_data', 'MEMBER')
                    OR pg_has_role(session_user, 'pg_write_all_data', 'MEMBER'))
                AND NOT pg_has_role(session_user, current_user, 'MEMBER')
            THEN
                DELETE FROM ONLY %2$s t WHERE %7$s OR %8$s;
                IF FOUND OR $1 = 'I' THEN
                    INSERT INTO %2$s (%4$s) SELECT %5$s
                    FROM (SELECT *, ctid AS idgen_ctid FROM ONLY %3$s) t WHERE %7$s OR %8$s;
                    RETURN false;
                END IF;
            ELSIF $1 = 'I' THEN
                INSERT INTO %2$s (%4$s) VALUES (%6$s);
            ELSIF $1 = 'U' THEN
                UPDATE ONLY %2$s t SET (%4$s) = ROW(%6$s) WHERE %7$s;
            ELSE
                DELETE FROM ONLY %2$s t WHERE %7$s;
            END IF;
            IF NOT FOUND THEN
                RAISE serialization_failure USING
                    MESSAGE = 'could not serialize access due to a concurrent conversion';
            END IF;
            RETURN false;
        END $body$, concat(set_constraints || ' DEFERRED; ',
            CASE WHEN row_key IS NULL
                THEN format('IF pg_relation_filenode(%s) <> %s THEN RETURN false; END IF;',
                tbl::oid, pg_relation_filenode(tbl)) END),
            shadow, tbl, copied.names, copied.stored, copied.given, key.is_old, key.is_new))

        -- A table with checks pending cannot be truncated.
        || format('CREATE FUNCTION %s_truncate() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER '
            'SET search_path = pg_catalog, pg_temp AS %L; REVOKE ALL ON FUNCTION %1$s_truncate FROM PUBLIC; ',
            function, format('BEGIN %s TRUNCATE ONLY %s; RETURN NULL; END',
                set_constraints || ' IMMEDIATE;', shadow))
        || format('GRANT USAGE ON SCHEMA %s TO %s; GRANT CREATE ON SCHEMA idgen_convert TO %2$s; '
            'ALTER FUNCTION %3$s OWNER TO %2$s; ALTER FUNCTION %3$s_truncate OWNER TO %2$s',
            (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = shadow), owner, function);

    -- The log's triggers are only disabled, since dropping them would keep readers out too.
    SELECT string_agg(format('CREATE TRIGGER idgen_mirror_%s AFTER %1$s ON %s %s; '
            'ALTER TABLE ONLY %2$s ENABLE ALWAYS TRIGGER idgen_mirror_%1$s; ', event, tbl,
            CASE event WHEN 'truncate' THEN format('EXECUTE FUNCTION %s_truncate()', function)
            ELSE format('FOR EACH ROW WHEN (%s(%L, %s, %s)) EXECUTE FUNCTION idgen_convert.do_nothing()',
                function, operation, new_row, old_key) END), '')
        || concat((SELECT string_agg(format('ALTER TABLE ONLY %s DISABLE TRIGGER %I', tbl, tgname),
            '; ')
            FROM idgen_private.work_triggers() WHERE tgrelid = tbl))
    INTO triggers
    FROM (VALUES ('insert', 'I', copied.new_row, key.none),
        ('update', 'U', copied.new_row, key.old),
        ('delete', 'D', 'NULL', key.old), ('truncate', NULL, NULL, NULL))
        events (event, operation, new_row, old_key);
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
