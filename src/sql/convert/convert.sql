-- Moving an existing column onto the generator in one transaction, with ALTER TYPE.

CREATE FUNCTION idgen_private.rewrite_obstacles(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- PostgreSQL 18 gives the child its parent's constraint, and then fails to add the child's own.
    SELECT format('ALTER TYPE cannot keep %s, which repeats one of its parent',
        pg_describe_object(c.tableoid, c.oid, 0))
    FROM unnest(linked)
    JOIN pg_constraint c ON (conrelid, contype, conkey) = (rel, 'n', ARRAY[num])
    WHERE narrow AND conislocal AND coninhcount > 0 AND NOT EXISTS (SELECT FROM pg_inherits
        JOIN pg_constraint p ON (p.conrelid, p.conname) = (inhparent, c.conname)
        WHERE inhrelid = rel)
    UNION
    SELECT format('ALTER TYPE cannot rebuild index %s, on which %s depends', conindid::regclass,
        pg_describe_object(c.tableoid, c.oid, 0))
    FROM pg_constraint c
    WHERE oid IN (SELECT idgen_private.online_foreign_keys(linked)) AND NOT EXISTS (
        SELECT FROM unnest(linked) WHERE narrow
            AND ((rel = conrelid AND num = ANY (conkey))
                OR (rel = confrelid AND num = ANY (confkey))))
    UNION
    SELECT format('"idgenctl convert" has begun to convert table %s', rel)
    FROM unnest(linked) JOIN idgen_private.online_unfinished() USING (rel) WHERE narrow
$$;
COMMENT ON FUNCTION idgen_private.rewrite_obstacles(idgen_private.linked_column[])
    IS 'what would stop only the conversion in one transaction';

CREATE FUNCTION idgen_private.rewrite_statements(linked idgen_private.linked_column[],
        shard integer, layout @extschema@.id_layout)
    RETURNS TABLE (statement text, rewrites_table boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    widened regclass[];
    changes text[];
BEGIN
    -- One statement, and so one rewrite, for each table. It reaches the children by itself.
    SELECT array_agg(rel ORDER BY n), array_agg(change ORDER BY n) INTO widened, changes
    FROM (SELECT rel, string_agg(format('ALTER %I TYPE bigint', name), ', ' ORDER BY num) change,
            row_number() OVER (ORDER BY bool_or(is_key) DESC, rel::text COLLATE "C") n
        FROM unnest(linked) WHERE narrow AND parents = 0 GROUP BY rel) tables;

    RETURN QUERY SELECT format('LOCK TABLE %s', string_agg(rel::text, ', ' ORDER BY n)), false
    FROM unnest(idgen_private.convert_relations(linked)) WITH ORDINALITY r (rel, n)
    JOIN pg_class c ON c.oid = rel AND relkind IN ('r', 'p') HAVING count(*) > 0;

    RETURN QUERY SELECT idgen_private.convert_before(linked), false;
    RETURN QUERY SELECT format('ALTER TABLE %s %s', unnest(widened), unnest(changes)), true;
    RETURN QUERY SELECT idgen_private.convert_after(linked, shard, layout), false;

    -- A change of type discards the column's statistics, and does not prompt autovacuum. Citus
    -- refuses ANALYZE once the transaction has touched a Citus shard on the coordinator.
    RETURN QUERY SELECT format('ANALYZE %s', rel), false FROM unnest(widened) rel
    WHERE rel NOT IN (SELECT c.rel FROM idgen_private.citus_tables() c);

    RETURN QUERY SELECT format('REFRESH MATERIALIZED VIEW %s', view), true
    FROM idgen_private.convert_refills(linked) view;
END
$$;
COMMENT ON FUNCTION idgen_private.rewrite_statements(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'the statements of a conversion in one transaction';

-- Without a shard, the new default is next_node_id(). A null shard is more likely a mistake than a
-- request for that. So the argument's default is -1, which also means "none" in idgen.node_shard.
CREATE FUNCTION @extschema@.idgen_convert_column(tbl regclass, col name, shard integer DEFAULT -1,
        layout @extschema@.id_layout DEFAULT 'default', dry_run boolean DEFAULT false)
    RETURNS TABLE (statement text, rewrites_table boolean)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET jit = off
    SET IntervalStyle = 'postgres' SET extra_float_digits = 3 SET default_tablespace = ''
    SET standard_conforming_strings = on
AS $$
DECLARE
    linked idgen_private.linked_column[];
    advance text;
BEGIN
    PERFORM idgen_private.require('tbl', tbl), idgen_private.require('col', col),
        idgen_private.require('shard', shard), idgen_private.require('layout', layout),
        idgen_private.require('dry_run', dry_run);
    PERFORM @extschema@.make_id(clock_timestamp(),
        coalesce(nullif(shard, -1), idgen_private.require_node_shard(layout)), 0, layout);
    linked := idgen_private.convert_linked(ARRAY[tbl], ARRAY[col], 1);
    IF shard <> -1 AND idgen_private.converts_in_citus(linked) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot give Citus table %s the fixed shard %s', tbl, shard),
            DETAIL = 'Every Citus node would issue ids for that shard, and they would repeat.',
            HINT = 'Leave the shard out, so that the default becomes next_node_id().';
    END IF;
    IF NOT dry_run
        AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable')
    THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('cannot convert a column at isolation level %s',
                current_setting('transaction_isolation')),
            DETAIL = 'The transaction''s snapshot could miss the greatest id.',
            HINT = 'Use BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;

    PERFORM idgen_private.convert_refuse(linked,
        idgen_private.convert_obstacles(linked, shard, layout)
        || ARRAY(SELECT idgen_private.rewrite_obstacles(linked)));
    -- ALTER TYPE finds its own faults at once. Those of a view would show only after the rewrite.
    IF dry_run OR 'remade' IN (SELECT fate FROM idgen_private.convert_dependents(linked)) THEN
        PERFORM idgen_private.convert_refuse(linked,
            ARRAY(SELECT idgen_private.convert_rehearse(linked)
                UNION ALL SELECT idgen_private.convert_row_obstacles(linked, false)));
    END IF;
    PERFORM idgen_private.convert_warn(linked);

    -- Each query after the lock has a new snapshot, and so sees every old id and the final schema.
    IF NOT dry_run THEN
        PERFORM idgen_private.convert_lock(idgen_private.convert_relations(linked));
        linked := idgen_private.convert_linked(ARRAY[tbl], ARRAY[col], 1);
        PERFORM idgen_private.convert_refuse(linked,
            idgen_private.convert_obstacles(linked, shard, layout)
            || ARRAY(SELECT idgen_private.rewrite_obstacles(linked)));
    END IF;
    advance := idgen_private.convert_advance(linked, shard, layout, dry_run);

    FOR statement, rewrites_table IN
        SELECT * FROM idgen_private.rewrite_statements(linked, shard, layout)
        UNION ALL SELECT advance, false WHERE advance IS NOT NULL
    LOOP
        IF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_convert_column(regclass, name, integer,
        @extschema@.id_layout, boolean)
    IS 'move a column onto the generator, widening it and the columns that refer to it';
