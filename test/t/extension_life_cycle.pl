# Extensions and databases come and go, and shared memory keeps up with them.
use strict;
use warnings;

use Idgen::Node;
use Test::More;

# The clock stands still, so that a session's permit never runs out by itself and every id is known.
my $node = Idgen::Node->create('main', clock => '2030-01-01 00:00:00', conf => 'timezone = UTC');

my $next = 'SELECT next_shard_id(5)';

# Draws an id `hours` ahead, with `draw`, and puts the clock back.
sub id_ahead {
    my ($hours, $draw) = @_;
    $node->set_clock("2030-01-01 0$hours:00:00");
    my $id = $draw->();
    $node->set_clock('2030-01-01 00:00:00');
    return $id;
}

subtest 'DROP and CREATE EXTENSION' => sub {
    my @db      = $node->create_database('again');
    my $session = $node->session(@db);
    my $id      = id_ahead(1, sub { $session->query_safe($next) });
    $node->sql('DROP EXTENSION idgen; CREATE EXTENSION idgen', @db);
    is $session->query_safe($next), $id + 1, 'a session from before goes on';

    $node->sql('DROP EXTENSION idgen; CREATE EXTENSION idgen', @db);
    $session->quit;
    $node->restart('immediate');
    cmp_ok $node->sql($next, @db), '>', $id + 1, 'the new sequence has the horizon before any use';
};

subtest 'a CREATE EXTENSION that is rolled back' => sub {
    $node->sql('CREATE DATABASE undone');
    my @db      = (db => 'undone');
    my $session = $node->session(@db);
    my $undone  = "CREATE EXTENSION idgen; $next; ROLLBACK";
    my $id      = id_ahead(1, sub { $session->query_safe("BEGIN; $undone") });
    is $session->query_safe("CREATE EXTENSION idgen; $next"), $id + 1, 'leaves its ids used';

    # The horizon now goes to a sequence that vanishes, and must reach the one that comes back.
    # A bystander hears of none of this, and has only shared memory to go by.
    my $bystander = $node->session(@db);
    $bystander->query_safe($next);
    $id = id_ahead(2, sub { $session->query_safe("BEGIN; DROP EXTENSION idgen; $undone") });
    is $bystander->query_safe("BEGIN; $next"), $id + 1, 'also when it follows a DROP';
    $node->restart('immediate');
    $_->quit for $session, $bystander;
    cmp_ok $node->sql($next, @db), '>', $id + 1, 'and after a crash';
};

subtest 'a sequence that is tampered with' => sub {
    my @db = $node->create_database('tampered');
    my $id = id_ahead(1, sub { $node->sql($next, @db) });
    $node->sql("SELECT setval('idgen_private.horizon', 0); $next", @db);
    $node->restart('immediate');
    cmp_ok $node->sql($next, @db), '>', $id + 1, 'is written again if it is too low';
    is $node->sql(<<~'SQL', @db), '2030-02-01 00:00:00.001+00', 'and obeyed if it is higher';
        SELECT 1000 * extract(epoch FROM date '2030-02-01')::bigint AS later \gset
        SELECT setval('idgen_private.horizon', :later) \gset
        SELECT id_time(next_shard_id(5))
        SQL

    # 14 has no statement for this.
    my $unlog = $node->pg_version >= 15
      ? 'ALTER SEQUENCE idgen_private.horizon SET UNLOGGED'
      : q{UPDATE pg_class SET relpersistence = 'u' WHERE oid = 'idgen_private.horizon'::regclass};
    like $node->error("BEGIN; $next; $unlog; $next", @db), qr/55000: sequence .* is unlogged/,
      'and refused if a crash would reset it';
};

subtest 'another schema' => sub {
    $node->sql('CREATE ROLE writer LOGIN; CREATE DATABASE elsewhere');
    my @db = (db => 'elsewhere');
    $node->sql(<<~'SQL', @db);
        CREATE SCHEMA "Our Ids";
        CREATE EXTENSION idgen SCHEMA "Our Ids";
        CREATE TABLE photos (id bigint DEFAULT "Our Ids".next_shard_id(5));
        GRANT ALL ON photos TO writer;
        SQL
    my $insert = 'INSERT INTO photos DEFAULT VALUES RETURNING id';
    my $id     = id_ahead(1, sub { $node->sql($insert, @db, user => 'writer') });
    $node->sql('ALTER SCHEMA "Our Ids" RENAME TO ids', @db);
    $node->restart('immediate');
    cmp_ok $node->sql($insert, @db, user => 'writer'), '>', $id,
      'serves a role that has no USAGE on it, and may be renamed';
};

