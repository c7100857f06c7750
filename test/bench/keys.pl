# idgenctl keys in a database of many tables, every second of which refers to the one before it.
use strict;
use warnings;

use Idgen::Bench qw(bench_node figure run_measured scaled);
use Idgen::Fleet;
use Test::More;

my $node   = bench_node('main', bare => 1);
my $fleet  = Idgen::Fleet->new(main => $node);
my $tables = scaled(10_000);

$node->sql(<<~"SQL");
    SET synchronous_commit = off;
    SELECT format('CREATE TABLE t%s (id serial PRIMARY KEY, other int %s)', n,
        CASE WHEN n % 2 = 0 THEN 'REFERENCES t' || n - 1 END)
    FROM generate_series(1, $tables) n \\gexec
    ANALYZE
    SQL
like $fleet->ctl('keys'), qr/public[.]t$tables[.]id /, 'the last key is listed';
figure("idgenctl keys, $tables tables", run_measured($fleet, 'keys')->{seconds}, 's');

done_testing;
