-- The sequences behind the columns.

-- The link is as in pg_depend: "i" for an identity's sequence, and "a" for one that is just owned.
CREATE FUNCTION idgen_private.owned_sequences(tables regclass[])
    RETURNS TABLE (rel regclass, name name, seq regclass, link "char")
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT attrelid, attname, seqrelid, deptype
    FROM pg_depend JOIN pg_sequence ON seqrelid = objid
    JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE (classid, refclassid) = ('pg_class'::regclass, 'pg_class'::regclass)
        AND refobjid = ANY (tables)
$$;
COMMENT ON FUNCTION idgen_private.owned_sequences(regclass[])
    IS 'the sequences that these tables'' columns own';

-- The call of nextval() may be in the assignment, or one step away, behind a variable or a function.
-- The sequence is null if its name is computed. The application's search path is not known, so a
-- bare name is sought on the function's own, then in the table's schema, and then in public.
CREATE FUNCTION idgen_private.trigger_sequences(tbl regclass, col name)
    RETURNS TABLE (trigger oid, seq regclass)
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    -- A statement's target is before its := or =, or after its INTO.
    WITH statements AS MATERIALIZED (
        SELECT t.oid, tgargs, proconfig, statement, replace(lower(substring(statement FROM
            '(?i)(?:(?:^|\m(?:declare|begin|then|else|loop)\M)\s*(?=[\w."]+(?:\s*|[\w\s]+:|\s*:)=)'
            '(?!(?:declare|begin|if|else|loop)\M)|\minto\s+(?:strict\s+)?)([\w."]+)')), '"', '') AS target
        FROM idgen_private.convert_family(tbl) rel
        JOIN pg_trigger t ON tgrelid = rel JOIN pg_proc p ON p.oid = tgfoid,
            string_to_table(regexp_replace(prosrc, '--[^\n]*|/[*]([^*]|[*]+[^*/])*[*]+/', ' ', 'g'),
                ';') statement
        WHERE tgtype & 7 = 7 AND tgenabled <> 'D'  -- BEFORE INSERT, for each row
            AND (tgparentid = 0 OR rel = tbl)
    )
    SELECT DISTINCT s.oid, (SELECT c.oid
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE (relname, relkind) = (parts[cardinality(parts)], 'S')
            AND parts IN (ARRAY[relname], ARRAY[nspname, relname])
        ORDER BY concat(proconfig) !~ idgen_private.word_pattern(nspname),
            n.oid <> (SELECT relnamespace FROM pg_class WHERE oid = tbl), nspname <> 'public'
        LIMIT 1)
    FROM statements s,
        LATERAL (SELECT statement
            UNION SELECT statement FROM statements WHERE oid = s.oid AND target <> s.target
                AND s.statement ~* idgen_private.word_pattern(target) AND target !~ '^new[.]'
            UNION SELECT source FROM idgen_private.user_functions()
            WHERE source ~* 'nextval'
                AND statement ~* (idgen_private.word_pattern((function).proname) || '"?\s*[(]')
        ) sources (source),
        regexp_matches(source, '\mnextval\s*[(][\s(]*(?:''([^'']+)''|tg_argv\[(\d)\])?', 'gi') call,
        LATERAL (SELECT array_agg(coalesce(part[1], lower(part[2]))::name)
            FROM regexp_matches(coalesce(call[1],
                    split_part(encode(tgargs, 'escape'), '\000', call[2]::integer + 1)),
                '"([^"]+)"|([^". ]+)', 'g') part) named (parts)
    WHERE target = 'new.' || lower(col::text COLLATE "default")
$$;
COMMENT ON FUNCTION idgen_private.trigger_sequences(regclass, name)
    IS 'the triggers that fill a column from a sequence';

-- The link is also "n" for a sequence that the column's default names, and "t" for a trigger's.
-- Doctrine and Hibernate draw the numbers themselves, from a sequence that only its name ties to
-- the column: its link is "x".
CREATE FUNCTION idgen_private.convert_sequences(tbl regclass, col name)
    RETURNS TABLE (seq regclass, link "char")
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH linked AS (
        SELECT seq, link
        FROM idgen_private.owned_sequences(ARRAY(SELECT idgen_private.convert_family(tbl)))
        WHERE name = col
        UNION
        SELECT seqrelid, deptype
        FROM idgen_private.convert_family(tbl) rel
        JOIN pg_attribute ON (attrelid, attname) = (rel, col)
        JOIN pg_attrdef f ON (adrelid, adnum) = (rel, attnum)
        JOIN pg_depend ON (classid, objid, refclassid) = (f.tableoid, f.oid, 'pg_class'::regclass)
        JOIN pg_sequence ON seqrelid = refobjid
        UNION
        SELECT seq, 't' FROM idgen_private.trigger_sequences(tbl, col) WHERE seq IS NOT NULL
    )
    TABLE linked
    UNION ALL
    SELECT s.oid, 'x' FROM pg_class t JOIN pg_class s ON s.relnamespace = t.relnamespace
    WHERE t.oid = tbl AND s.relkind = 'S' AND NOT EXISTS (TABLE linked) AND s.relname IN
        ((t.relname || '_' || col || '_seq')::name, CASE col WHEN 'id' THEN t.relname
            || '_seq' END::name)
$$;
COMMENT ON FUNCTION idgen_private.convert_sequences(regclass, name)
    IS 'the sequences behind a column, in its table or in a child';

