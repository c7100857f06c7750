# A node that loses a shard issues no id past the horizon that is read just afterwards.
use strict;
use warnings;

use Idgen::Node;
use Test::More;

my %node = (
    a => Idgen::Node->create('a', init => [ allows_streaming => 1 ]),
    b => Idgen::Node->create('b', clock => '-3600'),
);
$node{$_}->sql(<<~"SQL") for keys %node;
    SELECT idgen_add_node('a', ''), idgen_add_node('b', '', 0), idgen_set_local_node('$_');
    SELECT idgen_create_shards(4);
    SQL

# The steps of a move that concern ids. Returns the source's horizon.
sub hand_over {
    my ($shard, $from, $to) = @_;
    my $horizon = $node{$from}->sql("SELECT idgen_assign_shard($shard, '$to') \\gset\nSELECT idgen_horizon()");
    $node{$to}->sql("SELECT idgen_advance_to('$horizon', true), idgen_assign_shard($shard, '$to')");
    return $horizon;
}

# Slow enough to outlast the test, and it takes no lock that would let invalidations in.
sub endless {
    my ($shard) = @_;
    return "SELECT count(next_shard_id($shard)) FROM (SELECT generate_series(1, 20000)) s "
      . 'WHERE pg_sleep(random() / 1e6) IS NOT NULL;';
}

sub is_fenced {
    my ($session, $shard, $horizon, $what) = @_;
    $session->query('SELECT 1');
    like $session->{stderr}, qr/shard $shard belongs to node "b"/, "$what is stopped";
    is $node{a}->sql("SELECT last_time <= '$horizon' FROM idgen_status WHERE shard = $shard"), 't',
      'before it passes the horizon';
    return;
}

my $running = $node{a}->session;
$node{a}->send_to($running, endless(0));
$node{a}->wait_until('SELECT count(*) = 1 FROM idgen_status WHERE shard = 0');
is_fenced($running, 0, hand_over(0, 'a', 'b'), 'a running statement');

my $open = $node{a}->session;
$open->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT next_shard_id(1), shard_node(1)');
my $horizon = hand_over(1, 'a', 'b');
$open->query(endless(1));
is_fenced($open, 1, $horizon, 'a transaction with an older snapshot');

my %session = map { $_ => $node{$_}->session } keys %node;
my $last    = $session{a}->query_safe('SELECT next_shard_id(2)');
for my $move ([qw(a b)], [qw(b a)], [qw(a b)], [qw(b a)]) {
    my ($from, $to) = @{$move};
    hand_over(2, $from, $to);
    my $id = $session{$to}->query_safe('SELECT max(id) FROM next_shard_ids(2, 3000) id');
    cmp_ok $id, '>', $last, "ids rise from $from to $to";
    $last = $id;
    is $session{$from}->query_safe('SELECT shard_node(2)'), $to, "$from knows the owner";
    $session{$from}->query('SELECT next_shard_id(2)');
    like $session{$from}{stderr}, qr/belongs to node "$to"/, 'and refuses';
    $session{$from}{stderr} = q{};
}
$_->quit for $running, $open, values %session;

# A new session reads single rows of the map at first, and the whole of it later.
my (undef, $issued, $refused) =
  $node{a}->psql('postgres', join(q{}, map { "SELECT id_shard(next_shard_id($_));\n" } (0 .. 4) x 5), on_error_stop => 0);
is $issued, join("\n", (2, 3) x 5), 'either way, it issues for its own shards';
is_deeply [ $refused =~ /shard (\d belongs to .*)/g ],
  [ ('0 belongs to node "b"', '1 belongs to node "b"', '4 belongs to no node') x 5 ], 'and refuses the others';

# An empty table is not even opened, so its file must be looked for in the right place.
$node{a}->sql(<<~'SQL');
    SET allow_in_place_tablespaces = on;
    CREATE TABLESPACE elsewhere LOCATION '';
    ALTER TABLE idgen_private.identity SET TABLESPACE elsewhere;
    SQL
is $node{a}->sql('SELECT id_shard(next_shard_id(3))'), 3, 'the name is found in another tablespace';
$node{a}->sql("ALTER TABLE idgen_private.identity SET TABLESPACE pg_default;\nDROP TABLESPACE elsewhere");

# A copy has the map, but not the name.
$node{a}->sql('CREATE DATABASE copied TEMPLATE postgres; CREATE DATABASE restored', db => 'template1');
my $dump = $node{a}->basedir . '/dump';
$node{a}->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'dump');
$node{a}->command_ok([ 'pg_restore', '--jobs=2', '-d', 'restored', $dump ], 'restore');
for my $db (qw(copied restored)) {
    is $node{a}->sql('SELECT shard_node(1), shard_node(3), idgen_local_node()', db => $db), 'b|a|',
      "the $db database has the map";
    like $node{a}->error('SELECT next_shard_id(3)', db => $db), qr/55000.*has no node name/s,
      'and issues nothing';
    is $node{a}->sql(q{SELECT idgen_set_local_node('a'), id_shard(next_shard_id(3))}, db => $db), '|3',
      'until it is named';
}

$node{a}->backup('base');
my $standby = Idgen::Node->new('standby');
$standby->init_from_backup($node{a}, 'base', has_streaming => 1);
$standby->start;
my $reader = $standby->session;
is $reader->query_safe('SELECT shard_node(3)'), 'a', 'a standby reads the map';
hand_over(3, 'a', 'b');
$node{a}->wait_for_catchup($standby);
is $reader->query_safe('SELECT shard_node(3)'), 'b', 'and follows it';
$reader->quit;

done_testing;
