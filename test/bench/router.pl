# The price of a router: building one, and a lookup through it.
use strict;
use warnings;

use Idgen::Bench qw(bench_node compare figure pgbench run_measured scaled);
use Idgen::Fleet;
use List::Util qw(max);
use Test::More;

my $fleet  = Idgen::Fleet->new(map { $_ => bench_node($_, bare => 1) } qw(hub one two));
my $hub    = $fleet->node('hub');
my $schema = $fleet->file('schema.sql', <<~'SQL');
    CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), user_id bigint NOT NULL,
                         caption text, taken timestamptz NOT NULL DEFAULT now());
    SQL
my ($few, $some, $many, $most) = map { max(2, scaled($_)) } 64, 500, 2000, 8192;

# Makes new shards on two nodes, and returns the seconds that a router on the third takes.
sub build {
    my ($shards) = @_;
    $fleet->start_afresh(hub => 0, one => 1, two => 1);
    $fleet->ctl('init', '--shards', $shards, '--file', $schema);
    return run_measured($fleet, qw(router photos --key user_id))->{seconds};
}

# What postgres_fdw sends to the node for one lookup, each in a round trip of its own.
my $remote_statements = <<~'SQL';
    START TRANSACTION ISOLATION LEVEL REPEATABLE READ;
    DECLARE c1 CURSOR FOR SELECT * FROM shard_0000.photos WHERE id = :id;
    FETCH 100 FROM c1;
    CLOSE c1;
    COMMIT TRANSACTION;
    SQL

sub compare_lookups {
    my ($shards) = @_;
    my $id = $hub->sql(<<~'SQL');
        CREATE FOREIGN TABLE bare (id bigint, user_id bigint, caption text, taken timestamptz)
            SERVER idgen_one OPTIONS (schema_name 'shard_0000', table_name 'photos');
        INSERT INTO photos_in (user_id) VALUES (0) RETURNING id;
        SQL
    is $hub->sql("SELECT count(*) FROM photos JOIN bare USING (id) WHERE id = $id"), 1, "$shards shards";

    my $lookup = sub { "SELECT * FROM $_[0] WHERE id = :id;\n" };
    my $us     = sub {
        my ($node, $script, $protocol) = @_;
        my @options = ('-t', scaled(2000), '-M', $protocol, '-D', "id=$id");
        return sub { 1e6 / (pgbench($fleet->node($node), $script, @options))[0] };
    };
    return compare(
        title       => "A lookup by id among $shards shards",
        unit        => 'us',
        contestants => [
            direct                              => $us->('one', $lookup->('shard_0000.photos'), 'extended'),
            "postgres_fdw's statements, direct" => $us->('one', $remote_statements,             'simple'),
            'a bare foreign table'              => $us->('hub', $lookup->('bare'),              'extended'),
            routed                              => $us->('hub', $lookup->('photos'),            'extended'),
            'routed, prepared'                  => $us->('hub', $lookup->('photos'),            'prepared'),
        ],
    );
}

compare(
    title       => 'idgenctl router',
    unit        => 's',
    rounds      => 2,
    contestants => [ "$some shards" => sub { build($some) }, "$many shards" => sub { build($many) } ],
);
for my $shards ($few, $many) {
    build($shards);
    compare_lookups($shards);
}
figure("idgenctl router, $most shards", build($most), 's');

done_testing;
