# A router changes the right rows or fails: the guards on shards' tables, and what check finds.
# The shards belong to a database owner who is no superuser.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet  = Idgen::Fleet->new(server => { conf => 'autovacuum_naptime = 1' });
my $server = $fleet->node('server');
$server->sql('CREATE ROLE keeper LOGIN');

# Each node is the database of its name. The routers are in the first, and a superuser makes them.
my $first = 'one';
$server->sql("CREATE DATABASE $_ OWNER keeper") for qw(one two);
$fleet->enter($fleet->conninfo(server => $first));

sub as_keeper { my (@arguments) = @_; local $ENV{PGUSER} = 'keeper'; return $fleet->ctl(@arguments) }

sub migrate { my ($sql) = @_; return as_keeper('migrate', '--file', $fleet->file(length($sql) . '.sql', $sql)) }

sub routed { my ($sql) = @_; return $server->sql($sql, db => $first) }
sub routed_error { my ($sql) = @_; return $server->error($sql, db => $first) }
sub tried { my ($sql) = @_; return routed("BEGIN; $sql; ROLLBACK") }

my $by_ctid  = qr/0A000: a router cannot run this/;
my $stranded = qr/23514: a router cannot move a row/;

my $stamp = q{UPDATE events SET seen = now() WHERE k = 1 AND v = 'old'};
as_keeper('add-node', $_, $fleet->conninfo(server => $_)) for qw(one two);

# In each shard, 'old' and 'new' are the first rows of two partitions, and so have the same ctid.
as_keeper(qw(init --shards 2 --file), $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE events (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), k int, v text, seen timestamptz)
        PARTITION BY RANGE (id);
    CREATE TABLE events_2024 PARTITION OF events FOR VALUES FROM (0) TO (id_floor('2025-01-01Z'));
    CREATE TABLE events_rest PARTITION OF events DEFAULT;
    INSERT INTO events VALUES (make_id('2024-06-01Z', :shard, 0), :shard, 'old');
    INSERT INTO events (k, v) VALUES (:shard, 'new');
    CREATE TABLE plain (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), k int UNIQUE, v text);
    INSERT INTO plain (k, v) VALUES (:shard, 'parent');
    CREATE TABLE "User's" (id bigint DEFAULT next_shard_id(:shard), "e""mail" text, v text);
    INSERT INTO "User's" VALUES (DEFAULT, CASE :shard WHEN shard_for_text('a', 2) THEN 'a' END);
    CREATE TABLE likes (id bigint DEFAULT next_shard_id(:shard), target bigint REFERENCES plain);
    INSERT INTO likes (target) SELECT id FROM plain;
    SQL
