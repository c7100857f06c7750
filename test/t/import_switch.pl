# At any moment of an import only one side takes writes, and nothing is missing after the switch.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my %server = (conf => 'max_prepared_transactions = 1', init => [ allows_streaming => 1, extra => [ '--encoding=UTF8', '--locale=C' ] ]);
my $fleet  = Idgen::Fleet->new(one => \%server, two => \%server);
my ($one, $two) = map { $fleet->node($_) } qw(one two);
$one->sql('CREATE DATABASE old');
sub old { my ($sql) = @_; return $one->error($sql, db => 'old') }

is old(<<~'SQL'), q{}, 'the source has a partition, and a child that is a parent too';
    CREATE TABLE people (id int, country text, PRIMARY KEY (id)) PARTITION BY RANGE (id);
    CREATE TABLE users PARTITION OF people FOR VALUES FROM (0) TO (100000);
    CREATE TABLE things (id int, user_id int);
    CREATE TABLE orders (PRIMARY KEY (id)) INHERITS (things);
    CREATE TABLE events (user_id int, kind text) PARTITION BY LIST (kind);
    CREATE TABLE events_a PARTITION OF events FOR VALUES IN ('a');
    INSERT INTO users SELECT n, 'fr' FROM generate_series(1, 2000) n;
    INSERT INTO orders SELECT n, n FROM generate_series(1, 100) n;
    SQL
$fleet->add($_) for qw(one two);
$fleet->ctl(qw(migrate --per-node --file), $fleet->file('shared.sql', q{CREATE TABLE countries (code text PRIMARY KEY); INSERT INTO countries VALUES ('fr')}));
$fleet->ctl(qw(init --shards 2 --file), $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE users (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), country text REFERENCES countries);
    CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), user_id bigint REFERENCES users);
    CREATE TABLE events (user_id bigint, kind text) PARTITION BY LIST (kind);
    CREATE TABLE events_a PARTITION OF events FOR VALUES IN ('a');
    SQL
my @from   = ('import', '--from', $one->connstr('old'));
my @import = (@from, qw(--table users:id orders:user_id events:user_id));
my @finish = (@import, qw(--finish --lock-timeout 60));
my $id     = $one->sql(q{SELECT min(n) FROM generate_series(5000, 5100) n WHERE shard_for_text(n::text, 2) = 0});

note 'The shards before --finish';
$fleet->ctl(@import);
$fleet->ctl(qw(router users));
like $one->error($_), qr/55000.*until its import is finished/s, "refused: $_"
  for q{INSERT INTO users (country) VALUES ('fr')}, 'DELETE FROM users', 'TRUNCATE shard_0000.orders',
  "INSERT INTO shard_0000.events_a VALUES ($id, 'a')", 'SET session_replication_role = replica; UPDATE shard_0000.orders SET id = id';
$fleet->ctl(qw(move 0 two));
like $two->error('DELETE FROM shard_0000.orders'), qr/55000/, '... also once the shard has moved';
$fleet->ctl(qw(move 0 one --offline));
$one->sql(q{CREATE TABLE shard_0000.events_z PARTITION OF shard_0000.events FOR VALUES IN ('z'); CREATE TABLE shard_0000.heir () INHERITS (shard_0000.orders)});
like $one->error("INSERT INTO shard_0000.$_"), qr/55000.*until its import is finished/s, "... and in a table that is newer than the embargo: $_"
  for "events_z VALUES ($id, 'z')", "heir VALUES (1, $id)";
old(qq{CREATE TABLE events_z PARTITION OF events FOR VALUES IN ('z'); INSERT INTO events VALUES ($id, 'z')});
$one->sql('DROP TABLE shard_0000.heir');
$fleet->ctl(@{$_}) for [ @import, '--dry-run' ], \@import, [qw(move 0 two)], [qw(move 0 one)];
is $one->sql('SELECT count(*) FROM shard_0000.events_z'), 1, 'the next run fills a new partition, which can then move';

$one->sql(<<~'SQL', db => 'old');
    CREATE FUNCTION gate() RETURNS event_trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1) WHERE current_query() ~ ''seal_.*RAISE''; END';
    CREATE EVENT TRIGGER gate ON ddl_command_start EXECUTE FUNCTION gate();
    SQL
my $keeper = $one->session(db => 'old');

# Runs --finish, and has these changes made just before the source is sealed.
sub finish_after {
    my ($changes, @options) = @_;
    $keeper->query_safe('SELECT pg_advisory_lock(1)');
    my $run = $fleet->start(@import, '--finish', @options);
    $one->wait_until(q{SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted});
    $changes->();
    $keeper->query_safe('SELECT pg_advisory_unlock(1)');
    return join ': ', $fleet->finish($run);
}

note 'Foreign keys in the last batch';
for my $case (
    [ q{UPDATE users SET country = 'de' WHERE id = 7}, q{UPDATE users SET country = 'fr' WHERE id = 7}, 'users_country_fkey' ],
    [ 'DELETE FROM users WHERE id = 7', q{INSERT INTO users VALUES (7, 'fr')}, 'orders_user_id_fkey' ],
  )
{
    my ($change, $repair, $key) = @{$case};
    like finish_after(sub { $keeper->query_safe($change) }), qr/\A1: (?!.*ready).*break foreign key "$key"/s, "$change: it does not finish";
    is old($repair) . $fleet->findings, 'unfinished-import', '... and the source takes writes again';
}
$fleet->ctl(@import);
is old(q{CREATE TABLE events_b (LIKE events); ALTER TABLE events ATTACH PARTITION events_b FOR VALUES IN ('b')}), q{},
  '... and, after the next run, new partitions';

