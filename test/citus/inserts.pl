# Every way to put rows in a Citus table, whichever node runs the column's default.
use strict;
use warnings;

use Idgen::Citus qw(add_worker align citus_cluster citus_server);
use List::Util qw(sum);
use Test::More;

my @nodes = citus_cluster();
my ($coordinator, @workers) = @nodes;
$coordinator->sql(<<~'SQL');
    CREATE TABLE source (tenant int, other int);
    CREATE TABLE posts (tenant int, id bigint DEFAULT next_node_id(), PRIMARY KEY (tenant, id));
    CREATE TABLE users (id bigint PRIMARY KEY DEFAULT next_node_id(), tenant int);
    CREATE TABLE tags (id bigint PRIMARY KEY DEFAULT next_node_id(), n int);
    SELECT create_distributed_table('source', 'tenant'), create_distributed_table('posts', 'tenant'),
        create_distributed_table('users', 'id'), create_reference_table('tags');
    INSERT INTO source SELECT n, n + 1 FROM generate_series(1, 20000) n;
    SQL

# The count of rows, of repeated ids, and the shards in those ids. The key (tenant, id) would hide
# a repeat.
sub tally {
    my ($table) = @_;
    return $coordinator->sql(<<~"SQL");
        WITH ids AS MATERIALIZED (SELECT id FROM $table OFFSET 0)
        SELECT format('%s rows, %s repeats, from %s', count(*), count(*) - count(DISTINCT id),
            array_agg(DISTINCT id_shard(id)))
        FROM ids
        SQL
}

# Empties a table, runs statements on each of the nodes given, and tallies it.
sub fill {
    my ($table, $sql, @on) = @_;
    $coordinator->sql("TRUNCATE $table");
    align(@nodes);
    $_->sql($sql) for @on;
    return tally($table);
}

my $colocated = 'INSERT INTO posts SELECT tenant FROM source';
my $lines     = join q{}, map { "$_\n" } 1 .. 2000;

# Statements whose ids come from the node that receives them, and how many rows each makes.
my @local = (
    [ 'one row',   1,    'INSERT INTO posts VALUES (1)' ],
    [ 'many rows', 2000, 'INSERT INTO posts VALUES ' . join q{,}, map { "($_)" } 1 .. 2000 ],
    [ 'a prepared statement', 20,
        'PREPARE p (int) AS INSERT INTO posts VALUES ($1);' . join q{}, map { "EXECUTE p($_);" } 1 .. 20 ],
    [ 'ON CONFLICT', 2, 'INSERT INTO posts VALUES (1), (2) ON CONFLICT DO NOTHING RETURNING id' ],
    [ 'WITH', 2, 'WITH made AS (INSERT INTO posts VALUES (1), (2) RETURNING id) TABLE made' ],
    [ 'PL/pgSQL', 20, 'DO $$ BEGIN FOR n IN 1..20 LOOP INSERT INTO posts VALUES (n); END LOOP; END $$' ],
    [ 'a local SELECT', 2000, 'INSERT INTO posts SELECT generate_series(1, 2000)' ],
    [ 'COPY',           2000, "COPY posts (tenant) FROM STDIN;\n$lines\\.\n" ],
);
for (@local) {
    my ($name, $rows, $sql) = @{$_};
    is fill('posts', $sql, @nodes), 3 * $rows . ' rows, 0 repeats, from {0,1,2}', "$name, sent to each node";
}

# Statements that Citus hands on to the workers.
my @pushed = (
    [ 'a colocated SELECT',     $colocated ],
    [ 'that with ON CONFLICT',  "$colocated ON CONFLICT DO NOTHING RETURNING id" ],
    [ 'an explicit call',       'INSERT INTO posts SELECT tenant, next_node_id() FROM source' ],
    [ 'a repartitioned SELECT', 'INSERT INTO posts SELECT other FROM source' ],
);
for (@pushed) {
    my ($name, $sql) = @{$_};
    is fill('posts', $sql, @nodes), '60000 rows, 0 repeats, from {1,2}', "$name, sent to each node";
}

like $coordinator->error(<<~'SQL'), qr/non-IMMUTABLE functions/, 'Citus refuses the default in MERGE';
    MERGE INTO posts USING source s ON posts.tenant = s.tenant WHEN NOT MATCHED THEN INSERT VALUES (s.tenant)
    SQL

is fill('users', 'INSERT INTO users (tenant) VALUES (1); INSERT INTO users (tenant) SELECT tenant FROM source', @nodes),
  '60003 rows, 0 repeats, from {0,1,2}', 'the id can be the distribution column';

align(@nodes);
$coordinator->sql('ALTER TABLE source ADD id bigint DEFAULT next_node_id()');
is tally('source'), '20000 rows, 0 repeats, from {1,2}', 'ADD COLUMN';

