# A test server with idgen installed, and with a clock of its own if it asks for one.
package Idgen::Node;

use strict;
use warnings;
use parent 'PostgreSQL::Test::Cluster';

use Carp qw(croak);
use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

# Makes and starts a server, with the extension in its database "postgres". Options:
#   clock => its first setting, as for set_clock    conf => lines for postgresql.conf
#   init => [arguments for init]                    bare => 1, to leave the extension out
#   install_path => another PostgreSQL              skew => as for skew_clock
sub create {
    my ($class, $name, %option) = @_;
    my $self = $class->new($name, install_path => $option{install_path});
    $self->init(@{ $option{init} // [] });
    $self->append_conf('postgresql.conf',
        "log_statement = none\nrestart_after_crash = on\n" . ($option{conf} // q{}));
    $self->set_clock($option{clock}) if defined $option{clock};
    $self->skew_clock($option{skew});
    $self->start;
    $self->sql('CREATE EXTENSION idgen') unless $option{bare};
    return $self;
}

# Makes and starts a streaming standby of a server made with init => [allows_streaming => 1].
# Option: clock.
sub create_standby {
    my ($self, $name, %option) = @_;
    $self->backup($name);
    my $standby = ref($self)->new($name);
    $standby->init_from_backup($self, $name, has_streaming => 1);
    $standby->set_clock($option{clock}) if defined $option{clock};
    $standby->start;
    return $standby;
}

# Stops this server, and starts the one that pg_upgrade makes of it. Options: init, clock.
sub upgrade {
    my ($self, $name, %option) = @_;
    $self->stop;
    my $new = ref($self)->new($name);
    $new->init(@{ $option{init} // [] });
    my @servers = map {
        my ($age, $node) = @$_;
        ("--$age-bindir", $node->config_data('--bindir'), "--$age-datadir", $node->data_dir, "--$age-port", $node->port)
    } [ old => $self ], [ new => $new ];
    my @quick = ('--link', $new->pg_version >= 15 ? '--no-sync' : ());
    $new->command_ok([ qw(env -C), $new->basedir, 'pg_upgrade', '--socketdir', $new->host, @servers, @quick ],
        'pg_upgrade runs');
    $new->set_clock($option{clock}) if defined $option{clock};
    $new->start;
    return $new;
}

# Makes a database with the extension in it, and returns the option that leads there: db => name.
sub create_database {
    my ($self, $name) = @_;
    $self->sql("CREATE DATABASE $name");
    $self->sql('CREATE EXTENSION idgen', db => $name);
    return (db => $name);
}

# Sets the wall clock, in libfaketime's terms: '+0', '-5' (seconds), '-0.001', '+2y', or
# '2030-01-01 00:00:00' (UTC) to freeze it there. The first call must come before start.
# Signal handlers may still see the real time, so statement_timeout is reliable only at '+0'.
sub set_clock {
    my ($self, $setting) = @_;
    my $file = $self->{idgen_clock} = $self->basedir . '/clock';
    append_to_file("$file.new", "$setting\n");
    rename "$file.new", $file or croak "could not set the clock: $!";
    return;
}

# Offsets the wall clock from the next start on, as in '+15'. Use this where timeouts fire in busy
# backends: set_clock has the signal handler read a file, which can corrupt malloc's heap.
sub skew_clock { my ($self, $offset) = @_; return $self->{idgen_skew} = $offset }

# What a server needs in its environment to obey set_clock or skew_clock.
sub clock_environment {
    my ($self) = @_;
    return () unless $self->{idgen_clock} || $self->{idgen_skew};
    my ($library) = grep { -e } map { glob "$_/faketime/libfaketime.so.1" }
      qw(/usr/lib/* /usr/lib /usr/lib64 /usr/local/lib);
    return (
        LD_PRELOAD              => $library // croak('libfaketime is not installed'),
        $self->{idgen_skew}
        ? (FAKETIME => $self->{idgen_skew})
        : (FAKETIME_TIMESTAMP_FILE => $self->{idgen_clock}, FAKETIME_NO_CACHE => 1),
        FAKETIME_DISABLE_SHM    => 1,
        DONT_FAKE_MONOTONIC     => 1,
        NO_FAKE_STAT            => 1,
        TZ                      => 'UTC',
    );
}

sub start {
    my ($self, @arguments) = @_;
    local %ENV = (%ENV, $self->clock_environment);
    return $self->SUPER::start(@arguments);
}

# With 'immediate' this is a crash: nothing is checkpointed, and unwritten WAL is lost.
sub restart {
    my ($self, $mode) = @_;
    $self->stop($mode // 'fast');
    return $self->start;
}

# Kills one backend with SIGKILL, and waits for the server to recover from that.
sub kill_backend {
    my ($self, $pid) = @_;
    my $log_size = -s $self->logfile;
    kill 'KILL', $pid or croak "could not kill backend $pid: $!";
    $self->wait_for_log(qr/ready to accept connections/, $log_size);
    return;
}

# The output of statements that must succeed. Options: db, user.
sub sql {
    my ($self, $sql, %option) = @_;
    return $self->safe_psql($option{db} // 'postgres', $sql, _as_user(%option));
}

# The error from statements that should fail, with its SQLSTATE. Empty if they did not.
sub error {
    my ($self, $sql, %option) = @_;
    my ($status, undef, $stderr) =
      $self->psql($option{db} // 'postgres', "\\set VERBOSITY verbose\n$sql", _as_user(%option));
    return $status == 0 ? q{} : $stderr;
}

# The script that pg_dump writes with these options, without the lines that hold its random key.
sub dump_text {
    my ($self, $db, @options) = @_;
    IPC::Run::run([ 'pg_dump', @options, $self->connstr($db) ], '>', \my $dump) or croak 'pg_dump failed';
    return $dump =~ s/^\\(?:un)?restrict .*//mgr;
}

# A connection that stays open and survives errors: a PostgreSQL::Test::BackgroundPsql.
sub session {
    my ($self, %option) = @_;
    my $session =
      $self->background_psql($option{db} // 'postgres', on_error_stop => 0, _as_user(%option));
    $session->set_query_timer_restart;
    return $session;
}

# Waits for a query to return true.
sub wait_until {
    my ($self, $query, %option) = @_;
    $self->poll_query_until($option{db} // 'postgres', $query) or croak "timed out on: $query";
    return;
}

# Starts a statement in a session, and does not wait for its end.
sub send_to {
    my ($self, $session, $sql) = @_;
    return $session->query_until(qr/sent/, "\\echo sent\n$sql;\n");
}

# Opens a session, sends it a statement that blocks, and returns it once pg_stat_activity shows it
# waiting for `event`. Options: db, user, session (one that is open already).
sub blocked_session {
    my ($self, $sql, $event, %option) = @_;
    my $session = $option{session} // $self->session(%option);
    my $pid     = $session->{pid} = $session->query_safe('SELECT pg_backend_pid()');
    $self->send_to($session, $sql);
    $self->wait_until("SELECT wait_event = '$event' FROM pg_stat_activity WHERE pid = $pid");
    return $session;
}

# Cancels what a blocked_session is doing, and returns its error.
sub cancel {
    my ($self, $session) = @_;
    $self->sql("SELECT pg_cancel_backend($session->{pid})");
    return $self->error_in($session, q{});
}

# The error from statements in a session, which stays usable. Empty if there was none.
sub error_in {
    my ($self, $session, $sql) = @_;
    $session->query($sql);
    my $error = $session->{stderr};
    $session->{stderr} = q{};
    return $error;
}

sub _as_user {
    my (%option) = @_;
    return $option{user} ? (extra_params => [ '--username', $option{user} ]) : ();
}

1;
