# idgenctl import, from a live database that has no idgen, and the routers for its tables.
use strict;
use warnings;

use Digest::SHA  ();
use Idgen::Bench qw(start_load);
use Idgen::Fleet;
use Test::More;

my $fleet = Idgen::Fleet->new(one => {}, two => {});
my ($one, $two) = map { $fleet->node($_) } qw(one two);
my $old = Idgen::Node->create('old', bare => 1, init => [ extra => [ '--encoding=UTF8', '--locale=C' ] ]);
$old->sql('CREATE ROLE keeper LOGIN; CREATE DATABASE app OWNER keeper');
my @app = (db => 'app', user => 'keeper');
$old->sql(<<~'SQL', @app);
    CREATE TYPE state AS ENUM ('new', 'paid');
    CREATE TABLE users (id serial PRIMARY KEY, name varchar(50) UNIQUE, country text NOT NULL DEFAULT 'fr');
    CREATE TABLE orders (id serial PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE, n int GENERATED ALWAYS AS IDENTITY,
                         state state DEFAULT 'new', total numeric DEFAULT 1.50, twice numeric GENERATED ALWAYS AS (total * 2) STORED);
    CREATE INDEX ON orders (user_id);
    CREATE SCHEMA "Old: logs";
    CREATE TABLE "Old: logs"."Events" ("Who" int NOT NULL, at timestamptz DEFAULT now(), what text) PARTITION BY LIST (what);
    CREATE TABLE "Old: logs".events_rest PARTITION OF "Old: logs"."Events" DEFAULT;
    INSERT INTO users (name) SELECT E'user\t\\' || n FROM generate_series(1, 300) n;
    INSERT INTO users VALUES (-5, 'negative');
    INSERT INTO orders (user_id) SELECT id FROM users, generate_series(1, 2);
    INSERT INTO "Old: logs"."Events" SELECT id FROM users;
    SQL
$fleet->add($_) for qw(one two);
$fleet->ctl(qw(migrate --per-node --file), $fleet->file('shared.sql', q{CREATE TABLE countries AS SELECT 'fr' AS code; ALTER TABLE countries ADD UNIQUE (code);}));
$fleet->ctl('init', '--shards', 6, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TYPE state AS ENUM ('new', 'paid');
    CREATE TABLE users (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), name text UNIQUE,
                        country text NOT NULL DEFAULT 'fr' REFERENCES countries (code));
    CREATE TABLE orders (user_id bigint REFERENCES users ON DELETE CASCADE, id bigint PRIMARY KEY DEFAULT next_shard_id(:shard),
                         n int GENERATED ALWAYS AS IDENTITY (MINVALUE 0 INCREMENT 6),
                         state state DEFAULT 'new', total numeric DEFAULT 1.50, twice numeric GENERATED ALWAYS AS (total * 2) STORED);
    ALTER TABLE orders ALTER n RESTART :shard;
    CREATE TABLE "Events" ("Who" bigint NOT NULL, at timestamptz, what text);
    CREATE TABLE wishes (user_id bigint REFERENCES users);
    CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.name := upper(NEW.name); RETURN NEW; END';
    CREATE TRIGGER shout BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION shout();
    SQL
$fleet->install_gates;

my @from   = ('import', '--from', $old->connstr('app') . ' user=keeper', qw(--unique-per-shard users_name_key Events_pkey --lock-timeout 60));
my @import = (@from, '--table', 'users:id', 'orders:user_id', '"Old: logs"."Events":"Who"');

# Each row with the shard that has it, or that should.
my %rows = (users => 'id, name, country', orders => 'user_id, id, n, state, total, twice', '"Events"' => '"Who", at, what');

sub copies {
    return [ sort map { split /\n/ } map { $_->sql(<<~"SQL") } $one, $two ];
        SELECT format('SELECT %s, %s FROM shard_000%1\$s.%3\$s', shard, columns, name)
        FROM idgen_shards, (VALUES @{[ join ', ', map { "('$_', '$rows{$_}')" } keys %rows ]}) t (name, columns)
        WHERE node = idgen_local_node() \\gexec
        SQL
}

