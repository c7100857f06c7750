# idgenctl convert among other sessions: under load, behind long transactions, killed, and refusing.
use strict;
use warnings;

use Idgen::Conversion
  qw(contents conversion_server ledger_balances ledger_scripts make_ledger schema_of untidy_database);
use IPC::Run ();
use Test::More;

my ($fleet, $node) = conversion_server("wal_level = logical\nmax_connections = 50\nmax_prepared_transactions = 1\n");
my @convert = (qw(convert --shard 5 shop.users.id shop."Posts"."Id" --also shop.likes.likeable_id));

# A statement that matches gate.pattern sleeps at its end, until its session goes.
sub install_gate {
    my ($db) = @_;
    return $node->sql(<<~'SQL', db => $db);
        CREATE SCHEMA gate;
        CREATE TABLE gate.pattern AS SELECT NULL::text AS pattern;
        CREATE FUNCTION gate.pass() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
            AS 'BEGIN PERFORM pg_sleep(1000) FROM gate.pattern WHERE current_query() ~ pattern; END';
        CREATE EVENT TRIGGER gate ON ddl_command_end EXECUTE FUNCTION gate.pass();
        SQL
}

sub kill_at {
    my ($db, $pattern, @command) = @_;
    $node->sql("UPDATE gate.pattern SET pattern = '$pattern'", db => $db);
    my $run = $fleet->start(@command);
    $node->wait_until(q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query !~ '^DO'});
    $fleet->kill_run($run);
    $node->wait_until(q{SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name ~ '^idgenctl'});
    return $node->sql('UPDATE gate.pattern SET pattern = NULL', db => $db);
}

