# A move while the shard takes writes: what arrives, what clients see, and the budget of the pause.
use strict;
use warnings;

use Idgen::Bench qw(finish_load start_load);
use Idgen::Fleet;
use IPC::Run ();
use Test::More;

my $fleet = Idgen::Fleet->new(one => {}, two => {});
my ($one, $two) = map { $fleet->node($_) } qw(one two);
$_->sql('CREATE ROLE app LOGIN; CREATE EXTENSION citext') for $one, $two;
$fleet->add($_) for qw(one two);
$fleet->ctl(qw(init --shards 2 --file test/t/move_awkward.sql));
for my $name (qw(two one)) {
    $fleet->enter($fleet->conninfo($name));
    $fleet->ctl(qw(router accounts --key owner));
}
$fleet->install_gates;

my @patient = qw(--lock-timeout 90 --stall-timeout 1000);
my @move    = (qw(move 0 two), @patient);
my @back    = (qw(move 0 one), @patient);
my $write   = 'UPDATE shard_0000.accounts SET balance = balance + 1 WHERE n = 1';

# Definitions and rows, in any order.
sub dump_of {
    my ($name) = @_;
    my $dump = $fleet->node($name)->dump_text('postgres', '--schema=shard_0000');
    return [ sort grep { !/^--|^$|idgen_(log|freeze)/ } split /\n/, $dump ];
}

sub outcome { my ($run) = @_; return join ': ', $fleet->finish($run) }

note 'What changes during the copy arrives';
$fleet->ends([ @move, '-n' ], 0, qr/would move from "one" to "two", online/, 'the dry run says how');
my $run = $fleet->start_until(two => 'CREATE INDEX', @move);
is $one->error(<<~'SQL', user => 'app'), q{}, 'a writer with settings of its own goes on';
    SET search_path = shard_0000, public; SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata';
    SET IntervalStyle = sql_standard; SET extra_float_digits = -9; SET bytea_output = escape;
    INSERT INTO readings VALUES ('2020-02-01 3:04 UTC', '-1 day -2 h', pi(), 1);
    UPDATE "odd ""keys""" SET "Name" = 'ANN', amount = 1.00, v = 1;
    INSERT INTO "odd ""keys""" VALUES (E'\\"{,}\n', 'NaN', 'NULL', '\x5c', (NULL, ')'), '[0:0]={7}', '', '000', 2);
    INSERT INTO keyless VALUES (NULL), (NULL), (1);
    INSERT INTO no_columns DEFAULT VALUES;
    TRUNCATE emptied; INSERT INTO emptied VALUES (2), (3);
    INSERT INTO ancestor VALUES (1); INSERT INTO heir VALUES (1), (2); DELETE FROM ONLY ancestor;
    UPDATE bookings SET during = CASE id WHEN 1 THEN int4range(9, 20) ELSE int4range(5, 9) END;
    UPDATE bookings SET during = '[0,9)' WHERE id = 2;
    UPDATE accounts SET balance = 5, parent = id WHERE n < 4;
    DELETE FROM accounts WHERE n = 2;
    UPDATE events SET day = 33 WHERE day = 3;
    UPDATE remarks SET day = NULL WHERE id = 2;
    INSERT INTO zones VALUES ('a'); INSERT INTO addresses VALUES ('a');
    SQL
$one->sql(<<~'SQL');
    SET session_replication_role = replica;
    UPDATE shard_0000.accounts SET balance = 7 WHERE n = 7;
    REFRESH MATERIALIZED VIEW shard_0000.totals;
    REFRESH MATERIALIZED VIEW CONCURRENTLY shard_0000.balances;
    SQL
my $dump = dump_of('one');
$fleet->open_gate($run);
like outcome($run), qr/\A0: (?!.*warning).*moved from "one" to "two", with a pause of [\d.]+ s\n\z/s, 'the last line gives the pause';
is_deeply dump_of('two'), $dump, 'rows and definitions are the same';
is $two->sql('SELECT sum, (SELECT sum(balance) FROM shard_0000.balances) FROM shard_0000.totals'), '17|17', 'and so are views';
is $fleet->findings, q{}, 'all is well';
$fleet->ctl(@back);

note 'The log is not for other roles, and survives DDL on a key';
$one->sql(<<~'SQL');
    CREATE ROLE deputy LOGIN IN ROLE pg_write_all_data, pg_read_all_data;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO deputy;
    ALTER TABLE shard_0000.zones ENABLE ROW LEVEL SECURITY;
    SQL
