# After idgen_leave, a dump restores on a server without idgen, and ids can be read there.
use strict;
use warnings;

use Idgen::Node;
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Test::More;

my $roles = 'CREATE ROLE owner LOGIN; CREATE ROLE writer LOGIN; CREATE DATABASE app OWNER owner';
my $node  = Idgen::Node->create('main', init => [ allows_streaming => 'logical' ], conf => 'idgen.node_shard = 3');
my @owner = (db => 'app', user => 'owner');
$node->sql($roles);
$node->sql(<<~'SQL', @owner);
    CREATE SCHEMA "Id gen";
    CREATE EXTENSION idgen SCHEMA "Id gen";
    ALTER DATABASE app SET search_path = public, "Id gen";
    SET search_path = public, "Id gen";
    CREATE TABLE users (id serial PRIMARY KEY);
    INSERT INTO users DEFAULT VALUES;
    SELECT idgen_convert_column('users', 'id', 5);
    CREATE TABLE notes (id bigint PRIMARY KEY DEFAULT next_node_id('js53')) PARTITION BY HASH (id);
    CREATE TABLE notes_0 PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE notes_1 PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE VIEW times AS SELECT id_time(id) FROM users;
    GRANT SELECT, INSERT ON users, notes TO writer;
    INSERT INTO notes SELECT FROM generate_series(1, 1000);
    SELECT idgen_create_counter('orders');
    SQL

# As after a burst, or a clock that stepped back, ids have been issued ahead of the clock.
my ($user_id, $note_id) = split /\|/, $node->sql(<<~'SQL', @owner);
    SELECT idgen_advance_to(now() + '1 day', true) \gset
    SELECT next_shard_id(8191), next_shard_id(63, 'js53')
    SQL

subtest 'beside an open transaction' => sub {
    my $writer = $node->session(@owner);
    $writer->query_safe("BEGIN; INSERT INTO users VALUES ($user_id * 2)");
    is $node->error(q{SET lock_timeout = '10s'; SELECT idgen_leave(dry_run => true)}, @owner), q{},
      'the dry run does not wait';
    my $leaver = $node->blocked_session('SELECT count(*) FROM idgen_leave()', 'relation', @owner);
    $writer->query_safe('COMMIT');
    is $node->error_in($leaver, q{}), q{}, 'the real run does';
    is $node->sql("INSERT INTO users DEFAULT VALUES RETURNING id - $user_id * 2", @owner), 1,
      'and starts above what that wrote';
    $_->quit for $writer, $leaver;
};

is $node->sql('SELECT object FROM idgen_leave()', @owner), qq{counter "orders"\nview public.times},
  'a second run only names what remains';
$node->sql('DROP VIEW times; DROP EXTENSION idgen', @owner);

subtest 'on a server that cannot create the extension' => sub {
    my $host = Idgen::Node->create('host', bare => 1);
    $host->sql($roles);
    my $dump = $host->basedir . '/dump.sql';
    system_or_bail('pg_dump', '--file', $dump, $node->connstr('app'));
    unlike slurp_file($dump), qr/idgen/, 'the dump does not mention idgen';

    # The two servers share their installed files, so this one refuses as a managed host would.
    $host->sql(<<~'SQL', db => 'app');
        CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no extensions'; END $$;
        CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('CREATE EXTENSION') EXECUTE FUNCTION refuse();
        SQL
    like $host->error('CREATE EXTENSION idgen', @owner), qr/no extensions/, 'which is not to be had';
    is $host->error("\\i $dump", @owner), q{}, 'it restores';
    is $host->sql(<<~"SQL", db => 'app', user => 'writer'), "2\nt|t\n1001", 'and inserts go on';
        INSERT INTO users DEFAULT VALUES RETURNING id - $user_id * 2;
        INSERT INTO notes DEFAULT VALUES RETURNING id > $note_id, id < 2 ^ 53;
        SELECT count(*) FROM notes;
        SQL
};

subtest 'a table that a subscription fills' => sub {
    $node->sql('CREATE TABLE shared (id bigint PRIMARY KEY DEFAULT next_node_id())');
    $node->sql('CREATE TABLE shared (id bigint PRIMARY KEY); CREATE PUBLICATION p FOR TABLE shared', db => 'app');
    my $publisher = $node->connstr('app') =~ s/'/''/gr;
    $node->sql("CREATE SUBSCRIPTION s CONNECTION '$publisher' PUBLICATION p WITH (create_slot = off, enabled = off)");
    like $node->sql(q{SELECT statement, remains FROM idgen_leave('shared')}), qr/\A\|Other servers add rows/, 'stays';
};

subtest q{the manual's arithmetic} => sub {
    my $page    = slurp_file('docs/leaving.md');
    my ($query) = $page =~ /^(SELECT \(timestamp 'epoch'.*?)FROM posts;/ms;
    my %fields  = map { /^\| `(\w+)` \| `(.*)` \| `(.*)` \| `(.*)` \|$/ ? ($1 => [ $2, $3, $4 ]) : () } split /\n/, $page;
    my ($presets) = $node->error(q{SELECT 'none'::id_layout}) =~ /one of: (.*)\./;
    is_deeply [ sort keys %fields ], [ sort split /, /, $presets ], 'covers every preset';

    for my $layout (sort keys %fields) {
        my $plain = $query;
        $plain =~ s/\Q$fields{default}[$_]\E/$fields{$layout}[$_]/ or fail 'the query has each field' for 0 .. 2;
        is $node->sql(<<~"SQL"), '10002|0', "agrees with id_parts for $layout";
            SET TimeZone = 'Europe/Berlin';
            SELECT count(*), count(*) FILTER (WHERE plain IS DISTINCT FROM id_parts(id, '$layout'))
            FROM id_floor('4000-01-01', '$layout') last,
                LATERAL (VALUES (0), (last) UNION ALL
                    SELECT abs(hashint8extended(n, 0)) % last FROM generate_series(1, 10000) n) ids (id),
                LATERAL (SELECT created_at, shard::int, sequence::int FROM ($plain) p) plain
            SQL
    }
};

done_testing;
