SELECT key, shard_for_key(key, 2000)
FROM unnest('{0,31341,-1,-2000,9223372036854775807,-9223372036854775808}'::bigint[]) key;
SELECT shard_for_key(1, 0);

-- The values that docs/shard-map.md publishes, computed with Python's hashlib.
SELECT shard_for_text(convert_from(key, 'UTF8'), 2000) = of_2000
    AND shard_for_text(convert_from(key, 'UTF8'), 8192) = of_8192 AS agrees
FROM (VALUES (''::bytea, 610, 1090), ('alice@example.com', 1593, 6169), ('Zo\303\253', 1944, 1688))
    v (key, of_2000, of_8192);
SELECT shard_for_text('a', -1);

CREATE TABLE posts (id bigint PRIMARY KEY, body text) PARTITION BY HASH (id id_shard_ops);
SELECT format('CREATE TABLE posts_%s PARTITION OF posts FOR VALUES WITH (MODULUS 3, REMAINDER %1$s)', n)
FROM generate_series(0, 2) n \gexec
CREATE TABLE likes (post bigint REFERENCES posts);

INSERT INTO posts SELECT make_id('2030-01-01 UTC', shard, shard % 1024) FROM generate_series(0, 8191) shard;
SELECT tableoid::regclass, id_shard(id) % 3 AS remainder, count(*) FROM posts GROUP BY 1, 2 ORDER BY 1;
INSERT INTO likes VALUES (make_id('2030-01-01 UTC', 5, 5));
INSERT INTO likes VALUES (make_id('2030-01-01 UTC', 5, 6));
ANALYZE posts;

-- Plain equality prunes, also with a parameter and with what is no id.
EXPLAIN (COSTS OFF) SELECT * FROM posts WHERE id = make_id('2030-01-01 UTC', 5, 5);
EXPLAIN (COSTS OFF)
SELECT * FROM posts WHERE id IN (make_id('2030-01-01 UTC', 1, 1), make_id('2030-01-01 UTC', 4, 4));
SET plan_cache_mode = force_generic_plan;
PREPARE lookup (bigint) AS SELECT * FROM posts WHERE id = $1;
EXPLAIN (COSTS OFF) EXECUTE lookup(make_id('2030-01-01 UTC', 3, 3));
EXECUTE lookup(-1);

-- Hashing of bigint elsewhere is unaffected.
SET enable_mergejoin = off;
SET enable_nestloop = off;
SELECT count(*) FROM posts a JOIN posts b USING (id);

DROP TABLE likes, posts;
