-- Keeping a file that is meant for one shard from changing anything else.
--
-- A name that the shard lacks falls through the search_path, so DROP TABLE IF EXISTS can find the
-- application's table. A plain owner cannot create an event trigger that would prevent it. Instead,
-- the catalogs are compared before the transaction commits, under a snapshot that does not show its
-- changes. STABLE functions then see the catalogs as they were, while a VOLATILE one sees them as they
-- are. Only the objects that the transaction has touched are compared.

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

-- The objects, with their indexes, constraints, triggers and all else that is dropped with them.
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

-- A row that can be seen although its transaction is in progress is this transaction's own. Unlike a
-- comparison with pg_current_xact_id(), this knows subtransactions.
CREATE FUNCTION idgen_private.is_own_row(row_xmin xid) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN pg_xact_status((pg_current_xact_id()::text::bigint - age(row_xmin))::text::xid8)
        = 'in progress';
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN false;  -- The row was frozen so long ago that its xmin seems to lie in the future.
END $$;
COMMENT ON FUNCTION idgen_private.is_own_row(xid) IS 'whether this transaction wrote a visible row';

-- What a file may change: its shard, its temporary objects, and the extensions that it creates.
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

-- The catalogs' rows for an object and its parts, the object's own first. It is null if there is no
-- such object. What ANALYZE or a foreign key of the shard changes is left out.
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

-- GRANT, and the commands that change a function or a type, leave no lock behind, so their rows have
-- to be searched for. To search all the shards for each shard would take quadratic time, so only the
-- visited ones are.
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

-- The state is null for an object that has gone or is the shard's now. A large object is in no
-- schema, and require_confined() looks after publications and user mappings.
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

-- The caller's snapshot must be from before the changes. own_writes are the tables that idgenctl
-- itself has written in the transaction.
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

-- A migration reads this cursor after its file, and after its deferred triggers have fired.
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

-- This sets idgenctl.confined_to, and has src/pg/server/confinement.cpp call the functions below.
CREATE FUNCTION idgen_private.confine(schema text) RETURNS void
    AS 'MODULE_PATHNAME', 'idgen_confine' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.confine(text)
    IS 'keep this session to a shard''s schema, or to "the node"; an empty string ends that';

-- Only a migration has the setting is_rehearsal, true or false. Its own commit comes once it is no
-- longer confined, so this one is the file's, which has begun another transaction.
CREATE FUNCTION idgen_private.require_confined_commit() RETURNS boolean LANGUAGE sql STABLE
    RETURN CASE WHEN current_setting('idgenctl.is_rehearsal', true) <> '' THEN idgen_private.refuse_commit()
        ELSE idgen_private.require_confined(current_setting('idgenctl.confined_to'), '{}') END IS NULL;
COMMENT ON FUNCTION idgen_private.require_confined_commit() IS 'comes before a confined session''s commit';

-- idgen sets its own sequences when a script makes ids or reads a router.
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
