-- A database that pg_createsubscriber made has no node name, and gives no ticket or lease, until it
-- has loaded its publisher's counters and horizon. src/pg/state/origin.h says how it is recognized.
-- The test is repeated here without C, for the sake of sessions that still have an older library.

CREATE SEQUENCE idgen_private.origin AS bigint MINVALUE 0;
COMMENT ON SEQUENCE idgen_private.origin IS 'a mark of the cluster that this database belongs to';

CREATE FUNCTION idgen_private.own_origin() RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE
    RETURN (SELECT (xmin::text::bigint & 2147483647) << 32 | (system_identifier & 4294967295)
        FROM pg_sequence, pg_control_system() WHERE seqrelid = 'idgen_private.origin'::regclass);
COMMENT ON FUNCTION idgen_private.own_origin() IS 'the mark that this cluster would write';

CREATE FUNCTION idgen_private.is_subscriber_copy() RETURNS boolean
    LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN CASE WHEN last_value >> 32 = own >> 32 THEN last_value <> own ELSE EXISTS (
        SELECT FROM pg_subscription s JOIN pg_subscription_rel ON srsubid = s.oid
        JOIN pg_class c ON c.oid = srrelid
        WHERE subname ^@ 'pg_createsubscriber_' AND relname = 'idgen_counters') END
    FROM idgen_private.origin, idgen_private.own_origin() own;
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
