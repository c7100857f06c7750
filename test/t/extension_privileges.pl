# An ordinary role cannot move the horizon, change the guards, or capture the scripts.
use strict;
use warnings;

use Idgen::Node;
use List::Util qw(uniq);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = Idgen::Node->create('main');
$node->sql(<<~'SQL');
    CREATE ROLE owner LOGIN;
    CREATE ROLE ordinary LOGIN;
    CREATE DATABASE app OWNER owner;
    SQL
my @owner    = (db => 'app', user => 'owner');
my @ordinary = (db => 'app', user => 'ordinary');
$node->sql('CREATE EXTENSION idgen', @owner);

my $denied = qr/42501: (?:permission denied|must be)/;
my $far    = q{'2050-01-01'};

subtest 'an ordinary role' => sub {
    is $node->sql(<<~'SQL', @ordinary), '7|ordinary|t', 'renews the horizon without a trace';
        CREATE TEMP SEQUENCE own START 7;
        SELECT nextval('own') \gset
        SELECT next_shard_id(5) AS id \gset
        SELECT lastval(), current_user, idgen_horizon() >= id_time(:id)
        SQL

    like $node->error($_, @ordinary), $denied, "cannot $_"
      for "SELECT idgen_advance_to($far, true)", "SELECT idgen_reset_horizon($far)",
      "INSERT INTO idgen_restored_horizons VALUES ($far)", q{SELECT setval('idgen_private.horizon', 1)},
      q{SELECT nextval('idgen_private.horizon')}, 'ALTER SEQUENCE idgen_private.horizon RESTART';

    $node->sql(<<~"SQL", @ordinary);
        SET constraint_exclusion = on;
        SELECT FROM idgen_restored_horizons WHERE horizon = $far
        SQL
    is $node->sql(q{SELECT idgen_horizon() < now() + '1 min'}, @ordinary), 't', 'the horizon stays';
};

# Whatever only the owner may do. A table that is added to the extension is tried by itself.
sub gains_nothing {
    my ($db, $before, $after) = @_;
    $node->sql("CREATE DATABASE $db OWNER owner");
    $node->sql("$before; SET ROLE owner; CREATE EXTENSION idgen; RESET ROLE", db => $db);
    $node->sql(<<~'SQL', db => $db, user => 'owner');
        SELECT idgen_create_counter('c'), idgen_create_worker_pool('p', 9, 9), idgen_add_node('n', '');
        SQL
    $node->sql($after, db => $db);
    my @calls = map { "SELECT $_" } "idgen_advance_to($far, true)", 'idgen_reset_horizon(now())',
      q{idgen_create_counter('d')}, q{idgen_advance_counter('c', 9)}, q{idgen_drop_counter('c')},
      q{idgen_create_worker_pool('q', 1, 2)}, q{idgen_drop_worker_pool('p')}, q{idgen_reset_worker_pool('p')},
      q{idgen_add_node('m', '')}, q{idgen_remove_node('n')}, q{idgen_set_local_node('n')},
      'idgen_create_shards(2)', q{idgen_assign_shard(1, 'n')}, q{next_ticket('c')},
      q{idgen_claim_worker('p', '1 s')}, q{idgen_private.claim_worker('p', '1 s', now())},
      'idgen_private.drop_storage(storage) FROM idgen_counters';
    my @writes = split /\n/, $node->sql(<<~'SQL', db => $db);
        SELECT format(statement, c.oid::regclass) FROM pg_class c
        JOIN pg_depend d ON (classid, objid, deptype) = (c.tableoid, c.oid, 'e'),
            unnest(CASE relkind WHEN 'r' THEN '{TRUNCATE %s, DELETE FROM %s, INSERT INTO %s DEFAULT VALUES}'
                WHEN 'S' THEN ARRAY['SELECT setval(%L, 1)'] END) statement
        -- Any user of a router writes router_commits, which is always empty.
        WHERE relkind = 'r' AND relname <> 'router_commits' OR relname ~ '^(horizon|origin|settled|window_floor|counter_)'
        SQL
    cmp_ok scalar @writes, '>', 30, 'the tables and sequences are found';
    my $session = $node->session(db => $db, user => 'ordinary');
    $session->query_safe('\set VERBOSITY verbose');
    my @allowed = grep { $node->error_in($session, $_) !~ $denied } @calls, @writes,
      'CREATE TABLE idgen_private.planted ()', 'CREATE OR REPLACE TRIGGER idgen_require_owner BEFORE TRUNCATE
        ON idgen_counters EXECUTE FUNCTION suppress_redundant_updates_trigger()';
    is "@allowed", q{}, 'and all is refused';
    is $session->query_safe('SELECT id_shard(next_shard_id(5)), tickets_left > 0 FROM idgen_counter_status'),
      $after ? '5|t' : '5|', 'while ids are issued, and only SELECT on its sequence shows a counter';
    return $session->quit;
}

