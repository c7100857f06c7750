# Two primaries with the same DDL, which take inserts and replicate them to each other.
use strict;
use warnings;

use Idgen::Node;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my %primary = map {
    $_ => Idgen::Node->create("primary$_", init => [ allows_streaming => 'logical' ],
        conf => "idgen.node_shard = $_")
} 1, 2;
my @both = @primary{ 1, 2 };

# Before 16 a server passes on what it received, so each must drop its own rows when they return.
my $has_origin = $primary{1}->sql(q{SELECT current_setting('server_version_num')::int >= 160000}) eq 't';
my $drop_echoes = $has_origin ? q{} : <<~'SQL';
    CREATE FUNCTION skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER echo BEFORE INSERT ON posts FOR EACH ROW
        WHEN (id_shard(NEW.id) = idgen_node_shard()) EXECUTE FUNCTION skip_row();
    ALTER TABLE posts ENABLE REPLICA TRIGGER echo;
    SQL

$_->sql(<<~"SQL") for @both;
    CREATE TABLE posts (id bigserial PRIMARY KEY, site int DEFAULT idgen_node_shard());
    SELECT idgen_convert_column('posts', 'id');
    $drop_echoes
    CREATE PUBLICATION posts FOR TABLE posts;
    SQL
for my $number (1, 2) {
    my $other   = $primary{ 3 - $number }->connstr('postgres');
    my $options = 'copy_data = false' . ($has_origin ? ', origin = none' : q{});
    $primary{$number}
      ->sql("CREATE SUBSCRIPTION other CONNECTION \$\$$other\$\$ PUBLICATION posts WITH ($options)");
}

# Ids ahead of the clock follow on from the horizon. With the same horizon, both servers use the
# same ticks and sequence numbers, so only the shard can keep their ids apart.
my $hours = 0;

sub insert_on_both {
    my ($rows) = @_;
    my $target = $primary{1}->sql(q{SELECT now() + interval '1 hour' * } . ++$hours);
    my @sessions = map { $_->session } @both;
    $_->query_safe(<<~"SQL") for @sessions;
        SELECT idgen_advance_to('$target', force => true);
        BEGIN;
        INSERT INTO posts SELECT FROM generate_series(1, $rows);
        SQL
    $_->query_safe('COMMIT') for @sessions;
    $_->quit for @sessions;
    return;
}

insert_on_both(5000) for 1 .. 2;
$_->wait_until('SELECT count(*) = 20000 FROM posts') for @both;
for my $number (1, 2) {
    is $primary{$number}->sql('SELECT site, id_shard(id), count(*) FROM posts GROUP BY 1, 2 ORDER BY 1'),
      "1|1|10000\n2|2|10000", "server $number has all the rows, each with its maker's number";
}
is $primary{1}->sql('SELECT count(DISTINCT (id_time(id), id_sequence(id))) FROM posts'), 10_000,
  'nothing but that number tells their ids apart';

# Replication keeps its order, so any echo of the earlier rows comes before these.
insert_on_both(1);
$_->wait_until('SELECT count(*) = 20002 FROM posts') for @both;
$_->wait_for_catchup('other') for @both;
unlike slurp_file($_->logfile), qr/ERROR/, 'replication met no conflict' for @both;

$_->sql('ALTER TABLE posts ALTER id SET DEFAULT next_shard_id(5)') for @both;
insert_on_both(100);
my @fixed = map { $_->sql('SELECT id FROM posts WHERE id_shard(id) = 5 ORDER BY id') } @both;
is scalar(split /\n/, $fixed[0]), 100,       'with a fixed shard, one server issues a hundred ids';
is $fixed[1],                     $fixed[0], 'and the other repeats them all';
ok $_->wait_for_log(qr/ERROR: .*(?:duplicate key|conflict=insert_exists)/), 'which stops replication'
  for @both;

done_testing;
