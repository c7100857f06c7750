# The SQL edition, beside the functions that people write for themselves.
use strict;
use warnings;

use Idgen::Bench   qw(bench_node compare figure pgbench query_ms scaled series);
use Idgen::Edition qw(edition_file);
use List::Util     qw(pairmap);
use Test::More;

my $rows = scaled(100_000);
my $node = bench_node('main', bare => 1);
$node->sql(edition_file('idgen.sql', 'SCHEMA=public'));

# The first takes its two numbers with SELECT INTO, as Instagram's does. The second is the same in one
# expression. Both can repeat an id.
$node->sql(<<~'SQL');
    CREATE SEQUENCE counts;
    CREATE FUNCTION in_their_manner(shard int) RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE
        counted bigint;
        ms      bigint;
    BEGIN
        SELECT nextval('counts') % 1024 INTO counted;
        SELECT floor(extract(epoch FROM clock_timestamp()) * 1000) INTO ms;
        RETURN ((ms - 1704067200000) << 23) | (shard << 10) | counted;
    END $$;
    CREATE FUNCTION in_one_expression(shard int) RETURNS bigint LANGUAGE plpgsql AS $$
    BEGIN
        RETURN ((floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint - 1704067200000) << 23)
            | (shard << 10) | (nextval('counts') % 1024);
    END $$;
    SQL
my @generators = (
    q{Instagram's manner}    => 'in_their_manner(5)',
    'next_shard_id'          => 'next_shard_id(5)',
    'next_shard_id, twitter' => q{next_shard_id(5, 'twitter')},
);

sub ids_a_second {
    my ($call, $count, $clients) = @_;
    my $sql = "SELECT count($call) FROM " . series(int($count / $clients));
    return $count / query_ms($node, $sql, $clients) * 1000;
}

sub in_one_statement { my ($call) = @_; return sub { ids_a_second($call, $rows, 1) } }

compare(
    title       => 'SQL edition: many ids in one statement',
    unit        => 'ids a second',
    rounds      => 21,
    contestants => [ pairmap { $a => in_one_statement($b) } @generators, q{Instagram's, made lean} => 'in_one_expression(5)' ],
);

# No primary key, since the rivals would violate it.
sub inserting {
    my ($call, $clients, $protocol, $each) = @_;
    return sub {
        $node->sql("DROP TABLE IF EXISTS t; CREATE TABLE t (id bigint DEFAULT $call, n int); CREATE INDEX ON t (id)");
        return (pgbench($node, 'INSERT INTO t (n) VALUES (1);', '-M', $protocol, '-c', $clients, '-t', scaled($each)))[0];
    };
}

for my $case ([ 1, 'prepared', 2500 ], [ 8, 'prepared', 1000 ], [ 1, 'simple', 2500 ]) {
    compare(
        title       => "SQL edition: single-row inserts, $case->[0] clients, $case->[1]",
        unit        => 'a second',
        rounds      => 11,
        contestants => [ pairmap { $a => inserting($b, @{$case}) } @generators ],
    );
}

# Once the second that a burst may borrow is used up.
for my $case ([ default => 1_000_000 ], [ js53 => 250_000 ], [ sonyflake => 50_000 ]) {
    my ($layout, $count) = @{$case};
    my $call = $layout eq 'default' ? 'next_shard_id(n % 2)' : "next_shard_id(n % 2, '$layout')";
    $node->sql(q{SELECT idgen_advance_to(clock_timestamp() + '1 s')});
    figure("SQL edition: sustained, $layout, 2 clients", ids_a_second($call, scaled($count), 2), 'ids a second');
}

my $before = $node->lsn('insert');
is $node->sql('SELECT count(DISTINCT next_shard_id(5)) FROM ' . series($rows)), $rows, 'the ids differ';
figure('SQL edition: WAL', $node->sql("SELECT (pg_current_wal_insert_lsn() - '$before') / $rows"), 'bytes an id');

done_testing;
