# The shipped queries, scraped with sql_exporter, and the shipped alerts, judged by promtool.
use strict;
use warnings;

use Cwd        ();
use HTTP::Tiny ();
use Idgen::Fleet;
use IPC::Run   ();
use List::Util qw(uniq);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(sleep);

my ($programs, $folder) = qw(build/in/prometheus docs/examples/monitoring);
my $fleet = Idgen::Fleet->new(one => {}, two => {});
$fleet->add($_) for qw(one two);
$fleet->ctl('init', '--shards', 4, '--file', $fleet->file('schema.sql', 'CREATE TABLE t (n int PRIMARY KEY);'));
$fleet->install_gates;

# The lines of one scrape, as a role that may only monitor.
sub scrape {
    my ($name) = @_;
    my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
    my $node    = $fleet->node($name);
    my $url     = 'postgres:///postgres?user=watcher&sslmode=disable&host=' . $node->host . '&port=' . $node->port;
    my $config  = $fleet->file('queries.yaml', slurp_file("$folder/queries.yaml") =~ s{postgres://[^']*}{$url}r);
    my $exporter = IPC::Run::start(
        [ qw(timeout 100), "$programs/prometheus-sql-exporter", "-web.listen-address=$address", "-config.file=$config" ],
        '>&', "build/out/log/exporter_$name.log");
    my $queries = () = slurp_file($config) =~ /query:/g;
    my ($metrics, @failed) = (q{});
    for (my $deadline = time + 60; @failed < $queries && time < $deadline; sleep 0.1) {
        $metrics = HTTP::Tiny->new(no_proxy => ['127.0.0.1'])->get("http://$address/metrics")->{content};
        @failed  = $metrics =~ /^sql_exporter_last_scrape_failed.* (\d)$/mg;
    }
    $exporter->kill_kill;
    is "@failed", join(q{ }, (0) x $queries), "$name is scraped with no error";
    return map { s/\{/{instance="$name",job="app",/r } grep { /^sql_idgen/ } split /\n/, $metrics;
}

# The alerts that fire if those values stay for two hours.
sub firing {
    my @lines  = @_;
    my $series = join q{}, map { /(.*) (\S+)$/ && "      - {series: '$1', values: '" . sprintf('%f', $2) . "+0x120'}\n" } grep { !/NaN$/ } @lines;
    my $test   = $fleet->file('test.yaml', <<~"YAML");
        rule_files: [@{[ Cwd::getcwd() ]}/$folder/alerts.yaml]
        tests:
          - interval: 1m
            input_series:
        $series    promql_expr_test:
              - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2h, exp_samples: []}
        YAML
    my $passed = IPC::Run::run([ "$programs/promtool", qw(test rules), $test ], '>&', \my $output);
    note $output;
    return $passed ? 'none' : join q{ }, uniq sort $output =~ /alertname="(\w+)"/g;
}

$fleet->node($_)->sql('CREATE ROLE watcher LOGIN IN ROLE pg_monitor, pg_read_all_data') for qw(one two);
my $one = $fleet->node('one');
$one->sql(q{SELECT next_shard_id(0), idgen_create_counter('orders'), idgen_create_worker_pool('web', 9, 9)});
is firing(map { scrape($_) } qw(one two)), 'none', 'a healthy fleet raises no alert';

my $run = $fleet->start_until(two => 'UPDATE idgen_shards', qw(move 0 two));
$fleet->kill_run($run);
$fleet->node('two')->wait_until('SELECT count(*) = 0 FROM pg_locks WHERE NOT granted');
$fleet->open_gate($run);
$one->sql(<<~'SQL');
    \i test/t/convert_keys.sql
    SELECT idgen_claim_worker('web', '1 h');
    SELECT idgen_advance_to(now() + '10 min', true);
    SQL
my @lines = map { scrape($_) } qw(one two);
is firing(@lines), 'IdgenClockBehind IdgenKeyRunsOut IdgenMapsDiffer IdgenMoveStuck IdgenWorkersScarce', 'a sick one does';
my %scraped = map { /^(\w+)\{.*(col="\w+")/ ? ($1 => 1, "$1\{$2}" => 1) : () } @lines;
is join(q{ }, grep { !$scraped{$_} } slurp_file("$folder/alerts.yaml") =~ /\b(sql_idgen\w*(?:\{.*?})?)/g), q{},
  'every metric of an alert is there';

my %exported = map { /^sql_idgen_key.*key="((?!shard_).*?)",sql_job.* (\S+)$/ ? ($1 =~ tr/\\//dr => $2) : () } @lines;
is_deeply \%exported,
  { map { $_->{key} => $_->{percent_used} } grep { $_->{key} !~ /wide|shared_b/ } @{ $fleet->json('keys')->{keys} } },
  'each key that can run out has the same figure as in idgenctl keys';
$one->sql('REVOKE pg_read_all_data FROM watcher');
like firing(scrape('one')), qr/IdgenKeyUnreadable/, 'a role that cannot read them is noticed';

done_testing;
