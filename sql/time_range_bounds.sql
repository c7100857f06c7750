-- In the extension, a period that begins with a partition does not touch the one before.
SET timezone = 'UTC';
CREATE TEMP TABLE events (id bigint) PARTITION BY RANGE (id);
CREATE TEMP TABLE jan PARTITION OF events FOR VALUES FROM (MINVALUE) TO (id_floor('2030-02-01'));
CREATE TEMP TABLE feb PARTITION OF events FOR VALUES FROM (id_floor('2030-02-01')) TO (id_floor('2030-03-01'));
CREATE TEMP TABLE mar PARTITION OF events FOR VALUES FROM (id_floor('2030-03-01')) TO (MAXVALUE);
EXPLAIN (COSTS OFF) SELECT * FROM events WHERE id_between(id, '2030-02-01', '2030-03-01');

SET plan_cache_mode = force_generic_plan;
PREPARE in_layout AS SELECT * FROM events WHERE id_between(id, $1, $2, $3);
EXPLAIN (COSTS OFF) EXECUTE in_layout('2030-02-01', '2030-03-01', 'default');
