# idgenctl's command line, add-node, remove-node, status, plan and rebalance. All of it runs as a
# database owner who is no superuser and needs a password, and with the extension in its own schema.
use strict;
use warnings;

use Idgen::Fleet;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $fleet  = Idgen::Fleet->new(server => { conf => 'log_statement = all' });
my $server = $fleet->node('server');
my $odd    = q{it's "50%s" @idgen@ \\ $1; zoë};
my $secret = 'open-sesame';

$server->sql("SET log_statement = none; CREATE ROLE keeper LOGIN PASSWORD '$secret'");
$server->sql("CREATE DATABASE $_ OWNER keeper") for qw(one two three spare);
$server->sql('SET ROLE keeper; CREATE SCHEMA "my %I ids"; CREATE EXTENSION idgen SCHEMA "my %I ids"',
    db => 'one');
unlink $server->data_dir . '/pg_hba.conf';
$server->append_conf('pg_hba.conf', "local all keeper scram-sha-256\nlocal all all trust");
$server->restart;

sub at { my ($db) = @_; return $fleet->conninfo('server', $db) . ' user=keeper' }
sub in { my ($db, $sql) = @_; return $server->sql(qq{SET search_path = "my %I ids"; $sql}, db => $db) }

sub shard_counts {
    return { map { $_->{node} => $_->{shards} } @{ $fleet->json('status')->{nodes} } };
}
$fleet->enter(at('one'));

note 'The command line';
like $fleet->ctl('--version'), qr/^idgenctl \d+\.\d+\.\d+$/, '--version';
for my $command (qw(add-node remove-node upgrade detach init migrate exec import hold status check plan rebalance move router)) {
    like $fleet->ctl($command, '--help'), qr/Examples:\n *idgenctl $command/, "$command --help";
}
$fleet->ends([],                    2, qr/\[SUBCOMMAND\]/,   'no command');
$fleet->ends(['frobnicate'],        2, qr/frobnicate/,       'an unknown command');
$fleet->ends([qw(move 5)],          2, qr/NODE is required/, 'a missing argument');
$fleet->ends([qw(move five a)],     2, qr/"five" is not a whole number/, 'a bad shard');
$fleet->ends([qw(add-node a b --weight nan)], 2, qr/"nan" is not a number/, 'a bad weight');

note 'Passwords';
$fleet->ends(['status'], 1, qr/no password supplied/, 'none is asked for');
for my $words (["dbname=two password=$secret"], ["postgresql://keeper:$secret\@/two"],
    ["postgresql://keeper:$secret\@[/two"], ["postgresql:///two?pass%77ord=$secret"],
    [ 'dbname=two', "password=$secret" ], ["postgresql+psycopg2://keeper:$secret\@/two"])
{
    my ($code, $output) = $fleet->run('add-node', 'two', @{$words});
    ok $code == 2 && $output !~ /$secret/, "refused, and not repeated: @{$words}" =~ s/$secret/.../r;
}
local $ENV{PGPASSFILE} = $fleet->file('pgpass', "*:*:*:keeper:$secret\n");
chmod 0600, $ENV{PGPASSFILE};

note 'add-node';
$fleet->ends(['status'], 3, qr/"one" is not a node/, 'there is no map yet');
$fleet->ends([ 'add-node', 'two', at('two') ], 3, qr/first node/, 'the entry comes first');
$fleet->ctl('add-node', 'one', at('one'));
$fleet->ends([ 'add-node', $odd, at('two'), '--dry-run' ], 0, qr/would add/, '--dry-run');
is in('two', q{SELECT count(*) FROM pg_extension WHERE extname = 'idgen'}), 0, '... installs nothing';
$fleet->ctl('add-node', $odd, at('two'), '--weight', '3');
is in('two', 'SELECT idgen_local_node(), count(*) FROM idgen_nodes'), "$odd|2",
  'a new node gets the extension, the map and its name';
$fleet->ctl('add-node', $odd, at('two'));
is in('one', q{SELECT weight FROM idgen_nodes WHERE name <> 'one'}), 3, 'adding it again keeps its weight';
$fleet->ends([ 'add-node', 'alias', at('one') ], 3, qr/already node "one"/, 'one database, two names');
$fleet->ends([ 'add-node', 'one', at('spare') ], 3, qr/still running/,      'one name, two databases');
$fleet->ends([ 'add-node', 'x',   at('absent') ], 1, qr/"absent" does not exist/, 'no such database');

note 'status, plan and rebalance';
$fleet->ctl('init', '--shards', 12, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE "t's ""%s"" $1" ("i d" bigint PRIMARY KEY DEFAULT next_shard_id(:shard), "%L;" text);
    INSERT INTO "t's ""%s"" $1" ("%L;") SELECT n FROM generate_series(1, 100) n;
    SQL
utf8::decode(my $odd_text = $odd);
is_deeply shard_counts(), { one => 3, $odd_text => 9 }, 'shards follow the weights';
my $status = $fleet->json('status');
is $status->{shards}[11]{bytes},
  in($status->{shards}[11]{node} eq 'one' ? 'one' : 'two',
    q{SELECT pg_total_relation_size('shard_0011."t''s ""%s"" $1"')}), "a shard's size";
like $fleet->ctl('status', '--shards'), qr/^one +yes +1 +3 +\d+ kB .*^ +11 /ms, 'status as text';

$fleet->ctl('add-node', 'three', at('three'), '--weight', '2');
is scalar(grep { $_->{to} eq 'three' } @{ $fleet->json('plan')->{moves} }), 4, 'plan';
$fleet->ends([qw(rebalance --dry-run)], 0, qr/would make 4 moves/, 'rebalance --dry-run');
is shard_counts()->{three}, 0, '... moves nothing';
$fleet->ctl('rebalance');
is_deeply shard_counts(), { one => 2, $odd_text => 6, three => 4 }, 'rebalance';
$fleet->ends(['plan'], 0, qr/balanced/, 'nothing is left to plan');
$fleet->ends([ 'move', '0010', $odd ], 0, qr/shard 10: (moved|already)/, 'a shard number is decimal');

note 'remove-node';
$fleet->ends([qw(remove-node one)], 3, qr/still has shards.*--weight 0/s, 'not with shards');
$fleet->ctl('add-node', 'one', at('one'), '--weight', '0');
$fleet->ctl('rebalance');
$fleet->ends([qw(remove-node one --dry-run)], 0, qr/would remove/, '--dry-run');
$fleet->ctl(qw(remove-node one));
like $server->error('SELECT "my %I ids".next_shard_id(0)', db => 'one'), qr/55000/,
  'a removed node issues no ids';
$fleet->enter(at('three'));
is_deeply [ sort keys %{ shard_counts() } ], [ $odd_text, 'three' ], 'the others forget it';
$fleet->ends([ 'add-node', 'again', at('one') ], 0, qr/added/, 'it can come back');
is $fleet->findings, q{}, 'all is well';

note 'A node that is down, or has a new address';
$server->sql('ALTER DATABASE two RENAME TO elsewhere; ALTER DATABASE one RENAME TO lost');
$fleet->ends(['status'], 4, qr/"two" does not exist.* no +3 /s, 'status shows it');
$fleet->ends([ 'add-node', $odd, at('spare') ], 3, qr/has shards/, 'an empty database cannot stand in');
$fleet->ends([ 'add-node', $odd, at('elsewhere') ], 0, qr/updated/, 'its new address');
$fleet->ends([qw(remove-node again)], 0, qr/left as it is/, 'an empty node can be given up');
is $fleet->findings, q{}, 'all is well again';

unlike slurp_file($server->logfile), qr/$secret/, "the password is not in the server's log";

done_testing;
