# What a fleet needs from day to day: shared files, exec, routers by key, and backups.
use strict;
use warnings;

use Idgen::Fleet;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $fleet = Idgen::Fleet->new(one => {}, two => {});
my ($one, $two) = map { $fleet->node($_) } qw(one two);

note 'migrate --per-node';
my $shared   = $fleet->file('shared.sql', q{CREATE TABLE colours (name text PRIMARY KEY); INSERT INTO colours VALUES ('red');});
my @per_node = (qw(migrate --per-node --file), $shared);
$fleet->add('one');
$fleet->ends(\@per_node, 0, qr/applied "shared.sql" to node "one"/, 'runs before there are shards');
$fleet->add('two');
$fleet->ends(['check'], 4, qr/"shared.sql" was not applied to node "two"/, 'check finds the node that lacks it');
$fleet->ends(\@per_node, 0, qr/to node "two"\n1 node had/, '... which alone gets it then');
$fleet->ends([ @per_node[ 0 .. 2 ], $fleet->file('shared.sql', 'SELECT 1;') ], 3, qr/has changed since/, 'a changed file');
$fleet->ends([ @per_node[ 0 .. 2 ], $fleet->file('half.sql', 'CREATE TABLE half (); COMMIT;') ], 3, qr/failed on node "one"/, 'a COMMIT');
is $one->sql(q{SELECT to_regclass('half')}), q{}, '... leaves nothing';
$fleet->ctl('init', '--shards', 4, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE cars (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), owner int NOT NULL, colour text REFERENCES colours);
    CREATE TABLE keys (u uuid NOT NULL DEFAULT gen_random_uuid(), t varchar(40) NOT NULL DEFAULT '', n smallint NOT NULL DEFAULT 0);
    INSERT INTO cars (owner, colour) VALUES (:shard, 'red');
    SQL
$fleet->install_gates;

my $run = $fleet->start_until(two => 'CREATE TABLE', qw(move 0 two));
$one->sql(q{INSERT INTO colours VALUES ('blue'); UPDATE shard_0000.cars SET colour = 'blue'});
$fleet->open_gate($run);
like join(': ', $fleet->finish($run)), qr/\A1: .*keeps the shard.*\(blue\) is not present/s, 'a shard cannot move to where a shared row is missing';
$two->sql(q{ALTER TABLE colours RENAME TO x; INSERT INTO x VALUES ('blue')});
$fleet->ends([qw(move 0 two)], 3, qr/"two" lacks table public.colours/, '... or the table');
$two->sql('ALTER TABLE x RENAME TO colours');
$fleet->ctl(qw(move 0), $_) for qw(two one);

note 'exec';
is $fleet->ctl(qw(exec --jobs 3 -c), 'SELECT count(*), :shard * 2 AS twice FROM cars'),
  "shard  count  twice\n" . join(q{}, map { "    $_  1      @{[ 2 * $_ ]}\n" } 0 .. 3), 'prints each row with its shard';