$run = $fleet->start_until(two => 'CREATE INDEX', @move);
my $veteran = $one->session;
my $insert  = 'INSERT INTO shard_0000.emptied VALUES (%d);';
$veteran->query_safe(sprintf $insert, 10);
is $one->sql('SELECT count(*) FROM shard_0000_moving.log', user => 'deputy'), 0, 'keys that row security hides cannot be read there';
like $one->error('TRUNCATE shard_0000_moving.log_a', user => 'deputy'), qr/42501/, 'default privileges do not reach it';
my $n = 10;
is $one->error_in($veteran, "ALTER TABLE shard_0000.emptied $_; " . sprintf $insert, ++$n), q{}, "writes go on after $_"
  for 'ALTER v TYPE bigint', 'RENAME v TO renamed';
$veteran->quit;
$fleet->open_gate($run);
like outcome($run), qr/\A1: .*altered while it was copied/s, '... and it is the move that fails';
$one->sql('ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM deputy; ALTER TABLE shard_0000.zones DISABLE ROW LEVEL SECURITY');

note 'A killed mover';
my $before = $fleet->snapshot;
$run = $fleet->start_until(two => 'CREATE INDEX', @move);
$fleet->kill_run($run);
$fleet->open_gate($run);
my $log_bytes = $fleet->json('status')->{moves}[0]{log_bytes};
is $one->error('INSERT INTO shard_0000.ancestor SELECT generate_series(10, 2000)'), q{}, 'pauses nothing';
cmp_ok $fleet->json('status')->{moves}[0]{log_bytes}, '>', $log_bytes, 'status shows its log growing';
$fleet->ends(['check'], 4, qr/unfinished.*log.* \d+ kB/s, 'and so does check');
is $one->sql('DELETE FROM shard_0000_moving.log; UPDATE shard_0000_moving.log_a SET relid = 0; SET row_security = off;'
      . 'SELECT count(*) FROM shard_0000_moving.log WHERE relid <> 0', user => 'deputy'), 1991, 'a role that may write all data can only dump it';
$fleet->ctl(qw(move --abort 0), @patient);
is $fleet->snapshot, $before, '--abort leaves no trace';

$dump = dump_of('one');
$run  = $fleet->start_until(two => 'UPDATE idgen_shards', @move);
$fleet->kill_run($run);
$two->wait_until('SELECT count(*) = 0 FROM pg_locks WHERE NOT granted');
$fleet->open_gate($run);
$fleet->ends(['check'], 4, qr/no node that is up takes its writes/, 'check tells of a kill in the handover');
like $one->error(s/shard_0000/shard_0000_retired/gr), qr/55000/, "the source is frozen: $_"
  for "$write AND false", 'TRUNCATE shard_0000.zones',
  'BEGIN; ALTER TABLE shard_0000.accounts DISABLE TRIGGER idgen_freeze; '    # as for logical replication
  . "SET session_replication_role = replica; $write";
$fleet->ends([ @move, '-n' ], 3, qr/is unfinished/, 'a dry run cannot judge a hidden shard');
$fleet->ctl(qw(move --abort 0), @patient);
$run = $fleet->start_until(two => 'UPDATE idgen_moves', @move);
$fleet->kill_run($run);
$fleet->open_gate($run);
like $two->error('INSERT INTO shard_0000.events VALUES (99, 99)'), qr/23503/, 'after the handover, foreign keys hold at once';
$fleet->ctl(@move);
is_deeply dump_of('two'), $dump, '... and a second run validates them';
$fleet->ctl(@back);

note 'Clients wait during the pause';
my $id      = $one->sql('SELECT id FROM shard_0000.accounts WHERE n = 1');
my $balance = $one->sql("SELECT balance FROM accounts WHERE id = $id");
my $routed  = "UPDATE accounts SET balance = balance + 1 WHERE id = $id";
$one->sql('ALTER TABLE idgen_moves ADD CONSTRAINT never CHECK (NOT verified)');
$run = $fleet->start_until(one => 'UPDATE idgen_shards', @move);
my $queued = $one->blocked_session("UPDATE accounts SET parent = NULL WHERE id = $id", 'relation');
$fleet->open_gate($run);
like outcome($run), qr/\A1: .*keeps the shard/s, 'a move fails after the source has given the shard up';
$one->sql('ALTER TABLE idgen_moves DROP CONSTRAINT never');
is $one->error_in($queued, q{}), q{}, "... and a router's client goes on to the source";
$queued->quit;

