# A router over many shards: building it in batches, and reading all of it.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet  = Idgen::Fleet->new(server => {});
my $server = $fleet->node('server');
$server->sql('CREATE DATABASE two');
$fleet->add('server');
$fleet->ctl('add-node', 'two', $fleet->conninfo(server => 'two'));
$fleet->ctl(qw(init --shards 66 --file), $fleet->file('schema.sql', <<~'SQL'));
    CREATE TABLE photos (id bigint DEFAULT next_shard_id(:shard), user_id int, stars int DEFAULT 3);
    INSERT INTO photos (user_id) VALUES (:shard), (:shard + 66);
    SQL
my @router = qw(router photos --key user_id);

note 'A build that stops part-way';
$server->sql('CREATE SCHEMA idgen_router; CREATE TABLE idgen_router.photos_in_shard_0001 ()');
$fleet->ends(\@router, 1, qr/"photos_in_shard_0001" already exists/, 'a name is taken');
is $server->sql(q{SELECT relname FROM pg_class WHERE relkind = 'p' ORDER BY 1}),
  "photos_in_unfinished\nphotos_unfinished", 'no reader can take an incomplete router for the real one';
$fleet->ends([qw(router photos --key stars)], 3, qr/"photos_in_unfinished" exists/, 'another key cannot continue it');
$server->sql('DROP TABLE idgen_router.photos_in_shard_0001; ALTER TABLE photos_in_unfinished ADD CHECK (stars < 6)');
$fleet->ctl(@router);
is $server->sql('SELECT count(*), count(DISTINCT tableoid) FROM photos'), '132|66', 'the next run finishes it';
is $server->sql(q{SELECT count(*) FROM pg_constraint WHERE conname ~ 'stars' AND NOT conislocal}), 66,
  'partitions inherit what a user has added to the table';

$server->sql(q{COMMENT ON TABLE photos IS 'our own words'});
is $fleet->ctl(@router) =~ /routing/ && $server->sql(q{SELECT obj_description('photos'::regclass)}), 'our own words',
  "a router's comment is its users'";

note 'A query over all shards';
unlike $server->sql('EXPLAIN TABLE photos'), qr/Async/, 'it asks one node at a time';

done_testing;
