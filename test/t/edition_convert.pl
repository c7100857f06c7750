# Converting and leaving with the SQL edition.
use strict;
use warnings;

use Idgen::Conversion qw(contents conversion_server kill_at owned_database schema_of);
use Idgen::Edition    qw(edition_file);
use Test::More;

my ($fleet, $node) = conversion_server();
my $edition = edition_file('idgen.sql');
my $layout  = 'twitter epoch=2020-01-01';

sub untidy {
    my ($name, $type) = @_;
    return owned_database($fleet, $name, "$edition CREATE EXTENSION citext;\n\\set key $type\n\\i test/t/convert_untidy.sql");
}

my $convert = 'SET client_min_messages = error; ALTER TABLE shop.likes ALTER likeable_id TYPE bigint; '
  . "SELECT FROM idgen.idgen_convert_column('shop.users', 'id', 5, '$layout')";
my @ideal   = untidy('ideal', 'bigint');
$node->sql($convert, @ideal);


my @blocking = untidy('blocking', 'integer');
like $node->error(q{SELECT idgen.idgen_convert_column('shop.users', 'id')}, @blocking), qr/55000: .*needs a shard number/,
  'a conversion needs a shard';
my $others = q{SELECT FROM idgen.idgen_convert_column('shop."Posts"', 'Id', 5)};
$node->sql("SET client_min_messages = error; $others", @ideal);
my @expected = (schema_of($node, 'ideal'), contents($node, @ideal));
$node->sql("$convert; $others", @blocking);
is_deeply [ schema_of($node, 'blocking'), contents($node, @blocking) ], \@expected, 'idgen_convert_column keeps an untidy schema';

my @online = untidy('online', 'integer');
my @users  = (qw(convert --shard 5 --layout), $layout, qw(shop.users.id --also shop.likes.likeable_id));
$fleet->ends([qw(convert --node shop.users.id)], 3, qr/needs a shard number/, 'idgenctl refuses --node');
$fleet->ctl(@users);
$fleet->ctl(qw(convert --shard 5), 'shop."Posts"."Id"');
is_deeply [ schema_of($node, 'online'), contents($node, @online) ], \@expected, 'and so does idgenctl convert';

my @db = owned_database($fleet, 'small', <<~"SQL");
    $edition
    CREATE TABLE users (id serial PRIMARY KEY);
    CREATE TABLE posts (author int REFERENCES users);
    CREATE TABLE computed (id bigint DEFAULT idgen.next_shard_id(5, ('js' || '53')::idgen.id_layout));
    CREATE TABLE foreign_ids (id bigint PRIMARY KEY);
    INSERT INTO foreign_ids VALUES (9000000000000000000);
    SQL
like $node->error("SELECT idgen.idgen_convert_column('foreign_ids', 'id', 5, 'twitter epoch = 2020-01-01 12:00')", @db),
  qr/22023: ids in .* do not fit layout/, 'ids of another layout are refused, however this one is spelled';

@users = (qw(convert --shard 5 --layout js53 users.id));
kill_at($fleet, 'small', 'VALIDATE', @users);
unlike $fleet->ctl(@users), qr/copying|swapp/, 'a run that was killed after its swap is only finished';

my $insert = q{INSERT INTO users DEFAULT VALUES;
    SELECT max(id) = lastval() AND max(id) = currval('users_id_seq') AND max(id) > 2^32 FROM users};
is $node->sql($insert, @db), 't', 'lastval() and currval() give the id';
for my $to (qw(extension sql)) {
    $node->sql(edition_file("idgen-switch-to-$to.sql"), db => 'small');
    is $node->sql($insert, @db), 't', "also after a switch to $to";
}

$node->sql(q{CREATE OR REPLACE FUNCTION idgen_private.edition_version() RETURNS text RETURN '9.0.0'}, @db);
$fleet->ends([qw(convert --shard 5 posts.author)], 3, qr/has idgen 9.0.0, and this is idgenctl/, 'idgenctl needs its own release');

is $node->sql('SELECT object, remains FROM idgen.idgen_leave(dry_run => true) WHERE remains IS NOT NULL', @db),
  'column id of table public.computed|Its layout is not a constant.', q{leaving lists what remains, and nothing of idgen's own};
my $last = $node->sql('SELECT max(id) FROM users', @db);
is $node->sql(<<~"SQL", @db), 't', 'after which the edition can go, and a sequence goes on above its ids';
    DROP TABLE computed;
    SELECT count(*) FROM idgen.idgen_leave() \\gset
    SELECT idgen.idgen_uninstall() \\gset
    INSERT INTO users DEFAULT VALUES RETURNING id > $last
    SQL

done_testing;
