# Counters at their limit, while a dump runs, and in another extension's script.
use strict;
use warnings;

use Idgen::Node;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

my $node = Idgen::Node->create('main', conf => 'max_connections = 100');
my $dump = $node->basedir . '/dump';

sub restore {
    my ($name) = @_;
    $node->sql("CREATE DATABASE $name");
    $node->sql("\\i $dump", db => $name);
    return (db => $name);
}

subtest 'a counter that is dropped during a dump' => sub {
    my @db = $node->create_database('dropping');
    $node->sql(<<~'SQL', @db);
        SELECT idgen_create_counter(name), next_ticket_batch(name, 1000) FROM unnest('{gone, kept}'::text[]) name
        SQL
    my $dropper = $node->session(@db);
    $dropper->query_safe(q{BEGIN; SELECT idgen_drop_counter('gone')});
    my $pg_dump = IPC::Run::start([ qw(pg_dump -f), $dump, $node->connstr('dropping') ]);
    $node->wait_until('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
    $dropper->query_safe('COMMIT');
    $dropper->quit;
    ok $pg_dump->finish, 'does not fail it';

    my @copy = restore('dropped');
    like $node->error(q{SELECT next_ticket('gone')}, @copy), qr/42704/, 'and is not restored';
    cmp_ok $node->sql(q{SELECT next_ticket('kept')}, @copy), '>', 1000, 'while the other goes on';
};

subtest q{another extension's script} => sub {
    my $files = $node->config_data('--sharedir') . '/extension/idgen_test_shop';
    unlink "$files.control", "$files--1.sql";
    append_to_file("$files.control", "default_version = 1\nrequires = idgen\n");
    append_to_file("$files--1.sql",  <<~'SQL');
        SELECT idgen_create_counter('orders'), idgen_create_counter('brief'), idgen_drop_counter('brief');
        SQL
    my @db = $node->create_database('shop');
    is $node->error(q{CREATE EXTENSION idgen_test_shop; SELECT next_ticket_batch('orders', 50)}, @db), q{},
      'can create and drop counters';
    $node->command_ok([ qw(pg_dump -f), $dump, 'shop' ], 'a dump');
    cmp_ok $node->sql(q{SELECT next_ticket('orders')}, restore('shop_copy')), '>', 50, 'carries their state';
    cmp_ok $node->sql(q{DROP EXTENSION idgen_test_shop; SELECT next_ticket('orders')}, @db), '>', 50,
      'and they outlive that extension';
    unlink "$files.control", "$files--1.sql";
};

subtest '10,000 counters, with the stock lock table' => sub {
    $node->sql(<<~'SQL');
        SELECT count(idgen_create_counter(n::text)), count(idgen_advance_counter(n::text, n))
        FROM generate_series(1, 10000) n
        SQL
    like $node->error(q{SELECT idgen_create_counter('more')}), qr/53400: too many counters.*idgen.max_counters/s,
      'are the limit';
    $node->sql(q{SET idgen.max_counters = 10001; SELECT idgen_create_counter('more')});

    my $status = <<~'SQL';
        BEGIN;
        SELECT count(*), count(*) FILTER (WHERE name = reserved_to::text) FROM idgen_counter_status;
        SELECT count(*) < 100 FROM pg_locks;
        SQL
    is $node->sql($status), "10001|10000\nt", 'the status shows them all, and keeps no lock on them';
    $node->command_ok([ qw(pg_dump -f), $dump, 'postgres' ], 'they can be dumped');
    is $node->sql($status, restore('many')), "10001|10000\nt", 'and restored, even past the limit';
};

done_testing;
