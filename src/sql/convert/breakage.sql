-- What the generator's ids will or might break, on top of what any bigint would.

CREATE FUNCTION idgen_private.adoption_findings(linked idgen_private.linked_column[], shard integer,
        layout @extschema@.id_layout)
    RETURNS SETOF idgen_private.convert_finding
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC'
AS $$
    SELECT idgen_private.convert_breakage(linked,
        greatest(idgen_private.sample_id(shard, layout), 2147483648))
    UNION ALL
    SELECT idgen_private.finding('will break', idgen_private.broken_inserts(linked))
    UNION ALL
    SELECT idgen_private.finding('might break', message, hint)
    FROM idgen_private.sequence_hazards(linked)
    UNION ALL
    SELECT idgen_private.finding('might break',
        format('the new ids %s, which a JavaScript number rounds',
            CASE WHEN idgen_private.sample_id(shard, layout) > unsafe THEN 'exceed 2^53'
            ELSE to_char(@extschema@.id_time(least(unsafe, last), layout),
                '"will exceed 2^53 on" YYYY-MM-DD') END),
        'Send the ids as strings, or keep them small with the layout js53 or --keep-sequence')
    FROM CAST(2 ^ 53 AS bigint) unsafe, @extschema@.id_floor(timestamptz 'infinity', layout) last
    WHERE last >= unsafe
$$;
COMMENT ON FUNCTION idgen_private.adoption_findings(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'what will or might break once the keys are on the generator';
