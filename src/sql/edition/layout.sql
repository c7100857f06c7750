-- Layouts. SQL cannot define a type's input, so an id_layout is text, which each function reads
-- through layout_of(). The planner does that once if the text is a constant. It would not if the
-- domain had a constraint, so a malformed layout is an error only where it is used.
--
-- A body that is given with RETURN has its names resolved now, and is inlined into its callers. So
-- it is safe under any search_path, and costs no call.

CREATE DOMAIN @extschema@.id_layout AS text COLLATE "C";

-- An "ms" counts from 1970. The fields from end_ms on follow from the others, and end_ms is the
-- first instant that the layout cannot hold. generator.sql explains `unusable`.
CREATE TYPE idgen_private.layout AS (epoch_ms bigint, tick_ms integer, time_bits integer,
    shard_bits integer, sequence_bits integer, shard_last boolean,
    end_ms bigint, max_id bigint, max_shard integer, max_sequence integer,
    time_shift integer, shard_shift integer, sequence_shift integer, unusable bigint);

CREATE FUNCTION idgen_private.preset_names() RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN '{default, instagram, twitter, discord, pgedge, tsid, sonyflake, mastodon, js53}'
        ::text[];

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

-- This calls no other function of idgen's unless it fails, since a dump would not know to restore
-- that one before a table that needs a layout.
CREATE FUNCTION idgen_private.layout_of(spelling text) RETURNS idgen_private.layout
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    end_of_time constant bigint := 9224318016000000;  -- where timestamptz ends
    separators constant text := E' \t\n\x0b\f\r,';
    rest text COLLATE "C" := ltrim(spelling, separators);
    word text COLLATE "C" := substring(rest FROM '^[^[:space:],=]*');
    given bigint[];  -- the epoch, tick_ms, time_bits, shard_bits and sequence_bits
    preset constant bigint[] := CASE lower(word)  -- the same, and 1 if the shard comes last
        WHEN 'default' THEN '{1704067200000, 1, 40, 13, 10, 0}'::bigint[]
        WHEN 'instagram' THEN '{1314220021721, 1, 40, 13, 10, 0}'
        WHEN 'twitter' THEN '{1288834974657, 1, 41, 10, 12, 0}'
        WHEN 'discord' THEN '{1420070400000, 1, 41, 10, 12, 0}'
        WHEN 'pgedge' THEN '{1672531200000, 1, 41, 10, 12, 0}'
        WHEN 'tsid' THEN '{1577836800000, 1, 41, 10, 12, 0}'
        WHEN 'sonyflake' THEN '{1409529600000, 10, 39, 16, 8, 1}'
        WHEN 'mastodon' THEN '{0, 1, 47, 0, 16, 0}'
        WHEN 'js53' THEN '{1704067200000, 1, 40, 6, 7, 0}' END;
    epoch_ms bigint := preset[1];
    tick_ms integer := preset[2];
    time_bits integer := preset[3];
    shard_bits integer := preset[4];
    sequence_bits integer := preset[5];
    shard_last boolean := preset[6] = 1;
    option integer;
    whole text COLLATE "C" := word;
    value text COLLATE "C";
    part text[];
BEGIN
    IF preset IS NULL THEN
        PERFORM idgen_private.refuse_layout(spelling, '22P02',
            format('There is no preset "%s".', idgen_private.excerpt(word)),
            format('A layout begins with one of: %s.',
                array_to_string(idgen_private.preset_names(), ', ')));
    END IF;

    WHILE rest <> whole LOOP
        rest := ltrim(substr(rest, length(whole) + 1), separators);
        EXIT WHEN rest = '';
        word := substring(rest FROM '^[^[:space:],=]*');
        option := array_position('{epoch, tick_ms, time_bits, shard_bits, sequence_bits}',
            lower(word));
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
        ELSIF given[option] NOT BETWEEN (ARRAY[0, 1, 1, 0, 0])[option]
            AND (ARRAY[end_of_time - 1, 1000, 63, 16, 31])[option]
        THEN
            PERFORM idgen_private.refuse_layout(spelling, '22003',
                format('"%s" is out of range.', idgen_private.excerpt(whole)),
                'The epoch is not before 1970, tick_ms is 1 to 1000, time_bits 1 to 63, '
                'shard_bits at most 16, and sequence_bits at most 31.');
        END IF;
    END LOOP;

    IF given IS NOT NULL THEN
        epoch_ms := coalesce(given[1], epoch_ms);
        tick_ms := coalesce(given[2], tick_ms);
        time_bits := coalesce(given[3], time_bits + coalesce(shard_bits - given[4], 0)
            + coalesce(sequence_bits - given[5], 0));
        shard_bits := coalesce(given[4], shard_bits);
        sequence_bits := coalesce(given[5], sequence_bits);
        shard_last := shard_last AND shard_bits > 0 AND sequence_bits > 0;
        IF time_bits < 1 OR time_bits + shard_bits + sequence_bits > 63 THEN
            PERFORM idgen_private.refuse_layout(spelling, '22003', 'The fields do not fit.',
                'Leave the time at least one bit, and use at most 63 in all.');
        ELSIF ~(bigint '-1' << time_bits) >= (end_of_time - 1 - epoch_ms) / tick_ms THEN
            PERFORM idgen_private.refuse_layout(spelling, '22003',
                'The layout would outlast the range of timestamptz.', 'Give a smaller time_bits.');
        END IF;

        -- Nobody's epoch is in the early 1970s, but a date or Unix seconds read as milliseconds is.
        IF epoch_ms BETWEEN 1000 AND 9999999999 AND strpos(spelling, epoch_ms::text) > 0 THEN
            RAISE WARNING 'epoch % is read as milliseconds, and so lies in 1970', epoch_ms USING
                HINT = 'Write a date as in epoch=2020-01-01. Unix seconds need three more zeros.';
        END IF;
    END IF;

    RETURN ROW(epoch_ms, tick_ms, time_bits, shard_bits, sequence_bits, shard_last,
        epoch_ms + (tick_ms::bigint << time_bits),
        ~(bigint '-1' << (time_bits + shard_bits + sequence_bits)),
        ~(-1 << shard_bits), ~(-1 << sequence_bits), shard_bits + sequence_bits,
        CASE WHEN shard_last THEN 0 ELSE sequence_bits END,
        CASE WHEN shard_last THEN shard_bits ELSE 0 END,
        CASE tick_ms WHEN 1 THEN (bigint '-1' << least(20 + time_bits, 63))
            | (1048576 - (1 << least(sequence_bits, 16))) END)::idgen_private.layout;
END
$$;

-- Written out as a constant, so that a session that needs no other layout never loads the parser.
DO $$
BEGIN
    EXECUTE format('CREATE OR REPLACE FUNCTION idgen_private.default_layout() '
        'RETURNS idgen_private.layout LANGUAGE sql IMMUTABLE PARALLEL SAFE '
        'RETURN %L::idgen_private.layout', idgen_private.layout_of('default'));
END
$$;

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
