# idgenctl move: what it refuses, what it carries, and how it treats other sessions.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet = Idgen::Fleet->new(one => {}, two => { conf => "wal_level = logical\nmax_wal_senders = 2" });
my ($one, $two) = map { $fleet->node($_) } qw(one two);
$_->sql('CREATE ROLE app LOGIN; CREATE TYPE mood AS ENUM ($$fine$$)') for $one, $two;
$fleet->add($_) for qw(one two);
$fleet->ctl('init', '--shards', 4, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TYPE state AS ENUM ('new', 'old');
    CREATE DOMAIN positive AS numeric CHECK (VALUE > 0);
    CREATE TYPE span AS RANGE (subtype = int);
    CREATE TABLE posts (
        id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), gone int, n serial, body text,
        m int GENERATED ALWAYS AS IDENTITY, twice int GENERATED ALWAYS AS (n * 2) STORED,
        state state DEFAULT 'new', mood mood DEFAULT 'fine', price positive DEFAULT 1.50,
        j json DEFAULT '{"a":  1}', f float8 DEFAULT random(), at timestamptz DEFAULT now(),
        took interval DEFAULT '-1 day 2 h', tag varchar(9) CHECK (tag IN ('a', 'b')));
    ALTER TABLE posts DROP gone;
    CREATE INDEX ON posts (id_time(id));
    CREATE STATISTICS posts_stats ON n, m FROM posts;
    CREATE TABLE likes (post bigint REFERENCES posts, day int) PARTITION BY RANGE (day);
    CREATE TABLE likes_early PARTITION OF likes FOR VALUES FROM (0) TO (10);
    CREATE TABLE likes_rest PARTITION OF likes DEFAULT;
    CREATE INDEX ON likes (post);
    CREATE UNLOGGED TABLE "no columns" ();
    CREATE VIEW recent AS SELECT id FROM posts WHERE n > 1;
    CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN NEW.body := NEW.body || ''!''; RETURN NEW; END';
    CREATE TRIGGER shout BEFORE INSERT ON posts FOR EACH ROW EXECUTE FUNCTION shout();
    ALTER TABLE likes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY early ON likes TO app USING (day < 10);
    GRANT USAGE ON SCHEMA :schema TO app;
    GRANT ALL ON ALL TABLES IN SCHEMA :schema TO app;
    GRANT USAGE ON ALL SEQUENCES IN SCHEMA :schema TO app;
    ALTER DEFAULT PRIVILEGES IN SCHEMA :schema GRANT SELECT ON TABLES TO app;
    COMMENT ON TABLE posts IS 'comes along';
    INSERT INTO posts (body) SELECT n FROM generate_series(1, 20) n;
    INSERT INTO likes SELECT id, n FROM posts;
    INSERT INTO "no columns" DEFAULT VALUES;
    CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM posts;
    SQL
$fleet->install_gates;
$two->sql(<<~'SQL');
    ALTER DATABASE postgres SET DateStyle = 'SQL, DMY';
    ALTER DATABASE postgres SET IntervalStyle = sql_standard;
    ALTER DATABASE postgres SET extra_float_digits = -5;
    ALTER DATABASE postgres SET TimeZone = 'Asia/Tokyo';
    SQL

my @move   = qw(move 0 two);
my $insert = q{INSERT INTO shard_0000.posts (body) VALUES ('later')};

sub dump_of {
    my ($name) = @_;
    local $ENV{PGTZ} = 'UTC';
    my $dump = $fleet->node($name)->dump_text('postgres', '--schema=shard_0000');
    return $dump =~ s/^.*CHECK .*tag.*//mgr;    # a restore spells this one differently
}

sub refuses {
    my ($node, $do, $undo, $pattern, @options) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    $node->sql($do);
    my $before = $fleet->snapshot;
    $fleet->ends([ @move, @options ], 3, $pattern, "refused after: $do @options");
    is $fleet->snapshot, $before, '... with nothing changed';
    return $node->sql($undo);
}

