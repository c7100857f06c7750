-- What a conversion will break refuses it, and what it might break is a warning.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA shop;
SET search_path = shop, public;

-- The layout js53 keeps the warning about JavaScript out of the way.
CREATE PROCEDURE try(tbl regclass) LANGUAGE sql
    AS $$SELECT FROM idgen_convert_column(tbl, 'id', 1, 'js53', dry_run => true)$$;

-- Ids are followed through calls, variables and branches that no row takes. The tables are empty.
CREATE TABLE users (id serial PRIMARY KEY, name text, age int);
CREATE TABLE posts (author int REFERENCES users, stars int);
CREATE TABLE tally (who int, n int, bucket int, label varchar(10), wide bigint);
CREATE FUNCTION count_up(n integer, step integer) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE 'INSERT INTO tally (n, who) VALUES ($2, $1);' USING n, step;
END $$;
CREATE PROCEDURE note(text, int) LANGUAGE sql AS 'SELECT';
CREATE FUNCTION posted() RETURNS trigger LANGUAGE plpgsql AS $$
<<outer>> DECLARE
    previous int;  -- it's not NEW.stars; nor this
    stars constant int NOT NULL := NEW.stars;
    same users.id%TYPE := NEW.author;
    r record;
BEGIN
    IF (CASE WHEN stars > 5 THEN 'a;b' END) = $x$'$x$ THEN
        PERFORM count_up(same, stars);
    ELSIF stars IS NULL THEN
        SELECT max(id), count(*) INTO STRICT previous, NEW.stars FROM users;
        CALL note('a, b', NEW.author);
    END IF;
    FOR r IN SELECT age, id AS found_id FROM users LOOP
        INSERT INTO tally (n, bucket, label, wide) VALUES (r.age, r.found_id % 8, r.found_id, same);
    END LOOP;
    PERFORM pg_advisory_xact_lock(1, NEW.author), to_hex(NEW.author);
    RETURN NULL;
EXCEPTION WHEN unique_violation OR SQLSTATE '23514' THEN
    RETURN NULL;
END $$;
CREATE TRIGGER posted AFTER INSERT ON posts FOR EACH ROW EXECUTE FUNCTION posted();
CALL try('users');

-- Once that is mended, what is left is found all the same, and then the inserts work.
DROP FUNCTION count_up;
CREATE FUNCTION count_up(n bigint, step integer) RETURNS void LANGUAGE sql
    AS 'INSERT INTO tally (n, who) VALUES (step, count_up.n)';
CREATE OR REPLACE FUNCTION posted() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM count_up(NEW.author, 1); RETURN NULL; END';
SELECT idgen_convert_column('users', 'id', 1, 'js53');
ALTER TABLE tally ALTER who TYPE bigint;
SELECT count(*) > 0 FROM idgen_convert_column('users', 'id', 1);
WITH u AS (INSERT INTO users DEFAULT VALUES RETURNING id) INSERT INTO posts SELECT id FROM u;
SELECT who > 2 ^ 53 FROM tally;

-- The key may be a bigint already. Functions that the application calls count too. Force overrides.
CREATE TABLE teams (id bigserial PRIMARY KEY, size int, path text);
CREATE TABLE seats (team bigint DEFAULT current_setting('shop.team')::int REFERENCES teams);
CREATE POLICY own ON seats USING (team = (SELECT nullif(current_setting('shop.team'), '')::int));
CREATE FUNCTION current_team() RETURNS int RETURN current_setting('shop.team')::bigint;
CREATE POLICY own ON teams USING (id = current_team());
CREATE FUNCTION newest() RETURNS int LANGUAGE sql AS 'SELECT max(id)::bigint FROM teams';
CREATE FUNCTION size_of(int, least_size int) RETURNS int LANGUAGE sql
    AS 'SELECT size FROM teams WHERE id = $1 AND size > least_size';
CREATE FUNCTION sizes() RETURNS TABLE (team int, size int) LANGUAGE plpgsql AS $$ BEGIN
    RETURN QUERY WITH RECURSIVE t (a, b) AS (SELECT 0, 0::bigint UNION SELECT s.size, s.id FROM teams s, t)
        SELECT b, a FROM t;
