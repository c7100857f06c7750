# Where a router connects: with idgenctl's own options, and from no copy of its node.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet = Idgen::Fleet->new(a => { init => [ allows_streaming => 1, extra => [qw(--encoding=UTF8 --locale=C)] ] }, b => {});
my ($node, $other) = map { $fleet->node($_) } qw(a b);
$node->sql('CREATE DATABASE app');
$fleet->enter($fleet->conninfo(a => 'app'));
my @app = (db => 'app');

# Nothing listens in the first of b's two folders.
my ($hosts, $port) = ("$fleet->{files}," . $other->host, $other->port);
local $ENV{PGSERVICEFILE} = $fleet->file('services', <<~"END");
    [b]
    host=$hosts
    port=$port
    dbname=postgres
    sslmode=verify-full
    target_session_attrs=read-write
    options=-c work_mem=5MB
    END
$fleet->ctl(qw(add-node a), $fleet->conninfo(a => 'app'));
$fleet->ctl(qw(add-node b service=b));
$fleet->ctl(qw(init --shards 2 --file), $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE t (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), k bigint NOT NULL);
    INSERT INTO t (k) VALUES (:shard);
    SQL
{
    local @ENV{qw(PGCHANNELBINDING PGOPTIONS)} = ('disable', '-c work_mem=6MB');
    $fleet->ctl(qw(router t --key k));
}

sub options {
    my ($server) = @_;
    return { split /[|\n]/, $node->sql(<<~"SQL", @app) };
        SELECT o.* FROM pg_foreign_server, pg_options_to_table(srvoptions) o WHERE srvname = '$server'
        SQL
}
is_deeply options('idgen_b'),
  { host            => $hosts,    port                 => $port,        dbname          => 'postgres',
    sslmode         => 'verify-full', target_session_attrs => 'read-write', channel_binding => 'disable',
    connect_timeout => 10,        options              => '-c work_mem=5MB -c lock_timeout=15s' },
  'a foreign server has the options of the service and of the environment';
is options('idgen_a')->{options}, '-c lock_timeout=15s', '... but not PGOPTIONS';
is $node->sql('SELECT count(*) FROM t', @app), 2, 'and works with them';
is $fleet->findings, q{}, 'all is well';

# Once idgenctl has connected to b, the first of b's folders comes to lead to another server.
my $decoy = "$fleet->{files}/.s.PGSQL.$port";
my $link  = sprintf "\\! ln -sf %s/.s.PGSQL.%d %s\n", $node->host, $node->port, $decoy;
like $fleet->ctl(qw(exec -c), "${link}SELECT idgen_local_node()"), qr/1  b$/, 'psql keeps to the server that idgenctl has locked';
unlink $decoy;

# The first host answers, so the second is never looked up.
my $remote = sprintf 'host=%s,db2.invalid port=%d dbname=', $other->host, $port;
$other->sql('CREATE DATABASE c');
my $local = qr/node "a" has a local address.*add-node a CONNINFO/s;
$fleet->ends([ qw(add-node c), "${remote}c", @{$_} ], 3, $local, "a router's node with a local address gets no distant one @{$_}") for ['-n'], [];
$fleet->ctl(qw(add-node b), "${remote}postgres");
$fleet->ends([qw(router t --key k -n)], 3, $local, '... nor a new router');
$fleet->ends(['check'], 4, $local, '... and check fails until it has a name');

# A pooler turns away settings that it does not know, as a server does this one.
$node->sql(q{ALTER SERVER idgen_b OPTIONS (SET options '-c unknown=1')}, @app);
$fleet->ctl(qw(add-node b), $fleet->conninfo('b'));
is $node->sql('SELECT count(*) FROM t', @app), 2, 'add-node drops options that the new address does not take';

