# Both ways to convert leave an untidy schema as if it had been made with bigint.
use strict;
use warnings;

use Idgen::Conversion qw(conversion_server contents owned_database schema_of untidy_database);
use Test::More;

my ($fleet, $node) = conversion_server();
my @columns = ('shop.users.id', 'shop."Posts"."Id"', '--also', 'shop.likes.likeable_id');
my $convert = <<~'SQL';
    SET client_min_messages = error;
    ALTER TABLE shop.likes ALTER likeable_id TYPE bigint;
    SELECT FROM idgen_convert_column('shop.users', 'id', 5);
    SELECT FROM idgen_convert_column('shop."Posts"', 'Id', 5);
    SQL

my @ideal = untidy_database($fleet, 'ideal', 'bigint');
$node->sql($convert, @ideal);
my ($schema, $rows) = (schema_of($node, 'ideal'), contents($node, @ideal));

subtest 'idgen_convert_column' => sub {
    my @db     = untidy_database($fleet, 'blocking', 'integer');
    my $before = schema_of($node, 'blocking');
    like $node->sql(q{SELECT * FROM idgen_convert_columns('{shop.users}', '{id}', 5, dry_run => true, force => true)}, @db),
      qr/DROP VIEW api.users.*TYPE bigint.*CREATE VIEW api.users.*REFRESH MATERIALIZED VIEW shop.totals/s,
      'shows the statements for views in a dry run';
    is_deeply schema_of($node, 'blocking'), $before, 'which changes nothing';
    $node->sql($convert, @db);
    is_deeply schema_of($node, 'blocking'), $schema, 'keeps the schema';
    is contents($node, @db), $rows, 'and the rows';
};

subtest 'idgenctl convert' => sub {
    my @db     = untidy_database($fleet, 'online', 'integer');
    my $before = schema_of($node, 'online');
    my $plan   = $fleet->ctl(qw(convert --shard 5 --dry-run), @columns);
    like $plan, qr/need about \d+ kB.*copy shop."Posts" [^\n]* widen "Id", "user id", reviewer.*CREATE VIEW shop.greetings/s,
      'says in a dry run what it would need and do';
    is_deeply schema_of($node, 'online'), $before, 'which changes nothing';

    my $output = $fleet->ctl(qw(convert --shard 5), @columns);
    is scalar(() = $output =~ /^copying shop."Posts"$/mg), 1, 'copies a table once';
    is_deeply schema_of($node, 'online'), $schema, 'keeps the schema';
    is contents($node, @db), $rows, 'and the rows, with no trigger or rule fired';
    is $node->sql(<<~'SQL', @db), q{}, 'leaves nothing that a dump would not show';
        SELECT indexrelid::regclass FROM pg_index WHERE NOT indisvalid
        SQL
    is $node->sql(<<~'SQL', @db), '5|5', 'and the new ids reach every table';
        WITH u AS (INSERT INTO api.users (email) VALUES ('new') RETURNING id),
            e AS (INSERT INTO shop.events (user_id, day) SELECT id, 3 FROM u)
        INSERT INTO shop."Posts" ("user id", reviewer) SELECT id, id FROM u
        RETURNING id_shard("Id"), id_shard("user id")
        SQL

    is $node->sql('INSERT INTO shop.seats (user_id) VALUES (9) RETURNING n', @db), '19', q{another identity goes on};

    $node->append_conf('postgresql.conf', 'idgen.node_shard = 9');
    $node->reload;
    $fleet->ctl(qw(convert --node --layout instagram shop.wide.user_id));
    is $node->sql(q{SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'shop.wide'::regclass}, @db),
      q{next_node_id('instagram'::id_layout)}, '--node and --layout choose the default';
};

