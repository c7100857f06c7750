# A move or an import that 1.1.0 left unfinished can be finished after the update, and undone before
# or after it. The update itself undoes or finishes a conversion.
use strict;
use warnings;

use Carp qw(croak);
use Idgen::Fleet;
use Idgen::Released qw(released_folder);
use Test::More;

my $released = released_folder('1.1.0');
my $fleet    = Idgen::Fleet->new(main => {});
my $server   = $fleet->node('main');
$server->sql('CREATE ROLE owner LOGIN');

sub at { my ($db) = @_; return $fleet->conninfo(main => $db) . ' user=owner' }
sub in { my ($db, $sql) = @_; return $server->sql($sql, db => $db, user => 'owner') }

sub old_ctl {
    my (@arguments) = @_;
    local $fleet->{program} = "$released/idgenctl";
    return $fleet->ctl(@arguments);
}

# Kills the old idgenctl at the end of the first DDL command in a database that matches a pattern,
# or, for 'handover', as it changes that database's map.
sub kill_at {
    my ($db, $pattern, @arguments) = @_;
    my $stall = q{PERFORM pg_advisory_lock(77), pg_sleep(1000) WHERE current_setting('application_name') !~ 'rehearsal'};
    $server->sql($pattern eq 'handover' ? <<~"SQL" : <<~"SQL", db => $db);
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS \$\$ BEGIN $stall; RETURN NULL; END \$\$;
        CREATE TRIGGER stall AFTER UPDATE ON idgen_shards FOR EACH ROW EXECUTE FUNCTION stall();
        SQL
        CREATE FUNCTION stall() RETURNS event_trigger LANGUAGE plpgsql
            AS \$\$ BEGIN $stall AND current_query() ~ '$pattern'; END \$\$;
        CREATE EVENT TRIGGER stall ON ddl_command_end EXECUTE FUNCTION stall();
        ALTER EVENT TRIGGER stall ENABLE ALWAYS;
        SQL
    local $fleet->{program} = "$released/idgenctl";
    my $run = $fleet->start(@arguments);
    until ($server->sql(q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 77})) {
        $run->{harness}->pump_nb;
        $run->{harness}->pumpable or croak "idgenctl ended before $pattern: $run->{output}";
    }
    $run->{harness}->signal('KILL');
    $server->sql(<<~'SQL', db => $db);
        SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name ~ '^idgenctl';
        DROP FUNCTION stall CASCADE;
        SQL
    return $fleet->finish($run);
}

my $tables = <<~'SQL';
    CREATE TABLE users (id %s PRIMARY KEY, name text CHECK (id > 0));
    CREATE TABLE posts (user_id %s REFERENCES users ON DELETE CASCADE, n integer PRIMARY KEY);
    SQL
my $rows = 'INSERT INTO users SELECT FROM generate_series(1, 50); INSERT INTO posts SELECT id, rank() OVER (ORDER BY id) FROM users';

$server->sql("CREATE DATABASE $_ OWNER owner") for qw(one two app);
in($_, q{CREATE EXTENSION idgen VERSION '1.1.0'}) for qw(one two);
$fleet->enter(at('one'));
old_ctl('add-node', $_, at($_)) for qw(one two);
old_ctl(qw(init --shards 2 --file),
    $fleet->file('schema.sql', sprintf $tables, 'bigint DEFAULT next_shard_id(:shard)', 'bigint'));
in('app', sprintf($tables, 'serial', 'integer') . $rows);
$server->sql("CREATE DATABASE fresh_$_ TEMPLATE $_") for qw(one two app);

sub start_afresh {
    my (@databases) = @_;
    $server->sql(join q{}, map { "DROP DATABASE $_ (FORCE); CREATE DATABASE $_ TEMPLATE fresh_$_ OWNER owner;" } @databases);
    in($_, "SELECT idgen_set_local_node('$_')") for grep { $_ ne 'app' } @databases;
    return $fleet->enter(at($databases[0]));
}

sub schemas {
    my (@databases) = @_;
    return [ map { split /\n/, $server->dump_text($_, '--schema-only') } @databases ];
}

