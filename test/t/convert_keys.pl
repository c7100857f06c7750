# idgenctl keys, in a database that has no idgen.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet  = Idgen::Fleet->new(main => {});
my $server = $fleet->node('main');
$server->sql('CREATE ROLE keeper LOGIN; CREATE ROLE guest LOGIN; CREATE DATABASE app OWNER keeper');
my @app = (db => 'app', user => 'keeper');
$fleet->enter($fleet->conninfo(main => 'app') . ' user=keeper');
$fleet->ends(['keys'], 0, qr/key .*references\n\z/, 'a database with no keys');

$server->sql('\i test/t/convert_keys.sql', @app);
$server->sql('ALTER DATABASE app SET default_transaction_read_only = on');
my @keys = @{ $fleet->json('keys')->{keys} };
is join(q{}, map { "@{$_}{qw(key type last_value percent_used)} @{ $_->{narrow_references} }\n" =~ s/public[.]//gr =~ s/ $//r } @keys),
  <<~'KEYS', 'the fullest come first';
    tiny.id bigint 65534 200 tiny_notes.tiny_id
    limited.id bigint 950 95
    restarted.id integer 1932735283 90
    blog_entries.id bigint 1825361101 85 likes."blogEntryId" likes.blog_entry_id
    "Shop"."Users"."Id" bigint 1717986918 80 avatars.profile_id orders.user_id profiles.user_id visits.user_id
    falling.id integer -1503238554 70
    doctrine.id integer 1288490189 60
    negative.id integer -1073741825 50
    events.id small_id 858993459 40
    shared_a.id integer 644245095 30
    casting.id bigint 536870912 25
    wrapping.id smallint 6554 20
    qualified.id integer 322122548 15
    attic.far.id integer 214748365 10
    "Shop".near.id integer 107374183 5
    drawn.id bigint 64424510 3
    filled.id integer 42949673 2
    orders.id integer 0 0 drafts.blog_entry_id
    shared_b.id bigint 644245095 0
    wide.id bigint 9007199254740993 0
    KEYS
my %bytes = map { $_->{key} => $_->{bytes} } @keys;
is "@bytes{qw(public.wide.id public.events.id)}", '0 ' . $server->sql(q{SELECT pg_total_relation_size('events_1')}, @app),
  'a wide key copies nothing, and a partitioned table its partitions';
is $bytes{'"Shop"."Users"."Id"'},
  $server->sql(q{SELECT sum(pg_total_relation_size(t)) FROM unnest('{orders, profiles, avatars, visits_1}'::regclass[]) t}, @app),
  'only the tables with narrow columns are copied';

$fleet->ends(['keys'], 4, qr/"Id" +bigint +1717986918 +80.0 +\d+ kB +public.avatars.profile_id, public.orders.user_id and 2 more\n/,
    'the list for people');
$fleet->ends([qw(keys --threshold 90)], 4, qr/3 keys past the threshold/, '--threshold');
$server->sql('SET default_transaction_read_only = off; DROP TABLE tiny CASCADE', @app);
$fleet->ends([qw(keys --threshold 95.5)], 0, qr/limited/, '... is not reached');
$server->sql('ALTER DATABASE app RESET default_transaction_read_only');
$fleet->ends([qw(convert --keep-sequence --schema attic)], 3, qr/far ALTER id SET DEFAULT nextval\('relics'::regclass\)/,
    'a key whose sequence is named as text is chosen, and refused with the way on');
$fleet->enter($fleet->conninfo(main => 'app') . ' user=guest');
$fleet->ends([qw(keys --threshold 100)], 4, qr/may not read the sequences of 19 keys/, 'an unreadable key does not pass');

done_testing;
