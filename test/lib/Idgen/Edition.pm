# The SQL edition, installed by a role that has no privilege but owning its database.
package Idgen::Edition;

use strict;
use warnings;

use Cwd      qw(getcwd);
use Exporter qw(import);
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);

our @EXPORT_OK = qw(edition_database edition_file owned_database);

# The text of one of the edition's files, made with these arguments to make, and with no pg_config.
sub edition_file {
    my ($name, @arguments) = @_;
    my $folder = PostgreSQL::Test::Utils::tempdir();
    system_or_bail(qw(make -s -C), $folder, '-f', getcwd() . '/Makefile', 'PG_CONFIG=false', $name, @arguments);
    return slurp_file("$folder/$name");
}

# Makes an empty database, and returns the options that lead there as its owner: db and user.
sub owned_database {
    my ($node, $name) = @_;
    $node->sql(<<~"SQL");
        SELECT 'CREATE ROLE owner LOGIN' WHERE to_regrole('owner') IS NULL \\gexec
        CREATE DATABASE $name OWNER owner
        SQL
    return (db => $name, user => 'owner');
}

# The same, with the edition in its schema "public".
sub edition_database {
    my ($node, $name) = @_;
    my @owner = owned_database($node, $name);
    $node->sql(edition_file('idgen.sql', 'SCHEMA=public'), @owner);
    return @owner;
}

1;
