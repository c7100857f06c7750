-- What idgenctl needs to know of a shard's table to make a router like it. It is here so that psql
-- can ask too, in the transaction in which it rehearses a migration.

-- With '' as the schema, any one of the node's shards stands for all.
CREATE FUNCTION idgen_private.routed_table(schema text, name text) RETURNS regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT oid FROM pg_class
    WHERE relname = name::name AND relnamespace = to_regnamespace(coalesce(nullif(schema, ''),
        (SELECT min(nspname) FROM pg_namespace WHERE nspname ~ '^shard_[0-9]{4,5}$')))
$$;
COMMENT ON FUNCTION idgen_private.routed_table(text, text) IS 'a shard''s table, if it exists';

-- src/ctl/router/shard_table.h and agreement.sql explain the fields. Only the shard can compute a
-- default that names its schema, or that draws from a sequence or a generator, itself or in a function
-- that it calls.
CREATE FUNCTION idgen_private.routed_columns(schema text, table_name text) RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
    SET DateStyle = ISO SET IntervalStyle = postgres AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_object(
        'name', attname, 'table_oid', attrelid, 'number', attnum,
        'type', r.name, 'collate_clause', collate_clause, 'substitutes', substitutes,
        'default_value', default_value, 'enums', idgen_private.enums_within(atttypid),
        'key_part', idgen_private.primary_key_part(attrelid, attnum),
        'is_left_to_shard', attidentity <> '' OR attgenerated <> '' OR code ~* '\mnextval\s*\('
            OR EXISTS (SELECT FROM idgen_private.generator_calls(code))
            OR strpos(default_value, schema || '.') > 0,
        'has_shards_type', format_type(coalesce(nullif(typbasetype, 0), t.oid), NULL) ^@ (schema || '.'),
        'id_layout', (SELECT layout FROM idgen_private.generator_calls(expression)
                      WHERE shard IS NOT NULL AND is_whole AND t.oid = 'bigint'::regtype),
        -- In the shard, or in a shared table that this one leads to.
        'can_defer', (
            SELECT count(*) > 0 FROM pg_constraint
            WHERE condeferrable AND (connamespace = to_regnamespace(schema) OR conrelid IN (
                SELECT objid FROM idgen_private.routed_table(schema, table_name) tbl,
                    idgen_private.reached_from(tbl, idgen_private.schemas_around(tbl)))))
    ) ORDER BY attnum), '[]')
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
        LEFT JOIN pg_attrdef a ON (adrelid, adnum) = (attrelid, attnum),
        idgen_private.router_type(atttypid, atttypmod, attcollation) r,
        coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)) expression,
        replace(expression, '::' || format_type(atttypid, atttypmod), '::' || r.name) default_value,
        concat_ws(' ', expression, (
            SELECT string_agg(idgen_private.source_of(refclassid, refobjid), ' ') FROM pg_depend
            WHERE (classid, objid) = (coalesce(a.tableoid, t.tableoid), coalesce(a.oid, t.oid)))) code
    WHERE attrelid = (SELECT idgen_private.routed_table(schema, table_name))
        AND attnum > 0 AND NOT attisdropped
$$;
COMMENT ON FUNCTION idgen_private.routed_columns(text, text)
    IS 'the columns of a shard''s table, as a router must have them';

-- Two servers can print one default differently, so the router's prints both.
CREATE FUNCTION idgen_private.reprinted(expression text, type text) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE format('EXPLAIN (VERBOSE, FORMAT JSON) SELECT (%s)::%s',
        coalesce(nullif(expression, ''), 'NULL'), type) INTO plan;
    RETURN plan -> 0 -> 'Plan' ->> 'Output';
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.reprinted(text, text)
    IS 'an expression as this server prints it, or null if it is not valid here';

-- Each table comes with its own argument for router_hazards().
CREATE PROCEDURE idgen_private.require_routable(schema text, tables text[], collations text[])
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    problems text;
    cures text;
BEGIN
    SELECT string_agg(DISTINCT problem, E'\n'), string_agg(DISTINCT cure, E'\n') INTO problems, cures
    FROM unnest(tables, collations) t (name, conflict),
        idgen_private.router_hazards(idgen_private.routed_table(schema, name), t.conflict);
    IF problems IS NOT NULL THEN
        RAISE SQLSTATE 'IDG01' USING
            MESSAGE = 'a router would not give the answer that the shard does, '
                'whether this file causes that or only leaves it so',
            DETAIL = problems, HINT = cures;
    END IF;
END $$;
COMMENT ON PROCEDURE idgen_private.require_routable(text, text[], text[])
    IS 'refuse a migration that leaves a hazard in a table behind a router';
