-- What Citus manages. These are PL/pgSQL, which looks up Citus's objects only in the statements
-- that it reaches.

-- The distributed, reference and managed local tables, each with its distribution column if any.
CREATE FUNCTION idgen_private.citus_tables() RETURNS TABLE (rel regclass, key name)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        RETURN QUERY SELECT logicalrelid, column_to_column_name(logicalrelid, partkey)::name
        FROM pg_catalog.pg_dist_partition;
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.citus_tables() IS 'the tables that Citus manages';

-- Citus refuses ALTER SEQUENCE if it manages the owning table, and even once it has ceased to.
CREATE FUNCTION idgen_private.citus_holds_sequence(seq regclass, tbl regclass) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_object') IS NULL THEN
        RETURN false;
    END IF;
    RETURN tbl IN (SELECT rel FROM idgen_private.citus_tables())
        OR seq IN
            (SELECT objid FROM pg_catalog.pg_dist_object WHERE classid = 'pg_class'::regclass);
END
$$;
COMMENT ON FUNCTION idgen_private.citus_holds_sequence(regclass, regclass)
    IS 'whether Citus would refuse to alter a sequence';
