# Moves whose peers stall: stopped processes, and networks that drop every packet. Writes must
# resume while the stall lasts. The log says how soon they did.
use strict;
use warnings;

use Idgen::Fleet;
use Idgen::Node;
use Idgen::Proxy;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(time);

my $fleet = Idgen::Fleet->new(source => { conf => "listen_addresses = '127.0.0.1'" },
    target => { init => [ allows_streaming => 1, extra => [ '--encoding=UTF8', '--locale=C' ] ] });
my ($source, $target) = map { $fleet->node($_) } qw(source target);
my %network = map { $_ => Idgen::Proxy->start($fleet->node($_)) } qw(source target);
$fleet->ctl('add-node', $_, $network{$_}->conninfo) for qw(source target);

# busy() works for longer than the stall timeout, once after each restart of the sequence.
$_->sql(<<~'SQL') for $source, $target;
    CREATE SEQUENCE calls START 2;
    CREATE FUNCTION busy(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
    DECLARE done timestamptz := clock_timestamp() + '4 s';
    BEGIN
        IF nextval('public.calls') = 1 THEN
            WHILE clock_timestamp() < done LOOP END LOOP;
        END IF;
        RETURN n;
    END $$;
    SQL
$fleet->ctl('init', '--shards', 2, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE t (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), n int);
    CREATE INDEX ON t (public.busy(n));
    INSERT INTO t (n) VALUES (1);
    -- More than the pipes hold, so that pg_dump keeps its locks while the restore is stuck.
    CREATE TABLE ballast AS SELECT repeat('x', 1000000);
    SQL
$fleet->install_gates;
$source->sql(<<~'SQL');
    CREATE FUNCTION takes_writes() RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        INSERT INTO shard_0000.t (n) VALUES (1);
        RETURN true;
    EXCEPTION WHEN SQLSTATE '55000' OR SQLSTATE '42P01' THEN
        RETURN false;
    END $$
    SQL

my @stopped;
sub suspend { my (@pids) = @_; return kill 'STOP', @stopped = @pids }
sub resume  { return kill 'CONT', splice @stopped }
END { resume() }

sub sessions {
    my ($node, $condition) = @_;
    return split /\n/, $node->sql("SELECT pid FROM pg_stat_activity WHERE $condition");
}

sub suspend_target {
    my ($postmaster) = slurp_file($target->data_dir . '/postmaster.pid') =~ /(\d+)/;
    return suspend($postmaster, sessions($target, 'pid <> pg_backend_pid()'));
}

# No lock times out, so only a stall can end these moves, and only a signal the patient one.
my @move    = qw(move 0 target --lock-timeout 1000 --stall-timeout 3 --offline --skip-rehearsal);
my @patient = qw(move 0 target --lock-timeout 1000 --stall-timeout 1000 --offline --skip-rehearsal);

sub start_copy { my (@command) = @_; return $fleet->start_until(target => 'CREATE TABLE', @command) }

sub end_stall {
    my ($run) = @_;
    resume();
    $_->mend for values %network;
    $fleet->open_gate($run);
    return join ': ', $fleet->finish($run);
}

# Tests that a fault ends the pause and the move, and that --abort clears up whatever is left.
sub resumes {
    my ($name, $run, $fault, $message) = @_;
    is $source->sql('SELECT takes_writes()'), 'f', "$name: writes are paused";
    $fault->();
    my $began = time;
    $source->wait_until('SELECT takes_writes()');
    note sprintf '%s: writes resumed after %.1f s', $name, time - $began;
    like end_stall($run), qr/\A[15]: .*$message/s, "$name: they resume, and the move fails";
    $fleet->ctl(qw(move --abort 0 --lock-timeout 60));
    is $source->sql('SELECT count(*) FROM idgen_moves')
      . $target->sql(q{SELECT count(*) FROM pg_namespace WHERE nspname ~ '^shard_0000'}),
      '00', "$name: nothing is left";
    return;
}

my $stalled = qr/has stalled/;
resumes('the target is stopped', start_copy(@move), \&suspend_target, $stalled);
resumes("only the restore's backend is stopped",
    start_copy(@move), sub { suspend(sessions($target, q{wait_event = 'advisory'})) }, $stalled);
resumes('all packets to the target are dropped', start_copy(@move), sub { $network{target}->drop_all }, $stalled);
resumes("the source's connections are cut", start_copy(@move), sub {
    # At the gate, the watch's connection is the only one that the mover is using.
    $source->wait_until(q{SELECT count(*) > 0 FROM pg_stat_activity WHERE query ~ 'pg_stat_[p]rogress_copy'});
    $network{source}->drop_open;
}, $stalled);

for my $signal (qw(TERM INT HUP)) {
    my $run = start_copy(@patient);
    resumes("SIG$signal with the target stopped",
        $run, sub { suspend_target(); $run->{harness}->signal($signal) }, qr/interrupted/);
}

my $run = $fleet->start_until(target => 'INSERT handovers', @patient);
resumes('a signal during a statement', $run, sub { $run->{harness}->signal('TERM') }, qr/interrupted/);
like slurp_file($target->logfile), qr/canceling statement due to user request(?:\n.*){0,6}INSERT INTO idgen_private.handovers/,
  'the statement was cancelled';

$source->sql('CREATE SEQUENCE shard_0000.s');
$run = $fleet->start_until(target => 'INSERT handovers', @patient);
resumes("a table takes a sequence's name", $run, sub {
    my $session = $source->session;
    $session->query_safe(q{BEGIN; ALTER SEQUENCE shard_0000.s RENAME TO old;
                           CREATE TABLE shard_0000.s (last_value int, is_called boolean)});
    my $since = $session->query_safe('SELECT now()');
    $run->{keeper}->query_safe('SELECT pg_advisory_unlock_all()');

    # The mover locks sequences from a new session, and between its brief attempts watches pg_locks.
    $source->wait_until(qq{SELECT count(*) > 0 FROM pg_stat_activity
        WHERE application_name ~ '^idgenctl' AND backend_start > '$since' AND query ~ 'pg_locks'});
    $session->query_safe('COMMIT');
    $session->quit;
}, qr/keeps the shard.*relation "shard_0000.old" does not exist/s);
is $source->sql(q{DROP TABLE shard_0000.s; SELECT nextval('shard_0000.old')}), 1, '... and the sequence is where it was';

# The mover's record says that the target may have the shard, and its own open transaction there does.
$run = $fleet->start_until(source => 'UPDATE idgen_moves', @move);
resumes('the answer to "verified" is lost with the session', $run, sub {
    $network{source}->drop_open;
    $run->{keeper}->query_safe('SELECT pg_advisory_unlock_all()');
    $source->wait_until('SELECT verified FROM idgen_moves');
    $network{source}->mend;
}, qr/keeps the shard/);

resumes('the source restarts', $run = start_copy(@move), sub {
    $source->stop('immediate');
    $run->{keeper}->query_safe('SELECT pg_advisory_unlock_all()');
    $target->wait_until(q{SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name ~ '^idgenctl copy'});
    $source->start;
}, qr/keeps the shard/);

note 'The rehearsal';
for my $case ([ \@move, sub { }, $stalled ], [ \@patient, sub { $_[0]->signal('TERM') }, qr/interrupted/ ]) {
    my ($command, $fault, $message) = @{$case};
    my $rival = $target->session;
    $rival->query_safe('BEGIN; CREATE SCHEMA shard_0000');
    $run = $fleet->start(grep { $_ ne '--skip-rehearsal' } @{$command});
    $target->wait_until(q{SELECT count(*) > 0 FROM pg_locks WHERE NOT granted});
    suspend_target();
    $fault->($run->{harness});
    like join(': ', $fleet->finish($run)), qr/\A1: .*rehearsing.*\n.*$message/, "it ends with the target stopped: $message";
    resume();
    $rival->quit;
}

note 'An online mover that is stopped in its pause';
$run = $fleet->start_until(source => 'UPDATE idgen_shards', qw(move 0 target --lock-timeout 60 --stall-timeout 5));
$run->{harness}->signal('STOP');
is $source->sql('SELECT takes_writes()'), 't', 'the source lets its writers in again';
like do { $run->{harness}->signal('CONT'); end_stall($run) }, qr/\A1: .*keeps the shard/s, '... so the mover must not go on';

note 'A long reader holds up no writer';
$run = start_copy(@patient);
my $reader = $source->session;
$reader->query_safe('BEGIN; SELECT FROM shard_0000.t');
$fleet->kill_run($run);
$fleet->open_gate($run);
$run = $fleet->start(qw(move --abort 0 --lock-timeout 1000));
$fleet->await_output($run, qr/waiting for process/);
is $source->sql(q{SET lock_timeout = '20 s'; SELECT takes_writes()}), 't', 'while --abort waits to drop its triggers';
$reader->quit;
is(($fleet->finish($run))[0], 0, '... which it then does');

note '--abort';
$run = start_copy(@patient);
$fleet->ends([qw(move --abort 0 --lock-timeout 0.1)], 5, qr/another idgenctl/, 'it leaves a live mover alone');
$network{source}->drop_open;
suspend_target();
{
    local $ENV{PGCONNECT_TIMEOUT} = 2;
    $fleet->ends([qw(move --abort 0 --stall-timeout 3)], 0, qr/ending a stalled.*takes writes/s,
        'it is not locked out by a mover that is cut off, nor by a stopped target');
}
is $source->sql('SELECT takes_writes()'), 't', 'writes have resumed';
like end_stall($run), qr/\A1: /, 'the mover fails when it wakes';
$fleet->ctl(qw(move --abort 0 --lock-timeout 60));
is $fleet->findings, q{}, 'all is well';

note 'Long work is no stall, and a lost answer to the handover is no failure';
$target->backup('stale');
my $standby = Idgen::Node->new('stale');
$standby->init_from_backup($target, 'stale');
$standby->set_standby_mode;
$standby->append_conf('postgresql.conf', 'log_statement = all');
$standby->start;
my $rows = $source->sql('SELECT count(*) FROM shard_0000.t');
$target->sql(<<~'SQL');
    ALTER SEQUENCE calls RESTART 1;
    CREATE SEQUENCE drops;
    CREATE FUNCTION slow_drop() RETURNS event_trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF current_setting('application_name') = 'idgenctl' AND nextval('public.drops') = 1 THEN
            PERFORM pg_sleep(4);
        END IF;
    END $$;
    CREATE EVENT TRIGGER slow_drop ON ddl_command_end WHEN TAG IN ('ALTER SCHEMA') EXECUTE FUNCTION slow_drop();
    SQL
$run = $fleet->start_until(target => 'UPDATE idgen_shards', @move);
is $target->sql('SELECT calls.is_called AND drops.is_called FROM calls, drops'), 't',
  "a long index build, and a long statement of the mover's own, are waited for";
$network{target}->lead_to($standby);
$network{target}->drop_open;
$fleet->open_gate($run);
$standby->wait_for_log(qr/statement: SELECT .*idgen_local_node/);
is $source->sql('SELECT pg_sleep(0.5), takes_writes()'), '|f', "a standby at the target's address cannot answer for it";
$network{target}->lead_to($target);
like join(': ', $fleet->finish($run)), qr/\A0: .*asking "target".*moved from/s, 'the mover asks, and goes on';
is $target->sql('SELECT count(*) FROM shard_0000.t'), $rows, 'the target has every row';
is $fleet->findings, q{}, 'and all is well';

note "The kernel's own deadline";
$fleet->ctl('add-node', 'source', 'host=127.0.0.1 dbname=postgres port=' . $source->port);
$source->sql(<<~'SQL');
    CREATE FUNCTION tell() RETURNS event_trigger LANGUAGE plpgsql AS $$
    BEGIN
        RAISE LOG '% gives up after %', current_setting('application_name'), current_setting('tcp_user_timeout');
    END $$;
    CREATE EVENT TRIGGER tell ON ddl_command_end EXECUTE FUNCTION tell();
    SQL
$fleet->ctl(qw(move 0 source --stall-timeout 77 --skip-rehearsal));
like slurp_file($source->logfile), qr/LOG:  $_ gives up after 77000/, "the server has tcp_user_timeout for $_"
  for 'idgenctl', 'idgenctl copy shard_0000';

done_testing;
