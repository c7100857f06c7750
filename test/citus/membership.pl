# A server's number as it comes to Citus, joins a cluster, and loses its metadata.
use strict;
use warnings;

use Idgen::Citus qw(add_worker citus_server);
use Test::More;

# The worker's setting is the coordinator's number, which is the dangerous case.
my $coordinator = citus_server('coordinator', 'idgen.node_shard = 7');
my $worker      = citus_server('worker',      'idgen.node_shard = 0');
my $draw        = 'SELECT id_shard(next_node_id())';
my $address     = sprintf q{'%s', %d}, $worker->host, $worker->port;

# These sessions stay open throughout.
$_->sql('CREATE EXTENSION idgen') for $coordinator, $worker;
my @sessions = map { $_->session } $coordinator, $worker;
sub numbers { return join q{ }, map { $_->query_safe($draw) } @sessions }

is numbers(), '7 0', 'before CREATE EXTENSION citus, the setting counts';
$_->sql('CREATE EXTENSION citus') for $coordinator, $worker;
is numbers(), '7 0', 'and after it, while there is no cluster';
$sessions[1]->query_safe('SELECT next_shard_id(5)');

$sessions[1]->query_safe('SELECT pg_advisory_lock(1)');
my $running = $worker->blocked_session("$draw, pg_advisory_lock(1), id_shard(next_node_id())", 'advisory');

$coordinator->sql(sprintf q{SELECT citus_set_coordinator_host('%s')}, $coordinator->host);
is numbers(), '0 0', 'a coordinator has number 0';
add_worker($coordinator, $worker);
is numbers(), '0 1', 'a worker has its group id';
like $worker->error_in($sessions[1], 'SELECT next_shard_id(5)'), qr/not this Citus worker's own/,
  'and may no longer use a shard that it used before';
is $worker->sql('SELECT DISTINCT node_shard FROM idgen_status'), 1, 'which the status view shows';

$worker->wait_until('SELECT clock_timestamp() > idgen_horizon()');
$sessions[1]->query_safe('SELECT pg_advisory_unlock(1)');
is $running->query_safe(q{}), '0||1', 'a running statement learns it when its lease runs out';
$running->quit;

is $coordinator->sql(<<~'SQL'), 't', q{the manual's step gives a new worker the coordinator's horizon};
    SELECT success FROM run_command_on_workers(format('SELECT idgen_advance_to(%L)', idgen_horizon()))
    SQL

$coordinator->sql(<<~'SQL');
    CREATE TABLE posts (tenant int, id bigint DEFAULT next_node_id());
    SELECT create_distributed_table('posts', 'tenant');
    INSERT INTO posts VALUES (1);
    SQL
my $pushed  = 'INSERT INTO posts SELECT tenant FROM posts RETURNING id_shard(id)';
my $refusal = qr/has no shard number.*lost its metadata.*start_metadata_sync_to_all_nodes/s;

$coordinator->sql("SELECT stop_metadata_sync_to_node($address)");
is $worker->sql('SELECT groupid, (SELECT count(*) FROM pg_dist_node) FROM pg_dist_local_group'), '0|0',
  'a worker without metadata looks like a lone server';
like $coordinator->error($pushed), $refusal, q{but it refuses the coordinator's statements};
like $worker->error('INSERT INTO posts VALUES (1)'), qr/42P01/, 'and its own clients see no distributed table';
like $coordinator->error(q{SELECT idgen_convert_column('posts', 'id')}), qr/has no metadata/,
  'a conversion names it as an obstacle';

# As pg_upgrade and citus_finish_pg_upgrade() do.
$worker->sql('TRUNCATE pg_dist_local_group');
like $worker->error($draw), $refusal, 'there is no number in the middle of an upgrade';
$worker->sql('INSERT INTO pg_dist_local_group VALUES (0)');
like $coordinator->error($pushed), $refusal, q{after it, the coordinator's statements are still refused};

$coordinator->sql('SELECT start_metadata_sync_to_all_nodes()');
is $coordinator->sql($pushed), 1,     'the hint mends it';
is numbers(),                  '0 1', 'in open sessions too';
$_->quit for @sessions;

$worker->append_conf('postgresql.conf', 'idgen.node_shard = -1');
$worker->restart;
my @lone = $worker->create_database('lone');
$worker->sql('CREATE EXTENSION citus', @lone);
like $worker->error($draw, @lone), qr/55000: .*no cluster here.*citus_set_coordinator_host/s,
  'with neither a cluster nor a setting, there is no number';
is $worker->sql(<<~"SQL", @lone), "\n0", 'until the first table is distributed';
    CREATE TABLE t (n int);
    SELECT create_distributed_table('t', 'n');
    $draw
    SQL

done_testing;
