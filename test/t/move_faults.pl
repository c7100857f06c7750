# Moves under load, on three servers whose clocks differ, with the mover, the source or the target
# killed at each step.
use strict;
use warnings;

use Carp qw(croak);
use Idgen::Fleet;
use IPC::Run   ();
use List::Util qw(uniq);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes ();

my @conf  = (conf => q{log_line_prefix = '%m [%p] %a %e '});
my $fleet = Idgen::Fleet->new(east => { @conf, skew => '+15' }, west => { @conf, skew => '-15' }, router => {@conf});
my @names = qw(east west router);
$fleet->enter($fleet->conninfo('router'));
$fleet->add($_) for reverse @names;
$fleet->ctl('init', '--shards', 3, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE tally (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), key int, n int, deleted int);
    CREATE TABLE events (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), key int, n int);
    CREATE INDEX ON events (n);
    INSERT INTO tally (key, n, deleted) VALUES (:shard, 0, 0);
    SQL
$fleet->ctl('router', $_, '--key', 'key') for qw(tally events);
$fleet->install_gates;

# One write to shard 0: count it, insert a row with that count, and now and then delete an old row.
# The tally's row lock puts writes in order, so two writers would repeat a count. It returns
# "count,id,deleted id", or "no" after an error on which the manual says to retry.
my ($retry_table) = slurp_file('docs/moving.md') =~ /Retry on these SQLSTATEs.*?\n\n(.*?)\n\n/s;
my %is_retried = map { $_ => 1 } $retry_table =~ /`(\w{5})`/g;
my $retry      = join ' OR ', map { "SQLSTATE '$_'" } keys %is_retried;
my $tally = $fleet->node('router')->sql('SELECT id FROM tally WHERE key = 0');
for my $name (@names) {
    my ($path, $in) = $name eq 'router' ? qw(public events_in) : qw(shard_0000 events);
    $fleet->node($name)->sql(<<~"SQL");
        CREATE FUNCTION write() RETURNS text LANGUAGE plpgsql SET search_path = $path AS \$\$
        DECLARE turn int; made bigint; gone bigint;
        BEGIN
            UPDATE tally SET n = n + 1, deleted = deleted + (n % 3 = 2)::int WHERE id = $tally
                RETURNING n INTO STRICT turn;
            INSERT INTO $in (key, n) VALUES (0, turn) RETURNING id INTO made;
            IF turn % 3 = 0 THEN
                DELETE FROM events WHERE tableoid::regclass::text !~ '[12]\$' AND n = turn / 3 * 2 - 1
                    RETURNING id INTO gone;
            END IF;
            RETURN format('%s,%s,%s', turn, made, gone);
        EXCEPTION
            WHEN $retry THEN RETURN 'no';
            WHEN OTHERS THEN RETURN 'error-' || SQLSTATE;
        END \$\$;
        SQL
}

# One psql a server. Each notes its results in a file once they are committed.
my (%log, %load);
$log{$_} = $fleet->file("$_.log", q{}) for @names;
my $script = $fleet->file('load.sql', "SELECT write() \\watch 0.05\n");

sub start_load {
    my ($name) = @_;
    return $load{$name} = IPC::Run::start(
        [ qw(psql --no-psqlrc --no-align --tuples-only), $fleet->conninfo($name) . ' application_name=writer' ],
        '<', $script, '>>', $log{$name}, '2>', '/dev/null');
}

sub acknowledged { my ($name) = @_; return grep { /,/ } split /\n/, slurp_file($log{$name}) }

# Waits until a server's psql, which a crash may have ended, has got another write through.
sub await_write {
    my ($name) = @_;
    my $count = acknowledged($name);
    my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
    while (acknowledged($name) == $count) {
        croak "no write gets through on $name" if time > $deadline;
        $load{$name}->reap_nb;
        start_load($name) unless $load{$name}->_running_kids;
        Time::HiRes::sleep(0.01);
    }
    return;
}

start_load($_) for @names;
END { local $? = $?; $_->kill_kill for values %load }

