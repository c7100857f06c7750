# Writers, clock steps, kills and restarts, in an order drawn from a seed.
#
# TORTURE_CRASHES and TORTURE_IDS say how much to get through. TORTURE_SEED chooses the faults;
# where each one lands is up to the scheduler.
use strict;
use warnings;

use Idgen::Node;
use Idgen::Writers;
use List::Util qw(max);
use Test::More;

my $crashes = $ENV{TORTURE_CRASHES} || 12;
my $ids     = $ENV{TORTURE_IDS}     || 3_000_000;
my $seed    = $ENV{TORTURE_SEED}    || 1;
note "seed $seed";

# The WAL writer dozes, so that what idgen does not flush is lost.
my $node    = Idgen::Node->create('main', clock => '+0', conf => 'wal_writer_delay = 10s');
my $writers = Idgen::Writers->start($node, seed => $seed);

# Drawn in advance, since the test modules use rand() too.
srand $seed;
my @draws = map { rand } 1 .. 20 * $crashes;
sub pick { my (@choices) = @_; push @draws, shift @draws; return $choices[ $draws[-1] * @choices ] }

my ($offset, $furthest) = (0, 0);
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

for my $crash (1 .. $crashes) {
    pick((\&step_clock) x 4, (\&do_checkpoint) x 2, \&stop_cleanly)->();
    $writers->draw(max(1, $ids * $crash / $crashes - $writers->ids));
    step_clock();
    $writers->draw(pick(1, 100_000));
    pick(\&kill_writer, \&stop_at_once)->();
}
$writers->draw(200_000);

$writers->stop_and_check("$crashes crashes");
note $writers->ids, ' ids; ', join ', ', map { "$done{$_} $_" } sort keys %done;

done_testing;
