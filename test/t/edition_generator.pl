# The SQL edition's promise, through scripted races, wrong clocks, crashes and promotions.
use strict;
use warnings;

use Idgen::Edition qw(edition_database);
use Idgen::Node;
use List::Util qw(max);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

# The WAL writer dozes, so that what is not flushed is lost.
my $node = Idgen::Node->create(
    'main',
    bare  => 1,
    clock => '2030-01-01 00:00:00',
    init  => [ allows_streaming => 1 ],
    conf  => "wal_writer_delay = 10s\nbgwriter_lru_maxpages = 0\nwal_sender_timeout = 0\nwal_receiver_timeout = 0\ntimezone = UTC");
my @owner = edition_database($node, 'app');

sub sql { my ($sql, $server) = @_; return ($server // $node)->sql($sql, @owner) }
sub next_time { my ($server) = @_; return sql('SELECT id_time(next_shard_id(5))', $server) }
sub ids { my ($count) = @_; return "SELECT string_agg(id::text, ' ') FROM next_shard_ids(5, $count) id" }

# The checkpointer's timeout overflows, and fails an assertion, if its last run lies weeks ahead.
sub step_clock {
    my ($time) = @_;
    $node->set_clock($time);
    return $node->sql('CHECKPOINT');
}

sub start_at {
    my ($time) = @_;
    step_clock($time);
    return sql("SET client_min_messages = error; SELECT idgen_reset_horizon(timestamptz '$time' - interval '1 ms')");
}

# A session that sets test.stall stops just before it sets the clock, for as long as the gate is shut.
sql(<<~'SQL');
    CREATE TABLE issued (id bigint, who text);
    CREATE FUNCTION stall() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_advisory_xact_lock_shared(1) WHERE current_setting('test.stall', true) = 'on';
        RETURN true;
    END $$;
    SELECT replace(pg_get_functiondef('idgen_private.set_clock'::regproc), 'WHEN (', 'WHEN stall() AND (') \gexec
    SQL

# Stalls the first statement, lets the second run until it waits for the first, and then lets both end.
sub race {
    my ($stalled, $meanwhile, $rival) = @_;
    my $gate = $node->session(@owner);
    $gate->query_safe('TRUNCATE issued; SELECT pg_advisory_lock(1)');
    my @sessions = $node->blocked_session("SET test.stall = on; $stalled", 'advisory', @owner);
    sql($meanwhile) if $meanwhile;

    push @sessions, $node->session(@owner);
    my $pid = $sessions[1]->query_safe('SELECT pg_backend_pid()');
    $node->send_to($sessions[1], "$rival /* rival */");
    $node->wait_until(
        "SELECT query LIKE '%rival%' AND (wait_event = 'relation' OR state = 'idle') FROM pg_stat_activity WHERE pid = $pid");
    $gate->quit;
    for (@sessions) { $_->query_safe('SELECT 1'); $_->quit }
    return sql('SELECT count(*), count(DISTINCT id) FROM issued');
}

sub taking { my ($who, $count) = @_; return "INSERT INTO issued SELECT next_shard_ids(5, $count), '$who'" }

subtest 'a session stalls between its look at the clock and its setval' => sub {
    start_at('2030-01-01 00:00:00');
    is race(taking('stalled', 1100), undef, taking('rival', 3000)), '4100|4100', 'after a stale millisecond';

    start_at('2030-01-01 00:00:01');
    sql(ids(1024));
    is race(taking('stalled', 10), undef, taking('rival', 10)), '20|20', 'after a full one';
    is sql('SELECT DISTINCT id_time(id) FROM issued'), '2030-01-01 00:00:01.001+00', 'and only one more is opened';

    start_at('2030-01-01 00:00:02');
    sql(q{SELECT count(*) FROM next_shard_ids(5, 128, 'js53')});
    is race(q{SELECT next_shard_id(5, 'js53'); } . taking('stalled', 10), taking('roomier', 800), taking('rival', 2000)),
      '2810|2810', 'while another layout has room in the old one';

    start_at('2030-01-01 00:00:03');
    sql(ids(1024));
    my $given_up = q{SELECT setval('idgen_private.clock', last_value | 1048575) FROM idgen_private.clock};
    is race(taking('stalled', 10), $given_up, taking('rival', 10)), '20|20', 'while a million calls give up';

    start_at('2030-01-01 00:00:04');
    race(taking('stalled', 1), undef, q{SELECT idgen_advance_to('2030-01-01 00:00:30')});
    is next_time(), '2030-01-01 00:00:30.001+00', 'while the horizon is advanced';

    start_at('2030-01-01 00:01:00');
    race('SELECT idgen_advance_to(now())', undef, taking('rival', 2000));
    is sql('SELECT next_shard_id(5) > max(id) FROM issued'), 't', 'in advancing the horizon';
};

subtest 'the lock' => sub {
    start_at('2030-01-01 00:02:00');
    my $open = $node->session(@owner);
    $open->query_safe('BEGIN; SELECT next_shard_id(5), idgen_advance_to(now())');
    is sql(q{SELECT count(*) FROM pg_locks WHERE relation = 'idgen_private.clock_lock'::regclass}), 0,
      'does not last until the commit';

    $open->query_safe('SELECT pg_advisory_lock(1)');
    my $stalled = $node->blocked_session('BEGIN; SET test.stall = on; SELECT next_shard_id(5)', 'advisory', @owner);
    like $node->cancel($stalled), qr/canceling statement/, 'its holder can be cancelled';
    is next_time(), '2030-01-01 00:02:00.001+00', 'and others go on';

    $open->query_safe('PREPARE unchecked AS SELECT FROM idgen_private.clock_lock FOR UPDATE');
    my $other = $node->session(@owner);
    is $other->query_safe('SELECT count(*) FROM next_shard_ids(5, 2000)'), 2000, 'a lock that needs no privilege holds nobody up';

    # With the wall clock at a standstill, this waits for as long as it can count.
    my $slow = q{next_shard_id(5, 'default tick_ms=1000 sequence_bits=0 time_bits=35')};
    sql(q{SELECT idgen_advance_to(now() + '5 s')});
    $open->query_safe('ROLLBACK');
    my $pid = $open->query_safe('SELECT pg_backend_pid()');
    $node->send_to($open, "SELECT $slow FROM generate_series(1, 1000)");
    $node->wait_until("SELECT state = 'active' FROM pg_stat_activity WHERE pid = $pid");
    is $other->query_safe('SELECT count(*) FROM next_shard_ids(5, 3000)'), 3000, q{nor does a slow layout's wait};
    sql("SELECT pg_cancel_backend($pid)");
    $_->quit for $open, $stalled, $other;
};

subtest 'layouts' => sub {
    start_at('2030-01-01 00:03:00');
    for my $case ([ js53 => 1280, 10 ], [ sonyflake => 2560, 10 ], [ 'default tick_ms=7 sequence_bits=2 time_bits=40', 40, 10 ]) {
        my ($layout, $count, $ticks) = @{$case};
        sql(q{SELECT idgen_advance_to(idgen_horizon())});
        is sql(<<~"SQL"), "$ticks|t|t", "$layout fills each tick, in order, below the horizon";
            SELECT count(DISTINCT id_time(id, '$layout')), bool_and(id > before), max(id_time(id, '$layout')) <= idgen_horizon()
            FROM (SELECT id, lag(id, 1, -1) OVER (ORDER BY n) AS before
                  FROM next_shard_ids(5, $count, '$layout') WITH ORDINALITY b (id, n)) s
            SQL
    }

    start_at('2030-01-01 00:04:00.005');
    is sql(q{SELECT next_shard_id(5) > 0, id_time(next_shard_id(5, 'sonyflake'), 'sonyflake')}), 't|2030-01-01 00:04:00.01+00',
      'a long tick that began before the horizon was set is left alone';

    step_clock('+0');
    sql(q{SET client_min_messages = error; SELECT idgen_reset_horizon(now())});
    is sql(<<~'SQL'), 't', 'a burst leads the clock by a second at most';
        SELECT max(id_time(next_shard_id(0, 'default sequence_bits=0 time_bits=40 tick_ms=10'),
            'default sequence_bits=0 time_bits=40 tick_ms=10') - clock_timestamp()) <= '1010 ms' FROM generate_series(1, 140)
        SQL
};

subtest 'lastval' => sub {
    is sql(<<~'SQL'), join("\n", ('t') x 4), 'is the id, whichever way it was made';
        CREATE TEMP TABLE posts (n serial, id bigint DEFAULT next_shard_id(5));
        INSERT INTO posts DEFAULT VALUES;
        SELECT lastval() = id FROM posts;
        SELECT max(next_shard_id(5)) = lastval() FROM generate_series(1, 3000);
        SELECT next_shard_id(5, 'sonyflake') = lastval();
        SELECT max(id) = lastval() FROM next_shard_ids(5, 10, 'js53') id
        SQL
    my $session = $node->session(@owner);
    my $id      = $session->query_safe('SELECT next_shard_id(5)');
    sql('SELECT next_shard_id(5)');
    is $session->query_safe('SELECT lastval(), last_shard_id()'), "$id|$id", q{and is the session's own};
    $session->quit;
};

subtest 'a wrong clock' => sub {
    start_at('2030-01-02 00:00:00');
    next_time();
    $node->set_clock('2030-01-01 00:00:00');
    is sql('SELECT count(DISTINCT id), max(id_time(id)) FROM next_shard_ids(5, 3000) id'), '3000|2030-01-02 00:00:00.002+00',
      'ids go on when it steps back';

    $node->set_clock('2040-01-01 00:00:00');
    like $node->error("SELECT $_", @owner), qr/55000: clock has leapt ahead to 2040/, "a leap is refused by $_"
      for 'next_shard_id(5)', 'idgen_advance_to(now())';
    $node->restart;
    like $node->error('SELECT next_shard_id(5)', @owner), qr/clock has leapt/, 'also after a restart';
    is sql(q{SELECT idgen_advance_to('2030-01-01', true)}), '2030-01-02 00:00:02.002+00', 'and is not stored';
    sql('SELECT idgen_advance_to(now(), force => true)');
    is next_time(), '2040-01-01 00:00:00.001+00', 'until it is accepted';

    start_at('2030-01-01 00:00:00');
    $node->set_clock('2031-01-01 00:00:00');
    is next_time(), '2031-01-01 00:00:00+00', 'a quiet year is no leap';
    $node->set_clock('2033-01-01 00:00:00');
    like $node->error('SELECT next_shard_id(5)', @owner), qr/clock has leapt/, 'two are';
    $node->restart;
    is next_time(), '2033-01-01 00:00:02.001+00', 'unless the server was down';
};

subtest 'a crash' => sub {
    for my $how ('immediate stop', 'killed backend') {
        start_at('2031-02-01 00:00:00');
        sql(q{SELECT idgen_advance_to('2031-02-01 00:00:10'), next_shard_id(5)});
        my $open = $node->session(@owner);
        my ($pid, $lost) = split /[|]/, $open->query_safe('BEGIN; SELECT pg_backend_pid(), max(id) FROM next_shard_ids(5, 40) id');
        $how =~ /stop/ ? $node->restart('immediate') : $node->kill_backend($pid);
        is race(taking('stalled', 10), undef, taking('rival', 10)), '20|20', "$how: two sessions race to be first";
        is sql("SELECT min(id) > $lost, max(id_time(id)) FROM issued"), 't|2031-02-01 00:00:12.002+00',
          'one of them skips the ids that were never flushed';
    }

    start_at('2031-02-15 00:00:00');
    next_time();
    $node->restart('immediate');
    is next_time(), '2031-02-15 00:00:02.001+00', 'also if the clock reads the very millisecond that is inherited';

    # The transaction that opens a millisecond stays open, and so flushes nothing.
    $node->set_clock('2031-03-01 00:00:00');
    my $opener = $node->session(@owner);
    $opener->query_safe('BEGIN; ' . ids(2));
    my $taker = $node->session(@owner);
    $taker->query_safe('CREATE TEMP TABLE staged (id bigint)');
    my $committed;
    for my $case (
        [ 'only takes an id',       'SELECT next_shard_id(5)' ],
        [ 'has an xid, and no WAL', 'INSERT INTO staged VALUES (1); SELECT next_shard_id(5)' ],
        [ 'does so again',          'INSERT INTO staged VALUES (1); SELECT next_shard_id(5)' ])
    {
        my $before = $node->lsn('insert');
        $committed = $taker->query_safe("BEGIN; $case->[1]; COMMIT");
        is sql("SELECT pg_current_wal_flush_lsn() > '$before'"), 't', "a transaction that $case->[0] flushes WAL";
    }
    $node->set_clock('2031-02-01 00:00:00');
    $node->restart('immediate');
    cmp_ok sql('SELECT next_shard_id(5)'), '>', $committed, 'the id of a transaction that wrote nothing else stays issued';
};

subtest 'a promotion' => sub {
    start_at('2031-04-01 00:00:00');
    next_time();
    my $standby = $node->create_standby('standby', clock => '2031-03-31 23:59:00');
    my $second  = $standby->create_standby('second', clock => '2031-03-31 23:59:00');
    $node->wait_for_catchup($standby);
    my $early = $standby->session(@owner);
    like $node->error_in($early, 'SELECT next_shard_id(5)'), qr/cannot execute/, 'a standby issues no id';
    is sql('SELECT idgen_horizon()', $standby), '2031-04-01 00:00:00+00', 'but shows the horizon';
    like $standby->dump_text('app'), qr/setval[(]'idgen_private.clock'/, 'and can be dumped';

    $node->append_conf('postgresql.conf', 'max_wal_senders = 0');
    $node->restart;
    $node->set_clock('2031-04-01 00:00:50');
    my $lost = max split q{ }, sql(ids(5000));

    $standby->promote;
    $standby->wait_for_catchup($second, 'replay', $standby->lsn('flush'));
    $second->stop;
    is sql('SELECT idgen_horizon()', $standby), '2031-04-01 00:02:00+00', 'once promoted, with a margin';
    cmp_ok $early->query_safe('SELECT next_shard_id(5)'), '>', $lost, 'a lagging one with a slow clock skips what it missed';
    is next_time($standby), '2031-04-01 00:02:00.001+00', 'by two minutes, once';
    like slurp_file($standby->logfile), qr/LOG:  idgen skips from 2031-04-01 00:00:00.* to 2031-04-01 00:02:00/,
      'and says so in the log';

    $early->quit;
    $standby->stop;
    $second->start;
    $second->promote;
    $second->restart;
    is next_time($second), '2031-04-01 00:04:00.001+00', 'one that missed that skip as well skips twice as far';
};

done_testing;
