# A router over many shards: building it in batches, and asking all nodes at once.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet  = Idgen::Fleet->new(server => {});
my $server = $fleet->node('server');
$server->sql('CREATE DATABASE two');
$fleet->add('server');
$fleet->ctl('add-node', 'two', $fleet->conninfo(server => 'two'));
$fleet->ctl(qw(init --shards 66 --file), $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE photos (id bigint DEFAULT next_shard_id(:shard), user_id int, stars int DEFAULT 3);
    INSERT INTO photos (user_id) VALUES (:shard), (:shard + 66);
    SQL
my @router = qw(router photos --key user_id);

note 'A build that stops part-way';
$server->sql('CREATE SCHEMA idgen_router; CREATE TABLE idgen_router.photos_in_shard_0001 ()');
$fleet->ends(\@router, 1, qr/"photos_in_shard_0001" already exists/, 'a name is taken');
is $server->sql(q{SELECT relname FROM pg_class WHERE relkind = 'p' ORDER BY 1}),
  "photos_in_unfinished\nphotos_unfinished", 'no reader can take an incomplete router for the real one';
$fleet->ends([qw(router photos --key stars)], 3, qr/"photos_in_unfinished" exists/, 'another key cannot continue it');
$server->sql('DROP TABLE idgen_router.photos_in_shard_0001; ALTER TABLE photos_in_unfinished ADD CHECK (stars < 6)');
$fleet->ctl(@router);
is $server->sql('SELECT count(*), count(DISTINCT tableoid) FROM photos'), '132|66', 'the next run finishes it';
is $server->sql(q{SELECT count(*) FROM pg_constraint WHERE conname ~ 'stars' AND NOT conislocal}), 66,
  'partitions inherit what a user has added to the table';

$server->sql('ALTER TABLE photos RENAME TO photos_unfinished');
$fleet->ends(\@router, 3, qr/"photos_unfinished" exists/, 'a finished router of that name is not taken over');
$server->sql('ALTER TABLE photos_unfinished RENAME TO photos');

note 'Partitions that were made in batches';
my $catalogs = <<~'SQL';
    SELECT to_jsonb(c) - '{oid, reltype, relpartbound}'::text[], pg_get_expr(relpartbound, 0),
        pg_get_partition_constraintdef(c.oid),
        ARRAY(SELECT to_jsonb(a) - 'attrelid' FROM pg_attribute a WHERE attrelid = c.oid ORDER BY attnum),
        ARRAY(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = c.oid ORDER BY adnum),
        ARRAY(SELECT to_jsonb(i) - 'inhrelid' FROM pg_inherits i WHERE inhrelid = c.oid),
        ARRAY(SELECT (refclassid, refobjid, refobjsubid, deptype) FROM pg_depend
              WHERE (classid, objid) = (c.tableoid, c.oid) ORDER BY 1)
    FROM pg_class c WHERE relname ~ '^photos(_in)?_shard_0065$' ORDER BY relname
    SQL
$server->sql(<<~'SQL');
    DROP TABLE photos_in;
    CREATE TABLE parents_used (name text);
    CREATE FUNCTION note_parent() RETURNS event_trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO public.parents_used VALUES (substring(current_query() FROM 'PARTITION OF (\S+)')); END $$;
    CREATE EVENT TRIGGER note_parent ON ddl_command_end WHEN TAG IN ('CREATE FOREIGN TABLE')
        EXECUTE FUNCTION note_parent();
    SQL
my $parents_used = 'WITH used AS (DELETE FROM parents_used RETURNING name) SELECT name, count(*) FROM used GROUP BY 1 ORDER BY 1';
$fleet->ctl(@router);
is $server->sql($parents_used), '"idgen_router".idgen_donor|66', 'none is created under the growing router';
my $adopted = $server->sql($catalogs);
$server->sql('DROP FOREIGN TABLE idgen_router.photos_shard_0065, idgen_router.photos_in_shard_0065');
$fleet->ctl(@router);
is $server->sql($parents_used), "public.photos|1\npublic.photos_in|1", 'a few are created in the ordinary way';
is $server->sql($catalogs), $adopted, '... and the catalogs show no difference';
is $server->sql('BEGIN; INSERT INTO photos_in (user_id) VALUES (64) RETURNING id_shard(id), stars; ROLLBACK'), '64|3',
  'an insert finds its shard';

note 'All nodes at once';

# A scan on either node can end only after the other node has begun one.
$server->sql(<<~'SQL', db => $_) for qw(postgres two);
    CREATE FUNCTION meet() RETURNS boolean LANGUAGE plpgsql AS $$
        BEGIN
            PERFORM pg_advisory_xact_lock_shared(77);
            WHILE count(DISTINCT database) < 2 FROM pg_locks WHERE locktype = 'advisory' AND objid = 77 LOOP
                PERFORM pg_sleep(0.01);
            END LOOP;
            RETURN true;
        END $$;
    SELECT format('ALTER TABLE %I.photos RENAME TO stored;
                   CREATE VIEW %1$I.photos AS SELECT * FROM %1$I.stored WHERE (SELECT public.meet())', nspname)
    FROM pg_namespace WHERE nspname ~ '^shard_' \gexec
    SQL
my $patience = "SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s';";
is $server->sql("$patience SELECT count(*) FROM photos"), 132, "a session's first query asks both nodes at once";
is $server->sql("$patience PREPARE total AS SELECT count(*) FROM photos; EXECUTE total; EXECUTE total"), "132\n132",
  'so does a prepared statement';
$server->sql('CREATE OR REPLACE FUNCTION meet() RETURNS boolean RETURN true', db => $_) for qw(postgres two);

sub concurrent_scans { my ($sql) = @_; return scalar(() = $server->sql($sql) =~ /Async Foreign Scan/g) }

is concurrent_scans("EXPLAIN $_"), 66, "at once: $_"
  for 'SELECT * FROM photos WHERE user_id = 1 LIMIT 1',
  'SELECT id_time(id) FROM photos',
  'SELECT * FROM photos JOIN parents_used ON length(name) = stars',
  'WITH every AS MATERIALIZED (TABLE photos) SELECT * FROM every ORDER BY id';
is concurrent_scans($_), 0, "in turn: $_"
  for 'EXPLAIN SELECT * FROM photos FOR UPDATE',
  'EXPLAIN UPDATE photos SET stars = random()',
  'EXPLAIN SELECT * FROM photos ORDER BY id LIMIT 1',
  'SET enable_async_append = off; EXPLAIN TABLE photos';
is concurrent_scans(q{BEGIN; ALTER SERVER idgen_two OPTIONS (async_capable 'off'); EXPLAIN TABLE photos; ROLLBACK}), 33,
  'a server can opt out';

note "Where postgres_fdw's asynchronous scans go wrong";
$server->sql("ALTER SERVER $_ OPTIONS (ADD async_capable 'true')") for qw(idgen_server idgen_two);
is $server->sql('SELECT count((SELECT id FROM photos WHERE user_id = n * 37 % 66 LIMIT 1)) FROM generate_series(1, 66) n'),
  66, 'a correlated subquery loses no row';
is concurrent_scans('EXPLAIN SELECT (SELECT id FROM photos WHERE user_id = n LIMIT 1) FROM generate_series(1, 2) n'),
  0, '... since it runs in turn';
my $session = $server->session;
$session->query_safe('BEGIN; DECLARE failing CURSOR FOR SELECT 1 / (stars - 3) + random() FROM photos; SAVEPOINT fetching');
like $server->error_in($session, 'FETCH ALL failing'), qr/division by zero/, 'a cursor fails under a savepoint';
is $session->query_safe('ROLLBACK TO fetching; CLOSE failing; SELECT count(*) FROM photos'), 132, '... and the session goes on';
like $server->error_in($session, 'SELECT 1 / (stars - 3) + random() FROM photos'), qr/division by zero/,
  'a query fails while nodes are at work';
is $session->query_safe('ROLLBACK TO fetching; SELECT count(*) FROM photos; COMMIT'), 132, '... and the session goes on';
$session->quit;

# Shard 0 is slow to fail, so its request is still pending when the other node's rows reach the function.
$server->sql(<<~'SQL');
    CREATE OR REPLACE VIEW shard_0000.photos AS
        SELECT * FROM shard_0000.stored WHERE 1 / (stars - 3 + length(pg_sleep(0.2)::text)) = 0;
    CREATE FUNCTION forgiving(bigint) RETURNS bigint LANGUAGE plpgsql AS $$
        BEGIN RETURN count(*) FROM idgen_router.photos_shard_0002; EXCEPTION WHEN others THEN RETURN NULL; END $$;
    CREATE FUNCTION every_id() RETURNS SETOF bigint STABLE BEGIN ATOMIC SELECT id FROM photos; END;
    SQL
like $server->error("$patience SELECT count(forgiving(id)) FROM $_"), qr/division by zero/,
  "a function that catches errors cannot swallow one from $_"
  for 'photos', '(SELECT every_id() AS id) s';

is $server->sql(<<~'SQL'), 0, 'another wrapper is left alone';
    CREATE EXTENSION file_fdw;
    CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE TABLE files (id bigint) PARTITION BY HASH (id id_shard_ops);
    SELECT format('CREATE FOREIGN TABLE idgen_router.file_%s PARTITION OF files FOR VALUES WITH (MODULUS 2, REMAINDER %1$s)
                   SERVER files OPTIONS (filename ''/dev/null'')', n) FROM generate_series(0, 1) n \gexec
    SELECT count(*) FROM files;
    SQL

done_testing;
