# Routers that earlier releases made go on working, and "idgenctl upgrade" makes them as safe as new.
use strict;
use warnings;

use Idgen::Fleet;
use Idgen::Released qw(released_folder);
use Test::More;

my %released = map { $_ => released_folder($_) } qw(1.0.0 1.1.0);
my $fleet    = Idgen::Fleet->new(server => {});
my $server   = $fleet->node('server');
$server->sql('CREATE ROLE keeper LOGIN');
my $first;

sub routed { my ($sql) = @_; return $server->sql($sql, db => $first) }
sub routed_error { my ($sql) = @_; return $server->error($sql, db => $first) }
sub as_keeper { my ($code) = @_; local $ENV{PGUSER} = 'keeper'; return $code->() }

# A plain owner makes two nodes and their shards with that release, and a superuser the routers.
sub start_fleet {
    my ($version, $schema, @routers) = @_;
    my @nodes = map { $_ . $version =~ tr/.//dr } qw(a b);
    $first = $nodes[0];
    $server->sql("CREATE DATABASE $_ OWNER keeper") for @nodes;
    $server->sql("CREATE EXTENSION idgen VERSION '$version'", db => $_, user => 'keeper') for @nodes;
    $fleet->enter($fleet->conninfo(server => $first));
    local $fleet->{program} = "$released{$version}/idgenctl";
    as_keeper sub {
        $fleet->ctl('add-node', $_, $fleet->conninfo(server => $_)) for @nodes;
        $fleet->ctl(qw(init --shards 2 --file), $fleet->file('schema.sql', $schema));
    };
    $fleet->ctl('router', split) for @routers;
    return;
}

subtest '1.0.0' => sub {
    start_fleet('1.0.0', <<~'SQL', 'events --key k', 'film --key rating');
        CREATE TABLE events (id bigint DEFAULT next_shard_id(:shard), k int, v text, seen timestamptz) PARTITION BY LIST (v);
        CREATE TABLE events_old PARTITION OF events FOR VALUES IN ('old');
        CREATE TABLE events_new PARTITION OF events DEFAULT;
        INSERT INTO events (k, v) VALUES (:shard, 'old'), (:shard, 'new');
        CREATE TYPE rating AS ENUM ('G', 'R', 'NC');
        CREATE DOMAIN minutes AS int;
        CREATE TABLE film (id bigint DEFAULT next_shard_id(:shard), rating rating, cut rating, length minutes,
            made rating GENERATED ALWAYS AS (NULL) STORED, n minutes GENERATED ALWAYS AS (1) STORED);
        SQL
    routed(q{INSERT INTO film_in (rating, cut, length) VALUES ('G', 'R', 9), ('R', 'NC', 10)});
    my $films = routed('SELECT * FROM film ORDER BY id');
    my $stamp = q{UPDATE events SET seen = now() WHERE k = 1 AND random() < 2 AND v || '' = 'old'};
    is routed("BEGIN; $stamp; SELECT count(seen) FROM events; ROLLBACK"), 2, 'without guards, a router changes two rows for one';

    $fleet->ends([qw(upgrade --dry-run)], 0, qr/would guard 4 tables/, '--dry-run');
    my $writer = $server->session(db => 'b100');
    $writer->query_safe('BEGIN; DELETE FROM shard_0001.film');
    as_keeper sub {
        $fleet->ends([ 'upgrade', @{$_} ], 3, qr/does not own the router/, "upgrade @{$_} needs the routers' owner") for ['-n'], [];
    };
    $fleet->ends([qw(upgrade --lock-timeout 0.2)], 5, qr/gave up waiting/, 'a long transaction holds the guards up');
    $writer->quit;
    $fleet->ends(['upgrade'], 0, qr/guarded 1 table/, 'the next upgrade adds the rest');
    like routed_error($stamp), qr/0A000: a router cannot run this/, '... and the guards work';

    my (undef, $output) = $fleet->run('check');
    is join(q{ }, $output =~ /public.film on node "a100" has column "(\w+)"/g), 'rating cut made',
      'check names each column that was declared as text';
    $fleet->ends([qw(router film --key rating)], 3, qr/partition key cannot be altered/, 'a key cannot be mended in place');
    routed('DROP TABLE film_in');
    $fleet->ctl(qw(router film --key rating));
    is routed('SELECT * FROM film ORDER BY id'), $films, 'the renewed router reads the same';
    is routed('SELECT cut, length FROM film ORDER BY cut, length'), "R|9\nNC|10", '... and sorts as the shards do';
    is $fleet->findings, q{}, 'all is well';
};

subtest '1.1.0' => sub {
    my @routers = ('by_id --key k', 'by_hash --key k --hash', 'by_ids --key k --key-is-id', 'by_key --key k --by key',
        'by_text --key k --by key --hash');
    start_fleet('1.1.0', join(q{}, <<~'TYPES', map { <<~"SQL" } map {/(\w+)/} @routers), @routers);
        CREATE TYPE mood AS ENUM ('glad', 'it''s');
        CREATE COLLATION plain FROM "C";
        CREATE TYPE span AS RANGE (subtype = text, collation = plain);
        CREATE TYPE whole AS (mood mood, "Spans" span_multirange, word text COLLATE plain);
        TYPES
        CREATE TABLE $_ (id bigint DEFAULT next_shard_id(:shard), k bigint NOT NULL, v int DEFAULT 3 UNIQUE INITIALLY DEFERRED, w whole[]);
        SQL
    routed(q{ALTER SERVER idgen_b110 OPTIONS (ADD async_capable 'true'); INSERT INTO by_id_in (k) VALUES (0), (1)});
    is routed('SELECT count(*) FROM by_id'), 2, 'it works before the upgrade';
    routed(q{CREATE ROLE web SUPERUSER; CREATE USER MAPPING FOR web SERVER idgen_b110});
    $fleet->ends(['upgrade'], 3, qr/cannot reach node "a110" for role "web"/, 'upgrade locks out no role that lacks a mapping for the own node');
    routed('DROP USER MAPPING FOR web SERVER idgen_b110');
    unlike $fleet->ctl('upgrade'), qr/warning/, 'then it goes through';
    is $fleet->findings, q{}, "each router's rule and types are read as that release wrote them";
    is routed('INSERT INTO by_key (k) VALUES (0), (1); TRUNCATE by_key; SELECT count(*) FROM by_key'), 0, 'TRUNCATE still works';
    unlike routed('EXPLAIN TABLE by_id'), qr/Async/, 'queries go one node at a time';
    like routed_error("INSERT INTO by_key (k, v) VALUES (0, 1), (1, 2), ($_, 1 + $_ % 2)"), qr/23505/, 'a COMMIT fails' for 2, 3;
    is routed('SELECT count(*) FROM by_key'), 0, '... on both nodes';
    $server->sql('CREATE DATABASE staging TEMPLATE a110');
    like $server->error($_, db => 'staging'), qr/55000/, "a copy reaches no original: $_"
      for 'TRUNCATE by_id', map { "$_ idgen_router.by_id_shard_0001" } 'TRUNCATE', 'DELETE FROM';
    $fleet->ctl('router', split) for @routers;
    is $fleet->findings, q{}, 'router knows them for its own';
};

done_testing;
