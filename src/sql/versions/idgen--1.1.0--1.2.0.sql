\echo Use "ALTER EXTENSION idgen UPDATE" to load this file. \quit

-- As in the install script, the extension's schema may be hostile, and stays off the path.
SET LOCAL search_path = pg_catalog, pg_temp;

-- By hand: CREATE TABLE idgen_private.workers
ALTER TABLE idgen_private.workers ADD ttl_ms integer;

-- Anyone may read this table, and the rows that restores left in it show how far counters had got.
DO $$
BEGIN
    IF EXISTS (SELECT FROM @extschema@.idgen_restored_counters) THEN
        TRUNCATE @extschema@.idgen_restored_counters;
    END IF;
END $$;

-- The draft gives these dumps new filters, and the view of the counters a new query.
-- By hand: SELECT pg_extension_config_dump('@extschema@.idgen_restored_horizons', 'WHERE false UNION ALL SELECT pg_catalog.to_timestamp(last_value / 1000.0) FROM idgen_private.horizon')
-- By hand: SELECT pg_extension_config_dump('@extschema@.idgen_restored_counters', 'WHERE false UNION ALL SELECT * FROM idgen_private.counters()')
-- By hand: SELECT pg_extension_config_dump('idgen_private.workers', '')
-- By hand: SELECT *, (9223372036854775807 - start) / stride + 1 - CASE WHEN reserved_to >= start THEN (reserved_to - start) / stride + 1 ELSE 0 END AS tickets_left FROM idgen_private.counters()

-- "make update-script" writes what stands between the next two marks.
-- BEGIN DRAFT

DROP FUNCTION idgen_private.adopt_partitions(parent regclass, donor regclass);

