# Crashes, with the clock set back.
use strict;
use warnings;

use Idgen::Node;
use Test::More;

my $node = Idgen::Node->create('main', clock => '+0');

my $session = $node->session;
my $pid     = $session->query_safe('SELECT pg_backend_pid()');
my $seen    = $session->query_safe('BEGIN; SELECT max(id) FROM next_shard_ids(5, 500) id');
$node->set_clock('-3600');
$node->kill_backend($pid);
is $node->sql(q{SELECT clock_timestamp() < id_time(} . $seen . q{) - interval '59 min'}), 't',
  'the clock is back';
cmp_ok $node->sql('SELECT next_shard_id(5)'), '>', $seen, 'ids go on after those never committed';

done_testing;
