-- What a conversion does differently for a table that Citus manages. These are PL/pgSQL,
-- which looks up Citus's objects only in the statements that it reaches.

CREATE FUNCTION idgen_private.converts_in_citus(linked idgen_private.linked_column[])
    RETURNS boolean LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (SELECT FROM unnest(linked) JOIN idgen_private.citus_tables() USING (rel)
        WHERE is_key)
$$;

-- The changes that Citus would refuse, and the nodes on which the new default would fail.
CREATE FUNCTION idgen_private.convert_citus_obstacles(linked idgen_private.linked_column[],
        layout @extschema@.id_layout)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- The id just before a tick has every bit of its shard set.
    max_shard constant integer :=
        @extschema@.id_shard(@extschema@.id_floor(clock_timestamp(), layout) - 1, layout);
BEGIN
    RETURN QUERY
    SELECT format('%s %s', label, problem)
    FROM unnest(linked) JOIN idgen_private.citus_tables() USING (rel)
    LEFT JOIN LATERAL idgen_private.convert_sequences(rel, name) ON true
    CROSS JOIN LATERAL (SELECT CASE
        WHEN name = key THEN 'is a distribution column, which Citus cannot alter'
        WHEN link = 'i' THEN 'is an identity column, which Citus cannot alter'
        WHEN narrow AND seq IS NOT NULL THEN 'has a sequence, so Citus cannot widen it'
        WHEN @extschema@.idgen_node_shard() IS DISTINCT FROM 0
            THEN 'can be altered only on the Citus coordinator' END) found (problem)
    WHERE (narrow OR is_key) AND problem IS NOT NULL;

    IF idgen_private.converts_in_citus(linked) THEN
        RETURN QUERY
        SELECT format('Citus node %s:%s %s', nodename, nodeport, CASE WHEN hasmetadata
            THEN format('has group id %s, for which layout "%s" has no room', groupid, layout)
            ELSE 'has no metadata, and so no shard number' END)
        FROM pg_catalog.pg_dist_node
        WHERE noderole = 'primary' AND isactive AND (NOT hasmetadata OR groupid > max_shard);
    END IF;
END
$$;

CREATE FUNCTION idgen_private.advance_citus_nodes(target timestamptz) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO'
AS $$
DECLARE
    failures text;
BEGIN
    PERFORM @extschema@.idgen_advance_to(target, false);
    SELECT string_agg(format('%s:%s: %s', nodename, nodeport, result), E'\n') INTO failures
    FROM run_command_on_workers(
        format('SELECT %s(timestamptz %L, false)', '@extschema@.idgen_advance_to', target))
    WHERE NOT success;
    IF failures IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('could not advance the horizon of every Citus worker to %s', target),
            DETAIL = failures,
            HINT = 'Check the Citus workers and their clocks, and try again.';
    END IF;
END
$$;

COMMENT ON FUNCTION idgen_private.converts_in_citus(idgen_private.linked_column[])
    IS 'whether Citus manages the table of a key';
COMMENT ON FUNCTION idgen_private.convert_citus_obstacles(idgen_private.linked_column[],
        @extschema@.id_layout)
    IS 'why Citus would refuse a conversion';
COMMENT ON FUNCTION idgen_private.advance_citus_nodes(timestamptz)
    IS 'advance the horizon on every Citus node';
