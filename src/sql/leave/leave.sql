-- Moving columns off the generator and onto sequences. All of it runs with the caller's privileges.

-- The objects that pg_depend shows to depend on the extension's. A view's rule is reported as the
-- view. A generated column's expression is reported as the column, since only some versions of the
-- server record the two separately.
CREATE FUNCTION idgen_private.dependents()
    RETURNS TABLE (classid oid, objid oid, objsubid integer, object text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH own AS (SELECT * FROM idgen_private.own_objects())
    SELECT DISTINCT d.classid, d.objid, d.objsubid, coalesce(
        (SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite r
         WHERE (r.tableoid, r.oid) = (d.classid, d.objid) AND rulename = '_RETURN'),
        (SELECT pg_describe_object('pg_class'::regclass, adrelid, adnum) FROM pg_attrdef e
         JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
         WHERE (e.tableoid, e.oid) = (d.classid, d.objid) AND attgenerated <> ''),
        pg_describe_object(d.classid, d.objid, d.objsubid))
    FROM pg_depend d
    WHERE (d.refclassid, d.refobjid) IN (TABLE own) AND (d.classid, d.objid) NOT IN (TABLE own)
$$;

-- The columns whose ids are decoded by a check, a policy, a generated column or a partition key.
-- Given a sequence's numbers, those would refuse rows, or compute a wrong time or shard. The
-- defaults that are passed in are about to be replaced, and do not count.
CREATE FUNCTION idgen_private.decoded_columns(defaults oid[])
    RETURNS TABLE (attrelid oid, attnum integer, decoder text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH dependents AS (
        SELECT * FROM idgen_private.dependents()
        WHERE classid <> 'pg_attrdef'::regclass OR objid NOT IN (SELECT unnest(defaults))
    ), decoded (rel, num, object) AS (
        -- A check, a policy or a generated column.
        SELECT refobjid, refobjsubid, object
        FROM dependents JOIN pg_depend USING (classid, objid, objsubid)
        WHERE refclassid = 'pg_class'::regclass
            AND (classid = ANY ('{pg_constraint, pg_policy, pg_attrdef}'::regclass[])
                OR objsubid > 0)
        UNION ALL
        -- A partition key, each of whose columns is recorded as a part of the table.
        SELECT d.objid, d.objsubid, object FROM dependents u JOIN pg_depend d USING (classid, objid)
        WHERE u.objsubid = 0 AND deptype = 'i' AND refobjid = objid
        UNION ALL
        -- A domain's check.
        SELECT attrelid, attnum, object FROM dependents
        JOIN pg_constraint c ON (c.tableoid, c.oid) = (classid, objid)
        JOIN pg_attribute ON atttypid = contypid
    )
    SELECT rel, num, min(object COLLATE "C") FROM decoded GROUP BY rel, num
$$;

-- Each column whose default is one call of the generator, with those that are joined to it by
-- inheritance or partitioning. Such a family needs one sequence, since a query of the parent sees
-- all its rows. `head` is the topmost table, and `obstacle` says why the family cannot move.
CREATE FUNCTION idgen_private.leave_families(tbl regclass)
    RETURNS TABLE (head regclass, col name, tables regclass[], defaults oid[], layouts text[],
        obstacle text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE calls AS (
        SELECT e.oid AS def, adrelid AS rel, attname AS col, CASE pronargs
            WHEN (proname = 'next_shard_id')::integer THEN 'default'  -- no argument but the shard
            ELSE call.layout END AS layout
        FROM pg_attrdef e JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        JOIN pg_depend d ON (d.classid, d.objid) = (e.tableoid, e.oid)
        JOIN pg_proc p ON (p.tableoid, p.oid) = (d.refclassid, d.refobjid),
        idgen_private.generator_calls(pg_get_expr(adbin, adrelid)) call
        WHERE (p.tableoid, p.oid) IN (SELECT * FROM idgen_private.own_objects())
            AND proname IN ('next_shard_id', 'next_node_id') AND generator = proname AND is_whole
    ), above (rel, col, ancestor, height) AS (
        SELECT rel, col, rel, 0 FROM calls
        UNION
        SELECT rel, col, inhparent, height + 1 FROM above JOIN pg_inherits ON inhrelid = ancestor
        JOIN pg_attribute ON (attrelid, attname) = (inhparent, col)
    ), below (head, col, rel) AS (
        (SELECT DISTINCT ON (rel, col) ancestor, col, ancestor FROM above
         ORDER BY rel, col, height DESC, ancestor)
        UNION
        SELECT head, col, inhrelid FROM below JOIN pg_inherits ON inhparent = rel
    ), members AS (
        SELECT head::regclass, col, rel::regclass, def, layout, CASE
            WHEN relkind NOT IN ('r', 'p') OR relpersistence = 't'
                THEN format('%s is not an ordinary table.', rel::regclass)
            WHEN NOT pg_has_role(relowner, 'USAGE')
                THEN format('%s belongs to role %s.', rel::regclass, relowner::regrole)
            WHEN NOT has_schema_privilege(relnamespace, 'USAGE')
                THEN format('You may not use schema %s.', relnamespace::regnamespace)
            WHEN rel = head AND NOT (has_schema_privilege(relnamespace, 'CREATE')
                    AND (has_schema_privilege(relowner, relnamespace, 'CREATE')
                        OR current_setting('is_superuser')::boolean))
                THEN format('Role %s cannot create a sequence in schema %s.', relowner::regrole,
                    relnamespace::regnamespace)
            WHEN rel = head AND row_security_active(rel)
                THEN 'Row security could hide its greatest id.'
            WHEN typoutput <> 'int8out'::regproc THEN 'It is not a bigint.'
            WHEN def IS NOT NULL AND layout IS NULL THEN 'Its layout is not a constant.'
            WHEN count(*) OVER (PARTITION BY rel, col) > 1
                THEN format('%s inherits it from unrelated tables.', rel::regclass)
            WHEN idgen_private.has_shard_map()
                THEN 'This database has a shard map, and a sequence''s numbers name no shard.'
            WHEN rel IN (SELECT srrelid FROM pg_subscription_rel)
                    OR rel IN (SELECT t.rel FROM idgen_private.citus_tables() t)
                THEN 'Other servers add rows too, and their ids could meet the sequence''s.'
            WHEN decoder IS NOT NULL THEN format('It is decoded by %s.', decoder)
            END AS obstacle
        FROM below LEFT JOIN calls USING (rel, col) JOIN pg_class c ON c.oid = rel
        JOIN pg_attribute ON (attrelid, attname) = (rel, col) JOIN pg_type y ON y.oid = atttypid
        LEFT JOIN idgen_private.decoded_columns(ARRAY(SELECT def FROM calls))
            USING (attrelid, attnum)
    )
    SELECT head, col,
        array_agg(rel ORDER BY rel <> head, rel::text COLLATE "C") FILTER (WHERE def IS NOT NULL),
        array_remove(array_agg(def), NULL), array_remove(array_agg(DISTINCT layout), NULL),
        min(obstacle COLLATE "C")
    FROM members GROUP BY head, col HAVING tbl = 0 OR bool_or(rel = tbl)
    ORDER BY head::text COLLATE "C", col
$$;

-- The greatest id that the column holds, or can have been given. Rows may have been deleted, and
-- applications may hold ids that they have yet to insert, some made under a worker's lease.
CREATE FUNCTION idgen_private.leave_bound(head regclass, col name, layouts text[]) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stored bigint;
    latest constant timestamptz :=
        greatest(clock_timestamp(), @extschema@.idgen_horizon(), idgen_private.last_lease_end());
BEGIN
    EXECUTE format('SELECT max(%I) FROM %s', col, head) INTO stored;
    RETURN greatest(stored,
            max(@extschema@.id_floor(latest + interval '1 ms', layout::@extschema@.id_layout)))
        FROM unnest(layouts) layout;
END
$$;

-- The triggers with which a conversion keeps lastval() right, with their copies on partitions.
CREATE FUNCTION idgen_private.leave_triggers(head regclass, col name) RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT t.* FROM idgen_private.convert_family(head) rel
    JOIN pg_trigger t ON (tgrelid, tgname) = (rel, idgen_private.lastval_trigger(col))
    ORDER BY rel::text COLLATE "C"
$$;

-- The column gets back the sequence that a conversion retired, unless the trigger of a column that
-- stays still sets that one. "gone" lists the triggers that are dropped, and "taken" the sequences
-- that other columns have got. The sequence is granted to PUBLIC, as the generator was. The table's
-- grants do not show who needs it, since roles also insert through views.
CREATE FUNCTION idgen_private.leave_sequence(head regclass, col name, start bigint, gone oid[],
        taken text[], OUT seq text, OUT statements text[])
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner constant oid := relowner FROM pg_class WHERE oid = head;
    retired regclass;
BEGIN
    SELECT s.oid INTO retired FROM pg_class s JOIN pg_class t ON t.oid = head
    WHERE s.oid IN (SELECT c.seq FROM idgen_private.convert_sequences(head, col) c
            UNION SELECT refobjid FROM idgen_private.leave_triggers(head, col) g
            JOIN pg_depend ON (classid, objid) = ('pg_trigger'::regclass, g.oid))
        AND idgen_private.is_retired(s.oid) AND s.oid::regclass::text <> ALL (taken)
        AND (s.relowner, s.relnamespace) = (t.relowner, t.relnamespace)
        AND NOT EXISTS (SELECT FROM pg_depend
            WHERE (refclassid, refobjid) = (s.tableoid, s.oid) AND objid <> ALL (gone)
                AND classid = 'pg_trigger'::regclass)
    ORDER BY s.relname LIMIT 1;

    IF retired IS NULL THEN
        seq := idgen_private.unused_sequence_name(head, col, taken);
        statements := ARRAY(SELECT format('ALTER SEQUENCE %s OWNED BY NONE', o.seq)
            FROM idgen_private.owned_sequences(ARRAY[head]) o
            WHERE name = col AND idgen_private.is_retired(o.seq)
            UNION ALL SELECT format('CREATE SEQUENCE %s START %s', seq, start)
            UNION ALL SELECT idgen_private.define_owner('SEQUENCE ' || seq, owner));
    ELSE
        seq := retired;
        statements := ARRAY[format('ALTER SEQUENCE %s INCREMENT 1 START %s RESTART', seq, start),
            format('REVOKE UPDATE ON SEQUENCE %s FROM PUBLIC', seq),
            format('COMMENT ON SEQUENCE %s IS %L', seq, nullif(rtrim(replace(
                obj_description(retired, 'pg_class'), idgen_private.retirement_notice(), ''),
                    E'\n'), ''))];
    END IF;
    statements := statements || format('ALTER SEQUENCE %s OWNED BY %s.%I', seq, head, col)
        || format('GRANT USAGE ON SEQUENCE %s TO PUBLIC', seq);
END
$$;

-- All that needs the extension, but for the given defaults and triggers.
CREATE FUNCTION idgen_private.leave_remaining(seen oid[])
    RETURNS TABLE (object text, remains text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH own AS (
        SELECT * FROM idgen_private.own_objects()
    ), dependents AS (
        SELECT * FROM idgen_private.dependents()
    ), mention (pattern) AS (
        SELECT format('[[:<:]]((%s)"?[[:space:]]*[(]|id_layout|idgen_)',
            string_agg(DISTINCT proname, '|'))
        FROM pg_proc WHERE (tableoid, oid) IN (TABLE own)
            AND pronamespace <> 'idgen_private'::regnamespace
    )
    SELECT object, 'It depends on idgen.' FROM dependents
    WHERE NOT (classid = ANY ('{pg_attrdef, pg_trigger}'::regclass[]) AND objid = ANY (seen))
    UNION ALL
    -- The server does not know what a body in quotes uses, and would let the extension go.
    SELECT pg_describe_object(p.tableoid, p.oid, 0), 'Its body seems to use idgen.'
    FROM pg_proc p, mention
    WHERE prosrc ~* pattern AND (p.tableoid, p.oid) NOT IN (TABLE own)
        AND (p.tableoid, p.oid) NOT IN (SELECT classid, objid FROM dependents)
    UNION ALL
    SELECT * FROM idgen_private.own_state()
$$;

-- A null table is more likely a mistake than a request for all of them, so the default is 0.
CREATE FUNCTION @extschema@.idgen_leave(tbl regclass DEFAULT 0, dry_run boolean DEFAULT false)
    RETURNS TABLE (object text, statement text, remains text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    family record;
    bound bigint;
    triggers oid[];
    successor record;
    taken text[] := '{}';
    gone oid[] := '{}';
    seen oid[] := '{}';
BEGIN
    PERFORM idgen_private.require('tbl', tbl), idgen_private.require('dry_run', dry_run);
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('cannot move columns onto sequences at isolation level %s',
                current_setting('transaction_isolation')),
            DETAIL = 'The transaction''s snapshot could miss the greatest id.',
            HINT = 'Use BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
    IF tbl <> 0 AND NOT EXISTS (SELECT FROM idgen_private.leave_families(tbl)) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('%s has no default that is a call of next_shard_id or next_node_id',
                tbl),
            HINT = 'Use idgen_leave(dry_run => true) to see what depends on idgen.';
    END IF;

    -- Each query after the locks takes a new snapshot, and so sees every old id and partition.
    FOR family IN SELECT * FROM idgen_private.leave_families(tbl)
        WHERE obstacle IS NULL AND NOT dry_run
    LOOP
        EXECUTE format('LOCK TABLE %s', family.head);
    END LOOP;

    FOR family IN SELECT * FROM idgen_private.leave_families(tbl) LOOP
        object := format('column %I of table %s', family.col, family.head);
        triggers := ARRAY(SELECT oid FROM idgen_private.leave_triggers(family.head, family.col));
        seen := seen || family.defaults || triggers;
        remains := family.obstacle;
        IF remains IS NULL THEN
            bound := idgen_private.leave_bound(family.head, family.col, family.layouts);
            remains := CASE WHEN bound = 9223372036854775807 THEN 'No bigint is above its ids.' END;
        END IF;
        IF remains IS NOT NULL THEN
            IF NOT dry_run THEN
                RAISE WARNING '% stays on idgen', object USING DETAIL = remains;
            END IF;
            statement := NULL;
            RETURN NEXT;
            CONTINUE;
        END IF;

        gone := gone || triggers;
        successor := idgen_private.leave_sequence(family.head, family.col, bound + 1, gone, taken);
        taken := taken || successor.seq;
        FOREACH statement IN ARRAY ARRAY(SELECT idgen_private.define_drop('pg_trigger', oid)
                FROM idgen_private.leave_triggers(family.head, family.col) WHERE tgparentid = 0)
            || successor.statements
            || ARRAY(SELECT format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT nextval(%L)',
                unnest(family.tables), family.col, successor.seq))
        LOOP
            IF NOT dry_run THEN
                EXECUTE statement;
            END IF;
            RETURN NEXT;
        END LOOP;
    END LOOP;

    RETURN QUERY SELECT r.object, NULL, r.remains FROM idgen_private.leave_remaining(seen) r
    WHERE tbl = 0 ORDER BY r.object COLLATE "C";
END
$$;

COMMENT ON FUNCTION idgen_private.dependents() IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.decoded_columns(oid[]) IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.leave_families(regclass) IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.leave_bound(regclass, name, text[])
    IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.leave_triggers(regclass, name) IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.leave_sequence(regclass, name, bigint, oid[], text[])
    IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.leave_remaining(oid[]) IS 'implementation of idgen_leave';
COMMENT ON FUNCTION @extschema@.idgen_leave(regclass, boolean)
    IS 'move columns from the generator onto sequences, and list what else needs the extension';