END $$;
CREATE FUNCTION chosen(sized boolean) RETURNS SETOF int LANGUAGE plpgsql AS $$ BEGIN
    RETURN QUERY EXECUTE 'SELECT id FROM teams ' || CASE WHEN sized THEN 'WHERE size > 0' ELSE '' END || ' LIMIT 1';
END $$;
CREATE TYPE summary AS (id int, size int);
CREATE FUNCTION summaries() RETURNS SETOF summary BEGIN ATOMIC SELECT id, size FROM teams; END;
CREATE VIEW small AS SELECT id::int, (id % 4)::int AS part FROM teams;
CREATE TABLE lists (members int[], removed int);
CREATE FUNCTION listed() RETURNS bigint LANGUAGE sql
    AS 'SELECT count(*) FROM lists, teams WHERE members::bigint[] @> ARRAY[id]';
CREATE RULE gone AS ON DELETE TO teams DO ALSO INSERT INTO lists (removed) VALUES (old.id);
CREATE TABLE moves (n int, moved int);
CREATE VIEW old_moves AS SELECT moved AS m FROM moves;
CREATE FUNCTION moving() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO old_moves SELECT id FROM changed; RETURN NULL; END';
CREATE TRIGGER moving AFTER UPDATE ON teams REFERENCING NEW TABLE AS changed EXECUTE FUNCTION moving();
SELECT count(*) > 0 FROM idgen_convert_columns('{teams}', '{id}', 1, 'js53', force => true);

-- A cast that does nothing today counts. A call that has a wide namesake does not.
CREATE TABLE tags (id serial PRIMARY KEY, rank int);
CREATE FUNCTION either(int) RETURNS text RETURN 'narrow';
CREATE FUNCTION either(bigint) RETURNS text RETURN 'wide';
CREATE FUNCTION casts() RETURNS text LANGUAGE sql
    AS 'SELECT either(id) || CAST(id AS integer) || (rank > 1)::int FROM tags';
CREATE FUNCTION counts() RETURNS int LANGUAGE sql AS 'SELECT count(id)::int + max(rank) FROM tags';
CREATE TABLE clouds (words int[]);
CREATE FUNCTION clouded() RETURNS bigint LANGUAGE sql
    AS 'SELECT count(*) FROM clouds, tags WHERE words @> ARRAY[id]';
CREATE VIEW mean AS SELECT sum(id) / count(*) AS mean, array_agg(id) FROM tags;
CREATE VIEW odd AS SELECT id AS ":a", id AS "{b ( """ FROM tags;
CREATE FUNCTION title(p_tag_id int) RETURNS text LANGUAGE sql AS 'SELECT null';
CALL try('tags');

-- Triggers that cannot be read are fired, and leave no trace.
CREATE TABLE orders (id serial PRIMARY KEY, cents int);
CREATE TABLE orders_log (what int);
CREATE TABLE audit (n serial, subject int);
CREATE FUNCTION logged() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('INSERT INTO %I.%I VALUES ($1.id)', TG_TABLE_SCHEMA, TG_TABLE_NAME || '_log') USING OLD;
    RETURN NULL;
END $$;
CREATE FUNCTION audited() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO shop.audit (subject) VALUES ((to_jsonb(NEW) ->> TG_ARGV[0])::int);
    RETURN NULL;
END $$;
CREATE FUNCTION hopeless() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('SELECT %s / 0', NEW.id);
END $$;
CREATE FUNCTION numbered() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    RETURN jsonb_build_array(nextval('audit_n_seq'));
END $$;
CREATE FUNCTION endless() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    LOOP EXECUTE 'SELECT 1 AS ":a" FROM ' || TG_TABLE_NAME; END LOOP;
END $$;
CREATE FUNCTION lasting() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    order_id int;
BEGIN
    PERFORM pg_advisory_lock(25);
    EXECUTE 'SELECT ' || NEW.id INTO order_id;
