# Crashes, each with the clock set back, so that only the horizon can keep ids from repeating.
use strict;
use warnings;

use Idgen::Node;
use Idgen::Sources qw(set_up_sources draw_sql draw continues_after);
use Test::More;
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime);

# Nothing writes WAL in the background, so what idgen does not flush is lost.
my $node = Idgen::Node->create('main', clock => '+0', conf => <<~'CONF');
    wal_writer_delay = 10s
    bgwriter_lru_maxpages = 0
    autovacuum = off
    max_prepared_transactions = 1
    CONF
set_up_sources($node);

my %crash = (
    'kill -9'           => sub { $node->kill_backend(shift) },
    'an immediate stop' => sub { $node->restart('immediate') },
);

# Runs statements, of which the last to return anything is draw_sql(), and crashes with the session
# still open. The clock first passes all earlier ids, so that these need a reservation of their own.
my $hours = 0;

sub survives {
    my ($crash, $name, $sql, %option) = @_;
    $node->set_clock('+' . ++$hours . 'h');
    my $session = $node->session(%option);
    my $pid     = $session->query_safe('SELECT pg_backend_pid()');
    my $seen    = (split /\n/, $session->query_safe($sql))[-1];
    $node->set_clock('-1h');
    $crash{$crash}->($pid);
    $session->quit;
    return continues_after($node, $seen, "$name, then $crash", %option);
}

my $draw = draw_sql();

for my $crash (sort keys %crash) {
    survives($crash, 'an open transaction', "BEGIN; $draw");
    survives($crash, 'a rollback',          "BEGIN; $draw; ROLLBACK");
    survives($crash, 'an asynchronous commit', "SET synchronous_commit = off; $draw");
}
is $node->sql(q{SELECT id_time(next_shard_id(5)) > now() + interval '6 hours'}), 't',
  'the clock was indeed behind';

survives('kill -9', 'a commit',                $draw);
survives('kill -9', 'a rolled-back savepoint', "BEGIN; SAVEPOINT s; $draw; ROLLBACK TO s");
survives('kill -9', 'ids before a checkpoint', "BEGIN; $draw; CHECKPOINT");
survives('kill -9', 'ids after a checkpoint',  "CHECKPOINT; BEGIN; $draw");
survives('kill -9', 'ids on both sides of a checkpoint', "BEGIN; $draw; CHECKPOINT; $draw");

survives('kill -9', 'a prepared transaction', "BEGIN; $draw; PREPARE TRANSACTION 'p'");
my $seen = draw($node);
$node->sql(q{ROLLBACK PREPARED 'p'});
$node->restart;
continues_after($node, $seen, 'its rollback, then a clean restart');

$node->sql(q{BEGIN; SELECT idgen_advance_to('2050-01-01', force => true); ROLLBACK});
$node->restart('immediate');
is $node->sql(q{SELECT id_time(next_shard_id(5)) > '2050-01-01'}), 't',
  'an advance that was rolled back outlasts a crash too';
$node->sql('SET client_min_messages = error; SELECT idgen_reset_horizon(now())');

# At this level a sequence's changes are not logged in the transaction that makes it.
is $node->sql('SHOW wal_level'), 'minimal', 'all that was at the lowest wal_level';
$node->sql('CREATE DATABASE new');
$node->set_clock('+' . ++$hours . 'h');
my $id = $node->sql('BEGIN; CREATE EXTENSION idgen; SELECT next_shard_id(5); COMMIT', db => 'new');
$node->set_clock('-1h');
$node->restart('immediate');
cmp_ok $node->sql('SELECT next_shard_id(5)', db => 'new'), '>', $id,
  'ids from the transaction that made the extension';

$node->append_conf('postgresql.conf', 'wal_level = replica');
$node->restart;
survives($_, 'wal_level = replica', "BEGIN; $draw") for sort keys %crash;

# With the clock frozen, any gain of the ids is lead. A restart may cost no more of it than the
# time for which the server issued ids, so a clock that runs always keeps up.
$node->set_clock('2030-01-01 00:00:00');
$node->restart;
my @db = $node->create_database('restarts');
my $lead = 'SELECT 1000 * extract(epoch FROM id_time(next_shard_id(5)) - now())';
$node->sql($lead, @db);
my ($in_use_ms, @leads) = (0);
for (1 .. 8) {
    $node->restart('immediate');
    my $began = clock_gettime(CLOCK_MONOTONIC);
    push @leads, $node->sql($lead, @db);
    $in_use_ms += 1 + 1000 * (clock_gettime(CLOCK_MONOTONIC) - $began);
}
cmp_ok $leads[0], '==', 1001, 'a restart skips the rest of the reservation';
cmp_ok $leads[-1] - $leads[0], '<=', $in_use_ms, 'quick restarts do not pile up a lead';

done_testing;
