# idgenctl import under 500 writes a second: its time, its memory, and the pause of --finish.
use strict;
use warnings;

use Idgen::Bench qw(bench_node figure finish_load run_measured scaled series start_load);
use Idgen::Fleet;
use List::Util qw(max);
use Test::More;

my $fleet  = Idgen::Fleet->new(map { $_ => bench_node($_, bare => 1) } qw(one two old));
my $old    = $fleet->node('old');
my $schema = $fleet->file('schema.sql', <<~'SQL');
    CREATE TABLE users (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), name text);
    CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), user_id bigint NOT NULL REFERENCES users,
                         n serial, note text);
    SQL

for my $case (split q{ }, $ENV{BENCH_IMPORTS} // '1000000:16 10000000:16 1000000:2000 10000000:2000') {
    my ($rows, $shards) = map { max(2, scaled($_)) } split /:/, $case;
    my ($users, $orders) = ($rows / 10, $rows - $rows / 10);
    $fleet->node($_)->sql('DROP DATABASE postgres (FORCE); CREATE DATABASE postgres', db => 'template1') for qw(one two old);
    $fleet->add($_) for qw(one two);
    $fleet->ctl('init', '--shards', $shards, '--file', $schema);
    $old->sql(<<~"SQL");
        CREATE TABLE users AS SELECT n AS id, md5(n::text) AS name FROM @{[ series($users) ]};
        CREATE TABLE orders (id serial, user_id int NOT NULL, n serial, note text);
        INSERT INTO orders (user_id, note) SELECT n % $users + 1, md5(n::text) FROM @{[ series($orders) ]};
        ALTER TABLE users ADD PRIMARY KEY (id);
        ALTER TABLE orders ADD PRIMARY KEY (id), ADD FOREIGN KEY (user_id) REFERENCES users;
        VACUUM ANALYZE; CHECKPOINT;
        SQL
    my $load = start_load($fleet->conninfo('old'), qw(-c 4 -R 500),
        '-f', $fleet->file(insert => "\\set n random(1, $users)\nINSERT INTO orders (user_id) VALUES (:n);"),
        '-f', $fleet->file(update => "\\set n random(1, $orders)\nUPDATE orders SET note = 'new' WHERE id = :n;"));
    my @import = ('import', '--from', $fleet->conninfo('old'), qw(--table users:id orders:user_id));
    my ($dry, $first, $finish) = map { run_measured($fleet, @import, @{$_}) } ['--dry-run'], [], ['--finish'];
    finish_load($load);

    my $count = 0;
    $count += $_->{values}{count} for @{ $fleet->json(qw(exec --jobs 2 -c), 'SELECT count(*) FROM orders')->{rows} };
    is $count, $old->sql('SELECT count(*) FROM orders'), 'every order is there';
    my $title = "Importing $rows rows into $shards shards";
    figure("$title, the dry run",       $dry->{seconds},                                      's');
    figure("$title, the first run",     $first->{seconds},                                    's');
    figure("$title, idgenctl's memory", $first->{kilobytes},                                  'kB');
    figure("$title, --finish",          $finish->{seconds},                                   's');
    figure("$title, its pause",         1000 * ($finish->{output} =~ /ready, ([\d.]+) s/)[0], 'ms');
}

done_testing;
