# idgenctl upgrade, and the other commands on nodes whose extension is older or newer than idgenctl.
# All of it runs as a database owner who is no superuser.
use strict;
use warnings;

use Idgen::Fleet;
use Idgen::Released qw(released_folder);
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

my $old = '1.0.0';
my $released = released_folder($old);

my $fleet  = Idgen::Fleet->new(server => {});
my $server = $fleet->node('server');
my ($new)  = $fleet->ctl('--version') =~ /([\d.]+)/;

$server->sql('CREATE ROLE keeper LOGIN; CREATE ROLE guest LOGIN');
$server->sql("CREATE DATABASE $_ OWNER keeper") for qw(one two three four alone);

sub at { my ($db) = @_; return $fleet->conninfo('server', $db) . ' user=keeper' }
sub in { my ($db, $sql) = @_; return $server->sql($sql, db => $db, user => 'keeper') }
sub as_superuser { my ($db, $sql) = @_; return $server->sql($sql, db => $db) }

sub versions {
    my (@databases) = @_;
    return join q{ }, map { in($_, q{SELECT extversion FROM pg_extension WHERE extname = 'idgen'}) } @databases;
}

# Makes a database look as if it had that version, of which its server then has no files.
sub claim_version {
    my ($db, $version) = @_;
    return as_superuser($db, "UPDATE pg_extension SET extversion = '$version' WHERE extname = 'idgen'");
}

note 'Before the upgrade';
my @nodes = qw(one two three);
in($_, "CREATE EXTENSION idgen VERSION '$old'") for @nodes, 'alone';
$fleet->enter(at('one'));
my $schema = $fleet->file('schema.sql', <<~'SQL');
    CREATE TABLE notes (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), body text);
    INSERT INTO notes (body) VALUES ('kept');
    SQL
{
    local $fleet->{program} = "$released/idgenctl";
    $fleet->ctl('add-node', $_, at($_)) for @nodes;
    $fleet->ctl(qw(init --shards 3 --file), $schema);
}
$fleet->ends($_, 3, qr/has idgen $old, and this is idgenctl $new.*"idgenctl upgrade"/s, "@{$_}[0] names the step")
  for [qw(move 1 two)], [qw(move 1 two --dry-run)], [ qw(migrate --file), $schema ], [qw(router notes --key id)],
  [ 'add-node', 'four', at('four') ], [qw(remove-node three)], ['plan'], ['rebalance'], [ qw(exec -c), 'SELECT 1' ],
  [ 'detach', 'alone', at('alone') ], [qw(convert --shard 0 notes.id)];
$fleet->ends(['status'], 0, qr/warning: node "one" has idgen $old: "idgenctl upgrade"/, 'status warns');
is_deeply [ map { $_->{version} } @{ $fleet->json('status')->{nodes} } ], [ ($old) x 3 ], '... and gives versions';
$fleet->ends(['check'], 0, qr/idgenctl upgrade.*0 problems, 3 warnings/s, 'check warns');
is $fleet->findings, 'old-version', '... of nothing else';

note 'Obstacles on the last node keep the first from being changed';
$fleet->ends([qw(upgrade --dry-run)], 0, qr/would upgrade node "two" from $old to $new/, '--dry-run');
in('two', 'CREATE FUNCTION next_node_id() RETURNS bigint RETURN 1');
$fleet->ends([ 'upgrade', @{$_} ], 3, qr/node "two": function "next_node_id" already exists/,
    "a user's function in the way: upgrade @{$_}")
  for ['--dry-run'], [];
in('two', 'DROP FUNCTION next_node_id()');

claim_version('two', '0.9.0');
$fleet->ends(['upgrade'], 3, qr/node "two": its server lacks the files of idgen $new/, 'no update script');
claim_version('two', $old);

as_superuser('two', q{UPDATE pg_extension SET extowner = 'guest'::regrole WHERE extname = 'idgen'});
$fleet->ends(['upgrade'], 3, qr/node "two": must be owner/, "another role's extension");
as_superuser('two', q{UPDATE pg_extension SET extowner = 'keeper'::regrole WHERE extname = 'idgen'});

$server->sql('ALTER DATABASE two ALLOW_CONNECTIONS false');
$fleet->ends(['upgrade'], 3, qr/node "two".*needs every node/s, 'a node that is down');
$server->sql('ALTER DATABASE two ALLOW_CONNECTIONS true');

my $reader = $server->session(db => 'two');
$reader->query_safe('BEGIN; TABLE idgen_status');
$fleet->ends([qw(upgrade --lock-timeout 0.3)], 5, qr/node "two": gave up waiting/, 'a long transaction');
$reader->query_safe('COMMIT');
is versions(@nodes), "$old $old $old", 'none of these changed a version';

note 'The upgrade, with a move unfinished';

