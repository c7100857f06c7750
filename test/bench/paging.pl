# A page by cursor and by OFFSET, at growing depths.
use strict;
use warnings;

use Idgen::Bench qw(bench_node compare pgbench scaled series);
use Test::More;

my $rows = scaled(10_000_000);
my $node = bench_node('main');
my $from = series($rows);
$node->sql(<<~"SQL");
    CREATE TABLE posts (id bigint DEFAULT next_shard_id(5), n int);
    INSERT INTO posts (n) SELECT n FROM $from;
    ALTER TABLE posts ADD PRIMARY KEY (id);
    VACUUM (FREEZE, ANALYZE) posts;
    SQL

sub contestant {
    my ($sql, $runs) = @_;
    return sub { 1000 / (pgbench($node, $sql, qw(-M prepared -t), $runs))[0] };
}

my (@by_cursor, @by_offset);
for my $depth (map { scaled($_) } 100, 10_000, 1_000_000, 9_900_000) {
    my $cursor = $node->sql("SELECT id FROM posts ORDER BY id DESC OFFSET $depth - 1 LIMIT 1");
    my $seek   = "SELECT * FROM posts WHERE id < $cursor ORDER BY id DESC LIMIT 20";
    my $skip   = "SELECT * FROM posts ORDER BY id DESC OFFSET $depth LIMIT 20";
    is $node->sql($seek), $node->sql($skip), "both give the same page after $depth rows";
    push @by_cursor, "cursor, after $depth rows" => contestant($seek, 5000);
    push @by_offset, "OFFSET $depth"             => contestant($skip, 3 + int(500_000 / ($depth + 100)));
}

compare(title => 'A page of 20 from 10M rows', unit => 'ms', contestants => [ @by_cursor, @by_offset ]);

done_testing;
