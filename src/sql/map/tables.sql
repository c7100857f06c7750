-- The logical-shard map's tables. src/pg/map/shard_map.cpp reads their columns by position.

CREATE TABLE @extschema@.idgen_nodes (
    name text PRIMARY KEY CHECK (name <> ''),
    conninfo text NOT NULL,
    weight numeric NOT NULL DEFAULT 1 CHECK (weight >= 0 AND weight < 'Infinity')
);
COMMENT ON TABLE @extschema@.idgen_nodes IS 'the databases that hold logical shards';

-- No foreign key: a parallel restore loads an extension's tables in any order.
CREATE TABLE @extschema@.idgen_shards (
    shard integer PRIMARY KEY CHECK (shard BETWEEN 0 AND 65535),
    node text NOT NULL
);
COMMENT ON TABLE @extschema@.idgen_shards IS 'the node that owns each logical shard';

-- Not dumped, and good only under the OID that it names, so no copy takes itself for the original.
CREATE TABLE idgen_private.identity (
    database oid PRIMARY KEY,
    node text NOT NULL CHECK (node <> '')
);
COMMENT ON TABLE idgen_private.identity IS 'which node this database is';

SELECT pg_extension_config_dump('@extschema@.idgen_nodes', '');
SELECT pg_extension_config_dump('@extschema@.idgen_shards', '');

GRANT SELECT ON @extschema@.idgen_nodes, @extschema@.idgen_shards, idgen_private.identity
    TO PUBLIC;
GRANT INSERT, UPDATE, DELETE, TRUNCATE
    ON @extschema@.idgen_nodes, @extschema@.idgen_shards, idgen_private.identity
    TO pg_database_owner;

CREATE FUNCTION idgen_private.invalidate() RETURNS trigger
    AS 'MODULE_PATHNAME', 'idgen_invalidate' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.invalidate() IS 'make every session read the map again';

-- By row and ALWAYS, because logical replication fires no other kind. TRUNCATE needs none.
CREATE TRIGGER idgen_invalidate AFTER INSERT OR UPDATE OR DELETE ON @extschema@.idgen_shards
    FOR EACH ROW EXECUTE FUNCTION idgen_private.invalidate();
COMMENT ON TRIGGER idgen_invalidate ON @extschema@.idgen_shards
    IS 'makes every session read this table again';
CREATE TRIGGER idgen_invalidate AFTER INSERT OR UPDATE OR DELETE ON idgen_private.identity
    FOR EACH ROW EXECUTE FUNCTION idgen_private.invalidate();
COMMENT ON TRIGGER idgen_invalidate ON idgen_private.identity
    IS 'makes every session read this table again';
ALTER TABLE @extschema@.idgen_shards ENABLE ALWAYS TRIGGER idgen_invalidate;
ALTER TABLE idgen_private.identity ENABLE ALWAYS TRIGGER idgen_invalidate;