# The move stops when it comes to change the source's map.
my $blocker = $server->session(db => 'one');
$blocker->query_safe('BEGIN; SELECT FROM idgen_shards WHERE shard = 0 FOR UPDATE');
my $run = do { local $fleet->{program} = "$released/idgenctl"; $fleet->start(qw(move 0 three --lock-timeout 180)) };
$server->wait_until(q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'transactionid'});
$fleet->ends([qw(upgrade --lock-timeout 0.1)], 5, qr/another idgenctl/, 'a running move keeps it out');
$fleet->kill_run($run);
$server->wait_until(q{SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name ~ '^idgenctl'});
$blocker->quit;

# As if an earlier run had stopped after one node.
in('three', 'ALTER EXTENSION idgen UPDATE');
is $fleet->findings, 'old-version unfinished-move', 'check works on a mix of versions';

as_superuser('one', 'SET client_min_messages = error; CREATE PUBLICATION feed FOR ALL TABLES');
as_superuser('two', <<~'SQL');
    SET client_min_messages = error;
    CREATE SUBSCRIPTION feed CONNECTION 'dbname=one' PUBLICATION feed WITH (connect = false, slot_name = NONE);
    SQL

# Readers of the view queue behind the update's wait. They get through only if it gives way.
$reader->query_safe('BEGIN; TABLE idgen_status');
$run = $fleet->start(qw(upgrade --lock-timeout 180));
my $waiting = q{SELECT count(*) > 0 FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND NOT granted};
$server->sql(<<~"SQL");
    SET statement_timeout = '180 s';
    DO \$\$ BEGIN WHILE NOT ($waiting) LOOP PERFORM pg_sleep(0.01); END LOOP; END \$\$;
    SQL
is $server->error(q{SET lock_timeout = '30 s'; TABLE idgen_status}, db => 'two'), q{},
  'while it waits for a lock, other sessions get by';
$reader->quit;
my $result = join q{ }, $fleet->finish($run);
like $result, qr/^0 .*upgraded node "two".*"three" has $new already.*upgraded node "one"/s,
  'it tries again, and takes the subscriber before the publisher';
is versions(@nodes), "$new $new $new", 'every node is upgraded';

# An update that is sure to add a table. Other files share the folder, and use no such version.
my $script = $server->config_data('--sharedir') . "/extension/idgen--0.8.0--$new.sql";
append_to_file($script, 'CREATE TABLE idgen_private.added (); CREATE UNLOGGED TABLE idgen_private.unpublished ();');
claim_version('one', '0.8.0');
$fleet->ends([qw(upgrade --dry-run)], 0, qr/node "one" publishes the new idgen_private.added\n/,
    'it warns of just those tables that a publication gains');
claim_version('one', $new);
unlink $script;
as_superuser('two', 'DROP SUBSCRIPTION feed');
as_superuser('one', 'DROP PUBLICATION feed');

note 'After the upgrade';
$fleet->ends([qw(move 0 three)], 0, qr/moved from "one"/, 'the move can be finished');
is in('three', 'SELECT body FROM shard_0000.notes'), 'kept', '... with its rows';
is $fleet->findings, q{}, 'all is well';
unlike $fleet->ctl('status'),  qr/warning/,  'status is content';
unlike $fleet->ctl('upgrade'), qr/upgraded/, 'a second run has nothing to do';

my @add = ('add-node', 'alone', at('alone'));
$fleet->ends(\@add, 3, qr/has idgen $old, and this is idgenctl $new.*upgrade" first/s, 'an old database cannot join');
$fleet->enter(at('alone'));
$fleet->ends(['upgrade'], 0, qr/upgraded database from $old/, 'a database outside any map is upgraded alone');
$fleet->enter(at('four'));
$fleet->ends(['upgrade'], 3, qr/lacks the extension/, '... if it has the extension');
$fleet->enter(at('one'));
$fleet->ends(\@add, 0, qr/added/, 'then it can join');

note 'A node that is newer than idgenctl';
claim_version('two', '1.99.0');
$fleet->ends(['status'],  0, qr/warning: node "two" has idgen 1.99.0, and this is idgenctl $new/, 'a warning');
$fleet->ends(['upgrade'], 0, qr/"two" has 1.99.0 already/, 'it is not taken back');
$fleet->ends([qw(move 0 two)], 3, qr/has idgen 1.99.0.*idgenctl of that release/s, 'other commands are refused');
claim_version('two', $new);

note "check finds each of the extension's triggers that may not fire, and no trigger of a user's";
my @triggers = split /\n/, in('one', <<~'SQL');
    SELECT format('%s ENABLE TRIGGER %I', tgrelid::regclass, tgname) FROM pg_trigger WHERE NOT tgisinternal
    SQL
cmp_ok scalar @triggers, '>=', 7, 'there are triggers';
as_superuser('one', join q{}, map { "ALTER TABLE $_;" } @triggers);
as_superuser('one', <<~'SQL');
    CREATE TRIGGER mine BEFORE UPDATE ON idgen_nodes
        FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
    SQL
as_superuser('one', $_->{advice} =~ /(ALTER .*)\./) for @{ $fleet->json('check')->{findings} };
is in('one', q{SELECT tgname FROM pg_trigger WHERE NOT tgisinternal AND tgenabled <> 'A'}), 'mine',
  'its advice mends them all';

done_testing;
