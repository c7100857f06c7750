-- Layouts are values, so that decoders are IMMUTABLE and a column's DEFAULT records its format.

CREATE TYPE @extschema@.id_layout;

CREATE FUNCTION @extschema@.id_layout_in(cstring) RETURNS @extschema@.id_layout
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_layout_out(@extschema@.id_layout) RETURNS cstring
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_layout_recv(internal) RETURNS @extschema@.id_layout
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_layout_send(@extschema@.id_layout) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE TYPE @extschema@.id_layout (
    INPUT = @extschema@.id_layout_in,
    OUTPUT = @extschema@.id_layout_out,
    RECEIVE = @extschema@.id_layout_recv,
    SEND = @extschema@.id_layout_send,
    INTERNALLENGTH = 16,
    ALIGNMENT = double
);

CREATE FUNCTION @extschema@.id_layout_eq(@extschema@.id_layout, @extschema@.id_layout)
    RETURNS boolean AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION @extschema@.id_layout_ne(@extschema@.id_layout, @extschema@.id_layout)
    RETURNS boolean AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION @extschema@.id_layout_in(cstring) IS 'I/O';
COMMENT ON FUNCTION @extschema@.id_layout_out(@extschema@.id_layout) IS 'I/O';
COMMENT ON FUNCTION @extschema@.id_layout_recv(internal) IS 'I/O';
