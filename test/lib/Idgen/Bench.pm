# What the benchmarks share. Each runs as a TAP file, but asserts only that the work was done.
package Idgen::Bench;

use strict;
use warnings;

use Carp     qw(croak);
use Exporter qw(import);
use Idgen::Node;
use IPC::Run   ();
use List::Util qw(max pairkeys shuffle);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;
use Time::HiRes ();

our @EXPORT_OK = qw(bench_node compare figure finish_load pgbench query_ms rest run_measured scaled series start_load);

# BENCH_SCALE=0.01 BENCH_ROUNDS=1 only shows that the benchmarks run.
sub scaled { my ($count) = @_; return max(1, int($count * ($ENV{BENCH_SCALE} // 1))) }

# A durable server, on which no background work falls on one contestant. Options as for create.
sub bench_node {
    my ($name, %option) = @_;
    return Idgen::Node->create($name, %option, conf => <<~'CONF' . ($option{conf} // q{}));
        fsync = on
        wal_level = replica
        shared_buffers = 1GB
        max_wal_size = 20GB
        checkpoint_timeout = 1h
        autovacuum = off
        jit = off
        CONF
}

# Waits until no shard leads the clock, so that a burst has all of max_drift to use.
sub rest {
    my ($node) = @_;
    return $node->sql('SELECT pg_sleep(extract(epoch FROM max(lead))) FROM idgen_status');
}

# The cheapest source of rows, numbered n from 1, or on from a given number.
sub series {
    my ($count, $after) = @_;
    $after //= 0;
    return "(SELECT generate_series($after + 1, $after + $count) AS n) s";
}

# Runs a script, and returns transactions a second and the last statement's mean latency in ms.
sub pgbench {
    my ($node, $script, @options) = @_;
    my @command = ('pgbench', '-n', '-r', '-f', q{-}, @options, $node->connstr('postgres'));
    IPC::Run::run(\@command, \$script, \my $out, \my $err) or croak "pgbench failed: $script";
    my ($tps) = $out =~ /^tps = ([\d.]+)/m;
    my @latencies = $out =~ /^ +([\d.]+) /mg;
    return ($tps, $latencies[-1]);
}

# Starts pgbench with these options, and leaves it running.
sub start_load {
    my ($conninfo, @options) = @_;
    my $load = { log => PostgreSQL::Test::Utils::tempdir() . '/pgbench' };
    $load->{harness} = IPC::Run::start([ qw(pgbench -n -T 100000 --log --log-prefix), $load->{log}, @options, $conninfo ],
        \undef, \$load->{output}, \$load->{errors});
    return $load;
}

# Ends it, and returns its errors, its count of transactions, the longest_ms of any, and when that one
# began, as longest_at.
sub finish_load {
    my ($load) = @_;
    $load->{harness}->signal('ALRM');    # as when its time is up
    $load->{harness}->finish;

    # Each line has a transaction's time in microseconds, and with -R the part of it spent behind schedule.
    my @lines = grep { @{$_} >= 6 } map { [ split q{ } ] } map { split /\n/, slurp_file($_) } glob "$load->{log}.*";
    my ($longest, $at) = (0, 0);
    for my $line (@lines) {
        my $length = $line->[2] - ($line->[6] // 0);
        ($longest, $at) = ($length, $line->[4] + ($line->[5] - $length) / 1e6) if $length > $longest;
    }
    return { errors => $load->{errors}, count => scalar @lines, longest_ms => $longest / 1000, longest_at => $at };
}

# Runs idgenctl, which must succeed. Returns its output, its seconds, its most kilobytes in memory, and
# the times at which it printed each line.
sub run_measured {
    my ($fleet, @arguments) = @_;
    my ($started, $memory, @times) = (Time::HiRes::time(), 0);
    my $run = $fleet->start(@arguments);
    while ($run->{harness}->pumpable) {
        if (open my $status, '<', "/proc/$run->{harness}{KIDS}[0]{PID}/status") {
            $memory = max($memory, map { /^VmHWM:\s*(\d+)/ } <$status>);
            close $status;
        }
        Time::HiRes::sleep(0.02);
        $run->{harness}->pump_nb;
        push @times, (Time::HiRes::time()) x (($run->{output} =~ tr/\n//) - @times);
    }
    my ($code, $output) = $fleet->finish($run);
    croak "idgenctl @arguments: exit $code: $output" if $code ne '0';
    return { output => $output, seconds => Time::HiRes::time() - $started, kilobytes => $memory, times => \@times };
}

# Milliseconds for one statement, run once by each client, in sessions that have planned it before.
sub query_ms {
    my ($node, $sql, $clients) = @_;
    $clients //= 1;

    # pgbench reports 0 if the answer came before it next had the processor.
    my $ms = 0;
    $ms = (pgbench($node, "EXPLAIN $sql;\n$sql;", '-t', 1, '-c', $clients, '-j', $clients))[1] while $ms == 0;
    return $ms;
}

# The median of the values, then the ends of a 95% confidence interval for it, which are undefined
# for fewer than six values. Each value lies below the true median with the odds of a tossed coin,
# whatever their distribution, so the ends are two of the values, picked by the binomial law.
sub _estimate {
    my @values = @_;
    @values = sort { $a <=> $b } @values;
    my ($rank, $chance, $tail) = (0, 0.5**@values, 0);
    while (($tail += $chance) <= 0.025) {
        $rank++;
        $chance *= (@values - $rank + 1) / $rank;
    }
    return (($values[ $#values / 2 ] + $values[ @values / 2 ]) / 2, $rank ? @values[ $rank - 1, -$rank ] : ());
}

sub _number { my ($value) = @_; return sprintf abs $value >= 1000 ? '%.0f' : '%.4g', $value }

sub _record { my @fields = @_; return append_to_file('build/out/bench.tsv', join("\t", @fields) . "\n") }

sub _with_interval {
    my @values = @_;
    my ($median, @ends) = map { _number($_) } _estimate(@values);
    return @ends ? "$median ($ends[0] to $ends[1])" : "$median (no interval)";
}

# Measures contestants in turn, round after round. Prints each one's median, and the median of its
# ratios to the baseline in the same round, with an interval. Arguments:
#   title, unit        contestants => [name => sub that returns a measurement, ...]
#   baseline => a name, by default the first        rounds, by default 7
#   differences => 1 prints how far each lies above the baseline as well
sub compare {
    my (%argument) = @_;
    my @names      = pairkeys @{ $argument{contestants} };
    my %measure    = @{ $argument{contestants} };
    my $baseline   = $argument{baseline} // $names[0];
    my $rounds     = $ENV{BENCH_ROUNDS}  // $argument{rounds} // 7;

    my %values;
    for (1 .. $rounds) {
        # Shuffled, so that no one always follows the same rival.
        push @{ $values{$_} }, scalar $measure{$_}->() for shuffle @names;
    }

    diag "\n$argument{title}\n", sprintf '  %-34s %12s  ratio to %s (95%% interval, %d rounds)%s', q{},
      $argument{unit}, $baseline, $rounds, $argument{differences} ? ', and difference' : q{};
    for my $name (@names) {
        my ($median, @ends) = _estimate(@{ $values{$name} });
        my @pairs  = map { [ $values{$name}[$_], $values{$baseline}[$_] ] } 0 .. $rounds - 1;
        my @fields = _with_interval(map { $_->[0] / $_->[1] } @pairs);
        push @fields, _with_interval(map { $_->[0] - $_->[1] } @pairs) if $argument{differences};
        diag sprintf '  %-34s %12s  %s', $name, _number($median), join ', ', @fields;
        _record($argument{title}, $argument{unit}, $name, $median, @ends ? @ends : ($median) x 2);
    }
    return;
}

# Prints a measurement that has no rival.
sub figure {
    my ($title, $value, $unit) = @_;
    diag sprintf '%s: %s %s', $title, _number($value), $unit;
    return _record($title, $unit, 'idgen', ($value) x 3);
}

1;
