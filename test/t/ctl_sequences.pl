# A rehearsal leaves sequences as they were, and a real run never gives a number back.
# It runs as a plain database owner.
use strict;
use warnings;

use Idgen::Fleet;
use Test::More;

my $fleet  = Idgen::Fleet->new(main => {});
my $server = $fleet->node('main');
$server->sql('CREATE ROLE keeper LOGIN; CREATE DATABASE a OWNER keeper; CREATE DATABASE b OWNER keeper');
sub at { my ($db) = @_; return $fleet->conninfo(main => $db) . ' user=keeper' }
sub in { my ($db, $sql) = @_; return $server->sql($sql, db => $db, user => 'keeper') }
$fleet->enter(at('a'));
$fleet->ctl('add-node', $_, at($_)) for qw(a b);

my $files = 0;
sub migrate { my ($text) = @_; return ('migrate', '--file', $fleet->file(++$files . '.sql', "-- $files\n$text\n")) }

sub positions {
    return join ' / ', map { in($_, q{SELECT string_agg(format('%s', last_value), ',' ORDER BY schemaname, sequencename)
                                      FROM pg_sequences WHERE schemaname ~ '^(public|shard_)'}) } qw(a b);
}

my $tables = <<~'SQL';
    CREATE TABLE plans (id serial PRIMARY KEY, name text);
    CREATE TABLE tiers (id int GENERATED ALWAYS AS IDENTITY, name text);
    CREATE FUNCTION next_plan() RETURNS bigint RETURN nextval('plans_id_seq');
    SQL
$fleet->ctl(qw(init --shards 4 --file), $fleet->file('schema.sql', $tables));
$fleet->ctl(migrate($tables), '--per-node');

my $before = positions();
for my $statement (split /\n/, <<~'CASES') {
    INSERT INTO plans (name) VALUES ('free');
    INSERT INTO tiers (name) VALUES ('gold');
    \copy plans (name) FROM PROGRAM 'echo free'
    SELECT next_plan();
    SAVEPOINT s; SELECT next_plan(); RELEASE s;
    CASES
    $fleet->ctl(migrate($statement), '--dry-run');
    $fleet->ends([ migrate("$statement\nSELECT 1 / 0;"), '--per-node' ], 3, qr/division by zero/, "a file for the nodes fails: $statement");
    is positions(), $before, '... and neither it nor a dry run has used a number up';
}
$fleet->ends([ migrate(<<~'SQL'), '--dry-run' ], 0, qr/would apply/, 'a loop that retries with the next number ends');
    SET statement_timeout = '60s';
    DO $$ BEGIN LOOP
        BEGIN PERFORM 1 / (nextval('tiers_id_seq') / 3); EXIT; EXCEPTION WHEN division_by_zero THEN END;
    END LOOP; END $$;
    SQL
$fleet->ends([ migrate(<<~'SQL'), '--per-node' ], 1, qr/division by zero/, 'a file fails only in its real run');
    SELECT next_plan();
    SELECT 1 / current_setting('idgenctl.is_rehearsal')::boolean::int;
    SQL
is in('a', 'SELECT next_plan()'), 2, '... whose number is not given again';

$fleet->ctl(migrate(<<~'SQL'));
    SELECT count(*) FROM information_schema.columns WHERE table_schema = current_schema();
    INSERT INTO plans (name) VALUES ('free');
    SQL
is $fleet->ctl(qw(exec -c), 'SELECT id FROM plans') =~ s/\D//gr, '01112131', 'every shard gets the first number, in spite of rehearsals';

note 'Clients';
my $client = $server->session(db => 'a', user => 'keeper');
$client->query_safe(q{BEGIN; SELECT nextval('shard_0000.plans_id_seq'), nextval('public.plans_id_seq')});
my $insert = q{INSERT INTO plans (name) VALUES ('pro')};
$fleet->ends([ @{$_}, qw(--lock-timeout 1) ], 0, qr//, "need not wait for @{$_}[0, -1]")
  for [ migrate($insert), '-n' ], [ migrate($insert), '--per-node' ], [ migrate(q{SELECT setval('plans_id_seq', 50)}) ];
$client->query_safe('COMMIT');
$client->quit;
$before = positions();
$fleet->ctl(migrate('SELECT public.next_plan()'), '-n');
isnt positions(), $before, "a shard's rehearsal does not take a shared sequence for itself";

note q{Another role's sequence};
$server->sql('CREATE SEQUENCE granted; GRANT ALL ON granted TO keeper; CREATE EXTENSION dblink', db => $_) for qw(a b);
$fleet->ctl(migrate(q{SELECT nextval('granted')}), '--per-node');
$fleet->ends([ migrate(q{SELECT setval('granted', 9)}), '--per-node' ], 3, qr/must be owner of sequence public.granted to rehearse/, 'cannot be set');
is in('a', 'SELECT last_value FROM granted'), 2, '... and was not';

note 'dblink would keep a number that is given back';
my $tell = q{SELECT dblink_exec('elsewhere', format('INSERT INTO log VALUES (%s)', next_plan()))};
$fleet->ends([ @{$_}[ 1 .. $#{$_} ] ], $_->[0], qr/cannot call dblink_exec.*foreign table/s, "@{$_}[1, -1] refuses it")
  for [ 3, migrate($tell), '-n' ], [ 3, migrate($tell), '--per-node' ], [ 1, migrate($tell) ], [ 1, qw(exec -c), $tell ];

done_testing;
