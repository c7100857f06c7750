-- Layouts. SQL cannot define a type's input, so an id_layout is text, which each function reads
-- through layout_of(). The planner does that once if the text is a constant. It would not if the
-- domain had a constraint, so a malformed layout is an error only where it is used.
--
-- A body that is given with RETURN has its names resolved now, and is inlined into its callers. So
-- it is safe under any search_path, and costs no call.

CREATE DOMAIN @extschema@.id_layout AS text COLLATE "C";

CREATE TYPE idgen_private.layout AS (epoch_ms bigint, tick_ms integer, time_bits integer,
    shard_bits integer, sequence_bits integer, shard_last boolean);

CREATE FUNCTION idgen_private.preset_names() RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN '{default, instagram, twitter, discord, pgedge, tsid, sonyflake, mastodon, js53}'
        ::text[];

CREATE FUNCTION idgen_private.presets() RETURNS idgen_private.layout[]
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN '{"(1704067200000,1,40,13,10,f)", "(1314220021721,1,40,13,10,f)",
        "(1288834974657,1,41,10,12,f)", "(1420070400000,1,41,10,12,f)",
        "(1672531200000,1,41,10,12,f)", "(1577836800000,1,41,10,12,f)",
        "(1409529600000,10,39,16,8,t)", "(0,1,47,0,16,f)", "(1704067200000,1,40,6,7,f)"}'
        ::idgen_private.layout[];

CREATE FUNCTION idgen_private.default_layout() RETURNS idgen_private.layout
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN '(1704067200000,1,40,13,10,f)'::idgen_private.layout;

CREATE FUNCTION idgen_private.all_ones(bits integer) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ~(bigint '-1' << bits);

