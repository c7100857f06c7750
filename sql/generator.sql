SELECT last_shard_id();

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
SELECT count(*), bool_and(id > previous) AS rising, max(id_sequence(id)), max(id) = last_shard_id() AS is_last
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
SELECT layout, shard, last_id - last_shard_id() BETWEEN 0 AND 1023 AS one_tick, lead < '2 s' AS close,
    waits, ends_at AT TIME ZONE 'UTC' AS ends_at
FROM idgen_status WHERE shard = 7;

-- A failed call changes nothing.
CREATE TEMP TABLE state AS SELECT layout, shard, last_id, last_shard_id() AS mine FROM idgen_status;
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
BEGIN READ ONLY;
SELECT next_shard_id(5);
ROLLBACK;
\set VERBOSITY sqlstate
SELECT next_shard_id(5, 'default epoch=2999-01-01');
SELECT next_shard_id(5, 'default time_bits=20');
\set VERBOSITY default
SELECT layout, shard, last_id, last_shard_id() FROM idgen_status EXCEPT TABLE state;

-- Nor does a parallel plan get round the check.
CREATE FUNCTION mislabelled() RETURNS bigint LANGUAGE plpgsql PARALLEL SAFE
    AS 'BEGIN RETURN next_shard_id(5); END';
SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
\set VERBOSITY terse
SELECT mislabelled();
\set VERBOSITY default
RESET ALL;

-- The horizon is a sequence, but lastval() never shows it.
CREATE TEMP SEQUENCE other START 42;
SELECT nextval('other');
SELECT idgen_advance_to(idgen_horizon() + '1 ms') IS NOT NULL AS wrote, next_shard_id(5) > 0 AS issued, lastval();

CREATE TABLE old_rows AS SELECT generate_series(1, 3000) AS n;
ALTER TABLE old_rows ADD COLUMN id bigint DEFAULT next_shard_id(1);
SELECT count(DISTINCT id) FROM old_rows;

-- INSERT is all that a role needs, also for the call that sets the session up and renews.
CREATE ROLE regress_idgen_writer;
GRANT INSERT ON posts TO regress_idgen_writer;
\connect
SET ROLE regress_idgen_writer;
SET search_path = '';
INSERT INTO public.posts (body) SELECT 'more' FROM pg_catalog.generate_series(1, 200000);
SELECT current_user, public.id_shard(public.last_shard_id());
RESET ROLE;
RESET search_path;

DROP TABLE posts, old_rows;
DROP FUNCTION mislabelled;
DROP ROLE regress_idgen_writer;
