# A shard with more tables than one transaction can lock, at the lock settings that are the
# default before PostgreSQL 19.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

# Each command here makes or drops thousands of files.
local $PostgreSQL::Test::Utils::timeout_default = 4 * $PostgreSQL::Test::Utils::timeout_default;

my $fleet = Idgen::Fleet->new(map { $_ => { conf => "max_locks_per_transaction = 64\nmax_connections = 100" } } qw(one two));
my ($one, $two) = map { $fleet->node($_) } qw(one two);
$fleet->add($_) for qw(one two);
$fleet->ctl('init', '--shards', 2, '--file', $fleet->file('schema.sql', 'CREATE TABLE hub (id bigint PRIMARY KEY);'));
$one->sql(<<~'SQL');
    SELECT format('CREATE TABLE shard_0000.t%s (id bigint PRIMARY KEY DEFAULT next_shard_id(0), v text)', n)
    FROM generate_series(1, 1500) n \gexec
    INSERT INTO shard_0000.t1500 (v) VALUES ('last');
    SQL
$fleet->install_gates;

my @move   = qw(move 0 two --lock-timeout 60);
my $copies = q{SELECT string_agg(nspname, ' ' ORDER BY nspname) FROM pg_namespace WHERE nspname ~ '^shard_0000'};
my $before = $fleet->snapshot;

my $run = $fleet->start_until('two', 'CREATE STATISTICS', @move, '--skip-rehearsal');
is $two->sql($copies), 'shard_0000_moving shard_0000_partial', 'the restore commits in steps, under another name';
$fleet->kill_run($run);
$fleet->open_gate($run);
$fleet->ends([qw(move --abort 0 --lock-timeout 60)], 0, qr/undid/, '--abort drops that');
is $fleet->snapshot, $before, '... and all is as it was';

$two->sql('CREATE SCHEMA shard_0000_partial');
is $fleet->findings, 'partial-copy', 'check finds what a killed rehearsal leaves';
$fleet->ends(\@move, 0, qr/the rehearsal took.*moved/s, 'the shard moves');
is $two->sql("$copies; SELECT v FROM shard_0000.t1500"), "shard_0000\nlast", 'the target has it';
is $one->sql($copies), q{}, 'the old copy is gone';
$fleet->ends([ 'migrate', '--file', $fleet->file('more.sql', 'ALTER TABLE hub ADD n int;') ], 0, qr/applied/, 'migrate works');
is $fleet->findings, q{}, 'all is well';

done_testing;
