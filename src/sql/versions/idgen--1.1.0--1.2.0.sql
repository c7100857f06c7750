\echo Use "ALTER EXTENSION idgen UPDATE" to load this file. \quit

-- As in the install script, the extension's schema may be hostile, and stays off the path.
SET LOCAL search_path = pg_catalog, pg_temp;

-- 1.1.0 converted online by adding twin columns. A conversion that it left before its swap is undone,
-- and one that it left after is finished, by its own functions. Their statements involve users'
-- code, so they run as the role that began the conversion or owns the tables, and not as the
-- superuser that runs this script. Roles that may act for others come last.
DO $$
DECLARE
    role regrole;
    query text;
BEGIN
    FOR role, query IN
        SELECT * FROM (
            SELECT proowner, 'SELECT idgen_private.online_abort()'
            FROM idgen_private.online_unfinished() JOIN pg_proc p ON p.oid = function
            UNION
            SELECT relowner, 'SELECT statements FROM idgen_private.online_pending(NULL)'
            FROM pg_description
            LEFT JOIN pg_constraint k ON (k.tableoid, k.oid) = (classoid, objoid)
            JOIN pg_class c ON c.oid = coalesce(conrelid, objoid)
            WHERE starts_with(description, idgen_private.pending_prefix())
        ) unfinished (role, query)
        ORDER BY 2, (SELECT count(*) FROM pg_roles r WHERE pg_has_role(unfinished.role, r.oid, 'USAGE'))
    LOOP
        EXECUTE format('CREATE FUNCTION idgen_private.settle() RETURNS void LANGUAGE plpgsql '
            'SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %L; '
            'ALTER FUNCTION idgen_private.settle OWNER TO %s',
            format('DECLARE statement text; BEGIN FOREACH statement IN ARRAY ARRAY(%s) '
                'LOOP EXECUTE statement; END LOOP; END', query), role);
        PERFORM idgen_private.settle();
        ALTER EXTENSION idgen DROP FUNCTION idgen_private.settle;
        DROP FUNCTION idgen_private.settle;
        SET LOCAL search_path = pg_catalog, pg_temp;
    END LOOP;
END $$;

-- By hand: CREATE TABLE idgen_private.workers
ALTER TABLE idgen_private.workers ADD ttl_ms integer, ADD held_until timestamptz;

-- Anyone may read this table, and the rows that restores left in it show how far counters had got.
DO $$
BEGIN
    IF EXISTS (SELECT FROM @extschema@.idgen_restored_counters) THEN
        TRUNCATE @extschema@.idgen_restored_counters;
    END IF;
END $$;

-- The draft gives these dumps new filters, and the views of counters and workers new queries.
-- By hand: SELECT pool, worker, token_hash IS NOT NULL AND expires_at > clock_timestamp() AS held, not_before, expires_at FROM idgen_private.workers
-- By hand: SELECT pg_extension_config_dump('@extschema@.idgen_restored_horizons', 'WHERE false UNION ALL SELECT pg_catalog.to_timestamp(last_value / 1000.0) FROM idgen_private.horizon')
-- By hand: SELECT pg_extension_config_dump('@extschema@.idgen_restored_counters', 'WHERE false UNION ALL SELECT * FROM idgen_private.counters()')
-- By hand: SELECT *, (9223372036854775807 - start) / stride + 1 - CASE WHEN reserved_to >= start THEN (reserved_to - start) / stride + 1 ELSE 0 END AS tickets_left FROM idgen_private.counters()

-- "make update-script" writes what stands between the next two marks.
-- BEGIN DRAFT

DROP FUNCTION idgen_private.adopt_partitions(parent regclass, donor regclass),
    idgen_private.convert_dependents(linked idgen_private.linked_column[]),
    idgen_private.define_grants(rel regclass, col name, acl aclitem[]),
    idgen_private.define_column(rel regclass, num smallint),
    idgen_private.define_index(index regclass, name text),
    idgen_private.define_view(view regclass),
    idgen_private.convert_column_obstacles(linked idgen_private.linked_column[]),
    idgen_private.convert_dependent_obstacles(linked idgen_private.linked_column[]),
    idgen_private.convert_row_obstacles(linked idgen_private.linked_column[], updates_rows boolean),
    idgen_private.convert_warn(linked idgen_private.linked_column[]),
    idgen_private.convert_relations(linked idgen_private.linked_column[]),
    idgen_private.try_to_lock(relations regclass[], patience_ms integer, command text),
    idgen_private.convert_before(linked idgen_private.linked_column[]),
    idgen_private.convert_after(linked idgen_private.linked_column[], shard integer, layout @extschema@.id_layout),
    idgen_private.convert_refills(linked idgen_private.linked_column[]),
    idgen_private.convert_obstacles(linked idgen_private.linked_column[], shard integer, layout @extschema@.id_layout),
    idgen_private.rewrite_statements(linked idgen_private.linked_column[], shard integer, layout @extschema@.id_layout),
    idgen_private.twin_name(name name, identity text),
    idgen_private.is_twin(name name),
    idgen_private.online_columns(linked idgen_private.linked_column[]),
    idgen_private.online_indexes(linked idgen_private.linked_column[]),
    idgen_private.online_unfinished(),
    idgen_private.outside_backfill(owner name),
    idgen_private.skip_in_backfill(trigger oid, wanted boolean),
    idgen_private.online_prepare(linked idgen_private.linked_column[]),
    idgen_private.online_builds(linked idgen_private.linked_column[]),
    idgen_private.online_fills(linked idgen_private.linked_column[]),
    idgen_private.online_release(),
    idgen_private.online_abort(),
    idgen_private.pending_prefix(),
    idgen_private.mark_pending(class regclass, object oid, notes jsonb),
    idgen_private.online_foreign_keys(linked idgen_private.linked_column[]),
    idgen_private.define_unvalidated(target oid),
    idgen_private.swap_columns(linked idgen_private.linked_column[]),
    idgen_private.swap_indexes(linked idgen_private.linked_column[]),
    idgen_private.online_swap(linked idgen_private.linked_column[], shard integer, layout @extschema@.id_layout),
    idgen_private.online_pending(linked idgen_private.linked_column[]),
    idgen_private.online_obstacles(linked idgen_private.linked_column[]),
    idgen_private.online_hazards(linked idgen_private.linked_column[]),
    idgen_private.leave_sequence_name(head regclass, col name, taken text[]),
    idgen_private.leave_remaining(defaults oid[]);

CREATE FUNCTION idgen_private.without_comments(source text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN regexp_replace(source COLLATE "C",
        $$('[^']*'|"[^"]*")|--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/$$, '\1', 'g');
COMMENT ON FUNCTION idgen_private.without_comments(text) IS 'SQL text, less its comments';

CREATE FUNCTION idgen_private.generator_calls(source text)
    RETURNS TABLE (generator text, shard integer, layout text, counter text, is_whole boolean)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1
    BEGIN ATOMIC
        SELECT name, number[1]::integer,
            CASE WHEN number[2] = ')' AND arguments !~* '^\(\s*layout\M'
                    OR name = 'next_node_id' AND arguments ~ '^\(\s*\)' THEN 'default'
                ELSE coalesce(substring(arguments FROM $$^\([^()']*\(?$$ || layout_constant),
                    substring(arguments FROM layout_constant || '\)$')) END,
            CASE WHEN name ^@ 'next_ticket' THEN replace(substring(arguments
                FROM $$^\(\s*(?:name\s*(?:=>|:=)\s*)?'((?:[^']|'')*)'(?:::text)?\s*[,)]$$), $$''$$, $$'$$)
                END,
            place = 2 AND pieces[1] ~ '^ (((?:"[^"]*")+|\w+)\.)?$'
        FROM regexp_split_to_array(' ' || idgen_private.without_comments(source) COLLATE "C",
                '\m(?=next_(?:shard_ids?|node_id|ticket|ticket_batch)"?\s*\()', 'i') pieces,
            -- The SQL edition's is printed as ('js53'::text)::id_layout.
            (VALUES ($$'([^']*)'(?:::text\))?::\s*(?:(?:(?:"[^"]*")+|\w+)\.)?id_layout$$))
                pattern (layout_constant),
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
GRANT EXECUTE ON FUNCTION @extschema@.idgen_reset_horizon(timestamptz) TO pg_database_owner;

CREATE SEQUENCE idgen_private.origin AS bigint MINVALUE 0;
COMMENT ON SEQUENCE idgen_private.origin IS 'a mark of the cluster that this database belongs to';

CREATE UNLOGGED TABLE idgen_private.canary () USING heap;
COMMENT ON TABLE idgen_private.canary
    IS 'emptied by a crash or a promotion; a row tells pg_upgrade''s new cluster that no skip is due';
GRANT SELECT ON idgen_private.canary TO PUBLIC;

CREATE SEQUENCE idgen_private.settled AS bigint MINVALUE 0;
COMMENT ON SEQUENCE idgen_private.settled
    IS 'a place in the WAL by which everything had skipped ahead after the last promotion';

CREATE FUNCTION idgen_private.own_origin() RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (SELECT (xmin::text::bigint & 2147483647) << 32 | (system_identifier & 4294967295)
        FROM pg_sequence, pg_control_system() WHERE seqrelid = 'idgen_private.origin'::regclass);
COMMENT ON FUNCTION idgen_private.own_origin() IS 'the mark that this cluster would write';

CREATE FUNCTION idgen_private.is_subscriber_copy() RETURNS boolean
    LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mark constant bigint := last_value FROM idgen_private.origin;
    own constant bigint := idgen_private.own_origin();
BEGIN
    IF mark = 0 OR mark >> 32 = own >> 32 THEN
        RETURN mark <> own;
    ELSIF NOT pg_is_in_recovery() THEN
        IF EXISTS (SELECT FROM idgen_private.canary) THEN
            RETURN false;
        END IF;
    END IF;
    RETURN EXISTS (SELECT FROM pg_subscription_rel JOIN pg_class c ON c.oid = srrelid
            WHERE relname = 'idgen_counters')
        AND NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = 'idgen_private.origin'::regclass);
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

CREATE VIEW idgen_private.leave_to_truncate AS
    SELECT set_config('idgen_router.may_truncate', 'on', true) AS leave;
COMMENT ON VIEW idgen_private.leave_to_truncate IS 'lets a router that reads it truncate shards'' tables';
GRANT SELECT ON idgen_private.leave_to_truncate TO PUBLIC;

CREATE FUNCTION idgen_private.guard_truncate() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_query() ~ '^TRUNCATE .* IDENTITY (RESTRICT|CASCADE)$'
        AND current_setting('idgen_router.may_truncate', true) IS DISTINCT FROM 'on'
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('table %I.%I cannot be truncated through a foreign table',
                TG_TABLE_SCHEMA, TG_TABLE_NAME),
            DETAIL = 'The statement might come from a copy of a router''s node.',
            HINT = 'Truncate the router''s table, or run the statement on the shard''s node.',
            SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME;
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.guard_truncate()
    IS 'trigger that keeps a copy of a router from emptying the original shard';

CREATE FUNCTION idgen_private.guards_in(schema text) RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(jsonb_object_agg(pg_get_triggerdef(t.oid), relname), '{}')
    FROM pg_depend JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
        JOIN pg_trigger t ON tgrelid = c.oid
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace(schema)
        AND tgname ^@ 'idgen_guard_'
$$;
COMMENT ON FUNCTION idgen_private.guards_in(text) IS 'each guard''s definition, and its table''s name';

CREATE OR REPLACE FUNCTION idgen_private.restore_guards(schema text, guards jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    definition text;
BEGIN
    FOR definition IN
        SELECT key FROM jsonb_each_text(guards) JOIN pg_class c ON relname = value::name
        WHERE relnamespace = to_regnamespace(schema) AND relkind IN ('r', 'p')
            AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname ^@ 'idgen_guard_')
    LOOP
        EXECUTE definition;
    END LOOP;
END $$;

CREATE VIEW idgen_private.instance AS
    SELECT pg_postmaster_start_time() AS started_at;
COMMENT ON VIEW idgen_private.instance IS 'which running server this is, for a router that asks';

CREATE SEQUENCE idgen_private.verified_start MINVALUE 0 START 0;
COMMENT ON SEQUENCE idgen_private.verified_start
    IS 'when the server started that last found itself at its node''s address, in microseconds';
GRANT SELECT ON idgen_private.instance TO PUBLIC;
GRANT SELECT, UPDATE ON SEQUENCE idgen_private.verified_start TO PUBLIC;

CREATE FUNCTION idgen_private.require_original() RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    started constant bigint := extract(epoch FROM pg_postmaster_start_time()) * 1000000;
    is_here boolean;
    way text;
    detail text;
    trouble text;
BEGIN
    IF NOT EXISTS (SELECT FROM idgen_private.identity JOIN pg_database d ON d.oid = database
                   WHERE datname = current_database())
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a router cannot be used in a database that is not a node',
            DETAIL = 'In a copy of a node, the router leads to the original shards.',
            HINT = 'Run "idgenctl detach" on copies of all the nodes. '
                'If this database replaces a lost node, run "idgenctl add-node".';
    END IF;
    IF pg_is_in_recovery() OR pg_sequence_last_value('idgen_private.verified_start') = started
        OR current_setting('idgen_router.is_original', true) = 'on'
    THEN
        RETURN true;
    END IF;

    -- A role that uses the router only through views has no mapping, and borrows the owner's.
    FOREACH way IN ARRAY '{own_node, own_node_as_owner}'::text[] LOOP
        BEGIN
            EXECUTE format('SELECT started_at = pg_postmaster_start_time() FROM idgen_router.%I', way)
                INTO is_here;
            EXIT;
        EXCEPTION WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
            trouble := coalesce(trouble, concat(SQLERRM, ': ' || nullif(detail, '')));
        END;
    END LOOP;
    IF is_here IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a router cannot tell whether it is in a copy of its node', DETAIL = coalesce(trouble, ''),
            HINT = 'If the node has failed over to a new address, run "idgenctl add-node". '
                'Otherwise give this role a user mapping that works for the router''s own node too.';
    ELSIF NOT is_here THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'a router cannot be used in a copy of a node',
            DETAIL = 'Another server is running at this node''s address.',
            HINT = 'Run "idgenctl detach" on copies of all the nodes. '
                'If the node has failed over, run "idgenctl add-node".';
    ELSIF NOT current_setting('transaction_read_only')::boolean THEN
        PERFORM setval('idgen_private.verified_start', started);
    ELSE
        PERFORM set_config('idgen_router.is_original', 'on', false);
    END IF;
    RETURN true;
END $$;
COMMENT ON FUNCTION idgen_private.require_original() IS 'refuse to use a router in a copy of a node';

CREATE FUNCTION idgen_private.require_shards(wanted text, resolved name[]) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    absent text;
BEGIN
    SELECT found_name[1] INTO absent
    FROM regexp_matches(lower(wanted), '(?:^|,)\s*"?(shard_[0-9]{4,5})"?\s*(?=,|$)', 'g') found_name
    WHERE found_name[1] <> ALL (resolved);
    IF FOUND THEN
        RAISE invalid_schema_name USING
            MESSAGE = format('search_path names %s, which is not available on this node', absent),
            DETAIL = 'The statement would have used a router, and so all shards.',
            HINT = 'Look the shard''s node up again and retry the transaction.';
    END IF;
    RETURN true;
END $$;
COMMENT ON FUNCTION idgen_private.require_shards(text, name[])
    IS 'refuse to use a router in place of a shard that is not here';

CREATE FUNCTION idgen_private.admit_to_router() RETURNS boolean LANGUAGE sql IMMUTABLE
    RETURN idgen_private.require_original() AND (strpos(lower(current_setting('search_path')), 'shard_') = 0
        OR idgen_private.require_shards(current_setting('search_path'), current_schemas(false)));
COMMENT ON FUNCTION idgen_private.admit_to_router() IS 'fails if a router must not be used here';

CREATE FUNCTION idgen_private.before_router_write() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    confined_to constant text := current_setting('idgenctl.confined_to', true);
    leave regclass;
BEGIN
    -- The check before the commit would come too late, since postgres_fdw commits first.
    IF confined_to <> '' THEN
        PERFORM idgen_private.refuse_change('write to', format('"%s"', TG_RELID::regclass), confined_to);
    ELSIF TG_OP = 'TRUNCATE' THEN  -- see guard_truncate()
        FOR leave IN SELECT ftrelid FROM pg_foreign_table
            WHERE ftoptions = '{schema_name=idgen_private,table_name=leave_to_truncate}'
                AND ftserver IN (SELECT ftserver FROM pg_foreign_table
                                 JOIN pg_inherits ON inhrelid = ftrelid WHERE inhparent = TG_RELID)
        LOOP
            EXECUTE format('TABLE %s', leave);
        END LOOP;
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.before_router_write()
    IS 'trigger that runs once admit_to_router() has let a write through';

CREATE FUNCTION idgen_private.has_admission(tbl oid) RETURNS boolean LANGUAGE sql STABLE
    RETURN EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname, tgenabled) = (tbl, 'idgen_admit', 'A'))
        AND EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = tbl AND stxname ^@ 'admit_');
COMMENT ON FUNCTION idgen_private.has_admission(oid) IS 'whether add_admission() is in force for a table';

CREATE PROCEDURE idgen_private.add_admission(tbl regclass)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE (SELECT format('
        CREATE OR REPLACE TRIGGER idgen_admit BEFORE INSERT OR UPDATE OR DELETE %2$s ON %1$s
            FOR EACH STATEMENT WHEN (idgen_private.admit_to_router())
            EXECUTE FUNCTION idgen_private.before_router_write();
        ALTER TABLE ONLY %1$s ENABLE ALWAYS TRIGGER idgen_admit;'
        || CASE WHEN EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = tbl AND stxname ^@ 'admit_')
           THEN '' ELSE '
        CREATE STATISTICS idgen_router.admit_%3$s ON (idgen_private.admit_to_router()) FROM %1$s;
        ALTER STATISTICS idgen_router.admit_%3$s OWNER TO %4$s' END,
        tbl, CASE relkind WHEN 'p' THEN 'OR TRUNCATE' END, replace(gen_random_uuid()::text, '-', ''),
        relowner::regrole)
    FROM pg_class WHERE oid = tbl);
END $$;
COMMENT ON PROCEDURE idgen_private.add_admission(regclass)
    IS 'makes every statement on a router''s table or partition call admit_to_router()';

CREATE FUNCTION idgen_private.close_or_open_servers() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    service constant text := 'this copy needs idgenctl detach';
    is_node constant boolean := EXISTS (
        SELECT FROM idgen_private.identity JOIN pg_database d ON d.oid = database
        WHERE datname = current_database());
    command text;
BEGIN
    FOR command IN
        SELECT format('ALTER SERVER %I OPTIONS (%s service %s)', srvname,
            CASE WHEN is_node THEN 'DROP' WHEN present IS NULL THEN 'ADD' ELSE 'SET' END,
            CASE WHEN NOT is_node THEN quote_literal(service) END)
        FROM pg_foreign_server s
            LEFT JOIN pg_options_to_table(srvoptions) o (name, present) ON name = 'service'
        WHERE CASE WHEN is_node THEN present = service
            ELSE srvname ^@ 'idgen_' AND EXISTS (
                SELECT FROM pg_foreign_table JOIN pg_class c ON c.oid = ftrelid
                WHERE ftserver = s.oid AND relnamespace = to_regnamespace('idgen_router')) END
    LOOP
        EXECUTE command;
    END LOOP;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.close_or_open_servers()
    IS 'trigger that lets routers connect only from a database that is a node';

CREATE TRIGGER idgen_close_servers AFTER INSERT ON @extschema@.idgen_nodes
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.close_or_open_servers();
COMMENT ON TRIGGER idgen_close_servers ON @extschema@.idgen_nodes
    IS 'keeps the routers of a restored dump from the original shards';
ALTER TABLE @extschema@.idgen_nodes ENABLE ALWAYS TRIGGER idgen_close_servers;

CREATE TRIGGER idgen_open_servers AFTER INSERT ON idgen_private.identity
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.close_or_open_servers();
COMMENT ON TRIGGER idgen_open_servers ON idgen_private.identity
    IS 'lets the routers of a restored dump connect once it is a node';
ALTER TABLE idgen_private.identity ENABLE ALWAYS TRIGGER idgen_open_servers;

CREATE FUNCTION idgen_private.no_default(col text) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE feature_not_supported USING
        MESSAGE = format('a router cannot compute the default of column "%s"', col),
        HINT = 'Give the column a value, or insert into the router whose name ends in _in.',
        COLUMN = col;
END $$;
COMMENT ON FUNCTION idgen_private.no_default(text)
    IS 'a router''s default for a column that only the shard can fill in';

CREATE FUNCTION idgen_private.check_constraints() RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SET CONSTRAINTS ALL IMMEDIATE;
    RETURN pg_current_xact_id_if_assigned() IS NOT NULL;
END $$;
COMMENT ON FUNCTION idgen_private.check_constraints()
    IS 'checks deferred constraints now, and tells whether the transaction has written';

CREATE VIEW idgen_private.checked_constraints AS
    SELECT idgen_private.check_constraints() AS has_written;
COMMENT ON VIEW idgen_private.checked_constraints IS 'check_constraints(), for a router to read';

CREATE UNLOGGED TABLE idgen_private.router_commits ();
COMMENT ON TABLE idgen_private.router_commits IS 'always empty; an insert queues its trigger';
GRANT SELECT ON idgen_private.checked_constraints TO PUBLIC;
GRANT SELECT, INSERT, DELETE ON idgen_private.router_commits TO PUBLIC;

