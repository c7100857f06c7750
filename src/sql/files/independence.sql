-- A file that asks the catalogs whether something exists may find another shard's, and silently skip
-- its own. src/ctl/script/rollout.cpp rehearses such a file, and compares what the shards then have.

-- Bytes, since a file need not be valid in the database's encoding.
CREATE FUNCTION idgen_private.words_of(source bytea) RETURNS text[] LANGUAGE sql IMMUTABLE
    RETURN ARRAY(SELECT DISTINCT word[1] FROM regexp_matches(
        lower(encode(source, 'escape') COLLATE "C"), '[a-z_]\w*', 'g') word);
COMMENT ON FUNCTION idgen_private.words_of(bytea) IS 'the words of some SQL, in lower case';

-- The rehearsals are costly, so they are only for a file that names a catalog of all schemas' objects,
-- or that leads to one through functions, views and the triggers of tables.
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

-- This leaves out the objects that are named after an OID. A column's type is a part of its own.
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

-- Once the model has had an earlier text of the file, no rehearsal can show the file at work without
-- the model's objects. So the shard must end up with those of them that the file still names.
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
