# A ticket that was returned never comes back.
use strict;
use warnings;

use Idgen::Node;
use IPC::Run ();
use Test::More;

# The WAL writer must not save a reservation that was not flushed.
my $node = Idgen::Node->create('odd', init => [ allows_streaming => 1 ], conf => <<~'CONF');
    wal_writer_delay = 10s
    lock_timeout = 60s
    CONF
$node->sql(<<~'SQL');
    SELECT idgen_create_counter('busy', 5, 3), idgen_create_counter('slow');
    CREATE UNLOGGED TABLE taken (first bigint, last bigint, turn bigint);
    CREATE SEQUENCE turn;
    SQL

# Other counters come and go meanwhile. Within the advisory lock the order of calls is known.
$node->pgbench(
    '--no-vacuum --client=8 --jobs=2 --transactions=20',
    0, [qr{processed: 160/160}], [qr/^$/],
    'eight clients finish',
    {   client => <<~'SQL' });
        INSERT INTO taken SELECT t, t FROM (SELECT next_ticket('busy') FROM generate_series(1, 1000)) s (t);
        INSERT INTO taken SELECT first, last FROM next_ticket_batch('busy', 500);
        SELECT idgen_create_counter(:client_id::text);
        SELECT 1 / (max(next_ticket(:client_id::text)) = 20)::int FROM generate_series(1, 20);
        SELECT idgen_drop_counter(:client_id::text);
        BEGIN;
        SELECT pg_advisory_xact_lock(1);
        INSERT INTO taken SELECT t, t, nextval('turn') FROM next_ticket('busy') t;
        COMMIT;
        SQL
is $node->sql(<<~'SQL'), '160320|0', 'their tickets have no repeat and no gap';
    SELECT count(*), count(*) FILTER (WHERE first <> before + 3)
    FROM (SELECT first, lag(last, 1, 2::bigint) OVER (ORDER BY first) AS before FROM taken) s
    SQL
is $node->sql(<<~'SQL'), 0, 'and rise from one session to another';
    SELECT count(*) FILTER (WHERE first <= before)
    FROM (SELECT first, lag(first) OVER (ORDER BY turn) AS before FROM taken WHERE turn > 0) s
    SQL

is $node->sql(q{SELECT next_ticket('slow')}), 1, 'a counter starts';
$node->restart('immediate');
is $node->sql(q{SELECT next_ticket('slow')}), 2, 'and if slow, has no gap after a crash';

$node->sql(<<~'SQL');
    SET synchronous_commit = off;
    BEGIN;
    SELECT idgen_create_counter('lazy');
    SELECT max(next_ticket('lazy')) FROM generate_series(1, 100);
    COMMIT;
    SQL
is $node->sql(q{SELECT next_ticket('lazy')}), 101, 'others issue from what its creator reserved';
$node->restart('immediate');
is $node->sql(q{SELECT reserved_to >= 101 FROM idgen_counter_status WHERE name = 'lazy'}), 't',
  'which a crash keeps, though the creator had synchronous_commit off';

$node->sql(q{SELECT idgen_create_counter('newer')});
my $open = $node->session;
$open->query_safe(q{BEGIN; SELECT idgen_create_counter('new'), next_ticket('new')});
my $seen = $open->query_safe(q{SELECT last FROM next_ticket_batch('busy', 1000000)});
is $node->sql(q{SELECT next_ticket('busy')}), $seen + 3,
  'an open transaction holds up no one';
$open->query_safe(q{SELECT next_ticket('new')});
$node->sql(q{SELECT next_ticket('newer')});
is $open->query_safe(q{SELECT next_ticket('new')}), 3, 'nor is its own new counter taken for a dropped one';

# Shared memory is reused: the slot that the session knew passes to another counter, and so what
# was left of its reservation is skipped.
$open->query_safe(q{COMMIT; SELECT max(next_ticket('newer')) FROM generate_series(1, 100)});
$node->sql(<<~'SQL');
    BEGIN;
    SELECT idgen_drop_counter('newer'), idgen_create_counter('brief');
    SELECT max(next_ticket('brief')) FROM generate_series(1, 5);
    ROLLBACK;
    SQL
cmp_ok $open->query_safe(q{SELECT next_ticket('newer')}), '>', 102, 'a drop that rolls back repeats nothing';

my $pid = $open->query_safe('SELECT pg_backend_pid()');
$seen = $open->query_safe(q{BEGIN; SELECT last FROM next_ticket_batch('busy', 1000000)});
$node->kill_backend($pid);
cmp_ok $node->sql(q{SELECT next_ticket('busy')}), '>', $seen, 'nor does kill -9 before a commit';

# Flickr's pair. The client asks for either server, as libpq lets it.
my $even = Idgen::Node->create('even');
$node->sql(q{SELECT idgen_create_counter('photos', 1, 2)});
$even->sql(q{SELECT idgen_create_counter('photos', 2, 2)});
my @tickets;

sub take_from {
    my @servers = @_;
    my $conninfo = sprintf 'dbname=postgres host=%s port=%s', join(q{,}, map { $_->host } @servers),
      join q{,}, map { $_->port } @servers;
    my $query = q{BEGIN; SELECT next_ticket('photos') FROM generate_series(1, 1000)};
    IPC::Run::run([ 'psql', '-XAtq', '-d', $conninfo ], \$query, \my $out);
    return push @tickets, split /\n/, $out;
}
take_from($node, $even);
take_from($even, $node);
$even->stop('immediate');
take_from($even, $node);
$even->start;
take_from($even, $node);
my %distinct = map { $_ => 1 } @tickets;
is scalar(keys %distinct), 4000, 'a pair never meets, though one of them crashes';
is join(q{}, map { $tickets[ $_ * 1000 ] % 2 } 0 .. 3), '1010', 'and the other stands in';

# A failover.
$node->backup('base');
my $standby = Idgen::Node->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
$seen = $node->sql(<<~'SQL');
    CREATE TABLE kept AS SELECT next_ticket('slow') AS ticket FROM generate_series(1, 5000);
    SELECT max(ticket) FROM kept;
    SQL
$node->wait_for_catchup($standby);
like $standby->error(q{SELECT next_ticket('slow')}), qr/25006.*during recovery/, 'a standby issues nothing';
is $standby->sql(qq{SELECT reserved_to >= $seen FROM idgen_counter_status WHERE name = 'slow'}), 't',
  'but shows the status';
$standby->promote;
cmp_ok $standby->sql(q{SELECT next_ticket('slow')}), '>', $seen, 'and goes on after the rows that reached it';

done_testing;
