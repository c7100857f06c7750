# Clients that draw ids as fast as they can, through any crash, and write down each one that they
# get. The record is kept outside the server, so a crash cannot erase it.
package Idgen::Writers;

use strict;
use warnings;

use Carp qw(croak);
use IPC::Open3 qw(open3);
use POSIX ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime sleep);

# Few enough that writers meet. `step` is the difference between two neighbours in a tick.
my @streams = (
    { one => 'next_shard_id(0)',    many => 'next_shard_ids(0, %d)',    batch => 40_000, step => 1 },
    { one => 'next_shard_id(8191)', many => 'next_shard_ids(8191, %d)', batch => 40_000, step => 1 },
    {   one   => q{next_shard_id(5, 'twitter')},
        many  => q{next_shard_ids(5, %d, 'twitter')},
        batch => 40_000,
        step  => 1
    },
    {   one   => q{next_shard_id(7, 'sonyflake')},
        many  => q{next_shard_ids(7, %d, 'sonyflake')},
        batch => 600,
        step  => 1 << 16
    },
    {   one   => q{next_ticket('writers')},
        many  => q{generate_series(first, last) FROM next_ticket_batch('writers', %d)},
        batch => 10_000,
        step  => 1
    },
);

# The expressions with which the writers draw one id, or one ticket.
sub calls { return map { $_->{one} } @streams }

