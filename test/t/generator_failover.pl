# A standby that lags is promoted, or a backup is recovered, and nobody runs anything by hand.
use strict;
use warnings;

use Idgen::Node;
use Idgen::Sources qw(set_up_sources draw continues_after);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

# The standbys get nothing of the primary's last 30 seconds, and their clocks are a minute slow.
my $primary = Idgen::Node->create('primary', clock => '-30', init => [ allows_streaming => 1, has_archiving => 1 ]);
set_up_sources($primary);
$primary->sql(<<~'SQL');
    SELECT idgen_create_counter('unused'), idgen_create_worker_pool('web', 100, 109);
    SELECT idgen_create_worker_pool('renewed', 110, 110), idgen_create_worker_pool('held', 111, 112);
    SQL
draw($primary);
my %token = map { $_->[0] => $primary->sql("SELECT token FROM idgen_claim_worker('$_->[1]', '$_->[0]')") }
  [ '110 s', 'renewed' ], [ '10 min', 'held' ];

$primary->command_ok([ qw(pg_dump -Fc -f), my $old_dump = $primary->basedir . '/dump', 'postgres' ], 'an early dump');

# In each database, something else is the first to look at what was inherited.
my @databases = qw(first read dumped cleaned copied spared restarted chained);
$primary->sql("CREATE DATABASE $_ TEMPLATE postgres") for @databases, 'long';
$primary->sql(q{SELECT idgen_claim_worker('held', '5 h')}, db => 'long');

$primary->sql('SELECT idgen_create_counter(n::text) FROM generate_series(1, 1001) n', db => 'copied');

$primary->sql('CREATE DATABASE not_updated');
$primary->sql(q{CREATE EXTENSION idgen VERSION '1.1.0'}, db => 'not_updated');
set_up_sources($primary, db => 'not_updated');

my $standby = $primary->create_standby('standby', clock => '-60');
my $cascade = $standby->create_standby('cascade', clock => '-60');
$primary->sql(q{SELECT pg_create_restore_point('cut'); CREATE TABLE flushed ()});
$primary->wait_for_catchup($standby, 'replay', my $cut = $primary->lsn('flush'));
$standby->wait_for_catchup($cascade, 'replay', $cut);
$standby->stop;

# Hands out everything, and returns how far that got.
sub use_up {
    my ($node, $db) = @_;
    my ($burst, $unused, $windows) = (split /\n/, $node->sql(<<~'SQL', db => $db));
        SELECT max(id) FROM next_shard_ids(6, 200000) id;
        SELECT last FROM next_ticket_batch('unused', 1000000);
        SELECT max((idgen_claim_worker('web', '10 min')).expires_at) FROM generate_series(1, 5);
        SQL
    return { sources => draw($node, db => $db), burst => $burst, unused => $unused, windows => $windows };
}

sub goes_on {
    my ($node, $db, $lost, $name) = @_;
    continues_after($node, $lost->{sources}, "$name: ids and tickets go on", db => $db);
    return is $node->sql(<<~"SQL", db => $db), 't|t|t', "$name: and so do a burst, a counter that looks new, and windows";
        SELECT next_shard_id(6) > $lost->{burst}, next_ticket('unused') > $lost->{unused},
            (idgen_claim_worker('web', '1 s')).not_before > '$lost->{windows}'
        SQL
}

$primary->set_clock('+0');
my %lost    = map { $_ => use_up($primary, $_) } @databases;
my $renewed = $primary->sql("SELECT idgen_renew_worker('$token{'110 s'}', '10 min')", db => 'first');
my $long    = $primary->sql(q{SELECT expires_at FROM idgen_claim_worker('web', '5 h')}, db => 'long');
my $old     = draw($primary, db => 'not_updated');
$primary->stop;    # which archives all its WAL

$standby->append_conf('postgresql.conf', 'archive_mode = off');
$cascade->append_conf('postgresql.conf', 'archive_mode = off');
$standby->start;
$standby->promote;

