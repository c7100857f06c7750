-- A shard whose keys, constraints and triggers make a replay difficult.
CREATE TABLE accounts (
    id bigint PRIMARY KEY DEFAULT next_shard_id(:shard), owner bigint NOT NULL,
    n int GENERATED ALWAYS AS IDENTITY, balance int NOT NULL DEFAULT 0,
    doubled int GENERATED ALWAYS AS (balance * 2) STORED, parent bigint REFERENCES accounts DEFERRABLE);
INSERT INTO accounts (owner) SELECT :shard FROM generate_series(1, 20);

-- Keys whose text depends on the writer's settings, or that have more than one spelling.
CREATE DOMAIN code AS varchar(9) CHECK (VALUE <> '');
CREATE TYPE pair AS (a int, b text);
CREATE TABLE readings (at timestamptz, span interval, f float8, v int, PRIMARY KEY (at, span, f));
CREATE TABLE "odd ""keys""" (
    "Name" public.citext NOT NULL, amount numeric NOT NULL, code code NOT NULL, raw bytea NOT NULL,
    pair pair NOT NULL, list int[] NOT NULL, fixed char(3) NOT NULL, bits bit(3) NOT NULL, v int,
    UNIQUE ("Name", amount, code, raw, pair, list, fixed, bits));
INSERT INTO "odd ""keys""" VALUES ('Ann', 1.0, 'x', '\x00', (1, NULL), '{1,NULL}', 'a', '101', 0);

CREATE TABLE keyless (v int UNIQUE);
CREATE TABLE no_columns ();
CREATE UNLOGGED TABLE emptied (v int PRIMARY KEY);
INSERT INTO emptied VALUES (1), (2);
CREATE TABLE ancestor (v int PRIMARY KEY);
CREATE TABLE heir (PRIMARY KEY (v)) INHERITS (ancestor);
CREATE TABLE bookings (id int PRIMARY KEY, during int4range, EXCLUDE USING gist (during WITH &&));
INSERT INTO bookings VALUES (1, '[0,5)'), (2, '[5,9)');

-- Foreign keys from and to a partitioned table, and one that old rows break.
CREATE TABLE events (day int PRIMARY KEY, account bigint REFERENCES accounts ON DELETE CASCADE)
    PARTITION BY RANGE (day);
CREATE TABLE events_early PARTITION OF events FOR VALUES FROM (0) TO (10);
CREATE TABLE events_late PARTITION OF events DEFAULT PARTITION BY HASH (day);
CREATE TABLE events_late_all PARTITION OF events_late FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO events SELECT n, id FROM accounts;
COMMENT ON CONSTRAINT events_account_fkey ON events IS 'stays';
CREATE TABLE remarks (id int PRIMARY KEY, day int REFERENCES events ON DELETE SET NULL, account bigint);
INSERT INTO remarks VALUES (1, 1, -1), (2, 2, NULL);
ALTER TABLE remarks ADD FOREIGN KEY (account) REFERENCES accounts NOT VALID;
ALTER TABLE remarks ADD CHECK (account > 0) NOT VALID;

-- A CHECK that reads a table which is replayed later.
CREATE TABLE addresses (zone text PRIMARY KEY);
CREATE TABLE zones (name text PRIMARY KEY);
CREATE FUNCTION known(text) RETURNS boolean LANGUAGE sql STABLE AS 'SELECT $1 IN (TABLE zones)';
ALTER TABLE addresses ADD CHECK (known(zone));

-- Triggers in each state, and a rule, which a replay must not set off.
CREATE TABLE trail (id serial PRIMARY KEY, what text);
CREATE FUNCTION leave_trail() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = :schema
    AS 'BEGIN INSERT INTO trail (what) VALUES (TG_NAME); RETURN NULL; END';
CREATE TRIGGER cloned AFTER INSERT OR DELETE ON events FOR EACH ROW EXECUTE FUNCTION leave_trail();
CREATE TRIGGER always AFTER INSERT OR DELETE OR TRUNCATE ON emptied EXECUTE FUNCTION leave_trail();
CREATE TRIGGER never AFTER INSERT ON emptied EXECUTE FUNCTION leave_trail();
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON bookings INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION leave_trail();
ALTER TABLE emptied ENABLE ALWAYS TRIGGER always, DISABLE TRIGGER never;
CREATE RULE for_good AS ON DELETE TO bookings DO INSTEAD NOTHING;

CREATE MATERIALIZED VIEW totals AS SELECT sum(balance), text 'has a TOAST table' AS note FROM accounts;
CREATE MATERIALIZED VIEW balances AS SELECT n, balance FROM accounts;
CREATE UNIQUE INDEX ON balances (n);
GRANT USAGE ON SCHEMA :schema TO app;
GRANT ALL ON ALL TABLES IN SCHEMA :schema TO app;
