# Dump and restore. The source's clock is a day ahead of the target's, so that ids go on in order
# only if the dump carries the horizon.
use strict;
use warnings;

use Idgen::Node;
use Idgen::Sources qw(set_up_sources draw continues_after);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $source = Idgen::Node->create('source', clock => '+1d', bare => 1);
my $target = Idgen::Node->create('target', clock => '+0',  bare => 1);
$_->sql('CREATE ROLE owner LOGIN; CREATE ROLE reader LOGIN IN ROLE pg_read_all_data') for $source, $target;

my @app = (db => 'app', user => 'owner');
$source->sql('CREATE DATABASE app OWNER owner');
$source->sql(<<~'SQL', @app);
    CREATE EXTENSION idgen;
    CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_shard_id(5),
        short bigint DEFAULT next_shard_id(5, 'js53 epoch=2025-01-01'));
    CREATE INDEX ON photos (id_time(short, 'js53 epoch=2025-01-01'));
    INSERT INTO photos SELECT FROM generate_series(1, 100);
    SQL
set_up_sources($source, @app);
my $seen = draw($source, @app);

my $serial = 0;

# Runs a client that must neither fail nor warn.
sub quietly {
    my ($node, @command) = @_;
    return $node->command_checks_all(\@command, 0, [], [qr/\A\z/], "@command" =~ s{ /\S+}{}gr);
}

sub dump_of {
    my ($node, $db, @options) = @_;
    my $path = $node->basedir . '/dump' . ++$serial;
    quietly($node, 'pg_dump', '--no-sync', @options, '--file', $path, $db);
    return $path;
}

sub restore {
    my ($path, $db, @options) = @_;
    return quietly($target, qw(psql -Xq --set ON_ERROR_STOP=1), @options, '--file', $path, $db)
      if -f $path && slurp_file($path) =~ /\A--/;
    return quietly($target, 'pg_restore', @options, '--dbname', $db, $path);
}

sub new_database {
    my $db = 'copy' . ++$serial;
    $target->sql("CREATE DATABASE $db OWNER owner");
    return $db;
}

# Each case: pg_dump's options, and the restore's.
for my $case (
    [ '--format=plain' ],
    [ '--format=plain --username=owner',  '--username=owner --single-transaction' ],
    [ '--format=custom --username=reader', '--username=owner' ],
    [ '--format=tar',                     '--single-transaction --no-owner --no-privileges' ],
    [ '--format=directory --jobs=2',      '--jobs=2 --username=owner' ],
    [ '--inserts',                        '--username=owner' ],
    [ '--column-inserts --rows-per-insert=7 --on-conflict-do-nothing --quote-all-identifiers' ],
    [ '--format=custom --serializable-deferrable --enable-row-security' ],
  )
{
    my ($dumping, $restoring) = map { [ split q{ }, $_ // q{} ] } @{$case}[ 0, 1 ];
    my $db = new_database();
    restore(dump_of($source, 'app', @{$dumping}), $db, @{$restoring});
    continues_after($target, $seen, "ids go on after $case->[0]", db => $db, user => 'owner');
}

my $dump = dump_of($source, 'app', '--format=custom');

subtest 'the schema first, and the data with triggers off' => sub {
    my $db = new_database();
    restore($dump, $db, '--schema-only');
    is $target->sql(q{SELECT id_time(next_shard_id(5)) < now() + '1 h'}, db => $db), 't',
      'the schema alone does not bring the horizon';
    restore($dump, $db, '--data-only', '--disable-triggers');
    continues_after($target, $seen, 'the data does', db => $db);
    is $target->sql(<<~'SQL', db => $db), 't|t', 'and the defaults work';
        WITH new AS (INSERT INTO photos DEFAULT VALUES RETURNING *)
        SELECT bool_and(new.id > old.id), bool_and(new.short > old.short) FROM new, photos old
        SQL
};

subtest 'a copy of a copy that was never used' => sub {
    my ($one, $other) = (new_database(), new_database());
    restore($dump, $one);
    $target->restart('immediate');
    restore(dump_of($target, $one), $other);
    continues_after($target, $seen, 'has the horizon', db => $other);
    is $target->sql('SELECT count(*) FROM idgen_restored_horizons', db => $other), 1,
      'as one row, however often it is copied';
};

subtest 'a newer dump, into a database in use' => sub {
    my $db = new_database();
    restore($dump, $db, '--schema-only');
    my $session = $target->session(db => $db);

    # The clock stands still, so the session's permit does not run out by itself.
    $target->set_clock($target->sql(q{SELECT date_trunc('second', now() AT TIME ZONE 'UTC')}));
    $session->query_safe(<<~'SQL');
        BEGIN ISOLATION LEVEL REPEATABLE READ;
        DECLARE running CURSOR FOR SELECT next_shard_id(5) FROM generate_series(1, 2);
        FETCH running
        SQL
    restore($dump, $db, '--data-only');
    cmp_ok $session->query_safe('FETCH running'), '>',
      $target->sql('SELECT max(id) FROM photos', db => $db), 'moves a statement that is running';
    $session->quit;
    $target->set_clock('+0');
};

subtest 'an older dump, into a database in use' => sub {
    my ($db, $copy) = (new_database(), new_database());
    restore($dump, $db, '--schema-only');
    my $session = $target->session(db => $db);
    $target->set_clock('+2d');
    $session->query_safe('SELECT next_shard_id(5)');
    $target->set_clock('+0');
    restore($dump, $db, '--data-only');

    # The permit from before the restore still covers this, so nothing here writes the horizon again.
    my $id = $session->query_safe('SELECT next_shard_id(5)');
    $session->quit;
    restore(dump_of($target, $db), $copy);
    cmp_ok $target->sql('SELECT next_shard_id(5)', db => $copy), '>', $id,
      'leaves the horizon as it was for a second dump';
    $target->restart('immediate');
    cmp_ok $target->sql('SELECT next_shard_id(5)', db => $db), '>', $id, 'and for a crash';
};

subtest 'an older dump, with --clean' => sub {
    my @db = (db => new_database(), user => 'owner');
    restore($dump, $db[1], '--username=owner');
    continues_after($target, $seen, 'restored once', @db);
    my $session = $target->session(@db);
    $target->set_clock('+3d');
    my $id    = $session->query_safe('SELECT next_shard_id(5)');
    $target->set_clock('+0');

    restore($dump, $db[1], '--clean', '--username=owner');
    $target->restart('immediate');
    $session->quit;
    cmp_ok $target->sql('SELECT next_shard_id(5)', @db), '>', $id,
      'keeps the horizon of the extension that it replaces';
};

subtest 'a renamed schema' => sub {
    $source->sql(q{ALTER SCHEMA public RENAME TO "Our Ids"}, db => 'app');
    my $db = new_database();
    restore(dump_of($source, 'app'), $db);
    $target->sql(qq{ALTER DATABASE $db SET search_path = "Our Ids"});
    continues_after($target, $seen, 'is found by the dump', db => $db);
};

subtest 'pg_dumpall' => sub {
    my $path = $source->basedir . '/all';
    quietly($source, 'pg_dumpall', '--no-sync', '--file', $path);
    $target->psql('postgres', "\\i $path", on_error_stop => 0);    # the roles exist
    $target->sql(q{ALTER DATABASE app SET search_path = "Our Ids"});
    continues_after($target, $seen, 'carries the horizon', db => 'app');
};

done_testing;
