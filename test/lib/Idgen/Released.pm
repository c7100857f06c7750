# An earlier release's idgenctl and idgen.so, which test/bin/released builds.
package Idgen::Released;

use strict;
use warnings;

use Cwd qw(abs_path);
use Exporter qw(import);
use Test::More;

our @EXPORT_OK = qw(released_folder);

# The folder that holds them. Call this first in a file or a subtest. Without them, as in a source
# archive, it skips that file or subtest and says so on the terminal.
sub released_folder {
    my ($version) = @_;
    $version //= '1.0.0';
    my $folder = "build/in/released/$version";
    return abs_path($folder) if -x "$folder/idgenctl";

    my $reason = "it needs release $version, which test/bin/released builds from git's history";
    diag 'NOT TESTED: ' . Test::More->builder->name . ": $reason";
    plan skip_all => $reason;
    return;
}

1;
