# idgenctl router: pruning, inserts, and following moves and migrations.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet  = Idgen::Fleet->new(hub => {}, one => {}, two => {});
my $router = $fleet->node('hub');
my $odd    = q{two's "%I" } . 'é' x 40;
$fleet->add('hub', '--weight', 0);
$fleet->add('one');
$fleet->ctl('add-node', $odd, $fleet->conninfo('two'));
$fleet->ctl('init', '--shards', 8, '--file', $fleet->file('schema.sql', <<~'SQL'));
    CREATE TYPE state AS ENUM ('new', 'old');
    CREATE DOMAIN stars AS int NOT NULL DEFAULT 3;
    CREATE TABLE photos (
        id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), user_id int NOT NULL, caption text,
        taken date NOT NULL DEFAULT current_date, n serial, home int DEFAULT :shard, stars stars,
        state state NOT NULL DEFAULT 'new', size int GENERATED ALWAYS AS (length(caption)) STORED);
    CREATE TABLE likes (id bigint DEFAULT next_shard_id(:shard, 'instagram'), photo_id bigint);
    CREATE TABLE "User's %s" ("I d" bigint DEFAULT next_shard_id(:shard), "e""mail" varchar(40));
    CREATE TABLE tweets (id bigint DEFAULT next_shard_id(:shard, 'twitter'), user_id int);
    CREATE TABLE tags (photo_id bigint, tag text);
    SQL

sub scans { my ($sql) = @_; return join q{ }, $router->sql($sql) =~ /Foreign \w+ on (\w+)/g }

note 'Refusals';
$router->sql('CREATE TABLE likes_in ()');
my $before = $fleet->snapshot;
$fleet->ends([ 'router', @{ $_->[0] } ], 3, $_->[1], "refused: @{ $_->[0] }")
  for [ [qw(absent --key x)], qr/no table "absent"/ ], [ [qw(photos --key x)], qr/no column "x"/ ],
  [ [qw(photos --key id)],      qr/filled in by the shard/ ],
  [ [qw(photos --key taken)],   qr/type date cannot be the key/ ],
  [ [qw(tweets --key user_id)], qr/layout "twitter" cannot be routed/ ],
  [ [qw(tags --key tag)],       qr/0 columns with next_shard_id.*--id/s ],
  [ [qw(likes --key photo_id)], qr/"likes_in" exists/ ];
$fleet->ends([ qw(router photos), @{$_} ], 2, qr/--help/, "an invalid command line: @{$_}")
  for [], [ '--key', q{} ], ['--key'], [qw(--key user_id --by name)];
$fleet->ends([qw(router photos --key user_id --dry-run)], 0, qr/would route/, '--dry-run');
is $fleet->snapshot, $before, 'these changed nothing';
$router->sql('DROP TABLE likes_in');

note 'Inserts and lookups';
unlike $fleet->ctl(qw(router photos --key user_id)), qr/warning/, 'a router that holds no shards';
my ($id, $rest) = split /[|]/, $router->sql(<<~'SQL'), 2;
    INSERT INTO photos_in (user_id, caption) VALUES (13, 'sunset')
    RETURNING id, id_shard(id), taken = current_date, n, home, stars, state, size
    SQL
is $rest, '5|t|1|5|3|new|6', "an insert goes to its key's shard, with every default";
like $router->error('SELECT next_shard_id(5)'), qr/55000/, 'the router cannot have made the id';
is $fleet->node('two')->sql('SELECT id FROM shard_0005.photos'), $id, 'the owner has the row';
is scans("EXPLAIN SELECT * FROM photos WHERE id = $id"), 'photos_shard_0005', 'a lookup visits one shard';
is scans(<<~"SQL"), 'photos_shard_0005', '... also with $1 in a generic plan';
    SET plan_cache_mode = force_generic_plan;
    PREPARE lookup(bigint) AS SELECT * FROM photos WHERE id = \$1;
    EXPLAIN EXECUTE lookup($id);
    SQL
is $router->sql("UPDATE photos SET caption = caption || random() * 0 WHERE id = $id RETURNING id, n, size"),
  "$id|1|7", 'an update';
$router->sql("COPY photos_in (user_id) FROM stdin;\n1\n-1\n\\.\n");
is $router->sql('SELECT id_shard(id) FROM photos WHERE caption IS NULL ORDER BY 1'), "1\n7", 'COPY';

