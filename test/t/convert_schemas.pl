# Both ways to convert leave an untidy schema as if it had been made with bigint.
use strict;
use warnings;

use Idgen::Conversion qw(conversion_server contents schema_of untidy_database);
use Test::More;

my ($fleet, $node) = conversion_server();
my @columns = ('shop.users.id', 'shop."Posts"."Id"', '--also', 'shop.likes.likeable_id');
my $convert = <<~'SQL';
    SET client_min_messages = error;
    SELECT FROM idgen_convert_column('shop.users', 'id', 5);
    SELECT FROM idgen_convert_column('shop."Posts"', 'Id', 5);
    ALTER TABLE shop.likes ALTER likeable_id TYPE bigint;
    SQL

my @ideal = untidy_database($fleet, 'ideal', 'bigint');
$node->sql($convert, @ideal);
my ($schema, $rows) = (schema_of($node, 'ideal'), contents($node, @ideal));

subtest 'idgen_convert_column' => sub {
    my @db     = untidy_database($fleet, 'blocking', 'integer');
    my $before = schema_of($node, 'blocking');
    like $node->sql(q{SELECT * FROM idgen_convert_column('shop.users', 'id', 5, dry_run => true)}, @db),
      qr/DROP VIEW api.users.*TYPE bigint.*CREATE VIEW api.users.*REFRESH MATERIALIZED VIEW shop.totals/s,
      'shows the statements for views in a dry run';
    is_deeply schema_of($node, 'blocking'), $before, 'which changes nothing';
    $node->sql($convert, @db);
    is_deeply schema_of($node, 'blocking'), $schema, 'keeps the schema';
    is contents($node, @db), $rows, 'and the rows';
};

subtest 'idgenctl convert' => sub {
    my @db     = untidy_database($fleet, 'online', 'integer');
    $node->sql(q{CREATE PROCEDURE archive() LANGUAGE plpgsql AS 'BEGIN INSERT INTO a SELECT * FROM shop.users; END'}, @db);
    like $fleet->ctl(qw(convert --shard 5 --dry-run), @columns), qr/archive.. seems to rely on the order/,
      'warns of a function that copies by position';
    $node->sql('DROP PROCEDURE archive', @db);
    my $before = schema_of($node, 'online');
    my $plan   = $fleet->ctl(qw(convert --shard 5 --dry-run), @columns);
    like $plan, qr/columns of table shop.users will change order: id, boss will come last/,
      'says in a dry run what will differ';
    like $plan, qr/would widen "Id", "user id", reviewer in shop."Posts".*CREATE VIEW api.users/s,
      'and what it would do';
    is_deeply schema_of($node, 'online'), $before, 'which changes nothing';

    my $output = $fleet->ctl(qw(convert --shard 5), @columns);
    is scalar(() = $output =~ /^filling shop."Posts"$/mg), 1, 'makes one pass over a table';
    is_deeply schema_of($node, 'online'), $schema, 'keeps the schema';
    is contents($node, @db), $rows, 'and the rows, with no trigger or rule fired';
    is $node->sql(<<~'SQL', @db), q{}, 'leaves nothing that a dump would not show';
        SELECT attrelid::regclass FROM pg_attribute WHERE attname ~ '_idgen_'
        UNION ALL SELECT indexrelid FROM pg_index WHERE NOT indisvalid
        SQL
    is $node->sql(<<~'SQL', @db), '5|5', 'and the new ids reach every table';
        WITH u AS (INSERT INTO api.users (email) VALUES ('new') RETURNING id),
            e AS (INSERT INTO shop.events (user_id, day) SELECT id, 3 FROM u)
        INSERT INTO shop."Posts" ("user id", reviewer) SELECT id, id FROM u
        RETURNING id_shard("Id"), id_shard("user id")
        SQL

    $node->append_conf('postgresql.conf', 'idgen.node_shard = 9');
    $node->reload;
    $fleet->ctl(qw(convert --node --layout instagram shop.wide.user_id));
    is $node->sql(q{SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'shop.wide'::regclass}, @db),
      q{next_node_id('instagram'::id_layout)}, '--node and --layout choose the default';
};

subtest 'what ALTER TYPE would lose or cannot do' => sub {
    my $more = <<~'SQL';
        ALTER INDEX shop."odd; %s 'index'" ALTER 1 SET STATISTICS 7;
        ALTER INDEX shop.events_old_day_user_id_idx RENAME TO own_name;
        ALTER TABLE shop."Posts" ADD FOREIGN KEY (email) REFERENCES shop.users (email);
        ALTER STATISTICS shop.post_stats SET STATISTICS 7;
        ALTER TABLE shop.notes_own ALTER user_id SET NOT NULL;
        ALTER TABLE shop.notes ALTER user_id SET NOT NULL;
        SQL
    $node->sql($more, @ideal);
    my @db = untidy_database($fleet, 'more', 'integer');
    $node->sql($more, @db);
    my $error = $node->error(q{SELECT idgen_convert_column('shop.users', 'id', 5, dry_run => true)}, @db);
    like $error, qr/55000.*cannot rebuild index shop.users_email_id_key/s, 'a dry run foresees a failure';
    is $error =~ /cannot keep constraint notes_own_user_id_not_null/ ? 1 : 0, $node->pg_version >= 18 ? 1 : 0,
      'and one that only 18 has';
    $fleet->ctl(qw(convert --shard 5), @columns);
    is_deeply schema_of($node, 'more'), schema_of($node, 'ideal'), 'online, all is kept';
};

done_testing;
