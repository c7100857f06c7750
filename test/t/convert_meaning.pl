# After either kind of conversion, the application's statements mean what they did, also on connections
# that were open before.
use strict;
use warnings;

use Idgen::Conversion qw(conversion_server hold_at owned_database release);
use Test::More;

my ($fleet, $node) = conversion_server('autovacuum = off');

my $schema = <<~'SQL';
    CREATE EXTENSION idgen;
    CREATE TABLE users (id serial PRIMARY KEY, name text, email text UNIQUE);
    INSERT INTO users (name, email) SELECT n % 100, n FROM generate_series(1, 5000) n;
    CREATE TABLE payments (user_id int REFERENCES users, cents int);
    CREATE TABLE audit (id serial);

    -- Each DELETE works only if the cascade comes first. Their keys are made again in other orders.
    CREATE TABLE notes (editor int, owner int REFERENCES users ON DELETE CASCADE);
    ALTER TABLE notes ADD FOREIGN KEY (editor) REFERENCES users;
    CREATE TABLE mails (owner int REFERENCES users ON DELETE CASCADE, email text REFERENCES users (email));
    CREATE TABLE visits (host int, guest int REFERENCES users ON DELETE CASCADE, day int) PARTITION BY LIST (day);
    CREATE TABLE visits_all PARTITION OF visits DEFAULT;
    ALTER TABLE visits_all ADD FOREIGN KEY (host) REFERENCES users;
    INSERT INTO notes VALUES (1, 1);
    INSERT INTO mails VALUES (2, '2');
    INSERT INTO visits VALUES (3, 3);

    CREATE TABLE pairs (a int REFERENCES users, b int);
    INSERT INTO pairs SELECT n % 100 + 1, n % 100 FROM generate_series(1, 5000) n;
    CREATE STATISTICS together (dependencies) ON a, b FROM pairs;
    ANALYZE;

    CREATE TABLE outbox (subject bigint);
    CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO outbox VALUES (NEW.id); RETURN NULL; END';
    CREATE TRIGGER announce AFTER INSERT ON users FOR EACH ROW EXECUTE FUNCTION announce();
    CREATE FUNCTION by_type() RETURNS bigint LANGUAGE plpgsql
        AS 'DECLARE n users.id%TYPE := max(id) FROM users; BEGIN RETURN n; END';
    CREATE FUNCTION by_record(source text) RETURNS bigint LANGUAGE plpgsql
        AS 'DECLARE r record; BEGIN EXECUTE format(''TABLE %I ORDER BY id DESC'', source) INTO r; RETURN r.id + 0; END';
    CREATE FUNCTION by_array() RETURNS bigint LANGUAGE plpgsql
        AS 'DECLARE a users[] := ARRAY(SELECT u FROM users u ORDER BY id DESC LIMIT 1); BEGIN RETURN a[1].id; END';
    GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA public TO reader;
    GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO reader;
    SQL

my %ways = (
    blocking => sub { $node->sql(q{SELECT FROM idgen_convert_column('users', 'id', 5)}, @_) },
    online   => sub { $fleet->ctl(qw(convert --shard 5 users.id)) },
);

