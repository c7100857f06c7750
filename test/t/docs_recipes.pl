# The SQL recipes in docs/examples that need no other extension.
use strict;
use warnings;

use Idgen::Node;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = Idgen::Node->create('main', conf => q{timezone = 'Asia/Kathmandu'});

sub recipe { my ($name) = @_; return $node->sql(slurp_file("docs/examples/$name.sql")) }

subtest pagination => sub {
    $node->sql(<<~'SQL');
        CREATE TABLE posts (id bigint PRIMARY KEY DEFAULT next_shard_id(5), body text);
        INSERT INTO posts (body) SELECT n FROM generate_series(1, 7) n;
        CREATE ROLE reader LOGIN;
        GRANT SELECT ON posts TO reader;
        SQL
    recipe('pagination');

    my ($cursor, @pages) = ('NULL');
    while (my $page = $node->sql("SELECT min(id), string_agg(body, '') FROM older_posts($cursor, 3) HAVING count(*) > 0")) {
        ($cursor, $pages[@pages]) = split /[|]/, $page;
    }
    is "@pages", '765 432 1', 'browsing shows each row once';

    $cursor = $node->sql('SELECT max(id) FROM posts');
    my $slow = $node->session;
    $slow->query_safe(q{BEGIN; INSERT INTO posts (body) VALUES ('slow')});
    $node->sql(q{INSERT INTO posts (body) VALUES ('quick')});
    is $node->sql("SELECT body FROM posts WHERE id > $cursor"), 'quick',
      'a plain cursor would pass a row that has yet to commit';
    is $node->sql("SELECT body FROM newer_posts($cursor, 10)", user => 'reader'), q{},
      q{following waits for it, though it is another role's};
    $slow->query_safe('COMMIT');
    $node->wait_until('SELECT settled_time() > id_time(max(id)) FROM posts');
    is $node->sql("SELECT body FROM newer_posts($cursor, 10)", user => 'reader'), "slow\nquick",
      'and then shows both';
    $slow->quit;
};

subtest 'monthly partitions' => sub {
    recipe('monthly_partitions');
    is $node->sql(<<~'SQL'), 't', q{a new row goes to its month's partition};
        INSERT INTO events DEFAULT VALUES
        RETURNING tableoid::regclass::text = to_char(id_time(id) AT TIME ZONE 'UTC', '"events_"YYYY_MM')
        SQL
    is $node->sql(<<~'SQL'), "events_2050_01\nevents_2050_02", 'months meet at midnight UTC';
        CALL roll_events('2050-01-15');
        INSERT INTO events VALUES (id_floor('2050-02-01 UTC') - 1), (id_floor('2050-02-01 UTC'))
        RETURNING tableoid::regclass
        SQL
    is $node->sql(<<~'SQL'), 'events_2050_02', 'older months than twelve are dropped';
        CALL roll_events('2051-02-15');
        CALL roll_events('2051-02-16');
        SELECT tableoid::regclass FROM events
        SQL
};

subtest backfill => sub {
    $node->sql(<<~'SQL');
        CREATE TABLE comments (id serial PRIMARY KEY, created_at timestamptz NOT NULL DEFAULT now());
        INSERT INTO comments (created_at)
            SELECT timestamptz '2025-03-01 UTC' + n * interval '400 us' FROM generate_series(50, 1, -1) n
            UNION ALL SELECT '2025-03-01 UTC' FROM generate_series(1, 3000)
            UNION ALL SELECT now();
        SQL
    recipe('backfill');
    is $node->sql(<<~'SQL'), '3051|t', 'ids are distinct, and in the order of their times';
        SELECT count(DISTINCT new_id),
            array_agg(id ORDER BY new_id) = array_agg(id ORDER BY created_at, id)
        FROM comments
        SQL
    is $node->sql(<<~'SQL'), '00:00:00|00:00:00.002|0', 'only a crowded millisecond shifts any';
        SELECT min(shift), max(shift),
            count(*) FILTER (WHERE shift <> '0' AND created_at >= '2025-03-01 00:00:00.002 UTC')
        FROM comments, LATERAL (SELECT id_time(new_id) - date_trunc('milliseconds', created_at)) s (shift)
        SQL
    is $node->sql('INSERT INTO comments DEFAULT VALUES RETURNING id_shard(new_id)'), 5,
      'new rows use another shard';
};

done_testing;