-- A sequence is shared if it serves more than these keys, or is not the caller's to alter. A view's
-- default does not count, nor one that only calls currval(). A sequence that was found by its name
-- alone is left out if anything else in the database uses it.
CREATE FUNCTION idgen_private.key_sequences(linked idgen_private.linked_column[])
    RETURNS TABLE (rel regclass, name name, seq regclass, link "char", is_shared boolean)
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH keys AS MATERIALIZED (
        SELECT member, attnum
        FROM unnest(linked), idgen_private.convert_family(rel) member
        JOIN pg_attribute ON attrelid = member WHERE is_key AND attname = name
    ), found AS (
        SELECT rel, name, seq, min(link::text COLLATE "C")::"char" AS link
        FROM unnest(linked), idgen_private.convert_sequences(rel, name)
        WHERE is_key GROUP BY rel, name, seq
    )
    SELECT found.*, is_shared
    FROM found JOIN pg_class s ON s.oid = seq,
    LATERAL (SELECT NOT pg_has_role(relowner, 'USAGE')
        OR relname = 'hibernate_sequence'  -- All of an application's entities draw from it.
        OR idgen_private.citus_holds_sequence(seq, rel)
        OR EXISTS (SELECT FROM pg_depend
            LEFT JOIN pg_attrdef f ON (f.tableoid, f.oid) = (classid, objid)
            WHERE (refclassid, refobjid) = (s.tableoid, seq) AND (classid = 'pg_type'::regclass
                OR (f.oid IS NOT NULL AND (adrelid, adnum) NOT IN (TABLE keys)
                    AND adrelid NOT IN (SELECT oid FROM pg_class WHERE relkind = 'v')
                    AND pg_get_expr(adbin, adrelid) ~ 'nextval|^(?!.*currval)')))
        OR EXISTS (SELECT FROM pg_depend WHERE (classid, objid) = (s.tableoid, seq)
            AND (deptype = 'e' OR (refobjsubid > 0
                AND (refobjid, refobjsubid) NOT IN (TABLE keys))))
    ) uses (is_shared)
    WHERE CASE WHEN link <> 'x' THEN true ELSE NOT is_shared AND NOT EXISTS (
        SELECT FROM idgen_private.user_functions()
        WHERE source ~* idgen_private.word_pattern(relname))
        END
    ORDER BY rel::text COLLATE "C", name, seq::text COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.key_sequences(idgen_private.linked_column[])
    IS 'the sequences behind the keys of a conversion';

-- A default such as nextval('s'::text), as dumps from before PostgreSQL 8.1 have it, looks its
-- sequence up at each call, on a search path that is not known here. Unless that is plainly the
-- key's own, a conversion would miss the sequence, or stop one that is still needed.
CREATE FUNCTION idgen_private.untied_defaults(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH sequences AS MATERIALIZED (
        SELECT rel, name, relname, nspname FROM idgen_private.key_sequences(linked)
        JOIN pg_class s ON s.oid = seq JOIN pg_namespace n ON n.oid = relnamespace
    ), keys AS MATERIALIZED (
        SELECT rel, name, idgen_private.convert_family(rel) AS member FROM unnest(linked)
        WHERE is_key
    )
    SELECT format('%s names its sequence only as text: on the application''s search_path, first '
            'run ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s',
        pg_describe_object(d.tableoid, d.oid, 0), adrelid::regclass, attname,
        replace(expression, call[1], format('nextval(''%s''::regclass)', call[2])))
    FROM (SELECT tableoid, *, pg_get_expr(adbin, adrelid) AS expression FROM pg_attrdef
        WHERE adbin::text LIKE '%:funcid 1079 %') d  -- the cast from text to regclass
    JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    LEFT JOIN keys k ON (member, k.name) = (adrelid, attname),
        regexp_matches(expression, '(nextval[(]{2}''([^'']+)''::[\w ]+[)]::regclass[)])', 'g') call,
        LATERAL (SELECT array_agg(coalesce(part[1], lower(part[2]))::name)
            FROM regexp_matches(call[2], '"([^"]+)"|([^". ]+)', 'g') part) named (parts),
        LATERAL (SELECT count(*) > 0, bool_or((s.rel, s.name) = (k.rel, k.name)) FROM sequences s
            WHERE parts IN (ARRAY[relname], ARRAY[nspname, relname])) found (is_taken, is_own)
    WHERE (k.rel IS NOT NULL OR is_taken) AND is_own IS NOT TRUE
$$;
COMMENT ON FUNCTION idgen_private.untied_defaults(idgen_private.linked_column[])
    IS 'the obstacles that come from defaults with no tie to their sequences';

-- Such a step overflows from any positive number, so nextval() fails while setval() works.
CREATE FUNCTION idgen_private.is_retired(seq regclass) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT seqincrement = 9223372036854775807 FROM pg_sequence WHERE seqrelid = seq
$$;
COMMENT ON FUNCTION idgen_private.is_retired(regclass)
    IS 'whether a conversion has stopped a sequence from giving numbers';

-- A dry run creates no sequences, so "taken" lists the names that it has chosen already.
CREATE FUNCTION idgen_private.unused_sequence_name(tbl regclass, col name, taken text[])
    RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    stem text := relname || '_' || col FROM pg_class WHERE oid = tbl;
    schema constant regnamespace := relnamespace FROM pg_class WHERE oid = tbl;
    attempt integer := 0;
    bare text;
    qualified text;
BEGIN
    LOOP
        bare := concat(stem, '_seq', nullif(attempt, 0));
        qualified := format('%s.%I', schema, bare);
        IF bare::name::text <> bare THEN
            stem := left(stem, -1);
        ELSIF qualified = ANY (taken) OR to_regclass(qualified) IS NOT NULL
            OR to_regtype(qualified) IS NOT NULL
        THEN
            attempt := attempt + 1;
        ELSE
            RETURN qualified;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.unused_sequence_name(regclass, name, text[])
    IS 'a free name for a column''s sequence, like the one that bigserial would choose';
