\set SHOW_CONTEXT never
SELECT idgen_create_counter('photos'), idgen_create_counter('even', start => 2, stride => 2);
SELECT * FROM idgen_counter_status ORDER BY name;
SELECT next_ticket('photos'), next_ticket('even') FROM generate_series(1, 3);
SELECT * FROM next_ticket_batch('even', 500);
SELECT * FROM next_ticket_batch('even', 1);
SELECT * FROM next_ticket_batch('even', 1000000);
BEGIN;
SELECT next_ticket('photos');
ROLLBACK;
SET debug_discard_caches = 0;  -- or so many calls would take hours
SELECT min(t), max(t), count(DISTINCT t) FROM (SELECT next_ticket('photos') FROM generate_series(1, 100000)) s (t);
RESET debug_discard_caches;
SELECT reserved_to BETWEEN 100004 AND 300000 AS reserved_ahead FROM idgen_counter_status WHERE name = 'photos';

-- Advancing keeps to the series, and never goes back.
SELECT idgen_advance_counter('even', 3000000000000000001), next_ticket('even'),
    idgen_advance_counter('even', -5), next_ticket('even');

-- Bad input consumes nothing.
SELECT next_ticket('Photos');
\echo :LAST_ERROR_SQLSTATE
SELECT next_ticket(NULL);
SELECT next_ticket_batch('photos', 0);
\echo :LAST_ERROR_SQLSTATE
SELECT next_ticket_batch('photos', NULL);
SELECT next_ticket_batch('photos', 1000001);
SELECT next_ticket_batch('photos', 9223372036854775807);
\echo :LAST_ERROR_SQLSTATE
SELECT idgen_create_counter('photos');
\echo :LAST_ERROR_SQLSTATE
SELECT idgen_create_counter('bad', start => 0);
SELECT idgen_create_counter('bad', stride => -1);
SELECT idgen_create_counter('bad', stride => NULL);
SELECT idgen_create_counter('bad', usable_by => 'regress_idgen_nobody');
SELECT idgen_create_counter('');
SELECT idgen_create_counter(NULL);
SELECT idgen_drop_counter('bad');
BEGIN READ ONLY;
SELECT next_ticket('photos');
ROLLBACK;
SELECT next_ticket('photos');

-- The end of bigint.
SELECT idgen_create_counter('end', 9223372036854775801, 3), idgen_create_counter('wide', 1, 9223372036854775807),
    idgen_create_counter('all');
SELECT * FROM next_ticket_batch('end', 4);
\echo :LAST_ERROR_SQLSTATE
SELECT * FROM next_ticket_batch('end', 3);
SELECT next_ticket('end');
SELECT next_ticket('wide');
SELECT next_ticket('wide');
SELECT idgen_advance_counter('all', 9223372036854775807 - 1000000);
SELECT * FROM next_ticket_batch('all', 1000000);
SELECT name, reserved_to, tickets_left FROM idgen_counter_status WHERE name IN ('end', 'wide', 'all') ORDER BY 1;

-- Names are text, and are never cut short.
SELECT idgen_create_counter(name), next_ticket(name) FROM unnest(ARRAY[repeat('x', 63), $$a "b'; %s.\$$]) name;
SELECT idgen_create_counter(repeat('x', 64));
SELECT next_ticket(repeat('x', 64));

-- Creating and dropping roll back. A name that is made again starts afresh.
BEGIN;
SELECT idgen_create_counter('brief'), next_ticket('brief');
ROLLBACK;
SELECT next_ticket('brief');
BEGIN;
SELECT idgen_drop_counter('photos'), idgen_create_counter('photos', 7), next_ticket('photos');
ROLLBACK;
SELECT next_ticket('photos') > 100005 AS goes_on;
SELECT idgen_drop_counter('photos'), idgen_create_counter('photos'), next_ticket('photos');

-- This is how a new sequence looks that has the OID of a dropped one.
SELECT next_ticket('photos'), storage FROM idgen_counters WHERE name = 'photos' \gset
ALTER SEQUENCE idgen_private.:storage RESTART;
\connect
SELECT next_ticket('photos');

-- Privileges are checked on every call.
CREATE ROLE regress_idgen_apps;
CREATE ROLE regress_idgen_app IN ROLE regress_idgen_apps;
SELECT idgen_create_counter('shared', usable_by => 'regress_idgen_apps');
SET ROLE regress_idgen_app;
SELECT max(next_ticket('shared')) FROM generate_series(1, 100);
SELECT next_ticket('photos');
\echo :LAST_ERROR_SQLSTATE
SELECT idgen_create_counter('mine');
SELECT idgen_drop_counter('shared');
SELECT idgen_advance_counter('shared', 1000);
SELECT name, reserved_to IS NOT NULL AS shows, tickets_left IS NOT NULL AS too FROM idgen_counter_status
WHERE name IN ('photos', 'shared') ORDER BY 1;
RESET ROLE;
REVOKE regress_idgen_apps FROM regress_idgen_app;
SET ROLE regress_idgen_app;
SELECT next_ticket('shared');
RESET ROLE;
UPDATE idgen_counters SET usable_by = 'public' WHERE name = 'shared';
SET ROLE regress_idgen_app;
SELECT next_ticket('shared');
RESET ROLE;
DROP ROLE regress_idgen_app, regress_idgen_apps;

-- A row without its sequence must not start again from the beginning.
INSERT INTO idgen_counters VALUES ('copied', 1, 1, 'public', 'counter_elsewhere');
SELECT next_ticket('copied');

SELECT count(idgen_drop_counter(name)) FROM idgen_counters;
SELECT count(*) FROM pg_sequences WHERE sequencename ~ '^counter_';
