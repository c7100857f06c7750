-- next_node_id() on a server that has no number. Giving it one takes a reload, so the rest is in
-- test/t/generator_two_primaries.pl.
\set SHOW_CONTEXT never
SELECT idgen_node_shard() IS NULL AS has_none;
SELECT next_node_id();
\echo :LAST_ERROR_SQLSTATE

\set VERBOSITY terse
SELECT next_node_id('js53');
SELECT next_node_id(NULL);
BEGIN READ ONLY;
SELECT idgen_node_shard() IS NULL AS has_none;
SELECT next_node_id();
ROLLBACK;

-- Only the server's configuration can give it.
SET idgen.node_shard = 1;
CREATE FUNCTION pg_temp.borrow() RETURNS bigint LANGUAGE sql SET idgen.node_shard = 1
    RETURN next_node_id();

-- The status view still works.
SELECT id_shard(next_shard_id(21));
SELECT shard, node_shard IS NULL AS has_none FROM idgen_status WHERE shard = 21;

-- A conversion would leave a default that fails, and its dry run says so too.
CREATE TEMP TABLE orders (id bigserial PRIMARY KEY);
SELECT idgen_convert_column('orders', 'id');
SELECT idgen_convert_column('orders', 'id', dry_run => true);
SELECT idgen_convert_column('orders', 'id', -2);
INSERT INTO orders DEFAULT VALUES RETURNING id;
