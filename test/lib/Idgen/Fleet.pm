# Test servers that are the nodes of one map, and idgenctl to run against them.
package Idgen::Fleet;

use strict;
use warnings;

use Carp qw(croak);
use Idgen::Node;
use IPC::Run   ();
use JSON::PP   qw(decode_json);
use List::Util qw(pairs);
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;
use Time::HiRes ();

# Takes pairs of a name, and a server or options for Idgen::Node->create. -d names the first.
sub new {
    my ($class, @servers) = @_;
    my $self = bless { files => PostgreSQL::Test::Utils::tempdir() }, $class;
    for my $pair (pairs @servers) {
        my ($name, $options) = @{$pair};
        $self->{node}{$name} = ref $options ne 'HASH' ? $options : Idgen::Node->create(
            $name,
            bare => 1,
            init => [ extra => [ '--encoding=UTF8', '--locale=C' ] ],
            %{$options}
        );
        $self->{entry} //= $self->conninfo($name);
    }
    return $self;
}

sub node { my ($self, $name) = @_; return $self->{node}{$name} // croak "no server $name" }

sub conninfo { my ($self, $name, $db) = @_; return $self->node($name)->connstr($db // 'postgres') }

# Makes later commands use another -d.
sub enter { my ($self, $conninfo) = @_; return $self->{entry} = $conninfo }

sub add {
    my ($self, $name, @options) = @_;
    return $self->ctl('add-node', $name, $self->conninfo($name), @options);
}

# Takes pairs of a server's name and a weight. Empties those servers, and adds them to a new map.
sub start_afresh {
    my ($self, @weights) = @_;
    for my $pair (pairs @weights) {
        my ($name, $weight) = @{$pair};
        $self->node($name)->sql('DROP DATABASE postgres (FORCE); CREATE DATABASE postgres; CHECKPOINT', db => 'template1');
        $self->add($name, '--weight', $weight);
    }
    return;
}

# Writes a file, and returns its path.
sub file {
    my ($self, $name, $text) = @_;
    my $path = "$self->{files}/$name";
    unlink $path;
    append_to_file($path, $text);
    return $path;
}

# Starts idgenctl. The result has its harness, and collects its output. Set the fleet's
# {program} to run another idgenctl than the one on PATH.
sub start {
    my ($self, @arguments) = @_;
    my $run = { output => q{} };
    local @SIG{qw(HUP INT)} = ('DEFAULT') x 2;    # which nohup and background jobs ignore
    $run->{harness} = IPC::Run::start(
        [ $self->{program} // 'idgenctl', '-d', $self->{entry}, @arguments ],
        '<', \undef, '>', \$run->{output}, '2>&1',
        IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default)
    );
    return $run;
}

# Returns a run's output once that matches. Dies if the run ends first.
sub await_output {
    my ($self, $run, $pattern) = @_;
    $run->{harness}->pump until $run->{output} =~ $pattern;
    return $run->{output};
}

# Waits for a run, and returns its exit code and output.
sub finish {
    my ($self, $run) = @_;
    $run->{harness}->finish;
    note $run->{output};
    my $status = $run->{harness}->full_result(0);
    return ($status & 127 ? "signal $status" : $status >> 8, $run->{output});
}

sub run { my ($self, @arguments) = @_; return $self->finish($self->start(@arguments)) }

# The output of a command that must succeed.
sub ctl {
    my ($self, @arguments) = @_;
    my ($code, $output)    = $self->run(@arguments);
    croak "idgenctl @arguments: exit $code: $output" if $code ne '0';
    return $output;
}

# A test that a command ends with this exit code, and says something.
sub ends {
    my ($self, $arguments, $code, $pattern, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my ($actual, $output) = $self->run(@{$arguments});
    return like "exit $actual: $output", qr/\Aexit $code: .*$pattern/s, $name;
}

sub json {
    my ($self, @arguments) = @_;
    IPC::Run::run([ 'idgenctl', '-d', $self->{entry}, @arguments, '--json' ],
        '>', \my $json, '2>', \my $warnings);
    note $json, $warnings;
    return decode_json($json);
}

# The kinds of fault that check finds, each once. Tests alter single shards at will, so that is none.
sub findings {
    my ($self, @options) = @_;
    my %kinds = map { $_->{kind} => 1 } @{ $self->json('check', @options)->{findings} };
    delete $kinds{'tables-differ'};
    return join q{ }, sort keys %kinds;
}

# All that idgenctl could have changed on the servers, but for the rows in shards.
sub snapshot {
    my ($self) = @_;
    return join "\n", map { $self->node($_)->sql(<<~'SQL') } sort keys %{ $self->{node} };
        SELECT string_agg(nspname, ' ' ORDER BY nspname) FROM pg_namespace WHERE nspname !~ '^pg_';
        SELECT count(*) FROM pg_class UNION ALL SELECT count(*) FROM pg_trigger;
        SELECT format('TABLE %s ORDER BY 1, 2', oid::regclass) FROM pg_class
        WHERE relname ~ '^(idgen_(nodes|shards|moves|imports|migrations)|identity)$' ORDER BY relname \gexec
        SQL
}

# Adds the triggers with which start_until stops idgenctl at a chosen statement. A move's rehearsal
# passes them.
sub install_gates {
    my ($self) = @_;
    $_->sql(<<~'SQL') for values %{ $self->{node} };
        CREATE SCHEMA gate;
        CREATE FUNCTION gate.pass(name text) RETURNS void LANGUAGE sql SET lock_timeout = 0
            AS $$ SELECT pg_advisory_xact_lock_shared(hashtext(name))
                  WHERE current_setting('application_name') !~ '^idgenctl rehearsal' $$;
        CREATE FUNCTION gate.on_row() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM gate.pass(TG_OP || '' '' || TG_TABLE_NAME); RETURN NULL; END';
        CREATE FUNCTION gate.on_ddl() RETURNS event_trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM gate.pass(TG_TAG); END';
        CREATE EVENT TRIGGER gate ON ddl_command_end EXECUTE FUNCTION gate.on_ddl();
        CREATE TRIGGER gate AFTER INSERT ON idgen_private.handovers EXECUTE FUNCTION gate.on_row();
        SELECT format('CREATE CONSTRAINT TRIGGER gate AFTER INSERT OR UPDATE OR DELETE ON %s
                       INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate.on_row()', name)
        FROM unnest('{idgen_shards, idgen_moves, idgen_migrations}'::text[]) name \gexec
        SQL
    return;
}

# Starts idgenctl, and returns the run once it is stuck at a gate on a server. A gate is a DDL
# command's tag, or the commit of a change, such as "UPDATE idgen_shards". On a move's target,
# "INSERT handovers" is within the handover's transaction.
sub start_until {
    my ($self, $server, $gate, @arguments) = @_;
    my $keeper = $self->node($server)->session;
    $keeper->query_safe("SELECT pg_advisory_lock(hashtext('$gate'))");
    my $run = $self->start(@arguments);
    my $waiting = q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted};
    until ($keeper->query_safe($waiting)) {
        $run->{harness}->pump_nb if $run->{harness}->pumpable;
        croak "idgenctl ended before $gate: $run->{output}" unless $run->{harness}->pumpable;
        Time::HiRes::sleep(0.02);
    }
    $run->{keeper} = $keeper;
    return $run;
}

sub open_gate { my ($self, $run) = @_; return $run->{keeper}->quit }

# Kills idgenctl alone, as the kernel would: its children live on.
sub kill_run {
    my ($self, $run) = @_;
    $run->{harness}->signal('KILL');
    return $self->finish($run);
}

1;
