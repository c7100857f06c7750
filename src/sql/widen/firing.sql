-- A trigger that builds statements or strings, or puts the id in JSON, cannot be judged by reading
-- it. So it is fired on a sample row, once with a large id and once with a small one.
--
-- It fires on temporary tables that are named like the real ones, and so hide them. Its function is
-- copied too, and made to name those where it gives a schema. The transaction is read-only
-- meanwhile, which stops nextval(), and any write that still finds a real or foreign table.
--
-- Neither that nor a rollback stops such functions as dblink_exec(). So no statement runs that has
-- not been read: those in the source beforehand, and one that is built when EXECUTE is given it.

-- Reads a function or a command, and all that it seems to call. There is no row if any of that
-- calls a function that cannot be read and may have effects, locks a table, copies, or has a loop
-- that might not end on a row that is its own parent. Nor is there if it names a view or a foreign
-- table, which may call anything, or has nested comments, which plain_source() would misread.
--
-- "builders" are the functions that have an EXECUTE.
CREATE FUNCTION idgen_private.harmless_source(function oid, command text)
    RETURNS TABLE (source text, builders oid[])
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH RECURSIVE called (oid, name, volatility, source) AS (
        SELECT 0::oid, ''::name, 'i'::"char", command COLLATE "C"
        UNION
        SELECT p.oid, proname, provolatile,
            CASE WHEN lanname IN ('sql', 'plpgsql') AND p.oid >= 16384
            THEN coalesce(pg_get_function_sqlbody(p.oid), prosrc) END COLLATE "C"
        FROM called, LATERAL (
            SELECT * FROM pg_proc WHERE called.oid = 0 AND oid = function
            UNION ALL
            SELECT * FROM pg_proc WHERE proname = ANY (ARRAY(
                SELECT coalesce(call[1], lower(call[2]))::name FROM regexp_matches(
                    idgen_private.plain_source(source), '(?:"([^"]+)"|([\w$]+)) ?[(]', 'g') call))
        ) p JOIN pg_language l ON l.oid = prolang
    )
    SELECT lower(string_agg(source, ' ')), array_agg(oid) FILTER (WHERE code ~* '\mexecute\M')
    FROM called, idgen_private.plain_source(source) code
    HAVING bool_and(CASE WHEN source IS NULL THEN volatility = 'i' OR (oid < 16384
            AND (volatility = 's' OR name ~
                '^(nextval|currval|lastval|clock_timestamp|random|gen_random_uuid|pg_notify)$'))
        ELSE code !~* '\m(while|recursive)\M'
            AND code !~* '(^|;|>>|\m(begin|then|else|loop)) ?(loop|lock|copy|do)\M'
            AND source !~ '/[*]((?![*]/).)*/[*]' AND NOT EXISTS (
                SELECT FROM pg_class c WHERE c.oid >= 16384 AND relkind IN ('v', 'f')
                    AND relname = ANY (ARRAY(SELECT coalesce(word[1], lower(word[2]))::name
                        FROM regexp_matches(code, '"([^"]+)"|([\w$]+)', 'g') word))) END)
$$;
COMMENT ON FUNCTION idgen_private.harmless_source(oid, text)
    IS 'the source of a function and its callees, unless running it could leave a trace';

CREATE FUNCTION idgen_private.vetted(command text) RETURNS text
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idgen_private.plain_source(command)
            ~* '^[( ]*(select|insert|update|delete|merge|with)\M[^;]*;?$'
        AND EXISTS (SELECT FROM idgen_private.harmless_source(0, command) WHERE builders IS NULL)
    THEN
        RETURN command;
    END IF;
    RAISE transaction_rollback;
END
$$;
COMMENT ON FUNCTION idgen_private.vetted(text)
    IS 'a command if it is one harmless query, or else an error that ends the trial';

-- If a command's end is mistaken, the result does not compile. Lines keep their numbers.
CREATE FUNCTION idgen_private.vetting_source(source text) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    mask text := lower(idgen_private.plain_source(source, true) COLLATE "C");
    start integer;
BEGIN
    LOOP
        start := length(substring(mask FROM '^.*\mexecute\M')) + 1;
        EXIT WHEN start IS NULL;
        source := overlay(source PLACING ') ' FROM start + length(
            (regexp_split_to_array(substr(mask, start), ';|\m(into|using|loop)\M'))[1]) FOR 0);
        source := overlay(source PLACING ' idgen_private.vetted(' FROM start FOR 0);
        mask := left(mask, start - 2);
    END LOOP;
    RETURN source;
END
$$;
COMMENT ON FUNCTION idgen_private.vetting_source(text)
    IS 'a PL/pgSQL body in which each EXECUTE has its command vetted';

