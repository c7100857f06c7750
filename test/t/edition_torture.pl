# The SQL edition under writers, clock steps, kills, restarts and failovers to a standby that lags.
# The variables are as in generator_torture.pl, but a fifth as many ids are drawn.
use strict;
use warnings;

use File::Path     qw(remove_tree);
use Idgen::Edition qw(edition_file);
use Idgen::Node;
use Idgen::Writers;
use List::Util qw(max);
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $crashes   = $ENV{TORTURE_CRASHES}   || 4;
my $ids       = ($ENV{TORTURE_IDS} || 500_000) / 5;
my $failovers = $ENV{TORTURE_FAILOVERS} || 1;
my $seed      = $ENV{TORTURE_SEED}      || 1;
note "seed $seed";

# The WAL writer dozes, so that what no commit flushes is lost.
my $node = Idgen::Node->create(
    'east',
    bare  => 1,
    clock => '+0',
    init  => [ allows_streaming => 1 ],
    conf  => "wal_writer_delay = 10s\nwal_sender_timeout = 0\nwal_receiver_timeout = 0\nmax_wal_size = 128MB\nwal_keep_size = 256MB");
$node->sql('CREATE ROLE owner LOGIN; ALTER DATABASE postgres OWNER TO owner');
$node->sql(edition_file('idgen.sql', 'SCHEMA=public'), user => 'owner');

# Drawn in advance, since the test modules use rand() too.
srand $seed;
my @draws = map { rand } 1 .. 20 * ($crashes + $failovers);
sub pick { my (@choices) = @_; return $choices[ @choices * shift @draws ] }

# Going past every earlier setting, and every skip, lets the clock lead the ids again.
my ($offset, $furthest) = (0, 0);

sub step_clock {
    my $step = pick(-0.001, -0.3, -5, -86_400, 'ahead', 'ahead');
    $offset   = $step eq 'ahead' ? $furthest + pick(0.001, 2, 3600) : $offset + $step;
    $furthest = max($furthest, $offset);
    return $node->set_clock(sprintf '%+.3f', $offset);
}

sub kill_writer {
    my $writing = q{FROM pg_stat_activity WHERE application_name = 'writer'};
    $node->wait_until("SELECT count(*) > 0 $writing");
    return $node->kill_backend($node->sql("SELECT min(pid) $writing"));
}

my $writers = Idgen::Writers->start($node, seed => $seed, edition => 1);
for my $crash (1 .. $crashes) {
    pick((\&step_clock) x 4, sub { $node->sql('CHECKPOINT') }, sub { $node->restart })->();
    $writers->draw(max(1, $ids * $crash / $crashes - $writers->ids));
    step_clock();
    $writers->draw(pick(1, 10_000));
    pick(\&kill_writer, sub { $node->restart('immediate') })->();
}
$writers->draw(10_000);
$writers->stop_and_check("$crashes crashes");
note $writers->ids, ' ids';

# The standby is lost first, and then comes back as the primary with a clock that may be slow.
my $standby = $node->create_standby('west', clock => '+0');
$writers = Idgen::Writers->start($node, seed => $seed, edition => 1, standby => $standby);
for (1 .. $failovers) {
    step_clock();
    $writers->draw(pick(1, 10_000));
    $node->wait_for_catchup($standby, 'replay', $node->lsn('flush'));
    $standby->stop('immediate');
    $writers->draw(pick(1, 20_000));
    $node->stop('immediate');

    ($node, $standby) = ($standby, $node);
    $node->set_clock(sprintf '%+.3f', $offset += pick(0, -0.3, -5, -60));
    $node->start;
    $node->promote;
    $writers->draw(1);

    remove_tree($standby->data_dir);
    system_or_bail(qw(pg_basebackup --no-sync --checkpoint=fast --write-recovery-conf --pgdata),
        $standby->data_dir, '--dbname', $node->connstr . ' application_name=' . $standby->name);
    $standby->append_conf('postgresql.conf', 'port = ' . $standby->port);
    $standby->start;
}
$writers->draw(10_000);
$writers->stop_and_check("$failovers failovers");
note $writers->ids, ' ids';

done_testing;
