# No command that changes who owns a shard stops inserts that worked before it.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet  = Idgen::Fleet->new(server => { conf => 'idgen.node_shard = 2' });
my $server = $fleet->node('server');
$server->create_database($_) for qw(one two other lower solo);

sub at { my ($db) = @_; return $fleet->conninfo('server', $db) }
sub in { my ($db, $sql) = @_; return $server->sql($sql, db => $db) }
sub add { my ($db, @options) = @_; return ('add-node', $db, at($db), @options) }
sub owners { return in('two', 'SELECT string_agg(node, $$ $$ ORDER BY shard) FROM idgen_shards') }

sub init {
    my ($count, $text) = @_;
    $text //= 'CREATE TABLE photos (id bigint DEFAULT next_shard_id(:shard))';
    return ('init', '--shards', $count, '--file', $fleet->file('schema.sql', $text));
}

sub inserts_work {
    my ($when) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return is in('one', 'INSERT INTO users DEFAULT VALUES RETURNING id_shard(id), id_shard(a), id_shard(b), id_shard(c)')
      . $fleet->findings, '7|2|6|7', "inserts work $when";
}

in('one', <<~'SQL');
    CREATE DOMAIN token AS bigint DEFAULT next_shard_id(layout => 'instagram', shard => 6);
    CREATE TABLE users (id serial PRIMARY KEY, a bigint DEFAULT next_node_id(), b token, c bigint);
    SELECT idgen_convert_column('users', 'id', shard => 7);
    CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        NEW.c := NEXT_SHARD_ID( 7 ); -- was next_shard_id(99)
        RETURN NEW;
    END $$;
    CREATE TRIGGER fill BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION fill();
    CREATE FUNCTION unused() RETURNS bigint RETURN next_shard_id(98);
    CREATE TABLE computed (id bigint DEFAULT next_shard_id(pg_backend_pid() % 4));
    SQL
$fleet->enter(at('one'));

note 'add-node';
$fleet->ends([ add('one') ], 3, qr/inserts would stop.*public.computed computes its shard/s, 'a computed shard');
in('one', 'DROP TABLE computed');
$fleet->ends([ add('one', '-n') ], 0, qr/would add.*keeping shards 2, 6-7 /, 'the dry run finds every use');
$fleet->ctl(add('one'));
$fleet->ctl(add('two'));
inserts_work('on a node');

in('other', 'CREATE FUNCTION new_id() RETURNS bigint RETURN next_shard_id(7); CREATE TABLE t (id bigint DEFAULT new_id())');
$fleet->ends([ add('other') ], 3, qr/public.t uses shard 7, which belongs to node "one"/, 'a shard that is taken');

in($_, 'DELETE FROM idgen_shards') for qw(one two);
is $fleet->findings, 'stopped-inserts', 'check finds what 1.0.0 left';
$fleet->ctl(add('one'));
inserts_work('after add-node again');

note 'init';
my $kept = owners();
$fleet->ends([ init(7) ], 3, qr/keeps shard 7, and the last of 7 shards would be 6/, 'too few shards');
$fleet->ends([ init(10_000), @{$_} ], 3, qr/"default" ends at shard 8191/, "too many shards @{$_}")
  for [], ['-n'];
$fleet->ends([ init(65, q{CREATE TABLE t (id bigint DEFAULT next_shard_id(:shard, 'js53'))}) ],
    3, qr/"js53" ends at shard 63/, '... for a narrower layout');
$fleet->ends([ init(8193, 'SELECT next_shard_id(:shard)') ], 3, qr/8192 is out of range/, '... for a call');
$fleet->ends([ init(64, q{CREATE TABLE t (id bigint DEFAULT next_shard_id(:shard, 'js53'))}), '-n' ],
    0, qr/would apply/, 'a layout can be filled');
$fleet->ends([ init(10_000, q{CREATE TABLE t (id bigint DEFAULT next_shard_id(:shard, 'sonyflake')); SELECT 1 / (:shard - 7)}), '-n' ],
    3, qr/shard 7 on.*division/s, 'a wider one has room, so a dry run goes on to the other shards');
$fleet->ends([ init(8, 'CREATE EXTENSION postgres_fdw') ], 3, qr/schema of shard 0/, 'an extension with no schema');
is owners(), $kept, 'none of these made a map';

