# An import refuses what it cannot carry, and a dry run that passes means a real run that passes.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet  = Idgen::Fleet->new(main => {});
my $server = $fleet->node('main');
$server->sql('CREATE ROLE app LOGIN');
$server->sql("CREATE DATABASE $_ OWNER app") for qw(one two old);

sub at { my ($db) = @_; return $fleet->conninfo(main => $db) . ' user=app' }
sub in { my ($db, $sql) = @_; return $server->sql($sql, db => $db, user => 'app') }

$fleet->enter(at('one'));
$fleet->ctl('add-node', $_, at($_)) for qw(one two);
$fleet->ctl(qw(init --shards 4 --file), $fleet->file('empty.sql', 'SELECT'));
in($_, q{CREATE TABLE countries (code text PRIMARY KEY); INSERT INTO countries VALUES ('fr')}) for qw(one two old);
in('one', q{INSERT INTO countries VALUES ('de')});

my @import = ('import', '--from', at('old'));

# Makes the source's tables, and the shards', in which :shard is the shard's number.
sub tables {
    my ($source, $shards) = @_;
    in('old', "DROP SCHEMA IF EXISTS app CASCADE; CREATE SCHEMA app; SET search_path = app, public; $source");
    for my $node (qw(one two)) {
        in($node, join q{;}, map {
            "DROP SCHEMA shard_000$_ CASCADE; CREATE SCHEMA shard_000$_; SET search_path = shard_000$_, public;" . $shards =~ s/:shard/$_/gr
        } split /\n/, in($node, "SELECT shard FROM idgen_shards WHERE node = '$node'"));
    }
    return;
}

sub refused {
    my ($name, $pattern, @options) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    $fleet->ends([ @import, qw(--table app.t:k), @options, $_ ], 3, $pattern, "$name ($_)") for qw(--dry-run --finish);
    return;
}

sub passes {
    my ($name, @options) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return $fleet->ends([ @import, qw(--table app.t:k), @options, '--dry-run' ], 0, qr/would import/, $name);
}

note 'Data outside the columns';
my $holders = <<~'SQL';
    CREATE DOMAIN lo AS oid; CREATE DOMAIN image AS lo; CREATE TYPE file AS (name text, pages image[]);
    CREATE TABLE t (k int, a oid, b image, c file[], d text, e text, f bigint);
    SQL
tables("$holders; INSERT INTO t (k, d, f, e) SELECT n, lo_create(0), lo_create(0), n FROM generate_series(1, 20) n", $holders);
refused 'large objects, wherever their numbers are kept', qr/"a" of app.t may refer to large objects.*"b".*"c".*"d" of [^\n]*\n *column "f"/s;
in('old', 'SELECT lo_unlink(oid) FROM pg_largeobject_metadata');

tables('CREATE TABLE t (k int); CREATE TABLE child (secret text) INHERITS (t)', 'CREATE TABLE t (k int); CREATE TABLE child (k int)');
refused "a child's own columns", qr/app.child has columns that its parent lacks/;
in('old', 'ALTER TABLE app.child DROP secret');
refused 'a child beside its parent', qr/app.child would be imported twice/, 'app.child:k';

note 'Constraints that the shards cannot keep';
tables(<<~'OLD', <<~'NEW');
    CREATE TABLE t (id int PRIMARY KEY, k int, email text UNIQUE, n serial UNIQUE, token uuid, during int4range,
                    nick text, UNIQUE (k, nick), CONSTRAINT covering UNIQUE (nick) INCLUDE (k), EXCLUDE USING gist (during WITH &&));
    CREATE UNIQUE INDEX folded ON t (lower(nick), (k + 0));
    CREATE TABLE lines (k int, t_id int REFERENCES t, line int, PRIMARY KEY (t_id, line));
    OLD
    CREATE TABLE t (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), k int, email text UNIQUE, n serial UNIQUE,
                    token uuid UNIQUE DEFAULT gen_random_uuid(), during int4range, nick text);
    CREATE TABLE lines (k int, t_id bigint REFERENCES t, line int, PRIMARY KEY (t_id, line));
    NEW