# A table that is made this early moves with the rest, and a long backlog precedes the pause.
$run = $fleet->start_until(two => 'INSERT idgen_moves', @move);
$one->sql('CREATE TABLE shard_0000.newcomer (n int PRIMARY KEY)');
my ($copying, $handover) = ($two->session, $one->session);
$copying->query_safe(q{SELECT pg_advisory_lock(hashtext('CREATE INDEX'))});
$handover->query_safe(q{SELECT pg_advisory_lock(hashtext('UPDATE idgen_shards'))});
$fleet->open_gate($run);
$fleet->await_output($run, qr/copying/);
my $at_gate = q{SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted};
$two->wait_until($at_gate);
$one->sql('INSERT INTO shard_0000.newcomer SELECT generate_series(1, 10000)');
$copying->quit;
$one->wait_until($at_gate);
$run->{keeper} = $handover;
is $one->sql(q{SELECT sum(pg_relation_size(oid)) FROM pg_class WHERE relname ~ '^log_'}), 0, 'the log has shrunk by then';
like $one->error('SET lock_timeout = 1; DELETE FROM shard_0000.newcomer'), qr/55P03/, 'every table is locked';
my $direct = $one->blocked_session($write, 'relation');
my @routed = map { $_->blocked_session($_ == $one ? $routed : 'INSERT INTO accounts_in (owner) VALUES (0)', 'relation') } $one, $two;
my $reader = $one->blocked_session('TABLE shard_0000.totals', 'relation');
$fleet->open_gate($run);
like outcome($run), qr/\A0: /, 'the move ends';
is $one->error_in($_, q{}), q{}, "a router's client sees no error" for @routed;
like $one->error_in($direct, q{}), qr/"shard_0000.accounts" does not exist/, 'a direct client sees a documented one';
like $one->error_in($reader, q{}), qr/"shard_0000.totals" does not exist/, '... and so does a reader';
is $one->sql("SELECT id_node($id)") . $two->error($write), 'two', '... and its first retry succeeds';
is $two->sql("SELECT max(balance) FILTER (WHERE id = $id), count(*) FROM shard_0000.accounts"), ($balance + 2) . '|20', 'all three writes are there';
$_->quit for $direct, $reader, @routed;

# These clients also queue behind each other, while they hold snapshots.
$_->sql('CREATE TABLE quota AS SELECT 0 AS used') for $one, $two;
my $script = $fleet->file(load => <<~"SQL");
    BEGIN;
    UPDATE quota SET used = used + 1;
    INSERT INTO accounts_in (owner, balance) VALUES (0, -1);
    COMMIT;
    SELECT FROM accounts WHERE id = $id;
    SQL
my @loads  = map { start_load($fleet->conninfo($_), qw(-c 3 -R 100 -M prepared -f), $script) } qw(one two);
$fleet->ctl(@{$_}) for \@back, \@move, \@back;
my @results = map { finish_load($_) } @loads;
is join(q{}, map { $_->{errors} } @results), q{}, 'nor do busy clients, over three moves';
is $one->sql('SELECT count(*) FROM shard_0000.accounts WHERE balance < 0'), $results[0]{count} + $results[1]{count},
  '... whose rows are all there';

note 'The budget';
$run = $fleet->start_until(two => 'INSERT handovers', @move);
like $fleet->await_output($run, qr/was not enough/), qr/pausing writes.*was not enough; writes go on/s, 'a pause that runs over ends';
is $one->error("$write; $routed"), q{}, '... writers go on';
$dump = dump_of('one');
$fleet->open_gate($run);
like outcome($run), qr/\A0: /, '... and a later one succeeds';
is_deeply dump_of('two'), $dump, '... with their writes';
$fleet->ctl(@back);

$before = $fleet->snapshot;
$run    = $fleet->start_until(two => 'INSERT handovers', qw(move 0 two --max-pause 1 --lock-timeout 3));
like outcome($run), qr/\A5: .*could not finish within a pause of 1/s, '--max-pause gives up';
$fleet->open_gate($run);
is $fleet->snapshot, $before, '... and leaves nothing';

my $long = $one->session;
$run = $fleet->start_until(two => 'CREATE INDEX', @move);
$long->query_safe('BEGIN; SELECT FROM shard_0000.accounts WHERE n = 3 FOR UPDATE');
$fleet->open_gate($run);
unlike $fleet->await_output($run, qr/waiting for process/), qr/pausing/, 'a long transaction delays the pause';
is $one->error($write), q{}, '... and no other writer';
$long->query_safe('UPDATE shard_0000.accounts SET balance = 333 WHERE n = 3; COMMIT');
like outcome($run), qr/\A0: /, '... until it ends';
is $two->sql('SELECT balance FROM shard_0000.accounts WHERE n = 3'), 333, '... with its write';
$fleet->ctl(@back);