subtest 'the first calls' => sub {
    my @db = (db => 'first');
    goes_on($standby, 'first', $lost{first}, 'promoted');
    is $standby->sql(<<~'SQL', @db), 't|t|t', 'by no more than the margins';
        SELECT id_time(next_shard_id(5)) < now() + '3 min', next_ticket('unused') = 100000002,
            (idgen_claim_worker('web', '1 s')).not_before < now() + '66 min'
        SQL
    my @lines = slurp_file($standby->logfile) =~ /LOG: +idgen skips .*?: (\w+ \S+)/g;
    is "@lines", 'ids go new leases counter "tickets" counter "unused"', 'the log has one line for each';

    like $standby->error("SELECT idgen_renew_worker('$token{'110 s'}', '1 s')", @db), qr/55000: token holds no/,
      'a lease that may have ended and passed on is over';
    is $standby->error("SELECT idgen_renew_worker('$token{'10 min'}', '10 min')", @db), q{}, 'a longer one goes on';
    $standby->set_clock('+120');
    is $standby->sql("SELECT not_before > '$renewed' FROM idgen_claim_worker('renewed', '1 s')", @db), 't',
      'a lost renewal is allowed for, though it was longer than the claim';
    $standby->set_clock('-60');
    is $standby->sql(<<~'SQL', @db), 300, 'a pool does not run dry while its windows are ahead';
        SELECT count(idgen_release_worker(token, not_before)) FROM generate_series(1, 300) n,
            idgen_claim_worker('held', interval '1 s' + n * interval '1 ms')
        SQL
    my $claim = q{SELECT token FROM idgen_claim_worker('held', '1 min')};
    my $dead  = $standby->sql($claim, @db);
    like $standby->error($claim, @db), qr/53400/, 'a number is held';
    $standby->set_clock('+300');
    is $standby->error($claim, @db), q{}, 'for its ttl, and not until its window has ended';
    like $standby->error("SELECT idgen_renew_worker('$dead', '1 s')", @db), qr/55000/, 'which ends the lease';
    $standby->set_clock('-60');
    like $standby->error(q{SELECT idgen_drop_worker_pool('web')}, db => 'read'), qr/55006/,
      'nor can it be dropped before its lost windows end';
    is $standby->sql("SELECT not_before > '$long' FROM idgen_claim_worker('web', '1 s')", db => 'long'), 't',
      'a ttl beyond the margin counts if the standby has seen it in use';
    continues_after($standby, $old, 'ids and tickets need no ALTER EXTENSION', db => 'not_updated');
};