sub reaches_nothing {
    my ($server, $db, $pattern, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    like $server->error($_, db => $db), $pattern, "$name: $_"
      for 'TRUNCATE t', 'SET session_replication_role = replica; TRUNCATE t_in', 'DELETE FROM t', 'UPDATE t SET k = k + 2',
      'INSERT INTO t_in (k) VALUES (1)', "COPY t_in (k) FROM stdin;\n1\n\\.\n", 'TABLE t', 'SELECT k FROM t WHERE id = 1024',
      map { sprintf $_, 'idgen_router.t_shard_0001' } 'TABLE %s', 'DELETE FROM %s';
    like $server->error($_, db => $db), qr/55000: |needs idgenctl detach/, "$name: $_"
      for 'TRUNCATE idgen_router.t_shard_0001', 'INSERT INTO idgen_router.t_shard_0001 VALUES (1024, 1)';
    return is $node->sql('SELECT sum(k), count(*) FROM t', @app), '1|2', '... and the original is as it was';
}

is $node->sql('BEGIN; TRUNCATE t; SELECT count(*) FROM t; ROLLBACK', @app), 0, 'the original can truncate';
$fleet->ctl(qw(move 1), $_) for qw(a b);    # which makes the partition anew

my $nameless = qr/55000: a router cannot be used in a database that is not a node/;
for my $kind (qw(--create --schema-only)) {
    $node->sql('CREATE DATABASE staging');
    $node->sql($node->dump_text('app', $kind eq '--create' ? () : $kind), db => 'staging');
    reaches_nothing($node, 'staging', $nameless, $kind eq '--create' ? 'a restored dump' : 'a restored schema');
    like $node->error('TABLE idgen_router.own_node', db => 'staging'), qr/needs idgenctl detach/, '... nor do its servers connect'
      if $kind eq '--create';
    $node->sql('DROP DATABASE staging');
}
$node->sql('CREATE DATABASE staging TEMPLATE app');
reaches_nothing($node, 'staging', $nameless, 'a copy of the database');

is $node->sql(<<~'SQL', @app), 2, 'a function reads the router within a parallel query';
    CREATE FUNCTION total() RETURNS bigint PARALLEL RESTRICTED LANGUAGE sql AS 'SELECT count(*) FROM t';
    SELECT format('SET %I = on', name) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query') \gexec
    SELECT total()
    SQL

is $node->sql(<<~'SQL', @app), 2, q{a session that has used a router does not run the user's own statistics};
    BEGIN ISOLATION LEVEL REPEATABLE READ;
    CREATE TABLE own (n integer);
    CREATE FUNCTION secret() RETURNS integer IMMUTABLE RETURN 1;
    REVOKE ALL ON FUNCTION secret FROM PUBLIC;
    CREATE STATISTICS own ON (abs(n + secret())) FROM own;
    SELECT count(*) FROM t;
    SET ROLE pg_write_all_data;
    INSERT INTO own VALUES (1);
    ROLLBACK;
    SQL

my $standby = $node->create_standby('standby');
is $standby->sql('SELECT count(*) FROM t', @app), 2, 'a standby reads through the router';
my $cached = $standby->session(@app);
$cached->query_safe('PREPARE q AS TABLE t; EXECUTE q');
$standby->promote;
like $standby->error_in($cached, 'EXECUTE q'), qr/in a copy of a node/, 'a plan that was cached before a promotion fails after it';
$cached->quit;
reaches_nothing($standby, 'app', qr/55000: a router cannot be used in a copy of a node/, 'a promoted copy');

$standby->sql(<<~'SQL', @app);
    CREATE ROLE viewer LOGIN;
    CREATE VIEW keys AS SELECT k FROM t;
    GRANT SELECT ON keys TO viewer;
    SQL
like $standby->error('TABLE keys', @app, user => 'viewer'), qr/in a copy of a node/, '... also for a role that has no mapping';
like $standby->error("BEGIN; $_; TABLE t", @app), qr/55000: a router cannot tell/, "... and if it cannot ask: $_"
  for 'DROP USER MAPPING FOR CURRENT_USER SERVER idgen_a',
  q{ALTER USER MAPPING FOR CURRENT_USER SERVER idgen_a OPTIONS (ADD user 'stranger')};

$node->stop;
like $standby->error('INSERT INTO t_in (k) VALUES (3)', @app), qr/55000: a router cannot tell.*add-node/s,
  '... or if the original is silent';
$node->start;
is $node->sql('BEGIN READ ONLY; SELECT count(*) FROM t', @app), 2, 'the original is known in a read-only transaction';
is $node->sql('SELECT count(*) FROM t_in WHERE false', @app) . $node->sql(<<~'SQL', @app), '00', '... and, once known, is not asked again';
    SELECT FROM t WHERE false; SELECT count(*) FROM postgres_fdw_get_connections()
    SQL

done_testing;