$fleet->ctl(qw(router likes --key photo_id --key-is-id));
is $router->sql("INSERT INTO likes_in (photo_id) VALUES ($id) RETURNING id_shard(id)"), 5, '--key-is-id';
$fleet->ctl(qw(router tags --id photo_id --key photo_id --key-is-id));
$router->sql("INSERT INTO tags_in VALUES ($id, 'sea')");
is $router->sql("SELECT tag FROM tags WHERE photo_id = $id"), 'sea', '--id';
$fleet->ctl('router', q{User's %s}, '--key', 'e"mail');
is $router->sql(<<~'SQL'), 't', 'a text key, and odd names';
    INSERT INTO "User's %s_in" ("e""mail") VALUES ('alice@example.com')
    RETURNING id_shard("I d") = shard_for_text("e""mail", 8)
    SQL

note 'Following a move';
$router->sql(qq{CREATE ROLE app; CREATE USER MAPPING FOR app SERVER idgen_one});
$fleet->ends([ 'move', 1, $odd ], 3, qr/needs CREATE USER MAPPING FOR "app"/, 'no user is locked out');
$router->sql('DROP USER MAPPING FOR app SERVER idgen_one');
my $session = $router->session;
$session->query_safe("PREPARE lookup AS SELECT caption FROM photos WHERE id = $id; EXECUTE lookup");
$session->query_safe('BEGIN; EXECUTE lookup');
$fleet->ends([qw(move 5 hub --lock-timeout 0.5)], 5, qr/(?<=^exit 5: )(?!.*pausing).*"hub": gave up/s,
    "a router's long transaction keeps a move from its pause");
$session->query_safe('COMMIT');
$fleet->ctl(qw(move --abort 5));
$session->query_safe('BEGIN; EXECUTE lookup');
$fleet->ends([qw(move 5 hub --offline --lock-timeout 0.5)], 5, qr/keeps the shard and takes writes.*gave up/s,
    '... and an offline one from its handover, since it still reads the old copy');
$session->query_safe('COMMIT');
$fleet->ctl(qw(move 5 hub));
is $session->query_safe('EXECUTE lookup'), 'sunset0', 'a prepared statement follows the shard';
$session->quit;
$fleet->ctl('add-node', $odd, $fleet->conninfo('two'), '--weight', 0);
$fleet->ctl('rebalance');
$fleet->ctl('remove-node', $odd);
is $router->sql('SELECT count(*) FROM photos UNION ALL SELECT count(*) FROM pg_foreign_server'), "3\n2",
  'a removed node takes its foreign server along';
$fleet->ends([qw(remove-node hub)], 3, qr/has routers/, 'a router stays in the map');

note 'Following a migration';
$router->sql('CREATE VIEW captions AS SELECT id, caption FROM photos');
like $fleet->ctl('migrate', '--file', $fleet->file('change.sql', <<~'SQL')), qr/renewed the router/, 'migrate renews it';
    ALTER TABLE photos DROP taken, ADD width int DEFAULT 640, ALTER n TYPE bigint;
    SQL
is $router->sql('INSERT INTO photos_in (user_id) VALUES (5) RETURNING width, n, pg_typeof(n)'),
  '640|2|bigint', 'columns are added, dropped and changed';
is $router->sql('SELECT count(*) FROM captions JOIN photos USING (id)'), 4, 'views stay';
is $fleet->findings, q{}, 'all is well';

note 'Triggers and warnings';
$fleet->ctl('migrate', '--file', $fleet->file('more.sql', <<~'SQL'));
    CREATE TABLE covers (photo bigint PRIMARY KEY REFERENCES photos);
    CREATE TABLE votes (id bigint DEFAULT next_shard_id(:shard), cover bigint REFERENCES covers,
        photo_id bigint, voter_id bigint, zone text);
    CREATE TABLE history (id bigint);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO history VALUES (id_shard(NEW.id)); RETURN NEW; END $$;
    CREATE TRIGGER note AFTER INSERT ON votes FOR EACH ROW EXECUTE FUNCTION note();
    CREATE FUNCTION careful() RETURNS trigger LANGUAGE plpgsql AS $$
        DECLARE photos bigint := public.id_shard(NEW.id);  -- not from photos
        BEGIN
            EXECUTE format('INSERT INTO %I.history (id) VALUES ($1)', TG_TABLE_SCHEMA) USING photos;
            NEW.zone := 'none';
            RETURN NEW;
        END $$;
    CREATE TRIGGER careful BEFORE INSERT ON votes FOR EACH ROW EXECUTE FUNCTION careful();
    SQL
my ($code, $output) = $fleet->run(qw(router votes --key voter_id));
like "$code: $output", qr/^3: .*shard_0000.note\(\) needs the search_path for history, id_shard/s,
  "a trigger's unqualified names are refused";
unlike $output, qr/careful/, '... but not a trigger that has none';
$fleet->ctl('migrate', '--file', $fleet->file('path.sql', $output =~ /(ALTER FUNCTION .*)/));
$fleet->ends([ qw(router votes --dry-run --key), @{ $_->[0] } ], 0, qr/\(see $_->[1]\), and --key-is-id is missing/,
    "a key that holds ids: @{ $_->[0] }")
  for [ ['cover'], 'photos.id' ], [ ['photo_id'], 'photos.id' ], [ [qw(voter_id --id voter_id)], '--id' ];
unlike $fleet->ctl(qw(router votes --dry-run --key cover --key-is-id)), qr/is missing/, '... but not with the flag';
unlike $fleet->ctl(qw(router votes --key voter_id)), qr/warning/, '... nor for another key';
my $vote = 'INSERT INTO votes_in (voter_id) VALUES (3)';
$router->sql($vote);
is $fleet->node($router->sql('SELECT shard_node(3)'))->sql('SELECT id FROM shard_0003.history'), "3\n3",
  "after the cure, the trigger finds its own shard's table";
$fleet->ctl(qw(exec -c), 'ALTER FUNCTION note() RESET ALL');
is $fleet->findings, 'router-search-path', 'check finds one that has lost its path';
$fleet->ctl(qw(exec -c), 'DROP TRIGGER note ON votes');

note 'What the manual says of upserts';
like $router->error("$vote ON CONFLICT (id) DO UPDATE SET zone = NULL"), qr/42P10/, 'no upsert';
is $router->sql("$vote ON CONFLICT DO NOTHING RETURNING voter_id"), 3, 'but DO NOTHING';

done_testing;
