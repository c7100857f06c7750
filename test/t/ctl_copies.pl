# A copy of a node never alters the original fleet, a failover is one command, and detach makes
# copies a fleet of their own.
use strict;
use warnings;

use Idgen::Fleet;
use Idgen::Node;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my @streaming = (init => [ allows_streaming => 1, extra => [ '--encoding=UTF8', '--locale=C' ] ]);
my $fleet     = Idgen::Fleet->new(one => {@streaming}, two => {@streaming});
my ($one, $two) = map { $fleet->node($_) } qw(one two);
my %at = map { $_ => $fleet->conninfo($_) } qw(one two);
$fleet->add($_) for qw(one two);
my @init = ('init', '--shards', 4, '--file',
    $fleet->file('schema.sql', 'CREATE TABLE photos (id bigint DEFAULT next_shard_id(:shard), owner int)'));
$fleet->ctl(@init);
for my $name (qw(two one)) {
    $fleet->enter($at{$name});
    $fleet->ctl(qw(router photos --key owner));
}

sub migration {
    my ($name) = @_;
    return ('migrate', '--file', $fleet->file("$name.sql", "CREATE TABLE $name ()"));
}

# All that a copy might change in the originals.
sub production {
    return join "\n", $fleet->snapshot,
      map { $_->sql('SELECT srvoptions FROM pg_foreign_server ORDER BY srvname; SELECT count(*) FROM photos') }
      $one, $two;
}

sub refuses_all {
    my ($entry, $pattern, $what) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    $fleet->enter($entry);
    $fleet->ends($_, 3, $pattern, "$what: @{$_}[0, -1]" =~ s{ /.*}{}r)
      for [ migration('harm') ], [ migration('harm'), '-n' ], \@init, [qw(move 0 two)], [qw(move --abort 0)],
      ['rebalance'], ['upgrade'], [qw(router photos --key id)], [qw(remove-node two)],
      [ 'add-node', 'two', $at{two}, '--weight', 0 ];
    return;
}

# Copies that were detached take rows and files, and pass the check.
sub works_alone {
    my ($server, $db) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    $fleet->enter($server->connstr($db));
    $fleet->ctl(migration('staged'));
    $fleet->ctl(qw(move 0 two));
    is $server->sql('INSERT INTO photos_in (owner) VALUES (0), (1), (2), (3); SELECT count(*) FROM photos',
        db => $db), 4, 'the copies are a fleet, with a router';
    return is $fleet->findings, q{}, '... and a sound one';
}
my $before = production();

note 'Restored dumps';
for my $name (qw(one two)) {
    $two->sql("CREATE DATABASE dump_$name");
    $at{"dump_$name"} = $two->connstr("dump_$name");
    system_or_bail('pg_dump', '-Fc', '-f', $fleet->file('dump', q{}), $at{$name});
    system_or_bail('pg_restore', '-d', $at{"dump_$name"}, "$fleet->{files}/dump");
}
$fleet->enter($at{dump_one});
$fleet->ends([ migration('harm') ], 3, qr/restored copy.*detach/s, 'the hint leads to detach');
$fleet->ends([ 'add-node', 'one',   $at{dump_one} ], 3, qr/still running/,    'add-node will not name it');
$fleet->ends([ 'add-node', 'stage', $at{dump_one} ], 3, qr/does not know it/, '... under any name');

# What 1.0.0's add-node made of it.
$two->sql(qq{SELECT idgen_set_local_node('one');
             UPDATE idgen_nodes SET conninfo = \$\$$at{dump_one}\$\$ WHERE name = 'one'}, db => 'dump_one');
refuses_all($at{dump_one}, qr/two databases answer as node "one"/, 'a copy with its own address');
$fleet->ends([ 'add-node', 'one', $at{dump_one} ], 3, qr/still running/, '... nor can it tell the others');
like $fleet->findings, qr/\bcopy\b/, '... check finds it';

