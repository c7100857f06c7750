-- What both editions say alike about the functions that each defines in its own way.

CREATE OPERATOR @extschema@.= (
    LEFTARG = @extschema@.id_layout, RIGHTARG = @extschema@.id_layout,
    FUNCTION = @extschema@.id_layout_eq, RESTRICT = eqsel, JOIN = eqjoinsel
);
CREATE OPERATOR @extschema@.<> (
    LEFTARG = @extschema@.id_layout, RIGHTARG = @extschema@.id_layout,
    FUNCTION = @extschema@.id_layout_ne, RESTRICT = neqsel, JOIN = neqjoinsel
);

COMMENT ON TYPE @extschema@.id_layout IS 'how an id''s bits divide among time, shard and sequence';
COMMENT ON FUNCTION @extschema@.id_layout_send(@extschema@.id_layout) IS 'I/O';
COMMENT ON FUNCTION @extschema@.id_layout_eq(@extschema@.id_layout, @extschema@.id_layout)
    IS 'implementation of = operator';
COMMENT ON FUNCTION @extschema@.id_layout_ne(@extschema@.id_layout, @extschema@.id_layout)
    IS 'implementation of <> operator';
COMMENT ON OPERATOR @extschema@.= (@extschema@.id_layout, @extschema@.id_layout) IS 'equal';
COMMENT ON OPERATOR @extschema@.<> (@extschema@.id_layout, @extschema@.id_layout) IS 'not equal';

COMMENT ON FUNCTION @extschema@.id_time(bigint)
    IS 'when an id was made';
COMMENT ON FUNCTION @extschema@.id_time(bigint, @extschema@.id_layout)
    IS 'when an id was made';
COMMENT ON FUNCTION @extschema@.id_shard(bigint)
    IS 'an id''s logical shard';
COMMENT ON FUNCTION @extschema@.id_shard(bigint, @extschema@.id_layout)
    IS 'an id''s logical shard';
COMMENT ON FUNCTION @extschema@.id_sequence(bigint)
    IS 'an id''s number within its tick';
COMMENT ON FUNCTION @extschema@.id_sequence(bigint, @extschema@.id_layout)
    IS 'an id''s number within its tick';
COMMENT ON FUNCTION @extschema@.id_parts(bigint)
    IS 'an id''s time, shard and sequence number';
COMMENT ON FUNCTION @extschema@.id_parts(bigint, @extschema@.id_layout)
    IS 'an id''s time, shard and sequence number';
COMMENT ON FUNCTION @extschema@.make_id(timestamptz, integer, integer)
    IS 'the id with these parts; reserves nothing';
COMMENT ON FUNCTION @extschema@.make_id(timestamptz, integer, integer, @extschema@.id_layout)
    IS 'the id with these parts; reserves nothing';

COMMENT ON FUNCTION @extschema@.id_floor(timestamptz)
    IS 'the least id whose time is not before this one';
COMMENT ON FUNCTION @extschema@.id_floor(timestamptz, @extschema@.id_layout)
    IS 'the least id whose time is not before this one';
COMMENT ON FUNCTION @extschema@.id_between(bigint, timestamptz, timestamptz)
    IS 'since <= id_time(id) < until, as a range of ids';
COMMENT ON FUNCTION @extschema@.id_between(bigint, timestamptz, timestamptz, @extschema@.id_layout)
    IS 'since <= id_time(id) < until, as a range of ids';

COMMENT ON FUNCTION @extschema@.id_to_text(bigint, text)
    IS 'an id as base62, crockford or shortcode text';
COMMENT ON FUNCTION @extschema@.id_from_text(text, text)
    IS 'the id that base62, crockford or shortcode text stands for';
COMMENT ON FUNCTION @extschema@.id_to_uuid(bigint)
    IS 'an id as a version 7 UUID with the same time';
COMMENT ON FUNCTION @extschema@.id_to_uuid(bigint, @extschema@.id_layout)
    IS 'an id as a version 7 UUID with the same time';
COMMENT ON FUNCTION @extschema@.id_from_uuid(uuid)
    IS 'the inverse of id_to_uuid';
COMMENT ON FUNCTION @extschema@.id_from_uuid(uuid, @extschema@.id_layout)
    IS 'the inverse of id_to_uuid';
COMMENT ON FUNCTION @extschema@.id_scatter(bigint)
    IS 'a key for this id alone, far from those of its neighbours';
COMMENT ON FUNCTION @extschema@.id_gather(bigint)
    IS 'the inverse of id_scatter';

COMMENT ON FUNCTION @extschema@.next_shard_id(integer)
    IS 'a new id, greater than all before it in this shard';
COMMENT ON FUNCTION @extschema@.next_shard_id(integer, @extschema@.id_layout)
    IS 'a new id, greater than all before it in this shard and layout';
COMMENT ON FUNCTION @extschema@.next_shard_ids(integer, integer)
    IS 'that many new ids, in rising order';
COMMENT ON FUNCTION @extschema@.next_shard_ids(integer, integer, @extschema@.id_layout)
    IS 'that many new ids, in rising order';
COMMENT ON FUNCTION @extschema@.last_shard_id() IS 'the id last returned in this session';

COMMENT ON FUNCTION @extschema@.shard_for_key(bigint, integer) IS 'key mod shards, never negative';
COMMENT ON FUNCTION @extschema@.shard_for_text(text, integer)
    IS 'the first 32 bits of the key''s SHA-256, mod shards';
