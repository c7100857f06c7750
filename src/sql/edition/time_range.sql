-- Querying by time through the key.

-- The greatest id whose time is before `moment`, or -1. Unlike greatest() and least(), the
-- functions here keep a null.
CREATE FUNCTION idgen_private.last_id_before(moment timestamptz, l idgen_private.layout)
    RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN numeric_larger(-1, numeric_smaller(l.max_id,
        ceil((idgen_private.ms_at(moment) - l.epoch_ms) / l.tick_ms) * (bigint '1' << l.time_shift)
            - 1));

CREATE FUNCTION idgen_private.first_id_from(moment timestamptz, l idgen_private.layout)
    RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN int8smaller(idgen_private.last_id_before(moment, l), l.max_id - 1) + 1;

CREATE FUNCTION @extschema@.id_floor(since timestamptz)
    RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.first_id_from(since, idgen_private.default_layout());
CREATE FUNCTION @extschema@.id_floor(since timestamptz, layout @extschema@.id_layout)
    RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.first_id_from(since, idgen_private.layout_of(layout));

-- Each time appears once. Otherwise a subquery or a costly call as a bound would stop the planner
-- from inlining this, and it would read the whole table. ">= id_floor(since)" would need `since`
-- again, to shut out the id that id_floor() clamps to. The price of ">" is that the planner keeps a
-- partition which ends exactly at `since`.
CREATE FUNCTION @extschema@.id_between(id bigint, since timestamptz, until timestamptz)
    RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN id > idgen_private.last_id_before(since, idgen_private.default_layout())
        AND id <= idgen_private.last_id_before(until, idgen_private.default_layout());
CREATE FUNCTION @extschema@.id_between(id bigint, since timestamptz, until timestamptz,
        layout @extschema@.id_layout)
    RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN id > idgen_private.last_id_before(since, idgen_private.layout_of(layout))
        AND id <= idgen_private.last_id_before(until, idgen_private.layout_of(layout));