subtest 'those who only read' => sub {
    my $lost  = $lost{read};
    my $shown = <<~"SQL";
        BEGIN READ ONLY;
        SELECT idgen_horizon() > id_time($lost->{burst}), reserved_to >= $lost->{unused}
        FROM idgen_counter_status WHERE name = 'unused'
        SQL
    is $standby->sql($shown, db => 'read'), 't|t', 'see the horizon and the counters after the skip';
    $standby->wait_for_catchup($cascade);
    is $cascade->sql($shown, db => 'read'), 't|t', q{also on the new primary's standby};

    my $dump = $standby->basedir . '/dump';
    $standby->command_ok([ qw(pg_dump -f), $dump, 'dumped' ], 'a dump');
    $standby->sql('CREATE DATABASE restored');
    $standby->sql("\\i $dump", db => 'restored');
    goes_on($standby, 'restored', $lost{dumped}, 'restored from it');
};

subtest 'what writes the sequences anew' => sub {
    $standby->sql(q{BEGIN; SELECT idgen_drop_counter('tickets'), next_shard_id(1); ROLLBACK}, db => 'spared');
    $standby->sql('CREATE DATABASE after_rollback TEMPLATE spared');
    goes_on($standby, 'after_rollback', $lost{spared}, q{a copy after a counter's drop was rolled back});
    $standby->sql('CREATE DATABASE early TEMPLATE copied');
    $standby->sql('CREATE DATABASE extended TEMPLATE dumped');
    goes_on($standby, 'early', $lost{copied}, 'a copy before the first id');
    is $standby->sql(<<~'SQL', db => 'extended'), 1, 'where a new counter has nothing to skip';
        SELECT idgen_create_counter('new') \gset
        SELECT next_ticket('new')
        SQL
    $standby->sql('SELECT next_shard_id(1)', db => 'copied') for 1, 2;    # a round has 1,000 counters
    $standby->sql('CREATE DATABASE late TEMPLATE copied');
    goes_on($standby, 'late', $lost{copied}, 'a copy after it');
    is $standby->sql(q{SELECT next_ticket('1'), next_ticket('1001')}, db => 'late'), '100000001|100000001',
      'in which each counter has skipped once';
    $standby->command_ok([ qw(pg_restore --clean -d cleaned), $old_dump ], 'pg_restore --clean');
    goes_on($standby, 'cleaned', $lost{cleaned}, 'as the first thing');
};

subtest 'restarts' => sub {
    my $next   = q{SELECT next_ticket('unused'), id_time(next_shard_id(5)) < now() + '3 min'};
    my ($last) = split /[|]/, $standby->sql($next, db => 'first');
    $standby->restart('immediate');
    goes_on($standby, 'restarted', $lost{restarted}, 'before the first call');
    my ($ticket, $is_near) = split /[|]/, $standby->sql($next, db => 'first');
    ok $ticket < $last + 100 && $is_near eq 't', 'after it, nothing is skipped again';
};

# In "chained", the second standby has not even got the first one's skip.
subtest 'a second failover' => sub {
    $standby->wait_for_catchup($cascade);
    $cascade->stop;
    my %again = map { $_ => use_up($standby, $_) } qw(restarted chained);
    $standby->stop('immediate');
    $cascade->start;
    $cascade->promote;
    goes_on($cascade, $_, $again{$_}, $_) for sort keys %again;
    $cascade->stop;
};

subtest 'recovery to a point in time, twice' => sub {
    my $lost = $lost{first};
    for my $name (qw(recovered again)) {
        my $node = Idgen::Node->new($name);
        $node->init_from_backup($primary, 'standby', has_restoring => 1, standby => 0);
        $node->append_conf('postgresql.conf', <<~'CONF');
            recovery_target_name = cut
            recovery_target_timeline = current
            recovery_target_action = promote
            CONF
        $node->set_clock('-60');
        $node->start;
        $node->wait_until('SELECT NOT pg_is_in_recovery()');
        goes_on($node, 'first', $lost, $name);
        $lost = use_up($node, 'first');
        $node->stop;
    }
};

subtest 'pg_upgrade before the first call' => sub {
    $standby->start;
    $standby->sql("DROP DATABASE $_")    # which pg_upgrade would take long over
      for split /\n/, $standby->sql(q{SELECT datname FROM pg_database WHERE datname !~ '^(read|postgres|template.)$'});
    my $upgraded = $standby->upgrade('upgraded', clock => '-60');
    goes_on($upgraded, 'read', $lost{read}, 'upgraded');
    $upgraded->restart('immediate');
    is $upgraded->sql(q{SELECT next_ticket('unused') < 6e8}, db => 'read'), 't', 'it skips once';
    $upgraded->stop;
};

subtest 'a first call long after the promotion' => sub {
    $cascade->set_clock('+20y');
    $cascade->start;
    like $cascade->error('SELECT next_shard_id(5)', db => 'dumped'), qr/clock has leapt/, 'does not skip to a wrong time';
    $cascade->set_clock('+1d');
    is $cascade->sql(<<~'SQL', db => 'dumped'), 't|t', 'is not ahead of the clock';
        SELECT id_time(next_shard_id(5)) <= clock_timestamp(),
            (idgen_claim_worker('web', '1 s')).not_before < now() + '3 s'
        SQL
};

done_testing;
