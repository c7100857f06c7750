# A file for one shard changes only that shard. It runs as a database owner who is no superuser.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet  = Idgen::Fleet->new(main => {});
my $server = $fleet->node('main');
$server->sql('CREATE ROLE keeper LOGIN; CREATE ROLE guest; CREATE DATABASE a OWNER keeper; CREATE DATABASE b OWNER keeper');
sub at { my ($db) = @_; return $fleet->conninfo(main => $db) . ' user=keeper' }
sub in { my ($db, $sql) = @_; return $server->sql($sql, db => $db, user => 'keeper') }
$fleet->enter(at('a'));
$fleet->ctl('add-node', $_, at($_)) for qw(a b);

in($_, <<~'SQL') for qw(a b);
    CREATE TABLE languages (code text PRIMARY KEY CHECK (code <> ''), name text) PARTITION BY HASH (code);
    CREATE TABLE all_languages PARTITION OF languages FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE countries (code text PRIMARY KEY, name text DEFAULT 'x');
    COMMENT ON TABLE countries IS 'shared';
    INSERT INTO countries VALUES ('fr');
    INSERT INTO languages VALUES ('fr');
    CREATE TABLE audit (what text);
    CREATE SEQUENCE numbers;
    CREATE FUNCTION restart(regclass) RETURNS bigint LANGUAGE sql AS 'SELECT setval($1, 7, false)';
    CREATE FUNCTION reset(regclass) RETURNS bigint RETURN setval($1, 1);
    CREATE FUNCTION resets(regclass) RETURNS SETOF bigint STABLE BEGIN ATOMIC SELECT setval($1, 2); END;
    CREATE PROCEDURE ignore(bigint) LANGUAGE sql AS '';
    CREATE OPERATOR <~ (FUNCTION = setval, LEFTARG = regclass, RIGHTARG = bigint);
    CREATE TYPE mood AS ENUM ('glad');
    CREATE DOMAIN price AS numeric;
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (TG_OP); RETURN NULL; END';
    CREATE SCHEMA reports;
    CREATE PUBLICATION feed;
    SQL
in('b', q{CREATE TABLE users (name text); INSERT INTO users VALUES ('kept')});

sub everything { return [ map { split /\n/, $server->dump_text($_, '--create') } qw(a b) ] }

my $files = 0;
sub migrate { my ($text) = @_; return ('migrate', '--file', $fleet->file(++$files . '.sql', $text)) }

my $before = everything();
my @init   = (qw(init --shards 8 --file), $fleet->file('schema.sql', 'DROP TABLE IF EXISTS users; CREATE TABLE users ();'));
$fleet->ends([ @init, @{$_} ], 3, qr/node "b".*would drop "public.users".*--per-node/s, "init @{$_} spares a table on one node")
  for ['--dry-run'], [];
$fleet->ends([ qw(init --shards 4 --file), $fleet->file('typo.sql', 'CREATE TABEL t ()') ], 3, qr/syntax error/, 'a typo makes no map');
is_deeply everything(), $before, '... and nothing has changed';

$fleet->ctl(qw(init --shards 8 --file), $fleet->file('schema.sql', <<~'SQL'));
    CREATE EXTENSION IF NOT EXISTS citext SCHEMA public;
    DROP TABLE IF EXISTS :schema.users;
    CREATE TYPE state AS ENUM ('new');
    CREATE TABLE notes (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), n bigint DEFAULT nextval('numbers'), body citext,
        mood mood, price price, country text REFERENCES countries, language text REFERENCES languages);
    INSERT INTO notes (country, language) SELECT code, code FROM countries FOR SHARE;
    CREATE FUNCTION answer() RETURNS integer RETURN 42;
    CREATE SEQUENCE own;
    SQL