END $$;
CREATE FUNCTION picked() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    row_id int;
BEGIN
    EXECUTE format('SELECT $1.%I', TG_ARGV[0]) INTO row_id USING NEW;
    RETURN NULL;
END $$;
CREATE TRIGGER picked AFTER UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION picked('id');
CREATE CONSTRAINT TRIGGER logged AFTER DELETE ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION logged();
CREATE TRIGGER by_id AFTER INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION audited('id');
CREATE TRIGGER by_cents AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION audited('cents');
CREATE TRIGGER hopeless AFTER UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION hopeless();
CREATE TRIGGER numbered AFTER UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION numbered();
CREATE TRIGGER endless AFTER UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION endless();
CREATE TRIGGER lasting AFTER UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION lasting();
CALL try('orders');
SELECT is_called, (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory') FROM audit_n_seq;

-- One function for two tables is not blamed for the other table's branch.
CREATE TABLE cats (id serial PRIMARY KEY);
CREATE TABLE dogs (id serial PRIMARY KEY);
CREATE TABLE pets (purring bigint, barking int);
CREATE FUNCTION adopted() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_TABLE_NAME = 'cats' THEN
        INSERT INTO pets (purring) VALUES (NEW.id);
    ELSE
        INSERT INTO pets (barking) VALUES (NEW.id);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER adopted AFTER INSERT ON cats FOR EACH ROW EXECUTE FUNCTION adopted();
CREATE TRIGGER adopted AFTER INSERT ON dogs FOR EACH ROW EXECUTE FUNCTION adopted();
CALL try('cats');
CALL try('dogs');

-- Columns that the application fills are known by their names and their values.
CREATE TABLE categories (id serial PRIMARY KEY, name text, parent_id int);
INSERT INTO categories SELECT n, 'a', nullif(n - 7, 1000) FROM generate_series(1007, 9000, 7) n;
CREATE TABLE images (id serial PRIMARY KEY, parent_id int, "categoryId" int, uploader_id int,
    member_ids int[], filed_under int, width int, stripe_id int, other_category_id int, order_id int);
INSERT INTO images SELECT id, id, id, id, ARRAY[id, id + 7], id, id + 1, id * 1000, id * 1000, id
FROM categories;
CREATE TABLE categories_history AS TABLE categories;
CREATE TABLE spare (LIKE categories);
CREATE TABLE unrelated (LIKE categories, n serial PRIMARY KEY);
ALTER TABLE unrelated ALTER parent_id TYPE text;
CREATE TABLE likes (likeable_id int, likeable_type text, category_ids smallint[], owner_id int, paid int);
CREATE TABLE filings (category_id int REFERENCES categories);
CREATE TABLE drafts (category_id int DEFAULT current_setting('shop.category')::int);
CREATE TABLE widened (category_id bigint DEFAULT current_setting('shop.category')::int);
CREATE TABLE imported AS SELECT 5 AS category_id;
CREATE TABLE flags AS SELECT 7 AS "subjectId", 'Shop::Category' AS "subjectType";
CALL try('categories');
DROP TABLE drafts, widened, imported, flags, images, likes, categories_history, spare;

-- Some code fails on the wider type, however small the ids. Its mended twin is let be.
CREATE TABLE staff (id serial PRIMARY KEY, age int);
CREATE FUNCTION vetted() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF ARRAY[NEW.id] <@ ARRAY[1, 2] OR NEW.id <@ int4range(5, 9) THEN RETURN NULL; END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER vetted BEFORE INSERT ON staff FOR EACH ROW EXECUTE FUNCTION vetted();
CREATE FUNCTION indented() RETURNS text LANGUAGE sql
    AS $$SELECT repeat(' ', id % 3) FROM staff WHERE ARRAY[id] && ARRAY[1, 2]$$;
CREATE FUNCTION totals() RETURNS TABLE (ages bigint, ids bigint, odd int) LANGUAGE plpgsql
    AS 'BEGIN RETURN QUERY SELECT sum(age), coalesce(sum(id), 0), max(id % 2) FROM staff; END';
CREATE FUNCTION mended() RETURNS TABLE (ids bigint, odd text) LANGUAGE plpgsql AS $$ BEGIN
    RETURN QUERY SELECT sum(id)::bigint, repeat(' ', max(id % 2)::int) FROM staff
    WHERE ARRAY[id] && '{1, 2}' OR ARRAY[id]::bigint[] <@ ARRAY[1]::bigint[] OR ARRAY[age] && ARRAY[1];
END $$;
CALL try('staff');
DROP FUNCTION vetted, indented, totals CASCADE;
SELECT count(*) > 0 FROM idgen_convert_column('staff', 'id', 1, 'js53');
SELECT * FROM mended();

-- An operator may have no form for a bigint, be it the server's or the user's.
CREATE TABLE days (id smallserial PRIMARY KEY, n int, due date, doc jsonb);
CREATE FUNCTION is_long(text, int) RETURNS boolean RETURN length($1) > $2;
CREATE OPERATOR > (LEFTARG = text, RIGHTARG = int, FUNCTION = is_long);
CREATE FUNCTION dated() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    NEW.due := current_date + NEW.id;
    NEW.doc := NEW.doc -> (NEW.id % 2);
    NEW.n := 1 << NEW.id;
    IF TG_OP > NEW.id THEN RETURN NULL; END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER dated BEFORE INSERT ON days FOR EACH ROW EXECUTE FUNCTION dated();
CREATE FUNCTION undated() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat(due + (id % 7)::int, due - n, id << 1, 1 & id, -id, ~id, n + id, id * interval '1 s', 1::money / id)
    FROM days $$;
INSERT INTO days DEFAULT VALUES;
CALL try('days');
DROP FUNCTION dated CASCADE;
SELECT count(*) > 0 FROM idgen_convert_column('days', 'id', 1, 'js53');
SELECT count(*) FROM undated();

-- Padding, formats and products count if they lack room for the new ids.
CREATE TABLE bills (id serial PRIMARY KEY, cents int, code text);
CREATE FUNCTION coded() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    NEW.code := lpad(NEW.id::text, 10, '0') || to_char(NEW.id, 'FM0000-9999') || 100000 * NEW.id;
    NEW.code := lpad(NEW.id::text, 19, '0') || to_char(NEW.id, 'FM0000000000000000000') || NEW.id * -1
        || lpad(NEW.cents::text, 5) || NEW.id * 100000::numeric;
    RETURN NEW;
END $$;
CREATE TRIGGER coded BEFORE INSERT ON bills FOR EACH ROW EXECUTE FUNCTION coded();
CREATE FUNCTION padded(width int) RETURNS text LANGUAGE sql AS 'SELECT lpad(id::text, width) FROM bills';
CREATE FUNCTION roomy(width int) RETURNS text LANGUAGE sql
    AS 'SELECT lpad(id::text, greatest(width, length(id::text))) || id * width FROM bills';
CALL try('bills');
SELECT count(*) FROM idgen_private.convert_breakage(idgen_private.convert_linked('{bills}', '{id}', 1), 2147483648);

-- So do floats and the end of a string. A remainder only might break, since the new ids end in zeros.
CREATE TABLE jobs (id serial PRIMARY KEY, code text, doc jsonb, lane int GENERATED ALWAYS AS (id % 6) STORED);
CREATE TABLE runs (job bigint REFERENCES jobs) PARTITION BY LIST ((job % 2));
CREATE INDEX lanes ON jobs ((id % 4)) WHERE id & 1 = 0;
CREATE VIEW workers AS SELECT mod(id, 8), id::float8 AS f, id::real AS r FROM jobs;
CREATE VIEW fair AS SELECT id % 7 AS a, hashint8(id) % 4 AS b, 4 % id AS c, right(id::text, -1), id::numeric FROM jobs;
CREATE FUNCTION share(workers int) RETURNS SETOF bigint LANGUAGE sql AS 'SELECT job % workers FROM runs';
CREATE FUNCTION labelled() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    NEW.code := right('00000000' || NEW.id, 8) || right(concat('0', NEW.id), 19) || NEW.doc[NEW.id::text];
    NEW.doc := NEW.doc[NEW.id];
    RETURN NEW;
END $$;
CREATE TRIGGER labelled BEFORE INSERT ON jobs FOR EACH ROW EXECUTE FUNCTION labelled();
SELECT weight, object, part, problem, string_agg(bits::text, ', ' ORDER BY bits)
FROM unnest('{31, 52, 60}'::int[]) bits,
    idgen_private.convert_breakage(idgen_private.convert_linked('{jobs}', '{id}', 1), (2 ^ bits)::bigint)
GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, part COLLATE "C", problem COLLATE "C";

-- An id needs room in a string too, beside what it is joined to. JSON hides it from no index.
CREATE TABLE slips (id serial PRIMARY KEY, code varchar(20));
CREATE TABLE slip_codes (short varchar(12), roomy varchar(40));
CREATE TABLE slip_events (doc jsonb);
CREATE INDEX ON slip_events (((doc->>'id')::int)) WHERE doc ? 'code';
CREATE VIEW slip_labels AS SELECT ('S-' || id)::char(12) AS cut, id::bit(32) AS low, id::bit(64) AS whole,
    id::varchar(19) AS plain FROM slips;
CREATE FUNCTION file_slips() RETURNS void LANGUAGE sql
    AS $$INSERT INTO slip_codes SELECT format('S-%s', id), 'S-' || id FROM slips$$;
CREATE FUNCTION prefixed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.code := 'PACKING-SLIP-' || NEW.id; RETURN NEW; END $$;
CREATE TRIGGER prefixed BEFORE INSERT ON slips FOR EACH ROW EXECUTE FUNCTION prefixed();
CREATE FUNCTION told() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO slip_events VALUES (to_jsonb(NEW)); RETURN NULL; END';
CREATE TRIGGER told AFTER INSERT ON slips FOR EACH ROW EXECUTE FUNCTION told();
CREATE FUNCTION gather() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    CREATE TEMP TABLE gathered (slip_id int) ON COMMIT DROP;
    INSERT INTO gathered SELECT id FROM slips;
END $$;
CALL try('slips');

-- A statement is built for each table whose name the function could make from an argument.
CREATE TABLE songs (id serial PRIMARY KEY);
CREATE TABLE song_scores (song int REFERENCES songs, score int);
CREATE FUNCTION unscore(kind text, which int[], low int) RETURNS SETOF int LANGUAGE plpgsql AS $$
DECLARE
    tbl text := kind || '_scores';
BEGIN
    RETURN QUERY EXECUTE 'DELETE FROM ' || tbl || ' WHERE ' || kind || ' = ANY ($1) AND score < $2 RETURNING score'
        USING which, low;
END $$;
CREATE FUNCTION best(kind text, OUT winner int) LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('SELECT %I FROM %s_scores ORDER BY score', kind, kind) INTO winner;
END $$;
CALL try('songs');

-- References of other types, a bigint one that a trigger narrows, and the parent in a history.
CREATE TABLE topics (id serial PRIMARY KEY, parent_id int REFERENCES topics, a text, b text, c text, d text);
INSERT INTO topics SELECT generate_series(50001, 50020);
CREATE TABLE topic_edits (n serial PRIMARY KEY, parent_id int);
CREATE TABLE feeds AS SELECT id::numeric(10) AS topic_id, id::varchar(10) AS topics_id, id::real AS top_topic_id,
    id::numeric(20) AS big_topic_id, 'abc'::varchar(10) AS named_topic_id,
    id::bigint AS cause_id, id::bigint * 9 AS vendor_id
FROM topics;
CREATE TABLE feed_log (cause int, vendor int);
CREATE RULE fed AS ON INSERT TO feeds DO ALSO INSERT INTO feed_log VALUES (new.cause_id, new.vendor_id);
SELECT weight, object, part, problem FROM idgen_private.convert_breakage(
    idgen_private.convert_linked('{topics}', '{id}', 1), 9007199254740991)
WHERE object ~ 'feed|topic' ORDER BY 1, 2, part COLLATE "C";

-- A statement that a trigger builds is read before it runs, wherever its text comes from.
CREATE TABLE hooked (id serial PRIMARY KEY, call text, source text, command text);
INSERT INTO hooked VALUES (1, 'hook(1)', 'hooking', 'PREPARE lasting AS SELECT');
CREATE FUNCTION hook(n bigint) RETURNS void LANGUAGE sql AS 'SELECT pg_advisory_lock(26, n::int)';
CREATE VIEW hooking AS SELECT hook(2)::text;
CREATE FUNCTION run(tail text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'SELECT ' || tail; END $$;
DO $do$
DECLARE
    n int := 0;
    body text;
BEGIN
    FOREACH body IN ARRAY ARRAY[
        $$EXECUTE 'SELECT ' || NEW.call$$,
        $$EXECUTE 'SELECT * FROM ' || NEW.source$$,
        $$EXECUTE format('SELECT %I(3)', TG_ARGV[0])$$,
        $$EXECUTE NEW.command$$,
        $$EXECUTE 'SELECT 1; ' || NEW.command$$,
        $$PERFORM run(replace(NEW.call, '1', '4'))$$,
        $$EXECUTE 'SELECT ' || 'r' || 'un' || left(NEW.call, 0) || chr(40) || '$1)' USING replace(NEW.call, '1', '5')$$,
        $$FOR r IN EXECUTE 'SELECT ' /* ; */ || replace(NEW.call, '1', '6') LOOP END LOOP$$,
        $$/* /* */ ' */ EXECUTE 'SELECT ' || replace(NEW.call, '1', '7')$$,
        -- These two are harmless, so they run, and fail.
        $$EXECUTE 'SELECT ''execute; using'', ' -- into
            || NEW.id || '::int;' INTO r$$,
        $$PERFORM run(NEW.id || '::int')$$]
    LOOP
        n := n + 1;
        EXECUTE format('CREATE FUNCTION hook_%s() RETURNS trigger LANGUAGE plpgsql AS %L', n,
            format('DECLARE r record; BEGIN %s; RETURN NULL; END', body));
        EXECUTE format('CREATE TRIGGER hook_%s AFTER INSERT ON hooked FOR EACH ROW EXECUTE FUNCTION hook_%1$s(hook)', n);
    END LOOP;
END $do$;
SELECT trigger, message, place FROM idgen_private.failing_triggers(
    idgen_private.convert_linked('{hooked}', '{id}', 1), 2147483648, '{}') ORDER BY 1;
SELECT objid::text FROM pg_locks WHERE locktype = 'advisory' AND classid = 26
UNION ALL SELECT name FROM pg_prepared_statements ORDER BY 1;
SELECT prosrc FROM pg_proc WHERE oid = 'run'::regproc;

-- A default that names its sequence as text is tied to none. The sequence of its own key will do.
CREATE SEQUENCE "Old numbers" AS integer;
CREATE TABLE relics (id int DEFAULT nextval('"Old numbers"'::text));
CREATE SEQUENCE fossils_id_seq;
CREATE TABLE fossils (id int DEFAULT nextval(('Shop.Fossils_id_seq'::text)::regclass));
CREATE TABLE bones (n int DEFAULT -nextval('fossils_id_seq'::varchar));
CALL try('relics');
CALL try('fossils');
ALTER TABLE ONLY shop.relics ALTER id SET DEFAULT nextval('"Old numbers"'::regclass);
DROP TABLE bones;
SELECT count(*) > 0 FROM idgen_convert_columns('{relics, fossils}', '{id, id}', 1, 'js53');
SELECT idgen_private.is_retired('"Old numbers"'), idgen_private.is_retired('fossils_id_seq');

-- The warning about JavaScript gives a date, if the ids are not that large yet.
CREATE TABLE fresh (id serial);
SELECT regexp_replace(problem, '\d{4}-\d\d-\d\d', 'DATE') FROM idgen_private.adoption_findings(
    idgen_private.convert_linked('{fresh}', '{id}', 1), 1, ('instagram epoch=' || to_char(now() - interval '2 days', 'YYYY-MM-DD'))::id_layout);

SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
