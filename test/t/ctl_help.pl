# idgenctl's man page and bash completion, as make installs them, and the manual know all that --help shows.
use strict;
use warnings;

use IPC::Run ();
use POSIX    ();
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file);
use Test::More;

my ($bindir) = run_command([qw(pg_config --bindir)]);
my $share = "$bindir/../share";

sub help { my (@command) = @_; return (run_command([ 'idgenctl', @command, '--help' ]))[0] }

# The options that begin the lines of a text, by their long names.
sub options_in {
    my ($text) = @_;
    return [ sort grep { $_ ne '--help' } $text =~ /^ +(?:-\w, *)?(--[a-z-]+)/mg ];
}

my @commands = (help() =~ /^Subcommands:\n(.*?)\n\n/msi)[0] =~ /^  (\S+)/mg;
my %help     = map { $_ => help($_) } @commands;

# Newer releases of CLI11 repeat idgenctl's own options in the help of each command.
my %is_general = map { $_ => 1 } @{ options_in(help()) };
my %options    = map { $_ => [ grep { !$is_general{$_} } @{ options_in($help{$_}) } ] } @commands;
ok @commands > 10 && "@{ $options{move} }" =~ /--abort .*--dry-run/, '--help shows commands and options';

# These are the parser's own names for a value. The man page and completion would see a flag there.
unlike join(q{}, help(), values %help), qr/--[a-z-]+ (?:INT|FLOAT|TEXT)\b/, 'each option names its value';

note 'The man page';
my @groff = (qw(groff -man -ww -Tutf8 -P-cbou), "$share/man/man1/idgenctl.1");
is +(run_command(\@groff))[1], q{}, 'it renders without warnings';
my ($page) = run_command([ @groff, '-rLL=200n' ]);    # so that no option is wrapped to a line's start
my ($general, %section) = split /^   ([a-z-]+) \[OPTION\]/m, $page;
is_deeply options_in($general), options_in(help()), 'it has the options of idgenctl itself';
is_deeply { map { $_ => options_in($section{$_}) } keys %section }, \%options, 'and each command with its own';
like $page, qr/^ +idgenctl add-node one 'host=db1 dbname=app'$/m, 'its examples can be pasted';

is_deeply [ run_command([ qw(awk -f docs/usage.awk), "$share/man/man1/idgenctl.1", 'docs/idgenctl.md' ]) ],
  [ slurp_file('docs/idgenctl.md') =~ s/\n\z//r, q{} ], 'the manual is as "make usage" would write it';

note 'Completion';
my $folder = PostgreSQL::Test::Utils::tempdir();
append_to_file("$folder/a schema.sql", q{});
mkdir "$folder/bin";
append_to_file("$folder/binary", q{});

# Types a line into an interactive bash, and returns the arguments that idgenctl would get. In a
# session of its own, that bash leaves the terminal alone.
sub typed {
    my ($keys) = @_;
    my $input = qq{. '$share/bash-completion/completions/idgenctl'; idgenctl() { echo "\$*"; }\nidgenctl $keys\n};
    local @ENV{qw(INPUTRC TERM)} = qw(/dev/null dumb);
    IPC::Run::run([qw(bash --norc -i)], \$input, \my $output, \my $echo,
        init => sub { POSIX::setsid(); chdir $folder });
    return $output =~ s/\n\z//r;
}

sub offered { my ($command) = @_; return [ sort split q{ }, typed("$command \e*") =~ s/^$command//r ] }

my @common = qw(--bindir --dbname --help --lock-timeout --stall-timeout);
is_deeply offered(q{}), [ sort @commands, '--help', @{ options_in(help()) } ], 'it offers every command';
is_deeply { map { $_ => offered($_) } @commands }, { map { $_ => [ sort @common, @{ $options{$_} } ] } @commands },
  'and the options of each';

for (
    [ "mo\t5 --ab\t",                   'move 5 --abort',               'a command and its option' ],
    [ "-d check -d dbname=move st\t",   '-d check -d dbname=move status', 'a command after values' ],
    [ "router t --by k\t--by=i\t",      'router t --by key --by=id',    'a choice' ],
    [ "init -f a\t--bindir b\t",        'init -f a schema.sql --bindir bin/', 'a file and a folder' ],
    [ "exec --node a\t",                'exec --node a',                'no other value' ],
    [ "hold -- ./a\t--db\t",            'hold -- ./a schema.sql --db',  'only files after --' ],
  )
{
    my ($keys, $line, $what) = @{$_};
    is typed($keys), $line, "it completes $what";
}

done_testing;
