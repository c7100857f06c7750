SET timezone = 'UTC';
SET datestyle = 'ISO';

SELECT since, id_floor(since), id_floor(since, 'sonyflake') AS sonyflake, id_floor(since, 'js53') AS js53
FROM unnest('{-infinity, 2024-01-01, 2024-01-01 00:00:00.000001, 2024-01-01 00:00:00.001,
    2058-11-03 19:53:47.775, 2058-11-03 19:53:47.775001, infinity}'::timestamptz[]) since;

-- The same answers as id_time gives, for ids and bounds at the edges of ticks and of the layout.
WITH layouts AS (
    SELECT name, name::id_layout AS layout, id_floor('infinity', name::id_layout) AS last_id
    FROM unnest('{default,js53,mastodon,sonyflake}'::text[]) name
), ids AS (
    SELECT name, layout, id, id_time(id, layout) AS made
    FROM layouts, unnest(ARRAY[0, last_id / 2, last_id / 2 + 1, last_id]) id
), bounds AS (
    SELECT name, made + shift AS bound
    FROM ids, unnest('{-1 us, 0, 1 us, 1 ms, 5 ms, 10 ms}'::interval[]) shift
    UNION SELECT name, unnest('{-infinity,infinity}'::timestamptz[]) FROM layouts
)
SELECT name, count(*) AS cases, count(*) FILTER (WHERE wanted) AS inside,
    count(*) FILTER (WHERE id_between(id, since, until, layout) IS DISTINCT FROM wanted) AS wrong
FROM ids JOIN bounds s (name, since) USING (name) JOIN bounds u (name, until) USING (name),
    LATERAL (SELECT made >= since AND made < until AS wanted) w
GROUP BY name ORDER BY name;

-- What is not an id is in no range, and a null bound lets nothing through.
SELECT id_between(-1, '-infinity', 'infinity') AS negative,
    id_between(9007199254740992, '-infinity', 'infinity', 'js53') AS too_large,
    id_between(1, NULL, 'infinity') IS NULL AND id_between(1, '-infinity', NULL) IS NULL
        AND id_between(NULL, '-infinity', 'infinity') IS NULL AS nulls;

CREATE TEMP TABLE events (id bigint PRIMARY KEY, body text) PARTITION BY RANGE (id);
CREATE TEMP TABLE jan PARTITION OF events FOR VALUES FROM (MINVALUE) TO (id_floor('2030-02-01'));
CREATE TEMP TABLE feb PARTITION OF events FOR VALUES FROM (id_floor('2030-02-01')) TO (id_floor('2030-03-01'));
CREATE TEMP TABLE mar PARTITION OF events FOR VALUES FROM (id_floor('2030-03-01')) TO (MAXVALUE);
INSERT INTO events SELECT make_id(t, 5, 0), repeat('x', 100)
FROM generate_series(timestamptz '2030-01-01', '2030-03-31', '15 min') t;
INSERT INTO events VALUES (9223372036854775807);
ANALYZE events;

-- The scans that a query runs. The editions, and the server's versions, print their conditions differently.
CREATE FUNCTION pg_temp.scans(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (ANALYZE) ' || query LOOP
        RETURN QUERY SELECT m[1] FROM regexp_matches(line, '(\w+ Scan .*?on \w+).*actual') m;
    END LOOP;
END $$;

-- The index, and only the partitions that the period touches: also in generic plans, with the layout
-- a parameter or not, and with a subquery as a bound.
SET plan_cache_mode = force_generic_plan;
PREPARE in_default AS SELECT * FROM events WHERE id_between(id, $1, $2);
PREPARE in_layout AS SELECT * FROM events WHERE id_between(id, $1, $2, $3);
PREPARE from_floor AS SELECT * FROM events WHERE id >= id_floor($1) ORDER BY id LIMIT 1;
SELECT pg_temp.scans(query), query FROM unnest(ARRAY[
    $$SELECT * FROM events WHERE id_between(id, '2030-02-10', '2030-02-11')$$,
    $$SELECT * FROM events WHERE id_between(id, '2030-02-28', '2030-03-01')$$,
    $$SELECT * FROM events WHERE id_between(id, (SELECT timestamptz '2030-02-10'), '2030-02-11')$$,
    $$SELECT * FROM events WHERE id >= id_floor('2030-03-30')$$,
    $$EXECUTE in_default('2030-02-10', '2030-03-01')$$,
    $$EXECUTE in_layout('2030-02-10', '2030-03-01', 'default')$$,
    $$EXECUTE from_floor('2030-03-01')$$]) query;
EXECUTE in_default('2058-11-03 19:53:47.775', 'infinity');
EXECUTE in_default('2058-11-03 19:53:47.775001', 'infinity');

-- A volatile argument is evaluated once.
CREATE TEMP SEQUENCE calls;
SELECT id_between(nextval('calls'), '-infinity', 'infinity'), currval('calls');
