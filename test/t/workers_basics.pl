# No two holders of a worker number can make the same id, and nor can a holder and the server.
use strict;
use warnings;

use Idgen::Node;
use Test::More;

# The WAL writer must not save a commit that its transaction did not flush.
my $node = Idgen::Node->create('main', clock => '+0', conf => <<~'CONF');
    synchronous_commit = off
    wal_writer_delay = 10s
    autovacuum = off
    CONF
$node->sql(<<~'SQL');
    SELECT idgen_create_worker_pool('many', 10, 21), idgen_create_worker_pool('one', 30, 30);
    CREATE TABLE windows (worker int, not_before timestamptz, last_used timestamptz);
    SQL

sub claim {
    my ($pool, $ttl) = @_;
    my %lease;
    @lease{qw(worker token not_before expires_at)} = split /[|]/,
      $node->sql("SELECT * FROM idgen_claim_worker('$pool', '$ttl')");
    return \%lease;
}

sub is_later {
    my ($later, $earlier, $what) = @_;
    return is $node->sql("SELECT timestamptz '$later' > '$earlier'"), 't', $what;
}

# Each holder's clock is up to five minutes off, and it stamps only times in its window.
$node->pgbench(
    '--no-vacuum --client=8 --jobs=2 --transactions=25',
    0, [qr{processed: 200/200}], [qr/^$/],
    'eight claimers finish',
    {   claimer => <<~'SQL' });
        \set skew_ms random(-300000, 300000)
        SELECT * FROM idgen_claim_worker('many', '1 h') \gset
        INSERT INTO windows SELECT :worker, ':not_before', greatest(':not_before', now() + :skew_ms * interval '1 ms')
        RETURNING last_used \gset
        SELECT idgen_release_worker(':token', ':last_used');
        SQL
is $node->sql(<<~'SQL'), '200|0', 'each first id is above the last of the holder before, with any tick';
    SELECT count(DISTINCT (worker, not_before)),
        count(*) FILTER (WHERE make_id(not_before, worker, 0, layout) <= make_id(before, worker, 0, layout))
    FROM (SELECT *, lag(last_used) OVER (PARTITION BY worker ORDER BY not_before) AS before FROM windows) w,
        unnest('{default,sonyflake,default tick_ms=1000}'::id_layout[]) layout
    SQL

my ($session, $rival) = ($node->session, $node->session);
my $claim = q{SELECT worker FROM idgen_claim_worker('many', '1 h')};
isnt $session->query_safe("BEGIN; $claim"), $node->sql("SET lock_timeout = '10s'; $claim"),
  'a claim does not wait for an open one';
$session->query_safe('ROLLBACK');

# Runs `second` while `first` is uncommitted, commits that once `second` waits, and returns the error.
sub race {
    my ($first, $isolation, $second) = @_;
    $session->query_safe("BEGIN; $first");
    $rival->query_until(qr/sent/, "BEGIN ISOLATION LEVEL $isolation; SELECT 1;\n\\echo sent\n$second;\n");
    $node->wait_until('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
    $session->query_safe('COMMIT');
    $rival->query('ROLLBACK');
    return substr $rival->{stderr}, 0, length $rival->{stderr}, q{};
}
my $number = 100;
for my $isolation ('READ COMMITTED', 'REPEATABLE READ') {
    for my $order ([ 0, 1 ], [ 1, 0 ]) {
        $number++;
        my @steps = ("INSERT INTO idgen_shards VALUES ($number, 'n')",
            "SELECT idgen_create_worker_pool('p$number', $number, $number)")[ @{$order} ];
        like race($steps[0], $isolation, $steps[1]), qr/shard $number cannot be both/,
          "$steps[1] loses the race in $isolation";
    }
}
like race(q{SELECT idgen_create_worker_pool('a', 200, 210)}, 'READ COMMITTED',
    q{SELECT idgen_create_worker_pool('b', 210, 220)}), qr/would overlap worker pool "a"/, 'so does a second pool';
$node->sql('DELETE FROM idgen_shards');

# A running statement hears of a new pool only when its permit ends, and the clock steps back first.
$node->set_clock('+3600');
$session->query_until(qr/started/, <<~'SQL');
    \echo started
    SELECT count(next_shard_id(40)) FROM (SELECT generate_series(1, 2000000)) s WHERE pg_sleep(random() / 1e6) IS NOT NULL;
    SQL
$node->wait_until('SELECT count(*) = 1 FROM idgen_status WHERE shard = 40');
$node->sql(q{SELECT idgen_create_worker_pool('late', 40, 40)});
$node->set_clock('+0');
my $lease = claim('late', '1 min');
$node->set_clock('+3700');
$session->query('SELECT 1');
like $session->{stderr}, qr/belongs to worker pool "late"/, 'a new pool stops a running statement';
is_later($lease->{not_before}, $node->sql('SELECT last_time FROM idgen_status WHERE shard = 40'),
    'and its first window comes after all that the statement issued');
$_->quit for $session, $rival;

# A holder dies, and the clock goes to and fro.
my $dead = claim('one', '10 min');
like $node->error(q{SELECT idgen_claim_worker('one', '1 min')}), qr/53400/, 'the pool is full while it may live';
$node->set_clock('+4400');
like $node->error("SELECT idgen_renew_worker('$dead->{token}', '1 h')"), qr/55000/, 'an expired lease stays so';
$lease = claim('one', '10 min');
is_later($lease->{not_before}, $dead->{expires_at}, 'and its number passes on');
$node->set_clock('+3700');
like $node->error("SELECT idgen_renew_worker('$dead->{token}', '1 h')"), qr/55000/,
  'a clock that steps back revives no token';
is $node->sql("SELECT idgen_renew_worker('$lease->{token}', '1 s')"), $lease->{expires_at}, 'shortens no window';
my $last_used = $node->sql("SELECT timestamptz '$lease->{not_before}' + '5 min'");
$node->sql("SELECT idgen_release_worker('$lease->{token}', '$last_used')");
$lease = claim('one', '1 h');
is_later($lease->{not_before}, $last_used, 'and starts none early');

$node->set_clock('+6000');
$node->sql("SELECT idgen_release_worker('$lease->{token}', '$lease->{not_before}')");
$node->set_clock('+3700');
$lease = claim('one', '1 h');
is $node->sql("SELECT '$lease->{not_before}' > now() + '30 min'"), 't',
  'a release cuts no window short of the clock';

$node->restart('immediate');
is $node->sql('SELECT expires_at FROM idgen_worker_status WHERE worker = 30'), $lease->{expires_at},
  'a crash loses no claim, though synchronous_commit is off';
my $expires_at = $node->sql("SELECT idgen_renew_worker('$lease->{token}', '2 h')");
$node->restart('immediate');
is $node->sql('SELECT expires_at FROM idgen_worker_status WHERE worker = 30'), $expires_at, 'and no renewal';

# The number outlives its pool.
$node->set_clock('+1d');
$node->sql(q{SELECT idgen_drop_worker_pool('one')});
$node->set_clock('+0');
$node->sql(q{SELECT idgen_create_worker_pool('again', 30, 30)});
is_later(claim('again', '1 min')->{not_before}, $expires_at, 'a later pool begins after the earlier holders');

done_testing;