is_deeply $fleet->json('exec', '--shards', '1,3-3', qw(--node two -c), qq{SELECT NULL AS a, '' AS b, E'x\\n|"' AS a; SELECT 1 WHERE false; \\echo hi}),
  { rows => [ map { { shard => 3, node => 'two', values => $_ } } { a => undef, b => q{}, a_ => qq{x\n|"} }, { output => 'hi' } ], failed => [] },
  '... or as JSON, for the chosen shards';
$fleet->ends([ qw(exec --file), $fleet->file('chores.sql', <<~'SQL' =~ s/\n/\r\n/gr) ], 0, qr//, 'runs what no transaction can');
    CREATE INDEX CONCURRENTLY ON cars (owner);
    VACUUM cars;
    DO $$ BEGIN UPDATE cars SET colour = 'red'; COMMIT; END $$;
    SQL
is $two->sql(q{SELECT count(*) FROM pg_indexes WHERE indexname = 'cars_owner_idx'}), 2, '... in every shard';
$fleet->ends([ qw(exec -c), 'SELECT 6 / (:shard % 2) AS n' ], 1, qr/1  6\n.*3  6\n.*shards 0, 2: .*division by zero.*--shards 0,2/s,
    'goes on after a failure, and names those shards');
$fleet->ends([ qw(exec -c), 'SELECT 1 a, 2 b FROM generate_series(1, 2) \g (expanded=on)' ], 1, qr/changed psql's format/, 'another format');
$fleet->ends([ qw(exec -c), 'BEGIN; DELETE FROM cars' ], 1, qr/left its transaction open/, 'a forgotten COMMIT is no success');
$fleet->ends([ 'exec', @{ $_->[0] } ], @{$_}[ 1, 2 ], "refused: exec @{$_->[0]}")
  for [ [], 2, qr/either -c or --file/ ], [ [qw(-c SELECT --shards 3-1)], 2, qr/not a list of shards/ ],
  [ [ '-c', 'SELECT; \x on' ], 3, qr/cannot take/ ], [ [qw(-c SELECT --shards 9)], 3, qr/not in the map/ ];

$run = $fleet->start_until(one => 'ALTER INDEX', qw(exec -c), 'ALTER INDEX cars_pkey SET (fillfactor = 90); SELECT count(*) FROM cars');
$fleet->ends([qw(move 0 two --lock-timeout 0.1)], 5, qr/another idgenctl/, 'its shard cannot move');
$fleet->ends([qw(move 1 two)], 0, qr/moved/, '... but the next can');
$fleet->open_gate($run);
like join(': ', $fleet->finish($run)), qr/\A0: shard  count\n(?: +\d  1\n){4}\z/, '... and exec follows it';

$fleet->ctl(qw(exec --shards 2 -c), 'DROP INDEX cars_owner_idx; ALTER TABLE keys ADD extra text');
$fleet->ends(['check'], 0, qr/unlike the others, shard 2: column keys.extra text; no index cars_owner_idx/, 'check finds a shard that differs');
$fleet->ctl(qw(exec --shards 2 -c), 'CREATE INDEX ON cars (owner); ALTER TABLE keys DROP extra');

note 'router --by key';
sub visited {
    my ($sql) = @_;
    return join q{ }, $one->sql($sql) =~ /Foreign Scan on \w+_shard_000(\d)/g;
}
$fleet->ends([qw(router cars --key owner --by key)], 0, qr/routing "cars" by "owner" to 4 shards/, 'makes one table');
is visited("EXPLAIN SELECT * FROM cars WHERE $_"), 2, "one shard for $_" for 'owner = 6', '6::bigint = owner', 'owner = 6::smallint';
is visited('SET plan_cache_mode = force_generic_plan; PREPARE p (int) AS SELECT * FROM cars WHERE owner = $1; EXPLAIN EXECUTE p (7)'),
  3, '... and for a parameter';
is $one->sql(<<~'SQL'), "1\n1|blue\n1\n4", 'INSERT, UPDATE, DELETE and SELECT';
    INSERT INTO cars (owner) VALUES (5) RETURNING id_shard(id);
    UPDATE cars SET colour = CASE WHEN random() < 2 THEN 'blue' END WHERE owner = 5 RETURNING id_shard(id), colour;
    DELETE FROM cars WHERE owner = 5 RETURNING id_shard(id);
    SELECT count(*) FROM cars;
    SQL
$fleet->ends([qw(router cars --key colour --by key)], 3, qr/in another way, by "owner"/, 'another key would miss rows');
like $one->error('UPDATE cars SET owner = 2 WHERE owner = 1'), qr/23514/, 'a row cannot be stranded';
like $one->error('SELECT FROM cars WHERE owner = -1'), qr/22023: .*key -1/, 'nor a negative key be missed';
for my $case ([ u => q{'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid} ], [ t => q{'Zoë'} ], [ n => '-7', '--hash' ]) {
    my ($key, $value, @options) = @{$case};
    $fleet->ctl(qw(router keys --by key --key), $key, @options);
    is visited("INSERT INTO keys ($key) VALUES ($value); EXPLAIN SELECT * FROM keys WHERE $key = $value"),
      $one->sql("SELECT shard_for_text(($value)::text, 4)"), "the published rule places $value";
    is $fleet->findings . $one->sql("DELETE FROM keys WHERE $key = $value RETURNING 1; DROP TABLE keys"), 1, '... where it is found';
}

note 'hold';
my @inside = ('idgenctl', '-d', $fleet->conninfo('one'), qw(--lock-timeout 0.1));
$fleet->ends([ qw(hold --), @inside, @{$_} ], 1, qr/another idgenctl.*exited with 5/s, "keeps out $_->[0]")
  for [qw(move 0 two)], [ qw(migrate --file), $shared ];
is $fleet->ctl(qw(hold -- printf %s| -n), '[a,b]', '--', 'status', q{}), '-n|[a,b]|--|status||', 'passes its arguments on as they are';
$fleet->ends([qw(hold -- no-such-program)], 1, qr/could not run "no-such-program"/, 'a missing program');
$fleet->ends([ qw(hold -- psql -X), $fleet->conninfo('two'), '-c', q{SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE application_name = 'idgenctl'} ],
    1, qr/the hold was lost/, 'a backup is no good without it');

note "The manual's backup and restore";
my $new = Idgen::Fleet->new(one => Idgen::Node->create('new1', bare => 1), two => Idgen::Node->create('new2', bare => 1));
my %host = (db1 => $one, db2 => $two, new1 => $new->node('one'), new2 => $new->node('two'));
my $steps = join q{}, slurp_file('docs/backups.md') =~ /^```sh\n(.*?)^```$/msg;
$steps =~ s/host=(\w+) dbname=app/'host=' . $host{$1}->host . ' port=' . $host{$1}->port . ' dbname=postgres'/ge;
ok IPC::Run::run([ qw(bash -e -c), "cd $fleet->{files}\n$steps" ], '>&', \my $output), 'run as typed';
note $output;
my $rows = $one->sql('TABLE cars ORDER BY id');
$_->stop for $one, $two;
is $new->node('one')->sql('TABLE cars ORDER BY id'), $rows, 'the new fleet has every row';
is $new->node('one')->sql('INSERT INTO cars (owner) VALUES (3) RETURNING id_shard(id)'), 3, '... takes more';
$new->ends([qw(move 3 one)], 0, qr/moved/, '... and can move a shard');

done_testing;
