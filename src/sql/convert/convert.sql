-- Moving keys onto the generator. Both ways to convert widen the columns first, and then adopt the
-- generator with the statements that this file writes.

CREATE FUNCTION idgen_private.adoption_obstacles(linked idgen_private.linked_column[],
    shard integer,
        layout @extschema@.id_layout)
    RETURNS SETOF text LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.sequence_obstacles(linked)
    UNION SELECT idgen_private.convert_citus_obstacles(linked, layout)
    UNION SELECT idgen_private.convert_rejections(linked, idgen_private.sample_id(shard, layout))
        || ' would reject the new ids'
$$;
COMMENT ON FUNCTION idgen_private.adoption_obstacles(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'what the catalogs show would keep the keys off the generator';

-- Citus distributes no table that has a trigger, and next_node_id() is how one is prepared for
-- that.
CREATE FUNCTION idgen_private.adoption_statements(linked idgen_private.linked_column[],
        shard integer, layout @extschema@.id_layout, keep_lastval boolean)
    RETURNS SETOF text LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.retire_sequences(linked,
        keep_lastval AND (shard <> -1 OR to_regclass('pg_catalog.pg_dist_partition') IS NULL),
        idgen_private.sample_id(shard, layout) <= 2 ^ 32)
    UNION ALL
    SELECT format('ALTER TABLE %s ALTER %I SET DEFAULT %s', rel, name,
        idgen_private.convert_default(shard, layout))
    FROM unnest(linked) WHERE is_key
$$;
COMMENT ON FUNCTION idgen_private.adoption_statements(idgen_private.linked_column[], integer,
        @extschema@.id_layout, boolean)
    IS 'the statements that move the keys from their sequences onto the generator';

-- Without a shard, the new default is next_node_id(). A null shard is more likely a mistake than a
-- request for that. So the argument's default is -1, which also means "none" in idgen.node_shard.
CREATE FUNCTION @extschema@.idgen_convert_columns(tbls regclass[], cols name[],
        shard integer DEFAULT -1, layout @extschema@.id_layout DEFAULT 'default',
        dry_run boolean DEFAULT false, keep_lastval boolean DEFAULT true,
            force boolean DEFAULT false)
    RETURNS TABLE (statement text, rewrites_table boolean)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET jit = off
    SET IntervalStyle = 'postgres' SET extra_float_digits = 3 SET default_tablespace = ''
    SET standard_conforming_strings = on SET check_function_bodies = off
AS $$
DECLARE
    linked idgen_private.linked_column[];
    findings idgen_private.convert_finding[];
    advance text;
BEGIN
    PERFORM idgen_private.require('tbls', tbls), idgen_private.require('cols', cols),
        idgen_private.require('shard', shard), idgen_private.require('layout', layout),
        idgen_private.require('dry_run', dry_run),
            idgen_private.require('keep_lastval', keep_lastval),
        idgen_private.require('force', force);
    IF array_ndims(tbls) IS DISTINCT FROM 1
        OR array_dims(tbls) IS DISTINCT FROM array_dims(cols) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'tbls and cols must be lists of the same length, and not empty',
            HINT = 'Write, for example, ''{users, posts}'', ''{id, id}''.';
    END IF;
    PERFORM idgen_private.require('tbl', tbl), idgen_private.require('col', col)
    FROM unnest(tbls, cols) named (tbl, col);
    PERFORM idgen_private.sample_id(shard, layout);
    linked := idgen_private.convert_linked(tbls, cols, array_upper(tbls, 1));
    IF shard <> -1 AND idgen_private.converts_in_citus(linked) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot give Citus table %s the fixed shard %s',
                array_to_string(tbls, ', '), shard),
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

    findings := ARRAY(SELECT idgen_private.finding('obstacle', problem) FROM (
        SELECT idgen_private.rewrite_obstacles(linked)
        UNION SELECT idgen_private.adoption_obstacles(linked, shard, layout)) obstacles (problem));
    -- ALTER TYPE finds its own faults at once. Those of a view would show only after the rewrite.
    IF cardinality(findings) = 0
        AND (dry_run OR 'remade' IN (SELECT fate FROM idgen_private.convert_dependents(linked)))
    THEN
        findings := ARRAY(SELECT idgen_private.convert_rehearse(linked) UNION ALL
            SELECT idgen_private.finding('obstacle', idgen_private.convert_row_obstacles(linked)));
    END IF;
    PERFORM idgen_private.convert_report(linked,
        findings || ARRAY(SELECT idgen_private.adoption_findings(linked, shard, layout)), force);

    -- Each query after the lock has a new snapshot, and so sees every old id and the final schema.
    IF NOT dry_run THEN
        PERFORM idgen_private.convert_lock(idgen_private.convert_relations(linked));
        linked := idgen_private.convert_linked(tbls, cols, array_upper(tbls, 1));
        PERFORM idgen_private.convert_refuse(linked,
            ARRAY(SELECT idgen_private.rewrite_obstacles(linked)
                UNION SELECT idgen_private.adoption_obstacles(linked, shard, layout)));
    END IF;
    advance := idgen_private.convert_advance(linked, shard, layout, dry_run);

    -- All are written before the first one runs.
    FOR statement, rewrites_table IN
        WITH plan AS (
            SELECT * FROM idgen_private.rewrite_statements(linked)
            UNION ALL
            SELECT idgen_private.adoption_statements(linked, shard, layout, keep_lastval), false
            UNION ALL SELECT advance, false WHERE advance IS NOT NULL
        )
        SELECT unnest(array_agg(plan.statement)), unnest(array_agg(plan.rewrites_table)) FROM plan
    LOOP
        IF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_convert_columns(regclass[], name[], integer,
        @extschema@.id_layout, boolean, boolean, boolean)
    IS 'move several columns onto the generator, rewriting each table once';

CREATE FUNCTION @extschema@.idgen_convert_column(tbl regclass, col name, shard integer DEFAULT -1,
        layout @extschema@.id_layout DEFAULT 'default', dry_run boolean DEFAULT false)
    RETURNS TABLE (statement text, rewrites_table boolean)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT *
    FROM @extschema@.idgen_convert_columns(ARRAY[tbl], ARRAY[col], shard, layout, dry_run, true,
        false);
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_convert_column(regclass, name, integer,
        @extschema@.id_layout, boolean)
    IS 'move a column onto the generator, widening it and the columns that refer to it';
