# A node's standbys are part of it, and add-node mends what a failover has lost of a move.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my @options = (init => [ allows_streaming => 1, extra => [ '--encoding=UTF8', '--locale=C' ] ]);
my $fleet   = Idgen::Fleet->new(a => {@options}, b => {@options});
$fleet->node($_)->sql('CREATE ROLE keeper LOGIN; CREATE DATABASE app OWNER keeper') for qw(a b);
my @app = (db => 'app', user => 'keeper');

sub at  { my ($name) = @_; return $fleet->conninfo($name, 'app') . ' user=keeper' }
sub sql { my ($name, $sql) = @_; return $fleet->node($name)->sql($sql, @app) }

sub owners {
    my ($shard) = @_;
    return join q{ }, map { sql($_, "SELECT shard_node($shard)") } qw(a b);
}

sub standby_of {
    my ($name, $standby_name, $conf) = @_;
    my $standby = $fleet->node($name)->create_standby($standby_name);
    $standby->append_conf('postgresql.conf', $conf);
    $standby->restart;
    $fleet->node($name)->wait_for_catchup($standby);
    return $standby;
}

sub fail_over {
    my ($name, $standby) = @_;
    $fleet->node($name)->stop('immediate');
    $standby->start;
    $standby->promote;
    $fleet->{node}{$name} = $standby;
    return $fleet->enter(at($name));
}

# Starts an offline move, and stops a standby just before a node's map is changed.
sub move_losing {
    my ($standby, $name, @move) = @_;
    my $node = $fleet->node($name);
    $node->sql(<<~'SQL', db => 'app');
        CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER gate AFTER UPDATE ON idgen_shards INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate();
        SQL
    my $keeper = $node->session(@app);
    $keeper->query_safe('SELECT pg_advisory_lock(1)');
    my $run = $fleet->start('move', @move, qw(--force --offline --skip-rehearsal --lock-timeout 3 --stall-timeout 3));
    $node->wait_until(q{SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted});
    $standby->stop;
    $keeper->quit;
    return $run;
}

$fleet->enter(at('a'));
$fleet->ctl('add-node', $_, at($_)) for qw(a b);
$fleet->ctl('init', '--shards', 4, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE t (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), k bigint NOT NULL, n serial UNIQUE);
    INSERT INTO t (k) SELECT generate_series(1, 100);
    SQL
my $count = 'SELECT count(*) FROM shard_0000.t';

note "An old snapshot on the target's standby";
$fleet->node('b')->sql(q{SELECT pg_create_physical_replication_slot('b2')});
my $standby = standby_of(b => b2 => "primary_slot_name = b2\nmax_standby_streaming_delay = 0\nwal_receiver_status_interval = 1");
my $begin   = 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_snapshot_xmax(pg_current_snapshot())';
my $reader  = $standby->session(@app);
my $xmax    = $reader->query_safe($begin);
$fleet->ctl(qw(move 0 b));
$fleet->node('b')->wait_for_catchup($standby);
is $standby->sql('SELECT count(*) FROM pg_stat_activity WHERE usename = $$keeper$$'), 0, 'without feedback, it is ended rather than shown an empty shard';
is sql(b => "SELECT age(relfrozenxid) < age(xid '$xmax') FROM pg_class WHERE relname = 'idgen_moves'"), 't',
  '... by freezing a row, and not only by the chance that a page is pruned';
is $standby->sql($count, @app), 100, 'a new one gets the rows';
$reader->quit;
$fleet->ctl(qw(move 0 a));

$standby->sql('ALTER SYSTEM SET hot_standby_feedback = on; SELECT pg_reload_conf()');
$reader = $standby->session(@app);
$reader->query_safe($begin);
$fleet->node('b')->wait_until('SELECT xmin IS NOT NULL FROM pg_replication_slots');
my $run = $fleet->start(qw(move 0 b));
like $fleet->await_output($run, qr/older snapshot/), qr/\A(?!.*pausing).*waiting for the standby of slot "b2"/s, 'with feedback, the handover waits for it';
$fleet->node('b')->wait_for_catchup($standby);
like $standby->error_in($reader, 'COPY shard_0000.t TO stdout'), qr/does not exist/, '... and it gets an error, not an empty shard';
$reader->quit;
is(($fleet->finish($run))[0], 0, 'the move then ends');

