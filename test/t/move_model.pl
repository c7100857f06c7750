# A shard moves to and fro under clients that keep their own model of the rows, while the mover, the
# source and the target are killed. All of it runs as a plain owner who needs a password.
#
# MODEL_MOVES says how many moves to make. MODEL_SEED chooses the writes and the faults; where each
# one lands is up to the scheduler. One node is the PostgreSQL in OLD_PG_BINDIR, if that is set.
use strict;
use warnings;

use Carp           qw(croak);
use File::Basename qw(dirname);
use Idgen::Fleet;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;
use Time::HiRes qw(sleep time);

my $moves = $ENV{MODEL_MOVES} || 5;
my $seed  = $ENV{MODEL_SEED}  || 1;
note "seed $seed";

my @conf  = (conf => "max_prepared_transactions = 2\nwal_writer_delay = 10s");
my $fleet = Idgen::Fleet->new(
    east => {@conf},
    west => { @conf, install_path => $ENV{OLD_PG_BINDIR} && dirname($ENV{OLD_PG_BINDIR}) });
for my $node (map { $fleet->node($_) } qw(east west)) {
    $node->sql(q{CREATE ROLE keeper LOGIN PASSWORD 'secret'; CREATE DATABASE app OWNER keeper});
    unlink $node->data_dir . '/pg_hba.conf';
    append_to_file($node->data_dir . '/pg_hba.conf', "local all keeper scram-sha-256\nlocal all all trust\n");
    $node->restart;
}
local $ENV{PGPASSWORD} = 'secret';
my %conninfo = map { $_ => $fleet->conninfo($_, 'app') =~ tr/'//dr . ' user=keeper' } qw(east west);
$fleet->enter($conninfo{east});
$fleet->ctl('add-node', $_, $conninfo{$_}) for qw(east west);
$fleet->ctl(qw(init --shards 1 --file test/t/move_model.sql));

sub definitions {
    my ($name) = @_;
    my $dump = $fleet->node($name)->dump_text(qw(app --schema-only --schema=shard_0000*));
    return $dump =~ s/CONSTRAINT \w+_not_null //mgr;    # PostgreSQL 14 forgets these names
}
my $definitions = definitions('east');

my $report = $fleet->file('report', q{});
my @lanes  = qw(quick long prepared);
my @clients =
  map { IPC::Run::start([ $^X, qw(-MIdgen::Model -e Idgen::Model::run(@ARGV)), $seed, $_, %conninfo ], \undef, '>>', $report, '2>&1') }
  @lanes;
END { local $? = $?; $_->kill_kill for @clients }

sub await_agreement {
    my ($name) = @_;
    my ($offset, $deadline) = (-s $report, time + $PostgreSQL::Test::Utils::timeout_default);
    while (grep { slurp_file($report, $offset) !~ /^$_ agrees with $name$/m } @lanes) {
        $_->reap_nb for @clients;
        croak 'a client has stopped: ', slurp_file($report) =~ s/^\w+ agrees with \w+\n//mgr
          if time > $deadline || grep { !$_->_running_kids } @clients;
        sleep 0.02;
    }
    return;
}

# Drawn in advance, since the test modules use rand() too.
srand $seed;
my @victims = qw(mover source target mover nobody);
my @phases  = (qw(preparing copying catching pausing pausing handing handing telling validating dropping));
my @faults  = map { { victim => $victims[ $_ % @victims ], phase => $phases[ rand @phases ], delay => rand(0.2)**2, abort => rand() < 0.3 } }
  1 .. $moves;

my %role = (source => 'east', target => 'west');
my %outcomes;
await_agreement('east');
for my $fault (@faults) {
    my @move = ('move', 0, $role{target}, '--lock-timeout', 60);
    my $run  = $fleet->start(@move);
    $run->{harness}->pump while $run->{harness}->pumpable && $run->{output} !~ /: $fault->{phase}/;
    sleep $fault->{delay};
    if ($fault->{victim} eq 'mover') {
        $run->{harness}->signal('KILL');
    }
    elsif ($fault->{victim} ne 'nobody') {
        $fleet->node($role{ $fault->{victim} })->restart('immediate');
    }
    my ($code, $output) = $fleet->finish($run);
    croak "not online, or a copy differed: $output" if $output =~ /whole copy|differs/;
    croak "failed for no reason: $output"           if $code ne '0' && $fault->{victim} eq 'nobody';
    $outcomes{ $code eq '0' ? 'undisturbed' : "cut short with the $fault->{victim} killed" }++;

    if ($fault->{abort} && $code ne '0') {
        ($code, $output) = $fleet->run(qw(move --abort 0 --lock-timeout 60));
        croak "--abort failed: $output" if $code ne '0' && $output !~ /already taken/;
        if ($output =~ /undid/) {
            await_agreement($role{source});
            $outcomes{'then aborted'}++;
        }
    }
    $fleet->ctl(@move);
    await_agreement($role{target});
    @role{qw(source target)} = @role{qw(target source)};
}
note "$moves moves: ", join ', ', map { "$outcomes{$_} $_" } sort keys %outcomes;

is scalar(grep { $_->reap_nb; $_->_running_kids } @clients), 3, 'no client has found its model and the shard to disagree';
$_->kill_kill for splice @clients;
note scalar(() = slurp_file($report) =~ / agrees /g) . ' comparisons';
ok keys %outcomes > 1, 'although moves were cut short';
$fleet->node($role{source})->sql(q{SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts \gexec}, db => 'app');
$fleet->ctl(qw(move 0 east));
is definitions('east'), $definitions, 'the schema is as it was, with no trace of a move';
is $fleet->findings, q{}, 'all is well';

done_testing;
