# PHP's PDO and Doctrine through both kinds of conversion, on a connection that stays open.
use strict;
use warnings;

use Idgen::Conversion qw(conversion_server owned_database);
use IPC::Run          ();
use Test::More;

my ($fleet, $node) = conversion_server();

for my $client (qw(pdo IDENTITY SEQUENCE)) {
    for my $way (qw(blocking online)) {
        my @db = owned_database($fleet, lc "${client}_$way", 'CREATE EXTENSION idgen');
        local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER)} = ($node->host, $node->port, @db[ 1, 3 ]);
        my $php = IPC::Run::start([ qw(php test/clients/sign_up.php), $client ],
            \my $in, \my $out, '2>&1', IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
        my $sign_up = sub {
            ($in, $out) = ("@_\n", q{});
            $php->pump until $out =~ /\n/;
            return $out =~ s/\n//r;
        };
        is $sign_up->('before'), 1, "$client, before";

        my $convert = sub {
            return $node->error(q{SELECT FROM idgen_convert_column('users', 'id', 5)}, @db) if $way eq 'blocking';
            return join q{ }, $fleet->run(qw(convert --shard 5 users.id));
        };
        if ($client eq 'SEQUENCE') {
            my ($remedy) = $convert->() =~ /first run (ALTER TABLE .*?[)]),.* strategy IDENTITY/;
            ok $remedy, "$way: it is refused, with the remedy";
            $node->sql($remedy, @db);
        }
        $convert->();
        my $answer = $sign_up->('after');
        $php->finish;
        if ($client eq 'SEQUENCE') {
            like $answer, qr/maximum value of sequence "users_id_seq"/, "$way: and with half of that cannot bypass idgen";
            next;
        }
        is $node->sql(q{SELECT user_id, id_shard(user_id) FROM users u JOIN posts ON user_id = u.id WHERE name = 'after'}, @db),
          "$answer|5", "$way: it gets the new row's id, and the child its parent";
    }
}

done_testing;
