-- "idgenctl migrate" calls these before and after a file, in the file's transaction, so that a file
-- which the routers could not follow changes nothing. The schema is '' for a file that runs once on
-- each node, and then any one shard stands for all.

CREATE FUNCTION idgen_private.routed_table(schema text, name text) RETURNS regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT oid FROM pg_class
    WHERE relname = name::name AND relnamespace = to_regnamespace(coalesce(nullif(schema, ''),
        (SELECT min(nspname) FROM pg_namespace WHERE nspname ~ '^shard_[0-9]{4,5}$')))
$$;
COMMENT ON FUNCTION idgen_private.routed_table(text, text) IS 'a shard''s table, if it exists';

-- As {table: {column: {"table": ..., "number": ..., "type": ..., "default": ..., "is_drawn": ...}}}.
CREATE FUNCTION idgen_private.routed_columns(schema text, tables text[]) RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_object_agg(name, (
        SELECT jsonb_object_agg(attname, jsonb_build_object(
            'table', attrelid, 'number', attnum,
            'type', concat(format_type(atttypid, atttypmod), ' ' || nullif(attcollation, 0)),
            'default', expression,
            'is_drawn', attidentity <> '' OR expression ~ 'nextval\('
                OR EXISTS (SELECT FROM idgen_private.generator_calls(expression))))
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
            concat(pg_get_expr(adbin, adrelid)) expression
        WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped))
    FROM unnest(tables) name, idgen_private.routed_table(schema, name) tbl
$$;
COMMENT ON FUNCTION idgen_private.routed_columns(text, text[])
    IS 'the columns of a shard''s tables, for require_routable';

-- before is what routed_columns returned. Each of the limits names a table and a column, and what
-- some router needs them to keep:
--   type     the column, with its type
--   kind     the same, but one integer type may replace another
--   name     the column
--   place    no other column may take its name
--   filling  the column must not begin to draw its default from a sequence or a generator
--   all      all that routed_columns shows of the table
CREATE FUNCTION idgen_private.require_routable(schema text, before jsonb, limits jsonb,
        collations text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables constant text[] := ARRAY(SELECT jsonb_object_keys(before));
    after constant jsonb := idgen_private.routed_columns(schema, tables);
    found_one record;
BEGIN
    IF schema = '' AND NOT EXISTS (SELECT FROM pg_namespace WHERE nspname ~ '^shard_[0-9]{4,5}$') THEN
        RETURN;
    END IF;
    FOR found_one IN
        SELECT l.*, after -> tbl = 'null' AS is_gone
        FROM jsonb_to_recordset(limits) l (tbl text, col text, keeps text, reason text, cure text),
            LATERAL (SELECT before -> tbl -> col, after -> tbl -> col) c (was, becomes),
            LATERAL (SELECT ARRAY[was ->> 'type', becomes ->> 'type']) t (types)
        WHERE CASE keeps
            WHEN 'all' THEN EXISTS (
                SELECT FROM jsonb_each(nullif(before -> tbl, 'null')) b
                    FULL JOIN jsonb_each(nullif(after -> tbl, 'null')) a USING (key)
                WHERE b.value - '{table, number}'::text[]
                    IS DISTINCT FROM a.value - '{table, number}'::text[])
            WHEN 'name' THEN becomes IS NULL
            WHEN 'place' THEN was -> 'table' = becomes -> 'table' AND was -> 'number' <> becomes -> 'number'
            WHEN 'filling' THEN (becomes ->> 'is_drawn')::boolean > (was ->> 'is_drawn')::boolean
            ELSE becomes IS NULL OR types[1] <> types[2]
                AND NOT (keeps = 'kind' AND types <@ '{smallint, integer, bigint}') END
        ORDER BY keeps = 'all', keeps = 'place'
    LOOP
        RAISE SQLSTATE 'IDG01' USING
            MESSAGE = format('a router could not follow this change to %s',
                concat('column "' || CASE WHEN NOT found_one.is_gone THEN found_one.col END || '" of ',
                    'table "', found_one.tbl, '"')),
            DETAIL = found_one.reason, HINT = CASE found_one.keeps
                WHEN 'place' THEN 'Give that name to another column in a file of its own.'
                ELSE found_one.cure END;
    END LOOP;

    SELECT string_agg(DISTINCT problem, E'\n') AS problems, string_agg(DISTINCT cure, E'\n') AS cures
    INTO found_one
    FROM unnest(tables) name,
        idgen_private.router_hazards(idgen_private.routed_table(schema, name), collations);
    IF found_one.problems IS NOT NULL THEN
        RAISE SQLSTATE 'IDG01' USING
            MESSAGE = 'a router would not give the answer that the shard does, '
                'whether this file causes that or only leaves it so',
            DETAIL = found_one.problems, HINT = found_one.cures;
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.require_routable(text, jsonb, jsonb, text)
    IS 'refuse a migration that the routers could not follow';