subtest 'what ALTER TYPE cannot do' => sub {
    my $more = <<~'SQL';
        ALTER TABLE shop."Posts" ADD FOREIGN KEY (email) REFERENCES shop.users (email);
        ALTER TABLE shop.notes_own ALTER user_id SET NOT NULL;
        ALTER TABLE shop.notes ALTER user_id SET NOT NULL;
        CREATE TABLE shop.hashed (user_id :key REFERENCES shop.users) PARTITION BY HASH (user_id);
        CREATE TABLE shop.hashed_0 PARTITION OF shop.hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE shop.hashed_1 PARTITION OF shop.hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO shop.hashed SELECT id FROM shop.users;
        CREATE TABLE shop.to_part (user_id :key, day integer, FOREIGN KEY (user_id, day) REFERENCES shop.events_old);
        CREATE TABLE shop.base (made date);
        CREATE TABLE shop.derived (user_id :key REFERENCES shop.users) INHERITS (shop.base);
        SQL
    $node->sql($more =~ s/:key/bigint/gr, @ideal);
    my @db = untidy_database($fleet, 'more', 'integer');
    $node->sql($more =~ s/:key/integer/gr, @db);
    my $error = $node->error(q{SELECT idgen_convert_column('shop.users', 'id', 5, dry_run => true)}, @db);
    like $error, qr/55000.*cannot rebuild index shop.users_email_id_key/s, 'a dry run foresees a failure';
    is $error =~ /cannot keep constraint notes_own_user_id_not_null/ ? 1 : 0, $node->pg_version >= 18 ? 1 : 0,
      'and one that only 18 has';
    $fleet->ctl(qw(convert --shard 5), @columns);
    is_deeply schema_of($node, 'more'), schema_of($node, 'ideal'), 'online, all is kept';
    is contents($node, @db), contents($node, @ideal), 'with each row in its partition';
};

subtest '--keep-sequence, in a database without idgen' => sub {
    my %db;
    for my $type (qw(integer bigint)) {
        $db{$type} = [ owned_database($fleet, "plain_$type", <<~"SQL") ];
            CREATE EXTENSION citext;
            \\set key $type
            \\i test/t/convert_untidy.sql
            ALTER SEQUENCE user_numbers AS $type;
            ALTER TABLE "Posts" ALTER "Id" SET GENERATED ALWAYS;
            SQL
    }
    $fleet->enter($node->connstr('plain_integer') . ' user=owner');
    $fleet->ctl(qw(convert --keep-sequence), @columns);
    is_deeply schema_of($node, 'plain_integer'), schema_of($node, 'plain_bigint'), 'leaves only wider types';
    is $node->sql(<<~'SQL', @{ $db{integer} }), '301|301', 'and the serial and the identity go on';
        WITH u AS (INSERT INTO shop.users (email) VALUES ('new') RETURNING id)
        INSERT INTO shop."Posts" ("user id", reviewer) SELECT id, id FROM u RETURNING "Id", "user id"
        SQL
};

subtest '--all and --schema' => sub {
    my @db = owned_database($fleet, 'whole', <<~'SQL');
        CREATE EXTENSION idgen;
        CREATE SCHEMA other;
        CREATE TABLE other.alone (id smallserial);
        CREATE TABLE users (id serial PRIMARY KEY);
        CREATE TABLE tags (id integer GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY);
        CREATE TABLE uses (user_id integer REFERENCES users, tag integer REFERENCES tags);
        CREATE TABLE logs (id bigserial);
        CREATE TABLE notes (about integer);
        CREATE FUNCTION count_up(integer) RETURNS void LANGUAGE sql AS 'SELECT';
        CREATE FUNCTION used() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM count_up(NEW.tag); RETURN NULL; END';
        CREATE TRIGGER used AFTER INSERT ON uses FOR EACH ROW EXECUTE FUNCTION used();
        SQL
    $fleet->ends([qw(convert --shard 5 --all)], 3, qr/argument .1 of public.count_up.integer. gets ids/,
        'refuses all if one key would break a trigger');
    $fleet->ends([qw(convert --shard 5 --schema missing)], 3, qr/"missing" does not exist/, 'or a schema is unknown');
    $fleet->ends([qw(convert --shard 5 --schema other)],   0, qr/converted 1 key/,          'converts one schema');
    my $output = $fleet->ctl(qw(convert --shard 5 --all --force --also notes.about));
    is join(q{ }, $output =~ /^(?:copying public[.]|(?=swapped))(\w+)/mg), 'notes swapped users tags uses swapped',
      'and the rest in the smallest groups, with each table copied once';
    $fleet->ends([qw(convert --shard 5 --all)], 0, qr/no key to convert/, 'after which none is left');
};

