\set SHOW_CONTEXT never
CREATE SCHEMA shop;
SET search_path = shop, public;

CREATE TABLE categories (id serial PRIMARY KEY, rank int);
CREATE TABLE items (id serial PRIMARY KEY, category_id int REFERENCES categories);

-- Functions: by their own source, by a caller's, and by an argument's name.
CREATE FUNCTION newest() RETURNS int LANGUAGE sql AS 'SELECT max(id) FROM categories';
CREATE FUNCTION walk() RETURNS void LANGUAGE plpgsql
    AS 'DECLARE n integer; BEGIN SELECT category_id INTO n FROM items; END';
CREATE FUNCTION in_use(int) RETURNS boolean LANGUAGE sql AS 'SELECT true';
CREATE FUNCTION used() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM categories WHERE in_use(id)';
CREATE FUNCTION title(p_category_id int) RETURNS text LANGUAGE sql AS 'SELECT null';

CREATE TYPE summary AS (id int);
CREATE FUNCTION summaries() RETURNS SETOF summary LANGUAGE sql AS 'SELECT id FROM categories';
CREATE FUNCTION generic() RETURNS trigger LANGUAGE plpgsql AS 'DECLARE key int; BEGIN RETURN NEW; END';
CREATE TRIGGER generic AFTER DELETE ON items FOR EACH ROW EXECUTE FUNCTION generic('category_id');

-- A policy and a default that take the id from a setting.
CREATE POLICY own ON items USING (category_id = current_setting('shop.category')::int);
CREATE FUNCTION chosen() RETURNS int LANGUAGE sql AS 'SELECT 1';
ALTER TABLE items ALTER category_id SET DEFAULT chosen();

-- A trigger and a rule that copy the key.
CREATE TABLE history (what int, note text);
CREATE FUNCTION record() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO history VALUES (NEW.id); RETURN NEW; END';
CREATE TRIGGER record AFTER INSERT ON categories FOR EACH ROW EXECUTE FUNCTION record();
CREATE RULE record AS ON DELETE TO categories DO ALSO INSERT INTO history (what) VALUES (old.id);

-- Columns that look like references.
CREATE TABLE likes (likeable_id int, likeable_type text, "parentCategoryId" smallint, category_ids int[],
    categories int);

-- A view whose values change.
CREATE VIEW mean AS SELECT sum(id) / count(*) AS mean, array_agg(id) FROM categories;

-- None of these is in danger.
CREATE FUNCTION rank_of(i bigint) RETURNS numeric BEGIN ATOMIC SELECT rank::numeric FROM categories WHERE id = i; END;
CREATE FUNCTION just_made() RETURNS bigint LANGUAGE sql AS $$SELECT currval('categories_id_seq')$$;
CREATE FUNCTION add(a int, b int) RETURNS int LANGUAGE sql AS 'SELECT a + b';
CREATE FUNCTION wide(category_id bigint) RETURNS bigint LANGUAGE sql AS 'SELECT id FROM categories';
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN UPDATE others SET paid = 1 WHERE category_id = NEW.id; RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON categories FOR EACH ROW EXECUTE FUNCTION touch();
CREATE TABLE others (id int, category_id bigint, item_id int, paid int, subcategory_id int);

SELECT count(*) > 0 AS planned FROM idgen_convert_column('categories', 'id', 1, dry_run => true);
SELECT count(*) > 0 AS converted FROM idgen_convert_column('items', 'id', 1);

-- An epoch that was meant as a date, or as seconds, keeps its meaning.
SELECT id_time(0, 'default epoch=20200101') = 'epoch'::timestamptz + '20200101 ms' AS kept;
SELECT 'default epoch=1577836800'::id_layout;
SELECT 'default epoch=1577836800000'::id_layout, 'default epoch=0'::id_layout, 'default epoch=1970-01-02'::id_layout;

SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
