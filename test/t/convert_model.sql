-- Makes anew the tables that Idgen::ConversionModel writes to. Each of its transactions begins with
-- the table lanes, which is not converted. :serial and :key are the types of the key and its references.
BEGIN;
SET LOCAL client_min_messages = warning;
CREATE TABLE IF NOT EXISTS lanes AS
    SELECT unnest('{committed, repeatable, serializable, prepared}'::text[]) AS lane, 0 AS turn;
LOCK lanes;
UPDATE lanes SET turn = 0;
DROP TABLE IF EXISTS users, posts, payments CASCADE;

CREATE TABLE users (
    id    :serial PRIMARY KEY,
    lane  text NOT NULL,
    seat  text NOT NULL UNIQUE DEFERRABLE INITIALLY DEFERRED,
    bio   text NOT NULL DEFAULT '',
    loud  text GENERATED ALWAYS AS (upper(seat)) STORED,
    edits integer NOT NULL DEFAULT 0);
ALTER TABLE users ALTER bio SET STORAGE EXTERNAL;
CREATE INDEX ON users (lane);

CREATE TABLE posts (
    author :key REFERENCES users ON UPDATE CASCADE ON DELETE CASCADE,
    slug   text,
    day    integer,
    PRIMARY KEY (author, slug, day)) PARTITION BY RANGE (day);
CREATE TABLE posts_early PARTITION OF posts FOR VALUES FROM (MINVALUE) TO (6);
CREATE TABLE posts_late PARTITION OF posts DEFAULT;

CREATE TABLE payments (user_id :key REFERENCES users ON UPDATE CASCADE ON DELETE CASCADE, cents integer);
CREATE INDEX ON payments (user_id);
CREATE VIEW statements AS SELECT id, lane, cents FROM users JOIN payments ON user_id = id;

-- If this fired for a copied row, the copy would have too many edits.
CREATE OR REPLACE FUNCTION count_edit() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN IF NEW.id + 0 > 0 THEN NEW.edits := NEW.edits + 1; END IF; RETURN NEW; END';
CREATE TRIGGER count_edit BEFORE INSERT OR UPDATE ON users FOR EACH ROW EXECUTE FUNCTION count_edit();

INSERT INTO users (lane, seat) SELECT 'old', n FROM generate_series(1, 500) n;
INSERT INTO payments SELECT id, -id FROM users;
COMMIT;
