# idgenctl convert among other sessions: under load, behind long transactions, killed, and refusing.
use strict;
use warnings;

use Idgen::Conversion qw(contents conversion_server hold_at kill_at ledger_balances ledger_scripts make_ledger
  owned_database release schema_of untidy_database);
use IPC::Run ();
use Test::More;

my ($fleet, $node) = conversion_server("max_connections = 50\nmax_prepared_transactions = 1\n");
my @convert = (qw(convert --max-pause 10 --shard 5 shop.users.id shop."Posts"."Id" --also shop.likes.likeable_id));
my ($logging, $mirroring) = ('^SET LOCAL default_tablespace.*idgen_shadow', '^CREATE TABLE \S+marker AS');

subtest 'a run that is killed at each step' => sub {
    my @ideal = untidy_database($fleet, 'ideal', 'bigint');
    $fleet->ctl(@convert);
    my @db = untidy_database($fleet, 'killed', 'integer');
    my ($schema, $id) = (schema_of($node, 'killed'), 1000);

    for my $step ($logging, $mirroring, 'DROP TABLE shop', 'VALIDATE CONSTRAINT', 'chores WHERE.*ADD CONSTRAINT events_user') {
        next if $step =~ /chores/ && $node->pg_version >= 18;    # which validates a partitioned table's key as a whole
        kill_at($fleet, 'killed', $step, @convert);
        $id++;
        $node->sql(<<~"SQL", @{$_}) for \@ideal, \@db;
            INSERT INTO shop.users (id, boss, email) VALUES ($id, 1, 'new $id');
            INSERT INTO shop.events (user_id, day) VALUES ($id, 0);
            UPDATE shop.events SET day = 9 WHERE user_id = $id;
            UPDATE shop."Posts" SET "user id" = $id WHERE "Id" = $id - 1000;
            UPDATE shop.notes SET user_id = $id WHERE user_id = $id - 1000;
            SQL
        next if $step ne $mirroring;

        like $node->error(q{SELECT idgen_convert_column('shop.users', 'id', 5)}, @db), qr/55000.*has begun/s,
          'keeps the blocking conversion out';
        like $node->error('TABLE idgen_shadow_shop.users', db => 'killed', user => 'reader'), qr/42501/,
          'and other roles out of its copies';
        like $fleet->ctl(qw(convert --abort --dry-run)), qr/would undo.*shop.users/, 'is found by --abort';
        $fleet->ctl(qw(convert --abort));
        is_deeply schema_of($node, 'killed'), $schema, 'which leaves no trace';
    }
    $fleet->ctl(@convert);
    is_deeply schema_of($node, 'killed'), schema_of($node, 'ideal'), 'ends with the right schema';
    $node->sql('REFRESH MATERIALIZED VIEW shop.totals; REFRESH MATERIALIZED VIEW shop.grand_total', @{$_})
      for \@ideal, \@db;
    is contents($node, @db), contents($node, @ideal), q{and rows, the triggers firing for others' writes alone};
};

subtest 'long transactions' => sub {
    my @db = $node->create_database('patient');
    make_ledger($node, 2000, @db);
    $fleet->enter($node->connstr('patient'));
    my ($writer, $snapshot) = map { $node->session(@db) } 1 .. 2;
    $writer->query_safe('BEGIN; UPDATE accounts SET balance = 2 WHERE id = 1');
    $snapshot->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

    my $run = $fleet->start(qw(convert --shard 5 accounts.id --lock-timeout 0.1 --stall-timeout 1));
    $fleet->await_output($run, qr/waiting for process \d+ to finish with the tables/);
    is $node->error(q{SET lock_timeout = '20s'; INSERT INTO accounts (balance) VALUES (0)}, @db), q{},
      'delay the conversion, and no writer';
    $fleet->ends([qw(convert --abort --lock-timeout 0.1)], 5, qr/another idgenctl/, 'a second run gives up');
    $writer->query_safe('COMMIT');

    $fleet->await_output($run, qr/older snapshot/);
    is $snapshot->query_safe('SELECT count(id), sum(balance) FROM accounts'), '1000|1000', 'an old snapshot keeps its rows';
    $writer->query_safe(q{BEGIN; SELECT nextval('accounts_id_seq'); PREPARE TRANSACTION 'drawn'});
    $snapshot->query_safe('COMMIT');
    $fleet->await_output($run, qr/waiting for (?:a prepared|an older) transaction/);
    $writer->query_safe(q{COMMIT PREPARED 'drawn'});
    is + ($fleet->finish($run))[0], 0, 'it goes on after them';
    $_->quit for $writer, $snapshot;
};

subtest 'DDL along the way' => sub {
    my @db = owned_database($fleet, 'altered', <<~'SQL');
        CREATE EXTENSION idgen;
        CREATE TABLE t (id serial PRIMARY KEY, a integer, b integer);
        CREATE TABLE keyless (t integer REFERENCES t, n integer);
        INSERT INTO t (a, b) VALUES (1, 2), (3, 4);
        INSERT INTO keyless VALUES (1, 1), (1, 1), (2, 2);
        SQL
    $node->sql('CREATE DATABASE unaltered TEMPLATE altered OWNER owner');
    my $state = q{SELECT pg_typeof(min(id)), json_agg(t ORDER BY id) FROM t; SELECT json_agg(k ORDER BY k) FROM keyless k};
    my $hidden = 'ALTER TABLE t DISABLE TRIGGER USER; UPDATE t SET a = 9; ALTER TABLE t ENABLE TRIGGER USER';
    for my $case (
        [ $logging,   'ALTER TABLE t DROP a; ALTER TABLE t RENAME b TO a; UPDATE t SET a = 7', qr/were altered/ ],
        [ $logging,   'ALTER TABLE t ALTER a TYPE integer USING a + 1',                        qr/t has 2 rows with checksum/ ],
        [ $logging,   'TRUNCATE t CASCADE; INSERT INTO t (a) VALUES (5)',                      qr/were altered/ ],
        [ $mirroring, 'ALTER TABLE t ADD c integer DEFAULT 1; ALTER TABLE t RENAME a TO z; UPDATE t SET z = 8', qr/were altered/ ],
        [ $mirroring, 'DELETE FROM keyless WHERE ctid = $$(0,1)$$; VACUUM FULL keyless; UPDATE keyless SET n = n + 1', qr/starting again/ ],
        [ 'REFRESH MATERIALIZED VIEW idgen', $hidden,                                                                 qr/were altered/ ],
        [ $mirroring, 'CREATE INDEX ON t (a); CREATE TABLE more (t integer REFERENCES t)',     qr/were altered/ ],
        [ $mirroring, 'GRANT SELECT ON t TO reader; CREATE VIEW v AS TABLE t',                 qr/\A(?!.*starting again)/s ],
      )
    {
        my ($step, $sql, $said) = @{$case};
        $node->sql('DROP DATABASE altered (FORCE); CREATE DATABASE altered TEMPLATE unaltered OWNER owner');
        $node->sql('CREATE MATERIALIZED VIEW m AS SELECT id FROM t', @db) if $step =~ /REFRESH/;
        my $run = hold_at($fleet, 'altered', $step, qw(convert --shard 5 t.id));
        $node->sql($sql, @db);
        my $expected = $node->sql($state, @db) =~ s/^integer/bigint/r;
        my ($code, $output) = $fleet->finish(release($run));
        is "$code " . $node->sql($state, @db), "0 $expected", $sql;
        like $output, $said, '... as it says';
    }
    is $node->sql('SELECT count(*) FROM t', db => 'altered', user => 'reader'), 2, 'a late grant is kept';
};

if ($node->pg_version->major >= 18) {
    subtest 'constraints that are not enforced' => sub {
        my $schema = <<~'SQL';
            CREATE EXTENSION idgen;
            CREATE TABLE t (id serial PRIMARY KEY CHECK (id > 5) NOT ENFORCED);
            CREATE TABLE refs (t integer REFERENCES t NOT ENFORCED CHECK (t < 0) NOT ENFORCED, day integer) PARTITION BY LIST (day);
            CREATE TABLE refs_all PARTITION OF refs DEFAULT;
            INSERT INTO t DEFAULT VALUES;
            INSERT INTO refs VALUES (7);
            SQL
        $node->sql(q{SELECT FROM idgen_convert_column('t', 'id', 5)}, owned_database($fleet, 'lax_blocking', $schema));
        my @db = owned_database($fleet, 'lax', $schema);
        $fleet->ctl(qw(convert --shard 5 t.id));
        is_deeply schema_of($node, 'lax'), schema_of($node, 'lax_blocking'), 'are converted alike both ways';
        is $node->sql('SELECT count(*) FROM pg_constraint WHERE NOT conenforced; SELECT pg_typeof(t), t FROM refs', @db),
          "5\nbigint|7", 'and stay so, with the rows that break them';
    };
}

subtest 'a run that fails' => sub {
    my @db = owned_database($fleet, 'failing', 'CREATE EXTENSION idgen; CREATE TABLE t (id serial PRIMARY KEY)');
    $node->sql(<<~'SQL', db => 'failing');
        CREATE FUNCTION meddle() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            IF to_regclass('idgen_shadow_public.t') IS NOT NULL THEN
                COMMENT ON TABLE idgen_shadow_public.t IS 'meddled';
            END IF;
        END $$;
        CREATE EVENT TRIGGER meddle ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION meddle();
        SQL
    my $schema = schema_of($node, 'failing');
    $fleet->ends([qw(convert --shard 5 t.id)], 1, qr/undid the conversion.*gained the comment on table public.t/s,
        'as when the swap would change more than types');
    is_deeply schema_of($node, 'failing'), $schema, 'leaves no trace';

    my $run = hold_at($fleet, 'failing', $mirroring, qw(convert --shard 5 t.id));
    $run->{harness}->signal('INT');
    like + ($fleet->finish($run))[1], qr/undid the conversion/, 'and nor does one that is interrupted';
    release($run);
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

subtest 'a superuser among the objects of other roles' => sub {
    my @db = $node->create_database('shared');
    $fleet->enter($node->connstr('shared') . q{ options='-c TimeZone=Asia/Tokyo'});
    $node->sql(<<~'SQL', @db);
        CREATE TABLE t AS SELECT 1 AS id, timestamptz '2020-01-01 20:00Z' AS at;
        ALTER TABLE t OWNER TO owner, ENABLE ROW LEVEL SECURITY;
        GRANT SELECT ON t TO reader;
        GRANT CREATE ON SCHEMA public TO reader;
        SET ROLE reader;
        CREATE FUNCTION as_reader() RETURNS boolean LANGUAGE plpgsql
            AS $$ BEGIN ASSERT current_user = 'reader'; RETURN true; END $$;
        CREATE MATERIALIZED VIEW days AS SELECT id, at::date, as_reader() FROM t;
        SQL
    $fleet->ends([qw(convert --shard 5 t.id)], 3, qr/row security, under which materialized view public.days/,
        'does not fill a view with rows that its owner may not see');
    $node->sql('ALTER TABLE t DISABLE ROW LEVEL SECURITY; CREATE ROLE auditor LOGIN IN ROLE pg_read_all_data', @db);
    my $run    = hold_at($fleet, 'shared', $mirroring, qw(convert --shard 5 t.id));
    my $mirror = $node->sql(q{SELECT 'idgen_convert.mirror_' || 't'::regclass::oid}, @db);
    $node->sql("SELECT $mirror('D', NULL, '(0,1)'), $mirror('I', (7, now(), '(0,7)'), NULL)", @db, user => 'auditor');
    is $node->sql('SELECT id FROM idgen_shadow_public.t', @db), 1, 'lets a role that may read all data forge none';
    is + ($fleet->finish(release($run)))[0], 0, q{does not run a reader's view as itself};
    is $node->sql('TABLE days', @db), '1|2020-01-02|t', q{and fills the view in the user's time zone};
};

subtest 'refusals' => sub {
    my @db = owned_database($fleet, 'refusing', q{});
    $fleet->ends([qw(convert --shard 5 t.id)], 3, qr/CREATE EXTENSION idgen/, 'no extension');
    $node->sql(<<~'SQL', @db);
        CREATE EXTENSION idgen;
        CREATE TABLE t (id serial PRIMARY KEY, n integer, twice integer GENERATED ALWAYS AS (2 * id) STORED);
        CREATE TABLE hidden (id integer REFERENCES t);
        ALTER TABLE hidden ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE VIEW aliased AS SELECT a FROM t x (a, b);
        CREATE SEQUENCE of_view OWNED BY aliased.a;
        CREATE FUNCTION weight(t) RETURNS bigint IMMUTABLE RETURN $1.n;
        CREATE INDEX by_weight ON t (weight(t));
        CREATE MATERIALIZED VIEW weights AS SELECT weight(t) FROM t;

        CREATE FUNCTION inner_check(text) RETURNS boolean RETURN true;
        CREATE FUNCTION outer_check(text) RETURNS boolean STRICT LANGUAGE plpgsql AS 'BEGIN RETURN inner_check($1); END';
        CREATE TABLE pathless (id serial, note text CHECK (outer_check(note)));
        CREATE TABLE named (id serial);
        CREATE TABLE registry AS SELECT 'named'::regclass AS rel;
        CREATE TABLE parent (id serial);
        CREATE TABLE child (own integer) INHERITS (parent);
        ALTER TABLE parent ADD later integer;
        CREATE TABLE ahead AS SELECT make_id(now() + '1 year', 1, 1) AS id;
        CREATE TABLE unindexed WITH (fillfactor = 10) AS SELECT n::bigint AS id, ''::name FROM generate_series(1, 10000) n;
        SQL
    my $before = schema_of($node, 'refusing');
    my ($code, $output) = $fleet->run(qw(convert --shard 5 t.id));
    is $code, 3, 'obstacles';
    like $output, $_, "such as $_"
      for qr/public.hidden has row security/, qr/column twice of table public.t is computed/,
      qr/index public.by_weight depends on function/, qr/a materialized view uses function public.weight/,
      qr/sequence public.of_view depends on view public.aliased/;

    $fleet->ends([ 'convert', split q{ }, $_->[0] ], @{$_}[ 1, 2 ], $_->[0])
      for [ '--shard 5 named.id', 3, qr/column rel of table public.registry holds the OID/ ],
      [ '--shard 5 parent.id -n',      3, qr/public.child has its own and its inherited columns in an order/ ],
      [ '--shard 5 pathless.id',       3, qr/outer_check.text. names inner_check without a schema/ ],
      [ '--shard 5 unindexed.id',      3, qr/has no index/ ],
      [ '--keep-sequence --no-lastval t.id', 2, qr/do not go with/ ],
      [ '--shard 5 ahead.id',          3, qr/do not fit layout/ ],
      [ '--shard 9000 ahead.id',       3, qr/shard 9000 is out of range/ ],
      [ '--node ahead.id',             3, qr/idgen.node_shard/ ],
      [ '--shard 5 --layout x t.id',   3, qr/no preset "x"/ ],
      [ '--shard 5 missing.id',        3, qr/"missing" does not exist/ ],
      [ '--shard 5 t.ID2',             3, qr/column id2 of table public.t does not exist/ ],
      [ '--shard 5 t.id;DROP',         3, qr/not a valid identifier/ ],
      [ '--shard 5 t',                 2, qr/Write TABLE.COLUMN/ ],
      [ 't.id',                        2, qr/one of --shard, --node/ ],
      [ '--shard 5 --node t.id',       2, qr/one of --shard, --node/ ];
    is_deeply schema_of($node, 'refusing'), $before, 'change nothing';

    $node->sql(<<~'SQL', @db);
        CREATE TABLE parted (id serial, day integer, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
        SELECT format('CREATE TABLE day_%s PARTITION OF parted FOR VALUES IN (%1$s)', day)
        FROM generate_series(1, 40) day \gexec
        SQL
    like $fleet->ctl(qw(convert --shard 5 parted.id --dry-run)), qr/will replace 41 tables/, 'many partitions get a warning';
    $node->append_conf('postgresql.conf', "max_locks_per_transaction = 10\nmax_connections = 20");
    $node->restart;
    $fleet->ends([qw(convert --shard 5 parted.id)], 3, qr/needs max_locks_per_transaction = \d+/,
        'and are refused if their locks would not fit');
};

done_testing;
