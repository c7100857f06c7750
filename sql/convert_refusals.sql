\set SHOW_CONTEXT never
CREATE SCHEMA shop;
SET search_path = shop, public;

CREATE TABLE t (id serial PRIMARY KEY, name text, twice int GENERATED ALWAYS AS (id * 2) STORED);
CREATE TABLE child () INHERITS (t);
CREATE VIEW v AS SELECT id FROM t;

\set VERBOSITY terse
SELECT idgen_convert_column('t', 'id', NULL);
SELECT idgen_convert_column('t', 'id', 1, dry_run => NULL);
SELECT idgen_convert_column('t', 'id', 8192);
\set VERBOSITY sqlstate
SELECT idgen_convert_column('t', 'id', 1, 'default epoch=2200-01-01');
\set VERBOSITY default
SELECT idgen_convert_column('v', 'id', 1);
SELECT idgen_convert_column('t', 'ID', 1);
SELECT idgen_convert_column('t', 'ctid', 1);
SELECT idgen_convert_column('t', 'name', 1);
SELECT idgen_convert_column('t', 'twice', 1);
SELECT idgen_convert_column('child', 'id', 1);
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT idgen_convert_column('t', 'id', 1);
ROLLBACK;

-- Every obstacle is named at once, also those on columns that refer to this one.
CREATE MATERIALIZED VIEW m AS SELECT id FROM t;
CREATE POLICY p ON child USING (id > 0);
CREATE RULE r AS ON DELETE TO t WHERE old.id = 1 DO INSTEAD NOTHING;
CREATE TRIGGER g BEFORE UPDATE OF id ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT max(id) FROM t; END;
CREATE DOMAIN small AS int;
CREATE DOMAIN bounded AS bigint CHECK (VALUE < 1000);
CREATE TABLE refs (a small REFERENCES t, b bounded REFERENCES t);
CREATE TABLE history (rows refs[]);
CREATE TABLE hashed (id int REFERENCES t) PARTITION BY HASH ((id + 1));
CREATE TYPE shape AS (id int);
CREATE TABLE typed OF shape (id REFERENCES t);
CREATE TABLE other (id int);
CREATE TABLE two_parents () INHERITS (typed, other);
ALTER TABLE t ADD CONSTRAINT low CHECK (id < 1000000), ADD CONSTRAINT fine CHECK (id > 0);
SELECT idgen_horizon() AS horizon \gset
SELECT idgen_convert_column('t', 'id', 1);
\echo :LAST_ERROR_SQLSTATE
SELECT idgen_horizon() = :'horizon' AS same_horizon, pg_get_serial_sequence('t', 'id'),
    pg_typeof((NULL::t).id);

-- A partition key that is too narrow, or has no room. A dry run refuses too.
CREATE TABLE narrow (id serial) PARTITION BY RANGE (id);
SELECT idgen_convert_column('narrow', 'id', 1, dry_run => true);
CREATE TABLE wide (id bigserial) PARTITION BY RANGE (id);
CREATE TABLE wide_old PARTITION OF wide FOR VALUES FROM (0) TO (1000000);
SELECT idgen_convert_column('wide', 'id', 1, dry_run => true);
CREATE TABLE wide_new PARTITION OF wide FOR VALUES FROM (1000000) TO (MAXVALUE);
SELECT count(*) FROM idgen_convert_column('wide', 'id', 1);

-- ALTER TYPE cannot rebuild this foreign key.
CREATE TABLE parted (id serial, k int, PRIMARY KEY (id, k)) PARTITION BY LIST (k);
CREATE TABLE part PARTITION OF parted DEFAULT;
CREATE TABLE to_part (id int, k int, CONSTRAINT direct FOREIGN KEY (id, k) REFERENCES part);
SELECT idgen_convert_column('parted', 'id', 1);

CREATE FOREIGN DATA WRAPPER regress_wrapper;
CREATE SERVER regress_server FOREIGN DATA WRAPPER regress_wrapper;
CREATE TABLE spread (id bigint);
CREATE FOREIGN TABLE remote () INHERITS (spread) SERVER regress_server;
SELECT idgen_convert_column('spread', 'id', 1);

CREATE TABLE lender (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
CREATE TABLE borrower (id int DEFAULT nextval('lender_id_seq') REFERENCES lender);
SELECT idgen_convert_column('lender', 'id', 1);
SELECT idgen_convert_column('borrower', 'id', 1);

-- A failure that no catalog foretells undoes the statements before it.
CREATE FUNCTION only_int(int) RETURNS int IMMUTABLE RETURN $1;
CREATE TABLE indexed (id int GENERATED ALWAYS AS IDENTITY);
CREATE INDEX ON indexed (only_int(id));
\set VERBOSITY sqlstate
SELECT idgen_convert_column('indexed', 'id', 1);
\set VERBOSITY default
INSERT INTO indexed DEFAULT VALUES RETURNING id;

-- The caller must own all that changes, and see every row.
CREATE ROLE regress_owner;
GRANT ALL ON SCHEMA shop TO regress_owner;
GRANT ALL ON lender TO regress_owner;
CREATE TABLE mine (id serial PRIMARY KEY);
ALTER TABLE mine OWNER TO regress_owner, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE TABLE theirs (id int REFERENCES mine);
ALTER TABLE theirs OWNER TO pg_monitor;
SET ROLE regress_owner;
CREATE TABLE middle (id int PRIMARY KEY REFERENCES mine, twin int REFERENCES middle);
ALTER TABLE middle ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT idgen_convert_column('lender', 'id', 1, dry_run => true);
SELECT idgen_convert_column('mine', 'id', 1);
RESET ROLE;
ALTER TABLE theirs ALTER id TYPE bigint;
SET ROLE regress_owner;
ALTER TABLE mine NO FORCE ROW LEVEL SECURITY;
ALTER TABLE middle NO FORCE ROW LEVEL SECURITY;
SELECT count(*) FROM idgen_convert_column('mine', 'id', 1);
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
DROP FOREIGN DATA WRAPPER regress_wrapper CASCADE;
DROP ROLE regress_owner;