note 'Refusals';
refuses($two, 'ALTER ROLE app RENAME TO x', 'ALTER ROLE x RENAME TO app', qr/"two" lacks role "app"/);
refuses($two, 'ALTER TYPE mood RENAME TO x', 'ALTER TYPE x RENAME TO mood', qr/lacks type public.mood/);
refuses($two, 'CREATE SCHEMA shard_0000', 'DROP SCHEMA shard_0000', qr/already has a schema/);
refuses($one, "CREATE $_->[0] x $_->[1]", "DROP $_->[0] x", qr/tied to an object outside it: .*\bx/)
  for [ VIEW => 'AS TABLE shard_0000.posts' ], [ TABLE => '(post bigint REFERENCES shard_0000.posts)' ],
  [ TABLE       => '(s shard_0000.state)' ],
  [ TABLE       => 'PARTITION OF shard_0000.likes FOR VALUES FROM (90) TO (99)' ],
  [ PUBLICATION => 'FOR TABLE shard_0000.posts' ];
refuses($one, 'CREATE TABLE shard_0000.x (post bigint REFERENCES shard_0001.posts)',
    'DROP TABLE shard_0000.x', qr/x_post_fkey .* depends on .*shard_0001.posts/);
refuses($one, 'CREATE TABLE shard_0000.x AS SELECT lo_create(0) AS picture',
    'SELECT lo_unlink(picture) FROM shard_0000.x; DROP TABLE shard_0000.x', qr/x.picture .* large objects/);
refuses($one, 'SELECT', 'SELECT', qr/could not find pg_dump/, '--bindir', $fleet->{files});
chmod 0755, map { $fleet->file($_, "#!/bin/sh\necho '$_ (PostgreSQL) 13.4'\n") } qw(pg_dump psql);
refuses($one, 'SELECT', 'SELECT', qr/pg_dump is version 13, too old/, '--bindir', $fleet->{files});
$two->skew_clock('-300');
$two->restart;
$two->sql('SELECT idgen_reset_horizon(now())');
refuses($one, 'SELECT', 'SELECT', qr/over a minute ahead of "two".*--force/);
$fleet->ends([ @move, '--force', '--dry-run' ], 0, qr/would move/, '--force overrides that');
$two->skew_clock(undef);
$two->restart;
$fleet->ends([qw(move 9 two)],  3, qr/shard 9 is not in the map/, 'an unknown shard');
$fleet->ends([qw(move 0 nine)], 3, qr/"nine" is not in the map/,  'an unknown node');
$two->sql('CREATE DATABASE bare');
$fleet->ctl('add-node', 'bare', $fleet->conninfo('two', 'bare'));
$two->sql('DROP EXTENSION idgen', db => 'bare');
$fleet->ends([qw(move 0 bare)], 3, qr/"bare" lacks the extension/, 'a target without idgen');
$fleet->ctl(qw(remove-node bare));

note 'There and back, with a connection held open';
my ($before, $dump) = ($fleet->snapshot, dump_of('one'));
$fleet->ends([ @move, '--dry-run' ], 0, qr/would move/, '--dry-run');
is $fleet->snapshot, $before, '... changes nothing';
my $held = $one->session(user => 'app');
$held->query_safe('SELECT next_shard_id(0)');
$fleet->ctl(@move);
is dump_of('two'), $dump, 'the whole schema arrives';
is $one->sql(q{SELECT count(*) FROM pg_namespace WHERE nspname ~ '^shard_0000'}), 0, 'the original is gone';
$fleet->ctl(qw(move 0 one));
is dump_of('one'), $dump, 'it comes back the same';
is $held->query_safe("$insert RETURNING n, body"), '21|later!', 'the old connection writes again';

note 'Transactions in flight, when the move is offline';
push @move, '--offline';
$before = $fleet->snapshot;
$held->query_safe("BEGIN; $insert");
$fleet->ends([ @move, '--lock-timeout', '0.1' ], 5, qr/gave up waiting/, 'lock waits are bounded');
$held->query_safe('COMMIT');
$fleet->ctl(qw(move --abort 0));
is $fleet->snapshot, $before, '... and nothing is left';

