# Where next_node_id() gets its number, on a server without Citus.
use strict;
use warnings;

use Idgen::Node;
use Test::More;

my $node = Idgen::Node->create('main', init => [ allows_streaming => 1 ]);
my $draw = 'SELECT id_shard(next_node_id())';

# The steps of the error's hint. It returns when the server has read the new value.
sub set_number {
    my ($number) = @_;
    $node->sql("LOAD 'idgen'; ALTER SYSTEM SET idgen.node_shard = $number; SELECT pg_reload_conf()");
    return $node->wait_until("SELECT coalesce(idgen_node_shard(), -1) = $number");
}

# What a query gives after each attempt to pick another number before the library has loaded.
sub after_each_attempt {
    my ($query) = @_;
    my @results = $node->sql("SET idgen.node_shard = 9; $query");
    for my $scope ('ROLE CURRENT_USER', 'DATABASE postgres') {
        $node->sql("ALTER $scope SET idgen.node_shard = 9");
        push @results, $node->sql($query);
        $node->sql("ALTER $scope RESET ALL");
    }
    local $ENV{PGOPTIONS} = '-c idgen.node_shard=9';
    return join q{ }, @results, $node->sql($query);
}

my $session = $node->session;
like $node->error_in($session, $draw), qr/has no shard number/, 'there is no default';
is after_each_attempt('SELECT idgen_node_shard() IS NULL'), 't t t t',
  'SET, ALTER ROLE, ALTER DATABASE and PGOPTIONS give no number';

set_number(0);
is $node->sql('SELECT idgen_node_shard(), count(*) FROM idgen_status'), '0|0', 'it is known before any id';
is $session->query_safe($draw), 0, 'a session that had no number takes the new one';
set_number(70);
is $session->query_safe($draw), 70,            'and follows a change';
is after_each_attempt($draw),   '70 70 70 70', 'the same four attempts do not displace it';
is $node->sql('SELECT shard, node_shard FROM idgen_status'), "0|70\n70|70", 'the status view shows it';

is $node->sql(<<~'SQL'), 't|t', 'next_node_id and next_shard_id share the shard';
    CREATE TEMP TABLE ids AS
        SELECT n, next_node_id() a, next_shard_id(70) b, last_shard_id() c FROM generate_series(1, 5000) n;
    SELECT bool_and(a < b AND b = c), bool_and(a > before)
    FROM (SELECT *, lag(b, 1, 0::bigint) OVER (ORDER BY n) before FROM ids) s
    SQL
is $node->sql(q{SELECT id_shard(next_node_id('sonyflake'), 'sonyflake')}), 70, 'it takes a layout';
like $node->error("$draw; SELECT next_node_id('js53')"),
  qr/22003: this server's shard number 70 is out of range for layout "js53".*0 to 63/s,
  'and refuses one that is too small';

is $node->sql(<<~'SQL'), "next_node_id('twitter'::id_layout)\n70", 'a conversion with no shard uses it';
    CREATE TABLE orders (id serial PRIMARY KEY);
    SELECT FROM idgen_convert_column('orders', 'id', layout => 'twitter');
    SELECT column_default FROM information_schema.columns WHERE table_name = 'orders';
    INSERT INTO orders DEFAULT VALUES RETURNING id_shard(id, 'twitter');
    SQL

my @mapped = $node->create_database('mapped');
$node->sql(<<~'SQL', @mapped);
    SELECT idgen_add_node('a', ''), idgen_add_node('b', ''), idgen_set_local_node('a');
    SELECT idgen_assign_shard(70, 'b');
    SQL
like $node->error($draw, @mapped), qr/shard 70 belongs to node "b"/, 'the map applies';

my $standby = $node->create_standby('standby');
is $standby->sql('SELECT idgen_node_shard(), count(*) FROM idgen_status'), '70|0',
  'a standby inherits the number';
like $standby->error($draw), qr/25006: cannot execute next_node_id\(\)/, 'but issues nothing';

set_number(-1);
like $node->error_in($session, $draw), qr/has no shard number/, 'the number can be taken away';
$session->quit;

done_testing;
