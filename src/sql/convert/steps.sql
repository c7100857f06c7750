-- What both ways to convert do before and after the columns become bigint.

CREATE FUNCTION idgen_private.convert_before(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT idgen_private.define_drop(class, object)
    FROM idgen_private.convert_dependents(linked) WHERE fate = 'remade'
    ORDER BY step DESC, label COLLATE "C";

    -- From 17 on, partitions share their parent's identity, and have no sequence of their own.
    RETURN QUERY SELECT format('ALTER TABLE %s ALTER %I DROP IDENTITY', refobjid::regclass, name)
    FROM unnest(linked), idgen_private.convert_sequences(rel, name)
    JOIN pg_depend ON (classid, objid, deptype) = ('pg_class'::regclass, seq, link)
    WHERE is_key AND link = 'i' ORDER BY refobjid::regclass::text COLLATE "C";

    -- The sequence stays, as others may use it. If the column still owned it, tools that reset
    -- sequences would set it to the greatest id. Citus refuses this, so there it stays owned.
    RETURN QUERY SELECT format('ALTER SEQUENCE %s OWNED BY NONE', seq)
    FROM unnest(linked), idgen_private.convert_sequences(rel, name)
    WHERE is_key AND link = 'a' AND NOT idgen_private.citus_holds_sequence(seq, rel)
    ORDER BY seq::text COLLATE "C";
END
$$;
COMMENT ON FUNCTION idgen_private.convert_before(idgen_private.linked_column[])
    IS 'the statements that clear the way for a conversion';

CREATE FUNCTION idgen_private.convert_default(shard integer, layout @extschema@.id_layout)
    RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s(%s)',
        CASE shard WHEN -1 THEN '@extschema@.next_node_id' ELSE '@extschema@.next_shard_id' END,
        concat_ws(', ', nullif(shard, -1), CASE WHEN layout::text <> 'default'
            THEN format('%L::%s', layout, pg_typeof(layout)) END))
$$;
COMMENT ON FUNCTION idgen_private.convert_default(integer, @extschema@.id_layout)
    IS 'a key''s new default, as pg_get_expr() would print it';

CREATE FUNCTION idgen_private.convert_after(linked idgen_private.linked_column[], shard integer,
        layout @extschema@.id_layout)
    RETURNS SETOF text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT format('ALTER TABLE %s ALTER %I SET DEFAULT %s', rel, name,
        idgen_private.convert_default(shard, layout))
    FROM unnest(linked) WHERE is_key;

    RETURN QUERY SELECT statement
    FROM idgen_private.convert_dependents(linked),
        idgen_private.define(class, object) WITH ORDINALITY d (statement, n)
    WHERE fate = 'remade' ORDER BY step, label COLLATE "C", n;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_after(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'the statements that set the new defaults, and make again what was dropped';

CREATE FUNCTION idgen_private.convert_refills(linked idgen_private.linked_column[])
    RETURNS SETOF regclass LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT rel FROM idgen_private.convert_dependents(linked) JOIN pg_class c ON c.oid = rel
    WHERE kind = 'materialized view' AND relispopulated ORDER BY step, label COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.convert_refills(idgen_private.linked_column[])
    IS 'the materialized views that a conversion must fill again, in order';

CREATE FUNCTION idgen_private.convert_obstacles(linked idgen_private.linked_column[], shard integer,
        layout @extschema@.id_layout)
    RETURNS text[] LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT ARRAY(SELECT idgen_private.convert_column_obstacles(linked)
        UNION SELECT idgen_private.convert_dependent_obstacles(linked)
        UNION SELECT idgen_private.convert_citus_obstacles(linked, layout)
        UNION SELECT idgen_private.convert_rejections(linked, @extschema@.make_id(clock_timestamp(),
            coalesce(nullif(shard, -1), idgen_private.require_node_shard(layout)), 0, layout)))
$$;
COMMENT ON FUNCTION idgen_private.convert_obstacles(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'what the catalogs show would stop either way to convert';