for my $way (sort keys %ways) {
    subtest $way => sub {
        my @db = owned_database($fleet, $way, $schema);
        $node->sql(<<~'SQL', db => $way);
            CREATE FUNCTION theirs() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN INSERT INTO outbox VALUES (-NEW.id); RETURN NULL; END';
            CREATE TRIGGER theirs AFTER INSERT ON users FOR EACH ROW EXECUTE FUNCTION theirs();
            SQL
        my $estimate = sub { $node->sql('EXPLAIN SELECT FROM pairs WHERE a = 8 AND b = 7', @db) =~ /rows=(\d+)/ && $1 };
        my $insert   = <<~'SQL';
            INSERT INTO audit DEFAULT VALUES;
            INSERT INTO users DEFAULT VALUES RETURNING id \gset
            SELECT lastval() = :id, currval('users_id_seq') = :id, currval(pg_get_serial_sequence('users', 'id')) = :id;
            SQL
        my $calls = q{SELECT by_type() = :id, by_record('users') = :id, by_array() = :id};
        my $open  = $node->session(db => $way, user => 'reader');
        is $open->query_safe("$insert$calls") . $estimate->(), "t|t|t\nt|t|t50", 'before';

        $ways{$way}->(@db);

        is $open->query_safe($insert . 'SELECT id_shard(:id)'), "t|t|t\n5", q{lastval and currval give the new row's id};
        is $open->query_safe('SELECT count(*) FROM outbox WHERE abs(subject) = :id'), 2,
          q{triggers work on an open connection, even another role's};
        is $open->query_safe($calls), 't|t|t', 'and so do functions that knew the old type';
        like $node->error_in($open, q{SELECT nextval('users_id_seq')}), qr/maximum value of sequence "users_id_seq"/,
          'the old sequence gives no number';
        is $node->sql('INSERT INTO payments VALUES (7, 101) RETURNING user_id, cents', @db), '7|101',
          'columns keep their order';
        is $node->error('DELETE FROM pairs WHERE a <= 3; DELETE FROM users WHERE id <= 3', @db), q{}, 'foreign keys keep theirs';
        is $estimate->(), 50, 'the planner knows what it knew';

        $node->sql('REVOKE UPDATE ON users_id_seq FROM PUBLIC', @db);
        is $node->sql('INSERT INTO users DEFAULT VALUES RETURNING id = lastval()', db => $way, user => 'reader'), 't',
          'inserts do not need the grant on the sequence';

        $node->sql('SELECT FROM idgen_leave(); DROP EXTENSION idgen', @db);
        is $open->query_safe($insert . q{SELECT nextval('users_id_seq') - :id}), "t|t|t\n1", 'idgen_leave undoes it all';
        $open->quit;
    };
}

subtest 'a layout whose ids still fit an integer' => sub {
    my @db = owned_database($fleet, 'small', 'CREATE EXTENSION idgen; CREATE TABLE t (id serial)');
    is $node->sql(<<~'SQL', @db), 't|t', 'sets lastval too';
        SELECT count(*) FROM idgen_convert_column('t', 'id', 1,
            to_char(now() AT TIME ZONE 'UTC', '"js53 tick_ms=1000 epoch="YYYY-MM-DD"T"HH24:MI"Z"')::id_layout) \gset
        INSERT INTO t DEFAULT VALUES RETURNING id = lastval(), id < 2 ^ 31;
        SQL
};

subtest q{an identity's sequence, which is made anew} => sub {
    my @db = owned_database($fleet, 'identity', <<~'SQL');
        CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
        CREATE VIEW v AS TABLE t;
        SQL
    my $client = $node->session(@db);
    $client->query_safe(q{SET lock_timeout = '10s'; INSERT INTO t DEFAULT VALUES});
    my $run = hold_at($fleet, 'identity', '^DROP VIEW public.v.*pg_sleep_until', qw(convert --keep-sequence --max-pause 100 t.id));
    is $client->query_safe(q{SELECT lastval(), currval('t_id_seq')}), '1|1', 'can still be read once the swap has locked its table';
    is + ($fleet->finish(release($run)))[0], 0, 'and is then replaced';
    $client->quit;
};

subtest 'refusals' => sub {
    my @db = owned_database($fleet, 'refusing', 'CREATE EXTENSION idgen; CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY)');
    my $remedy = qr/GENERATED ALWAYS.*ALTER TABLE public.t ALTER id SET GENERATED BY DEFAULT/;
    like $node->error(q{SELECT idgen_convert_column('t', 'id', 5)}, @db), $remedy, 'GENERATED ALWAYS is not given up unasked';
    $fleet->ends([qw(convert --shard 5 t.id)], 3, $remedy, 'nor online');
    like $node->error(q{SELECT idgen_convert_column('t', 'id')}, @db), qr/HINT: +On one server, give any shard, as in shard => 1/,
      'without a shard, the hint first says to give one';

    $node->sql(<<~'SQL', @db);
        CREATE TABLE threads (id serial, root bigint);
        CREATE FUNCTION begin_thread() RETURNS void LANGUAGE sql AS $$ INSERT INTO threads (root) VALUES (currval('threads_id_seq')) $$;
        CREATE FUNCTION reply() RETURNS bigint LANGUAGE sql
            AS $$ INSERT INTO threads (root) VALUES (1) RETURNING lastval(); SELECT currval('threads_id_seq') $$;
        SQL
    like $node->error(q{SELECT idgen_convert_column('threads', 'id', 5)}, @db), qr/\A(?!.*reply).*begin_thread.. reads the new id within/s,
      'a function that calls currval() within its INSERT';
};

done_testing;