subtest 'a role with grants on everything', \&gains_nothing, granted => q{}, join q{},
  map({ "GRANT ALL ON ALL $_ IN SCHEMA public, idgen_private TO ordinary;" } qw(TABLES SEQUENCES FUNCTIONS)),
  'GRANT ALL ON SCHEMA public, idgen_private TO ordinary;',
  q{SELECT format('GRANT ALL ON %I.%I TO ordinary', schemaname, sequencename) FROM pg_sequences ORDER BY 1 DESC \gexec};
subtest 'a role with default privileges', \&gains_nothing, by_default =>
  join(q{}, map { "ALTER DEFAULT PRIVILEGES GRANT ALL ON $_ TO ordinary, PUBLIC;" } qw(TABLES SEQUENCES FUNCTIONS SCHEMAS)),
  q{};

subtest 'the owner of the database' => sub {
    is $node->error('SELECT idgen_advance_to(now())', @owner), q{}, 'may advance the horizon';
    is $node->error('GRANT ALL ON ALL FUNCTIONS IN SCHEMA public TO ordinary', @owner), q{}, 'and run a set-up script';
    like $node->error($_, @owner), $denied, "cannot $_"
      for 'SELECT idgen_reset_horizon(now())', q{SELECT setval('idgen_private.horizon', 1)},
      q{SELECT idgen_reset_worker_pool('p')};
};

subtest 'the guards' => sub {
    my $load = 'SELECT FROM next_shard_id(5);';
    for my $name ((map { "idgen.max_$_" } qw(drift clock_lag clock_jump layouts counters)), 'idgen.failover_ticket_margin') {
        like $node->error("$load SET $name = 3", @ordinary), $denied, "$name cannot be set";

        # Until the library is loaded, the server takes any value for any such name.
        my $show = "$load SHOW $name";
        is + ($node->psql('app', "SET $name = 3; $show", extra_params => [qw(-U ordinary)]))[1],
          $node->sql($show, @ordinary), 'nor slipped in beforehand';
    }
    like $node->error('ALTER DATABASE app SET idgen.max_drift = 3', @owner), $denied,
      'nor set for the database by its owner';
};

