# A move locks none of a router's users out, and check finds those who are.
use strict;
use warnings;

use Idgen::Fleet;
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

my $fleet  = Idgen::Fleet->new(server => {});
my $server = $fleet->node('server');
$server->sql(<<~'SQL');
    CREATE ROLE keeper LOGIN;
    CREATE ROLE app LOGIN;
    CREATE ROLE remote LOGIN PASSWORD 'secret';
    CREATE ROLE reader LOGIN PASSWORD 'secret';
    CREATE DATABASE one OWNER keeper;
    CREATE DATABASE two OWNER keeper;
    SQL
unlink $server->data_dir . '/pg_hba.conf';
append_to_file($server->data_dir . '/pg_hba.conf', "local all remote,reader scram-sha-256\nlocal all all trust\n");
$server->restart;

sub in_router { my ($sql) = @_; return $server->sql($sql, db => 'one') }
sub app_reads { return $server->sql('SELECT count(*) FROM photos', db => 'one', user => 'app') }
sub as_keeper { my ($code) = @_; local $ENV{PGUSER} = 'keeper'; return $code->() }
sub add_node  { my ($name) = @_; return $fleet->ctl('add-node', $name, $fleet->conninfo(server => $name)) }

sub map_to {
    my ($role, $node, $options) = @_;
    return in_router(<<~"SQL");
        SET client_min_messages = warning;
        DROP USER MAPPING IF EXISTS FOR $role SERVER idgen_$node;
        CREATE USER MAPPING FOR $role SERVER idgen_$node OPTIONS ($options);
        SQL
}

sub refused {
    my ($pattern, $name) = @_;
    return $fleet->ends([qw(move 1 two --dry-run)], 3, qr/the router on node "one" $pattern/, $name);
}

my $good = q{user 'remote', password 'secret'};
in_router('CREATE EXTENSION postgres_fdw; GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO keeper');
$fleet->enter($fleet->conninfo(server => 'one'));
as_keeper sub {
    add_node('one');
    $fleet->ctl(qw(init --shards 2 --file), $fleet->file('schema.sql', <<~'SQL'));
        CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), user_id bigint);
        INSERT INTO photos (user_id) VALUES (:shard);
        GRANT USAGE ON SCHEMA :schema TO remote, reader;
        GRANT ALL ON photos TO remote;
        GRANT SELECT ON photos TO reader;
        SQL
    $fleet->ctl(qw(router photos --key user_id));
    is in_router('SELECT umoptions FROM pg_user_mappings'), '{user=keeper}', 'the mapping lacks only a password';
    $fleet->ends(['check'], 4, qr/cannot reach node "one" for role "keeper"/, 'check finds a router that reaches no node');
    map_to('keeper', 'one', $good);
    add_node('two');
    my $before = $fleet->snapshot;
    refused(qr/cannot reach node "two" for role "keeper".*password/, "add-node's mapping has no password");
    $fleet->ends([qw(move 1 two)], 3, qr/cannot reach node "two"/, '... which stops a real move too');
    is $fleet->snapshot, $before, '... with nothing changed';
    map_to('keeper', 'one', q{password 'secret'});
    refused(qr/cannot reach node "two"/, 'nor does a move go ahead under a router that works for nobody');
    map_to('keeper', $_, $good) for qw(one two);
};

in_router('GRANT ALL ON photos TO app');
map_to('app', 'one', $good);
map_to('app', 'two', q{user 'remote', password 'wrong'});
is app_reads(), 2, 'another role uses the router';
refused(qr/cannot reach node "two" for role "app".*password authentication failed/, 'its password is wrong');
as_keeper sub {
    $fleet->ends([qw(move 1 two --dry-run)], 0, qr/warning: cannot try whether role "app" reaches node "two"/,
        'a mover who cannot act as that role is warned');
};

map_to('app', 'two', q{user 'reader', password 'secret'});
refused(qr/maps role "app".* lacks DELETE on shard_0001.photos, INSERT .*, UPDATE/, 'it would have fewer privileges');

map_to('app', 'two', $good);
in_router(q{ALTER SERVER idgen_two OPTIONS (SET dbname 'one')});
refused(qr/.* leads to another database/, 'the server has the wrong address');
in_router(q{ALTER SERVER idgen_two OPTIONS (SET dbname 'two')});

# The server trusts keeper, which will do for a superuser's foreign connection but not for others.
in_router('DROP USER MAPPING FOR app SERVER idgen_one; DROP USER MAPPING FOR app SERVER idgen_two');
in_router('CREATE ROLE admin SUPERUSER');
map_to('PUBLIC', 'one', $good);
map_to('PUBLIC', 'two', q{user 'keeper', password 'unused'});
refused(qr/cannot reach node "two" for role "app"/, 'a mapping for PUBLIC is tried as each user');
map_to('PUBLIC', 'two', $good);

in_router('CREATE ROLE former; GRANT SELECT ON photos TO former');
map_to('former', $_, q{user 'remote', password 'old'}) for qw(one two);
unlike $fleet->ctl(qw(move 1 two)), qr/warning/, 'a role that is locked out already stops no move';
is app_reads(),      2,   'the router works after it';
$fleet->ends(['check'], 0, qr/cannot reach node "one" for role "former"/, '... and check warns of that role');
in_router('REVOKE ALL ON photos FROM former');
is $fleet->findings, q{}, 'all is well';
{
    local $ENV{PGUSER} = 'app';
    is $fleet->findings('--skip-rows'), q{}, '... also for a role that can try nothing';
}

in_router('DROP USER MAPPING FOR PUBLIC SERVER idgen_two');
as_keeper sub { $fleet->ends(['check'], 0, qr/"two" for role "app".*mapping not found/, 'anyone can find a missing mapping') };
map_to('PUBLIC', 'two', $good);

map_to('keeper', 'two', q{user 'remote'});
$fleet->ends(['check'], 4, qr/cannot reach node "two" for role "keeper".*1 problem/s, 'check finds who is locked out');
is $fleet->findings, 'router-lockout', '... by kind';

# The server's own account is a role here, as it is where a superuser relies on peer authentication.
$server->sql("CREATE DATABASE $_") for qw(three four);
in_router('DROP USER MAPPING FOR PUBLIC SERVER idgen_one; ALTER ROLE remote SUPERUSER');
add_node('three');
is in_router(q{SELECT umoptions IS NULL FROM pg_user_mappings WHERE srvname = 'idgen_three'}), 't',
  "a superuser's mapping names no user if it works without";
unlink $server->data_dir . '/pg_hba.conf';
append_to_file($server->data_dir . '/pg_hba.conf', "local four all scram-sha-256\nlocal all all trust\n");
$server->restart;
{
    local @ENV{qw(PGUSER PGPASSWORD)} = qw(remote secret);
    add_node('four');
}
is in_router(q{SELECT umoptions FROM pg_user_mappings WHERE srvname = 'idgen_four'}), '{user=remote}', '... and only then';

done_testing;
