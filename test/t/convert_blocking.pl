# idgen_convert_column() among other sessions, other generators' ids and a clock that misbehaves.
use strict;
use warnings;

use Idgen::Node;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

my $node = Idgen::Node->create('main', clock => '+0', conf => "wal_level = logical\ndeadlock_timeout = 20s");

sub convert {
    my ($table, @more) = @_;
    return 'SELECT * FROM idgen_convert_column(' . join(', ', "'$table', 'id', 5", @more) . ')';
}

sub next_is_greatest {
    my ($table, $name) = @_;
    return is $node->sql("INSERT INTO $table DEFAULT VALUES RETURNING id > (SELECT max(id) FROM $table)"),
      't', $name;
}

sub table_ahead {
    my ($table, $interval) = @_;
    return $node->sql(<<~"SQL");
        SELECT idgen_reset_horizon(now());
        CREATE TABLE $table AS SELECT make_id(now() + '$interval', 8191, 1023) AS id;
        SQL
}

sub wait_for_waiters {
    my ($count) = @_;
    return $node->wait_until("SELECT count(*) = $count FROM pg_locks WHERE NOT granted");
}

subtest 'a function with the epoch of Instagram' => sub {
    $node->sql(<<~'SQL');
        CREATE SEQUENCE counter;
        CREATE FUNCTION old_id() RETURNS bigint LANGUAGE plpgsql AS $$
        DECLARE
            ms bigint := floor(extract(epoch FROM clock_timestamp()) * 1000) - 1314220021721;
        BEGIN
            RETURN ms * 8388608 + 5 * 1024 + nextval('counter') % 1024;
        END $$;
        CREATE TABLE photos (id bigint PRIMARY KEY DEFAULT old_id());
        INSERT INTO photos SELECT FROM generate_series(1, 500);
        SQL
    like $node->error(convert('photos')), qr/22023.*layout "default".*Try layout => 'instagram'/s,
      'is refused for the default layout, with the preset that fits';
    like $node->error(convert('photos', q{'js53'})), qr/beyond its end.*'instagram'/s,
      'and for one too narrow';
    $node->sql(convert('photos', q{'instagram'}));
    next_is_greatest('photos', 'converts to that preset');
    is $node->sql(q{SELECT count(*) FROM photos WHERE id_shard(id, 'instagram') = 5
        AND id_between(id, now() - interval '10 min', now() + '2 s', 'instagram')}), 501,
      'in which old and new ids decode alike';
};

subtest q{pgEdge's layout, whose ids are behind the default's} => sub {
    $node->sql(<<~'SQL');
        CREATE TABLE edge (id bigint PRIMARY KEY);
        INSERT INTO edge VALUES ((extract(epoch FROM now()) * 1000 - 1672531200000)::bigint << 22 | 4097);
        SQL
    like $node->error(convert('edge')), qr/22023.*Try layout => 'pgedge'/s, 'is recognized';
    $node->sql(convert('edge', q{'pgedge'}));
    next_is_greatest('edge', 'and converts');
};

