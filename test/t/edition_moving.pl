# Moving a database between the editions, by a dump and in place.
use strict;
use warnings;

use Idgen::Edition qw(edition_file owned_database);
use Idgen::Node;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $node = Idgen::Node->create('main', bare => 1, init => [ allows_streaming => 'logical' ],
    conf => "wal_retrieve_retry_interval = 50ms\nmax_connections = 20\nautovacuum = off");
my $folder = PostgreSQL::Test::Utils::tempdir();
append_to_file("$folder/$_", edition_file($_)) for map {"idgen$_.sql"} q{}, '-switch-to-sql', '-switch-to-extension';

# Runs a script as the owner, and returns what went wrong.
sub shell {
    my ($script, %variable) = @_;
    local %ENV = (%ENV, PGHOST => $node->host, PGPORT => $node->port, PGUSER => 'owner', %variable);
    my $worked = IPC::Run::run([ qw(bash -euo pipefail -c), "cd $folder; $script" ], \undef, \my $out, \my $error);
    return $worked ? q{} : "failed: $error";
}

sub switch_to { my ($edition, $db) = @_; return $node->error("\\i $folder/idgen-switch-to-$edition.sql", db => $db) }

my @owner = owned_database($node, 'app');
$node->sql(<<~'SQL', @owner);
    CREATE SCHEMA idgen;
    CREATE EXTENSION idgen SCHEMA idgen;
    CREATE TABLE posts (id bigint PRIMARY KEY DEFAULT idgen.next_shard_id(5) CHECK (idgen.id_shard(id) = 5),
        made timestamptz GENERATED ALWAYS AS (idgen.id_time(id)) STORED);
    CREATE INDEX ON posts (idgen.id_sequence(id));
    CREATE TABLE likes (id bigint PRIMARY KEY DEFAULT idgen.next_shard_id(7, 'sonyflake epoch=2020-01-01'));
    CREATE TABLE events (id bigint DEFAULT idgen.next_shard_id(1)) PARTITION BY LIST (idgen.id_shard(id));
    CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
    CREATE VIEW recent AS SELECT idgen.id_to_text(id, 'base62'), idgen.shard_for_key(id, 4) FROM posts
        WHERE idgen.id_between(id, now() - interval '1 day', 'infinity');
    SELECT idgen.idgen_advance_to(now() + '1 day', true);
    INSERT INTO posts SELECT FROM generate_series(1, 100);
    INSERT INTO likes SELECT FROM generate_series(1, 100);
    SQL

sub goes_on_above {
    my ($db, $name) = @_;
    my $sql = join q{}, map {"WITH new AS (INSERT INTO $_ DEFAULT VALUES RETURNING id) SELECT id > (SELECT max(id) FROM $_) FROM new;"} qw(posts likes);
    return is $node->sql("$sql SELECT count(*) >= 100 FROM recent", db => $db, user => 'owner'), "t\nt\nt", $name;
}

