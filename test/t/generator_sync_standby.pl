# With a synchronous standby, nothing is handed out before the standby has its reservation.
use strict;
use warnings;

use Idgen::Node;
use Idgen::Sources qw(set_up_sources draw_sql continues_after);
use IPC::Run ();
use Test::More;

# The callers' own setting must make no difference, so they all have the weakest.
my $primary = Idgen::Node->create(
    'primary',
    clock => '2030-01-01 00:00:00',
    init  => [ allows_streaming => 1 ],
    conf  => "synchronous_commit = off\nwal_sender_timeout = 0");
set_up_sources($primary);
$primary->sql(<<~'SQL');
    SELECT idgen_create_worker_pool('web', 100, 110);
    CREATE FUNCTION claim() RETURNS uuid LANGUAGE sql SET synchronous_commit = off
        AS $$ SELECT token FROM idgen_claim_worker('web', '1 h') $$;
    SQL
my $standby = $primary->create_standby('standby', clock => '2029-01-01 00:00:00');
my $event   = $primary->pg_version >= 17 ? 'IdgenStandby' : 'Extension';

sub configure {
    my ($name, $value) = @_;
    $primary->sql("LOAD 'idgen'; ALTER SYSTEM SET $name = '$value'; SELECT pg_reload_conf()");
    return $primary->wait_until("SELECT current_setting('$name') = '$value'");
}

sub at { my ($seconds) = @_; return $primary->set_clock("2030-01-01 00:00:$seconds") }

configure(synchronous_standby_names => 'standby');
$primary->wait_until(q{SELECT sync_state = 'sync' FROM pg_stat_replication});
my $token = $primary->sql('SELECT claim()');
$primary->sql('CHECKPOINT');    # the checkpointer tells shared memory that there is a standby

my $id_time = q{SELECT to_char(id_time(next_shard_id(5)), 'SS.MS')};
my $horizon = q{SELECT to_char(idgen_horizon(), 'SS.MS')};
is $primary->sql("$id_time; $horizon"), "00.000\n01.000", 'ids are issued while the standby answers';
$standby->stop;

subtest 'a renewal that begins early stalls no one' => sub {
    at('00.9');
    is $primary->sql("$id_time; $horizon"), "00.900\n01.900", 'not even the session that makes it';
    at('01.1');
    my $session = $primary->blocked_session($id_time, $event);
    like $primary->cancel($session), qr/canceling statement/, 'its use waits, until a cancel';
    $primary->blocked_session($id_time, $event, session => $session);
    $standby->start;
    is $session->query_safe(q{}), '01.100', 'or until the standby is back, with no time skipped';
    $session->quit;
};

$standby->stop;
at('10');
for my $call ('next_shard_ids(5, 2)', q{next_ticket('tickets')}, q{next_ticket_batch('tickets', 9)},
    q{idgen_advance_counter('tickets', 500)}, q{idgen_advance_to(now() + '5 s')})
{
    my $session = $primary->blocked_session("SELECT $call", $event);
    $primary->cancel($session);
    $primary->blocked_session("SELECT $call", $event, session => $session);
    like $primary->cancel($session), qr/canceling statement/, "$call waits, also after a cancel";
    $session->quit;
}

for my $lend ('SELECT claim()', "SELECT idgen_renew_worker('$token', '2 h')",
    q{SET synchronous_commit = local; SELECT idgen_claim_worker('web', '1 h')},
    'BEGIN; SELECT claim(); SET LOCAL synchronous_commit = off; COMMIT',
    q{SELECT idgen_create_counter('lazy'), next_ticket('lazy')})
{
    my $client = IPC::Run::start([ qw(psql -X -d), $primary->connstr('postgres'), '-c', $lend ],
        '<', \undef, '>', \my $output, '2>&1');
    my $waiting = q{FROM pg_stat_activity WHERE wait_event = 'SyncRep'};
    $primary->wait_until("SELECT count(*) = 1 $waiting");
    $primary->sql("SELECT pg_cancel_backend(pid) $waiting");
    $client->finish;
    like $client->result(0) . ": $output", qr/^2: .*commit has not reached the standbys/s,
      'a commit waits, and if cancelled reports no success: ' . $lend =~ s/$token/.../r;
}

subtest 'the ways out when the standby is gone' => sub {
    at('20');
    configure('idgen.wait_for_standbys' => 'off');
    is $primary->sql("$id_time; SELECT claim() IS NOT NULL"), "20.000\nt", 'turning the wait off';
    configure('idgen.wait_for_standbys' => 'on');
    like $primary->error("LOAD 'idgen'; SET idgen.wait_for_standbys = off"), qr/55P02/,
      'which no single session can';

    at('30');
    my $claimer = $primary->blocked_session('SELECT claim() IS NOT NULL', 'SyncRep');
    my $session = $primary->blocked_session($id_time, $event);
    configure(synchronous_standby_names => q{});
    is $session->query_safe(q{}), '30.000', 'naming no standby, which also frees those who wait';
    is $claimer->query_safe(q{}), 't', 'in a commit too';
    $_->quit for $session, $claimer;
};

$standby->start;
configure(synchronous_standby_names => 'standby');
$primary->sql('CHECKPOINT');
at('40');
my $open = $primary->session;
my $seen = $open->query_safe('BEGIN; ' . draw_sql());
$standby->stop('immediate');
$primary->stop('immediate');
$open->quit;

$standby->start;
$standby->promote;
continues_after($standby, $seen, 'after a failover, nothing uncommitted comes back');

done_testing;
