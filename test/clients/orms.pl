# The recipes of docs/orms.md. Each tool creates the schema, dumps it, loads it into an empty database,
# empties the tables as its tests would, and finds no change. Each recipe has a table in the default
# layout and one in another. The tools run as a plain owner of the database.
use strict;
use warnings;

use Carp qw(croak);
use Cwd qw(getcwd);
use Idgen::Edition qw(edition_file);
use Idgen::Node;
use IPC::Run ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file system_or_bail);
use Test::More;

my $node    = Idgen::Node->create('main', bare => 1);
my $modules = getcwd() . '/build/in/clients/node_modules';
$node->sql('CREATE ROLE owner LOGIN CREATEDB');

local @ENV{qw(PGHOST PGPORT PGUSER)} = ($node->host, $node->port, 'owner');
local $ENV{PATH}      = "$ENV{PATH}:$modules/.bin";
local $ENV{RAILS_ENV} = 'test';
local $ENV{CHECKPOINT_DISABLE} = 1;    # Prisma's reports to its makers
my $app;    # the folder of the application under test

sub new_app {
    my ($name, @sources) = @_;
    $app = $node->basedir . "/$name";
    system_or_bail('cp', '-R', "$_/.", $app) for @sources;
    symlink $modules, "$app/node_modules" or croak "could not link the modules: $!";
    $node->sql("DROP DATABASE IF EXISTS $_; CREATE DATABASE $_ OWNER owner") for qw(created loaded);
    return;
}

# The output of a shell command that must succeed in that folder, with that database.
sub run_on {
    my ($db, $command) = @_;
    local @ENV{qw(PGDATABASE DATABASE_URL)} = ($db, "postgresql:///$db");
    my ($out, $err);
    IPC::Run::run([ 'sh', '-ec', qq{cd "\$0"; $command}, $app ], \undef, \$out, \$err)
      or croak "$command failed: $out$err";
    note "$command: $out$err";
    return $out;
}

sub sql { my ($sql) = @_; return $node->sql($sql, db => 'loaded', user => 'owner') }

