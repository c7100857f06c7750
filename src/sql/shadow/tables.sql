-- "idgenctl convert" widens a table by building its "shadow": a table of the same name in another
-- schema, with bigint columns, that takes its place in the end.
--
-- The files of this folder are no part of the extension. idgenctl carries them, with those of
-- ../widen, and loads them into its session's temporary schema.

-- Each schema has its own, since tables and indexes keep their names. A rehearsal takes other
-- names, to be out of the way of a conversion that is unfinished.
CREATE FUNCTION idgen_private.shadow_schema(schema oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT quote_ident(concat('idgen_',
        coalesce(nullif(current_setting('idgenctl.shadows', true), ''),
        'shadow'), '_', CASE WHEN octet_length(nspname) <= 47 THEN nspname::text
            ELSE left(encode(sha256(convert_to(nspname, 'UTF8')), 'hex'), 16) END))
    FROM pg_namespace WHERE oid = schema
$$;

CREATE FUNCTION idgen_private.shadow(rel regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s.%I', idgen_private.shadow_schema(relnamespace), relname) FROM pg_class
    WHERE oid = rel
$$;

CREATE FUNCTION idgen_private.shadow_notice() RETURNS text LANGUAGE sql IMMUTABLE
    RETURN 'the copies that "idgenctl convert" is making; "idgenctl convert --abort" drops them'::text;

CREATE FUNCTION idgen_private.shadow_schemas() RETURNS SETOF pg_namespace
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT * FROM pg_namespace WHERE nspname ^@ 'idgen_'
        AND obj_description(oid, 'pg_namespace') = idgen_private.shadow_notice()
$$;

-- A table cannot be replaced without its parents and children, even those that lack the column.
CREATE FUNCTION idgen_private.replaced_tables(linked idgen_private.linked_column[])
    RETURNS regclass[] LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE kin (rel) AS (
        SELECT rel::oid FROM unnest(linked) WHERE narrow
        UNION
        SELECT CASE rel WHEN inhrelid THEN inhparent ELSE inhrelid END
        FROM kin JOIN pg_inherits ON rel IN (inhrelid, inhparent)
    )
    SELECT ARRAY(SELECT rel::regclass FROM kin ORDER BY rel::regclass::text COLLATE "C")
$$;

-- The columns by which a trigger can find a row's copy at any moment, or null if there are none.
-- A deferrable key will not do, since two rows may share it for a while.
CREATE FUNCTION idgen_private.row_key(rel regclass) RETURNS name[]
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT array_agg(attname ORDER BY n)
    FROM pg_index JOIN pg_class i ON i.oid = indexrelid
    CROSS JOIN unnest(indkey::int2[], indclass::oid[], indcollation::oid[])
        WITH ORDINALITY part (num, class, coll, n)
    JOIN pg_opclass o ON o.oid = class
    JOIN pg_attribute ON (attrelid, attnum) = (rel, num) JOIN pg_type t ON t.oid = atttypid
    WHERE indrelid = rel AND indisunique AND indimmediate AND indisvalid AND NOT indisexclusion
        AND indpred IS NULL AND indexprs IS NULL
    GROUP BY relname, indisprimary
    HAVING bool_and(attnotnull AND attgenerated = '' AND coll = attcollation AND opcdefault
        AND (typnamespace = 'pg_catalog'::regnamespace OR typtype = 'e')
        AND NOT EXISTS (SELECT FROM pg_constraint
            WHERE (conrelid, contype, conkey) = (rel, 'n', ARRAY[num]) AND NOT convalidated))
    ORDER BY indisprimary DESC, count(*), relname LIMIT 1
$$;

-- The shadow of a table without such a key has one more column until the swap: idgen_ctid, which
-- says where each row is in the original. "depth" is the distance from the furthest ancestor.
CREATE FUNCTION idgen_private.shadow_tables(replaced regclass[])
    RETURNS TABLE (rel regclass, shadow text, depth integer, has_rows boolean, by_ctid boolean)
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE tree (rel, depth) AS (
        SELECT unnest(replaced)::oid, 0
        UNION SELECT inhrelid, depth + 1 FROM tree JOIN pg_inherits ON inhparent = rel
    )
    SELECT rel, idgen_private.shadow(rel), max(depth), relkind = 'r',
        relkind = 'r' AND idgen_private.row_key(rel) IS NULL
    FROM tree JOIN pg_class c ON c.oid = rel
    GROUP BY rel, relkind ORDER BY max(depth), rel::regclass::text COLLATE "C"
$$;

-- A partition or a child can get the column only from the top of its family.
CREATE FUNCTION idgen_private.ctid_roots(replaced regclass[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH tables AS MATERIALIZED (SELECT * FROM idgen_private.shadow_tables(replaced))
    SELECT shadow FROM tables root WHERE depth = 0 AND EXISTS (
        SELECT FROM tables WHERE by_ctid AND rel IN (SELECT idgen_private.convert_family(root.rel)))
$$;

-- Default privileges must not let other roles into the work, where no policy or grant of the
-- originals holds. A rehearsal leaves alone the work of a conversion that is running.
CREATE FUNCTION idgen_private.seclude() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    schemas constant oid[] := array_agg(oid) FROM pg_namespace
        WHERE (nspname = 'idgen_convert' OR oid IN (SELECT oid FROM idgen_private.shadow_schemas()))
            AND current_setting('idgenctl.shadows', true) IS DISTINCT FROM 'rehearsal';
    statement text;
BEGIN
    FOR statement IN
        SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', target,
            idgen_private.role_name(grantee))
        FROM (SELECT 'SCHEMA ' || oid::regnamespace, nspowner, nspacl FROM pg_namespace
            WHERE oid = ANY (schemas)
            UNION ALL SELECT oid::regclass::text, relowner, relacl FROM pg_class
            WHERE relnamespace = ANY (schemas)) objects (target, owner, acl), aclexplode(acl)
        WHERE grantee <> owner
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

-- A role can be given a relation only in a schema in which it may create one.
CREATE FUNCTION idgen_private.admit_owners(relations regclass[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT format('GRANT CREATE ON SCHEMA %s TO %s',
        idgen_private.shadow_schema(relnamespace),
        relowner::regrole)
    FROM pg_class WHERE oid = ANY (relations) AND pg_get_userbyid(relowner) <> current_user
    ORDER BY 1
$$;

CREATE FUNCTION idgen_private.define_shadow_table(linked idgen_private.linked_column[],
    tbl regclass)
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- INHERITS is the only way to get columns that are not a child's own.
    WITH shape AS (
        SELECT c.*, idgen_private.shadow(tbl) AS shadow, NOT relispartition AND EXISTS (
                SELECT FROM pg_attribute WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped
                    AND NOT attislocal) AS inherits,
            ARRAY(SELECT idgen_private.shadow(inhparent) FROM pg_inherits
                WHERE inhrelid = tbl AND NOT relispartition ORDER BY inhseqno) AS parents
        FROM pg_class c WHERE oid = tbl
    )
    SELECT concat('CREATE ', CASE relpersistence WHEN 'u'
        THEN 'UNLOGGED ' END, 'TABLE ', shadow, ' (',
        (SELECT string_agg(concat(quote_ident(attname), ' ',
                CASE WHEN (tbl, attnum) IN (SELECT rel, num FROM unnest(linked) WHERE narrow)
                    THEN 'bigint' ELSE format_type(atttypid, atttypmod) END,
                ' COLLATE ' || nullif(attcollation, typcollation)::regcollation,
                ' GENERATED ALWAYS AS (' || pg_get_expr(adbin, tbl) || CASE attgenerated
                    WHEN 's' THEN ') STORED' WHEN 'v' THEN ') VIRTUAL' END), ', ' ORDER BY attnum)
            FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
            LEFT JOIN pg_attrdef ON (adrelid, adnum) = (tbl, attnum)
            WHERE attrelid = tbl AND attnum > 0 AND (attislocal OR NOT inherits)), ')',
        CASE WHEN inherits THEN ' INHERITS (' || array_to_string(parents, ', ') || ')' END,
        ' PARTITION BY ' || pg_get_partkeydef(tbl),
        (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = relam),
        ' WITH ' || idgen_private.define_options(tbl),
        (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace
            WHERE oid = reltablespace))
    FROM shape
    UNION ALL
    SELECT format('ALTER TABLE %s INHERIT %s', shadow, unnest(parents)) FROM shape
    WHERE NOT inherits
    UNION ALL
    SELECT idgen_private.define_column_options(tbl, shadow) FROM shape
    UNION ALL
    SELECT format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', shadow) FROM shape
    WHERE relrowsecurity
    UNION ALL
    -- Autovacuum would hold up the building of indexes. A publication for all tables lets no row be
    -- deleted without a replica identity.
    SELECT format('ALTER TABLE %s SET (autovacuum_enabled = off), REPLICA IDENTITY FULL', shadow)
    FROM shape WHERE relkind = 'r'
$$;

-- The empty shadows, with the constraints that every row meets. Children get their own before their
-- parents do, and partitions before they are attached. So each is as local as it was.
CREATE FUNCTION idgen_private.shadow_creation(linked idgen_private.linked_column[],
        replaced regclass[], early regclass[])
    RETURNS SETOF text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT DISTINCT format('CREATE SCHEMA %s; COMMENT ON SCHEMA %1$s IS %L',
        idgen_private.shadow_schema(relnamespace), idgen_private.shadow_notice())
    FROM pg_class WHERE oid = ANY (replaced || early) ORDER BY 1;
    RETURN QUERY SELECT idgen_private.define_shadow_table(linked, rel)
    FROM idgen_private.shadow_tables(replaced);

    RETURN QUERY SELECT statement
    FROM idgen_private.shadow_tables(replaced) JOIN pg_class c ON c.oid = rel CROSS JOIN LATERAL (
        SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', shadow, conname,
            pg_get_constraintdef(oid))
        FROM pg_constraint WHERE conrelid = rel AND contype IN ('c', 'n') AND convalidated
            AND (conislocal OR relispartition)
        UNION ALL  -- Before 18, NOT NULL is no constraint.
        SELECT format('ALTER TABLE ONLY %s ALTER %I SET NOT NULL', shadow, attname)
        FROM pg_attribute
        WHERE attrelid = rel AND attnum > 0 AND attnotnull AND NOT EXISTS (SELECT FROM pg_constraint
            WHERE (conrelid, contype, conkey) = (rel, 'n', ARRAY[attnum]))) constraints (statement)
    ORDER BY depth DESC, statement COLLATE "C";
    RETURN QUERY SELECT format('ALTER TABLE %s ATTACH PARTITION %s %s',
        idgen_private.shadow(inhparent),
        shadow, pg_get_expr(relpartbound, rel))
    FROM idgen_private.shadow_tables(replaced) JOIN pg_class c ON c.oid = rel AND relispartition
    JOIN pg_inherits ON inhrelid = rel ORDER BY depth, shadow COLLATE "C";

    RETURN QUERY SELECT format('ALTER TABLE %s ADD idgen_ctid tid',
        idgen_private.ctid_roots(replaced));
    RETURN QUERY SELECT idgen_private.admit_owners(replaced);
    RETURN QUERY SELECT idgen_private.define_owner('TABLE ' || shadow, relowner)
    FROM idgen_private.shadow_tables(replaced) JOIN pg_class c ON c.oid = rel
    ORDER BY shadow COLLATE "C";
    RETURN NEXT 'SELECT idgen_private.seclude()';
END
$$;

-- A constraint's definition leaves out its index's options, unless it is an exclusion.
CREATE FUNCTION idgen_private.define_shadow_index(index regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat_ws('; ', CASE WHEN k.oid IS NULL
            THEN idgen_private.define_index(index, format('%I ON ONLY %s', relname, shadow))
            ELSE format('SET LOCAL default_tablespace = %L; ALTER TABLE ONLY %s ADD CONSTRAINT %I %s%s%s; '
                'SET LOCAL default_tablespace = %L', coalesce(spcname, ''), shadow, conname,
                left(whole, length(whole) - length(timing)),
                CASE WHEN contype <> 'x' THEN ' WITH ' || idgen_private.define_options(index) END,
                timing, '') END,
        (SELECT string_agg(extra, '; ')
            FROM idgen_private.define_index_extras(index, idgen_private.shadow(index)) extra))
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    LEFT JOIN pg_tablespace s ON s.oid = reltablespace
    LEFT JOIN pg_constraint k ON (conindid, conrelid) = (index, indrelid)
        AND contype IN ('p', 'u', 'x'),
        idgen_private.shadow(indrelid) shadow, pg_get_constraintdef(k.oid) whole,
        concat(substring(whole FROM ' DEFERRABLE(?: INITIALLY DEFERRED)?$')) timing
    WHERE indexrelid = index
$$;

-- What follows the copy, one transaction a row. A partitioned index is made for its table alone,
-- and those of the partitions are attached. A statistics object has a provisional name.
CREATE FUNCTION idgen_private.shadow_indexes(relations regclass[])
    RETURNS TABLE (label text, statements text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT label, statements FROM (
        SELECT 1, format('index %s', indexrelid::regclass),
            idgen_private.define_shadow_index(indexrelid)
        FROM pg_index WHERE indrelid = ANY (relations)
        UNION ALL
        SELECT 2, NULL, format('CREATE UNIQUE INDEX idgen_ctid_%s ON %s (idgen_ctid)', rel::oid,
            shadow)
        FROM idgen_private.shadow_tables(relations) WHERE by_ctid
        UNION ALL
        SELECT 1000 - (SELECT count(*) FROM pg_partition_ancestors(indexrelid)), NULL,
            format('ALTER INDEX %s ATTACH PARTITION %s', idgen_private.shadow(inhparent),
                idgen_private.shadow(indexrelid))
        FROM pg_index JOIN pg_inherits ON inhrelid = indexrelid WHERE indrelid = ANY (relations)
        UNION ALL
        SELECT 1000, NULL, concat('CREATE STATISTICS ', name,
            substr(left(whole, length(whole) - length(stxrelid::regclass::text)), 1 + length(
                format('CREATE STATISTICS %s.%I', stxnamespace::regnamespace, stxname))),
            idgen_private.shadow(stxrelid),
            '; ALTER STATISTICS ' || name || ' SET STATISTICS ' || nullif(stxstattarget, -1))
        FROM pg_statistic_ext s
        JOIN pg_class c ON c.oid = stxrelid, pg_get_statisticsobjdef(s.oid) whole,
            format('%s.idgen_%s', idgen_private.shadow_schema(relnamespace), s.oid) name
        WHERE stxrelid = ANY (relations)
    ) steps (step, label, statements) ORDER BY step, statements COLLATE "C"
$$;
