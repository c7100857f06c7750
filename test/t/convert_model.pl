# Tables are converted again and again under clients that keep their own model of the rows, while
# idgenctl and the server are killed. All of it runs as a plain owner. The conversions take turns at
# one swap and several, and at moving to the generator and keeping the sequence.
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
my $tables  = "\\set serial serial\n\\set key integer\n\\i test/t/convert_model.sql";
my @db      = owned_database($fleet, 'app', "CREATE EXTENSION idgen;\n$tables");
my @convert = qw(convert users.id --lock-timeout 60 --stall-timeout 600);
sub schema { return join "\n", @{ schema_of($node, 'app') } }
my $narrow = schema();
my %wide;
$node->sql(q{SELECT FROM idgen_convert_column('users', 'id', 5)}, @db);
$wide{'--shard=5'} = schema();
$node->sql($tables =~ s/serial\n/bigserial\n/r =~ s/integer/bigint/r, @db);
$wide{'--keep-sequence'} = schema();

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

# With several swaps, a fault can also come in the second, or as the key is switched.
sub fault {
    my ($turn)   = @_;
    my $in_parts = $turn % 4 < 2;
    my @moments  = map { qr/^$_/m } @phases;
    push @moments, (map { qr/^swapped.*^$_/ms } @phases), (qr/^switching/m) x 2 if $in_parts;
    return {
        victim   => $victims[ $turn % @victims ],
        way      => $turn % 2 ? '--shard=5' : '--keep-sequence',
        in_parts => $in_parts,
        moment   => $moments[ rand @moments ],
        delay    => rand(0.3)**2,
        abort    => rand() < 0.3,
    };
}
my @faults = map { fault($_) } 1 .. $conversions;

my %outcomes;
for my $fault (@faults) {
    $node->sql($tables, @db);
    await_agreement();
    my @command = (@convert, $fault->{way}, '--max-pause', $fault->{in_parts} ? 0.4 : 2);
    my $run     = $fleet->start(@command);
    $run->{harness}->pump while $run->{harness}->pumpable && $run->{output} !~ $fault->{moment};
    sleep $fault->{delay};
    $run->{harness}->signal('KILL') if $fault->{victim} eq 'idgenctl';
    $node->restart('immediate')     if $fault->{victim} eq 'server';
    my ($code, $output) = $fleet->finish($run);
    croak "failed for no reason: $output" if $code ne '0' && $fault->{victim} eq 'nobody';
    croak "has the wrong number of swaps: $output" if $fault->{in_parts} xor $output =~ /in 2 swaps/;
    $outcomes{ $code eq '0' ? 'undisturbed' : "cut short with $fault->{victim} killed" }++;

    if ($code ne '0') {
        await_agreement();
        my (undef, $aborted) = $fault->{abort} ? $fleet->run(qw(convert --abort --lock-timeout 60)) : (0, q{});
        if ($aborted =~ /earlier swaps/) {
            croak '--abort left work behind' if schema() =~ /idgen_(?:convert|shadow)|NOT VALID/;
            $outcomes{'then aborted in part'}++;
        }
        elsif ($aborted =~ /undid/) {
            croak '--abort left a trace' if schema() ne $narrow;
            $outcomes{'then aborted'}++;
        }
        $output .= $fleet->ctl(@command);
    }
    croak "a copy differed: $output" if $output =~ /starting again/;
    await_agreement();
    croak 'the schema is not that of the blocking conversion' if schema() ne $wide{ $fault->{way} };
    croak 'old rows have changed'
      if $node->sql(q{SELECT count(*) FROM statements WHERE lane = 'old' AND id = -cents}, @db) != 500;
}
note "$conversions conversions: ", join ', ', map { "$outcomes{$_} $_" } sort keys %outcomes;

is scalar(grep { $_->reap_nb; $_->_running_kids } @clients), 4, 'no client has found its model and the tables to disagree';
note scalar(() = slurp_file($report) =~ / agrees/g) . ' comparisons';
ok keys %outcomes > 1, 'although conversions were cut short';

done_testing;
