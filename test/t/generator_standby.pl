# Standbys: they decode, they do not issue, and once promoted they go on from the primary's ids.
use strict;
use warnings;

use Idgen::Node;
use Idgen::Sources qw(set_up_sources draw_sql draw continues_after);
use Test::More;

my $primary = Idgen::Node->create('primary', clock => '+0', init => [ allows_streaming => 1 ]);
set_up_sources($primary);
my $standby = $primary->create_standby('standby', clock => '-1h');

my $id = $primary->sql('SELECT next_shard_id(5)');
$primary->wait_for_catchup($standby);

for my $call ('next_shard_id(5)', 'next_shard_ids(5, 2)', 'idgen_advance_to(now())',
    'idgen_reset_horizon(now())')
{
    my ($name) = $call =~ /^(\w+)/;
    like $standby->error("SELECT $call"),
      qr/25006: cannot execute $name\(\) .*(?:recovery|standby)/s, "a standby refuses $name";
}
my $decode = "SELECT * FROM id_parts($id)";
is $standby->sql($decode), $primary->sql($decode), 'it decodes';

# This session lives through the promotion, and must keep nothing of what it sees here.
my $early = $standby->session;
is $early->query_safe("SELECT idgen_horizon() >= id_time($id), count(*) FROM idgen_status"), 't|0',
  'it has the horizon, and no status';

$primary->set_clock('+1h');
my $seen = draw($primary);
$primary->wait_for_catchup($standby);
$standby->command_ok([ 'pg_dump', '--file', my $dump = $standby->basedir . '/dump', 'postgres' ],
    'it can be dumped');

# The last row's id was reserved by another transaction, which never commits.
$primary->set_clock('+2h');
my $open = $primary->session;
$open->query_safe('BEGIN; ' . draw_sql());
my $latest = draw($primary);
$id = $primary->sql('CREATE TABLE last_row AS SELECT next_shard_id(5); TABLE last_row');
$primary->wait_for_catchup($standby);
$primary->stop('immediate');
$open->quit;

$standby->promote;
cmp_ok $early->query_safe('SELECT next_shard_id(5)'), '>', $id,
  'promoted with a slower clock, it goes on in a session from before';
continues_after($standby, $latest, 'and in a new one');
$early->quit;

my $restored = Idgen::Node->create('restored', clock => '-1h', bare => 1);
$restored->sql("\\i $dump");
continues_after($restored, $seen, 'the dump from the standby carries the horizon');

done_testing;
