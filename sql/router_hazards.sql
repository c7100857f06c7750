-- What would give another result behind a router. Each change is tried alone, and rolled back.
CREATE EXTENSION citext;
CREATE SCHEMA shard_0000;
SET search_path = shard_0000, public;
CREATE TABLE t (id bigint PRIMARY KEY DEFAULT next_shard_id(0), k bigint, note text, email citext,
    day date DEFAULT current_date, seen timestamptz DEFAULT now(), local timestamp DEFAULT now());
CREATE TABLE history (id bigint, at timestamp);
CREATE TABLE counts (n int);
CREATE FUNCTION today() RETURNS date LANGUAGE sql AS 'SELECT current_date';

CREATE FUNCTION pg_temp.after(change text, collations text = '') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    found text;
BEGIN
    EXECUTE change;
    SELECT coalesce(string_agg(replace(problem, 'shard_0000.', ''), '; '), 'safe') INTO found
    FROM idgen_private.router_hazards('t', collations);
    RAISE no_data_found;
EXCEPTION WHEN no_data_found THEN
    RETURN found;
END $$;
CREATE FUNCTION pg_temp.trigger(body text, settings text = '', tbl text = 't') RETURNS text
    RETURN format('CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql %s AS %L;
                   CREATE TRIGGER g BEFORE INSERT OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION f()',
        settings, format('BEGIN %s; RETURN NEW; END', body), tbl);
\pset format unaligned
\pset tuples_only
\pset fieldsep ' => '

-- The router computes the table's own defaults, in the client's session.
SELECT pg_temp.after('SELECT');

-- Triggers that are safe.
SELECT body, pg_temp.after(pg_temp.trigger(body)) FROM unnest(ARRAY[
    'NEW.seen := now()',
    'IF NEW.seen > clock_timestamp() + interval ''1 hour'' THEN RAISE ''too late''; END IF',
    'NEW.local := now() AT TIME ZONE ''UTC''',
    'NEW.day := timezone(''UTC'', NEW.seen)::date',
    'NEW.day := NEW.local::date',
    'NEW.k := public.id_shard(NEW.id) /* not from counts */',
    'INSERT INTO shard_0000.counts VALUES (1)',
    'EXECUTE format(''DELETE FROM %I.counts'', TG_TABLE_SCHEMA)',
    'NEW.note := current_setting(''server_version'')']) body;

-- Triggers that are not.
SELECT body, pg_temp.after(pg_temp.trigger(body)) FROM unnest(ARRAY[
    'NEW.day := current_date',
    'NEW.day := now()',
    'NEW.local := CURRENT_TIMESTAMP',
    'NEW.seen := NEW.local',
    'NEW.seen := date_trunc(''day'', NEW.seen)',
    'NEW.seen := now() + interval ''1 day''',
    'NEW.note := now()',
    'NEW.note := to_jsonb(NEW)',
    'NEW.note := current_setting(''TimeZone'')',
    'INSERT INTO shard_0000.history VALUES (NEW.id, now())',
    'NEW.day := shard_0000.today()',
    'NEW.note := current_setting(''app.user'', true)',
    'NEW.note := current_setting(TG_ARGV[0])',
    'INSERT INTO counts VALUES (id_shard(NEW.id))',
    'NEW.note := current_schema',
    'IF NEW.email = ''a'' THEN RETURN NULL; END IF']) body;

-- A function's own settings hold for all that it calls.
SELECT pg_temp.after(pg_temp.trigger('NEW.day := today()', 'SET search_path FROM CURRENT'));
SELECT pg_temp.after(pg_temp.trigger('NEW.day := today()', 'SET search_path FROM CURRENT SET TimeZone = UTC'));
SELECT pg_temp.after(pg_temp.trigger('NEW.note := current_setting(''app.who'')', 'SET app.who = x'));

-- Other code that a statement runs.
SELECT replace(pg_temp.after(change), E'\n', ' ') FROM unnest(ARRAY[
    'CREATE POLICY p ON t USING (k = current_setting(''app.tenant'', true)::bigint)',
    'ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (k = current_setting(''app.tenant'', true)::bigint)',
    'ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (seen < now() AND note <> ''x'')',
    'ALTER TABLE t ADD CHECK (day <= current_date)',
    'CREATE DOMAIN past AS date CHECK (VALUE <= today()); ALTER TABLE t ADD born past',
    'CREATE SEQUENCE s; ALTER TABLE t ALTER note SET DEFAULT to_char(now(), ''YYYY-'') || nextval(''s'')',
    'ALTER TABLE history ALTER at SET DEFAULT now(); ' || pg_temp.trigger('PERFORM FROM shard_0000.history'),
    'ALTER TABLE history ALTER at SET DEFAULT now(); ' || pg_temp.trigger('INSERT INTO shard_0000.history VALUES (1)'),
    'ALTER TABLE history ADD FOREIGN KEY (id) REFERENCES t; ' || pg_temp.trigger('PERFORM today()', '', 'history'),
    'ALTER TABLE history ADD FOREIGN KEY (id) REFERENCES t ON DELETE CASCADE; '
        || pg_temp.trigger('PERFORM current_date', '', 'history'),
    'CREATE TABLE child () INHERITS (t); ' || pg_temp.trigger('NEW.day := current_date', '', 'child'),
    'ALTER TABLE t RENAME TO stored; CREATE VIEW t AS TABLE stored']) change;

-- Only columns without a COLLATE clause depend on the database's.
SELECT pg_temp.after('ALTER TABLE t ALTER email TYPE text COLLATE "C", ADD data jsonb', 'they differ');
SELECT pg_temp.after('ALTER TABLE t DROP email, ALTER note TYPE text COLLATE "C"', 'they differ');

SET client_min_messages = warning;
DROP SCHEMA shard_0000 CASCADE;
DROP EXTENSION citext;
