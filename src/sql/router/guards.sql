-- The triggers that idgenctl puts on each shard's table behind a router. They fail a statement of
-- postgres_fdw's that would damage the table. src/ctl/router/guards.cpp has their WHEN clauses.
--
-- They are statement triggers, so those of a parent cover its children, present and future. They
-- are not written in C, since a session that outlives an upgrade keeps the old library.

-- When postgres_fdw cannot send an UPDATE or DELETE whole, it changes one row at a time, WHERE
-- ctid = $1. A ctid is a position in one table's file, so that matches a row in each child.
--
-- Counting the changed rows afterwards would not do: a user's trigger may skip the right row and
-- leave a wrong one.
CREATE FUNCTION idgen_private.guard_ctid() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A statement that was sent whole can have the same words only within quotes. The depth leaves
    -- out what another table's triggers and foreign keys do meanwhile.
    IF pg_trigger_depth() > 1 OR current_query()
        !~ '^(UPDATE|DELETE FROM) (?!ONLY )("[^"]*"|[^"''])* WHERE ctid = [$]1($| RETURNING )'
    THEN
        RETURN NULL;
    END IF;
    -- Unlike pg_inherits, pg_partition_tree shows what was attached after our snapshot was taken.
    IF (WITH RECURSIVE family (member) AS (
            SELECT TG_RELID
            UNION SELECT relid FROM pg_partition_tree(TG_RELID)
            UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member)
        SELECT count(*) > 1 FROM family
        WHERE pg_relation_size(member) > 0
            OR EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid = member))
    THEN
        RAISE feature_not_supported USING
            MESSAGE = format('a router cannot run this %s on table %I.%I',
                TG_OP, TG_TABLE_SCHEMA, TG_TABLE_NAME),
            DETAIL = 'The statement could not be sent to the shard whole. postgres_fdw then finds '
                'each row by its ctid, which rows of other partitions or child tables have too.',
            HINT = 'Compute values such as now() first, and pass them as parameters. '
                'Or run the statement on the shard''s node.',
            SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME;
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.guard_ctid()
    IS 'trigger that keeps a router from changing rows of the wrong partition';

-- This body is parsed now, so a router's user needs no USAGE on the extension's schema.
CREATE FUNCTION idgen_private.routed_shard(rule text, value text, shards integer) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE rule
        -- As id_shard_ops, which takes any bigint.
        WHEN 'id' THEN ((value::bigint >> 10) & 8191)::integer % shards
        WHEN 'key' THEN @extschema@.shard_for_key(value::bigint, shards)
        WHEN 'text' THEN @extschema@.shard_for_text(value, shards)
    END;
COMMENT ON FUNCTION idgen_private.routed_shard(text, text, integer)
    IS 'the shard to which a router sends an id or a key';

-- The arguments come in threes: a column, and the rule and number of shards for routed_shard. A
-- WHEN clause on the column would be simpler, but would keep migrations from changing its type.
CREATE FUNCTION idgen_private.guard_keys() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    here constant integer := substring(TG_TABLE_SCHEMA FROM '^shard_([0-9]{4,5})$');
    value text;
    home integer;
BEGIN
    FOR i IN 0 .. TG_NARGS - 1 BY 3 LOOP
        -- A migration may have renamed the column, which the router then cannot change either.
        CONTINUE WHEN NOT EXISTS (
            SELECT FROM pg_attribute WHERE attrelid = TG_RELID AND attname = TG_ARGV[i]::name);
        -- A row that was misplaced before can still have its other columns changed.
        FOR value IN EXECUTE format('SELECT n.%1$I::text COLLATE "C" FROM new_rows n '
            || CASE TG_OP WHEN 'INSERT' THEN ''
               ELSE 'EXCEPT ALL SELECT o.%1$I::text COLLATE "C" FROM old_rows o' END, TG_ARGV[i])
        LOOP
            home := idgen_private.routed_shard(TG_ARGV[i + 1], value, TG_ARGV[i + 2]::integer);
            IF home <> here AND TG_OP = 'INSERT' THEN
                RAISE check_violation USING
                    MESSAGE = format('a router cannot insert a row of shard %s into table %I.%I',
                        home, TG_TABLE_SCHEMA, TG_TABLE_NAME),
                    DETAIL = format('The value of column "%s" belongs in that shard.', TG_ARGV[i]),
                    HINT = 'Insert into the router whose name ends in _in, and give no id.',
                    SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME, COLUMN = TG_ARGV[i];
            ELSIF home <> here THEN
                RAISE check_violation USING
                    MESSAGE = format('a router cannot move a row of table %I.%I to shard %s',
                        TG_TABLE_SCHEMA, TG_TABLE_NAME, home),
                    DETAIL = format('The new value of column "%s" belongs in that shard.',
                        TG_ARGV[i]),
                    HINT = 'Delete the row, and insert it with the new value.',
                    SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME, COLUMN = TG_ARGV[i];
            END IF;
        END LOOP;
    END LOOP;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.guard_keys()
    IS 'trigger that keeps a router from giving a row the id or key of another shard';

-- Before PostgreSQL 16, nothing runs on a router's node when TRUNCATE names a foreign table, so a
-- copy of that node could not stop it. Hence the shard takes a TRUNCATE from postgres_fdw only if the
-- router, having found that it is no copy, has read this view in the same transaction.
CREATE VIEW idgen_private.leave_to_truncate AS
    SELECT set_config('idgen_router.may_truncate', 'on', true) AS leave;
COMMENT ON VIEW idgen_private.leave_to_truncate IS 'lets a router that reads it truncate shards'' tables';
GRANT SELECT ON idgen_private.leave_to_truncate TO PUBLIC;

CREATE FUNCTION idgen_private.guard_truncate() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_query() ~ '^TRUNCATE .* IDENTITY (RESTRICT|CASCADE)$'
        AND current_setting('idgen_router.may_truncate', true) IS DISTINCT FROM 'on'
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('table %I.%I cannot be truncated through a foreign table',
                TG_TABLE_SCHEMA, TG_TABLE_NAME),
            DETAIL = 'The statement might come from a copy of a router''s node.',
            HINT = 'Truncate the router''s table, or run the statement on the shard''s node.',
            SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME;
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.guard_truncate()
    IS 'trigger that keeps a copy of a router from emptying the original shard';

-- A table is partitioned by making a new one under its name, which has no guards. So a migration
-- notes a shard's guards before its file, and restores them in the same transaction. No router ever
-- sees the new table unguarded.
CREATE FUNCTION idgen_private.guards_in(schema text) RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(jsonb_object_agg(pg_get_triggerdef(t.oid), relname), '{}')
    FROM pg_depend JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
        JOIN pg_trigger t ON tgrelid = c.oid
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace(schema)
        AND tgname ^@ 'idgen_guard_'
$$;
COMMENT ON FUNCTION idgen_private.guards_in(text) IS 'each guard''s definition, and its table''s name';

CREATE FUNCTION idgen_private.restore_guards(schema text, guards jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    definition text;
BEGIN
    FOR definition IN
        SELECT key FROM jsonb_each_text(guards) JOIN pg_class c ON relname = value::name
        WHERE relnamespace = to_regnamespace(schema) AND relkind IN ('r', 'p')
            AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname ^@ 'idgen_guard_')
    LOOP
        EXECUTE definition;
    END LOOP;
END $$;
COMMENT ON FUNCTION idgen_private.restore_guards(text, jsonb)
    IS 'gives a table that a migration has replaced the guards of the old one';
