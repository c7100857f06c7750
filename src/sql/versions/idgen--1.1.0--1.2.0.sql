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
    idgen_private.guard_commit(),
    idgen_private.convert_dependents(linked idgen_private.linked_column[]),
    idgen_private.define_grants(rel regclass, col name, acl aclitem[]),
    idgen_private.define_column(rel regclass, num smallint),
    idgen_private.define_index(index regclass, name text),
    idgen_private.define_view(view regclass),
    idgen_private.convert_column_obstacles(linked idgen_private.linked_column[]),
    idgen_private.convert_dependent_obstacles(linked idgen_private.linked_column[]),
    idgen_private.convert_rehearse(linked idgen_private.linked_column[]),
    idgen_private.convert_row_obstacles(linked idgen_private.linked_column[], updates_rows boolean),
    idgen_private.names_reference(name text, tbl name, col name),
    idgen_private.function_hazards(linked idgen_private.linked_column[]),
    idgen_private.column_hazards(linked idgen_private.linked_column[]),
    idgen_private.convert_hazards(linked idgen_private.linked_column[]),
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

CREATE FUNCTION idgen_private.recheck_statements() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_recheck_statements' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.recheck_statements()
    IS 'have this session''s cached plans and COPY TO make the checks that the planner does';

CREATE FUNCTION idgen_private.can_recheck() RETURNS boolean LANGUAGE sql STABLE
    RETURN @extschema@.shard_for_key(0::bigint, 1) = 0 AND current_setting('idgen.can_recheck', true) IS NOT NULL;
COMMENT ON FUNCTION idgen_private.can_recheck() IS 'whether this session''s library has recheck_statements()';

CREATE FUNCTION idgen_private.require_original() RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    started constant bigint := extract(epoch FROM pg_postmaster_start_time()) * 1000000;
    is_here boolean;
    way text;
    detail text;
    trouble text;
BEGIN
    IF idgen_private.can_recheck() THEN
        PERFORM idgen_private.recheck_statements();
    END IF;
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
    leave regclass;
BEGIN
    IF TG_OP = 'TRUNCATE' THEN  -- see guard_truncate()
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

CREATE FUNCTION idgen_private.primary_key_part(tbl regclass, number smallint) RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_build_object('step', min(abs(seqincrement::numeric)), 'filling',
        concat(min(seqstart), min(replace(pg_get_expr(adbin, adrelid), connamespace::regnamespace::text, ''))))
    FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
        LEFT JOIN LATERAL (
            SELECT refobjid FROM pg_depend WHERE (classid, objid) = (d.tableoid, d.oid)
            UNION
            SELECT pg_get_serial_sequence(tbl::text, attname)::regclass WHERE attidentity <> '') used ON true
        LEFT JOIN pg_sequence ON seqrelid = refobjid
    WHERE (conrelid, contype, attnum) = (tbl, 'p', number)
    HAVING count(*) > 0
$$;
COMMENT ON FUNCTION idgen_private.primary_key_part(regclass, smallint)
    IS 'how a shard fills a column of the primary key; null for another column';