-- Returns a row for each of INSERT, UPDATE and DELETE that fails in a function. "place" names that
-- function and its line. The "builders" that it calls are replaced until the rollback, which no
-- other session sees. If they are not the caller's to replace, nothing is fired.
CREATE FUNCTION idgen_private.fire_trigger(linked idgen_private.linked_column[], trigger pg_trigger,
        tables regclass[], builders oid[], id bigint)
    RETURNS TABLE (event text, message text, context text, place text) LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET client_min_messages = error SET lock_timeout = '100ms'
    SET check_function_bodies = off
AS $$
DECLARE
    stand_in constant text := format('pg_temp.%I', relname) FROM pg_class
        WHERE oid = trigger.tgrelid;
    path constant text := idgen_private.function_path(trigger.tgfoid, trigger.tgrelid);
    function constant pg_proc := p FROM pg_proc p WHERE oid = trigger.tgfoid;
    changes text;
    statement text;
BEGIN
    linked := ARRAY(SELECT l FROM unnest(linked) l WHERE rel = ANY (tables));
    FOR statement IN
        SELECT format('CREATE TEMP TABLE %I AS SELECT %s '
            'FROM (SELECT) one LEFT JOIN (TABLE %s LIMIT 1) sample ON true', relname,
            string_agg(CASE WHEN rel IS NULL THEN quote_ident(attname)
                ELSE format('%s::%s AS %I', id,
                CASE id WHEN 1 THEN type ELSE 'bigint' END, attname) END, ', ' ORDER BY attnum),
            attrelid::regclass)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        LEFT JOIN unnest(linked) ON (rel, num) = (attrelid, attnum)
        WHERE c.oid = ANY (tables) GROUP BY relname, attrelid
        UNION ALL
        -- An index, a check or a generated column may take the id out of JSON again.
        SELECT format('ALTER TABLE pg_temp.%I ADD CHECK (num_nulls(%s) >= 0) NOT VALID', relname,
            coalesce('CASE WHEN ' || condition || ' THEN num_nulls(' || list || ') END', list))
        FROM (SELECT indrelid, pg_get_expr(indexprs, indrelid), pg_get_expr(indpred, indrelid)
                FROM pg_index WHERE indrelid = ANY (tables)
            UNION SELECT conrelid, pg_get_expr(conbin, conrelid), NULL FROM pg_constraint
                WHERE conrelid = ANY (tables)
            UNION SELECT adrelid, pg_get_expr(adbin, adrelid), NULL FROM pg_attrdef
                JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
                WHERE adrelid = ANY (tables) AND attgenerated <> '') e (rel, list, condition)
        JOIN pg_class c ON c.oid = rel WHERE list ~ '>.*[)]::(integer|smallint)\M'
            AND concat(list, ' ', condition) !~ '[.]("[^"]*"|\w+)[(]'  -- no function of the user's
        UNION ALL
        SELECT replace(pg_get_functiondef(oid), prosrc, idgen_private.vetting_source(prosrc))
        FROM pg_proc WHERE oid = ANY (builders) AND oid <> function.oid
    LOOP
        EXECUTE statement;
    END LOOP;
    EXECUTE format('CREATE FUNCTION pg_temp.%I() RETURNS trigger LANGUAGE plpgsql AS %L',
        function.proname, regexp_replace(idgen_private.vetting_source(function.prosrc), (
            SELECT string_agg(format('%s(?=[.]([%%'']|"?%s))',
                idgen_private.word_pattern(relnamespace::regnamespace::text),
                idgen_private.word_pattern(relname)), '|')
            FROM pg_class WHERE oid = ANY (tables)), 'pg_temp', 'gi'));
    statement := regexp_replace(pg_get_triggerdef(trigger.oid),
        '(?<=^CREATE) CONSTRAINT|( FROM \S+)?( NOT)? DEFERRABLE INITIALLY \w+', '', 'g');
    statement := replace(statement, format(' FUNCTION %s.', function.pronamespace::regnamespace),
        ' FUNCTION pg_temp.');
    EXECUTE replace(statement, format(' ON %s ', trigger.tgrelid::regclass),
        format(' ON %s ', stand_in));
    changes := string_agg(format('%I = %1$I%s', attname,
            CASE WHEN rel IS NOT NULL THEN ' + 1' END), ', ')
        FROM pg_attribute LEFT JOIN unnest(linked) ON (rel, num) = (attrelid, attnum)
        WHERE attrelid = trigger.tgrelid AND attnum > 0 AND NOT attisdropped;
    PERFORM set_config('transaction_read_only', 'on', true);

    FOR event, statement IN
        SELECT verb, format(command, stand_in, changes)
        FROM (VALUES (4, 'INSERT', 'INSERT INTO %s TABLE %1$s'), (8, 'DELETE', 'DELETE FROM %s'),
            (16, 'UPDATE', 'UPDATE %s SET %s')) events (bit, verb, command)
        WHERE trigger.tgtype & bit <> 0
    LOOP
        BEGIN
            PERFORM set_config('search_path', path, true);
            EXECUTE statement;
            RAISE transaction_rollback;
        EXCEPTION WHEN transaction_rollback OR read_only_sql_transaction OR lock_not_available THEN
            NULL;
        WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS message = MESSAGE_TEXT, context = PG_EXCEPTION_CONTEXT;
            place := substring(context
                FROM '(?n)^(?:PL/pgSQL|SQL) function (?:pg_temp_\d+[.])?(.*)');
            CONTINUE WHEN place ~ '^(idgen_private[.])?fire_trigger';
            RETURN NEXT;
        END;
    END LOOP;
    RAISE transaction_rollback;
