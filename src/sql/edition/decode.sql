-- Taking ids apart, and putting them together. The decoders are not declared STRICT, since the
-- planner would then not inline them. They return null for a null all the same.

-- Exact for any time that timestamptz can hold.
CREATE FUNCTION idgen_private.time_at(ms bigint) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (date '1970-01-01' + (ms / 86400000)::integer + ms % 86400000 * interval '1 ms')
        AT TIME ZONE 'UTC';

-- With its fraction, and infinite for an infinite time.
CREATE FUNCTION idgen_private.ms_at(moment timestamptz) RETURNS numeric
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN extract(epoch FROM moment AT TIME ZONE 'UTC') * 1000;

-- COST 1, because the planner does not inline a function that repeats a costly argument.
CREATE FUNCTION idgen_private.refuse_number(what text, plural text, value bigint, highest bigint)
    RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 1
    SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE numeric_value_out_of_range USING MESSAGE = format('%s %s is out of range', what, value),
        HINT = format('%s run from 0 to %s.', plural, highest);
END
$$;

CREATE FUNCTION idgen_private.checked_id(id bigint, highest bigint DEFAULT 9223372036854775807)
    RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN id & ~highest = 0 THEN id
        ELSE idgen_private.refuse_number('id', 'Ids', id, highest) END;

CREATE FUNCTION idgen_private.ms_of(id bigint, l idgen_private.layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN l.epoch_ms + l.tick_ms * (idgen_private.checked_id(id, l.max_id) >> l.time_shift);

-- Up to the year 2223, a float8 of seconds is off by less than the half microsecond that
-- to_timestamp() rounds away, and that way is several times faster.
CREATE FUNCTION idgen_private.time_of(id bigint, l idgen_private.layout) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN l.end_ms < 8000000000000
        THEN to_timestamp(idgen_private.ms_of(id, l) / float8 '1000')
        ELSE idgen_private.time_at(idgen_private.ms_of(id, l)) END;

CREATE FUNCTION idgen_private.shard_of(id bigint, l idgen_private.layout) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (idgen_private.checked_id(id, l.max_id) >> l.shard_shift) & l.max_shard;

CREATE FUNCTION idgen_private.sequence_of(id bigint, l idgen_private.layout) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (idgen_private.checked_id(id, l.max_id) >> l.sequence_shift) & l.max_sequence;

CREATE FUNCTION @extschema@.id_time(id bigint)
    RETURNS timestamptz LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.time_of(id, idgen_private.default_layout());
CREATE FUNCTION @extschema@.id_time(id bigint, layout @extschema@.id_layout)
    RETURNS timestamptz LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.time_of(id, idgen_private.layout_of(layout));

CREATE FUNCTION @extschema@.id_shard(id bigint)
    RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.shard_of(id, idgen_private.default_layout());
CREATE FUNCTION @extschema@.id_shard(id bigint, layout @extschema@.id_layout)
    RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.shard_of(id, idgen_private.layout_of(layout));

CREATE FUNCTION @extschema@.id_sequence(id bigint)
    RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.sequence_of(id, idgen_private.default_layout());
CREATE FUNCTION @extschema@.id_sequence(id bigint, layout @extschema@.id_layout)
    RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.sequence_of(id, idgen_private.layout_of(layout));

CREATE FUNCTION @extschema@.id_parts(id bigint,
        OUT created_at timestamptz, OUT shard integer, OUT sequence integer)
    RETURNS record LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    SELECT idgen_private.time_of(id, idgen_private.default_layout()),
        idgen_private.shard_of(id, idgen_private.default_layout()),
        idgen_private.sequence_of(id, idgen_private.default_layout());
END;
CREATE FUNCTION @extschema@.id_parts(id bigint, layout @extschema@.id_layout,
        OUT created_at timestamptz, OUT shard integer, OUT sequence integer)
    RETURNS record LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
BEGIN ATOMIC
    SELECT idgen_private.time_of(id, l), idgen_private.shard_of(id, l),
        idgen_private.sequence_of(id, l)
    FROM (SELECT idgen_private.layout_of(layout) OFFSET 0) once (l);
END;

CREATE FUNCTION idgen_private.id_of(ms bigint, shard bigint, sequence bigint,
        l idgen_private.layout)
    RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ((ms - l.epoch_ms) / l.tick_ms << l.time_shift) | (shard << l.shard_shift)
        | (sequence << l.sequence_shift);

CREATE FUNCTION idgen_private.make_id(created_at timestamptz, shard integer, sequence integer,
        l idgen_private.layout)
    RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ms constant numeric := floor(idgen_private.ms_at(created_at));
BEGIN
    IF ms < l.epoch_ms OR ms >= l.end_ms THEN
        RAISE datetime_field_overflow USING
            MESSAGE = format('time %s is out of range for layout "%s"', created_at,
                idgen_private.layout_text(l)),
            HINT = format('The layout begins at %s and ends at %s.',
                idgen_private.time_at(l.epoch_ms), idgen_private.time_at(l.end_ms));
    ELSIF shard NOT BETWEEN 0 AND l.max_shard THEN
        RETURN idgen_private.refuse_number('shard', 'Shard numbers', shard, l.max_shard);
    ELSIF sequence NOT BETWEEN 0 AND l.max_sequence THEN
        RETURN idgen_private.refuse_number('sequence number', 'Sequence numbers', sequence,
            l.max_sequence);
    END IF;
    RETURN idgen_private.id_of(ms::bigint, shard, sequence, l);
END
$$;

CREATE FUNCTION @extschema@.make_id(created_at timestamptz, shard integer, sequence integer)
    RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.make_id(created_at, shard, sequence, idgen_private.default_layout());
CREATE FUNCTION @extschema@.make_id(created_at timestamptz, shard integer, sequence integer,
        layout @extschema@.id_layout)
    RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.make_id(created_at, shard, sequence, idgen_private.layout_of(layout));