CREATE FUNCTION idgen_private.enums_within(type oid) RETURNS text[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE used (oid) AS (
        SELECT type WHERE type >= 16384  -- No built-in type holds an enum.
        UNION
        SELECT part FROM used JOIN pg_type t USING (oid), LATERAL (
            VALUES (typelem), (typbasetype)
            UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid
            UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) p (part))
    SELECT ARRAY(SELECT format_type(oid, NULL) FROM used
                 WHERE (SELECT typtype = 'e' FROM pg_type t WHERE t.oid = used.oid))
$$;
COMMENT ON FUNCTION idgen_private.enums_within(oid) IS 'the enums that a type is or holds';

CREATE FUNCTION idgen_private.enum_orders() RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_build_object('node', @extschema@.idgen_local_node(),
        'has_shards', EXISTS (SELECT FROM pg_namespace WHERE nspname ~ '^shard_[0-9]{4,5}$'),
        'enums', jsonb_object_agg(format_type(t.oid, NULL), idgen_private.labels_of(t.oid)))
    FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
    WHERE typtype = 'e' AND nspname !~ '^(shard_[0-9]{4,5}|idgen_router)$'
$$;
COMMENT ON FUNCTION idgen_private.enum_orders() IS 'the labels of the enums that this node''s shards share';

CREATE FUNCTION idgen_private.disagreements(first jsonb, last jsonb, keys text[], shards integer,
        orders jsonb[])
    RETURNS TABLE (kind text, problem text, cure text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH columns AS (
        SELECT name, f.enums, f.key_part, (f.key_part ->> 'step')::numeric AS step,
            f.key_part -> 'filling' = l.key_part -> 'filling' IS TRUE AS is_alike
        FROM jsonb_to_recordset(first) f (name text, key_part jsonb, enums text[])
            LEFT JOIN jsonb_to_recordset(last) l (name text, key_part jsonb) USING (name)
    ), nodes AS (
        SELECT DISTINCT ON (node) f.*
        FROM unnest(orders) WITH ORDINALITY o (facts, place),
            jsonb_to_record(facts) f (node text, has_shards boolean, enums jsonb)
        ORDER BY node, place
    )
    -- With a large enough step, the shards' sequences can take turns.
    SELECT 'router-key',
        format('a sequence fills "%s", so the primary key repeats across shards',
            min(name) FILTER (WHERE step IS NOT NULL)),
        'Make it a bigint with DEFAULT next_shard_id(:shard), and give any rows new ids. '
            'Or add the router''s key to the primary key.'
    FROM columns WHERE key_part IS NOT NULL
    HAVING min(step) < shards AND bool_and(is_alike AND name <> ALL (keys))
    UNION
    -- The router compares and sorts an enum by its own node's order.
    SELECT 'router-enum',
        format('enum %s is ordered differently on nodes "%s" and "%s"', type, here.node, there.node),
        'Replace it with a type that has the same order on all nodes.'
    FROM columns, unnest(columns.enums) type, nodes here, nodes there
    WHERE here.node = @extschema@.idgen_local_node() AND there.has_shards
        AND ARRAY(SELECT l FROM jsonb_array_elements_text(here.enums -> type) l WHERE there.enums -> type ? l)
         <> ARRAY(SELECT l FROM jsonb_array_elements_text(there.enums -> type) l WHERE here.enums -> type ? l)
    ORDER BY 1, 2
$$;
COMMENT ON FUNCTION idgen_private.disagreements(jsonb, jsonb, text[], integer, jsonb[])
    IS 'a primary key that repeats across shards, and enums whose order differs between nodes';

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
        'default_value', default_value, 'enums', idgen_private.enums_within(atttypid),
        'key_part', idgen_private.primary_key_part(attrelid, attnum),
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

CREATE FUNCTION idgen_private.has_visited(schema oid) RETURNS boolean
    AS 'MODULE_PATHNAME', 'idgen_has_visited' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.has_visited(oid)
    IS 'whether the confined script has looked up a name in a schema, or has made or altered something there';

CREATE FUNCTION idgen_private.changed_without_lock(schema name)
    RETURNS TABLE (classid oid, objid oid)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_own constant text := 'age(xmin) <= 0 AND idgen_private.is_own_row(xmin)';
    schemas constant oid[] := ARRAY(
        SELECT oid FROM pg_namespace WHERE nspname <> schema AND NOT nspname ^@ 'pg_'
            AND (nspname !~ '^(shard_\d+|idgen_router)$' OR idgen_private.has_visited(oid)));
    members record;
BEGIN
    FOR members IN
        SELECT d.classid::regclass AS catalog, array_agg(d.objid) AS objects
        FROM pg_depend d WHERE refclassid = 'pg_namespace'::regclass AND refobjid = ANY (schemas)
        GROUP BY 1
        UNION ALL VALUES
            ('pg_namespace'::regclass, ARRAY(
                SELECT oid FROM pg_namespace WHERE age(xmin) <= 0 AND nspname <> schema AND NOT nspname ^@ 'pg_')),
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

CREATE FUNCTION idgen_private.confine(schema text) RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_confine' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.confine(text)
    IS 'keep this session to a shard''s schema, or to "the node"; an empty string ends that';

CREATE FUNCTION idgen_private.require_confined_commit() RETURNS boolean LANGUAGE sql STABLE
    RETURN CASE WHEN current_setting('idgenctl.is_rehearsal', true) <> '' THEN idgen_private.refuse_commit()
        ELSE idgen_private.require_confined(current_setting('idgenctl.confined_to'), '{}') END IS NULL;
COMMENT ON FUNCTION idgen_private.require_confined_commit() IS 'comes before a confined session''s commit';

CREATE FUNCTION idgen_private.require_inside(relation regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    schema constant text := current_setting('idgenctl.confined_to');
    target constant record := pg_identify_object('pg_class'::regclass, relation, 0);
BEGIN
    IF NOT schema ^@ 'shard_' OR target.schema IN (schema, 'idgen_private') THEN
        RETURN;
    END IF;
    PERFORM pg_current_xact_id();  -- as in begin_confinement()
    IF ('pg_class'::regclass::oid, relation::oid) NOT IN (SELECT * FROM idgen_private.shard_objects(schema)) THEN
        PERFORM idgen_private.refuse_change(CASE target.type WHEN 'sequence' THEN 'set sequence' ELSE 'write to' END,
            format('"%s"', target.identity), schema);
    END IF;
END $$;
COMMENT ON FUNCTION idgen_private.require_inside(regclass)
    IS 'comes before a confined session''s change that no rollback would undo';

CREATE FUNCTION idgen_private.make_undoable(sequence regclass) RETURNS boolean
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    has_new_file constant text := 'idgenctl.has_new_file_' || sequence::oid;
    is_owner boolean;
BEGIN
    SELECT pg_has_role(relowner, 'USAGE') INTO is_owner FROM pg_class
    WHERE current_setting(has_new_file, true) IS DISTINCT FROM 'true' AND oid = sequence AND relkind = 'S'
        AND current_setting('idgenctl.confined_to') IN ('the node', relnamespace::regnamespace::text)
        AND relnamespace <> 'idgen_private'::regnamespace AND NOT idgen_private.is_retired(sequence);
    IF is_owner THEN
        PERFORM set_config(has_new_file, 'true', true);  -- first, since an event trigger may come back here
        EXECUTE format('ALTER SEQUENCE %s INCREMENT %s', sequence, (pg_sequence_parameters(sequence)).increment);
    END IF;
    RETURN is_owner IS NOT FALSE;
END $$;
COMMENT ON FUNCTION idgen_private.make_undoable(regclass)
    IS 'have a rollback undo what this transaction does to a sequence from now on';

CREATE FUNCTION idgen_private.before_setval(sequence regclass) RETURNS regclass
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.require_inside(sequence);
    IF current_setting('idgenctl.is_rehearsal', true) = 'true' THEN
        IF NOT idgen_private.make_undoable(sequence) THEN
            RAISE insufficient_privilege USING
                MESSAGE = format('must be owner of sequence %s to rehearse setval()', sequence),
                DETAIL = 'Only its owner can have a rollback undo that.';
        END IF;
    END IF;
    RETURN sequence;
END $$;
COMMENT ON FUNCTION idgen_private.before_setval(regclass)
    IS 'what a confined session passes the sequence of each setval() through';

CREATE FUNCTION idgen_private.checked_setval(regclass, bigint, boolean DEFAULT true) RETURNS bigint
    AS 'setval3_oid' LANGUAGE internal STRICT;
COMMENT ON FUNCTION idgen_private.checked_setval(regclass, bigint, boolean)
    IS 'setval() by another name, since a confined session refuses the original';

CREATE FUNCTION idgen_private.before_nextval(regclass) RETURNS regclass
    AS 'MODULE_PATHNAME', 'idgen_before_nextval' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.before_nextval(regclass)
    IS 'what a confined session passes the sequence of each nextval() through';

CREATE FUNCTION idgen_private.before_drawing(relation oid) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms' AS $$
BEGIN
    PERFORM idgen_private.make_undoable(sequence)
    FROM (SELECT relation
          UNION
          SELECT objid FROM pg_depend
          WHERE (classid, refclassid, refobjid, deptype) = ('pg_class'::regclass, 'pg_class'::regclass, relation, 'i')
          UNION
          SELECT refobjid FROM pg_attrdef f JOIN pg_depend ON (classid, objid) = (f.tableoid, f.oid)
          WHERE adrelid = relation AND refclassid = 'pg_class'::regclass) s (sequence);
EXCEPTION WHEN lock_not_available THEN
    NULL;
END $$;
COMMENT ON FUNCTION idgen_private.before_drawing(oid)
    IS 'make_undoable() for a sequence, or for those of a table''s identity columns and defaults';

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

CREATE FUNCTION idgen_private.words_of(source bytea) RETURNS text[] LANGUAGE sql IMMUTABLE
    RETURN ARRAY(SELECT DISTINCT word[1] FROM regexp_matches(
        lower(encode(source, 'escape') COLLATE "C"), '[a-z_]\w*', 'g') word);
COMMENT ON FUNCTION idgen_private.words_of(bytea) IS 'the words of some SQL, in lower case';

CREATE FUNCTION idgen_private.may_read_catalogs(file bytea, schema name) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    WITH RECURSIVE schemas AS (
        SELECT oid FROM pg_namespace WHERE nspname = schema
            OR nspname !~ '^(shard_[0-9]|pg_|idgen_private$|idgen_router$|information_schema$)'
    ), code (name, words) AS MATERIALIZED (
        SELECT idgen_private.words_of(convert_to(name, getdatabaseencoding())),
            idgen_private.words_of(convert_to(source, getdatabaseencoding()))
        FROM (SELECT proname, concat(prosrc, pg_get_function_sqlbody(oid)) FROM pg_proc p
              WHERE pronamespace IN (TABLE schemas) AND probin IS NULL AND NOT EXISTS (
                  SELECT FROM pg_depend WHERE (classid, objid) = (p.tableoid, p.oid)
                      AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen'))
              UNION ALL
              SELECT relname, concat(pg_get_viewdef(c.oid),
                  ARRAY(SELECT tgfoid::regproc FROM pg_trigger WHERE tgrelid = c.oid))
              FROM pg_class c WHERE relnamespace IN (TABLE schemas) AND (relhasrules OR relhastriggers)
             ) objects (name, source)
        UNION ALL
        SELECT NULL, idgen_private.words_of(file)
    ), readers AS (
        SELECT name FROM code
        WHERE array_to_string(words, ' ') ~ ('\m(information_schema|pg_(attr|class|collation|constraint'
            '|enum|index|inherits|matviews|polic|proc|rewrite|rules|sequence|statistic_ext|tables'
            '|trigger|type\M|views))')
        UNION
        SELECT code.name FROM readers JOIN code ON readers.name <@ words
    )
    SELECT EXISTS (SELECT FROM readers WHERE name IS NULL)
$$;
COMMENT ON FUNCTION idgen_private.may_read_catalogs(bytea, name)
    IS 'whether a shard''s file seems to query the catalogs';

CREATE FUNCTION idgen_private.shard_parts(schema name) RETURNS TABLE (part text, name text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT part, name
    FROM idgen_private.shard_objects(schema), pg_describe_object(classid, objid, 0) object, LATERAL (
        SELECT object, object_names[cardinality(object_names)]
        FROM pg_identify_object_as_address(classid, objid, 0)
        UNION ALL
        SELECT format('column %I%s of %s', attname, detail, object), attname
        FROM pg_attribute, unnest(ARRAY['', concat(' ', format_type(atttypid, atttypmod),
                                                   CASE WHEN attnotnull THEN ' NOT NULL' END)]) detail
        WHERE (classid, objid) = ('pg_class'::regclass, attrelid) AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT format('label %L of %s', enumlabel, object), enumlabel FROM pg_enum
        WHERE (classid, objid) = ('pg_type'::regclass, enumtypid)) p (part, name)
    WHERE object !~ 'pg_temp|pg_toast|RI_ConstraintTrigger'
$$;
COMMENT ON FUNCTION idgen_private.shard_parts(name) IS 'a description of each thing that a shard has';

CREATE PROCEDURE idgen_private.require_likeness(schema name, model name, file bytea)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    words constant text[] := idgen_private.words_of(file);
    missing text;
BEGIN
    SELECT min(part) INTO missing FROM idgen_private.shard_parts(model)
    WHERE replace(part, model, schema) NOT IN (SELECT part FROM idgen_private.shard_parts(schema))
        AND idgen_private.words_of(convert_to(replace(name, model || '.', ''), getdatabaseencoding())) <@ words;
    IF missing IS NOT NULL THEN
        RAISE SQLSTATE 'IDG01' USING
            MESSAGE = format('the script would leave %s without its own %s', schema, replace(missing, model || '.', '')),
            DETAIL = format('A query of the catalogs may have found that of %s.', model),
            HINT = 'Limit the query to the schema current_schema(). If this shard is meant to lack the '
                'object, take its name out of the script.';
    END IF;
END $$;
COMMENT ON PROCEDURE idgen_private.require_likeness(name, name, bytea)
    IS 'fails if an edited file has skipped something because another shard has it';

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

CREATE FUNCTION idgen_private.make_commit_durable() RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_guard_commit' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.make_commit_durable() IS 'implementation of commit_durably';

CREATE OR REPLACE FUNCTION idgen_private.commit_durably() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.make_commit_durable();
EXCEPTION WHEN undefined_function THEN
    PERFORM set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') IN ('off', 'local');
END $$;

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
    protected regclass;
BEGIN
    FOREACH protected IN ARRAY ARRAY['@extschema@.idgen_nodes', '@extschema@.idgen_shards',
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
                IS 'refuses any role but the database''s owner, whatever was granted'$sql$, protected);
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

CREATE FUNCTION idgen_private.trigger_sequences(tbl regclass, col name)
    RETURNS TABLE (trigger oid, seq regclass)
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    -- A statement's target is before its := or =, or after its INTO.
    WITH statements AS MATERIALIZED (
        SELECT t.oid, tgargs, proconfig, statement, replace(lower(substring(statement FROM
            '(?i)(?:(?:^|\m(?:declare|begin|then|else|loop)\M)\s*(?=[\w."]+(?:\s*|[\w\s]+:|\s*:)=)'
            '(?!(?:declare|begin|if|else|loop)\M)|\minto\s+(?:strict\s+)?)([\w."]+)')), '"', '') AS target
        FROM idgen_private.convert_family(tbl) rel
        JOIN pg_trigger t ON tgrelid = rel JOIN pg_proc p ON p.oid = tgfoid,
            string_to_table(regexp_replace(prosrc, '--[^\n]*|/[*]([^*]|[*]+[^*/])*[*]+/', ' ', 'g'),
                ';') statement
        WHERE tgtype & 7 = 7 AND tgenabled <> 'D'  -- BEFORE INSERT, for each row
            AND (tgparentid = 0 OR rel = tbl)
    )
    SELECT DISTINCT s.oid, (SELECT c.oid
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE (relname, relkind) = (parts[cardinality(parts)], 'S')
            AND parts IN (ARRAY[relname], ARRAY[nspname, relname])
        ORDER BY concat(proconfig) !~ idgen_private.word_pattern(nspname),
            n.oid <> (SELECT relnamespace FROM pg_class WHERE oid = tbl), nspname <> 'public'
        LIMIT 1)
    FROM statements s,
        LATERAL (SELECT statement
            UNION SELECT statement FROM statements WHERE oid = s.oid AND target <> s.target
                AND s.statement ~* idgen_private.word_pattern(target) AND target !~ '^new[.]'
            UNION SELECT source FROM idgen_private.user_functions()
            WHERE source ~* 'nextval'
                AND statement ~* (idgen_private.word_pattern((function).proname) || '"?\s*[(]')
        ) sources (source),
        regexp_matches(source, '\mnextval\s*[(][\s(]*(?:''([^'']+)''|tg_argv\[(\d)\])?', 'gi') call,
        LATERAL (SELECT array_agg(coalesce(part[1], lower(part[2]))::name)
            FROM regexp_matches(coalesce(call[1],
                    split_part(encode(tgargs, 'escape'), '\000', call[2]::integer + 1)),
                '"([^"]+)"|([^". ]+)', 'g') part) named (parts)
    WHERE target = 'new.' || lower(col::text COLLATE "default")
$$;
COMMENT ON FUNCTION idgen_private.trigger_sequences(regclass, name)
    IS 'the triggers that fill a column from a sequence';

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
        UNION
        SELECT seq, 't' FROM idgen_private.trigger_sequences(tbl, col) WHERE seq IS NOT NULL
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

CREATE FUNCTION idgen_private.untied_defaults(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH sequences AS MATERIALIZED (
        SELECT rel, name, relname, nspname FROM idgen_private.key_sequences(linked)
        JOIN pg_class s ON s.oid = seq JOIN pg_namespace n ON n.oid = relnamespace
    ), keys AS MATERIALIZED (
        SELECT rel, name, idgen_private.convert_family(rel) AS member FROM unnest(linked)
        WHERE is_key
    )
    SELECT format('%s names its sequence only as text: on the application''s search_path, first '
            'run ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s',
        pg_describe_object(d.tableoid, d.oid, 0), adrelid::regclass, attname,
        replace(expression, call[1], format('nextval(''%s''::regclass)', call[2])))
    FROM (SELECT tableoid, *, pg_get_expr(adbin, adrelid) AS expression FROM pg_attrdef
        WHERE adbin::text LIKE '%:funcid 1079 %') d  -- the cast from text to regclass
    JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    LEFT JOIN keys k ON (member, k.name) = (adrelid, attname),
        regexp_matches(expression, '(nextval[(]{2}''([^'']+)''::[\w ]+[)]::regclass[)])', 'g') call,
        LATERAL (SELECT array_agg(coalesce(part[1], lower(part[2]))::name)
            FROM regexp_matches(call[2], '"([^"]+)"|([^". ]+)', 'g') part) named (parts),
        LATERAL (SELECT count(*) > 0, bool_or((s.rel, s.name) = (k.rel, k.name)) FROM sequences s
            WHERE parts IN (ARRAY[relname], ARRAY[nspname, relname])) found (is_taken, is_own)
    WHERE (k.rel IS NOT NULL OR is_taken) AND is_own IS NOT TRUE
$$;
COMMENT ON FUNCTION idgen_private.untied_defaults(idgen_private.linked_column[])
    IS 'the obstacles that come from defaults with no tie to their sequences';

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

CREATE TYPE idgen_private.convert_finding AS (weight text, object text, part text, problem text,
    remedy text);
COMMENT ON TYPE idgen_private.convert_finding IS 'something that a conversion would run into';

CREATE FUNCTION idgen_private.finding(weight text, problem text, remedy text DEFAULT NULL)
    RETURNS idgen_private.convert_finding
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT weight, NULL, NULL, problem, remedy
$$;
COMMENT ON FUNCTION idgen_private.finding(text, text, text) IS 'a finding that is one sentence';

CREATE FUNCTION idgen_private.list_findings(findings idgen_private.convert_finding[], wanted text)
    RETURNS text LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH lines AS (
        SELECT remedy, min(object COLLATE "C") AS first, concat_ws(' ',
            part || ' of ' || string_agg(DISTINCT object COLLATE "C", ', '), problem) AS line
        FROM unnest(findings) WHERE weight = wanted GROUP BY remedy, part, problem
    ), groups AS (
        SELECT remedy, concat(rtrim(remedy, '.') || E':\n  ', string_agg(line,
            E'\n' || CASE WHEN remedy IS NULL THEN '' ELSE '  ' END
            ORDER BY first, line COLLATE "C")) AS text
        FROM lines GROUP BY remedy
    )
    SELECT string_agg(text, E'\n' ORDER BY remedy COLLATE "C" NULLS FIRST) FROM groups
$$;
COMMENT ON FUNCTION idgen_private.list_findings(idgen_private.convert_finding[], text)
    IS 'the findings of one weight, for people';

CREATE FUNCTION idgen_private.convert_report(linked idgen_private.linked_column[],
        findings idgen_private.convert_finding[], force boolean)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    obstacles constant text := idgen_private.list_findings(findings, 'obstacle');
    certain text := idgen_private.list_findings(findings, 'will break');
    possible constant text := idgen_private.list_findings(findings, 'might break');
BEGIN
    IF possible IS NOT NULL THEN
        RAISE WARNING 'the conversion might break these' USING DETAIL = possible;
    END IF;
    IF force AND certain IS NOT NULL THEN
        RAISE WARNING 'the conversion will break these' USING DETAIL = certain;
        certain := NULL;
    END IF;
    IF coalesce(obstacles, certain) IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = (SELECT concat('cannot convert ', min(label COLLATE "C"),
                ' and ' || nullif(count(*) - 1, 0) || ' more') FROM unnest(linked) WHERE is_key),
            DETAIL = concat_ws(E'\n', obstacles, certain),
            HINT = CASE WHEN obstacles IS NULL
                THEN 'These will break. Mend them first, or override with --force, '
                    'or with force => true in idgen_convert_columns().'
                ELSE 'Remove these obstacles, and convert again.' END;
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_report(idgen_private.linked_column[],
        idgen_private.convert_finding[], boolean)
    IS 'warn of what might break, and refuse for obstacles and for what will';

CREATE OR REPLACE FUNCTION idgen_private.convert_refuse(linked idgen_private.linked_column[], obstacles text[])
    RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.convert_report(linked,
        ARRAY(SELECT idgen_private.finding('obstacle', unnest(obstacles))), false)
$$;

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
    SELECT idgen_private.untied_defaults(linked)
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

CREATE FUNCTION idgen_private.convert_rehearse(linked idgen_private.linked_column[])
    RETURNS SETOF idgen_private.convert_finding LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET default_tablespace = ''
AS $$
DECLARE
    step record;
    made regclass[] := '{}';
BEGIN
    IF NOT EXISTS (SELECT FROM unnest(linked) JOIN pg_class c ON c.oid = rel
        WHERE narrow AND relpersistence <> 't')
    THEN
        RETURN;
    ELSIF current_setting('transaction_read_only')::boolean
        OR NOT has_database_privilege(current_database(), 'TEMP')
    THEN
        RETURN NEXT idgen_private.finding('might break',
            'indexes, constraints, views and functions could not be rehearsed',
            'Use a transaction that may create temporary tables');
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
                    RETURN NEXT idgen_private.finding('obstacle',
                        format('%s cannot be made again: %s', step.label, SQLERRM));
                END IF;
            END;
        END LOOP;

        -- The sum of a bigint is a numeric, for instance, which divides in another way.
        RETURN QUERY SELECT 'might break', rel::text, format('column %I', was.attname),
                format('will have type %s, not %s', now.atttypid::regtype, was.atttypid::regtype),
                'If the values of these views must stay as they are, cast them'
            FROM unnest(made) rel JOIN pg_attribute was ON was.attrelid = rel AND was.attnum > 0
            JOIN pg_attribute now ON now.attname = was.attname
                AND now.attrelid = to_regclass('pg_temp.' || idgen_private.stand_in(rel))
            JOIN pg_type t ON t.oid = now.atttypid
            WHERE now.atttypid <> ALL (was.atttypid || '{bigint, bigint[]}'::regtype[]::oid[])
                AND typnamespace <> pg_my_temp_schema();
        RAISE transaction_rollback;
    EXCEPTION WHEN transaction_rollback THEN
        RETURN;
    END;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_rehearse(idgen_private.linked_column[])
    IS 'what fails when the conversion is tried on stand-ins';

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
        WITH refilled AS MATERIALIZED (
            SELECT rel, label, relowner, rtrim(pg_get_viewdef(rel), ';') AS definition
            FROM idgen_private.convert_dependents(linked, replaced) JOIN pg_class c ON c.oid = rel
            WHERE kind = 'materialized view' AND relispopulated
        )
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
            format('SELECT count(q.*) < 0 FROM (%s) q', definition))
        FROM refilled
        UNION
        SELECT format('unique index %s cannot be built once %s is filled again',
                indexrelid::regclass, label),
            idgen_private.as_role(relowner, format('SELECT true FROM (%s) q WHERE %s '
                    'GROUP BY %s HAVING count(*) > 1 LIMIT 1', definition,
                concat_ws(' AND ', 'true', pg_get_expr(indpred, rel), CASE WHEN
                    to_jsonb(i)->>'indnullsnotdistinct' IS DISTINCT FROM 'true'
                    THEN format('num_nulls(%s) = 0', keys) END), keys))
        FROM refilled JOIN pg_index i ON indrelid = rel AND indisunique,
            LATERAL (SELECT string_agg(pg_get_indexdef(indexrelid, n, false), ', ')
                FROM generate_series(1, indnkeyatts) n) columns (keys)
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

CREATE OR REPLACE FUNCTION idgen_private.convert_rejections(linked idgen_private.linked_column[],
        new_id bigint)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    subject text;
    col name;
    condition text;
    accepts boolean;
BEGIN
    FOR subject, col, condition IN
        SELECT pg_describe_object(c.tableoid, c.oid, 0), name, pg_get_expr(conbin, conrelid)
        FROM unnest(linked) JOIN pg_constraint c ON conrelid = rel AND conkey = ARRAY[num]
        WHERE contype = 'c' AND is_key
        UNION
        SELECT format('domain %s', type), 'id', format('id::%s IS NOT NULL', type)
        FROM unnest(linked) JOIN pg_type t ON t.oid = type WHERE t.typtype = 'd' AND NOT narrow
        UNION
        SELECT format('every partition of table %s', rel), name,
            string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' OR ')
        FROM unnest(linked)
        JOIN pg_partitioned_table ON partrelid = rel AND partnatts = 1 AND partattrs[0] = num
        JOIN pg_inherits ON inhparent = rel
        JOIN pg_class c ON c.oid = rel AND NOT c.relispartition
        WHERE is_key AND partstrat <> 'h'  -- A hash has as much room for new ids as for old.
        GROUP BY rel, name
    LOOP
        BEGIN
            EXECUTE format('SELECT %s FROM (SELECT $1 AS %I) new', condition, col)
                INTO accepts USING new_id;
        EXCEPTION WHEN check_violation OR data_exception OR undefined_function THEN
            accepts := false;
        END;
        IF NOT accepts THEN
            RETURN NEXT subject;
        END IF;
    END LOOP;
END
$$;

CREATE TYPE idgen_private.id_place AS (kind text, object oid, name text, type regtype);
COMMENT ON TYPE idgen_private.id_place IS 'a column, variable or the like, which may hold ids';

CREATE FUNCTION idgen_private.column_places(rel oid) RETURNS idgen_private.id_place[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN array_agg(CASE WHEN NOT attisdropped
            THEN ('column', rel, attname, atttypid)::idgen_private.id_place END ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = rel AND attnum > 0;
END
$$;
COMMENT ON FUNCTION idgen_private.column_places(oid) IS 'a relation''s columns';

CREATE FUNCTION idgen_private.field_places(type oid) RETURNS idgen_private.id_place[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idgen_private.column_places(typrelid) FROM pg_type WHERE oid = type AND typrelid <> 0;
END
$$;
COMMENT ON FUNCTION idgen_private.field_places(oid) IS 'a row type''s columns, or null';

CREATE FUNCTION idgen_private.argument_places(function oid, modes "char"[])
    RETURNS idgen_private.id_place[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN array_agg((CASE WHEN mode IN ('o', 't') THEN 'output' ELSE 'argument' END, function,
            coalesce(nullif(name, ''), '$' || n), type)::idgen_private.id_place ORDER BY n)
        FROM pg_proc, unnest(coalesce(proallargtypes, proargtypes), proargnames, proargmodes)
            WITH ORDINALITY a (type, name, mode, n)
        WHERE oid = function AND coalesce(mode, 'i') = ANY (modes);
END
$$;
COMMENT ON FUNCTION idgen_private.argument_places(oid, "char"[]) IS 'a function''s arguments';

CREATE FUNCTION idgen_private.result_places(function oid) RETURNS idgen_private.id_place[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN coalesce(idgen_private.argument_places(function, '{o, b, t}'),
            array_remove(idgen_private.field_places(prorettype), NULL),
            ARRAY[('result', function, '', prorettype)::idgen_private.id_place])
        FROM pg_proc WHERE oid = function;
END
$$;
COMMENT ON FUNCTION idgen_private.result_places(oid) IS 'the columns of a function''s result';

CREATE FUNCTION idgen_private.tree_json(tree text, owner oid, rel oid) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    json text := replace(regexp_replace(regexp_replace(tree, '\\.|"', '', 'g'),
        ' :constvalue \d+ \[ ', ' :constvalue (', 'g'), ' ]', ')');
    swap text[];
BEGIN
    json := '"' || string_agg(CASE n WHEN 1 THEN field
            ELSE overlay(field PLACING '":"' FROM strpos(field, ' ') FOR 1) END, '","') || '"'
        FROM string_to_table(json, ' :') WITH ORDINALITY fields (field, n);
    FOREACH swap SLICE 1 IN ARRAY ARRAY[[' ', '","'], ['"<>"', 'null'],
        -- PostgreSQL 14 has shorter names for these.
        ['{CASE"', '{CASEEXPR"'], ['{WHEN"', '{CASEWHEN"'], ['{COALESCE"', '{COALESCEEXPR"'],
        ['{MINMAX"', '{MINMAXEXPR"'], ['{ROW"', '{ROWEXPR"'],
        ['{', E'\t{"node":"'], ['}', E'"}\t'], ['(', E'\t["'], [')', E'"]\t'],
        [E'"\t', ''], [E'\t"', '']]
    LOOP
        json := replace(json, swap[1], swap[2]);
    END LOOP;
    RETURN jsonb_build_object('node', 'QUERY', 'owner', owner, 'tag', hashtextextended(tree, 0),
        'rtable', jsonb_build_array(jsonb_build_object('relid', rel),
            jsonb_build_object('relid', rel)),
        'body', json::jsonb);
EXCEPTION WHEN data_exception OR statement_too_complex THEN
    RETURN NULL;  -- as for an alias that begins with a colon
END
$$;
COMMENT ON FUNCTION idgen_private.tree_json(text, oid, oid) IS 'a pg_node_tree as JSON';

CREATE FUNCTION idgen_private.tree_nodes(tree jsonb) RETURNS TABLE (path text[], node jsonb)
    LANGUAGE plpgsql IMMUTABLE ROWS 30 SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY WITH RECURSIVE nodes (path, node) AS (
        SELECT '{body}'::text[], tree->'body'
        UNION ALL
        SELECT path || key, value FROM nodes, LATERAL (
            SELECT * FROM jsonb_each(CASE jsonb_typeof(node) WHEN 'object' THEN node END)
            UNION ALL SELECT (i - 1)::text, value FROM jsonb_array_elements(
                CASE jsonb_typeof(node) WHEN 'array' THEN node END)
                    WITH ORDINALITY e (value, i)) parts
        WHERE jsonb_typeof(value) IN ('object', 'array')
            AND key NOT IN ('eref', 'alias', 'joinaliasvars', 'exclRelTlist', 'rteperminfos')
            AND coalesce(value->>'node', '') NOT IN ('VAR', 'CONST', 'PARAM')
    )
    TABLE nodes;
END
$$;
COMMENT ON FUNCTION idgen_private.tree_nodes(jsonb) IS 'the inner nodes and lists of a tree';

CREATE FUNCTION idgen_private.enclosing_query(tree jsonb, path text[], levels_up integer)
    RETURNS text[] LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    FOR n IN REVERSE cardinality(path)..0 LOOP
        IF tree #>> (path[:n] || '{node}') = 'QUERY' THEN
            IF levels_up = 0 THEN
                RETURN path[:n];
            END IF;
            levels_up := levels_up - 1;
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.enclosing_query(jsonb, text[], integer)
    IS 'the path of a query that a node is in';

CREATE FUNCTION idgen_private.query_outputs(tree jsonb, query text[], n integer) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF tree #>> (query || '{setOperations, node}') IS NOT NULL THEN
        RETURN ARRAY(SELECT unnest(idgen_private.query_outputs(tree,
                query || ARRAY['rtable', (i - 1)::text, 'subquery'], n))
            FROM generate_series(1, jsonb_array_length(tree #> (query || '{rtable}'))) i);
    END IF;
    RETURN ARRAY[(query || ARRAY[CASE tree #>> (query || '{resultRelation}')
        WHEN '0' THEN 'targetList' ELSE 'returningList' END, (n - 1)::text])::text];
END
$$;
COMMENT ON FUNCTION idgen_private.query_outputs(jsonb, text[], integer)
    IS 'the paths of the expressions for a query''s column';

CREATE FUNCTION idgen_private.node_type(node jsonb) RETURNS oid LANGUAGE sql IMMUTABLE
    SET search_path = pg_catalog, pg_temp
    RETURN coalesce(node->>'vartype', node->>'paramtype', node->>'funcresulttype',
        node->>'opresulttype', node->>'resulttype', node->>'coalescetype', node->>'casetype')::oid;
COMMENT ON FUNCTION idgen_private.node_type(jsonb) IS 'the type of an expression, if it is plain';

CREATE FUNCTION idgen_private.cast_place(tree jsonb, path text[]) RETURNS idgen_private.id_place
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    node jsonb := tree #> path;
    type constant regtype := idgen_private.node_type(node);
BEGIN
    IF coalesce(node->>'funcformat', node->>'coerceformat', node->>'coercionformat', '') <> '1'
        OR NOT (idgen_private.is_narrow(type)
            OR type = ANY ('{bigint, bigint[], real, float8}'::regtype[]))
    THEN
        RETURN NULL;
    END IF;
    WHILE node ? 'arg' AND NOT node ? 'fieldnum' OR node->>'funcformat' IN ('1', '2') LOOP
        node := coalesce(node->'arg', node #> '{args, 0}');
    END LOOP;
    RETURN (CASE WHEN idgen_private.node_type(node)
            = ANY ('{text, varchar, jsonb, text[]}'::regtype[])
        THEN 'input' ELSE 'cast' END, (tree->>'owner')::oid, concat(tree->>'tag', path), type);
END
$$;
COMMENT ON FUNCTION idgen_private.cast_place(jsonb, text[])
    IS 'a node as a place, if it is an explicit cast to an integer or a float';

CREATE FUNCTION idgen_private.origins(tree jsonb, paths text[], parameters idgen_private.id_place[],
        also text DEFAULT NULL)
    RETURNS idgen_private.id_place[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    places idgen_private.id_place[] := '{}';
    done integer := 0;
    path text[];
    node jsonb;
    n integer;
    callee oid;
    further text;
    next text[];
BEGIN
    WHILE done < cardinality(paths) LOOP
        done := done + 1;
        path := paths[done];
        node := tree #> path;
        next := '{}';
        callee := coalesce(node->>'funcid', node->>'aggfnoid', node->>'winfnoid',
            CASE node->>'node' WHEN 'OPEXPR' THEN node->>'opfuncid' END);

        IF jsonb_typeof(node) = 'array' THEN
            next := ARRAY(SELECT (path || (i - 1)::text)::text
                FROM generate_series(1, jsonb_array_length(node)) i);
        ELSIF node->>'node' = 'PARAM' THEN
            CONTINUE WHEN node->>'paramkind' <> '0';
            places := places || parameters[(node->>'paramid')::integer];
        ELSIF node->>'node' = 'FIELDSELECT' THEN
            n := node->>'fieldnum';
            places := places || (coalesce(
                idgen_private.field_places(idgen_private.node_type(node->'arg')),
                idgen_private.result_places((node #>> '{arg, funcid}')::oid)))[n];
            next := ARRAY[(path || ARRAY['arg', 'args', (n - 1)::text])::text];
            CONTINUE WHEN node #>> '{arg, node}' <> 'ROWEXPR';
        ELSIF node->>'node' = 'VAR' THEN
            n := node->>'varattno';
            CONTINUE WHEN n < 1;
            path := idgen_private.enclosing_query(tree, path, (node->>'varlevelsup')::integer)
                || ARRAY['rtable', ((node->>'varno')::integer - 1)::text];
            node := tree #> path;
            IF node ? 'subquery' THEN
                next := idgen_private.query_outputs(tree, path || '{subquery}', n);
            ELSIF node ? 'ctename' THEN
                path := idgen_private.enclosing_query(tree, path, (node->>'ctelevelsup')::integer)
                    || '{cteList}';
                next := idgen_private.query_outputs(tree,
                        path || ARRAY[(i - 1)::text, 'ctequery'], n)
                    FROM jsonb_array_elements(tree #> path) WITH ORDINALITY ctes (cte, i)
                    WHERE cte->'ctename' = node->'ctename';
            ELSIF node ? 'values_lists' THEN
                next := ARRAY(
                    SELECT (path || ARRAY['values_lists', (i - 1)::text, (n - 1)::text])::text
                    FROM generate_series(1, jsonb_array_length(node->'values_lists')) i);
            ELSIF (node #>> '{functions, 0, funccolcount}')::integer > 1 THEN
                places := places || (idgen_private.result_places(
                    (node #>> '{functions, 0, funcexpr, funcid}')::oid))[n];
            ELSIF node ? 'relid' THEN
                places := places || (idgen_private.column_places((node->>'relid')::oid))[n];
            ELSE
                next := ARRAY(SELECT (path || list || (n - 1)::text)::text
                    FROM unnest('{functions, joinaliasvars, groupexprs}'::text[]) list
                    WHERE node ? list);
            END IF;
        ELSIF node->>'subLinkType' IN ('4', '6') THEN  -- (SELECT ...) and ARRAY(SELECT ...)
            next := idgen_private.query_outputs(tree, path || '{subselect}', 1);
        ELSIF (idgen_private.cast_place(tree, path)).kind IS NOT NULL THEN
            places := places || idgen_private.cast_place(tree, path);
        ELSIF callee IN ('lastval'::regproc, 'currval'::regproc, 'nextval'::regproc) THEN
            places := places || ('input', (tree->>'owner')::oid, concat(tree->>'tag', path),
                'bigint')::idgen_private.id_place;
        ELSIF callee IS NOT NULL THEN
            IF node->>'funcformat' IN ('1', '2') OR EXISTS (SELECT FROM pg_proc WHERE oid = callee
                AND (prorettype::regtype::text ^@ 'any'
                    OR proname ~ '^(min|max|abs|generate_series|int\d+(pl|mul|um))$'
                    OR (callee < 16384 AND proname ~ ('^(' || also || ')$'))))
            THEN
                next := ARRAY[(path || '{args}')::text];
            ELSIF callee >= 16384 AND cardinality(idgen_private.result_places(callee)) = 1 THEN
                places := places || idgen_private.result_places(callee);
            END IF;
        ELSE
            next := ARRAY(SELECT (path || field)::text FROM unnest(CASE node->>'node'
                WHEN 'CASEEXPR' THEN '{args, defresult}' WHEN 'CASEWHEN' THEN '{result}'
                WHEN 'COALESCEEXPR' THEN '{args}' WHEN 'MINMAXEXPR' THEN '{args}'
                WHEN 'NULLIFEXPR' THEN '{args}' WHEN 'NULLTEST' THEN '{}'
                ELSE '{expr, arg, elements, funcexpr, refexpr, refassgnexpr}'::text[] END) field
                WHERE node ? field);
        END IF;

        -- A recursive query leads back to itself.
        FOREACH further IN ARRAY coalesce(next, '{}') LOOP
            IF further <> ALL (paths) THEN
                paths := paths || further;
            END IF;
        END LOOP;
    END LOOP;
    RETURN array_remove(places, NULL);
END
$$;
COMMENT ON FUNCTION idgen_private.origins(jsonb, text[], idgen_private.id_place[], text)
    IS 'the places that these expressions take their values from';

CREATE FUNCTION idgen_private.callee_place(callee oid, n integer, caller oid)
    RETURNS idgen_private.id_place LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    type regtype := proargtypes[n - 1] FROM pg_proc WHERE oid = callee;
BEGIN
    IF idgen_private.is_narrow(type) THEN
        SELECT other.oid, other.proargtypes[n - 1] INTO callee, type
        FROM pg_proc p JOIN pg_proc other USING (proname, pronargs)
        WHERE p.oid = callee AND other.pronamespace IN (p.pronamespace, 'pg_catalog'::regnamespace)
        ORDER BY array_position(
            '{bigint, bigint[], double precision, numeric, anyelement, anyarray}',
            other.proargtypes[n - 1]::regtype), other.oid <> callee LIMIT 1;
    END IF;
    IF callee >= 16384 AND NOT EXISTS (SELECT FROM pg_depend
        WHERE (classid, objid, deptype) = ('pg_proc'::regclass, callee, 'e'))
    THEN
        RETURN (idgen_private.argument_places(callee, '{i, b, v}'))[n];
    ELSIF idgen_private.is_narrow(type) THEN
        RETURN ('call'::text, caller, callee::regprocedure::text, type);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.callee_place(oid, integer, oid)
    IS 'where a call will put an argument that is a bigint';

CREATE FUNCTION idgen_private.tree_flows(tree jsonb, parameters idgen_private.id_place[],
        results idgen_private.id_place[])
    RETURNS TABLE (source idgen_private.id_place, target idgen_private.id_place, how text)
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off
    SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    last text[] := '{body}';
BEGIN
    WHILE jsonb_typeof(tree #> last) = 'array' LOOP
        last := last || (jsonb_array_length(tree #> last) - 1)::text;
    END LOOP;

    RETURN QUERY WITH nodes AS MATERIALIZED (
        SELECT * FROM idgen_private.tree_nodes(tree)
    ), sinks (paths, place) AS MATERIALIZED (
        SELECT ARRAY[path::text], (idgen_private.column_places((tree #>> (query || ARRAY['rtable',
            (written - 1)::text, 'relid']))::oid))[(node->>'resno')::integer]
        FROM (SELECT * FROM nodes WHERE node->>'resjunk' = 'false'
                AND path[cardinality(path) - 1]
                    IN ('targetList', 'onConflictSet') OFFSET 0) entries,
            idgen_private.enclosing_query(tree, path, 0) query,
            CAST(tree #>> (query || '{resultRelation}') AS integer) written
        WHERE written > 0
        UNION ALL
        SELECT ARRAY[(path || CASE WHEN node ? 'arg' THEN 'arg' ELSE 'args' END)::text],
            idgen_private.cast_place(tree, path)
        FROM nodes WHERE node ?| '{funcformat, coerceformat, coercionformat}'
        UNION ALL
        SELECT ARRAY[(path || ARRAY['args', (i - 1)::text])::text], CASE WHEN node ? 'row_typeid'
            THEN (idgen_private.field_places((node->>'row_typeid')::oid))[i]
            ELSE idgen_private.callee_place(coalesce(node->>'funcid', node->>'aggfnoid')::oid,
                coalesce((argument->>'argnumber')::integer + 1, i::integer),
                    (tree->>'owner')::oid) END
        FROM nodes, jsonb_array_elements(nullif(node->'args', 'null'))
            WITH ORDINALITY a (argument, i)
        WHERE (node->>'funcformat' = '0' OR node ?| '{aggfnoid, row_typeid}')
            AND argument->>'node' <> 'CONST'
        UNION ALL
        SELECT ARRAY[(path || ARRAY['args', side::text])::text], idgen_private.limit_place(
            (tree->>'owner')::oid, proname, node #> ARRAY['args', (1 - side)::text])
        FROM nodes JOIN pg_proc p ON p.oid = coalesce(node->>'funcid', node->>'opfuncid')::oid,
            generate_series(0, 1) side
        WHERE p.oid < 16384 AND CASE WHEN proname ~ '^int\d+mul$'
            THEN node #>> ARRAY['args', (1 - side)::text, 'constisnull'] = 'false'
            -- A negative width only cuts an end off. One from length() is taken to be enough.
            WHEN proname IN ('left', 'right') AND node #>> '{args, 1, constvalue, 3}' <> '0'
            THEN false
            WHEN proname = 'bit' THEN side = 0 AND pronargs = 2
            -- A column that gets the bare id is a place of its own.
            WHEN proname IN ('varchar', 'bpchar') THEN side = 0 AND pronargs = 3
                AND (node->>'funcformat' = '1'
                    OR idgen_private.origins(tree, ARRAY[path::text], parameters) = '{}')
            WHEN side = 0 AND proname IN ('lpad', 'rpad', 'left', 'right', 'to_char')
            THEN NOT EXISTS (
                SELECT FROM jsonb_path_query(node, 'strict $.args[1].**.funcid', silent => true) f
                WHERE (f->>0)::oid::regproc::text LIKE '%length') END
        UNION ALL
        SELECT ARRAY[(path || '{args, 0}')::text],
            idgen_private.remainder_place((tree->>'owner')::oid, proname, node #> '{args, 1}')
        FROM nodes JOIN pg_proc p ON p.oid = coalesce(node->>'funcid', node->>'opfuncid')::oid
        WHERE p.oid < 16384 AND proname ~ '^(mod|int\d(mod|and))$'
            AND prorettype <> 'numeric'::regtype
        UNION ALL
        SELECT CASE WHEN tree #>> (last || '{node}') = 'QUERY'
            THEN idgen_private.query_outputs(tree, last, n) ELSE ARRAY[last::text] END, results[n]
        FROM generate_subscripts(results, 1) n
    ), comparisons AS MATERIALIZED (
        -- An operator on two arrays needs them to be of one type.
        SELECT CASE WHEN oprcode::text ~ 'array|_int_' THEN 'copied' ELSE 'compared' END AS how,
            idgen_private.origins(tree, ARRAY[(path || '{args, 0}')::text], parameters) AS one,
            idgen_private.origins(tree, CASE path[cardinality(path)] WHEN 'testexpr'
                THEN idgen_private.query_outputs(tree, trim_array(path, 1) || '{subselect}', 1)
                ELSE ARRAY[(path || '{args, 1}')::text] END, parameters) AS other
        FROM nodes JOIN pg_operator o ON o.oid = (node->>'opno')::oid
        WHERE oprresult = 'boolean'::regtype AND oprcode::text ~ '\m(int\d|array|_int_)'
            AND node #>> '{args, 1, node}' <> 'CONST'
    )
    SELECT unnest(idgen_private.origins(tree, paths, parameters,
        CASE (place).kind WHEN 'limit' THEN 'concat(_ws)?|format|(text|textany|anytext)cat' END)),
        place, 'copied'
    FROM sinks WHERE (place).kind IS NOT NULL
    UNION
    SELECT unnest(ARRAY[one[i], other[j]]), unnest(ARRAY[other[j], one[i]]), c.how
    FROM comparisons c, generate_subscripts(one, 1) i, generate_subscripts(other, 1) j;
END
$$;
COMMENT ON FUNCTION idgen_private.tree_flows(jsonb, idgen_private.id_place[],
        idgen_private.id_place[])
    IS 'which places a statement copies to which, or compares with which';

CREATE FUNCTION idgen_private.magnitude(constant jsonb) RETURNS numeric
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT round(least(sum(byte * rising), sum(byte * falling), 1 + sum((255 - byte) * rising),
        1 + sum((255 - byte) * falling)))
    FROM jsonb_array_elements_text(constant->'constvalue') WITH ORDINALITY b (signed, n),
        LATERAL (SELECT signed::integer & 255, 256::numeric ^ (n - 1),
            256::numeric ^ (jsonb_array_length(constant->'constvalue') - n)
        ) v (byte, rising, falling)
$$;
COMMENT ON FUNCTION idgen_private.magnitude(jsonb)
    IS 'the absolute value of an integer in a parse tree, or null if the node is no constant';

CREATE FUNCTION idgen_private.limit_place(owner oid, callee name, constant jsonb)
    RETURNS idgen_private.id_place LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'limit', owner, CASE WHEN callee LIKE '%mul' THEN format('multiplies ids by %s', number)
        WHEN number IS NULL THEN format('passes ids to %s(), with room that varies', callee)
        ELSE format('passes ids to %s(), with room for %s digits', callee,
            CASE WHEN callee = 'to_char' THEN digits
                WHEN callee = 'bit' THEN floor(number * log(2.0))
                WHEN callee IN ('varchar', 'bpchar') THEN number - 4 ELSE number END) END,
        'integer'::regtype
    FROM idgen_private.magnitude(constant) number,
        (SELECT count(*)
         FROM jsonb_array_elements_text(constant->'constvalue') WITH ORDINALITY b (byte, n)
         WHERE n > 4 AND byte::integer IN (ascii('0'), ascii('9'))) pattern (digits)
$$;
COMMENT ON FUNCTION idgen_private.limit_place(oid, name, jsonb)
    IS 'a padding, a format or a product as a place, which has room for ids up to some size';

CREATE FUNCTION idgen_private.remainder_place(owner oid, callee name, operand jsonb)
    RETURNS idgen_private.id_place LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'remainder', owner, CASE WHEN callee LIKE '%and' THEN 'takes the low bits of ids'
        ELSE 'takes ids modulo ' || coalesce(number::text, 'a number that may be even') END,
        'bigint'::regtype
    FROM idgen_private.magnitude(CASE WHEN operand->>'funcformat' IN ('1', '2')
        THEN operand #> '{args, 0}' ELSE operand END) number
    WHERE CASE WHEN callee LIKE '%and' THEN number < 1024 ELSE coalesce(number % 2, 0) = 0 END
$$;
COMMENT ON FUNCTION idgen_private.remainder_place(oid, name, jsonb)
    IS 'a remainder or a mask as a place, if it would be the same for most new ids';

CREATE FUNCTION idgen_private.narrow_operands(operator oid) RETURNS TABLE (side integer, label text)
    LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT n - (oprkind = 'l')::integer, o.oid::regoperator::text
    FROM pg_operator o, LATERAL (VALUES (0, oprleft, 'bigint'::regtype::oid, oprright),
        (1, oprright, oprleft, 'bigint'::regtype)) widened (n, was, one, other)
    WHERE o.oid = operator AND was = ANY ('{int2, int4}'::regtype[]) AND NOT EXISTS (
        SELECT FROM pg_operator twin WHERE twin.oprname = o.oprname
            AND twin.oprleft = ANY (one || ARRAY(
                SELECT casttarget FROM pg_cast WHERE (castsource, castcontext) = (one, 'i')))
            AND twin.oprright = ANY (other || ARRAY(
                SELECT casttarget FROM pg_cast WHERE (castsource, castcontext) = (other, 'i'))));
END
$$;
COMMENT ON FUNCTION idgen_private.narrow_operands(oid)
    IS 'the operands of an operator that cannot be a bigint';

CREATE FUNCTION idgen_private.type_clashes(tree jsonb, parameters idgen_private.id_place[],
        results idgen_private.id_place[])
    RETURNS TABLE (source idgen_private.id_place, target idgen_private.id_place, how text)
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off
    SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    arithmetic constant text := 'mod|int\d+(mi|div|mod|and|or|xor|not|shl|shr)';
BEGIN
    RETURN QUERY WITH nodes AS MATERIALIZED (
        SELECT * FROM idgen_private.tree_nodes(tree)
    ), fixed (paths, type, problem) AS MATERIALIZED (
        SELECT idgen_private.query_outputs(tree, '{body, 0, 0}', n), (results[n]).type,
            format('returns column %s of a query, which will no longer be %s', n, (results[n]).type)
        FROM generate_subscripts(results, 1) n
        UNION ALL
        SELECT ARRAY[(path || ARRAY['args', (i - 1)::text])::text], place.type,
            format('passes %s an argument that will no longer be %s',
                (node->>'funcid')::oid::regprocedure, place.type)
        FROM nodes, jsonb_array_elements(nullif(node->'args', 'null'))
                WITH ORDINALITY a (argument, i),
            idgen_private.callee_place((node->>'funcid')::oid,
                coalesce((argument->>'argnumber')::integer + 1, i::integer), 0) place
        WHERE node->>'funcformat' = '0' AND argument->>'node' NOT IN ('CONST', 'PARAM')
    ), operands AS MATERIALIZED (
        SELECT path, oprname, side, node #> ARRAY['args', side::text] AS operand,
            idgen_private.origins(tree, ARRAY[(path || ARRAY['args', side::text])::text],
                parameters, arithmetic) AS places
        FROM nodes JOIN pg_operator o ON o.oid = (node->>'opno')::oid, generate_series(0, 1) side
        WHERE ARRAY[oprleft, oprright]::regtype[]
            <@ '{anyarray, anyelement, anyrange, anymultirange, integer[]}'
    ), clashes (places, others, problem) AS (
        -- The others are seen without this, or leave the type as it is.
        SELECT idgen_private.origins(tree, paths, parameters, arithmetic || '|sum'),
            idgen_private.origins(tree, paths, parameters,
                CASE WHEN NOT idgen_private.is_narrow(type) THEN arithmetic END), problem
        FROM fixed WHERE idgen_private.is_narrow(type) OR type = 'bigint'::regtype
        UNION ALL
        SELECT idgen_private.origins(tree, ARRAY[(path || ARRAY['args', side::text])::text],
                parameters, arithmetic), '{}', format('will give a bigint to operator %s', label)
        FROM nodes, idgen_private.narrow_operands((node->>'opno')::oid) WHERE node ? 'opno'
        UNION ALL
        SELECT idgen_private.origins(tree,
                ARRAY[(path || ARRAY['refupperindexpr', (i - 1)::text])::text], parameters,
                arithmetic), '{}', 'will give a bigint to a subscript of jsonb'
        FROM nodes, jsonb_array_elements(nullif(node->'refupperindexpr', 'null'))
            WITH ORDINALITY s (subscript, i)
        WHERE (node->>'refcontainertype')::oid = 'jsonb'::regtype
            AND idgen_private.is_narrow(idgen_private.node_type(subscript)) IS NOT FALSE
        UNION ALL
        SELECT one.places, '{}', format('will have bigint and integer on the two sides of %s',
            one.oprname)
        FROM operands one JOIN operands other ON one.path = other.path AND one.side <> other.side
        WHERE idgen_private.is_narrow((other.operand->>'consttype')::oid) IS NOT TRUE
            AND NOT EXISTS (SELECT FROM unnest(other.places) WHERE idgen_private.is_narrow(type))
    )
    SELECT place, ('clash', (tree->>'owner')::oid, problem, 'integer')::idgen_private.id_place,
        'copied'
    FROM clashes, unnest(places) place
    WHERE idgen_private.is_narrow(place.type) AND place <> ALL (others);
END
$$;
COMMENT ON FUNCTION idgen_private.type_clashes(jsonb, idgen_private.id_place[],
        idgen_private.id_place[])
    IS 'the places whose widening would make a statement fail at once';

CREATE FUNCTION idgen_private.plain_source(source text, as_mask boolean DEFAULT false) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    plain text := '';
    opener text;
    closer text;
    inside text;
BEGIN
    LOOP
        opener := substring(source FROM '--|/\*|\m[eE]''|''|"|(?<!\w)[$](?:[[:alpha:]_]\w*)?[$]');
        EXIT WHEN opener IS NULL;
        plain := plain || split_part(source, opener, 1);
        source := substr(source, strpos(source, opener) + length(opener));
        closer := CASE opener WHEN '--' THEN E'\n' WHEN '/*' THEN '*/' ELSE ltrim(opener, 'eE') END;
        inside := CASE lower(opener) WHEN '''' THEN substring(source FROM '^(?:[^'']|'''')*')
            WHEN 'e''' THEN substring(source FROM '^(?:[^''\\]|''''|\\.)*')
            ELSE split_part(source, closer, 1) END;
        source := substr(source, length(inside || closer) + 1);
        IF closer = '''' AND NOT as_mask THEN
            inside := replace(inside, '''''', '''');
        END IF;
        plain := plain || CASE WHEN as_mask THEN repeat(' ', length(opener || inside || closer))
            WHEN opener IN ('--', '/*') THEN ' '
            WHEN opener = '"' THEN opener || inside || closer
            ELSE ' E''' || regexp_replace(encode(convert_to(inside, getdatabaseencoding()), 'hex'),
                '..', '\\x\&', 'g') || '''' END;
    END LOOP;
    RETURN CASE WHEN as_mask THEN plain || source
        ELSE btrim(replace(regexp_replace(plain || source, '\s+', ' ', 'g'), ''' E''', '')) END;
END
$$;
COMMENT ON FUNCTION idgen_private.plain_source(text, boolean)
    IS 'source text on one line, without comments or readable strings';

CREATE FUNCTION idgen_private.cut_source(source text, pattern text) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    outside constant text := string_agg(
            CASE depth WHEN 0 THEN piece ELSE repeat('#', length(piece)) END, '' ORDER BY n)
        FROM (SELECT match[1] AS piece, n, sum((match[1] IN ('(', '['))::integer
                - (match[1] IN (')', ']'))::integer) OVER (ORDER BY n) AS depth
            FROM regexp_matches(source, '[][()]|[^][()]+', 'g')
                WITH ORDINALITY m (match, n)) pieces;
    before constant integer := length((regexp_split_to_array(outside, pattern, 'i'))[1]);
BEGIN
    RETURN ARRAY[btrim(left(source, before)),
        btrim(substr(source,
            before + 1 + length(substring(outside FROM '(?i)(' || pattern || ')'))))];
END
$$;
COMMENT ON FUNCTION idgen_private.cut_source(text, text)
    IS 'what is before and after the first match that is outside parentheses';

CREATE FUNCTION idgen_private.executed_queries(command text) RETURNS text[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts text[] := idgen_private.cut_source(command, '\musing\M');
    pieces text[] := ARRAY['', parts[1]];
    others text[] := '{}';
    query text := '';
    n integer := 0;
BEGIN
    WHILE pieces[2] IS NOT NULL LOOP
        pieces := idgen_private.cut_source(pieces[2], '[|][|]');
        IF pieces[1] ~ '^E''[^'']*''$' THEN
            query := query || translate(pieces[1], 'E''\x', '');
        ELSE
            others := ARRAY['SELECT ' || concat_ws(', ', parts[1], parts[2]), 'EXECUTE'];
        END IF;
    END LOOP;
    query := idgen_private.plain_source(convert_from(decode(query, 'hex'), getdatabaseencoding()));
    query := replace(query, '$', E'\n');  -- The values may have parameters of their own.
    WHILE parts[2] IS NOT NULL LOOP
        n := n + 1;
        parts := idgen_private.cut_source(parts[2], ',');
        query := regexp_replace(query, E'\n' || n || '\M',
            '(' || replace(parts[1], '\', '\\') || ')', 'g');
    END LOOP;
    RETURN array_remove(others || query, '');
END
$$;
COMMENT ON FUNCTION idgen_private.executed_queries(text) IS 'the queries of an EXECUTE';

CREATE FUNCTION idgen_private.constant_text(expression text, known jsonb, OUT result text)
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    variable record;
BEGIN
    FOR variable IN SELECT * FROM jsonb_each_text(jsonb_strip_nulls(known)) LOOP
        expression := regexp_replace(expression, idgen_private.word_pattern(variable.key),
            replace(idgen_private.plain_source(quote_literal(variable.value)), '\', '\\'), 'gi');
    END LOOP;
    IF expression ~* '^(E''(\\x\w\w)*''|(format|concat|quote_ident|lower) ?[(]|[|][|]|[(), ])+$'
    THEN
        EXECUTE format('SELECT (%s)::text', expression) INTO result;
    END IF;
EXCEPTION WHEN OTHERS THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idgen_private.constant_text(text, jsonb)
    IS 'the string that an expression builds, or null if that depends on anything else';

CREATE FUNCTION idgen_private.guessed_arguments(function pg_proc)
    RETURNS TABLE (rel oid, known jsonb) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT c.oid, jsonb_build_object(name, stem)
    FROM unnest(idgen_private.argument_places(function.oid, '{i, b}')), pg_class c,
        regexp_matches(function.prosrc, '(?:''|%[Is])(_\w+)|(\w+_)(?:''|%[Is])', 'g') affix,
        substring(relname FROM concat('^', affix[2], '(.+)', affix[1], '$')) stem
    WHERE function.prosrc ~* '\mexecute\M' AND type = ANY ('{text, varchar, name}'::regtype[])
        AND relkind IN ('r', 'p') AND c.oid >= 16384 AND NOT relispartition AND stem IS NOT NULL
    ORDER BY 1, 2 LIMIT 100
$$;
COMMENT ON FUNCTION idgen_private.guessed_arguments(pg_proc)
    IS 'values of an argument, from which a function could build the name of a table';

CREATE FUNCTION idgen_private.plpgsql_statements(source text, known jsonb DEFAULT NULL)
    RETURNS TABLE (targets text, declared text, query text, value text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name constant text := '(?:[\w$.]|"[^"]*")+';
    pending text[] := string_to_array(idgen_private.plain_source(source), ';');
    is_declaring boolean := false;
    statement text;
    word text;
    rest text;
    parts text[];
BEGIN
    FOREACH statement IN ARRAY pending LOOP
    WHILE statement <> '' LOOP
        statement := btrim(regexp_replace(statement, '^( ?<< ?\w+ ?>>| ?#\w+ \w+)+', ''));
        word := substring(statement FROM '^' || name);
        rest := btrim(substr(statement, length(word) + 1));
        SELECT NULL, NULL, NULL, NULL, '{}' INTO targets, declared, query, value, parts;

        -- What follows THEN, LOOP and the like is left in parts[2], for the next round.
        IF lower(word) IN ('declare', 'begin', 'else', 'loop', 'exception') THEN
            is_declaring := lower(word) = 'declare';
            parts[2] := rest;
        ELSIF is_declaring AND rest ~* '^(no )?(scroll )?cursor\M' THEN
            targets := word;
            query := (idgen_private.cut_source(rest, '\m(for|is)\M'))[2];
        ELSIF is_declaring THEN
            parts := idgen_private.cut_source(rest, ':?=|\mdefault\M');
            RETURN QUERY SELECT word, regexp_replace(parts[1],
                '^constant | not null$| collate \S+', '', 'gi'), NULL, NULL;
            SELECT word, parts[2], '{}' INTO targets, value, parts;
        ELSIF rest ~ '^(\[.*\] ?)?:?=' THEN
            targets := word;
            value := (idgen_private.cut_source(rest, ':?='))[2];
        ELSIF lower(word) IN ('if', 'elsif', 'elseif', 'when', 'while') THEN
            parts := idgen_private.cut_source(rest, '\m(then|loop)\M');
            value := CASE WHEN parts[1] !~* '^(\w+|sqlstate \S+)( or (\w+|sqlstate \S+))*$'
                THEN parts[1] END;
        ELSIF lower(word) = 'case' THEN
            parts := idgen_private.cut_source(rest, '\mwhen\M');
            value := nullif(parts[1], '');
            parts[2] := 'WHEN ' || parts[2];
        ELSIF lower(word) IN ('for', 'foreach') THEN
            parts := idgen_private.cut_source(rest, '( slice \d+)? in( array| reverse)?\M');
            targets := parts[1];
            parts := idgen_private.cut_source(parts[2], '\mloop\M');
            IF lower(word) = 'foreach' THEN
                value := parts[1];
            ELSIF strpos(parts[1], '..') > 0 THEN
                RETURN QUERY SELECT targets, 'integer', NULL, NULL;
                value := format('greatest(%s)',
                    regexp_replace(parts[1], '[.][.]|\mby\M', ',', 'gi'));
            ELSE
                query := regexp_replace(parts[1], '^(?!select\M|values\M)(\w+) ?([(].*)?$',
                    'SELECT \1.*', 'i');
            END IF;
        ELSIF lower(word) = 'return' THEN
            targets := 'return';
            query := substring(rest FROM '(?i)^query\M ?(.*)');
            value := CASE WHEN query IS NULL AND rest !~* '^(next ?)?(null|new|old)?$'
                THEN regexp_replace(rest, '^next\M', '', 'i') END;
        ELSIF lower(word) = 'open' THEN
            targets := substring(rest FROM '^' || name);
            query := (idgen_private.cut_source(rest, '\mfor\M'))[2];
        ELSIF lower(word) = 'fetch' THEN
            targets := substring(rest FROM '(?i) into (.*)');
            query := 'SELECT ' || substring(rest FROM '(?i)(\S+) into ') || '.*';
        ELSIF lower(word) = 'perform' THEN
            query := 'SELECT ' || rest;
        ELSIF lower(word) IN ('select', 'insert', 'update', 'delete', 'merge', 'with', 'execute',
            'call')
        THEN
            parts := idgen_private.cut_source(statement, '(?<!insert |merge )\minto( strict)? ');
            targets := substring(parts[2] FROM format('^%s(?: ?, ?%1$s)*', name));
            query := concat_ws(' ', parts[1], substr(parts[2], length(targets) + 1));
            parts := '{}';
        END IF;

        IF known IS NOT NULL THEN
            known := known || jsonb_build_object(lower(coalesce(targets, '?')),
                idgen_private.constant_text(value, known));
            query := 'EXECUTE ' || idgen_private.plain_source(quote_literal(
                    idgen_private.constant_text(command[1], known)))
                || coalesce(' USING ' || command[2], '')
            FROM idgen_private.cut_source(substring(query FROM '(?i)^execute\M(.*)'), '\musing\M')
                command;
        END IF;
        IF query ~* '^execute\M' THEN
            RETURN QUERY SELECT CASE WHEN n = count(*) OVER () THEN targets END, NULL, q, NULL
            FROM unnest(idgen_private.executed_queries(substr(query, 8))) WITH ORDINALITY e (q, n);
        ELSIF coalesce(query, value) IS NOT NULL THEN
            RETURN NEXT;
        END IF;
        statement := parts[2];
    END LOOP;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.plpgsql_statements(text, jsonb)
    IS 'the declarations, queries and expressions of a PL/pgSQL body';

CREATE TYPE idgen_private.id_flow AS (source idgen_private.id_place, target idgen_private.id_place,
    how text, class regclass, object oid);
COMMENT ON TYPE idgen_private.id_flow IS 'a way from one place to another';

CREATE FUNCTION idgen_private.function_path(function oid, rel oid) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat_ws(', ', nullif(coalesce(
            (SELECT substr(s, 13) FROM unnest(proconfig) s WHERE s ^@ 'search_path='),
            set_config('search_path', NULL, true)), ''),
        pronamespace::regnamespace,
        (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = rel))
    FROM pg_proc WHERE oid = function
$$;
COMMENT ON FUNCTION idgen_private.function_path(oid, oid)
    IS 'the search path on which a function finds what it names';

CREATE FUNCTION idgen_private.parse_query(query text, names text[],
        places idgen_private.id_place[], path text, OUT tree text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = error
AS $$
DECLARE
    whole constant text :=
        '((?:pg_catalog[.])?(?:integer|int[248]?|smallint|bigint))\M((?: ?\[\])?)';
    definition text;
BEGIN
    query := regexp_replace(query, ':: ?' || whole, '::text\2::\1\2', 'gi');
    query := regexp_replace(query, '\mas ' || whole || ' ?[)]', 'AS text\2)::\1\2', 'gi');
    SELECT format('CREATE FUNCTION pg_temp.idgen_query(%s) RETURNS void BEGIN ATOMIC %s; END',
        string_agg(CASE typtype WHEN 'p' THEN 'text' ELSE format('%I %s', names[n], t.oid::regtype)
            END, ', ' ORDER BY n), translate(query, ';', ' '))
    INTO definition
    FROM generate_subscripts(names, 1) n JOIN pg_type t ON t.oid = (places[n]).type;

    PERFORM set_config('search_path', path || ', pg_temp', true);
    EXECUTE definition;
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    tree := prosqlbody FROM pg_proc
        WHERE (proname, pronamespace) = ('idgen_query', pg_my_temp_schema());
    RAISE transaction_rollback;
EXCEPTION WHEN lock_not_available THEN
    RAISE;
WHEN OTHERS THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idgen_private.parse_query(text, text[], idgen_private.id_place[], text)
    IS 'the tree of a query that may use these variables, or null if it does not parse';

CREATE FUNCTION idgen_private.find_type(name text, path text) RETURNS regtype
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM set_config('search_path', path || ', pg_temp', true);
    RETURN pg_catalog.to_regtype(name);
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.find_type(text, text) IS 'a type on this search path, or null';

CREATE FUNCTION idgen_private.named_place(name text, names text[], places idgen_private.id_place[],
        path text)
    RETURNS idgen_private.id_place LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts text[];
BEGIN
    IF name ~ '^[$]\d+$' THEN
        RETURN places[substr(name, 2)::integer];
    END IF;
    parts := parse_ident(name);
    IF cardinality(parts) = 1 THEN
        RETURN places[array_position(names, parts[1])];
    END IF;
    RETURN field FROM unnest(idgen_private.field_places(coalesce(
            (places[array_position(names, parts[1])]).type,
            idgen_private.find_type(substring(name FROM '^(.*)[.]'), path)))) field
        WHERE field.name = parts[cardinality(parts)];
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.named_place(text, text[], idgen_private.id_place[], text)
    IS 'the place that a name in a function stands for';

CREATE FUNCTION idgen_private.function_flows(function pg_proc, rel oid, transitions name[],
        is_first boolean)
    RETURNS TABLE (source idgen_private.id_place, target idgen_private.id_place, how text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    language constant name := lanname FROM pg_language WHERE oid = function.prolang;
    path constant text := idgen_private.function_path(function.oid, rel);
    places idgen_private.id_place[] := coalesce(idgen_private.argument_places(function.oid,
        CASE language WHEN 'sql' THEN '{i, b, v}' ELSE '{i, b, v, o, t}'::"char"[] END), '{}');
    names text[] := ARRAY(SELECT name FROM unnest(places));
    records jsonb := '{}';  -- the query that has filled each variable of type record
    is_read boolean := language IN ('sql', 'plpgsql') AND length(function.prosrc) < 200000;
    step record;
    filled record;
    place idgen_private.id_place;
    results idgen_private.id_place[];
    query text;
    tree jsonb;
BEGIN
    IF function.prosqlbody IS NOT NULL THEN
        RETURN QUERY SELECT * FROM idgen_private.tree_flows(
            idgen_private.tree_json(function.prosqlbody, function.oid, 0), places,
            idgen_private.result_places(function.oid));
        RETURN;
    END IF;

    FOR step IN
        SELECT name AS targets, type AS declared, NULL AS query, NULL AS value
        FROM (VALUES ('found', 'boolean'), ('sqlstate', 'text'), ('sqlerrm', 'text'),
            ('new', nullif(rel, 0)::regclass::text), ('old', nullif(rel, 0)::regclass::text),
            ('tg_op', 'text'), ('tg_name', 'name'), ('tg_when', 'text'), ('tg_level', 'text'),
            ('tg_relid', 'oid'), ('tg_relname', 'name'), ('tg_table_name', 'name'),
            ('tg_table_schema', 'name'), ('tg_nargs', 'integer'), ('tg_argv', 'text[]')
        ) v (name, type)
        WHERE strpos(lower(function.prosrc), name) > 0 AND type IS NOT NULL AND name <> ALL (names)
        UNION ALL
        SELECT * FROM idgen_private.plpgsql_statements(function.prosrc)
        WHERE is_read AND language = 'plpgsql'
        UNION ALL
        SELECT built.* FROM idgen_private.guessed_arguments(function) guess,
            idgen_private.plpgsql_statements(function.prosrc, known) built
        WHERE is_read AND language = 'plpgsql' AND built.query IS NOT NULL
        UNION ALL
        SELECT CASE WHEN n = max(n) OVER () THEN 'return' END, NULL, btrim(q), NULL
        FROM string_to_table(idgen_private.plain_source(function.prosrc), ';')
            WITH ORDINALITY s (q, n)
        WHERE is_read AND language = 'sql' AND btrim(q) <> ''
    LOOP
        -- A variable of "users.id%TYPE" will change with that column, so the column stands for it.
        IF step.declared IS NOT NULL THEN
            place := CASE WHEN step.declared ~* '^alias for |% ?type$'
                THEN idgen_private.named_place(regexp_replace(step.declared,
                    '^alias for | ?% ?type$', '', 'i'), names, places, path)
                ELSE ('variable', function.oid, step.targets, idgen_private.find_type(
                    regexp_replace(step.declared, ' ?% ?rowtype$', '', 'i'), path)
                )::idgen_private.id_place END;
            CONTINUE WHEN place.type IS NULL OR place.type = ANY ('{record, refcursor}'::regtype[]);
            query := CASE WHEN step.targets ^@ '"' THEN btrim(step.targets, '"')
                ELSE lower(step.targets) END;
            places[coalesce(array_position(names, query), cardinality(names) + 1)] := place;
            names[coalesce(array_position(names, query), cardinality(names) + 1)] := query;
            CONTINUE;
        END IF;

        results := CASE step.targets WHEN 'return' THEN idgen_private.result_places(function.oid)
            ELSE ARRAY(SELECT unnest(coalesce(
                    array_remove(idgen_private.field_places(p.type), NULL), ARRAY[p]))
                FROM string_to_table(step.targets, ',') t,
                    idgen_private.named_place(btrim(t), names, places, path) p) END;
        query := coalesce(step.query, format(CASE WHEN cardinality(results) > 1
                OR (step.targets ~ '^\w+$' AND (results[1]).kind IS NULL)
            THEN 'SELECT (%s).*' ELSE 'SELECT %s' END, step.value));
        IF query ~* '^call ' THEN
            -- The body of a function cannot hold a CALL, so its arguments are selected instead.
            results := idgen_private.argument_places(min(oid), '{i, b, v, o}') FROM pg_proc
                WHERE prokind = 'p' AND lower(proname) = lower(substring(query FROM '(\w+)"? ?[(]'))
                HAVING count(*) = 1;
            query := 'SELECT ' || substring(query FROM '[(](.*)[)]');
            is_read := is_read AND results IS NOT NULL;
        END IF;

        FOR filled IN SELECT * FROM jsonb_each_text(records) LOOP
            query := CASE WHEN lower(query) = format('select %s.*', filled.key) THEN filled.value
                ELSE regexp_replace(query, '(?<![\w.])' || filled.key || '[.](\w+|"[^"]*")',
                    format('(SELECT \& FROM (%s) %s)', replace(filled.value, '\', '\\'),
                        filled.key),
                    'gi') END;
        END LOOP;
        IF step.targets ~ '^\w+$' AND (results[1]).kind IS NULL AND length(query) < 20000 THEN
            records := records || jsonb_build_object(lower(step.targets), query);
        END IF;
        -- A statement that names a column which this table lacks is meant for another.
        CONTINUE WHEN rel <> 0 AND transitions = '{}' AND (
            SELECT bool_or(field[1] IS NOT NULL AND atttypid IS NULL) OR NOT (is_first OR coalesce(
                bool_or(field[1] IS NULL OR attlen IN (2, 4) OR atttypid = 'bigint'::regtype),
                    false))
            FROM regexp_matches(lower(concat(step.targets, ' ', query)),
                '\m(?:new|old)\M(?:[.](\w+))?', 'g') field
            LEFT JOIN pg_attribute ON (attrelid, attname) = (rel, field[1]::name));
        IF NOT EXISTS (SELECT FROM pg_class WHERE relname = function.proname) THEN
            query := regexp_replace(query,
                '(?<![\w.])' || idgen_private.word_pattern(function.proname) || '[.]',
                'idgen_query.', 'gi');
        END IF;
        IF transitions <> '{}' THEN
            query := concat('WITH ', CASE WHEN query ~* '^with recursive ' THEN 'RECURSIVE ' END,
                (SELECT string_agg(format('%I AS (TABLE %s)', t, rel::regclass), ', ')
                    FROM unnest(transitions) t),
                ' ', regexp_replace(query, '^with( recursive)? ', ', ', 'i'));
        END IF;

        tree := idgen_private.tree_json(idgen_private.parse_query(query, names, places, path),
            function.oid, 0);
        is_read := is_read AND tree IS NOT NULL;
        RETURN QUERY SELECT * FROM idgen_private.tree_flows(tree, places, results);
        CONTINUE WHEN query !~* '[-%/&#~@[]|<<|>>|\m(sum|mod)\M|array' AND NOT EXISTS (
            SELECT FROM jsonb_path_query(tree, 'strict $.**.opno', silent => true) operator,
                idgen_private.narrow_operands((operator->>0)::oid));
        RETURN QUERY SELECT * FROM idgen_private.type_clashes(tree, places,
            CASE WHEN step.targets = 'return' AND step.query IS NOT NULL AND language = 'plpgsql'
                THEN results ELSE '{}' END);
    END LOOP;

    -- A value is lost from sight once its row has become JSON.
    is_read := is_read AND NOT (function.prosrc ~* '(jsonb?|hstore)\s*[(]\s*(new|old)\M(?![.]\w)'
        AND function.prosrc ~* '\m(integer|int[24]?|smallint)\M|populate_record');
    RETURN QUERY SELECT p, p, 'unread'
    FROM unnest(places || idgen_private.result_places(function.oid)) p
    WHERE NOT is_read AND p.object = function.oid;
END
$$;
COMMENT ON FUNCTION idgen_private.function_flows(pg_proc, oid, name[], boolean)
    IS 'the flows in a function''s body';

CREATE FUNCTION idgen_private.stored_flows(objects oid[])
    RETURNS SETOF idgen_private.id_flow LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH trees (class, object, rel, tree, results) AS (
        SELECT tableoid, oid, ev_class, ev_action::text,
            CASE rulename WHEN '_RETURN' THEN idgen_private.column_places(ev_class) END
        FROM pg_rewrite WHERE oid = ANY (objects)
        UNION ALL
        SELECT tableoid, oid, adrelid, adbin::text,
            ARRAY[(idgen_private.column_places(adrelid))[adnum]]
        FROM pg_attrdef WHERE oid = ANY (objects) AND adbin::text !~ '^.CONST |:funcid 1574 '
        UNION ALL
        SELECT tableoid, oid, polrelid, unnest(ARRAY[polqual::text, polwithcheck::text]), NULL
        FROM pg_policy WHERE oid = ANY (objects)
        UNION ALL
        SELECT tableoid, oid, conrelid, conbin::text, NULL FROM pg_constraint
        WHERE oid = ANY (objects) AND conislocal
        UNION ALL
        SELECT tableoid, oid, tgrelid, tgqual::text, NULL FROM pg_trigger
        WHERE oid = ANY (objects) AND tgparentid = 0
        UNION ALL
        SELECT 'pg_class'::regclass, indexrelid, indrelid,
            unnest(ARRAY[indexprs::text, indpred::text]),
            NULL
        FROM pg_index WHERE indexrelid = ANY (objects)
        UNION ALL
        SELECT 'pg_class'::regclass, partrelid, partrelid, partexprs::text, NULL
        FROM pg_partitioned_table WHERE partrelid = ANY (objects)
    )
    SELECT way.*, how, class, object
    FROM (SELECT * FROM trees WHERE tree ~ 'FUNCEXPR|COERCE|QUERY' OR results IS NOT NULL
            OR tree ~ ':opfuncid (155|156|945|1892|1898|1904) '  -- the integers' % and &
            OR class = 'pg_policy'::regclass OFFSET 0) telling,
        idgen_private.tree_flows(idgen_private.tree_json(tree, object, rel), '{}',
        coalesce(results, '{}')) f,
    LATERAL (SELECT source, target UNION ALL SELECT target, source FROM pg_attribute
        WHERE (attrelid, attname) = (rel, (target).name) AND class = 'pg_rewrite'::regclass
            AND target = ANY (results) AND pg_column_is_updatable(rel, attnum, false)) way
    UNION ALL
    SELECT (idgen_private.column_places(confrelid))[confkey[n]],
        (idgen_private.column_places(conrelid))[conkey[n]], 'copied', tableoid, oid
    FROM pg_constraint, generate_subscripts(confkey, 1) n
    WHERE oid = ANY (objects) AND conparentid = 0
$$;
COMMENT ON FUNCTION idgen_private.stored_flows(oid[])
    IS 'the flows in these views, rules, defaults, policies, constraints, indexes and partition keys';

CREATE FUNCTION idgen_private.linked_places(linked idgen_private.linked_column[])
    RETURNS idgen_private.id_place[] LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT array_agg(('column', rel, name, type)::idgen_private.id_place) FROM unnest(linked)
$$;
COMMENT ON FUNCTION idgen_private.linked_places(idgen_private.linked_column[])
    IS 'a conversion''s columns as places';

CREATE FUNCTION idgen_private.follow_flows(columns idgen_private.id_place[],
        flows idgen_private.id_flow[])
    RETURNS SETOF idgen_private.id_flow LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE ways AS MATERIALIZED (
        SELECT * FROM unnest(flows) WHERE how <> 'unread'
    ), ours AS MATERIALIZED (
        SELECT columns[n] AS place FROM generate_subscripts(columns, 1) n
    ), shown (origin, place) AS (
        SELECT place, place FROM ours
        UNION
        SELECT origin, target FROM shown JOIN ways ON source = place
        WHERE how = 'copied' AND class IN ('pg_rewrite'::regclass, 'pg_constraint'::regclass)
    ), met (origin, place, class, object) AS (
        SELECT origin, source, class, object FROM shown JOIN ways ON target = place
        WHERE source NOT IN (SELECT place FROM shown)
        UNION
        SELECT origin, source, ways.class, ways.object FROM met JOIN ways ON target = place
        WHERE how = 'copied' AND (place).kind <> 'column'
    ), given (origin, place, class, object) AS (
        SELECT place, place, NULL::regclass, NULL::oid FROM ours
        UNION
        SELECT * FROM met WHERE (place).kind IN ('argument', 'input')
        UNION
        SELECT origin, target, ways.class, ways.object FROM given JOIN ways ON source = place
        WHERE how = 'copied' AND target NOT IN (TABLE ours)
    )
    SELECT origin, place, 'copied', class, object FROM given
    UNION ALL
    SELECT origin, place, 'compared', class, object FROM met
$$;
COMMENT ON FUNCTION idgen_private.follow_flows(idgen_private.id_place[], idgen_private.id_flow[])
    IS 'the places that get or meet the values of these columns';

CREATE FUNCTION idgen_private.trace_ids(linked idgen_private.linked_column[])
    RETURNS idgen_private.id_flow[] LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    columns constant idgen_private.id_place[] := idgen_private.linked_places(linked);
    flows idgen_private.id_flow[] := '{}';
    reached oid[] := ARRAY(SELECT DISTINCT rel FROM unnest(linked));
    followed oid[] := '{}';
    read oid[] := '{}';
    stored oid[];
    read_stored oid[] := '{}';
    unit record;
    traced idgen_private.id_flow[];
BEGIN
    WHILE reached <> '{}' LOOP
        FOR unit IN
            WITH names AS (
                SELECT lower(relname) AS name FROM pg_class WHERE oid = ANY (reached)
                UNION SELECT lower(proname) FROM pg_proc WHERE oid = ANY (reached)
            ), functions AS MATERIALIZED (
                SELECT function, (function).oid = ANY (reached) OR EXISTS (
                        SELECT FROM regexp_matches(lower(concat(source, ' ',
                            pg_get_function_arguments((function).oid))), '"([^"]+)"|(\w+)',
                                'g') word
                        WHERE coalesce(word[1], word[2]) IN (TABLE names))
                    OR (source ~* '\mexecute\M' AND reached && ARRAY(
                        SELECT rel FROM idgen_private.guessed_arguments(function))) AS is_named,
                    source ~* '\m(if|elsif|case|when)\M[^;]*\mtg_(table_name|relname|relid|argv)\M'
                        AS has_branches
                FROM idgen_private.user_functions() WHERE (function).prokind IN ('f', 'p')
            )
            SELECT function, coalesce(t.oid, (function).oid) AS tag, coalesce(tgrelid, 0) AS rel,
                array_remove(ARRAY[tgoldtable, tgnewtable], NULL) AS transitions,
                row_number() OVER (PARTITION BY (function).oid ORDER BY t.oid) = 1 AS is_first,
                has_branches AND EXISTS (SELECT FROM pg_trigger WHERE tgfoid = (function).oid
                    AND tgrelid NOT IN (SELECT rel FROM unnest(linked))) AS is_unclear
            FROM functions LEFT JOIN (SELECT DISTINCT ON (tgfoid, tgrelid, tgoldtable, tgnewtable) *
                FROM pg_trigger WHERE tgenabled <> 'D'
                ORDER BY tgfoid, tgrelid, tgoldtable, tgnewtable, oid) t ON tgfoid = (function).oid
            WHERE (is_named OR tgrelid = ANY (reached)) AND coalesce(tgparentid, 0) = 0
                AND (t.oid IS NOT NULL OR (function).prorettype <> 'trigger'::regtype)
                AND coalesce(t.oid, (function).oid) <> ALL (read)
        LOOP
            read := read || unit.tag;
            flows := flows || ARRAY(
                SELECT (CASE WHEN unit.is_unclear THEN target ELSE source END, target,
                    CASE WHEN unit.is_unclear THEN 'unread' ELSE how END, 'pg_proc',
                    (unit.function).oid)::idgen_private.id_flow
                FROM idgen_private.function_flows(unit.function, unit.rel, unit.transitions,
                    unit.is_first));
        END LOOP;

        stored := ARRAY(SELECT objid FROM pg_depend WHERE refobjid = ANY (reached)
            AND refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass)
                AND classid <> 'pg_proc'::regclass
            EXCEPT SELECT unnest(read_stored));
        read_stored := read_stored || stored;
        flows := flows || ARRAY(SELECT idgen_private.stored_flows(stored));
        followed := followed || reached;
        traced := ARRAY(SELECT idgen_private.follow_flows(columns, flows));
        reached := ARRAY(SELECT (target).object FROM unnest(traced)
            WHERE how = 'copied' OR (target).kind <> 'column'
            UNION SELECT (target).object FROM unnest(flows) WHERE (target).kind = 'argument'
                AND source IN (SELECT target FROM unnest(flows) WHERE how = 'unread')
            EXCEPT SELECT unnest(followed));
    END LOOP;
    RETURN traced || ARRAY(SELECT DISTINCT f FROM unnest(flows) f WHERE how = 'unread');
END
$$;
COMMENT ON FUNCTION idgen_private.trace_ids(idgen_private.linked_column[])
    IS 'the places that get or meet the ids of a conversion';

CREATE FUNCTION idgen_private.harmless_source(function oid, command text)
    RETURNS TABLE (source text, builders oid[])
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH RECURSIVE called (oid, name, volatility, source) AS (
        SELECT 0::oid, ''::name, 'i'::"char", command COLLATE "C"
        UNION
        SELECT p.oid, proname, provolatile,
            CASE WHEN lanname IN ('sql', 'plpgsql') AND p.oid >= 16384
            THEN coalesce(pg_get_function_sqlbody(p.oid), prosrc) END COLLATE "C"
        FROM called, LATERAL (
            SELECT * FROM pg_proc WHERE called.oid = 0 AND oid = function
            UNION ALL
            SELECT * FROM pg_proc WHERE proname = ANY (ARRAY(
                SELECT coalesce(call[1], lower(call[2]))::name FROM regexp_matches(
                    idgen_private.plain_source(source), '(?:"([^"]+)"|([\w$]+)) ?[(]', 'g') call))
        ) p JOIN pg_language l ON l.oid = prolang
    )
    SELECT lower(string_agg(source, ' ')), array_agg(oid) FILTER (WHERE code ~* '\mexecute\M')
    FROM called, idgen_private.plain_source(source) code
    HAVING bool_and(CASE WHEN source IS NULL THEN volatility = 'i' OR (oid < 16384
            AND (volatility = 's' OR name ~
                '^(nextval|currval|lastval|clock_timestamp|random|gen_random_uuid|pg_notify)$'))
        ELSE code !~* '\m(while|recursive)\M'
            AND code !~* '(^|;|>>|\m(begin|then|else|loop)) ?(loop|lock|copy|do)\M'
            AND source !~ '/[*]((?![*]/).)*/[*]' AND NOT EXISTS (
                SELECT FROM pg_class c WHERE c.oid >= 16384 AND relkind IN ('v', 'f')
                    AND relname = ANY (ARRAY(SELECT coalesce(word[1], lower(word[2]))::name
                        FROM regexp_matches(code, '"([^"]+)"|([\w$]+)', 'g') word))) END)
$$;
COMMENT ON FUNCTION idgen_private.harmless_source(oid, text)
    IS 'the source of a function and its callees, unless running it could leave a trace';

CREATE FUNCTION idgen_private.vetted(command text) RETURNS text
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idgen_private.plain_source(command)
            ~* '^[( ]*(select|insert|update|delete|merge|with)\M[^;]*;?$'
        AND EXISTS (SELECT FROM idgen_private.harmless_source(0, command) WHERE builders IS NULL)
    THEN
        RETURN command;
    END IF;
    RAISE transaction_rollback;
END
$$;
COMMENT ON FUNCTION idgen_private.vetted(text)
    IS 'a command if it is one harmless query, or else an error that ends the trial';

CREATE FUNCTION idgen_private.vetting_source(source text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    mask text := lower(idgen_private.plain_source(source, true) COLLATE "C");
    start integer;
BEGIN
    LOOP
        start := length(substring(mask FROM '^.*\mexecute\M')) + 1;
        EXIT WHEN start IS NULL;
        source := overlay(source PLACING ') ' FROM start + length(
            (regexp_split_to_array(substr(mask, start), ';|\m(into|using|loop)\M'))[1]) FOR 0);
        source := overlay(source PLACING ' idgen_private.vetted(' FROM start FOR 0);
        mask := left(mask, start - 2);
    END LOOP;
    RETURN source;
END
$$;
COMMENT ON FUNCTION idgen_private.vetting_source(text)
    IS 'a PL/pgSQL body in which each EXECUTE has its command vetted';

CREATE FUNCTION idgen_private.fire_trigger(linked idgen_private.linked_column[], trigger pg_trigger,
        tables regclass[], builders oid[], id bigint)
    RETURNS TABLE (event text, message text, context text, place text) LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET client_min_messages = error SET lock_timeout = '100ms'
    SET check_function_bodies = off
AS $$
DECLARE
    stand_in constant text := format('pg_temp.%I', relname) FROM pg_class
        WHERE oid = trigger.tgrelid;
    path constant text := idgen_private.function_path(trigger.tgfoid, trigger.tgrelid);
    function constant pg_proc := p FROM pg_proc p WHERE oid = trigger.tgfoid;
    changes text;
    statement text;
BEGIN
    linked := ARRAY(SELECT l FROM unnest(linked) l WHERE rel = ANY (tables));
    FOR statement IN
        SELECT format('CREATE TEMP TABLE %I AS SELECT %s '
            'FROM (SELECT) one LEFT JOIN (TABLE %s LIMIT 1) sample ON true', relname,
            string_agg(CASE WHEN rel IS NULL THEN quote_ident(attname)
                ELSE format('%s::%s AS %I', id,
                CASE id WHEN 1 THEN type ELSE 'bigint' END, attname) END, ', ' ORDER BY attnum),
            attrelid::regclass)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        LEFT JOIN unnest(linked) ON (rel, num) = (attrelid, attnum)
        WHERE c.oid = ANY (tables) GROUP BY relname, attrelid
        UNION ALL
        -- An index, a check or a generated column may take the id out of JSON again.
        SELECT format('ALTER TABLE pg_temp.%I ADD CHECK (num_nulls(%s) >= 0) NOT VALID', relname,
            coalesce('CASE WHEN ' || condition || ' THEN num_nulls(' || list || ') END', list))
        FROM (SELECT indrelid, pg_get_expr(indexprs, indrelid), pg_get_expr(indpred, indrelid)
                FROM pg_index WHERE indrelid = ANY (tables)
            UNION SELECT conrelid, pg_get_expr(conbin, conrelid), NULL FROM pg_constraint
                WHERE conrelid = ANY (tables)
            UNION SELECT adrelid, pg_get_expr(adbin, adrelid), NULL FROM pg_attrdef
                JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
                WHERE adrelid = ANY (tables) AND attgenerated <> '') e (rel, list, condition)
        JOIN pg_class c ON c.oid = rel WHERE list ~ '>.*[)]::(integer|smallint)\M'
            AND concat(list, ' ', condition) !~ '[.]("[^"]*"|\w+)[(]'  -- no function of the user's
        UNION ALL
        SELECT replace(pg_get_functiondef(oid), prosrc, idgen_private.vetting_source(prosrc))
        FROM pg_proc WHERE oid = ANY (builders) AND oid <> function.oid
    LOOP
        EXECUTE statement;
    END LOOP;
    EXECUTE format('CREATE FUNCTION pg_temp.%I() RETURNS trigger LANGUAGE plpgsql AS %L',
        function.proname, regexp_replace(idgen_private.vetting_source(function.prosrc), (
            SELECT string_agg(format('%s(?=[.]([%%'']|"?%s))',
                idgen_private.word_pattern(relnamespace::regnamespace::text),
                idgen_private.word_pattern(relname)), '|')
            FROM pg_class WHERE oid = ANY (tables)), 'pg_temp', 'gi'));
    statement := regexp_replace(pg_get_triggerdef(trigger.oid),
        '(?<=^CREATE) CONSTRAINT|( FROM \S+)?( NOT)? DEFERRABLE INITIALLY \w+', '', 'g');
    statement := replace(statement, format(' FUNCTION %s.', function.pronamespace::regnamespace),
        ' FUNCTION pg_temp.');
    EXECUTE replace(statement, format(' ON %s ', trigger.tgrelid::regclass),
        format(' ON %s ', stand_in));
    changes := string_agg(format('%I = %1$I%s', attname,
            CASE WHEN rel IS NOT NULL THEN ' + 1' END), ', ')
        FROM pg_attribute LEFT JOIN unnest(linked) ON (rel, num) = (attrelid, attnum)
        WHERE attrelid = trigger.tgrelid AND attnum > 0 AND NOT attisdropped;
    PERFORM set_config('transaction_read_only', 'on', true);

    FOR event, statement IN
        SELECT verb, format(command, stand_in, changes)
        FROM (VALUES (4, 'INSERT', 'INSERT INTO %s TABLE %1$s'), (8, 'DELETE', 'DELETE FROM %s'),
            (16, 'UPDATE', 'UPDATE %s SET %s')) events (bit, verb, command)
        WHERE trigger.tgtype & bit <> 0
    LOOP
        BEGIN
            PERFORM set_config('search_path', path, true);
            EXECUTE statement;
            RAISE transaction_rollback;
        EXCEPTION WHEN transaction_rollback OR read_only_sql_transaction OR lock_not_available THEN
            NULL;
        WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS message = MESSAGE_TEXT, context = PG_EXCEPTION_CONTEXT;
            place := substring(context
                FROM '(?n)^(?:PL/pgSQL|SQL) function (?:pg_temp_\d+[.])?(.*)');
            CONTINUE WHEN place ~ '^(idgen_private[.])?fire_trigger';
            RETURN NEXT;
        END;
    END LOOP;
    RAISE transaction_rollback;
EXCEPTION WHEN OTHERS THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idgen_private.fire_trigger(idgen_private.linked_column[], pg_trigger,
        regclass[], oid[], bigint)
    IS 'the errors of a trigger that is fired on stand-ins, in which the columns hold this id';

CREATE FUNCTION idgen_private.failing_triggers(linked idgen_private.linked_column[], id bigint,
        known oid[])
    RETURNS TABLE (trigger name, rel regclass, function oid, event text, message text, place text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH sources AS MATERIALIZED (
        SELECT (function).oid AS tgfoid, (function).proowner, source, builders
        FROM (SELECT function FROM idgen_private.user_functions() WHERE (function).oid IN (
                SELECT tgfoid FROM pg_trigger JOIN unnest(linked) ON rel = tgrelid) OFFSET 0) used,
            idgen_private.harmless_source((function).oid, '')
    ), triggers AS MATERIALIZED (
        SELECT t, relname AS own, relnamespace AS schema, whole AS source, builders,
            ARRAY(SELECT DISTINCT regexp_split_to_table(whole, '\W+')) AS words
        FROM sources JOIN pg_trigger t USING (tgfoid) JOIN pg_class c ON c.oid = tgrelid,
            concat(source, ' ', lower(replace(encode(tgargs, 'escape'), '\000', ' '))) whole
        WHERE (source ~ '\mexecute\M|json|hstore|\mtg_(table_name|relname|relid|argv)\M'
                OR source ~ '[|][|]|\m(concat|format)')
            AND tgrelid IN (SELECT rel FROM unnest(linked)) AND tgenabled <> 'D' AND tgparentid = 0
            AND (pg_has_role(proowner, relowner, 'USAGE')
                OR pg_get_userbyid(proowner) = current_user)
    ), relations AS MATERIALIZED (
        SELECT oid, relname, lower(relname) AS word, relnamespace FROM pg_class
        WHERE oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence <> 't'
            AND relnamespace::regnamespace::text !~ '^idgen_' AND has_table_privilege(oid, 'SELECT')
    ), fired AS MATERIALIZED (
        SELECT t, source, builders, tables FROM triggers, LATERAL (
            SELECT array_agg(oid) FROM (
                SELECT DISTINCT ON (relname) oid FROM relations
                WHERE CASE WHEN strpos(relname, own) = 0 THEN word = ANY (words)
                    ELSE word = ANY (words) OR strpos(source, replace(word, lower(own), '')) > 0 END
                ORDER BY relname, oid <> (t).tgrelid, relnamespace <> schema) named
        ) used (tables)
        WHERE cardinality(tables) <= 50
    ), failures AS MATERIALIZED (
        SELECT fired.*, large.*
        FROM fired, idgen_private.fire_trigger(linked, t, tables, builders, id) large
    )
    SELECT DISTINCT ON ((t).oid) (t).tgname, (t).tgrelid, (t).tgfoid, event, message, place
    FROM failures
    WHERE CASE WHEN EXISTS (SELECT FROM pg_proc WHERE oid = ANY (known)
            AND proname = substring(place FROM '([^."(]+)"?(?:[(]| statement| during)'))
        OR EXISTS (SELECT FROM unnest(linked) JOIN relations r ON r.oid = rel
            WHERE CASE WHEN narrow AND strpos(lower(context) || source, word) > 0 THEN
                context ~* (CASE WHEN rel = ANY (tables) THEN '(?<!pg_temp_?\d*"?)[.]"?'
                    ELSE '\m(into|update)\s+(\S+[.])?"?' END || idgen_private.word_pattern(word))
                OR source ~ ('[.]"?' || idgen_private.word_pattern(word) || '\S*%(row)?type') END)
        THEN false ELSE (event, message, place) NOT IN (SELECT event, message, place
            FROM idgen_private.fire_trigger(linked, t, tables, builders, 1)) END
    ORDER BY (t).oid, event <> 'INSERT', event
$$;
COMMENT ON FUNCTION idgen_private.failing_triggers(idgen_private.linked_column[], bigint, oid[])
    IS 'the triggers that fail on a sample row with this id, and not with a small one';

CREATE FUNCTION idgen_private.snake_case(name text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    RETURN regexp_replace(lower(regexp_replace(name, '([a-z])([A-Z])', '\1_\2', 'g')),
        '\W', '_', 'g');
COMMENT ON FUNCTION idgen_private.snake_case(text) IS 'a name as in author_id';

CREATE FUNCTION idgen_private.name_stem(name text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    RETURN regexp_replace(regexp_replace(idgen_private.snake_case(name), '(?<=.)_?ids?$', ''),
        '(?<=..)(ies|[sey]+)$', '');
COMMENT ON FUNCTION idgen_private.name_stem(text)
    IS 'what a name has in common with its other forms';

CREATE FUNCTION idgen_private.is_too_small(place idgen_private.id_place, id bigint) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN place.kind = 'limit' THEN id > 2 ^ 31
        AND substring(place.name FROM '\d+')::numeric <@ CASE WHEN place.name ^@ 'multiplies'
            THEN numrange(2 ^ 62.0 / id, NULL) ELSE numrange(0, length(id::text)) END
    WHEN place.kind <> 'column' THEN idgen_private.is_narrow(place.type)
        OR (place.type = 'real'::regtype AND id > 2 ^ 31)
        OR (place.type = 'double precision'::regtype AND id > 2 ^ 53)
    ELSE EXISTS (
        SELECT FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE (attrelid, attname) = (place.object, place.name) AND relkind NOT IN ('v', 'm')
            AND CASE WHEN atttypid = ANY ('{varchar, char}'::regtype[])
                    THEN atttypmod - 4 BETWEEN 0 AND length(id::text) - 1
                WHEN atttypid = 'numeric'::regtype THEN atttypmod > 0
                    AND ((atttypmod - 4) >> 16) - ((atttypmod - 4) & 1023) < length(id::text)
                WHEN atttypid = 'double precision'::regtype THEN id > 2 ^ 53
                ELSE atttypid = 'real'::regtype OR idgen_private.is_narrow(atttypid) END) END
$$;
COMMENT ON FUNCTION idgen_private.is_too_small(idgen_private.id_place, bigint)
    IS 'whether a place cannot hold this id';

CREATE FUNCTION idgen_private.ask_numbers(query text, numbers bigint[], OUT answer bigint[])
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
    SET jit = off
AS $$
BEGIN
    EXECUTE format('SELECT ARRAY(%s)', query) INTO answer USING numbers;
    RAISE transaction_rollback;
EXCEPTION WHEN OTHERS THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idgen_private.ask_numbers(text, bigint[])
    IS 'the rows of a query, or null if it fails, as for want of a privilege';

CREATE FUNCTION idgen_private.sample_values(tbl regclass, col name, type oid)
    RETURNS bigint[] LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.ask_numbers(format($query$
            SELECT v FROM unnest($1) page, LATERAL (SELECT %s FROM ONLY %s
                WHERE ctid >= format('(%%s,0)', page)::tid
                    AND ctid < format('(%%s,0)', page + 1)::tid
                OFFSET 0) sample (v)
            WHERE v > 0 GROUP BY v ORDER BY v < max(v) OVER (), hashint8(v) LIMIT 100$query$,
            format(CASE WHEN typcategory = 'A' THEN 'unnest(%I[:20])'
                WHEN typcategory = 'N' THEN '%I::bigint'
                ELSE $text$CASE WHEN %I ~ '^\d{1,18} *$' THEN %1$I::bigint
                    WHEN %1$I <> '' THEN 9e18::bigint END$text$
                END, col), rel),
        ARRAY(SELECT DISTINCT (pages - 1) * n / 19 FROM generate_series(0, 19) n))
    FROM (SELECT rel, pg_relation_size(rel) / current_setting('block_size')::integer AS pages
        FROM idgen_private.convert_family(tbl) rel ORDER BY pages DESC LIMIT 1) largest, pg_type t
    WHERE pages > 0 AND t.oid = type
$$;
COMMENT ON FUNCTION idgen_private.sample_values(regclass, name, oid)
    IS 'up to a hundred of a column''s positive values';

CREATE FUNCTION idgen_private.loose_columns(linked idgen_private.linked_column[], id bigint)
    RETURNS SETOF pg_attribute LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT a.* FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
    WHERE relkind IN ('r', 'p', 'f') AND relpersistence <> 't' AND c.oid >= 16384 AND attnum > 0
        AND attinhcount = 0 AND attidentity = '' AND attgenerated = ''
        AND (atttypid IN (SELECT oid FROM (SELECT DISTINCT atttypid FROM pg_attribute
            WHERE attlen IN (2, 4) OR attndims > 0 OR atttypid IN (1005, 1007) OFFSET 0) t (oid)
            WHERE idgen_private.is_narrow(oid) UNION SELECT 'bigint'::regtype)
            OR (atttypid = ANY ('{varchar, char, numeric, real, float8}'::regtype[])
                AND attname ~* 'id$'
                AND idgen_private.is_too_small(('column', attrelid, attname, atttypid), id)))
        AND relnamespace::regnamespace::text !~ '^idgen_'
        AND NOT EXISTS (SELECT FROM unnest(linked) WHERE (rel, num) = (attrelid, attnum))
        AND NOT EXISTS (SELECT FROM pg_constraint
            WHERE conrelid = attrelid AND contype = 'f' AND attnum = ANY (conkey))
        AND NOT EXISTS (SELECT FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, attnum)
            AND adbin::text ~ ':funcid 1574 ')  -- nextval()
        AND NOT EXISTS (SELECT FROM pg_depend
            WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))
$$;
COMMENT ON FUNCTION idgen_private.loose_columns(idgen_private.linked_column[], bigint)
    IS 'the integer columns that have neither a foreign key nor a sequence';

CREATE FUNCTION idgen_private.named_references(linked idgen_private.linked_column[],
        loose pg_attribute[])
    RETURNS TABLE (rel regclass, num smallint, holder regclass, held name, clue text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH ours AS MATERIALIZED (
        SELECT l.*, relname, ARRAY(SELECT attname FROM pg_attribute
            WHERE attrelid = rel AND attnum > 0 AND NOT attisdropped) AS columns
        FROM unnest(linked) l JOIN pg_class c ON c.oid = rel WHERE parents = 0
    ), columns AS MATERIALIZED (
        SELECT attrelid, attnum, attname, relname, relnamespace, lower(attname) ~ '.ids?$' AS is_id,
            string_to_array(idgen_private.name_stem(attname), '_') AS words,
            ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid) AS columns
        FROM unnest(loose) JOIN pg_class c ON c.oid = attrelid
    ), stems AS MATERIALIZED (
        SELECT idgen_private.name_stem(c.relname) AS stem, c.relname, relnamespace, rel, name,
            1 AS rank
        FROM pg_class c LEFT JOIN ours ON rel = c.oid AND is_key
        WHERE relkind IN ('r', 'p') AND c.oid >= 16384 AND NOT relispartition
            AND relnamespace::regnamespace::text !~ '^idgen_'
        UNION ALL
        SELECT idgen_private.name_stem(name), NULL, NULL, rel, name, 2 FROM ours
        WHERE lower(name) ~ '.ids?$' AND idgen_private.name_stem(name) <> 'parent'
    ), habits AS MATERIALIZED (
        SELECT attname, min(confrelid) AS key_rel, min(confkey[1]) AS key_num, count(*) AS uses
        FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
        WHERE contype = 'f' AND conparentid = 0 AND cardinality(conkey) = 1
        GROUP BY attname HAVING count(DISTINCT (confrelid, confkey)) = 1
    ), clues (attrelid, attnum, rel, name, clue, distance) AS (
        SELECT attrelid, attnum, rel, name, 'usual', 0
        FROM columns JOIN habits USING (attname) JOIN ours o ON (rel, num) = (key_rel, key_num)
        WHERE is_id AND attrelid <> rel AND words <> '{parent}'
            AND (uses >= 3 OR strpos(lower(attname), idgen_private.name_stem(o.relname)) > 0)
        UNION ALL
        SELECT attrelid, attnum, rel, name,
            CASE WHEN n = 1 AND rank = 1 AND is_id THEN 'named' ELSE 'suffix' END,
            10 * n + 2 * rank + (s.relnamespace IS DISTINCT FROM c.relnamespace)::integer
        FROM columns c, generate_subscripts(words, 1) n, stems s
        WHERE stem = array_to_string(words[n:], '_') AND (is_id OR attname = s.relname)
            AND (rank = 1 OR n = 1)
        UNION ALL
        SELECT attrelid, attnum, rel, name, 'named', CASE WHEN rel IS NULL THEN 22 ELSE 20 END
        FROM columns LEFT JOIN ours ON rel = attrelid AND is_key
        WHERE words = '{parent}' AND (rel IS NOT NULL
            OR EXISTS (SELECT FROM idgen_private.owned_sequences(ARRAY[attrelid::regclass])))
        UNION ALL
        SELECT attrelid, attnum, rel, name, 'copy', 21 FROM columns c JOIN ours o ON name = attname
        WHERE words = '{parent}' AND strpos(lower(c.relname), lower(rtrim(o.relname, 'sey'))) > 0
        UNION ALL
        SELECT attrelid, attnum, rel, name, CASE WHEN is_kin THEN 'twin' ELSE 'copy' END,
            CASE WHEN is_kin THEN 14 - length(o.relname) / 100.0 ELSE 1000 END
        FROM columns c JOIN ours o ON name = attname AND rel <> attrelid,
            LATERAL (SELECT strpos(lower(c.relname), lower(rtrim(o.relname, 'sey'))) > 0) k (is_kin)
        WHERE CASE WHEN is_kin THEN cardinality(o.columns) <= 2 * (SELECT count(*)
                FROM unnest(o.columns) shared WHERE shared = ANY (c.columns) AND shared <> name) + 1
            ELSE o.columns <@ c.columns AND cardinality(o.columns) > 1 END
            AND NOT EXISTS (SELECT FROM pg_constraint
                WHERE (conrelid, contype) = (attrelid, 'p') AND NOT is_kin)
    )
    SELECT DISTINCT ON (attrelid, attnum) attrelid, attnum, rel, name, clue FROM clues
    ORDER BY attrelid, attnum, distance, rel::text COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.named_references(idgen_private.linked_column[], pg_attribute[])
    IS 'what the names say that these columns refer to';

CREATE FUNCTION idgen_private.typed_reference(linked idgen_private.linked_column[], tbl regclass,
        type_column name)
    RETURNS text LANGUAGE sql STRICT SET search_path = pg_catalog, pg_temp
AS $$
    WITH keys AS (
        SELECT array_agg(format('%s.%I', rel, name)) AS names,
            array_agg(idgen_private.name_stem(relname)) AS stems
        FROM unnest(linked) JOIN pg_class c ON c.oid = rel WHERE is_key
    )
    SELECT min(names[n] COLLATE "C") FROM keys, unnest(idgen_private.ask_numbers(format($query$
        SELECT array_position(%L, idgen_private.name_stem(substring(type FROM '\w+$')))
        FROM (SELECT %I::text FROM %s LIMIT 1000) sample (type) GROUP BY type$query$,
        stems, type_column, tbl), '{}')) n
$$;
COMMENT ON FUNCTION idgen_private.typed_reference(idgen_private.linked_column[], regclass, name)
    IS 'a key that this column of table names leads to';

CREATE FUNCTION idgen_private.loose_references(linked idgen_private.linked_column[], id bigint)
    RETURNS TABLE (rel regclass, name name, is_sure boolean, evidence text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH loose AS MATERIALIZED (
        SELECT a, attrelid, attnum, attname, atttypid, atttypid = 'bigint'::regtype AS is_wide,
            idgen_private.snake_case(attname) AS words
        FROM idgen_private.loose_columns(linked, id) a
    ), clues AS MATERIALIZED (
        SELECT attrelid, attnum, attname, atttypid, is_wide, holder, held,
            idgen_private.typed_reference(linked, attrelid, type_column) AS typed_key,
            CASE WHEN type_column IS NOT NULL AND clue IS DISTINCT FROM 'named' THEN 'typed'
                ELSE coalesce(clue, CASE WHEN words ~ '._(ids?|by)$' THEN 'shaped' ELSE 'none' END)
            END AS clue
        FROM loose l
        LEFT JOIN LATERAL (SELECT min(t.attname) FROM pg_attribute t WHERE words ~ '_id$'
            AND t.attrelid = l.attrelid
            AND idgen_private.snake_case(t.attname) = left(words, -2) || 'type'
        ) t (type_column) ON true
        LEFT JOIN idgen_private.named_references(linked, ARRAY(SELECT a FROM loose))
            ON (rel, num) = (attrelid, attnum)
        WHERE holder IS NOT NULL OR (clue IS NULL AND CASE WHEN is_wide THEN words ~ '._id$'
            ELSE type_column IS NOT NULL OR idgen_private.is_narrow(atttypid) END)
    ), sampled AS MATERIALIZED (
        SELECT c.*,
            coalesce(idgen_private.sample_values(attrelid, attname, atttypid), '{}') AS sample,
            coalesce(confrelid, holder) AS key_rel, coalesce(referred, held) AS key_name
        FROM clues c LEFT JOIN LATERAL (SELECT confrelid, t.attname AS referred FROM pg_constraint
            JOIN pg_attribute f ON (f.attrelid, f.attname) = (conrelid, held)
            JOIN pg_attribute t ON (t.attrelid, t.attnum) = (confrelid, confkey[1])
            WHERE conrelid = holder AND conkey = ARRAY[f.attnum] LIMIT 1) k ON true
        WHERE clue <> 'none' OR attname !~*
            'count|num|total|size|length|position|order|rank|score|year|time|amount|price|quantity'
    ), keys AS MATERIALIZED (
        SELECT rel, name, is_key,
            (idgen_private.ask_numbers(format('SELECT max(%I) FROM %s', name, rel), '{}'))[1] AS top
        FROM unnest(linked) WHERE parents = 0 AND EXISTS (SELECT FROM sampled WHERE sample <> '{}'
                AND ((key_rel, key_name) = (rel, name) OR (key_rel IS NULL AND is_key)))
            AND (EXISTS (SELECT FROM pg_index WHERE (indrelid, indkey[0]) = (rel, num)
                    AND indisvalid AND indpred IS NULL
                    AND pg_index_column_has_property(indexrelid, 1, 'orderable'))
                OR 2 ^ 17 > ALL (SELECT pg_relation_size(idgen_private.convert_family(rel))))
    ), matched AS MATERIALIZED (
        SELECT s.*, n, top, coalesce(found, 0) AS found,
            coalesce(rel, key_rel)::regclass || '.' || quote_ident(coalesce(name, key_name)) AS key
        FROM sampled s CROSS JOIN cardinality(sample) n LEFT JOIN LATERAL (
            SELECT *, cardinality(idgen_private.ask_numbers(format('SELECT v FROM unnest($1) v '
                'WHERE (SELECT true FROM %s WHERE %I = v LIMIT 1)', rel, name), sample)) AS found
            FROM (SELECT * FROM keys WHERE n > 0 AND coalesce((rel, name) = (key_rel, key_name),
                    is_key AND top >= 0.9 * sample[1]
                    AND (clue <> 'none' OR (n >= 20 AND sample[1] >= 0.9 * top)))
                    AND (key_rel IS NULL OR rel = key_rel)
                ORDER BY top, rel::text COLLATE "C" LIMIT 3) fitting
            ORDER BY found DESC, top, rel::text COLLATE "C" LIMIT 1) best ON true
    )
    SELECT attrelid, attname, is_sure,
        CASE WHEN typed_key IS NOT NULL
                THEN 'holds ids of ' || typed_key || ', by the column for its type'
            WHEN clue = 'typed' THEN 'seems to refer to any table, by a column for its type'
            WHEN found >= greatest(1, 0.8 * n)
                THEN CASE WHEN is_sure THEN 'holds' ELSE 'may hold' END || ' ids of ' || key
            WHEN clue = 'shaped' THEN 'is named like a reference, and has no values to tell by'
            WHEN clue = 'usual' THEN 'is named like the columns that refer to ' || key
            WHEN clue IN ('twin', 'copy') THEN 'looks like a copy of ' || key
            ELSE 'is named like a reference to ' || key END
    FROM matched, LATERAL (SELECT typed_key IS NOT NULL
        OR (clue = 'usual' AND (found >= 0.5 * n OR top IS NULL))
        OR ((clue IN ('named', 'twin', 'suffix') OR (is_wide AND clue = 'shaped'))
            AND attname !~* 'legacy|extern|remote|old'
            AND found >= greatest(3, 0.8 * n) AND sample[1] >= top / 2)) weight (is_sure)
    WHERE (is_sure OR found >= 0.8 * n OR idgen_private.is_narrow(atttypid))
        AND CASE clue WHEN 'none' THEN found >= greatest(1, 0.95 * n)
        WHEN 'shaped' THEN found >= 0.8 * n
        WHEN 'suffix' THEN (found < 0.2 * n AND sample[1] > top) IS NOT TRUE ELSE true END
$$;
COMMENT ON FUNCTION idgen_private.loose_references(idgen_private.linked_column[], bigint)
    IS 'the columns that seem to hold the ids, and why';

CREATE FUNCTION idgen_private.place_finding(weight text, place idgen_private.id_place,
        class regclass, object oid, problem text)
    RETURNS idgen_private.convert_finding LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT weight,
        CASE WHEN place.kind = 'column' THEN place.object::regclass::text
            ELSE coalesce(rel::regclass::text, place.object::regprocedure::text) END,
        CASE place.kind WHEN 'result' THEN 'the result'
            WHEN 'column' THEN 'column ' || quote_ident(place.name)
            ELSE coalesce(part, place.kind || ' ' || place.name) END,
        problem,
        CASE WHEN place.kind = 'call'
                THEN 'Pass these functions a hash of the id, or call others that take a bigint'
            WHEN place.kind IN ('cast', 'input') THEN 'Change these casts to bigint'
            WHEN place.kind = 'clash'
                THEN 'Add casts, so that these work whether the columns are integer or bigint'
            WHEN place.kind = 'limit' THEN 'Make room for 19 digits in these, or compute in numeric'
            WHEN place.kind = 'remainder' THEN 'Hash the id first, as in abs(hashint8(id) % 4), '
                'since most new ids have the same low bits'
            WHEN place.kind <> 'column'
                OR place.object IN (SELECT oid FROM pg_class WHERE relkind = 'c')
                THEN 'Give these the type bigint, or bigint[]'
            ELSE CASE weight WHEN 'will break' THEN 'Widen these columns, '
                ELSE 'If these columns hold the ids, widen them, ' END || CASE
                WHEN attinhcount > 0 THEN 'in the tables that they are inherited from'
                WHEN atttypid = ANY ('{int2, int4}'::regtype[]) AND attgenerated = ''
                    AND attrelid NOT IN (SELECT ftrelid FROM pg_foreign_table)
                    THEN 'with ALTER TABLE or --also'
                WHEN attlen < 0 AND idgen_private.is_narrow(atttypid) THEN 'with ALTER TABLE, '
                    'which blocks the table, and compare them only with bigint[] from then on'
                ELSE 'with ALTER TABLE, which blocks the table' END END
    FROM (SELECT) one LEFT JOIN pg_attribute ON (attrelid, attname) = (place.object, place.name)
    LEFT JOIN (
        SELECT NULL::oid, 'the body' WHERE class = 'pg_proc'::regclass
        UNION ALL SELECT polrelid, format('policy %I', polname) FROM pg_policy p
            WHERE (p.tableoid, p.oid) = (class, object)
        UNION ALL SELECT adrelid, format('the %s for %I',
                CASE attgenerated WHEN '' THEN 'default' ELSE 'expression' END, attname)
            FROM pg_attrdef d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
            WHERE (d.tableoid, d.oid) = (class, object)
        UNION ALL SELECT ev_class, coalesce('rule ' || quote_ident(nullif(rulename, '_RETURN')),
            'the query') FROM pg_rewrite r WHERE (r.tableoid, r.oid) = (class, object)
        UNION ALL SELECT conrelid, format('constraint %I', conname) FROM pg_constraint k
            WHERE (k.tableoid, k.oid) = (class, object)
        UNION ALL SELECT tgrelid, format('trigger %I', tgname) FROM pg_trigger t
            WHERE (t.tableoid, t.oid) = (class, object)
        UNION ALL SELECT indrelid, format('index %s', indexrelid::regclass) FROM pg_index
            WHERE ('pg_class'::regclass, indexrelid) = (class, object)
        UNION ALL SELECT partrelid, 'the partition key' FROM pg_partitioned_table
            WHERE ('pg_class'::regclass, partrelid) = (class, object)
    ) owner (rel, part) ON place.kind IN ('cast', 'input', 'call', 'clash', 'limit', 'remainder')
$$;
COMMENT ON FUNCTION idgen_private.place_finding(text, idgen_private.id_place, regclass, oid, text)
    IS 'a finding that names a place, and says what to do about it';

CREATE FUNCTION idgen_private.convert_breakage(linked idgen_private.linked_column[], id bigint)
    RETURNS SETOF idgen_private.convert_finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH loose AS MATERIALIZED (
        SELECT r.*, attnum, atttypid, attlen FROM idgen_private.loose_references(linked, id) r
        JOIN pg_attribute ON (attrelid, attname) = (rel, name)
    ), holding AS MATERIALIZED (
        SELECT linked || ARRAY(
            SELECT (rel, attnum, name, atttypid, attlen < 8, 0, false, NULL
                )::idgen_private.linked_column
            FROM loose WHERE is_sure AND attlen > 0
                AND atttypid <> ALL ('{real, float8}'::regtype[])) AS holders
    ), flows AS MATERIALIZED (
        SELECT f.* FROM holding, unnest(idgen_private.trace_ids(holders)) f
    ), short AS MATERIALIZED (
        -- Of the ways to a place, one is named: from a key if there is one, and by the first name.
        SELECT * FROM (SELECT DISTINCT ON (target) target, class, object,
                format('%s.%I', rel, name) AS origin,
                replace(pg_describe_object(class, object, 0), 'rule _RETURN on ', '') AS way
            FROM flows JOIN unnest((TABLE holding))
                ON (rel, name) = ((source).object, (source).name)
            WHERE how = 'copied' AND class IS NOT NULL
            ORDER BY target, is_key DESC, format('%s.%I', rel, name) COLLATE "C",
                pg_describe_object(class, object, 0) COLLATE "C") reached
        WHERE idgen_private.is_too_small(target, id) AND NOT EXISTS (
            SELECT FROM pg_inherits JOIN flows f ON (f.target).object = inhparent AND how = 'copied'
            WHERE inhrelid = (reached.target).object AND (f.target).name = (reached.target).name)
    ), failing AS MATERIALIZED (
        SELECT * FROM idgen_private.failing_triggers((TABLE holding), id, ARRAY(
            SELECT DISTINCT object FROM flows WHERE how = 'copied' AND class = 'pg_proc'::regclass
                AND target IN (SELECT target FROM short)
            EXCEPT SELECT object FROM flows WHERE how = 'unread'))
        WHERE NOT EXISTS (SELECT FROM short JOIN pg_proc p ON p.oid = (target).object
            WHERE (target).kind = 'argument' AND strpos(message, proname || '(') > 0)
    ), stems AS (
        SELECT idgen_private.name_stem(CASE WHEN is_key THEN relname ELSE name END) AS stem
        FROM unnest(linked) JOIN pg_class c ON c.oid = rel WHERE is_key OR name ~* '.ids?$'
    ), doubted (place, problem) AS MATERIALIZED (
        SELECT target, 'is in a function that could not be wholly checked' FROM flows
        WHERE how = 'unread' AND (target).kind IN ('argument', 'output', 'variable')
            AND (idgen_private.snake_case((target).name) ~ '(^|_)(ids?|key|pk)$|^[$]'
                OR idgen_private.name_stem((target).name) IN (TABLE stems))
        UNION
        SELECT place, 'is named like an id of these tables'
        FROM idgen_private.user_functions(),
            unnest(idgen_private.argument_places((function).oid, '{i, b, v}')) place
        WHERE (function).proargnames::text ~* 'ids?\M' AND place.name ~* '.ids?$' AND
            regexp_replace(idgen_private.name_stem(place.name), '^(p|in|a|v|arg)?_', '')
                IN (TABLE stems)
    ), blamed AS MATERIALIZED (
        -- A sample that is out of range settles the doubt about that function, and those it calls.
        SELECT DISTINCT d.place, function
        FROM failing f JOIN pg_proc p ON p.oid = function, doubted d
        JOIN pg_proc own ON own.oid = (d.place).object
        WHERE f.place LIKE p.proname || '(%' AND f.place LIKE '% at EXECUTE'
            AND (own.oid = p.oid
                OR p.prosrc ~* (idgen_private.word_pattern(own.proname) || '\s*[(]'))
            AND idgen_private.is_narrow((d.place).type) AND message LIKE '%out of range%'
    )
    SELECT idgen_private.place_finding('will break', target, class, object, CASE (target).kind
            WHEN 'column' THEN format('gets ids from %s, through %s', origin, way)
            WHEN 'call' THEN format('passes ids to %s', (target).name)
            WHEN 'cast' THEN format('casts ids%s to %s',
                CASE WHEN class = 'pg_proc'::regclass THEN ' from ' || origin END, (target).type)
            WHEN 'input' THEN format('casts ids to %s', (target).type)
            WHEN 'clash' THEN (target).name
            WHEN 'limit' THEN (target).name
            ELSE format('gets ids from %s', origin) END)
    FROM short
    UNION
    SELECT idgen_private.place_finding('might break', target, class, object, (target).name)
    FROM flows WHERE how = 'copied' AND id > 2 ^ 31
        AND ((target).kind = 'remainder' OR ((target).kind = 'limit' AND (target).name !~ '\d'))
    UNION
    SELECT ('will break', rel, format('trigger %I', trigger),
        format('fails on %s, in %s: %s', event, place, replace(message, id::text, '<id>')),
        'Widen what these triggers keep the id in, since they fail on a sample row with a large one'
        )::idgen_private.convert_finding
    FROM failing WHERE function NOT IN (SELECT function FROM blamed WHERE (place).object = function)
    UNION
    SELECT idgen_private.place_finding('will break', place, NULL, NULL,
        'gets ids in a trigger that fails on a sample row')
    FROM blamed WHERE place NOT IN (SELECT target FROM short)
    UNION
    SELECT idgen_private.place_finding(CASE WHEN is_sure THEN 'will break' ELSE 'might break' END,
        ('column', rel, name, 'integer'), NULL, NULL, evidence)
    FROM loose WHERE atttypid <> 'bigint'::regtype
        AND (rel, name) NOT IN (SELECT (target).object, (target).name FROM short)
    UNION
    SELECT idgen_private.place_finding('might break', target, NULL, NULL,
        'is compared with, or copied to, '
            || min(format('%s.%I', (source).object::regclass, (source).name) COLLATE "C"))
    FROM flows WHERE how = 'compared' AND (target).kind = 'column'
        AND ((target).object, (target).name) IN (
            SELECT attrelid, attname FROM idgen_private.loose_columns(linked, id)
            WHERE atttypid <> 'bigint'::regtype
            EXCEPT SELECT rel, name FROM loose
            EXCEPT SELECT (target).object, (target).name FROM short)
    GROUP BY target
    UNION
    SELECT idgen_private.place_finding('might break', place, NULL, NULL, min(problem COLLATE "C"))
    FROM doubted WHERE idgen_private.is_narrow((place).type)
        AND place NOT IN (SELECT target FROM short UNION SELECT place FROM blamed)
    GROUP BY place
    UNION
    SELECT ('might break', object::regprocedure, 'the body', 'writes what could not be checked',
        'See that these triggers put the ids only where a bigint fits'
        )::idgen_private.convert_finding
    FROM flows JOIN pg_proc p ON p.oid = object JOIN pg_trigger ON tgfoid = object
    WHERE how = 'unread' AND tgrelid IN (SELECT rel FROM unnest(linked))
        AND prosrc ~* '\minsert\s+into\M|\mupdate\s+\S+\s+set\M'
        AND (tgname, tgrelid) NOT IN (SELECT trigger, rel FROM failing)
        AND object NOT IN (SELECT object FROM short)
    UNION
    SELECT ('might break', object::regprocedure, 'the body',
        'makes a temporary table with a narrow id', 'Give these the type bigint, or bigint[]'
        )::idgen_private.convert_finding
    FROM flows JOIN pg_proc p ON p.oid = object
    WHERE how = 'unread' AND prosrc ~* ('\mtemp(orary)?\s+table\M[^;]*'
        '(\m|_)id"?\s+(integer|int[24]?|smallint)\M')
    UNION
    SELECT ('might break', rel, format('column %I', name), 'is published',
        'Widen these on each subscriber, or replication will stop')::idgen_private.convert_finding
    FROM unnest(linked) JOIN pg_publication_tables
        ON format('%I.%I', schemaname, tablename) = rel::text
    WHERE narrow
$$;
COMMENT ON FUNCTION idgen_private.convert_breakage(idgen_private.linked_column[], bigint)
    IS 'what will or might break once these columns hold ids as large as this one';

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
    ), fillers AS MATERIALIZED (
        SELECT f.* FROM unnest(linked), idgen_private.trigger_sequences(rel, name) f WHERE is_key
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
    WHERE NOT is_shared AND link <> 't'
    UNION
    SELECT format('%s draws the key from %s: have it leave the id to the column''s default',
        pg_describe_object('pg_trigger'::regclass, trigger, 0),
        coalesce('sequence ' || seq, 'a sequence'))
    FROM fillers
    UNION
    SELECT format('%s draws from the sequence of its table, which will give no more numbers: '
        'have it leave the id to the column''s default', pg_describe_object(t.tableoid, t.oid, 0))
    FROM sequences JOIN pg_trigger t ON tgrelid = rel JOIN pg_proc p ON p.oid = tgfoid
    WHERE prosrc ~* '\mnextval\s*\([^;]*\mtg_(table_name|relname|relid)\M'
        AND t.oid NOT IN (SELECT trigger FROM fillers)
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

CREATE FUNCTION idgen_private.adoption_findings(linked idgen_private.linked_column[], shard integer,
        layout @extschema@.id_layout)
    RETURNS SETOF idgen_private.convert_finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC'
AS $$
    SELECT idgen_private.convert_breakage(linked,
        greatest(idgen_private.sample_id(shard, layout), 2147483648))
    UNION ALL
    SELECT idgen_private.finding('will break', idgen_private.broken_inserts(linked))
    UNION ALL
    SELECT idgen_private.finding('might break', message, hint)
    FROM idgen_private.sequence_hazards(linked)
    UNION ALL
    SELECT idgen_private.finding('might break',
        format('the new ids %s, which a JavaScript number rounds',
            CASE WHEN idgen_private.sample_id(shard, layout) > unsafe THEN 'exceed 2^53'
            ELSE to_char(@extschema@.id_time(least(unsafe, last), layout),
                '"will exceed 2^53 on" YYYY-MM-DD') END),
        'Send the ids as strings, or keep them small with the layout js53 or --keep-sequence')
    FROM CAST(2 ^ 53 AS bigint) unsafe, @extschema@.id_floor(timestamptz 'infinity', layout) last
    WHERE last >= unsafe
$$;
COMMENT ON FUNCTION idgen_private.adoption_findings(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'what will or might break once the keys are on the generator';

CREATE FUNCTION idgen_private.adoption_obstacles(linked idgen_private.linked_column[],
    shard integer,
        layout @extschema@.id_layout)
    RETURNS SETOF text LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.sequence_obstacles(linked)
    UNION SELECT idgen_private.convert_citus_obstacles(linked, layout)
    UNION SELECT idgen_private.convert_rejections(linked, idgen_private.sample_id(shard, layout))
        || ' would reject the new ids'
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
    findings idgen_private.convert_finding[];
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

    findings := ARRAY(SELECT idgen_private.finding('obstacle', problem) FROM (
        SELECT idgen_private.rewrite_obstacles(linked)
        UNION SELECT idgen_private.adoption_obstacles(linked, shard, layout)) obstacles (problem));
    -- ALTER TYPE finds its own faults at once. Those of a view would show only after the rewrite.
    IF cardinality(findings) = 0
        AND (dry_run OR 'remade' IN (SELECT fate FROM idgen_private.convert_dependents(linked)))
    THEN
        findings := ARRAY(SELECT idgen_private.convert_rehearse(linked) UNION ALL
            SELECT idgen_private.finding('obstacle', idgen_private.convert_row_obstacles(linked)));
    END IF;
    PERFORM idgen_private.convert_report(linked,
        findings || ARRAY(SELECT idgen_private.adoption_findings(linked, shard, layout)), force);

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
