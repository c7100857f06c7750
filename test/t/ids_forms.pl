# What pg_regress cannot ask about the other forms, as it varies with the version or the encoding.
use strict;
use warnings;

use Idgen::Node;
use Test::More;

my $node = Idgen::Node->create('main', init => [ extra => [qw(--encoding=UTF8 --locale=C)] ]);

my $ms_in_uuid =
  $node->pg_version >= 18
  ? 'extract(epoch FROM uuid_extract_timestamp(uuid)) * 1000'
  : q{('x' || left(replace(uuid::text, '-', ''), 12))::bit(48)::bigint};
is $node->sql(<<~"SQL"), 3000, q{a UUID has its id's time};
    SELECT count(*)
    FROM generate_series(1, 1000) n, id_scatter(n) id,
        unnest('{default,twitter,sonyflake}'::id_layout[]) layout, id_to_uuid(id, layout) uuid
    WHERE $ms_in_uuid = extract(epoch FROM id_time(id, layout)) * 1000
    SQL

like $node->error(q{SET client_encoding = 'UTF8'; SELECT id_from_text(U&'12\201334', 'crockford')}),
  qr/Character 3, "\xe2\x80\x93", is not a digit/, 'a bad character of several bytes is quoted whole';

done_testing;
