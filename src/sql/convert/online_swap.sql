-- Putting the twins in their originals' places, in a transaction that reads no rows.
--
-- Since no rows are read, constraints are added back as NOT VALID, and materialized views are left
-- empty. Each such object is marked as unfinished in its comment, where a later run can find it.
-- The mark also holds the object's own comment, which is put back afterwards.

CREATE FUNCTION idgen_private.pending_prefix() RETURNS text
    LANGUAGE sql IMMUTABLE RETURN 'idgenctl convert has yet to finish this: '::text;
COMMENT ON FUNCTION idgen_private.pending_prefix()
    IS 'how the comment on an unfinished object begins';

CREATE FUNCTION idgen_private.mark_pending(class regclass, object oid, notes jsonb DEFAULT '{}')
    RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('COMMENT ON %s %s IS %L', upper(replace(type, 'table ', '') COLLATE "C"),
        identity, idgen_private.pending_prefix() || (notes || jsonb_build_object('comment',
            (SELECT description FROM pg_description
                WHERE (classoid, objoid, objsubid) = (class, object, 0))))::text)
    FROM pg_identify_object(class, object, 0)
$$;
COMMENT ON FUNCTION idgen_private.mark_pending(regclass, oid, jsonb)
    IS 'the statement that marks a constraint or materialized view as unfinished';

CREATE FUNCTION idgen_private.online_foreign_keys(linked idgen_private.linked_column[])
    RETURNS SETOF oid LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT oid FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
        AND (conindid IN (SELECT index FROM idgen_private.online_indexes(linked))
            OR EXISTS (SELECT FROM unnest(linked)
                WHERE narrow AND rel = conrelid AND num = ANY (conkey)))
    ORDER BY conrelid::regclass::text COLLATE "C", conname
$$;
COMMENT ON FUNCTION idgen_private.online_foreign_keys(idgen_private.linked_column[])
    IS 'the foreign keys that the swap must make again';

-- A partitioned table cannot take a NOT VALID foreign key before 18. So its partitions get theirs,
-- and once those are valid, the parent's takes them over without a scan.
CREATE FUNCTION idgen_private.define_unvalidated(target oid) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE top AS (
        SELECT k.*, relname FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
        WHERE k.oid = target
    ), copies AS (
        SELECT oid, conrelid, conname FROM top
        UNION ALL
        SELECT k.oid, k.conrelid, k.conname FROM copies, pg_constraint k, top
        WHERE k.conparentid = copies.oid AND k.confrelid = top.confrelid AND top.convalidated
    ), leaves AS (
        SELECT copies.* FROM copies JOIN pg_class c ON c.oid = conrelid, top
        WHERE relkind = 'r' OR contype = 'c'
    )
    SELECT unnest(ARRAY[
        format('ALTER TABLE %s ADD CONSTRAINT %I %s NOT VALID', l.conrelid::regclass, l.conname,
            pg_get_constraintdef(l.oid)),
        idgen_private.mark_pending('pg_constraint', l.oid, CASE WHEN l.oid = target THEN '{}'
            ELSE jsonb_build_object('parent', top.conrelid::regclass::text, 'name', top.conname,
                'parent_comment', obj_description(target, 'pg_constraint')) END)])
    FROM leaves l, top WHERE convalidated
    UNION ALL
    SELECT unnest(format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname,
            pg_get_constraintdef(oid))
        || ARRAY(SELECT idgen_private.define_comment('pg_constraint', oid)))
    FROM top WHERE NOT convalidated OR NOT EXISTS (TABLE leaves)
$$;
COMMENT ON FUNCTION idgen_private.define_unvalidated(oid)
    IS 'the statements that add a check or a foreign key without reading a row';

CREATE FUNCTION idgen_private.swap_columns(linked idgen_private.linked_column[]) RETURNS SETOF text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- A sequence would be dropped with the column that owns it. A key's has been set free already.
    RETURN QUERY SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', seqrelid::regclass, rel, twin)
    FROM idgen_private.online_columns(linked)
    JOIN pg_depend ON (classid, refclassid, refobjid, refobjsubid)
        = ('pg_class'::regclass, 'pg_class'::regclass, rel, num)
    JOIN pg_sequence ON seqrelid = objid
    WHERE (root, name) NOT IN (SELECT rel, name FROM unnest(linked) WHERE is_key);

    RETURN QUERY SELECT format('ALTER TABLE %s DROP %I', rel, name)
    FROM idgen_private.online_columns(linked) WHERE is_local ORDER BY depth, rel, num;
    RETURN QUERY SELECT format('ALTER TABLE %s RENAME %I TO %I', rel, twin, name)
    FROM idgen_private.online_columns(linked) WHERE depth = 0 ORDER BY rel, num;

    -- From 18 on, NOT NULL is a constraint with a name. Children come first, to keep their own.
    RETURN QUERY SELECT CASE WHEN k.oid IS NULL
        THEN format('ALTER TABLE ONLY %s ALTER %I SET NOT NULL', rel, name)
        ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s', rel, conname,
            pg_get_constraintdef(k.oid)) END
    FROM idgen_private.online_columns(linked) JOIN pg_class c ON c.oid = rel
    LEFT JOIN pg_constraint k ON (conrelid, contype, conkey) = (rel, 'n', ARRAY[num])
    WHERE not_null AND (conislocal IS NOT false OR relispartition) ORDER BY depth DESC, rel, num;
    RETURN QUERY SELECT format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I', rel, twin || '_set')
    FROM idgen_private.online_columns(linked) WHERE has_rows;

    RETURN QUERY SELECT idgen_private.define_column(rel, num)
    FROM idgen_private.online_columns(linked);