# This lock stops the mover just before the pause.
$run = $fleet->start_until(two => 'CREATE INDEX', @move);
$long->query_safe('BEGIN; LOCK shard_0000.accounts IN SHARE UPDATE EXCLUSIVE MODE');
$fleet->open_gate($run);
$one->wait_until('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
like $two->error($_), qr/42P01|3F000/, "the copy is hidden: $_" for $write, 'COPY shard_0000.zones TO stdout';
$long->quit;
like outcome($run), qr/\A0: /, '... until the handover';
$fleet->ctl(@back);

note 'Every row is compared';
for my $case (
    [ $two, 'UPDATE shard_0000.bookings SET id = 3 WHERE id = 1', qr/copy of shard_0000.bookings differs/ ],
    [ $one, 'GRANT SELECT ON shard_0000.zones TO PUBLIC',         qr/altered while it was copied/ ],
    [ $one, 'ALTER TABLE shard_0000.zones DISABLE TRIGGER USER',  qr/altered while it was copied/ ],
  )
{
    my ($node, $sql, $message) = @{$case};
    $run = $fleet->start_until(two => 'CREATE INDEX', @move);
    $node == $one ? $one->sql($sql) : $run->{keeper}->query_safe(<<~"SQL");
        CREATE FUNCTION spoil() RETURNS event_trigger LANGUAGE plpgsql
            AS \$\$ BEGIN IF TG_TAG = 'ALTER TABLE' AND current_query() ~ 'DISABLE RULE' THEN $sql; END IF; END \$\$;
        CREATE EVENT TRIGGER spoil ON ddl_command_end EXECUTE FUNCTION spoil();
        SQL
    $fleet->open_gate($run);
    like outcome($run), qr/\A1: (?!.*pausing).*keeps the shard.*$message/s, "the move fails, with no pause, after $sql";
    $two->sql('DROP FUNCTION IF EXISTS spoil CASCADE');
}

note 'Shards that cannot go online';
$one->sql('CREATE TABLE shard_0000.heap AS SELECT generate_series(1, 100000) AS n');
$fleet->ends([ @move, '-n', '--skip-rehearsal' ], 0, qr/online/, 'a large table with no key is fine while it is idle');
my $busy = IPC::Run::start([ qw(psql --no-psqlrc), $fleet->conninfo('one') ],
    \"INSERT INTO shard_0000.heap VALUES (0) \\watch 0.05\n", '>', '/dev/null', '2>&1');
$busy->pump_nb;
my $reason = qr/shard_0000.heap is large and busy/;
$fleet->ends([ @move, '-n', '--skip-rehearsal' ], 0, qr/$reason.*would move .*, offline/s, 'a busy one is not');
$fleet->ends([ @move, '--max-pause', 9 ], 3, qr/--max-pause needs an online move, but $reason/, '--max-pause refuses it');
$fleet->ends(\@move, 0, qr/paused for the whole copy, since $reason.*pausing.*copying.*moved/s, 'otherwise it moves offline');
$busy->kill_kill;
$two->sql('DROP TABLE shard_0000.heap');
$fleet->ends([ @back, qw(--offline --max-pause 1) ], 2, qr/exclude each other/, '--offline has no budget');

note '--keep';
$run = $fleet->start_until(one => 'UPDATE idgen_moves', @back, '--keep');
$fleet->kill_run($run);
$fleet->open_gate($run);
$fleet->ends(\@back, 0, qr/keeping the old copy on "two" as schema shard_0000_retired/, 'holds for a second run too');
$fleet->ends(['check'], 0, qr/DROP SCHEMA shard_0000_retired/, '... and check reminds of it');
$fleet->ctl(@move);
like $two->error('DELETE FROM shard_0000_retired.zones'), qr/55000: .*old copy/, 'the copy stays read-only';
$fleet->ends(\@back, 3, qr/shard_0000_retired/, 'a later move does not replace it');
$two->sql('DROP SCHEMA shard_0000_retired CASCADE');
$fleet->ends(\@back, 0, qr/dropping the old copy/, '... and does not keep its own');
is $fleet->findings, q{}, 'all is well';

done_testing;
