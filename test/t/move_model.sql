-- The shard that Idgen::Model writes to. Each lane of that client keeps to its own rows.
CREATE TABLE lanes (lane text PRIMARY KEY, turn integer NOT NULL DEFAULT 0);
INSERT INTO lanes VALUES ('quick'), ('long'), ('prepared');

CREATE TABLE authors (
    id     bigint PRIMARY KEY DEFAULT next_shard_id(:shard),
    lane   text NOT NULL REFERENCES lanes,
    handle text NOT NULL UNIQUE DEFERRABLE INITIALLY DEFERRED,
    seat   serial UNIQUE,
    loud   text GENERATED ALWAYS AS (upper(handle)) STORED,
    bio    text NOT NULL DEFAULT '',
    edits  integer NOT NULL DEFAULT 0);
ALTER TABLE authors ALTER bio SET STORAGE EXTERNAL;

CREATE TABLE posts (
    slug   text,
    day    date,
    author bigint NOT NULL REFERENCES authors ON UPDATE CASCADE ON DELETE CASCADE,
    PRIMARY KEY (slug, day)) PARTITION BY RANGE (day);
CREATE TABLE posts_early PARTITION OF posts FOR VALUES FROM (MINVALUE) TO ('2020-01-06');
CREATE TABLE posts_late PARTITION OF posts DEFAULT;

CREATE TABLE signups (lane text);
CREATE TABLE scratch (n integer PRIMARY KEY);

-- If these fired for a replayed row, the copy would have too many edits or sign-ups.
CREATE FUNCTION count_edit() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.edits := NEW.edits + 1; RETURN NEW; END';
CREATE TRIGGER count_edit BEFORE INSERT OR UPDATE ON authors FOR EACH ROW EXECUTE FUNCTION count_edit();
CREATE FUNCTION sign_up() RETURNS trigger LANGUAGE plpgsql SET search_path = :schema
    AS 'BEGIN INSERT INTO signups VALUES (NEW.lane); RETURN NULL; END';
CREATE TRIGGER sign_up AFTER INSERT ON authors FOR EACH ROW EXECUTE FUNCTION sign_up();