my @dumps = ('detach', one => $at{dump_one}, two => $at{dump_two});
$fleet->ends(\@dumps, 3, qr/is node "one" itself/, 'detach takes it for an original');
$two->sql('SELECT idgen_set_local_node(NULL)', db => 'dump_one');
$fleet->ends([ @dumps[ 0 .. 3 ] ], 2, qr/needs a CONNINFO/,        'detach: half a pair');
$fleet->ends([ @dumps[ 0 .. 2 ] ], 3, qr/no copy of node "two"/,   'detach: a node is missing');
$fleet->ends([ @dumps[ 0 .. 3 ], $at{two} ], 3, qr/"two" itself/,  'detach: an original');
$fleet->ends([ @dumps[ 0 .. 3, 2 ] ],        3, qr/given twice/,   'detach: one database twice');
$fleet->ends([ @dumps[ 0, 1, 4, 3, 2 ] ], 3, qr/is not a copy of/, 'detach: the names swapped');
$fleet->ends([ @dumps, '-n' ],            0, qr/would detach/,     'detach --dry-run');
is $two->sql('SELECT idgen_local_node()', db => 'dump_two'), q{}, 'none of these named a copy';
$fleet->ctl(@dumps) for 1 .. 2;
works_alone($two, 'dump_one');
is production(), $before, 'the originals are as they were';

note 'Promoted base backups';
my %copy = map { $_ => $fleet->node($_)->create_standby("copy_$_") } qw(one two);
$at{"copy_$_"} = $copy{$_}->connstr('postgres') for qw(one two);
$fleet->enter($at{copy_one});
$fleet->ends([ migration('harm') ], 3, qr/standby of node "one"/, 'a standby changes nothing');
is $fleet->findings, q{}, '... but can check the fleet';
$_->promote for values %copy;
refuses_all($at{copy_one}, qr/is a copy of node "one".*detach/s, 'a promoted copy');
is $fleet->findings, 'copy', '... check finds it';
$fleet->ends(['status'], 4, qr/is a copy/, '... and so does status');
$fleet->ends([ 'add-node', 'one', $at{$_}, '--weight', 0 ], 3, qr/still running/, "... add-node one $_")
  for qw(one copy_one);

$_->sql(q{CREATE ROLE outsider SUPERUSER LOGIN}) for $two, $copy{one};
{
    local $ENV{PGUSER} = 'outsider';
    $fleet->ends([ 'add-node', 'one', $at{copy_one} ], 3, qr/may still be running/,
        'an original that turns the user away is not dead');
    $fleet->ends([ migration('harm') ], 3, qr/may be a copy/, '... and the copy changes nothing');
}

$fleet->ctl('detach', map { $_ => $at{"copy_$_"} } qw(one two));
works_alone($copy{one}, 'postgres');
is production(), $before, 'the originals are as they were';

$copy{one}->sql(sprintf q{ALTER SERVER idgen_two OPTIONS (SET port '%d')}, $two->port);
$fleet->ends(['check'], 4, qr/router on node "one" writes to another database named "two"/,
    'check finds a router that leads to an original');

$two->stop;
$fleet->enter($at{one});
$fleet->ends([ 'add-node', 'two', $at{copy_two} ], 3, qr/node "one" is another database/,
    'a node of the other fleet cannot stand in');
$two->start;
$_->stop for values %copy;

note 'Addresses and failovers';
$fleet->enter("$at{one} sslmode=disable");
$fleet->ends([ 'add-node', 'two', "$at{two} sslmode=disable" ], 0, qr/updated/, 'another spelling is no copy');

my %heir = map { $_ => $fleet->node($_)->create_standby("heir_$_") } qw(one two);
$at{"heir_$_"} = $heir{$_}->connstr('postgres') for qw(one two);
$one->stop;
$heir{one}->promote;
$fleet->enter($at{heir_one});
$fleet->ends([ migration('early') ], 3, qr/failed over.*add-node/s, 'a new primary is told what to run');
$fleet->ends([ 'add-node', 'one', $at{heir_one} ], 0, qr/updated/, 'a failover is one command');
is $fleet->findings . $two->sql('INSERT INTO photos_in (owner) VALUES (0) RETURNING id_node(id)'), 'one',
  '... for maps and routers';

$one->start;
refuses_all($at{one}, qr/two databases answer as node "one"/, 'the old primary, come back');
$one->stop;

$two->wait_for_catchup($heir{two});
$two->stop;
$heir{two}->promote;
$heir{two}->sql(qq{UPDATE idgen_nodes SET conninfo = \$\$$at{one}\$\$ WHERE name = 'one'});
$fleet->enter($at{heir_one});
$fleet->ctl('add-node', 'two', $at{heir_two});
is $fleet->findings, q{}, 'a second heir learns the address that it missed';
$fleet->ends([ migration('later') ], 0, qr/applied/, '... and the fleet takes changes');

done_testing;