CREATE FUNCTION idgen_private.note_router_write() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    place tid;
BEGIN
    IF current_setting('idgen_router.has_written', true) IS DISTINCT FROM 'on' THEN
        PERFORM set_config('idgen_router.has_written', 'on', true);
        INSERT INTO idgen_private.router_commits DEFAULT VALUES RETURNING ctid INTO place;
        DELETE FROM idgen_private.router_commits WHERE ctid = place;
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.note_router_write()
    IS 'trigger that has the nodes check their constraints before this transaction commits';

CREATE FUNCTION idgen_private.check_written_nodes() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    written constant oid[] := ARRAY(
        SELECT DISTINCT (SELECT ftserver FROM pg_foreign_table WHERE ftrelid = relation)
        FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
        EXCEPT SELECT NULL);
    checker regclass;
    server name;
    is_checked boolean;
BEGIN
    -- SET CONSTRAINTS may have fired this trigger early, and a later write must queue it again.
    PERFORM set_config('idgen_router.has_written', 'off', true);
    IF cardinality(written) < 2 THEN
        RETURN NULL;
    END IF;
    FOR checker, server IN
        SELECT ftrelid, srvname FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
        WHERE ftserver = ANY (written)
            AND ftoptions = '{schema_name=idgen_private,table_name=checked_constraints}'
    LOOP
        EXECUTE format('TABLE %s', checker) INTO is_checked;
        -- If this connection wrote nothing, that of a view's or a function's owner may have.
        IF NOT is_checked THEN
            EXECUTE (SELECT format('SELECT count(*) = 1 FROM %s.postgres_fdw_get_connections() '
                                   'WHERE server_name = $1', extnamespace::regnamespace)
                     FROM pg_extension WHERE extname = 'postgres_fdw')
                INTO is_checked USING server;
        END IF;
        IF NOT is_checked THEN
            RAISE feature_not_supported USING
                MESSAGE = format('cannot check deferred constraints on server "%s"', server),
                DETAIL = 'The transaction writes on several nodes, and this session has used '
                    'another role''s user mapping for that server.',
                HINT = 'Write as one role, or on one node in each transaction.';
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.check_written_nodes()
    IS 'trigger that checks the deferred constraints on each node that a router has written to';

CREATE CONSTRAINT TRIGGER idgen_check_nodes AFTER INSERT ON idgen_private.router_commits
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION idgen_private.check_written_nodes();
COMMENT ON TRIGGER idgen_check_nodes ON idgen_private.router_commits
    IS 'runs before postgres_fdw commits on any node';
ALTER TABLE idgen_private.router_commits ENABLE ALWAYS TRIGGER idgen_check_nodes;

CREATE FUNCTION idgen_private.name_of(word text) RETURNS name LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN word ^@ '"' THEN btrim(word, '"') ELSE lower(word COLLATE "C") END;
COMMENT ON FUNCTION idgen_private.name_of(text) IS 'an identifier, unquoted or folded';