subtest 'by a dump' => sub {
    my ($steps) = slurp_file('docs/sql-edition.md') =~ /^```sh\n(pg_dump .*?)^```$/ms;
    my @hosted = owned_database($node, 'hosted');
    $node->sql(q{CREATE TABLE tweets (id bigint, made timestamptz GENERATED ALWAYS AS (idgen.id_time(id, 'twitter')) STORED);
        INSERT INTO tweets VALUES (1098230906194546688)}, @owner);
    is shell($steps, OLD => 'app', NEW => 'hosted'), q{}, q{the manual's steps work};
    $node->sql('DROP TABLE tweets', @owner);
    is $node->sql(q{SELECT count(*), (SELECT extract(year FROM made) FROM tweets) FROM pg_extension WHERE extname = 'idgen'}, @hosted),
      '0|2019', 'without the extension';
    goes_on_above('hosted', 'ids go on above the old ones');

    owned_database($node, 'back');
    is shell('pg_dump -Fc hosted >whole.dump; pg_restore --exit-on-error --jobs 2 -d back whole.dump'), q{},
      'a dump of the SQL edition restores as it is';
    goes_on_above('back', 'and ids go on');
    like switch_to('extension', 'back'), qr/2BP01.*made of table public.tweets/s, 'a generated column with a layout cannot switch';

    ($steps) = slurp_file('docs/sql-edition.md') =~ /^```sh\n(pg_dump [^`]*CREATE EXTENSION.*?)^```$/ms;
    my @own = owned_database($node, 'own');
    is shell($steps, OLD => 'hosted', NEW => 'own'), q{}, q{but moves back by the manual's steps};
    is $node->sql('SELECT count(*) FROM idgen.idgen_status', @own), 0, 'to the extension';
    goes_on_above('own', 'and ids go on');
};

subtest 'restoring data into a database that is in use' => sub {
    my @hosted = (db => 'hosted', user => 'owner');
    shell('pg_dump --data-only --exclude-schema public hosted >data.sql');
    $node->sql(q{SELECT idgen.idgen_advance_to(now() + '2 days', true); INSERT INTO posts DEFAULT VALUES}, @hosted);
    like shell('psql -X -v ON_ERROR_STOP=1 -f data.sql hosted'), qr/will not let this restore.*out of bounds for sequence "clock"/s,
      'cannot take the clock back';
    goes_on_above('hosted', 'so ids go on');

    my $open = $node->session(@hosted);
    $open->query_safe('BEGIN; SELECT idgen.next_shard_id(5)');
    my $load = $node->blocked_session(q{SET client_min_messages = error; INSERT INTO idgen_private.restores VALUES ('{t}')}, 'PgSleep', @hosted);
    goes_on_above('hosted', 'also while it waits for a long transaction');
    $_->quit for $open, $load;
    is $node->sql(q{SET client_min_messages = error; SELECT FROM idgen.idgen_reset_horizon(now()); SELECT idgen.idgen_horizon() < now() + '1 s'},
        @hosted), 't', 'which idgen_reset_horizon still can';

    my @empty = owned_database($node, 'empty');
    is shell('psql -X -f idgen.sql empty; psql -X -v ON_ERROR_STOP=1 -f data.sql empty'), q{}, 'one that has issued no id takes the data';
    is $node->sql(q{SELECT idgen.id_time(idgen.next_shard_id(5)) > now() + '23 h'}, @empty), 't', 'and the horizon';
};

subtest 'pg_restore --clean' => sub {
    my @live = owned_database($node, 'live');
    is shell(<<~'SH'), q{}, 'restores over a whole database';
        psql -X -f idgen.sql live -c 'CREATE TABLE dumped (id bigint DEFAULT idgen.next_shard_id(5)); INSERT INTO dumped DEFAULT VALUES'
        pg_dump -Fc live >live.dump
        pg_restore --clean --single-transaction -d live live.dump
        SH

    # With --jobs, sequences can be set before any table is loaded. The list has that order.
    shell('pg_restore --list live.dump | grep -v "TABLE DATA" >no_rows.list');
    for my $case ([ '5', q{} ], [ q{5, 'js53'}, '--if-exists --jobs 2 --use-list no_rows.list' ]) {
        my ($arguments, $options) = @{$case};
        $node->sql(<<~"SQL", @live);
            CREATE TABLE later (id bigint PRIMARY KEY DEFAULT idgen.next_shard_id($arguments));
            SELECT idgen.idgen_advance_to(now() + '1 day', true);
            INSERT INTO later DEFAULT VALUES
            SQL
        like shell("pg_restore --clean $options -d live live.dump"), qr/out of bounds for sequence "clock"/,
          'does not take the clock back from under a table that it leaves';
        is $node->sql('INSERT INTO later DEFAULT VALUES RETURNING id > (SELECT max(id) FROM later); DROP TABLE later', @live), 't',
          "whose ids go on: next_shard_id($arguments)";
        is shell('pg_restore --clean -d live live.dump'), q{}, 'without which it has no error';
    }
};

subtest 'a subscriber to all tables' => sub {
    my $conninfo = $node->connstr('back') =~ s/'//gr;
    $node->sql(q{CREATE PUBLICATION everything FOR ALL TABLES; SELECT pg_create_logical_replication_slot('everything', 'pgoutput')}, db => 'back');
    my @subscriber = owned_database($node, 'subscriber');
    shell('pg_dump --schema-only --no-publications back | psql -X subscriber');
    my $own = $node->sql('SELECT idgen.next_shard_id(6)', @subscriber);
    $node->sql("CREATE SUBSCRIPTION everything CONNECTION '$conninfo' PUBLICATION everything WITH (create_slot = false)", db => 'subscriber');
    $node->wait_until(q{SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel}, db => 'subscriber');
    is $node->sql("SELECT count(*) > 100, idgen.next_shard_id(6) > $own FROM posts", @subscriber), 't|t', 'gets its rows, and its own ids go on';
    $node->sql('DROP SUBSCRIPTION everything', db => 'subscriber');
};

subtest 'in place' => sub {
    my $files  = q{SELECT array_agg(relfilenode ORDER BY oid) FROM pg_class WHERE relnamespace = 'public'::regnamespace};
    my $before = $node->sql($files, @owner);
    my $schema = $node->dump_text('app', '--schema-only');
    like $node->error("\\i $folder/idgen.sql", @owner), qr/has the extension idgen/, 'idgen.sql does not switch';
    like $node->error("\\i $folder/idgen-switch-to-sql.sql", @owner), qr/42501: must be superuser/, 'a plain owner cannot';
    like switch_to('extension', 'app'), qr/does not have the SQL edition/, 'the wrong file does nothing';
    for my $case (
        [ q{SELECT idgen.idgen_create_counter('c')}, qr/has counters, which/, q{SELECT idgen.idgen_drop_counter('c')} ],
        [ 'CREATE TABLE t (id bigint DEFAULT idgen.next_node_id())', qr/call idgen.next_node_id\(\)/, 'DROP TABLE t' ],
        [ q{CREATE TABLE t (id bigint, shard int GENERATED ALWAYS AS (idgen.id_shard(id, 'js53')) STORED)},
            qr/column shard of table public.t depends/, 'DROP TABLE t' ],
        [ 'CREATE VIEW v AS TABLE idgen.idgen_status', qr/view public.v depends/, 'DROP VIEW v' ])
    {
        $node->sql($case->[0], @owner);
        like switch_to('sql', 'app'), $case->[1], "refused after $case->[0]";
        $node->sql($case->[2], @owner);
    }

    # Each client fails if an id is not above its last. The primary keys catch a repeat.
    append_to_file("$folder/insert.sql", <<~'SQL');
        INSERT INTO posts DEFAULT VALUES RETURNING id, 1 / (id > :id)::int AS rises \gset
        INSERT INTO likes DEFAULT VALUES;
        INSERT INTO events DEFAULT VALUES;
        INSERT INTO events_1 DEFAULT VALUES;
        SQL
    my $load = IPC::Run::start(
        [ qw(pgbench -n -M prepared -c 3 -R 300 -T 1000 -D id=0 -U owner -f), "$folder/insert.sql", $node->connstr('app') ],
        \undef, \my $out, \my $errors);
    my $more = sub {
        my $count = $node->sql('SELECT count(*) FROM events', @owner);
        $node->wait_until("SELECT count(*) > $count + 40 OR (SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench') < 3 FROM events",
            db => 'app');
    };
    $node->wait_until('SELECT count(*) > 40 FROM events', db => 'app');

    for my $edition (qw(sql extension)) {
        # This one has taken an id, and will not hear of the switch until it takes a lock.
        my $idle = $node->session(@owner);
        $idle->query_safe('PREPARE take AS SELECT idgen.next_shard_id(5); EXECUTE take; BEGIN');

        # This one has read the index's expression, and the partitions' key.
        my $cached = $node->session(@owner);
        $cached->query_safe('SET enable_seqscan = off; INSERT INTO posts DEFAULT VALUES; INSERT INTO events DEFAULT VALUES');

        # This one stalls within a statement, which holds the old function. Its first id leaves it
        # the right to the extension's next ids, without a look at the horizon.
        my ($gate, $stalled) = map { $node->session(@owner) } 1, 2;
        $gate->query_safe('SELECT pg_advisory_lock(1)');
        $stalled->query_safe('SELECT idgen.next_shard_id(5)');
        $node->blocked_session('SELECT idgen.next_shard_id(5) FROM pg_advisory_lock(1)', 'advisory', session => $stalled);

        is switch_to($edition, 'app'), q{}, "switches to $edition";
        my $new = $node->sql('SELECT idgen.next_shard_id(5)', @owner);
        $gate->quit;
        for my $case ([ 'a stalled statement', $stalled, q{} ], [ 'an open transaction', $idle, 'EXECUTE take' ]) {
            my ($late) = $case->[1]->query($case->[2]);
            ok $late eq q{} ? $case->[1]{stderr} : $late > $new, "$case->[0] gets an error or a later id" or diag "$late after $new";
        }
        is $node->error_in($cached, 'INSERT INTO posts DEFAULT VALUES; INSERT INTO events DEFAULT VALUES'), q{}, 'an open session inserts';
        like scalar $cached->query('EXPLAIN SELECT FROM posts WHERE idgen.id_sequence(id) = 1'), qr/Index Cond/,
          'and uses an index on a decoder';
        $_->quit for $idle, $stalled, $cached;

        $more->();
        is $node->sql(q{SELECT count(*) FROM pg_extension WHERE extname = 'idgen'}, @owner), $edition eq 'sql' ? 0 : 1, 'which has gone';
        next if $edition ne 'sql';
        my @only = qw(--schema-only --schema=idgen_private --schema=idgen --no-acl);
        is $node->dump_text('app', @only) =~ s/^.*SCHEMA idgen\b.*$//mgr, $node->dump_text('empty', @only) =~ s/^.*SCHEMA idgen\b.*$//mgr,
          'and is as if idgen.sql had installed it';
    }
    $load->signal('ALRM');
    ok $load->finish, 'inserts went on throughout, with rising ids' or diag $errors;
    is $node->sql($files, @owner), $before, 'no table or index was rewritten';
    is $node->dump_text('app', '--schema-only'), $schema, 'and the schema is as it was';
};

done_testing;
