# A router gives the answer that the shard would, or the command that would change that refuses.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet = Idgen::Fleet->new(
    a => { conf => "timezone = 'Pacific/Kiritimati'\nidgen.node_shard = 0" },
    b => { conf => "timezone = 'Pacific/Kiritimati'\nidgen.node_shard = 1" });
my ($router, $other) = map { $fleet->node($_) } qw(a b);
$fleet->add($_) for qw(a b);
$fleet->ctl(qw(init --shards 2 --file), $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE t (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), k bigint NOT NULL,
        shown boolean DEFAULT true, price numeric(12, 2), note text, n serial);
    INSERT INTO t (k) VALUES (:shard);
    CREATE TABLE u (id bigint DEFAULT next_shard_id(:shard), k bigint NOT NULL, day date, zone text);
    SQL
$fleet->ctl(qw(router t --key k));

my $migrations = 0;
sub migration { my ($sql, @options) = @_; return ('migrate', @options, '--file', $fleet->file(++$migrations . '.sql', $sql)) }
sub migrate   { my (@arguments) = @_; return $fleet->ctl(migration(@arguments)) }
sub tried     { my ($sql) = @_; return $router->sql("BEGIN; $sql; ROLLBACK") }

# The command refuses, and so does its dry run.
sub refused {
    my ($command, $pattern, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $before = $fleet->snapshot;
    $fleet->ends([ @{$command}, '--dry-run' ], 3, $pattern, $name);
    $fleet->ends($command, 3, $pattern, '... also in a real run');
    return is $fleet->snapshot, $before, '... with nothing changed';
}

subtest 'types and defaults' => sub {
    my $change = 'ALTER TABLE t ALTER shown SET DEFAULT false, ALTER price TYPE numeric(12, 4);';
    my $insert = 'INSERT INTO t_in (k, price) VALUES (1, 1.2345) RETURNING shown, price';
    like migrate($change), qr/renewed the router public.t_in on node "a"/, 'migrate renews the routers';
    is tried($insert), 'f|1.2345', '... so that they store what the shard would';
    unlike migrate('CREATE INDEX ON t (k);'), qr/renewed/, '... and only if they differ';

    $fleet->ctl(qw(exec -c), 'ALTER TABLE t ALTER shown DROP DEFAULT, ALTER price TYPE numeric(12, 6)');
    $fleet->ends(['check'], 4, qr/another default for column "shown".*"price" as numeric\(12,4\), not numeric\(12,6\)/s,
        'check compares them');
    $fleet->ctl(qw(router t --key k));
    is tried($insert), '|1.234500', '... and router mends them';

    migrate('ALTER TABLE t RENAME shown TO visible; ALTER TABLE t ADD label text; CREATE SEQUENCE s;');
    migrate(q{ALTER TABLE t ALTER note SET DEFAULT nextval('s');});
    is $router->sql(q{SELECT row_to_json(t) FROM t_in t WHERE k = 0}), $router->sql('SELECT row_to_json(t) FROM shard_0000.t'),
      'the columns keep the order that they have in the shard';
    like $router->error('INSERT INTO t (id, k) VALUES (2048, 0)'), qr/0A000: .*default of column "note"/,
      "no NULL takes the place of the shard's default";
    is $fleet->findings, q{}, 'all is well';
};

subtest 'migrations that a router could not follow' => sub {
    $router->sql('CREATE VIEW prices AS SELECT price FROM t');
    refused([ migration('ALTER TABLE t DROP price;') ], qr/column "price".*view public.prices/s, 'a view needs the column');
    refused([ migration('ALTER TABLE t ALTER price TYPE text;') ], qr/column "price".*view public.prices/s, '... and its type');
    refused([ migration('ALTER TABLE t RENAME k TO key;') ], qr/router public.t_in .* no column "k"/, 'the key');
    refused([ migration('DROP TABLE t;') ], qr/no table "t"/, 'the table');
    refused([ migration('ALTER TABLE t DROP price, DROP note, DROP n, DROP label; ALTER TABLE t ADD price numeric(12, 6);') ],
        qr/column "price".*view public.prices/s, "the view's column cannot give its name away");
    refused([ migration(<<~'SQL') ], qr/column "id".*partition key/s, 'a new table cannot have the key elsewhere');
        ALTER TABLE t RENAME TO old;
        CREATE TABLE t AS SELECT k, id, visible, price, note, n, label FROM old;
        SQL
    $router->sql('CREATE TABLE archive (whole t)');
    refused([ migration('ALTER TABLE t ALTER label TYPE varchar(9);') ], qr/uses its row type/, 'the server has the last word');
    $router->sql('DROP TABLE archive');
    $router->sql('GRANT SELECT (label) ON t TO PUBLIC');
    refused([ migration('ALTER TABLE t RENAME label TO tag;') ], qr/"label".*privileges of its own/s, 'no grant is lost');
    $router->sql('REVOKE SELECT (label) ON t FROM PUBLIC');
    $router->sql('DROP VIEW prices; CREATE VIEW prices AS SELECT price FROM t_in');
    refused([ migration(q{ALTER TABLE t ALTER visible TYPE int USING 0, ALTER visible SET DEFAULT nextval('s');}) ],
        qr/column "price".*view public.prices/s, 'a column before it cannot be left to the shard');
    $router->sql('DROP VIEW prices');

    my $keeper = $other->session;
    $keeper->query_safe('SELECT pg_advisory_lock(1)');
    my $run = $fleet->start(migration(q{ALTER TABLE t DROP n; SELECT pg_advisory_xact_lock(1) WHERE :'idgen_checksum' <> '';}), qw(--lock-timeout 90));
    $other->wait_until('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
    $router->sql('CREATE VIEW late AS SELECT n FROM t');
    $keeper->quit;
    like join(': ', $fleet->finish($run)), qr/^1: (?!.*Nothing was changed).*renewed the router public.t_in.*view public.late.*steps before this one/s,
      'a view that is made after the rehearsal gives a failure, and no refusal';
    $router->sql('DROP VIEW late');
    $fleet->ctl(qw(router t --key k));

    $fleet->ends([ qw(exec -c), 'DELETE FROM public.t', qw(--shards 0) ], 1, qr/would write to "public.t"/, 'exec writes through no router');
    is $router->sql('SELECT count(*) FROM t'), 2, '... on any node';
    $other->sql('ALTER TABLE shard_0001.t ALTER price TYPE numeric(12, 8)');
    $fleet->ends(['check'], 4, qr/problem: unlike the others/, "a routed column that differs between shards is a problem");
    $other->sql('ALTER TABLE shard_0001.t ALTER price TYPE numeric(12, 6)');
};

subtest "the session's settings" => sub {
    my $policy = <<~'SQL';
        ALTER TABLE TABLE_NAME ENABLE ROW LEVEL SECURITY;
        CREATE POLICY tenant ON TABLE_NAME USING (k = current_setting('app.tenant', true)::bigint);
        SQL
    refused([ migration($policy =~ s/TABLE_NAME/t/gr) ], qr/policy tenant .* reads the setting app.tenant/, 'migrate refuses a policy');
    migrate($policy =~ s/TABLE_NAME/u/gr);
    refused([qw(router u --key k)], qr/policy tenant .* reads the setting app.tenant/, '... and so does router');

    migrate(<<~'SQL');
        DROP POLICY tenant ON u;
        CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN NEW.day := current_date; NEW.zone := extract(timezone_hour FROM now()); RETURN NEW; END $$;
        CREATE TRIGGER stamp BEFORE INSERT ON u FOR EACH ROW EXECUTE FUNCTION stamp();
        SQL
    my ($code, $output) = $fleet->run(qw(router u --key k));
    like "$code: $output", qr/^3: .*stamp\(\) depends on the time zone/s, 'router refuses a trigger that uses the date';
    migrate($output =~ /(ALTER FUNCTION .*)/);
    $fleet->ctl(qw(router u --key k));
    is tried('INSERT INTO u_in (k) VALUES (1) RETURNING day = current_date, zone'), 't|14', "... and its cure gives a direct insert's day";

    $other->sql('ALTER FUNCTION shard_0001.stamp() RESET ALL');
    $fleet->ends(['check'], 4, qr/shard_0001.stamp\(\) depends on the time zone/, 'check fails for a change made by hand');
    migrate('DROP TRIGGER stamp ON u;');

    migrate('CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$;', '--per-node');
    migrate('CREATE TRIGGER audit BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION public.audit();');
    refused([ migration(<<~'SQL', '--per-node') ], qr/public.audit\(\) reads the setting app.user/, 'a shared function counts');
        CREATE OR REPLACE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN NEW.label := current_setting('app.user', true); RETURN NEW; END $$;
        SQL
};

subtest 'ids are drawn in the shard' => sub {
    migrate('CREATE FUNCTION new_id() RETURNS bigint RETURN next_node_id();', '--per-node');
    migrate('ALTER TABLE u ADD direct bigint DEFAULT next_node_id(), ADD wrapped bigint DEFAULT public.new_id();');
    is tried('INSERT INTO u_in (k) VALUES (1) RETURNING id_shard(direct), id_shard(wrapped)'), '1|1', 'by next_node_id';
    migrate('ALTER TABLE u DROP direct, DROP wrapped;');
};

subtest 'a file for the nodes' => sub {
    migrate('CREATE DOMAIN grade AS int DEFAULT 1;', '--per-node');
    migrate('ALTER TABLE u ADD grade grade;');
    migrate('CREATE FUNCTION best() RETURNS int RETURN 9; ALTER DOMAIN grade SET DEFAULT best();', '--per-node');
    is tried('INSERT INTO u_in (k) VALUES (1) RETURNING grade'), 9, 'may give a router a default that needs the file';
};

subtest 'deferred constraints' => sub {
    migrate(<<~'SQL', '--per-node');
        CREATE TABLE labels (label text UNIQUE INITIALLY DEFERRED);
        INSERT INTO labels VALUES ('taken');
        CREATE OR REPLACE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN INSERT INTO public.labels VALUES (NEW.label); RETURN NEW; END $$;
        SQL
    like $router->error("INSERT INTO t_in (k, label) VALUES ($_, 'taken'), (1 - $_, 'free')"), qr/23505/, "a shared table's"
      for 0, 1;
    is $router->sql('SELECT count(*) FROM t'), 2, '... leaves nothing';

    migrate('ALTER TABLE u ADD owner bigint REFERENCES t INITIALLY DEFERRED;');
    my $count = 'SELECT count(*) FROM u';
    for my $bad (0, 1) {
        my $inserts = join q{}, map { sprintf 'INSERT INTO u_in (k, owner) VALUES (%d, %s);', $_, $_ == $bad ? 1 : 'NULL' } 0, 1;
        like $router->error("BEGIN; $inserts COMMIT"), qr/23503/, "COMMIT fails for shard $bad";
        is $router->sql($count), 0, '... and leaves nothing on either node';
    }
    like $router->error(<<~'SQL'), qr/23503/, 'also after a savepoint and an earlier check';
        BEGIN; SAVEPOINT s; INSERT INTO u_in (k) VALUES (0); ROLLBACK TO s;
        INSERT INTO u_in (k) VALUES (0); SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED;
        INSERT INTO u_in (k, owner) VALUES (1, 1); COMMIT
        SQL
    is $router->sql($count), 0, '... which leaves nothing';

    $router->sql(<<~'SQL');
        CREATE ROLE viewer SUPERUSER;
        SELECT format('CREATE USER MAPPING FOR viewer SERVER %I', srvname) FROM pg_foreign_server \gexec
        CREATE VIEW through AS TABLE u_in;
        ALTER VIEW through OWNER TO viewer;
        SQL
    like $router->error('INSERT INTO through (k, owner) VALUES (0, NULL), (1, 1)'), qr/0A000: cannot check deferred/,
      "a write under another role's mapping cannot be checked";
    is $router->sql("DROP VIEW through; $count"), 0, '... and so commits nowhere';
    $router->sql("DROP USER MAPPING FOR viewer SERVER idgen_$_") for qw(a b);

    is $router->sql(<<~"SQL"), 2, 'they are still deferred';
        BEGIN; INSERT INTO u_in (k, owner) VALUES (0, 1), (1, 1); UPDATE u SET owner = NULL; COMMIT; $count
        SQL
};

subtest 'locks' => sub {
    is $router->sql(q{SELECT DISTINCT option_value FROM pg_foreign_server, pg_options_to_table(srvoptions)
                      WHERE option_name = 'options'}), '-c lock_timeout=15s', 'a wait on a node has a limit';
    $router->sql("ALTER SERVER idgen_$_->[0] OPTIONS (SET options '-c lock_timeout=$_->[1]')") for [ a => '1h' ], [ b => '1s' ];
    $fleet->ctl(qw(router t --key k));    # which keeps an administrator's limit

    my @sessions = map { $router->session } 0, 1;
    $sessions[$_]->query_safe("BEGIN; UPDATE t SET label = 'by $_' WHERE k = $_") for 0, 1;
    $router->send_to($sessions[1], q{UPDATE t SET label = 'by 1' WHERE k = 0; COMMIT});
    $router->wait_until('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
    like $router->error_in($sessions[0], q{UPDATE t SET label = 'by 0' WHERE k = 1}), qr/lock timeout/,
      'one of a deadlock across nodes fails';
    is $sessions[1]->query_safe('SELECT DISTINCT label FROM t'), 'by 1', '... and the other goes on';

    $sessions[1]->query_safe('BEGIN; SELECT FROM t FOR UPDATE');
    like $router->error('SELECT FROM t WHERE k = 1 FOR UPDATE SKIP LOCKED'), qr/55P03: .*lock timeout/,
      'SKIP LOCKED waits, as the manual says';
    $_->quit for @sessions;
};

is $router->sql(<<~'SQL'), 2, "a domain's CHECK can query a router, and catch errors";
    CREATE FUNCTION is_known(bigint) RETURNS boolean LANGUAGE plpgsql AS $$
        BEGIN RETURN count(*) > 0 FROM public.t WHERE k = $1; EXCEPTION WHEN others THEN RETURN false; END $$;
    CREATE DOMAIN known AS bigint CHECK (is_known(VALUE));
    SELECT count(k::known) FROM t
    SQL
$router->sql(q{ALTER SERVER idgen_b OPTIONS (ADD async_capable 'on')});
$fleet->ends(['check'], 4, qr/"idgen_b" on node "a" is async_capable/, 'check finds asynchronous scans');
$fleet->ctl(qw(router t --key k));
unlike $router->sql('EXPLAIN TABLE t'), qr/Async/, '... which router turns off';

subtest 'rows that were placed by another rule' => sub {
    migrate('CREATE TABLE v (k bigint NOT NULL); INSERT INTO v VALUES (1 - :shard);');
    refused([qw(router v --key k --by key)], qr/shard_0000.v on node "a" has 1 row whose "k" belongs in another/, 'are not missed');
};

subtest 'a primary key that repeats across shards' => sub {
    migrate(<<~'SQL');
        CREATE TABLE serials (id bigserial PRIMARY KEY, k bigint NOT NULL);
        CREATE TABLE identities (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, k bigint NOT NULL);
        CREATE TABLE turns (id int GENERATED ALWAYS AS IDENTITY (MINVALUE 0 START :shard INCREMENT 2) PRIMARY KEY, k bigint NOT NULL);
        SQL
    my @by_key = qw(--key k --by key);
    refused([ 'router', $_, @by_key ], qr/fills "id", so the primary key repeats.*next_shard_id/s, $_) for qw(serials identities);
    $fleet->ends([ qw(router turns -n), @by_key ], 0, qr/would route/, 'sequences may take turns');
    migrate('ALTER TABLE serials ALTER id SET DEFAULT next_shard_id(:shard); ALTER TABLE identities DROP CONSTRAINT identities_pkey, ADD PRIMARY KEY (k, id);');
    $fleet->ends([ 'router', $_, @by_key ], 0, qr/routing/, "a cure for $_") for qw(serials identities);
    my $repeating = 'ALTER TABLE identities DROP CONSTRAINT identities_pkey, ADD PRIMARY KEY (id)';
    refused([ migration($repeating) ], qr/router public.identities.*primary key repeats/, 'migrate makes none');
    $fleet->ctl(qw(exec -c), $repeating);
    like $fleet->findings, qr/router-key/, 'check finds one behind a router';
    $router->sql('DROP TABLE serials, identities');
};

subtest 'shared enums' => sub {
    migrate(q{CREATE TYPE markup AS ENUM ('html', 'markdown');}, '--per-node');
    migrate(q{ALTER TABLE u ADD markup markup DEFAULT 'markdown'; ALTER TABLE v ADD markups markup[];});
    migrate(q{ALTER TYPE markup RENAME VALUE 'markdown' TO 'md';}, '--per-node');
    is tried('INSERT INTO u_in (k) VALUES (1) RETURNING markup'), 'md', "a default's label can be renamed";
    $router->sql(q{ALTER TYPE markup ADD VALUE 'text'});
    unlike $fleet->findings, qr/router-enum/, 'a node may be the first to have a label';
    my $differs = qr/enum public.markup is ordered differently on nodes "a" and "b"/;
    my $first   = q{ALTER TYPE markup ADD VALUE IF NOT EXISTS 'text' BEFORE 'html'};
    refused([ migration($first, '--per-node') ], $differs, 'a file for the nodes makes no other order');
    $other->sql($first);
    $fleet->ends(['check'], 4, qr/problem: [^\n]*$differs/, 'another order is a problem');
    refused([qw(router v --key k --by key)], $differs, '... and router refuses it, in an array too');
    refused([ migration('ALTER TABLE t ADD markup markup') ], $differs, '... and migrate a new column of it');
    $fleet->ends([ migration('CREATE TYPE markup2 AS ENUM ()', '--per-node') ], 0, qr/applied/, '... but no step of the cure');
    migrate('ALTER TABLE u DROP markup; ALTER TABLE v DROP markups;');
};

subtest 'collations' => sub {
    $other->sql(q{CREATE DATABASE c TEMPLATE template0 LOCALE 'C.UTF-8'});
    $fleet->ctl(qw(add-node c), $fleet->conninfo(b => 'c'));
    my $differs = qr/the collation is \S+ on node "\w", but \S+ on "\w", and that decides how text compares in note/;
    $fleet->ends([qw(move 1 c --dry-run)], 3, $differs, 'no shard moves to a node that compares otherwise');
    $fleet->enter($fleet->conninfo(b => 'c'));
    refused([qw(router t --key k)], $differs, 'nor is a router made there');

    migrate('ALTER TABLE t ALTER note TYPE text COLLATE "C", ALTER label TYPE text COLLATE "C";');
    $fleet->ctl(qw(router t --key k));
    is $other->sql(q{UPDATE t SET label = 'é'; SELECT DISTINCT upper(label) FROM t}, db => 'c'), 'é', 'a COLLATE clause cures that';
    $_->sql('CREATE FUNCTION elsewhere() RETURNS int RETURN 1') for $router, $other;
    refused([ migration('ALTER TABLE t ADD x int DEFAULT elsewhere();') ], qr/node "c".*elsewhere\(\) does not exist.*--per-node/s,
        "a router's node must have what a default needs");
    refused([ migration('ALTER TABLE t ADD name text;') ], qr/decides how text compares in name/, 'and each new column needs one');
    $fleet->ctl(qw(exec -c), 'ALTER TABLE t ADD name text');
    like $fleet->findings, qr/router-collation/, '... or check fails';
};

done_testing;
