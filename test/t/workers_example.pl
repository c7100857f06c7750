# Builds docs/examples/id_client.cpp, and runs copies of it side by side.
use strict;
use warnings;

use Idgen::Node;
use IPC::Run                ();
use PostgreSQL::Test::Utils qw(command_ok run_command);
use Test::More;

my $node    = Idgen::Node->create('main');
my $program = $node->basedir . '/id_client';
my ($include, $lib) = split /\n/, (run_command([ $ENV{PG_CONFIG}, '--includedir', '--libdir' ]))[0];
command_ok(
    [   qw(c++ -std=c++20 -Wall -Wextra -Werror -pthread -Isrc), "-I$include", '-o', $program,
        qw(docs/examples/id_client.cpp src/core/layout_text.cpp src/core/epoch_text.cpp),
        "-L$lib", "-Wl,-rpath,$lib", '-lpq'
    ],
    'the example builds');

$node->sql(<<~'SQL');
    SELECT idgen_create_counter('orders', 2, 2), idgen_create_counter('ahead');
    SELECT idgen_create_worker_pool('three', 1, 3), idgen_create_worker_pool('one', 4, 4);
    CREATE UNLOGGED TABLE made (run text, copy int, id bigint);
    SQL

my $copies  = 0;
my $forever = 1_000_000_000;

# The output goes to a pipe, so a copy makes little more than this test has read.
sub start {
    my ($skew, @arguments) = @_;
    $node->skew_clock($skew);    # only to borrow the environment: the server is not started again
    local %ENV = (%ENV, $node->clock_environment);
    my $copy = { number => ++$copies, out => q{}, err => q{} };
    $copy->{process} = IPC::Run::start([ $program, $node->connstr('postgres'), @arguments ],
        '>', \$copy->{out}, '2>', \$copy->{err}, IPC::Run::timeout(90));
    return $copy;
}

sub read_some {
    my ($copy) = @_;
    my $wanted = length($copy->{out}) + 100_000;
    $copy->{process}->pump while length $copy->{out} < $wanted;
    return $copy;
}

# Stores the whole lines that a copy printed, and returns its exit status.
sub finish {
    my ($run, $copy) = @_;
    $copy->{process}->finish;
    my $lines = substr $copy->{out}, 0, 1 + rindex $copy->{out}, "\n";
    $lines =~ s/^(?=.)/$run\t$copy->{number}\t/mg;
    $node->sql("COPY made FROM stdin;\n$lines\\.\n");
    return ($copy->{process}->full_results)[0];
}

sub kill_midway {
    my ($run, $copy) = @_;
    read_some($copy)->{process}->signal('KILL');
    return finish($run, $copy);
}

sub repeats {
    my ($run) = @_;
    return $node->sql("SELECT count(DISTINCT copy), count(*) - count(DISTINCT id) FROM made WHERE run = '$run'");
}

my @running = map { start('+0', $_, qw(tickets orders)) } $forever, $forever, 10_000, 10_000;
is kill_midway('tickets', $_), 9, 'a taker of batches is killed' for @running[ 0, 1 ];
is finish('tickets', $_),      0, 'another finishes'             for @running[ 2, 3 ];
is repeats('tickets'), '4|0', 'no ticket repeats';
is $node->sql('SELECT count(*) FROM made WHERE id % 2 = 1'), 0, 'and all keep to the stride';

for my $case ([ 100, 501 ], [ 101, 1502 ]) {
    finish('ahead', start('+0', $case->[0], qw(tickets ahead)));
    is $node->sql(q{SELECT next_ticket('ahead')}), $case->[1], "the batches that 4 x $case->[0] tickets take";
}

@running = map { start('+0', $forever, qw(ids three default 3000)) } 1 .. 3;
read_some($_) for @running;
is kill_midway('ids', $_), 9, 'a holder is killed' for @running[ 0, 1 ];
$node->wait_until(q{SELECT count(*) = 1 FROM idgen_worker_status WHERE held});
is finish('ids', $_), 0, 'another takes its number'
  for map { start('+0', 5000, qw(ids three default 60000)) } 1, 2;

# The third outlives its first window, and then an operator ends its lease.
my $survivor = $running[2];
$node->wait_until(q{SELECT now() > not_before + '3 s' FROM idgen_worker_status WHERE held});
read_some($survivor) for 1 .. 2;
my $window   = $node->sql(<<~'SQL');
    UPDATE idgen_private.workers SET token_hash = NULL WHERE token_hash IS NOT NULL
    RETURNING format('%L, %L', not_before, expires_at)
    SQL
$node->wait_until("SELECT now() > upper(tstzrange($window))");
isnt finish('ids', $survivor), 0, 'a holder that cannot renew';
like $survivor->{err}, qr/could not renew.*the lease has ended/s, 'stops with its lease';
is $node->sql(<<~"SQL"), 't|t', 'having kept to its window, which it had renewed';
    SELECT bool_and(id_time(id) <@ tstzrange($window)), max(id_time(id)) >= lower(tstzrange($window)) + '3 s'
    FROM made WHERE copy = $survivor->{number}
    SQL
is repeats('ids'), '5|0', 'no id repeats';
is $node->sql(q{SELECT array_agg(DISTINCT id_shard(id)) FROM made WHERE run = 'ids'}), '{1,2,3}',
  'and the server decodes them';

# One number passes among clocks that are minutes apart, with 10 ms ticks.
is finish('skew', start($_, 1000, qw(ids one sonyflake 600000))), 0, "a holder whose clock is at $_ s"
  for qw(+300 -300 +300 +0);
is $node->sql(<<~'SQL'), '16000|0|t', 'each goes on after the one before';
    SELECT sum(ids), count(*) FILTER (WHERE first <= before),
        bool_and(id_time(first, 'sonyflake') BETWEEN now() + '3 min' AND now() + '6 min')
    FROM (SELECT count(DISTINCT id) AS ids, min(id) AS first, lag(max(id)) OVER (ORDER BY copy) AS before
          FROM made WHERE run = 'skew' AND id_shard(id, 'sonyflake') = 4 GROUP BY copy) s
    SQL

done_testing;