$two->sql('CREATE DATABASE feed');
$two->sql('CREATE SCHEMA shard_0000; CREATE TABLE shard_0000.likes_rest (day int);'
      . 'CREATE PUBLICATION feed FOR ALL TABLES', db => 'feed');
my $feed = $fleet->conninfo('two', 'feed');
my $subscribe = "CREATE SUBSCRIPTION feed CONNECTION \$\$$feed\$\$ PUBLICATION feed WITH (copy_data = off)";
refuses($one, $subscribe, 'DROP SUBSCRIPTION feed', qr/subscription "feed" writes into shard_0000.likes_rest/);

# This writer starts after the triggers are in place and before the map changes.
my $run = $fleet->start_until('one', 'UPDATE idgen_shards', @move, '--lock-timeout', 60);
$one->sql($subscribe);
my $old = $one->session;
$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE shard_0000.likes');
$held->query_safe(q{BEGIN; UPDATE shard_0000.posts SET body = 'in flight' WHERE n = 1});
my $second_gate = $two->session;
$second_gate->query_safe(q{SELECT pg_advisory_lock(hashtext('CREATE INDEX'))});
$fleet->open_gate($run);
$fleet->await_output($run, qr/waiting for process/);
$held->query_safe('COMMIT');
$two->wait_until('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');

my $frozen = qr/shard 0 is moving to node "two"/;
my $log_size = -s $one->logfile;
$two->sql('INSERT INTO shard_0000.likes_rest VALUES (50)', db => 'feed');
ok $one->wait_for_log($frozen, $log_size), 'logical replication cannot write';
$one->sql('DROP SUBSCRIPTION feed');
$old->query('UPDATE shard_0000.likes SET day = day');
like $old->{stderr}, $frozen, 'a transaction with an old snapshot cannot write';
$old->quit;
like $one->error("SET session_replication_role = replica; $_"), qr/55000: $frozen/, "frozen: $_"
  for $insert, 'DELETE FROM shard_0000.likes', 'TRUNCATE shard_0000.likes_rest',
  'UPDATE shard_0000.recent SET id = id', "COPY shard_0000.likes FROM stdin;\n\\.\n";
is $one->sql('SELECT count(*) FROM shard_0000.posts'), 22, 'reads go on';
is $one->error(q{INSERT INTO shard_0001.posts DEFAULT VALUES}), q{}, 'other shards take writes';
my $drawn = $one->sql(q{SELECT nextval('shard_0000.posts_n_seq')});
$fleet->ends([ @{$_}, '--lock-timeout', '0.1' ], 5, qr/another idgenctl/, "meanwhile, no @{$_}")
  for \@move, [qw(move --abort 0)], ['rebalance'];
$fleet->ends([qw(move 2 one)], 0, qr/shard 2: moved/, 'another shard can move');
$fleet->ends(['status'], 4, qr/Unfinished moves.* 0 +one +two .* - +-$/s, 'status shows the move');
$second_gate->quit;
is(($fleet->finish($run))[0], 0, 'the move ends');
is $two->sql('SELECT body FROM shard_0000.posts WHERE n = 1'), 'in flight', 'it waited for the writer';
is $two->sql("$insert RETURNING n"), $drawn + 1, 'a number drawn during the copy is not drawn again';
$fleet->ctl(qw(move 0 one));

