-- Whether a column's old ids fit the layout, and what it takes for new ones to exceed them.

CREATE FUNCTION idgen_private.likeliest_preset(id bigint, not_after timestamptz)
    RETURNS @extschema@.id_layout
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT name::@extschema@.id_layout
    FROM unnest('{default, instagram, twitter, discord, pgedge, tsid, sonyflake, mastodon, js53}'::text[])
            WITH ORDINALITY presets (name, n),
        LATERAL (SELECT CASE
            WHEN id <= @extschema@.id_floor(timestamptz 'infinity', name::@extschema@.id_layout)
            THEN @extschema@.id_time(id, name::@extschema@.id_layout) END) decoded (made)
    WHERE made <= not_after ORDER BY made DESC, n LIMIT 1
$$;
COMMENT ON FUNCTION idgen_private.likeliest_preset(bigint, timestamptz)
    IS 'the preset that gives an id the latest time up to this one';

-- The time is capped at the present, because a timestamp without a time zone can seem to lie in the
-- future.
CREATE FUNCTION idgen_private.dated_row(tbl regclass, col name, least_id bigint,
        OUT id bigint, OUT created timestamptz)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stamp constant name := attname FROM pg_attribute
        WHERE attrelid = tbl AND atttypid IN ('timestamptz'::regtype, 'timestamp'::regtype)
            AND attname ~* 'creat|insert' ORDER BY attnum LIMIT 1;
BEGIN
    IF stamp IS NOT NULL THEN
        EXECUTE format('SELECT %1$I, '
            'CASE WHEN isfinite(%2$I) THEN least(%2$I, clock_timestamp()) END '
            'FROM %3$s WHERE %1$I >= $1 ORDER BY 1 LIMIT 1', col, stamp, tbl)
            INTO id, created USING least_id;
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.dated_row(regclass, name, bigint)
    IS 'the first row from this id on, and when it was made, if a column such as created_at tells';

-- Nearly any id falls in a plausible year under some preset. So a preset is suggested only if it
-- dates the id to within a day of when its row was created. If the table does not record that, the
-- id is assumed to be new.
CREATE FUNCTION idgen_private.layout_advice(tbl regclass, col name, id bigint,
        layout @extschema@.id_layout)
    RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC'
AS $$
DECLARE
    created constant timestamptz := (idgen_private.dated_row(tbl, col, id)).created;
    made constant timestamptz := coalesce(created, clock_timestamp());
    preset constant @extschema@.id_layout := idgen_private.likeliest_preset(id,
        least(made + interval '1 day', clock_timestamp() + interval '1 minute'));
    split text;
    epoch timestamptz;
    assumption text;
BEGIN
    IF @extschema@.id_time(id, preset) > made - interval '1 day' THEN
        RETURN format('Try layout => %L, in which it dates from %s.', preset,
            @extschema@.id_time(id, preset));
    END IF;

    -- No preset fits, so the epoch must be a custom one. Choose the division of bits under which
    -- the distance from an older id best matches the time between their rows.
    SELECT name,
        made - (@extschema@.id_time(layout_advice.id, l) - @extschema@.id_time(bigint '0', l)),
        CASE WHEN older.created < made - interval '1 minute'
            THEN '' ELSE ' and only its epoch differs' END
    INTO split, epoch, assumption
    FROM unnest(ARRAY[regexp_replace(regexp_replace(layout::text,
            '[\s,]+epoch\s*=\s*(\d+-\d+-\d+\s+\d)?[^\s,]*', '', 'i'), '^default', 'instagram'),
        'instagram', 'twitter', 'sonyflake', 'js53']) WITH ORDINALITY s (name, n)
    CROSS JOIN LATERAL (SELECT name::@extschema@.id_layout) parsed (l)
    CROSS JOIN idgen_private.dated_row(tbl, col, layout_advice.id / 2) older
    WHERE layout_advice.id <= @extschema@.id_floor(timestamptz 'infinity', l)
    ORDER BY abs(round(extract(epoch FROM made - older.created
        - (@extschema@.id_time(layout_advice.id, l) - @extschema@.id_time(older.id, l))) / 60)), n
    LIMIT 1;

    -- People choose a round epoch, and a row is stamped a moment before it gets its id.
    epoch := date_trunc('minute', epoch + interval '5 seconds');
    RETURN 'No preset fits them.' || CASE WHEN epoch >= 'epoch' THEN format(
        ' If that id %s%s, their epoch is about %s. Pass the exact one, as in layout => %L.',
        coalesce('dates from ' || created, 'is new'), assumption, epoch,
        split || to_char(epoch, '" epoch="YYYY-MM-DD"T"HH24:MI"Z"')) ELSE '' END;
END
$$;
COMMENT ON FUNCTION idgen_private.layout_advice(regclass, name, bigint, @extschema@.id_layout)
    IS 'a hint at the layout that a column''s greatest id comes from';

-- Returns the time to which the generator must be advanced, or null if new ids exceed the old ones
-- already. Raises an error if the old ids do not fit the layout.
CREATE FUNCTION idgen_private.convert_horizon(tbl regclass, col name,
        layout @extschema@.id_layout, new_id bigint)
    RETURNS timestamptz LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    label constant text := format('column %I of table %s', col, tbl);
    newest bigint;
    made timestamptz;     -- its time in the layout, or null if the layout has no such id
    created timestamptz;  -- its row's time, if that is known
    soon timestamptz;
    lately timestamptz;
    otherwise text;       -- the rest of the hint, if the ids do not fit
