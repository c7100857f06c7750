-- The horizon, and how it gets through a dump.

CREATE SEQUENCE idgen_private.horizon AS bigint MINVALUE 0;
COMMENT ON SEQUENCE idgen_private.horizon IS 'the horizon, in Unix milliseconds';

CREATE FUNCTION @extschema@.idgen_horizon()
    RETURNS timestamptz AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.idgen_horizon() IS 'a time that no issued id has passed';

CREATE FUNCTION @extschema@.idgen_advance_to(target timestamptz, force boolean DEFAULT false)
    RETURNS timestamptz AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.idgen_advance_to(timestamptz, boolean)
    IS 'make all later ids come after this time, and return the horizon';

CREATE FUNCTION @extschema@.idgen_reset_horizon(target timestamptz)
    RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.idgen_reset_horizon(timestamptz)
    IS 'move the horizon back after a wrong clock; ids past it can be issued again';

-- The sequence itself is not dumped. A restore would setval() it, which could lower the horizon
-- of a database in use, and which sessions that hold a permit would not notice. The dump instead
-- gets the horizon as this table's one row, and loading the row advances to it. A constraint does
-- that, because pg_restore --disable-triggers would skip a trigger.
CREATE TABLE @extschema@.idgen_restored_horizons (
    horizon timestamptz NOT NULL
        CONSTRAINT reached CHECK (@extschema@.idgen_advance_to(horizon, true) >= horizon)
);
COMMENT ON TABLE @extschema@.idgen_restored_horizons
    IS 'the horizon of each dump restored into this database';

-- The dump's filter below is stored as text, so it cannot name idgen_horizon(), whose schema may be
-- renamed.
CREATE FUNCTION idgen_private.dumped_horizon()
    RETURNS timestamptz AS 'MODULE_PATHNAME', 'idgen_horizon' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.dumped_horizon() IS 'the horizon, for pg_dump';

SELECT pg_extension_config_dump('@extschema@.idgen_restored_horizons',
    'WHERE false UNION ALL SELECT idgen_private.dumped_horizon()');

REVOKE ALL ON FUNCTION @extschema@.idgen_advance_to(timestamptz, boolean),
    @extschema@.idgen_reset_horizon(timestamptz) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @extschema@.idgen_advance_to(timestamptz, boolean) TO pg_database_owner;
-- This function checks for a superuser itself. The owner gets EXECUTE all the same, because its
-- GRANT ... ON ALL FUNCTIONS would fail as a whole if it had no privilege on one of them.
GRANT EXECUTE ON FUNCTION @extschema@.idgen_reset_horizon(timestamptz) TO pg_database_owner;
GRANT SELECT ON idgen_private.horizon, @extschema@.idgen_restored_horizons TO PUBLIC;
GRANT INSERT ON @extschema@.idgen_restored_horizons TO pg_database_owner;

-- Gives the sequence its first value: the horizon of an earlier installation, if shared memory
-- still has one.
SELECT @extschema@.idgen_advance_to(timestamptz 'epoch', false);
