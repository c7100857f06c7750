# Many writers on one shard: no repeat, and no step back.
use strict;
use warnings;

use Idgen::Node;
use Test::More;

my $node = Idgen::Node->create('main');
$node->sql(<<~'SQL');
    CREATE UNLOGGED TABLE issued (client int, n bigint GENERATED ALWAYS AS IDENTITY (CACHE 1000), id bigint);
    CREATE UNLOGGED TABLE turns (turn bigint, id bigint);
    CREATE SEQUENCE turn;
    SQL

# Within the advisory lock the order of calls is known, though they come from different sessions.
$node->pgbench(
    '--no-vacuum --client=8 --jobs=2 --transactions=25',
    0, [qr{processed: 200/200}], [qr/^$/],
    'eight writers finish',
    {   writer => <<~'SQL' });
        INSERT INTO issued (client, id) SELECT :client_id, next_shard_id(5) FROM generate_series(1, 2000);
        INSERT INTO issued (client, id) SELECT :client_id, next_shard_ids(5, 2000);
        SELECT max(next_shard_id(5)) FROM generate_series(1, 10000);
        BEGIN;
        SELECT pg_advisory_xact_lock(1);
        INSERT INTO turns VALUES (nextval('turn'), next_shard_id(5));
        COMMIT;
        SQL

is $node->sql(<<~'SQL'), '800200|800200|5|5', 'no id repeats, and all are of the shard';
    SELECT count(*), count(DISTINCT id), min(id_shard(id)), max(id_shard(id))
    FROM (SELECT id FROM issued UNION ALL SELECT id FROM turns) s
    SQL
is $node->sql(<<~'SQL'), 0, 'no session sees a step back';
    SELECT count(*) FILTER (WHERE id <= before)
    FROM (SELECT id, lag(id) OVER (PARTITION BY client ORDER BY n) AS before FROM issued) s
    SQL
is $node->sql(<<~'SQL'), 0, 'nor does a call that follows one in another session';
    SELECT count(*) FILTER (WHERE id <= before)
    FROM (SELECT id, lag(id) OVER (ORDER BY turn) AS before FROM turns) s
    SQL
is $node->sql('SELECT id_time(max(id)) <= idgen_horizon() FROM issued'), 't',
  'the horizon covers them all';

done_testing;