EXCEPTION WHEN OTHERS THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idgen_private.fire_trigger(idgen_private.linked_column[], pg_trigger,
        regclass[], oid[], bigint)
    IS 'the errors of a trigger that is fired on stand-ins, in which the columns hold this id';

-- The stand-ins are for the tables that a trigger names, or could name by adding to its table's
-- name. A trigger of another role's making is not run with the caller's privileges.
--
-- An error does not count if the small id has it too. Nor does it if it may come from a real table
-- that is yet to be widened, or from a function in "known".
CREATE FUNCTION idgen_private.failing_triggers(linked idgen_private.linked_column[], id bigint,
        known oid[])
    RETURNS TABLE (trigger name, rel regclass, function oid, event text, message text, place text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH sources AS MATERIALIZED (
        SELECT (function).oid AS tgfoid, (function).proowner, source, builders
        FROM (SELECT function FROM idgen_private.user_functions() WHERE (function).oid IN (
                SELECT tgfoid FROM pg_trigger JOIN unnest(linked) ON rel = tgrelid) OFFSET 0) used,
            idgen_private.harmless_source((function).oid, '')
    ), triggers AS MATERIALIZED (
        SELECT t, relname AS own, relnamespace AS schema, whole AS source, builders,
            ARRAY(SELECT DISTINCT regexp_split_to_table(whole, '\W+')) AS words
        FROM sources JOIN pg_trigger t USING (tgfoid) JOIN pg_class c ON c.oid = tgrelid,
            concat(source, ' ', lower(replace(encode(tgargs, 'escape'), '\000', ' '))) whole
        WHERE (source ~ '\mexecute\M|json|hstore|\mtg_(table_name|relname|relid|argv)\M'
                OR source ~ '[|][|]|\m(concat|format)')
            AND tgrelid IN (SELECT rel FROM unnest(linked)) AND tgenabled <> 'D' AND tgparentid = 0
            AND (pg_has_role(proowner, relowner, 'USAGE')
                OR pg_get_userbyid(proowner) = current_user)
    ), relations AS MATERIALIZED (
        SELECT oid, relname, lower(relname) AS word, relnamespace FROM pg_class
        WHERE oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence <> 't'
            AND relnamespace::regnamespace::text !~ '^idgen_' AND has_table_privilege(oid, 'SELECT')
    ), fired AS MATERIALIZED (
        SELECT t, source, builders, tables FROM triggers, LATERAL (
            SELECT array_agg(oid) FROM (
                SELECT DISTINCT ON (relname) oid FROM relations
                WHERE CASE WHEN strpos(relname, own) = 0 THEN word = ANY (words)
                    ELSE word = ANY (words) OR strpos(source, replace(word, lower(own), '')) > 0 END
                ORDER BY relname, oid <> (t).tgrelid, relnamespace <> schema) named
        ) used (tables)
        WHERE cardinality(tables) <= 50
    ), failures AS MATERIALIZED (
        SELECT fired.*, large.*
        FROM fired, idgen_private.fire_trigger(linked, t, tables, builders, id) large
    )
    SELECT DISTINCT ON ((t).oid) (t).tgname, (t).tgrelid, (t).tgfoid, event, message, place
    FROM failures
    WHERE CASE WHEN EXISTS (SELECT FROM pg_proc WHERE oid = ANY (known)
            AND proname = substring(place FROM '([^."(]+)"?(?:[(]| statement| during)'))
        OR EXISTS (SELECT FROM unnest(linked) JOIN relations r ON r.oid = rel
            WHERE CASE WHEN narrow AND strpos(lower(context) || source, word) > 0 THEN
                context ~* (CASE WHEN rel = ANY (tables) THEN '(?<!pg_temp_?\d*"?)[.]"?'
                    ELSE '\m(into|update)\s+(\S+[.])?"?' END || idgen_private.word_pattern(word))
                OR source ~ ('[.]"?' || idgen_private.word_pattern(word) || '\S*%(row)?type') END)
        THEN false ELSE (event, message, place) NOT IN (SELECT event, message, place
            FROM idgen_private.fire_trigger(linked, t, tables, builders, 1)) END
    ORDER BY (t).oid, event <> 'INSERT', event
$$;
COMMENT ON FUNCTION idgen_private.failing_triggers(idgen_private.linked_column[], bigint, oid[])
    IS 'the triggers that fail on a sample row with this id, and not with a small one';
