# Installing, updating and dropping the SQL edition, and what other roles can do to it.
use strict;
use warnings;

use Idgen::Edition qw(edition_file owned_database);
use Idgen::Node;
use List::Util qw(uniq);
use Test::More;

my $node = Idgen::Node->create('main', bare => 1);
$node->sql('CREATE ROLE ordinary LOGIN');
my $file = edition_file('idgen.sql');

subtest 'the file' => sub {
    my @owner = owned_database($node, 'first');
    unlike $file, qr/^\s*\\/m, 'has no backslash command';
    is $node->sql(<<~"SQL", @owner), qq{"\$user", public\nt}, q{leaves a migration's settings and transaction as they were};
        BEGIN;
        $file
        SHOW search_path;
        ROLLBACK;
        SELECT to_regnamespace('idgen') IS NULL AND to_regnamespace('idgen_private') IS NULL
        SQL

    # PostgreSQL 19 has only standard strings.
    my $old_strings = $node->sql('SHOW server_version_num') < 190_000
      ? 'SET standard_conforming_strings = off; SET escape_string_warning = off;' : q{};
    my $saved = $file =~ s/\n/\r\n/gr;
    is $node->sql(<<~"SQL", @owner), '5|63', 'works with CRLF, odd settings and an empty idgen_private';
        CREATE SCHEMA idgen_private;
        $old_strings SET DateStyle = German; SET check_function_bodies = off;
        SET default_transaction_isolation = serializable; SET search_path = '';
        $saved
        SELECT idgen.id_shard(idgen.next_shard_id(5)), idgen.id_shard(idgen.next_shard_id(63, 'js53 epoch=2025-01-01'), 'js53')
        SQL

    @owner = owned_database($node, 'odd');
    is $node->sql(edition_file('idgen.sql', 'SCHEMA=My ids & 100%') . 'SELECT "My ids & 100%".id_to_text(61, \'base62\')', @owner),
      '0000000000z', 'takes a schema whose name needs quotes';
    like $node->error($file, @owner), qr/installed in schema "My ids & 100%", not "idgen"/, 'and is not updated into another';

    @owner = owned_database($node, 'taken');
    $node->sql('CREATE SCHEMA idgen_private', db => 'taken');
    like $node->error($file, @owner), qr/42501: schema "idgen_private" belongs to role/, q{refuses someone else's idgen_private};
};

subtest 'an update' => sub {
    my @owner = owned_database($node, 'old');
    my ($version) = $file =~ /^-- idgen ([\d.]+),/;
    my $earlier = $file =~ s/\b\Q$version\E\b/1.1.9/gr;
    ok $earlier =~ s/^CREATE FUNCTION \S+\.id_gather.*?^\$\$;/CREATE FUNCTION idgen_private.gone() RETURNS int RETURN 1;/ms
      && $earlier =~ s/^COMMENT ON FUNCTION \S+\.id_gather.*?;//ms
      && $earlier =~ s/shard count %s/an old message %s/, 'starts from a file that has more, less and other functions';
    $node->sql(<<~"SQL", @owner);
        $earlier
        CREATE TABLE posts (id bigint PRIMARY KEY DEFAULT idgen.next_shard_id(5, 'js53'));
        CREATE INDEX ON posts (idgen.id_time(id, 'js53'));
        SELECT idgen.idgen_advance_to(now() + '50 s');
        INSERT INTO posts DEFAULT VALUES;
        SQL

    $node->sql('CREATE FUNCTION idgen.id_gather(scattered bigint) RETURNS bigint RETURN 1', @owner);
    like $node->error($file, @owner), qr/42723: function idgen.id_gather\(bigint\) already exists/, 'adopts no lookalike';
    $node->sql('DROP FUNCTION idgen.id_gather', @owner);
    like $node->error($file, db => 'old'), qr/belongs to role "owner"/, q{runs none of the owner's code as a superuser};

    my ($writer, $updater) = map { $node->session(@owner) } 1, 2;
    $writer->query_safe('BEGIN; INSERT INTO posts DEFAULT VALUES');
    $updater->query_safe("BEGIN; $file");
    $writer->query_safe('INSERT INTO posts SELECT FROM generate_series(1, 500)');
    $updater->query_safe('COMMIT');
    is $writer->query_safe(q{INSERT INTO posts DEFAULT VALUES; COMMIT; SELECT count(*), min(idgen.id_time(id, 'js53')) > now() FROM posts}),
      '503|t', 'neither waits for a writer nor holds one up, and keeps the horizon';
    $_->quit for $writer, $updater;

    my @schemas = qw(--schema-only --schema=idgen --schema=idgen_private);
    $node->sql($file, owned_database($node, 'fresh'));
    is $node->dump_text('old', @schemas), $node->dump_text('fresh', @schemas), 'ends as a fresh installation is';
    is $node->sql("DROP TABLE idgen_private.restores; $file SELECT count(*) FROM idgen_private.restores", @owner), 1,
      'brings back a table that an ORM has dropped';
    like $node->error($earlier, @owner), qr/idgen \Q$version\E is installed, which is later than 1.1.9/, 'does not go back';

    like $node->error('SELECT idgen.idgen_uninstall()', @owner), qr/2BP01.*default value for column id of table public.posts/s,
      'dropping is refused while a table needs idgen';
    $node->sql('DROP TABLE posts; CREATE FUNCTION idgen.id_time(mine text) RETURNS int RETURN 1; SELECT idgen.idgen_uninstall()', @owner);
    is $node->sql(<<~'SQL', @owner), 'function idgen.id_time(text)|', q{and then leaves only what was not idgen's};
        SELECT pg_describe_object(classid, objid, 0), to_regnamespace('idgen_private') FROM pg_depend
        WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, 'idgen'::regnamespace)
        SQL
};

subtest 'other roles' => sub {
    my @owner    = owned_database($node, 'roles');
    my @ordinary = (db => 'roles', user => 'ordinary');
    $node->sql(<<~"SQL", @owner);
        ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO ordinary;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO ordinary;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO ordinary;
        $file
        CREATE TABLE posts (id bigint DEFAULT idgen.next_shard_id(5), other bigint DEFAULT idgen.next_shard_id(5, 'sonyflake'));
        SQL
    is $node->sql('INSERT INTO posts SELECT FROM generate_series(1, 3000); SELECT lastval() = max(other) FROM posts', @ordinary),
      't', 'INSERT is all that a role needs';

    $node->sql(join(q{}, map { "GRANT ALL ON ALL $_ IN SCHEMA idgen TO ordinary;" } qw(FUNCTIONS TABLES SEQUENCES)), @owner);
    like $node->error($_, @ordinary), qr/42501/, "no grant or default privilege lets it $_"
      for q{SELECT idgen.idgen_advance_to('2050-01-01', true)}, q{SELECT idgen.idgen_reset_horizon('2000-01-01')},
      q{INSERT INTO idgen.idgen_restored_horizons VALUES ('2050-01-01')}, q{SELECT nextval('idgen_private.clock')},
      (map {"SELECT setval('idgen_private.$_', 1)"} qw(clock opened timeline cutoff flush)), 'SELECT idgen_private.set_clock(1, 0)',
      'SELECT idgen_private.skip_inherited(1)', 'BEGIN; LOCK idgen_private.clock_lock', 'CREATE TABLE idgen_private.t ()',
      'INSERT INTO idgen_private.restores DEFAULT VALUES';

    # Default privileges apply again in a restore.
    my $strays = q{SELECT has_sequence_privilege('idgen_private.clock', 'USAGE, UPDATE')
        OR has_table_privilege('idgen_private.clock_lock', 'UPDATE') OR has_schema_privilege('idgen_private', 'CREATE')};
    for my $case ([ whole => q{} ], [ schema_only => 'SELECT idgen.next_shard_id(5) \gset', '--schema-only' ]) {
        my ($name, $first_use, @options) = @{$case};
        my $granting = join q{}, map {"ALTER DEFAULT PRIVILEGES GRANT ALL ON $_ TO ordinary;"} qw(TABLES SEQUENCES SCHEMAS);
        $node->sql($granting . $node->dump_text('roles', @options), owned_database($node, $name));
        is $node->sql("$first_use\n$strays", db => $name, user => 'ordinary'), 'f', "nor after a restore: $name";
    }

    $node->sql('DROP TABLE posts', @owner);
    like $node->error('SELECT idgen.idgen_uninstall()', @ordinary), qr/42501/, 'it cannot drop idgen';

    $node->sql(<<~'SQL', @ordinary);
        SELECT idgen_private.next_id(0, jsonb_populate_record(idgen_private.default_layout(), '{"tick_ms": 2000000000, "unusable": -1, "sequence_bits": 0}'))
        SQL
    is $node->sql(q{SELECT idgen.idgen_horizon() < now() + '3 s'}, @ordinary), 't', 'a made-up layout does not move the horizon far';

    $node->sql($file, db => 'taken');
    is $node->error('SELECT idgen.idgen_advance_to(now())', db => 'taken', user => 'owner'), q{},
      q{the database's owner may advance, whoever installed idgen};
};

subtest 'a hostile schema' => sub {
    my @owner  = owned_database($node, 'hostile');
    my $script = edition_file('idgen.sql', 'SCHEMA=trap');
    my $code   = lc $script =~ s/--.*//gr;
    my $words  = join q{,}, map { qq{"$_"} } uniq $code =~ m{\w+|[-+*/<>=~!#%^&|]+}g;
    my $ours   = join q{,}, uniq $code =~ /function \@extschema\@\.(\w+)/g;
    $node->sql("\\set words '{$words}'\n\\set ours '{$ours}'\n\\i test/t/extension_lookalikes.sql", @owner);

    is $node->error(<<~"SQL", db => 'hostile'), q{}, 'captures nothing from installing, updating or calling';
        SET search_path = trap, pg_catalog;
        $script
        $script
        CREATE TEMP TABLE regclass ();
        SELECT trap.id_parts(id), trap.id_gather(trap.id_scatter(id)), trap.id_from_uuid(trap.id_to_uuid(id)),
            trap.id_from_text(trap.id_to_text(id, 'base62'::pg_catalog.text), 'base62'::pg_catalog.text),
            trap.id_between(id, trap.id_time(id), trap.idgen_horizon()), trap.make_id(trap.id_time(id), 1, 1)
        FROM trap.next_shard_ids(5, 300) id;
        SELECT trap.next_shard_ids(5, 300, 'sonyflake epoch=2020-01-01T00:00Z'::trap.id_layout);
        SELECT trap.idgen_advance_to(pg_catalog.now(), false), trap.shard_for_text('a'::pg_catalog.text, 3), trap.last_shard_id()
        SQL
};

done_testing;