note 'A move that fails gives the shard back';
($before, $dump) = ($fleet->snapshot, dump_of('one'));
for my $case (
    [ q{UPDATE shard_0000.likes_rest SET day = 29 - day WHERE day < 20}, qr/data of shard_0000.likes_rest/ ],
    [ q{UPDATE shard_0000.posts SET j = '{"a": 1}' WHERE n = 2}, qr/data of shard_0000.posts/ ],
    [ 'ALTER TABLE shard_0000."no columns" ADD IF NOT EXISTS x int', qr/column .*x: only on "two"/ ],
    [ 'PERFORM 1 / 0', qr/restore failed on node "two".*division by zero/s ],
  )
{
    $two->sql(<<~"SQL");
        CREATE FUNCTION spoil() RETURNS event_trigger LANGUAGE plpgsql AS \$\$ BEGIN IF current_query() ~ 'posts_stats' THEN $case->[0]; END IF; END \$\$;
        CREATE EVENT TRIGGER spoil ON ddl_command_end WHEN TAG IN ('CREATE STATISTICS') EXECUTE FUNCTION spoil();
        SQL
    $fleet->ends([ @move, '--skip-rehearsal' ], 1, qr/"one" keeps the shard.*$case->[1]/s,
        "the copy is spoiled by $case->[0]");
    $fleet->ends(\@move, 3, qr/in the rehearsal.*$case->[1]/s, '... which a rehearsal foresees');
    $two->sql('DROP FUNCTION spoil CASCADE');
}

# On the target, a snapshot from before the restore would miss every row.
my $early = $two->session;
my $begin = 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1';
$early->query_safe($begin);
$fleet->ends([ @move, '--lock-timeout', '0.1' ], 5, qr/preparing\n[^\n]*node "two": gave up.* older snapshot/,
    'a long transaction on the target stops a move before the pause');
$early->query_safe('COMMIT');
$run = $fleet->start_until('two', 'CREATE TABLE', @move, '--lock-timeout', 2);
$early->query_safe($begin);
$fleet->open_gate($run);
like join(q{ }, $fleet->finish($run)), qr/^5 .*keeps the shard.*older snapshot/s,
  'and so does one that began during the copy';
$early->quit;

for my $case (
    [ 'ALTER TABLE shard_0000.posts ALTER body TYPE text USING body || $$$$', qr/altered while it was copied/ ],
    [ 'ALTER TABLE shard_0000.likes_rest ENABLE TRIGGER USER', qr/likes_rest: made or unfrozen/ ],
  )
{
    $run = $fleet->start_until('two', 'CREATE INDEX', @move);
    $one->sql($case->[0]);
    $fleet->open_gate($run);
    like join(q{ }, $fleet->finish($run)), qr/^1 .*keeps the shard.*$case->[1]/s, "and on the source: $case->[0]";
}

$run = $fleet->start_until('two', 'CREATE TABLE', @move);
$run->{harness}->signal('INT');
like join(q{ }, $fleet->finish($run)), qr/^1 .*keeps the shard.*interrupted/s, 'so does Ctrl-C';
$fleet->open_gate($run);
is $fleet->snapshot . dump_of('one'), $before . $dump, 'all is as it was';

note 'Steps are durable, whatever the database is set to';
$one->sql('ALTER DATABASE postgres SET synchronous_commit = off');
$one->append_conf('postgresql.conf', 'wal_writer_delay = 10s');
$one->restart;
$run = $fleet->start_until('two', 'CREATE INDEX', @move);
$one->restart('immediate');
like $one->error($insert), $frozen, 'a source that crashed stays frozen';
$fleet->open_gate($run);
$fleet->finish($run);

note 'Nothing that was not moved is dropped';
$run = $fleet->start_until('two', 'UPDATE idgen_shards', @move);
$one->sql('CREATE VIEW late AS TABLE shard_0000_retired.posts; CREATE TABLE shard_0000_retired.late AS SELECT 1');
$fleet->open_gate($run);
like join(q{ }, $fleet->finish($run)), qr/^1 .*view public.late.*late was made or unfrozen during.*Finish with/s,
  'objects made after the comparison stop the drop';
$one->sql('DROP VIEW late; DROP TABLE shard_0000_retired.late');
$fleet->ends(['rebalance'], 0, qr/shard 0: moved from "one" to "two"/, 'rebalance finishes the move');
is $fleet->findings, q{}, 'all is well';

done_testing;
