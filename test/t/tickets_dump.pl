# Counters and pools get through a dump and a restore, made by a database's owner.
use strict;
use warnings;

use Idgen::Node;
use Test::More;

my $node = Idgen::Node->create('main', bare => 1);
$node->sql('CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN; CREATE ROLE stranger LOGIN');
$node->sql("CREATE DATABASE $_ OWNER owner") for qw(live copy);
my %live = (db => 'live', user => 'owner');
my %copy = (db => 'copy', user => 'owner');

$node->sql(<<~'SQL', %live);
    CREATE EXTENSION idgen;
    SELECT idgen_create_counter('orders', 2, 2), idgen_create_counter(E'un\tused \\''', 7);
    UPDATE idgen_counters SET usable_by = 'app';
    SELECT idgen_create_worker_pool('web', 8, 9, 'app');
    SELECT idgen_add_node('n', ''), idgen_create_shards(4), idgen_set_local_node('n');
    SQL
my $take  = q{BEGIN; SELECT max(next_ticket('orders')) FROM generate_series(1, 1000); ROLLBACK};
my $seen  = $node->sql($take, %live);
my $token = $node->sql(q{SELECT token FROM idgen_claim_worker('web', '1 h')}, %live);

my $dump = $node->basedir . '/dump';
$node->command_ok([ qw(pg_dump -U app -Fc -f), $dump, 'live' ], 'a role that may use the counters can dump');
$node->command_fails_like([ qw(pg_dump -U stranger -f), "$dump.part", 'live' ],
    qr/permission denied for counter/, 'another gets an error, and not counters without their values');
$node->command_ok([ qw(pg_restore -U owner --jobs=2 -d copy), $dump ], 'the owner can restore');

my $state = 'SELECT * FROM idgen_counter_status ORDER BY name; TABLE idgen_worker_pools; '
  . 'SELECT * FROM idgen_worker_status ORDER BY worker';
is $node->sql($state, %copy), $node->sql($state, %live), 'the copy has the counters, pools and windows';
cmp_ok $node->sql(q{SELECT next_ticket('orders')}, %copy, user => 'app'), '>', $seen, 'tickets go on';
is $node->sql("SELECT idgen_renew_worker('$token', '2 h') > now() + '1 h'", %copy, user => 'app'), 't',
  'and so do leases';
like $node->error('SELECT next_shard_id(8)', %copy), qr/belongs to worker pool/, 'the pool keeps its numbers';
like $node->error(q{SELECT idgen_claim_worker('web', '1 h')}, %copy), qr/has no node name/,
  'and lends none while the original may be doing so';

# Shared memory is gone before and after, so only what is on disk can count.
$seen = $node->sql(q{SELECT last FROM next_ticket_batch('orders', 1000000)}, %live);
$node->restart;
my @load = qw(pg_restore --data-only --table=idgen_restored_counters --disable-triggers -d);
$node->command_ok([ @load, 'live', $dump ], 'the dump, now old, loads into the database in use');
$node->restart('immediate');
cmp_ok $node->sql($take, %live), '>', $seen, 'and lowers nothing';

# Whereas a newer one raises the counter, also for a session that is using it.
my $session = $node->session(%copy);
$session->query_safe($take);
$node->command_ok([ qw(pg_dump -Fc -f), $dump, 'live' ], 'a newer dump');
$node->command_ok([ @load, 'copy', $dump ], 'loads too');
cmp_ok $session->query_safe(q{SELECT next_ticket('orders')}), '>', $seen, 'and is obeyed at once';

$node->sql('DROP EXTENSION idgen; CREATE EXTENSION idgen', %copy);
$session->query(q{SELECT next_ticket('orders')});
like $session->{stderr}, qr/counter "orders" does not exist/, 'counters go with the extension';
is $node->sql(q{SELECT count(*) FROM pg_sequences WHERE sequencename ~ '^counter_'}, %copy), 0,
  'and leave nothing';
$session->quit;

is $node->sql('SELECT count(reserved_to) FROM idgen_counter_status', %live, user => 'stranger'), 0,
  'a role without grants cannot see how far counters have got';
is $node->sql('GRANT pg_monitor TO stranger; SET ROLE stranger; SELECT count(reserved_to) FROM idgen_counter_status',
    db => 'live'), 1, 'unless it is in pg_monitor';

subtest 'pg_restore --clean of an older dump, straight after a restart' => sub {
    my $claim = q{FROM idgen_claim_worker('web', '2 h')};
    $seen = $node->sql(q{SELECT last FROM next_ticket_batch('orders', 1000000)}, %live);
    my $window = $node->sql("SELECT expires_at $claim", %live);
    $node->sql('BEGIN; DROP EXTENSION idgen; CREATE EXTENSION idgen; ROLLBACK', %live);
    $node->restart;
    $node->command_ok([ qw(pg_restore -U owner --clean -d live), $dump ], 'runs');
    is $node->sql('SELECT count(*) FROM idgen_restored_counters', %live), 0, 'and leaves no value in view';
    $node->restart('immediate');
    cmp_ok $node->sql(q{SELECT next_ticket('orders')}, %live), '>', $seen, 'tickets go on';
    is $node->sql("SELECT FROM idgen_set_local_node('n'); SELECT not_before > '$window' $claim", %live), 't',
      'and so do windows';
    is $node->sql(<<~'SQL', %live), '|1', 'a counter that is made anew starts anew';
        DROP EXTENSION idgen; CREATE EXTENSION idgen;
        SELECT idgen_create_counter('orders'), next_ticket('orders')
        SQL
};

done_testing;
