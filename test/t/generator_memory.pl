# Shared memory stays bounded, however many databases come and go, and can be had when it is short.
use strict;
use warnings;

use Idgen::Node;
use List::Util qw(sum);
use PostgreSQL::Test::Utils qw(run_command system_or_bail);
use Test::More;

# With this type each dynamic segment is a file, which can be measured from outside.
my $node = Idgen::Node->create('main', conf => <<~'CONF');
    dynamic_shared_memory_type = mmap
    shared_buffers = 2MB
    autovacuum = off
    CONF

sub segment_bytes { return sum map { -s } glob $node->data_dir . '/pg_dynshmem/*' }

# Most of the time goes into copying the template, so it is made small. The last connection leaves
# a relation cache file, which spares each copy from building one.
my @template = $node->create_database('small');
$node->sql(<<~'SQL', @template);
    DROP SCHEMA information_schema CASCADE;
    DELETE FROM pg_description;
    DELETE FROM pg_rewrite;
    DELETE FROM pg_statistic;
    VACUUM FULL;
    \connect
    SQL
my $strategy = $node->pg_version >= 15 ? 'STRATEGY file_copy' : q{};

# Each takes 64 kB of slots. They go in twenties, since DROP DATABASE naps if a backend has only
# just left.
my @names  = map { "brief$_" } 1 .. 20;
my $use    = 'SELECT count(next_shard_id(64 * n)) FROM generate_series(1, 16) n;';
my $twenty = join "\n",
  (map { "CREATE DATABASE $_ TEMPLATE small $strategy;" } @names),
  (map { ("\\connect $_", $use) } @names),
  '\connect postgres', (map { "DROP DATABASE $_;" } @names), q{};

my $session = $node->session;
my $id      = $session->query_safe('SELECT next_shard_id(5)');

$node->sql($twenty);
my $before = segment_bytes();
is sum(split /\n/, $node->sql($twenty x 5)), 1600, 'a hundred databases issue ids';
cmp_ok segment_bytes() - $before, '<=', 2**21, 'and leave nothing in shared memory';

is $session->query_safe('SELECT last_id FROM idgen_status'), $id, 'one that stays keeps its state';
$session->quit;

# A lock table that overflows takes the spare memory in pieces of some kilobytes, and whether any
# is left over depends on the server's settings. Loading this library leaves none on any server.
my $glutton = $node->basedir . '/glutton.so';
my ($headers) = run_command([ $ENV{PG_CONFIG}, '--includedir-server', '--includedir' ]);
system_or_bail(qw(cc -shared -fPIC test/t/generator_glutton.c), (map { "-I$_" } split /\n/, $headers), '-o', $glutton);
my $starved = "LOAD '$glutton'; SELECT id_shard(next_shard_id(5))";

$node->restart;
if ($node->pg_version < 17) {
    like $node->error($starved), qr/53200: not enough shared.*HINT: .*shared_preload_libraries/s,
      'with no spare memory, the error names the remedy';
}
else {
    is $node->sql($starved), 5, 'no spare memory is needed';
}

$node->append_conf('postgresql.conf', 'shared_preload_libraries = idgen');
$node->restart;
is $node->sql($starved), 5, 'preloaded, idgen issues ids with no spare memory';

$session = $node->session;
$node->kill_backend($session->query_safe('SELECT pg_backend_pid()'));
$session->{run}->kill_kill;
is $node->sql($starved), 5, 'and after a crash';

done_testing;