my %role = (source => 'east', target => 'west', router => 'router');
sub move { return ('move', 0, $role{target}, qw(--lock-timeout 30 --stall-timeout 300)) }
sub node { my ($role) = @_; return $fleet->node($role{$role}) }

sub takes_writes {
    my ($role) = @_;
    my $error = node($role)->error('UPDATE shard_0000.tally SET n = n') or return 1;
    croak $error unless $error =~ /ERROR:  (\w{5})/ && $is_retried{$1};
    return 0;
}

sub writers { return join q{ }, grep { takes_writes($_) } qw(source target) }

sub finish_move {
    my ($name) = @_;
    $fleet->ends([ move() ], 0, qr/moved from|already on/, "$name: a second run finishes");
    is writers() . $fleet->findings('--max-skew', 60), 'target', "$name: the target alone writes, and all is well";
    await_write($_) for $role{target}, 'router';
    @role{qw(source target)} = @role{qw(target source)};
    return;
}

sub abort_move {
    my ($name) = @_;
    $fleet->ends([qw(move --abort 0 --lock-timeout 30)], 0, qr/undid|no move/, "$name: --abort undoes it");
    is writers() . $fleet->findings('--max-skew', 60), 'source', "$name: the source alone writes, and all is well";
    return await_write($role{source});
}

# Where the mover can be stopped: a server and a gate, who may write at that moment, and what --abort
# says after a kill there. Nobody is asked to write while a lock would make them wait.
my %step = (
    'begun'             => [ source => 'INSERT idgen_moves',  'source', 'undoes' ],
    'triggers'          => [ source => 'CREATE TRIGGER',      undef,    'undoes' ],
    'copying'           => [ target => 'CREATE INDEX',        'source', 'undoes' ],
    'giving up'         => [ source => 'UPDATE idgen_shards', undef,    'undoes' ],
    'verified'          => [ source => 'UPDATE idgen_moves',  undef,    'undoes' ],
    'handover'          => [ target => 'UPDATE idgen_shards', undef,    q{} ],
    'offline, pausing'  => [ source => 'UPDATE idgen_shards', 'source', 'undoes' ],
    'offline, copying'  => [ target => 'CREATE INDEX',        q{},      'undoes' ],
    'offline, handover' => [ target => 'UPDATE idgen_shards', undef,    q{} ],
    'offline, routers'  => [ router => 'DROP FOREIGN TABLE',  'target', 'refuses' ],
    'telling'           => [ router => 'UPDATE idgen_shards', 'target', 'refuses' ],
    'hiding'            => [ source => 'ALTER SCHEMA',        undef,    'undoes' ],
    'dropping'          => [ source => 'DROP SCHEMA',         'target', 'refuses' ],
    'nearly done'       => [ target => 'DELETE idgen_moves',  'target', 'refuses' ],
    'done'              => [ source => 'DELETE idgen_moves',  'target', q{} ],
);

sub stop_at {
    my ($name) = @_;
    my ($role, $gate) = @{ $step{$name} };
    return $fleet->start_until($role{$role}, $gate, move(), $name =~ /offline/ ? qw(--offline --skip-rehearsal) : ());
}

await_write($_) for qw(east router);
for my $step (sort keys %step) {
    my (undef, undef, $writer, $abort) = @{ $step{$step} };
    my $name = "mover killed at \"$step\"";
    for my $aborting ($abort eq 'undoes' ? (1, 0) : 0) {
        my $run = stop_at($step);
        is writers(), $writer, "$name: writers" if defined $writer && !$aborting;
        $fleet->kill_run($run);
        $fleet->open_gate($run);
        abort_move($name) if $aborting;
    }
    $fleet->ends([qw(move --abort 0)], 3, qr/already taken/, "$name: too late for --abort") if $abort eq 'refuses';
    finish_move($name);
}

