# The two editions have the same interface, and give the same results and errors for random input.
use strict;
use warnings;

use Idgen::Edition qw(edition_database);
use Idgen::Node;
use Test::More;

my $seed  = $ENV{EDITION_SEED}  || 1;
my $count = $ENV{EDITION_CASES} || 250;
note "seed $seed";

my $node    = Idgen::Node->create('main', init => [ extra => [qw(--encoding=UTF8 --locale=C)] ]);
my @edition = edition_database($node, 'plain');

# Tests that the lines of the SQL edition's answer are among the extension's.
sub agrees {
    my ($sql, $at_least, $name) = @_;
    my %theirs = map { $_ => 1 } split /\n/, $node->sql($sql);
    my @ours   = split /\n/, $node->sql($sql, @edition);
    cmp_ok scalar @ours, '>=', $at_least, "$name: enough of them";
    my @odd = grep { !$theirs{$_} } @ours;
    is scalar @odd, 0, "$name agree" or diag explain [ map { [ $_, grep_like($_, keys %theirs) ] } grep { defined } @odd[ 0 .. 4 ] ];
    return @ours;
}

sub grep_like { my ($line, @lines) = @_; my ($start) = split /[|]/, $line; return grep { /^\Q$start\E[|]/ } @lines }

agrees(<<~'SQL', 34, 'names, arguments, results, volatility and comments');
    SELECT oid::regprocedure, replace(pg_get_function_arguments(oid), '''::text', '''::id_layout'),
        pg_get_function_result(oid), provolatile,
        provolatile = 'i' AND proparallel = 's', obj_description(oid, 'pg_proc')
    FROM pg_proc WHERE pronamespace = 'public'::regnamespace AND proname <> 'idgen_uninstall'
    SQL

srand $seed;
sub pick { my @choices = @_; return $choices[ rand @choices ] }
sub below { my ($limit) = @_; return int rand $limit }
sub id { return (below(2**31) << 32 | below(2**32)) >> pick(0, 0, 1, 10, below(63)) }

sub epoch {
    my $date = sprintf '%04d-%02d-%02d', pick(0, 1969, 1970, 2000, 2020, 2024, 2100, 9999), 1 + below(12), pick(0, 28 .. 32, 1 .. 20);
    my $time = sprintf '%s%02d:%02d%s%s', pick('T', 't', q{ }, "\t "), below(25), below(61),
      pick(q{}, ':07', ':59.', ':00.5', ':30.123', ':30.1234', ':60'), pick(q{}, 'Z', '+02', '-0530', '+15:59', '-00:30', '+16', '+1');
    return pick(0, 1_600_000_000_000 + below(1e11), id() >> 10, $date, "$date$time", "$date$time");
}

sub layout {
    my %value = (epoch => epoch(), tick_ms => pick(1, 2, 10, 1000, below(1003)), time_bits => 20 + below(27),
        shard_bits => below(18), sequence_bits => below(pick(14, 33)));
    my $text = pick(qw(default instagram twitter discord pgedge tsid sonyflake sonyflake mastodon js53 JS53));
    $text .= pick(q{ }, q{,}, ", \n") . $_ . pick(q{=}, q{ = }) . $value{$_} for grep { rand() < 0.3 } sort keys %value;
    return rand() < 0.15 ? mistyped($text) : $text;
}

sub mistyped {
    my ($text) = @_;
    substr $text, below(length $text), below(2), pick(q{}, q{ }, q{=}, q{-}, q{,}, 'o', 'U', 'l', '9', '_', "\xc3\xa9");
    return $text;
}

sub moment {
    my $micros = pick(0, 0, 1, 999, 1000, below(1e6));
    return pick(qw('infinity' '-infinity')) if rand() < 0.05;
    return sprintf q{to_timestamp(%d) + '%d us'}, pick(below(2**31), 1_704_067_200 + below(2**30), below(5e11), -below(1e9)), $micros;
}

my @calls;
for (1 .. $count) {
    my ($id, $layout, $since, $until) = (pick((id()) x 20, 0, -1, ~0 >> 1, 'NULL::bigint'), layout(), moment(), moment());
    my $in     = $id =~ /NULL/ ? pick(q{}, q{, 'js53'}) : pick(q{}, (", '$layout'") x 4);
    my $format = pick(qw(base62 crockford shortcode Crockford));
    my $string = mistyped(join q{}, map { pick(0 .. 9, 'A' .. 'H', 'a' .. 'k') } 0 .. below(14));
    my $uuid   = "id_to_uuid($id$in)";
    push @calls, "id_layout_send('$layout')", "'$layout'::id_layout = '@{[ layout() ]}'",
      (map { "$_($id$in)" } qw(id_time id_shard id_sequence id_parts)), $uuid,
      "make_id($since, @{[ below(2**below(15)) ]}, @{[ below(2**below(13)) ]}$in)", "id_floor($since$in)",
      "id_between($id, $since, $until$in)",
      "id_between($id, id_time($id$in) + '@{[ pick(-1, 0, 1) ]} us', id_time($id$in) + '@{[ pick(0, 1, 1001) ]} us'$in)",
      "id_from_uuid($uuid$in)", "id_from_uuid(overlay(${uuid}::text PLACING '7' FROM @{[ pick(1 .. 8, 15 .. 18, 20, 36) ]})::uuid$in)",
      "id_to_text($id, '$format')", "id_from_text('$string', '$format')", "id_scatter($id)", "id_gather($id)",
      "shard_for_key(@{[ pick(q{}, q{-}) ]} $id, @{[ pick(0, 1, 2**31 - 1, below(9000)) ]})", "shard_for_text('$string', @{[ below(9000) ]})";
}
push @calls, map { s/LONG/repeat('z', 100000)/r } 'id_time(0, LONG::id_layout)', q{id_time(0, ('default epoch=' || LONG)::id_layout)},
  'id_to_text(1, LONG)', q{id_from_text(LONG, 'base62')}, q{id_from_text(LONG || '!', 'base62')};

my $list    = join q{,}, map { "\$c\$$_\$c\$" } @calls;
my @answers = agrees(<<~"SQL", scalar @calls, 'results and errors');
    SET client_min_messages = error;
    SET timezone = 'Asia/Kolkata';
    CREATE FUNCTION pg_temp.outcome(call text, OUT result text) LANGUAGE plpgsql AS \$\$
    DECLARE
        hint text;
    BEGIN
        EXECUTE format('SELECT (%s)::text', call) INTO result;
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
        result := concat_ws(' ', 'ERROR', SQLSTATE, SQLERRM, hint);
    END \$\$;
    SELECT to_json(call), to_json(pg_temp.outcome(call)) FROM unnest(ARRAY[$list]) call
    SQL
my $errors = grep { /ERROR/ } @answers;
ok $errors > @answers / 10 && $errors < @answers / 2, "with both kinds: $errors errors in @{[ scalar @answers ]}";
is scalar(grep { /ERROR 42/ } @answers), 0, 'and no call that does not parse';

my $plan = $node->sql(<<~'SQL', @edition);
    EXPLAIN (VERBOSE) SELECT id_time(id), id_shard(id), id_sequence(id), id_time(id, 'sonyflake'),
        id_shard(id, 'instagram epoch=2020-01-01'), id_sequence(id, 'js53')
    FROM generate_series(1, 10::bigint) id
    SQL
is join(q{ }, grep { $_ ne 'idgen_private.refuse_number' } $plan =~ /\b(id(?:gen)?_[\w.]+)\(/g), q{},
  'the decoders are inlined, and their layouts are read once';

done_testing;
