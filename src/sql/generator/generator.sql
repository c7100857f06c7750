-- Issuing ids. These are not STRICT: a null shard is an error, never a null id.

CREATE FUNCTION @extschema@.next_shard_id(shard integer)
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c;
CREATE FUNCTION @extschema@.next_shard_id(shard integer, layout @extschema@.id_layout)
    RETURNS bigint AS 'MODULE_PATHNAME', 'next_shard_id_in_layout' LANGUAGE c;

CREATE FUNCTION @extschema@.next_shard_ids(shard integer, count integer)
    RETURNS SETOF bigint AS 'MODULE_PATHNAME' LANGUAGE c;
CREATE FUNCTION @extschema@.next_shard_ids(shard integer, count integer,
        layout @extschema@.id_layout)
    RETURNS SETOF bigint AS 'MODULE_PATHNAME' LANGUAGE c;

-- These must stay VOLATILE, or a Citus coordinator would call them once for all its workers.
CREATE FUNCTION @extschema@.next_node_id()
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c;
CREATE FUNCTION @extschema@.next_node_id(layout @extschema@.id_layout)
    RETURNS bigint AS 'MODULE_PATHNAME', 'next_node_id_in_layout' LANGUAGE c;
CREATE FUNCTION @extschema@.idgen_node_shard()
    RETURNS integer AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.next_node_id()
    IS 'a new id, with this server''s own number as its shard';
COMMENT ON FUNCTION @extschema@.next_node_id(@extschema@.id_layout)
    IS 'a new id in this layout, with this server''s own number as its shard';
COMMENT ON FUNCTION @extschema@.idgen_node_shard()
    IS 'the shard number that next_node_id uses on this server, or null if it has none';

CREATE FUNCTION idgen_private.require_node_shard(layout @extschema@.id_layout)
    RETURNS integer AS 'MODULE_PATHNAME', 'idgen_require_node_shard' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.require_node_shard(@extschema@.id_layout)
    IS 'this server''s shard number, or the error that next_node_id would raise for lack of one';

CREATE FUNCTION @extschema@.last_shard_id()
    RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c PARALLEL RESTRICTED;

CREATE FUNCTION idgen_private.status_rows(OUT layout text, OUT shard integer,
        OUT last_id bigint, OUT last_time timestamptz, OUT lead interval, OUT waits bigint,
        OUT ends_at timestamptz)
    RETURNS SETOF record
    AS 'MODULE_PATHNAME', 'idgen_status_rows' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.status_rows() IS 'implementation of idgen_status';

CREATE VIEW @extschema@.idgen_status AS
    SELECT *, @extschema@.idgen_node_shard() AS node_shard FROM idgen_private.status_rows();
COMMENT ON VIEW @extschema@.idgen_status
    IS 'each layout and shard that has issued an id since the server started';
GRANT SELECT ON @extschema@.idgen_status TO PUBLIC;