note "The killed mover's restore lives on";
my $run = stop_at('offline, copying');
is node('source')->sql('SELECT count(*) FROM shard_0000.tally'), 1, 'reads go on during the copy';
is node('router')->sql("SELECT key FROM tally WHERE id = $tally"), 0, '... also through the router';
$fleet->kill_run($run);
$fleet->ends([qw(move 0 router)], 3, qr/unfinished/, 'the shard cannot go elsewhere meanwhile');
abort_move('the restore is stuck');
$fleet->open_gate($run);
is node('target')->sql(q{SELECT count(*) FROM pg_stat_activity WHERE application_name ~ 'idgenctl copy'}),
  0, 'it was ended';

# A mover gives the shard back unless the target has taken it. To do that, it waits for a node that it needs.
my %writer = (
    'offline, pausing' => { source => 'source', target => 'source' },
    'copying'          => { source => 'source', target => 'source' },
    'verified'         => { source => 'source', target => 'source' },
    'handover'         => { source => 'target', target => 'source' },
    'dropping'         => { source => 'target', target => 'target' },
);
for my $victim (qw(source target)) {
    for my $step (sort keys %writer) {
        my $name = "$victim killed at \"$step\"";
        $run = stop_at($step);
        node($victim)->stop('immediate');
        $fleet->open_gate($run);
        node($victim)->start;
        is(($fleet->finish($run))[0], 1, "$name: the move fails");
        is writers(), $writer{$step}{$victim}, "$name: who writes then";
        finish_move($name);
    }
}

note 'A router that cannot be told';
$run = stop_at('handover');
node('router')->stop;
$fleet->open_gate($run);
is(($fleet->finish($run))[0], 1, 'the move is left unfinished');
like node('source')->error('TABLE shard_0000.tally'), qr/42P01/, 'but the old copy serves no stale read';
node('router')->start;
finish_move('the router is back');

note 'A target that stays down';
for my $case ([ 'offline, copying', 0, qr/takes writes/ ], [ 'handover', 3, qr/may have taken shard 0 over/ ]) {
    $run = stop_at($case->[0]);
    $fleet->kill_run($run);
    node('target')->stop('immediate');
    $fleet->open_gate($run);
    $fleet->ends([qw(move --abort 0)], @{$case}[ 1, 2 ], "--abort without the target, at \"$case->[0]\"");
    node('target')->start;
    abort_move('the target is back');
}

$_->kill_kill for values %load;
%load = ();

note 'The accounts';
my %stored = map { split /[|]/ } split /\n/, node('source')->sql('SELECT id, n FROM shard_0000.events');
my ($count, $deleted) = split /[|]/, node('source')->sql('SELECT n, deleted FROM shard_0000.tally');
my @writes = sort { $a->[0] <=> $b->[0] } map { [ split /,/ ] } map { acknowledged($_) } @names;
note scalar(@writes) . " writes were acknowledged, of $count";

# write() cannot catch the failure of its commit, but the server logs it.
my @errors = map { (slurp_file($log{$_}) =~ /^error-(.*)/mg, slurp_file($fleet->node($_)->logfile) =~ / writer (\w+) ERROR/g) }
  @names;
is join(q{ }, uniq grep { !$is_retried{$_} } @errors), q{}, 'every error was one that the manual says to retry';
is scalar(uniq map { $_->[0] } @writes), scalar @writes, 'no count was acknowledged twice';
cmp_ok $count, '>=', $writes[-1][0], 'no update was lost';
is_deeply [ sort { $a <=> $b } values %stored ], [ grep { $_ % 2 == 0 || $_ > 2 * $deleted } 1 .. $count ],
  'the rows are exactly those inserted and not deleted';
is_deeply [ grep { $_->[0] % 2 == 0 && ($stored{ $_->[1] } // 0) != $_->[0] } @writes ], [],
  'acknowledged rows are there under their ids';
is_deeply [ grep { $_->[2] && $stored{ $_->[2] } } @writes ], [], 'acknowledged deletes hold';
is_deeply [ grep { $writes[$_][1] <= $writes[ $_ - 1 ][1] } 1 .. $#writes ], [],
  'every id is greater than the one before';

done_testing;
