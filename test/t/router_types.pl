# Columns whose type or collation is in the shard's schema: a router picks the rows that the shards
# would, or fails. The server must have ICU.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet  = Idgen::Fleet->new(server => {});
my $server = $fleet->node('server');
$fleet->add('server');

my $migrations = 0;
sub migrate { my ($sql) = @_; return $fleet->ctl('migrate', '--file', $fleet->file(++$migrations . '.sql', $sql)) }
sub tried   { my ($sql) = @_; return $server->sql("BEGIN; $sql; ROLLBACK") }
sub renew   { return $fleet->ctl(qw(router film --key k)) }

$fleet->ctl(qw(init --shards 2 --file), $fleet->file('schema.sql', <<~'SQL'));
    CREATE TYPE "Rating" AS ENUM ('G', 'PG', 'R', 'NC''17');
    CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE DOMAIN minutes AS positive;
    CREATE TYPE review AS (stars positive, rating "Rating");
    CREATE TYPE span AS RANGE (subtype = float8);
    CREATE DOMAIN pair AS int[];
    CREATE COLLATION numbers (provider = icu, locale = 'en-u-kn-ks-level2', deterministic = false);
    CREATE TABLE film (id bigint DEFAULT next_shard_id(:shard), k int, rating "Rating" DEFAULT 'PG',
        ratings "Rating"[], length minutes, lengths positive[], review review, span span,
        spans span_multirange, pairs pair[], code text COLLATE numbers, title text COLLATE "en-x-icu",
        made "Rating" GENERATED ALWAYS AS (NULL) STORED, n minutes GENERATED ALWAYS AS (1) STORED);
    INSERT INTO film SELECT next_shard_id(:shard), :shard, r, ARRAY[r], n, ARRAY[n], (n, r)::review,
        span(n, 99), span_multirange(span(n, 99)), '{"{1,2}"}', 'a' || n, title
    FROM unnest(enum_range(NULL::"Rating"), '{8,9,10,11}'::int[], '{a,B,c,D}'::text[]) v (r, n, title);
    CREATE TABLE by_rating (id bigint DEFAULT next_shard_id(:shard), rating "Rating");
    SQL
renew();
$fleet->ctl(qw(router by_rating --key rating));
my $locally = 'OR id_time(id) > now() + \'1 day\'';
is $server->sql('SELECT * FROM film ORDER BY id'),
  join("\n", sort map { split /\n/, $server->sql("TABLE shard_000$_.film") } 0, 1), 'the router reads every type';
is tried(q{INSERT INTO by_rating_in (rating) VALUES ('G') RETURNING id_shard(id) = shard_for_text('G', 2)}), 't',
  'an enum can be the key';
is $fleet->findings, q{}, 'all is well';

for my $condition (
    q{rating < 'PG'}, q{rating = 'G'}, q{rating IN ('G', 'R')}, q{ratings > '{PG}'}, q{'R' = ANY (ratings)},
    q{length < '10'}, q{lengths[1] < '9'}, q{(review).stars < 9}, q{span < '[10,20)'}, q{span = '[8.0,99)'},
    q{spans @> 9::float8}, q{code < 'a9'}, q{code = 'A9'}, q{title < 'B'})
{
    my $right = 2 * $server->sql("SELECT count(*) FROM shard_0000.film WHERE $condition");
    my $delete = 'WITH gone AS (DELETE FROM film WHERE %s RETURNING 1) SELECT count(*) FROM gone';
    is join(q{ }, map { tried(sprintf $delete, $_) } $condition, "$condition $locally"), "$right $right",
      "here or there, the shards' rows: $condition";
}
is $server->sql("SET enable_hashagg = off; SELECT count(*), min(length) FROM film GROUP BY $_ ORDER BY $_"),
  "2|8\n2|9\n2|10\n2|11", "sorting and grouping by $_"
  for qw(rating ratings length review span spans code title);
like $server->error(q{SELECT FROM film WHERE pairs < '{}'}), qr/42883/, 'a type that cannot be imitated has no order';
like $server->error(q{SELECT FROM film WHERE rating < 'PG'::text}), qr/42883/, 'nor has an enum with text';

is tried($_->[0]), $_->[1], $_->[0]
  for [ q{UPDATE film SET rating = 'R', review = '(1,G)', pairs = '{}' WHERE k = 0 AND length = 8 RETURNING rating}, 'R' ],
  [ q{INSERT INTO film_in (k) VALUES (1) RETURNING rating},                                           'PG' ],
  [ q{INSERT INTO film_in (k, rating, ratings) VALUES (1, 'R'::varchar, ARRAY['G']) RETURNING rating}, 'R' ],
  [ q{SELECT count(*) FROM film WHERE rating = 'G'::varchar AND 'R'::text <> rating},                  2 ];

$server->sql('CREATE VIEW ratings AS SELECT rating FROM film');
migrate(q{ALTER TYPE "Rating" ADD VALUE 'U' BEFORE 'G'; ALTER TYPE "Rating" RENAME VALUE 'R' TO 'M';});
is $server->sql('SELECT DISTINCT rating FROM ratings ORDER BY 1'), "G\nPG\nM\nNC'17", 'migrate renews the labels';
is tried(q{INSERT INTO film_in (k, rating) VALUES (1, 'U') RETURNING rating < 'G'}), 't', '... in their order';
migrate(q{ALTER TYPE "Rating" RENAME VALUE 'M' TO 'X'; ALTER TABLE film ALTER rating SET DEFAULT 'X';});
is tried(q{INSERT INTO film_in (k) VALUES (1) RETURNING rating}), 'X', 'a new label can be the default';

my $swap = <<~'SQL';
    ALTER TYPE "Rating" RENAME VALUE 'G' TO 'was G';
    ALTER TYPE "Rating" RENAME VALUE 'PG' TO 'G';
    ALTER TYPE "Rating" RENAME VALUE 'was G' TO 'PG';
    SQL

sub refused {
    my ($sql, $pattern, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    $fleet->ends([ 'migrate', '--file', $fleet->file('refused.sql', $sql), @{$_} ], 3, $pattern, "$name @{$_}") for ['-n'], [];
    return;
}
refused($swap, qr/partition key/, 'the labels of a key cannot change places');
$server->sql('DROP TABLE by_rating, by_rating_in');
refused($swap, qr/view public.ratings/, '... nor those under a view');
$server->sql('CREATE VIEW reviews AS SELECT review FROM film');
refused('ALTER TYPE review ADD ATTRIBUTE words text', qr/view public.reviews/, 'nor can a composite type change there');
$server->sql('DROP VIEW ratings, reviews');
is $fleet->findings, q{}, 'these changed nothing';

$fleet->ctl(qw(exec -c), $swap);
is $fleet->findings, 'router-column', 'check finds an enum whose order has changed';
renew();
is $server->sql('SELECT DISTINCT rating FROM film ORDER BY 1 LIMIT 2'), "PG\nG", '... and router mends it';
migrate($swap);
is $server->sql('SELECT DISTINCT rating FROM film ORDER BY 1 LIMIT 2'), "G\nPG", '... as does migrate';
is $fleet->findings, q{}, 'all is well';

done_testing;