subtest 'an epoch of their own' => sub {
    my $own = q{'instagram epoch=2016-01-01T00:00:00+08:00'};
    $node->sql(<<~"SQL");
        CREATE TABLE own AS SELECT make_id(now(), 1, 7, $own) AS id;
        CREATE TABLE idle AS SELECT make_id(created_at, 1, 7, $own) AS id, created_at
        FROM (SELECT now() - interval '3 days') t (created_at);
        CREATE TABLE flakes AS SELECT make_id(created_at, 1, 7, 'sonyflake epoch=2021-01-01') AS id, created_at
        FROM generate_series(now() - interval '9 days', now(), '1 day') created_at;
        CREATE TABLE tweets AS SELECT make_id(created_at, 1, 7, 'twitter') AS id, created_at
        FROM (SELECT now() - interval '300 days') t (created_at);
        SQL
    my $advice = qr/No preset fits them.*layout => 'instagram epoch=2015-12-31T16:00Z'/s;
    like $node->error(convert('own')),  $advice, 'is worked out from the greatest id';
    like $node->error(convert('idle')), $advice, q{or from its row's time};
    like $node->error(convert('own', q{'instagram epoch=2016-01-01'})), $advice, 'also if only hours are wrong';
    like $node->error(convert('flakes', q{'js53'})), qr/layout => 'sonyflake epoch=2021-01-01T00:00Z'/,
      'an older row tells the fields';
    like $node->error(convert('tweets', q{'js53'})), qr/Try layout => 'twitter'/,
      'a preset that agrees with the row is named, however old that is';

    my (undef, undef, $warning) = $node->psql('postgres', convert('own', q{'instagram'}, 'dry_run => true'));
    like $warning, qr/WARNING: +ids in column id of table public.own may not be in layout.*$advice/s,
      'a layout that puts them in the past gets a warning';
    (undef, undef, $warning) = $node->psql('postgres', convert('own', q{'instagram epoch=2015-12-31T16:00Z'}));
    like $warning . $node->sql("SELECT id_shard(id, $own) FROM own"), qr/\A(?!.*may not be).*1\z/s, 'and the suggested one none';
};

subtest 'ids a little ahead' => sub {
    table_ahead('near', '50 s');
    my $horizon = $node->sql('SELECT idgen_horizon()');
    like $node->sql(convert('near', 'dry_run => true')), qr/idgen_advance_to\(.*\)\|f\z/,
      'a dry run ends with the advance';
    is $node->sql('SELECT idgen_horizon()'), $horizon, 'and does not make it';
    $node->sql(convert('near'));
    next_is_greatest('near', 'a real one does');

    table_ahead('lent', '50 s');
    $node->sql('CREATE ROLE app LOGIN; ALTER TABLE lent OWNER TO app');
    like $node->error(convert('lent'), user => 'app'), qr/42501: permission denied to advance/,
      q{the table's owner may not advance};
    $node->sql('SELECT idgen_advance_to(id_time(id)) FROM lent');
    is $node->error(convert('lent'), user => 'app'), q{}, 'and need not, once another has';
};

subtest 'ids far ahead' => sub {
    table_ahead('far', '2 hours');
    like $node->error(convert('far')), qr/22023.*wrong clock/s, 'are refused';
    $node->sql('SELECT idgen_advance_to(id_time(id), force => true) FROM far; ' . convert('far'));
    next_is_greatest('far', 'until the horizon has been forced');
    $node->sql('CREATE TABLE random AS SELECT 9223372036854775807 AS id');
    like $node->error(convert('random')), qr/No preset fits/, 'ids of no layout get no preset';
};

subtest 'an id that only the sequence remembers' => sub {
    $node->sql(<<~'SQL');
        SELECT idgen_reset_horizon(now());
        CREATE SEQUENCE shared;
        CREATE TABLE sharer (id bigint DEFAULT nextval('shared'));
        CREATE TABLE drawn AS SELECT setval('shared', make_id(now() + '50 s', 9, 0));
        SQL
    $node->sql(convert('sharer'));
    is $node->sql('INSERT INTO sharer DEFAULT VALUES RETURNING id > (TABLE drawn)'),
      't', 'is passed too';
};

subtest 'a row that commits while the conversion waits' => sub {
    table_ahead('racing', '-1 hour');
    my ($writer, $converter) = map { $node->session } 1 .. 2;
    $writer->query_safe(q{BEGIN; INSERT INTO racing VALUES (make_id(now() + '50 s', 9, 0))});
    $node->send_to($converter, 'SET client_min_messages = error; ' . convert('racing'));
    wait_for_waiters(1);
    $writer->query_safe('COMMIT');
    $converter->query_safe('SELECT');
    next_is_greatest('racing', 'counts');
    $_->quit for $writer, $converter;
};

subtest 'writers throughout' => sub {
    $node->sql(<<~'SQL');
        SELECT idgen_reset_horizon(now());
        CREATE TABLE busy (id int GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, client int, turn bigserial);
        CREATE TABLE notes (busy int REFERENCES busy);
        SQL

    # Two gates put the conversion between each client's 100th and 200th row. The statement locks
    # "notes" first when it is run again, which is the opposite of the conversion's first choice.
    my $script = $node->basedir . '/script';
    append_to_file($script, <<~'SQL');
        \set n :n + 1
        BEGIN;
        WITH b AS (INSERT INTO busy (client) VALUES (:client_id) RETURNING id)
        INSERT INTO notes SELECT id FROM b;
        SELECT pg_advisory_xact_lock_shared(1) WHERE :n = 100;
        COMMIT;
        SELECT pg_advisory_xact_lock_shared(2) WHERE :n = 200;
        SQL
    my ($keeper, $converter) = map { $node->session } 1 .. 2;
    $keeper->query_safe('SELECT pg_advisory_lock(1)');
    $converter->query_safe('SELECT pg_advisory_lock(2)');
    my @command = (qw(pgbench -n -M prepared -D n=0 -c 4 -t 300 -f), $script, $node->connstr('postgres'));
    my $pgbench = IPC::Run::start(\@command, \undef, \my $out, \my $err);
    wait_for_waiters(4);
    $node->send_to($converter, 'SET client_min_messages = error; ' . convert('busy'));
    wait_for_waiters(5);
    $_->quit for $keeper, $converter;
    $pgbench->finish;
    like $out, qr{processed: 1200/1200}, 'see no error and no deadlock' or diag $err;

    is $node->sql(<<~'SQL'), '1200|t|t', 'lose no row, and get rising ids from both generators';
        SELECT count(*), bool_and(id > previous), min(id) = 1 AND id_shard(max(id)) = 5
        FROM (SELECT id, lag(id) OVER (PARTITION BY client ORDER BY turn) AS previous
            FROM busy JOIN notes ON notes.busy = id) b
        SQL
};

subtest q{the caller's lock_timeout} => sub {
    $node->sql('CREATE TABLE free (id serial PRIMARY KEY); CREATE TABLE held (id bigint REFERENCES free)');
    my $reader = $node->session;
    $reader->query_safe('BEGIN; TABLE held');
    like $node->error('SET lock_timeout = 1; ' . convert('free')), qr/55P03.*lock on public.held/s,
      'ends the wait, before any rewrite';
    $reader->quit;
    like $node->sql(q{BEGIN; SET lock_timeout = '80s'; } . convert('free') . '; SHOW lock_timeout'),
      qr/^80s\z/m, 'and is left as it was';
};

subtest 'publications' => sub {
    $node->sql('CREATE TABLE sent (id serial, secret text); CREATE PUBLICATION whole FOR TABLE sent');
    my (undef, undef, $warning) = $node->psql('postgres', convert('sent', 'dry_run => true'));
    like $warning, qr/WARNING.*column id of public.sent is published/s, 'get a warning';
    return if $node->pg_version < 15;    # which brought row filters
    $node->sql('CREATE PUBLICATION filtered FOR TABLE sent (id) WHERE (id > 0)');
    $node->sql(convert('sent'));
    is $node->sql(q{SELECT rowfilter, attnames FROM pg_publication_tables WHERE pubname = 'filtered'}),
      '(id > 0)|{id}', 'and keep their filters and lists of columns';
};

subtest 'a shard of another node' => sub {
    $node->sql('CREATE DATABASE mapped');
    $node->sql(<<~'SQL', db => 'mapped');
        CREATE SCHEMA "100%s";
        CREATE EXTENSION idgen SCHEMA "100%s";
        CREATE TABLE t (id serial);
        SET search_path = "100%s", public;
        SELECT idgen_convert_column('t', 'id', 6, 'js53');
        INSERT INTO idgen_nodes VALUES ('there', '');
        INSERT INTO idgen_shards VALUES (5, 'there');
        SQL
    like $node->error('SET search_path = "100%s", public; ' . convert('t'), db => 'mapped'),
      qr/shard 5 belongs to node "there"/, 'is refused';
    like $node->error('SET search_path = "100%s", public; ' . convert('t', 'dry_run => true'), db => 'mapped'),
      qr/shard 5 belongs to node "there"/, 'also by a dry run';
};

subtest 'a clock that steps back after the conversion' => sub {
    table_ahead('stepped', '-1 s');
    $node->sql(q{SELECT idgen_reset_horizon(now() - interval '1 hour'); } . convert('stepped'));
    $node->set_clock('-600');
    $node->restart('immediate');
    next_is_greatest('stepped', 'does not lead back among the old ids');
};

done_testing;
