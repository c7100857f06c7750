-- Cutting a function's body into the queries that it runs. The server keeps most bodies as text,
-- and parses a statement only when a call reaches it. What is cut wrongly here will not parse, and
-- then counts as unread.

-- Drops the comments, and spells each string in hexadecimal, so that all words and punctuation that
-- are left are code. A mask has blanks for these and for quoted names, and all else in its place.
CREATE FUNCTION idgen_private.plain_source(source text, as_mask boolean DEFAULT false) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    plain text := '';
    opener text;
    closer text;
    inside text;
BEGIN
    LOOP
        opener := substring(source FROM '--|/\*|\m[eE]''|''|"|(?<!\w)[$](?:[[:alpha:]_]\w*)?[$]');
        EXIT WHEN opener IS NULL;
        plain := plain || split_part(source, opener, 1);
        source := substr(source, strpos(source, opener) + length(opener));
        closer := CASE opener WHEN '--' THEN E'\n' WHEN '/*' THEN '*/' ELSE ltrim(opener, 'eE') END;
        inside := CASE lower(opener) WHEN '''' THEN substring(source FROM '^(?:[^'']|'''')*')
            WHEN 'e''' THEN substring(source FROM '^(?:[^''\\]|''''|\\.)*')
            ELSE split_part(source, closer, 1) END;
        source := substr(source, length(inside || closer) + 1);
        IF closer = '''' AND NOT as_mask THEN
            inside := replace(inside, '''''', '''');
        END IF;
        plain := plain || CASE WHEN as_mask THEN repeat(' ', length(opener || inside || closer))
            WHEN opener IN ('--', '/*') THEN ' '
            WHEN opener = '"' THEN opener || inside || closer
            ELSE ' E''' || regexp_replace(encode(convert_to(inside, getdatabaseencoding()), 'hex'),
                '..', '\\x\&', 'g') || '''' END;
    END LOOP;
    RETURN CASE WHEN as_mask THEN plain || source
        ELSE btrim(replace(regexp_replace(plain || source, '\s+', ' ', 'g'), ''' E''', '')) END;
END
$$;
COMMENT ON FUNCTION idgen_private.plain_source(text, boolean)
    IS 'source text on one line, without comments or readable strings';

-- The second part is null if the pattern is not there.
CREATE FUNCTION idgen_private.cut_source(source text, pattern text) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    outside constant text := string_agg(
            CASE depth WHEN 0 THEN piece ELSE repeat('#', length(piece)) END, '' ORDER BY n)
        FROM (SELECT match[1] AS piece, n, sum((match[1] IN ('(', '['))::integer
                - (match[1] IN (')', ']'))::integer) OVER (ORDER BY n) AS depth
            FROM regexp_matches(source, '[][()]|[^][()]+', 'g')
                WITH ORDINALITY m (match, n)) pieces;
    before constant integer := length((regexp_split_to_array(outside, pattern, 'i'))[1]);
BEGIN
    RETURN ARRAY[btrim(left(source, before)),
        btrim(substr(source,
            before + 1 + length(substring(outside FROM '(?i)(' || pattern || ')'))))];
END
$$;
COMMENT ON FUNCTION idgen_private.cut_source(text, text)
    IS 'what is before and after the first match that is outside parentheses';

-- EXECUTE of a constant is as good as the statement itself, which comes last. Any other stays
-- unread, for which the bare word stands. Its constant pieces are still tried, since what is put
-- between them is often just a condition.
CREATE FUNCTION idgen_private.executed_queries(command text) RETURNS text[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts text[] := idgen_private.cut_source(command, '\musing\M');
    pieces text[] := ARRAY['', parts[1]];
    others text[] := '{}';
    query text := '';
    n integer := 0;
BEGIN
    WHILE pieces[2] IS NOT NULL LOOP
        pieces := idgen_private.cut_source(pieces[2], '[|][|]');
        IF pieces[1] ~ '^E''[^'']*''$' THEN
            query := query || translate(pieces[1], 'E''\x', '');
        ELSE
            others := ARRAY['SELECT ' || concat_ws(', ', parts[1], parts[2]), 'EXECUTE'];
        END IF;
    END LOOP;
    query := idgen_private.plain_source(convert_from(decode(query, 'hex'), getdatabaseencoding()));
    query := replace(query, '$', E'\n');  -- The values may have parameters of their own.
    WHILE parts[2] IS NOT NULL LOOP
        n := n + 1;
        parts := idgen_private.cut_source(parts[2], ',');
        query := regexp_replace(query, E'\n' || n || '\M',
            '(' || replace(parts[1], '\', '\\') || ')', 'g');
    END LOOP;
    RETURN array_remove(others || query, '');
END
$$;
COMMENT ON FUNCTION idgen_private.executed_queries(text) IS 'the queries of an EXECUTE';

-- "known" has the values of variables. Nothing is run but the joining and quoting of strings.
CREATE FUNCTION idgen_private.constant_text(expression text, known jsonb, OUT result text)
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    variable record;
BEGIN
    FOR variable IN SELECT * FROM jsonb_each_text(jsonb_strip_nulls(known)) LOOP
        expression := regexp_replace(expression, idgen_private.word_pattern(variable.key),
            replace(idgen_private.plain_source(quote_literal(variable.value)), '\', '\\'), 'gi');
    END LOOP;
    IF expression ~* '^(E''(\\x\w\w)*''|(format|concat|quote_ident|lower) ?[(]|[|][|]|[(), ])+$'
    THEN
        EXECUTE format('SELECT (%s)::text', expression) INTO result;
    END IF;
EXCEPTION WHEN OTHERS THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idgen_private.constant_text(text, jsonb)
    IS 'the string that an expression builds, or null if that depends on anything else';

-- A function that has the string '_tags' and builds statements may be meant for post_tags, and so
-- be called with 'post'. A wrong guess gives a statement that does not parse.
CREATE FUNCTION idgen_private.guessed_arguments(function pg_proc)
    RETURNS TABLE (rel oid, known jsonb) LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT c.oid, jsonb_build_object(name, stem)
    FROM unnest(idgen_private.argument_places(function.oid, '{i, b}')), pg_class c,
        regexp_matches(function.prosrc, '(?:''|%[Is])(_\w+)|(\w+_)(?:''|%[Is])', 'g') affix,
        substring(relname FROM concat('^', affix[2], '(.+)', affix[1], '$')) stem
    WHERE function.prosrc ~* '\mexecute\M' AND type = ANY ('{text, varchar, name}'::regtype[])
        AND relkind IN ('r', 'p') AND c.oid >= 16384 AND NOT relispartition AND stem IS NOT NULL
    ORDER BY 1, 2 LIMIT 100
$$;
COMMENT ON FUNCTION idgen_private.guessed_arguments(pg_proc)
    IS 'values of an argument, from which a function could build the name of a table';

-- A row either declares "targets" with a type, or has a query or a value, which goes to the targets
-- if there are any. The target "return" is the function's result. A cursor is taken for a record
-- that its query fills. Which branch a statement is in does not matter.
--
-- If the values of some variables are "known", the only queries are those that are built from them.
CREATE FUNCTION idgen_private.plpgsql_statements(source text, known jsonb DEFAULT NULL)
    RETURNS TABLE (targets text, declared text, query text, value text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name constant text := '(?:[\w$.]|"[^"]*")+';
    pending text[] := string_to_array(idgen_private.plain_source(source), ';');
    is_declaring boolean := false;
    statement text;
    word text;
    rest text;
    parts text[];
BEGIN
    FOREACH statement IN ARRAY pending LOOP
    WHILE statement <> '' LOOP
        statement := btrim(regexp_replace(statement, '^( ?<< ?\w+ ?>>| ?#\w+ \w+)+', ''));
        word := substring(statement FROM '^' || name);
        rest := btrim(substr(statement, length(word) + 1));
        SELECT NULL, NULL, NULL, NULL, '{}' INTO targets, declared, query, value, parts;

        -- What follows THEN, LOOP and the like is left in parts[2], for the next round.
        IF lower(word) IN ('declare', 'begin', 'else', 'loop', 'exception') THEN
            is_declaring := lower(word) = 'declare';
            parts[2] := rest;
        ELSIF is_declaring AND rest ~* '^(no )?(scroll )?cursor\M' THEN
            targets := word;
            query := (idgen_private.cut_source(rest, '\m(for|is)\M'))[2];
        ELSIF is_declaring THEN
            parts := idgen_private.cut_source(rest, ':?=|\mdefault\M');
            RETURN QUERY SELECT word, regexp_replace(parts[1],
                '^constant | not null$| collate \S+', '', 'gi'), NULL, NULL;
            SELECT word, parts[2], '{}' INTO targets, value, parts;
        ELSIF rest ~ '^(\[.*\] ?)?:?=' THEN
            targets := word;
            value := (idgen_private.cut_source(rest, ':?='))[2];
        ELSIF lower(word) IN ('if', 'elsif', 'elseif', 'when', 'while') THEN
            parts := idgen_private.cut_source(rest, '\m(then|loop)\M');
            value := CASE WHEN parts[1] !~* '^(\w+|sqlstate \S+)( or (\w+|sqlstate \S+))*$'
                THEN parts[1] END;
        ELSIF lower(word) = 'case' THEN
            parts := idgen_private.cut_source(rest, '\mwhen\M');
            value := nullif(parts[1], '');
            parts[2] := 'WHEN ' || parts[2];
        ELSIF lower(word) IN ('for', 'foreach') THEN
            parts := idgen_private.cut_source(rest, '( slice \d+)? in( array| reverse)?\M');
            targets := parts[1];
            parts := idgen_private.cut_source(parts[2], '\mloop\M');
            IF lower(word) = 'foreach' THEN
                value := parts[1];
            ELSIF strpos(parts[1], '..') > 0 THEN
                RETURN QUERY SELECT targets, 'integer', NULL, NULL;
                value := format('greatest(%s)',
                    regexp_replace(parts[1], '[.][.]|\mby\M', ',', 'gi'));
            ELSE
                query := regexp_replace(parts[1], '^(?!select\M|values\M)(\w+) ?([(].*)?$',
                    'SELECT \1.*', 'i');
            END IF;
        ELSIF lower(word) = 'return' THEN
            targets := 'return';
            query := substring(rest FROM '(?i)^query\M ?(.*)');
            value := CASE WHEN query IS NULL AND rest !~* '^(next ?)?(null|new|old)?$'
                THEN regexp_replace(rest, '^next\M', '', 'i') END;
        ELSIF lower(word) = 'open' THEN
            targets := substring(rest FROM '^' || name);
            query := (idgen_private.cut_source(rest, '\mfor\M'))[2];
        ELSIF lower(word) = 'fetch' THEN
            targets := substring(rest FROM '(?i) into (.*)');
            query := 'SELECT ' || substring(rest FROM '(?i)(\S+) into ') || '.*';
        ELSIF lower(word) = 'perform' THEN
            query := 'SELECT ' || rest;
        ELSIF lower(word) IN ('select', 'insert', 'update', 'delete', 'merge', 'with', 'execute',
            'call')
        THEN
            parts := idgen_private.cut_source(statement, '(?<!insert |merge )\minto( strict)? ');
            targets := substring(parts[2] FROM format('^%s(?: ?, ?%1$s)*', name));
            query := concat_ws(' ', parts[1], substr(parts[2], length(targets) + 1));
            parts := '{}';
        END IF;

        IF known IS NOT NULL THEN
            known := known || jsonb_build_object(lower(coalesce(targets, '?')),
                idgen_private.constant_text(value, known));
            query := 'EXECUTE ' || idgen_private.plain_source(quote_literal(
                    idgen_private.constant_text(command[1], known)))
                || coalesce(' USING ' || command[2], '')
            FROM idgen_private.cut_source(substring(query FROM '(?i)^execute\M(.*)'), '\musing\M')
                command;
        END IF;
        IF query ~* '^execute\M' THEN
            RETURN QUERY SELECT CASE WHEN n = count(*) OVER () THEN targets END, NULL, q, NULL
            FROM unnest(idgen_private.executed_queries(substr(query, 8))) WITH ORDINALITY e (q, n);
        ELSIF coalesce(query, value) IS NOT NULL THEN
            RETURN NEXT;
        END IF;
        statement := parts[2];
    END LOOP;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.plpgsql_statements(text, jsonb)
    IS 'the declarations, queries and expressions of a PL/pgSQL body';
