-- Expressions that a conversion breaks, though they put the ids into nothing narrow.

-- A tree shows a constant as bytes in the machine's order. Of the ways to read them, in either
-- order and with either sign, the least is taken.
CREATE FUNCTION idgen_private.magnitude(constant jsonb) RETURNS numeric
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT round(least(sum(byte * rising), sum(byte * falling), 1 + sum((255 - byte) * rising),
        1 + sum((255 - byte) * falling)))
    FROM jsonb_array_elements_text(constant->'constvalue') WITH ORDINALITY b (signed, n),
        LATERAL (SELECT signed::integer & 255, 256::numeric ^ (n - 1),
            256::numeric ^ (jsonb_array_length(constant->'constvalue') - n)
        ) v (byte, rising, falling)
$$;
COMMENT ON FUNCTION idgen_private.magnitude(jsonb)
    IS 'the absolute value of an integer in a parse tree, or null if the node is no constant';

-- "constant" is the node of the width, the format, the factor or a cast's type modifier. If it
-- proves to be no constant, the place's name has no number.
CREATE FUNCTION idgen_private.limit_place(owner oid, callee name, constant jsonb)
    RETURNS idgen_private.id_place LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'limit', owner, CASE WHEN callee LIKE '%mul' THEN format('multiplies ids by %s', number)
        WHEN number IS NULL THEN format('passes ids to %s(), with room that varies', callee)
        ELSE format('passes ids to %s(), with room for %s digits', callee,
            CASE WHEN callee = 'to_char' THEN digits
                WHEN callee = 'bit' THEN floor(number * log(2.0))
                WHEN callee IN ('varchar', 'bpchar') THEN number - 4 ELSE number END) END,
        'integer'::regtype
    FROM idgen_private.magnitude(constant) number,
        (SELECT count(*)
         FROM jsonb_array_elements_text(constant->'constvalue') WITH ORDINALITY b (byte, n)
         WHERE n > 4 AND byte::integer IN (ascii('0'), ascii('9'))) pattern (digits)
$$;
COMMENT ON FUNCTION idgen_private.limit_place(oid, name, jsonb)
    IS 'a padding, a format or a product as a place, which has room for ids up to some size';

