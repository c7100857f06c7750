# idgenctl convert with subscribers, logical slots and standbys.
use strict;
use warnings;

use Idgen::Conversion qw(conversion_server hold_at owned_database release);
use Test::More;

my ($fleet, $node) = conversion_server("wal_level = logical\nautovacuum = off\nwal_retrieve_retry_interval = 100ms");
my $mirroring = '^CREATE TABLE \S+marker AS';
my @convert   = qw(convert --keep-sequence users.id);
my $tables    = <<~'SQL';
    CREATE TABLE users (id serial PRIMARY KEY, name text);
    CREATE TABLE posts (author integer REFERENCES users, body text);
    ALTER TABLE posts REPLICA IDENTITY FULL;
    SQL
my $source = "$tables INSERT INTO users (name) VALUES ('a'), ('b'); INSERT INTO posts VALUES (1)";
my $rows   = 'SELECT json_agg(u ORDER BY id) FROM users u; SELECT json_agg(p ORDER BY p) FROM posts p';
my $writes = q{INSERT INTO users (name) VALUES ('new'); INSERT INTO posts VALUES (lastval()); UPDATE posts SET body = lastval()};

# The subscriber is another database of the same server, so its slot is made beforehand.
sub subscribe {
    my ($name, $publication) = @_;
    my @db = owned_database($fleet, $name, $source);
    $node->sql("CREATE PUBLICATION sent $publication", db => $name);
    $node->sql('ALTER PUBLICATION sent OWNER TO owner', db => $name) if $publication =~ /FOR TABLE /;
    $node->sql("SELECT pg_create_logical_replication_slot('$name', 'pgoutput')", db => $name);
    $node->sql("CREATE DATABASE ${name}_copy");
    my $conninfo = $node->connstr($name) =~ s/'/''/gr;
    $node->sql(($tables =~ s/serial|integer/bigint/gr)
          . "CREATE SUBSCRIPTION $name CONNECTION '$conninfo' PUBLICATION sent WITH (create_slot = false)",
        db => "${name}_copy");
    $node->wait_until(q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel}, db => "${name}_copy");
    return @db;
}

sub follows {
    my ($name, @options) = @_;
    my $log = -s $node->logfile;
    my $run = hold_at($fleet, $name, $mirroring, @convert, @options);
    $node->sql($writes, db => $name);
    is + ($fleet->finish(release($run)))[0], 0, 'is converted';
    $node->sql($writes, db => $name);
    $node->wait_for_catchup($name);
    is $node->sql($rows, db => "${name}_copy"), $node->sql($rows, db => $name), 'and its subscriber follows';
    ok !$node->log_contains(qr/logical replication.*(?:does not exist|exited with)/, $log), 'without an error';
    return $node->sql("DROP SUBSCRIPTION $name", db => "${name}_copy");
}

subtest 'a published table' => sub {
    my @db = subscribe('listed', 'FOR TABLE users, posts');
    $node->sql('CREATE PUBLICATION part FOR TABLE users (id) WHERE (id > 1)', @db) if $node->pg_version >= 15;
    my $published = $node->sql('TABLE pg_publication_tables ORDER BY 1, 3', @db);

    $node->sql('ALTER TABLE posts ALTER author TYPE integer', db => 'listed_copy');
    $fleet->enter($node->connstr('listed_copy'));
    $fleet->ends(\@convert, 3, qr/public.posts is written by a subscription/, q{is refused at the subscriber's end});
    $node->sql('ALTER TABLE posts ALTER author TYPE bigint', db => 'listed_copy');
    $fleet->enter($node->connstr('listed') . ' user=owner');

    $node->sql(q{SELECT pg_create_logical_replication_slot('plain', 'test_decoding')}, db => 'listed');
    follows('listed');
    is $node->sql('TABLE pg_publication_tables ORDER BY 1, 3', @db), $published, 'with the same filters';
    is $node->sql(<<~'SQL', db => 'listed'), 2, q{a slot shows only the application's changes under the table's name};
        SELECT count(*) FROM pg_logical_slot_get_changes('plain', NULL, NULL) WHERE data ~ '^table public.users:';
        SELECT FROM pg_drop_replication_slot('plain');
        SQL
};

subtest 'a publication for all tables' => sub {
    subscribe('whole', 'FOR ALL TABLES');
    my ($code, $output) = $fleet->run(@convert, '--dry-run');
    like "$code $output", qr/^3 .*publication sent is for all tables.*--allow-publications/s, 'is refused';
    $node->sql(join(q{}, $output =~ /^ +(CREATE .*;)$/mg), db => 'whole_copy');
    follows('whole', '--allow-publications');
};

my $standby = $node->create_standby('standby');
for my $feedback (qw(on off)) {
    subtest "a standby with hot_standby_feedback = $feedback" => sub {
        $standby->append_conf('postgresql.conf',
            "hot_standby_feedback = $feedback\nwal_receiver_status_interval = 1\nmax_standby_streaming_delay = 500ms\n"
              . "log_recovery_conflict_waits = on\ndeadlock_timeout = 1ms");
        $standby->restart;
        my @db = owned_database($fleet, "read_$feedback", $source);

        # The snapshot comes so late, and the test before the swap, that only the marker can be the cause.
        my $run = hold_at($fleet, "read_$feedback", $mirroring, @convert);
        $node->wait_for_catchup($standby);
        my $reader = $standby->session(@db);
        $reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
        if ($feedback eq 'on') {
            $node->wait_until('SELECT count(backend_xmin) = 1 FROM pg_stat_replication');
            $fleet->await_output(release($run), qr/waiting for standby|converted/);
            $node->wait_for_catchup($standby);
            is $reader->query_safe('SELECT count(id), pg_typeof(min(id)) FROM users; COMMIT'), '2|integer', 'delays the swap';
            $reader->quit;
        }
        else {
            hold_at($fleet, "read_$feedback", 'CREATE TABLE \S+convert\S+chores', $run);
            my $marker = $node->sql(q{SELECT pg_relation_filenode('idgen_convert.marker'); CHECKPOINT}, db => "read_$feedback");
            $node->wait_for_catchup($standby);
            is $standby->sql(q{SELECT count(*) FROM pg_stat_activity WHERE state ~ 'in transaction'}), 0,
              'cancels an old snapshot before the swap';
            ok $standby->log_contains(qr{recovery (?:still|finished) waiting.*\n.*\n?.*rel \d+/\d+/$marker\b}), q{because of the marker's VACUUM};
            $reader->{run}->kill_kill;
            release($run);
        }
        is + ($fleet->finish($run))[0], 0, 'and the conversion ends';
    };
}

done_testing;