# What a run leaves that is killed between the nodes' maps.
in('one', q{INSERT INTO idgen_shards VALUES (0, 'one'), (1, 'two'), (3, 'two'), (4, 'two'), (5, 'two')});
$fleet->ends([ init(9) ], 3, qr/has 8 shards, not 9/, 'a whole map on one node fixes the count');
$fleet->ctl(init(8));
is owners(), 'one two one two two two one one', '... and a second run copies it';
in($_, <<~'SQL') for qw(one two);
    SELECT format('DROP SCHEMA %I CASCADE', nspname) FROM pg_namespace WHERE nspname ~ '^shard_' \gexec
    DELETE FROM idgen_migrations;
    DELETE FROM idgen_shards WHERE shard NOT IN (2, 6, 7);
    SQL

$fleet->ctl(init(8));
is owners(), 'one two one two two two one one', 'kept shards stay, and count towards the share';
inserts_work('after init');

in('other', 'CREATE OR REPLACE FUNCTION new_id() RETURNS bigint RETURN next_shard_id(8)');
$fleet->ends([ add('other') ], 3, qr/shard 8, which cannot be added/, 'the map takes no more shards');
is in('other', 'INSERT INTO t DEFAULT VALUES RETURNING id_shard(id)'), 8, '... and that database is as it was';

my $narrow = q{ALTER TABLE photos ADD b bigint, ALTER b SET DEFAULT next_shard_id(:shard, 'default shard_bits=0')};
$fleet->ends([ 'migrate', '--file', $fleet->file('narrow.sql', "SELECT :shard = 2 AS it \\gset\n\\if :it\n$narrow;\n\\endif\n") ],
    1, qr/shard 2.*photos could never make an id/s, 'migrate refuses a narrow layout too');
$fleet->ctl('migrate', '--edited', '--file', $fleet->file('narrow.sql', 'SELECT'));
in('one', q{CREATE TABLE shard_0002.t (id bigint DEFAULT next_shard_id(2, 'mastodon'))});
$fleet->ends(['check'], 4, qr/"mastodon", which has no room for shard 2/, '... and check finds one');
in('one', 'DROP TABLE shard_0002.t');

note 'move and rebalance';
$fleet->ends([qw(move 7 two -n)], 3, qr/column id of table public.users uses this shard.*trigger fill/s, 'a DEFAULT and a trigger');
$fleet->ends([qw(move 6 two)], 3, qr/type public.token uses this shard/, 'a domain');
$fleet->ends([qw(move 2 two)], 3, qr/column a of table/, 'next_node_id');
for my $call ('next_shard_id(7)', 'next_node_id()') {
    in('one', "CREATE TABLE shard_0000.t (id bigint DEFAULT $call)");
    $fleet->ends([qw(move 0 two)], 3, qr/shard_0000.t would take ids from a shard that node "two" does not own/, "$call in the shard");
    in('one', 'DROP TABLE shard_0000.t');
}
$fleet->ctl(add('two', '--weight', 1.7));
is join(q{ }, map { $_->{shard} } @{ $fleet->json('plan')->{moves} }), 0, 'plan picks another shard';
$fleet->ctl(add('one', '--weight', 0));
$fleet->ends(['rebalance'], 1, qr/shard 0: moved.*cannot move shard 2/s, 'a drain moves all that it can');
inserts_work('after all that');

note "The manual's ways around a refusal";
$fleet->enter(at('lower'));
in('lower', 'CREATE TABLE t (id bigint DEFAULT next_shard_id(5))');
$fleet->ctl(add('lower'));
in('lower', q{SELECT idgen_assign_shard(0, 'lower'); ALTER TABLE t ALTER id SET DEFAULT next_shard_id(0);
              DELETE FROM idgen_shards WHERE shard = 5});
$fleet->ends([ init(2) ], 0, qr/to 2 shards/, 'a lower shard');

$fleet->enter(at('solo'));
in('solo', q{CREATE TABLE t (id bigint DEFAULT next_shard_id(pg_backend_pid() % 2));
             SELECT idgen_add_node('solo', ''), idgen_set_local_node('solo'), idgen_create_shards(2)});
in('solo', 'UPDATE idgen_nodes SET conninfo = $$' . at('solo') . '$$');
$server->sql('CREATE DATABASE spare');
$fleet->ctl(add('spare', '--weight', 0));
$fleet->ctl(init(2));
$fleet->ends([qw(move 1 spare -n)], 0, qr/warning: .*public.t on node "solo" computes its shard/, 'a computed shard');

done_testing;
