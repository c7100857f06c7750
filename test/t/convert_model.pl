# Tables are converted again and again under clients that keep their own model of the rows, while
# idgenctl and the server are killed. All of it runs as a plain owner.
#
# MODEL_CONVERSIONS says how many conversions to make. MODEL_SEED chooses the writes and the faults;
# where each one lands is up to the scheduler.
use strict;
use warnings;

use Carp              qw(croak);
use Idgen::Conversion qw(conversion_server owned_database schema_of);
use IPC::Run          ();
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(sleep time);

my $conversions = $ENV{MODEL_CONVERSIONS} || 4;
my $seed        = $ENV{MODEL_SEED}        || 1;
note "seed $seed";

my ($fleet, $node) = conversion_server("max_prepared_transactions = 2\nwal_writer_delay = 10s");
my $tables  = '\i test/t/convert_model.sql';
my @db      = owned_database($fleet, 'app', "CREATE EXTENSION idgen;\n$tables");
my @convert = qw(convert --shard 5 users.id --lock-timeout 60 --stall-timeout 600);
my $narrow  = join "\n", @{ schema_of($node, 'app') };
$node->sql(q{SELECT FROM idgen_convert_column('users', 'id', 5)}, @db);
my $wide = join "\n", @{ schema_of($node, 'app') };

my $report  = $fleet->file('report', q{});
my @lanes   = qw(committed repeatable serializable prepared);
my @clients = map {
    IPC::Run::start(
        [ $^X, qw(-MIdgen::ConversionModel -e Idgen::ConversionModel::run(@ARGV)), $seed, $_, $node->connstr('app') =~ tr/'//dr . ' user=owner' ],
        \undef, '>>', $report, '2>&1')
} @lanes;
END { local $? = $?; $_->kill_kill for @clients }

sub await_agreement {
    my ($offset, $deadline) = (-s $report, time + $PostgreSQL::Test::Utils::timeout_default);
    while (grep { slurp_file($report, $offset) !~ /^$_ agrees$/m } @lanes) {
        $_->reap_nb for @clients;
        croak 'a client has stopped: ', slurp_file($report) =~ s/^\w+ agrees\n//mgr
          if time > $deadline || grep { !$_->_running_kids } @clients;
        sleep 0.02;
    }
    return;
}

# Drawn in advance, since the test modules use rand() too.
srand $seed;
my @victims = qw(idgenctl server nobody);
my @phases  = qw(logging copying building catching catching comparing swapping swapping swapped);
my @faults =
  map { { victim => $victims[ $_ % @victims ], phase => $phases[ rand @phases ], delay => rand(0.3)**2, abort => rand() < 0.3 } }
  1 .. $conversions;

my %outcomes;
for my $fault (@faults) {
    $node->sql($tables, @db);
    await_agreement();
    my $run = $fleet->start(@convert);
    $run->{harness}->pump while $run->{harness}->pumpable && $run->{output} !~ /^$fault->{phase}/m;
    sleep $fault->{delay};
    $run->{harness}->signal('KILL') if $fault->{victim} eq 'idgenctl';
    $node->restart('immediate')     if $fault->{victim} eq 'server';
    my ($code, $output) = $fleet->finish($run);
    croak "failed for no reason: $output" if $code ne '0' && $fault->{victim} eq 'nobody';
    $outcomes{ $code eq '0' ? 'undisturbed' : "cut short with $fault->{victim} killed" }++;

    if ($code ne '0') {
        await_agreement();
        my (undef, $aborted) = $fault->{abort} ? $fleet->run(qw(convert --abort --lock-timeout 60)) : (0, q{});
        if ($aborted =~ /undid/) {
            croak '--abort left a trace' if join("\n", @{ schema_of($node, 'app') }) ne $narrow;
            $outcomes{'then aborted'}++;
        }
        $output .= $fleet->ctl(@convert);
    }
    croak "a copy differed: $output" if $output =~ /starting again/;
    await_agreement();
    croak 'the schema is not that of the blocking conversion' if join("\n", @{ schema_of($node, 'app') }) ne $wide;
    croak 'old rows have changed'
      if $node->sql(q{SELECT count(*) FROM statements WHERE lane = 'old' AND id = cents}, @db) != 500;
}
note "$conversions conversions: ", join ', ', map { "$outcomes{$_} $_" } sort keys %outcomes;

is scalar(grep { $_->reap_nb; $_->_running_kids } @clients), 4, 'no client has found its model and the tables to disagree';
note scalar(() = slurp_file($report) =~ / agrees/g) . ' comparisons';
ok keys %outcomes > 1, 'although conversions were cut short';

done_testing;
