# Writers, clock steps, kills, restarts and failovers, in an order drawn from a seed.
#
# TORTURE_CRASHES, TORTURE_IDS and TORTURE_FAILOVERS say how much to get through. TORTURE_SEED
# chooses the faults; where each one lands is up to the scheduler.
use strict;
use warnings;

use Idgen::Node;
use Idgen::Writers;
use File::Path qw(remove_tree);
use List::Util qw(max);
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;
use Time::HiRes qw(sleep);

my $crashes   = $ENV{TORTURE_CRASHES}   || 12;
my $ids       = $ENV{TORTURE_IDS}       || 3_000_000;
my $failovers = $ENV{TORTURE_FAILOVERS} || 2;
my $seed      = $ENV{TORTURE_SEED}      || 1;
note "seed $seed";

# The clocks stay in the past, since the files that date a promotion have the machine's real time.
my ($offset, $furthest) = (-400 * 86_400) x 2;

# The WAL writer dozes, so that what idgen does not flush is lost.
my $node = Idgen::Node->create(
    'east',
    clock => $offset,
    init  => [ allows_streaming => 'logical' ],
    conf  => "wal_writer_delay = 10s\nwal_sender_timeout = 0\nwal_receiver_timeout = 0");
my $writers = Idgen::Writers->start($node, seed => $seed);

# Drawn in advance, since the test modules use rand() too.
srand $seed;
my @draws = map { rand } 1 .. 20 * ($crashes + $failovers);
sub pick { my (@choices) = @_; push @draws, shift @draws; return $choices[ $draws[-1] * @choices ] }

my %done;

# Going past every earlier setting lets the clock lead the ids again.
sub step_clock {
    my $step = pick(-0.001, -0.3, -5, -86_400, 'ahead', 'ahead');
    $offset   = $step eq 'ahead' ? $furthest + pick(0.001, 2, 3600) : $offset + $step;
    $furthest = max($furthest, $offset);
    $node->set_clock(sprintf '%+.3f', $offset);
    return $done{'clock steps'}++;
}

sub kill_writer {
    my $writing = q{FROM pg_stat_activity WHERE application_name = 'writer'};
    $node->wait_until("SELECT count(*) > 0 $writing");
    $node->kill_backend($node->sql("SELECT min(pid) $writing"));
    return $done{'killed backends'}++;
}

sub stop_at_once  { $node->restart('immediate'); return $done{'immediate stops'}++ }
sub stop_cleanly  { $node->restart;              return $done{'clean restarts'}++ }
sub do_checkpoint { $node->sql('CHECKPOINT');    return $done{checkpoints}++ }

sub report {
    $done{leases} = $writers->windows;
    note $writers->ids, ' ids; ', join ', ', map { "$done{$_} $_" } sort keys %done;
    return %done = ();
}

for my $crash (1 .. $crashes) {
    pick((\&step_clock) x 4, (\&do_checkpoint) x 2, \&stop_cleanly)->();
    $writers->draw(max(1, $ids * $crash / $crashes - $writers->ids));
    step_clock();
    $writers->draw(pick(1, 100_000));
    pick(\&kill_writer, \&stop_at_once)->();
}
$writers->draw(200_000);

$writers->stop_and_check("$crashes crashes");
report();

# Now with a map, a synchronous standby and a subscriber. No commit waits for the standby, so only
# the reservations' own wait keeps the writers from getting ahead of it, and no margin helps.
$node->append_conf('postgresql.conf', "synchronous_standby_names = 'east, west'\nsynchronous_commit = local");
$node->append_conf('postgresql.conf', "idgen.failover_${_}_margin = 0") for qw(clock ticket lease);
$node->sql(<<~'SQL');
    SELECT idgen_add_node('only', ''), idgen_set_local_node('only');
    SELECT idgen_assign_shard(shard, 'only') FROM unnest('{0, 5, 7, 8191}'::int[]) shard;
    CREATE PUBLICATION everything FOR ALL TABLES;
    SQL
