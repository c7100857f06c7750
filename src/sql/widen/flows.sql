-- The ways by which values pass through a function, a view, a policy or the like. Nothing is run to
-- find them, so all branches are seen, and empty tables do as well as full ones.

-- "how" is as in tree_flows(), or "unread" for each place of a function that was not wholly
-- understood. The flow is in the object that "class" and "object" name.
CREATE TYPE idgen_private.id_flow AS (source idgen_private.id_place, target idgen_private.id_place,
    how text, class regclass, object oid);
COMMENT ON TYPE idgen_private.id_flow IS 'a way from one place to another';

-- The application's own path is not known. The last two guess at it, where the default falls short.
CREATE FUNCTION idgen_private.function_path(function oid, rel oid) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat_ws(', ', nullif(coalesce(
            (SELECT substr(s, 13) FROM unnest(proconfig) s WHERE s ^@ 'search_path='),
            set_config('search_path', NULL, true)), ''),
        pronamespace::regnamespace,
        (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = rel))
    FROM pg_proc WHERE oid = function
$$;
COMMENT ON FUNCTION idgen_private.function_path(oid, oid)
    IS 'the search path on which a function finds what it names';

-- A query is parsed as the body of a temporary function, with the variables for arguments. It gets
-- no semicolon, so that nothing in it can end that definition and be run.
--
-- The parser leaves no trace of a cast to the type that a value has already, so casts to integer
-- types are made to go through text.
CREATE FUNCTION idgen_private.parse_query(query text, names text[],
        places idgen_private.id_place[], path text, OUT tree text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = error
AS $$
DECLARE
    whole constant text :=
        '((?:pg_catalog[.])?(?:integer|int[248]?|smallint|bigint))\M((?: ?\[\])?)';
    definition text;
BEGIN
    query := regexp_replace(query, ':: ?' || whole, '::text\2::\1\2', 'gi');
    query := regexp_replace(query, '\mas ' || whole || ' ?[)]', 'AS text\2)::\1\2', 'gi');
    SELECT format('CREATE FUNCTION pg_temp.idgen_query(%s) RETURNS void BEGIN ATOMIC %s; END',
        string_agg(CASE typtype WHEN 'p' THEN 'text' ELSE format('%I %s', names[n], t.oid::regtype)
            END, ', ' ORDER BY n), translate(query, ';', ' '))
    INTO definition
    FROM generate_subscripts(names, 1) n JOIN pg_type t ON t.oid = (places[n]).type;

    PERFORM set_config('search_path', path || ', pg_temp', true);
    EXECUTE definition;
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    tree := prosqlbody FROM pg_proc
        WHERE (proname, pronamespace) = ('idgen_query', pg_my_temp_schema());
    RAISE transaction_rollback;
EXCEPTION WHEN lock_not_available THEN
    RAISE;
WHEN OTHERS THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idgen_private.parse_query(text, text[], idgen_private.id_place[], text)
    IS 'the tree of a query that may use these variables, or null if it does not parse';

CREATE FUNCTION idgen_private.find_type(name text, path text) RETURNS regtype
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM set_config('search_path', path || ', pg_temp', true);
    RETURN pg_catalog.to_regtype(name);
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.find_type(text, text) IS 'a type on this search path, or null';

-- The name is a variable's, as in "n" or "NEW.id", or else a column's, as in "users.id".
CREATE FUNCTION idgen_private.named_place(name text, names text[], places idgen_private.id_place[],
        path text)
    RETURNS idgen_private.id_place LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts text[];
BEGIN
    IF name ~ '^[$]\d+$' THEN
        RETURN places[substr(name, 2)::integer];
    END IF;
    parts := parse_ident(name);
    IF cardinality(parts) = 1 THEN
        RETURN places[array_position(names, parts[1])];
    END IF;
    RETURN field FROM unnest(idgen_private.field_places(coalesce(
            (places[array_position(names, parts[1])]).type,
            idgen_private.find_type(substring(name FROM '^(.*)[.]'), path)))) field
        WHERE field.name = parts[cardinality(parts)];
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.named_place(text, text[], idgen_private.id_place[], text)
    IS 'the place that a name in a function stands for';

-- A trigger's function is read for each table on its own: "rel", with these transition tables.
-- After its first table, only the statements that use the row's numbers have anything to add.
CREATE FUNCTION idgen_private.function_flows(function pg_proc, rel oid, transitions name[],
        is_first boolean)
    RETURNS TABLE (source idgen_private.id_place, target idgen_private.id_place, how text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    language constant name := lanname FROM pg_language WHERE oid = function.prolang;
    path constant text := idgen_private.function_path(function.oid, rel);
    places idgen_private.id_place[] := coalesce(idgen_private.argument_places(function.oid,
        CASE language WHEN 'sql' THEN '{i, b, v}' ELSE '{i, b, v, o, t}'::"char"[] END), '{}');
    names text[] := ARRAY(SELECT name FROM unnest(places));
    records jsonb := '{}';  -- the query that has filled each variable of type record
    is_read boolean := language IN ('sql', 'plpgsql') AND length(function.prosrc) < 200000;
    step record;
    filled record;
    place idgen_private.id_place;
    results idgen_private.id_place[];
    query text;
    tree jsonb;
BEGIN
    IF function.prosqlbody IS NOT NULL THEN
        RETURN QUERY SELECT * FROM idgen_private.tree_flows(
            idgen_private.tree_json(function.prosqlbody, function.oid, 0), places,
            idgen_private.result_places(function.oid));
        RETURN;
    END IF;

    FOR step IN
        SELECT name AS targets, type AS declared, NULL AS query, NULL AS value
        FROM (VALUES ('found', 'boolean'), ('sqlstate', 'text'), ('sqlerrm', 'text'),
            ('new', nullif(rel, 0)::regclass::text), ('old', nullif(rel, 0)::regclass::text),
            ('tg_op', 'text'), ('tg_name', 'name'), ('tg_when', 'text'), ('tg_level', 'text'),
            ('tg_relid', 'oid'), ('tg_relname', 'name'), ('tg_table_name', 'name'),
            ('tg_table_schema', 'name'), ('tg_nargs', 'integer'), ('tg_argv', 'text[]')
        ) v (name, type)
        WHERE strpos(lower(function.prosrc), name) > 0 AND type IS NOT NULL AND name <> ALL (names)
        UNION ALL
        SELECT * FROM idgen_private.plpgsql_statements(function.prosrc)
        WHERE is_read AND language = 'plpgsql'
        UNION ALL
        SELECT built.* FROM idgen_private.guessed_arguments(function) guess,
            idgen_private.plpgsql_statements(function.prosrc, known) built
        WHERE is_read AND language = 'plpgsql' AND built.query IS NOT NULL
        UNION ALL
        SELECT CASE WHEN n = max(n) OVER () THEN 'return' END, NULL, btrim(q), NULL
        FROM string_to_table(idgen_private.plain_source(function.prosrc), ';')
            WITH ORDINALITY s (q, n)
        WHERE is_read AND language = 'sql' AND btrim(q) <> ''
    LOOP
        -- A variable of "users.id%TYPE" will change with that column, so the column stands for it.
        IF step.declared IS NOT NULL THEN
            place := CASE WHEN step.declared ~* '^alias for |% ?type$'
                THEN idgen_private.named_place(regexp_replace(step.declared,
                    '^alias for | ?% ?type$', '', 'i'), names, places, path)
                ELSE ('variable', function.oid, step.targets, idgen_private.find_type(
                    regexp_replace(step.declared, ' ?% ?rowtype$', '', 'i'), path)
                )::idgen_private.id_place END;
            CONTINUE WHEN place.type IS NULL OR place.type = ANY ('{record, refcursor}'::regtype[]);
            query := CASE WHEN step.targets ^@ '"' THEN btrim(step.targets, '"')
                ELSE lower(step.targets) END;
            places[coalesce(array_position(names, query), cardinality(names) + 1)] := place;
            names[coalesce(array_position(names, query), cardinality(names) + 1)] := query;
            CONTINUE;
        END IF;

        results := CASE step.targets WHEN 'return' THEN idgen_private.result_places(function.oid)
            ELSE ARRAY(SELECT unnest(coalesce(
                    array_remove(idgen_private.field_places(p.type), NULL), ARRAY[p]))
                FROM string_to_table(step.targets, ',') t,
                    idgen_private.named_place(btrim(t), names, places, path) p) END;
        query := coalesce(step.query, format(CASE WHEN cardinality(results) > 1
                OR (step.targets ~ '^\w+$' AND (results[1]).kind IS NULL)
            THEN 'SELECT (%s).*' ELSE 'SELECT %s' END, step.value));
        IF query ~* '^call ' THEN
            -- The body of a function cannot hold a CALL, so its arguments are selected instead.
            results := idgen_private.argument_places(min(oid), '{i, b, v, o}') FROM pg_proc
                WHERE prokind = 'p' AND lower(proname) = lower(substring(query FROM '(\w+)"? ?[(]'))
                HAVING count(*) = 1;
            query := 'SELECT ' || substring(query FROM '[(](.*)[)]');
            is_read := is_read AND results IS NOT NULL;
        END IF;

        FOR filled IN SELECT * FROM jsonb_each_text(records) LOOP
            query := CASE WHEN lower(query) = format('select %s.*', filled.key) THEN filled.value
                ELSE regexp_replace(query, '(?<![\w.])' || filled.key || '[.](\w+|"[^"]*")',
                    format('(SELECT \& FROM (%s) %s)', replace(filled.value, '\', '\\'),
                        filled.key),
                    'gi') END;
        END LOOP;
        IF step.targets ~ '^\w+$' AND (results[1]).kind IS NULL AND length(query) < 20000 THEN
            records := records || jsonb_build_object(lower(step.targets), query);
        END IF;
        -- A statement that names a column which this table lacks is meant for another.
        CONTINUE WHEN rel <> 0 AND transitions = '{}' AND (
            SELECT bool_or(field[1] IS NOT NULL AND atttypid IS NULL) OR NOT (is_first OR coalesce(
                bool_or(field[1] IS NULL OR attlen IN (2, 4) OR atttypid = 'bigint'::regtype),
                    false))
            FROM regexp_matches(lower(concat(step.targets, ' ', query)),
                '\m(?:new|old)\M(?:[.](\w+))?', 'g') field
            LEFT JOIN pg_attribute ON (attrelid, attname) = (rel, field[1]::name));
        IF NOT EXISTS (SELECT FROM pg_class WHERE relname = function.proname) THEN
            query := regexp_replace(query,
                '(?<![\w.])' || idgen_private.word_pattern(function.proname) || '[.]',
                'idgen_query.', 'gi');
        END IF;
        IF transitions <> '{}' THEN
            query := concat('WITH ', CASE WHEN query ~* '^with recursive ' THEN 'RECURSIVE ' END,
                (SELECT string_agg(format('%I AS (TABLE %s)', t, rel::regclass), ', ')
                    FROM unnest(transitions) t),
                ' ', regexp_replace(query, '^with( recursive)? ', ', ', 'i'));
        END IF;

        tree := idgen_private.tree_json(idgen_private.parse_query(query, names, places, path),
            function.oid, 0);
        is_read := is_read AND tree IS NOT NULL;
        RETURN QUERY SELECT * FROM idgen_private.tree_flows(tree, places, results);
        CONTINUE WHEN query !~* '[-%/&#~@[]|<<|>>|\m(sum|mod)\M|array' AND NOT EXISTS (
            SELECT FROM jsonb_path_query(tree, 'strict $.**.opno', silent => true) operator,
                idgen_private.narrow_operands((operator->>0)::oid));
        RETURN QUERY SELECT * FROM idgen_private.type_clashes(tree, places,
            CASE WHEN step.targets = 'return' AND step.query IS NOT NULL AND language = 'plpgsql'
                THEN results ELSE '{}' END);
    END LOOP;

    -- A value is lost from sight once its row has become JSON.
    is_read := is_read AND NOT (function.prosrc ~* '(jsonb?|hstore)\s*[(]\s*(new|old)\M(?![.]\w)'
        AND function.prosrc ~* '\m(integer|int[24]?|smallint)\M|populate_record');
    RETURN QUERY SELECT p, p, 'unread'
    FROM unnest(places || idgen_private.result_places(function.oid)) p
    WHERE NOT is_read AND p.object = function.oid;
END
$$;
COMMENT ON FUNCTION idgen_private.function_flows(pg_proc, oid, name[], boolean)
    IS 'the flows in a function''s body';

-- The server has these as trees already. A foreign key is a flow too, and so is the way from a
-- view's column back to its table's, if the view can be written.
CREATE FUNCTION idgen_private.stored_flows(objects oid[])
    RETURNS SETOF idgen_private.id_flow LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH trees (class, object, rel, tree, results) AS (
        SELECT tableoid, oid, ev_class, ev_action::text,
            CASE rulename WHEN '_RETURN' THEN idgen_private.column_places(ev_class) END
        FROM pg_rewrite WHERE oid = ANY (objects)
        UNION ALL
        SELECT tableoid, oid, adrelid, adbin::text,
            ARRAY[(idgen_private.column_places(adrelid))[adnum]]
        FROM pg_attrdef WHERE oid = ANY (objects) AND adbin::text !~ '^.CONST |:funcid 1574 '
        UNION ALL
        SELECT tableoid, oid, polrelid, unnest(ARRAY[polqual::text, polwithcheck::text]), NULL
        FROM pg_policy WHERE oid = ANY (objects)
        UNION ALL
        SELECT tableoid, oid, conrelid, conbin::text, NULL FROM pg_constraint
        WHERE oid = ANY (objects) AND conislocal
        UNION ALL
        SELECT tableoid, oid, tgrelid, tgqual::text, NULL FROM pg_trigger
        WHERE oid = ANY (objects) AND tgparentid = 0
        UNION ALL
        SELECT 'pg_class'::regclass, indexrelid, indrelid,
            unnest(ARRAY[indexprs::text, indpred::text]),
            NULL
        FROM pg_index WHERE indexrelid = ANY (objects)
        UNION ALL
        SELECT 'pg_class'::regclass, partrelid, partrelid, partexprs::text, NULL
        FROM pg_partitioned_table WHERE partrelid = ANY (objects)
    )
    SELECT way.*, how, class, object
    FROM (SELECT * FROM trees WHERE tree ~ 'FUNCEXPR|COERCE|QUERY' OR results IS NOT NULL
            OR tree ~ ':opfuncid (155|156|945|1892|1898|1904) '  -- the integers' % and &
            OR class = 'pg_policy'::regclass OFFSET 0) telling,
        idgen_private.tree_flows(idgen_private.tree_json(tree, object, rel), '{}',
        coalesce(results, '{}')) f,
    LATERAL (SELECT source, target UNION ALL SELECT target, source FROM pg_attribute
        WHERE (attrelid, attname) = (rel, (target).name) AND class = 'pg_rewrite'::regclass
            AND target = ANY (results) AND pg_column_is_updatable(rel, attnum, false)) way
    UNION ALL
    SELECT (idgen_private.column_places(confrelid))[confkey[n]],
        (idgen_private.column_places(conrelid))[conkey[n]], 'copied', tableoid, oid
    FROM pg_constraint, generate_subscripts(confkey, 1) n
    WHERE oid = ANY (objects) AND conparentid = 0
$$;
COMMENT ON FUNCTION idgen_private.stored_flows(oid[])
    IS 'the flows in these views, rules, defaults, policies, constraints, indexes and partition keys';