note "The target's standby stops during the handover";
$run = move_losing($standby, b => qw(1 b));
like join(': ', $fleet->finish($run)), qr/\A5: .*slot "b2" to catch up.*old copy stays on "a"/s, 'the move says that it keeps the old copy';
is owners(1) . sql(a => 'SELECT count(*) FROM shard_0001_retired.t'), 'b b100', '... and does';
$fleet->ends([ qw(move 2 a --lock-timeout 0.1), @{$_} ], 3, qr/slot "b2" to catch up/, "no other move begins (@{$_})") for [], ['-n'];

sql(b => q{SELECT idgen_advance_to(now() + '30 s')});
my $lost_id = sql(b => 'SELECT next_shard_id(1)');
fail_over(b => $standby);
$fleet->ends([ 'add-node', 'b', at('b'), '-n' ], 0, qr/would give shard 1 back/, 'the dry run foresees the next step');
$fleet->ends([ 'add-node', 'b', at('b') ], 0, qr/"a" keeps the shard.*undid/s, 'after a failover, add-node gives the shard back');
is owners(1) . sql(a => 'INSERT INTO shard_0001.t (k) VALUES (0); SELECT count(*) FROM shard_0001.t'), 'a a101', '... with every row';
cmp_ok sql(a => 'SELECT next_shard_id(1)'), '>', $lost_id, '... past the ids of the lost primary';
is $fleet->findings, q{}, '... and all is well';

note "The source's standby stops, and then loses its slot";
$fleet->node('a')->sql(q{SELECT pg_create_physical_replication_slot('a2')});
$standby = standby_of(a => a2 => 'primary_slot_name = a2');
$run     = move_losing($standby, a => qw(1 b));
like join(': ', $fleet->finish($run)), qr/\A5: .*"a" keeps the shard.*slot "a2" to catch up/s, 'there is no handover without it';
$fleet->node('a')->sql(q{SELECT pg_drop_replication_slot('a2')});
$fleet->ctl('move', @{$_}, '--force') for [qw(1 b)], [qw(2 a)];    # a promotion skips ids ahead
sql(b => 'INSERT INTO shard_0001.t (k) VALUES (-1)');
fail_over(a => $standby);
sql(a => 'INSERT INTO shard_0001.t (k) VALUES (-2)');
is owners(1), 'a b', 'after a failover, both nodes claim a shard';

my @add = ('add-node', 'a', at('a'));
$fleet->node('b')->stop;
$fleet->ends(\@add, 4, qr/may still claim a shard/, 'add-node cannot vouch for a node without another');
$fleet->node('b')->start;
my $number = sql(b => 'DELETE FROM idgen_private.handovers WHERE shard = 1 RETURNING number');
$fleet->ends(\@add, 3, qr/each own shard 1, and no move tells/, 'add-node refuses if it cannot tell which is right');
sql(b => "INSERT INTO idgen_private.handovers VALUES (1, $number)");
$fleet->ends([ @add, '-n' ], 0, qr/would take shard 1 from node "a"/, 'otherwise its dry run says which');
is owners(1), 'a b', '... and changes nothing';
$fleet->ends(\@add, 4, qr/"a" had missed the move of shard 1.*no node owns shard 2/s, 'add-node tells of both moves');
is owners(1), 'b b', 'the shard has one owner';
is sql(b => 'SELECT min(k) FROM shard_0001.t') . sql(a => 'SELECT min(k) FROM shard_0001_retired.t'), '-1-2',
  'every row that either took is still there';
like $fleet->node('a')->error('SELECT next_shard_id(1)', @app), qr/55000/, 'the other node issues no id for it';
cmp_ok sql(b => 'SELECT next_shard_id(1)'), '>', sql(a => 'SELECT max(id) FROM shard_0001_retired.t'), '... and none of its ids comes again';
is $fleet->findings, 'kept-copy no-owner', 'check agrees';

done_testing;
