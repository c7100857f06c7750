-- A database that pg_createsubscriber made has no node name, and gives no ticket or lease, until it
-- has loaded its publisher's counters and horizon. src/pg/state/origin.h says how it is recognized.
-- The test is repeated here without C, for the sake of sessions that still have an older library.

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

-- A dump has the horizon after the counters. RESTART makes the new mark part of the transaction.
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
