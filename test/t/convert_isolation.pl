# What transactions see and may do while idgenctl convert has writers mirror their changes, and across
# its swap.
use strict;
use warnings;

use Idgen::Conversion qw(conversion_server hold_at owned_database release);
use IPC::Run ();
use Test::More;

my ($fleet, $node) = conversion_server();
my $mirroring = '^CREATE TABLE \S+marker AS';
my @convert   = qw(convert --shard 5 t.id);

subtest 'awkward writes to both tables' => sub {
    my @db = owned_database($fleet, 'awkward', <<~'SQL');
        CREATE EXTENSION idgen;
        CREATE TABLE t (id serial PRIMARY KEY, email text UNIQUE, seat integer UNIQUE DEFERRABLE, hits integer DEFAULT 0);
        CREATE TABLE refs (t integer REFERENCES t ON DELETE CASCADE, during int4range, EXCLUDE USING gist (during WITH &&));
        CREATE TABLE scratch (t integer PRIMARY KEY REFERENCES t, place integer UNIQUE DEFERRABLE);
        INSERT INTO t (email, seat) SELECT n, n FROM generate_series(1, 10) n;
        INSERT INTO refs SELECT id, int4range(id, id + 1) FROM t;
        INSERT INTO scratch VALUES (1, 1), (4, 2);
        CREATE FUNCTION again() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE t SET email = 'second' WHERE id = NEW.id;
            INSERT INTO t (email) VALUES (NEW.email);
            RETURN NULL;
        END $$;
        CREATE TRIGGER again AFTER UPDATE ON t FOR EACH ROW WHEN (NEW.email = 'first') EXECUTE FUNCTION again();
        GRANT ALL ON ALL TABLES IN SCHEMA public TO reader;
        GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO reader;
        SQL
    my @app = (db => 'awkward', user => 'reader');
    my $run = hold_at($fleet, 'awkward', $mirroring, @convert);
    is $node->error($_->[0], @app), q{}, $_->[1]
      for [ 'UPDATE t SET seat = 11 - seat', 'rows exchange a deferrable key' ],
      [ q{UPDATE t SET email = 'first' WHERE id = 1},          'a trigger changes the row again' ],
      [ 'UPDATE refs SET during = int4range(t + 50, t + 51); DELETE FROM t WHERE id = 2', 'a table without a key' ],
      [ "COPY t FROM STDIN;\n-77\tcopied\t77\t0\n\\.\n",          'COPY without a list of columns' ],
      [ 'BEGIN; UPDATE scratch SET place = place + 1; TRUNCATE scratch; INSERT INTO scratch VALUES (3); COMMIT', 'TRUNCATE' ];
    $node->sql('CREATE ROLE almighty LOGIN IN ROLE pg_read_all_data, pg_write_all_data');
    is $node->error(q{INSERT INTO t VALUES (-1); UPDATE t SET id = -2 WHERE id = -1; UPDATE refs SET t = 1; DELETE FROM t WHERE id = 9},
        db => 'awkward', user => 'almighty'), q{}, 'a role whose word is not taken';
    like $node->error('UPDATE t SET seat = 1', @app), qr/23505.*"t_seat_key"/, 'a constraint still fails by its own name';

    my $script = $fleet->file(upsert => <<~'SQL');
        \set n :n + 1
        INSERT INTO t (email, hits) VALUES ('upsert ' || :n, 1) ON CONFLICT (email) DO UPDATE SET hits = t.hits + 1;
        SQL
    IPC::Run::run([ qw(pgbench -n -D n=0 -c 6 -t 300 -f), $script, $node->connstr('awkward') ], \undef, \my $out, \my $err);
    is $err . $node->sql('SELECT sum(hits) FROM t', @db), '1800', 'sessions upsert the same new keys';

    my $state = 'SELECT json_agg(t ORDER BY id) FROM t; SELECT json_agg(refs ORDER BY t) FROM refs; TABLE scratch';
    my $rows  = $node->sql($state, @db);
    unlike + ($fleet->finish(release($run)))[1], qr/starting again|error/, 'the copies are equal';
    is $node->sql($state, @db), $rows, 'and take over';
};

my $doctors = <<~'SQL';
    CREATE EXTENSION idgen;
    CREATE TABLE t (id serial PRIMARY KEY, on_call boolean);
    INSERT INTO t (on_call) VALUES (true), (true);
    CREATE MATERIALIZED VIEW m AS SELECT count(id) FROM t;
    SQL

