-- What a shard's file must not do, besides the changes that confinement.sql finds.

CREATE PROCEDURE idgen_private.require_fit_shard(shard integer, schema name)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    made record;
BEGIN
    FOR made IN SELECT extname FROM pg_extension
        WHERE extnamespace = to_regnamespace(schema) AND age(xmin) <= 0
    LOOP
        RAISE SQLSTATE 'IDG01' USING
            MESSAGE = format('extension "%s" would be in the schema of shard %s', made.extname, shard),
            DETAIL = 'The shard could not move, and the others could not use the extension.',
            HINT = format('Write CREATE EXTENSION IF NOT EXISTS %I SCHEMA public.', made.extname);
    END LOOP;
    FOR made IN SELECT pg_describe_object(a.tableoid, a.oid, 0) AS description, layout,
            1 << get_byte(@extschema@.id_layout_send(layout::@extschema@.id_layout), 13) AS room
        FROM pg_depend JOIN pg_attrdef a ON adrelid = objid,
            idgen_private.generator_calls(pg_get_expr(adbin, adrelid)) call
        WHERE refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace(schema)
            AND classid = 'pg_class'::regclass AND age(a.xmin) <= 0
            AND call.shard = require_fit_shard.shard
    LOOP
        IF shard >= made.room THEN  -- Byte 13 of the binary form is shard_bits.
            RAISE SQLSTATE 'IDG01' USING
                MESSAGE = format('%s could never make an id', made.description),
                DETAIL = format('Layout "%s" ends at shard %s.', made.layout, made.room - 1);
        END IF;
    END LOOP;
END $$;
COMMENT ON PROCEDURE idgen_private.require_fit_shard(integer, name)
    IS 'fails if a file has put an extension in a shard, or a layout that has no room for it';

-- No rollback undoes a setval(), so this comes before the file runs.
CREATE PROCEDURE idgen_private.require_own_sequences(schema name, sequences regclass[])
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    outside constant regclass := min(oid) FROM pg_class
        WHERE oid = ANY (sequences) AND relnamespace IS DISTINCT FROM to_regnamespace(schema);
BEGIN
    IF outside IS NOT NULL THEN
        RAISE SQLSTATE 'IDG01' USING
            MESSAGE = format('the file would set sequence %s, which is outside %s', outside, schema),
            HINT = 'Change what the shards share with "idgenctl migrate --per-node". '
                'To name only the shard''s own sequence, write :''schema'' || ''.name''.';
    END IF;
END $$;
COMMENT ON PROCEDURE idgen_private.require_own_sequences(name, regclass[])
    IS 'fails if a shard''s file would set a sequence that is not the shard''s';