-- Ids that are made one at a time have the same low bits, so an even divisor or a small mask does not
-- spread them. A constant beside a bigint is inside a cast.
CREATE FUNCTION idgen_private.remainder_place(owner oid, callee name, operand jsonb)
    RETURNS idgen_private.id_place LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'remainder', owner, CASE WHEN callee LIKE '%and' THEN 'takes the low bits of ids'
        ELSE 'takes ids modulo ' || coalesce(number::text, 'a number that may be even') END,
        'bigint'::regtype
    FROM idgen_private.magnitude(CASE WHEN operand->>'funcformat' IN ('1', '2')
        THEN operand #> '{args, 0}' ELSE operand END) number
    WHERE CASE WHEN callee LIKE '%and' THEN number < 1024 ELSE coalesce(number % 2, 0) = 0 END
$$;
COMMENT ON FUNCTION idgen_private.remainder_place(oid, name, jsonb)
    IS 'a remainder or a mask as a place, if it would be the same for most new ids';

-- As for date + integer, no operator of that name takes a bigint there, even by implicit casts.
-- "side" counts the operands from 0.
CREATE FUNCTION idgen_private.narrow_operands(operator oid) RETURNS TABLE (side integer, label text)
    LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT n - (oprkind = 'l')::integer, o.oid::regoperator::text
    FROM pg_operator o, LATERAL (VALUES (0, oprleft, 'bigint'::regtype::oid, oprright),
        (1, oprright, oprleft, 'bigint'::regtype)) widened (n, was, one, other)
    WHERE o.oid = operator AND was = ANY ('{int2, int4}'::regtype[]) AND NOT EXISTS (
        SELECT FROM pg_operator twin WHERE twin.oprname = o.oprname
            AND twin.oprleft = ANY (one || ARRAY(
                SELECT casttarget FROM pg_cast WHERE (castsource, castcontext) = (one, 'i')))
            AND twin.oprright = ANY (other || ARRAY(
                SELECT casttarget FROM pg_cast WHERE (castsource, castcontext) = (other, 'i'))));
END
$$;
COMMENT ON FUNCTION idgen_private.narrow_operands(oid)
    IS 'the operands of an operator that cannot be a bigint';

-- Some statements fail on the wider type, however small the values. The remainder of a bigint is a
-- bigint, and its sum a numeric, and neither a call nor RETURN QUERY casts those down. An operator
-- on arrays or ranges casts nothing at all, though an array in quotes takes any type.
--
-- "tree" is from parse_query(), and "results" are those that RETURN QUERY fills with it.
CREATE FUNCTION idgen_private.type_clashes(tree jsonb, parameters idgen_private.id_place[],
        results idgen_private.id_place[])
    RETURNS TABLE (source idgen_private.id_place, target idgen_private.id_place, how text)
    LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET jit = off
    SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    arithmetic constant text := 'mod|int\d+(mi|div|mod|and|or|xor|not|shl|shr)';
BEGIN
    RETURN QUERY WITH nodes AS MATERIALIZED (
        SELECT * FROM idgen_private.tree_nodes(tree)
    ), fixed (paths, type, problem) AS MATERIALIZED (
        SELECT idgen_private.query_outputs(tree, '{body, 0, 0}', n), (results[n]).type,
            format('returns column %s of a query, which will no longer be %s', n, (results[n]).type)
        FROM generate_subscripts(results, 1) n
        UNION ALL
        SELECT ARRAY[(path || ARRAY['args', (i - 1)::text])::text], place.type,
            format('passes %s an argument that will no longer be %s',
                (node->>'funcid')::oid::regprocedure, place.type)
        FROM nodes, jsonb_array_elements(nullif(node->'args', 'null'))
                WITH ORDINALITY a (argument, i),
            idgen_private.callee_place((node->>'funcid')::oid,
                coalesce((argument->>'argnumber')::integer + 1, i::integer), 0) place
        WHERE node->>'funcformat' = '0' AND argument->>'node' NOT IN ('CONST', 'PARAM')
    ), operands AS MATERIALIZED (
        SELECT path, oprname, side, node #> ARRAY['args', side::text] AS operand,
            idgen_private.origins(tree, ARRAY[(path || ARRAY['args', side::text])::text],
                parameters, arithmetic) AS places
        FROM nodes JOIN pg_operator o ON o.oid = (node->>'opno')::oid, generate_series(0, 1) side
        WHERE ARRAY[oprleft, oprright]::regtype[]
            <@ '{anyarray, anyelement, anyrange, anymultirange, integer[]}'
    ), clashes (places, others, problem) AS (
        -- The others are seen without this, or leave the type as it is.
        SELECT idgen_private.origins(tree, paths, parameters, arithmetic || '|sum'),
            idgen_private.origins(tree, paths, parameters,
                CASE WHEN NOT idgen_private.is_narrow(type) THEN arithmetic END), problem
        FROM fixed WHERE idgen_private.is_narrow(type) OR type = 'bigint'::regtype
        UNION ALL
        SELECT idgen_private.origins(tree, ARRAY[(path || ARRAY['args', side::text])::text],
                parameters, arithmetic), '{}', format('will give a bigint to operator %s', label)
        FROM nodes, idgen_private.narrow_operands((node->>'opno')::oid) WHERE node ? 'opno'
        UNION ALL
        SELECT idgen_private.origins(tree,
                ARRAY[(path || ARRAY['refupperindexpr', (i - 1)::text])::text], parameters,
                arithmetic), '{}', 'will give a bigint to a subscript of jsonb'
        FROM nodes, jsonb_array_elements(nullif(node->'refupperindexpr', 'null'))
            WITH ORDINALITY s (subscript, i)
        WHERE (node->>'refcontainertype')::oid = 'jsonb'::regtype
            AND idgen_private.is_narrow(idgen_private.node_type(subscript)) IS NOT FALSE
        UNION ALL
        SELECT one.places, '{}', format('will have bigint and integer on the two sides of %s',
            one.oprname)
        FROM operands one JOIN operands other ON one.path = other.path AND one.side <> other.side
        WHERE idgen_private.is_narrow((other.operand->>'consttype')::oid) IS NOT TRUE
            AND NOT EXISTS (SELECT FROM unnest(other.places) WHERE idgen_private.is_narrow(type))
    )
    SELECT place, ('clash', (tree->>'owner')::oid, problem, 'integer')::idgen_private.id_place,
        'copied'
    FROM clashes, unnest(places) place
    WHERE idgen_private.is_narrow(place.type) AND place <> ALL (others);
END
$$;
COMMENT ON FUNCTION idgen_private.type_clashes(jsonb, idgen_private.id_place[],
        idgen_private.id_place[])
    IS 'the places whose widening would make a statement fail at once';