like $fleet->ctl(qw(router events --key k)), qr/warning: table "events" has partitions/, 'router says what is refused';
$fleet->ctl(qw(router plain --key k));
$fleet->ctl('router', q{User's}, '--key', 'e"mail');
$fleet->ctl(qw(router likes --key target --key-is-id));
is $fleet->findings, q{}, 'all is well';

subtest 'rows that share a ctid' => sub {
    like routed_error($_), $by_ctid, "refused: $_"
      for $stamp, "$stamp RETURNING id", q{UPDATE events_in SET seen = now() WHERE v = 'old'},
      q{DELETE FROM events WHERE id_time(id) < '2025-01-01Z'},
      q{DELETE FROM events USING (VALUES ('old'), ('older')) x (v) WHERE events.v = x.v};
    is tried(<<~'SQL'), "1\nold\nnew", 'a statement that is sent whole changes just its row';
        PREPARE stamp AS UPDATE events SET seen = $1 WHERE k = 1 AND v = $2;
        EXECUTE stamp(now(), 'old');
        SELECT count(seen) FROM events;
        DELETE FROM events WHERE k = 1 AND v = 'old' RETURNING v;
        SELECT v FROM events WHERE k = 1
        SQL
    is tried(q{UPDATE events SET v = ' WHERE ctid = $1 RETURNING ' WHERE k = 1 AND v = 'old' RETURNING k}), 1,
      '... whatever its text holds';
    is tried(q{UPDATE plain SET v = now() WHERE k = 1 RETURNING k}), 1, 'a table without children takes any';

    migrate(<<~'SQL');
        CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT
            AS $$ BEGIN UPDATE events SET seen = now() WHERE v = 'new'; RETURN NEW; END $$;
        CREATE TRIGGER touch BEFORE UPDATE ON plain FOR EACH ROW EXECUTE FUNCTION touch();
        CREATE TABLE child () INHERITS (plain);
        CREATE TABLE grandchild () INHERITS (child);
        CREATE TABLE odd_child () INHERITS ("User's");
        INSERT INTO odd_child (v) VALUES ('child');
        SQL
    is tried(q{UPDATE plain SET v = now() WHERE k = 1; SELECT v FROM events WHERE seen IS NOT NULL}), 'new',
      '... as does one whose children are empty, even if its trigger updates partitions';
    migrate(q{INSERT INTO grandchild (k, v) VALUES (:shard + 100, 'grandchild');});
    like routed_error('UPDATE plain SET v = now() WHERE k = 1'), $by_ctid, 'children that come later count';
    like routed_error(q{UPDATE "User's" SET v = now()}),         $by_ctid, '... also with odd names';
    migrate('DROP TABLE child, grandchild; DROP TRIGGER touch ON plain;');
};

subtest 'ids and keys' => sub {
    my %mail = split /[|\n]/, routed(<<~'SQL');
        SELECT shard_for_text(chr(c), 2) = shard_for_text('a', 2), chr(c) FROM generate_series(98, 122) c
        SQL
    like routed_error($_), $stranded, "refused: $_"
      for 'UPDATE plain SET k = 11 WHERE k = 0', 'UPDATE plain_in SET k = k + 1 + random() * 0',
      'UPDATE events SET id = id + 1024', q{UPDATE events SET id = 0 WHERE k = 1 AND v = 'new'},
      qq{UPDATE "User's" SET "e""mail" = '$mail{f}' WHERE "e""mail" = 'a'},
      'INSERT INTO plain VALUES (1024, NULL), (2048, NULL); UPDATE plain SET id = -1 WHERE id = 2048';
    routed('DELETE FROM plain WHERE k IS NULL');
    is tried($_->[0]), $_->[1], "the row still belongs: $_->[0]"
      for [ 'UPDATE plain SET k = -3 WHERE k = 1 RETURNING k', -3 ],
      [ 'UPDATE plain SET k = NULL WHERE k = 1 RETURNING v',                             'parent' ],
      [ q{UPDATE events SET id = 1024 WHERE k = 1 AND v = 'new' RETURNING id},           1024 ],
      [ qq{UPDATE "User's" SET "e""mail" = '$mail{t}' WHERE "e""mail" = 'a' RETURNING 1}, 1 ];

    migrate(<<~'SQL');
        ALTER TABLE likes DROP CONSTRAINT likes_target_fkey;
        CREATE FUNCTION rekey() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.k := NEW.k + 1; RETURN NEW; END $$;
        CREATE TRIGGER rekey BEFORE UPDATE ON plain FOR EACH ROW WHEN (NEW.v = 'rekey') EXECUTE FUNCTION rekey();
        SQL
    like routed_error(q{UPDATE plain SET v = 'rekey'}), $stranded, "a key that the shard's trigger changes";
    like routed_error('UPDATE likes SET target = target + 1024'), $stranded, '--key-is-id';

    routed('UPDATE shard_0000.plain SET k = 7');
    $fleet->ends(['check'], 4, qr/shard_0000.plain on node "one" has 1 row whose "k" .* such as '7'/,
        'a direct update is left to the application, and check finds the row');
    is $fleet->findings('--skip-rows'), q{}, '... unless it skips rows';
    is tried(q{UPDATE plain SET v = 'x', k = k WHERE k = 7 RETURNING v}), 'x', 'its other columns can change';
    routed('UPDATE plain SET k = 0 WHERE k = 7');
    is $fleet->findings, q{}, 'and its key can be mended';

    routed('UPDATE shard_0000.likes SET target = -1');
    is $fleet->findings, 'misplaced-rows', 'check finds a key that is no id of the shard';
    routed('DELETE FROM shard_0000.likes');

    like eval { migrate('ALTER TABLE likes ADD note text;') } // $@, qr/exit 3: .*does not own the router/s,
      "only the routers' owner may change their columns";
    like eval { migrate('ALTER TABLE likes ADD UNIQUE (id) DEFERRABLE;') } // $@, qr/exit 3: .*does not own the router/s,
      '... or make them check deferred constraints';
    like eval { migrate(<<~'SQL') } // $@, qr/exit 3: .*may not guard shard_000\d.plain/s, 'nor may a file leave a table that cannot be guarded';
        ALTER TABLE plain DISABLE TRIGGER idgen_guard_keys;
        REVOKE TRIGGER ON plain FROM keeper;
        SQL
    as_keeper(qw(exec -c), 'ALTER TABLE likes RENAME target TO aim');
    is tried('UPDATE likes SET id = id + 1 RETURNING id_shard(id)'), 1, 'a renamed key stops no update';
    routed('DROP TABLE likes, likes_in');
};

subtest 'inserts and cascades' => sub {
    my $misplaced = qr/23514: a router cannot insert a row of shard 1 into table shard_0000/;
    like routed_error($_), $misplaced, "refused: $_"
      for 'INSERT INTO plain VALUES (2048, 1)', 'INSERT INTO events VALUES (2048, 1)';
    is tried('INSERT INTO plain VALUES (2048, 2) RETURNING k'),            2, 'an id and a key of one shard';
    is tried('INSERT INTO shard_0000.plain VALUES (2048, 1) RETURNING k'), 1, 'a direct insert';

    migrate(<<~'SQL');
        CREATE TABLE codes (id bigint DEFAULT next_shard_id(:shard), k int, code int UNIQUE);
        INSERT INTO codes (k, code) VALUES (:shard, :shard);
        CREATE TABLE heir (FOREIGN KEY (k) REFERENCES codes (code) ON UPDATE CASCADE) INHERITS (plain);
        SQL
    $fleet->ctl(qw(router codes --key k));
    like routed_error('INSERT INTO shard_0000.heir (k) VALUES (0); UPDATE codes SET code = 1 WHERE k = 0'),
      $stranded, "a child's foreign key";
    migrate('DROP TABLE heir;');
    routed(<<~'SQL');
        ALTER TABLE shard_0000.events_rest ADD FOREIGN KEY (k) REFERENCES shard_0000.codes (code) ON UPDATE CASCADE
        SQL
    is $fleet->findings, 'unguarded-table', "check finds a partition's foreign key that was added by hand";
    $fleet->ctl('upgrade');
    like routed_error('UPDATE codes SET code = 1 WHERE k = 0'), $stranded, '... which upgrade guards';
    is tried('UPDATE codes SET code = 2 WHERE k = 0; SELECT v FROM events WHERE k = 2'), 'new', 'the row still belongs';
    routed('DROP TABLE codes, codes_in');
    migrate('DROP TABLE codes CASCADE;');
};

subtest 'the guards stay' => sub {
    $fleet->ctl(qw(move 1 one));
    like routed_error($stamp), $by_ctid, 'through a move';

    my $replace = <<~'SQL';
        ALTER TABLE plain RENAME TO plain_old;
        CREATE TABLE plain (LIKE plain_old INCLUDING DEFAULTS) PARTITION BY RANGE (k);
        CREATE TABLE plain_new PARTITION OF plain FOR VALUES FROM (100) TO (200);
        INSERT INTO plain (k) VALUES (100 + :shard);
        SELECT 1 / (nextval('public.runs') <> 4)::int;
        SQL
    as_keeper('migrate', '--per-node', '--file', $fleet->file('runs.sql', 'CREATE SEQUENCE runs;'));
    like eval { migrate($replace) } // $@, qr/failed for shard 1/, 'a migration that replaces the table stops part-way';
    is $fleet->findings, 'unfinished-migration', '... and leaves none unguarded';
    migrate($replace);
    my $session = $server->session(db => $first);
    $session->query_safe('BEGIN; SELECT count(*) FROM plain');
    migrate('ALTER TABLE plain ATTACH PARTITION plain_old FOR VALUES FROM (0) TO (100);');
    like $server->error_in($session, 'UPDATE plain SET v = now() WHERE k = 101'), qr/router cannot run this/,
      'on a table that a migration replaces, and a partition that is attached during a transaction';
    $session->quit;

    routed('ALTER TABLE shard_0001.events DISABLE TRIGGER ALL');
    $fleet->ends(['check'], 4, qr/"events" in shard 1 on node "one" lacks its guards/, 'check finds disabled ones');
    routed(<<~'SQL');
        ALTER TABLE shard_0000."User's" DISABLE TRIGGER ALL,
            SET (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
        INSERT INTO shard_0000."User's" (v) SELECT repeat('x', 1000) FROM generate_series(1, 5000);
        SQL
    $server->wait_until(q{SELECT count(*) > 0 FROM pg_stat_activity WHERE query ~ '^autovacuum.*User'});
    $fleet->ends(['upgrade'], 0, qr/guarded 2 tables behind/, 'and its advice mends them, also under autovacuum');
    routed(q{TRUNCATE shard_0000."User's"});

    routed(<<~'SQL');
        CREATE TABLE archive AS SELECT 0::bigint AS id, 200 AS k, 'far' AS v;
        CREATE FOREIGN TABLE shard_0000.plain_far PARTITION OF shard_0000.plain FOR VALUES FROM (200) TO (300)
            SERVER idgen_one OPTIONS (schema_name 'public', table_name 'archive');
        SQL
    $fleet->ends(['check'], 4, qr/plain_far is not an ordinary table/, 'a foreign partition cannot be guarded');
    $fleet->ctl('upgrade');
    is tried(q{UPDATE shard_0000.plain SET v = 'x' WHERE k = 200 RETURNING v}), 'x', '... and no guard stops its updates';
    $fleet->ends([qw(router plain --key k)], 3, qr/not an ordinary table/, '... and router refuses it');
};

done_testing;