$node->restart;
my $standby    = $node->create_standby('west', clock => $offset);
my $subscriber = Idgen::Node->create('subscriber', conf => 'wal_retrieve_retry_interval = 50ms');
$writers = Idgen::Writers->start($node, seed => $seed, standby => $standby);

# A slot does not survive a failover, so each primary gets a new subscription, with a first copy.
# Counts the calls that the subscriber then answers: each could repeat one of the writers' ids.
sub try_subscriber {
    my $conninfo = $node->connstr . ' dbname=postgres';
    $subscriber->sql(<<~"SQL");
        TRUNCATE idgen_nodes, idgen_shards;
        CREATE SUBSCRIPTION everything CONNECTION '$conninfo' PUBLICATION everything;
        SQL
    $subscriber->wait_for_subscription_sync;
    $node->sql(q{SELECT idgen_set_local_node('only')});
    $node->wait_for_catchup('everything', 'replay', $node->lsn('flush'));
    $done{'answers from subscribers'} += grep { !$subscriber->error("SELECT $_") } Idgen::Writers::calls();
    $subscriber->sql('DROP SUBSCRIPTION everything');
    return $done{subscribers}++;
}

# The standby is lost first, and the primary gets time to hand out what it should not.
sub fail_over {
    $standby->stop('immediate');
    $offset = $furthest += pick(0.5, 2, 3600);
    $node->set_clock(sprintf '%+.3f', $offset);
    sleep pick(0.05, 0.3);
    $node->stop('immediate');

    $offset += pick(0, -0.3, -5, -86_400);
    return promote_standby();
}

sub promote_standby {
    ($node, $standby) = ($standby, $node);
    $node->set_clock(sprintf '%+.3f', $offset);
    $node->start;
    $node->promote;

    remove_tree($standby->data_dir);
    system_or_bail(qw(pg_basebackup --no-sync --checkpoint=fast --write-recovery-conf --pgdata),
        $standby->data_dir, '--dbname', $node->connstr . ' application_name=' . $standby->name);
    $standby->append_conf('postgresql.conf', 'port = ' . $standby->port);
    $standby->start;
    return $done{failovers}++;
}

for (1 .. $failovers) {
    $writers->draw(pick(1, 100_000));
    try_subscriber();
    step_clock();
    $writers->draw(pick(1, 100_000));
    fail_over();
}
$writers->draw(200_000);

$writers->stop_and_check("$failovers failovers");
is $done{'answers from subscribers'}, 0, 'no subscriber issues an id or a ticket';
report();

# Now the standby is asynchronous, and the margins are as they come. It is cut off while the writers
# go on, sometimes before it has heard of its primary's own promotion, and its clock may be slow.
# The clock now and then passes all that was skipped, so that old skips do not cover for new ones.
$subscriber->stop;
for my $server ($node, $standby) {
    $server->append_conf('postgresql.conf', <<~'CONF');
        synchronous_standby_names = ''
        idgen.failover_clock_margin = 2min
        idgen.failover_ticket_margin = 100000000
        idgen.failover_lease_margin = 1h
        CONF
    $server->restart;
}
$node->sql(q{SELECT idgen_create_worker_pool('writers', 1000, 1063)});
$writers = Idgen::Writers->start($node, seed => $seed, standby => $standby, pool => 'writers');
$node->wait_for_catchup($standby);

sub fail_over_with_lag {
    $standby->stop('immediate');
    my $lag = pick(0, 4, 30, 86_400);
    $offset = $lag > 60 ? $furthest + $lag : $offset + $lag;
    $furthest = max($furthest, $offset);
    $node->set_clock(sprintf '%+.3f', $offset);
    $writers->draw(pick(20_000, 300_000));
    $node->stop('immediate');

    $offset -= pick(0, 0.3, 60);
    return promote_standby();
}

for (1 .. $failovers) {
    $writers->draw(pick(1, 100_000));
    fail_over_with_lag();
}
$writers->draw(200_000);

$writers->stop_and_check("$failovers failovers with lag");
report();

done_testing;
