# From each release to today's version: a new library under running sessions, ALTER EXTENSION, and dumps.
# Whatever a release can store belongs in fill() and stored(), or, if it is an unfinished operation, in
# extension_update_operations.pl.
use strict;
use warnings;

use Idgen::Fleet;
use Idgen::Released qw(released_folder);
use Idgen::Sources qw(set_up_sources draw_sql draw continues_after);
use IPC::Run ();
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

my $fleet = Idgen::Fleet->new(main => {});
my $node  = $fleet->node('main');
$node->sql('CREATE ROLE owner LOGIN');

my @releases = qw(1.0.0 1.1.0);

sub owner_of { my ($db) = @_; return (db => $db, user => 'owner') }
sub create_database { my ($db) = @_; return $node->sql("CREATE DATABASE $db OWNER owner") }

subtest 'an updated database equals a fresh one' => sub {
    my %install = (fresh => q{}, map { tr/./_/r =~ s/^/from_/r => "VERSION '$_'; ALTER EXTENSION idgen UPDATE" } @releases);
    my %definitions;
    for my $db (keys %install) {
        create_database($db);
        $node->sql(qq{CREATE SCHEMA "Id s"; CREATE EXTENSION idgen SCHEMA "Id s" $install{$db}}, owner_of($db));

        # In this mode pg_dump spells out each of an extension's members. Only the OIDs may differ.
        my ($dump) = run_command([ qw(pg_dump --schema-only --binary-upgrade), $node->connstr($db) ]);
        $dump =~ s/^.*(?:binary_upgrade_set_next_|relfrozenxid|setval\('idgen_private.(?:origin|settled)'|WHERE oid = '\d|restrict ).*\n//mg;
        $dump =~ s/(binary_upgrade_create_empty_extension\(.*?)'\{[\d,]+\}'.*/$1/;
        my $dumped = 'SELECT t::regclass::text, filter FROM pg_extension, unnest(extconfig, extcondition) u (t, filter) ORDER BY 1';
        $definitions{$db} = [ split(/\n/, $dump), $node->sql($dumped, db => $db) ];
    }
    like "@{ $definitions{fresh} }", qr/CREATE FUNCTION "Id s".next_shard_id.*GRANT/, 'the dump has the members';
    is_deeply $definitions{$_}, $definitions{fresh}, "$_, in objects, definitions, comments and privileges"
      for grep { /^from/ } sort keys %install;
};

my @nodes = qw(one two);
my @one   = owner_of('one');
my ($released, $library, $token);

# Upgrading a package replaces the library's file. Here the functions load it through a link.
sub install_library {
    my ($file) = @_;
    unlink $library;
    return symlink($file, $library) || BAIL_OUT("could not link the library: $!");
}
sub use_link { return "UPDATE pg_proc SET probin = '$library' WHERE probin = '\$libdir/idgen'" }

sub old_ctl {
    my (@arguments) = @_;
    local $fleet->{program} = "$released/idgenctl";
    my ($code, $output) = $fleet->run(@arguments);
    return "exit $code: $output";
}

sub old_ctl_ok { my (@arguments) = @_; return like old_ctl(@arguments), qr/^exit 0/, "the old idgenctl's $arguments[0]" }

sub fill {
    old_ctl_ok('add-node', $_, $fleet->conninfo(main => $_)) for @nodes;
    old_ctl_ok(qw(init --shards 12 --file), $fleet->file('schema.sql', <<~'SQL'));
        CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), user_id bigint NOT NULL);
        SQL
    old_ctl_ok(qw(migrate --file), $fleet->file('caption.sql', 'ALTER TABLE photos ADD caption text;'));
    old_ctl_ok(qw(router photos --key user_id));
    $node->sql('INSERT INTO photos_in (user_id) SELECT generate_series(1, 120)', db => 'one');

    set_up_sources($node, @one);
    $node->sql(<<~'SQL', @one);
        SELECT idgen_create_counter('unused', 7, 3, 'public'), idgen_create_worker_pool('web', 100, 110);
        INSERT INTO idgen_restored_horizons VALUES (now());
        INSERT INTO idgen_restored_counters VALUES ('restored', 1, 1, 'public', 500);
        CREATE TABLE legacy (id serial PRIMARY KEY, layout id_layout DEFAULT 'twitter epoch=2020-01-01');
        SELECT count(*) FROM idgen_convert_column('legacy', 'id', 1);
        INSERT INTO legacy DEFAULT VALUES;

        CREATE INDEX ON legacy (id_time(id), id_shard(id, layout)) WHERE id_between(id, '2024-01-01Z', 'infinity');
        CREATE TABLE drawn (id bigint PRIMARY KEY, ticket bigint UNIQUE);
        CREATE TABLE by_shard (id bigint) PARTITION BY HASH (id id_shard_ops);
        SELECT format('CREATE VIEW %I AS TABLE %I', 'on_' || relname, relname) FROM pg_class
        WHERE relname ^@ 'idgen_' AND relkind IN ('r', 'v') \gexec
        SQL
    # A view on each function, which an update that dropped it would run into.
    $node->sql(<<~'SQL', db => 'one');
        SELECT format('CREATE VIEW on_%s AS SELECT FROM %s(%s)', row_number() OVER (), proname,
            (SELECT string_agg('NULL::' || type::regtype, ', ') FROM unnest(proargtypes) type))
        FROM pg_proc WHERE pronamespace = 'public'::regnamespace AND proname !~ '^(id_layout|postgres_fdw)' \gexec
        GRANT EXECUTE ON FUNCTION idgen_create_counter TO pg_monitor;
        SQL
    $token = $node->sql(q{SELECT token FROM idgen_claim_worker('web', '1 h')}, @one);

    # The mover is killed during an offline copy, which leaves the shard's writes paused.
    $node->sql(<<~'SQL', db => 'two');
        CREATE FUNCTION stall() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_sleep(1000) WHERE current_setting('application_name') !~ 'rehearsal'; END $$;
        CREATE EVENT TRIGGER stall ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION stall();
        SQL
    local $fleet->{program} = "$released/idgenctl";
    my $run = $fleet->start(qw(move 0 two), $released =~ /1[.]0[.]0$/ ? () : '--offline');
    $node->wait_until(q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
    $run->{harness}->signal('KILL');
    $node->sql(<<~'SQL', db => 'two');
        SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE wait_event = 'PgSleep';
        DROP FUNCTION stall CASCADE;
        SQL
    like join(': ', $fleet->finish($run)), qr/^signal 9.*pausing writes/s, 'a move is cut short';
    return;
}

sub stored {
    return join "\n", $node->sql(<<~'SQL', db => 'one'), map { $node->sql(<<~'SQL', db => $_) } @nodes;
        TABLE legacy;
        SELECT name, start, stride, usable_by, CASE WHEN name <> 'tickets' THEN reserved_to END
        FROM idgen_counter_status ORDER BY name;
        TABLE idgen_worker_pools;
        SELECT * FROM idgen_worker_status ORDER BY worker;
        SELECT id, user_id FROM photos ORDER BY id;
        SQL
        SELECT name, conninfo, weight FROM idgen_nodes ORDER BY name;
        TABLE idgen_shards ORDER BY shard;
        SELECT shard, source, target, started_at, verified FROM idgen_moves;
        SELECT shard, name, checksum, applied_at FROM idgen_migrations ORDER BY shard, name;
        SQL
}

sub take_dumps {
    my ($version) = @_;
    my $seen = draw($node, @one);
    $node->command_ok([ qw(pg_dump -f), $node->basedir . "/$_-$version", $_ ], "$_ is dumped at $version") for @nodes;
    return $seen;
}

sub goes_on {
    my ($before, $seen) = @_;
    is stored(), $before, 'all that was stored is there';
    continues_after($node, $seen, 'ids and tickets go on', @one);
    is $node->error("SELECT idgen_renew_worker('$token', '1 s')", @one), q{}, 'and so does a lease';
    like $node->error('INSERT INTO shard_0000.photos (user_id) VALUES (0)', db => 'one'), qr/55000/,
      'the moving shard is still paused';
    $fleet->ends([qw(move 0 two)], 0, qr/moved from "one" to "two"/, 'its move can be finished');
    $fleet->ends([ qw(migrate --file), "$fleet->{files}/caption.sql" ], 0, qr/12 shards had/, 'files are known');
    is $node->sql(<<~'SQL', db => 'one'), "two\n121", 'and the router works';
        INSERT INTO photos_in (user_id) VALUES (0) RETURNING id_node(id);
        WITH changed AS (UPDATE photos SET caption = 'x' RETURNING 1) SELECT count(*) FROM changed;
        SQL
    return;
}

sub update_fleet {
    my ($release) = @_;
    $released = released_folder($release);
    $library  = $node->basedir . '/idgen.so';
    install_library("$released/idgen.so");
    for my $db (@nodes) {
        $node->sql("DROP DATABASE IF EXISTS $db");
        create_database($db);
        $node->sql("CREATE EXTENSION idgen VERSION '$release'", owner_of($db));
        $node->sql(use_link(), db => $db);
    }
    $node->restart;    # so that the old library lays out shared memory
    $fleet->enter($fleet->conninfo(main => 'one'));
    fill();

    my $before = stored();
    my %seen   = (old => take_dumps('old'));
    my $old    = $node->session(@one);
    $old->query_safe(draw_sql());
    my $old_reader = $node->session(db => 'one');
    $old_reader->query_safe('SELECT shard_node(0)');
    my $old_pid = $old->query_safe('SELECT pg_backend_pid()');

    install_library($node->config_data('--pkglibdir') . '/idgen.so');
    my $maps = "SELECT pg_read_file('/proc/' || %s || '/maps') ~ 'released/.*idgen.so'";
    is $node->sql('SELECT FROM shard_node(0);' . sprintf("$maps; $maps", 'pg_backend_pid()', $old_pid), db => 'one'),
      "f\nt", 'new sessions get the new library, and an open one keeps the old';
    my $by_turns = sub {
        my ($name) = @_;
        my $ticket = q{SELECT next_ticket('tickets')};
        my @tickets = map { ($old->query_safe($ticket), $node->sql($ticket, @one)) } 1 .. 3;
        is "@tickets", join(q{ }, map { $tickets[0] + 2 * $_ } 0 .. 5), "$name, they share a counter";
        continues_after($node, $old->query_safe(draw_sql()), 'and the shards', @one);
        is $node->error_in($old, "SELECT idgen_renew_worker('$token', '1 s')"), q{}, 'the old one renews a lease';
    };
    $by_turns->('before the update');

    my $script = $fleet->file(load => q{INSERT INTO drawn VALUES (next_shard_id(5), next_ticket('tickets'));});
    my $load   = IPC::Run::start(
        [ qw(pgbench --no-vacuum --client=2 --rate=200 --time=300 --file), $script, $node->connstr('one') ],
        '>', \my $report, '2>&1');
    $node->wait_until('SELECT count(*) > 0 FROM drawn', db => 'one');
    my $open = $node->session(@one);
    $open->query_safe('BEGIN; TABLE idgen_shards; ' . draw_sql());

    is $node->error(
        q{BEGIN; SET lock_timeout = '30 s'; SET ROLE owner; ALTER EXTENSION idgen UPDATE; RESET ROLE; } . use_link() . '; COMMIT',
        db => $_
      ), q{}, "the owner updates $_ under load, and does not wait for an open transaction that has ids"
      for @nodes;
    $open->quit;
    my $drawn = $node->sql('SELECT count(*) FROM drawn', @one);
    $node->wait_until("SELECT count(*) > $drawn + 20 FROM drawn", db => 'one');
    $load->kill_kill;
    unlike $report, qr/error|abort/i, 'the load has no error';
    $by_turns->('after it');
    $old->quit;
    is $node->sql(q{SELECT has_function_privilege('pg_monitor', 'idgen_create_counter'::regproc, 'EXECUTE')}, @one),
      't', q{a user's grant stays};

    $fleet->ends(['upgrade'], 0, $release eq '1.0.0' ? qr/guarded 12 tables/ : qr/already/,
        'idgenctl upgrade does the rest, though a move is unfinished');
    is $node->error_in($old_reader, 'SELECT FROM photos WHERE false'), q{}, 'a session with the old library can use a router';
    $old_reader->quit;
    $seen{new} = take_dumps('new');
    subtest 'updated', \&goes_on, $before, $seen{new};

    for my $version (qw(old new)) {
        for my $db (@nodes) {
            $node->sql("DROP DATABASE $db WITH (FORCE)");
            create_database($db);
            $node->sql("\\i @{[ $node->basedir ]}/$db-$version", db => $db);
            $node->sql("SELECT idgen_set_local_node('$db')", owner_of($db));
        }
        subtest "restored from the $version dump", \&goes_on, $before, $seen{$version};
    }
    like $node->error('UPDATE photos SET user_id = 1 WHERE user_id = 0', db => 'one'), qr/23514/,
      'the guards survive a dump and a move';
    return;
}

subtest "a fleet in use at $_", \&update_fleet, $_ for @releases;

done_testing;
