-- What a shard's file must not do, besides the changes that confinement.sql finds.

CREATE FUNCTION idgen_private.require_fit_shard(shard integer, schema name) RETURNS void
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
COMMENT ON FUNCTION idgen_private.require_fit_shard(integer, name)
    IS 'fails if a file has put an extension in a shard, or a layout that has no room for it';
