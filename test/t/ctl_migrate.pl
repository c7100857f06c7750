# idgenctl init and migrate: every shard gets a file exactly once, whatever goes wrong.
use strict;
use warnings;

use Encode qw(encode);
use Idgen::Fleet;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $fleet = Idgen::Fleet->new(a => {}, b => {});
$fleet->add($_) for qw(a b);
$fleet->install_gates;

# A query's result in every shard, in the shards' order. %s is the schema.
sub each_shard {
    my ($query) = @_;
    return join q{ }, map { split /\n/, $fleet->node($_)->sql(<<~"SQL") } qw(a b);
        SELECT format(\$\$$query\$\$, nspname) FROM pg_namespace
        WHERE nspname ~ '^shard_' ORDER BY nspname \\gexec
        SQL
}

sub notes { my ($text) = @_; return each_shard("SELECT count(*) FROM %s.notes WHERE body = '$text'") }
sub migrate { my ($name, $text) = @_; return ('migrate', '--file', $fleet->file($name, $text)) }

note 'init';
my @init = ('init', '--shards', 6, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE notes (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), body text);
    INSERT INTO notes (body) VALUES (:'schema');
    SELECT 1 / (:shard <> 4 OR to_regclass('public.mended') IS NOT NULL)::int
    SQL
my $before = $fleet->snapshot;
$fleet->ends([ migrate('early.sql', 'SELECT 1') ], 3, qr/no shards/, 'migrate comes after init');
$fleet->ends([ @init, '--dry-run' ], 3, qr/shard 4.*division.*rehearsal. Nothing was changed.$/s, '--dry-run runs the file');
$fleet->ctl(qw(init --shards 6 --dry-run --file), $fleet->file('counts.sql', "\\o | cat >>$fleet->{files}/seen\n\\qecho :shard\n\\o /dev/null\n"));
is slurp_file("$fleet->{files}/seen"), "0\n3\n5\n0\n1\n2\n3\n4\n5\n", "... in each shard, after a real run's own rehearsals";
$fleet->ends([qw(init --shards 6 --file absent.sql)], 3, qr/"absent.sql": No such/, 'a missing file');
is $fleet->snapshot, $before, 'these changed nothing';

$fleet->ends(\@init, 1, qr/shard 4 on node "b".*schema.sql:3: ERROR: +division/s,
    'a failure names the shard, the file and the line');
is each_shard('SELECT count(*) FROM %s.notes'), '1 1 1 1', 'earlier shards stay; that one is undone';
is $fleet->findings, 'missing-schema unfinished-migration', 'check sees it';
$fleet->ends([ migrate('early.sql', 'SELECT 1') ], 3, qr/shard 4 has no schema/, 'migrate waits for it');
$fleet->node('b')->sql('CREATE TABLE mended ()');
$fleet->ends(\@init, 0, qr/to 2 shards.*4 shards had/s, 'a second run does the rest');
is each_shard('SELECT id_shard(id) || body FROM %s.notes'), join(q{ }, map { "${_}shard_000$_" } 0 .. 5),
  'each shard ran it once, with :shard and :schema';
$fleet->ends([ @init[ 0, 3, 4 ], '--shards', 7 ], 3, qr/has 6 shards, not 7/, 'the count is fixed');
$fleet->ends([ @init[ 0 .. 3 ], $fleet->file('other.sql', 'SELECT') ], 3, qr/made with "schema.sql"/,
    'init takes no second file');