CREATE FUNCTION idgen_private.max_id(l idgen_private.layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.all_ones(l.time_bits + l.shard_bits + l.sequence_bits);

-- The first instant that the layout cannot hold. Like every "ms", it counts from 1970.
CREATE FUNCTION idgen_private.end_ms(l idgen_private.layout) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN l.epoch_ms + (bigint '1' << l.time_bits) * l.tick_ms;

CREATE FUNCTION idgen_private.excerpt(value text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN length(value) > 200 THEN left(value, 200) || '...' ELSE value END;

CREATE FUNCTION idgen_private.refuse_layout(spelling text, code text, detail text, hint text)
    RETURNS void LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'invalid id layout "%"', idgen_private.excerpt(spelling)
        USING ERRCODE = code, DETAIL = detail, HINT = hint;
END
$$;

-- The presets are arguments, so that a dump knows to restore them before a table that needs this.
CREATE FUNCTION idgen_private.parse_layout(spelling text, names text[],
        presets idgen_private.layout[])
    RETURNS idgen_private.layout
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    end_of_time constant bigint := 9224318016000000;  -- where timestamptz ends
    options constant text[] := '{epoch, tick_ms, time_bits, shard_bits, sequence_bits}';
    lowest constant bigint[] := '{0, 1, 1, 0, 0}';
    highest constant bigint[] := ARRAY[end_of_time - 1, 1000, 63, 16, 31];
    given bigint[] := array_fill(NULL::bigint, '{5}');
    separators constant text := E' \t\n\x0b\f\r,';
    rest text COLLATE "C" := ltrim(spelling, separators);
    word text COLLATE "C" := substring(rest FROM '^[^[:space:],=]*');
    l idgen_private.layout := presets[array_position(names, lower(word))];
    option integer;
    whole text COLLATE "C";
    value text COLLATE "C";
    part text[];
BEGIN
    IF l IS NULL THEN
        PERFORM idgen_private.refuse_layout(spelling, '22P02',
            format('There is no preset "%s".', idgen_private.excerpt(word)),
            format('A layout begins with one of: %s.', array_to_string(names, ', ')));
    END IF;

    whole := word;
    LOOP
        rest := ltrim(substr(rest, length(whole) + 1), separators);
        EXIT WHEN rest = '';
        word := substring(rest FROM '^[^[:space:],=]*');
        option := array_position(options, lower(word));
        IF option IS NULL THEN
            PERFORM idgen_private.refuse_layout(spelling, '22P02',
                format('There is no option "%s".', idgen_private.excerpt(word)),
                'The options are epoch, tick_ms, time_bits, shard_bits and sequence_bits.');
        ELSIF given[option] IS NOT NULL THEN
            PERFORM idgen_private.refuse_layout(spelling, '22P02',
                format('Option "%s" is given twice.', word), 'Give each option once.');
        END IF;

        -- A space ends the value, unless it stands between a date and a time.
        whole := substring(rest FROM '^[[:alpha:]_]+[[:space:]]*=?[[:space:]]*'
            '(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[[:space:]]+[0-9])?[^[:space:],]*');
        value := lower(substring(whole FROM '^[[:alpha:]_]+[[:space:]]*=[[:space:]]*(.*)'));
        IF value ~ '^[0-9]{1,18}$' THEN
            given[option] := value;
        ELSIF option = 1 THEN
            part := regexp_match(value, '^([0-9]{4})-(0[1-9]|1[0-2])-([0-3][0-9])'
                '(?:(?:t|[[:space:]]+)([01][0-9]|2[0-3]):([0-5][0-9])'
                '(?::([0-5][0-9](?:[.][0-9]{0,3})?))?'
                '(?:z|([+-])(0[0-9]|1[0-5])(?::?([0-5][0-9]))?)?)?$');
            -- The calendar repeats every 146,097 days, and make_date() has no year 0.
            SELECT (day - date '1970-01-01' - 146097) * bigint '86400000'
                + 1000 * coalesce(part[6]::numeric, 0)
                + 60000 * (coalesce(60 * part[4]::integer + part[5]::integer, 0)
                    - coalesce(60 * (part[7] || part[8])::integer, 0)
                    - coalesce((part[7] || part[9])::integer, 0)) AS ms
            INTO value
            FROM (VALUES (make_date(part[1]::integer + 400, part[2]::integer, 1)
                + (part[3]::integer - 1))) d (day)
            WHERE extract(month FROM day) = part[2]::integer;
            given[option] := value::numeric;
        END IF;

        IF given[option] IS NULL THEN
            PERFORM idgen_private.refuse_layout(spelling, '22P02',
                format('"%s" does not give %s.', idgen_private.excerpt(whole),
                    CASE option WHEN 1 THEN 'an epoch' ELSE 'a whole number' END),
                CASE option WHEN 1
                    THEN 'Write epoch=2020-01-01, epoch=2020-01-01T12:00:00Z, or Unix milliseconds.'
                    ELSE 'Write an option as in shard_bits=8.' END);
        ELSIF given[option] NOT BETWEEN lowest[option] AND highest[option] THEN
            PERFORM idgen_private.refuse_layout(spelling, '22003',
                format('"%s" is out of range.', idgen_private.excerpt(whole)),
                'The epoch is not before 1970, tick_ms is 1 to 1000, time_bits 1 to 63, '
                'shard_bits at most 16, and sequence_bits at most 31.');
        END IF;
    END LOOP;

    l.epoch_ms := coalesce(given[1], l.epoch_ms);
    l.tick_ms := coalesce(given[2], l.tick_ms);
    l.time_bits := coalesce(given[3], l.time_bits + coalesce(l.shard_bits - given[4], 0)
        + coalesce(l.sequence_bits - given[5], 0));
    l.shard_bits := coalesce(given[4], l.shard_bits);
    l.sequence_bits := coalesce(given[5], l.sequence_bits);
    l.shard_last := l.shard_last AND l.shard_bits > 0 AND l.sequence_bits > 0;
    IF l.time_bits < 1 OR l.time_bits + l.shard_bits + l.sequence_bits > 63 THEN
        PERFORM idgen_private.refuse_layout(spelling, '22003', 'The fields do not fit.',
            'Leave the time at least one bit, and use at most 63 in all.');
    ELSIF ~(bigint '-1' << l.time_bits) >= (end_of_time - 1 - l.epoch_ms) / l.tick_ms THEN
        PERFORM idgen_private.refuse_layout(spelling, '22003',
            'The layout would outlast the range of timestamptz.', 'Give a smaller time_bits.');
    END IF;

    -- Nobody's epoch is in the early 1970s, but a date or Unix seconds read as milliseconds is.
    IF l.epoch_ms BETWEEN 1000 AND 9999999999 AND strpos(spelling, l.epoch_ms::text) > 0 THEN
        RAISE WARNING 'epoch % is read as milliseconds, and so lies in 1970', l.epoch_ms USING
            HINT = 'Write a date as in epoch=2020-01-01. Unix seconds need three more zeros.';
    END IF;
    RETURN l;
END
$$;

CREATE FUNCTION idgen_private.layout_of(spelling text) RETURNS idgen_private.layout
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN coalesce(
        (idgen_private.presets())[
            array_position(idgen_private.preset_names(), spelling COLLATE "C")],
        idgen_private.parse_layout(spelling COLLATE "C", idgen_private.preset_names(),
            idgen_private.presets()));

-- The canonical spelling: a preset's name, or the first preset that has the same order of fields,
-- followed by what differs from it.
CREATE FUNCTION idgen_private.layout_text(l idgen_private.layout) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT concat_ws(' ', name,
            'epoch=' || nullif(l.epoch_ms, p.epoch_ms),
            'tick_ms=' || nullif(l.tick_ms, p.tick_ms),
            'time_bits=' || nullif(l.time_bits,
                p.time_bits + p.shard_bits + p.sequence_bits - l.shard_bits - l.sequence_bits),
            'shard_bits=' || nullif(l.shard_bits, p.shard_bits),
            'sequence_bits=' || nullif(l.sequence_bits, p.sequence_bits))
        FROM unnest(idgen_private.preset_names()) WITH ORDINALITY names (name, n),
            idgen_private.layout_of(name) p
        WHERE p.shard_last = l.shard_last ORDER BY p <> l, n LIMIT 1);

CREATE FUNCTION @extschema@.id_layout_send(@extschema@.id_layout) RETURNS bytea
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN (SELECT int8send(epoch_ms) || int4send(tick_ms) || int4send(
            (time_bits << 24) | (shard_bits << 16) | (sequence_bits << 8) | shard_last::integer)
        FROM idgen_private.layout_of($1));

CREATE FUNCTION @extschema@.id_layout_eq(@extschema@.id_layout, @extschema@.id_layout)
    RETURNS boolean LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN idgen_private.layout_of($1) = idgen_private.layout_of($2);
CREATE FUNCTION @extschema@.id_layout_ne(@extschema@.id_layout, @extschema@.id_layout)
    RETURNS boolean LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    RETURN idgen_private.layout_of($1) <> idgen_private.layout_of($2);
