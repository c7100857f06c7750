# update.awk drafts what it can derive, and fails on every other edit to the install script.
use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

my $released = <<~'SQL';
    CREATE TABLE public.t (
        a integer NOT NULL
    );
    GRANT SELECT, INSERT ON public.t TO PUBLIC;
    CREATE INDEX t_a ON public.t (a);
    CREATE FUNCTION idgen_private.fire() RETURNS trigger
        LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER fire AFTER INSERT ON public.t
        EXECUTE FUNCTION idgen_private.fire();
    CREATE FUNCTION public.f(x integer DEFAULT 1) RETURNS integer
        LANGUAGE sql AS 'SELECT 1';
    COMMENT ON FUNCTION public.f(integer) IS 'public';
    CREATE FUNCTION idgen_private.g() RETURNS integer LANGUAGE sql AS 'SELECT 2';
    COMMENT ON FUNCTION idgen_private.g() IS 'private';
    SQL

# The draft for an edit, or the error. by_hand is the rest of the update script.
sub draft {
    my ($from, $to, $by_hand) = @_;
    my $folder = PostgreSQL::Test::Utils::tempdir();
    append_to_file("$folder/1", $released);
    append_to_file("$folder/2", $released =~ s/$from/$to/sr);
    append_to_file("$folder/3", "-- BEGIN DRAFT\nstale;\n-- END DRAFT\n" . ($by_hand // q{}));
    my $ok = IPC::Run::run([ qw(awk -f src/sql/versions/update.awk), map { "$folder/$_" } 1 .. 3 ], '>&', \my $output);
    return $ok ? $output =~ s/-- BEGIN DRAFT\s*|\s*-- END DRAFT.*//sgr =~ s/\s+/ /gr : "failed: $output";
}

is draft('\z', q{}), q{}, 'no edit, no draft';
is draft('\z', 'CREATE VIEW public.v AS SELECT;'), 'CREATE VIEW public.v AS SELECT;', 'a new statement';
like draft('SELECT 1', 'SELECT 3'), qr/^CREATE OR REPLACE FUNCTION public.f.*'SELECT 3';$/, 'a changed body';
is draft(q{'public'}, q{'new'}), q{COMMENT ON FUNCTION public.f(integer) IS 'new';}, 'a changed comment';
is draft('CREATE FUNCTION idgen_private.g.*', q{}), 'DROP FUNCTION idgen_private.g();', 'a private function that has gone';
like draft('g\(\) RETURNS integer', 'g() RETURNS bigint'), qr/^DROP FUNCTION [^;]*; CREATE FUNCTION .*bigint.* 'private';$/,
  '... or has another result';

my %underivable = (
    'a new column'              => [ 'NOT NULL',                             'NOT NULL, b text' ],
    'a changed column'          => [ 'a integer',                            'a bigint' ],
    'a removed GRANT'           => [ 'GRANT.*?;\n',                          q{} ],
    'a narrower GRANT'          => [ 'SELECT, INSERT',                       'SELECT' ],
    'a changed trigger'         => [ 'AFTER INSERT',                         'AFTER UPDATE' ],
    'a changed index'           => [ '\(a\)',                                '(a DESC)' ],
    'a removed comment'         => [ 'COMMENT ON FUNCTION public.*?;\n',     q{} ],
    'a new argument'            => [ 'DEFAULT 1',                            'DEFAULT 1, y text' ],
    'a removed default'         => [ ' DEFAULT 1',                           q{} ],
    'a new result'              => [ '1\) RETURNS integer',                  '1) RETURNS bigint' ],
    'a removed public function' => [ 'CREATE FUNCTION public.f.*?;\n',       q{} ],
    'a trigger function gone'   => [ 'CREATE FUNCTION idgen_private.fire.*?END\x27;\n', q{} ],
);
for my $edit (sort keys %underivable) {
    my ($mark) = draft(@{ $underivable{$edit} }) =~ /^failed: .*cannot derive.*\n(-- By hand: .*)/;
    ok $mark, "$edit is an error";
    unlike draft(@{ $underivable{$edit} }, "$mark\n"), qr/^failed|CREATE TABLE/, '... until it is written by hand';
}
like draft('\z', q{}, "-- By hand: CREATE TABLE public.t\n"), qr/^failed: .*no released statement needs/,
  'a mark that is left over is an error too';

done_testing;
