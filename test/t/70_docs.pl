# The manual's SQL runs as typed, its links lead somewhere, and its reference is complete.
use strict;
use warnings;

use File::Basename qw(dirname);
use Idgen::Node;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = Idgen::Node->create('main');

for my $page ('README.md', glob 'docs/*.md') {
    my $text = slurp_file($page);
    my @dead = grep { !-e dirname($page) . "/$_" } $text =~ /\]\((?!https?:)([^)#]+)[^)]*\)/g;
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