sub definitions { my ($db) = @_; return run_on($db, 'pg_dump --schema-only') =~ s/^\\.*//gmr }

# Takes a tool from its dump onwards. `insert` prints the ids of a new post and a new note, and
# `differs` is a function that says whether the tool would change the loaded database.
sub round {
    my (%step) = @_;
    is definitions('loaded'), definitions('created'), 'the loaded schema is the one that was created';

    my $inserts = sub {
        my ($name) = @_;
        is run_on(loaded => $step{insert}), sql(<<~'SQL') . "\n", $name;
            SELECT id FROM posts WHERE idgen.id_shard(id) = 5 AND idgen.id_between(id, now() - interval '10 min', now() + '1 min');
            SELECT id FROM notes, idgen.id_parts(id, 'default epoch=2020-01-01')
            WHERE shard = 7 AND created_at BETWEEN now() - interval '10 min' AND now() + '1 min'
            SQL
    };
    $inserts->('the application gets the very ids that were stored, in both layouts');

    sql(q{SELECT idgen.idgen_create_counter('kept')});
    my $extension = <<~'SQL';
        TABLE idgen.idgen_counters;
        SELECT tgrelid, tgname, tgenabled FROM pg_trigger WHERE tgname ^@ 'idgen' ORDER BY 1, 2
        SQL
    my $before = sql($extension);
    run_on(loaded => $step{empty});
    is sql('SELECT count(*) FROM posts FULL JOIN notes ON false'), 0, 'its tests can empty the tables';
    is sql($extension), $before, q{and leave idgen's alone};
    $inserts->('inserts go on');

    ok !$step{differs}->(), 'it finds no change';
    sql('ALTER TABLE notes ALTER id SET DEFAULT idgen.next_shard_id(7)');
    ok $step{differs}->(), 'though it does compare the defaults';
    return;
}

for my $case ([ ruby => 'schema.rb' ], [ sql => 'structure.sql' ]) {
    local $ENV{FORMAT} = $case->[0];
    my $file = "db/$case->[1]";
    subtest "Rails with $file" => sub {
        new_app("rails_$ENV{FORMAT}", 'docs/examples/rails', 'test/clients/rails');
        run_on(created => 'rake db:migrate');
        my $read   = sub { slurp_file("$app/$file") =~ s/^\\.*//gmr };
        my $dumped = $read->();

        # From 7.1 on, Rails begins schema.rb with the list of schemas. An older one is given them here.
        run_on(loaded => <<~'SH') if $ENV{FORMAT} eq 'ruby';
            grep -q create_schema db/schema.rb ||
                sed -i '/^ActiveRecord::Schema/a create_schema "idgen"; create_schema "idgen_private"' db/schema.rb
            SH
        run_on(loaded => 'rake db:test:prepare');

        # structure.sql has no grants, of which there is one here.
        sql('GRANT USAGE ON SCHEMA idgen TO PUBLIC') if $ENV{FORMAT} eq 'sql';
        round(
            insert  => 'rake insert',
            empty   => 'rake fixtures db:truncate_all',
            differs => sub { run_on(loaded => 'rake db:schema:dump'); $read->() ne $dumped });
    };
}

# The README's first three statements, and the rest of its example.
my ($install, $example) = slurp_file('README.md') =~ /^```sql\n(.*?)\n\n(.*?)^```$/ms;

for my $case ([ extension => ruby => $install ], [ 'SQL edition' => sql => edition_file('idgen.sql') ]) {
    local $ENV{FORMAT} = $case->[1];
    new_app("readme_$ENV{FORMAT}", 'docs/examples/rails', 'test/clients/rails');
    $node->sql("$case->[2]\n$example", db => 'created', user => 'owner');
    run_on(created => 'rm db/migrate/*; rake db:schema:dump');
    run_on(loaded  => 'rake db:schema:load');
    is sql('INSERT INTO posts DEFAULT VALUES RETURNING idgen.id_shard(id)'), 5, "Rails loads the README's example, with the $case->[0]";
}

subtest 'Alembic' => sub {
    new_app(alembic => 'docs/examples/alembic');
    my $alembic = '/usr/bin/python3 -m alembic';
    run_on(created => "$alembic init stock; cp stock/script.py.mako .; rm alembic.ini");
    append_to_file("$app/alembic.ini", "[alembic]\nscript_location = .\nprepend_sys_path = .\n");
    run_on(created => "$alembic upgrade head; $alembic revision --autogenerate; $alembic upgrade head");
    run_on(loaded  => "$alembic upgrade head");

    my $python = <<~'PYTHON';
        /usr/bin/python3 - <<END
        from models import *
        import sqlalchemy
        engine = sqlalchemy.create_engine("postgresql+psycopg2://")
        PYTHON
    round(
        insert => $python . <<~'PYTHON',
            with sqlalchemy.orm.Session(engine) as session, session.begin():
                rows = [Post(body="one"), Note()]
                session.add_all(rows)
                session.flush()
                print(*(row.id for row in rows), sep="\n")
            END
            PYTHON
        empty   => "${python}Base.metadata.drop_all(engine); Base.metadata.create_all(engine)\nEND\n",
        differs => sub {
            run_on(loaded => "$alembic revision --autogenerate --rev-id diff >&2; cat versions/diff*; rm versions/diff*")
              =~ /\bop[.]/;
        });
};

subtest 'Drizzle' => sub {
    new_app(drizzle => 'docs/examples/drizzle');
    run_on(created => 'psql -X -f idgen.sql; drizzle-kit push');
    run_on(loaded  => <<~'SH');
        drizzle-kit generate --custom --name idgen
        cp idgen.sql drizzle/0000_idgen.sql
        drizzle-kit generate
        drizzle-kit migrate
        SH
    sql('DROP SCHEMA drizzle CASCADE');    # the list of migrations, which push does not keep

    my $script = <<~'JS';
        node --input-type=module <<END
        import { drizzle } from 'drizzle-orm/node-postgres';
        import { reset } from 'drizzle-seed';
        import schema from './schema.js';
        const db = drizzle({ connection: { allowExitOnIdle: true } });
        JS
    round(
        insert => $script . <<~'JS',
            for (const table of [schema.posts, schema.notes])
              console.log(String((await db.insert(table).values({}).returning())[0].id));
            END
            JS
        empty   => "${script}await reset(db, schema);\nEND\n",
        differs => sub { run_on(loaded => 'drizzle-kit push') !~ /No changes detected/ });
};

subtest 'TypeORM' => sub {
    new_app(typeorm => 'docs/examples/typeorm');
    my $source = '-d data-source.js';
    run_on(created => <<~"SH");
        typeorm migration:run $source
        typeorm migration:generate $source --outputJs migrations/tables
        typeorm schema:sync $source
        SH
    run_on(loaded => "typeorm migration:run $source");
    round(
        insert => <<~'JS',
            node --input-type=module <<END
            import source from './data-source.js';
            await source.initialize();
            for (const table of ['posts', 'notes'])
              console.log((await source.getRepository(table).save({})).id);
            await source.destroy();
            END
            JS
        empty   => "typeorm schema:drop $source; typeorm migration:run $source",
        differs => sub { run_on(loaded => "typeorm schema:log $source") !~ /schema is up to date/ });
};

subtest 'MikroORM' => sub {
    new_app(mikro_orm => 'docs/examples/mikro-orm');
    my $script = sub {
        return <<~"JS";
            node --input-type=module <<END
            import { MikroORM } from '\@mikro-orm/postgresql';
            import config from './mikro-orm.config.js';
            const orm = await MikroORM.init(config), em = orm.em.fork();
            @_;
            await orm.close();
            END
            JS
    };
    my $diff = $script->('console.log(await orm.schema.getUpdateSchemaSQL())');
    $node->sql($install, db => $_, user => 'owner') for qw(created loaded);
    run_on(created => $script->('await orm.schema.updateSchema()'));
    run_on(loaded  => $script->('await orm.schema.createSchema()'));
    round(
        insert => $script->(q{const rows = [em.create('Post', {}), em.create('Note', {})]; await em.flush();
            for (const row of rows) console.log(String(row.id))}),
        empty   => $script->('await orm.schema.dropSchema(); await orm.schema.createSchema()'),
        differs => sub { run_on(loaded => $diff) =~ /\w/ });

    $node->sql('DROP DATABASE loaded; CREATE DATABASE loaded OWNER owner');
    sql(edition_file('idgen.sql'));
    run_on(loaded => q{sed -i -E "s/('default [^']*')/(\1::text)/" mikro-orm.config.js; } . $script->('await orm.schema.updateSchema()'));
    unlike run_on(loaded => $diff), qr/\w/, 'nor in the SQL edition, with the default as that prints it';

    sql(q{DROP TABLE notes, posts; CREATE TABLE posts (id bigserial PRIMARY KEY); SELECT FROM idgen.idgen_convert_column('posts', 'id', 5)});
    run_on(loaded => q{sed -i "s/, autoincrement: false, defaultRaw//" mikro-orm.config.js});
    like run_on(loaded => $script->('await orm.schema.updateSchema().catch(error => console.log(error.message))')),
      qr/cannot alter type of a column used in a trigger/, 'an entity that is still autoincrement fails the update';
    is sql('INSERT INTO posts DEFAULT VALUES RETURNING idgen.id_shard(id)'), 5, 'and undoes no conversion';
};

subtest 'Prisma' => sub {
    new_app(prisma => 'docs/examples/prisma', 'test/clients/prisma');
    sql($install);
    run_on(loaded => <<~'SH');
        prisma migrate diff --from-empty --to-schema-datamodel schema.prisma --script | psql -X -v ON_ERROR_STOP=1
        echo 'model unaware {
          id Int @id @default(autoincrement())
        }' >>schema.prisma
        prisma generate
        SH
    sql(q{CREATE TABLE unaware (id serial PRIMARY KEY); SELECT FROM idgen.idgen_convert_column('unaware', 'id', 5)});
    my ($post, $note, $narrow) = split /\n/, run_on(loaded => <<~'JS');
        node --input-type=module <<'END'
        import { PrismaPg } from '@prisma/adapter-pg';
        import { PrismaClient } from './client/index.js';
        const db = new PrismaClient({ adapter: new PrismaPg({ allowExitOnIdle: true }) });
        const post = await db.posts.create({ data: { notes: { create: {} } }, include: { notes: true } });
        console.log(`${post.id}\n${post.notes[0].id}`);
        console.log(await db.unaware.create({ data: {} }).catch(error => JSON.stringify(error.message)));
        END
        JS
    is "$post|$note", sql('SELECT post_id, id FROM notes WHERE idgen.id_shard(post_id) = 5'), 'the application gets the very ids that were stored';
    like $narrow, qr/Consider using BigInt/, 'a field that is still an Int fails, and does not round them';
};

subtest 'moving the extension out of public' => sub {
    my ($steps) = slurp_file('docs/orms.md') =~ /^(BEGIN;.*^COMMIT;)/ms;
    $node->sql('DROP DATABASE loaded; CREATE DATABASE loaded OWNER owner');
    sql(<<~"SQL");
        CREATE EXTENSION idgen;
        CREATE TABLE posts (id bigint PRIMARY KEY DEFAULT next_shard_id(5));
        SELECT idgen_advance_to(now() + '1 day', true);
        INSERT INTO posts DEFAULT VALUES;
        $steps
        SQL
    is sql('INSERT INTO posts DEFAULT VALUES RETURNING id > (SELECT max(id) FROM posts)'), 't', 'ids go on rising';
};

done_testing;
