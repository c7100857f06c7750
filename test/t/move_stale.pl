# Nobody reads a shard's stale copy, and a moved shard behaves as it did.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet = Idgen::Fleet->new(one => {}, two => {});
my ($one, $two) = map { $fleet->node($_) } qw(one two);
$one->sql(q{ALTER DATABASE postgres SET TimeZone = 'Pacific/Kiritimati'});
$fleet->add($_) for qw(one two);
$fleet->ctl('init', '--shards', 2, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE t (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), k bigint NOT NULL, v int DEFAULT 0);
    INSERT INTO t (k) VALUES (:shard);

    CREATE SEQUENCE s;

    -- Each DELETE works only if the cascading key, whose name sorts last, acts first.
    CREATE TABLE users (id int PRIMARY KEY);
    CREATE TABLE posts (author int CONSTRAINT z REFERENCES users ON DELETE CASCADE, editor int);
    ALTER TABLE posts ADD CONSTRAINT a FOREIGN KEY (editor) REFERENCES users;
    CREATE TABLE teams (id int PRIMARY KEY);
    CREATE TABLE games (home int CONSTRAINT y REFERENCES teams ON DELETE CASCADE, host int) PARTITION BY LIST (home);
    CREATE TABLE games_all PARTITION OF games DEFAULT;
    ALTER TABLE games_all ADD CONSTRAINT b FOREIGN KEY (host) REFERENCES teams;
    COMMENT ON CONSTRAINT b ON games_all IS 'stays';
    INSERT INTO users VALUES (1); INSERT INTO posts VALUES (1, 1);
    INSERT INTO teams VALUES (1); INSERT INTO games VALUES (1, 1);

    -- Values that depend on the time zone.
    CREATE FUNCTION day_of(timestamptz) RETURNS date LANGUAGE sql IMMUTABLE AS 'SELECT $1::date';
    CREATE TABLE visits (at timestamptz PRIMARY KEY, day date GENERATED ALWAYS AS (day_of(at)) STORED);
    CREATE MATERIALIZED VIEW days AS SELECT at::date AS day FROM visits;
    CREATE UNIQUE INDEX ON days (day);
    SQL
for my $name (qw(two one)) {
    $fleet->enter($fleet->conninfo($name));
    $fleet->ctl(qw(router t --key k));
}
$fleet->install_gates;

my @move = qw(move 0 two --lock-timeout 90 --stall-timeout 1000);
my @back = qw(move 0 one --lock-timeout 90);
my $read = 'SELECT v FROM shard_0000.t';
my $copy = 'COPY shard_0000.t (v) TO stdout';
my $id   = $one->sql('SELECT id FROM shard_0000.t');

sub behaviour {
    my ($node) = @_;
    return join(q{}, map { $node->error("BEGIN; DELETE FROM shard_0000.$_") } qw(users teams)) . $node->sql(<<~'SQL');
        SET search_path = shard_0000;
        SELECT string_agg(day::text, ' ' ORDER BY day) FROM (SELECT day FROM visits UNION ALL TABLE days) d;
        SELECT obj_description(oid), convalidated FROM pg_constraint WHERE conname = 'b' AND conrelid = 'games_all'::regclass;
        SQL
}

note 'A moved shard behaves as it did';
my $visit = q{INSERT INTO shard_0000.visits VALUES ('2020-01-0%s 12:00 UTC'); REFRESH MATERIALIZED VIEW shard_0000.days};
$one->sql(sprintf $visit, 1);
my $run = $fleet->start_until(two => 'CREATE INDEX', @move);
$one->sql(sprintf $visit =~ s/VIEW/VIEW CONCURRENTLY/r, 5);
my $expected = "2020-01-02 2020-01-02 2020-01-06 2020-01-06\nstays|t";
is behaviour($one), $expected, 'on the source';
$fleet->open_gate($run);
is(($fleet->finish($run))[0], 0, 'it moves online');
is behaviour($two), $expected, '... and its keys act in their order, and its days are those of its users';
$_->sql('ALTER DATABASE postgres RESET TimeZone; CREATE ROLE report') for $one, $two;
$two->sql(q{ALTER ROLE report SET TimeZone = 'Pacific/Kiritimati'; ALTER MATERIALIZED VIEW shard_0000.days OWNER TO report;
            GRANT USAGE ON SCHEMA shard_0000 TO report; GRANT SELECT ON shard_0000.visits TO report});
$fleet->ctl(@back, '--offline');
is behaviour($one), $expected, "the same offline, with the time zone of the view's owner";
$_->sql(q{ALTER DATABASE postgres SET TimeZone = 'Pacific/Kiritimati'}) for $one, $two;

