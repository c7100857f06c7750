# What a publication FOR ALL TABLES does to each of idgen's tables, in the first copy and afterwards.
use strict;
use warnings;

use Idgen::Node;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $publisher  = Idgen::Node->create('publisher', clock => '+1d', init => [ allows_streaming => 'logical' ]);
my $subscriber = Idgen::Node->create('subscriber');

my @shared = qw(idgen_imports idgen_migrations idgen_moves idgen_nodes idgen_private.handovers
  idgen_private.workers idgen_shards idgen_worker_pools);
my @own = qw(idgen_counters idgen_private.identity idgen_restored_counters idgen_restored_horizons);

# Each call writes to every table.
sub fill {
    my ($n) = @_;
    return $publisher->sql(<<~"SQL");
        SELECT idgen_add_node('n$n', ''), idgen_assign_shard($n, 'n$n'), idgen_set_local_node('n$n');
        INSERT INTO idgen_moves VALUES ($n, 'a', 'b');
        INSERT INTO idgen_imports VALUES ($n, 'a', 'b');
        INSERT INTO idgen_private.handovers VALUES ($n);
        INSERT INTO idgen_migrations VALUES ($n, 'file', 'sum');
        SELECT idgen_create_worker_pool('p$n', 10$n, 10$n), idgen_create_counter('c$n');
        SELECT idgen_claim_worker('p$n', '1 h'), next_ticket_batch('c$n', 1000), next_shard_id($n);
        INSERT INTO idgen_restored_counters VALUES ('r$n', 1, 1, 'public', 50);
        INSERT INTO idgen_restored_horizons VALUES (now());
        SQL
}

sub rows { my ($node, @tables) = @_; return $node->sql(join q{}, map { "TABLE $_ ORDER BY 1;" } @tables) }

sub follows {
    my ($n, $name) = @_;
    $publisher->wait_for_catchup('everything');
    is rows($subscriber, @shared), rows($publisher, @shared), "$name: the map and the pools arrive";
    is rows($subscriber, @own), q{}, "$name: the name, the counters and the horizon do not";
    like $subscriber->error("SELECT next_shard_id($n)"), qr/55000.*has no node name/s, "$name: no id is issued";
    like $subscriber->error("SELECT next_ticket('c$n')"), qr/42704/, "$name: no ticket";
    return;
}

fill(1);
$publisher->sql('CREATE PUBLICATION everything FOR ALL TABLES');
is $publisher->sql(<<~'SQL'), join(q{ }, sort @shared, @own), 'each table has its place in this test';
    SELECT string_agg(name, ' ' ORDER BY name COLLATE "C")
    FROM (SELECT format('%I.%I', schemaname, tablename)::regclass::text FROM pg_publication_tables) t (name)
    SQL
my $conninfo = $publisher->connstr . ' dbname=postgres';
$subscriber->sql("CREATE SUBSCRIPTION everything CONNECTION '$conninfo' PUBLICATION everything");
$subscriber->wait_for_subscription_sync($publisher, 'everything');
follows(1, 'first copy');
fill(2);
follows(2, 'afterwards');

$subscriber->sql(q{SELECT idgen_set_local_node('mine'), idgen_create_counter('c1', 2, 2)});
my $own_rows = rows($subscriber, @own);
$publisher->sql(<<~'SQL');
    UPDATE idgen_counters SET usable_by = 'public';
    SELECT idgen_drop_counter('c1'), idgen_set_local_node('n2'), idgen_create_worker_pool('free', 200, 201);
    SQL
my $token = $publisher->sql(q{SELECT token FROM idgen_claim_worker('free', '1 h')});
$publisher->wait_for_catchup('everything');
is rows($subscriber, @own), $own_rows, q{the publisher's changes leave the subscriber's own rows alone};

my $load = q{INSERT INTO idgen_restored_horizons VALUES (now()) RETURNING 'loaded'};
is $subscriber->sql(<<~"SQL"), q{}, 'other replication tools, which name an origin, are kept out too';
    DO 'BEGIN PERFORM pg_replication_origin_create(''tool''), pg_replication_origin_session_setup(''tool''); END';
    $load
    SQL
is $subscriber->sql("SET session_replication_role = replica; $load"), 'loaded', 'but a dump loads in any role';

