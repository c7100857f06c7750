# Where idgen is installed: a project in Supabase's style, the official image, and a publisher.
use strict;
use warnings;

use Idgen::Edition qw(edition_file owned_database);
use Idgen::Node;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $node = Idgen::Node->create('main', bare => 1, init => [ allows_streaming => 'logical' ],
    conf => 'wal_retrieve_retry_interval = 50ms');
my $edition = edition_file('idgen.sql');

subtest q{a project in Supabase's style} => sub {
    my @owner = owned_database($node, 'project');
    $node->sql('CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE authenticator LOGIN NOINHERIT IN ROLE anon, authenticated');
    $node->sql(<<~"SQL", @owner);
        CREATE SCHEMA auth;
        GRANT USAGE ON SCHEMA auth TO anon, authenticated;
        CREATE FUNCTION auth.uid() RETURNS uuid STABLE RETURN (current_setting('request.jwt.claims')::json ->> 'sub')::uuid;
        @{[ map {"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON $_ TO anon, authenticated;"} qw(TABLES SEQUENCES FUNCTIONS) ]}
        $edition
        \\i docs/examples/supabase.sql
        CREATE TABLE wide (id bigint DEFAULT idgen.next_shard_id(5))
        SQL

    # As PostgREST serves one: a transaction, with the role and the token's claims set locally.
    my $request = sub {
        my ($user, $statement) = @_;
        my $role = $user ? 'authenticated' : 'anon';
        return (<<~"SQL", db => 'project', user => 'authenticator');
            BEGIN;
            SET LOCAL ROLE $role;
            SET LOCAL request.jwt.claims = '{"sub": "@{[ $user x 32 ]}"}';
            WITH result AS ($statement) SELECT json_agg(result) FROM result;
            COMMIT
            SQL
    };
    my $in_javascript = sub {
        my $json = $node->sql($request->(@_));
        IPC::Run::run([ 'node', '-p', 'JSON.parse(process.argv[1]).map(row => BigInt(row.id)).join("\n")', $json ], '>', \my $ids);
        return $ids =~ s/\n\z//r;
    };

    my $ids = $in_javascript->(1, 'INSERT INTO posts (body) SELECT generate_series(1, 300) RETURNING id');
    is $ids, $node->sql('SELECT id FROM posts ORDER BY id', @owner), 'a user gets the very ids that were stored';
    is $node->sql($request->(2, 'TABLE posts')), q{}, 'another sees none of them';
    like $node->error($request->(@{$_})), qr/42501/, "refused: @{$_}"
      for [ 0, q{INSERT INTO posts (body) VALUES ('') RETURNING id} ], [ 1, 'INSERT INTO posts (id) VALUES (1) RETURNING id' ],
      [ 1, 'UPDATE posts SET id = id + 1000 RETURNING id' ], [ 1, q{SELECT setval('idgen_private.clock', 0)} ];

    $ids = $in_javascript->(1, 'INSERT INTO wide SELECT FROM generate_series(1, 10) RETURNING id::text');
    is $ids, $node->sql('SELECT id FROM wide ORDER BY id', @owner), 'ids of the default layout survive as text';
    isnt $in_javascript->(1, 'TABLE wide'), $ids, 'and not as numbers';
};

# Its entry point gives each file in that folder to psql, as the superuser.
subtest 'the official image' => sub {
    like slurp_file('docs/sql-edition.md'), qr{^docker run .*/idgen[.]sql:/docker-entrypoint-initdb[.]d/}m, 'is given the file';
    append_to_file(my $file = $node->basedir . '/idgen.sql', $edition);
    my @owner = owned_database($node, 'image');
    $node->command_ok([ qw(psql -v ON_ERROR_STOP=1 --no-password --no-psqlrc --dbname image -f), $file ], 'which loads');
    is $node->sql('SELECT idgen.id_shard(idgen.next_shard_id(5))', @owner), 5, 'and serves another role';
};

for my $case ([ extension => 'CREATE SCHEMA idgen; CREATE EXTENSION idgen SCHEMA idgen' ], [ edition => $edition ]) {
    my ($name, $install) = @{$case};
    subtest "a subscriber to all tables that lacks the $name" => sub {
        my @source = owned_database($node, $name);
        my @copy   = (db => "${name}_copy");
        owned_database($node, $copy[1]);
        $node->sql('CREATE TABLE posts (id bigint PRIMARY KEY)', @{$_}) for \@source, \@copy;
        $node->sql("CREATE PUBLICATION everything FOR ALL TABLES; SELECT pg_create_logical_replication_slot('$name', 'pgoutput')", db => $name);
        $node->sql("CREATE SUBSCRIPTION $name CONNECTION '@{[ $node->connstr($name) =~ s/'//gr ]}' PUBLICATION everything "
              . 'WITH (create_slot = false)', @copy);

        my $rows    = 0;
        my $follows = sub {
            $node->sql('INSERT INTO posts VALUES (idgen.next_shard_id(5))', @source);
            return ok $node->poll_query_until($copy[1], 'SELECT count(*) = ' . ++$rows . ' FROM posts'), shift;
        };
        $node->wait_until(q{SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel}, @copy);
        $node->sql($install, @source);
        $follows->('goes on getting rows');
        like $node->error("ALTER SUBSCRIPTION $name REFRESH PUBLICATION", @copy), qr/"idgen.*" does not exist/, 'but cannot refresh';

        $node->sql('CREATE PUBLICATION own FOR TABLES IN SCHEMA public', db => $name);
        $node->wait_until("SELECT confirmed_flush_lsn >= '@{[ $node->lsn('insert') ]}' FROM pg_replication_slots WHERE slot_name = '$name'");
        $node->sql("ALTER SUBSCRIPTION $name SET PUBLICATION own", @copy);
        $follows->('until the publication names a schema');
        $node->sql("DROP SUBSCRIPTION $name", @copy);
    };
}

done_testing;
