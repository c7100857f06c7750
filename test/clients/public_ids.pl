# The manual's public ids: its vectors, its programs beside both editions, and its way to keep the key.
use strict;
use warnings;

use Carp           qw(croak);
use Idgen::Edition qw(edition_database);
use Idgen::Node;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node    = Idgen::Node->create('main');
my @edition = edition_database($node, 'plain');
my $page    = slurp_file('docs/formats.md');

my $key = unpack 'H*', pack 'C*', 0 .. 31;
my @vectors = map { /^\| (\d+) \| `(\w+)` \| `(\w+)` \|$/ ? "$1 $2 $key $3" : () } split /\n/, $page;
is scalar @vectors, 5, 'the page has vectors';

# Lines of an id, a prefix, a key, and the public id.
my $random = <<~'SQL';
    SELECT concat_ws(' ', id, prefix, encode(key, 'hex'), id_to_public(id, prefix, key))
    FROM generate_series(1, 300) n, LATERAL (SELECT id_scatter(n) >> n % 63, 'p' || left(md5(n::text), n % 30),
        sha256(int4send(n))) v (id, prefix, key)
    SQL
my $cases = $node->sql($random);
is $node->sql($random, @edition), $cases, 'the editions agree';
my @cases = (@vectors, split /\n/, $cases);

# Each prints what it makes of the id, what it makes of the text, and how many typos it accepts.
my %program = (
    Python => [ qw(/usr/bin/python3 -B -c), <<~'PYTHON' ],
        import sys
        sys.path.insert(0, "docs/examples")
        from public_id import id_from_public, id_to_public
        def accepts(*arguments):
            try:
                return id_from_public(*arguments) >= 0
            except ValueError:
                return False
        for id, prefix, key, text in map(str.split, sys.stdin):
            key = bytes.fromhex(key)
            typos = {text[:i] + c + text[i + 1:] for i in range(len(text)) for c in ("", "0", "z")} - {text}
            print(id_to_public(int(id), prefix, key), id_from_public(text, prefix, key),
                  sum(accepts(typo, prefix, key) for typo in typos) + accepts(text, prefix, bytes(32)))
        PYTHON
    JavaScript => [ qw(node -e), <<~'JS' ],
        const { idToPublic, idFromPublic } = require('./docs/examples/public_id.js');
        const accepts = (...args) => { try { return idFromPublic(...args) >= 0n } catch { return false } };
        for (const line of require('fs').readFileSync(0, 'utf8').split('\n')) {
          const [id, prefix, hex, text] = line.split(' '), key = Buffer.from(hex, 'hex');
          const typos = [...text].flatMap((_, i) => ['', '0', 'z'].map((c) => text.slice(0, i) + c + text.slice(i + 1)));
          const accepted = typos.filter((typo) => typo !== text && accepts(typo, prefix, key)).length;
          console.log(`${idToPublic(BigInt(id), prefix, key)} ${idFromPublic(text, prefix, key)}`,
            accepted + accepts(text, prefix, Buffer.alloc(32)));
        }
        JS
);
for my $language (sort keys %program) {
    IPC::Run::run($program{$language}, \join("\n", @cases), \my $out) or croak "$language failed";
    is $out, join(q{}, map { s/^(\d+) .* (\w+)$/$2 $1 0\n/r } @cases), "$language agrees, and accepts no typo";
}

my ($recipe) = $page =~ /^```sql\nCREATE EXTENSION idgen;[^\n]*\n(.*?)^```$/ms;
$node->sql('CREATE ROLE web LOGIN');
$node->sql("$recipe INSERT INTO posts (body) VALUES ('hello'); GRANT SELECT ON posts, api_posts TO web", @edition);
my @web    = (db => 'plain', user => 'web');
my $public = $node->sql('SELECT id FROM api_posts', @web);
is $node->sql("SELECT body FROM posts WHERE id = post_id('$public')", @web), 'hello', q{the recipe serves an application's role};
like $node->error('TABLE secrets.public_ids', @web), qr/42501/, 'which cannot read the key';
my $shown = $node->sql("EXPLAIN (VERBOSE) SELECT * FROM posts, api_posts WHERE posts.id = post_id('$public');\n\\sf post_id", @web);
like $shown, qr/Index Cond: \(posts.id = post_id/, 'a lookup uses the primary key';
unlike $shown, qr/\\x[0-9a-f]{8}/, 'and neither a plan nor a definition shows the key';

done_testing;
