# A client that writes at random to the tables of test/t/convert_model.sql while they are converted,
# and keeps its own model of the rows. It dies as soon as the two disagree, or at any error but a
# serialization failure or a lost server.
#
# It runs in one of four lanes, each with its own rows: one for each isolation level, and one of
# prepared transactions. Each transaction counts itself in the table lanes, which tells whether a
# commit with no answer took effect, and then compares all the lane's rows with the model. When the
# count starts again, the tables have been made anew.
package Idgen::ConversionModel;

use strict;
use warnings;

use Carp qw(croak);
use DBI;
use Digest::MD5 qw(md5_hex);
use List::Util  qw(shuffle);
use Storable    qw(dclone);
use Time::HiRes qw(sleep);

my %isolation = (repeatable => 'REPEATABLE READ', serializable => 'SERIALIZABLE');
my $serial    = 0;

# Each gets the session, the lane's users and name, and two of those users.
my %change = (
    sign_up => sub {
        my ($db, $users, $lane) = @_;
        my $seat = $lane . ++$serial;
        $db->do('INSERT INTO users VALUES (DEFAULT, ?, ?)', undef, $lane, $seat);
        my $id = $db->selectrow_array('SELECT lastval()');
        croak "id $id came twice" if $users->{$id};
        $users->{$id} = { seat => $seat, bio => q{}, edits => 1, posts => {}, payments => [] };
    },
    post => sub {
        my ($db, $users, undef, $id) = @_;
        my ($slug, $day) = (++$serial . qq{ "'\\{,}}, 1 + int rand 9);
        $db->do('INSERT INTO posts VALUES (?, ?, ?)', undef, $id, $slug, $day);
        $users->{$id}{posts}{$slug} = $day;
    },
    change_partition => sub {
        my ($db, $users, undef, $id) = @_;
        $db->do('UPDATE posts SET day = 10 - day WHERE author = ?', undef, $id);
        $_ = 10 - $_ for values %{ $users->{$id}{posts} };
    },
    pay_twice => sub {
        my ($db, $users, undef, $id) = @_;
        $db->do('INSERT INTO payments VALUES ($1, 1), ($1, 1)', undef, $id);
        push @{ $users->{$id}{payments} }, 1, 1;
    },
    raise_one_payment => sub {
        my ($db, $users, undef, $id) = @_;
        my $payments = $users->{$id}{payments};
        $db->do('UPDATE payments SET cents = cents + 1 WHERE ctid = '
              . '(SELECT ctid FROM payments WHERE user_id = ? ORDER BY cents LIMIT 1)', undef, $id);
        @{$payments} = sort { $a <=> $b } @{$payments};
        $payments->[0]++ if @{$payments};
    },
    change_key => sub {
        my ($db, $users, undef, $id) = @_;
        my $new = $db->selectrow_array('UPDATE users SET id = DEFAULT WHERE id = ? RETURNING id', undef, $id);
        ($users->{$new} = delete $users->{$id})->{edits}++;
    },
    swap_seats => sub {
        my ($db, $users, undef, @ids) = @_;
        my @two = @{$users}{@ids};
        ($two[0]{seat}, $two[1]{seat}) = ($two[1]{seat}, $two[0]{seat});
        $db->do('UPDATE users SET seat = ? WHERE id = ?', undef, $two[$_]{seat}, $ids[$_]) for 0, 1;
        $_->{edits}++ for @two;
    },
    upsert_much => sub {
        my ($db, $users, $lane, $id) = @_;
        my $user = $users->{$id};
        $user->{bio} = md5_hex(++$serial) x rand 1000;
        $db->do(q{INSERT INTO users VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET bio = excluded.bio},
            undef, $id, $lane, $user->{seat}, $user->{bio});
        $user->{edits}++;
    },
    leave => sub {
        my ($db, $users, undef, $id) = @_;
        $db->do('DELETE FROM users WHERE id = ?', undef, $id);
        delete $users->{$id};
    },
    undo_half => sub {
        my ($db, undef, $lane) = @_;
        $db->do('SAVEPOINT half');
        $db->do('DELETE FROM users WHERE lane = ?', undef, $lane);
        $db->do('ROLLBACK TO half');
    },
);

sub _expected {
    my ($users) = @_;
    my @lines;
    while (my ($id, $user) = each %{$users}) {
        push @lines, join(q{ }, 'user', $id, @{$user}{qw(seat edits)}, uc $user->{seat}, md5_hex($user->{bio})),
          (map { "post $id $_ $user->{posts}{$_}" } keys %{ $user->{posts} }),
          map { "payment $id $_" } @{ $user->{payments} };
    }
    return join "\n", sort @lines;
}

sub _stored {
    my ($db, $lane) = @_;
    return join "\n", sort @{ $db->selectcol_arrayref(<<~'SQL', undef, $lane) };
        SELECT concat_ws(' ', 'user', id, seat, edits, loud, md5(bio)) FROM users WHERE lane = $1
        UNION ALL SELECT concat_ws(' ', 'post', author, slug, day) FROM posts JOIN users ON id = author WHERE lane = $1
        UNION ALL SELECT concat_ws(' ', 'payment', id, cents) FROM statements WHERE lane = $1
        SQL
}

# $state has the model, and that of a transaction in_doubt. A snapshot is taken some time before the
# tables are locked, so that the conversion can go on in between.
sub _transaction {
    my ($db, $lane, $state) = @_;
    $db->do('BEGIN ISOLATION LEVEL ' . ($isolation{$lane} // 'READ COMMITTED'));
    my $turn = $db->selectrow_array('UPDATE lanes SET turn = turn + 1 WHERE lane = ? RETURNING turn', undef, $lane);
    my ($model) = grep { $_ && $_->{turn} + 1 == $turn } { turn => 0, users => {} }, @{$state}{qw(model in_doubt)};
    croak "$lane: turn $turn came after $state->{model}{turn}" unless $model;
    %{$state} = (model => $model);
    sleep(rand() < 0.1 ? rand 0.3 : rand 0.02) if $isolation{$lane};
    my ($stored, $expected) = (_stored($db, $lane), _expected($model->{users}));
    croak "$lane: the tables have\n$stored\nand the model\n$expected" if $stored ne $expected;
    print "$lane agrees\n" if $turn > 1;

    my $draft = { users => dclone($model->{users}), turn => $turn };
    for (0 .. rand 3) {
        my @ids  = sort keys %{ $draft->{users} };
        my $name = @ids < 3 ? 'sign_up' : @ids > 9 ? 'leave' : (sort keys %change)[ rand keys %change ];
        $change{$name}->($db, $draft->{users}, $lane, (shuffle @ids)[ 0, 1 ]);
    }
    $state->{in_doubt} = $draft;
    $db->do(q{PREPARE TRANSACTION 'lane'}) if $lane eq 'prepared';
    $db->do($lane eq 'prepared' ? q{COMMIT PREPARED 'lane'} : 'COMMIT');
    %{$state} = (model => $draft);
    return;
}

# Prints a line for each comparison, and runs until it is ended, or its parent is.
sub run {
    my ($seed, $lane, $conninfo) = @_;
    my $state = {};
    srand $seed;
    STDOUT->autoflush;
    my ($parent, $db) = (getppid);
    while (getppid == $parent) {
        sleep rand 0.02;
        next if eval {
            if (!$db) {
                $db = DBI->connect("dbi:Pg:$conninfo", undef, undef,
                    { RaiseError => 1, PrintError => 0, PrintWarn => 0, pg_server_prepare => 0 });
                $db->do(q{COMMIT PREPARED 'lane'})
                  if $lane eq 'prepared' && $db->selectrow_array('SELECT count(*) FROM pg_prepared_xacts');
            }
            _transaction($db, $lane, $state);
            1;
        };
        my ($error, $code) = ($@, $db && $db->state);
        my $may_retry = $code && ($code =~ /^(?:08...|57P0.)$/ || $code eq '40001' && $isolation{$lane});
        croak $error if $error !~ /^DB[DI]/ || $db && !$may_retry && $db->ping;
        next         if $may_retry && eval { $db->do('ROLLBACK'); 1 };
        undef $db;
    }
    return;
}

1;
