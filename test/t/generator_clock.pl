# Clocks that stand still, step back and leap ahead, and the settings that guard against them.
use strict;
use warnings;

use Idgen::Node;
use Idgen::Writers;
use Test::More;

my $node = Idgen::Node->create('main', clock => '+0', conf => 'timezone = UTC');

my $writers = Idgen::Writers->start($node);
for my $clock (qw(+0 -0.001 -5 -86400 +0)) {
    $node->set_clock($clock);
    $writers->draw(300_000);
}
$writers->stop_and_check('stepping back by 1 ms, 5 s and a day, under load');

# From here on the clock stands still, so that every id is known exactly. A server believes the time
# at which it was started.
my $started = q{};

sub frozen_database {
    my ($name, $time) = @_;
    $node->set_clock($time //= '2030-01-01 00:00:00');
    $node->restart if $time gt $started;
    $started = $time;
    return $node->create_database($name);
}

my $next = 'SELECT created_at, sequence FROM id_parts(next_shard_id(5))';

subtest 'a frozen clock' => sub {
    my @db = frozen_database('frozen');
    is $node->sql(<<~'SQL', @db), '3000|2030-01-01 00:00:00+00|2030-01-01 00:00:00.002+00',
        SELECT count(DISTINCT id), id_time(min(id)), id_time(max(id))
        FROM (SELECT next_shard_id(5) FROM generate_series(1, 3000)) s (id)
        SQL
      'full ticks borrow the next';

    # With two ids to a tick, these run 1.2 s ahead: past max_drift and past the first reservation.
    my $narrow = q{'default sequence_bits=1 time_bits=40'};
    is $node->sql(<<~"SQL", @db), '2400|2030-01-01 00:00:01.199+00|t', 'ids keep coming';
        SELECT count(DISTINCT id), id_time(max(id), $narrow),
            id_time(max(id), $narrow) <= idgen_horizon()
        FROM next_shard_ids(6, 2400, $narrow) id
        SQL
    is $node->sql('SELECT lead, waits FROM idgen_status WHERE shard = 6', @db), '00:00:01.199|199',
      'after one wait for each tick past max_drift';

    $node->set_clock('2030-01-01 00:00:10');
    is $node->sql($next, @db), '2030-01-01 00:00:10+00|0', 'ids follow the clock when it moves on';
};

subtest 'a clock that steps back' => sub {
    my @db = frozen_database('back');
    $node->sql($next, @db);
    my $sequence = 0;
    for my $time ('2029-12-31 23:59:59.999', '2029-12-31 23:59:55', '2029-12-31 00:00:00') {
        $node->set_clock($time);
        is $node->sql($next, @db), '2030-01-01 00:00:00+00|' . ++$sequence, "to $time";
    }
    is $node->sql('SELECT extract(epoch FROM lead)::int FROM idgen_status', @db), 86_400,
      'idgen_status shows the lead';

    $node->set_clock('2023-12-31 23:59:59');
    like $node->error($next, @db), qr/55000: clock reads 2023-12-31 .* before the epoch/,
      'but not to before the epoch';
};

# A refusal is the only way to leave a session with a slot at hand that is behind the cutoff.
subtest 'the cutoff, after a refusal' => sub {
    my (undef, $db) = frozen_database('cutoff');
    my (undef, $times, $error) = $node->psql($db, <<~'SQL', on_error_stop => 0);
        SELECT idgen_advance_to('2030-01-01 00:00:30') \gset
        SELECT id_time(next_shard_id(5));
        SET idgen.max_clock_lag = 0;
        SELECT next_shard_id(6);
        RESET idgen.max_clock_lag;
        SELECT id_time(next_shard_id(6));
        SQL
    like $error, qr/clock is 30001 ms behind/, 'the first id of a shard is refused';
    is $times, "2030-01-01 00:00:30.001+00\n2030-01-01 00:00:30.001+00", 'the next comes after the cutoff';
};

# With two ids to a tick, a shard is soon far enough ahead for a session to go by the coarse clock.
subtest 'a burst' => sub {
    my (undef, $db) = frozen_database('burst');
    my $session = $node->session(db => $db);
    my $narrow  = q{'default sequence_bits=1 time_bits=40'};
    my $burst   = sub { "SELECT id_time(max(next_shard_id(5, $narrow)), $narrow) FROM generate_series(1, $_[0])" };

    is $session->query_safe("SET idgen.max_drift = '1 min'; " . $burst->(2400)), '2030-01-01 00:00:01.199+00', 'runs ahead';
    is $session->query_safe('SELECT last_time <= idgen_horizon() FROM idgen_status'), 't', 'but not past the horizon';
    like $node->error_in($session, "BEGIN; SET LOCAL idgen.max_clock_lag = '1 s'; " . $burst->(1)), qr/1200 ms behind/,
      'a new limit holds at once';
    $session->query_safe('ROLLBACK; ' . $burst->(2));
    $node->sql(q{SELECT idgen_advance_to('2030-01-01 00:00:05')}, db => $db);
    is $session->query_safe($burst->(4)), '2030-01-01 00:00:05.002+00', 'so does a new cutoff';
    $node->set_clock('2030-01-01 00:00:10');
    is $session->query_safe($burst->(1)), '2030-01-01 00:00:10+00', 'and so does a step of the clock';
    $session->quit;
};

subtest 'max_clock_lag' => sub {
    my @db = frozen_database('lag');
    $node->sql(q{ALTER DATABASE lag SET idgen.max_clock_lag = '5s'; } . $next, @db);
    $node->set_clock('2029-12-31 23:59:55');
    is $node->sql($next, @db), '2030-01-01 00:00:00+00|1', 'allows a lag up to the limit';
    $node->set_clock('2029-12-31 23:59:54');
    like $node->error($next, @db), qr/55000: clock is 6000 ms behind.*allows 5000 ms.*HINT/s,
      'refuses more';
    $node->set_clock('2030-01-01 00:00:00');
    is $node->sql($next, @db), '2030-01-01 00:00:00+00|2', 'and the refusal uses up nothing';
};

subtest 'a leap of years, and back' => sub {
    my @db      = frozen_database('leap');
    my $session = $node->session(@db);
    $session->query_safe($next);
    my $horizon = $node->sql('SELECT idgen_horizon()', @db);

    $node->set_clock('2035-01-01 00:00:00');
    like $node->error_in($session, $next), qr/clock has leapt ahead to 2035-01-01/,
      'a session with a permit is refused';
    like $node->error($next, @db), qr/55000: clock has leapt/, 'so is a new one';
    like $node->error('SELECT idgen_advance_to(now())', @db), qr/55000: clock has leapt/,
      'and an advance without force';
    is $node->sql('SELECT idgen_horizon()', @db), $horizon, 'the horizon stays';

    $node->set_clock('2030-01-01 00:00:05');
    is $session->query_safe($next), '2030-01-01 00:00:05+00|0', 'no trace is left afterwards';
    $node->set_clock('2030-01-30 00:00:00');
    is $session->query_safe($next), '2030-01-30 00:00:00+00|0', 'a leap of 29 days is allowed';
    $session->quit;
};

subtest 'a leap that meets no earlier reading' => sub {
    my @db = frozen_database('unwatched');
    $node->sql($next, @db);
    my %forget = (
        'a restart' => sub { $node->restart },
        'a start with the wrong clock' => sub { $node->stop; $node->set_clock('2050-01-01 00:00:00'); $node->start },
        'a GRANT on the idle database' => sub {
            $node->wait_until(q{SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = 'unwatched'});
            $node->sql('GRANT CONNECT ON DATABASE unwatched TO PUBLIC');
        });
    for my $event (sort keys %forget) {
        $forget{$event}->();
        $node->set_clock('2050-01-01 00:00:00');
        like $node->error($next, @db), qr/55000: clock has leapt/, "is refused after $event";
        $node->set_clock('2030-01-01 00:00:00');
        like $node->sql($next, @db), qr/^2030-01-01 00:00:0/, 'and leaves no trace';
    }
    $node->restart;
};

subtest 'a leap, and workers' => sub {
    my @db    = frozen_database('leases');
    my $claim = q{SELECT not_before FROM idgen_claim_worker('web', '1 h')};
    $node->sql(q{SELECT idgen_create_worker_pool('web', 1, 2)}, @db);
    my $token = $node->sql(q{SELECT token FROM idgen_claim_worker('web', '1 h')}, @db);
    $node->set_clock('2040-01-01 00:00:00');
    like $node->error($_, @db), qr/55000: clock has leapt/, "refuses $_" =~ s/SELECT.*(idgen_\w+).*/$1/r
      for $claim, "SELECT idgen_renew_worker('$token', '1 h')";

    $node->sql("SET idgen.max_clock_jump = -1; $claim; $claim", @db);
    $node->set_clock('2030-01-01 00:10:00');
    like $node->error($claim, @db), qr/53400/, 'without the guard, the pool is spoilt';
    $node->sql(q{SELECT idgen_reset_worker_pool('web')}, @db);
    is $node->sql($claim, @db), '2030-01-01 00:10:01+00', 'until it is reset';
};

subtest 'a leap that is real' => sub {
    my @db = frozen_database('resumed');
    $node->sql($next, @db);
    $node->set_clock('2031-01-01 00:00:00');
    my ($advice) = $node->error($next, @db) =~ /HINT: .* virtual machine.* (SELECT .*)[.]$/m;
    $node->sql($advice, @db);
    is $node->sql($next, @db), '2031-01-01 00:00:00.001+00|0', 'following the hint accepts it';
};

subtest 'idgen_reset_horizon' => sub {
    my @db      = frozen_database('mistake');
    my $session = $node->session(@db);
    $session->query_safe("SET idgen.max_clock_jump = -1; $next");
    $node->set_clock('2040-01-01 00:00:00');
    is $session->query_safe($next), '2040-01-01 00:00:00+00|0', 'without the guard a leap is taken';
    $node->set_clock('2030-01-01 00:01:00');
    is $session->query_safe($next), '2040-01-01 00:00:00+00|1', 'and it stays';

    like $node->error_in($session, 'SELECT idgen_reset_horizon(now())'),
      qr/WARNING: +horizon moved back from 2040-01-01 00:00:01\+00 to 2030/, 'a reset warns';
    is $session->query_safe($next), '2030-01-01 00:01:00.001+00|0', 'ids are back at the clock';
    $session->quit;

    $node->restart('immediate');
    is $node->sql($next, @db), '2030-01-01 00:01:01.001+00|0', 'also after a crash';
    $node->set_clock('2035-01-01 00:00:00');
    like $node->error($next, @db), qr/clock has leapt/, 'and the guard is armed';
};

subtest 'the end of the layout' => sub {
    my @db = frozen_database('last', '2058-11-03 19:53:47.7755');
    is $node->sql('SELECT max(id) FROM next_shard_ids(8191, 1024) id', @db), '9223372036854775807',
      'the last tick ends with the greatest bigint';
    my $no_more = qr/2200H: layout "default" has no more ids/;
    like $node->error('SELECT next_shard_id(8191)', @db), $no_more, 'there is no tick to borrow';
    is $node->sql($next, @db), '2058-11-03 19:53:47.775+00|0', 'other shards still have theirs';

    $node->set_clock('2058-11-03 19:53:47.7765');
    like $node->error($next, @db), $no_more, 'until the tick after';
    is $node->sql(q{SELECT id_time(next_shard_id(5, 'twitter'), 'twitter')}, @db),
      '2058-11-03 19:53:47.776+00', 'a longer layout goes on';
};

subtest 'a layout of 10 ms' => sub {
    my @db    = frozen_database('coarse', '2030-01-01 00:00:00.019');
    my $batch = <<~'SQL';
        SELECT id_time(min(id), 'sonyflake'), id_time(max(id), 'sonyflake')
        FROM next_shard_ids(5, 257, 'sonyflake') id
        SQL
    is $node->sql($batch, @db), '2030-01-01 00:00:00.01+00|2030-01-01 00:00:00.02+00',
      'ids carry the start of their tick, and the 257th borrows the next';
    $node->restart('immediate');
    is $node->sql($batch, @db), '2030-01-01 00:00:01.02+00|2030-01-01 00:00:01.03+00',
      'after a crash they begin at the first whole tick past the horizon';
};

subtest 'max_drift' => sub {
    $node->set_clock('+0');
    my @db = $node->create_database('drift');

    # Four ids to a tick are soon used up. A delay only widens the window, and cannot fail this.
    my $narrow = q{'default sequence_bits=2 time_bits=40'};
    for my $case ([ 0, 1 ], [ 100, 2 ]) {
        my ($drift, $shard) = @{$case};
        is $node->sql(<<~"SQL", @db), 't|t', "at $drift ms, ids are neither early nor late";
            SET idgen.max_drift = $drift;
            SELECT bool_and(id_time(id, $narrow) >= date_trunc('milliseconds', before)),
                bool_and(id_time(id, $narrow) <= after + interval '$drift ms')
            FROM (SELECT clock_timestamp(), next_shard_id($shard, $narrow), clock_timestamp()
                FROM generate_series(1, 1000) OFFSET 0) s (before, id, after)
            SQL
    }
    is $node->sql('SELECT waits > 0 FROM idgen_status WHERE shard = 1', @db), 't', 'by waiting';
};

done_testing;
