# Django, Hibernate and JDBC on a table that they made, and that is then converted.
use strict;
use warnings;

use Idgen::Edition qw(owned_database);
use Idgen::Node;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

# JDBC cannot use a Unix socket.
my $node = Idgen::Node->create('main', bare => 1, conf => q{listen_addresses = '127.0.0.1'});
my $app  = $node->basedir . '/app';
system_or_bail('cp', '-R', "$_/.", $app) for qw(test/clients/django docs/examples/django docs/examples/java);
my @db;

sub new_database {
    my ($name) = @_;
    @db = owned_database($node, $name);
    return $node->sql('CREATE SCHEMA idgen; CREATE EXTENSION idgen SCHEMA idgen', @db);
}

# The output of a shell command, or its errors if it fails.
sub run {
    my ($command) = @_;
    local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER)} = ($node->host, $node->port, @db[ 1, 3 ]);
    my $worked = IPC::Run::run([ 'sh', '-ec', qq{cd "\$0"; $command}, $app ], \undef, \my $out, \my $err);
    return $worked ? $out =~ s/\n\z//r : "failed: $err";
}

sub new_ids { my ($table) = @_; return $node->sql("SELECT id FROM $table WHERE idgen.id_shard(id) = 5 ORDER BY id", @db) }

subtest 'Django' => sub {
    my $django = '/usr/bin/python3 -m django';
    local @ENV{qw(DJANGO_SETTINGS_MODULE AUTO_FIELD)} = qw(settings BigAutoField);
    my $insert = qq{$django shell -c 'from blog.models import *; print(Comment.objects.create(post=Post.objects.create()).post_id)'};
    my $default = q{SELECT column_default FROM information_schema.columns WHERE (table_name, column_name) = ('blog_post', 'id')};

    new_database('unaware');
    run("export AUTO_FIELD=AutoField; $django makemigrations; $django migrate");
    $node->sql(q{SELECT FROM idgen.idgen_convert_column('blog_post', 'id', 5)}, @db);
    like run("$django makemigrations --name big; $django migrate"), qr/cannot alter type of a column used in a trigger/,
      'the migration for a new DEFAULT_AUTO_FIELD fails';
    is $node->sql($default, @db), 'idgen.next_shard_id(5)', 'and leaves a converted key as it is';
    $node->sql('DROP TRIGGER "!idgen_lastval_id" ON blog_post', @db);
    run("$django migrate; rm blog/migrations/0002_big.py");
    like $node->sql($default, @db), qr/nextval/, 'unless the trigger has been dropped';

    new_database('recipe');
    unlike run("cp 0002_idgen.py blog/migrations; $django makemigrations; $django migrate"), qr/failed|field id on post/,
      'after the recipe, it passes over the key';
    is run($insert), new_ids('blog_post'), q{and the application gets idgen's ids};
};

local $ENV{CLASSPATH} = join q{:}, map {"/usr/share/java/$_.jar"} qw(postgresql hibernate3 hibernate-commons-annotations
  geronimo-jpa_2.0_spec geronimo-jta-1.2-spec antlr commons-collections3 dom4j javassist slf4j-api slf4j-nop);

sub url { return "jdbc:postgresql://127.0.0.1:@{[ $node->port ]}/$db[1]?user=owner" }

# Saves a post with the class in that folder, after bringing the schema up to date.
sub hibernate {
    my ($folder) = @_;
    return run("java -cp $folder:\$CLASSPATH --add-opens java.base/java.lang=ALL-UNNAMED -XX:TieredStopAtLevel=1 "
          . "-Dhibernate.connection.url='@{[ url() ]}' -Dhibernate.hbm2ddl.auto=update Post");
}

subtest 'Hibernate and JDBC' => sub {
    is run('mkdir auto; sed s/Type.IDENTITY/Type.AUTO/ Post.java >auto/Post.java; javac auto/Post.java; javac *.java'), q{},
      'the examples compile';
    my $convert = q{SELECT FROM idgen.idgen_convert_column('posts', 'id', 5)};

    new_database('identity');
    is hibernate(q{.}), 1, 'IDENTITY makes a serial key';
    $node->sql($convert, @db);
    is hibernate(q{.}) . "\n" . run("java -cp .:\$CLASSPATH Jdbc '@{[ url() ]}'"), new_ids('posts'), q{and then both get idgen's ids};

    new_database('auto');
    is hibernate('auto'), 1, 'AUTO draws from a sequence that all entities share';
    my ($remedy) = $node->error($convert, @db) =~ /first run (ALTER TABLE .*?[)]),.* strategy IDENTITY/;
    ok $remedy, 'so the conversion is refused, with the remedy' or return;
    $node->sql("$remedy; $convert", @db);
    is hibernate(q{.}), new_ids('posts'), 'which works';
    is $node->sql(q{SELECT nextval('hibernate_sequence')}, @db), 2, 'and leaves the sequence to the other entities';
};

done_testing;
