# The size of a primary key, and of an index that includes it, as inserts leave them.
use strict;
use warnings;

use Idgen::Bench qw(bench_node compare scaled series);
use List::Util   qw(pairkeys);
use Test::More;

my $rows = scaled(1_000_000);
my $node = bench_node('main');

# Before 18 there is no uuidv7(). Version 7 UUIDs in rising order fill an index as its own do.
my $uuidv7 = $node->pg_version >= 18 ? 'uuidv7()' : 'id_to_uuid(next_shard_id(5))';
my @keys   = (
    next_shard_id => 'bigint DEFAULT next_shard_id(5)',
    bigserial     => 'bigserial',
    UUIDv7        => "uuid DEFAULT $uuidv7",
    UUIDv4        => 'uuid DEFAULT gen_random_uuid()',
);
my %column = @keys;
my $from   = series($rows);

for my $name (pairkeys @keys) {
    is $node->sql(<<~"SQL"), $rows, "$name has its rows";
        CREATE TABLE "$name" (id $column{$name} PRIMARY KEY, author int);
        CREATE INDEX "${name}_secondary" ON "$name" (author, id);
        INSERT INTO "$name" (author) SELECT abs(hashint4(n) % 1000) FROM $from;
        SELECT count(*) FROM "$name";
        SQL
}

sub size_of {
    my ($index) = @_;
    return sub { $node->sql(qq{SELECT pg_relation_size('"$index"')}) / 2**20 };
}

for my $case ([ pkey => 'Primary key' ], [ secondary => 'Index on (author, id)' ]) {
    my ($suffix, $title) = @{$case};
    compare(
        title       => "$title, 1M rows",
        unit        => 'MiB',
        rounds      => 1,
        contestants => [ map { $_ => size_of("${_}_$suffix") } pairkeys @keys ],
    );
}

done_testing;