subtest 'a reference table' => sub {
    my $versions = sub {
        my ($column) = @_;
        return $coordinator->sql(<<~"SQL");
            SELECT count(*), count(DISTINCT result) FROM run_command_on_placements('tags',
                'SELECT md5(array_agg(($column, n) ORDER BY $column, n)::text) FROM %s') WHERE success
            SQL
    };
    is fill('tags', <<~"SQL", @nodes), '12012 rows, 0 repeats, from {0,1,2}', 'takes ids from each node';
        INSERT INTO tags (n) VALUES (1), (2);
        INSERT INTO tags (n) SELECT generate_series(3, 4);
        COPY tags (n) FROM STDIN;\n$lines$lines\\.
        SQL
    is $versions->('id'), '3|1', 'and its copies agree';
    $coordinator->sql('INSERT INTO tags (n) SELECT n FROM tags');
    is $versions->('id'), '3|1', 'also after a SELECT from a reference table';

    $coordinator->sql(<<~'SQL');
        ALTER TABLE tags ADD second bigint;
        WITH made AS MATERIALIZED (SELECT id, next_node_id() FROM tags)
        UPDATE tags SET second = next_node_id FROM made WHERE made.id = tags.id;
        SQL
    is $versions->('second'), '3|1', q{and after the manual's way to fill a new column};
};

subtest 'a fixed shard' => sub {
    my $fixed = 'INSERT INTO posts SELECT tenant, next_shard_id(5) FROM source';
    my $refusal = qr/55000: shard 5 is not this Citus worker's own number.*HINT: .*next_node_id/s;
    like $coordinator->error($fixed), $refusal, q{the workers' refusal reaches the client};
    like $coordinator->error("BEGIN; ALTER TABLE posts ALTER id SET DEFAULT next_shard_id(5); $colocated"),
      $refusal, 'also from a default';
    like $workers[0]->error('SELECT next_shard_ids(5, 2)'), $refusal, 'next_shard_ids refuses too';
    is $workers[0]->error('SELECT next_shard_id(1), next_node_id()'), q{}, q{but not the worker's number};
    is $coordinator->error('SELECT next_shard_id(5)'), q{}, 'nor on the coordinator';
    is $workers[0]->error(<<~'SQL'), q{}, 'nor with a map';
        BEGIN;
        SELECT idgen_add_node('a', ''), idgen_set_local_node('a'), idgen_assign_shard(5, 'a');
        SELECT next_shard_id(5);
        ROLLBACK;
        SQL
};

subtest 'a worker joins, and shards move to it under load' => sub {
    my $late = add_worker($coordinator, citus_server('worker3'));
    push @nodes, $late;
    $coordinator->sql(q{SELECT replicate_reference_tables('block_writes')});
    fill('posts', $colocated, $coordinator);

    # Each round adds one row with the id of the node that runs it, and 30 with the workers' ids.
    $coordinator->sql(<<~"SQL");
        DELETE FROM source WHERE tenant > 30;
        ALTER TABLE source ADD PRIMARY KEY (tenant);
        CREATE PROCEDURE load(INOUT rounds int DEFAULT 0) LANGUAGE plpgsql AS \$\$
        BEGIN
            WHILE NOT pg_try_advisory_lock(1) LOOP
                BEGIN
                    INSERT INTO posts VALUES (1);
                    $colocated;
                    rounds := rounds + 1;
                EXCEPTION WHEN SQLSTATE 'CIINF' THEN
                    -- Citus loses a SELECT's results if their shard moves. Clients try again.
                END;
                COMMIT;
                PERFORM pg_sleep(0.01);
            END LOOP;
        END \$\$;
        SQL
    my (@gates, @loads);
    for my $node ($coordinator, $workers[1]) {
        push @gates, $node->session;
        $gates[-1]->query_safe('SELECT pg_advisory_lock(1)');
        push @loads, $node->session;
        $node->send_to($loads[-1], 'CALL load()');
    }
    $coordinator->wait_until('SELECT count(DISTINCT id_shard(id)) = 3 FROM posts');

    for my $worker (@workers) {
        $coordinator->sql(sprintf <<~'SQL', $late->host, $late->port, $worker->port);
            SELECT citus_move_shard_placement(shardid, nodename, nodeport, '%s', %d, 'force_logical')
            FROM (SELECT * FROM citus_shards WHERE table_name = 'posts'::regclass AND nodeport = %d LIMIT 1) s
            SQL
    }
    $coordinator->wait_until('SELECT count(*) > 100 FROM posts WHERE id_shard(id) = 3');
    $_->quit for @gates;
    # This reads the pending result of each CALL.
    my $rounds = sum map { $_->query_safe(q{}) } @loads;
    $_->quit for @loads;

    my $tally = tally('posts');
    is $tally, 20_000 + 31 * $rounds . ' rows, 0 repeats, from {0,1,2,3}', "nothing is lost: $tally";
};

done_testing;
