# A new session's first statement, which is the only one where each request opens a connection.
use strict;
use warnings;

use Idgen::Bench qw(bench_node compare scaled);
use List::Util   qw(sum);
use Test::More;

# A commit's wait for the disk would hide the difference between the inserts.
local $ENV{PGOPTIONS} = '-c synchronous_commit=off';

sub server {
    my ($name, $conf, $shards) = @_;
    my $node = bench_node($name, conf => "shared_buffers = 128MB\n$conf");
    $node->sql(<<~'SQL');
        CREATE TABLE by_sequence (id bigserial PRIMARY KEY, n int);
        CREATE TABLE by_idgen (id bigint PRIMARY KEY DEFAULT next_shard_id(5), n int);
        SQL
    $node->sql("SELECT idgen_add_node('a', ''), idgen_set_local_node('a'); SELECT idgen_create_shards($shards)") if $shards;
    return $node;
}

my $preload = 'shared_preload_libraries = idgen';
my @servers = (
    [ 'not preloaded'              => server('plain',            q{}) ],
    [ 'not preloaded, 8192 shards' => server('mapped',           q{}, 8192) ],
    [ 'preloaded'                  => server('preloaded',        $preload) ],
    [ 'preloaded, 8192 shards'     => server('preloaded_mapped', $preload, 8192) ],
);
my $plain = $servers[0][1];

# The mean time of the statement alone, each in a psql of its own. pgbench would count 0 whenever the
# answer came before it next had the processor. After \connect, the old session's exit would count too.
sub first_ms {
    my ($node, $sql) = @_;
    return sub { sum(map { $node->sql("\\timing on\n$sql") =~ /^Time: ([\d.]+) ms/m } 1 .. scaled(40)) / scaled(40) };
}

# What the server takes to load a small library at all, which no extension can go below.
my @least = $plain->error('CREATE EXTENSION fuzzystrmatch') ? () : ('soundex, not preloaded' => first_ms($plain, q{SELECT soundex('a')}));

for my $case (
    [ SELECT => q{SELECT nextval('by_sequence_id_seq')},  'SELECT next_shard_id(5)', @least ],
    [ INSERT => 'INSERT INTO by_sequence (n) VALUES (1)', 'INSERT INTO by_idgen (n) VALUES (1)' ]
  )
{
    my ($verb, $with_sequence, $with_idgen, @others) = @{$case};
    compare(
        title       => "A new session's first $verb",
        unit        => 'ms',
        rounds      => 41,
        contestants => [ nextval => first_ms($plain, $with_sequence), @others, map { $_->[0] => first_ms($_->[1], $with_idgen) } @servers ],
    );
}
cmp_ok $_->[1]->sql('SELECT count(*) FROM by_idgen'), '>=', scaled(40), "$_->[0]: the rows were inserted" for @servers;

done_testing;