subtest 'a run that is killed at each step' => sub {
    my @ideal = untidy_database($fleet, 'ideal', 'bigint');
    $fleet->ctl(@convert);
    my @db = untidy_database($fleet, 'killed', 'integer');
    install_gate($_) for qw(ideal killed);

    my $id = 1000;
    for my $step (
        '^ALTER.* ADD .*bigint', 'DISABLE RULE', 'VALIDATE.*_idgen_', '^CREATE UNIQUE INDEX CONCURRENTLY',
        'SET DEFAULT',           'REFRESH',      'VALIDATE CONSTRAINT positive',
        '^COMMENT.*ADD CONSTRAINT events_user_id_fkey'
      )
    {
        kill_at('killed', $step, @convert);
        $id++;
        $node->sql(<<~"SQL", @{$_}) for \@ideal, \@db;
            INSERT INTO shop.users (id, boss, email) VALUES ($id, 1, 'new $id');
            INSERT INTO shop.events (user_id, day) VALUES ($id, 0);
            UPDATE shop.events SET day = 9 WHERE user_id = $id;
            UPDATE shop."Posts" SET "user id" = $id WHERE "Id" = $id - 1000;
            UPDATE shop.notes SET user_id = $id WHERE user_id = $id - 1000;
            SQL
    }
    $fleet->ends([qw(convert --abort)], 3, qr/past its swap/, 'cannot be aborted after the swap');
    $fleet->ctl(@convert);
    is_deeply schema_of($node, 'killed'), schema_of($node, 'ideal'), 'ends with the right schema';
    $node->sql('REFRESH MATERIALIZED VIEW shop.totals; REFRESH MATERIALIZED VIEW shop.grand_total', @{$_})
      for \@ideal, \@db;
    is contents($node, @db), contents($node, @ideal), q{and rows, the triggers firing for others' writes alone};
};

subtest 'an unfinished conversion' => sub {
    my @db = untidy_database($fleet, 'aborted', 'integer');
    install_gate('aborted');
    $node->sql('GRANT ALL ON shop.users, shop.fired TO reader', @db);
    my ($schema, $rows) = (schema_of($node, 'aborted'), contents($node, @db));
    kill_at('aborted', 'CONCURRENTLY.*shop.users', @convert);

    is $node->sql(<<~'SQL', db => 'aborted', user => 'reader'), '2', 'lets no other role skip the triggers';
        BEGIN;
        SET idgenctl.backfill = on;
        UPDATE shop.users SET touched = 0 WHERE id = 1;
        SELECT count(*) FROM shop.fired;
        ROLLBACK;
        SQL
    $fleet->ends([qw(convert --shard 5 shop.users.id)], 3, qr/"Posts" is part of another conversion/,
        'keeps another out');
    like $node->error(q{SELECT idgen_convert_column('shop.users', 'id', 5)}, @db), qr/55000.*has begun/s,
      'and the blocking one too';

    my $dump = $fleet->file('dump', q{});
    $node->sql('CREATE DATABASE restored OWNER owner');
    $node->command_ok([ qw(pg_dump --format=custom --file), $dump, 'aborted' ], 'can be dumped');
    $node->command_ok([ qw(pg_restore --dbname=restored), $dump ],              'and restored');
    $fleet->enter($node->connstr('restored'));
    $fleet->ctl(@convert);
    $node->sql('REVOKE ALL ON shop.users, shop.fired FROM reader', db => 'restored');
    is_deeply schema_of($node, 'restored'), schema_of($node, 'ideal'), 'and finished there';

    $fleet->enter($node->connstr('aborted') . ' user=owner');
    like $fleet->ctl(qw(convert --abort --dry-run)), qr/would undo.*shop.users/, 'is found by --abort';
    $fleet->ctl(@convert, '--abort');
    is_deeply schema_of($node, 'aborted'), $schema, 'which leaves no trace';
    is contents($node, @db), $rows, 'and the same rows';
};

subtest 'long transactions, and changes along the way' => sub {
    my @db = $node->create_database('patient');
    make_ledger($node, 2000, @db);
    $fleet->enter($node->connstr('patient'));
    my ($reader, $snapshot) = map { $node->session(@db) } 1 .. 2;
    $reader->query_safe('BEGIN; SELECT count(*) FROM accounts');
    $snapshot->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

    my $run = $fleet->start(qw(convert --shard 5 accounts.id --lock-timeout 0.1 --stall-timeout 1));
    $fleet->await_output($run, qr/waiting for process \d+/);
    is $node->error(q{SET lock_timeout = '20s'; INSERT INTO accounts (balance) VALUES (0)}, @db), q{},
      'a reader delays the conversion, and not a writer';
    $fleet->ends([qw(convert --abort --lock-timeout 0.1)], 5, qr/another idgenctl/, 'a second run gives up');
    $reader->query_safe('COMMIT');

    # The first index waits for the old snapshot. Meanwhile the other table gains an index and a child.
    $node->wait_until(q{SELECT count(*) > 0 FROM pg_stat_activity
        WHERE wait_event = 'virtualxid' AND query_start < now() - interval '2 s'});
    $node->sql(<<~'SQL', @db);
        CREATE INDEX late ON entries (amount, account);
        CREATE TABLE more () INHERITS (entries);
        INSERT INTO more (account, amount) VALUES (77, 0);
        SQL
    $reader->query_safe(q{BEGIN; SELECT nextval('accounts_id_seq'); PREPARE TRANSACTION 'drawn'});
    $run->{output} = q{};
    $snapshot->query_safe('COMMIT');
    $fleet->await_output($run, qr/swapping\nwaiting for a prepared transaction/);
    $reader->query_safe(q{COMMIT PREPARED 'drawn'});
    is + ($fleet->finish($run))[0], 0, 'it goes on after them';
    is $node->sql(q{SELECT account, pg_typeof(account), pg_get_indexdef('late'::regclass) FROM more}, @db),
      '77|bigint|CREATE INDEX late ON public.entries USING btree (amount, account)', 'and misses neither';
    $_->quit for $reader, $snapshot;
};

subtest 'under load' => sub {
    my @db = $node->create_database('busy');
    make_ledger($node, 40_000, @db);
    $fleet->enter($node->connstr('busy'));
    my @command = (qw(pgbench -n -c 4 -R 400 -T 600), ledger_scripts($fleet, 40_000), $node->connstr('busy'));
    my $pgbench = IPC::Run::start(\@command, \undef, \my $out, \my $err);
    $node->wait_until('SELECT count(*) > 0 FROM tally', @db);
    $fleet->ctl(qw(convert --shard 5 accounts.id entries.id));
    $node->wait_until('SELECT id_shard(max(id)) = 5 FROM accounts', @db);
    $pgbench->kill_kill;
    is $err, q{}, 'no client sees an error';
    ok ledger_balances($node, 40_000, @db), 'and nothing is lost';
};

subtest 'an application that always holds one table while it wants the other' => sub {
    my @db = $node->create_database('crossing');
    make_ledger($node, 200, @db);
    $fleet->enter($node->connstr('crossing'));
    my @scripts = map { ('-f', $fleet->file($_->[0], <<~"SQL")) } [qw(accounts entries)], [qw(entries statements)];
        BEGIN;
        SELECT FROM $_->[0] LIMIT 1;
        \\sleep 5 ms
        SELECT FROM $_->[1] LIMIT 1;
        COMMIT;
        SQL
    my @command = (qw(pgbench -n -c 24 -T 600), @scripts, $node->connstr('crossing'));
    my $pgbench = IPC::Run::start(\@command, \undef, \my $out, \my $err);
    $node->wait_until(q{SELECT count(*) >= 24 FROM pg_stat_activity WHERE datname = 'crossing'});
    $fleet->ends([qw(convert --shard 5 accounts.id)], 0, qr/converted/, 'does not hold it off');
    $pgbench->kill_kill;
    is $err, q{}, 'and is never the victim of a deadlock';
};

subtest 'a table with a rule, and an autovacuum that crawls' => sub {
    my @db = $node->create_database('vacuumed');
    $fleet->enter($node->connstr('vacuumed'));
    $node->sql(<<~'SQL', @db);
        CREATE TABLE t WITH (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1,
            fillfactor = 10) AS SELECT generate_series(1, 5000) AS id;
        CREATE RULE told AS ON UPDATE TO t DO ALSO NOTIFY t;
        ALTER SYSTEM SET autovacuum_naptime = 1;
        SELECT pg_reload_conf();
        SQL
    $node->wait_until(q{SELECT count(*) > 0 FROM pg_stat_activity WHERE query ~ '^autovacuum.* public.t$'});
    $fleet->ends([qw(convert --shard 5 t.id)], 0, qr/converted/, 'is converted');
    $node->sql('ALTER SYSTEM RESET autovacuum_naptime; SELECT pg_reload_conf()');
};

subtest 'a superuser among the objects of other roles' => sub {
    my @db = $node->create_database('shared');
    $fleet->enter($node->connstr('shared') . q{ options='-c TimeZone=Asia/Tokyo'});
    $node->sql(<<~'SQL', @db);
        CREATE TABLE t AS SELECT 1 AS id, timestamptz '2020-01-01 20:00Z' AS at;
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY seen ON t USING (true);
        GRANT SELECT ON t TO reader;
        GRANT CREATE ON SCHEMA public TO reader;
        SET ROLE reader;
        CREATE FUNCTION as_reader() RETURNS boolean LANGUAGE plpgsql
            AS $$ BEGIN ASSERT current_user = 'reader'; RETURN true; END $$;
        CREATE MATERIALIZED VIEW days AS SELECT id, at::date, as_reader() FROM t;
        CREATE TABLE unrelated AS SELECT 1 AS n;
        ALTER TABLE unrelated ADD CONSTRAINT marked CHECK (as_reader()) NOT VALID;
        COMMENT ON CONSTRAINT marked ON unrelated IS 'idgenctl convert has yet to finish this: {}';
        SQL
    $fleet->ends([qw(convert --shard 5 t.id)], 0, qr/converted/,
        q{runs neither a reader's view nor its check as itself});
    is $node->sql('TABLE days', @db), '1|2020-01-02|t', q{and fills the view in the user's time zone};
};

subtest 'a key without an index' => sub {
    my @db = $node->create_database('unindexed');
    install_gate('unindexed');
    $fleet->enter($node->connstr('unindexed'));
    $node->sql(<<~'SQL', @db);
        CREATE TABLE t (id serial CONSTRAINT positive CHECK (id > 0), created_at timestamptz, body name)
            WITH (fillfactor = 10);
        INSERT INTO t (body) SELECT '' FROM generate_series(1, 10000);
        SQL
    is $node->sql(<<~'SQL', @db), '0', 'is not scanned by the part that runs with the table locked';
        BEGIN;
        SELECT FROM idgen_private.convert_advance(idgen_private.convert_linked('{t}', '{id}', 1), 5, 'default', true);
        SELECT pg_stat_get_xact_numscans('t'::regclass);
        SQL

    my $snapshot = $node->session(@db);
    $snapshot->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    my $run = $fleet->start(qw(convert --shard 5 t.id));
    $fleet->await_output($run, qr/older snapshot|converted/);
    is $snapshot->query_safe('SELECT count(id) FROM t'), 10_000, 'keeps its ids for an older snapshot';
    $fleet->kill_run($run);
    $snapshot->quit;

    kill_at('unindexed', 'VALIDATE CONSTRAINT positive', qw(convert --shard 5 t.id));
    like $fleet->ctl(qw(convert --shard 5 t.id --dry-run)), qr/would finish constraint positive/,
      'and a run that was killed after the swap';
    $fleet->ends([qw(convert --shard 5 t.id)], 0, qr/validating constraint positive/, 'can be finished');
    $fleet->ends([qw(convert --shard 6 t.id)], 3, qr/has no index/, 'though a new one is refused');
};

subtest 'refusals' => sub {
    my @db = (db => 'refusing', user => 'owner');
    $node->sql('CREATE DATABASE refusing OWNER owner');
    $fleet->enter($node->connstr('refusing') . ' user=owner');
    $fleet->ends([qw(convert --shard 5 t.id)], 3, qr/CREATE EXTENSION idgen/, 'no extension');
    $node->sql(<<~'SQL', @db);
        CREATE EXTENSION idgen;
        CREATE TABLE t (id serial PRIMARY KEY, n integer);
        CREATE TABLE deferring (id integer REFERENCES t UNIQUE DEFERRABLE);
        CREATE TABLE excluding (id integer REFERENCES t, EXCLUDE (id WITH =));
        CREATE TABLE hidden (id integer REFERENCES t);
        ALTER TABLE hidden ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE TABLE counting (id integer GENERATED ALWAYS AS IDENTITY REFERENCES t);
        CREATE TABLE computed (n integer, id integer GENERATED ALWAYS AS (n) STORED REFERENCES t);
        CREATE PUBLICATION sent FOR TABLE t;
        CREATE VIEW aliased AS SELECT a FROM t x (a, b);
        CREATE SEQUENCE of_view OWNED BY aliased.a;
        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO history SELECT now(), NEW.*; RETURN NEW; END';
        CREATE TRIGGER keep AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION keep();

        CREATE TABLE lax AS SELECT 1 AS id, -1 AS n;
        ALTER TABLE lax ADD CONSTRAINT positive CHECK (n > 0) NOT VALID;
        CREATE TABLE ahead AS SELECT make_id(now() + '1 year', 1, 1) AS id;
        SQL
    my $before = schema_of($node, 'refusing');
    my ($code, $output) = $fleet->run(qw(convert --shard 5 t.id));
    is $code, 3, 'obstacles';
    like $output, $_, "such as $_"
      for qr/deferring_id_key is deferrable/, qr/excluding_id_excl enforces an exclusion/,
      qr/row security on table public.hidden/, qr/public.counting is an identity/, qr/in publication sent/,
      qr/view public.aliased names the columns/, qr/trigger keep on table public.t inserts whole rows/,
      qr/public.computed is generated/, qr/sequence public.of_view depends on view public.aliased/;

    $fleet->ends([ 'convert', split q{ }, $_->[0] ], @{$_}[ 1, 2 ], $_->[0])
      for [ '--shard 5 lax.id', 3, qr/constraint positive on table public.lax does not hold/ ],
      [ '--shard 5 ahead.id',          3, qr/do not fit layout/ ],
      [ '--shard 9000 ahead.id',       3, qr/shard 9000 is out of range/ ],
      [ '--node ahead.id',             3, qr/idgen.node_shard/ ],
      [ '--shard 5 --layout x t.id',   3, qr/no preset "x"/ ],
      [ '--shard 5 missing.id',        3, qr/"missing" does not exist/ ],
      [ '--shard 5 t.ID2',             3, qr/column id2 of table public.t does not exist/ ],
      [ '--shard 5 t.id;DROP',         3, qr/not a valid identifier/ ],
      [ '--shard 5 t',                 2, qr/Write TABLE.COLUMN/ ],
      [ 't.id',                        2, qr/one of --shard and --node/ ],
      [ '--shard 5 --node t.id',       2, qr/one of --shard and --node/ ];
    is_deeply schema_of($node, 'refusing'), $before, 'change nothing';

    $node->sql(<<~'SQL', @db);
        CREATE TABLE parted (id serial, day integer, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
        SELECT format('CREATE TABLE day_%s PARTITION OF parted FOR VALUES IN (%1$s)', day)
        FROM generate_series(1, 120) day \gexec
        SQL
    like $fleet->ctl(qw(convert --shard 5 parted.id --dry-run)), qr/will lock 121 tables/,
      'many partitions get a warning';
    $node->append_conf('postgresql.conf', "max_locks_per_transaction = 10\nmax_connections = 20");
    $node->restart;
    $fleet->ends([qw(convert --shard 5 parted.id)], 3, qr/needs max_locks_per_transaction = \d+/,
        'and are refused if their locks would not fit');
};

done_testing;
