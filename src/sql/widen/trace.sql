-- Following the ids from their columns to each place that gets them.

CREATE FUNCTION idgen_private.linked_places(linked idgen_private.linked_column[])
    RETURNS idgen_private.id_place[] LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT array_agg(('column', rel, name, type)::idgen_private.id_place) FROM unnest(linked)
$$;
COMMENT ON FUNCTION idgen_private.linked_places(idgen_private.linked_column[])
    IS 'a conversion''s columns as places';

-- The result has a flow from one of these columns to each place that is
--   copied    given its ids
--   compared  compared with them, or copied to them, and may hold only the old ones
-- Ids also come in from outside. An argument or an input that is compared with the column, or is
-- copied to it, has to take every id. So it counts as given them, as does all that it feeds.
CREATE FUNCTION idgen_private.follow_flows(columns idgen_private.id_place[],
        flows idgen_private.id_flow[])
    RETURNS SETOF idgen_private.id_flow LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE ways AS MATERIALIZED (
        SELECT * FROM unnest(flows) WHERE how <> 'unread'
    ), ours AS MATERIALIZED (
        SELECT columns[n] AS place FROM generate_subscripts(columns, 1) n
    ), shown (origin, place) AS (
        SELECT place, place FROM ours
        UNION
        SELECT origin, target FROM shown JOIN ways ON source = place
        WHERE how = 'copied' AND class IN ('pg_rewrite'::regclass, 'pg_constraint'::regclass)
    ), met (origin, place, class, object) AS (
        SELECT origin, source, class, object FROM shown JOIN ways ON target = place
        WHERE source NOT IN (SELECT place FROM shown)
        UNION
        SELECT origin, source, ways.class, ways.object FROM met JOIN ways ON target = place
        WHERE how = 'copied' AND (place).kind <> 'column'
    ), given (origin, place, class, object) AS (
        SELECT place, place, NULL::regclass, NULL::oid FROM ours
        UNION
        SELECT * FROM met WHERE (place).kind IN ('argument', 'input')
        UNION
        SELECT origin, target, ways.class, ways.object FROM given JOIN ways ON source = place
        WHERE how = 'copied' AND target NOT IN (TABLE ours)
    )
    SELECT origin, place, 'copied', class, object FROM given
    UNION ALL
    SELECT origin, place, 'compared', class, object FROM met
$$;
COMMENT ON FUNCTION idgen_private.follow_flows(idgen_private.id_place[], idgen_private.id_flow[])
    IS 'the places that get or meet the values of these columns';

-- Reads what names the tables, then what names the places that this has led to, and so on. The
-- result is that of follow_flows(), with the flows that mark what was unread.
--
-- A trigger function that asks for its table's name may have a branch for each table. Unless all
-- its tables have the ids, it stays unread, so that it is not blamed for another table's branch.
CREATE FUNCTION idgen_private.trace_ids(linked idgen_private.linked_column[])
    RETURNS idgen_private.id_flow[] LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    columns constant idgen_private.id_place[] := idgen_private.linked_places(linked);
    flows idgen_private.id_flow[] := '{}';
    reached oid[] := ARRAY(SELECT DISTINCT rel FROM unnest(linked));
    followed oid[] := '{}';
    read oid[] := '{}';
    stored oid[];
    read_stored oid[] := '{}';
    unit record;
    traced idgen_private.id_flow[];
BEGIN
    WHILE reached <> '{}' LOOP
        FOR unit IN
            WITH names AS (
                SELECT lower(relname) AS name FROM pg_class WHERE oid = ANY (reached)
                UNION SELECT lower(proname) FROM pg_proc WHERE oid = ANY (reached)
            ), functions AS MATERIALIZED (
                SELECT function, (function).oid = ANY (reached) OR EXISTS (
                        SELECT FROM regexp_matches(lower(concat(source, ' ',
                            pg_get_function_arguments((function).oid))), '"([^"]+)"|(\w+)',
                                'g') word
                        WHERE coalesce(word[1], word[2]) IN (TABLE names))
                    OR (source ~* '\mexecute\M' AND reached && ARRAY(
                        SELECT rel FROM idgen_private.guessed_arguments(function))) AS is_named,
                    source ~* '\m(if|elsif|case|when)\M[^;]*\mtg_(table_name|relname|relid|argv)\M'
                        AS has_branches
                FROM idgen_private.user_functions() WHERE (function).prokind IN ('f', 'p')
            )
            SELECT function, coalesce(t.oid, (function).oid) AS tag, coalesce(tgrelid, 0) AS rel,
                array_remove(ARRAY[tgoldtable, tgnewtable], NULL) AS transitions,
                row_number() OVER (PARTITION BY (function).oid ORDER BY t.oid) = 1 AS is_first,
                has_branches AND EXISTS (SELECT FROM pg_trigger WHERE tgfoid = (function).oid
                    AND tgrelid NOT IN (SELECT rel FROM unnest(linked))) AS is_unclear
            FROM functions LEFT JOIN (SELECT DISTINCT ON (tgfoid, tgrelid, tgoldtable, tgnewtable) *
                FROM pg_trigger WHERE tgenabled <> 'D'
                ORDER BY tgfoid, tgrelid, tgoldtable, tgnewtable, oid) t ON tgfoid = (function).oid
            WHERE (is_named OR tgrelid = ANY (reached)) AND coalesce(tgparentid, 0) = 0
                AND (t.oid IS NOT NULL OR (function).prorettype <> 'trigger'::regtype)
                AND coalesce(t.oid, (function).oid) <> ALL (read)
        LOOP
            read := read || unit.tag;
            flows := flows || ARRAY(
                SELECT (CASE WHEN unit.is_unclear THEN target ELSE source END, target,
                    CASE WHEN unit.is_unclear THEN 'unread' ELSE how END, 'pg_proc',
                    (unit.function).oid)::idgen_private.id_flow
                FROM idgen_private.function_flows(unit.function, unit.rel, unit.transitions,
                    unit.is_first));
        END LOOP;

        stored := ARRAY(SELECT objid FROM pg_depend WHERE refobjid = ANY (reached)
            AND refclassid IN ('pg_class'::regclass, 'pg_proc'::regclass)
                AND classid <> 'pg_proc'::regclass
            EXCEPT SELECT unnest(read_stored));
        read_stored := read_stored || stored;
        flows := flows || ARRAY(SELECT idgen_private.stored_flows(stored));
        followed := followed || reached;
        traced := ARRAY(SELECT idgen_private.follow_flows(columns, flows));
        reached := ARRAY(SELECT (target).object FROM unnest(traced)
            WHERE how = 'copied' OR (target).kind <> 'column'
            UNION SELECT (target).object FROM unnest(flows) WHERE (target).kind = 'argument'
                AND source IN (SELECT target FROM unnest(flows) WHERE how = 'unread')
            EXCEPT SELECT unnest(followed));
    END LOOP;
    RETURN traced || ARRAY(SELECT DISTINCT f FROM unnest(flows) f WHERE how = 'unread');
END
$$;
COMMENT ON FUNCTION idgen_private.trace_ids(idgen_private.linked_column[])
    IS 'the places that get or meet the ids of a conversion';