$fleet->ends([ migrate(<<~'SQL') ], 0, qr/to 4 shards on node "b"/, 'a file may read and refer to what the shards share');
    ALTER TABLE notes DROP CONSTRAINT notes_language_fkey, ALTER country TYPE varchar(9), ALTER n TYPE numeric;
    CREATE TEMPORARY TABLE scratch AS TABLE countries;
    UPDATE scratch SET name = '';
    CREATE TABLE gone (code text REFERENCES countries, n serial);
    INSERT INTO gone VALUES ('fr');
    CREATE TEMPORARY SEQUENCE temporary;
    DROP TYPE state;
    SELECT setval('own', 50), setval('pg_temp.temporary', 1), restart('gone_n_seq');
    CREATE FUNCTION undeclared(text) RETURNS text LANGUAGE sql AS 'SELECT lower($1)';
    CREATE INDEX ON gone (undeclared(code));
    DROP TABLE gone;
    LOCK countries IN SHARE MODE;
    ANALYZE countries;
    GRANT USAGE ON SCHEMA :schema TO guest;
    ALTER DEFAULT PRIVILEGES IN SCHEMA :schema GRANT SELECT ON TABLES TO guest;
    ALTER PUBLICATION feed ADD TABLE notes;
    DO $$ BEGIN DROP TABLE audit; RAISE 'undone'; EXCEPTION WHEN raise_exception THEN END $$;
    SQL
in('a', 'CREATE VIEW reports.notes AS SELECT mood FROM shard_0000.notes');
my ($host, $port) = ($server->host, $server->port);
$server->sql(<<~"SQL", db => 'a');
    CREATE EXTENSION postgres_fdw;
    CREATE SERVER b FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'b');
    CREATE USER MAPPING FOR keeper SERVER b OPTIONS (password_required 'false');
    CREATE TABLE people (name text) PARTITION BY LIST (name);
    CREATE FOREIGN TABLE far PARTITION OF people DEFAULT SERVER b OPTIONS (table_name 'users');
    GRANT ALL ON people, far TO keeper;
    SQL

$before = everything();
for my $case (split /\n/, <<~'CASES') {
    drop "public.audit"              | DROP TABLE IF EXISTS audit
    drop "public.audit"              | DO 'BEGIN DROP FUNCTION audit; EXCEPTION WHEN division_by_zero THEN END'
    drop "public.audit"              | ALTER TABLE audit SET SCHEMA :schema
    drop "reports"                   | DROP SCHEMA reports CASCADE
    drop "reports.notes"             | ALTER TABLE notes DROP mood CASCADE
    write to "public.countries"      | UPDATE countries SET name = 'y'
    write to "public.languages"      | DELETE FROM languages
    write to "public.audit"          | CREATE CONSTRAINT TRIGGER t AFTER DELETE ON notes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit(); DELETE FROM notes
    alter "public.audit"             | TRUNCATE audit
    alter "public.countries"         | ALTER TABLE countries ALTER name SET NOT NULL
    alter "public.countries"         | ALTER TABLE countries ALTER name DROP DEFAULT
    alter "public.countries"         | ALTER TABLE countries RENAME name TO title
    alter "public.countries"         | CREATE INDEX ON countries (name)
    alter "public.countries"         | COMMENT ON TABLE countries IS NULL
    alter "public.countries"         | GRANT SELECT ON countries TO guest
    alter "public.countries"         | GRANT SELECT (name) ON countries TO guest
    alter "public.numbers"           | ALTER SEQUENCE numbers INCREMENT 2
    alter "public.mood"              | ALTER TYPE mood ADD VALUE 'sad'
    alter "public.price"             | ALTER DOMAIN price ADD CHECK (VALUE > 0) NOT VALID
    alter "public.audit"             | DO 'BEGIN ALTER FUNCTION audit SECURITY DEFINER; EXCEPTION WHEN division_by_zero THEN END'
    alter "reports"                  | GRANT USAGE ON SCHEMA reports TO guest
    alter "shard_0001.answer"        | CREATE OR REPLACE FUNCTION shard_0001.answer() RETURNS integer RETURN 43
    write to "shard_0001.notes"      | DELETE FROM shard_0001.notes
    create "public.answer"           | CREATE FUNCTION public.answer() RETURNS integer RETURN 1
    create "public.notes"            | ALTER TABLE notes SET SCHEMA public
    set sequence "public.numbers"    | SELECT pg_catalog.setval('numbers', 500)
    set sequence "public.numbers"    | DO $$ DECLARE n bigint; BEGIN n := setval(concat('num', 'bers'), 500); END $$
    set sequence "public.numbers"    | SELECT (SELECT restart('numbers'))
    set sequence "public.numbers"    | CREATE FUNCTION f() RETURNS bigint RETURN reset('numbers'); SELECT f()
    set sequence "public.numbers"    | SELECT * FROM resets('numbers')
    create default privileges        | ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO guest
    change the catalog pg_db_role    | ALTER DATABASE a SET work_mem = '1GB'
    CASES
    my ($complaint, $statement) = split / *[|] /, $case;
    $fleet->ends([ migrate($statement) ], 1, qr/would \Q$complaint\E.*outside shard_0000.*--per-node/s, $statement);
}
for my $statement (split /\n/, <<~'CASES') {
    CALL ignore(setval('numbers', 500))
    DO $$ BEGIN CALL ignore(setval('numbers', 500, false)); END $$
    PREPARE q AS SELECT $1::bigint; EXECUTE q(setval('numbers', 500))
    CREATE TABLE one AS SELECT 1 AS n; ALTER TABLE one ALTER n TYPE bigint USING setval('numbers', 500)
    CREATE FUNCTION f(n bigint DEFAULT setval('numbers', 500)) RETURNS bigint RETURN n; SELECT f()
    SELECT 'numbers' <~ 500
    CASES
    $fleet->ends([ migrate($statement) ], 1, qr/cannot tell which sequence.*SELECT of its own/s, $statement);
}
$fleet->ends([ migrate(q{CALL ignore(setval('numbers', 500))}), qw(--per-node -n) ], 3, qr/cannot tell which/, 'nor does a dry run set one');
$fleet->ends([ migrate(q{CALL ignore(restart('numbers'))}) ], 1, qr/would set sequence/, 'a function in such a place is checked');
$fleet->ends([ migrate('TRUNCATE audit'), '--dry-run' ], 3, qr/would alter "public.audit"/, 'a dry run says so too');
$fleet->ends([ migrate('GRANT EXECUTE ON FUNCTION shard_0000.answer TO guest'), '--dry-run' ], 3, qr/outside shard_0001/,
    '... also of a file that names the first shard');