note 'A child that is made, and filled, by a transaction that spans the pause';
my $parent = $one->session(db => 'old');
like finish_after(sub { $parent->query_safe('BEGIN; CREATE TABLE hidden () INHERITS (orders); INSERT INTO hidden VALUES (500, 1)') }),
  qr/\A5: (?!.*ready).*could not finish/s, 'the import does not finish without it';
$parent->quit;

note 'A transaction that was prepared before a crash';
$keeper->quit;
old(q{BEGIN; UPDATE users SET country = NULL WHERE id = 9; PREPARE TRANSACTION 'survivor'});
$one->restart('immediate');
$keeper = $one->session(db => 'old');
$fleet->ends([ @import, qw(--finish --lock-timeout 0.2) ], 5, qr/(?<!equal\n)idgenctl: .*a prepared transaction/,
    'the rows are not compared until it has ended, since the log has lost it');
old(q{COMMIT PREPARED 'survivor'; ALTER TABLE events DETACH PARTITION events_b});

note 'A standby that lags';
my $standby = $two->create_standby('standby');
$two->wait_for_catchup($standby);
my $receiver = $standby->sql('SELECT pid FROM pg_stat_wal_receiver');
my $late     = q{INSERT INTO users SELECT n, 'fr' FROM generate_series(2001, 2100) n};
my $outcome  = finish_after(sub { kill 'STOP', $receiver; $keeper->query_safe($late) }, qw(--lock-timeout 2));
my ($dry_code) = $fleet->run(@import, qw(--finish --dry-run --lock-timeout 0.2));
kill 'CONT', $receiver;
like $outcome, qr/\A5: (?!.*ready).*gave up waiting for standby "standby"/s, 'the import does not finish without it';
is $dry_code, 5, '... as a dry run tells';
is old('DELETE FROM users WHERE id = 2100'), q{}, '... and the source takes writes again';

my $spare = $one->create_standby('spare');
$one->wait_for_catchup($spare);
$receiver = $spare->sql('SELECT pid FROM pg_stat_wal_receiver');
kill 'STOP', $receiver;
old('UPDATE users SET country = NULL WHERE id = 10');
$fleet->ends([ @import, qw(--finish --lock-timeout 0.5) ], 5, qr/the source: gave up waiting for standby "spare"/, "nor without the source's");
kill 'CONT', $receiver;
$one->sql('CREATE ROLE plain LOGIN; GRANT ALL ON DATABASE old TO plain');
old(join q{;}, 'GRANT SELECT ON ALL TABLES IN SCHEMA idgen_imported TO plain', map { "ALTER TABLE $_ OWNER TO plain" } qw(users orders events events_a events_z));
$fleet->ends([ map { s/(dbname='old')/$1 user=plain/r } @import, qw(--finish --dry-run --lock-timeout 0.2) ], 5, qr/"spare", which only pg_monitor/,
    'nor if the owner cannot tell how far that is');
$spare->stop;

note 'Killed between two nodes';
$two->sql(<<~'SQL');
    CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('release')); RETURN NULL; END $$;
    CREATE TRIGGER gate AFTER DELETE ON idgen_imports EXECUTE FUNCTION gate();
    ALTER TABLE idgen_imports ENABLE ALWAYS TRIGGER gate;
    SQL
my $run = $fleet->start_until(two => 'release', @finish);
$fleet->kill_run($run);
$fleet->open_gate($run);
$standby->promote;
is $one->sql('SELECT count(*) FROM shard_0000.users') + $standby->sql('SELECT count(*) FROM shard_0001.users'), 2099,
  'by the first release, the standby has every row';
$standby->stop;
is $one->error("INSERT INTO shard_0000.users VALUES ($id)"), q{}, 'the first node takes writes';
$fleet->ends([ @from, '--abort' ], 3, qr/some nodes have finished/, 'so the import cannot be undone');
$fleet->ends(\@finish, 0, qr/\Qthe import is finished/, '... only finished');
is $one->sql('SELECT count(*) FROM users'), 2100, '... which keeps the new row';
is $one->error(q{DELETE FROM users WHERE id > 2000}), q{}, 'both nodes take writes';
is $_->sql(q{SELECT to_regnamespace('idgen_embargo')}), q{}, '... and nothing of the embargo is left' for $one, $two;

note 'The source after --finish';
old(q{CREATE TABLE new_orders () INHERITS (orders); CREATE TABLE events_c PARTITION OF events FOR VALUES IN ('c')});
my @writes = (
    q{INSERT INTO people VALUES (9000, 'fr')}, 'UPDATE people SET country = NULL', 'DELETE FROM things', 'TRUNCATE things',
    'INSERT INTO new_orders VALUES (9000, 1)', q{SET session_replication_role = replica; INSERT INTO events_c VALUES (1, 'c')},
);
like old($_), qr/55000.*has been imported/s, "refused: $_" for @writes;
like old('CREATE TABLE more (id int NOT NULL, user_id int); ALTER TABLE more INHERIT orders'), qr/idgen_seal/, '... and a table that would become a child';
is old(q{INSERT INTO events_b VALUES (1, 'b')}), q{}, 'a partition that was detached in time is not sealed';
$one->sql('CREATE DATABASE restored');
is $one->error($one->dump_text('old'), db => 'restored'), q{}, 'its dump can be restored';
is old(join q{;}, 'SET client_min_messages = warning; DROP SCHEMA idgen_imported CASCADE', @writes), q{}, 'dropping the seal lets them all in';
$keeper->quit;

done_testing;