sub originals {
    my @lines = map { split /\n/, $old->sql(qq{SET search_path = public, "Old: logs"; SELECT $rows{$_} FROM $_}, @app) } keys %rows;
    return [ sort map { (unpack('N', Digest::SHA::sha256(s/[|].*//r)) % 6) . "|$_" } @lines ];
}

note 'Refusals';
my ($before, $dump) = ($fleet->snapshot, $old->dump_text('app'));
$fleet->ends([ @from, '--table', @{ $_->[0] } ], @{$_}[ 1, 2 ], "refused: --table @{$_->[0]}")
  for [ ['users'], 2, qr/TABLE:KEY/ ], [ ['nothing:id'], 3, qr/source has no table nothing/ ],
  [ ['users:nothing'], 3, qr/key "nothing" must be .* column of "users"/ ], [ ['orders:total'], 3, qr/must be an integer/ ],
  [ ['orders:user_id'], 3, qr/refers to "users", which is empty/ ],
  [ [qw(users:id orders:id)], 3, qr/orders_user_id_fkey": \d+ rows of public.orders would lack their row/ ];
for my $case (
    [ 'INSERT INTO orders (id, n) OVERRIDING SYSTEM VALUE VALUES (0, 0)', 'DELETE FROM orders WHERE id = 0', qr/key "user_id" is null/ ],
    [ 'ALTER TABLE users ADD age int', 'ALTER TABLE users DROP age', qr/"age" of public.users is integer, but missing/ ],
    [ 'ALTER TABLE users ADD c int; ALTER TABLE users RENAME country TO x; ALTER TABLE users RENAME c TO country',
        'ALTER TABLE users DROP country; ALTER TABLE users RENAME x TO country', qr/"country" of public.users is integer, but text/ ],
    [ 'INSERT INTO orders (id, user_id, n) OVERRIDING SYSTEM VALUE VALUES (0, 1, 2147483647)', 'DELETE FROM orders WHERE id = 0',
        qr/sequences of orders.n on node "one" end below/ ],
  )
{
    $old->sql($case->[0], @app);
    $fleet->ends(\@import, 3, $case->[2], "refused after $case->[0]");
    $old->sql($case->[1], @app);
}
$one->sql('INSERT INTO shard_0001.users DEFAULT VALUES');
$fleet->ends(\@import, 3, qr/shard_0001.users is not empty/, 'a table that is in use');
$one->sql('DELETE FROM shard_0001.users');
$fleet->ends([ @import, '-n' ], 0, qr/users: 301 rows, from [3-6]\d to [3-6]\d in a shard.*would import 3 tables/s, 'the dry run shows the spread');
$old->sql('INSERT INTO "Old: logs"."Events" SELECT 1, NULL, $$hot$$ FROM generate_series(1, 2000)', @app);
$fleet->ends([ @import, '-n' ], 0, qr/warning: shard \d would get 8\d% of "Events"/, '... and warns of skew');
$old->sql(q{DELETE FROM "Old: logs"."Events" WHERE what = 'hot'}, @app);
is $fleet->snapshot . $old->dump_text('app'), $before . $dump, 'none of that has changed anything';

note '--abort';
$fleet->ends(\@import, 0, qr/users: copying 301 rows to 6 shards.*caught up/s, 'a first run copies');
is_deeply copies(), originals(), '... each row to the shard of its key, with no trigger fired';
is $fleet->findings, 'unfinished-import', 'check knows of it';
like $one->error('INSERT INTO shard_0000.wishes SELECT id FROM shard_0000.users'), qr/55000/, 'no row can refer to a copy yet';
$fleet->ends([ @from, qw(--table users:id) ], 3, qr/import of other tables is unfinished/, 'there is one at a time');
$old->sql('CREATE DATABASE staging TEMPLATE app');
$fleet->ends([ map { s/dbname='app'/dbname=staging/r } @import, '--finish' ], 3, qr/from another source/, 'a copy of the source cannot go on');
$fleet->ends([ qw(import --abort --from), $old->connstr('postgres') ], 3, qr/from another source/, 'nor can a wrong one abort');
$fleet->ctl(@from, '--abort');
is $fleet->snapshot . $old->dump_text('app') . @{ copies() }, "$before${dump}0", 'the source is as it was, and the shards are empty';

note 'Killed, and run again';
my $run = $fleet->start_until(two => 'ALTER TABLE', @import);
$fleet->kill_run($run);
$fleet->open_gate($run);
$fleet->ctl(@import);
$old->sql(<<~'SQL', @app);
    SET DateStyle = 'SQL, DMY';
    UPDATE orders SET user_id = user_id + 1, state = 'paid' WHERE user_id BETWEEN 10 AND 20;
    DELETE FROM users WHERE id BETWEEN 30 AND 35;
    UPDATE "Old: logs"."Events" SET "Who" = "Who" + 100 WHERE "Who" < 9;
    SQL
unlike $fleet->ctl(@import), qr/copying/, 'a later run needs only the log';
is_deeply copies(), originals(), '... and rows follow their keys';
$old->sql(q{UPDATE users SET name = 'lost' WHERE id = 1}, @app);
$old->restart('immediate');
like $fleet->ctl(@import), qr/users: copying \d+ rows to 1 shard\n/, 'what a crash took from the log is found by comparing';
$old->sql(<<~'SQL', @app);
    TRUNCATE "Old: logs"."Events";
    CREATE TABLE "Old: logs".events_new PARTITION OF "Old: logs"."Events" FOR VALUES IN ('new');
    INSERT INTO "Old: logs"."Events" VALUES (7, now(), 'new');
    SQL
$fleet->ctl(@import);
is_deeply copies(), originals(), 'so are a TRUNCATE and a new partition';
$old->sql(<<~'SQL', @app);
    ALTER TABLE "Old: logs"."Events" ADD PRIMARY KEY (at, what);
    SQL
$old->sql(q{UPDATE users SET country = 'de' WHERE id = 2}, @app);
$fleet->ends(\@import, 1, qr/break foreign key "users_country_fkey", for example where [(]country[)]=[(]de[)]/, 'a shared table must have the rows');
$_->sql(q{INSERT INTO countries VALUES ('de')}) for $one, $two;
$old->sql('INSERT INTO orders DEFAULT VALUES', @app);
$fleet->ends([ @import, '--finish' ], 1, qr/key "user_id" is null/, 'a null key is never passed over');
is $old->error('DELETE FROM orders WHERE user_id IS NULL', @app), q{}, '... and the source stays writable';

note 'A writer that begins just before the source becomes read-only';
my ($keeper, $late) = map { $old->session(@app) } 1, 2;
$keeper->query_safe('SELECT pg_advisory_lock(1)');
$old->sql(<<~'SQL', db => 'app');
    CREATE FUNCTION gate() RETURNS event_trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1) WHERE current_query() ~ ''seal_.*RAISE''; END';
    CREATE EVENT TRIGGER gate ON ddl_command_end WHEN TAG IN ('CREATE FUNCTION') EXECUTE FUNCTION gate();
    SQL
$run = $fleet->start(@import, '--finish');
$old->wait_until(q{SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted});
$late->query_safe(q{BEGIN; UPDATE users SET name = 'late' WHERE id = 5});
$keeper->quit;
like $fleet->await_output($run, qr/not enough/), qr/not enough; writes go on/, 'the import does not finish without it';
is $old->error('UPDATE users SET name = name WHERE id = 4', @app), q{}, '... and lets other writers in meanwhile';
$fleet->kill_run($run);
$late->query_safe('COMMIT');
$late->quit;
$old->sql('DROP FUNCTION gate CASCADE', db => 'app');

note '--finish, under load';
$fleet->ctl('router', $_) for qw(users orders);
my $script = $fleet->file(load => <<~'SQL');
    \set user random(40, 299)
    INSERT INTO orders (user_id) VALUES (:user) RETURNING id \gset
    UPDATE orders SET user_id = :user, total = total + 1 WHERE id = :id - 9;
    DELETE FROM orders WHERE id = :id - 20 AND id % 3 = 0;
    SQL
my $load = start_load($old->connstr('app'), qw(-c 2 -R 100 -f), $script);
my $slow = $old->session(@app);
$slow->query_safe(q{BEGIN; UPDATE users SET name = 'slow' WHERE id = 3});
$run = $fleet->start(@import, '--finish');
$fleet->await_output($run, qr/waiting for process/);
is $old->error('UPDATE users SET name = name WHERE id = 4', @app), q{}, 'a long transaction delays it, and no writer';
$slow->query_safe(q{INSERT INTO "Old: logs"."Events" VALUES (8, now(), 'under its new key'); COMMIT});
$slow->quit;
like join(': ', $fleet->finish($run)), qr/\A0: .*the shards are ready.*finished/s, 'it finishes';
$load->{harness}->finish;
like $load->{errors}, qr/has been imported into shards/, 'the writers are turned away';
is_deeply copies(), originals(), 'all that they committed is in the shards';
like $old->error($_, @app), qr/55000/, "read-only: $_" for 'DELETE FROM users WHERE false', 'TRUNCATE "Old: logs".events_new';
is $fleet->findings, q{}, 'check takes old ids for no fault';

note 'Afterwards';
my ($last_id, $last_n) = split /[|]/, $old->sql('SELECT a.last_value, b.last_value FROM orders_id_seq a, orders_n_seq b', @app);
is $one->sql("INSERT INTO orders (user_id) VALUES (1) RETURNING id > $last_id, n > $last_n, n % 6 = shard_for_text('1', 6)"),
  't|t|t', "new values exceed the old, and keep to their shard's steps";
is $one->sql('SELECT count(*) FROM users u WHERE (SELECT name FROM users WHERE id = u.id) IS NOT NULL'), 295, 'the router finds every old id';
my $new = $one->sql(q{INSERT INTO users (name) VALUES ('newcomer') RETURNING id});
is $one->sql("INSERT INTO orders (user_id) VALUES ($new); SELECT count(*) FROM orders WHERE user_id = $new"), 1, '... and a new one';
like $one->error(q{INSERT INTO shard_0000.users VALUES (100000), (100001), (100002)}), qr/23514/, 'no row can be put where it would be missed';
$fleet->ends([qw(router orders --key user_id --by id)], 3, qr/would miss rows/, 'nor is there a router by id');
$one->sql(q{INSERT INTO idgen_imports SELECT substr(conname, 14), 'x', 'y' FROM pg_constraint WHERE conname ~ '^idgen_import_' LIMIT 1});
$fleet->ends([ @from, '--abort' ], 3, qr/the source has finished this import/, "an old backup's mark empties no shard");
$one->sql('DELETE FROM idgen_imports');
my $copies = copies();
$fleet->ends([ @import, '--finish' ], 0, qr/\Qthe import is finished/, 'a further run');
$fleet->ends([ @from, '--abort' ], 3, qr/cannot be undone/, '... and --abort');
$fleet->ctl(qw(move 0 two));
is_deeply copies(), $copies, '... touch no row, and a shard can move';
is $fleet->findings, q{}, 'all is well';

note 'A node as the source, with converted ids that are ahead of the clock';
$two->sql(<<~'SQL');
    CREATE TABLE tags (id bigint PRIMARY KEY DEFAULT next_shard_id(5));
    SELECT idgen_advance_to(now() + '30 s');
    INSERT INTO tags SELECT FROM generate_series(1, 600);
    SQL
$fleet->ctl(qw(migrate --file), $fleet->file('tags.sql', <<~'SQL'));
    CREATE TABLE tags (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard)) PARTITION BY HASH (id);
    CREATE TABLE tags_0 PARTITION OF tags FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE tags_1 PARTITION OF tags FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    SQL
@import = ('import', '--from', $fleet->conninfo('two'), qw(--table tags:id --finish));
$fleet->ends(\@import, 0, qr/tags: 600 rows, from (?:[5-9]\d|100) to 1\d\d in a shard/, 'they spread evenly');
cmp_ok $one->sql('SELECT next_shard_id(1)'), '>', $two->sql('SELECT max(id) FROM tags'), 'and every new id exceeds them';
$fleet->ctl(qw(router tags));
is $one->sql('WITH gone AS (DELETE FROM tags RETURNING 1) SELECT count(*) FROM gone'), 600, 'their router can change partitions';

done_testing;
