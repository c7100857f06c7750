-- Where a statement takes values from, and where it puts them. This is read from the tree that the
-- server's parser has made of it, in which each name and each call is resolved already.
--
-- A node is known by its path from the root, as for the operator #>.

-- Turns {VAR :varno 1} into {"node": "VAR", "varno": "1"}, and lists into arrays. All is first
-- written as if it were a string, and the quotes around the objects and arrays are then removed.
--
-- The tree is put inside a query on "rel", to which the columns of a policy or default refer.
CREATE FUNCTION idgen_private.tree_json(tree text, owner oid, rel oid) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    json text := replace(regexp_replace(regexp_replace(tree, '\\.|"', '', 'g'),
        ' :constvalue \d+ \[ ', ' :constvalue (', 'g'), ' ]', ')');
    swap text[];
BEGIN
    json := '"' || string_agg(CASE n WHEN 1 THEN field
            ELSE overlay(field PLACING '":"' FROM strpos(field, ' ') FOR 1) END, '","') || '"'
        FROM string_to_table(json, ' :') WITH ORDINALITY fields (field, n);
    FOREACH swap SLICE 1 IN ARRAY ARRAY[[' ', '","'], ['"<>"', 'null'],
        -- PostgreSQL 14 has shorter names for these.
        ['{CASE"', '{CASEEXPR"'], ['{WHEN"', '{CASEWHEN"'], ['{COALESCE"', '{COALESCEEXPR"'],
        ['{MINMAX"', '{MINMAXEXPR"'], ['{ROW"', '{ROWEXPR"'],
        ['{', E'\t{"node":"'], ['}', E'"}\t'], ['(', E'\t["'], [')', E'"]\t'],
        [E'"\t', ''], [E'\t"', '']]
    LOOP
        json := replace(json, swap[1], swap[2]);
    END LOOP;
    RETURN jsonb_build_object('node', 'QUERY', 'owner', owner, 'tag', hashtextextended(tree, 0),
        'rtable', jsonb_build_array(jsonb_build_object('relid', rel),
            jsonb_build_object('relid', rel)),
        'body', json::jsonb);
EXCEPTION WHEN data_exception OR statement_too_complex THEN
    RETURN NULL;  -- as for an alias that begins with a colon
END
$$;
COMMENT ON FUNCTION idgen_private.tree_json(text, oid, oid) IS 'a pg_node_tree as JSON';

CREATE FUNCTION idgen_private.tree_nodes(tree jsonb) RETURNS TABLE (path text[], node jsonb)
    LANGUAGE plpgsql IMMUTABLE ROWS 30 SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY WITH RECURSIVE nodes (path, node) AS (
        SELECT '{body}'::text[], tree->'body'
        UNION ALL
        SELECT path || key, value FROM nodes, LATERAL (
            SELECT * FROM jsonb_each(CASE jsonb_typeof(node) WHEN 'object' THEN node END)
            UNION ALL SELECT (i - 1)::text, value FROM jsonb_array_elements(
                CASE jsonb_typeof(node) WHEN 'array' THEN node END)
                    WITH ORDINALITY e (value, i)) parts
        WHERE jsonb_typeof(value) IN ('object', 'array')
            AND key NOT IN ('eref', 'alias', 'joinaliasvars', 'exclRelTlist', 'rteperminfos')
            AND coalesce(value->>'node', '') NOT IN ('VAR', 'CONST', 'PARAM')
    )
    TABLE nodes;
END
$$;
COMMENT ON FUNCTION idgen_private.tree_nodes(jsonb) IS 'the inner nodes and lists of a tree';

CREATE FUNCTION idgen_private.enclosing_query(tree jsonb, path text[], levels_up integer)
    RETURNS text[] LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    FOR n IN REVERSE cardinality(path)..0 LOOP
        IF tree #>> (path[:n] || '{node}') = 'QUERY' THEN
            IF levels_up = 0 THEN
                RETURN path[:n];
            END IF;
            levels_up := levels_up - 1;
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.enclosing_query(jsonb, text[], integer)
    IS 'the path of a query that a node is in';