CREATE FUNCTION idgen_private.source_of(classid oid, objid oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE classid::regclass::text
        WHEN 'pg_proc' THEN (
            SELECT idgen_private.without_comments(concat(prosrc, pg_get_function_sqlbody(p.oid)))
            FROM pg_proc p JOIN pg_language l ON l.oid = prolang
            WHERE p.oid = objid AND lanname NOT IN ('c', 'internal'))
        WHEN 'pg_trigger' THEN substring(pg_get_triggerdef(objid) FROM ' WHEN (.*) EXECUTE ')
        WHEN 'pg_constraint' THEN (
            SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE oid = objid AND contype = 'c')
        WHEN 'pg_attrdef' THEN (
            SELECT format('%I := %s', attname, pg_get_expr(adbin, adrelid))
            FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
            WHERE d.oid = objid AND attgenerated = '')
        WHEN 'pg_policy' THEN (
            SELECT concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
            FROM pg_policy WHERE oid = objid)
        WHEN 'pg_rewrite' THEN pg_get_ruledef(objid)
    END
$$;
COMMENT ON FUNCTION idgen_private.source_of(oid, oid) IS 'the SQL that an object runs';

CREATE FUNCTION idgen_private.schemas_around(tbl regclass) RETURNS oid[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(oid) FROM pg_namespace
    WHERE oid = (SELECT relnamespace FROM pg_class WHERE oid = tbl)
        OR nspname !~ '^(shard_[0-9]|pg_|idgen_private$|information_schema$)'
$$;
COMMENT ON FUNCTION idgen_private.schemas_around(regclass)
    IS 'the schema of a shard''s table, and those that all shards share';

CREATE FUNCTION idgen_private.reached_from(tbl regclass, schemas oid[])
    RETURNS TABLE (classid oid, objid oid, fixed text[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE reached (class, id, is_written, is_nested, fixed) AS (
        SELECT 'pg_class'::regclass::oid, tbl::oid, true, false, '{}'::text[] COLLATE "C"
        UNION
        SELECT next.class, next.id, next.is_written, r.is_nested OR r.class = 'pg_proc'::regclass,
            ARRAY(SELECT unnest(r.fixed)
                  UNION SELECT lower(split_part(unnest(proconfig), '=', 1)) FROM pg_proc
                  WHERE (tableoid, oid) = (next.class, next.id) ORDER BY 1)
        FROM reached r, LATERAL (
            -- What is attached to a table or a domain. The router computes the table's own
            -- defaults, unless they use a generator or something in the shard's schema.
            SELECT d.classid, d.objid, r.is_written FROM pg_depend d
            WHERE (refclassid, refobjid) = (r.class, r.id) AND deptype IN ('a', 'i')
                AND CASE d.classid::regclass::text
                    WHEN 'pg_policy' THEN (SELECT relrowsecurity FROM pg_class WHERE oid = r.id)
                    WHEN 'pg_rewrite' THEN true
                    WHEN 'pg_trigger' THEN r.is_written AND (
                        SELECT NOT (tgisinternal OR tgenabled = 'D' OR tgname ^@ 'idgen_')
                        FROM pg_trigger WHERE oid = d.objid)
                    WHEN 'pg_constraint' THEN r.is_written AND (
                        SELECT contype <> 'f' AND conname <> 'idgen_embargo'
                        FROM pg_constraint WHERE oid = d.objid)
                    WHEN 'pg_attrdef' THEN r.is_written AND (r.is_nested OR (
                        SELECT source IS NULL OR source ~ 'nextval\(|\mshard_[0-9]+\.'
                            OR EXISTS (SELECT FROM idgen_private.generator_calls(source))
                        FROM idgen_private.source_of(d.classid, d.objid) source))
                    WHEN 'pg_class' THEN r.is_written
                END
            UNION ALL
            SELECT r.class, inhrelid, r.is_written FROM pg_inherits
            WHERE r.class = 'pg_class'::regclass AND inhparent = r.id
            UNION ALL
            -- The tables that foreign keys' actions change.
            SELECT r.class, conrelid, true
            FROM pg_depend d JOIN pg_constraint c ON (c.tableoid, c.oid) = (d.classid, d.objid)
            WHERE (refclassid, refobjid) = (r.class, r.id) AND confrelid = r.id AND r.is_written
                AND (confupdtype IN ('c', 'n', 'd') OR confdeltype IN ('c', 'n', 'd'))
            UNION ALL
            -- What the catalogs know that the object uses.
            SELECT refclassid, refobjid, r.is_written
                AND (refclassid <> 'pg_class'::regclass OR r.class = 'pg_rewrite'::regclass)
            FROM pg_depend d
            WHERE (d.classid, d.objid) = (r.class, r.id) AND deptype = 'n'
                AND (refclassid = ANY ('{pg_proc, pg_type, pg_operator}'::regclass[])
                     OR refclassid = 'pg_class'::regclass AND r.class <> refclassid)
            UNION ALL
            -- The functions and tables that a body names.
            SELECT named.*
            FROM regexp_matches(
                    CASE r.class WHEN 'pg_proc'::regclass
                        THEN idgen_private.source_of(r.class, r.id) END,
                    '(\m(?:into|update|delete\s+from|truncate)\s+(?:only\s+|table\s+)?(?:\S+\.)?)?'
                    '(\w+|"[^"]+")(\s*\()?', 'gi') word,
                idgen_private.name_of(word[2]) name,
                LATERAL (
                    SELECT tableoid, oid, true FROM pg_proc
                    WHERE word[3] IS NOT NULL AND proname = name AND pronamespace = ANY (schemas)
                    UNION ALL
                    SELECT tableoid, oid, word[1] IS NOT NULL FROM pg_class
                    WHERE relname = name AND relnamespace = ANY (schemas)) named
        ) next (class, id, is_written)
        WHERE NOT EXISTS (
            SELECT FROM pg_depend d WHERE (d.classid, d.objid) = (next.class, next.id)
                AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen') OFFSET 0)
    )
    SELECT DISTINCT class, id, fixed FROM reached
$$;
COMMENT ON FUNCTION idgen_private.reached_from(regclass, oid[])
    IS 'the objects that a statement on a table can run or touch';

CREATE FUNCTION idgen_private.uses_time_zone(source text, zoned name[], zoneless name[], texts name[])
    RETURNS boolean LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT words && '{current_date, current_time, localtime, localtimestamp, timeofday}'
        OR words && '{make_timestamptz}' OR code ~* '\mage\s*\([^,)]*\)'
        OR zoned <> '{}' AND code ~* 'jsonb?\w*\s*\((new|old)\)'
        OR words && moments AND (
            words && (zoneless || '{date, time, timestamp, age, date_trunc, date_part, extract,
                                   to_char, concat, concat_ws, format}')
            OR code ~* '\|\||::\s*(text|varchar|character)|\minterval\M[^;]*(day|week|mon|year)'
                '|(day|week|mon|year)s?''::interval')
        OR EXISTS (
            SELECT FROM regexp_matches(code, '(\w+|"[^"]+")\s*:?=\s*(?:\w+\.)?(\w+|"[^"]+")', 'g') m
            WHERE idgen_private.name_of(m[1]) = ANY (texts)
                AND idgen_private.name_of(m[2]) = ANY (moments))
    FROM regexp_replace(source, '\mtimestamp(\(\d\))? with time zone', 'timestamptz', 'gi') spelt,
        -- This leaves out the casts of literals, and the moments that are used in a safe way.
        regexp_replace(spelt, '(''[^'']*'')::(text|character varying)'
            '|("[^"]+"|\w+)(\(\))?\s+at time zone|\mtimezone\([^,]*,\s*[\w.]+'
            '|\mextract\(\s*epoch', '\1', 'gi') code,
        array_cat(zoned, '{now, current_timestamp, clock_timestamp, statement_timestamp,
                           transaction_timestamp, to_timestamp, timestamptz, id_time}') moments,
        LATERAL (SELECT ARRAY(SELECT idgen_private.name_of(word[1])
                              FROM regexp_matches(code, '(\w+|"[^"]+")', 'g') word)) w (words)
$$;
COMMENT ON FUNCTION idgen_private.uses_time_zone(text, name[], name[], name[])
    IS 'whether the result of some SQL seems to depend on the session''s time zone';

CREATE FUNCTION idgen_private.router_hazards(tbl regclass, collations text)
    RETURNS TABLE (kind text, problem text, cure text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH scope AS MATERIALIZED (
        SELECT relnamespace::regnamespace::text || '.' AS prefix,
            idgen_private.schemas_around(tbl) AS schemas
        FROM pg_class WHERE oid = tbl
    ), reached AS MATERIALIZED (
        SELECT r.*, idgen_private.source_of(classid, objid) AS source,
            pg_describe_object(classid, objid, 0) AS description
        FROM scope, idgen_private.reached_from(tbl, schemas) r
    ), columns AS MATERIALIZED (
        SELECT coalesce(array_agg(attname) FILTER (WHERE base = 'timestamptz'::regtype), '{}') AS zoned,
            -- An INSERT need not name its columns, so another table's name stands for them.
            coalesce(array_agg(attname) FILTER (WHERE is_zoneless), '{}')
                || array_agg(relname) FILTER (WHERE is_zoneless AND attrelid <> tbl) AS zoneless,
            array_agg(attname) FILTER (WHERE base = ANY ('{text, varchar}'::regtype[])) AS texts,
            array_agg(attname) FILTER (WHERE EXISTS (
                SELECT FROM pg_operator WHERE (oprname, oprleft, oprright) = ('=', base, base)
                    AND oprnamespace <> 'pg_catalog'::regnamespace)) AS with_own_operators
        FROM reached, LATERAL (
            SELECT attrelid, attname, relname, coalesce(nullif(typbasetype, 0), t.oid) AS base
            FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
            WHERE (c.tableoid, c.oid) = (classid, objid) AND attnum > 0 OFFSET 0) a,
            LATERAL (SELECT base = ANY ('{date, time, timetz, timestamp}'::regtype[])) z (is_zoneless)
    ), unqualified AS (
        SELECT classid, objid, description, string_agg(DISTINCT quote_ident(name), ', ') AS names
        FROM scope, columns, reached,
            (VALUES ('relation', '(?:\m(?:from|join|into|update|truncate)(?:\s+only)?\s+|::'
                                 '|(?:val|regclass)\('')@(?![.\w])'),
                    ('relation', '(?<![.\w])@(?:%(?:row)?type|''::regclass)'),
                    ('function', '(?<![.\w])@\s*\('),
                    ('word', '@')) place (sort, pattern),
            regexp_matches(source, replace(pattern, '@', '(\w+|"[^"]+")'), 'gi') word,
            idgen_private.name_of(word[1]) name
        WHERE classid = 'pg_proc'::regclass AND 'search_path' <> ALL (fixed)
            AND (SELECT prosrc <> '' FROM pg_proc WHERE oid = objid)
            AND CASE sort
                WHEN 'word' THEN name = ANY (with_own_operators) OR name ^@ 'current_schema'
                ELSE (SELECT bool_and(space <> 'pg_catalog'::regnamespace) FROM (
                    SELECT pronamespace FROM pg_proc WHERE proname = name AND sort = 'function'
                    UNION ALL
                    SELECT relnamespace FROM pg_class WHERE relname = name AND sort = 'relation'
                    UNION ALL
                    SELECT typnamespace FROM pg_type WHERE typname = name AND sort = 'relation'
                    ) s (space) WHERE space = ANY (schemas || 'pg_catalog'::regnamespace::oid))
                END
        GROUP BY classid, objid, description
    ), unfixed (kind, classid, objid, problem, clause) AS (
        SELECT 'router-search-path', classid, objid,
            format('%s needs the search_path for %s', description, names), 'search_path'
        FROM unqualified
        UNION
        SELECT 'router-setting', classid, objid, description || ' depends on the time zone',
            'TimeZone'
        FROM reached, columns
        WHERE 'timezone' <> ALL (fixed) AND idgen_private.uses_time_zone(source, zoned,
            -- A view names all its columns, without comparing them.
            CASE WHEN classid <> 'pg_rewrite'::regclass THEN zoneless END, texts)
        UNION
        -- A setting is no hazard if this code sets it too, or if no session can change it.
        SELECT 'router-setting', classid, objid,
            format('%s reads %s', description, coalesce('the setting ' || wanted, 'a setting')),
            CASE WHEN wanted IN ('timezone', 'search_path') THEN wanted END
        FROM reached,
            regexp_matches(source, '\mcurrent_setting\s*\(\s*(?:''([\w.]+)''(?:::text)?\s*[,)])?',
                'gi') m,
            lower(m[1]) wanted
        WHERE (wanted = ANY (fixed)) IS NOT TRUE
            AND NOT EXISTS (SELECT FROM reached
                            WHERE source ~* ('\mset_config\s*\(\s*''' || wanted || ''''))
            AND NOT EXISTS (SELECT FROM pg_settings
                            WHERE lower(name) = wanted AND context NOT IN ('user', 'superuser'))
    )
    SELECT kind, problem, CASE
        WHEN clause IS NULL THEN 'The client''s settings do not reach the shard. Pass the value in '
            'a column, or put a policy on the router''s tables instead.'
        WHEN classid <> 'pg_proc'::regclass THEN 'Name the zone with AT TIME ZONE, '
            'or have this run within a function that has SET TimeZone.'
        ELSE format('Run this with "idgenctl migrate%s": ALTER FUNCTION %s SET %s FROM CURRENT;',
            CASE WHEN NOT objid::regprocedure::text ^@ prefix THEN ' --per-node' END,
            replace(objid::regprocedure::text, prefix, ''), clause)
        END
    FROM unfixed, scope
    UNION ALL
    SELECT 'router-collation',
        format('%s, and that decides how text compares in %s', collations,
            string_agg(quote_ident(attname), ', ' ORDER BY attnum)),
        'Give each text column a COLLATE clause, or give all nodes the same locale.'
    FROM pg_attribute
    WHERE collations <> '' AND attrelid = tbl AND attnum > 0 AND NOT attisdropped
        AND (attcollation = 'default'::regcollation OR atttypid = ANY ('{json, jsonb}'::regtype[]))
    HAVING count(*) > 0
    UNION ALL
    -- The guards on keys need transition tables, which these cannot have.
    (WITH RECURSIVE family (member) AS (
        SELECT tbl::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member)
     SELECT 'unguarded-table',
         format('%s is not an ordinary table, so an UPDATE could give a row the key of another shard',
             member::regclass),
         'Use the shards directly for this table.'
     FROM family WHERE (SELECT relkind NOT IN ('r', 'p') FROM pg_class WHERE oid = member))
    ORDER BY 1, 2
$$;
COMMENT ON FUNCTION idgen_private.router_hazards(regclass, text)
    IS 'what in a shard''s table would give another result behind a router';

CREATE FUNCTION idgen_private.hashed_name(stem text, definition text, parts jsonb) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT left(stem, 12) || '_' || left(encode(sha256(convert_to(
        concat(definition, string_agg(part ->> 'definition', '' ORDER BY place)), 'UTF8')), 'hex'), 8)
    FROM jsonb_array_elements(parts) WITH ORDINALITY p (part, place)
$$;
COMMENT ON FUNCTION idgen_private.hashed_name(text, text, jsonb)
    IS 'a name for a substitute that ends in a hash of its definition';

CREATE FUNCTION idgen_private.substitute(kind text, name text, definition text, labels text[])
    RETURNS jsonb LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_build_array(jsonb_build_object(
        'kind', kind, 'name', name::name, 'definition', definition, 'labels', labels))
$$;
COMMENT ON FUNCTION idgen_private.substitute(text, text, text, text[]) IS 'a list of one substitute';

CREATE FUNCTION idgen_private.labels_of(type oid) RETURNS text[] LANGUAGE sql STABLE
    RETURN ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = type ORDER BY enumsortorder);
COMMENT ON FUNCTION idgen_private.labels_of(oid) IS 'an enum''s labels, in order';

CREATE FUNCTION idgen_private.router_collation(original oid, OUT clause text, OUT substitutes jsonb)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ' COLLATE ' || CASE WHEN in_shard THEN format('idgen_router.%I', name)
                               ELSE original::regcollation::text END,
        CASE WHEN in_shard THEN idgen_private.substitute('COLLATION', name, definition, '{}') END
    FROM pg_collation, to_jsonb(pg_collation) c,
        LATERAL (SELECT collnamespace::regnamespace::text ~ '^shard_[0-9]{4,5}$') s (in_shard),
        format('(%s)', concat_ws(', ',
            'provider = ' || CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' END,
            coalesce('locale = ' || quote_literal(coalesce(c ->> 'colllocale', c ->> 'colliculocale')),
                     format('lc_collate = %L, lc_ctype = %L', collcollate, collctype)),
            'rules = ' || quote_literal(c ->> 'collicurules'),
            'deterministic = ' || collisdeterministic)) definition,
        idgen_private.hashed_name(collname, definition, '[]') name
    WHERE oid = original AND collname <> 'default'
$$;
COMMENT ON FUNCTION idgen_private.router_collation(oid) IS 'how a router names a shard''s collation';

CREATE FUNCTION idgen_private.router_type(original oid, modifier integer, collated oid,
        OUT name text, OUT collate_clause text, OUT substitutes jsonb)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
    part record;
    words text[] := '{}';
    definition text;
    stem text;
BEGIN
    SELECT typname, typrelid, typnamespace::regnamespace::text ~ '^shard_[0-9]{4,5}$' AS in_shard,
        CASE WHEN typtype = 'b' AND typcategory = 'A' THEN 'a'
             WHEN typtype = 'r' AND (rngcanonical <> 0 OR NOT opcdefault) THEN 'b'
             ELSE typtype END AS kind,
        coalesce(nullif(typbasetype, 0), rngsubtype, typelem) AS inner_type,
        CASE typtype WHEN 'd' THEN typtypmod WHEN 'b' THEN modifier ELSE -1 END AS inner_modifier,
        coalesce(rngcollation, 0) AS inner_collation
    INTO t
    FROM pg_type LEFT JOIN pg_range ON original IN (rngtypid, rngmultitypid)
        LEFT JOIN pg_opclass o ON o.oid = rngsubopc
    WHERE pg_type.oid = original;
    name := format_type(original, modifier);
    substitutes := '[]';
    IF t.kind = 'd' OR t.in_shard AND t.kind IN ('a', 'r', 'm') THEN
        SELECT * INTO name, collate_clause, substitutes
        FROM idgen_private.router_type(t.inner_type, t.inner_modifier, t.inner_collation);
    END IF;

    IF t.kind = 'd' OR NOT t.in_shard THEN
        NULL;
    ELSIF t.kind = 'a' AND name NOT LIKE '%[]' THEN  -- only a domain lets an array hold arrays
        name := name || '[]';
    ELSIF t.kind = 'e' THEN
        words := idgen_private.labels_of(original);
        definition := format('AS ENUM (%s)',
            array_to_string(ARRAY(SELECT quote_literal(unnest(words))), ', '));
        substitutes := idgen_private.substitute('TYPE', t.typname, definition, words);
        name := format('idgen_router.%I', t.typname);
    ELSIF t.kind = 'c' THEN
        FOR part IN SELECT attname, r.*
            FROM pg_attribute, idgen_private.router_type(atttypid, atttypmod, attcollation) r
            WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
        LOOP
            words := words
                || format('"%s" %s%s', replace(part.attname, '"', '""'), part.name, part.collate_clause);
            substitutes := substitutes || part.substitutes;
        END LOOP;
        definition := format('AS (%s)', array_to_string(words, ', '));
        stem := idgen_private.hashed_name(t.typname, definition, substitutes);
        substitutes := substitutes || idgen_private.substitute('TYPE', stem, definition, '{}');
        name := format('idgen_router.%I', stem);
    ELSIF t.kind IN ('r', 'm') THEN
        definition := 'subtype = ' || name || replace(collate_clause, ' COLLATE ', ', collation = ');
        stem := idgen_private.hashed_name('range', definition, substitutes);
        substitutes := substitutes || idgen_private.substitute('TYPE', stem,
            format('AS RANGE (%s, multirange_type_name = idgen_router.multi%s)', definition, stem), '{}');
        name := concat('idgen_router.', CASE t.kind WHEN 'm' THEN 'multi' END, stem);
    ELSE
        -- refcursor accepts any text and has no operators. So such a column can be read and written,
        -- and a comparison fails rather than goes wrong.
        substitutes := idgen_private.substitute('DOMAIN', 'incomparable', 'AS refcursor', '{}');
        name := 'idgen_router.incomparable';
    END IF;

    SELECT coalesce(clause, ''), coalesce(c.substitutes, router_type.substitutes)
    INTO collate_clause, substitutes
    FROM idgen_private.router_collation(CASE WHEN router_type.substitutes = '[]' THEN collated END) c;
END $$;
COMMENT ON FUNCTION idgen_private.router_type(oid, integer, oid)
    IS 'how a router declares a column of a shard''s type';

CREATE FUNCTION idgen_private.find_substitute(substitute jsonb) RETURNS oid
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT oid FROM (SELECT oid, typname, typnamespace, false FROM pg_type
                     UNION ALL SELECT oid, collname, collnamespace, true FROM pg_collation
                    ) o (oid, name, space, is_collation)
    WHERE name = (substitute ->> 'name')::name AND space = to_regnamespace('idgen_router')
        AND is_collation = (substitute ->> 'kind' = 'COLLATION')
$$;
COMMENT ON FUNCTION idgen_private.find_substitute(jsonb) IS 'a substitute''s OID, if it exists';

CREATE FUNCTION idgen_private.has_substitute(substitute jsonb) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT present IS NOT NULL AND substitute -> 'labels' = to_jsonb(ARRAY(
        SELECT label FROM unnest(idgen_private.labels_of(present)) label
        WHERE substitute -> 'labels' ? label))
    FROM idgen_private.find_substitute(substitute) present
$$;
COMMENT ON FUNCTION idgen_private.has_substitute(jsonb)
    IS 'whether a substitute exists, with all of an enum''s labels in their order';

CREATE FUNCTION idgen_private.define_substitute(substitute jsonb, operators_schema name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    full_name constant text := format('idgen_router.%I', substitute ->> 'name');
    old constant oid := idgen_private.find_substitute(substitute);
    place text := 'BEFORE ' || quote_literal((idgen_private.labels_of(old))[1]);
    label text;
    command text;
BEGIN
    FOR label IN SELECT jsonb_array_elements_text(substitute -> 'labels') WHERE old IS NOT NULL LOOP
        IF label <> ALL (idgen_private.labels_of(old)) THEN
            EXECUTE format('ALTER TYPE %s ADD VALUE %L %s', full_name, label, place);
        END IF;
        place := format('AFTER %L', label);
    END LOOP;
    IF idgen_private.has_substitute(substitute) THEN
        RETURN;
    ELSIF old IS NOT NULL THEN
        -- Labels cannot be reordered. Columns keep the old enum, under another name, until they are
        -- altered to the new one.
        EXECUTE format('ALTER TYPE %s RENAME TO outdated_%s', full_name, old);
    END IF;
    EXECUTE concat_ws(' ', 'CREATE', substitute ->> 'kind', full_name, substitute ->> 'definition');

    -- Drivers send strings as text, so a type can be assigned from text and to it. The cast to text is
    -- immutable, so that an enum can be a partition key. No cast is implicit, or "<" could compare
    -- the values as text.
    IF substitute ->> 'kind' = 'TYPE' THEN
        EXECUTE format('
            CREATE FUNCTION idgen_router.as_text(%1$s) RETURNS text IMMUTABLE STRICT PARALLEL SAFE
                RETURN concat($1);
            CREATE CAST (%1$s AS text) WITH FUNCTION idgen_router.as_text(%1$s) AS ASSIGNMENT;
            CREATE CAST (text AS %1$s) WITH INOUT AS ASSIGNMENT;
            CREATE CAST (varchar AS %1$s) WITH INOUT AS ASSIGNMENT', full_name);
    END IF;
    -- For the same drivers, = and <> between an enum and text.
    FOR command IN
        SELECT format('
            CREATE FUNCTION idgen_router.%1$s(%3$s, %4$s) RETURNS boolean IMMUTABLE PARALLEL SAFE
                RETURN $1::text %2$s $2::text;
            CREATE OPERATOR %5$I.%2$s (LEFTARG = %3$s, RIGHTARG = %4$s, FUNCTION = idgen_router.%1$s)',
            word, symbol, one, other, operators_schema)
        FROM (VALUES ('equal', '='), ('unequal', '<>')) o (word, symbol),
            (VALUES (full_name, 'text'), ('text', full_name)) sides (one, other)
        WHERE substitute ->> 'definition' ^@ 'AS ENUM'
    LOOP
        EXECUTE command;
    END LOOP;
END $$;
COMMENT ON FUNCTION idgen_private.define_substitute(jsonb, name)
    IS 'creates a substitute, or brings an enum''s labels up to date';

CREATE FUNCTION idgen_private.routed_table(schema text, name text) RETURNS regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT oid FROM pg_class
    WHERE relname = name::name AND relnamespace = to_regnamespace(coalesce(nullif(schema, ''),
        (SELECT min(nspname) FROM pg_namespace WHERE nspname ~ '^shard_[0-9]{4,5}$')))
$$;
COMMENT ON FUNCTION idgen_private.routed_table(text, text) IS 'a shard''s table, if it exists';

CREATE FUNCTION idgen_private.routed_columns(schema text, table_name text) RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
    SET DateStyle = ISO SET IntervalStyle = postgres AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_object(
        'name', attname, 'table_oid', attrelid, 'number', attnum,
        'type', r.name, 'collate_clause', collate_clause, 'substitutes', substitutes,
        'default_value', default_value,
        'is_left_to_shard', attidentity <> '' OR attgenerated <> '' OR code ~* '\mnextval\s*\('
            OR EXISTS (SELECT FROM idgen_private.generator_calls(code))
            OR strpos(default_value, schema || '.') > 0,
        'has_shards_type', format_type(coalesce(nullif(typbasetype, 0), t.oid), NULL) ^@ (schema || '.'),
        'id_layout', (SELECT layout FROM idgen_private.generator_calls(expression)
                      WHERE shard IS NOT NULL AND is_whole AND t.oid = 'bigint'::regtype),
        -- In the shard, or in a shared table that this one leads to.
        'can_defer', (
            SELECT count(*) > 0 FROM pg_constraint
            WHERE condeferrable AND (connamespace = to_regnamespace(schema) OR conrelid IN (
                SELECT objid FROM idgen_private.routed_table(schema, table_name) tbl,
                    idgen_private.reached_from(tbl, idgen_private.schemas_around(tbl)))))
    ) ORDER BY attnum), '[]')
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
        LEFT JOIN pg_attrdef a ON (adrelid, adnum) = (attrelid, attnum),
        idgen_private.router_type(atttypid, atttypmod, attcollation) r,
        coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)) expression,
        replace(expression, '::' || format_type(atttypid, atttypmod), '::' || r.name) default_value,
        concat_ws(' ', expression, (
            SELECT string_agg(idgen_private.source_of(refclassid, refobjid), ' ') FROM pg_depend
            WHERE (classid, objid) = (coalesce(a.tableoid, t.tableoid), coalesce(a.oid, t.oid)))) code
    WHERE attrelid = (SELECT idgen_private.routed_table(schema, table_name))
        AND attnum > 0 AND NOT attisdropped
$$;
COMMENT ON FUNCTION idgen_private.routed_columns(text, text)
    IS 'the columns of a shard''s table, as a router must have them';

CREATE FUNCTION idgen_private.reprinted(expression text, type text) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE format('EXPLAIN (VERBOSE, FORMAT JSON) SELECT (%s)::%s',
        coalesce(nullif(expression, ''), 'NULL'), type) INTO plan;
    RETURN plan -> 0 -> 'Plan' ->> 'Output';
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END $$;
COMMENT ON FUNCTION idgen_private.reprinted(text, text)
    IS 'an expression as this server prints it, or null if it is not valid here';

CREATE PROCEDURE idgen_private.require_routable(schema text, tables text[], collations text[])
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    problems text;
    cures text;
BEGIN
    SELECT string_agg(DISTINCT problem, E'\n'), string_agg(DISTINCT cure, E'\n') INTO problems, cures
    FROM unnest(tables, collations) t (name, conflict),
        idgen_private.router_hazards(idgen_private.routed_table(schema, name), t.conflict);
    IF problems IS NOT NULL THEN
        RAISE SQLSTATE 'IDG01' USING
            MESSAGE = 'a router would not give the answer that the shard does, '
                'whether this file causes that or only leaves it so',
            DETAIL = problems, HINT = cures;
    END IF;
END $$;
COMMENT ON PROCEDURE idgen_private.require_routable(text, text[], text[])
    IS 'refuse a migration that leaves a hazard in a table behind a router';

CREATE TABLE idgen_private.handovers (
    shard integer PRIMARY KEY,
    number bigint NOT NULL DEFAULT 0,
    keeps_old_copy boolean NOT NULL DEFAULT false,
    sequences jsonb
);
COMMENT ON TABLE idgen_private.handovers
    IS 'for a shard that this node has or had: how often it had moved, whether its unfinished move has --keep, and where that stopped its sequences';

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

CREATE FUNCTION idgen_private.fence(shard integer, handover bigint) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_query() IS NULL OR current_setting('application_name') ^@ 'idgenctl' OR EXISTS (
        SELECT FROM idgen_private.handovers h WHERE h.shard = fence.shard AND number >= handover)
    THEN
        RETURN true;
    END IF;
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('shard %s had not moved to this node when the transaction began', shard),
        HINT = 'Look the shard''s node up again and retry the transaction.';
END
$$;
COMMENT ON FUNCTION idgen_private.fence(integer, bigint)
    IS 'fails under a snapshot that would miss rows of a shard that moves here';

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

CREATE FUNCTION idgen_private.refuse_change(verb text, object text, schema text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE SQLSTATE 'IDG01' USING
        MESSAGE = format('the script would %s %s, which is outside %s', verb, object, schema),
        DETAIL = 'A name that the shard lacks is looked up in the rest of the search_path, and one '
            'with a schema, as in the output of pg_dump, stays in that schema.',
        HINT = 'Change what the shards share with "idgenctl migrate --per-node". '
            'To name only the shard''s own object, write :schema.name, or :''schema'' || ''.name''.';
END $$;
COMMENT ON FUNCTION idgen_private.refuse_change(text, text, text)
    IS 'the error for a script that reaches outside its shard';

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

CREATE FUNCTION idgen_private.require_confined(schema name, own_writes oid[]) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    verb text;
    own_row jsonb;
    object text;
BEGIN
    PERFORM idgen_private.require_fit_shard(substr(schema, 7)::integer, schema);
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
    INTO verb, own_row
    FROM compared WHERE state IS DISTINCT FROM old_state OR is_written AND state IS NOT NULL
    -- An object is older than its parts.
    ORDER BY classid <> 'pg_namespace'::regclass, classid <> 'pg_class'::regclass, objid;
    IF FOUND THEN
        SELECT concat_ws('.', min(nspname), min(value) FILTER (WHERE key ~ '^...name$')) INTO object
        FROM jsonb_each_text(own_row)
            LEFT JOIN pg_namespace n ON key ~ 'namespace$' AND n.oid::text = value;
        object := CASE WHEN own_row ? 'defaclacl' THEN 'default privileges that have no IN SCHEMA :schema'
            WHEN object = '' THEN 'something' ELSE format('"%s"', object) END;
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
    IF verb IS NOT NULL THEN
        PERFORM idgen_private.refuse_change(verb, object, schema);
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.require_confined(name, oid[])
    IS 'fails if this transaction has changed anything outside a shard';

CREATE PROCEDURE idgen_private.begin_confinement(schema name)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    confinement refcursor := 'idgen_confinement';
    own_writes constant oid[] := ARRAY(
        SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock');
BEGIN
    PERFORM pg_current_xact_id();  -- age() counts from this, if it is there before the first call
    OPEN confinement NO SCROLL FOR SELECT idgen_private.require_confined(schema, own_writes);
END $$;
COMMENT ON PROCEDURE idgen_private.begin_confinement(name) IS 'comes before a shard''s file';

CREATE FUNCTION idgen_private.watch_commits() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_watch_commits' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.watch_commits()
    IS 'confine each transaction of this session, while idgenctl.confined_to names a shard''s schema';

CREATE FUNCTION idgen_private.require_confined_commit() RETURNS boolean LANGUAGE sql STABLE
    RETURN idgen_private.require_confined(current_setting('idgenctl.confined_to'), '{}') IS NULL;
COMMENT ON FUNCTION idgen_private.require_confined_commit() IS 'what watch_commits() has called';

CREATE FUNCTION idgen_private.require_fit_shard(shard integer, schema name) RETURNS void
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
COMMENT ON FUNCTION idgen_private.require_fit_shard(integer, name)
    IS 'fails if a file has put an extension in a shard, or a layout that has no room for it';

CREATE PROCEDURE idgen_private.require_own_sequences(schema name, sequences regclass[])
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT idgen_private.refuse_change(
        CASE relkind WHEN 'S' THEN 'set sequence' ELSE 'set a sequence of' END, oid::regclass::text, schema)
    FROM pg_class WHERE oid = ANY (sequences) AND relnamespace::regnamespace::text <> schema
$$;
COMMENT ON PROCEDURE idgen_private.require_own_sequences(name, regclass[])
    IS 'fails if a shard''s file would set a sequence that is not the shard''s';

CREATE FUNCTION idgen_private.revoke_all(object text, acl aclitem[], harmless text DEFAULT '')
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN SELECT format('REVOKE %s ON %s FROM %s CASCADE', privilege_type, object,
            coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM aclexplode(acl) WHERE grantee NOT IN (grantor, 'pg_database_owner'::regrole)
            AND privilege_type <> harmless
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
COMMENT ON FUNCTION idgen_private.revoke_all(text, aclitem[], text)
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
    IF name = '' THEN
        PERFORM idgen_private.raise_window_floor(reserved_to);
        RETURN true;
    END IF;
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
    -- The floor of the workers' windows goes along while it matters, under a name that no counter has.
    RETURN QUERY SELECT '', 1::bigint, 1::bigint, 'public'::name,
        (1000 * extract(epoch FROM floor))::bigint
    FROM idgen_private.window_floor() floor WHERE floor > now();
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

CREATE FUNCTION idgen_private.raise_window_floor(unix_ms bigint) RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_raise_window_floor' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.raise_window_floor(bigint) IS 'load the floor from a dump';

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
            HINT = 'Release any numbers that are held, and wait until then.';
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
    SET token_hash = NULL, ttl_ms = NULL, held_until = NULL,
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
GRANT EXECUTE ON FUNCTION @extschema@.idgen_reset_worker_pool(text) TO pg_database_owner;

CREATE OR REPLACE VIEW @extschema@.idgen_worker_status AS
    SELECT pool, worker,
        token_hash IS NOT NULL AND coalesce(held_until, expires_at) > clock_timestamp() AS held,
        not_before, expires_at
    FROM idgen_private.workers;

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

CREATE FUNCTION idgen_private.floor_reach() RETURNS timestamptz LANGUAGE sql
    RETURN (SELECT reach FROM idgen_private.window_floor,
        LATERAL (SELECT to_timestamp(last_value / 1000.0)
            + current_setting('idgen.failover_lease_margin', true)::interval / 2) r (reach)
        WHERE reach > clock_timestamp());
COMMENT ON FUNCTION idgen_private.floor_reach() IS 'how far windows may run ahead after a promotion';

CREATE FUNCTION idgen_private.held_until(not_before timestamptz, ttl interval, clock timestamptz)
    RETURNS timestamptz LANGUAGE sql
    RETURN CASE WHEN not_before > clock + interval '1 min' AND idgen_private.floor_reach() IS NOT NULL
        THEN idgen_private.window_end(clock, ttl) END;
COMMENT ON FUNCTION idgen_private.held_until(timestamptz, interval, timestamptz)
    IS 'when a lease ends whose window is far ahead, or null for any other';

CREATE OR REPLACE FUNCTION idgen_private.claim_worker(pool text, ttl interval, horizon timestamptz,
        OUT worker integer, OUT token uuid, OUT not_before timestamptz, OUT expires_at timestamptz)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    clock timestamptz := date_trunc('ms', clock_timestamp());
    -- Released windows may end in the future. Without a limit, each claim could add to that lead.
    latest_start timestamptz := greatest(idgen_private.window_end(horizon, ttl) + '1 min',
        idgen_private.floor_reach());
    used_until timestamptz;
BEGIN
    PERFORM idgen_private.refuse_subscriber();
    SELECT w.worker, greatest(w.expires_at, horizon) INTO worker, used_until
    FROM idgen_private.workers w
    WHERE w.pool = pool AND (w.expires_at IS NULL OR w.expires_at <= clock
        OR (w.token_hash IS NULL OR w.held_until <= clock) AND w.expires_at <= latest_start)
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
    clock := idgen_private.lease_clock(expires_at);
    UPDATE idgen_private.workers w
    SET token_hash = sha256(uuid_send(token)), not_before = not_before, expires_at = expires_at,
        ttl_ms = 1000 * extract(epoch FROM ttl),
        held_until = idgen_private.held_until(not_before, ttl, clock)
    WHERE w.worker = worker;
    PERFORM idgen_private.commit_durably();
END $$;

CREATE OR REPLACE FUNCTION idgen_private.lock_lease(token uuid) RETURNS idgen_private.workers
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease idgen_private.workers;
BEGIN
    PERFORM idgen_private.require('token', token);
    SELECT * INTO lease FROM idgen_private.workers WHERE token_hash = sha256(uuid_send(token))
    FOR UPDATE;
    IF NOT FOUND OR least(lease.expires_at, lease.held_until) <= idgen_private.lease_clock(NULL) THEN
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
    held timestamptz;
BEGIN
    PERFORM idgen_private.refuse_subscriber();
    -- Never shorter: the holder may have used all that it was given.
    lease.expires_at := greatest(lease.expires_at, idgen_private.window_end(lease.not_before, ttl));
    held := idgen_private.held_until(lease.not_before, ttl,
        idgen_private.lease_clock(lease.expires_at));
    UPDATE idgen_private.workers
    SET expires_at = lease.expires_at, ttl_ms = greatest(ttl_ms, 1000 * extract(epoch FROM ttl)),
        held_until = CASE WHEN held_until > held THEN held_until ELSE held END
    WHERE worker = lease.worker;
    PERFORM idgen_private.commit_durably();
    RETURN lease.expires_at;
END $$;

CREATE FUNCTION idgen_private.inherit() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_inherit' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.inherit()
    IS 'go on from the counters and windows that an earlier installation has left in shared memory';

CREATE FUNCTION idgen_private.settle() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_settle' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.settle() IS 'make any skip that a promotion calls for, and note it';
SELECT idgen_private.settle();

CREATE FUNCTION idgen_private.settle_first() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.settle();
    RETURN NULL;
EXCEPTION WHEN undefined_function THEN
    RETURN NULL;  -- the session has an older library
END $$;
COMMENT ON FUNCTION idgen_private.settle_first() IS 'skip ahead before the set of counters changes';

CREATE TRIGGER idgen_settle_first BEFORE INSERT OR DELETE ON @extschema@.idgen_counters
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.settle_first();
COMMENT ON TRIGGER idgen_settle_first ON @extschema@.idgen_counters
    IS 'makes any skip that a promotion calls for';
ALTER TABLE @extschema@.idgen_counters ENABLE ALWAYS TRIGGER idgen_settle_first;

CREATE FUNCTION idgen_private.remember() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_remember' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.remember()
    IS 'put the horizon, the counters and the windows in shared memory';

CREATE FUNCTION idgen_private.before_drop() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.remember();
EXCEPTION WHEN undefined_function OR undefined_file OR feature_not_supported THEN
    NULL;
END $$;
COMMENT ON FUNCTION idgen_private.before_drop() IS 'keep what a later installation must go on from';

CREATE EVENT TRIGGER idgen_before_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SUBSCRIPTION') EXECUTE FUNCTION idgen_private.before_drop();
COMMENT ON EVENT TRIGGER idgen_before_drop IS 'keeps what idgen must go on from';

CREATE FUNCTION idgen_private.refuse_trigger() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pg_has_role('pg_database_owner', 'USAGE') AND EXISTS (
        SELECT FROM pg_event_trigger_ddl_commands() made
        JOIN pg_trigger t ON (t.tableoid, t.oid) = (made.classid, made.objid)
        JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = ('pg_class'::regclass, t.tgrelid, 'e')
        JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'idgen')
    THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'must be owner of the database to create a trigger on a table of idgen';
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.refuse_trigger() IS 'keep other roles'' triggers off idgen''s tables';

CREATE EVENT TRIGGER idgen_refuse_trigger ON ddl_command_end
    WHEN TAG IN ('CREATE TRIGGER') EXECUTE FUNCTION idgen_private.refuse_trigger();
COMMENT ON EVENT TRIGGER idgen_refuse_trigger IS 'keeps other roles'' triggers off idgen''s tables';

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
        'idgen_private.identity', 'idgen_private.workers', 'idgen_private.canary']
    LOOP
        EXECUTE format($sql$
            CREATE TRIGGER idgen_require_owner BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %1$s
                FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.require_owner();
            ALTER TABLE %1$s ENABLE ALWAYS TRIGGER idgen_require_owner;
            COMMENT ON TRIGGER idgen_require_owner ON %1$s
                IS 'refuses any role but the database''s owner, whatever was granted'$sql$, guarded);
    END LOOP;
END $$;

CREATE FUNCTION idgen_private.withdraw_grants() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.revoke_all('SCHEMA idgen_private', nspacl, 'USAGE')
    FROM pg_namespace WHERE nspname = 'idgen_private';

    -- Every GRANT in the database comes here, and there may be thousands of counters.
    PERFORM idgen_private.revoke_all('SEQUENCE ' || oid::regclass, relacl, 'SELECT')
    FROM pg_class WHERE relnamespace = 'idgen_private'::regnamespace AND relkind = 'S'
        AND (relname IN ('horizon', 'origin', 'settled', 'window_floor') OR relname LIKE 'counter\_%')
        AND EXISTS (SELECT FROM aclexplode(relacl) WHERE grantee <> relowner AND privilege_type <> 'SELECT');

    PERFORM idgen_private.revoke_all('FUNCTION ' || oid::regprocedure,
        coalesce(proacl, acldefault('f', proowner)))
    FROM pg_proc WHERE pronamespace = 'idgen_private'::regnamespace
        AND proname IN ('create_storage', 'drop_storage', 'claim_worker', 'check_lease_clock',
            'inherit', 'remember', 'take_over');
END $$;
COMMENT ON FUNCTION idgen_private.withdraw_grants() IS 'take back what is for the owner alone';
SELECT idgen_private.withdraw_grants();

CREATE FUNCTION idgen_private.after_grant() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.withdraw_grants();
END $$;
COMMENT ON FUNCTION idgen_private.after_grant() IS 'undo a grant of what is for the owner alone';

CREATE EVENT TRIGGER idgen_after_grant ON ddl_command_end
    WHEN TAG IN ('GRANT') EXECUTE FUNCTION idgen_private.after_grant();
COMMENT ON EVENT TRIGGER idgen_after_grant IS 'keeps grants off what is for the owner alone';

CREATE FUNCTION idgen_private.sample_id(shard integer, layout @extschema@.id_layout) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    detail text;
    hint text;
    id bigint;
BEGIN
    BEGIN
        shard := coalesce(nullif(shard, -1), idgen_private.require_node_shard(layout));
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
        RAISE object_not_in_prerequisite_state USING MESSAGE = SQLERRM, DETAIL = detail,
            HINT = 'On one server, give any shard, as in shard => 1 or --shard 1. '
                'On several, each needs a number of its own. ' || hint;
    END;
    id := @extschema@.make_id(clock_timestamp(), shard, 0, layout);
    PERFORM idgen_private.require_own_shard(shard);
    RETURN id;
END
$$;
COMMENT ON FUNCTION idgen_private.sample_id(integer, @extschema@.id_layout)
    IS 'an id like the next one, which is not issued, or the error that issuing it would raise';

CREATE FUNCTION idgen_private.has_shard_map() RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (SELECT FROM @extschema@.idgen_shards)
$$;
COMMENT ON FUNCTION idgen_private.has_shard_map() IS 'implementation of idgen_leave';

CREATE FUNCTION idgen_private.last_lease_end() RETURNS timestamptz
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT max(expires_at) FROM idgen_private.workers
$$;
COMMENT ON FUNCTION idgen_private.last_lease_end() IS 'implementation of idgen_leave';

CREATE FUNCTION idgen_private.own_state() RETURNS TABLE (object text, remains text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('counter "%s"', name),
        format('Its tickets have not passed %s.', coalesce(reserved_to, 0))
    FROM @extschema@.idgen_counter_status
    UNION ALL
    SELECT format('worker pool "%s"', name), 'Its workers must stop making ids.'
    FROM @extschema@.idgen_worker_pools
    UNION ALL
    SELECT 'the shard map', 'It goes with the extension.'
    WHERE EXISTS (SELECT FROM @extschema@.idgen_nodes UNION SELECT FROM @extschema@.idgen_shards)
    UNION ALL
    SELECT concat('setting ', setting, ' of role ' || nullif(setrole, 0)::regrole),
        'Only a superuser can restore it where idgen is missing.'
    FROM pg_db_role_setting, unnest(setconfig) setting
    WHERE setting ^@ 'idgen.' AND setdatabase
        IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
$$;
COMMENT ON FUNCTION idgen_private.own_state() IS 'implementation of idgen_leave';

CREATE FUNCTION idgen_private.linked_columns(tables regclass[], columns name[], keys integer,
        with_references boolean)
    RETURNS idgen_private.linked_column[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT idgen_private.convert_check(tbl, col) FROM unnest(tables, columns) named (tbl, col)
    WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (tbl, col));

    WITH RECURSIVE links (from_rel, from_num, to_rel, to_num) AS MATERIALIZED (
        SELECT confrelid, unnest(confkey), conrelid, unnest(conkey)
        FROM pg_constraint WHERE contype = 'f' AND with_references
        UNION ALL SELECT inhparent, NULL, inhrelid, NULL FROM pg_inherits
        UNION ALL SELECT inhrelid, NULL, inhparent, NULL FROM pg_inherits
    ), linked AS (
        SELECT attrelid, attnum, attname, atttypid, attlen, attinhcount
        FROM pg_attribute WHERE (attrelid, attname) IN (SELECT unnest(tables), unnest(columns))
        UNION
        SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.attlen, a.attinhcount
        FROM linked l
        JOIN links k ON k.from_rel = l.attrelid AND coalesce(k.from_num = l.attnum, true)
        JOIN pg_attribute a ON a.attrelid = k.to_rel
            AND coalesce(a.attnum = k.to_num, a.attname = l.attname)
    )
    SELECT ARRAY(SELECT (attrelid, attnum, attname, atttypid, attlen IN (2, 4), attinhcount,
            (attrelid, attname) IN (SELECT unnest(tables[:keys]), unnest(columns[:keys])),
            format('column %I of table %s', attname, attrelid::regclass)
        )::idgen_private.linked_column
        FROM linked ORDER BY attrelid::regclass::text COLLATE "C", attnum)
$$;
COMMENT ON FUNCTION idgen_private.linked_columns(regclass[], name[], integer, boolean)
    IS 'these columns, and those that share their type or refer to them';

CREATE OR REPLACE FUNCTION idgen_private.convert_linked(tables regclass[], columns name[], keys integer)
    RETURNS idgen_private.linked_column[] LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.convert_check(tbl, col) FROM unnest(tables, columns) named (tbl, col);
    SELECT idgen_private.linked_columns(tables, columns, keys, true)
$$;
COMMENT ON FUNCTION idgen_private.convert_linked(regclass[], name[], integer)
    IS 'the named columns, and all that must be widened with them';

CREATE FUNCTION idgen_private.work_triggers() RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT t.* FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
    WHERE pronamespace = to_regnamespace('idgen_convert')
$$;
COMMENT ON FUNCTION idgen_private.work_triggers()
    IS 'the triggers of an unfinished online conversion';

CREATE OR REPLACE FUNCTION idgen_private.user_functions() RETURNS TABLE (function pg_proc, source text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT p, coalesce(pg_get_function_sqlbody(p.oid), prosrc)
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE p.oid >= 16384 AND nspname !~ '^(pg_temp_|idgen_(private|convert)$)' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e'))
        AND p.oid NOT IN (SELECT refobjid FROM pg_proc list
            JOIN pg_depend ON (classid, objid, refclassid) = (list.tableoid, list.oid,
                list.tableoid)
            WHERE (proname, pronamespace) = ('public_functions', to_regnamespace('idgen_private')))
$$;
COMMENT ON FUNCTION idgen_private.user_functions()
    IS 'the functions that belong neither to an extension nor to the SQL edition';

CREATE FUNCTION idgen_private.convert_dependents(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS TABLE (class regclass, object oid, kind text, rel regclass, fate text, step integer,
        label text, needs text)
    LANGUAGE sql STABLE ROWS 20 SET search_path = pg_catalog, pg_temp
AS $$
    -- An object is "pinned" if it names another by its OID, and does not just use its columns.
    WITH RECURSIVE found (class, object, part, depth, needs, pinned) AS (
        SELECT 'pg_class'::regclass::oid, rel::oid, num::integer, 0, NULL::text, false
        FROM unnest(linked) WHERE narrow AND replaced IS NULL
        UNION SELECT 'pg_class'::regclass, unnest(replaced), 0, 0, NULL, false
        UNION
        -- A view is known by its rule, and from 15 on a generated column by its expression.
        SELECT CASE WHEN coalesce(r.ev_class, g.attrelid) IS NULL THEN d.classid
                ELSE 'pg_class'::regclass END,
            coalesce(r.ev_class, g.attrelid, d.objid), coalesce(g.attnum, d.objsubid), f.depth + 1,
            pg_describe_object(f.class, f.object, f.part), d.deptype = 'n' AND d.refobjsubid = 0
        FROM found f
        LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (f.class, f.object)
        LEFT JOIN pg_type t ON t.oid = c.reltype
        CROSS JOIN LATERAL (
            SELECT * FROM pg_depend
            WHERE (refclassid, refobjid) = (f.class, f.object) AND f.part IN (0, refobjsubid)
            UNION ALL
            SELECT * FROM pg_depend
            WHERE refclassid = t.tableoid AND refobjid IN (t.oid, t.typarray) AND f.part = 0
                AND deptype = 'n'
        ) d
        LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid, r.rulename) = (d.classid, d.objid, '_RETURN')
        LEFT JOIN pg_attrdef a ON (a.tableoid, a.oid) = (d.classid, d.objid)
        LEFT JOIN pg_attribute g ON (g.attrelid, g.attnum) = (a.adrelid, a.adnum)
            AND g.attgenerated <> ''
        -- CREATE OR REPLACE can make views depend on each other in a circle.
        WHERE (f.depth = 0 OR (f.part = 0 AND f.depth < 100
                AND (c.relkind IN ('v', 'm') OR f.class = 'pg_proc'::regclass)))
            AND d.deptype <> 'i' AND (a.oid IS NULL OR d.deptype = 'n')
            AND r.ev_class IS DISTINCT FROM f.object
    ), described AS (
        SELECT class, object, (pg_identify_object(class, object, part)).type AS kind,
            max(depth) AS depth, pg_describe_object(class, object, part) AS label,
            min(needs COLLATE "C") AS needs, bool_or(pinned) AS pinned
        FROM found WHERE depth > 0 AND (class = 'pg_class'::regclass AND object = ANY (replaced)
            AND (part = 0 OR NOT pinned)) IS NOT TRUE
        GROUP BY class, object, part
    )
    SELECT class, object, kind,
        coalesce(r.ev_class, p.polrelid, g.tgrelid, i.indrelid, k.conrelid, s.stxrelid, v.oid,
            a.adrelid, u.prrelid),
        CASE WHEN depth < 100 AND kind IN ('view', 'materialized view', 'function', 'procedure',
                'rule', 'policy', 'trigger', 'default value', 'publication relation') THEN 'remade'
            WHEN coalesce(i.indrelid, k.conrelid, s.stxrelid) IS NOT NULL AND NOT pinned
                THEN 'rebuilt'
            WHEN kind = 'sequence' AND depth = 1 THEN 'rebuilt'  -- a view's would go with it
            ELSE 'obstacle' END,
        CASE WHEN v.oid IS NOT NULL OR class = 'pg_proc'::regclass THEN depth ELSE 100 END,
        label, needs
    FROM described
    LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (class, object)
    LEFT JOIN pg_policy p ON (p.tableoid, p.oid) = (class, object)
    LEFT JOIN pg_trigger g ON (g.tableoid, g.oid) = (class, object)
    LEFT JOIN pg_index i ON kind LIKE '%index' AND i.indexrelid = object
    LEFT JOIN pg_constraint k ON kind = 'table constraint' AND k.oid = object
    LEFT JOIN pg_statistic_ext s ON (s.tableoid, s.oid) = (class, object)
    LEFT JOIN pg_class v ON kind LIKE '%view' AND v.oid = object
    LEFT JOIN pg_attrdef a ON (a.tableoid, a.oid) = (class, object)
    LEFT JOIN pg_publication_rel u ON (u.tableoid, u.oid) = (class, object)
    -- A partition's copy of a trigger comes and goes with the parent's.
    WHERE g.oid IS NULL
        OR (g.tgparentid = 0 AND g.oid NOT IN (SELECT oid FROM idgen_private.work_triggers()))
$$;
COMMENT ON FUNCTION idgen_private.convert_dependents(idgen_private.linked_column[], regclass[])
    IS 'all that depends on the columns to be widened, or on the tables to be replaced';

CREATE FUNCTION idgen_private.convert_foreign_keys(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF pg_constraint LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
        AND (conrelid = ANY (replaced) OR confrelid = ANY (replaced) OR EXISTS (
            SELECT FROM unnest(linked) WHERE narrow
                AND ((rel = conrelid AND num = ANY (conkey))
                    OR (rel = confrelid AND num = ANY (confkey)))))
    ORDER BY conrelid::regclass::text COLLATE "C", conname
$$;
COMMENT ON FUNCTION idgen_private.convert_foreign_keys(idgen_private.linked_column[], regclass[])
    IS 'the foreign keys that a conversion makes again';

CREATE FUNCTION idgen_private.owned_sequences(tables regclass[])
    RETURNS TABLE (rel regclass, name name, seq regclass, link "char")
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT attrelid, attname, seqrelid, deptype
    FROM pg_depend JOIN pg_sequence ON seqrelid = objid
    JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE (classid, refclassid) = ('pg_class'::regclass, 'pg_class'::regclass)
        AND refobjid = ANY (tables)
$$;
COMMENT ON FUNCTION idgen_private.owned_sequences(regclass[])
    IS 'the sequences that these tables'' columns own';

CREATE OR REPLACE FUNCTION idgen_private.convert_sequences(tbl regclass, col name)
    RETURNS TABLE (seq regclass, link "char")
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH linked AS (
        SELECT seq, link
        FROM idgen_private.owned_sequences(ARRAY(SELECT idgen_private.convert_family(tbl)))
        WHERE name = col
        UNION
        SELECT seqrelid, deptype
        FROM idgen_private.convert_family(tbl) rel
        JOIN pg_attribute ON (attrelid, attname) = (rel, col)
        JOIN pg_attrdef f ON (adrelid, adnum) = (rel, attnum)
        JOIN pg_depend ON (classid, objid, refclassid) = (f.tableoid, f.oid, 'pg_class'::regclass)
        JOIN pg_sequence ON seqrelid = refobjid
    )
    TABLE linked
    UNION ALL
    SELECT s.oid, 'x' FROM pg_class t JOIN pg_class s ON s.relnamespace = t.relnamespace
    WHERE t.oid = tbl AND s.relkind = 'S' AND NOT EXISTS (TABLE linked) AND s.relname IN
        ((t.relname || '_' || col || '_seq')::name, CASE col WHEN 'id' THEN t.relname
            || '_seq' END::name)
$$;
COMMENT ON FUNCTION idgen_private.convert_sequences(regclass, name)
    IS 'the sequences behind a column, in its table or in a child';

CREATE FUNCTION idgen_private.key_sequences(linked idgen_private.linked_column[])
    RETURNS TABLE (rel regclass, name name, seq regclass, link "char", is_shared boolean)
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH keys AS MATERIALIZED (
        SELECT member, attnum
        FROM unnest(linked), idgen_private.convert_family(rel) member
        JOIN pg_attribute ON attrelid = member WHERE is_key AND attname = name
    ), found AS (
        SELECT rel, name, seq, min(link::text COLLATE "C")::"char" AS link
        FROM unnest(linked), idgen_private.convert_sequences(rel, name)
        WHERE is_key GROUP BY rel, name, seq
    )
    SELECT found.*, is_shared
    FROM found JOIN pg_class s ON s.oid = seq,
    LATERAL (SELECT NOT pg_has_role(relowner, 'USAGE')
        OR relname = 'hibernate_sequence'  -- All of an application's entities draw from it.
        OR idgen_private.citus_holds_sequence(seq, rel)
        OR EXISTS (SELECT FROM pg_depend
            LEFT JOIN pg_attrdef f ON (f.tableoid, f.oid) = (classid, objid)
            WHERE (refclassid, refobjid) = (s.tableoid, seq) AND (classid = 'pg_type'::regclass
                OR (f.oid IS NOT NULL AND (adrelid, adnum) NOT IN (TABLE keys)
                    AND adrelid NOT IN (SELECT oid FROM pg_class WHERE relkind = 'v')
                    AND pg_get_expr(adbin, adrelid) ~ 'nextval|^(?!.*currval)')))
        OR EXISTS (SELECT FROM pg_depend WHERE (classid, objid) = (s.tableoid, seq)
            AND (deptype = 'e' OR (refobjsubid > 0
                AND (refobjid, refobjsubid) NOT IN (TABLE keys))))
    ) uses (is_shared)
    WHERE CASE WHEN link <> 'x' THEN true ELSE NOT is_shared AND NOT EXISTS (
        SELECT FROM idgen_private.user_functions()
        WHERE source ~* idgen_private.word_pattern(relname))
        END
    ORDER BY rel::text COLLATE "C", name, seq::text COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.key_sequences(idgen_private.linked_column[])
    IS 'the sequences behind the keys of a conversion';

CREATE FUNCTION idgen_private.is_retired(seq regclass) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT seqincrement = 9223372036854775807 FROM pg_sequence WHERE seqrelid = seq
$$;
COMMENT ON FUNCTION idgen_private.is_retired(regclass)
    IS 'whether a conversion has stopped a sequence from giving numbers';

CREATE FUNCTION idgen_private.unused_sequence_name(tbl regclass, col name, taken text[])
    RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stem text := relname || '_' || col FROM pg_class WHERE oid = tbl;
    schema constant regnamespace := relnamespace FROM pg_class WHERE oid = tbl;
    attempt integer := 0;
    bare text;
    qualified text;
BEGIN
    LOOP
        bare := concat(stem, '_seq', nullif(attempt, 0));
        qualified := format('%s.%I', schema, bare);
        IF bare::name::text <> bare THEN
            stem := left(stem, -1);
        ELSIF qualified = ANY (taken) OR to_regclass(qualified) IS NOT NULL
            OR to_regtype(qualified) IS NOT NULL
        THEN
            attempt := attempt + 1;
        ELSE
            RETURN qualified;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.unused_sequence_name(regclass, name, text[])
    IS 'a free name for a column''s sequence, like the one that bigserial would choose';

CREATE FUNCTION idgen_private.define_grants(target text, owner oid, col name, acl aclitem[])
    RETURNS SETOF text LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM (SELECT min(n) AS n, grantor, format('GRANT %s ON %s TO %s%s',
            string_agg(privilege || coalesce(' (' || quote_ident(col) || ')', ''), ', ' ORDER BY n),
            target, idgen_private.role_name(grantee),
            CASE WHEN grantable THEN ' WITH GRANT OPTION' END) AS grant_statement
        FROM aclexplode(acl) WITH ORDINALITY e (grantor, grantee, privilege, grantable, n)
        GROUP BY grantor, grantee, grantable) grants
    CROSS JOIN unnest(ARRAY[format('SET LOCAL ROLE %s', grantor::regrole), grant_statement,
        format('SET LOCAL ROLE %L', current_setting('role'))]) WITH ORDINALITY s (statement, part)
    WHERE grantor <> owner OR part = 2
    ORDER BY n, part
$$;
COMMENT ON FUNCTION idgen_private.define_grants(text, oid, name, aclitem[])
    IS 'the statements that give an object or a column these privileges';

CREATE FUNCTION idgen_private.define_privileges(target text, type "char", schema oid, owner oid,
        acl aclitem[])
    RETURNS SETOF text LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest(format('REVOKE ALL ON %s FROM %s', target,
            concat_ws(', ', CASE type WHEN 'f' THEN 'PUBLIC' END, owner::regrole, grantees))
        || ARRAY(SELECT idgen_private.define_grants(target, owner, NULL,
            coalesce(acl, acldefault(lower(type)::"char", owner)))))
    FROM (SELECT string_agg(DISTINCT idgen_private.role_name(grantee), ', ') AS grantees
        FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = type
            AND defaclnamespace IN (0, schema)) defaults
    WHERE acl IS NOT NULL OR grantees IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_private.define_privileges(text, "char", oid, oid, aclitem[])
    IS 'the statements that give a new object exactly these privileges';

CREATE FUNCTION idgen_private.define_owner(target text, owner oid) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER %s OWNER TO %s', target, owner::regrole)
    WHERE pg_get_userbyid(owner) <> current_user
$$;
COMMENT ON FUNCTION idgen_private.define_owner(text, oid)
    IS 'the statement that gives a new object to its owner, unless that is the caller';

CREATE FUNCTION idgen_private.define_options(rel regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT '(' || string_agg(format('%s%I = %L', prefix, option_name, option_value), ', '
        ORDER BY prefix, ordinality) || ')'
    FROM pg_class r, LATERAL (VALUES (r.oid, ''), (r.reltoastrelid, 'toast.')) parts (part, prefix)
    JOIN pg_class c ON c.oid = part CROSS JOIN pg_options_to_table(c.reloptions) WITH ORDINALITY
    WHERE r.oid = rel
$$;
COMMENT ON FUNCTION idgen_private.define_options(regclass)
    IS 'a relation''s options, in parentheses, or null if it has none';

CREATE FUNCTION idgen_private.define_column_options(rel regclass, target text) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE ONLY %s ALTER %I SET %s', target, attname, setting)
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    CROSS JOIN unnest(ARRAY[
        'STATISTICS ' || nullif(attstattarget, -1),
        -- Recent minor releases keep an option of their own here, which is not ours to copy.
        (SELECT '(' || string_agg(pair, ', ') || ')' FROM unnest(attoptions) pair
         WHERE NOT starts_with(pair, 'pg_attver=')),
        'STORAGE ' || CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN' WHEN 'm' THEN 'MAIN'
            WHEN 'e' THEN 'EXTERNAL' WHEN 'x' THEN 'EXTENDED' END,
        'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END
    ]) setting
    WHERE attrelid = rel AND attnum > 0 AND setting IS NOT NULL ORDER BY attnum, setting
$$;
COMMENT ON FUNCTION idgen_private.define_column_options(regclass, text)
    IS 'the statements that say how a relation''s columns are stored and analyzed';

CREATE FUNCTION idgen_private.define_trimmings(rel regclass) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.define_privileges(rel::text, 'r', relnamespace, relowner, relacl)
    FROM pg_class WHERE oid = rel
    UNION ALL
    SELECT idgen_private.define_grants(rel::text, relowner, attname, attacl)
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE attrelid = rel AND attacl IS NOT NULL AND NOT attisdropped
    UNION ALL
    SELECT format('ALTER TABLE ONLY %s %s', rel, string_agg(
        format('ALTER %I SET DEFAULT %s', attname, pg_get_expr(adbin, rel)), ', ' ORDER BY attnum))
    FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = rel AND attgenerated = '' HAVING count(*) > 0
    UNION ALL
    SELECT idgen_private.define_comment('pg_class', rel, objsubid)
    FROM pg_description WHERE (objoid, classoid) = (rel, 'pg_class'::regclass)
$$;
COMMENT ON FUNCTION idgen_private.define_trimmings(regclass)
    IS 'the statements that give a table or view and its columns privileges, defaults and comments';

CREATE FUNCTION idgen_private.define_index(index regclass, head text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat(command, head,
        substr(left(whole, length(whole) - length(predicate)), 1 + length(format('%s%I ON %s%s',
            command, relname, CASE relkind WHEN 'I' THEN 'ONLY ' END, indrelid::regclass))),
        ' TABLESPACE ' || quote_ident(spcname), predicate)
    FROM pg_index
    JOIN pg_class c ON c.oid = indexrelid
    LEFT JOIN pg_tablespace s ON s.oid = reltablespace
    CROSS JOIN pg_get_indexdef(index) whole
    CROSS JOIN concat('CREATE ', CASE WHEN indisunique THEN 'UNIQUE ' END, 'INDEX ') command
    CROSS JOIN concat(' WHERE ' || pg_get_expr(indpred, indrelid)) predicate
    WHERE indexrelid = index
$$;
COMMENT ON FUNCTION idgen_private.define_index(regclass, text)
    IS 'the statement that builds an index like this one';

CREATE FUNCTION idgen_private.define_index_extras(index regclass, target text) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER INDEX %s ALTER %s SET STATISTICS %s', target, attnum, attstattarget)
    FROM pg_attribute WHERE attrelid = index AND attstattarget >= 0
    UNION ALL
    SELECT format('ALTER INDEX %s DEPENDS ON EXTENSION %I', target, extname)
    FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE (classid, objid, deptype) = ('pg_class'::regclass, index, 'x')
$$;
COMMENT ON FUNCTION idgen_private.define_index_extras(regclass, text)
    IS 'the statements that give an index what its definition leaves out';

CREATE OR REPLACE FUNCTION idgen_private.define_index_settings(index regclass) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE %s %s %I', indrelid::regclass, action, relname)
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    CROSS JOIN LATERAL (VALUES (indisclustered, 'CLUSTER ON'),
        (indisreplident, 'REPLICA IDENTITY USING INDEX')) uses (is_used, action)
    WHERE indexrelid = index AND is_used
    UNION ALL
    SELECT idgen_private.define_comment('pg_class', index)
$$;
COMMENT ON FUNCTION idgen_private.define_index_settings(regclass)
    IS 'the statements that give an index its uses and its comment';

CREATE FUNCTION idgen_private.define_view(view regclass, target text, query text) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest(concat('CREATE ', CASE relpersistence WHEN 't'
        THEN 'TEMP ' END, kind, ' ', target,
            (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = relam),
            ' WITH ' || idgen_private.define_options(view),
            (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace
                WHERE oid = reltablespace),
            ' AS', rtrim(query, ';'), CASE relkind WHEN 'm' THEN ' WITH NO DATA' END)
        || ARRAY(SELECT idgen_private.define_owner(kind || ' ' || target, relowner)))
    FROM pg_class, concat(CASE relkind WHEN 'm' THEN 'MATERIALIZED ' END, 'VIEW') kind
    WHERE oid = view
    UNION ALL
    SELECT idgen_private.define_column_options(view, target)
$$;
COMMENT ON FUNCTION idgen_private.define_view(regclass, text, text)
    IS 'the statements that make a view or a materialized view, with this name and query';

CREATE FUNCTION idgen_private.define_function(function regprocedure) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest(rtrim(pg_get_functiondef(function), E'\n') || ARRAY(
        SELECT idgen_private.define_owner(target, proowner)
        UNION ALL SELECT idgen_private.define_privileges(target, 'f', pronamespace, proowner,
            proacl)
        UNION ALL SELECT idgen_private.define_comment('pg_proc', function)))
    FROM pg_proc, concat('ROUTINE ', function) target WHERE oid = function
$$;
COMMENT ON FUNCTION idgen_private.define_function(regprocedure)
    IS 'the statements that make a function or a procedure';

CREATE FUNCTION idgen_private.define_publishing(membership oid) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    choice text;
BEGIN
    IF current_setting('server_version_num')::integer >= 150000 THEN
        SELECT concat(
            (SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')'
                FROM pg_attribute WHERE attrelid = prrelid AND attnum = ANY (prattrs)),
            ' WHERE (' || pg_get_expr(prqual, prrelid) || ')')
        INTO choice FROM pg_publication_rel WHERE oid = membership;
    END IF;
    RETURN format('ALTER PUBLICATION %I ADD TABLE ONLY %s%s', pubname, prrelid::regclass, choice)
    FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE r.oid = membership;
END
$$;
COMMENT ON FUNCTION idgen_private.define_publishing(oid)
    IS 'the statement that adds a table to a publication';

CREATE OR REPLACE FUNCTION idgen_private.define(class regclass, object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    CASE class WHEN 'pg_class'::regclass THEN
        RETURN QUERY SELECT idgen_private.define_view(object, object::regclass::text,
                pg_get_viewdef(object))
            UNION ALL SELECT idgen_private.define_trimmings(object);
        RETURN QUERY SELECT unnest(
                idgen_private.define_index(c.oid, format('%I ON %s', relname, object::regclass))
                || ARRAY(SELECT idgen_private.define_index_extras(c.oid, c.oid::regclass::text)
                    UNION ALL SELECT idgen_private.define_index_settings(c.oid)))
            FROM pg_index JOIN pg_class c ON c.oid = indexrelid
            WHERE indrelid = object AND indisvalid ORDER BY relname;
        RETURN QUERY SELECT idgen_private.define_statistics(oid)
            FROM pg_statistic_ext WHERE stxrelid = object ORDER BY stxname;
    WHEN 'pg_proc'::regclass THEN
        RETURN QUERY SELECT idgen_private.define_function(object);
    WHEN 'pg_publication_rel'::regclass THEN
        RETURN NEXT idgen_private.define_publishing(object);
    WHEN 'pg_attrdef'::regclass THEN
        RETURN QUERY SELECT format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s', adrelid::regclass,
                attname, pg_get_expr(adbin, adrelid))
            FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
            WHERE oid = object;
    WHEN 'pg_rewrite'::regclass THEN
        RETURN NEXT rtrim(pg_get_ruledef(object), ';');
        RETURN QUERY SELECT idgen_private.define_firing(ev_class, 'RULE', rulename, ev_enabled)
            FROM pg_rewrite WHERE oid = object
            UNION ALL SELECT idgen_private.define_comment(class, object);
    WHEN 'pg_policy'::regclass THEN
        RETURN QUERY SELECT concat(
                format('CREATE POLICY %I ON %s AS %s FOR %s TO %s', polname, polrelid::regclass,
                    CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                    CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                        WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                    (SELECT string_agg(idgen_private.role_name(r), ', ') FROM unnest(polroles) r)),
                ' USING (' || pg_get_expr(polqual, polrelid) || ')',
                ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')
            FROM pg_policy WHERE oid = object
            UNION ALL SELECT idgen_private.define_comment(class, object);
    WHEN 'pg_trigger'::regclass THEN
        -- Each partition's copy can be disabled on its own.
        RETURN NEXT pg_get_triggerdef(object);
        RETURN QUERY SELECT unnest(
                ARRAY(SELECT idgen_private.define_firing(rel, 'TRIGGER', t.tgname, t.tgenabled)
                    UNION ALL SELECT idgen_private.define_comment(class, t.oid)
                    UNION ALL SELECT idgen_private.define_comment('pg_constraint', t.tgconstraint)))
            FROM pg_trigger root, idgen_private.convert_family(root.tgrelid) rel, pg_trigger t
            WHERE root.oid = object AND (t.tgrelid, t.tgname) = (rel, root.tgname)
                AND (t.oid = object OR t.tgparentid <> 0);
    END CASE;
END
$$;
COMMENT ON FUNCTION idgen_private.define(regclass, oid)
    IS 'the statements that make an object that a conversion has dropped';

CREATE OR REPLACE FUNCTION idgen_private.define_drop(class regclass, object oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(
        (SELECT format('ALTER TABLE ONLY %s ALTER %I DROP DEFAULT', adrelid::regclass, attname)
            FROM pg_attrdef a JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
            WHERE (a.tableoid, a.oid) = (class, object)),
        (SELECT format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, prrelid::regclass)
            FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
            WHERE (r.tableoid, r.oid) = (class, object)),
        format('DROP %s %s', upper(type COLLATE "C"), identity))
    FROM pg_identify_object(class, object, 0)
$$;
COMMENT ON FUNCTION idgen_private.define_drop(regclass, oid)
    IS 'the statement that drops an object that define() can make again';

CREATE FUNCTION idgen_private.convert_column_obstacles(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH widened AS (
        SELECT l.*, c.reltype, c.reloftype FROM unnest(linked) l JOIN pg_class c ON c.oid = rel
        WHERE narrow
    ), keys AS (
        SELECT * FROM unnest(linked) WHERE is_key
    ), changed AS (
        SELECT rel FROM widened UNION SELECT idgen_private.convert_family(rel) FROM keys
        UNION SELECT unnest(replaced)
    )
    SELECT format('%s has type %s, a domain narrower than bigint', label, type)
    FROM widened WHERE type NOT IN ('smallint'::regtype, 'integer'::regtype)
    UNION
    SELECT format('%s is defined by type %s', label, reloftype::regtype)
    FROM widened WHERE reloftype <> 0
    UNION
    -- A row type can also be stored inside an array, a domain, a range or another row type.
    SELECT format('%s stores rows of table %s', pg_describe_object(classid, objid, objsubid), rel)
    FROM (WITH RECURSIVE holders (rel, type) AS (
            SELECT rel, reltype FROM widened
            UNION
            SELECT rel, coalesce(c.reltype, objid) FROM holders
            JOIN pg_depend ON (refclassid, refobjid) = ('pg_type'::regclass, type)
            LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
                AND c.relkind IN ('c', 'v')
            WHERE classid = refclassid OR c.oid IS NOT NULL
        ) TABLE holders) holders
    JOIN pg_depend ON (refclassid, refobjid) = ('pg_type'::regclass, type)
    JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid) AND c.relkind IN ('r', 'p', 'm', 'i')
    UNION
    SELECT format('%s refers to column %I of table %s, which would stay narrower than bigint',
        label, a.attname, a.attrelid::regclass)
    FROM keys
    JOIN pg_constraint c ON c.conrelid = rel AND c.contype = 'f' AND c.conparentid = 0
    JOIN pg_attribute a ON a.attrelid = confrelid
        AND a.attnum = confkey[array_position(conkey, num)]
    WHERE a.attlen IN (2, 4) AND (a.attrelid, a.attnum) NOT IN (SELECT rel, num FROM unnest(linked))
    UNION
    SELECT format('foreign table %s keeps its rows on another server', rel)
    FROM changed JOIN pg_foreign_table ON ftrelid = rel
    UNION
    SELECT format('table %s belongs to role %s', rel, relowner::regrole)
    FROM changed JOIN pg_class c ON c.oid = rel WHERE NOT pg_has_role(relowner, 'USAGE')
    UNION
    SELECT format('table %s is a temporary table of another session', rel)
    FROM changed JOIN pg_class c ON c.oid = rel WHERE pg_is_other_temp_schema(relnamespace)
    UNION
    SELECT format('row security on table %s could hide its greatest id', rel)
    FROM keys WHERE row_security_active(rel)
    UNION
    SELECT format(problem, t.oid::regclass)
    FROM idgen_private.convert_foreign_keys(linked, replaced) JOIN pg_class t ON t.oid = confrelid
    CROSS JOIN LATERAL (VALUES
        ('row security on table %s could hide rows that a foreign key refers to',
            t.relforcerowsecurity AND row_security_active(t.oid)
            AND pg_has_role(t.relowner, 'USAGE') AND t.oid NOT IN (SELECT rel FROM keys)),
        ('a foreign key must be made again, which takes the REFERENCES privilege on table %s',
            false = ANY (SELECT has_column_privilege(t.oid, unnest(confkey), 'REFERENCES')))
    ) problems (problem, is_there)
    WHERE is_there
$$;
COMMENT ON FUNCTION idgen_private.convert_column_obstacles(idgen_private.linked_column[],
        regclass[])
    IS 'why these columns cannot be converted';

CREATE FUNCTION idgen_private.convert_dependent_obstacles(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- Views and functions stand alone: they have an owner and privileges of their own.
    WITH dependents AS (
        SELECT * FROM idgen_private.convert_dependents(linked, replaced)
    ), remade AS (
        SELECT d.*, coalesce(pubowner, proowner, relowner) AS owner, relispopulated, prolang,
            coalesce(pronamespace, relnamespace) AS schema, coalesce(proacl, relacl) AS acl,
            step < 100 AS stands_alone
        FROM dependents d LEFT JOIN pg_class c ON c.oid = rel
        LEFT JOIN pg_proc f ON (f.tableoid, f.oid) = (class, object)
        LEFT JOIN pg_publication_rel u ON (u.tableoid, u.oid) = (class, object)
        LEFT JOIN pg_publication p ON p.oid = prpubid
        WHERE fate = 'remade'
    )
    SELECT format('%s depends on %s', label, needs) FROM dependents WHERE fate = 'obstacle'
    UNION
    -- GROUP BY can rely on a primary key of which the column is only an INCLUDE.
    SELECT format('%s depends on %s', pg_describe_object(classid, objid, 0), label)
    FROM dependents JOIN pg_depend ON (refclassid, refobjid, deptype) = (class, object, 'n')
    LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
    WHERE kind = 'table constraint' AND NOT EXISTS (SELECT FROM dependents d
        WHERE d.object IN (objid, ev_class))
    UNION
    SELECT format('%s depends on %s, and %s', label, needs, problem)
    FROM remade CROSS JOIN LATERAL (
        SELECT format('belongs to role %s', owner::regrole)
        WHERE NOT pg_has_role(owner, 'USAGE')
            OR (stands_alone AND NOT idgen_private.may_become(owner))
        UNION ALL
        SELECT 'is temporary in another session' WHERE pg_is_other_temp_schema(schema)
        UNION ALL
        SELECT format('belongs to %s', pg_describe_object(refclassid, refobjid, 0))
        FROM pg_depend WHERE (classid, objid) = (class, object) AND deptype IN ('e', 'x')
        UNION ALL
        SELECT 'has a security label' FROM pg_seclabel WHERE (classoid, objoid) = (class, object)
        UNION ALL
        SELECT format('role %I may not create it in schema %s', rolname, schema::regnamespace)
        FROM pg_roles r
        WHERE stands_alone AND (r.oid = owner OR rolname = current_user)
            AND NOT has_schema_privilege(r.oid, schema, 'CREATE')
            AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
        UNION ALL
        SELECT format('has a privilege that only role %s can grant again', grantor::regrole)
        FROM (SELECT acl UNION ALL
            SELECT attacl FROM pg_attribute WHERE attrelid = rel) a (list), aclexplode(list)
        WHERE stands_alone AND grantor <> owner AND NOT idgen_private.may_become(grantor)
        UNION ALL
        SELECT format('its owner may not read %s to fill it again', refobjid::regclass)
        FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
        WHERE kind = 'materialized view' AND relispopulated AND r.ev_class = object
            AND refclassid = class AND refobjid <> object
            AND NOT has_column_privilege(owner, refobjid,
                nullif(refobjsubid, 0)::smallint, 'SELECT')
        UNION ALL
        SELECT format('only a superuser may use its language, %I', lanname) FROM pg_language
        WHERE oid = prolang AND NOT lanpltrusted AND current_setting('is_superuser') = 'off'
        UNION ALL
        SELECT format('making it again takes the EXECUTE privilege on %s', tgfoid::regprocedure)
        FROM pg_trigger t
        WHERE (t.tableoid, t.oid) = (class, object)
            AND NOT has_function_privilege(tgfoid, 'EXECUTE')
    ) problems (problem)
$$;
COMMENT ON FUNCTION idgen_private.convert_dependent_obstacles(idgen_private.linked_column[],
        regclass[])
    IS 'what depends on these columns and cannot be made again';

CREATE OR REPLACE FUNCTION idgen_private.convert_rehearsal_steps(linked idgen_private.linked_column[])
    RETURNS TABLE (label text, statement text, rel regclass, makes boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH remade AS (
        SELECT * FROM idgen_private.convert_dependents(linked)
        WHERE fate = 'remade' AND kind NOT IN ('default value', 'publication relation')
    ), widened AS (
        SELECT rel, string_agg(format('ALTER %I TYPE bigint', name), ', ') AS changes
        FROM unnest(linked) WHERE narrow GROUP BY rel
    ), tables AS (
        SELECT rel FROM widened UNION SELECT rel FROM remade WHERE rel IS NOT NULL
        EXCEPT SELECT rel FROM remade WHERE object = rel
    ), steps (step, rel, makes, label, statement) AS (
        SELECT -2, rel, true, format('table %s', rel),
            format('CREATE TEMP TABLE %s AS TABLE ONLY %s LIMIT %s',
                idgen_private.stand_in(rel), rel, CASE WHEN changes IS NULL THEN 0 ELSE 100 END)
        FROM tables LEFT JOIN widened USING (rel)
        UNION ALL
        SELECT -1, rel, false, format('table %s', rel), format('ALTER TABLE %s %s', rel, changes)
        FROM widened
        UNION ALL
        SELECT 0, rel, false, pg_describe_object(c.tableoid, c.oid, 0),
            format('ALTER TABLE %s ADD %s', rel, pg_get_constraintdef(c.oid))
        FROM tables JOIN pg_constraint c ON conrelid = rel AND contype IN ('c', 'p', 'u', 'x')
        UNION ALL
        SELECT 100, indrelid, false, format('index %s', indexrelid::regclass),
            idgen_private.define_index(indexrelid, 'ON ' || indrelid::regclass)
        FROM pg_index WHERE NOT indisprimary AND NOT indisexclusion AND indrelid IN
            (SELECT rel FROM widened UNION SELECT rel FROM remade WHERE object = rel)
        UNION ALL
        SELECT 100, rel, false, pg_describe_object(s.tableoid, s.oid, 0),
            format('CREATE STATISTICS pg_temp.idgen_%s ON %s FROM %s', s.oid,
                pg_get_statisticsobjdef_columns(s.oid), rel)
        FROM widened JOIN pg_statistic_ext s ON stxrelid = rel
        UNION ALL
        SELECT step, rel, object = rel, label, CASE kind
                WHEN 'view' THEN format('CREATE TEMP VIEW %s AS %s',
                    idgen_private.stand_in(rel), pg_get_viewdef(rel))
                WHEN 'materialized view' THEN format('CREATE TEMP TABLE %s AS %s WITH NO DATA',
                    idgen_private.stand_in(rel), rtrim(pg_get_viewdef(rel), ';'))
                ELSE (SELECT idgen_private.define(class, object) LIMIT 1) END
        FROM remade WHERE rel IS NOT NULL
        UNION ALL
        SELECT step, NULL, false, label,
            format('CREATE %s pg_temp.%s; DROP ROUTINE pg_temp.%I(%s)', kind,
            substr(whole, 1 + length(format('CREATE OR REPLACE %s %s.', kind,
                pronamespace::regnamespace))),
            proname, pg_get_function_identity_arguments(object))
        FROM remade JOIN pg_proc p ON (p.tableoid, p.oid) = (class, object),
            pg_get_functiondef(object) whole
        WHERE prosqlbody IS NOT NULL
    )
    SELECT label, statement, rel, makes FROM steps ORDER BY step, label COLLATE "C"
$$;

CREATE OR REPLACE FUNCTION idgen_private.convert_rehearse(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET default_tablespace = ''
AS $$
DECLARE
    step record;
    made regclass[] := '{}';
    change text;
BEGIN
    IF NOT EXISTS (SELECT FROM unnest(linked) JOIN pg_class c ON c.oid = rel
        WHERE narrow AND relpersistence <> 't')
    THEN
        RETURN;
    ELSIF current_setting('transaction_read_only')::boolean
        OR NOT has_database_privilege(current_database(), 'TEMP')
    THEN
        RAISE WARNING 'could not rehearse the conversion' USING
            DETAIL = 'An index, constraint or view that needs the narrow type would go unnoticed.',
            HINT = 'The rehearsal needs a transaction that may create temporary tables.';
        RETURN;
    END IF;

    BEGIN
        FOR step IN SELECT * FROM idgen_private.convert_rehearsal_steps(linked) LOOP
            -- If its stand-in could not be made, this step would change the real relation.
            CONTINUE WHEN NOT step.makes AND step.rel <> ALL (made);
            BEGIN
                PERFORM idgen_private.run_on_stand_ins(step.statement, made);
                IF step.makes THEN
                    made := made || step.rel;
                END IF;
            EXCEPTION WHEN OTHERS THEN
                -- It is no fault if a function that takes a table's rows rejects the stand-in's.
                IF step.statement NOT LIKE '%.*%' OR SQLSTATE NOT IN ('42883', '42846') THEN
                    RETURN NEXT format('%s cannot be made again: %s', step.label, SQLERRM);
                END IF;
            END;
        END LOOP;

        -- The sum of a bigint is a numeric, for instance, which divides in another way.
        FOR change IN
            SELECT format('column %I of view %s will have type %s, not %s', was.attname, rel,
                now.atttypid::regtype, was.atttypid::regtype)
            FROM unnest(made) rel JOIN pg_attribute was ON was.attrelid = rel AND was.attnum > 0
            JOIN pg_attribute now ON now.attname = was.attname
                AND now.attrelid = to_regclass('pg_temp.' || idgen_private.stand_in(rel))
            JOIN pg_type t ON t.oid = now.atttypid
            WHERE now.atttypid <> ALL (was.atttypid || '{bigint, bigint[]}'::regtype[]::oid[])
                AND typnamespace <> pg_my_temp_schema()
            ORDER BY 1
        LOOP
            RAISE WARNING USING MESSAGE = change,
                HINT = 'If its values must stay as they are, cast them.';
        END LOOP;
        RAISE transaction_rollback;
    EXCEPTION WHEN transaction_rollback THEN
        RETURN;
    END;
END
$$;

CREATE FUNCTION idgen_private.convert_row_obstacles(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    problem text;
    query text;
    is_there boolean;
BEGIN
    FOR problem, query IN
        SELECT format('%s does not hold for all rows', pg_describe_object(c.tableoid, c.oid, 0)),
            format('SELECT true FROM ONLY %s WHERE NOT (%s) LIMIT 1', rel, pg_get_expr(conbin, rel))
        FROM pg_constraint c, CAST(conrelid AS regclass) rel
        WHERE contype = 'c' AND convalidated AND (rel = ANY (replaced) OR EXISTS (
            SELECT FROM unnest(linked) l WHERE l.rel = conrelid AND narrow AND num = ANY (conkey)))
        UNION
        SELECT format('column %I of table %s cannot be computed', attname, rel),
            format('SELECT count(%s) < 0 FROM (TABLE ONLY %s LIMIT 100) t',
                pg_get_expr(adbin, rel), rel)
        FROM unnest(replaced) rel JOIN pg_attribute ON attrelid = rel AND attgenerated = 's'
        JOIN pg_attrdef ON (adrelid, adnum) = (rel, attnum)
        UNION
        SELECT format('%s cannot be filled again', label), idgen_private.as_role(relowner,
            format('SELECT count(q.*) < 0 FROM (%s) q', rtrim(pg_get_viewdef(rel), ';')))
        FROM idgen_private.convert_dependents(linked, replaced) JOIN pg_class c ON c.oid = rel
        WHERE kind = 'materialized view' AND relispopulated
        UNION
        SELECT format('unique index %s is invalid, and would be built again', i.oid::regclass),
            'SELECT true'
        FROM pg_index JOIN pg_class i ON i.oid = indexrelid
        WHERE indisunique AND NOT indisvalid AND relkind = 'i'
            AND (indrelid = ANY (replaced)
                OR indrelid IN (SELECT rel FROM unnest(linked) WHERE narrow))
        UNION
        -- A table that is replaced gets another OID.
        SELECT format('column %I of table %s holds the OID of a table that would be replaced',
                attname, c.oid::regclass),
            format('SELECT true FROM ONLY %s WHERE %I = ANY (%L::regclass[]) LIMIT 1',
                c.oid::regclass,
                attname, replaced)
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE atttypid = 'regclass'::regtype AND relkind = 'r' AND relpersistence <> 't'
            AND replaced <> '{}' AND has_column_privilege(c.oid, attnum, 'SELECT')
            AND has_schema_privilege(relnamespace, 'USAGE')
    LOOP
        BEGIN
            EXECUTE query INTO is_there;
            IF is_there THEN
                RETURN NEXT problem;
            END IF;
            RAISE transaction_rollback;
        EXCEPTION WHEN transaction_rollback THEN
            NULL;
        WHEN OTHERS THEN
            RETURN NEXT format('%s: %s', problem, SQLERRM);
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_row_obstacles(idgen_private.linked_column[], regclass[])
    IS 'what the tables'' rows show would stop a conversion';

CREATE OR REPLACE FUNCTION idgen_private.function_hazards(linked idgen_private.linked_column[])
    RETURNS TABLE (message text, hint text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH holders AS MATERIALIZED (
        SELECT l.*, relname, idgen_private.word_pattern(relname) AS table_word,
            idgen_private.word_pattern(name) AS column_word
        FROM unnest(linked) l JOIN pg_class c ON c.oid = rel
    ), functions AS MATERIALIZED (
        SELECT f.oid, proname, source, lower(source) AS lower_source, typrelid,
            idgen_private.is_narrow(prorettype) AS returns_narrow,
            ARRAY(SELECT coalesce(name, '')
                FROM unnest(coalesce(proallargtypes, proargtypes), proargnames) a (type, name)
                WHERE idgen_private.is_narrow(type)) AS narrow_arguments
        FROM idgen_private.user_functions(), LATERAL (SELECT (function).*) f
        JOIN pg_type t ON t.oid = prorettype
    ), users AS MATERIALIZED (
        SELECT f.*, is_key, label, name, column_word
        FROM holders JOIN functions f ON strpos(lower_source, lower(relname)) > 0
        WHERE parents = 0 AND source ~* table_word AND source ~* column_word
        UNION
        -- A trigger can also be told the column's name in its arguments.
        SELECT f.*, is_key, label, name, column_word
        FROM holders JOIN pg_trigger ON (tgrelid, tgparentid) = (rel, 0)
        JOIN functions f ON f.oid = tgfoid
        WHERE source || replace(' ' || encode(tgargs, 'escape'), '\000', ' ') ~* column_word
    ), comparers AS (
        SELECT is_key, label, f.tableoid AS class, f.oid AS object,
            pg_get_expr(adbin, rel) AS source
        FROM holders JOIN pg_attrdef f ON (adrelid, adnum) = (rel, num) WHERE NOT is_key
        UNION ALL
        SELECT is_key, label, classid, objid,
            concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
        FROM holders
        JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, rel, num)
        JOIN pg_policy p ON (p.tableoid, p.oid) = (classid, objid)
    ), suspects (class, object, is_key, label) AS (
        SELECT 'pg_proc'::regclass::oid, oid, is_key, label FROM users
        WHERE returns_narrow OR narrow_arguments <> '{}'
            OR source ~* '\m(integer|int[24]?|smallint)\M|advisory\w*\s*\([^()]*,'
            OR EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (typrelid, name)
                AND idgen_private.is_narrow(atttypid) AND attrelid NOT IN (SELECT rel FROM holders))
        UNION
        SELECT 'pg_proc'::regclass, f.oid, is_key, label
        FROM functions f JOIN users u ON strpos(u.lower_source, lower(f.proname)) > 0
        WHERE f.narrow_arguments <> '{}'
            AND u.source ~* (idgen_private.word_pattern(f.proname) || '"?\s*\([^()]*'
                || column_word)
        UNION
        SELECT 'pg_proc'::regclass, f.oid, is_key, label
        FROM functions f, unnest(narrow_arguments) argument, holders
        WHERE parents = 0 AND argument ~* 'ids?$'
            AND idgen_private.names_reference(argument, CASE WHEN is_key THEN relname END, name)
        UNION
        -- As in tenant_id = current_setting('app.tenant')::integer, or a function that does so.
        SELECT class, object, is_key, label FROM comparers WHERE source ~ '\)::(integer|smallint)'
        UNION
        SELECT refclassid, f.oid, is_key, label
        FROM comparers JOIN pg_depend
            ON (classid, objid, refclassid) = (class, object, 'pg_proc'::regclass)
        JOIN functions f ON f.oid = refobjid WHERE returns_narrow OR narrow_arguments <> '{}'
    )
    SELECT format('%s seems to handle %s as a narrow integer', pg_describe_object(class, object, 0),
            (array_agg(label ORDER BY is_key DESC, label COLLATE "C"))[1]),
        'Give its arguments, variables, casts and result the type bigint where they hold these ids.'
    FROM suspects GROUP BY class, object
$$;

CREATE FUNCTION idgen_private.call_resolves(call text, path text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    query constant text := format('SELECT CASE WHEN false THEN %s END IS NULL', call);
BEGIN
    PERFORM set_config('search_path', path, true);
    EXECUTE query;
    RETURN true;
EXCEPTION WHEN undefined_function THEN
    RETURN false;
WHEN OTHERS THEN
    RETURN true;  -- such as a procedure, which is found but cannot be called in this way
END
$$;
COMMENT ON FUNCTION idgen_private.call_resolves(text, text)
    IS 'whether the server finds a call''s function';

CREATE FUNCTION idgen_private.broken_calls(linked idgen_private.linked_column[]) RETURNS SETOF text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH calls AS MATERIALIZED (
        SELECT tgrelid, tgfoid, call[1] AS name, call[3] AS arguments, coalesce(
            (SELECT substr(s, 13) FROM unnest(proconfig) s WHERE s ^@ 'search_path='),
            (SELECT reset_val FROM pg_settings WHERE name = 'search_path')) AS path
        FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid,
            regexp_matches(regexp_replace(prosrc, $re$'[^']*'|--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/$re$, ' ', 'g'),
                $re$((?:\w+\.)?(\w+))\s*\(([^();]*\m(?:new|old)\.[^();]*)\)$re$, 'gi') call
        WHERE tgrelid IN (SELECT rel FROM unnest(linked) WHERE narrow) AND tgenabled IN ('O', 'A')
            AND tgparentid = 0 AND EXISTS (SELECT FROM pg_proc WHERE proname = lower(call[2])::name)
    ), typed AS MATERIALIZED (
        SELECT calls.*, narrowly, widely FROM calls, LATERAL (
            SELECT string_agg(concat('NULL', '::' || format_type(atttypid, NULL)), ', ' ORDER BY n),
                string_agg(concat('NULL', '::' || CASE WHEN narrow THEN 'bigint'
                    ELSE format_type(atttypid, NULL) END), ', ' ORDER BY n)
            FROM string_to_table(arguments, ',') WITH ORDINALITY a (argument, n)
            LEFT JOIN pg_attribute ON attrelid = tgrelid AND attname =
                (parse_ident(substring(argument
                    FROM '(?i)^\s*(?:new|old)\.([a-z_]\w*|"[^"]+")\s*$')))[1]
            LEFT JOIN unnest(linked) l ON (rel, num) = (attrelid, attnum)) types (narrowly, widely)
        WHERE narrowly <> widely
    )
    SELECT format('function %s() must take a bigint, since it is given a widened column by %s',
        name,
        string_agg(DISTINCT tgfoid::regprocedure::text COLLATE "C", ', '))
    FROM typed WHERE idgen_private.call_resolves(format('%s(%s)', name, narrowly), path)
        AND NOT idgen_private.call_resolves(format('%s(%s)', name, widely), path)
    GROUP BY name
$$;
COMMENT ON FUNCTION idgen_private.broken_calls(idgen_private.linked_column[])
    IS 'the calls in triggers that will fail once the columns are widened';

CREATE FUNCTION idgen_private.convert_relations(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS regclass[] LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH relations (rel, rank) AS (
        SELECT rel, CASE WHEN object = rel THEN -step ELSE 1 END
        FROM idgen_private.convert_dependents(linked, replaced) WHERE fate = 'remade'
        UNION SELECT rel, 0 FROM unnest(linked) WHERE is_key
        UNION SELECT rel, 1 FROM unnest(linked) WHERE narrow AND parents = 0
        UNION SELECT rel, 1 FROM unnest(replaced) rel
            WHERE rel NOT IN (SELECT inhrelid FROM pg_inherits)
        UNION SELECT unnest(ARRAY[conrelid, confrelid]), 1
            FROM idgen_private.convert_foreign_keys(linked, replaced)
        UNION SELECT seq, 2 FROM idgen_private.key_sequences(linked)
            WHERE (link = 'a' OR NOT is_shared) AND NOT idgen_private.citus_holds_sequence(seq, rel)
        UNION SELECT seq, 2 FROM idgen_private.owned_sequences(replaced || ARRAY(
                SELECT rel FROM unnest(linked) WHERE narrow))
            WHERE (rel = ANY (replaced) OR (rel, name) IN (SELECT rel, name FROM unnest(linked)))
                AND NOT idgen_private.citus_holds_sequence(seq, rel)
    )
    SELECT ARRAY(SELECT rel FROM relations JOIN pg_class c ON c.oid = rel
        WHERE NOT pg_is_other_temp_schema(relnamespace) AND CASE WHEN relkind IN ('r', 'p')
            THEN has_table_privilege(rel, 'UPDATE, DELETE, TRUNCATE') OR rel = ANY (replaced)
            ELSE pg_has_role(relowner, 'USAGE') END
        GROUP BY rel ORDER BY min(rank), rel::text COLLATE "C")
$$;
COMMENT ON FUNCTION idgen_private.convert_relations(idgen_private.linked_column[], regclass[])
    IS 'the tables, views and sequences that a conversion must lock';

CREATE FUNCTION idgen_private.lock_room() RETURNS integer
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT current_setting('max_locks_per_transaction')::integer * sum(setting::integer)
    FROM pg_settings WHERE name IN
        ('max_connections', 'max_prepared_transactions', 'max_worker_processes', 'max_wal_senders')
$$;
COMMENT ON FUNCTION idgen_private.lock_room() IS 'how many locks the server is sure to hold';

CREATE FUNCTION idgen_private.lock_shortage(locks bigint) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('one transaction takes about %s locks, which needs max_locks_per_transaction = %s',
        locks, locks * current_setting('max_locks_per_transaction')::integer / room + 1)
    FROM idgen_private.lock_room() room WHERE locks > room
$$;
COMMENT ON FUNCTION idgen_private.lock_shortage(bigint)
    IS 'the obstacle, if the server lacks room for so many locks';

CREATE FUNCTION idgen_private.try_to_lock(relations regclass[], patience_ms integer)
    RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    own_timeout constant text := current_setting('lock_timeout');
    awaited regclass;
    statement text;
    lingers boolean;
BEGIN
    -- LOCK on a view would lock all that it reads. Giving it to its owner locks the view alone.
    FOR awaited, statement, lingers IN
        SELECT rel, CASE WHEN relkind IN ('r', 'p') THEN format('LOCK TABLE %s', rel)
            ELSE format('ALTER TABLE %s OWNER TO %s', rel, relowner::regrole) END,
            n = min(n) FILTER (WHERE relkind = 'S' AND deptype = 'i') OVER ()
        FROM unnest(relations) WITH ORDINALITY r (rel, n) JOIN pg_class c ON c.oid = rel
        LEFT JOIN pg_depend ON (classid, objid, deptype) = (c.tableoid, c.oid, 'i') ORDER BY n
    LOOP
        -- A session's lastval() goes with an identity's sequence, and the clients that have just
        -- let go of the tables are about to call it.
        PERFORM pg_sleep(0.03) WHERE lingers;
        EXECUTE statement;
        PERFORM set_config('lock_timeout', patience_ms::text, true);
    END LOOP;
    PERFORM set_config('lock_timeout', own_timeout, true);
    RETURN NULL;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    RETURN awaited;
END
$$;
COMMENT ON FUNCTION idgen_private.try_to_lock(regclass[], integer)
    IS 'lock all these relations and return null, or lock none and return the one that was busy';

CREATE FUNCTION idgen_private.drop_dependents(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.define_drop(class, object)
    FROM idgen_private.convert_dependents(linked, replaced) WHERE fate = 'remade'
    ORDER BY step DESC, label COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.drop_dependents(idgen_private.linked_column[], regclass[])
    IS 'the statements that clear the way for a conversion';

CREATE FUNCTION idgen_private.recompile_functions(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH changed AS MATERIALIZED (
        SELECT oid, reltype, lower(relname) AS name FROM pg_class WHERE oid IN (
            SELECT rel FROM unnest(linked) WHERE narrow UNION SELECT unnest(replaced)
            UNION SELECT rel FROM idgen_private.convert_dependents(linked, replaced)
                WHERE object = rel)
    )
    SELECT format('ALTER ROUTINE %s SECURITY %s', p.oid::regprocedure,
        CASE WHEN prosecdef THEN 'DEFINER' ELSE 'INVOKER' END)
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    JOIN pg_namespace n ON n.oid = pronamespace,
        lower(prosrc) source
    WHERE lanname = 'plpgsql' AND pg_has_role(proowner, 'USAGE')
        AND has_schema_privilege(n.oid, 'USAGE')
            AND nspname !~ '^(pg_temp_|idgen_(private|convert)$)'
        AND (p.oid IN (SELECT tgfoid FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM changed))
            OR (p.oid IN (SELECT (function).oid FROM idgen_private.user_functions())
                AND EXISTS (SELECT FROM changed WHERE strpos(source, name) > 0
                    OR reltype = ANY (prorettype || proargtypes::oid[]) OR source ~ '\mrecord\M'
                    OR proargtypes::regtype[] && '{record, anyelement}')))
    ORDER BY p.oid::regprocedure::text COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.recompile_functions(idgen_private.linked_column[], regclass[])
    IS 'the statements that make open sessions forget the old types';

CREATE FUNCTION idgen_private.place_foreign_keys(tables regclass[], keys name[], old_triggers name[])
    RETURNS void LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        WITH RECURSIVE parts AS (
            SELECT oid, was FROM unnest(tables, keys, old_triggers) o (tbl, key, was)
            JOIN pg_constraint ON (conrelid, conname) = (tbl, key)
            UNION ALL SELECT k.oid, was FROM pg_constraint k JOIN parts ON k.conparentid = parts.oid
        ), places AS MATERIALIZED (
            SELECT t.oid, tgrelid, (split_part(min(was), '.', 1) || '.' || t.oid)::name AS wanted
            FROM parts JOIN pg_trigger t ON tgconstraint = parts.oid
            WHERE left(was, 22) = left(tgname, 22) AND tgparentid = 0 GROUP BY t.oid, tgrelid
        ), ends AS MATERIALIZED (
            SELECT tgrelid, array_agg(oid) AS triggers, array_agg(oid ORDER BY tgname)
                = array_agg(oid ORDER BY coalesce(wanted, tgname)) AS is_in_order
            FROM pg_trigger LEFT JOIN places USING (oid, tgrelid)
            WHERE tgrelid IN (SELECT tgrelid FROM places) GROUP BY tgrelid, left(tgname, 22)
        )
        SELECT format('ALTER TRIGGER %I ON %s RENAME TO %I', tgname, c.oid::regclass, wanted)
        FROM ends JOIN pg_class c ON c.oid = ends.tgrelid, unnest(triggers) t (oid)
        JOIN places USING (oid) JOIN pg_trigger USING (oid)
        WHERE (NOT is_in_order OR relkind = 'p') AND tgname <> wanted
            AND pg_has_role(relowner, 'USAGE')
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.place_foreign_keys(regclass[], name[], name[])
    IS 'give foreign keys that were made again their old places in the order of firing';

CREATE FUNCTION idgen_private.define_places(keys oid[], parts oid[]) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('SELECT idgen_private.place_foreign_keys(%L, %L, %L)', array_agg(rel),
        array_agg(conname), array_agg(was))
    FROM (SELECT part.conrelid::regclass AS rel, part.conname, min(tgname) AS was
        FROM unnest(keys, parts) WITH ORDINALITY given (key_oid, part_oid, n)
        JOIN pg_constraint key ON key.oid = key_oid JOIN pg_constraint part ON part.oid = part_oid
        JOIN pg_trigger ON tgconstraint IN (key_oid, part_oid)
        WHERE EXISTS (SELECT FROM pg_constraint
            WHERE contype = 'f' AND oid <> key.oid AND conparentid = 0
                AND (conrelid IN (key.conrelid, part.conrelid) OR confrelid = key.confrelid))
        GROUP BY n, 1, 2, left(tgname, 22) ORDER BY n, 3) ends
    HAVING count(*) > 0
$$;
COMMENT ON FUNCTION idgen_private.define_places(oid[], oid[])
    IS 'the statement that gives foreign keys their old places, unless each is alone';

CREATE OR REPLACE FUNCTION idgen_private.rewrite_obstacles(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH widened AS (
        SELECT * FROM unnest(linked) WHERE narrow
    )
    SELECT idgen_private.convert_column_obstacles(linked)
    UNION
    SELECT idgen_private.convert_dependent_obstacles(linked)
    UNION
    SELECT format('%s is in the partition key, which only "idgenctl convert" can widen', label)
    FROM widened JOIN pg_depend ON (classid, objid, objsubid) = ('pg_class'::regclass, rel, num)
    WHERE (refobjid, refobjsubid, deptype) = (rel, 0, 'i')
    UNION
    SELECT format('%s is inherited from more than one parent', label) FROM widened WHERE parents > 1
    UNION
    SELECT format('%s refers to partition %s, not to its parent',
        pg_describe_object(c.tableoid, c.oid, 0), rel)
    FROM widened
    JOIN pg_constraint c ON c.confrelid = rel AND num = ANY (c.confkey) AND c.conparentid = 0
    JOIN pg_class i ON i.oid = c.conindid AND i.relispartition
    UNION
    -- PostgreSQL 18 gives the child its parent's constraint, and then fails to add the child's own.
    SELECT format('ALTER TYPE cannot keep %s, which repeats one of its parent',
        pg_describe_object(c.tableoid, c.oid, 0))
    FROM widened JOIN pg_constraint c ON (conrelid, contype, conkey) = (rel, 'n', ARRAY[num])
    WHERE conislocal AND coninhcount > 0 AND NOT EXISTS (SELECT FROM pg_inherits
        JOIN pg_constraint p ON (p.conrelid, p.conname) = (inhparent, c.conname)
        WHERE inhrelid = rel)
    UNION
    SELECT format('ALTER TYPE cannot rebuild index %s, on which %s depends', conindid::regclass,
        pg_describe_object(c.tableoid, c.oid, 0))
    FROM pg_constraint c JOIN pg_index ON indexrelid = conindid
    JOIN widened ON rel = indrelid AND num = ANY (indkey)
    WHERE contype = 'f' AND conparentid = 0
        AND c.oid NOT IN (SELECT oid FROM idgen_private.convert_foreign_keys(linked))
    UNION
    -- Whatever is dropped or made stays locked until the transaction ends.
    SELECT idgen_private.lock_shortage(14 * (SELECT count(DISTINCT rel) FROM widened)
        + 3 * (SELECT count(*) FROM pg_index WHERE indrelid IN (SELECT rel FROM widened))
        + 5 * (SELECT count(*) FROM idgen_private.convert_dependents(linked))
        + 3 * (SELECT count(*) FROM unnest(linked) WHERE is_key))
    UNION
    SELECT format('"idgenctl convert" has begun to convert table %s', rel)
    FROM unnest(linked) JOIN idgen_private.work_triggers() ON tgrelid = rel
$$;
COMMENT ON FUNCTION idgen_private.rewrite_obstacles(idgen_private.linked_column[])
    IS 'what the catalogs show would stop the widening in one transaction';

CREATE FUNCTION idgen_private.name_partition_indexes(tops regclass[], tables regclass[],
        names name[])
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    aside text;
    back text;
BEGIN
    SELECT string_agg(format('ALTER INDEX %s RENAME TO idgen_%s', relid, c.oid), ';'),
        string_agg(format('ALTER INDEX %s.idgen_%s RENAME TO %I', relnamespace::regnamespace, c.oid,
            name), ';')
    INTO aside, back
    FROM unnest(tops, tables, names) wanted (top, rel, name), pg_partition_tree(top)
    JOIN pg_index ON indexrelid = relid JOIN pg_class c ON c.oid = relid
    WHERE indrelid = rel AND relname <> name;
    EXECUTE concat_ws(';', aside, back);
END
$$;
COMMENT ON FUNCTION idgen_private.name_partition_indexes(regclass[], regclass[], name[])
    IS 'give the indexes of partitions these names';

CREATE FUNCTION idgen_private.rewrite_repairs(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH rebuilt AS (
        SELECT * FROM idgen_private.convert_dependents(linked)
        WHERE fate = 'rebuilt' AND rel IN (SELECT rel FROM unnest(linked))
    ), indexes AS (
        SELECT c.oid::regclass AS index, relname, rel, relispartition
        FROM rebuilt LEFT JOIN pg_constraint k ON (k.tableoid, k.oid) = (class, object)
        JOIN pg_class c ON c.oid = CASE WHEN kind LIKE '%index' THEN object
            WHEN contype <> 'f' THEN conindid END
        ORDER BY c.oid::regclass::text COLLATE "C"
    )
    SELECT format('SELECT idgen_private.name_partition_indexes(%L, %L, %L)',
        array_agg(pg_partition_root(index)), array_agg(rel), array_agg(relname))
    FROM indexes WHERE relispartition HAVING count(*) > 0
    UNION ALL
    SELECT idgen_private.define_index_extras(index, index::text) FROM indexes
    UNION ALL
    SELECT format('ALTER STATISTICS %s.%I SET STATISTICS %s', stxnamespace::regnamespace, stxname,
        stxstattarget)
    FROM rebuilt JOIN pg_statistic_ext s ON (s.tableoid, s.oid) = (class, object)
    WHERE stxstattarget >= 0
    UNION ALL
    SELECT idgen_private.define_places(array_agg(oid), array_agg(oid))
    FROM idgen_private.convert_foreign_keys(linked)
    UNION ALL
    -- Sessions compile a trigger's function anew for a new trigger, whoever owns the function.
    SELECT unnest(idgen_private.define_drop(t.tableoid, t.oid)
        || ARRAY(SELECT idgen_private.define(t.tableoid, t.oid)))
    FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid JOIN pg_language l ON l.oid = prolang
    WHERE tgrelid IN (SELECT rel FROM unnest(linked) WHERE narrow) AND tgparentid = 0
        AND lanname = 'plpgsql' AND NOT pg_has_role(proowner, 'USAGE')
        AND has_function_privilege(tgfoid, 'EXECUTE')
            AND has_schema_privilege(pronamespace, 'USAGE')
        AND t.oid NOT IN (SELECT object FROM idgen_private.convert_dependents(linked))
$$;
COMMENT ON FUNCTION idgen_private.rewrite_repairs(idgen_private.linked_column[])
    IS 'the statements that make up for what ALTER TYPE forgets';

CREATE FUNCTION idgen_private.rewrite_statements(linked idgen_private.linked_column[])
    RETURNS TABLE (statement text, rewrites_table boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT format('LOCK TABLE %s', string_agg(rel::text, ', ' ORDER BY n)), false
    FROM unnest(idgen_private.convert_relations(linked)) WITH ORDINALITY r (rel, n)
    JOIN pg_class c ON c.oid = rel AND relkind IN ('r', 'p') HAVING count(*) > 0;

    RETURN QUERY SELECT idgen_private.drop_dependents(linked), false;

    -- One statement, and so one rewrite, for each table. It reaches the children by itself.
    RETURN QUERY SELECT format('ALTER TABLE %s %s', rel,
        string_agg(format('ALTER %I TYPE bigint', name), ', ' ORDER BY num)), true
    FROM unnest(linked) WHERE narrow AND parents = 0
    GROUP BY rel ORDER BY bool_or(is_key) DESC, rel::text COLLATE "C";

    RETURN QUERY SELECT d.statement, false
    FROM idgen_private.convert_dependents(linked),
        idgen_private.define(class, object) WITH ORDINALITY d (statement, n)
    WHERE fate = 'remade' ORDER BY step, label COLLATE "C", n;
    RETURN QUERY SELECT idgen_private.rewrite_repairs(linked), false;
    RETURN QUERY SELECT idgen_private.recompile_functions(linked), false;

    -- A change of type discards the column's statistics, and does not prompt autovacuum. Citus
    -- refuses ANALYZE once the transaction has touched a Citus shard on the coordinator.
    RETURN QUERY SELECT format('ANALYZE %s', rel), false
    FROM unnest(linked) JOIN pg_class c ON c.oid = rel
    WHERE narrow AND NOT relispartition
        AND rel NOT IN (SELECT rel FROM idgen_private.citus_tables())
    GROUP BY rel ORDER BY bool_or(is_key) DESC, rel::text COLLATE "C";

    RETURN QUERY SELECT format(command, rel), n = 1
    FROM idgen_private.convert_dependents(linked) JOIN pg_class c ON c.oid = rel,
        unnest(ARRAY['REFRESH MATERIALIZED VIEW %s', 'ANALYZE %s']) WITH ORDINALITY s (command, n)
    WHERE kind = 'materialized view' AND relispopulated ORDER BY step, label COLLATE "C", n;
END
$$;
COMMENT ON FUNCTION idgen_private.rewrite_statements(idgen_private.linked_column[])
    IS 'the statements that widen the columns in one transaction';

CREATE OR REPLACE FUNCTION idgen_private.likeliest_preset(id bigint, not_after timestamptz)
    RETURNS @extschema@.id_layout
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT name::@extschema@.id_layout
    FROM unnest('{default, instagram, twitter, discord, pgedge, tsid, sonyflake, mastodon, js53}'::text[])
            WITH ORDINALITY presets (name, n),
        LATERAL (SELECT CASE
            WHEN id <= @extschema@.id_floor(timestamptz 'infinity', name::@extschema@.id_layout)
            THEN @extschema@.id_time(id, name::@extschema@.id_layout) END) decoded (made)
    WHERE made <= not_after ORDER BY made DESC, n LIMIT 1
$$;

CREATE OR REPLACE FUNCTION idgen_private.layout_advice(tbl regclass, col name, id bigint,
        layout @extschema@.id_layout)
    RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC'
AS $$
DECLARE
    created constant timestamptz := (idgen_private.dated_row(tbl, col, id)).created;
    made constant timestamptz := coalesce(created, clock_timestamp());
    preset constant @extschema@.id_layout := idgen_private.likeliest_preset(id,
        least(made + interval '1 day', clock_timestamp() + interval '1 minute'));
    split text;
    epoch timestamptz;
    assumption text;
BEGIN
    IF @extschema@.id_time(id, preset) > made - interval '1 day' THEN
        RETURN format('Try layout => %L, in which it dates from %s.', preset,
            @extschema@.id_time(id, preset));
    END IF;

    -- No preset fits, so the epoch must be a custom one. Choose the division of bits under which
    -- the distance from an older id best matches the time between their rows.
    SELECT name,
        made - (@extschema@.id_time(layout_advice.id, l) - @extschema@.id_time(bigint '0', l)),
        CASE WHEN older.created < made - interval '1 minute'
            THEN '' ELSE ' and only its epoch differs' END
    INTO split, epoch, assumption
    FROM unnest(ARRAY[regexp_replace(regexp_replace(layout::text,
            '[\s,]+epoch\s*=\s*(\d+-\d+-\d+\s+\d)?[^\s,]*', '', 'i'), '^default', 'instagram'),
        'instagram', 'twitter', 'sonyflake', 'js53']) WITH ORDINALITY s (name, n)
    CROSS JOIN LATERAL (SELECT name::@extschema@.id_layout) parsed (l)
    CROSS JOIN idgen_private.dated_row(tbl, col, layout_advice.id / 2) older
    WHERE layout_advice.id <= @extschema@.id_floor(timestamptz 'infinity', l)
    ORDER BY abs(round(extract(epoch FROM made - older.created
        - (@extschema@.id_time(layout_advice.id, l) - @extschema@.id_time(older.id, l))) / 60)), n
    LIMIT 1;

    -- People choose a round epoch, and a row is stamped a moment before it gets its id.
    epoch := date_trunc('minute', epoch + interval '5 seconds');
    RETURN 'No preset fits them.' || CASE WHEN epoch >= 'epoch' THEN format(
        ' If that id %s%s, their epoch is about %s. Pass the exact one, as in layout => %L.',
        coalesce('dates from ' || created, 'is new'), assumption, epoch,
        split || to_char(epoch, '" epoch="YYYY-MM-DD"T"HH24:MI"Z"')) ELSE '' END;
END
$$;

CREATE OR REPLACE FUNCTION idgen_private.convert_horizon(tbl regclass, col name,
        layout @extschema@.id_layout, new_id bigint)
    RETURNS timestamptz LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label constant text := format('column %I of table %s', col, tbl);
    newest bigint;
    made timestamptz;     -- its time in the layout, or null if the layout has no such id
    created timestamptz;  -- its row's time, if that is known
    soon timestamptz;
    lately timestamptz;
    otherwise text;       -- the rest of the hint, if the ids do not fit
BEGIN
    -- No value of a narrow column matters, unless the layout has only just begun. Finding the
    -- greatest could take a scan, while the table is locked.
    IF new_id <= 2147483647 OR attlen = 8 FROM pg_attribute WHERE (attrelid, attname) = (tbl, col)
    THEN
        EXECUTE format('SELECT max(%I) FROM %s', col, tbl) INTO newest;
    END IF;
    -- A sequence remembers ids whose rows are gone, are in another table, or are yet to come.
    SELECT greatest(newest, max(pg_sequence_last_value(seq))) INTO newest
    FROM idgen_private.convert_sequences(tbl, col)
    WHERE has_sequence_privilege(seq, 'SELECT, USAGE') AND NOT idgen_private.is_retired(seq);
    IF newest IS NULL OR newest < 0 THEN
        RETURN NULL;
    END IF;

    soon := clock_timestamp() + interval '1 minute';
    lately := clock_timestamp() - interval '7 days';
    IF newest > 2147483647 THEN
        created := (idgen_private.dated_row(tbl, col, newest)).created;
    END IF;
    IF newest <= @extschema@.id_floor(timestamptz 'infinity', layout) THEN
        made := @extschema@.id_time(newest, layout);
    END IF;

    IF made IS NULL THEN
        otherwise := '';
    ELSIF made > greatest(soon, @extschema@.idgen_horizon()) THEN
        otherwise := ' If a wrong clock made them, first use idgen_advance_to().';
    ELSIF made < lately
        AND @extschema@.id_time(newest, idgen_private.likeliest_preset(newest, soon)) >= lately
        AND (made - created BETWEEN '-1 day' AND '1 day') IS NOT TRUE
    THEN
        -- Another layout's ids can also be behind, which shows only if a preset finds them fresh.
        otherwise := ' To change layouts on purpose, set the default with ALTER TABLE.';
    END IF;
    IF otherwise IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('ids in %s do not fit layout "%s"', label, layout),
            DETAIL = format('The greatest, %s, %s.', newest,
                coalesce('would date from ' || made, 'is beyond its end')),
            HINT = idgen_private.layout_advice(tbl, col, newest, layout) || otherwise;
    END IF;

    -- No sequence gets as far as a day's worth of ids, so these came from a generator.
    IF made > @extschema@.id_time(bigint '0', layout) + interval '1 day'
        AND coalesce(made - created NOT BETWEEN '-1 day' AND '1 day', made < lately)
    THEN
        RAISE WARNING 'ids in % may not be in layout "%"', label, layout USING
            DETAIL = format('The greatest, %s, would date from %s. New ids will exceed it, but if '
                'that time is wrong, all old ids will decode wrongly.', newest, made),
            HINT = idgen_private.layout_advice(tbl, col, newest, layout);
    END IF;

    IF new_id > newest THEN
        RETURN NULL;
    ELSIF NOT has_function_privilege('@extschema@.idgen_advance_to(timestamptz, boolean)',
            'EXECUTE') OR NOT pg_has_role('pg_database_owner', 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to advance the horizon to %s', made),
            DETAIL = format('The greatest id in %s has that time.', label),
            HINT = 'Try again after that time, or as the owner of the database.';
    END IF;
    RETURN made;
END
$$;

CREATE OR REPLACE FUNCTION idgen_private.convert_advance(linked idgen_private.linked_column[], shard integer,
        layout @extschema@.id_layout, dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO'
AS $$
DECLARE
    in_citus constant boolean := idgen_private.converts_in_citus(linked);
    new_id bigint := idgen_private.sample_id(shard, layout);
    horizon timestamptz;
BEGIN
    -- A real run takes a real id, since no later id can be less than that, whatever the clock does.
    IF NOT dry_run THEN
        EXECUTE 'SELECT ' || idgen_private.convert_default(shard, layout) INTO new_id;
    END IF;
    -- The other Citus nodes have clocks of their own, which may be somewhat behind.
    IF in_citus THEN
        new_id := @extschema@.id_floor(clock_timestamp() - interval '1 minute', layout);
    END IF;

    SELECT max(idgen_private.convert_horizon(rel, name, layout, new_id)) INTO horizon
    FROM unnest(linked) WHERE is_key;
    RETURN QUERY SELECT CASE WHEN in_citus
        THEN format('SELECT idgen_private.advance_citus_nodes(timestamptz %L)', horizon)
        ELSE format('SELECT %s(timestamptz %L, false)', '@extschema@.idgen_advance_to', horizon) END
    WHERE horizon IS NOT NULL;
END
$$;

CREATE SEQUENCE idgen_private.last_row_id CYCLE;
COMMENT ON SEQUENCE idgen_private.last_row_id
    IS 'what lastval() reads after an insert into a converted table';
GRANT USAGE, UPDATE ON SEQUENCE idgen_private.last_row_id TO PUBLIC;
DO $$ BEGIN
    IF current_setting('server_version_num')::integer >= 150000
        AND relpersistence = 'p' FROM pg_class WHERE oid = 'idgen_private.last_row_id'::regclass
    THEN
        ALTER SEQUENCE idgen_private.last_row_id SET UNLOGGED;
    END IF;
END $$;

CREATE FUNCTION idgen_private.set_lastval(id bigint, retired regclass)
    RETURNS boolean LANGUAGE plpgsql
AS $$
BEGIN
    RETURN id OPERATOR(pg_catalog.>) 2147483647
        AND pg_catalog.setval('idgen_private.last_row_id', id,
            pg_catalog.nextval('idgen_private.last_row_id') IS NOT NULL) IS NOT NULL
        AND pg_catalog.has_sequence_privilege(retired, 'UPDATE') IS TRUE
        AND pg_catalog.setval(retired, id) IS NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.set_lastval(bigint, regclass)
    IS 'make lastval() and a retired sequence''s currval() return this id';

CREATE FUNCTION idgen_private.set_small_lastval(id bigint, retired regclass)
    RETURNS boolean LANGUAGE plpgsql
AS $$
BEGIN
    RETURN id OPERATOR(pg_catalog.>) 0
        AND pg_catalog.setval('idgen_private.last_row_id', id,
            pg_catalog.nextval('idgen_private.last_row_id') IS NOT NULL) IS NOT NULL
        AND pg_catalog.has_sequence_privilege(retired, 'UPDATE') IS TRUE
        AND pg_catalog.setval(retired, id) IS NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.set_small_lastval(bigint, regclass)
    IS 'set_lastval for any positive id';

CREATE FUNCTION idgen_private.do_nothing() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN RETURN NEW; END';
COMMENT ON FUNCTION idgen_private.do_nothing() IS 'for a trigger whose condition does the work';

CREATE FUNCTION idgen_private.lastval_trigger(col name) RETURNS name LANGUAGE sql IMMUTABLE
    RETURN '!idgen_lastval_'::text || col::text;
COMMENT ON FUNCTION idgen_private.lastval_trigger(name)
    IS 'the name of the trigger that sets lastval() for a column';

CREATE FUNCTION idgen_private.retirement_notice() RETURNS text LANGUAGE sql IMMUTABLE
    RETURN 'Has "reached maximum value" on purpose, since idgen makes these ids. Leave the id out of '
        'the INSERT, and read it with RETURNING, lastval() or currval().'::text;
COMMENT ON FUNCTION idgen_private.retirement_notice() IS 'the comment on a retired sequence';

CREATE FUNCTION idgen_private.sequence_obstacles(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH sequences AS MATERIALIZED (
        SELECT k.*, relname, relnamespace
        FROM idgen_private.key_sequences(linked) k JOIN pg_class s ON s.oid = seq
    ), drawers (label, source) AS MATERIALIZED (
        SELECT pg_describe_object('pg_proc'::regclass, (function).oid, 0), source
        FROM idgen_private.user_functions() WHERE source ~* 'nextval'
        UNION ALL
        SELECT pg_describe_object(classid, objid, 0), pg_get_ruledef(objid)
        FROM sequences JOIN pg_depend
            ON (classid, refclassid, refobjid) = ('pg_rewrite'::regclass, 'pg_class'::regclass, seq)
        UNION ALL
        SELECT pg_describe_object(a.tableoid, a.oid, 0), pg_get_expr(adbin, adrelid)
        FROM pg_attrdef a JOIN pg_class c ON c.oid = adrelid WHERE relkind = 'v'
    )
    SELECT format('%s is GENERATED ALWAYS, which a default cannot enforce: first run %s', label,
        format('ALTER TABLE %s ALTER %I SET GENERATED BY DEFAULT', member, name))
    FROM unnest(linked), idgen_private.convert_family(rel) member
    JOIN pg_attribute ON attrelid = member
    WHERE is_key AND attname = name AND attidentity = 'a'
        AND member IN (SELECT rel FROM idgen_private.owned_sequences(ARRAY[member]))
    UNION
    SELECT format('%s depends on sequence %s, which goes with the identity',
        pg_describe_object(classid, objid, objsubid), seq)
    FROM sequences JOIN pg_depend
        ON (refclassid, refobjid, deptype) = ('pg_class'::regclass, seq, 'n')
    WHERE link = 'i'
    UNION
    SELECT format('replacing sequence %s takes the CREATE privilege on its schema', seq)
    FROM sequences WHERE (link = 'i' OR (link = 'a' AND is_shared))
        AND NOT has_schema_privilege(relnamespace, 'CREATE')
    UNION
    SELECT format('%s draws from sequence %s, which will give no more numbers: '
        'have it leave the id to the column''s default', label, seq)
    FROM sequences s JOIN pg_class t ON t.oid = rel
    JOIN drawers ON source ~* ('\mnextval\s*\([^;)]*(' || idgen_private.word_pattern(s.relname)
        || '|pg_get_serial_sequence[^;)]*' || idgen_private.word_pattern(t.relname)
        || '[^;)]*' || idgen_private.word_pattern(name) || ')')
    WHERE NOT is_shared
    UNION
    SELECT format('%s draws from the sequence of its table, which will give no more numbers: '
        'have it leave the id to the column''s default', pg_describe_object(t.tableoid, t.oid, 0))
    FROM sequences JOIN pg_trigger t ON tgrelid = rel JOIN pg_proc p ON p.oid = tgfoid
    WHERE prosrc ~* '\mnextval\s*\([^;]*\mtg_(table_name|relname|relid)\M'
    UNION
    -- The trigger runs only once all of a row's values have been computed.
    SELECT format('%s reads the new id from its sequence, and would get the previous row''s: '
        'compute it from NEW in a trigger', pg_describe_object(a.tableoid, a.oid, 0))
    FROM sequences s JOIN pg_class t ON t.oid = rel, idgen_private.convert_family(rel) member
    JOIN pg_attribute ON attrelid = member JOIN pg_attrdef a ON adrelid = member AND adnum > attnum
    WHERE attname = name AND pg_get_expr(adbin, adrelid) ~ ('\mlastval\(|\mcurrval\([^)]*('
        || idgen_private.word_pattern(s.relname) || '|' || idgen_private.word_pattern(t.relname)
            || ')')
    UNION
    SELECT format('%s reads the new id within its INSERT into table %s, and would get the previous '
        'row''s: set that column from NEW in a trigger',
        pg_describe_object('pg_proc'::regclass, (function).oid, 0), rel)
    FROM idgen_private.user_functions(), regexp_split_to_table(source, '(?i);|\mreturning\M') part,
        sequences s JOIN pg_class t ON t.oid = rel
    WHERE source ~* '(curr|last)val' AND part ~* ('\minsert\s+into\s+(\S+\.)?"?'
        || idgen_private.word_pattern(t.relname) || '.*\m(lastval\s*\(|currval\s*\([^)]*('
        || idgen_private.word_pattern(s.relname) || '|' || idgen_private.word_pattern(t.relname)
        || '))')
$$;
COMMENT ON FUNCTION idgen_private.sequence_obstacles(idgen_private.linked_column[])
    IS 'why the keys'' sequences cannot be retired';

CREATE FUNCTION idgen_private.broken_inserts(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('the application seems to draw from sequence %1$s itself: first run ALTER TABLE %2$s '
        'ALTER %3$I SET DEFAULT nextval(%1$L), and have it leave the id to that default, as with the '
        'strategy IDENTITY of Doctrine and Hibernate', seq, rel, name)
    FROM (SELECT rel, name, seq FROM idgen_private.key_sequences(linked) WHERE link = 'x'
        UNION
        SELECT rel, name, s.oid FROM unnest(linked) JOIN pg_class t ON t.oid = rel
        JOIN pg_class s ON (s.relnamespace, s.relname) = (t.relnamespace, 'hibernate_sequence')
        WHERE is_key AND NOT EXISTS (SELECT FROM idgen_private.convert_sequences(rel, name))) drawn
    JOIN pg_attribute ON (attrelid, attname) = (rel, name) WHERE NOT atthasdef
$$;
COMMENT ON FUNCTION idgen_private.broken_inserts(idgen_private.linked_column[])
    IS 'the keys that the application seems to fill from a sequence';

CREATE FUNCTION idgen_private.sequence_hazards(linked idgen_private.linked_column[])
    RETURNS TABLE (message text, hint text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('sequence %s stays in use, and will not follow column %I of table %s', seq, name,
        rel),
        'The application must not call nextval() or currval() on it for this column.'
    FROM idgen_private.key_sequences(linked) WHERE is_shared
$$;
COMMENT ON FUNCTION idgen_private.sequence_hazards(idgen_private.linked_column[])
    IS 'what may break once the keys have left their sequences';

CREATE FUNCTION idgen_private.retire_sequences(linked idgen_private.linked_column[],
        keep_lastval boolean, has_small_ids boolean)
    RETURNS SETOF text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    keys constant jsonb := jsonb_agg(k) FROM idgen_private.key_sequences(linked) k;
    key record;
    was record;
    retired text;
    taken text[] := '{}';
    calls text[];
BEGIN
    FOR key IN SELECT * FROM unnest(linked) WHERE is_key LOOP
        calls := '{}';
        FOR was IN
            SELECT k.*, o.rel AS holder, relnamespace, relowner, relacl,
                obj_description(k.seq, 'pg_class') AS comment
            FROM jsonb_to_recordset(keys)
                k (rel regclass, name name, seq regclass, link "char", is_shared boolean)
            JOIN pg_class s ON s.oid = k.seq
            LEFT JOIN idgen_private.owned_sequences(
                ARRAY(SELECT idgen_private.convert_family(key.rel))) o USING (seq)
            WHERE (k.rel, k.name) = (key.rel, key.name) ORDER BY k.seq::text COLLATE "C"
        LOOP
            CONTINUE WHEN idgen_private.citus_holds_sequence(was.seq, key.rel);
            retired := CASE WHEN NOT was.is_shared THEN was.seq END;
            IF was.link = 'i' THEN
                RETURN NEXT format('ALTER TABLE %s ALTER %I DROP IDENTITY', was.holder, key.name);
            ELSIF was.link = 'a' AND was.is_shared THEN
                RETURN NEXT format('ALTER SEQUENCE %s OWNED BY NONE', was.seq);
                retired := idgen_private.unused_sequence_name(was.holder, key.name, taken);
            END IF;
            calls := calls || format('idgen_private.%s(NEW.%I, %L)',
                CASE WHEN has_small_ids THEN 'set_small_lastval' ELSE 'set_lastval' END,
                key.name, retired);
            CONTINUE WHEN retired IS NULL OR retired = ANY (taken)
                OR idgen_private.is_retired(was.seq);
            taken := taken || retired;

            IF was.link = 'i' OR was.is_shared THEN
                RETURN NEXT format('CREATE SEQUENCE %s', retired);
                RETURN QUERY SELECT idgen_private.define_owner('SEQUENCE ' || retired, was.relowner)
                UNION ALL SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', retired, was.holder,
                    key.name)
                UNION ALL SELECT idgen_private.define_privileges('SEQUENCE ' || retired, 'S',
                    was.relnamespace, was.relowner, was.relacl);
            END IF;
            RETURN NEXT format('ALTER SEQUENCE %s AS bigint INCREMENT 9223372036854775807 '
                'NO MINVALUE NO MAXVALUE START 1 RESTART CACHE 1 NO CYCLE', retired);
            RETURN NEXT format('SELECT setval(%L, 1)', retired);
            RETURN NEXT format('GRANT UPDATE ON SEQUENCE %s TO PUBLIC', retired);
            RETURN NEXT format('COMMENT ON SEQUENCE %s IS %L', retired,
                concat_ws(E'\n', was.comment, idgen_private.retirement_notice()));
        END LOOP;

        -- Partitions copy their parent's trigger. One from an earlier conversion is still right.
        RETURN QUERY SELECT CASE WHEN keep_lastval
            THEN format('CREATE TRIGGER %I BEFORE INSERT ON %s FOR EACH ROW WHEN (%s) '
                'EXECUTE FUNCTION idgen_private.do_nothing()', name, member,
                    array_to_string(calls, ' OR '))
            ELSE format('DROP TRIGGER %I ON %s', name, member) END
        FROM idgen_private.lastval_trigger(key.name) name,
            idgen_private.convert_family(key.rel) member
        JOIN pg_class c ON c.oid = member AND NOT relispartition
        WHERE keep_lastval <> EXISTS (SELECT FROM pg_trigger
            WHERE (tgrelid, tgname) = (member, name))
            AND (calls <> '{}' OR NOT keep_lastval)
        ORDER BY member::text COLLATE "C";
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.retire_sequences(idgen_private.linked_column[], boolean, boolean)
    IS 'the statements that retire the keys'' sequences, and keep lastval() and currval() right';

CREATE FUNCTION idgen_private.adoption_obstacles(linked idgen_private.linked_column[],
    shard integer,
        layout @extschema@.id_layout)
    RETURNS SETOF text LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.sequence_obstacles(linked)
    UNION SELECT idgen_private.convert_citus_obstacles(linked, layout)
    UNION SELECT idgen_private.convert_rejections(linked, idgen_private.sample_id(shard, layout))
$$;
COMMENT ON FUNCTION idgen_private.adoption_obstacles(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'what the catalogs show would keep the keys off the generator';

CREATE FUNCTION idgen_private.adoption_statements(linked idgen_private.linked_column[],
        shard integer, layout @extschema@.id_layout, keep_lastval boolean)
    RETURNS SETOF text LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.retire_sequences(linked,
        keep_lastval AND (shard <> -1 OR to_regclass('pg_catalog.pg_dist_partition') IS NULL),
        idgen_private.sample_id(shard, layout) <= 2 ^ 32)
    UNION ALL
    SELECT format('ALTER TABLE %s ALTER %I SET DEFAULT %s', rel, name,
        idgen_private.convert_default(shard, layout))
    FROM unnest(linked) WHERE is_key
$$;
COMMENT ON FUNCTION idgen_private.adoption_statements(idgen_private.linked_column[], integer,
        @extschema@.id_layout, boolean)
    IS 'the statements that move the keys from their sequences onto the generator';

CREATE FUNCTION @extschema@.idgen_convert_columns(tbls regclass[], cols name[],
        shard integer DEFAULT -1, layout @extschema@.id_layout DEFAULT 'default',
        dry_run boolean DEFAULT false, keep_lastval boolean DEFAULT true,
            force boolean DEFAULT false)
    RETURNS TABLE (statement text, rewrites_table boolean)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET jit = off
    SET IntervalStyle = 'postgres' SET extra_float_digits = 3 SET default_tablespace = ''
    SET standard_conforming_strings = on SET check_function_bodies = off
AS $$
DECLARE
    linked idgen_private.linked_column[];
    hazard record;
    advance text;
BEGIN
    PERFORM idgen_private.require('tbls', tbls), idgen_private.require('cols', cols),
        idgen_private.require('shard', shard), idgen_private.require('layout', layout),
        idgen_private.require('dry_run', dry_run),
            idgen_private.require('keep_lastval', keep_lastval),
        idgen_private.require('force', force);
    IF array_ndims(tbls) IS DISTINCT FROM 1
        OR array_dims(tbls) IS DISTINCT FROM array_dims(cols) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'tbls and cols must be lists of the same length, and not empty',
            HINT = 'Write, for example, ''{users, posts}'', ''{id, id}''.';
    END IF;
    PERFORM idgen_private.require('tbl', tbl), idgen_private.require('col', col)
    FROM unnest(tbls, cols) named (tbl, col);
    PERFORM idgen_private.sample_id(shard, layout);
    linked := idgen_private.convert_linked(tbls, cols, array_upper(tbls, 1));
    IF shard <> -1 AND idgen_private.converts_in_citus(linked) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot give Citus table %s the fixed shard %s',
                array_to_string(tbls, ', '), shard),
            DETAIL = 'Every Citus node would issue ids for that shard, and they would repeat.',
            HINT = 'Leave the shard out, so that the default becomes next_node_id().';
    END IF;
    IF NOT dry_run
        AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable')
    THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('cannot convert a column at isolation level %s',
                current_setting('transaction_isolation')),
            DETAIL = 'The transaction''s snapshot could miss the greatest id.',
            HINT = 'Use BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;

    PERFORM idgen_private.convert_refuse(linked,
        ARRAY(SELECT idgen_private.rewrite_obstacles(linked)
        UNION SELECT idgen_private.adoption_obstacles(linked, shard, layout)
        UNION SELECT idgen_private.broken_calls(linked) WHERE NOT force
        UNION SELECT idgen_private.broken_inserts(linked) WHERE NOT force));
    -- ALTER TYPE finds its own faults at once. Those of a view would show only after the rewrite.
    IF dry_run OR 'remade' IN (SELECT fate FROM idgen_private.convert_dependents(linked)) THEN
        PERFORM idgen_private.convert_refuse(linked,
            ARRAY(SELECT idgen_private.convert_rehearse(linked)
                UNION ALL SELECT idgen_private.convert_row_obstacles(linked)));
    END IF;
    FOR hazard IN
        SELECT * FROM (SELECT * FROM idgen_private.convert_hazards(linked)
            UNION SELECT * FROM idgen_private.sequence_hazards(linked)) hazards
        ORDER BY message COLLATE "C"
    LOOP
        RAISE WARNING USING MESSAGE = hazard.message, HINT = hazard.hint;
    END LOOP;

    -- Each query after the lock has a new snapshot, and so sees every old id and the final schema.
    IF NOT dry_run THEN
        PERFORM idgen_private.convert_lock(idgen_private.convert_relations(linked));
        linked := idgen_private.convert_linked(tbls, cols, array_upper(tbls, 1));
        PERFORM idgen_private.convert_refuse(linked,
            ARRAY(SELECT idgen_private.rewrite_obstacles(linked)
                UNION SELECT idgen_private.adoption_obstacles(linked, shard, layout)));
    END IF;
    advance := idgen_private.convert_advance(linked, shard, layout, dry_run);

    -- All are written before the first one runs.
    FOR statement, rewrites_table IN
        WITH plan AS (
            SELECT * FROM idgen_private.rewrite_statements(linked)
            UNION ALL
            SELECT idgen_private.adoption_statements(linked, shard, layout, keep_lastval), false
            UNION ALL SELECT advance, false WHERE advance IS NOT NULL
        )
        SELECT unnest(array_agg(plan.statement)), unnest(array_agg(plan.rewrites_table)) FROM plan
    LOOP
        IF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION @extschema@.idgen_convert_columns(regclass[], name[], integer,
        @extschema@.id_layout, boolean, boolean, boolean)
    IS 'move several columns onto the generator, rewriting each table once';

CREATE OR REPLACE FUNCTION @extschema@.idgen_convert_column(tbl regclass, col name, shard integer DEFAULT -1,
        layout @extschema@.id_layout DEFAULT 'default', dry_run boolean DEFAULT false)
    RETURNS TABLE (statement text, rewrites_table boolean)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT *
    FROM @extschema@.idgen_convert_columns(ARRAY[tbl], ARRAY[col], shard, layout, dry_run, true,
        false);
END
$$;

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
            WHEN idgen_private.has_shard_map()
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

CREATE OR REPLACE FUNCTION idgen_private.leave_bound(head regclass, col name, layouts text[]) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stored bigint;
    latest constant timestamptz :=
        greatest(clock_timestamp(), @extschema@.idgen_horizon(), idgen_private.last_lease_end());
BEGIN
    EXECUTE format('SELECT max(%I) FROM %s', col, head) INTO stored;
    RETURN greatest(stored,
            max(@extschema@.id_floor(latest + interval '1 ms', layout::@extschema@.id_layout)))
        FROM unnest(layouts) layout;
END
$$;

CREATE FUNCTION idgen_private.leave_triggers(head regclass, col name) RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT t.* FROM idgen_private.convert_family(head) rel
    JOIN pg_trigger t ON (tgrelid, tgname) = (rel, idgen_private.lastval_trigger(col))
    ORDER BY rel::text COLLATE "C"
$$;

CREATE FUNCTION idgen_private.leave_sequence(head regclass, col name, start bigint, gone oid[],
        taken text[], OUT seq text, OUT statements text[])
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner constant oid := relowner FROM pg_class WHERE oid = head;
    retired regclass;
BEGIN
    SELECT s.oid INTO retired FROM pg_class s JOIN pg_class t ON t.oid = head
    WHERE s.oid IN (SELECT c.seq FROM idgen_private.convert_sequences(head, col) c
            UNION SELECT refobjid FROM idgen_private.leave_triggers(head, col) g
            JOIN pg_depend ON (classid, objid) = ('pg_trigger'::regclass, g.oid))
        AND idgen_private.is_retired(s.oid) AND s.oid::regclass::text <> ALL (taken)
        AND (s.relowner, s.relnamespace) = (t.relowner, t.relnamespace)
        AND NOT EXISTS (SELECT FROM pg_depend
            WHERE (refclassid, refobjid) = (s.tableoid, s.oid) AND objid <> ALL (gone)
                AND classid = 'pg_trigger'::regclass)
    ORDER BY s.relname LIMIT 1;

    IF retired IS NULL THEN
        seq := idgen_private.unused_sequence_name(head, col, taken);
        statements := ARRAY(SELECT format('ALTER SEQUENCE %s OWNED BY NONE', o.seq)
            FROM idgen_private.owned_sequences(ARRAY[head]) o
            WHERE name = col AND idgen_private.is_retired(o.seq)
            UNION ALL SELECT format('CREATE SEQUENCE %s START %s', seq, start)
            UNION ALL SELECT idgen_private.define_owner('SEQUENCE ' || seq, owner));
    ELSE
        seq := retired;
        statements := ARRAY[format('ALTER SEQUENCE %s INCREMENT 1 START %s RESTART', seq, start),
            format('REVOKE UPDATE ON SEQUENCE %s FROM PUBLIC', seq),
            format('COMMENT ON SEQUENCE %s IS %L', seq, nullif(rtrim(replace(
                obj_description(retired, 'pg_class'), idgen_private.retirement_notice(), ''),
                    E'\n'), ''))];
    END IF;
    statements := statements || format('ALTER SEQUENCE %s OWNED BY %s.%I', seq, head, col)
        || format('GRANT USAGE ON SEQUENCE %s TO PUBLIC', seq);
END
$$;

CREATE FUNCTION idgen_private.leave_remaining(seen oid[])
    RETURNS TABLE (object text, remains text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    WITH own AS (
        SELECT * FROM idgen_private.own_objects()
    ), dependents AS (
        SELECT * FROM idgen_private.dependents()
    ), mention (pattern) AS (
        SELECT format('[[:<:]]((%s)"?[[:space:]]*[(]|id_layout|idgen_)',
            string_agg(DISTINCT proname, '|'))
        FROM pg_proc WHERE (tableoid, oid) IN (TABLE own)
            AND pronamespace <> 'idgen_private'::regnamespace
    )
    SELECT object, 'It depends on idgen.' FROM dependents
    WHERE NOT (classid = ANY ('{pg_attrdef, pg_trigger}'::regclass[]) AND objid = ANY (seen))
    UNION ALL
    -- The server does not know what a body in quotes uses, and would let the extension go.
    SELECT pg_describe_object(p.tableoid, p.oid, 0), 'Its body seems to use idgen.'
    FROM pg_proc p, mention
    WHERE prosrc ~* pattern AND (p.tableoid, p.oid) NOT IN (TABLE own)
        AND (p.tableoid, p.oid) NOT IN (SELECT classid, objid FROM dependents)
    UNION ALL
    SELECT * FROM idgen_private.own_state()
$$;

CREATE OR REPLACE FUNCTION @extschema@.idgen_leave(tbl regclass DEFAULT 0, dry_run boolean DEFAULT false)
    RETURNS TABLE (object text, statement text, remains text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    family record;
    bound bigint;
    triggers oid[];
    successor record;
    taken text[] := '{}';
    gone oid[] := '{}';
    seen oid[] := '{}';
BEGIN
    PERFORM idgen_private.require('tbl', tbl), idgen_private.require('dry_run', dry_run);
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('cannot move columns onto sequences at isolation level %s',
                current_setting('transaction_isolation')),
            DETAIL = 'The transaction''s snapshot could miss the greatest id.',
            HINT = 'Use BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
    IF tbl <> 0 AND NOT EXISTS (SELECT FROM idgen_private.leave_families(tbl)) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('%s has no default that is a call of next_shard_id or next_node_id',
                tbl),
            HINT = 'Use idgen_leave(dry_run => true) to see what depends on idgen.';
    END IF;

    -- Each query after the locks takes a new snapshot, and so sees every old id and partition.
    FOR family IN SELECT * FROM idgen_private.leave_families(tbl)
        WHERE obstacle IS NULL AND NOT dry_run
    LOOP
        EXECUTE format('LOCK TABLE %s', family.head);
    END LOOP;

    FOR family IN SELECT * FROM idgen_private.leave_families(tbl) LOOP
        object := format('column %I of table %s', family.col, family.head);
        triggers := ARRAY(SELECT oid FROM idgen_private.leave_triggers(family.head, family.col));
        seen := seen || family.defaults || triggers;
        remains := family.obstacle;
        IF remains IS NULL THEN
            bound := idgen_private.leave_bound(family.head, family.col, family.layouts);
            remains := CASE WHEN bound = 9223372036854775807 THEN 'No bigint is above its ids.' END;
        END IF;
        IF remains IS NOT NULL THEN
            IF NOT dry_run THEN
                RAISE WARNING '% stays on idgen', object USING DETAIL = remains;
            END IF;
            statement := NULL;
            RETURN NEXT;
            CONTINUE;
        END IF;

        gone := gone || triggers;
        successor := idgen_private.leave_sequence(family.head, family.col, bound + 1, gone, taken);
        taken := taken || successor.seq;
        FOREACH statement IN ARRAY ARRAY(SELECT idgen_private.define_drop('pg_trigger', oid)
                FROM idgen_private.leave_triggers(family.head, family.col) WHERE tgparentid = 0)
            || successor.statements
            || ARRAY(SELECT format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT nextval(%L)',
                unnest(family.tables), family.col, successor.seq))
        LOOP
            IF NOT dry_run THEN
                EXECUTE statement;
            END IF;
            RETURN NEXT;
        END LOOP;
    END LOOP;

    RETURN QUERY SELECT r.object, NULL, r.remains FROM idgen_private.leave_remaining(seen) r
    WHERE tbl = 0 ORDER BY r.object COLLATE "C";
END
$$;
COMMENT ON FUNCTION idgen_private.leave_triggers(regclass, name) IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.leave_sequence(regclass, name, bigint, oid[], text[])
    IS 'implementation of idgen_leave';
COMMENT ON FUNCTION idgen_private.leave_remaining(oid[]) IS 'implementation of idgen_leave';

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
