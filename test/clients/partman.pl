# docs/examples/partman.sql, through ten days of a server's clock.
use strict;
use warnings;

use Idgen::Node;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = Idgen::Node->create('main', clock => '@2030-03-01 12:00:00', conf => q{timezone = 'UTC'});
$node->sql(slurp_file('docs/examples/partman.sql'));

for my $day ('01' .. '10') {
    $node->set_clock("\@2030-03-$day 12:00:00");
    is $node->sql(<<~'SQL'), "2030-03-$day 00:00:00+00", "day $day has a partition, from midnight";
        INSERT INTO readings (value) VALUES (1)
        RETURNING id_time(substring(tableoid::regclass::text FROM '\d+$')::bigint)
        SQL
    $node->sql('SELECT partman.run_maintenance()');
}

is $node->sql(q{SELECT string_agg(to_char(id_time(id), 'DD'), ' ' ORDER BY id) FROM readings}),
  '07 08 09 10', 'retention keeps three days before the newest';
my $plan = $node->sql(q{EXPLAIN SELECT * FROM readings WHERE id_between(id, '2030-03-08', '2030-03-09')});
is scalar(() = $plan =~ / on readings_(?:default|p\d+) /g), 1, q{a day's query reads one partition};

done_testing;