subtest 'a TEMPLATE copy' => sub {
    my @db = $node->create_database('original');
    my $id = id_ahead(1, sub { $node->sql("BEGIN; $next; ROLLBACK", @db) });
    $node->sql('CREATE DATABASE copy TEMPLATE original');
    cmp_ok $node->sql($next, db => 'copy'), '>', $id, 'goes on from the horizon of the original';
    is $node->sql($next, @db), $id + 1, 'and shares no state with it';
};

subtest 'ALTER DATABASE' => sub {
    my @db      = $node->create_database('altered');
    my $session = $node->session(@db);
    my $id      = $session->query_safe($next);
    $node->sql('ALTER DATABASE altered CONNECTION LIMIT 50');
    $node->create_database('sweeper');
    is $node->sql($next, @db),      $id + 1, 'does not part new sessions';
    is $session->query_safe($next), $id + 2, 'from old ones';
    $session->quit;

    $node->sql('ALTER DATABASE altered RENAME TO renamed');
    cmp_ok $node->sql($next, db => 'renamed'), '>', $id + 2, 'nor set back a database that is idle';
};

subtest 'layouts' => sub {
    my @db = $node->create_database('layouts');
    is $node->sql(<<~'SQL', @db), "0\n1\n2\n3", 'all spellings of one layout count together';
        SELECT id_sequence(next_shard_id(5));
        SELECT id_sequence(next_shard_id(5, 'instagram epoch=2024-01-01'));
        SELECT id_sequence(next_shard_id(5,
            'tsid epoch=2024-01-01 shard_bits=13 sequence_bits=10'));
        SELECT id_sequence(next_shard_id(5, 'default time_bits=39'));
        SQL

    my $use = q{SELECT count(next_shard_id(5, ('twitter epoch=' || n)::id_layout))
        FROM generate_series(1000000000001, 1000000000000 + %d) n};
    like $node->error(sprintf($use, 1_000_000), @db),
      qr/53400: too many layouts .*epoch=1000000000017.*HINT: .*idgen.max_layouts/s,
      'the 17th is refused';
    is $node->sql(sprintf($use, 16), @db), 16, 'the others still work';
    is $node->sql('SET idgen.max_layouts = 17; ' . sprintf($use, 17), @db), 17,
      'the cap can be raised';
    is $node->error(<<~'SQL', @db), q{}, 'and never applies to a preset';
        SELECT next_shard_id(1, preset) FROM unnest('{default, twitter, sonyflake, js53}'::id_layout[]) preset
        SQL
    is $node->sql(<<~'SQL', @db), 1, 'the order of a field of no bits makes no second generator';
        SELECT -next_shard_id(0, 'mastodon')
            + next_shard_id(0, 'sonyflake epoch=0 tick_ms=1 shard_bits=0 sequence_bits=16')
        SQL
    $node->sql('CREATE ROLE bystander LOGIN');
    is $node->sql(sprintf($use, 20), @db, user => 'bystander'), 20, 'another role has its own allowance';
};

subtest 'a database OID that is used again' => sub {
    my @db     = $node->create_database('first');
    my $oid_of = q{SELECT oid FROM pg_database WHERE datname = 'first'};
    my $oid    = $node->sql($oid_of);
    id_ahead(1, sub { $node->sql($next, @db) });
    $node->sql('DROP DATABASE first');

    $node->sql('CREATE DATABASE first' . ($node->pg_version >= 15 ? " OID $oid" : q{}));
    if ((my $given = $node->sql($oid_of)) != $oid) {    # 14 cannot be asked for one
        my $base = $node->data_dir . '/base';
        rename "$base/$given", "$base/$oid" or BAIL_OUT("could not move the database: $!");
        $node->sql("UPDATE pg_database SET oid = $oid WHERE oid = $given; CHECKPOINT");
    }
    is $node->sql('CREATE EXTENSION idgen; SELECT id_time(next_shard_id(5))', @db),
      '2030-01-01 00:00:00+00', 'inherits nothing';
};

done_testing;