subtest 'REPEATABLE READ' => sub {
    my @db = owned_database($fleet, 'repeatable', $doctors);
    my $early = $node->session(@db);
    my $begin = 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1';

    # The row's copy comes with a batch that the early snapshot cannot see.
    my $run = hold_at($fleet, 'repeatable', '^CREATE FUNCTION \S+do_nothing', @convert);
    $node->sql('INSERT INTO t (on_call) VALUES (true)', @db);
    $early->query_safe($begin);
    hold_at($fleet, 'repeatable', $mirroring, $run);
    like $node->error_in($early, 'SAVEPOINT s; DELETE FROM t WHERE id = 3'), qr/could not serialize/,
      'a writer from before the mirroring may have to try again';
    $early->query_safe('ROLLBACK TO s');

    release($run);
    $fleet->await_output($run, qr/older snapshot|converted/);
    is $early->query_safe('SELECT count(*) FROM t; COMMIT'), 3, 'and the swap waits for it';
    is + ($fleet->finish($run))[0], 0, 'and then goes on';

    @db  = owned_database($fleet, 'spanning', $doctors);
    $early->quit;
    my $late = $node->session(@db);
    $run  = hold_at($fleet, 'spanning', 'CREATE TABLE \S+convert\S+chores', @convert);
    $late->query_safe($begin);
    $node->sql('DELETE FROM t WHERE id = 1; INSERT INTO t (on_call) VALUES (false), (false)', @db);
    $fleet->finish(release($run));
    is $late->query_safe('SELECT pg_typeof(min(id)), array_agg(id ORDER BY id), (TABLE m) FROM t'), 'bigint|{1,2}|2',
      'a snapshot that spans the swap sees its own rows, and a filled materialized view';
    $late->quit;
};

subtest 'a REFRESH after the view was filled' => sub {
    my @db  = owned_database($fleet, 'refreshed', "$doctors CREATE UNIQUE INDEX ON m (count)");
    my $run = hold_at($fleet, 'refreshed', 'REFRESH MATERIALIZED VIEW idgen', @convert);
    $node->sql('INSERT INTO t DEFAULT VALUES; REFRESH MATERIALIZED VIEW CONCURRENTLY m', @db);
    $fleet->finish(release($run));
    is $node->sql('TABLE m', @db), 3, 'is not undone';
};

subtest 'a constraint that is dropped while the conversion waits' => sub {
    my @db       = owned_database($fleet, 'dropped', "$doctors ALTER TABLE t ALTER on_call SET NOT NULL");
    my $snapshot = $node->session(@db);
    my $run      = hold_at($fleet, 'dropped', '^CREATE FUNCTION \S+do_nothing', @convert);
    $snapshot->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    $fleet->await_output(release($run), qr/comparing/);
    $node->sql('ALTER TABLE t ALTER on_call DROP NOT NULL', @db);
    $fleet->await_output($run, qr/starting again.*copying/s);
    is $node->error('INSERT INTO t DEFAULT VALUES', @db), q{}, 'is soon no longer enforced by the shadow';
    $snapshot->quit;
    is + ($fleet->finish($run))[0], 0, 'and the conversion ends';
};

subtest 'SERIALIZABLE' => sub {
    my @db = owned_database($fleet, 'serial', $doctors);
    my $spanning = $node->session(@db);
    my $begin    = 'BEGIN ISOLATION LEVEL SERIALIZABLE';
    my $third    = 'INSERT INTO t (on_call) SELECT true WHERE (SELECT count(*) FROM t) < 3; COMMIT';
    my $run      = hold_at($fleet, 'serial', 'CREATE TABLE \S+convert\S+chores', @convert);
    $spanning->query_safe("$begin; SELECT 1");
    $node->sql("$begin; $third", @db);
    $fleet->await_output(release($run), qr/swapped/);
    like $node->error_in($spanning, $third), qr/could not serialize/, 'notices a write skew across the swap';
    is + ($fleet->finish($run))[0], 0, 'and the run ends once such transactions have';
    is $node->sql(q{SELECT count(*) FROM pg_trigger WHERE tgname ~ '^idgen' AND tgrelid = 't'::regclass}, @db), 0, 'with no trigger left';
    $spanning->quit;
};

done_testing;
