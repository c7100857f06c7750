-- What is found out before a conversion, and how the user is told.

-- A finding reads "PART of OBJECT PROBLEM", or just "PROBLEM". Its weight is one of:
--   obstacle     the conversion itself would fail
--   will break   it would succeed, and something else would then fail; this refuses unless forced
--   might break  this only warns
CREATE TYPE idgen_private.convert_finding AS (weight text, object text, part text, problem text,
    remedy text);
COMMENT ON TYPE idgen_private.convert_finding IS 'something that a conversion would run into';

CREATE FUNCTION idgen_private.finding(weight text, problem text, remedy text DEFAULT NULL)
    RETURNS idgen_private.convert_finding
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT weight, NULL, NULL, problem, remedy
$$;
COMMENT ON FUNCTION idgen_private.finding(text, text, text) IS 'a finding that is one sentence';

-- Each remedy is a heading. Findings that differ only in their object share a line.
CREATE FUNCTION idgen_private.list_findings(findings idgen_private.convert_finding[], wanted text)
    RETURNS text LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH lines AS (
        SELECT remedy, min(object COLLATE "C") AS first, concat_ws(' ',
            part || ' of ' || string_agg(DISTINCT object COLLATE "C", ', '), problem) AS line
        FROM unnest(findings) WHERE weight = wanted GROUP BY remedy, part, problem
    ), groups AS (
        SELECT remedy, concat(rtrim(remedy, '.') || E':\n  ', string_agg(line,
            E'\n' || CASE WHEN remedy IS NULL THEN '' ELSE '  ' END
            ORDER BY first, line COLLATE "C")) AS text
        FROM lines GROUP BY remedy
    )
    SELECT string_agg(text, E'\n' ORDER BY remedy COLLATE "C" NULLS FIRST) FROM groups
$$;
COMMENT ON FUNCTION idgen_private.list_findings(idgen_private.convert_finding[], text)
    IS 'the findings of one weight, for people';

CREATE FUNCTION idgen_private.convert_report(linked idgen_private.linked_column[],
        findings idgen_private.convert_finding[], force boolean)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    obstacles constant text := idgen_private.list_findings(findings, 'obstacle');
    certain text := idgen_private.list_findings(findings, 'will break');
    possible constant text := idgen_private.list_findings(findings, 'might break');
BEGIN
    IF possible IS NOT NULL THEN
        RAISE WARNING 'the conversion might break these' USING DETAIL = possible;
    END IF;
    IF force AND certain IS NOT NULL THEN
        RAISE WARNING 'the conversion will break these' USING DETAIL = certain;
        certain := NULL;
    END IF;
    IF coalesce(obstacles, certain) IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = (SELECT concat('cannot convert ', min(label COLLATE "C"),
                ' and ' || nullif(count(*) - 1, 0) || ' more') FROM unnest(linked) WHERE is_key),
            DETAIL = concat_ws(E'\n', obstacles, certain),
            HINT = CASE WHEN obstacles IS NULL
                THEN 'These will break. Mend them first, or override with --force, '
                    'or with force => true in idgen_convert_columns().'
                ELSE 'Remove these obstacles, and convert again.' END;
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_report(idgen_private.linked_column[],
        idgen_private.convert_finding[], boolean)
    IS 'warn of what might break, and refuse for obstacles and for what will';

CREATE FUNCTION idgen_private.convert_refuse(linked idgen_private.linked_column[], obstacles text[])
    RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.convert_report(linked,
        ARRAY(SELECT idgen_private.finding('obstacle', unnest(obstacles))), false)
$$;
COMMENT ON FUNCTION idgen_private.convert_refuse(idgen_private.linked_column[], text[])
    IS 'raise an error that names these obstacles, if there are any';
