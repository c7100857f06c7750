-- idgen @version@, the SQL edition: time | shard | sequence ids, on a server that loads no C.
--
-- Run this file as the owner of the database, with PostgreSQL 14 or later. It installs the edition,
-- or updates an earlier one. It is one statement, so it takes effect whole or not at all, inside a
-- transaction or outside.
DO $idgen$
DECLARE
    -- The schema of the functions that you call. It is created if need be.
    schema constant pg_catalog.name := '@schema@';

    script constant pg_catalog.text := $idgen_script$
@script@
$idgen_script$;
    their_path constant pg_catalog.text := pg_catalog.current_setting('search_path');
    private pg_catalog.oid;
    is_update boolean := false;
    members pg_catalog.oid[] := '{}';
    earlier pg_catalog.oid[];  -- the functions in the two schemas, and where their rows were
    places pg_catalog.tid[];
    statement pg_catalog.text;
BEGIN
    -- Others may have put lookalikes in the schema, so it stays off the path.
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);

    IF current_setting('server_version_num')::integer < 140000 THEN
        RAISE feature_not_supported USING MESSAGE = 'idgen needs PostgreSQL 14 or later';
    ELSIF schema ~ E'["$\'\\\\]|^$|^idgen_private$' THEN
        RAISE invalid_name USING
            MESSAGE = format('idgen cannot be installed in schema "%s"', schema),
            HINT = 'Choose a name without quotes, dollar signs and backslashes.';
    ELSIF EXISTS (SELECT FROM pg_extension WHERE extname = 'idgen') THEN
        RAISE duplicate_object USING MESSAGE = 'this database has the extension idgen',
            HINT = 'To replace it with the SQL edition, run idgen-switch-to-sql.sql.';
    END IF;

    -- Nothing in that schema is called before its owner is known.
    SELECT oid, pg_get_userbyid(nspowner) INTO private, statement FROM pg_namespace
    WHERE nspname = 'idgen_private';
    IF statement <> current_user THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('schema "idgen_private" belongs to role "%s"', statement),
            HINT = 'To update idgen, run this file as that role.';
    ELSIF to_regprocedure('idgen_private.edition_version()') IS NOT NULL THEN
        is_update := true;
        members := idgen_private.public_functions();
        SELECT nspname INTO statement FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
        WHERE pg_proc.oid = members[1];
        IF statement <> schema THEN
            RAISE duplicate_object USING
                MESSAGE = format('idgen is installed in schema "%s", not "%s"', statement, schema),
                HINT = 'Change the schema''s name at the top of this file.';
        ELSIF string_to_array(idgen_private.edition_version(), '.')::integer[]
            > string_to_array('@version@', '.')::integer[]
        THEN
            RAISE object_not_in_prerequisite_state USING MESSAGE = format(
                'idgen %s is installed, which is later than @version@',
                idgen_private.edition_version());
        END IF;
    ELSIF private IS NOT NULL THEN
        DROP SCHEMA idgen_private RESTRICT;  -- Tools that dump a list of schemas create it empty.
    END IF;
    IF to_regnamespace(quote_ident(schema)) IS NULL THEN
        EXECUTE format('CREATE SCHEMA %1$I; GRANT USAGE ON SCHEMA %1$I TO PUBLIC', schema);
    END IF;

    SELECT array_agg(oid), array_agg(ctid) INTO earlier, places FROM pg_proc
    WHERE pronamespace IN (private, to_regnamespace(quote_ident(schema)));

    -- A statement begins in the first column. An update replaces functions and views, so that
    -- users' objects stay on them, and keeps whatever else exists.
    FOREACH statement IN ARRAY regexp_split_to_array(
        replace(replace(script, E'\r', ''), '@extschema@', quote_ident(schema)),
        E'\n(?=(ALTER|COMMENT|CREATE|DO|GRANT|INSERT|REVOKE|SELECT) )')
    LOOP
        IF NOT is_update THEN
            EXECUTE statement;
        ELSIF statement !~ E'-- install only(\n|$)' THEN
            BEGIN
                EXECUTE regexp_replace(statement, '^CREATE (?=FUNCTION|VIEW)',
                    'CREATE OR REPLACE ');
            EXCEPTION WHEN duplicate_schema OR duplicate_table OR duplicate_object
                OR duplicate_function
            THEN
            END;
        END IF;
    END LOOP;

    -- A function was written just now if its row has moved. One that only an earlier version had is
    -- dropped. One that was someone else's must not be adopted.
    SELECT string_agg(oid::regprocedure::text, ', ') INTO statement FROM pg_proc
    WHERE pronamespace = private AND (oid, ctid) IN (SELECT * FROM unnest(earlier, places));
    IF statement IS NOT NULL THEN
        EXECUTE 'DROP FUNCTION ' || statement;
    END IF;
    FOR private, statement IN SELECT oid, oid::regprocedure FROM pg_proc
        WHERE pronamespace = to_regnamespace(quote_ident(schema)) AND oid <> ALL (members)
            AND (oid, ctid) NOT IN (SELECT * FROM unnest(earlier, places))
            AND strpos(script, format('FUNCTION %s.%s(', '@extschema@', proname)) > 0
    LOOP
        IF private = ANY (earlier) THEN
            RAISE duplicate_function USING
                MESSAGE = format('function %s already exists', statement),
                HINT = 'idgen needs that name. Rename the function.';
        END IF;
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', statement);
        members := members || private;
    END LOOP;
    EXECUTE format('CREATE OR REPLACE FUNCTION idgen_private.public_functions() '
        'RETURNS regprocedure[] LANGUAGE sql STABLE RETURN ARRAY[%s]',
        (SELECT string_agg(format('%L::regprocedure', name), ', ' ORDER BY name COLLATE "C")
         FROM unnest(members::regprocedure[]::text[]) name));
    GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA idgen_private TO PUBLIC;

    PERFORM set_config('search_path', their_path, true);
END
$idgen$;
