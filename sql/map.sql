\set SHOW_CONTEXT never
CREATE TEMP VIEW spread AS
    SELECT node, count(*), min(shard), max(shard) FROM idgen_shards GROUP BY 1 ORDER BY 1;

-- With neither a map nor a name, every shard is allowed.
SELECT id_shard(next_shard_id(9)), shard_node(9), idgen_local_node();
SELECT * FROM idgen_rebalance_plan();
SELECT idgen_create_shards(10);

SELECT idgen_add_node('a', 'host=a'), idgen_add_node('b''s "node"', 'host=b', 2);
SELECT idgen_create_shards(9);
TABLE spread;
SELECT shard_node(2), shard_node(3), shard_node(9), id_node(make_id(now(), 8, 0)),
    id_node(make_id(now(), 1, 0, 'sonyflake'), 'sonyflake');

-- With either, only this node's own, in any layout.
SELECT next_shard_id(1);
SELECT idgen_set_local_node('a');
SELECT idgen_local_node(), id_shard(next_shard_id(1));
SELECT next_shard_id(3);
\echo :LAST_ERROR_SQLSTATE
SELECT next_shard_ids(3, 2, 'twitter');
SELECT next_shard_id(9);

-- A change counts at once in its own transaction, and no longer after a rollback.
BEGIN;
SELECT idgen_assign_shard(3, 'a');
SELECT id_shard(next_shard_id(3)), shard_node(3);
ROLLBACK;
SELECT next_shard_id(3);
BEGIN;
SELECT id_shard(next_shard_id(1));
SET LOCAL session_replication_role = replica;
DELETE FROM idgen_shards WHERE shard = 1;
SELECT next_shard_id(1);
ROLLBACK;
BEGIN;
SELECT id_shard(next_shard_id(1));
TRUNCATE idgen_shards;
SELECT next_shard_id(1);
ROLLBACK;

-- Plans: none when balanced, then a new node, then a drained one.
SELECT * FROM idgen_rebalance_plan();
SELECT idgen_add_node('c', 'postgresql://me@c:5433/db?sslmode=require', 1.5);
SELECT * FROM idgen_rebalance_plan();
UPDATE idgen_nodes SET weight = 0 WHERE name = 'a';
SELECT * FROM idgen_rebalance_plan();
SELECT idgen_remove_node('a');
SELECT count(idgen_assign_shard(shard, to_node)) FROM idgen_rebalance_plan();
SELECT idgen_remove_node('a');
TABLE spread;

-- Bad input.
SELECT idgen_add_node('c', 'host=c');
SELECT idgen_add_node('', 'host=d');
SELECT idgen_add_node('d', NULL);
SELECT idgen_add_node('d', 'host=d', -1);
SELECT idgen_add_node('d', 'host=d', 'NaN');
SELECT idgen_remove_node('d');
SELECT idgen_assign_shard(0, 'd');
SELECT idgen_assign_shard(0, NULL);
SELECT idgen_assign_shard(NULL, 'c');
SELECT idgen_assign_shard(65536, 'c');
SELECT idgen_create_shards(0);
SELECT idgen_create_shards(4);
SELECT idgen_set_local_node('');
SELECT shard_node(-1);
SELECT id_node(-1);

-- Passwords, in each of libpq's spellings.
SELECT idgen_add_node('d', 'host=d password = x');
\set VERBOSITY terse
SELECT idgen_add_node('d', $$host='d'sslpassword=x$$);
SELECT idgen_add_node('d', 'postgresql://me:x@d/db');
SELECT idgen_add_node('d', 'postgres://d/db?pass%77ord=x');
UPDATE idgen_nodes SET conninfo = 'postgres:///db?host=c&password=x' WHERE name = 'c';
\set VERBOSITY default
SELECT conninfo, idgen_private.has_password(conninfo) FROM unnest(ARRAY[
    'postgresql://u:p/q@x/db', 'postgresql://u:12/3@x/db', 'postgresql://u:p?q=r@x', 'postgresql://u:p@q@x',
    'postgresql://u%3Ap@x', 'u:p@x/db', 'jdbc:postgresql://u:p/q@x', 'host=x dbname=postgres://u:p@x',
    'Server=x;Pwd=p', E'host=x PASSWORD\t=p',
    'postgresql://u@x:5432/db', 'postgresql://[::1]:5432,x:5433/db?user=me@corp&sslmode=require',
    'host=::1 user=me@corp passfile=/etc/pgpass']) conninfo;

-- The longest name and connection string.
BEGIN;
SELECT idgen_add_node(repeat('n', 1000), repeat('c', 10000)), idgen_set_local_node(repeat('n', 1000));
ROLLBACK;
\set VERBOSITY sqlstate
SELECT idgen_add_node(repeat('n', 1001), '');
SELECT idgen_set_local_node(repeat('n', 10000000));
SELECT idgen_add_node('d', repeat('c', 10000000));
UPDATE idgen_nodes SET conninfo = repeat('c', 10001);
\set VERBOSITY default

-- Anyone may read the map, but not change it.
CREATE ROLE regress_idgen_reader;
SET ROLE regress_idgen_reader;
SELECT shard_node(0), (SELECT count(*) FROM idgen_rebalance_plan()) AS moves;
SELECT idgen_assign_shard(0, 'c');
SELECT idgen_set_local_node('c');
RESET ROLE;
DROP ROLE regress_idgen_reader;

-- On random maps a plan leaves each node within a shard of its share, and no such end is nearer.
CREATE TEMP TABLE outcomes (balanced boolean, fewest boolean, settled boolean);
SET debug_discard_caches = 0;  -- or these rounds would take hours
DO $$
DECLARE
    least_moves bigint;
    moves bigint;
BEGIN
    PERFORM setseed(0.5);
    FOR round IN 1..60 LOOP
        DELETE FROM idgen_shards;
        DELETE FROM idgen_nodes;
        PERFORM idgen_add_node(n::text, '', (random() * 3)::int + (n = 0)::int) FROM generate_series(0, 3) n;
        PERFORM idgen_assign_shard(s, (random() * 3)::int::text) FROM generate_series(1, round) s;
        CREATE TEMP TABLE shares AS
            SELECT name, round * weight / sum(weight) OVER () AS share,
                (SELECT count(*) FROM idgen_shards WHERE node = name) AS held
            FROM idgen_nodes;
        -- Tries every way of rounding the shares.
        SELECT min(cost) INTO least_moves
        FROM (SELECT sum(greatest(held - quota, 0)) AS cost
              FROM generate_series(0, 15) way, shares,
                  LATERAL (SELECT CASE way >> name::int & 1 WHEN 1 THEN ceil(share) ELSE floor(share) END) q (quota)
              GROUP BY way HAVING sum(quota) = round) ways;
        SELECT count(idgen_assign_shard(shard, to_node)) INTO moves FROM idgen_rebalance_plan();
        INSERT INTO outcomes
        SELECT bool_and(abs(share - (SELECT count(*) FROM idgen_shards WHERE node = name)) < 1),
            moves = least_moves, NOT EXISTS (SELECT FROM idgen_rebalance_plan())
        FROM shares;
        DROP TABLE shares;
    END LOOP;
END $$;
RESET debug_discard_caches;
SELECT *, count(*) FROM outcomes GROUP BY 1, 2, 3;

TRUNCATE idgen_shards, idgen_nodes;
SELECT idgen_set_local_node(NULL);
SELECT id_shard(next_shard_id(9));
