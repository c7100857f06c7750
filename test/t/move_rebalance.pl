# rebalance by size and with several jobs, under a router's clients, and a move's progress.
use strict;
use warnings;

use Idgen::Bench qw(finish_load start_load);
use Idgen::Fleet;
use IPC::Run ();
use Test::More;

my $fleet = Idgen::Fleet->new(one => {}, two => {});
my ($one, $two) = map { $fleet->node($_) } qw(one two);
$fleet->add($_) for qw(one two);
$fleet->ctl('init', '--shards', 8, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE t (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), key int NOT NULL);
    INSERT INTO t (key) SELECT :shard FROM generate_series(1, CASE WHEN :shard < 2 THEN 30000 ELSE 0 END);
    SQL
$fleet->ctl(qw(router t --key key));
$fleet->install_gates;

sub planned { my @options = @_; return join q{ }, map { "$_->{shard}>$_->{to}" } @{ $fleet->json('plan', @options)->{moves} } }

note '--by size';
is planned(), q{}, 'the counts are even';
like planned(qw(--by size)), qr/^[01]>two$/, 'but one node has both large shards';
$fleet->ends([qw(plan --by rows)], 2, qr/"rows" is not "count" or "size"/, 'there is no other measure');
$fleet->ends([qw(rebalance --by size)], 0, qr/moved.*balanced; the longest pause was/s, 'rebalance moves one');
unlike planned(qw(--by size)), qr/[01]>/, '... and the large ones then stay apart';

note '--jobs';
my @rebalance = qw(rebalance --jobs 3 --lock-timeout 90);
$fleet->ends([qw(rebalance --jobs 0)], 2, qr/--jobs/, 'needs one at least');
my $script = $fleet->file(load => "\\set key random(0, 7)\nINSERT INTO t_in (key) VALUES (:key);");
my $load   = start_load($fleet->conninfo('one'), qw(-c 2 -R 100 -f), $script);
$fleet->add('two', '--weight', 0);
my $run = $fleet->start_until(one => 'CREATE TABLE', @rebalance);
$one->wait_until(q{SELECT count(*) = 3 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted});
is $two->sql('SELECT count(*) FROM idgen_moves'), 3, 'three shards are under way at once';
$run->{harness}->signal('INT');
like join(': ', $fleet->finish($run)), qr/\A1: (?:.*keeps the shard){3}.*interrupted/s, 'Ctrl-C undoes them all';
$fleet->open_gate($run);
is $fleet->findings, q{}, '... and leaves nothing';

$fleet->ends(\@rebalance, 0, qr/(?:moved from "two".*){5}balanced/s, 'a second run empties the node');
my $clients = finish_load($load);
is $clients->{errors}, q{}, 'no client saw an error';
is $one->sql('SELECT count(*) FROM t'), 60_000 + $clients->{count}, 'every row is there';

$fleet->add('two', '--weight', 1);
$two->sql('CREATE SCHEMA shard_0007');
$fleet->ends(\@rebalance, 1, qr/already has a schema shard_0007|two.*shard_0007/, 'one refusal fails the whole');
$two->sql('DROP SCHEMA shard_0007');
is $fleet->findings, q{}, '... and the other moves are complete';

note 'Progress, on a terminal';
my $large = $fleet->json('status')->{shards}[0]{node} eq 'one' ? 'two' : 'one';
IPC::Run::run([ 'idgenctl', '-d', $fleet->conninfo('one'), 'move', 0, $large ], '>', \my $results, '2>pty>', \my $terminal);
like $terminal, qr/shard 0: copying: .*\d+ kB, backlog \d+ (bytes|kB)/, 'has the phase, the bytes and the backlog';

done_testing;