END
$$;
COMMENT ON FUNCTION idgen_private.swap_columns(idgen_private.linked_column[])
    IS 'the statements that replace the old columns with their twins';

-- A partitioned index holds no rows. It is made anew, and its partitions' twins are attached.
CREATE FUNCTION idgen_private.swap_indexes(linked idgen_private.linked_column[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH indexes AS (
        SELECT * FROM idgen_private.online_indexes(linked)
    ), statements (step, depth, index, n, statement) AS (
        -- The original of such a twin was changed or dropped along the way.
        SELECT 0, 0, c.oid::regclass, 0, format('DROP INDEX IF EXISTS %s', c.oid::regclass)
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid
        WHERE indrelid IN (SELECT rel FROM unnest(linked)) AND idgen_private.is_twin(relname)
            AND NOT EXISTS (SELECT FROM indexes WHERE built = c.oid)
        UNION ALL
        SELECT 1, depth, index, n, statement
        FROM indexes JOIN pg_class c ON c.oid = index
        LEFT JOIN pg_constraint k ON conindid = index AND contype IN ('p', 'u')
        CROSS JOIN unnest(CASE
            WHEN twin IS NULL AND k.oid IS NULL
                THEN idgen_private.define_index(index, quote_ident(relname))
            WHEN twin IS NULL THEN format('ALTER TABLE ONLY %s ADD CONSTRAINT %I %s%s%s', rel,
                conname, pg_get_constraintdef(k.oid),
                ' WITH (' || array_to_string(reloptions, ', ') || ')',
                (SELECT ' USING INDEX TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace
                    WHERE oid = reltablespace))
            WHEN k.oid IS NULL THEN format('ALTER INDEX %s.%I RENAME TO %I',
                relnamespace::regnamespace, twin, relname)
            ELSE format('ALTER TABLE ONLY %s ADD CONSTRAINT %I %s USING INDEX %I', rel, conname,
                CASE contype WHEN 'p' THEN 'PRIMARY KEY' ELSE 'UNIQUE' END, twin) END
            || ARRAY(
                SELECT format('ALTER TABLE %s RENAME %I TO %I', index, t.twin, t.name)
                FROM idgen_private.online_columns(linked) t JOIN pg_index ON indexrelid = index
                WHERE t.rel = indrelid AND num = ANY (indkey) AND indexes.twin IS NOT NULL
                UNION ALL SELECT idgen_private.define_index_settings(index)
                UNION ALL SELECT idgen_private.define_comment('pg_constraint', k.oid))
        ) WITH ORDINALITY s (statement, n)
        UNION ALL
        SELECT 2, depth, index, 0,
            format('ALTER INDEX %s ATTACH PARTITION %s', inhparent::regclass, index)
        FROM indexes JOIN pg_inherits ON inhrelid = index
    )
    SELECT statement FROM statements ORDER BY step, depth DESC, index::text COLLATE "C", n
$$;
COMMENT ON FUNCTION idgen_private.swap_indexes(idgen_private.linked_column[])
    IS 'the statements that give the twin indexes their originals'' names and uses';

CREATE FUNCTION idgen_private.online_swap(linked idgen_private.linked_column[], shard integer,
        layout @extschema@.id_layout)
    RETURNS SETOF text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    foreign_keys constant oid[] := ARRAY(SELECT idgen_private.online_foreign_keys(linked));
BEGIN
    RETURN QUERY SELECT idgen_private.convert_before(linked);
    RETURN QUERY SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
    FROM pg_constraint WHERE oid = ANY (foreign_keys) ORDER BY array_position(foreign_keys, oid);
    RETURN QUERY SELECT idgen_private.swap_columns(linked);
    RETURN QUERY SELECT idgen_private.swap_indexes(linked);

    RETURN QUERY WITH constraints AS (
        SELECT k.oid, contype, conislocal, max(depth) AS depth
        FROM idgen_private.online_columns(linked)
        JOIN pg_constraint k ON conrelid = rel AND num = ANY (conkey)
        WHERE contype IN ('c', 'n') AND NOT idgen_private.is_twin(conname) GROUP BY 1, 2, 3
    )
    (SELECT idgen_private.define_unvalidated(oid) FROM constraints
    WHERE contype = 'c' AND conislocal ORDER BY depth DESC, oid)
    UNION ALL
    SELECT idgen_private.define_comment('pg_constraint', oid) FROM constraints
    WHERE contype = 'n' OR NOT conislocal;
    RETURN QUERY SELECT idgen_private.define_unvalidated(unnest(foreign_keys));

    RETURN QUERY SELECT idgen_private.define_statistics(object)
    FROM idgen_private.convert_dependents(linked)
    WHERE kind = 'statistics object' AND rel IN (SELECT rel FROM unnest(linked));
    RETURN QUERY SELECT idgen_private.convert_after(linked, shard, layout);
    RETURN QUERY SELECT idgen_private.mark_pending('pg_class', view)
    FROM idgen_private.convert_refills(linked) view;
END
$$;
COMMENT ON FUNCTION idgen_private.online_swap(idgen_private.linked_column[], integer,
        @extschema@.id_layout)
    IS 'the statements that end an online conversion';

-- Each row is one transaction, to be run in order. Only the rows that have "locks" block the
-- application.
--
-- Anyone can put such a mark on an object of their own, so marks are not trusted. A mark can name
-- no other table than an ancestor of the marked one. Validating a CHECK runs its functions as the
-- caller, so a marked CHECK counts only on a table that is being converted.
CREATE FUNCTION idgen_private.online_pending(linked idgen_private.linked_column[])
    RETURNS TABLE (label text, is_view boolean, statements text, locks regclass[])
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH marked AS MATERIALIZED (
        SELECT classoid, objoid, substr(description, length(prefix) + 1)::jsonb AS notes
        FROM pg_description, idgen_private.pending_prefix() prefix
        WHERE objoid >= 16384 AND starts_with(description, prefix)
    ), constraints AS (
        SELECT k.oid, conname, convalidated, conrelid::regclass AS rel,
            confrelid::regclass AS other, notes, parent,
            format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, conrelid::regclass,
                notes ->> 'comment') AS unmark
        FROM marked JOIN pg_constraint k ON (k.tableoid, k.oid) = (classoid, objoid)
        JOIN pg_class c ON c.oid = conrelid AND pg_has_role(relowner, 'USAGE')
        LEFT JOIN pg_partition_ancestors(conrelid) parent ON parent::text = notes ->> 'parent'
        WHERE contype = 'f' OR linked IS NULL OR conrelid IN (SELECT rel FROM unnest(linked))
    ), steps (step, object, label, statements, locks) AS (
        SELECT 0, c.oid, pg_describe_object(classoid, objoid, 0),
            format('REFRESH MATERIALIZED VIEW %s; COMMENT ON MATERIALIZED VIEW %1$s IS %L',
                c.oid::regclass, notes ->> 'comment'), NULL::regclass[]
        FROM marked JOIN pg_class c ON (c.tableoid, c.oid, relkind) = (classoid, objoid, 'm')
        WHERE pg_has_role(relowner, 'USAGE')
        UNION ALL
        SELECT 1, oid, format('constraint %I on table %s', conname, rel),
            concat_ws('; ', format('ALTER TABLE %s VALIDATE CONSTRAINT %I', rel, conname),
                CASE WHEN parent IS NULL THEN unmark END), NULL
        FROM constraints WHERE parent IS NULL OR NOT convalidated
        UNION ALL
        SELECT 2, min(oid), format('constraint %I on table %s', notes ->> 'name', parent),
            format('%s; ALTER TABLE %s ADD CONSTRAINT %I %s; '
                'COMMENT ON CONSTRAINT %3$I ON %2$s IS %5$L',
                string_agg(unmark, '; '), parent, notes ->> 'name',
                regexp_replace(pg_get_constraintdef(min(oid)), ' NOT VALID$', ''),
                min(notes ->> 'parent_comment')), ARRAY[other, parent]
        FROM constraints WHERE parent IS NOT NULL GROUP BY parent, other, notes ->> 'name'
    )
    SELECT label, step = 0, statements, locks FROM steps ORDER BY step, object
$$;
COMMENT ON FUNCTION idgen_private.online_pending(idgen_private.linked_column[])
    IS 'what is left to do after the swap of these columns, or of any if they are null';