note 'A file is known by its name and its text';
my $insert = qq{-- A comment\nINSERT INTO notes (body)\nVALUES ('caf\x{e9}\nau lait');\n};
my $windows = $insert =~ s/\n/\r\n/gr;
my %spelling = (
    plain       => encode('UTF-8',    $insert),
    'BOM, CRLF' => encode('UTF-8',    "\x{feff}$windows"),
    'UTF-16LE'  => encode('UTF-16LE', "\x{feff}$windows"),
    'UTF-16BE'  => encode('UTF-16BE', "\x{feff}$insert"),
    'CR'        => encode('UTF-8',    $insert =~ s/\n/\r/gr),
);
$fleet->ctl(migrate(q{it's :a "file".sql}, $spelling{'BOM, CRLF'}));
for my $form (sort keys %spelling) {
    $fleet->ends([ migrate(q{it's :a "file".sql}, $spelling{$form}) ], 0, qr/6 shards had/, "the same file: $form");
}
is notes("caf\xc3\xa9\nau lait"), '1 1 1 1 1 1', 'it ran once, without the BOM and the CRs';
$fleet->ends([ migrate('renamed.sql', $spelling{plain}) ], 3, qr/already applied.*as "it's/, 'a renamed file');
$fleet->ends([ migrate('latin.sql', encode('latin1', $insert)) ], 1, qr/invalid byte/, 'not UTF-8');
{
    local $ENV{PGCLIENTENCODING} = 'LATIN1';
    $fleet->ctl(migrate('latin.sql', encode('latin1', $insert)));
}
is notes("caf\xc3\xa9\nau lait"), '2 2 2 2 2 2', 'PGCLIENTENCODING says what it is';
$fleet->ends([ migrate('wide.sql', encode('UTF-16LE', $insert)) ], 3, qr/zero byte/, 'UTF-16 with no BOM');

$fleet->ends([ migrate('empty.sql', "\r\n") ], 3, qr/is empty/, 'an empty file');

my $faulty = "INSERT INTO notes (body) VALUES ('edited'); SELECT 1 / (:shard - 2);";
$fleet->ends([ migrate('edit.sql', $faulty) ], 1, qr/shard 2/, 'a file fails part-way');
my @mended = migrate('edit.sql', $faulty =~ s/- 2/+ 1/r);
$fleet->ends(\@mended, 3, qr/has changed.*--edited/s, 'its new text is noticed');
$fleet->ctl(@mended, '--edited');
is notes('edited'), '1 1 1 1 1 1', '--edited does only the remaining shards';

note 'A file is a psql script in one transaction';
$fleet->file('part.sql', "INSERT INTO notes (body) VALUES ('part');");
$fleet->ctl(migrate('whole.sql', <<~'SQL'));
    CREATE TEMPORARY TABLE scratch (body text);
    COPY scratch FROM stdin;
    copied
    \.
    INSERT INTO notes (body) TABLE scratch;
    SET CONSTRAINTS ALL IMMEDIATE;
    SELECT :shard % 2 = 1 AS odd \gset
    \if :odd
    \ir part.sql
    \endif
    SQL
is notes('copied') . ', ' . notes('part'), '1 1 1 1 1 1, 0 1 0 1 0 1', 'COPY, \\if and \\ir work';
$fleet->ends([ migrate('wide.sql', encode('UTF-16', "\\ir part.sql\n")) ], 3, qr/uses \\ir/, '\\ir in UTF-16');
my $half = "INSERT INTO shard_0000.notes (body) VALUES ('half');";
$before = $fleet->snapshot;
$fleet->ends([ migrate('x.sql', "BEGIN; $half COMMIT; SELECT 1 / 0;") ], 1, qr/must not commit/, 'COMMIT');
$fleet->ends([ migrate('x.sql', "ROLLBACK; $half") ], 1, qr/read-only/,   'ROLLBACK');
$fleet->ends([ migrate('x.sql', "$half ROLLBACK;") ], 1, qr/idgen_transaction/, 'ROLLBACK at the end');
$fleet->ends([ migrate('x.sql', "ROLLBACK AND CHAIN; $half COMMIT;"), @{$_} ], @{$_} ? 3 : 1, qr/must not commit/, "another transaction @{$_}")
  for [], ['--dry-run'], ['--per-node'];
$fleet->ends([ migrate('x.sql', "\\set ON_ERROR_STOP off\n$half SELECT 1 / 0;") ],
    1, qr/aborted/, 'an ignored error');
is notes('half') . $fleet->snapshot, "0 0 0 0 0 0$before", 'none of these left anything';

note 'What a file cannot do';
$fleet->file('asks.sql', "\\prompt name\n");
for my $line ('\prompt x', 'SELECT 1; \copy notes (body) FROM pstdin', '\c postgres', '\password', 'SELECT \watch 1',
    '\ir asks.sql')
{
    $fleet->ends([ migrate('x.sql', "$half\n$line\n"), '-n' ], 3, qr/(x.sql:2|asks.sql:1): this \\\w+ cannot/, $line);
}
for my $line ('\prompt x', '\copy notes (body) from pstdin', q{\copy notes (body) from '/dev/stdin'}) {
    my $hidden = $fleet->file('hidden.sql', "$line\n");
    $fleet->ends([ migrate('x.sql', "$half\n\\set file $hidden\n\\i :file\n") ], 1, qr/hidden.sql:1.*tried to read standard input/s,
        "$line, in a file that only psql can find");
}
$fleet->ends([ migrate('x.sql', "$half\n-- Needed\ncreate extension postgres_fdw"), '-n' ],
    3, qr/"postgres_fdw" would be in the schema of shard 0.*SCHEMA public/s, 'an extension with no schema');
$fleet->ends([ migrate('x.sql', "$half DO 'BEGIN CREATE EXTENSION postgres_fdw; END'") ],
    1, qr/"postgres_fdw" would be in the schema of shard 0.*SCHEMA public.\nidgenctl/s, '... in a real run too');
$fleet->ends([ migrate('x.sql', q{SELECT pg_catalog.set_config('search_path', '', false); CREATE TABLE public.dumped ();}) ],
    1, qr/would create "public.dumped", which is outside shard_0000.*pg_dump/s, 'a dump as pg_dump wrote it');
is notes('half') . $fleet->snapshot, "0 0 0 0 0 0$before", 'none of these left anything';
$fleet->ends([ migrate('lookalikes.sql', <<~'SQL') ], 0, qr/applied/, 'what only looks like those is run');
    CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA public;
    CREATE EXTENSION IF NOT EXISTS postgres_fdw;
    CREATE EXTENSION IF NOT EXISTS idgen;
    -- \prompt x
    /* /* nested */
    \c other */
    COPY notes (body) FROM stdin;
    it's
    \e
    \.
    SELECT E'\'
    \watch ', '
    \prompt x', $a$ $$
    \c other $a$;
    \echo \\ SELECT 1;
    SQL
$fleet->node('a')->sql('ALTER EXTENSION postgres_fdw SET SCHEMA shard_0000');
is $fleet->findings, 'extension-in-shard', 'check finds an extension that is in a shard already';
$fleet->ends([ migrate('after.sql', 'SELECT 2') ], 0, qr/applied/, '... which stops no other file');
$fleet->node('a')->sql('ALTER EXTENSION postgres_fdw SET SCHEMA public');

$fleet->ends([ migrate('x.sql', 'CREATE INDEX CONCURRENTLY ON notes (body)') ], 1, qr/Use "idgenctl exec"/, 'CONCURRENTLY');

note "A query of the catalogs must not take another shard's object for this one's";
sub unless_found { my ($query, $change) = @_; return "DO \$\$ BEGIN IF NOT EXISTS (SELECT FROM $query) THEN $change; END IF; END \$\$;" }
my @short = (q{pg_constraint WHERE conname = 'short'}, 'ALTER TABLE notes ADD CONSTRAINT short CHECK (length(body) < 99)');
$fleet->node('b')->sql(q{CREATE FUNCTION lacks(name) RETURNS boolean
                         RETURN NOT EXISTS (SELECT FROM pg_class WHERE relname = $1)});
$fleet->node('a')->sql('CREATE FUNCTION lacks(name) RETURNS boolean RETURN true');
$fleet->node('b')->sql(<<~'SQL');
    CREATE VIEW absences AS SELECT lacks('tags') AS is_absent;
    CREATE FUNCTION ensure() RETURNS void LANGUAGE plpgsql AS 'BEGIN IF (TABLE absences) THEN CREATE TABLE tags (); END IF; END';
    SQL
$fleet->node('a')->sql(q{CREATE FUNCTION ensure() RETURNS void LANGUAGE sql AS ''});
$before = $fleet->snapshot;
$fleet->ends([ migrate('x.sql', unless_found(@short)), @{$_} ], 3,
    qr/shard 1 depends on whether shard 0 has had it: constraint short.*current_schema/s, "a constraint @{$_}")
  for ['-n'], [];
$fleet->ends([ migrate('x.sql', unless_found(q{information_schema.columns WHERE column_name = 'karma'}, 'ALTER TABLE notes ADD karma int')) ],
    3, qr/column karma integer of table shard_0001.notes/, 'a column');
$fleet->ends([ migrate('x.sql', unless_found(q{pg_type WHERE typname = 'mood'}, 'CREATE TYPE mood AS ENUM ()') . 'ALTER TABLE notes ADD m mood') ],
    3, qr/"mood" does not exist.*only after another shard/s, 'a type, without which the file fails');
$fleet->ends([ migrate('x.sql', unless_found(q{lacks('tags') WHERE NOT lacks}, 'CREATE TABLE tags ()')) ],
    3, qr/shard 4 depends on whether shard 3.*tags/, 'a query within a function');
$fleet->file('ensures.sql', 'SELECT ensure();');
$fleet->ends([ migrate('x.sql', '\ir ensures.sql') ], 3, qr/shard 4 depends on whether shard 3.*tags/,
    '... that an included file reaches through another function and a view');
is $fleet->snapshot, $before, 'these changed nothing';

my @brief = (q{pg_constraint WHERE conname = 'brief'}, 'ALTER TABLE notes ADD CONSTRAINT brief CHECK (length(body) < 999)');
$fleet->node('b')->sql('CREATE TABLE shard_0003.special (odd text); CREATE TABLE shard_0004.special (odd text)');
$fleet->ends([ migrate('brief.sql', "$brief[1]; SELECT 1 / (:shard - 5)") ], 1, qr/shard 5/, 'a file fails in the last shard');
$fleet->ends([ migrate('brief.sql', unless_found(@brief)), '--edited', @{$_} ], 3,
    qr/leave shard_0005 without its own constraint brief on table notes.*current_schema/s, "... and its new text would skip that @{$_}")
  for ['-n'], [];
$brief[0] .= ' AND connamespace = current_schema()::regnamespace';
$fleet->ctl(migrate('brief.sql', unless_found(@brief)), '--edited');
is each_shard(q{SELECT count(*) FROM pg_constraint WHERE conname = 'brief' AND connamespace = '%s'::regnamespace}), '1 1 1 1 1 1',
  '... until it has the cure, whatever else the shards differ in';
$fleet->node('b')->sql('DROP TABLE shard_0003.special, shard_0004.special');
$short[0] .= ' AND connamespace = current_schema()::regnamespace';
$fleet->ctl(migrate('short.sql', unless_found(@short) . <<~'SQL'));
    CREATE TEMPORARY TABLE scratch (body text);
    PREPARE q AS SELECT;
    CREATE TABLE replies (id int PRIMARY KEY, parent int REFERENCES replies INITIALLY DEFERRED, body text);
    INSERT INTO replies VALUES (1, 2);
    INSERT INTO replies VALUES (2, 1);
    INSERT INTO notes (body) VALUES ('once');
    SQL
is each_shard(q{SELECT count(*) FROM pg_constraint WHERE conname = 'short' AND connamespace = '%s'::regnamespace}) . ', ' . notes('once'),
  '1 1 1 1 1 1, 1 1 1 1 1 1', 'with the cure, each shard gets the file once';

note 'Locks and kills';
my $reader = $fleet->node('a')->session;
$reader->query_safe('BEGIN; TABLE shard_0001.notes');
my @alter = migrate('alter.sql', "ALTER TABLE notes ADD x int; INSERT INTO notes (body) VALUES ('killed');");
$fleet->ends([ @alter, '--lock-timeout', '0.1' ], 5, qr/shard 1.*lock timeout/s, 'lock waits are bounded');
$reader->quit;
for my $case ([ 5, '55P03', 'Sperre' ], [ 1, 'P0001', 'due to lock timeout' ]) {
    my ($code, $state, $words) = @{$case};
    $fleet->ends([ migrate('x.sql', "DO \$\$ BEGIN RAISE '$words' USING ERRCODE = '$state'; END \$\$") ],
        $code, qr/ERROR:  $words/, "an error is known by its SQLSTATE, not its words: $state");
}

my $run = $fleet->start_until('b', 'INSERT idgen_migrations', @alter);
$fleet->ends([ @alter, '--lock-timeout', '0.1' ], 5, qr/another idgenctl/, 'one run at a time');
$fleet->kill_run($run);
$fleet->ends([ @{$_}, qw(--lock-timeout 0.3) ], 5, qr/another idgenctl is at work on node "b"/,
    "no @{$_} while a killed run's psql works")
  for [qw(move 3 a)], ['rebalance'];
$fleet->open_gate($run);
$fleet->ctl(@alter);
is notes('killed'), '1 1 1 1 1 1', 'a run killed in a commit is not repeated';

IPC::Run::run([ 'idgenctl', '-d', $fleet->conninfo('a'), migrate('shown.sql', 'SELECT') ],
    '>', \my $results, '2>pty>', \my $terminal);
like $terminal, qr/shown.sql: 0 of 6/, 'a terminal shows progress';
unlike $fleet->ctl(migrate('unseen.sql', '-- nothing')), qr/ of 6/, 'a pipe does not';

$fleet->ctl(qw(move 0 b));
$fleet->ends(\@alter, 0, qr/6 shards had/, 'a moved shard remembers its files');
is $fleet->findings, q{}, 'all is well';

note 'A shard leaves during a dry run';
my $on_b = $fleet->conninfo('b');
$fleet->ends([ migrate('late.sql', <<~"SQL"), '-n' ], 3, qr/shard 5 belongs to node "a"/, 'which does not rehearse in its place');
    SELECT :shard IN (1, 2) AS is_early \\gset
    \\if :is_early
        \\! psql -Xq "$on_b" -c "SELECT FROM idgen_assign_shard(5, 'a')" >/dev/null
    \\endif
    SQL
$fleet->ends([ @init, '--edited', '-n' ], 3, qr/maps of .* differ/, "init's dry run refuses such maps too");

done_testing;