subtest 'findings, in a database without idgen' => sub {
    my @db = owned_database($fleet, 'weighed', <<~'SQL');
        CREATE TABLE users (id serial PRIMARY KEY, name text);
        INSERT INTO users (name) SELECT 'a' FROM generate_series(1, 20);
        CREATE TABLE users_history (id integer, name text);
        CREATE TABLE images (uploader_id integer);
        CREATE TABLE told (id bigint);
        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            EXECUTE format('INSERT INTO %I SELECT $1.*', TG_TABLE_NAME || '_history') USING NEW; RETURN NULL; END $$;
        CREATE TRIGGER keep AFTER INSERT ON users FOR EACH ROW EXECUTE FUNCTION keep();
        SQL
    my ($host, $port) = ($node->host, $node->port);
    $node->sql(<<~"SQL", db => 'weighed');
        CREATE EXTENSION dblink;
        CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS \$\$ BEGIN
            PERFORM pass_on(to_json(NEW) ->> 'id'); RETURN NULL; END \$\$;
        CREATE FUNCTION pass_on(id text) RETURNS text SECURITY DEFINER
            RETURN dblink_exec('host=$host port=$port dbname=weighed', format('INSERT INTO told VALUES (%s)', id));
        CREATE TRIGGER tell AFTER INSERT ON users FOR EACH ROW EXECUTE FUNCTION tell();
        SQL
    my @widen  = qw(convert --keep-sequence users.id);
    my $writer = $node->session(@db);
    $writer->query_safe('BEGIN; UPDATE users SET name = name; LOCK users_history IN ROW EXCLUSIVE MODE');
    my $findings = sub {
        join ', ', map { "$_->{weight}: " . ($_->{part} // $_->{problem}) } @{ $fleet->json(@_)->{findings} };
    };
    is $findings->(@widen), 'will break: trigger keep, might break: column uploader_id, might break: column id',
      '--json has both weights, and waits for no writer';
    $writer->quit;
    is $node->sql('SELECT count(*) FROM told', @db), '0', 'a trigger that reaches dblink is not fired';
    like $findings->(@widen, qw(--also images.missing)), qr/\Aobstacle: [^,]*does not exist\z/, 'any refusal is in the JSON';
    $fleet->ends([ @widen, '--json' ], 3, qr/"remedy"/, 'and in the exit status');
    $fleet->ends([@widen], 3, qr/trigger keep of public.users fails on INSERT.*out of range.*--force/s, 'what will break refuses');
    $fleet->ends([ @widen, qw(--force --dry-run) ], 0, qr/will break these.*would copy/s, 'unless it is forced');
    $fleet->ends([ @widen, qw(--also users_history.id) ], 0, qr/might break.*uploader_id.*converted/s, 'or mended');
    is $node->sql(<<~'SQL', @db), '3000000000', 'after which large ids can be inserted';
        ALTER SEQUENCE users_id_seq RESTART 3000000000;
        INSERT INTO users DEFAULT VALUES;
        SELECT id FROM users_history JOIN told USING (id)
        SQL
};

subtest 'what would stop a widened key all the same' => sub {
    my @db = owned_database($fleet, 'capped', <<~'SQL');
        CREATE SEQUENCE numbers MAXVALUE 2000000000;
        CREATE TABLE t (id integer PRIMARY KEY DEFAULT nextval('numbers')::integer);
        CREATE TABLE refs (t integer REFERENCES t);
        SQL
    $node->sql('SET session_replication_role = replica; INSERT INTO refs VALUES (7)', db => 'capped');
    my @widen = qw(convert --keep-sequence t.id);
    $fleet->ends([@widen], 3, qr/default for id of public.t casts ids to integer.*ALTER SEQUENCE public.numbers NO MAXVALUE;/s,
        'a cast and a limit refuse');
    $node->sql(q{ALTER SEQUENCE numbers NO MAXVALUE RESTART 3000000000; ALTER TABLE t ALTER id SET DEFAULT nextval('numbers')}, @db);
    $fleet->ends([@widen], 0, qr/1 foreign key could not be validated.*VALIDATE CONSTRAINT refs_t_fkey;\n\z/s,
        'a foreign key that is left NOT VALID comes last');
    is $node->sql('INSERT INTO t DEFAULT VALUES RETURNING id', @db), '3000000000', 'and the key goes on';
};

subtest 'bounds and functions that a kept sequence would run into' => sub {
    my @db = owned_database($fleet, 'bounded', <<~'SQL');
        CREATE TABLE ranged (id serial PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE ranged_all PARTITION OF ranged FOR VALUES FROM (0) TO (2147483647);
        CREATE TABLE checked (id serial PRIMARY KEY CONSTRAINT low CHECK (id < 2147483647));
        CREATE TABLE growing (id serial PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE growing_1 PARTITION OF growing FOR VALUES FROM (0) TO (1000000);
        CREATE SEQUENCE numbers AS integer START 2147483001;
        CREATE FUNCTION draw() RETURNS integer LANGUAGE sql AS $$SELECT nextval('numbers')$$;
        CREATE TABLE drawn (id integer PRIMARY KEY DEFAULT draw());
        CREATE TABLE half_done (id bigint PRIMARY KEY DEFAULT draw());
        SQL
    my @widen = qw(convert --keep-sequence --all);
    $fleet->ends(['keys'], 4, qr/drawn.id +integer +2147483000 +99.9.*half_done.id +bigint +2147483000 +99.9/s, 'keys sees through a function');
    is join(q{}, map { "$_->{weight}: @{[ $_->{object} // () ]} $_->{problem}\n" } @{ $fleet->json(@widen)->{findings} }) =~ s/ +/ /gr,
      <<~'FOUND', 'each is found';
        will break: public.draw() gets ids from public.drawn.id
        will break: ALTER SEQUENCE public.numbers AS bigint; -- public.draw() draws from it
        will break: constraint low on table public.checked would reject ids past 2^31
        will break: every partition of table public.ranged would reject ids past 2^31
        might break: every partition of table public.growing would reject ids past 2^31
        FOUND
    $node->sql(<<~'SQL', @db);
        CREATE TABLE ranged_rest PARTITION OF ranged DEFAULT;
        ALTER TABLE checked DROP CONSTRAINT low;
        ALTER SEQUENCE numbers AS bigint RESTART 3000000000;
        DROP FUNCTION draw CASCADE;
        CREATE FUNCTION draw() RETURNS bigint RETURN nextval('numbers');
        ALTER TABLE drawn ALTER id SET DEFAULT draw();
        SQL
    $fleet->ends([@widen], 0, qr/converted 4 keys/, 'and can be mended');
    is $node->sql('INSERT INTO drawn DEFAULT VALUES RETURNING id', @db), '3000000000', 'after which the key goes on';
};

subtest 'keys that a trigger fills, or that are hashed' => sub {
    my @db = owned_database($fleet, 'filled', <<~'SQL');
        CREATE EXTENSION idgen;
        CREATE SEQUENCE numbers AS integer START 2147483647;
        CREATE TABLE t (id integer PRIMARY KEY);
        CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN IF NEW.id IS NULL THEN NEW.id := nextval('numbers')::integer; END IF; RETURN NEW; END $$;
        CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fill();
        INSERT INTO t DEFAULT VALUES;
        CREATE TABLE h (id serial PRIMARY KEY) PARTITION BY HASH (id);
        CREATE TABLE h_0 PARTITION OF h FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE h_1 PARTITION OF h FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO h SELECT FROM generate_series(1, 20);
        SQL
    my @widen = qw(convert --keep-sequence t.id);
    $fleet->ends(['keys'], 4, qr/public.t.id +integer +2147483647/, 'the former is listed');
    $fleet->ends([qw(convert --shard 5 --force -n t.id)], 3, qr/trigger fill .* from sequence public.numbers/, 'gets no shard');
    $fleet->ends([ @widen, '-n' ], 3, qr/public.fill.. casts ids/, 'and is not widened behind a cast');
    $node->sql(q{SELECT replace(pg_get_functiondef('fill'::regproc), '::integer', '') \gexec}, @db);
    $fleet->ctl(@widen);
    is $node->sql('SELECT seqtypid::regtype FROM pg_sequence WHERE seqrelid = $$numbers$$::regclass', @db), 'bigint',
      'but else with its sequence';
    $fleet->ends([qw(convert --shard 5 h.id)], 0, qr/converted/, 'the latter is converted in one run');
    $fleet->ends([@widen], 0, qr/there is nothing to do.*\n\z/, 'a wide key leaves nothing to do');
    $fleet->ends([qw(convert --keep-sequence -n h.id)], 0, qr/there is nothing to do.*\n\z/, 'nor does one that idgen fills');
    is $node->sql(<<~'SQL', @db), "2147483648\n40|20", 'and both take new rows';
        INSERT INTO t DEFAULT VALUES RETURNING id;
        INSERT INTO h SELECT FROM generate_series(1, 20);
        SELECT count(*), count(*) FILTER (WHERE id > 2 ^ 53) FROM h
        SQL
};

subtest 'a long swap' => sub {
    owned_database($fleet, 'long', <<~'SQL');
        CREATE TABLE t (id serial) PARTITION BY LIST (id);
        SELECT format('CREATE TABLE t_%s PARTITION OF t FOR VALUES IN (%1$s)', generate_series(1, 29)) \gexec
        CREATE TABLE u (id serial);
        CREATE VIEW alone AS TABLE t;
        CREATE VIEW together AS TABLE t UNION TABLE u;
        SQL
    $fleet->ends([qw(convert --keep-sequence --all --dry-run)], 0, qr/replace 31 tables.*the tables of view public.together[.]/s,
        'is warned of, with the view that ties its tables');
};

done_testing;
