\set SHOW_CONTEXT never
-- Later ids, of any layout and shard, come after the time given.
SELECT clock_timestamp() + '30 s' AS target \gset
SELECT next_shard_id(1) > 0 AS has_lease;
BEGIN;
DECLARE batch CURSOR FOR SELECT id_time(next_shard_ids(1, 100)) > :'target' AS after;
FETCH batch;
SELECT idgen_advance_to(:'target') >= :'target' AS reached;
FETCH batch;
COMMIT;
SELECT id_time(next_shard_id(1)) > :'target' AS known_shard, id_time(next_shard_id(2)) > :'target' AS new_shard,
    id_time(next_shard_id(1, 'sonyflake'), 'sonyflake') > :'target' AS other_layout;

-- It never goes back, and a rollback does not take it back.
SELECT idgen_advance_to('2000-01-01') > :'target' AS stays;
BEGIN;
SELECT idgen_advance_to(:'target'::timestamptz + '5 s') AS advanced \gset
ROLLBACK;
SELECT idgen_horizon() = :'advanced' AS stays;

SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT idgen_advance_to('2057-01-01');
SELECT idgen_advance_to('infinity', force => true);
SELECT idgen_advance_to('1969-01-01');
SELECT idgen_advance_to(NULL);
SELECT idgen_advance_to(now(), NULL);
SELECT idgen_horizon() = :'advanced' AS unchanged;
SELECT idgen_advance_to('2057-01-01 00:00:00.0001', force => true);
SELECT id_time(next_shard_id(1));

-- The way back.
SET client_min_messages = error;
SELECT idgen_reset_horizon(now());
SELECT id_time(next_shard_id(1)) < clock_timestamp() + '2 s' AS back, idgen_horizon() < clock_timestamp() + '2 s' AS too;
