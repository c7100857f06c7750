# Moving to a new server whose clock is a day behind: by pg_upgrade, and by logical replication.
#
# The old server is the PostgreSQL in OLD_PG_BINDIR, which must have idgen installed, or else the
# one under test.
use strict;
use warnings;

use File::Basename qw(dirname);
use Idgen::Node;
use Idgen::Sources qw(set_up_sources draw continues_after);
use Test::More;

# pg_upgrade needs the two to agree on what their versions' defaults do not.
my @init =
  (allows_streaming => 'logical', extra => [qw(--data-checksums --locale=C --encoding=UTF8)]);
my $old = Idgen::Node->create(
    'old',
    clock        => '+1d',
    init         => \@init,
    install_path => $ENV{OLD_PG_BINDIR} && dirname($ENV{OLD_PG_BINDIR}));

my @app = (db => 'app', user => 'owner');
$old->sql('CREATE ROLE owner LOGIN; CREATE ROLE other LOGIN; CREATE DATABASE app OWNER owner');
my $schema = <<~'SQL';
    CREATE EXTENSION idgen;
    CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_shard_id(5),
        layout id_layout DEFAULT 'sonyflake epoch=2025-01-01');
    SQL
$old->sql("$schema INSERT INTO photos SELECT FROM generate_series(1, 100)", @app);
set_up_sources($old, @app);

my $is_greatest = <<~'SQL';
    INSERT INTO photos DEFAULT VALUES RETURNING id > (SELECT max(id) FROM photos), layout
    SQL
my $layout = 'sonyflake epoch=1735689600000';

subtest 'logical replication' => sub {
    my $subscriber = Idgen::Node->create('subscriber', bare => 1);
    $old->sql('CREATE PUBLICATION everything FOR ALL TABLES', db => 'app');
    my $publisher = $old->connstr . ' dbname=app';
    $subscriber->sql(
        "$schema CREATE SUBSCRIPTION cut_over CONNECTION '$publisher' PUBLICATION everything");
    $subscriber->wait_for_subscription_sync($old, 'cut_over');
    $old->sql('INSERT INTO photos SELECT FROM generate_series(1, 100)', @app);
    $old->wait_for_catchup('cut_over');
    $subscriber->sql('DROP SUBSCRIPTION cut_over');

    is $subscriber->sql('SELECT count(*), next_shard_id(5) < min(id) FROM photos'), '200|t',
      'brings the rows, but not the horizon';
    my $horizon = $old->sql('SELECT idgen_horizon()', @app);
    like $subscriber->error("SELECT idgen_advance_to('$horizon')"),
      qr/22023: time .* is more than a minute ahead.*force => true/s, 'this advance needs force';
    $subscriber->sql("SELECT idgen_advance_to('$horizon', force => true)");
    $subscriber->restart('immediate');
    is $subscriber->sql($is_greatest), "t|$layout", 'after it, ids go on in order';
    $subscriber->stop;
};

subtest 'pg_upgrade' => sub {
    $old->set_clock('+2d');
    my $seen = draw($old, @app);
    $old->sql(q{SELECT idgen_create_worker_pool('web', 900, 900)}, @app);
    $old->sql(q{SELECT idgen_add_node('one', ''), idgen_create_shards(8), idgen_set_local_node('one')}, @app);
    my ($token, $expires_at) = split /[|]/,
      $old->sql(q{SELECT token, expires_at FROM idgen_claim_worker('web', '1 h')}, @app);

    # pg_upgrade looks up every C function that a database's script has named.
    my @released = map {/--([\d.]+)[.]sql$/} grep { !/--.*--/ } glob 'src/sql/versions/idgen--*.sql';
    for my $version (@released) {
        $old->sql(qq{CREATE DATABASE "$version"});
        $old->sql("CREATE EXTENSION idgen VERSION '$version'", db => $version);
    }

    my $ticket = $old->sql(q{SELECT next_ticket('tickets')}, @app);
    my $new    = $old->upgrade('new', init => \@init);
    note 'from ', $old->pg_version, ' to ', $new->pg_version;
    like join(q{ }, map { $new->sql(<<~'SQL', db => $_) } @released), qr/^1[.]0[.]0 1[.]1[.]0\b/, 'also under released scripts';
        SELECT extversion FROM pg_extension WHERE extname = 'idgen' AND next_shard_id(1) > 0
        SQL

    $new->command_ok([ qw(pg_dump --no-sync --file), my $dump = $new->basedir . '/dump', 'app' ],
        'the result can be dumped');
    $new->sql(q{SELECT idgen_set_local_node('one')}, @app) if $new->pg_version < 15;    # which changes the OID
    is $new->sql('SELECT idgen_local_node()', @app), 'one', 'the node keeps its name';
    continues_after($new, $seen, 'ids go on in order', @app);
    cmp_ok $new->sql(q{SELECT next_ticket('tickets')}, @app), '<', $ticket + 1e6, 'with no skip, as for a promotion';
    is $new->sql('SELECT last_value = idgen_private.own_origin() FROM idgen_private.origin', db => 'app'), 't',
      'and a later pg_createsubscriber would be noticed';
    is $new->sql($is_greatest, @app), "t|$layout", 'also through a default';
    is $new->error('SELECT idgen_advance_to(now())', @app), q{}, 'the owner may still advance';
    like $new->error('SELECT idgen_advance_to(now())', db => 'app', user => 'other'),
      qr/permission denied/, 'and others still may not';
    is $new->sql("SELECT idgen_renew_worker('$token', '1 s') = '$expires_at'", @app), 't',
      'a worker keeps its lease';
    like $new->error('SELECT next_shard_id(900)', @app), qr/belongs to worker pool "web"/,
      'and its pool the number';
    is $new->error(q{SELECT idgen_create_counter('later'), idgen_drop_counter('later')}, @app), q{},
      'counters can still be made and dropped';

    $new->sql('CREATE DATABASE restored');
    $new->sql("\\i $dump", db => 'restored');
    $new->sql(q{SELECT idgen_set_local_node('one')}, db => 'restored');
    continues_after($new, $seen, 'that dump carries the horizon', db => 'restored');
};

done_testing;
