# idgenctl convert under load, beside a plain ALTER TABLE of the same tables without any, and what
# the trigger for lastval() costs.
#
# Two bystanders use a table that is not converted. What delays the one that writes is the disk, and
# what delays the one that reads is the processor. Only the rest of a client's delay is due to locks.
use strict;
use warnings;

use Idgen::Bench      qw(bench_node figure finish_load run_measured scaled start_load);
use Idgen::Conversion qw(ledger_balances ledger_scripts make_ledger);
use Idgen::Fleet;
use List::Util qw(min);
use Test::More;
use Time::HiRes qw(time);

my $node  = bench_node('main', conf => "autovacuum = on\nlog_lock_waits = off");
my $fleet = Idgen::Fleet->new(main => $node);

my $heaps = q{SELECT pg_table_size('accounts') + pg_table_size('entries')};

$node->sql('CREATE TABLE bystander (n integer)');
my %bystander = (writes => 'INSERT INTO bystander VALUES (1)', reads => 'SELECT FROM bystander LIMIT 1');

sub start_bystanders {
    return { map { $_ => start_load($node->connstr('postgres'), qw(-R 50 -f), $fleet->file($_, $bystander{$_})) } keys %bystander };
}

# Also says which line idgenctl had last printed when the longest transaction began.
sub report_longest {
    my ($title, $clients, $run) = @_;
    figure("$title, longest transaction", $clients->{longest_ms}, 'ms');
    return if !$run;
    my $printed = grep { $_ <= $clients->{longest_at} } @{ $run->{times} };
    return diag '  after: ', ('the start', split /\n/, $run->{output})[$printed];
}

for my $rows (map { scaled($_) } split q{ }, $ENV{BENCH_ROWS} // '2000000 20000000') {
    my @db = $node->create_database('online');
    make_ledger($node, $rows, @db);
    $node->sql('CREATE DATABASE blocking TEMPLATE online; CHECKPOINT');
    my $bystanders = start_bystanders();
    my $started    = time;
    $node->sql(<<~'SQL', db => 'blocking');
        DROP VIEW statements;
        ALTER TABLE accounts ALTER id TYPE bigint;
        ALTER TABLE entries ALTER id TYPE bigint, ALTER account TYPE bigint;
        SQL
    my $blocking = time - $started;
    my $size     = $node->sql($heaps, db => 'blocking');
    report_longest("Converting $rows rows, ALTER TABLE, a bystander that $_", finish_load($bystanders->{$_})) for sort keys %bystander;
    $node->sql('DROP DATABASE blocking; CHECKPOINT');

    my $load = start_load($node->connstr('online'), qw(-c 8 -R 500), ledger_scripts($fleet, $rows));
    $node->wait_until('SELECT count(*) > 0 FROM tally', @db);
    $fleet->enter($node->connstr('online'));
    $bystanders = start_bystanders();
    my $run    = run_measured($fleet, qw(convert --shard 5 accounts.id entries.id));
    my $online = $run->{seconds};
    $node->wait_until('SELECT count(*) > 500 FROM accounts WHERE id > 2147483647', @db);
    my $clients = finish_load($load);
    report_longest("Converting $rows rows, online, a bystander that $_", finish_load($bystanders->{$_}), $run) for sort keys %bystander;
    report_longest("Converting $rows rows, online", $clients, $run);

    is $clients->{errors}, q{}, 'no client saw an error';
    ok ledger_balances($node, $rows, @db), 'and nothing was lost';
    figure("Converting $rows rows, ALTER TABLE",           $blocking,                             's');
    figure("Converting $rows rows, online",                $online,                               's');
    figure("Converting $rows rows, online / ALTER TABLE",  $online / $blocking,                   'x');
    figure("Converting $rows rows, the swap, to its commit",1000 * ($run->{output} =~ /locked for ([\d.]+)/)[0], 'ms');
    figure("Converting $rows rows, idgenctl's memory",     $run->{kilobytes} / 1024,              'MB');
    figure("Converting $rows rows, size / ALTER TABLE's", $node->sql($heaps, @db) / $size, 'x');
    $node->sql('DROP DATABASE online');
}

$node->sql(<<~'SQL');
    CREATE TABLE with_trigger (id bigserial);
    CREATE TABLE without_trigger (id bigserial);
    SELECT FROM idgen_convert_columns('{with_trigger}', '{id}', 1);
    SELECT FROM idgen_convert_columns('{without_trigger}', '{id}', 2, keep_lastval => false);
    SQL
my $rows = scaled(200_000);
for my $case ([ 'in one statement', "INSERT INTO %s SELECT FROM generate_series(1, $rows)" ],
    [ 'one a statement', "DO 'BEGIN FOR i IN 1 .. $rows LOOP INSERT INTO %s DEFAULT VALUES; END LOOP; END'" ])
{
    my %times;
    for my $table ((qw(with_trigger without_trigger)) x 5) {
        my $started = time;
        $node->sql(sprintf $case->[1], $table);
        push @{ $times{$table} }, time - $started;
    }
    figure("The trigger for lastval(), for each row, $case->[0]",
        1e6 * (min(@{ $times{with_trigger} }) - min(@{ $times{without_trigger} })) / $rows, 'us');
}

done_testing;
