# idgenctl check: each fault is found, and doing what it says mends it.
use strict;
use warnings;

use Idgen::Fleet;
use Idgen::Node;
use Test::More;

my $fleet = Idgen::Fleet->new(one => {}, two => {});
my ($one, $two) = map { $fleet->node($_) } qw(one two);
$fleet->add($_) for qw(one two);
$fleet->ctl('init', '--shards', 4, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE posts (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), body text);
    CREATE TABLE "Tweet's" ("I d" bigint DEFAULT next_shard_id(layout => 'twitter', shard => :shard),
                            slug text DEFAULT next_shard_id(:shard)::text);
    INSERT INTO posts DEFAULT VALUES;
    INSERT INTO "Tweet's" DEFAULT VALUES;
    SQL
$fleet->ctl(qw(router posts --key body));
$fleet->ends(['check'], 0, qr/checked 2 nodes: 0 problems, 0 warnings/, 'a sound cluster');

sub finds {
    my ($kinds, $pattern) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    is $fleet->findings, $kinds, "finds $kinds";
    return $fleet->ends(['check'], 4, $pattern, '... and says where');
}

sub mended { return is $fleet->findings, q{}, '... mended' }

# Runs the idgenctl command that the first finding suggests.
sub follow_advice {
    my ($command) = $fleet->json('check')->{findings}[0]{advice} =~ /"idgenctl (.*?)"/;
    my $entry = $command =~ /^-d/ ? q{} : '-d "' . $fleet->conninfo('one') . q{"};
    is system("idgenctl $entry $command"), 0, '... its command runs';
    return mended();
}

$two->sql(q{SELECT idgen_assign_shard(0, 'two')});
finds('missing-schema two-owners', qr/nodes "one" and "two" each own shard 0/);
$fleet->ends([qw(move 0 two)], 3, qr/2 owners/, '... move will not choose');
$fleet->ends(['plan'],         3, qr/differ/,   '... nor will plan');
$two->sql(q{SELECT idgen_assign_shard(0, 'one')});

$one->sql(q{SELECT idgen_assign_shard(0, 'two'), idgen_assign_shard(1, 'two')});
finds('no-owner stray-schema', qr/no node owns shards 0-1/);
$one->sql(q{SELECT idgen_assign_shard(0, 'one'), idgen_assign_shard(1, 'one')});
mended();

$two->sql('DELETE FROM idgen_shards WHERE shard = 1');
finds('maps-differ', qr/map on node "two" has the wrong owner for shard 1/);
follow_advice();

$two->sql(q{UPDATE idgen_nodes SET weight = 7 WHERE name = 'one'});
finds('maps-differ', qr/differ about node "one"/);
follow_advice();

$one->sql(<<~'SQL');
    DROP FOREIGN TABLE idgen_router.posts_shard_0003;
    CREATE FOREIGN TABLE idgen_router.posts_shard_0003 PARTITION OF posts
        FOR VALUES WITH (MODULUS 4, REMAINDER 3)
        SERVER idgen_one OPTIONS (schema_name 'shard_0003', table_name 'posts');
    SQL
finds('stale-router', qr/router on node "one" has the wrong owner for shard 3/);
follow_advice();

$one->sql('DROP FOREIGN TABLE idgen_router.posts_shard_0002');
finds('stale-router', qr/public.posts on node "one" reaches 3 of 4 shards/);
$fleet->ctl(qw(router posts --key body));
mended();

$one->sql(q{ALTER TABLE shard_0001."Tweet's" ALTER slug SET DEFAULT next_shard_id(0)::text});
finds('wrong-default', qr/shard_0001."Tweet's"."slug" on node "one" names shard 0/);
$one->sql(q{ALTER TABLE shard_0001."Tweet's" ALTER slug SET DEFAULT next_shard_id(1)::text});

$one->sql(q{INSERT INTO shard_0001."Tweet's" VALUES (next_shard_id(0, 'twitter')), (-7), (NULL)});
finds('foreign-rows', qr/"I d" on node "one" has 2 ids not of shard 1, such as -7/);
is $fleet->findings('--skip-rows'), q{}, '... unless told to skip rows';
$one->sql(q{TRUNCATE shard_0001."Tweet's"});

$two->sql(q{INSERT INTO shard_0002.posts VALUES (make_id(now() + '30 s', 2, 0))});
finds('above-horizon', qr/shard_0002.posts."id" on node "two" has an id of/);
$two->sql('SELECT ' . ($fleet->json('check')->{findings}[0]{advice} =~ /(idgen_advance_to\(.*\))/)[0]);
mended();

my @index = (qw(exec -c), 'CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS one_row ON posts ((1))');
$fleet->ctl(qw(exec -c), 'INSERT INTO posts DEFAULT VALUES');
$fleet->ends(\@index, 1, qr/duplicated/, 'an index fails in every shard');
$fleet->ends(\@index, 0, qr/NOTICE: .*already exists/, '... and exec shows that a second try skips it');
finds('invalid-index', qr/index "one_row" is invalid in shards 0-1/);
$fleet->ctl(qw(exec -c), 'DROP INDEX one_row');

$two->sql('ALTER TABLE idgen_shards DISABLE TRIGGER ALL; ALTER TABLE idgen_shards ENABLE TRIGGER ALL');
finds('map-trigger', qr/node "two" can miss a change to public.idgen_shards/);
$two->sql(($fleet->json('check')->{findings}[0]{advice} =~ /(ALTER .*)\./)[0]);
mended();

$two->skew_clock('+40');
$two->restart;
finds('clock-skew', qr/clock of node "two" is (39|40)\.\d+ s ahead of "one"/);
is $fleet->findings('--max-skew', 45), q{}, '... within --max-skew';
$two->skew_clock(undef);

$two->stop;
finds('unreachable', qr/node "two".*checked 1 node: 1 problem/s);
$two->backup_fs_cold('copy');
$two->start;

note 'A physical clone becomes a node only without its name and shards';
my $clone = Idgen::Node->new('clone');
$clone->init_from_backup($two, 'copy');
$clone->start;
my @add = ('add-node', 'three', $clone->connstr('postgres'));
$fleet->ends([ 'add-node', 'two', $add[2] ], 3, qr/still running/, 'not in place of its original');
$fleet->ends(\@add, 3, qr/already node "two".*failover.md/s, 'not with its name');
$clone->sql('SELECT idgen_set_local_node(NULL)');
$fleet->ends(\@add, 3, qr/schemas named like shards/, 'not with its shards');
$clone->sql('DROP SCHEMA shard_0002, shard_0003 CASCADE');
$fleet->ctl(@add);
mended();

$one->append_conf('postgresql.conf', "max_connections = 10\nmax_locks_per_transaction = 20");
$one->restart;
$one->sql(q{SELECT format('CREATE TABLE t%s ()', n) FROM generate_series(1, 2000) n \gexec});
my @dump = ('pg_dump', '--schema-only', '--file=/dev/null', $fleet->conninfo('one'));
isnt system(@dump), 0, 'pg_dump runs out of locks';
$fleet->ends(['check'], 0, qr/warning: pg_dump of node "one" must lock 20\d\d tables/, 'check warns of it');
my ($locks) = $fleet->json('check')->{findings}[0]{advice} =~ /(\d+)/;
$one->append_conf('postgresql.conf', "max_locks_per_transaction = $locks");
$one->restart;
is system(@dump), 0, '... and its setting is enough';
mended();

done_testing;