# Options: count of writers, seed, a standby to turn to once it is promoted, and a worker pool from
# which they also claim, renew and release leases. With edition => 1 they take no tickets, and commit
# each call before they write it down, since the SQL edition's promise is for committed ids.
sub start {
    my ($class, $node, %option) = @_;
    $node->sql(q{SELECT idgen_create_counter('writers') WHERE NOT EXISTS (TABLE idgen_counters)})
      unless $option{edition};
    $node->sql(<<~'SQL') if $option{pool};
        CREATE OR REPLACE FUNCTION writers_try(query text) RETURNS text LANGUAGE plpgsql AS $$
        DECLARE
            result record;
        BEGIN
            EXECUTE query INTO result;
            RETURN result;
        EXCEPTION WHEN configuration_limit_exceeded OR object_not_in_prerequisite_state THEN
            IF SQLERRM !~ 'no free number|token holds no' THEN
                RAISE;
            END IF;
            RETURN NULL;
        END $$
        SQL
    my @servers = ($node, $option{standby} // ());
    my $base    = PostgreSQL::Test::Utils::tempdir();
    my $self = bless {
        connstr => sprintf(
            'host=%s port=%s dbname=postgres target_session_attrs=primary application_name=writer',
            join(q{,}, map { $_->host } @servers),
            join(q{,}, map { $_->port } @servers)),
        record  => "$base/record",
        errors  => "$base/errors",
        leases  => "$base/leases",
        stop    => "$base/stop",
        pool    => $option{pool},
        edition => $option{edition},
        parent  => $$,
        read    => 0,
        ids     => 0,
        calls   => [],
    }, $class;
    append_to_file($self->{$_}, q{}) for qw(record errors leases);

    for my $number (1 .. $option{count} // 4) {
        my $pid = fork // croak "could not fork: $!";
        push @{ $self->{pids} }, $pid;
        next if $pid;
        srand(($option{seed} // 0) + $number);
        my $finished = eval { $self->_connect_and_draw while $self->_is_wanted; 1 };
        append_to_file($self->{errors}, "ERROR: $@") unless $finished;
        POSIX::_exit(0);    # exit() would run the END block that stops the servers
    }
    return $self;
}

# How many ids have been written down.
sub ids {
    my ($self) = @_;
    for my $line (slurp_file($self->{record}, $self->{read}) =~ /.*\n/g) {
        my %call;
        (@call{qw(stream began ended count)}, my @runs) = split q{ }, $line;
        push @{ $self->{calls} }, { %call, runs => [ map { [ split /:/ ] } @runs ] };
        $self->{read} += length $line;
        $self->{ids}  += $call{count};
    }
    return $self->{ids};
}

# Waits until at least this many more have been.
sub draw {
    my ($self, $count) = @_;
    my $wanted   = $self->ids + $count;
    my $deadline = _now() + $PostgreSQL::Test::Utils::timeout_default + $count / 10_000;
    while ($self->ids < $wanted) {
        croak "the writers are stuck: @{[ $self->_errors ]}" if _now() > $deadline;
        sleep 0.01;
    }
    return;
}

# Stops the writers, and tests all that they saw.
sub stop_and_check {
    my ($self, $name) = @_;
    append_to_file($self->{stop}, q{});
    waitpid $_, 0 for @{ $self->{pids} };
    $self->ids;

    my ($repeats, $steps_back) = (0, 0);
    for my $stream (0 .. $#streams) {
        my @calls = grep { $_->{stream} == $stream } @{ $self->{calls} };
        $repeats    += _count_repeats($streams[$stream]{step}, @calls);
        $steps_back += _count_steps_back(@calls);
    }
    is $repeats,                 0,   "$name: no id repeats";
    is $steps_back,              0,   "$name: each id is greater than all returned before its call";
    is join(q{}, $self->_errors), q{}, "$name: no call fails";
    return unless $self->{pool};

    my @windows = $self->windows;
    cmp_ok scalar @windows, '>', 0, "$name: leases are granted";
    is _count_overlaps(@windows), 0, "$name: no two of their windows overlap";
    return;
}

# What each lease's holder was entitled to when it last heard: [number, from, until].
sub windows {
    my ($self) = @_;
    my %by_token = map { /^(\S+) (.*)/ ? ($1 => [ split q{ }, $2 ]) : () } split /\n/, slurp_file($self->{leases});
    return values %by_token;
}

sub _count_overlaps {
    my (@windows) = @_;
    my ($overlaps, %used_until) = (0);
    for my $window (sort { $a->[1] <=> $b->[1] } @windows) {
        my ($number, $from, $until) = @{$window};
        $overlaps++ if $from < ($used_until{$number} //= 0);
        $used_until{$number} = $until if $until > $used_until{$number};
    }
    return $overlaps;
}

sub _count_repeats {
    my ($step,    @calls)   = @_;
    my ($repeats, $highest) = (0, -1);
    for my $run (sort { $a->[0] <=> $b->[0] } map { @{ $_->{runs} } } @calls) {
        my ($low, $high) = @{$run};
        $repeats += (($high < $highest ? $high : $highest) - $low) / $step + 1 if $low <= $highest;
        $highest = $high if $high > $highest;
    }
    return $repeats;
}

sub _count_steps_back {
    my (@calls) = @_;
    my @ended = sort { $a->{ended} <=> $b->{ended} } @calls;
    my ($steps_back, $highest) = (0, -1);
    for my $call (sort { $a->{began} <=> $b->{began} } @calls) {
        while ($ended[0]{ended} < $call->{began}) {
            my $id = shift(@ended)->{runs}[-1][1];
            $highest = $id if $id > $highest;
        }
        my $previous = $highest;
        for my $run (@{ $call->{runs} }) {
            $steps_back++ if $run->[0] <= $previous;
            $previous = $run->[1];
        }
    }
    return $steps_back;
}

# Losing the connection is FATAL, not ERROR.
sub _errors {
    my ($self) = @_;
    return slurp_file($self->{errors}) =~ /ERROR:.*\n/g;
}

sub _now { return clock_gettime(CLOCK_MONOTONIC) }

sub _is_wanted {
    my ($self) = @_;
    return getppid == $self->{parent} && !-e $self->{stop};
}

sub _connect_and_draw {
    my ($self) = @_;
    local $SIG{PIPE} = 'IGNORE';
    open my $errors, '>>', $self->{errors} or croak "could not open $self->{errors}: $!";
    my $pid = open3(my $to, my $from, '>&' . fileno $errors,
        qw(psql -XAtq --set ON_ERROR_STOP=1), $self->{connstr});
    close $errors or croak "could not close $self->{errors}: $!";

    my $in_transaction = 0;
    while ($self->_is_wanted) {
        if (rand() < 0.2 && !$self->{edition}) {
            print {$to} $in_transaction ? (qw(COMMIT; ROLLBACK;))[ rand 2 ] : 'BEGIN;';
            $in_transaction = !$in_transaction;
        }
        last unless $self->_draw_once($to, $from);
        last if $self->{pool} && !$in_transaction && !$self->_lease_once($to, $from);
    }
    close $to;    # this fails if psql has gone already
    waitpid $pid, 0;
    sleep 0.02;
    return;
}

sub _draw_once {
    my ($self, $to, $from) = @_;
    my $stream = int rand($self->{edition} ? $#streams : @streams);
    my ($one, $many, $step, $batch) = @{ $streams[$stream] }{qw(one many step batch)};
    my $query =
      rand() < 0.5
      ? sprintf($many, 1 + rand $batch / ($self->{edition} ? 10 : 1))
      : sprintf("$one FROM generate_series(1, %d)", 1 + rand 200);

    my $began = _now();
    print {$to} "SELECT array(SELECT $query);\n";
    my ($list) = (readline($from) // q{}) =~ /^\{(.+)\}$/ or return 0;
    my $ended = _now();

    my @ids = split /,/, $list;

    # In one write, since print would split a long line, and another writer's could come between.
    open my $file, '>>', $self->{record} or croak "could not open $self->{record}: $!";
    syswrite $file, join(q{ }, $stream, $began, $ended, scalar @ids, _runs($step, \@ids)) . "\n";
    close $file or croak "could not close $self->{record}: $!";
    return 1;
}

# Takes the next step in the life of this writer's lease, which outlasts its connections. A pool
# that is full and a lease that has ended are no faults.
sub _lease_once {
    my ($self, $to, $from) = @_;
    my $lease = $self->{lease};
    my $ttl   = ('3 s', '1 min', '10 min')[ rand 3 ];
    my $query = "SELECT token, worker, extract(epoch FROM not_before), extract(epoch FROM expires_at) "
      . "FROM idgen_claim_worker('$self->{pool}', '$ttl')";
    if ($lease && rand() < 0.5) {
        $query = "SELECT '$lease->[0]', $lease->[1], $lease->[2], "
          . "extract(epoch FROM idgen_renew_worker('$lease->[0]', '$ttl'))";
    }
    elsif ($lease) {
        delete $self->{lease};
        return 1 if rand() < 0.05;    # as if its holder had died, having used the whole window

        # It has used one millisecond, and makes no more ids whether or not the server hears that.
        append_to_file($self->{leases}, "@{$lease}[0 .. 2] @{[ $lease->[2] + 0.001 ]}\n");
        $query = "SELECT idgen_release_worker('$lease->[0]', to_timestamp($lease->[2]))";
    }
    print {$to} "SELECT writers_try(\$\$$query\$\$);\n";
    my $answer = readline($from) // return 0;
    $self->{lease} = $answer =~ /^\(([\w-]+,.*)\)$/ ? [ split /,/, $1 ] : undef;
    append_to_file($self->{leases}, "@{ $self->{lease} }\n") if $self->{lease};
    return 1;
}

# The same ids in the same order, as "first:last" for each run of neighbours.
sub _runs {
    my ($step, $ids) = @_;
    my @runs;
    my ($first, $next) = ($ids->[0]) x 2;
    for my $id (@{$ids}, -1) {
        if ($id != $next) {
            push @runs, "$first:" . ($next - $step);
            $first = $id;
        }
        $next = $id + $step;
    }
    return @runs;
}

1;