$fleet->ends([ migrate('TRUNCATE audit; SELECT 1 / 0'), qw(--per-node --dry-run) ], 3, qr/division/, '... and runs a file for the nodes');

for my $case (split /\n/, <<~'CASES') {
    write to "public.countries" | UPDATE public.countries SET name = 'y'
    write to "public.countries" | DO $$ BEGIN COMMIT; EXECUTE 'UPDATE coun' || 'tries SET name = name'; COMMIT; END $$
    write to "public.audit"     | BEGIN; CREATE TRIGGER t AFTER DELETE ON notes EXECUTE FUNCTION audit(); DELETE FROM notes; COMMIT
    write to "shard_0001.notes" | VACUUM notes; DELETE FROM shard_0001.notes
    drop "public.audit"         | DROP TABLE IF EXISTS nothing, audit
    drop "public.audit"         | DROP FUNCTION IF EXISTS audit()
    drop "reports.notes"        | DROP TABLE notes CASCADE
    alter "public.mood"         | ALTER TYPE mood RENAME TO temper
    alter "public.audit"        | TRUNCATE audit
    alter "public.countries"    | CREATE INDEX CONCURRENTLY ON countries (name)
    set sequence "shard_0001.own" | SELECT setval(format('shard_000%s.own', :shard + 1), 500)
    write to "public.far"       | DELETE FROM far
    write to "public.far"       | TRUNCATE far
    write to "public.far"       | \copy far FROM PROGRAM 'echo copied'
    write to "public.people"    | INSERT INTO people VALUES ('new')
    CASES
    my ($complaint, $statement) = split / +[|] /, $case;
    $fleet->ends([ qw(exec --shards 0 -c), $statement ], 1, qr/would \Q$complaint\E.*outside shard_0000.*--per-node/s, "exec: $statement");
}
$fleet->ends([ @{$_} ], 3, qr/this (RESET|discard) cannot.*by name/s, "no reset of all settings: $_->[0] $_->[-1]")
  for [ qw(exec -c), 'RESET ALL; DROP TABLE audit' ], [ qw(exec -c), 'discard /* it */ all', '-n' ],
  [ migrate('ROLLBACK; RESET ALL; DROP TABLE audit'), '-n' ];