# operation(NAME, OPTION...): cuts an operation short, and tries each way to end it.
#   databases => those it changes, -d first   prepare, begin => code that runs before and as it begins
#   finish, abort => idgenctl's arguments     finished, undone => code that tests the outcome
sub operation {
    my ($name, %option) = @_;
    my @databases = @{ $option{databases} };
    my $before;
    my $cut_short = sub {
        start_afresh(@databases);
        $option{prepare}->() if $option{prepare};
        $before //= schemas(@databases);
        $option{begin}->();
    };

    $cut_short->();
    $fleet->ends($option{finish}, 3, qr/has idgen 1[.]1[.]0.*idgenctl upgrade/s, "$name: it needs the update");
    $fleet->ctl('upgrade');
    $fleet->ends($option{finish}, 0, qr//, '... and can then be finished');
    $option{finished}->();

    for my $when ($option{abort} ? qw(before after) : ()) {
        $cut_short->();
        $fleet->ctl('upgrade') if $when eq 'after';
        $fleet->ends($option{abort}, 0, qr//, "... or undone $when the update");
        is_deeply schemas(@databases), $before, '... with no trace';
        $option{undone}->();
    }
    return;
}

my $count = 'SELECT count(*) FROM %1$s.users JOIN %1$s.posts ON id = user_id';
for my $case ([ 'a move during its copy', 'ADD CONSTRAINT' ], [ 'a move in its handover', 'handover' ]) {
    my ($name, $pattern) = @{$case};
    my $has_shard = sub {
        my ($db) = @_;
        my $delete = 'DELETE FROM shard_0000.users WHERE id = (SELECT min(id) FROM shard_0000.users);';
        like in($db, $delete . sprintf $count, 'shard_0000') . $fleet->findings, qr/^49(?:old-version)?$/,
          "... and $db has the shard, whole and writable";
    };
    operation $name,
      databases => [qw(one two)],
      prepare   => sub { in('one', "SET search_path = shard_0000; $rows") },
      begin     => sub { kill_at('two', $pattern, qw(move 0 two)) },
      finish    => [qw(move 0 two)],
      finished  => sub { $has_shard->('two') },
      abort     => [qw(move --abort 0)],
      undone    => sub { $has_shard->('one') };
}

start_afresh(qw(one two));
kill_at('two', 'ADD CONSTRAINT', qw(move 0 two --keep));
$fleet->ctl('upgrade');
$fleet->ends([qw(move 0 two)], 0, qr/keeping the old copy/, "1.1.0's --keep holds after the update");

# Only a superuser can keep the shards' foreign keys quiet on every version of the server.
$server->sql('ALTER ROLE owner SUPERUSER');
my @import = ('import', '--from', at('app'), qw(--table users:id posts:user_id));
my $imported = sub { in('one', sprintf $count, 'shard_0000') + in('two', sprintf $count, 'shard_0001') };
my $write    = sub { $server->error('DELETE FROM users WHERE id = 2', db => 'app') };
for my $case (
    [ 'an import after its first run', sub { old_ctl(@import); in('app', 'DELETE FROM users WHERE id = 1') } ],
    [ 'an import whose source is sealed',
        sub { in('app', 'DELETE FROM users WHERE id = 1'); kill_at('one', 'DROP SCHEMA.*idgen_import', @import, '--finish') } ])
{
    operation $case->[0],
      databases => [qw(one two app)],
      begin     => $case->[1],
      finish    => [ @import, qw(--finish --unique-per-shard posts_pkey) ],
      finished  => sub { like $imported->() . $write->(), qr/^49psql.*55000/, '... with all rows, and a sealed source' },
      abort     => [ 'import', '--from', at('app'), '--abort' ],
      undone    => sub { is $imported->() . $write->(), 0, '... but for empty shards and a writable source' };
}

$server->sql('ALTER ROLE owner NOSUPERUSER');
my @convert = qw(convert --shard 5 users.id);
start_afresh('app');
in('app', <<~'SQL');
    CREATE EXTENSION idgen VERSION '1.1.0';
    CREATE FUNCTION as_owner() RETURNS boolean LANGUAGE plpgsql
        AS $$ BEGIN ASSERT current_user = 'owner'; RETURN true; END $$;
    ALTER TABLE users ADD CHECK (id < 0 OR as_owner());
    CREATE TRIGGER lazy BEFORE UPDATE ON users FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
    SQL
$server->sql('DROP DATABASE fresh_app; CREATE DATABASE fresh_app TEMPLATE app');
my $before = schemas('app');
for my $case ([ 'before its swap is undone', '^CREATE UNIQUE INDEX CONCURRENTLY', "f\n50|integer" ],
    [ 'after its swap is finished', 'VALIDATE CONSTRAINT users_id_check', "t\n50|bigint" ])
{
    my ($name, $pattern, $columns) = @{$case};
    start_afresh('app');
    kill_at('app', $pattern, @convert);
    $fleet->ends([qw(convert --abort)], 3, qr/has idgen 1[.]1[.]0/, 'a conversion needs the update');
    in('app', 'ALTER EXTENSION idgen UPDATE');
    is in('app', <<~'SQL'), "$columns\n5|5|0", "one that stopped $name by that";
        INSERT INTO users DEFAULT VALUES RETURNING id > 2^31;
        SELECT count(*), pg_typeof(min(user_id)) FROM users JOIN posts ON id = user_id;
        SELECT count(*) FILTER (WHERE convalidated), count(*), count(obj_description(oid, 'pg_constraint'))
        FROM pg_constraint WHERE conrelid IN ('users'::regclass, 'posts'::regclass) AND contype <> 'n';
        SQL
    is_deeply schemas('app'), $before, '... with no trace' if $name =~ /undone/;
    $fleet->ctl(@convert);
    is in('app', 'INSERT INTO users DEFAULT VALUES RETURNING id = lastval()'), 't', '... and can be run again';
}

done_testing;
