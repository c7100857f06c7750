-- The places that ids can reach, and how the catalogs list those of a table or a function.

-- Something that holds values. "kind" says what "object" and "name" are:
--   column                      a relation or composite type, and its column
--   argument, output, variable  a function, and a name in it
--   result                      a function
--   cast, input                 the object that has the expression, and a tag for the expression.
--                               An input makes a number of what is none, such as a setting.
--   call                        the object that has the call, and the function, which has no source
--   limit, clash, remainder     the object that has the expression, and what is wrong with it
CREATE TYPE idgen_private.id_place AS (kind text, object oid, name text, type regtype);
COMMENT ON TYPE idgen_private.id_place IS 'a column, variable or the like, which may hold ids';

CREATE FUNCTION idgen_private.is_narrow(type oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT e.typoutput IN ('int2out'::regproc, 'int4out'::regproc)
    FROM pg_type t
    JOIN pg_type e ON e.oid = CASE t.typcategory WHEN 'A' THEN t.typelem ELSE t.oid END
    WHERE t.oid = type
$$;
COMMENT ON FUNCTION idgen_private.is_narrow(oid)
    IS 'whether a type holds integers narrower than bigint';

-- The place of a column whose number is n is at position n, and a dropped column's is null.
CREATE FUNCTION idgen_private.column_places(rel oid) RETURNS idgen_private.id_place[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN array_agg(CASE WHEN NOT attisdropped
            THEN ('column', rel, attname, atttypid)::idgen_private.id_place END ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = rel AND attnum > 0;
END
$$;
COMMENT ON FUNCTION idgen_private.column_places(oid) IS 'a relation''s columns';

CREATE FUNCTION idgen_private.field_places(type oid) RETURNS idgen_private.id_place[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idgen_private.column_places(typrelid) FROM pg_type WHERE oid = type AND typrelid <> 0;
END
$$;
COMMENT ON FUNCTION idgen_private.field_places(oid) IS 'a row type''s columns, or null';

-- "modes" are as in pg_proc.proargmodes.
CREATE FUNCTION idgen_private.argument_places(function oid, modes "char"[])
    RETURNS idgen_private.id_place[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN array_agg((CASE WHEN mode IN ('o', 't') THEN 'output' ELSE 'argument' END, function,
            coalesce(nullif(name, ''), '$' || n), type)::idgen_private.id_place ORDER BY n)
        FROM pg_proc, unnest(coalesce(proallargtypes, proargtypes), proargnames, proargmodes)
            WITH ORDINALITY a (type, name, mode, n)
        WHERE oid = function AND coalesce(mode, 'i') = ANY (modes);
END
$$;
COMMENT ON FUNCTION idgen_private.argument_places(oid, "char"[]) IS 'a function''s arguments';

CREATE FUNCTION idgen_private.result_places(function oid) RETURNS idgen_private.id_place[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN coalesce(idgen_private.argument_places(function, '{o, b, t}'),
            array_remove(idgen_private.field_places(prorettype), NULL),
            ARRAY[('result', function, '', prorettype)::idgen_private.id_place])
        FROM pg_proc WHERE oid = function;
END
$$;
COMMENT ON FUNCTION idgen_private.result_places(oid) IS 'the columns of a function''s result';
