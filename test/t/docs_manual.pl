# The manual's SQL runs as typed, its links lead somewhere, and its reference is complete.
use strict;
use warnings;

use File::Basename qw(dirname);
use Idgen::Node;
use List::Util qw(any);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = Idgen::Node->create('main');

# The anchors that GitHub gives a page's headings.
sub anchors {
    my ($page) = @_;
    my $prose = slurp_file($page) =~ s/^```.*?^```$//msgr;
    return map { lc(s/[^\w -]//gr) =~ tr/ /-/r } $prose =~ /^#+ (.*)$/mg;
}

sub leads_somewhere {
    my ($page, $link) = @_;
    my ($file, $anchor) = split /#/, $link;
    my $target = $file ? dirname($page) . "/$file" : $page;
    return -e $target && (!defined $anchor || any { $_ eq $anchor } anchors($target));
}

for my $page ('README.md', 'CHANGELOG.md', glob 'docs/*.md') {
    my $text = slurp_file($page);
    my @dead = grep { !leads_somewhere($page, $_) } $text =~ /\]\((?!https?:)([^)]+)\)/g;
    is "@dead", q{}, "$page has no dead link";

    my $sql = join q{}, $text =~ /^```sql\n(.*?)^```$/msg or next;
    $node->sql('DROP DATABASE IF EXISTS page; CREATE DATABASE page');
    is $node->error($sql, db => 'page'), q{}, "$page runs";
}

my $reference = slurp_file('docs/reference.md');
my @missing = grep { $reference !~ /`\Q$_\E\b/ } split /\n/, $node->sql(<<~'SQL');
    LOAD 'idgen';
    SELECT name FROM pg_settings WHERE name LIKE 'idgen.%'
    UNION SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind <> 'i'
    UNION SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace
        AND obj_description(oid, 'pg_proc') !~ '^(implementation of|I/O)'
    SQL
is "@missing", q{}, 'the reference names every function, relation and setting';

done_testing;
