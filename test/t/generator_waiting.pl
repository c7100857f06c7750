# Every wait shows as a wait event and can be ended, and a renewal that fails blocks nobody.
use strict;
use warnings;

use Idgen::Node;
use Test::More;

my $node = Idgen::Node->create('main', clock => '+0');

my $cancelled = qr/canceling statement due to user request/;
my $timed_out = qr/57014: canceling statement due to statement timeout/;
my $next      = 'SELECT next_shard_id(5)';
my $mutexes   = q{SELECT count(*) FROM pg_locks WHERE classid = 'pg_extension'::regclass};

sub wait_can_be_ended {
    my ($name, $sql, $event) = @_;
    my $session = $node->blocked_session($sql, $event);
    like $node->cancel($session), $cancelled, "the wait for $name shows, and obeys a cancel";
    $session->quit;
    return like $node->error("SET statement_timeout = 200; $sql"), $timed_out,
      'and statement_timeout';
}

# Makes the next id need a renewal.
sub pass_the_horizon { return $node->sql('SELECT idgen_advance_to(idgen_horizon())') }

# At one id a second, this batch would take hours.
my $slow = 'default tick_ms=1000 time_bits=32 sequence_bits=0';
wait_can_be_ended('a tick', "SELECT count(*) FROM next_shard_ids(5, 10000, '$slow')",
    $node->pg_version >= 17 ? 'IdgenTick' : 'Extension');

my $locker = $node->session;
$locker->query_safe('BEGIN; DROP EXTENSION idgen');
wait_can_be_ended('DROP EXTENSION', $next, 'relation');
$locker->query_safe('ROLLBACK');

# setval() looks in pg_sequence, unless its session has done so before. A lock on that catalog thus
# stops a new session in the middle of a renewal, and lets a veteran through.
my $veteran = $node->session;

sub stalled_renewal {
    pass_the_horizon();
    $veteran->query_safe($next);
    pass_the_horizon();
    $locker->query_safe('BEGIN; LOCK pg_sequence');
    return $node->blocked_session("BEGIN; SAVEPOINT s; $next", 'relation');
}

my $renewer = stalled_renewal();
is $node->sql($mutexes), 1, 'a renewal holds the mutex';
wait_can_be_ended('a renewal', $next, 'object');

$node->blocked_session($next, 'object', session => $veteran);
like $node->cancel($renewer), $cancelled, 'a renewal can be cancelled';
like $veteran->query_safe(q{}), qr/^\d+$/, 'which frees the next in line, before any rollback';
$locker->query_safe('ROLLBACK');
like $renewer->query_safe("ROLLBACK TO s; $next; COMMIT"), qr/^\d+$/, 'and it can try again';
$renewer->quit;

# Without the mutex, the stalled renewal would write its older value last.
$renewer = stalled_renewal();
$node->blocked_session(q{SELECT idgen_advance_to(now() + '30 s')}, 'object', session => $veteran);
$locker->query_safe('ROLLBACK');
my $advanced = $veteran->query_safe(q{});
$renewer->query_safe('COMMIT');
is $node->sql("SELECT to_timestamp(last_value / 1000.0) >= '$advanced' FROM idgen_private.horizon"),
  't', 'writers of the horizon take turns';

$node->set_clock('+5y');
is $renewer->query_safe(<<~"SQL"), 0, 'an error in a renewal lets go of the mutex, even if caught';
    BEGIN;
    DO \$\$ BEGIN
        PERFORM next_shard_id(5);
        RAISE 'the leap was taken';
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
    END \$\$;
    $mutexes
    SQL

$node->set_clock('+0');
pass_the_horizon();
$renewer->query_safe($next);
pass_the_horizon();
like $node->sql($next), qr/^\d+$/, 'an open transaction that has renewed blocks nobody';

$_->quit for $renewer, $veteran, $locker;
done_testing;
