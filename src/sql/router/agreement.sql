-- The hazards that only a comparison of shards or of nodes shows. The facts travel as JSON, so that
-- they can also come from the rehearsal of a migration.

-- "step" is that of the column's sequence, if it has one. "filling" is the same in two shards if they
-- fill the column alike.
CREATE FUNCTION idgen_private.primary_key_part(tbl regclass, number smallint) RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_build_object('step', min(abs(seqincrement::numeric)), 'filling',
        concat(min(seqstart), min(replace(pg_get_expr(adbin, adrelid), connamespace::regnamespace::text, ''))))
    FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
        LEFT JOIN LATERAL (
            SELECT refobjid FROM pg_depend WHERE (classid, objid) = (d.tableoid, d.oid)
            UNION
            SELECT pg_get_serial_sequence(tbl::text, attname)::regclass WHERE attidentity <> '') used ON true
        LEFT JOIN pg_sequence ON seqrelid = refobjid
    WHERE (conrelid, contype, attnum) = (tbl, 'p', number)
    HAVING count(*) > 0
$$;
COMMENT ON FUNCTION idgen_private.primary_key_part(regclass, smallint)
    IS 'how a shard fills a column of the primary key; null for another column';

CREATE FUNCTION idgen_private.enums_within(type oid) RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE used (oid) AS (
        SELECT type WHERE type >= 16384  -- No built-in type holds an enum.
        UNION
        SELECT part FROM used JOIN pg_type t USING (oid), LATERAL (
            VALUES (typelem), (typbasetype)
            UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid
            UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) p (part))
    SELECT ARRAY(SELECT format_type(oid, NULL) FROM used
                 WHERE (SELECT typtype = 'e' FROM pg_type t WHERE t.oid = used.oid))
$$;
COMMENT ON FUNCTION idgen_private.enums_within(oid) IS 'the enums that a type is or holds';

CREATE FUNCTION idgen_private.enum_orders() RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_build_object('node', @extschema@.idgen_local_node(),
        'has_shards', EXISTS (SELECT FROM pg_namespace WHERE nspname ~ '^shard_[0-9]{4,5}$'),
        'enums', jsonb_object_agg(format_type(t.oid, NULL), idgen_private.labels_of(t.oid)))
    FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
    WHERE typtype = 'e' AND nspname !~ '^(shard_[0-9]{4,5}|idgen_router)$'
$$;
COMMENT ON FUNCTION idgen_private.enum_orders() IS 'the labels of the enums that this node''s shards share';

-- This runs on the router's node. first and last are routed_columns() of those shards, and keys are the
-- columns by which routers place the rows. Of several enum_orders() from one node, the first counts.
CREATE FUNCTION idgen_private.disagreements(first jsonb, last jsonb, keys text[], shards integer,
        orders jsonb[])
    RETURNS TABLE (kind text, problem text, cure text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH columns AS (
        SELECT name, f.enums, f.key_part, (f.key_part ->> 'step')::numeric AS step,
            f.key_part -> 'filling' = l.key_part -> 'filling' IS TRUE AS is_alike
        FROM jsonb_to_recordset(first) f (name text, key_part jsonb, enums text[])
            LEFT JOIN jsonb_to_recordset(last) l (name text, key_part jsonb) USING (name)
    ), nodes AS (
        SELECT DISTINCT ON (node) f.*
        FROM unnest(orders) WITH ORDINALITY o (facts, place),
            jsonb_to_record(facts) f (node text, has_shards boolean, enums jsonb)
        ORDER BY node, place
    )
    -- With a large enough step, the shards' sequences can take turns.
    SELECT 'router-key',
        format('a sequence fills "%s", so the primary key repeats across shards',
            min(name) FILTER (WHERE step IS NOT NULL)),
        'Make it a bigint with DEFAULT next_shard_id(:shard), and give any rows new ids. '
            'Or add the router''s key to the primary key.'
    FROM columns WHERE key_part IS NOT NULL
    HAVING min(step) < shards AND bool_and(is_alike AND name <> ALL (keys))
    UNION
    -- The router compares and sorts an enum by its own node's order.
    SELECT 'router-enum',
        format('enum %s is ordered differently on nodes "%s" and "%s"', type, here.node, there.node),
        'Replace it with a type that has the same order on all nodes.'
    FROM columns, unnest(columns.enums) type, nodes here, nodes there
    WHERE here.node = @extschema@.idgen_local_node() AND there.has_shards
        AND ARRAY(SELECT l FROM jsonb_array_elements_text(here.enums -> type) l WHERE there.enums -> type ? l)
         <> ARRAY(SELECT l FROM jsonb_array_elements_text(there.enums -> type) l WHERE here.enums -> type ? l)
    ORDER BY 1, 2
$$;
COMMENT ON FUNCTION idgen_private.disagreements(jsonb, jsonb, text[], integer, jsonb[])
    IS 'a primary key that repeats across shards, and enums whose order differs between nodes';
