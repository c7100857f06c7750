-- What the extension's generator does beyond generator.sql, which holds for both editions.

-- A batch fills its ticks, and claims no more than one ahead of its reader.
SELECT max(id_sequence(id)) FROM next_shard_ids(6, 5000) id;
SELECT count(*) FROM (SELECT next_shard_ids(7, 2147483647) LIMIT 3) s;
SELECT layout, shard, last_id - last_shard_id() BETWEEN 0 AND 1023 AS one_tick, lead < '2 s' AS close,
    waits, ends_at AT TIME ZONE 'UTC' AS ends_at
FROM idgen_status WHERE shard = 7;

-- A failed call takes no id.
CREATE TEMP TABLE state AS SELECT layout, shard, last_id FROM idgen_status;
SELECT next_shard_id(8192);
SELECT next_shard_ids(5, -1);
BEGIN READ ONLY;
SELECT next_shard_id(5);
ROLLBACK;
\set VERBOSITY sqlstate
SELECT next_shard_id(5, 'default epoch=2999-01-01');
SELECT next_shard_id(5, 'default time_bits=20');
\set VERBOSITY default
SELECT layout, shard, last_id FROM idgen_status EXCEPT TABLE state;

-- The horizon is a sequence, but lastval() never shows it.
CREATE TEMP SEQUENCE other START 42;
SELECT nextval('other');
SELECT idgen_advance_to(idgen_horizon() + '1 ms') IS NOT NULL AS wrote, next_shard_id(5) > 0 AS issued, lastval();

-- INSERT is all that a role needs, also for the call that sets the session up and renews.
CREATE TABLE posts (id bigint PRIMARY KEY DEFAULT next_shard_id(5), body text);
CREATE ROLE regress_idgen_writer;
GRANT INSERT ON posts TO regress_idgen_writer;
\connect
SET ROLE regress_idgen_writer;
SET search_path = '';
INSERT INTO public.posts (body) SELECT 'more' FROM pg_catalog.generate_series(1, 200000);
SELECT current_user, public.id_shard(public.last_shard_id());
RESET ROLE;
RESET search_path;

DROP TABLE posts;
DROP ROLE regress_idgen_writer;

SELECT name, boot_val, unit, context FROM pg_settings WHERE name LIKE 'idgen.%' ORDER BY name;
