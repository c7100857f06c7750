# A move that passes its dry run succeeds and changes no meaning. Most of these schemas are known
# from bug reports not to survive a plain dump and restore.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet = Idgen::Fleet->new(one => {}, two => {});
my ($one, $two) = map { $fleet->node($_) } qw(one two);
$_->sql('CREATE SCHEMA addons; CREATE EXTENSION citext SCHEMA addons') for $one, $two;
$fleet->add($_) for qw(one two);
$fleet->ctl('init', '--shards', 2, '--file', $fleet->file('schema.sql', 'CREATE TABLE plain (n int);'));

my @move = qw(move 0 two);

sub in_shard {
    my ($node, $sql) = @_;
    return $node->sql("SET client_min_messages = error; SET search_path = shard_0000, public, addons; $sql");
}

sub empty_shard { return in_shard($one, 'DROP SCHEMA shard_0000 CASCADE; CREATE SCHEMA shard_0000') }

sub definitions {
    my ($name) = @_;
    return $fleet->node($name)->dump_text(qw(postgres --schema-only --schema=shard_0000));
}

# Both the dry run and an offline move refuse, before any pause.
sub refused {
    my ($pattern, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $before = $fleet->snapshot;
    $fleet->ends([ @move, '-n' ], 3, $pattern, "$name: the dry run refuses");
    $fleet->ends([ @move, '--offline' ], 3, qr/(?<=^exit 3: )(?!.*preparing).*$pattern/s, '... and so does the move');
    return is $fleet->snapshot, $before, '... with nothing changed';
}

note 'What works on the source moves';
$_->sql(q{CREATE FUNCTION shared(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)'}) for $one, $two;
in_shard($one, <<~'SQL');
    -- Unqualified names, in a CHECK, a domain, a generated column and an index.
    CREATE FUNCTION tidy(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT btrim($1)';
    CREATE FUNCTION filled(text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
        AS $$ BEGIN RETURN tidy($1) <> ''; END $$;
    CREATE FUNCTION folded(text) RETURNS text LANGUAGE plpgsql IMMUTABLE
        AS $$ BEGIN RETURN shared(tidy($1)); END $$;
    CREATE DOMAIN word AS text CHECK (filled(VALUE));
    CREATE TABLE words (v word CHECK (filled(v)), f text GENERATED ALWAYS AS (folded(v)) STORED);
    CREATE INDEX ON words (folded(v));
    INSERT INTO words VALUES (' Ab');

    -- A CHECK that reads a table which is loaded later, on a parent and its children.
    CREATE TABLE "zones é" (name text);
    INSERT INTO "zones é" VALUES ('a1');
    CREATE FUNCTION known(text) RETURNS boolean LANGUAGE sql STABLE AS 'SELECT $1 IN (TABLE "zones é")';
    CREATE TABLE addresses (zone text CONSTRAINT "known é" CHECK (known(zone) AND zone ~ '\d'))
        PARTITION BY LIST (zone);
    CREATE TABLE addresses_all PARTITION OF addresses DEFAULT;
    COMMENT ON CONSTRAINT "known é" ON addresses IS 'stays';
    INSERT INTO addresses VALUES ('a1');

    -- A query in a string, and a view that fails on no rows.
    CREATE TABLE documents AS SELECT 'cat dog'::tsvector AS body;
    CREATE MATERIALIZED VIEW share AS SELECT 100 / count(*) AS percent FROM documents;

    -- An operator that a dump cannot qualify.
    CREATE TABLE names AS SELECT 'a'::citext AS given, 'A'::citext AS typed;
    CREATE VIEW mistyped AS SELECT count(*) FROM names WHERE given IS DISTINCT FROM typed;

    -- Hash partitions by an enum, whose OIDs will differ.
    CREATE TYPE suit AS ENUM ('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i', 'j', 'k', 'l');
    CREATE TABLE cards (suit suit) PARTITION BY HASH (suit);
    CREATE TABLE cards_0 PARTITION OF cards FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE cards_1 PARTITION OF cards FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO cards SELECT unnest(enum_range(NULL::suit));

    -- Rows older than their constraints, and columns added and dropped since.
    CREATE DOMAIN small AS int;
    CREATE TABLE old (gone int, n small);
    INSERT INTO old VALUES (0, 99);
    ALTER DOMAIN small ADD CHECK (VALUE < 9) NOT VALID;
    ALTER TABLE old DROP gone, ADD more int GENERATED ALWAYS AS (n + 3) STORED;
    ALTER TABLE old ADD CHECK (n < 5) NOT VALID;

    -- Text that looks like a dump's own.
    CREATE FUNCTION a_dump() RETURNS text LANGUAGE sql AS $body$ SELECT $$it's
    -- Data for Name: words; Type: TABLE DATA; Schema: shard_0000; Owner: postgres
    COPY words FROM stdin;
    $$ $body$;
    COMMENT ON FUNCTION a_dump IS E'"\n-- Data for Name: x\nSET transaction_timeout = 0;\n$$';
    CREATE TABLE a_text AS SELECT unnest(ARRAY[a_dump(), '\.', '', '''', '-- Name: x', ':a \q']) AS "a ' $$";
    SQL
in_shard($one, <<~'SQL') if $one->pg_version < 17;    # later ones would refuse it on the source too
    CREATE MATERIALIZED VIEW lexicon AS SELECT word FROM ts_stat('SELECT body FROM documents');
    SQL
my ($before, $definitions) = ($fleet->snapshot, definitions('one'));
$fleet->ends([ @move, '-n' ], 0, qr/rehearsing on "two".*the rehearsal took.*would move/s, 'the dry run passes');
is $fleet->snapshot, $before, '... and leaves no trace';
$one->sql('ALTER DATABASE postgres SET standard_conforming_strings = off')
  if $one->pg_version->major < 19;    # which has only standard strings
$fleet->ends(\@move, 0, qr/the rehearsal took.*pausing writes.*moved/s, 'the move rehearses, and succeeds');
$one->sql('ALTER DATABASE postgres RESET standard_conforming_strings');
is definitions('two'), $definitions, 'every definition is the same';
is in_shard($two, 'SELECT f, count, percent, (SELECT count(*) FROM cards) FROM words, mistyped, share'),
  'ab|0|100|12', 'and gives the same answers';
is $fleet->findings, q{}, 'all is well';
in_shard($two, 'DROP TABLE cards');    # which kept that move offline
$definitions = definitions('two');
$fleet->ends([qw(move 0 one)], 0, qr/catching up/, 'the rest moves online too');
is definitions('one'), $definitions, '... with the same definitions';
empty_shard();

note 'What the rehearsal finds';
my $limit = 'CREATE OR REPLACE FUNCTION most(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN %s; END $$;';
for my $case (
    [ 'rows that have come to break a CHECK', 't (n int CHECK (n <= most(n)))', qr/"t_n_check"/ ],
    [ 'rows that have come to break an index', 't (n int); CREATE UNIQUE INDEX u ON t (most(n))', qr/unique index "u"/ ],
    [ 'a stale generated column', 't (n int, m int GENERATED ALWAYS AS (most(n)) STORED)', qr/differed: the data of shard_0000.t/ ],
  )
{
    in_shard($one, sprintf "$limit CREATE TABLE $case->[1]; INSERT INTO t VALUES (1), (2); $limit", '$1', 0);
    refused(qr/in the rehearsal.*$case->[2]/s, $case->[0]);
    $fleet->ends(\@move, 1, qr/(?<=^exit 1: )(?!.*pausing).*keeps the shard/s, '... and an online one fails before its pause');
    empty_shard();
}
in_shard($one, <<~'SQL');
    CREATE TABLE t (a int[] CHECK (cardinality(a) > 0));
    CREATE FUNCTION cardinality(int[]) RETURNS int RETURN 1;
    SQL
refused(qr/use of shard_0000.cardinality.*only on "two"/, 'a function that would capture a call');
empty_shard();

note "The target's default privileges do not apply";
$_->sql('CREATE ROLE app; CREATE ROLE reader') for $one, $two;
in_shard($one, <<~'SQL');
    CREATE TABLE t (n int);
    CREATE TABLE owned (n serial);
    ALTER TABLE owned OWNER TO app;
    GRANT INSERT ON t TO reader;
    CREATE TYPE span AS RANGE (subtype = int);
    CREATE FUNCTION open() RETURNS int RETURN 1;
    CREATE FUNCTION closed() RETURNS int RETURN 1;
    REVOKE ALL ON FUNCTION closed FROM PUBLIC;
    SQL
$two->sql(join q{}, map { "ALTER DEFAULT PRIVILEGES $_;" } 'REVOKE ALL ON FUNCTIONS FROM PUBLIC',
    map { "GRANT ALL ON $_ TO app, reader" } qw(TABLES SEQUENCES TYPES SCHEMAS FUNCTIONS));
$definitions = definitions('one');
$fleet->ctl(@move);
is definitions('two'), $definitions, 'the shard keeps its own';
$fleet->ctl(qw(move 0 one));
$two->sql('DROP OWNED BY app, reader; ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO PUBLIC');

note 'The source works on meanwhile';
$two->sql(<<~'SQL');
    CREATE FUNCTION hold() RETURNS event_trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(hashtext(TG_TAG)); END';
    CREATE EVENT TRIGGER hold ON ddl_command_end EXECUTE FUNCTION hold();
    SQL
$before = $fleet->snapshot;
my $run = $fleet->start_until('two', 'CREATE TABLE', @move, '--offline');
is $one->error('INSERT INTO shard_0000.t DEFAULT VALUES'), q{}, 'writes go on during a rehearsal';
$fleet->kill_run($run);
$fleet->open_gate($run);
is $fleet->snapshot, $before, 'one that is killed leaves nothing';
my $keeper = $one->session;
$keeper->query_safe('BEGIN; LOCK shard_0000.t');
$run = $fleet->start(@move, qw(-n --lock-timeout 60));
$one->wait_until(q{SELECT count(*) > 0 FROM pg_locks WHERE NOT granted});
$keeper->query_safe('INSERT INTO shard_0000.t DEFAULT VALUES; COMMIT');
is(($fleet->finish($run))[0], 0, 'a row that is written after its snapshot is no difference');
$keeper->quit;
$two->sql('DROP FUNCTION hold CASCADE');
empty_shard();

note 'Types and functions outside the shard';
$one->sql(q{CREATE TYPE size AS ENUM ('s', 'm'); CREATE TYPE parcel AS (w int, sizes size[])});
in_shard($one, q{CREATE TABLE t (b parcel, v text DEFAULT shared('A'))});
for my $case (
    [ q{'s'},      'w int, sizes size[]', qr/size is \('s', 'm'\) on node "one", but \('s'\) on "two"/ ],
    [ q{'m', 's'}, 'w int, sizes size[]', qr/but \('m', 's'\) on "two"/ ],
    [ q{'s', 'm'}, 'sizes size[], w int', qr/parcel is \(w integer, / ],
  )
{
    $two->sql("DROP TYPE IF EXISTS parcel, size; CREATE TYPE size AS ENUM ($case->[0]); CREATE TYPE parcel AS ($case->[1])");
    refused($case->[2], "($case->[0]) in ($case->[1])");
}
is $fleet->findings, 'definition-differs', 'check finds that too';
$two->sql(<<~'SQL');
    DROP TYPE parcel, size; CREATE TYPE size AS ENUM ('xs', 's', 'm'); CREATE TYPE parcel AS (w int, sizes size[]);
    CREATE OR REPLACE FUNCTION shared(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT upper($1)';
    SQL
in_shard($one, <<~'SQL');
    CREATE TABLE public.audit ();
    CREATE FUNCTION log() RETURNS void LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit DEFAULT VALUES; END';
    CREATE TABLE parent (a int);
    CREATE TABLE child (b int) INHERITS (parent);
    ALTER TABLE parent ADD c int;
    CREATE TABLE later_child (b int) INHERITS (parent);
    SQL
my ($code, $output) = $fleet->run(@move, '-n');
like "$code $output", qr/^3 .*  function public.shared\(text\) is defined differently/s, 'another body is an obstacle';
is_deeply [ $output =~ /  the columns of (\S+) would be in another order/g ], ['shard_0000.child'], 'and so is a change of order';
like $output, qr/warning: node "two" lacks table public.audit/, 'a missing table that a body names is a warning';
empty_shard();

note 'Publications';
for my $case ([ $one, qr/"one" is FOR ALL TABLES.*hear no more/ ], [ $two, qr/"two" is FOR ALL TABLES.*old rows as new/ ]) {
    $case->[0]->sql('SET client_min_messages = error; CREATE PUBLICATION feed FOR ALL TABLES');
    refused($case->[1], 'a publication of all tables');
    is $fleet->findings, 'publishes-all', '... of which check warns';
    $fleet->ends([ @move, '--allow-publications' ], 0, qr/moved/, '... and which a flag accepts');
    $fleet->ends(['rebalance'], 3, $case->[0] == $one ? qr/old rows as new/ : qr/hear no more/, 'rebalance refuses too');
    $fleet->ends([qw(rebalance -n --allow-publications)], 0, qr/would make 1 move/, '... and has the flag');
    $fleet->ctl(qw(move 0 one --allow-publications));
    $case->[0]->sql('DROP PUBLICATION feed');
}

note 'Tickets';
$_->sql(<<~'SQL') for $one, $two;
    SELECT idgen_create_counter('orders');
    CREATE FUNCTION order_number() RETURNS bigint LANGUAGE sql AS $$ SELECT next_ticket('orders') $$;
    SQL
for my $case (
    [ 'CREATE TABLE t (n bigint DEFAULT order_number())',          qr/function public.order_number\(\)/ ],
    [ q{CREATE DOMAIN d AS bigint DEFAULT next_ticket('orders')},  qr/type shard_0000.d/ ],
    [ q{CREATE FUNCTION f(c text) RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN NEXT_TICKET (c); END'}, qr/shard_0000.f\(text\)/ ],
    [ q{CREATE TABLE t (n bigint DEFAULT next_ticket('orders'))},  qr/column n of table shard_0000.t/ ],
  )
{
    empty_shard();
    in_shard($one, $case->[0]);
    $fleet->ends(\@move, 3, qr/$case->[1] calls next_ticket/, "refused: $case->[0]");
}
my $three_rows = 'INSERT INTO shard_0000.t SELECT FROM generate_series(1, 3)';
$one->sql($three_rows);
is $fleet->findings, q{}, 'check has nothing against tickets that stay where they are';
my $default = 'ALTER TABLE shard_0000.t ALTER n';
$one->sql("$default DROP DEFAULT");
$fleet->ctl(@move);
$two->sql("$default SET DEFAULT next_ticket('orders')");
$fleet->ends(['check'], 4, qr/t."n" on node "two" holds 3, which counter "orders" has yet to issue/,
    'it foresees the repeats of those that have moved');
$two->sql($three_rows);
$fleet->ends(['check'], 4, qr/tickets of counter "orders" more than once, such as 1/, '... and finds them afterwards');
$two->sql("$default DROP DEFAULT");
$fleet->ctl(qw(move 0 one));
$one->sql("$default SET DEFAULT next_ticket('orders')");
$_->sql(q{SELECT idgen_drop_counter('orders')}) for $one, $two;
$fleet->ends(['check'], 4, qr/counter "orders", which is not there/, 'check finds that there is no counter');
$one->sql(q{SELECT idgen_create_counter('orders', start => 2, stride => 2)});
$two->sql(q{SELECT idgen_create_counter('orders', start => 1, stride => 2)});
$one->sql("TRUNCATE shard_0000.t; $three_rows");
$fleet->ctl(@move);
is $two->sql("$three_rows; SELECT count(DISTINCT n) FROM shard_0000.t") . $fleet->findings, 6,
  'between an odd and an even counter, a shard moves';
$fleet->ctl(qw(move 0 one));
empty_shard();

note 'What stands in the way on the source';
$one->sql(<<~'SQL');
    CREATE FUNCTION forbid() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no drops here'; END $$;
    CREATE EVENT TRIGGER forbid ON sql_drop EXECUTE FUNCTION forbid();
    SQL
refused(qr/an event trigger would stop the move.*no drops here/, 'a guard against drops');
$one->sql('ALTER EVENT TRIGGER forbid DISABLE; DROP FUNCTION forbid CASCADE');
$one->sql('ALTER DATABASE postgres SET default_transaction_read_only = on');
refused(qr/transactions on node "one" are read-only/, 'a read-only database');
$one->sql('ALTER DATABASE postgres RESET ALL', db => 'template1');

note 'Subscriptions and collations';
$one->sql(<<~'SQL');
    SET client_min_messages = error;
    CREATE SUBSCRIPTION feed CONNECTION 'dbname=unused' PUBLICATION feed WITH (connect = off, slot_name = NONE);
    SQL
$fleet->ends(['check'], 0, qr/subscription "feed" on node "one" has no tables/, 'check warns of an idle subscription');
$one->sql('DROP SUBSCRIPTION feed');
$two->sql(q{CREATE DATABASE other TEMPLATE template0 LOCALE 'C.UTF-8'});
$fleet->ctl('add-node', 'other', $fleet->conninfo('two', 'other'));
in_shard($one, 'CREATE TABLE t (v text)');
$fleet->ends([qw(move 0 other)], 3, qr/the collation is C on node "one", but C.UTF-8 on "other"/, 'another collation is an obstacle');
in_shard($one, 'ALTER TABLE t ALTER v TYPE text COLLATE "C"');
$fleet->ends([qw(move 0 other)], 0, qr/moved/, '... unless each column names its own');
is $fleet->findings, 'collation-differs', 'check warns of it';

note 'A plain owner, and another encoding';
my $latin = Idgen::Fleet->new(one => $one, two => $two);
$_->sql(q{CREATE ROLE keeper LOGIN; CREATE DATABASE latin OWNER keeper TEMPLATE template0 ENCODING 'LATIN1'}) for $one, $two;
{
    local $ENV{PGUSER}           = 'keeper';
    local $ENV{PGCLIENTENCODING} = 'UTF8';
    $latin->enter($latin->conninfo(one => 'latin'));
    $latin->ctl('add-node', $_, $latin->conninfo($_, 'latin')) for qw(one two);
    $latin->ctl('init', '--shards', 2, '--file', $latin->file('latin.sql', <<~'SQL'));
        CREATE FUNCTION "é"(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT $1';
        CREATE TABLE "tablé" (v text CHECK ("é"(v) = 'é'));
        INSERT INTO "tablé" VALUES ('é');
        REVOKE UPDATE, DELETE, TRUNCATE, TRIGGER ON "tablé" FROM keeper;
        SQL
    $latin->ends(\@move, 0, qr/catching up.*moved/s, 'names and rows in LATIN1 move');
    is $two->sql(<<~'SQL', db => 'latin'), 'f', 'as does an append-only table, which stays so';
        SELECT has_table_privilege(oid, 'UPDATE, TRIGGER') FROM pg_class WHERE relnamespace = 'shard_0000'::regnamespace
        SQL
}
$_->sql('CREATE ROLE report ROLE keeper') for $one, $two;
$two->sql('CREATE TABLE shard_0000.other (); ALTER TABLE shard_0000.other OWNER TO report', db => 'latin');
$one->sql('REVOKE ALL ON FUNCTION idgen_advance_to FROM pg_database_owner', db => 'latin');
local $ENV{PGUSER} = 'keeper';
$latin->ends([qw(move -n 0 one)], 3, qr/lacks EXECUTE on idgen_advance_to on node "one"/, "the handover's privileges count");
$latin->ends([qw(move 0 one)], 3, qr/"report" owns part of the shard, but not its schema/, "... and so do the restore's");

done_testing;