note 'A view that cannot be refreshed';
$one->sql('ALTER MATERIALIZED VIEW shard_0000.days OWNER TO CURRENT_USER');
$run = $fleet->start_until(two => 'CREATE INDEX', @move);
$one->sql(sprintf $visit =~ s/;.*//r =~ s/12:00/13:00/r, 5);
$fleet->open_gate($run);
like join(': ', $fleet->finish($run)), qr/\A1: (?!.*dropping).*duplicate.*REFRESH MATERIALIZED VIEW/s, 'leaves the move unfinished';
$two->sql(q{DELETE FROM shard_0000.visits WHERE at = '2020-01-05 13:00 UTC'});
$fleet->ctl(@{$_}) for \@move, \@back;

note 'idgenctl dies just after the handover';
for my $method ([], [qw(--offline --skip-rehearsal)]) {
    # Both transactions take no lock on the shard before the handover. One has looked the sequence up.
    my ($copier, $drawer) = ($one->session, $one->session);
    $copier->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    my $drawn = $drawer->query_safe(q{SELECT nextval('shard_0000.s')});
    $drawer->query_safe(q{BEGIN; DECLARE c CURSOR FOR SELECT nextval('shard_0000.s')});
    $run = $fleet->start_until(two => 'UPDATE idgen_shards', @move, @{$method});
    $run->{harness}->signal('STOP');
    $fleet->open_gate($run);
    $two->wait_until(q{SELECT shard_node(0) = 'two'});
    $fleet->kill_run($run);
    is $two->error('UPDATE shard_0000.t SET v = v + 1'), q{}, "the target takes writes (@{$method})";
    like $one->error($_), qr/42P01/, "... and the old copy gives no rows: $_" for $read, "SELECT v FROM t WHERE id = $id";
    like $one->error_in($copier, $copy), qr/does not exist/, '... not to COPY under an old snapshot';
    like $one->error_in($drawer, 'FETCH c'), qr/reached maximum value/, '... and no number to a nextval() that was under way';
    is $two->sql(q{SELECT nextval('shard_0000.s')}), $drawn + 1, '... since the next is on the target';
    $_->quit for $copier, $drawer;
    $fleet->ctl(@{$_}) for \@move, \@back;
}

note 'idgenctl dies just before it';
my $next = $one->sql(q{SELECT nextval('shard_0000.s')}) + 1;
$run = $fleet->start_until(one => 'UPDATE idgen_moves', @move);
$fleet->kill_run($run);
$fleet->open_gate($run);
$fleet->ctl(qw(move --abort 0 --lock-timeout 90));
is $one->sql(q{SELECT nextval('shard_0000.s')}), $next, 'after --abort, the sequence goes on';
$fleet->ctl(@move, '--keep');
is $one->sql('SELECT last_value FROM shard_0000_retired.s; SET client_min_messages = error; DROP SCHEMA shard_0000_retired CASCADE'),
  $next, 'a kept copy has its value';
$fleet->ctl(@back);

note 'A transaction that has read the old copy';
my $reader = $one->session;
for my $method ([], [qw(--offline --skip-rehearsal)]) {
    $run = $fleet->start_until(two => 'CREATE INDEX', @move, @{$method});
    $reader->query_safe("BEGIN; $read");
    $fleet->open_gate($run);
    $fleet->await_output($run, qr/waiting for process/);
    is $two->sql('SELECT shard_node(0)'), 'one', "holds the handover up (@{$method})";
    like $two->error($read), qr/42P01/, '... and the new copy cannot be read yet';
    $reader->query_safe('COMMIT');
    is(($fleet->finish($run))[0], 0, '... until it ends');
    $fleet->ctl(@back);
}
$reader->quit;

note 'A snapshot on the target that misses the last batch';
$two->sql('CREATE TABLE unrelated ()');
for my $state (qw(idle blocked)) {
    $run = $fleet->start_until(two => 'CREATE INDEX', @move);
    my ($writer, $exporter, $blocker) = ($one->session, $two->session, $two->session);
    $writer->query_safe('BEGIN; LOCK shard_0000.posts IN SHARE UPDATE EXCLUSIVE MODE');
    $blocker->query_safe('BEGIN; LOCK TABLE unrelated');
    $fleet->open_gate($run);
    $one->wait_until('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
    $exporter->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    $two->blocked_session('TABLE unrelated', 'relation', session => $exporter) if $state eq 'blocked';
    my $written = $writer->query_safe('UPDATE shard_0000.t SET v = v + 1 RETURNING v; COMMIT');
    $fleet->await_output($run, qr/waiting for process \d+ to finish with an older/);
    $blocker->quit;
    like $two->error_in($exporter, $copy), qr/does not exist/, "holds the handover up when $state, since no fence stops its COPY";
    $_->quit for $writer, $exporter;
    is(($fleet->finish($run))[0] . $two->sql($copy), "0$written", '... until it ends');
    $fleet->ctl(@back);
}

note 'A client on the target whose transactions outlast every pause';
my $client = $two->blocked_session(<<~'SQL', 'PgSleep');
    DO $$ BEGIN LOOP
        PERFORM pg_sleep(0.01);
        PERFORM FROM pg_locks WHERE relation = 't'::regclass AND mode = 'AccessExclusiveLock';
        IF NOT FOUND THEN COMMIT; END IF;
    END LOOP; END $$
    SQL
$fleet->ends(\@move, 5, qr/"two" outlasted 8 pauses/, 'ends the move');
is $fleet->findings . $two->sql('SELECT shard_node(0)'), 'one', '... which is undone';
$two->cancel($client);
$client->quit;

note 'A transaction that waits at a router on the target';
$run = $fleet->start_until(two => 'CREATE INDEX', @move);
my ($late, $waiter, $keeper, $bystander) = map { $_->session } $one, ($two) x 3;
$late->query_safe('BEGIN; LOCK shard_0000.posts IN SHARE UPDATE EXCLUSIVE MODE');
$keeper->query_safe(q{SELECT pg_advisory_lock(hashtext('UPDATE idgen_shards'))});
$fleet->open_gate($run);
$one->wait_until('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
$late->query_safe('UPDATE shard_0000.t SET v = 77; COMMIT');
$two->wait_until(q{SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted});
$bystander->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$waiter->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ');
$two->blocked_session("SELECT v FROM t WHERE id = $id", 'relation', session => $waiter);
$keeper->quit;
$fleet->await_output($run, qr/dropping the old copy/);
is $two->error_in($waiter, q{}), q{}, 'goes on through the router';
like $two->error_in($waiter, $_), qr/shard 0 had not moved/, "... but not under its old snapshot: $_"
  for "SAVEPOINT s; $read", "ROLLBACK TO s; $copy";
like $two->error_in($bystander, "COPY ($read) TO stdout"), qr/shard 0 had not moved/, '... nor can a session that has used no router copy a query';
is $two->sql($read), 77, 'a new one can';
$_->quit for $waiter, $late, $bystander;
is(($fleet->finish($run))[0], 0, 'the move ends with it');
is $two->sql(q{SELECT count(*) FROM pg_statistic_ext WHERE stxname ~ '^fence'}), 0, '... and leaves no fence';

note 'A search_path that names a shard which has left';
like $one->error("SET search_path = $_->[0], public; $_->[1]"), qr/3F000: search_path names shard_0000/, "an error: @{$_}"
  for [ shard_0000 => 'DELETE FROM t' ], [ '"shard_0000"' => 'TABLE t' ], [ 'pg_temp, SHARD_0000' => 'TRUNCATE t' ],
  [ shard_0000 => 'INSERT INTO t_in (k) VALUES (0)' ];
like $one->error("PREPARE q AS $_; EXECUTE q; SET search_path = shard_0000, public; EXECUTE q"), qr/3F000: search_path names shard_0000/,
  "... also for a cached plan: $_"
  for 'TABLE t', 'SELECT (SELECT count(*) FROM t_in)';
is $two->sql('SET search_path = shard_0000, public; SELECT count(*) FROM public.t'), 2, 'one that is there keeps nobody from the router';

note 'A pg_dump that is newer than the target';
my $bindir = $one->config_data('--bindir');
chmod 0755, $fleet->file(psql => qq{#!/bin/sh\nexec $bindir/psql "\$@"\n}), $fleet->file(pg_dump => <<~"SH");
    #!/bin/sh
    [ "\$1" = --version ] && exec echo 'pg_dump (PostgreSQL) 99.1'
    $bindir/pg_dump "\$@" && echo "\$NOVELTY"
    SH
{
    local $ENV{NOVELTY} = 'CREATE NOVELTY;';
    $fleet->ends([ @back, '--bindir', $fleet->{files} ], 3, qr/version 99, newer.*rehearsal.*NOVELTY/s,
        'what the target cannot parse is refused');
}
$fleet->ends([ @back, '--bindir', $fleet->{files} ], 0, qr/moved/, 'anything else moves');
is $fleet->findings, q{}, 'all is well';

done_testing;