CREATE FUNCTION idgen_private.generator_calls(source text)
    RETURNS TABLE (generator text, shard integer, layout text, counter text, is_whole boolean)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1
    BEGIN ATOMIC
        SELECT name, number[1]::integer,
            CASE WHEN number[2] = ')' AND arguments !~* '^\(\s*layout\M'
                    OR name = 'next_node_id' AND arguments ~ '^\(\s*\)' THEN 'default'
                ELSE coalesce(substring(arguments FROM $$^\([^()']*'([^']*)'::[^']*id_layout$$),
                    substring(arguments FROM '''([^'']*)''::[^'']*id_layout\)$')) END,
            CASE WHEN name ^@ 'next_ticket' THEN replace(substring(arguments
                FROM $$^\(\s*(?:name\s*(?:=>|:=)\s*)?'((?:[^']|'')*)'(?:::text)?\s*[,)]$$), $$''$$, $$'$$)
                END,
            place = 2 AND pieces[1] ~ '^ (((?:"[^"]*")+|\w+)\.)?$'
        FROM regexp_split_to_array(
                ' ' || regexp_replace(source COLLATE "C",
                    $$('[^']*'|"[^"]*")|--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/$$, '\1', 'g'),
                '\m(?=next_(?:shard_ids?|node_id|ticket|ticket_batch)"?\s*\()', 'i') pieces,
            unnest(pieces) WITH ORDINALITY p (piece, place),
            lower(substring(piece FROM '^\w+')) name,
            substring(piece FROM '\(.*') arguments,
            regexp_match(CASE WHEN name ^@ 'next_shard' THEN arguments END,
                $$^\((?:[^()]*\mshard\s*(?:=>|:=))?[\s(']*(-?[0-9]{1,9})'?(?:\)?::\w+)*\s*([,)])$$,
                'i') number
        WHERE place > 1;
    END;
COMMENT ON FUNCTION idgen_private.generator_calls(text)
    IS 'the calls of generators in an expression or in a function''s body';

CREATE FUNCTION idgen_private.hmac(key bytea, message bytea) RETURNS bytea
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    block constant bit(512) := ('x' || encode(key, 'hex'))::bit(512);
BEGIN
    RETURN sha256(substr(bit_send(block # ('x' || repeat('5c', 64))::bit(512)), 5)
        || sha256(substr(bit_send(block # ('x' || repeat('36', 64))::bit(512)), 5) || message));
END
$$;
COMMENT ON FUNCTION idgen_private.hmac(bytea, bytea) IS 'HMAC-SHA-256, for a key of 32 bytes';

CREATE FUNCTION idgen_private.check_public(prefix text, key bytea) RETURNS void
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF length(key) <> 32 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('key has %s bytes, not 32', length(key)),
            HINT = 'Use 32 random bytes. If they are written in hex, pass decode(..., ''hex'').';
    ELSIF prefix COLLATE "C" !~ '^[a-z][a-z0-9_]{0,29}$' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'invalid prefix for a public id',
            HINT = 'Use a lower-case letter, and then up to 29 of those, digits and underscores.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.check_public(text, bytea) IS 'refuse a bad prefix or key';

CREATE FUNCTION idgen_private.public_tag(id bigint, prefix text, key bytea) RETURNS bytea
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN substr(idgen_private.hmac(key,
        decode('01', 'hex') || int8send(id) || decode(prefix, 'escape')), 1, 12);
COMMENT ON FUNCTION idgen_private.public_tag(bigint, text, bytea)
    IS 'the 12 bytes that authenticate a public id';

CREATE FUNCTION idgen_private.public_mask(tag bytea, key bytea) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ('x'::text || encode(idgen_private.hmac(key, decode('02', 'hex') || tag), 'hex'))
        ::bit(64)::bigint;
COMMENT ON FUNCTION idgen_private.public_mask(bytea, bytea)
    IS 'the 8 bytes that hide the id in a public id';

CREATE FUNCTION @extschema@.id_to_public(id bigint, prefix text, key bytea) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    digits constant text := '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
    bytes bytea;
    number numeric := 0;
    string text := '';
BEGIN
    PERFORM idgen_private.check_public(prefix, key);
    IF id < 0 THEN
        RAISE numeric_value_out_of_range USING MESSAGE = format('id %s is out of range', id),
            HINT = 'Ids run from 0 to 9223372036854775807.';
    END IF;
    bytes := idgen_private.public_tag(id, prefix, key);
    bytes := bytes || int8send(id # idgen_private.public_mask(bytes, key));
    FOR place IN 0 .. 19 LOOP
        number := number * 256 + get_byte(bytes, place);
    END LOOP;
    FOR place IN 1 .. 27 LOOP
        string := substr(digits, (number % 62)::integer + 1, 1) || string;
        number := div(number, 62);
    END LOOP;
    RETURN prefix || '_' || string;
END
$$;
COMMENT ON FUNCTION @extschema@.id_to_public(bigint, text, bytea)
    IS 'an id as text that tells nothing without the key';

CREATE FUNCTION @extschema@.id_from_public(string text, prefix text, key bytea) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    digits constant text := '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
    body constant text COLLATE "C" := right(string, 27);
    number numeric := 0;
    bytes bytea := decode(repeat('00', 20), 'hex');
    tag bytea;
    id bigint;
BEGIN
    PERFORM idgen_private.check_public(prefix, key);
    IF string COLLATE "C" <> prefix || '_' || body OR body !~ '^[0-9A-Za-z]{27}$' THEN
        RAISE invalid_text_representation USING MESSAGE = 'invalid public id',
            DETAIL = 'It is not the prefix, an underscore, and 27 letters and digits.';
    END IF;
    FOR place IN 1 .. 27 LOOP
        number := number * 62 + (strpos(digits, substr(body, place, 1)) - 1);
    END LOOP;
    FOR place IN REVERSE 19 .. 0 LOOP
        bytes := set_byte(bytes, place, (number % 256)::integer);
        number := div(number, 256);
    END LOOP;

    tag := substr(bytes, 1, 12);
    id := ('x' || encode(substr(bytes, 13), 'hex'))::bit(64)::bigint
        # idgen_private.public_mask(tag, key);
    -- Hashed, so that the time that the comparison takes tells nothing of the right tag.
    IF sha256(tag) <> sha256(idgen_private.public_tag(id, prefix, key)) OR number > 0 OR id < 0 THEN
        RAISE invalid_text_representation USING MESSAGE = 'invalid public id',
            DETAIL = 'It is mistyped, or was made with another key or prefix.';
    END IF;
    RETURN id;
END
$$;
COMMENT ON FUNCTION @extschema@.id_from_public(text, text, bytea)
    IS 'the id that id_to_public made this text of, or an error';

CREATE FUNCTION idgen_private.dumped_horizon()
    RETURNS timestamptz AS 'MODULE_PATHNAME', 'idgen_horizon' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.dumped_horizon() IS 'the horizon, for pg_dump';
SELECT pg_extension_config_dump('@extschema@.idgen_restored_horizons',
    'WHERE false UNION ALL SELECT idgen_private.dumped_horizon()');

CREATE SEQUENCE idgen_private.origin AS bigint MINVALUE 0;
COMMENT ON SEQUENCE idgen_private.origin IS 'a mark of the cluster that this database belongs to';

CREATE FUNCTION idgen_private.own_origin() RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (SELECT (xmin::text::bigint & 2147483647) << 32 | (system_identifier & 4294967295)
        FROM pg_sequence, pg_control_system() WHERE seqrelid = 'idgen_private.origin'::regclass);
COMMENT ON FUNCTION idgen_private.own_origin() IS 'the mark that this cluster would write';

CREATE FUNCTION idgen_private.is_subscriber_copy() RETURNS boolean
    LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN last_value >> 32 = own >> 32 AND last_value <> own
    FROM idgen_private.origin, idgen_private.own_origin() own;
END $$;
COMMENT ON FUNCTION idgen_private.is_subscriber_copy()
    IS 'whether pg_createsubscriber made this database, and its counters are still to come';

CREATE FUNCTION idgen_private.take_over() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF idgen_private.is_subscriber_copy() THEN
        DELETE FROM idgen_private.identity;
        ALTER SEQUENCE idgen_private.origin RESTART;
        PERFORM setval('idgen_private.origin', idgen_private.own_origin());
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.take_over() IS 'let a subscriber take its publisher''s place';

CREATE TRIGGER idgen_take_over AFTER INSERT ON @extschema@.idgen_restored_horizons
    FOR EACH ROW EXECUTE FUNCTION idgen_private.take_over();
COMMENT ON TRIGGER idgen_take_over ON @extschema@.idgen_restored_horizons
    IS 'lets a database that pg_createsubscriber made give tickets and leases again';
ALTER TABLE @extschema@.idgen_restored_horizons ENABLE ALWAYS TRIGGER idgen_take_over;
SELECT setval('idgen_private.origin', idgen_private.own_origin());

CREATE FUNCTION idgen_private.check_node_name(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF octet_length(name) > 1000 THEN
        RAISE name_too_long USING MESSAGE =
            format('node name "%s" is longer than 1000 bytes', idgen_private.excerpt(name));
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.check_node_name(text) IS 'refuse a node name that is too long';

CREATE FUNCTION idgen_private.has_password(conninfo text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN conninfo ~* '(pass(word|wd)?|pwd|secret|scram_(client|server)_key)\s*='
        OR conninfo ~ '://[^@/]*:[^@/]*@'
        OR conninfo ~ '://.*[?&][^=&]*%'  -- a keyword in a URI can be percent-encoded
        -- user:password@ with any characters, and with or without a scheme. Some parameters can
        -- rightly have an @ after the port's colon.
        OR conninfo !~ '^\s*\w+\s*=' AND regexp_replace(conninfo,
            '^[^:]*://|[?&](user|dbname|host|options|passfile|ssl\w+|\w*application_name)=[^&]*',
            '', 'g') ~* '(:|%3A).*@';
COMMENT ON FUNCTION idgen_private.has_password(text)
    IS 'whether a connection string holds a password';

CREATE OR REPLACE FUNCTION idgen_private.refuse_password() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.check_node_name(NEW.name);
    IF octet_length(NEW.conninfo) > 10000 THEN
        RAISE string_data_right_truncation USING
            MESSAGE = format('conninfo of node "%s" is longer than 10000 bytes',
                idgen_private.excerpt(NEW.name));
    ELSIF idgen_private.has_password(NEW.conninfo) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('conninfo of node "%s" must not contain a password',
                idgen_private.excerpt(NEW.name)),
            HINT = 'Keep passwords in libpq''s password file or service file.';
    END IF;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION idgen_private.refuse_password()
    IS 'keep passwords, and text of no sensible length, out of idgen_nodes';

CREATE OR REPLACE FUNCTION @extschema@.idgen_set_local_node(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF name = '' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'node name must not be empty', HINT = 'Pass NULL to take the name away.';
    ELSIF name IS NOT NULL AND idgen_private.is_subscriber_copy() THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'cannot name a database that pg_createsubscriber made',
            DETAIL = 'Its publisher may have issued the same ids.',
            HINT = 'Stop the publisher''s writers, and load the output of its pg_dump '
                '--data-only --table=''*.idgen_restored_*'' here.';
    END IF;
    PERFORM idgen_private.check_node_name(name);
    DELETE FROM idgen_private.identity;
    INSERT INTO idgen_private.identity
    SELECT oid, name FROM pg_database WHERE datname = current_database() AND name IS NOT NULL;
END $$;

CREATE OR REPLACE FUNCTION @extschema@.idgen_local_node() RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (SELECT node FROM idgen_private.identity JOIN pg_database d ON d.oid = database
        WHERE d.datname = current_database() AND NOT idgen_private.is_subscriber_copy());

CREATE TABLE idgen_private.handovers (
    shard integer PRIMARY KEY,
    number bigint NOT NULL DEFAULT 0,
    keeps_old_copy boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE idgen_private.handovers
    IS 'for a shard that this node has or had: how often it had moved, and whether its unfinished move has --keep';

CREATE TABLE @extschema@.idgen_imports (
    token text PRIMARY KEY,
    source text NOT NULL,
    tables text NOT NULL
);
COMMENT ON TABLE @extschema@.idgen_imports IS 'the unfinished import into the shards, kept by idgenctl';
SELECT pg_extension_config_dump('idgen_private.handovers', '');
SELECT pg_extension_config_dump('@extschema@.idgen_imports', '');
GRANT SELECT ON idgen_private.handovers, @extschema@.idgen_imports TO PUBLIC;
GRANT INSERT, UPDATE, DELETE ON idgen_private.handovers, @extschema@.idgen_imports
    TO pg_database_owner;

CREATE FUNCTION idgen_private.standbys(wanted pg_lsn) RETURNS TABLE (name text, is_behind boolean)
    LANGUAGE sql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce('the standby of slot "' || slot_name || '"', 'standby "' || application_name || '"'),
        bool_or(coalesce(flush_lsn, restart_lsn, '0/0') < wanted)
    FROM (SELECT r.* FROM pg_stat_replication r JOIN pg_stat_activity USING (pid)
          WHERE datid IS NULL) sender
        FULL JOIN (SELECT * FROM pg_replication_slots
                   WHERE slot_type = 'physical' AND wal_status <> 'lost') slot ON active_pid = pid
    WHERE state IS DISTINCT FROM 'backup' AND (replay_lsn IS NOT NULL OR write_lsn IS NULL)
    GROUP BY 1
$$;
COMMENT ON FUNCTION idgen_private.standbys(pg_lsn)
    IS 'the standbys that are connected or hold a slot, and whether each lacks WAL before this position';

CREATE FUNCTION idgen_private.parts_of(classes oid[], objects oid[])
    RETURNS TABLE (classid oid, objid oid) LANGUAGE sql STABLE
    BEGIN ATOMIC
        WITH RECURSIVE part (classid, objid) AS (
            SELECT * FROM unnest(classes, objects)
            UNION
            SELECT d.classid, d.objid
            FROM part, LATERAL (SELECT * FROM pg_depend
                                WHERE (refclassid, refobjid) = (part.classid, part.objid) OFFSET 0) d
            WHERE deptype IN ('a', 'i', 'e') OR d.classid = 'pg_cast'::regclass)
        TABLE part;
    END;
COMMENT ON FUNCTION idgen_private.parts_of(oid[], oid[]) IS 'objects, and all that is part of them';

CREATE FUNCTION idgen_private.is_own_row(row_xmin xid) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN pg_xact_status((pg_current_xact_id()::text::bigint - age(row_xmin))::text::xid8)
        = 'in progress';
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN false;  -- The row was frozen so long ago that its xmin seems to lie in the future.
END $$;
COMMENT ON FUNCTION idgen_private.is_own_row(xid) IS 'whether this transaction wrote a visible row';

CREATE FUNCTION idgen_private.shard_objects(schema name) RETURNS TABLE (classid oid, objid oid)
    LANGUAGE sql STABLE
    BEGIN ATOMIC
        WITH own AS (SELECT tableoid, oid FROM pg_namespace
                     WHERE nspname = schema OR oid = pg_my_temp_schema())
        SELECT part.*
        FROM (SELECT array_agg(tableoid) AS classes, array_agg(oid) AS objects
              FROM (TABLE own
                    UNION ALL
                    SELECT d.classid, d.objid FROM pg_depend d
                    WHERE refclassid = 'pg_namespace'::regclass
                        AND refobjid = ANY (ARRAY(SELECT oid FROM own))
                    UNION ALL
                    SELECT tableoid, oid FROM pg_extension
                    WHERE age(xmin) <= 0 AND idgen_private.is_own_row(xmin)) roots) roots,
            idgen_private.parts_of(classes, objects) part;
    END;
COMMENT ON FUNCTION idgen_private.shard_objects(name) IS 'the objects that a shard''s file may change';

CREATE FUNCTION idgen_private.state_of(class oid, object oid) RETURNS jsonb
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    incidental constant text[] := '{relpages, reltuples, relallvisible, relallfrozen, relfrozenxid,
        relminmxid, relhasindex, relhasrules, relhastriggers, relhassubclass}';
    part record;
    own_row jsonb;
    state jsonb[];
BEGIN
    FOR part IN SELECT * FROM idgen_private.parts_of(ARRAY[class], ARRAY[object])
        ORDER BY (classid, objid) <> (class, object), classid, objid
    LOOP
        EXECUTE format('SELECT to_jsonb(c) - $2 FROM %s c WHERE oid = $1', part.classid::regclass)
            INTO own_row USING part.objid, incidental;
        IF own_row IS NULL THEN
            RETURN NULL;
        END IF;
        state := state || own_row || to_jsonb(ARRAY(
            SELECT a::text FROM pg_attribute a WHERE attrelid = part.objid
            UNION ALL SELECT i::text FROM pg_index i WHERE indexrelid = part.objid
            UNION ALL SELECT s::text FROM pg_sequence s WHERE seqrelid = part.objid
            UNION ALL SELECT f::text FROM pg_foreign_table f WHERE ftrelid = part.objid
            UNION ALL SELECT i::text FROM pg_inherits i WHERE inhrelid = part.objid
            UNION ALL SELECT tgname FROM pg_trigger WHERE tgrelid = part.objid AND tgenabled <> 'O'
            UNION ALL SELECT e::text FROM pg_enum e WHERE enumtypid = part.objid
            UNION ALL SELECT d::text FROM pg_description d WHERE objoid = part.objid
            ORDER BY 1));
    END LOOP;
    RETURN to_jsonb(state);
END $$;
COMMENT ON FUNCTION idgen_private.state_of(oid, oid) IS 'all that the catalogs hold about an object';

CREATE FUNCTION idgen_private.changed_without_lock(schema name)
    RETURNS TABLE (classid oid, objid oid)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_own constant text := 'age(xmin) <= 0 AND idgen_private.is_own_row(xmin)';
    is_early constant boolean := count(*) < 2 FROM (
        SELECT FROM pg_namespace WHERE nspname BETWEEN 'shard_0' AND schema AND nspname <> schema
        LIMIT 2) earlier;
    schemas constant oid[] := ARRAY(
        SELECT oid FROM pg_namespace WHERE nspname <> schema AND NOT nspname ^@ 'pg_'
            AND (is_early OR nspname !~ '^(shard_\d+|idgen_router)$'));
    members record;
BEGIN
    FOR members IN
        SELECT d.classid::regclass AS catalog, array_agg(d.objid) AS objects
        FROM pg_depend d WHERE refclassid = 'pg_namespace'::regclass AND refobjid = ANY (schemas)
        GROUP BY 1
        UNION ALL VALUES ('pg_namespace'::regclass, schemas),
            ('pg_default_acl', ARRAY(SELECT oid FROM pg_default_acl WHERE defaclnamespace = 0))
    LOOP
        RETURN QUERY EXECUTE format('SELECT $2, oid FROM %s WHERE oid = ANY ($1) AND %s',
                members.catalog, is_own)
            || CASE members.catalog
               WHEN 'pg_class'::regclass THEN
                   ' UNION SELECT $2, attrelid FROM pg_attribute WHERE attrelid = ANY ($1) AND ' || is_own
               WHEN 'pg_type'::regclass THEN
                   ' UNION SELECT $2, contypid FROM pg_constraint WHERE contypid = ANY ($1) AND ' || is_own
               ELSE '' END
            USING members.objects, members.catalog::oid;
    END LOOP;
END $$;
COMMENT ON FUNCTION idgen_private.changed_without_lock(name)
    IS 'the objects outside a shard whose rows in the catalogs this transaction has written';

CREATE FUNCTION idgen_private.touched_objects(schema name)
    RETURNS TABLE (classid oid, objid oid, is_written boolean, state jsonb)
    LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT t.classid, t.objid, bool_or(t.is_written),
        CASE WHEN (t.classid, t.objid) NOT IN (SELECT * FROM idgen_private.shard_objects(schema))
            THEN idgen_private.state_of(t.classid, t.objid) END
    FROM (SELECT coalesce(l.classid, 'pg_class'::regclass), coalesce(l.objid, relation),
              mode = 'RowExclusiveLock' AND relkind IN ('r', 'p', 'f', 'v') IS TRUE
          FROM pg_locks l LEFT JOIN pg_class c ON c.oid = relation
          WHERE pid = pg_backend_pid() AND database <> 0 AND locktype IN ('relation', 'object')
              AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'SIReadLock')
              AND relnamespace IS DISTINCT FROM 'pg_catalog'::regnamespace
              AND coalesce(l.classid, 0) NOT IN ('pg_largeobject'::regclass, 'pg_publication'::regclass,
                                                 'pg_user_mapping'::regclass)
          UNION ALL
          SELECT *, false FROM idgen_private.changed_without_lock(schema)) t (classid, objid, is_written)
    GROUP BY 1, 2;
END $$;
COMMENT ON FUNCTION idgen_private.touched_objects(name)
    IS 'the objects that this transaction may have changed, as they are now';

CREATE PROCEDURE idgen_private.begin_confinement(schema name)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    changes refcursor := 'idgen_changes';
    own_writes constant oid[] := ARRAY(
        SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock');
BEGIN
    PERFORM pg_current_xact_id();  -- age() counts from this, if it is there before the first call
    OPEN changes NO SCROLL FOR
        WITH inside AS MATERIALIZED (SELECT * FROM idgen_private.shard_objects(schema)),
        compared AS MATERIALIZED (
            SELECT t.*, CASE WHEN (classid, objid) NOT IN (TABLE inside)
                    AND (state IS NOT NULL OR classid = 'pg_namespace'::regclass
                         OR EXISTS (SELECT FROM pg_depend d
                                    WHERE (d.classid, d.objid) = (t.classid, t.objid) OFFSET 0))
                THEN idgen_private.state_of(classid, objid) END AS old_state
            FROM idgen_private.touched_objects(schema) t WHERE objid <> ALL (own_writes))
        SELECT CASE WHEN old_state IS NULL THEN 'create' WHEN state IS NULL THEN 'drop'
                WHEN is_written THEN 'write to' ELSE 'alter' END,
            coalesce(old_state, state) -> 0
        FROM compared WHERE state IS DISTINCT FROM old_state OR is_written AND state IS NOT NULL
        -- An object is older than its parts.
        ORDER BY classid <> 'pg_namespace'::regclass, classid <> 'pg_class'::regclass, objid;
END $$;
COMMENT ON PROCEDURE idgen_private.begin_confinement(name) IS 'comes before a shard''s file';

CREATE PROCEDURE idgen_private.end_confinement(schema name)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    changes refcursor := 'idgen_changes';
    verb text;
    own_row jsonb;
    object text;
BEGIN
    FETCH changes INTO verb, own_row;
    IF FOUND THEN
        SELECT concat_ws('.', min(nspname), min(value) FILTER (WHERE key ~ '^...name$')) INTO object
        FROM jsonb_each_text(own_row)
            LEFT JOIN pg_namespace n ON key ~ 'namespace$' AND n.oid::text = value;
        object := CASE object WHEN '' THEN 'something' ELSE format('"%s"', object) END;
    ELSE
        -- Roles, databases and the like are in no schema, and some of their catalogs are secret. The
        -- counts include earlier transactions of the session, but those have passed this same test.
        SELECT 'change', format('the catalog %s', relname) INTO verb, object
        FROM pg_class
        WHERE oid < 16384 AND relkind = 'r' AND relname <> 'pg_shdepend'
            AND (relisshared OR relname IN ('pg_event_trigger', 'pg_foreign_server',
                                            'pg_publication', 'pg_user_mapping'))
            AND pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
                + pg_stat_get_xact_tuples_deleted(oid) > 0;
    END IF;
    CLOSE changes;
    IF verb IS NOT NULL THEN
        RAISE SQLSTATE 'IDG01' USING
            MESSAGE = format('the file would %s %s, which is outside %s', verb, object, schema),
            DETAIL = CASE WHEN verb <> 'create'
                THEN 'A name that the shard lacks is looked up in the rest of the search_path.'
                ELSE 'A name with a schema, as in the output of pg_dump, stays in that schema.' END,
            HINT = 'Change what the shards share with "idgenctl migrate --per-node". '
                'To name only the shard''s own object, write :schema.name.';
    END IF;
END $$;
COMMENT ON PROCEDURE idgen_private.end_confinement(name)
    IS 'fails if a shard''s file has changed anything outside that shard';

CREATE PROCEDURE idgen_private.require_fit_shard(shard integer, schema name)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    made record;
BEGIN
    FOR made IN SELECT extname FROM pg_extension
        WHERE extnamespace = to_regnamespace(schema) AND age(xmin) <= 0
    LOOP
        RAISE SQLSTATE 'IDG01' USING
            MESSAGE = format('extension "%s" would be in the schema of shard %s', made.extname, shard),
            DETAIL = 'The shard could not move, and the others could not use the extension.',
            HINT = format('Write CREATE EXTENSION IF NOT EXISTS %I SCHEMA public.', made.extname);
    END LOOP;
    FOR made IN SELECT pg_describe_object(a.tableoid, a.oid, 0) AS description, layout,
            1 << get_byte(@extschema@.id_layout_send(layout::@extschema@.id_layout), 13) AS room
        FROM pg_depend JOIN pg_attrdef a ON adrelid = objid,
            idgen_private.generator_calls(pg_get_expr(adbin, adrelid)) call
        WHERE refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace(schema)
            AND classid = 'pg_class'::regclass AND age(a.xmin) <= 0
            AND call.shard = require_fit_shard.shard
    LOOP
        IF shard >= made.room THEN  -- Byte 13 of the binary form is shard_bits.
            RAISE SQLSTATE 'IDG01' USING
                MESSAGE = format('%s could never make an id', made.description),
                DETAIL = format('Layout "%s" ends at shard %s.', made.layout, made.room - 1);
        END IF;
    END LOOP;
END $$;
COMMENT ON PROCEDURE idgen_private.require_fit_shard(integer, name)
    IS 'fails if a file has put an extension in a shard, or a layout that has no room for it';

CREATE FUNCTION idgen_private.revoke_all(object text, acl aclitem[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    roles constant text :=
        string_agg(DISTINCT coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), ', ')
        FROM aclexplode(acl) WHERE grantee NOT IN (grantor, 'pg_database_owner'::regrole);
BEGIN
    IF roles IS NOT NULL THEN
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', object, roles);
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.revoke_all(text, aclitem[])
    IS 'leave an object to its owner and to the database''s';

CREATE OR REPLACE FUNCTION idgen_private.create_storage() RETURNS name
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    storage name := 'counter_' || replace(gen_random_uuid()::text, '-', '');
    qualified text := format('idgen_private.%I', storage);
    other_extension name;
BEGIN
    EXECUTE format('CREATE SEQUENCE %s AS bigint MINVALUE 0', qualified);
    PERFORM idgen_private.revoke_all('SEQUENCE ' || qualified, relacl)
    FROM pg_class WHERE oid = qualified::regclass;
    -- If an extension's script is the caller, the server has made the sequence a member of that.
    SELECT extname INTO other_extension FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE classid = 'pg_class'::regclass AND objid = qualified::regclass AND deptype = 'e';
    IF FOUND THEN
        EXECUTE format('ALTER EXTENSION %I DROP SEQUENCE %s', other_extension, qualified);
    END IF;
    EXECUTE format('ALTER EXTENSION idgen ADD SEQUENCE %s', qualified);
    RETURN storage;
END $$;
COMMENT ON FUNCTION idgen_private.reserved_to(name)
    IS 'the value of a counter''s sequence; null if there is none, and -1 if it is hidden';

CREATE OR REPLACE VIEW @extschema@.idgen_counter_status AS
    SELECT name, start, stride, usable_by, nullif(reserved_to, -1) AS reserved_to,
        (9223372036854775807 - start) / stride + 1 - CASE
            WHEN reserved_to = -1 THEN NULL
            WHEN reserved_to >= start THEN (reserved_to - start) / stride + 1
            ELSE 0
        END AS tickets_left
    FROM idgen_private.counters();

CREATE FUNCTION idgen_private.earlier_reserved_to(name text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'idgen_earlier_reserved_to' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.earlier_reserved_to(text)
    IS 'how far a counter had got in an earlier installation, if shared memory knows';

CREATE OR REPLACE FUNCTION idgen_private.restore_counter(name text, start bigint, stride bigint,
        usable_by name, reserved_to bigint)
    RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO @extschema@.idgen_counters
    SELECT name, start, stride, usable_by, idgen_private.create_storage()
    -- The argument has taken the collation of usable_by, with which the index would be of no use.
    WHERE NOT EXISTS (SELECT FROM @extschema@.idgen_counters c
        WHERE c.name = restore_counter.name COLLATE "default");
    PERFORM @extschema@.idgen_advance_counter(name,
        greatest(reserved_to, idgen_private.earlier_reserved_to(name)));
    RETURN true;
END $$;
COMMENT ON TABLE @extschema@.idgen_restored_counters
    IS 'the table through which a dump carries the counters';

CREATE FUNCTION idgen_private.take_counter() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.restore_counter(NEW.name, NEW.start, NEW.stride, NEW.usable_by,
        NEW.reserved_to);
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.take_counter() IS 'load a counter from a dump, and keep no row';

CREATE TRIGGER idgen_take_counter BEFORE INSERT ON @extschema@.idgen_restored_counters
    FOR EACH ROW EXECUTE FUNCTION idgen_private.take_counter();
COMMENT ON TRIGGER idgen_take_counter ON @extschema@.idgen_restored_counters
    IS 'loads the counter in place of storing the row';
ALTER TABLE @extschema@.idgen_restored_counters ENABLE ALWAYS TRIGGER idgen_take_counter;

CREATE FUNCTION idgen_private.dumped_counters()
    RETURNS TABLE (name text, start bigint, stride bigint, usable_by name, reserved_to bigint)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    FOR name, start, stride, usable_by, reserved_to IN SELECT * FROM idgen_private.counters() LOOP
        IF reserved_to = -1 THEN
            RAISE insufficient_privilege USING
                MESSAGE = format('permission denied for counter "%s"', name),
                DETAIL = 'Restored from a dump without its value, it would repeat its tickets.',
                HINT = 'Dump as the database''s owner, or as a member of pg_read_all_data.';
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;
COMMENT ON FUNCTION idgen_private.dumped_counters() IS 'the counters, for pg_dump';
SELECT pg_extension_config_dump('@extschema@.idgen_restored_counters',
    'WHERE false UNION ALL SELECT * FROM idgen_private.dumped_counters()');

CREATE SEQUENCE idgen_private.window_floor AS bigint MINVALUE 0;
COMMENT ON SEQUENCE idgen_private.window_floor
    IS 'a time that new windows begin after, in Unix milliseconds';

CREATE FUNCTION idgen_private.window_floor() RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'idgen_window_floor' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.window_floor()
    IS 'a time that bounds the windows lost in a failover or to DROP EXTENSION';

CREATE FUNCTION idgen_private.dumped_workers() RETURNS SETOF idgen_private.workers LANGUAGE sql
BEGIN ATOMIC
    SELECT worker, pool, CASE WHEN floor IS NULL OR expires_at > horizon THEN token_hash END,
        not_before, greatest(expires_at, floor), ttl_ms
    FROM idgen_private.workers CROSS JOIN idgen_private.dumped_horizon() horizon
    LEFT JOIN idgen_private.window_floor() floor ON floor > now();
END;
COMMENT ON FUNCTION idgen_private.dumped_workers() IS 'the windows, for pg_dump';
SELECT pg_extension_config_dump('idgen_private.workers',
    'WHERE false UNION ALL SELECT * FROM idgen_private.dumped_workers()');

CREATE FUNCTION idgen_private.inherit() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_inherit' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.inherit()
    IS 'go on from the counters and windows that an earlier installation has left in shared memory';

CREATE OR REPLACE FUNCTION @extschema@.idgen_drop_worker_pool(name text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    held boolean;
    used_until timestamptz;
    horizon timestamptz := @extschema@.idgen_horizon();
    floor timestamptz := nullif(idgen_private.window_floor(), 'epoch');
BEGIN
    PERFORM idgen_private.require('name', name), idgen_private.commit_durably();
    WITH gone AS (DELETE FROM idgen_private.workers w WHERE w.pool = name RETURNING *)
    SELECT bool_or(token_hash IS NOT NULL AND expires_at > clock_timestamp()),
        max(greatest(expires_at, floor))
    INTO held, used_until FROM gone;
    IF held OR used_until > greatest(clock_timestamp(), horizon) + '2 s' THEN
        RAISE object_in_use USING MESSAGE = format('worker pool "%s" is in use', name),
            DETAIL = format('Its last window ends at %s.', used_until),
            HINT = 'Release its numbers, or wait until then.';
    END IF;

    DELETE FROM @extschema@.idgen_worker_pools p WHERE p.name = name;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('worker pool "%s" does not exist', idgen_private.excerpt(name));
    END IF;
    IF used_until IS NOT NULL THEN
        PERFORM @extschema@.idgen_advance_to(used_until, used_until <= horizon + '2 s');
    END IF;
END $$;

CREATE FUNCTION @extschema@.idgen_reset_worker_pool(name text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    clock constant timestamptz := date_trunc('ms', clock_timestamp());
BEGIN
    PERFORM idgen_private.require('name', name);
    IF NOT rolsuper FROM pg_roles WHERE rolname = current_user THEN
        RAISE insufficient_privilege USING MESSAGE = 'must be superuser to reset a worker pool';
    END IF;
    UPDATE idgen_private.workers w
    SET token_hash = NULL, ttl_ms = NULL,
        not_before = CASE WHEN w.not_before > clock THEN clock ELSE w.not_before END,
        expires_at = CASE WHEN w.expires_at > clock THEN clock ELSE w.expires_at END
    WHERE w.pool = name;
    IF NOT FOUND THEN
        RAISE undefined_object USING
            MESSAGE = format('worker pool "%s" does not exist', idgen_private.excerpt(name));
    END IF;
END $$;
COMMENT ON FUNCTION @extschema@.idgen_reset_worker_pool(text)
    IS 'end all windows now after a wrong clock; ids past that can be made again';
REVOKE ALL ON FUNCTION @extschema@.idgen_reset_worker_pool(text) FROM PUBLIC;

CREATE FUNCTION idgen_private.check_lease_clock(expires_at timestamptz) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'idgen_check_lease_clock' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.check_lease_clock(timestamptz) IS 'implementation of lease_clock';

CREATE FUNCTION idgen_private.lease_clock(expires_at timestamptz) RETURNS timestamptz
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN idgen_private.check_lease_clock(expires_at);
EXCEPTION WHEN undefined_function THEN
    RETURN clock_timestamp();
END $$;
COMMENT ON FUNCTION idgen_private.lease_clock(timestamptz)
    IS 'refuse a leap of the clock, note a new window''s end, and say by when a lease is over';

CREATE OR REPLACE FUNCTION idgen_private.claim_worker(pool text, ttl interval, horizon timestamptz,
        OUT worker integer, OUT token uuid, OUT not_before timestamptz, OUT expires_at timestamptz)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    clock timestamptz := date_trunc('ms', clock_timestamp());
    -- Released windows may end in the future. Without a limit, each claim could add to that lead.
    latest_start timestamptz := idgen_private.window_end(horizon, ttl) + '1 min';
    used_until timestamptz;
BEGIN
    PERFORM idgen_private.refuse_subscriber();
    SELECT w.worker, greatest(w.expires_at, horizon) INTO worker, used_until
    FROM idgen_private.workers w
    WHERE w.pool = pool AND (w.expires_at IS NULL OR w.expires_at <= clock
        OR w.token_hash IS NULL AND w.expires_at <= latest_start)
    ORDER BY coalesce(w.expires_at, horizon), w.worker
    LIMIT 1 FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RAISE configuration_limit_exceeded
        USING MESSAGE = format('worker pool "%s" has no free number', pool),
            HINT = 'Try again when a lease has ended; idgen_worker_status shows them.';
    END IF;

    token := gen_random_uuid();
    -- No layout has a longer tick than this gap, so no tick has a part in two windows.
    not_before := greatest(clock, used_until + '1 s');
    expires_at := idgen_private.window_end(not_before, ttl);
    UPDATE idgen_private.workers w
    SET token_hash = sha256(uuid_send(token)), not_before = not_before, expires_at = expires_at,
        ttl_ms = 1000 * extract(epoch FROM ttl)
    WHERE w.worker = worker;
    PERFORM idgen_private.lease_clock(expires_at), idgen_private.commit_durably();
END $$;

CREATE OR REPLACE FUNCTION idgen_private.lock_lease(token uuid) RETURNS idgen_private.workers
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease idgen_private.workers;
BEGIN
    PERFORM idgen_private.require('token', token);
    SELECT * INTO lease FROM idgen_private.workers WHERE token_hash = sha256(uuid_send(token))
    FOR UPDATE;
    IF NOT FOUND OR lease.expires_at <= idgen_private.lease_clock(NULL) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'token holds no worker number',
            DETAIL = 'Its lease has expired or been released, or its claim was never committed.',
            HINT = 'Stop using the number, and claim another.';
    END IF;
    RETURN lease;
END $$;

CREATE OR REPLACE FUNCTION @extschema@.idgen_renew_worker(token uuid, ttl interval) RETURNS timestamptz
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease idgen_private.workers := idgen_private.lock_lease(token);
BEGIN
    PERFORM idgen_private.refuse_subscriber();
    -- Never shorter: the holder may have used all that it was given.
    lease.expires_at := greatest(lease.expires_at, idgen_private.window_end(lease.not_before, ttl));
    UPDATE idgen_private.workers
    SET expires_at = lease.expires_at, ttl_ms = greatest(ttl_ms, 1000 * extract(epoch FROM ttl))
    WHERE worker = lease.worker;
    PERFORM idgen_private.lease_clock(lease.expires_at), idgen_private.commit_durably();
    RETURN lease.expires_at;
END $$;

CREATE FUNCTION idgen_private.require_owner() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A subscription may apply its publisher's map under any role.
    IF NOT pg_has_role('pg_database_owner', 'USAGE')
        AND current_setting('session_replication_role') <> 'replica'
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('must be owner of the database to change table %s', TG_TABLE_NAME);
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.require_owner() IS 'refuse a write by any role but the owner';
DO $$
DECLARE
    guarded regclass;
BEGIN
    FOREACH guarded IN ARRAY ARRAY['@extschema@.idgen_nodes', '@extschema@.idgen_shards',
        '@extschema@.idgen_moves', '@extschema@.idgen_migrations', '@extschema@.idgen_counters',
        '@extschema@.idgen_restored_counters', '@extschema@.idgen_restored_horizons',
        '@extschema@.idgen_worker_pools', '@extschema@.idgen_imports', 'idgen_private.handovers',
        'idgen_private.identity', 'idgen_private.workers']
    LOOP
        EXECUTE format($sql$
            CREATE TRIGGER idgen_require_owner BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %1$s
                FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.require_owner();
            ALTER TABLE %1$s ENABLE ALWAYS TRIGGER idgen_require_owner;
            COMMENT ON TRIGGER idgen_require_owner ON %1$s
                IS 'refuses any role but the database''s owner, whatever was granted'$sql$, guarded);
    END LOOP;
END $$;
DO $$
BEGIN
    PERFORM idgen_private.revoke_all('SCHEMA idgen_private', nspacl)
    FROM pg_namespace WHERE nspname = 'idgen_private';
    GRANT USAGE ON SCHEMA idgen_private TO PUBLIC;

    PERFORM idgen_private.revoke_all('TABLE ' || oid::regclass, relacl)
    FROM pg_class WHERE relnamespace = 'idgen_private'::regnamespace
        AND (relname IN ('horizon', 'origin', 'window_floor', 'identity', 'workers', 'handovers')
            OR relkind = 'S' AND relname ^@ 'counter_');
    GRANT SELECT ON idgen_private.horizon, idgen_private.identity, idgen_private.workers,
        idgen_private.handovers TO PUBLIC;

    PERFORM idgen_private.revoke_all('FUNCTION ' || oid::regprocedure,
        coalesce(proacl, acldefault('f', proowner)))
    FROM pg_proc WHERE pronamespace = 'idgen_private'::regnamespace
        AND proname IN ('create_storage', 'drop_storage', 'claim_worker', 'check_lease_clock',
            'inherit', 'take_over');
END $$;

CREATE OR REPLACE FUNCTION idgen_private.leave_families(tbl regclass)
    RETURNS TABLE (head regclass, col name, tables regclass[], defaults oid[], layouts text[],
        obstacle text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE calls AS (
        SELECT e.oid AS def, adrelid AS rel, attname AS col, CASE pronargs
            WHEN (proname = 'next_shard_id')::integer THEN 'default'  -- no argument but the shard
            ELSE call.layout END AS layout
        FROM pg_attrdef e JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        JOIN pg_depend d ON (d.classid, d.objid) = (e.tableoid, e.oid)
        JOIN pg_proc p ON (p.tableoid, p.oid) = (d.refclassid, d.refobjid),
        idgen_private.generator_calls(pg_get_expr(adbin, adrelid)) call
        WHERE (p.tableoid, p.oid) IN (SELECT * FROM idgen_private.own_objects())
            AND proname IN ('next_shard_id', 'next_node_id') AND generator = proname AND is_whole
    ), above (rel, col, ancestor, height) AS (
        SELECT rel, col, rel, 0 FROM calls
        UNION
        SELECT rel, col, inhparent, height + 1 FROM above JOIN pg_inherits ON inhrelid = ancestor
        JOIN pg_attribute ON (attrelid, attname) = (inhparent, col)
    ), below (head, col, rel) AS (
        (SELECT DISTINCT ON (rel, col) ancestor, col, ancestor FROM above
         ORDER BY rel, col, height DESC, ancestor)
        UNION
        SELECT head, col, inhrelid FROM below JOIN pg_inherits ON inhparent = rel
    ), members AS (
        SELECT head::regclass, col, rel::regclass, def, layout, CASE
            WHEN relkind NOT IN ('r', 'p') OR relpersistence = 't'
                THEN format('%s is not an ordinary table.', rel::regclass)
            WHEN NOT pg_has_role(relowner, 'USAGE')
                THEN format('%s belongs to role %s.', rel::regclass, relowner::regrole)
            WHEN NOT has_schema_privilege(relnamespace, 'USAGE')
                THEN format('You may not use schema %s.', relnamespace::regnamespace)
            WHEN rel = head AND NOT (has_schema_privilege(relnamespace, 'CREATE')
                    AND (has_schema_privilege(relowner, relnamespace, 'CREATE')
                        OR current_setting('is_superuser')::boolean))
                THEN format('Role %s cannot create a sequence in schema %s.', relowner::regrole,
                    relnamespace::regnamespace)
            WHEN rel = head AND row_security_active(rel)
                THEN 'Row security could hide its greatest id.'
            WHEN typoutput <> 'int8out'::regproc THEN 'It is not a bigint.'
            WHEN def IS NOT NULL AND layout IS NULL THEN 'Its layout is not a constant.'
            WHEN count(*) OVER (PARTITION BY rel, col) > 1
                THEN format('%s inherits it from unrelated tables.', rel::regclass)
            WHEN EXISTS (SELECT FROM @extschema@.idgen_shards)
                THEN 'This database has a shard map, and a sequence''s numbers name no shard.'
            WHEN rel IN (SELECT srrelid FROM pg_subscription_rel)
                    OR rel IN (SELECT t.rel FROM idgen_private.citus_tables() t)
                THEN 'Other servers add rows too, and their ids could meet the sequence''s.'
            WHEN decoder IS NOT NULL THEN format('It is decoded by %s.', decoder)
            END AS obstacle
        FROM below LEFT JOIN calls USING (rel, col) JOIN pg_class c ON c.oid = rel
        JOIN pg_attribute ON (attrelid, attname) = (rel, col) JOIN pg_type y ON y.oid = atttypid
        LEFT JOIN idgen_private.decoded_columns(ARRAY(SELECT def FROM calls))
            USING (attrelid, attnum)
    )
    SELECT head, col,
        array_agg(rel ORDER BY rel <> head, rel::text COLLATE "C") FILTER (WHERE def IS NOT NULL),
        array_remove(array_agg(def), NULL), array_remove(array_agg(DISTINCT layout), NULL),
        min(obstacle COLLATE "C")
    FROM members GROUP BY head, col HAVING tbl = 0 OR bool_or(rel = tbl)
    ORDER BY head::text COLLATE "C", col
$$;

-- END DRAFT

-- 1.1.0 recorded a move's --keep as an empty schema, and an import in the comment of another.
DO $$
DECLARE
    marker record;
BEGIN
    FOR marker IN
        SELECT nspname, shard FROM @extschema@.idgen_moves JOIN pg_namespace
            ON substring(nspname FROM '^shard_([0-9]{4,5})_keep$')::integer = shard
    LOOP
        INSERT INTO idgen_private.handovers (shard, keeps_old_copy) VALUES (marker.shard, true);
        EXECUTE format('DROP SCHEMA %I', marker.nspname);
    END LOOP;

    INSERT INTO @extschema@.idgen_imports
    SELECT word[1], word[2], array_to_string(word[3:], ' ')
    FROM string_to_array(obj_description(to_regnamespace('idgen_import'), 'pg_namespace'), ' ') word
    WHERE cardinality(word) > 2;
    IF FOUND THEN
        DROP SCHEMA idgen_import;
    END IF;
END
$$;
