# Servers with Citus, for the tests in test/citus.
package Idgen::Citus;

use strict;
use warnings;

use Exporter qw(import);
use Idgen::Node;
use Test::More;

our @EXPORT_OK = qw(add_worker align citus_cluster citus_server);

# A server with Citus loaded, and no extension in its database. `conf` is for postgresql.conf.
sub citus_server {
    my ($name, $conf) = @_;
    my $node = Idgen::Node->create($name, bare => 1, init => [ allows_streaming => 'logical' ]);
    $node->sql(q{SELECT name FROM pg_available_extensions WHERE name = 'citus'})
      or BAIL_OUT('this PostgreSQL has no Citus; choose one that has with PG_CONFIG');
    $node->append_conf('postgresql.conf', <<~"CONF" . ($conf // q{}));
        shared_preload_libraries = citus
        citus.enable_statistics_collection = off
        citus.local_hostname = '@{[ $node->host ]}'
        citus.node_conninfo = 'sslmode=disable'
        citus.shard_count = 6
        max_connections = 100
        shared_buffers = 32MB
        CONF
    $node->restart;
    return $node;
}

sub add_worker {
    my ($coordinator, $worker) = @_;
    $worker->sql('CREATE EXTENSION IF NOT EXISTS citus');
    $coordinator->sql(sprintf q{SELECT citus_add_node('%s', %d)}, $worker->host, $worker->port);
    return $worker;
}

# A coordinator and two workers, in the order of their group ids, with idgen. All have the same
# idgen.node_shard, which must count for nothing. The coordinator and one worker preload idgen.
sub citus_cluster {
    my $number  = "idgen.node_shard = 7\n";
    my $preload = "shared_preload_libraries = 'citus, idgen'\n";
    my $coordinator = citus_server('coordinator', $number . $preload);
    my @workers     = (citus_server('worker1', $number), citus_server('worker2', $number . $preload));
    $coordinator->sql('CREATE EXTENSION citus; CREATE EXTENSION idgen');
    $coordinator->sql(sprintf q{SELECT citus_set_coordinator_host('%s')}, $coordinator->host);
    return ($coordinator, map { add_worker($coordinator, $_) } @workers);
}

# Gives the servers one horizon, well ahead of the clock. Their next ids then have the same ticks
# and sequence numbers, so that two servers with one shard are sure to repeat each other.
sub align {
    my (@nodes) = @_;
    my $target = $nodes[0]->sql(q{SELECT greatest(now(), idgen_horizon()) + interval '1 hour'});
    $_->sql("SELECT idgen_advance_to('$target', force => true)") for @nodes;
    return;
}

1;
