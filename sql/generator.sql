\set SHOW_CONTEXT never
\set VERBOSITY sqlstate
SELECT last_shard_id();
\set VERBOSITY default

CREATE TABLE posts (id bigint PRIMARY KEY DEFAULT next_shard_id(5), body text);
INSERT INTO posts (body) VALUES ('hello')
RETURNING id_shard(id), id = last_shard_id() AS is_last, id_time(id) <= idgen_horizon() AS covered,
    id_time(id) BETWEEN date_trunc('ms', now()) AND clock_timestamp() + '2 s' AS timely;

SELECT shard, id_shard(next_shard_id(shard)) FROM unnest('{0,4095,4096,8191}'::int[]) shard;
SELECT layout, id_shard(id, layout),
    id_time(id, layout) BETWEEN now() - interval '10 ms' AND clock_timestamp() + '2 s' AS timely
FROM unnest('{instagram,twitter,discord,pgedge,tsid,sonyflake,js53}'::id_layout[]) layout,
    next_shard_id(63, layout) id;

-- Batches rise across ticks, and go on from single ids.
SELECT next_shard_id(6) AS before \gset
SELECT count(*), bool_and(id > previous) AS rising, count(DISTINCT id_time(id)) >= 5 AS spread,
    max(id) = last_shard_id() AS is_last
FROM (SELECT id, lag(id, 1, :before::bigint) OVER (ORDER BY n) AS previous
      FROM next_shard_ids(6, 5000) WITH ORDINALITY AS batch (id, n)) s;
SELECT last_shard_id() < next_shard_id(6) AS rising;
SELECT count(DISTINCT id), min(id_shard(id, 'sonyflake')) FROM next_shard_ids(6, 1000, 'sonyflake') id;
SELECT count(*) FROM next_shard_ids(6, 0);

-- They keep to the order of return when other calls come between their rows.
SELECT count(*), bool_and(batched < single AND single < following) AS interleaved
FROM (SELECT *, lead(batched) OVER () AS following
      FROM (SELECT next_shard_ids(6, 3000) AS batched, next_shard_id(6) AS single) pairs) s;

-- A batch is made as it is read.
SELECT count(*) FROM (SELECT next_shard_ids(7, 2147483647) LIMIT 3) s;

-- A failed call changes nothing.
SELECT last_shard_id() AS mine \gset
SELECT next_shard_id(-1);
\echo :LAST_ERROR_SQLSTATE
SELECT next_shard_id(8192);
SELECT next_shard_id(64, 'js53');
SELECT next_shard_id(NULL);
\echo :LAST_ERROR_SQLSTATE
SELECT next_shard_id(5, NULL);
SELECT next_shard_ids(8192, 0);
SELECT next_shard_ids(NULL, 1);
SELECT next_shard_ids(5, NULL);
SELECT next_shard_ids(5, -1);
\set VERBOSITY sqlstate
BEGIN READ ONLY;
SELECT next_shard_id(5);
ROLLBACK;
SELECT next_shard_id(5, 'default epoch=2999-01-01');
SELECT next_shard_id(5, 'default time_bits=20');
\set VERBOSITY default
SELECT last_shard_id() = :mine AS unchanged;

-- Nor does a parallel plan get round the check.
CREATE FUNCTION mislabelled() RETURNS bigint LANGUAGE plpgsql PARALLEL SAFE
    AS 'BEGIN RETURN next_shard_id(5); END';
SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
\set VERBOSITY sqlstate
SELECT mislabelled();
\set VERBOSITY default
RESET ALL;

CREATE TABLE old_rows AS SELECT generate_series(1, 3000) AS n;
ALTER TABLE old_rows ADD COLUMN id bigint DEFAULT next_shard_id(1);
SELECT count(DISTINCT id) FROM old_rows;

DROP TABLE posts, old_rows;
DROP FUNCTION mislabelled;