-- There is one for each branch of a UNION. Paths are given as text, to be kept in arrays.
CREATE FUNCTION idgen_private.query_outputs(tree jsonb, query text[], n integer) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF tree #>> (query || '{setOperations, node}') IS NOT NULL THEN
        RETURN ARRAY(SELECT unnest(idgen_private.query_outputs(tree,
                query || ARRAY['rtable', (i - 1)::text, 'subquery'], n))
            FROM generate_series(1, jsonb_array_length(tree #> (query || '{rtable}'))) i);
    END IF;
    RETURN ARRAY[(query || ARRAY[CASE tree #>> (query || '{resultRelation}')
        WHEN '0' THEN 'targetList' ELSE 'returningList' END, (n - 1)::text])::text];
END
$$;
COMMENT ON FUNCTION idgen_private.query_outputs(jsonb, text[], integer)
    IS 'the paths of the expressions for a query''s column';

CREATE FUNCTION idgen_private.node_type(node jsonb) RETURNS oid LANGUAGE sql IMMUTABLE
    SET search_path = pg_catalog, pg_temp
    RETURN coalesce(node->>'vartype', node->>'paramtype', node->>'funcresulttype',
        node->>'opresulttype', node->>'resulttype', node->>'coalescetype', node->>'casetype')::oid;
COMMENT ON FUNCTION idgen_private.node_type(jsonb) IS 'the type of an expression, if it is plain';

CREATE FUNCTION idgen_private.cast_place(tree jsonb, path text[]) RETURNS idgen_private.id_place
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    node jsonb := tree #> path;
    type constant regtype := idgen_private.node_type(node);
BEGIN
    IF coalesce(node->>'funcformat', node->>'coerceformat', node->>'coercionformat', '') <> '1'
        OR NOT (idgen_private.is_narrow(type)
            OR type = ANY ('{bigint, bigint[], real, float8}'::regtype[]))
    THEN
        RETURN NULL;
    END IF;
    WHILE node ? 'arg' AND NOT node ? 'fieldnum' OR node->>'funcformat' IN ('1', '2') LOOP
        node := coalesce(node->'arg', node #> '{args, 0}');
    END LOOP;
    RETURN (CASE WHEN idgen_private.node_type(node)
            = ANY ('{text, varchar, jsonb, text[]}'::regtype[])
        THEN 'input' ELSE 'cast' END, (tree->>'owner')::oid, concat(tree->>'tag', path), type);
END
$$;
COMMENT ON FUNCTION idgen_private.cast_place(jsonb, text[])
    IS 'a node as a place, if it is an explicit cast to an integer or a float';

-- Follows an expression back through all that hands a value on with its size: subqueries, joins,
-- CASE, arrays, max() and so on. A remainder or a count has no origin, unless its function's name
-- matches the pattern "also".
CREATE FUNCTION idgen_private.origins(tree jsonb, paths text[], parameters idgen_private.id_place[],
        also text DEFAULT NULL)
    RETURNS idgen_private.id_place[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    places idgen_private.id_place[] := '{}';
    done integer := 0;
    path text[];
    node jsonb;
    n integer;
    callee oid;
    further text;
    next text[];
BEGIN
    WHILE done < cardinality(paths) LOOP
        done := done + 1;
        path := paths[done];
        node := tree #> path;
        next := '{}';
        callee := coalesce(node->>'funcid', node->>'aggfnoid', node->>'winfnoid',
            CASE node->>'node' WHEN 'OPEXPR' THEN node->>'opfuncid' END);

        IF jsonb_typeof(node) = 'array' THEN
            next := ARRAY(SELECT (path || (i - 1)::text)::text
                FROM generate_series(1, jsonb_array_length(node)) i);
        ELSIF node->>'node' = 'PARAM' THEN
            CONTINUE WHEN node->>'paramkind' <> '0';
            places := places || parameters[(node->>'paramid')::integer];
        ELSIF node->>'node' = 'FIELDSELECT' THEN
            n := node->>'fieldnum';
            places := places || (coalesce(
                idgen_private.field_places(idgen_private.node_type(node->'arg')),
                idgen_private.result_places((node #>> '{arg, funcid}')::oid)))[n];
            next := ARRAY[(path || ARRAY['arg', 'args', (n - 1)::text])::text];
            CONTINUE WHEN node #>> '{arg, node}' <> 'ROWEXPR';
        ELSIF node->>'node' = 'VAR' THEN
            n := node->>'varattno';
            CONTINUE WHEN n < 1;
            path := idgen_private.enclosing_query(tree, path, (node->>'varlevelsup')::integer)
                || ARRAY['rtable', ((node->>'varno')::integer - 1)::text];
            node := tree #> path;
            IF node ? 'subquery' THEN
                next := idgen_private.query_outputs(tree, path || '{subquery}', n);
            ELSIF node ? 'ctename' THEN
                path := idgen_private.enclosing_query(tree, path, (node->>'ctelevelsup')::integer)
                    || '{cteList}';
                next := idgen_private.query_outputs(tree,
                        path || ARRAY[(i - 1)::text, 'ctequery'], n)
                    FROM jsonb_array_elements(tree #> path) WITH ORDINALITY ctes (cte, i)
                    WHERE cte->'ctename' = node->'ctename';
            ELSIF node ? 'values_lists' THEN
                next := ARRAY(
                    SELECT (path || ARRAY['values_lists', (i - 1)::text, (n - 1)::text])::text
                    FROM generate_series(1, jsonb_array_length(node->'values_lists')) i);
            ELSIF (node #>> '{functions, 0, funccolcount}')::integer > 1 THEN
                places := places || (idgen_private.result_places(
                    (node #>> '{functions, 0, funcexpr, funcid}')::oid))[n];
            ELSIF node ? 'relid' THEN
                places := places || (idgen_private.column_places((node->>'relid')::oid))[n];
            ELSE
                next := ARRAY(SELECT (path || list || (n - 1)::text)::text
                    FROM unnest('{functions, joinaliasvars, groupexprs}'::text[]) list
                    WHERE node ? list);
            END IF;
        ELSIF node->>'subLinkType' IN ('4', '6') THEN  -- (SELECT ...) and ARRAY(SELECT ...)
            next := idgen_private.query_outputs(tree, path || '{subselect}', 1);
        ELSIF (idgen_private.cast_place(tree, path)).kind IS NOT NULL THEN
            places := places || idgen_private.cast_place(tree, path);
        ELSIF callee IN ('lastval'::regproc, 'currval'::regproc, 'nextval'::regproc) THEN
            places := places || ('input', (tree->>'owner')::oid, concat(tree->>'tag', path),
                'bigint')::idgen_private.id_place;
        ELSIF callee IS NOT NULL THEN
            IF node->>'funcformat' IN ('1', '2') OR EXISTS (SELECT FROM pg_proc WHERE oid = callee
                AND (prorettype::regtype::text ^@ 'any'
                    OR proname ~ '^(min|max|abs|generate_series|int\d+(pl|mul|um))$'
                    OR (callee < 16384 AND proname ~ ('^(' || also || ')$'))))
            THEN
                next := ARRAY[(path || '{args}')::text];
            ELSIF callee >= 16384 AND cardinality(idgen_private.result_places(callee)) = 1 THEN
                places := places || idgen_private.result_places(callee);
            END IF;
        ELSE
            next := ARRAY(SELECT (path || field)::text FROM unnest(CASE node->>'node'
                WHEN 'CASEEXPR' THEN '{args, defresult}' WHEN 'CASEWHEN' THEN '{result}'
                WHEN 'COALESCEEXPR' THEN '{args}' WHEN 'MINMAXEXPR' THEN '{args}'
                WHEN 'NULLIFEXPR' THEN '{args}' WHEN 'NULLTEST' THEN '{}'
                ELSE '{expr, arg, elements, funcexpr, refexpr, refassgnexpr}'::text[] END) field
                WHERE node ? field);
        END IF;

        -- A recursive query leads back to itself.
        FOREACH further IN ARRAY coalesce(next, '{}') LOOP
            IF further <> ALL (paths) THEN
                paths := paths || further;
            END IF;
        END LOOP;
    END LOOP;
    RETURN array_remove(places, NULL);
END
$$;
COMMENT ON FUNCTION idgen_private.origins(jsonb, text[], idgen_private.id_place[], text)
    IS 'the places that these expressions take their values from';

-- If a function has a namesake that takes a bigint there, the call will go to that one.
CREATE FUNCTION idgen_private.callee_place(callee oid, n integer, caller oid)
    RETURNS idgen_private.id_place LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    type regtype := proargtypes[n - 1] FROM pg_proc WHERE oid = callee;
BEGIN
    IF idgen_private.is_narrow(type) THEN
        SELECT other.oid, other.proargtypes[n - 1] INTO callee, type
        FROM pg_proc p JOIN pg_proc other USING (proname, pronargs)
        WHERE p.oid = callee AND other.pronamespace IN (p.pronamespace, 'pg_catalog'::regnamespace)
        ORDER BY array_position(
            '{bigint, bigint[], double precision, numeric, anyelement, anyarray}',
            other.proargtypes[n - 1]::regtype), other.oid <> callee LIMIT 1;
    END IF;
    IF callee >= 16384 AND NOT EXISTS (SELECT FROM pg_depend
        WHERE (classid, objid, deptype) = ('pg_proc'::regclass, callee, 'e'))
    THEN
        RETURN (idgen_private.argument_places(callee, '{i, b, v}'))[n];
    ELSIF idgen_private.is_narrow(type) THEN
        RETURN ('call'::text, caller, callee::regprocedure::text, type);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_private.callee_place(oid, integer, oid)
    IS 'where a call will put an argument that is a bigint';

-- "how" is "copied" or "compared". The tree's last query, or its expression, fills the "results".
CREATE FUNCTION idgen_private.tree_flows(tree jsonb, parameters idgen_private.id_place[],
        results idgen_private.id_place[])
    RETURNS TABLE (source idgen_private.id_place, target idgen_private.id_place, how text)
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off
    SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    last text[] := '{body}';
BEGIN
    WHILE jsonb_typeof(tree #> last) = 'array' LOOP
        last := last || (jsonb_array_length(tree #> last) - 1)::text;
    END LOOP;

    RETURN QUERY WITH nodes AS MATERIALIZED (
        SELECT * FROM idgen_private.tree_nodes(tree)
    ), sinks (paths, place) AS MATERIALIZED (
        SELECT ARRAY[path::text], (idgen_private.column_places((tree #>> (query || ARRAY['rtable',
            (written - 1)::text, 'relid']))::oid))[(node->>'resno')::integer]
        FROM (SELECT * FROM nodes WHERE node->>'resjunk' = 'false'
                AND path[cardinality(path) - 1]
                    IN ('targetList', 'onConflictSet') OFFSET 0) entries,
            idgen_private.enclosing_query(tree, path, 0) query,
            CAST(tree #>> (query || '{resultRelation}') AS integer) written
        WHERE written > 0
        UNION ALL
        SELECT ARRAY[(path || CASE WHEN node ? 'arg' THEN 'arg' ELSE 'args' END)::text],
            idgen_private.cast_place(tree, path)
        FROM nodes WHERE node ?| '{funcformat, coerceformat, coercionformat}'
        UNION ALL
        SELECT ARRAY[(path || ARRAY['args', (i - 1)::text])::text], CASE WHEN node ? 'row_typeid'
            THEN (idgen_private.field_places((node->>'row_typeid')::oid))[i]
            ELSE idgen_private.callee_place(coalesce(node->>'funcid', node->>'aggfnoid')::oid,
                coalesce((argument->>'argnumber')::integer + 1, i::integer),
                    (tree->>'owner')::oid) END
        FROM nodes, jsonb_array_elements(nullif(node->'args', 'null'))
            WITH ORDINALITY a (argument, i)
        WHERE (node->>'funcformat' = '0' OR node ?| '{aggfnoid, row_typeid}')
            AND argument->>'node' <> 'CONST'
        UNION ALL
        SELECT ARRAY[(path || ARRAY['args', side::text])::text], idgen_private.limit_place(
            (tree->>'owner')::oid, proname, node #> ARRAY['args', (1 - side)::text])
        FROM nodes JOIN pg_proc p ON p.oid = coalesce(node->>'funcid', node->>'opfuncid')::oid,
            generate_series(0, 1) side
        WHERE p.oid < 16384 AND CASE WHEN proname ~ '^int\d+mul$'
            THEN node #>> ARRAY['args', (1 - side)::text, 'constisnull'] = 'false'
            -- A negative width only cuts an end off. One from length() is taken to be enough.
            WHEN proname IN ('left', 'right') AND node #>> '{args, 1, constvalue, 3}' <> '0'
            THEN false
            WHEN proname = 'bit' THEN side = 0 AND pronargs = 2
            -- A column that gets the bare id is a place of its own.
            WHEN proname IN ('varchar', 'bpchar') THEN side = 0 AND pronargs = 3
                AND (node->>'funcformat' = '1'
                    OR idgen_private.origins(tree, ARRAY[path::text], parameters) = '{}')
            WHEN side = 0 AND proname IN ('lpad', 'rpad', 'left', 'right', 'to_char')
            THEN NOT EXISTS (
                SELECT FROM jsonb_path_query(node, 'strict $.args[1].**.funcid', silent => true) f
                WHERE (f->>0)::oid::regproc::text LIKE '%length') END
        UNION ALL
        SELECT ARRAY[(path || '{args, 0}')::text],
            idgen_private.remainder_place((tree->>'owner')::oid, proname, node #> '{args, 1}')
        FROM nodes JOIN pg_proc p ON p.oid = coalesce(node->>'funcid', node->>'opfuncid')::oid
        WHERE p.oid < 16384 AND proname ~ '^(mod|int\d(mod|and))$'
            AND prorettype <> 'numeric'::regtype
        UNION ALL
        SELECT CASE WHEN tree #>> (last || '{node}') = 'QUERY'
            THEN idgen_private.query_outputs(tree, last, n) ELSE ARRAY[last::text] END, results[n]
        FROM generate_subscripts(results, 1) n
    ), comparisons AS MATERIALIZED (
        -- An operator on two arrays needs them to be of one type.
        SELECT CASE WHEN oprcode::text ~ 'array|_int_' THEN 'copied' ELSE 'compared' END AS how,
            idgen_private.origins(tree, ARRAY[(path || '{args, 0}')::text], parameters) AS one,
            idgen_private.origins(tree, CASE path[cardinality(path)] WHEN 'testexpr'
                THEN idgen_private.query_outputs(tree, trim_array(path, 1) || '{subselect}', 1)
                ELSE ARRAY[(path || '{args, 1}')::text] END, parameters) AS other
        FROM nodes JOIN pg_operator o ON o.oid = (node->>'opno')::oid
        WHERE oprresult = 'boolean'::regtype AND oprcode::text ~ '\m(int\d|array|_int_)'
            AND node #>> '{args, 1, node}' <> 'CONST'
    )
    SELECT unnest(idgen_private.origins(tree, paths, parameters,
        CASE (place).kind WHEN 'limit' THEN 'concat(_ws)?|format|(text|textany|anytext)cat' END)),
        place, 'copied'
    FROM sinks WHERE (place).kind IS NOT NULL
    UNION
    SELECT unnest(ARRAY[one[i], other[j]]), unnest(ARRAY[other[j], one[i]]), c.how
    FROM comparisons c, generate_subscripts(one, 1) i, generate_subscripts(other, 1) j;
END
$$;
COMMENT ON FUNCTION idgen_private.tree_flows(jsonb, idgen_private.id_place[],
        idgen_private.id_place[])
    IS 'which places a statement copies to which, or compares with which';