my @unkept = qw(covering folded t_during_excl t_email_key t_n_key t_token_key);
refused 'unique keys without the key', qr/"t_email_key" of "t" lacks the key "k".*--unique-per-shard @unkept\n/s, 'app.lines:k';
refused '... each of which must be accepted', qr/--unique-per-shard covering\n/, 'app.lines:k', '--unique-per-shard', @unkept[ 1 .. $#unkept ];
refused 'triggers that this user cannot silence', qr/session_replication_role/, 'app.lines:k';
$server->sql('ALTER ROLE app SUPERUSER');
passes '... and then it passes', 'app.lines:k', '--unique-per-shard', @unkept;
$fleet->ends([ @import, qw(--table app.t:k --dry-run --unique-per-shard), @unkept ], 0, qr/warning: app.lines has a foreign key to app.t/,
    'a foreign key that stays in the source');
$fleet->ends([ @import, qw(--table app.t:k --finish --unique-per-shard), @unkept ], 3, qr/app.lines has a foreign key to app.t/,
    '... must be gone by --finish');

tables('CREATE TABLE t (k int); INSERT INTO t VALUES (1), (1)', 'CREATE TABLE t (k int UNIQUE DEFERRABLE)');
refused 'a constraint that only a trigger checks', qr/deferrable UNIQUE [(]k[)] is not on app.t/;

SKIP: {
    skip 'the server has no ICU', 2 if $server->error(q{CREATE COLLATION probe (provider = icu, locale = 'und')});
    tables(<<~'OLD', 'CREATE TABLE t (k text)');
        CREATE COLLATION loose (provider = icu, locale = '@colStrength=secondary', deterministic = false);
        CREATE TABLE t (k text); CREATE UNIQUE INDEX any_case ON t (k COLLATE loose);
        OLD
    refused 'an index that takes different keys for equal', qr/"any_case" of "t" lacks the key/;
}

tables('CREATE TABLE t (k int); ALTER TABLE t ENABLE ROW LEVEL SECURITY', 'CREATE TABLE t (k int)');
refused 'row security that the shards lack', qr/app.t has row security/;
in('old', 'ALTER TABLE app.t DISABLE ROW LEVEL SECURITY');
in('two', 'SET client_min_messages = error; CREATE PUBLICATION everything FOR ALL TABLES');
refused 'a table that takes no DELETE', qr/shard_000\d.t is published/;
in('two', 'DROP PUBLICATION everything');

in('two', 'CREATE TABLE t (k int UNIQUE); CREATE VIEW recent AS TABLE t');
$fleet->ends([ qw(import --from), at('two'), qw(--table t:k --finish) ], 3, qr/view public.recent would show the old rows/,
    'a view on a source that is a node');

my $long = 'p' x 62;
tables('CREATE TABLE t (k int); INSERT INTO t VALUES (1), (2)',
    join q{;}, 'CREATE TABLE t (k int) PARTITION BY LIST (k)', map { "CREATE TABLE $long$_ PARTITION OF t FOR VALUES IN ($_)" } 1, 2);
passes 'partitions whose names differ only in their last byte';

note 'What only the rows show';
my $rows = q{INSERT INTO t SELECT n, 'fr' FROM generate_series(1, 40) n; INSERT INTO t SELECT n, 'de' FROM generate_series(1, 8) n};
for my $case (
    [ 'a row that one node lacks in a shared table', 'CREATE TABLE t (k int, c text REFERENCES countries)', qr/break foreign key "t_c_fkey".*=[(]de[)]/ ],
    [ "one shard's CHECK", q{CREATE TABLE t (k int, c text CHECK (:shard < 3 OR c <> 'fr'))}, qr/violates check constraint/ ],
    [ 'a unique key',      'CREATE TABLE t (k int UNIQUE, c text)',                           qr/duplicate key/ ],
    [ "a domain's CHECK",  q{CREATE DOMAIN code AS text CHECK (VALUE = 'fr'); CREATE TABLE t (k int, c code)}, qr/value for domain/ ],
    [ 'a generated column', q{CREATE TABLE t (k int, c text GENERATED ALWAYS AS ('fr') STORED)}, qr/differs from its rows in the source/ ],
    [ 'a missing partition', q{CREATE TABLE t (k int, c text) PARTITION BY LIST (c); CREATE TABLE fr PARTITION OF t FOR VALUES IN ('fr')},
        qr/no partition of relation/ ],
    [ "a partition's foreign key",
        'CREATE TABLE t (k int, c text) PARTITION BY LIST (c); CREATE TABLE rest PARTITION OF t (c REFERENCES countries) DEFAULT',
        qr/break foreign key "rest_c_fkey"/ ],
  )
{
    tables("CREATE TABLE t (k int, c text); $rows", $case->[1]);
    $fleet->ends([ @import, qw(--table app.t:k --dry-run) ], 3, $case->[2], "the dry run finds $case->[0]");
}
in('two', q{INSERT INTO countries VALUES ('de')});
passes 'once that is mended, it passes';
is in('one', q{SELECT sum(pg_relation_size(oid)) FROM pg_class WHERE relname ~ 'rest$'}) . in('old', q{SELECT to_regnamespace('idgen_imported')}),
  0, '... and none of this has written anything';
$fleet->ends([ @import, qw(--table app.t:k --finish) ], 0, qr/48 rows.*finished/s, '... and so does the real run');

done_testing;
