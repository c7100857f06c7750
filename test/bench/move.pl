# A move under 500 writes a second, beside an offline move with none, and the price of the log.
use strict;
use warnings;

use Idgen::Bench qw(bench_node compare figure finish_load pgbench run_measured scaled series start_load);
use Idgen::Fleet;
use List::Util qw(max);
use Test::More;
use Time::HiRes qw(sleep);

my $fleet = Idgen::Fleet->new(map { $_ => bench_node($_, bare => 1, conf => 'log_lock_waits = off') } qw(hub one two));
$fleet->add($_, '--weight', $_ eq 'hub' ? 0 : 1) for qw(hub one two);
$fleet->ctl('init', '--shards', 4, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), user_id bigint NOT NULL,
                         caption text, taken timestamptz NOT NULL DEFAULT now());
    SQL
$fleet->ctl(qw(router photos --key user_id));

# Writers pick their rows from a sample of the ids, which each node has.
my $sample = scaled(100_000);
my $pick   = "\\set n random(1, $sample)\nSELECT id FROM sample WHERE n = :n \\gset\n";

# pgbench cannot follow a shard. So each node has direct clients, which fail on one of the two.
$fleet->node($_)->sql(<<~'SQL') for qw(one two);
    CREATE FUNCTION touch(bigint) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        UPDATE shard_0000.photos SET caption = 'direct' WHERE id = $1;
    EXCEPTION WHEN SQLSTATE '55000' OR SQLSTATE '42P01' OR SQLSTATE '3F000' THEN
    END $$
    SQL
my @routed = map { ('-f', $fleet->file($_->[0], $_->[1])) } [ insert => 'INSERT INTO photos_in (user_id) VALUES (0);' ],
  [ update => "${pick}UPDATE photos SET caption = 'routed' WHERE id = :id;" ];
my @direct = ('-f', $fleet->file(direct => "${pick}SELECT touch(:id);"));

my ($source, $target) = qw(one two);

sub fill {
    my ($shard, $rows) = @_;
    $fleet->node($source)->sql("TRUNCATE $shard.photos; INSERT INTO $shard.photos (user_id, caption) SELECT n * 4, md5(n::text) FROM "
          . series($rows));
    return;
}

# Returns the seconds, the pause in ms, and idgenctl's greatest resident size in kB.
sub move {
    my @options = @_;
    my $run     = run_measured($fleet, 'move', 0, $target, @options);
    ($source, $target) = ($target, $source);
    return ($run->{seconds}, 1000 * ($run->{output} =~ /pause of ([\d.]+) s/)[0], $run->{kilobytes});
}

sub settle { $fleet->node($_)->sql('VACUUM; CHECKPOINT') for $source, $target; return }

for my $rows (map { scaled($_) } split q{ }, $ENV{BENCH_ROWS} // '1000000 10000000') {
    fill('shard_0000', $rows);
    my $ids = $fleet->node($source)->sql("SELECT row_number() OVER (), id FROM (SELECT id FROM shard_0000.photos ORDER BY random() LIMIT $sample) s");
    $fleet->node($_)->sql(<<~"SQL") for qw(hub one two);
        DROP TABLE IF EXISTS sample; CREATE TABLE sample (n int PRIMARY KEY, id bigint);
        COPY sample FROM stdin (DELIMITER '|');\n$ids\n\\.
        SQL

    my %most;
    my $online = sub {
        settle();
        my @loads = (start_load($fleet->conninfo('hub'), qw(-c 4 -R 400), @routed),
            map { start_load($fleet->conninfo($_), qw(-c 2 -R 100), @direct) } qw(one two));
        sleep 0.5;
        my ($seconds, %now);
        ($seconds, @now{ 'longest pause, ms', "idgenctl's memory, kB" }) = move();
        my @results = map { finish_load($_) } @loads;
        is join(q{}, map { $_->{errors} } @results), q{}, 'no error but the documented ones, and none through the router';
        $now{'longest wait of a client, ms'} = max map { $_->{longest_ms} } @results;
        $most{$_} = max($most{$_} // 0, $now{$_}) for keys %now;
        return $seconds;
    };
    compare(
        title       => "Moving $rows rows",
        unit        => 's',
        rounds      => $rows > 1e6 ? 3 : 7,
        contestants => [
            'offline, no load'   => sub { settle(); (move(qw(--offline --skip-rehearsal)))[0] },
            'online, under load' => $online,
        ],
    );
    figure("Moving $rows rows online, $_->[0]", $most{"$_->[0], $_->[1]"}, $_->[1]) for map { [ split /, / ] } sort keys %most;
}

note 'Writers that never rest';
fill('shard_0000', scaled(1_000_000));
my $flood = start_load($fleet->conninfo('hub'), qw(-c 8), @routed[ 0, 1 ]);
my ($seconds, $pause) = move();
my $flooded = finish_load($flood);
is $flooded->{errors}, q{}, 'no error';
figure('Under unthrottled inserts, their rate', $flooded->{count} / $seconds, 'a second');
figure('Under unthrottled inserts, the move',   $seconds,                     's');
figure('Under unthrottled inserts, the pause',  $pause,                       'ms');

note 'A killed mover leaves shard 0 with the triggers of a move, and shard 1 has none';
move() if $source ne 'one';
for my $shard (qw(shard_0000 shard_0001)) {
    fill($shard, $sample);
    $fleet->node('one')->sql("CREATE TABLE ${shard}_ids AS SELECT row_number() OVER () AS n, id FROM $shard.photos; "
          . "CREATE INDEX ON ${shard}_ids (n); ANALYZE");
}
$fleet->install_gates;
my $run = $fleet->start_until(two => 'CREATE TABLE', qw(move 0 two));
$fleet->kill_run($run);
$fleet->open_gate($run);

for my $commit (qw(on off)) {
    local $ENV{PGOPTIONS} = "-c synchronous_commit=$commit";
    my $updates = sub {
        my ($shard) = @_;
        my $script = "\\set n random(1, $sample)\nUPDATE $shard.photos SET taken = now() WHERE id = (SELECT id FROM ${shard}_ids WHERE n = :n);";
        return sub { (pgbench($fleet->node('one'), $script, qw(-c 4 -t), scaled(1000)))[0] };
    };
    compare(
        title       => "Single-row updates by 4 clients, with synchronous_commit = $commit",
        unit        => 'a second',
        rounds      => 21,
        contestants => [ 'no log' => $updates->('shard_0001'), 'with the log' => $updates->('shard_0000') ],
    );
}

done_testing;
