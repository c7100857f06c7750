# A shard moves to and fro under clients that keep their own model of the rows, while the mover, the
# source and the target are killed, or fail over to a standby that has missed part of the move.
# All of it runs as a plain owner who needs a password.
#
# MODEL_MOVES says how many moves to make. MODEL_SEED chooses the writes and the faults; where each
# one lands is up to the scheduler. One node is the PostgreSQL in OLD_PG_BINDIR, if that is set.
use strict;
use warnings;

use Carp           qw(croak);
use Fcntl          qw(LOCK_EX);
use File::Basename qw(dirname);
use File::Path     qw(rmtree);
use Idgen::Fleet;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;
use Time::HiRes qw(sleep time);

my $moves = $ENV{MODEL_MOVES} || 6;
my $seed  = $ENV{MODEL_SEED}  || 1;
note "seed $seed";

my @conf = (
    conf => "max_prepared_transactions = 2\nwal_writer_delay = 10s",
    init => [ allows_streaming => 1, extra => [ '--encoding=UTF8', '--locale=C' ] ]);
my $fleet = Idgen::Fleet->new(
    east => {@conf},
    west => { @conf, install_path => $ENV{OLD_PG_BINDIR} && dirname($ENV{OLD_PG_BINDIR}) });
for my $node (map { $fleet->node($_) } qw(east west)) {
    $node->sql(q{CREATE ROLE keeper LOGIN PASSWORD 'secret'; CREATE DATABASE app OWNER keeper});
    unlink $node->data_dir . '/pg_hba.conf';
    append_to_file($node->data_dir . '/pg_hba.conf', "local all keeper scram-sha-256\nlocal all all trust\nlocal replication all trust\n");
    $node->restart;
}
local $ENV{PGPASSWORD} = 'secret';
sub conninfo { my ($name) = @_; return $fleet->conninfo($name, 'app') =~ tr/'//dr . ' user=keeper' }
$fleet->enter(conninfo('east'));
$fleet->ctl('add-node', $_, conninfo($_)) for qw(east west);
$fleet->ctl(qw(init --shards 1 --file test/t/move_model.sql));

sub definitions {
    my ($name) = @_;
    my $dump = $fleet->node($name)->dump_text(qw(app --schema-only --schema=shard_0000*));
    return $dump =~ s/CONSTRAINT \w+_not_null //mgr;    # PostgreSQL 14 forgets these names
}
my $definitions = definitions('east');

# From when this returns, the clients use only these nodes.
my $addresses = $fleet->file('addresses', q{});

sub admit_to {
    my (@names) = @_;
    open my $file, '+<', $addresses or croak "could not open $addresses: $!";
    flock $file, LOCK_EX;
    truncate $file, 0;
    print {$file} map { "$_ " . conninfo($_) . "\n" } @names;
    return close $file;
}
admit_to(qw(east west));

my $report = $fleet->file('report', q{});
my @lanes  = qw(quick long prepared);
my @clients =
  map { IPC::Run::start([ $^X, qw(-MIdgen::Model -e Idgen::Model::run(@ARGV)), $seed, $_, $addresses ], \undef, '>>', $report, '2>&1') }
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
my @victims = ('mover', 'source', 'target', "source's standby", "target's standby", 'nobody');
my @phases  = (qw(preparing copying catching pausing pausing handing handing telling validating dropping));
my @faults  = map { { victim => $victims[ $_ % @victims ], phase => $phases[ rand @phases ], delay => rand(0.2)**2, abort => rand() < 0.3 } }
  1 .. $moves;

my %role = (source => 'east', target => 'west');
my %outcomes;

sub start_standby {
    my ($name)  = @_;
    my $primary = $fleet->node($name);
    my $standby = Idgen::Node->new($name . ++$fleet->{standbys}, install_path => $primary->install_path);
    $primary->sql(q{SELECT pg_create_physical_replication_slot('standby', true)});
    $primary->backup('base');
    $standby->init_from_backup($primary, 'base', has_streaming => 1);
    $standby->append_conf('postgresql.conf', 'primary_slot_name = standby');
    $standby->start;
    return $standby;
}

# The standby gets all that the clients have written, and no more of the move. A source's standby
# also loses its slot, so that the move can end without it.
sub fail_over {
    my ($run, $role, $standby) = @_;
    my ($name, $other) = @role{ $role, $role eq 'source' ? 'target' : 'source' };
    my $primary = $fleet->node($name);
    admit_to($other);
    $primary->wait_for_catchup($standby, 'flush', $primary->lsn('flush'));
    $standby->stop;
    if ($role eq 'source') {
        $primary->wait_until('SELECT NOT active FROM pg_replication_slots');
        $primary->sql(q{SELECT pg_drop_replication_slot('standby')});
    }
    $run->{harness}->pump while $run->{harness}->pumpable && $run->{output} !~ /waiting for/;
    $run->{harness}->signal('KILL') if $run->{harness}->pumpable;
    $primary->stop('immediate');
    $standby->start;
    $standby->promote;
    rmtree($primary->basedir);
    $fleet->{node}{$name} = $standby;
    $fleet->enter(conninfo($other));
    my $output = $fleet->ctl('add-node', $name, conninfo($name), '--lock-timeout', 60);
    $outcomes{'with a handover lost'}++ if $output =~ /had missed|undid/;
    admit_to(qw(east west));
    $fleet->node($name)->sql('DROP SCHEMA IF EXISTS shard_0000_retired CASCADE', db => 'app') if $output =~ /had missed/;
    return;
}

await_agreement('east');
for my $fault (@faults) {
    my @move    = ('move', 0, $role{target}, qw(--lock-timeout 60 --force));    # a promotion skips ids ahead
    my ($fails) = $fault->{victim} =~ /(\w+)'s standby/;
    my $standby = $fails && start_standby($role{$fails});
    admit_to($role{source}) if $standby && $fails eq 'target';
    my $run = $fleet->start(@move);
    $run->{harness}->pump while $run->{harness}->pumpable && $run->{output} !~ /: $fault->{phase}/;
    sleep $fault->{delay};
    if ($standby) {
        fail_over($run, $fails, $standby);
    }
    elsif ($fault->{victim} eq 'mover') {
        $run->{harness}->signal('KILL');
    }
    elsif ($fault->{victim} ne 'nobody') {
        $fleet->node($role{ $fault->{victim} })->restart('immediate');
    }
    my ($code, $output) = $fleet->finish($run);
    croak "not online, or a copy differed: $output" if $output =~ /whole copy|differs/;
    croak "failed for no reason: $output"           if $code ne '0' && $fault->{victim} eq 'nobody';
    $outcomes{ $standby ? "with a failover of the $fails" : $code eq '0' ? 'undisturbed' : "cut short with the $fault->{victim} killed" }++;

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
$fleet->ctl(qw(move 0 east --force));
is definitions('east'), $definitions, 'the schema is as it was, with no trace of a move';
is $fleet->findings, q{}, 'all is well';

done_testing;