# Lookalikes are made for every word in the scripts, so this covers whatever is added to them.
sub withstands_lookalikes {
    my ($name, $install) = @_;
    $node->sql("CREATE DATABASE $name OWNER owner");
    my @db     = (db => $name, user => 'owner');
    my @paths  = glob $node->config_data('--sharedir') . '/extension/idgen--*.sql';
    my $script = join q{}, map { slurp_file($_) =~ s/--.*//gr } @paths;
    my $words  = join q{,}, map { qq{"$_"} } uniq lc($script) =~ m{\w+|[-+*/<>=~!#%^&|]+}g;
    my $ours   = $node->sql(<<~'SQL');
        SELECT array_agg(DISTINCT proname) FROM pg_proc WHERE pronamespace = 'public'::regnamespace
        SQL
    $node->sql("\\set words '{$words}'\n\\set ours '$ours'\n\\i test/t/extension_lookalikes.sql", @db);
    cmp_ok $node->sql(q{SELECT count(*) FROM pg_proc WHERE proowner = 'owner'::regrole}, @db), '>',
      500, 'is planted with lookalikes';

    is $node->error(<<~"SQL", @db), q{}, 'none of which the script runs';
        SET search_path = trap, pg_catalog;
        $install;
        SELECT trap.id_time(trap.next_shard_id(5)), trap.idgen_horizon() FROM trap.idgen_status
        SQL

    my $members = q{SELECT classid, objid FROM pg_depend WHERE deptype = 'e'
        AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen')};
    is $node->sql(<<~"SQL", @db), 'trap', 'members land there, or in a schema of their own';
        SELECT DISTINCT schema FROM ($members) m, pg_identify_object(classid, objid, 0)
        WHERE ('pg_namespace'::regclass, to_regnamespace(schema)) NOT IN ($members)
            AND schema IS NOT NULL
        SQL

    my $planted = q{SELECT classid, objid FROM pg_shdepend
        WHERE refobjid = 'owner'::regrole AND deptype = 'o'
        AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND classid NOT IN ('pg_extension'::regclass, 'pg_namespace'::regclass)};
    is $node->sql(<<~"SQL", @db), q{}, 'none is bound to a lookalike';
        SELECT pg_describe_object(classid, objid, 0), pg_describe_object(refclassid, refobjid, 0)
        FROM pg_depend WHERE (refclassid, refobjid) IN ($planted)
            AND deptype = 'n' AND (classid, objid) NOT IN ($planted)
        SQL
    is $node->sql(<<~"SQL", @db), q{}, 'and none looks names up in the path of its caller';
        SELECT p.oid::regprocedure FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
        WHERE (p.tableoid, p.oid) IN ($members) AND l.lanname NOT IN ('c', 'internal') AND p.prosqlbody IS NULL
            AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (p.proconfig), false)
            AND proname NOT IN ('set_lastval', 'set_small_lastval', 'do_nothing')  -- for every row, so they qualify all instead
        SQL
    return;
}

subtest 'an install in a hostile schema', \&withstands_lookalikes, installed => 'CREATE EXTENSION idgen SCHEMA trap';
subtest 'an update in one', \&withstands_lookalikes,
  updated => q{CREATE EXTENSION idgen SCHEMA trap VERSION '1.0.0'; ALTER EXTENSION idgen UPDATE};

subtest 'an object planted under one of our names' => sub {
    for my $object ('SCHEMA idgen_private CREATE TABLE planted ()', 'TYPE id_layout AS ()',
        'TABLE idgen_restored_horizons (horizon timestamptz)',
        'FUNCTION idgen_advance_to(timestamptz, boolean) RETURNS timestamptz RETURN now()')
    {
        my $install = "BEGIN; DROP EXTENSION idgen; CREATE $object; CREATE EXTENSION idgen";
        like $node->error($install, @owner), qr/already exists/, "stops the install: $object";
    }
    like $node->error(<<~'SQL', @owner), qr/already exists/, 'and the update, even as a member';
        BEGIN;
        DROP EXTENSION idgen;
        CREATE EXTENSION idgen VERSION '1.0.0';
        CREATE FUNCTION next_node_id() RETURNS bigint RETURN 1;
        ALTER EXTENSION idgen ADD FUNCTION next_node_id;
        ALTER EXTENSION idgen UPDATE;
        SQL
};

subtest 'an empty idgen_private' => sub {
    my $privileges = <<~'SQL';
        SELECT nspowner::regrole, nspacl, (SELECT count(*) FROM pg_default_acl),
            ARRAY(SELECT relacl::text FROM pg_class WHERE relnamespace = n.oid ORDER BY relname),
            ARRAY(SELECT proacl::text FROM pg_proc WHERE pronamespace = n.oid ORDER BY proname, 1),
            ARRAY(SELECT deptype FROM pg_depend WHERE (classid, objid) = (n.tableoid, n.oid))
        FROM pg_namespace n WHERE nspname = 'idgen_private'
        SQL
    $node->sql('CREATE DATABASE listed OWNER owner');
    my @db = (db => 'listed');
    $node->sql(<<~'SQL', @db);
        CREATE SCHEMA idgen_private AUTHORIZATION owner;
        GRANT ALL ON SCHEMA idgen_private TO ordinary;
        ALTER DEFAULT PRIVILEGES IN SCHEMA idgen_private GRANT ALL ON TABLES TO ordinary;
        ALTER DEFAULT PRIVILEGES IN SCHEMA idgen_private GRANT ALL ON SEQUENCES TO ordinary;
        ALTER DEFAULT PRIVILEGES IN SCHEMA idgen_private GRANT ALL ON FUNCTIONS TO ordinary;
        SQL
    like $node->error('CREATE EXTENSION idgen SCHEMA idgen_private', @db, user => 'owner'),
      qr/42P06: .* is in use/, 'cannot be the schema of the extension';
    $node->sql('CREATE EXTENSION idgen', @db, user => 'owner');
    is $node->sql($privileges, @db), $node->sql($privileges), 'is accepted, and keeps no owner or privilege';

    $node->sql('DROP EXTENSION idgen; CREATE SCHEMA idgen_private AUTHORIZATION ordinary', @db);
    like $node->error('CREATE EXTENSION idgen', @db, user => 'owner'), qr/42P06: .*belongs to role "ordinary"/s,
      'is not taken from another role';
    is $node->error('CREATE EXTENSION idgen', @db), q{}, 'except by a superuser';
};

done_testing;
