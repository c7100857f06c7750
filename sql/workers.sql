\set SHOW_CONTEXT never
SELECT next_shard_id(900) AS before \gset
SELECT idgen_create_worker_pool('web', 900, 901);
SELECT next_shard_id(900);
SELECT next_shard_id(901, 'twitter');
SELECT id_shard(next_shard_id(899)), id_shard(next_shard_id(902));
SELECT * FROM idgen_worker_status ORDER BY worker;

-- Windows that begin in the future have the same length however slow the server is.
SELECT idgen_advance_to(clock_timestamp() + '50 s') \gset
SELECT * FROM idgen_claim_worker('web', '1 h') \gset a_
SELECT * FROM idgen_claim_worker('web', '1 h') \gset b_
SELECT :a_worker AS a, :b_worker AS b, :'a_expires_at'::timestamptz - :'a_not_before' = '1 h' AS lasts,
    :'a_not_before' > idgen_horizon() AND :'a_not_before' > id_time(:before) AS after_the_server;
SELECT worker, held FROM idgen_worker_status ORDER BY worker;
SELECT idgen_claim_worker('web', '1 h');
\echo :LAST_ERROR_SQLSTATE
\set VERBOSITY terse
SELECT idgen_drop_worker_pool('web');
\set VERBOSITY default

-- Renewing never shortens a window.
SELECT idgen_renew_worker(:'a_token', '1 s') = :'a_expires_at' AS same;
SELECT idgen_renew_worker(:'a_token', '2 h') >= :'a_expires_at'::timestamptz + '1 h' AS longer;

-- Releasing shortens it only for a last_used within it, and the next begins a second later.
CREATE FUNCTION pg_temp.next_start(token uuid, last_used timestamptz) RETURNS timestamptz LANGUAGE sql AS $$
    SELECT idgen_release_worker(token, last_used);
    SELECT not_before FROM idgen_claim_worker('web', '1 h') $$;
\set next_start 'SELECT pg_temp.next_start(:''b_token'', t) - :''b_not_before'' AS next_start FROM CAST'
BEGIN;
SAVEPOINT held;
:next_start (:'b_not_before'::timestamptz + '10 min' AS timestamptz) t;
ROLLBACK TO held;
:next_start (NULL AS timestamptz) t;
ROLLBACK TO held;
:next_start ('1970-01-01' AS timestamptz) t;
ROLLBACK TO held;
:next_start ('infinity' AS timestamptz) t;
-- Leads do not pile up.
ROLLBACK TO held;
SELECT idgen_release_worker(:'b_token', NULL);
SELECT idgen_release_worker(token, NULL) FROM idgen_claim_worker('web', '1 h');
SELECT idgen_claim_worker('web', '1 h');
ROLLBACK;

-- Stale tokens, and other bad input.
SELECT idgen_release_worker(:'b_token', :'b_not_before');
SELECT idgen_renew_worker(:'b_token', '1 h');
\echo :LAST_ERROR_SQLSTATE
SELECT idgen_release_worker(:'b_token', now());
SELECT idgen_renew_worker(NULL, '1 h');
SELECT idgen_renew_worker(:'a_token', NULL);
SET intervalstyle = postgres;
SELECT idgen_renew_worker(:'a_token', '-1 s');
SELECT idgen_claim_worker('web', '0');
SELECT idgen_claim_worker('web', '25 h');
SELECT idgen_claim_worker('web', NULL);
SELECT idgen_claim_worker('Web', '1 h');
SELECT idgen_drop_worker_pool('Web');
SELECT idgen_create_worker_pool('web', 1, 2);
SELECT idgen_create_worker_pool('jobs', 890, 900);
\echo :LAST_ERROR_SQLSTATE
SELECT idgen_create_worker_pool('jobs', 5, 4);
SELECT idgen_create_worker_pool('jobs', 0, 65536);
SELECT idgen_create_worker_pool('jobs', NULL, 1);
BEGIN;
SELECT idgen_create_worker_pool('jobs', 1, 2);
SELECT idgen_claim_worker('jobs', '1 h');
ROLLBACK;
BEGIN READ ONLY;
SELECT idgen_claim_worker('web', '1 h');
ROLLBACK;

-- The map and the pools keep apart, whichever comes first.
BEGIN;
INSERT INTO idgen_nodes VALUES ('here', '');
INSERT INTO idgen_shards VALUES (5, 'here');
\set ON_ERROR_ROLLBACK on
INSERT INTO idgen_shards VALUES (901, 'here');
\echo :LAST_ERROR_SQLSTATE
UPDATE idgen_shards SET shard = 900;
SELECT idgen_create_worker_pool('jobs', 0, 5);
WITH pool AS (INSERT INTO idgen_worker_pools VALUES ('jobs', 7, 7, 'public') RETURNING first)
INSERT INTO idgen_shards SELECT first, 'here' FROM pool;
\set ON_ERROR_ROLLBACK off
ROLLBACK;

-- A claim needs the pool's role, and the rest needs the token, which no table shows.
CREATE ROLE regress_idgen_app;
SET ROLE regress_idgen_app;
SELECT idgen_claim_worker('web', '1 h');
SELECT idgen_private.claim_worker('web', '1 h', now());
SELECT idgen_create_worker_pool('jobs', 1, 2);
SELECT idgen_drop_worker_pool('web');
SELECT count(*) FROM idgen_private.workers w WHERE strpos(replace(w::text, '-', ''), replace(:'a_token', '-', '')) > 0;
RESET ROLE;
UPDATE idgen_worker_pools SET usable_by = 'regress_idgen_app';
SET ROLE regress_idgen_app;
BEGIN;
SELECT worker, idgen_renew_worker(token, '2 h') > expires_at AS renewed FROM idgen_claim_worker('web', '1 h');
ROLLBACK;
SELECT idgen_release_worker(:'a_token', :'a_not_before');
RESET ROLE;
DROP ROLE regress_idgen_app;

-- An advance covers the later windows of a number that has been used, too.
SELECT idgen_advance_to(clock_timestamp() + '58 s') AS advanced \gset
BEGIN;
SELECT not_before > :'advanced' AS after_the_advance FROM idgen_claim_worker('web', '1 h');
ROLLBACK;

-- The server's ids come after those of a dropped pool's holders.
SELECT idgen_drop_worker_pool('web');
SELECT id_time(next_shard_id(900)) > :'a_not_before' AS after_the_holder;