BEGIN
    -- No value of a narrow column matters, unless the layout has only just begun. Finding the
    -- greatest could take a scan, while the table is locked.
    IF new_id <= 2147483647 OR attlen = 8 FROM pg_attribute WHERE (attrelid, attname) = (tbl, col)
    THEN
        EXECUTE format('SELECT max(%I) FROM %s', col, tbl) INTO newest;
    END IF;
    -- A sequence remembers ids whose rows are gone, are in another table, or are yet to come.
    SELECT greatest(newest, max(pg_sequence_last_value(seq))) INTO newest
    FROM idgen_private.convert_sequences(tbl, col)
    WHERE has_sequence_privilege(seq, 'SELECT, USAGE') AND NOT idgen_private.is_retired(seq);
    IF newest IS NULL OR newest < 0 THEN
        RETURN NULL;
    END IF;

    soon := clock_timestamp() + interval '1 minute';
    lately := clock_timestamp() - interval '7 days';
    IF newest > 2147483647 THEN
        created := (idgen_private.dated_row(tbl, col, newest)).created;
    END IF;
    IF newest <= @extschema@.id_floor(timestamptz 'infinity', layout) THEN
        made := @extschema@.id_time(newest, layout);
    END IF;

    IF made IS NULL THEN
        otherwise := '';
    ELSIF made > greatest(soon, @extschema@.idgen_horizon()) THEN
        otherwise := ' If a wrong clock made them, first use idgen_advance_to().';
    ELSIF made < lately
        AND @extschema@.id_time(newest, idgen_private.likeliest_preset(newest, soon)) >= lately
        AND (made - created BETWEEN '-1 day' AND '1 day') IS NOT TRUE
    THEN
        -- Another layout's ids can also be behind, which shows only if a preset finds them fresh.
        otherwise := ' To change layouts on purpose, set the default with ALTER TABLE.';
    END IF;
    IF otherwise IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('ids in %s do not fit layout "%s"', label, layout),
            DETAIL = format('The greatest, %s, %s.', newest,
                coalesce('would date from ' || made, 'is beyond its end')),
            HINT = idgen_private.layout_advice(tbl, col, newest, layout) || otherwise;
    END IF;

    -- No sequence gets as far as a day's worth of ids, so these came from a generator.
    IF made > @extschema@.id_time(bigint '0', layout) + interval '1 day'
        AND coalesce(made - created NOT BETWEEN '-1 day' AND '1 day', made < lately)
    THEN
        RAISE WARNING 'ids in % may not be in layout "%"', label, layout USING
            DETAIL = format('The greatest, %s, would date from %s. New ids will exceed it, but if '
                'that time is wrong, all old ids will decode wrongly.', newest, made),
            HINT = idgen_private.layout_advice(tbl, col, newest, layout);
    END IF;

    IF new_id > newest THEN
        RETURN NULL;
    ELSIF NOT has_function_privilege('@extschema@.idgen_advance_to(timestamptz, boolean)',
            'EXECUTE') OR NOT pg_has_role('pg_database_owner', 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to advance the horizon to %s', made),
            DETAIL = format('The greatest id in %s has that time.', label),
            HINT = 'Try again after that time, or as the owner of the database.';
    END IF;
    RETURN made;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_horizon(regclass, name, @extschema@.id_layout, bigint)
    IS 'the time that the horizon must reach for new ids to exceed a column''s';

-- The shard is -1 for next_node_id().
CREATE FUNCTION idgen_private.convert_default(shard integer, layout @extschema@.id_layout)
    RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s(%s)',
        CASE shard WHEN -1 THEN '@extschema@.next_node_id' ELSE '@extschema@.next_shard_id' END,
        concat_ws(', ', nullif(shard, -1), CASE WHEN layout::text <> 'default'
            THEN format('%L::%s', layout, pg_typeof(layout)) END))
$$;
COMMENT ON FUNCTION idgen_private.convert_default(integer, @extschema@.id_layout)
    IS 'a key''s new default, as pg_get_expr() would print it';

-- A rollback would not undo the advance, so the caller runs the
-- statement last.
CREATE FUNCTION idgen_private.convert_advance(linked idgen_private.linked_column[], shard integer,
        layout @extschema@.id_layout, dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO'
AS $$
DECLARE
    in_citus constant boolean := idgen_private.converts_in_citus(linked);
    new_id bigint := idgen_private.sample_id(shard, layout);
    horizon timestamptz;
BEGIN
    -- A real run takes a real id, since no later id can be less than that, whatever the clock does.
    IF NOT dry_run THEN
        EXECUTE 'SELECT ' || idgen_private.convert_default(shard, layout) INTO new_id;
    END IF;
    -- The other Citus nodes have clocks of their own, which may be somewhat behind.
    IF in_citus THEN
        new_id := @extschema@.id_floor(clock_timestamp() - interval '1 minute', layout);
    END IF;

    SELECT max(idgen_private.convert_horizon(rel, name, layout, new_id)) INTO horizon
    FROM unnest(linked) WHERE is_key;
    RETURN QUERY SELECT CASE WHEN in_citus
        THEN format('SELECT idgen_private.advance_citus_nodes(timestamptz %L)', horizon)
        ELSE format('SELECT %s(timestamptz %L, false)', '@extschema@.idgen_advance_to', horizon) END
    WHERE horizon IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_advance(idgen_private.linked_column[], integer,
        @extschema@.id_layout, boolean)
    IS 'the statement, if one is needed, that makes new ids exceed the old';