$fleet->ends([ qw(exec --shards 0 -c), $_ ], 1, qr/has reset the settings/, "exec: $_")
  for q{DO 'BEGIN RESET ALL; END'; DROP TABLE audit}, q{DO 'BEGIN RESET ALL; DROP TABLE audit; END'},
  qq{SELECT 'DISCARD ALL' \\gexec\nDROP TABLE audit};
$fleet->ends([ migrate(qq{ROLLBACK; SELECT '$_' \\gexec\nDROP TABLE audit}) ], 1, qr/has reset the settings/, "migrate: a computed $_")
  for 'DISCARD ALL', 'RESET ALL';
for my $case (split /\n/, <<~'CASES') {
    alter "shard_0001.notes"  | GRANT SELECT ON shard_0001.notes TO guest
    alter "shard_0001.notes"  | SET search_path = shard_0001; SELECT 1; GRANT SELECT (body) ON notes TO guest
    alter "shard_0001.answer" | CREATE OR REPLACE FUNCTION shard_0001.answer() RETURNS integer RETURN 43
    alter "shard_0001"        | REVOKE USAGE ON SCHEMA shard_0001 FROM guest
    CASES
    my ($complaint, $statement) = split / +[|] /, $case;
    $fleet->ends([ qw(exec --shards 3 -c), $statement ], 1, qr/would \Q$complaint\E.*outside shard_0003/s, "from a later shard: $statement");
}
$fleet->ends([ migrate(q{SELECT setval('own', last_value - 9) FROM own; SELECT 1 / (nextval('own') = 42)::int}), '-n' ], 0, qr/would apply/,
    "a dry run sets the shard's sequence for itself alone");
$fleet->ends([ migrate(q{SELECT restart('numbers')}), qw(--per-node -n) ], 0, qr/would apply/, '... and a shared one');
$fleet->ends([ qw(exec -n -c), $_ ], 3, qr/whole node.*Name the tables/s, "exec: $_")
  for 'ANALYZE', 'SELECT 1; vacuum full analyze -- all', 'VACUUM (FREEZE);', 'REINDEX DATABASE a';
$fleet->ends([ migrate('ANALYZE;') ], 3, qr/whole node/, 'nor does a migration analyze the node');
$fleet->ends([ qw(exec --shards 0 -c), 'CREATE EXTENSION hstore' ], 1, qr/SCHEMA public.\nidgenctl/, 'exec: an extension');
is_deeply everything(), $before, 'none of these changed anything';
$fleet->ends([ qw(exec --shards 0 -c), <<~'SQL' ], 0, qr/0  x/, 'exec reads a shared table, and runs what no transaction can');
    UPDATE notes SET body = name FROM countries RETURNING body;
    CREATE TEMPORARY TABLE scratch AS TABLE far;
    CREATE INDEX CONCURRENTLY by_body ON notes (body);
    REINDEX TABLE CONCURRENTLY notes;
    DROP INDEX CONCURRENTLY by_body;
    VACUUM FULL notes;
    VACUUM ANALYZE countries;
    SQL
$fleet->ends([ qw(exec --shards 0 -c), q{UPDATE notes SET body = 'kept'; TRUNCATE audit} ], 1, qr/would alter/, 'a later statement fails');
is in('a', 'SELECT body FROM shard_0000.notes'), 'kept', '... and each is a transaction of its own';

my $other = $server->session(db => 'a', user => 'keeper');
$other->query_safe('SELECT pg_advisory_lock(1)');
my $run = $fleet->start(migrate('SELECT pg_advisory_xact_lock(1)'), qw(--lock-timeout 90));
$server->wait_until('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
$other->query_safe('CREATE TABLE meanwhile (); GRANT SELECT ON audit TO guest; SELECT pg_advisory_unlock(1)');
like join(': ', $fleet->finish($run)), qr/^0: applied/, q{another session's changes are not held against a file};
$other->quit;

done_testing;
