# A standby that pg_createsubscriber turns into a subscriber, which then lives beside its publisher.
use strict;
use warnings;

use Idgen::Node;
use Idgen::Sources qw(set_up_sources draw continues_after);
use Test::More;

plan skip_all => 'pg_createsubscriber comes with PostgreSQL 17' if Idgen::Node->new('probe')->pg_version < 17;

my $publisher = Idgen::Node->create('publisher', init => [ allows_streaming => 'logical' ]);
set_up_sources($publisher);
$publisher->sql(<<~'SQL');
    SELECT idgen_add_node('one', ''), idgen_create_shards(8), idgen_set_local_node('one');
    SELECT idgen_create_worker_pool('web', 100, 101);
    SQL
draw($publisher);
my $token = $publisher->sql(q{SELECT token FROM idgen_claim_worker('web', '1 h')});

# Nothing looks at idgen in the copy of this one before pg_upgrade has run.
$publisher->sql('CREATE DATABASE unseen TEMPLATE postgres');

my $copy = $publisher->create_standby('copy');
$copy->stop;
$copy->command_ok(
    [   'pg_createsubscriber', '--database=postgres', '--database=unseen',
        '--pgdata'           => $copy->data_dir,
        '--publisher-server' => $publisher->connstr,
        '--socketdir'        => $copy->host,
        '--subscriber-port'  => $copy->port,
        '--subscription'     => 'follower',
        '--subscription'     => 'other',
    ],
    'pg_createsubscriber runs');
$copy->start;

sub hands_out_nothing {
    my ($when, @db) = @_;
    is $copy->sql('SELECT idgen_local_node() IS NULL', @db), 't', "$when, it has no name";
    like $copy->error('SELECT next_shard_id(5)', @db), qr/55000.*has no node name/s, 'issues no id';
    like $copy->error("SELECT $_", @db), qr/55000: .*pg_createsubscriber.*idgen_restored_/s, 'refuses ' . s/\(.*//r
      for q{next_ticket('tickets')}, q{idgen_claim_worker('web', '1 h')}, "idgen_renew_worker('$token', '1 h')",
      q{idgen_set_local_node('one')};
    return;
}
hands_out_nothing('at first');

# More than any promotion skips.
$publisher->sql(q{SELECT idgen_advance_counter('tickets', 1e12::bigint), idgen_advance_to(now() + '10 min', true)});
$publisher->sql('INSERT INTO idgen_restored_horizons VALUES (now())');
my $seen = draw($publisher);
$publisher->wait_for_catchup('follower');
$copy->sql('BEGIN; INSERT INTO idgen_restored_horizons VALUES (now()); ROLLBACK');
hands_out_nothing('after a load that is rolled back');

# The usual way to a new major version.
$copy = $copy->upgrade('upgraded', init => [ allows_streaming => 'logical' ]);
hands_out_nothing('after pg_upgrade');
hands_out_nothing('if that came first', db => 'unseen');
$copy->sql('DROP SUBSCRIPTION follower');
hands_out_nothing('without its subscription');

my $dump = $publisher->basedir . '/dump';
$publisher->command_ok([ qw(pg_dump --data-only --table=*.idgen_restored_* -f), $dump, 'postgres' ],
    'the horizon and the counters are dumped');
$copy->sql("\\i $dump");
is $copy->sql('SELECT idgen_local_node() IS NULL'), 't', 'loading them does not bring the name back';
$copy->sql(q{SELECT idgen_set_local_node('one')});
$copy->restart('immediate');
continues_after($copy, $seen, 'once named, it goes on from them');
is $copy->sql(q{SELECT worker FROM idgen_claim_worker('web', '1 h')}), 101, 'lends the free number';
is $copy->error("SELECT idgen_renew_worker('$token', '1 h')"), q{}, 'and renews the other';

done_testing;
