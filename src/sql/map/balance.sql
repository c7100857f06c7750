-- Spreading shards over nodes by weight.

-- Each node gets its exact share, rounded down or up. The nodes that are rounded up are first those
-- that already hold that many shards, since each saves a move, and then those with the largest
-- fraction.
CREATE FUNCTION idgen_private.node_quotas(total integer)
    RETURNS TABLE (node text, quota integer)
    LANGUAGE plpgsql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    all_weight numeric := sum(weight) FROM @extschema@.idgen_nodes;
BEGIN
    IF total = 0 THEN
        RETURN;
    ELSIF coalesce(all_weight, 0) = 0 THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'no node can take shards',
            HINT = 'Add a node with idgen_add_node(), or give one a weight above 0.';
    END IF;
    RETURN QUERY
    SELECT name, whole + (row_number() OVER claim <= total - sum(whole) OVER ())::integer
    FROM (SELECT name, div(total * weight, all_weight)::integer AS whole,
                 mod(total * weight, all_weight) AS fraction
          FROM @extschema@.idgen_nodes) shares
    LEFT JOIN (SELECT s.node AS name, count(*) AS held FROM @extschema@.idgen_shards s GROUP BY 1) h
        USING (name)
    WINDOW claim AS (
        ORDER BY fraction > 0 AND coalesce(held, 0) > whole DESC, fraction DESC, name COLLATE "C");
END $$;
COMMENT ON FUNCTION idgen_private.node_quotas(integer)
    IS 'how many of so many shards each node should hold';

CREATE FUNCTION @extschema@.idgen_create_shards(count integer) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.require('count', count);
    IF count NOT BETWEEN 1 AND 65536 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('shard count %s is out of range', count),
            HINT = 'A map has 1 to 65536 shards, and the default layout has room for 8192.';
    ELSIF EXISTS (SELECT FROM @extschema@.idgen_shards) THEN
        RAISE duplicate_object USING
            MESSAGE = 'the map already has shards',
            HINT = 'Add or move single shards with idgen_assign_shard().';
    END IF;
    INSERT INTO @extschema@.idgen_shards
    SELECT row_number() OVER (ORDER BY node COLLATE "C") - 1, node
    FROM idgen_private.node_quotas(count), generate_series(1, quota);
END $$;
COMMENT ON FUNCTION @extschema@.idgen_create_shards(integer)
    IS 'spread shards 0 to count - 1 over the nodes by weight';

-- Pairs each shard beyond its node's quota with a free place on another node. The planner
-- overestimates this query's cost, and JIT compilation would take far longer than running it.
CREATE FUNCTION @extschema@.idgen_rebalance_plan()
    RETURNS TABLE (shard integer, from_node text, to_node text) LANGUAGE sql STABLE SET jit = off
BEGIN ATOMIC
    WITH quotas AS (
        SELECT * FROM idgen_private.node_quotas(
            (SELECT count(*)::integer FROM @extschema@.idgen_shards))
    ), held AS (
        SELECT s.shard, s.node, row_number() OVER (PARTITION BY s.node ORDER BY s.shard) AS place
        FROM @extschema@.idgen_shards s
    ), surplus AS (
        SELECT held.shard, node, row_number() OVER (ORDER BY held.shard) AS pair
        FROM held LEFT JOIN quotas USING (node) WHERE place > coalesce(quota, 0)
    ), vacant AS (
        SELECT node, row_number() OVER (ORDER BY node COLLATE "C") AS pair
        FROM quotas, generate_series(
            (SELECT count(*)::integer FROM held WHERE held.node = quotas.node) + 1, quota)
    )
    SELECT surplus.shard, surplus.node, vacant.node
    FROM surplus JOIN vacant USING (pair) ORDER BY 1;
END;
COMMENT ON FUNCTION @extschema@.idgen_rebalance_plan()
    IS 'the fewest moves that match shards to weights; changes nothing';
