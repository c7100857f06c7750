# A client that writes at random to shard 0 of test/t/move_model.sql, wherever that is, and keeps its
# own model of the rows. It dies as soon as the two disagree.
#
# It runs in one of three lanes, each with its own rows: quick transactions, long ones, or prepared
# ones. Each transaction counts itself in the table lanes, which tells whether a commit with no
# answer took effect, and then compares all the lane's rows with the model.
package Idgen::Model;

use strict;
use warnings;

use Carp qw(croak);
use DBI;
use Digest::MD5 qw(md5_hex);
use Fcntl       qw(LOCK_SH);
use List::Util  qw(pairs shuffle);
use Storable    qw(dclone);
use Time::HiRes qw(sleep);

# What the manual says to retry, and a server that goes away or is not yet back.
my $passing_state = qr/^(?:55000|42P01|3F000|08...|57P0.|40P01)$/;

my ($serial, $greatest_id) = (0, 0);

sub _pick { my @choices = @_; return $choices[ rand @choices ] }

sub _new_id {
    my ($id) = @_;
    croak "id $id came after $greatest_id" if $id <= $greatest_id;
    return $greatest_id = $id;
}

# Each gets the session, the lane's model and name, and two of its authors, who may be one.
my %change = (
    sign_up => sub {
        my ($db, $model, $lane) = @_;
        my $handle = $lane . ++$serial;
        my ($id, $seat) = $db->selectrow_array('INSERT INTO authors (lane, handle) VALUES (?, ?) RETURNING id, seat',
            undef, $lane, $handle);
        $model->{authors}{ _new_id($id) } = { handle => $handle, seat => $seat, bio => q{}, edits => 1, posts => {} };
        $model->{signups}++;
    },
    post => sub {
        my ($db, $model, $lane, $id) = @_;
        my ($slug, $day) = ($lane . ++$serial . _pick(q{}, ' ', q{"'}, "\\\t\n", '{,}', 'NULL'), 1 + int rand 9);
        $db->do('INSERT INTO posts VALUES (?, ?, ?)', undef, $slug, "2020-01-0$day", $id);
        $model->{authors}{$id}{posts}{$slug} = $day;
    },
    change_partition => sub {
        my ($db, $model, undef, $id) = @_;
        $db->do(q{UPDATE posts SET day = date '2020-01-10' - extract(day FROM day)::int WHERE author = ?}, undef, $id);
        $_ = 10 - $_ for values %{ $model->{authors}{$id}{posts} };
    },
    change_key => sub {
        my ($db, $model, undef, $id) = @_;
        my $new = _new_id($db->selectrow_array('UPDATE authors SET id = DEFAULT WHERE id = ? RETURNING id', undef, $id));
        ($model->{authors}{$new} = delete $model->{authors}{$id})->{edits}++;
    },
    swap_handles => sub {
        my ($db, $model, undef, @ids) = @_;
        my @authors = @{ $model->{authors} }{@ids};
        ($authors[0]{handle}, $authors[1]{handle}) = ($authors[1]{handle}, $authors[0]{handle});
        $db->do('UPDATE authors SET handle = ? WHERE id = ?', undef, $authors[$_]{handle}, $ids[$_]) for 0, 1;
        $_->{edits}++ for @authors;
    },
    swap_seats => sub {
        my ($db, $model, undef, @ids) = @_;
        my @seats = map { $model->{authors}{$_}{seat} } @ids;
        for my $step (pairs $ids[0] => -$seats[0], $ids[1] => $seats[0], $ids[0] => $seats[1]) {
            $db->do('UPDATE authors SET seat = $2 WHERE id = $1', undef, @{$step});
            $model->{authors}{ $step->[0] }{seat} = $step->[1];
            $model->{authors}{ $step->[0] }{edits}++;
        }
    },
    write_much => sub {
        my ($db, $model, undef, $id) = @_;
        my $author = $model->{authors}{$id};
        $author->{bio} = md5_hex(++$serial) x rand 2000;
        $db->do('UPDATE authors SET bio = ? WHERE id = ?', undef, $author->{bio}, $id);
        $author->{edits}++;
    },
    leave => sub {
        my ($db, $model, $lane, $id) = @_;
        $db->do('DELETE FROM authors WHERE id = ?', undef, $id);
        $db->do('DELETE FROM signups WHERE lane = ?', undef, $lane);
        delete $model->{authors}{$id};
        $model->{signups} = 0;
    },
    undo_half => sub {
        my ($db, undef, $lane) = @_;
        $db->do('SAVEPOINT half');
        $db->do('DELETE FROM authors WHERE lane = ?', undef, $lane);
        $db->do('ROLLBACK TO half');
    },
    scribble => sub {
        my ($db, $model, $lane) = @_;
        return if $lane ne 'quick';
        if (rand() < 0.2) {
            $db->do('TRUNCATE scratch');
            $model->{scratch} = [];
        }
        $db->do('INSERT INTO scratch VALUES (?)', undef, ++$serial);
        push @{ $model->{scratch} }, $serial;
    },
);

sub _expected {
    my ($model) = @_;
    my @lines = ("signups $model->{signups}", map { "scratch $_" } @{ $model->{scratch} });
    while (my ($id, $author) = each %{ $model->{authors} }) {
        push @lines, join(q{ }, 'author', $id, @{$author}{qw(handle seat edits)}, uc $author->{handle}, md5_hex($author->{bio})),
          map { "post $id $_ $author->{posts}{$_}" } keys %{ $author->{posts} };
    }
    return join "\n", sort @lines;
}

sub _stored {
    my ($db, $lane) = @_;
    my $scratch = $lane eq 'quick' ? q{UNION ALL SELECT 'scratch ' || n FROM scratch} : q{};
    return join "\n", sort @{ $db->selectcol_arrayref(<<~'SQL' . $scratch, undef, $lane) };
        SELECT concat_ws(' ', 'author', id, handle, seat, edits, loud, md5(bio)) FROM authors WHERE lane = $1
        UNION ALL
        SELECT concat_ws(' ', 'post', author, slug, extract(day FROM day))
        FROM posts LEFT JOIN authors ON id = author WHERE coalesce(lane, $1) = $1
        UNION ALL SELECT 'signups ' || count(*) FROM signups WHERE lane = $1
        SQL
}

# $state has the model, and that of a transaction in_doubt.
sub _transaction {
    my ($db, $lane, $state, $node) = @_;
    $db->do('BEGIN');
    my $turn = $db->selectrow_array('UPDATE lanes SET turn = turn + 1 WHERE lane = ? RETURNING turn', undef, $lane) // 0;
    my ($model) = grep { $_ && $_->{turn} + 1 == $turn } @{$state}{qw(model in_doubt)};
    croak "$lane: turn $turn came after $state->{model}{turn}" unless $model;
    %{$state} = (model => $model);
    my ($stored, $expected) = (_stored($db, $lane), _expected($model));
    croak "$lane: the shard has\n$stored\nand the model\n$expected" if $stored ne $expected;
    print "$lane agrees with $node\n";

    my $draft = { %{ dclone($model) }, turn => $turn };
    for (0 .. rand 3) {
        my @ids  = sort keys %{ $draft->{authors} };
        my $name = @ids < 3 ? 'sign_up' : @ids > 9 ? 'leave' : _pick(sort keys %change);
        $change{$name}->($db, $draft, $lane, (shuffle @ids)[ 0, 1 ]);
    }
    $state->{in_doubt} = $draft;
    $db->do(q{PREPARE TRANSACTION 'lane'}) if $lane eq 'prepared';
    sleep(rand() < 0.03 ? 0.3 : rand 0.02) if $lane ne 'quick';
    $db->do($lane eq 'prepared' ? q{COMMIT PREPARED 'lane'} : 'COMMIT');
    %{$state} = (model => $draft);
    return;
}

# Takes a seed, the lane, and a file with a line for each node that may be used: its name and its
# connection string. No transaction is under way while someone else has that file locked. Prints a
# line for each comparison, and runs until it is ended, or its parent is.
sub run {
    my ($seed, $lane, $addresses) = @_;
    my @nodes = qw(east west);
    my $state = { model => { turn => 0, signups => 0, authors => {}, scratch => [] } };
    srand $seed;
    STDOUT->autoflush;
    my ($parent, $db, $connected_to) = (getppid);
    while (getppid == $parent) {
        sleep rand($lane eq 'quick' ? 0.02 : 0.1);
        open my $file, '<', $addresses or croak "could not read $addresses: $!";    ## no critic (RequireBriefOpen)
        flock $file, LOCK_SH;
        my ($conninfo) = map { /^$nodes[0] (.*)/ } <$file>;
        undef $db if $db && $connected_to ne ($conninfo // q{});
        next if $conninfo && eval {
            if (!$db) {
                $connected_to = $conninfo;
                $db = DBI->connect("dbi:Pg:$conninfo options='-c search_path=shard_0000,public -c DateStyle=SQL,DMY'",
                    undef, undef, { RaiseError => 1, PrintError => 0, PrintWarn => 0, pg_server_prepare => 0 });
                $db->do(q{COMMIT PREPARED 'lane'})
                  if $lane eq 'prepared' && $db->selectrow_array('SELECT count(*) FROM pg_prepared_xacts');
            }
            _transaction($db, $lane, $state, $nodes[0]);
            1;
        };
        my $error = $@;
        croak $error if $conninfo && ($error !~ /^DB[DI]/ || $db && $db->state !~ $passing_state && $db->ping);
        undef $db;
        @nodes = reverse @nodes;
    }
    return;
}

1;
