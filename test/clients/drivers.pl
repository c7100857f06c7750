# The programs in docs/examples, connected directly and through PgBouncer.
use strict;
use warnings;

use Carp qw(croak);
use Idgen::Edition qw(edition_file owned_database);
use Idgen::Node;
use IPC::Run ();
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;
use Time::HiRes qw(usleep);

my $node = Idgen::Node->create('main');
my $user = $node->sql('SELECT current_user');
my %port = (direct => $node->port, pgbouncer => PostgreSQL::Test::Cluster::get_free_port());

local $ENV{PATH}       = "$ENV{PATH}:/usr/sbin";
local $ENV{NODE_PATH}  = 'build/in/clients/node_modules';
local $ENV{PGHOST}     = $node->host;
local $ENV{PGUSER}     = $user;
local $ENV{PGDATABASE} = 'postgres';

# It listens on a private socket alone, and ends by itself should this test be killed.
my $ini = $node->basedir . '/pgbouncer.ini';
append_to_file($ini, <<~"INI");
    [pgbouncer]
    %include docs/examples/pgbouncer.ini
    unix_socket_dir = $ENV{PGHOST}
    listen_port = $port{pgbouncer}
    auth_type = any
    default_pool_size = 2
    [databases]
    postgres = host=$ENV{PGHOST} port=$port{direct} user=$user
    hosted = host=$ENV{PGHOST} port=$port{direct} user=owner
    single = host=$ENV{PGHOST} port=$port{direct} user=$user dbname=postgres pool_size=1
    sessions = host=$ENV{PGHOST} port=$port{direct} user=$user dbname=postgres pool_size=9 pool_mode=session
    INI
my $bouncer = IPC::Run::start([ qw(timeout 300 pgbouncer), $ini ], '>&', 'build/out/log/pgbouncer.log');
END { local $? = $?; $bouncer->kill_kill if $bouncer }
my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
usleep 10_000 while !-S "$ENV{PGHOST}/.s.PGSQL.$port{pgbouncer}" && time < $deadline;

sub run_client {
    my ($route, @command) = @_;
    local $ENV{PGPORT} = $port{$route};
    my ($out, $err);
    IPC::Run::run(\@command, \undef, \$out, \$err) or croak "@command failed: $err";
    return $out;
}

my %program = (
    django     => [ '/usr/bin/python3', 'docs/examples/django_app.py' ],
    sqlalchemy => [ '/usr/bin/python3', 'docs/examples/sqlalchemy_app.py' ],
    node       => [ 'node',             'docs/examples/node_app.js' ],
);
for my $client (sort keys %program) {
    for my $case ([ direct => 8191, 'default' ], [ pgbouncer => 77, 'twitter epoch=2020-01-01' ]) {
        my ($route, $shard, $layout) = @{$case};
        my $got = decode_json(run_client($route, @{ $program{$client} }, $shard, $layout));
        my $stored = $node->sql(<<~"SQL");
            SELECT id FROM posts
            WHERE id > 2^53 AND id_between(id, now() - interval '10 min', now() + '1 min', '$layout')
            ORDER BY array_position('{one,two,three}', body);
            DROP TABLE posts;
            SQL
        is_deeply $got, { ids => [ split /\n/, $stored ], shards => [ ($shard) x 3 ] },
          "$client, $route: gets the very ids that were stored, in its shard and layout";
    }
}

my ($wide, $narrow) = @{ decode_json(run_client(qw(direct node docs/examples/json_trap.js))) }{qw(default js53)};
isnt $wide->{made}[0],    $wide->{made}[1],      'two ids above 2^53';
is $wide->{asNumbers}[0], $wide->{asNumbers}[1], 'become one as JSON numbers';
is_deeply $wide->{asStrings},   $wide->{made},   'but survive as strings';
is_deeply $narrow->{asNumbers}, $narrow->{made}, 'js53 ids survive as numbers';

my $script = $node->basedir . '/script';
append_to_file($script, <<~'SQL');
    INSERT INTO pooled (client, previous) VALUES (:client_id, :id) RETURNING id \gset
    SQL
my @hosted = owned_database($node, 'hosted');
append_to_file("$script.install", edition_file('idgen.sql', 'SCHEMA=public'));
run_client(qw(pgbouncer psql -X -v ON_ERROR_STOP=1 -d hosted -f), "$script.install");
for my $db ([ db => 'postgres' ], \@hosted) {
    $node->sql(<<~'SQL', @{$db});
        CREATE TABLE pooled (id bigint PRIMARY KEY DEFAULT next_shard_id(5), client int,
            previous bigint CHECK (previous < id), backend int DEFAULT pg_backend_pid())
        SQL
    run_client(qw(pgbouncer pgbench -n -M extended -D id=0 -c 8 -t 200 -f), $script, $db->[1]);
    is $node->sql(<<~'SQL', @{$db}), '1600|t|t', "$db->[1]: clients that share connections each get their own rising ids";
        SELECT count(*), count(DISTINCT backend) < 8, bool_and(previous = own_last)
        FROM (SELECT *, lag(id, 1, 0::bigint) OVER (PARTITION BY client ORDER BY id) AS own_last FROM pooled) p
        SQL
}

my @psql = qw(pgbouncer psql -XAt -d single -c);
my $theirs = run_client(@psql, 'SELECT next_shard_id(5)');
is run_client(@psql, 'SELECT last_shard_id()'), $theirs, q{last_shard_id() can be another client's};

run_client(qw(direct idgenctl add-node one), $node->connstr('postgres'));
for my $pool (qw(single postgres)) {
    IPC::Run::run([ qw(idgenctl status -d), "port=$port{pgbouncer} dbname=$pool" ], '>&', \my $output);
    like(($? >> 8) . $output, qr/^3.*pooler in transaction mode/, "idgenctl refuses the pool $pool");
}
is run_client(@psql, 'SHOW search_path'), qq{"\$user", public\n}, '... before it has set anything there';
like run_client(qw(pgbouncer idgenctl status -d sessions)), qr/^one +yes/m, '... but not a pool in session mode';

# The pooler would turn a router's lock_timeout away.
append_to_file("$script.schema", 'CREATE TABLE routed (id bigint DEFAULT next_shard_id(:shard), k int)');
$node->sql('DROP TABLE pooled; DELETE FROM idgen_shards');
run_client(qw(direct idgenctl init --shards 1 --file), "$script.schema");
run_client(qw(direct idgenctl router routed --key k));
my @behind = (qw(idgenctl add-node one), "host=$ENV{PGHOST} port=$port{pgbouncer} dbname=sessions");
IPC::Run::run([ @behind, '-d', $node->connstr('postgres') ], '>&', \my $refusal);
like(($? >> 8) . $refusal, qr/^3.*deadlock across nodes would never end/s, 'a router gets no node where a wait has no limit');
$node->sql(q{ALTER DATABASE postgres SET lock_timeout = '15s'; SELECT count(pg_terminate_backend(pid, 10000))
             FROM pg_stat_activity WHERE datname = 'postgres' AND pid <> pg_backend_pid()});
run_client(direct => @behind);
is $node->sql('SELECT count(*) FROM routed'), 0, '... and works once the database has one';

done_testing;