my @lend = (q{SELECT worker FROM idgen_claim_worker('free', '1 h')}, "SELECT idgen_renew_worker('$token', '1 h')");
like $subscriber->error($_), qr/55000: cannot lend worker numbers in a subscriber/, 'it lends no number' for @lend;

subtest 'the cut-over that the manual describes' => sub {
    my $next = q{SELECT next_shard_id(2), next_ticket('c2')};
    my @seen = split /[|]/, $publisher->sql($next);
    $subscriber->sql('DROP SUBSCRIPTION everything');
    my $dump = $publisher->basedir . '/dump';
    $publisher->command_ok([ qw(pg_dump --data-only --table=*.idgen_restored_* -f), $dump, 'postgres' ],
        'the horizon and the counters are dumped');
    $subscriber->sql("\\i $dump");
    $subscriber->sql(q{SELECT idgen_set_local_node('n2')});
    my @next = split /[|]/, $subscriber->sql($next);
    ok $next[0] > $seen[0] && $next[1] > $seen[1], 'ids and tickets go on';
    is $subscriber->sql($lend[0]), 201, 'a claim gets the free number';
    is $subscriber->error($lend[1]), q{}, 'and the holder of the other keeps it';
};

subtest 'a subscriber from 1.0.0' => sub {
    $subscriber->sql("CREATE DATABASE $_") for qw(old restored);
    my @old = (db => 'old');
    my $tables = $subscriber->sql(<<~'SQL', @old);
        CREATE EXTENSION idgen VERSION '1.0.0';
        SELECT string_agg(relid::regclass::text, ', ') FROM pg_stat_user_tables WHERE relname <> 'workers';
        SQL
    $publisher->sql("CREATE PUBLICATION old FOR TABLE $tables");
    $subscriber->sql("CREATE SUBSCRIPTION old CONNECTION '$conninfo' PUBLICATION old", @old);
    $subscriber->wait_for_subscription_sync($publisher, 'old', 'old');
    my (undef, undef, $warning) = $subscriber->psql('old', 'ALTER EXTENSION idgen UPDATE');
    like $warning, qr/may have copied its publisher's node name/, 'is warned in the update';
    $subscriber->sql('DROP SUBSCRIPTION old', @old);

    my $dump = $subscriber->basedir . '/dump';
    $subscriber->command_ok([ qw(pg_dump -f), $dump, 'old' ], 'can be dumped');
    $subscriber->sql("\\i $dump", db => 'restored');
    like $subscriber->error(q{SELECT next_ticket('c2')}, db => 'restored'), qr/42704/,
      'and the restored copy does not start the counter again';
};

sub all_sequences {
    $_->create_database('sequences') for $publisher, $subscriber;
    my @db = (db => 'sequences');
    $publisher->sql(<<~'SQL', @db);
        SELECT idgen_create_counter('c'), next_ticket('c');
        CREATE PUBLICATION sequences FOR ALL TABLES, ALL SEQUENCES;
        SQL
    $subscriber->sql(q{SELECT idgen_create_counter('c', 1000), idgen_advance_to(now() + '50 s')}, @db);
    my $next = q{SELECT next_shard_id(5), next_ticket('c')};
    my @seen = split /[|]/, $subscriber->sql($next, @db);

    my ($recipe) = slurp_file('docs/upkeep.md') =~ /"(SELECT format\('CREATE SEQUENCE.*?)"/s;
    $subscriber->sql($publisher->sql($recipe, @db), @db);
    $subscriber->sql("CREATE SUBSCRIPTION sequences CONNECTION '@{[ $publisher->connstr ]} dbname=sequences'
        PUBLICATION sequences", @db);
    $subscriber->wait_until(q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel}, @db);
    is $subscriber->sql('SELECT last_value FROM idgen_private.horizon', @db), 0,
      q{with the manual's recipe it runs, and overwrites the horizon};
    $subscriber->restart;
    my @next = split /[|]/, $subscriber->sql($next, @db);
    return ok $next[0] > $seen[0] && $next[1] > $seen[1], 'yet ids and tickets go on after a restart';
}
subtest 'a publication FOR ALL SEQUENCES', \&all_sequences if $publisher->pg_version->major >= 19;

done_testing;
