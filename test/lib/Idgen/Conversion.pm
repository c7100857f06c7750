# What the tests of conversion share: a server on which a plain owner has an untidy schema.
package Idgen::Conversion;

use strict;
use warnings;

use Carp     qw(croak);
use Exporter qw(import);
use Idgen::Fleet;
use Time::HiRes qw(sleep);

our @EXPORT_OK = qw(contents conversion_server hold_at kill_at ledger_balances ledger_scripts make_ledger
  owned_database release schema_of untidy_database);

# Returns a fleet of one, for running idgenctl, and its server.
sub conversion_server {
    my ($conf) = @_;
    my $fleet =
      Idgen::Fleet->new(main => { conf => $conf, init => [ allows_streaming => 1, extra => [qw(-E UTF8 --locale=C)] ] });
    my $node = $fleet->node('main');
    $node->sql('CREATE ROLE analyst; CREATE ROLE reader LOGIN; CREATE ROLE owner LOGIN IN ROLE analyst');
    $node->sql(<<~'SQL', db => 'template1');
        CREATE SCHEMA gate;
        CREATE UNLOGGED TABLE gate.pattern AS SELECT NULL::text AS pattern;
        CREATE FUNCTION gate.pass() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
            SET lock_timeout = 0 AS $$ BEGIN
                PERFORM pg_advisory_xact_lock_shared(1) FROM gate.pattern
                WHERE CASE WHEN pattern IS NOT NULL AND current_query() !~ '^\s*--' THEN current_query() ~ pattern END;
            END $$;
        CREATE EVENT TRIGGER gate ON ddl_command_end EXECUTE FUNCTION gate.pass();
        SQL
    return ($fleet, $node);
}

# Makes a database in which a plain owner runs this SQL, points idgenctl at it, and returns the options
# that lead there as that owner.
sub owned_database {
    my ($fleet, $name, $sql) = @_;
    my $node = $fleet->node('main');
    my @db   = (db => $name, user => 'owner');
    $node->sql("CREATE DATABASE $name OWNER owner");
    $node->sql($sql, @db);
    $fleet->enter($node->connstr($name) . ' user=owner');
    return @db;
}

# The same for an untidy schema whose ids have this type.
sub untidy_database {
    my ($fleet, $name, $type) = @_;
    return owned_database($fleet, $name,
        "CREATE EXTENSION idgen; CREATE EXTENSION citext;\n\\set key $type\n\\i test/t/convert_untidy.sql");
}

# Starts idgenctl, and returns the run once it is held at the end of the first DDL command whose query
# matches the pattern. Given a run that is held, it lets that go on to the pattern.
sub hold_at {
    my ($fleet, $db, $pattern, @command) = @_;
    my $node = $fleet->node('main');
    my $run  = ref $command[0] ? $command[0] : undef;
    my $gate = $run ? $run->{gate} : $node->session(db => $db);
    $gate->query_safe("UPDATE gate.pattern SET pattern = '$pattern'");
    $gate->query_safe(($run ? 'SELECT pg_advisory_unlock(1); ' : q{}) . 'SELECT pg_advisory_lock(1)');
    $run //= $fleet->start(@command);
    $run->{gate} = $gate;
    until ($gate->query_safe(q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted})) {
        $run->{harness}->pump_nb;
        $run->{harness}->pumpable or croak "idgenctl ended before $pattern: $run->{output}";
        sleep 0.02;
    }
    return $run;
}

sub release {
    my ($run) = @_;
    $run->{gate}->query_safe('UPDATE gate.pattern SET pattern = NULL');
    $run->{gate}->quit;
    return $run;
}

sub kill_at {
    my ($fleet, @arguments) = @_;
    my $run = hold_at($fleet, @arguments);
    $run->{harness}->signal('KILL');
    $fleet->finish($run);
    $fleet->node('main')->wait_until(q{SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name ~ '^idgenctl'});
    return release($run);
}

# The schema as pg_dump gives it, as a list of lines.
sub schema_of {
    my ($node, $name) = @_;
    return [ split /\n+/, $node->dump_text($name, '--schema-only') ];
}

# All rows of all tables and views, by column name.
sub contents {
    my ($node, @db) = @_;
    return $node->sql(<<~'SQL', @db);
        SELECT format('SELECT %L, count(*), sum(hashtext(to_jsonb(t)::text)) FROM %1$s t', oid::regclass)
        FROM pg_class WHERE relkind IN ('r', 'v', 'm') AND relispopulated
            AND relnamespace::regnamespace::text IN ('shop', 'api') ORDER BY oid::regclass::text \gexec
        SQL
}

# Two tables with this many rows in all. Each account's balance is the sum of its entries.
sub make_ledger {
    my ($node, $rows, @db) = @_;
    return $node->sql(<<~"SQL", @db);
        CREATE TABLE accounts (id serial PRIMARY KEY, balance bigint NOT NULL, name text);
        CREATE TABLE entries (id serial PRIMARY KEY, account integer NOT NULL, amount integer NOT NULL, note text);
        INSERT INTO accounts (balance, name) SELECT 1, md5(n::text) FROM generate_series(1, $rows / 2) n;
        INSERT INTO entries (account, amount, note) SELECT id, 1, name FROM accounts;
        ALTER TABLE entries ADD FOREIGN KEY (account) REFERENCES accounts ON DELETE CASCADE;
        CREATE INDEX ON entries (account);
        CREATE VIEW statements AS SELECT a.id, name, amount FROM accounts a JOIN entries ON account = a.id;
        CREATE TABLE tally (change integer);
        VACUUM ANALYZE;
        SQL
}

# Options for pgbench, whose scripts lock the ledger's tables and view in every order. They update
# the first half of the accounts, and delete from the second.
sub ledger_scripts {
    my ($fleet, $rows) = @_;
    my $quarter = int($rows / 4);
    my %script  = (
        insert => <<~'SQL',
            WITH a AS (INSERT INTO accounts (balance) VALUES (7) RETURNING id),
                e AS (INSERT INTO entries (account, amount) SELECT id, 7 FROM a)
            INSERT INTO tally VALUES (1);
            SQL
        update => <<~"SQL",
            \\set id random(1, $quarter)
            BEGIN;
            INSERT INTO entries (account, amount) VALUES (:id, 3);
            UPDATE accounts SET balance = balance + 3 WHERE id = :id;
            COMMIT;
            SQL
        delete => <<~"SQL",
            \\set id $quarter + random(1, $quarter)
            WITH gone AS (DELETE FROM accounts WHERE id = :id RETURNING 1) INSERT INTO tally SELECT -1 FROM gone;
            SQL
        select => "\\set id random(1, $quarter)\nSELECT sum(amount) FROM statements WHERE id = :id;",
    );
    return map { ('-f', $fleet->file($_, $script{$_})) } sort keys %script;
}

# Whether the ledger has every account that the scripts left, and every entry.
sub ledger_balances {
    my ($node, $rows, @db) = @_;
    return $node->sql(<<~"SQL", @db) eq 't';
        SELECT bool_and(balance = coalesce(total, 0)) AND count(*) = $rows / 2 + (SELECT sum(change) FROM tally)
        FROM accounts LEFT JOIN (SELECT account AS id, sum(amount) AS total FROM entries GROUP BY 1) e USING (id)
        SQL
}

1;
