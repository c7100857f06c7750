-- Narrow columns that hold the keys' ids without a foreign key. The application fills them, so all
-- there is to go by are their names and their values.

CREATE FUNCTION idgen_private.snake_case(name text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    RETURN regexp_replace(lower(regexp_replace(name, '([a-z])([A-Z])', '\1_\2', 'g')),
        '\W', '_', 'g');
COMMENT ON FUNCTION idgen_private.snake_case(text) IS 'a name as in author_id';

-- Categories, "categoryId" and category_ids have the same stem.
CREATE FUNCTION idgen_private.name_stem(name text) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    RETURN regexp_replace(regexp_replace(idgen_private.snake_case(name), '(?<=.)_?ids?$', ''),
        '(?<=..)(ies|[sey]+)$', '');
COMMENT ON FUNCTION idgen_private.name_stem(text)
    IS 'what a name has in common with its other forms';

-- "id" is as large as the new ids, or as the first that a sequence could not give before. A limit
-- counts only for the former, and a product must leave the ids room to double.
CREATE FUNCTION idgen_private.is_too_small(place idgen_private.id_place, id bigint) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN place.kind = 'limit' THEN id > 2 ^ 31
        AND substring(place.name FROM '\d+')::numeric <@ CASE WHEN place.name ^@ 'multiplies'
            THEN numrange(2 ^ 62.0 / id, NULL) ELSE numrange(0, length(id::text)) END
    WHEN place.kind <> 'column' THEN idgen_private.is_narrow(place.type)
        OR (place.type = 'real'::regtype AND id > 2 ^ 31)
        OR (place.type = 'double precision'::regtype AND id > 2 ^ 53)
    ELSE EXISTS (
        SELECT FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE (attrelid, attname) = (place.object, place.name) AND relkind NOT IN ('v', 'm')
            AND CASE WHEN atttypid = ANY ('{varchar, char}'::regtype[])
                    THEN atttypmod - 4 BETWEEN 0 AND length(id::text) - 1
                WHEN atttypid = 'numeric'::regtype THEN atttypmod > 0
                    AND ((atttypmod - 4) >> 16) - ((atttypmod - 4) & 1023) < length(id::text)
                WHEN atttypid = 'double precision'::regtype THEN id > 2 ^ 53
                ELSE atttypid = 'real'::regtype OR idgen_private.is_narrow(atttypid) END) END
$$;
COMMENT ON FUNCTION idgen_private.is_too_small(idgen_private.id_place, bigint)
    IS 'whether a place cannot hold this id';

-- The rollback gives the table's lock back, since there may be too many tables to hold them all.
CREATE FUNCTION idgen_private.ask_numbers(query text, numbers bigint[], OUT answer bigint[])
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
    SET jit = off
AS $$
BEGIN
    EXECUTE format('SELECT ARRAY(%s)', query) INTO answer USING numbers;
    RAISE transaction_rollback;
EXCEPTION WHEN OTHERS THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idgen_private.ask_numbers(text, bigint[])
    IS 'the rows of a query, or null if it fails, as for want of a privilege';

-- Reads twenty pages, from the first to the last, of the table or its largest partition. The
-- greatest value comes first. Text that is no number counts as a number that is no id.
CREATE FUNCTION idgen_private.sample_values(tbl regclass, col name, type oid)
    RETURNS bigint[] LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.ask_numbers(format($query$
            SELECT v FROM unnest($1) page, LATERAL (SELECT %s FROM ONLY %s
                WHERE ctid >= format('(%%s,0)', page)::tid
                    AND ctid < format('(%%s,0)', page + 1)::tid
                OFFSET 0) sample (v)
            WHERE v > 0 GROUP BY v ORDER BY v < max(v) OVER (), hashint8(v) LIMIT 100$query$,
            format(CASE WHEN typcategory = 'A' THEN 'unnest(%I[:20])'
                WHEN typcategory = 'N' THEN '%I::bigint'
                ELSE $text$CASE WHEN %I ~ '^\d{1,18} *$' THEN %1$I::bigint
                    WHEN %1$I <> '' THEN 9e18::bigint END$text$
                END, col), rel),
        ARRAY(SELECT DISTINCT (pages - 1) * n / 19 FROM generate_series(0, 19) n))
    FROM (SELECT rel, pg_relation_size(rel) / current_setting('block_size')::integer AS pages
        FROM idgen_private.convert_family(tbl) rel ORDER BY pages DESC LIMIT 1) largest, pg_type t
    WHERE pages > 0 AND t.oid = type
$$;
COMMENT ON FUNCTION idgen_private.sample_values(regclass, name, oid)
    IS 'up to a hundred of a column''s positive values';

-- Other types count if the column is named like an id, and cannot hold this one.
CREATE FUNCTION idgen_private.loose_columns(linked idgen_private.linked_column[], id bigint)
    RETURNS SETOF pg_attribute LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT a.* FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
    WHERE relkind IN ('r', 'p', 'f') AND relpersistence <> 't' AND c.oid >= 16384 AND attnum > 0
        AND attinhcount = 0 AND attidentity = '' AND attgenerated = ''
        AND (atttypid IN (SELECT oid FROM (SELECT DISTINCT atttypid FROM pg_attribute
            WHERE attlen IN (2, 4) OR attndims > 0 OR atttypid IN (1005, 1007) OFFSET 0) t (oid)
            WHERE idgen_private.is_narrow(oid) UNION SELECT 'bigint'::regtype)
            OR (atttypid = ANY ('{varchar, char, numeric, real, float8}'::regtype[])
                AND attname ~* 'id$'
                AND idgen_private.is_too_small(('column', attrelid, attname, atttypid), id)))
        AND relnamespace::regnamespace::text !~ '^idgen_'
        AND NOT EXISTS (SELECT FROM unnest(linked) WHERE (rel, num) = (attrelid, attnum))
        AND NOT EXISTS (SELECT FROM pg_constraint
            WHERE conrelid = attrelid AND contype = 'f' AND attnum = ANY (conkey))
        AND NOT EXISTS (SELECT FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, attnum)
            AND adbin::text ~ ':funcid 1574 ')  -- nextval()
        AND NOT EXISTS (SELECT FROM pg_depend
            WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))
$$;
COMMENT ON FUNCTION idgen_private.loose_columns(idgen_private.linked_column[], bigint)
    IS 'the integer columns that have neither a foreign key nor a sequence';

-- The columns whose names, or whose tables' shapes, tie them to a column of the conversion. That
-- is null if the name is better explained by a table that is not converted. The clue is:
--   usual     the other columns of its name have foreign keys, all to that one
--   named     it is as user_id is to users, or as parent_id is to its own table
--   twin      its table is like the other, and is named after it, as for a history
--   suffix    it is as admin_user_id is to users, or is like a column that has a foreign key
--   copy      its table has all the columns of the other, and no primary key; or it is a parent_id,
--             and its table is named after another that has one
CREATE FUNCTION idgen_private.named_references(linked idgen_private.linked_column[],
        loose pg_attribute[])
    RETURNS TABLE (rel regclass, num smallint, holder regclass, held name, clue text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH ours AS MATERIALIZED (
        SELECT l.*, relname, ARRAY(SELECT attname FROM pg_attribute
            WHERE attrelid = rel AND attnum > 0 AND NOT attisdropped) AS columns
        FROM unnest(linked) l JOIN pg_class c ON c.oid = rel WHERE parents = 0
    ), columns AS MATERIALIZED (
        SELECT attrelid, attnum, attname, relname, relnamespace, lower(attname) ~ '.ids?$' AS is_id,
            string_to_array(idgen_private.name_stem(attname), '_') AS words,
            ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid) AS columns
        FROM unnest(loose) JOIN pg_class c ON c.oid = attrelid
    ), stems AS MATERIALIZED (
        SELECT idgen_private.name_stem(c.relname) AS stem, c.relname, relnamespace, rel, name,
            1 AS rank
        FROM pg_class c LEFT JOIN ours ON rel = c.oid AND is_key
        WHERE relkind IN ('r', 'p') AND c.oid >= 16384 AND NOT relispartition
            AND relnamespace::regnamespace::text !~ '^idgen_'
        UNION ALL
        SELECT idgen_private.name_stem(name), NULL, NULL, rel, name, 2 FROM ours
        WHERE lower(name) ~ '.ids?$' AND idgen_private.name_stem(name) <> 'parent'
    ), habits AS MATERIALIZED (
        SELECT attname, min(confrelid) AS key_rel, min(confkey[1]) AS key_num, count(*) AS uses
        FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
        WHERE contype = 'f' AND conparentid = 0 AND cardinality(conkey) = 1
        GROUP BY attname HAVING count(DISTINCT (confrelid, confkey)) = 1
    ), clues (attrelid, attnum, rel, name, clue, distance) AS (
        SELECT attrelid, attnum, rel, name, 'usual', 0
        FROM columns JOIN habits USING (attname) JOIN ours o ON (rel, num) = (key_rel, key_num)
        WHERE is_id AND attrelid <> rel AND words <> '{parent}'
            AND (uses >= 3 OR strpos(lower(attname), idgen_private.name_stem(o.relname)) > 0)
        UNION ALL
        SELECT attrelid, attnum, rel, name,
            CASE WHEN n = 1 AND rank = 1 AND is_id THEN 'named' ELSE 'suffix' END,
            10 * n + 2 * rank + (s.relnamespace IS DISTINCT FROM c.relnamespace)::integer
        FROM columns c, generate_subscripts(words, 1) n, stems s
        WHERE stem = array_to_string(words[n:], '_') AND (is_id OR attname = s.relname)
            AND (rank = 1 OR n = 1)
        UNION ALL
        SELECT attrelid, attnum, rel, name, 'named', CASE WHEN rel IS NULL THEN 22 ELSE 20 END
        FROM columns LEFT JOIN ours ON rel = attrelid AND is_key
        WHERE words = '{parent}' AND (rel IS NOT NULL
            OR EXISTS (SELECT FROM idgen_private.owned_sequences(ARRAY[attrelid::regclass])))
        UNION ALL
        SELECT attrelid, attnum, rel, name, 'copy', 21 FROM columns c JOIN ours o ON name = attname
        WHERE words = '{parent}' AND strpos(lower(c.relname), lower(rtrim(o.relname, 'sey'))) > 0
        UNION ALL
        SELECT attrelid, attnum, rel, name, CASE WHEN is_kin THEN 'twin' ELSE 'copy' END,
            CASE WHEN is_kin THEN 14 - length(o.relname) / 100.0 ELSE 1000 END
        FROM columns c JOIN ours o ON name = attname AND rel <> attrelid,
            LATERAL (SELECT strpos(lower(c.relname), lower(rtrim(o.relname, 'sey'))) > 0) k (is_kin)
        WHERE CASE WHEN is_kin THEN cardinality(o.columns) <= 2 * (SELECT count(*)
                FROM unnest(o.columns) shared WHERE shared = ANY (c.columns) AND shared <> name) + 1
            ELSE o.columns <@ c.columns AND cardinality(o.columns) > 1 END
            AND NOT EXISTS (SELECT FROM pg_constraint
                WHERE (conrelid, contype) = (attrelid, 'p') AND NOT is_kin)
    )
    SELECT DISTINCT ON (attrelid, attnum) attrelid, attnum, rel, name, clue FROM clues
    ORDER BY attrelid, attnum, distance, rel::text COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.named_references(idgen_private.linked_column[], pg_attribute[])
    IS 'what the names say that these columns refer to';

-- As in Rails, likeable_id may hold the ids of whichever table likeable_type names. Returns a key
-- whose table is named in the first thousand rows.
CREATE FUNCTION idgen_private.typed_reference(linked idgen_private.linked_column[], tbl regclass,
        type_column name)
    RETURNS text LANGUAGE sql STRICT SET search_path = pg_catalog, pg_temp
AS $$
    WITH keys AS (
        SELECT array_agg(format('%s.%I', rel, name)) AS names,
            array_agg(idgen_private.name_stem(relname)) AS stems
        FROM unnest(linked) JOIN pg_class c ON c.oid = rel WHERE is_key
    )
    SELECT min(names[n] COLLATE "C") FROM keys, unnest(idgen_private.ask_numbers(format($query$
        SELECT array_position(%L, idgen_private.name_stem(substring(type FROM '\w+$')))
        FROM (SELECT %I::text FROM %s LIMIT 1000) sample (type) GROUP BY type$query$,
        stems, type_column, tbl), '{}')) n
$$;
COMMENT ON FUNCTION idgen_private.typed_reference(idgen_private.linked_column[], regclass, name)
    IS 'a key that this column of table names leads to';

-- Any small number is the id of some row, so values alone prove little. A column is sure to get the
-- new ids if its name says so, and its values are ids too, up to recent ones. The usual name of a
-- reference is enough by itself, unless the values speak against it. A column that has no clue is
-- tried on the three keys whose ranges fit it best.
--
-- A bigint column is listed only so that its values are followed. Nothing comes of that unless code
-- narrows them, which is evidence too, so any name of a reference will do. A column that is no
-- integer needs a name that points to the key, and no values that speak against it.
CREATE FUNCTION idgen_private.loose_references(linked idgen_private.linked_column[], id bigint)
    RETURNS TABLE (rel regclass, name name, is_sure boolean, evidence text)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH loose AS MATERIALIZED (
        SELECT a, attrelid, attnum, attname, atttypid, atttypid = 'bigint'::regtype AS is_wide,
            idgen_private.snake_case(attname) AS words
        FROM idgen_private.loose_columns(linked, id) a
    ), clues AS MATERIALIZED (
        SELECT attrelid, attnum, attname, atttypid, is_wide, holder, held,
            idgen_private.typed_reference(linked, attrelid, type_column) AS typed_key,
            CASE WHEN type_column IS NOT NULL AND clue IS DISTINCT FROM 'named' THEN 'typed'
                ELSE coalesce(clue, CASE WHEN words ~ '._(ids?|by)$' THEN 'shaped' ELSE 'none' END)
            END AS clue
        FROM loose l
        LEFT JOIN LATERAL (SELECT min(t.attname) FROM pg_attribute t WHERE words ~ '_id$'
            AND t.attrelid = l.attrelid
            AND idgen_private.snake_case(t.attname) = left(words, -2) || 'type'
        ) t (type_column) ON true
        LEFT JOIN idgen_private.named_references(linked, ARRAY(SELECT a FROM loose))
            ON (rel, num) = (attrelid, attnum)
        WHERE holder IS NOT NULL OR (clue IS NULL AND CASE WHEN is_wide THEN words ~ '._id$'
            ELSE type_column IS NOT NULL OR idgen_private.is_narrow(atttypid) END)
    ), sampled AS MATERIALIZED (
        SELECT c.*,
            coalesce(idgen_private.sample_values(attrelid, attname, atttypid), '{}') AS sample,
            coalesce(confrelid, holder) AS key_rel, coalesce(referred, held) AS key_name
        FROM clues c LEFT JOIN LATERAL (SELECT confrelid, t.attname AS referred FROM pg_constraint
            JOIN pg_attribute f ON (f.attrelid, f.attname) = (conrelid, held)
            JOIN pg_attribute t ON (t.attrelid, t.attnum) = (confrelid, confkey[1])
            WHERE conrelid = holder AND conkey = ARRAY[f.attnum] LIMIT 1) k ON true
        WHERE clue <> 'none' OR attname !~*
            'count|num|total|size|length|position|order|rank|score|year|time|amount|price|quantity'
    ), keys AS MATERIALIZED (
        SELECT rel, name, is_key,
            (idgen_private.ask_numbers(format('SELECT max(%I) FROM %s', name, rel), '{}'))[1] AS top
        FROM unnest(linked) WHERE parents = 0 AND EXISTS (SELECT FROM sampled WHERE sample <> '{}'
                AND ((key_rel, key_name) = (rel, name) OR (key_rel IS NULL AND is_key)))
            AND (EXISTS (SELECT FROM pg_index WHERE (indrelid, indkey[0]) = (rel, num)
                    AND indisvalid AND indpred IS NULL
                    AND pg_index_column_has_property(indexrelid, 1, 'orderable'))
                OR 2 ^ 17 > ALL (SELECT pg_relation_size(idgen_private.convert_family(rel))))
    ), matched AS MATERIALIZED (
        SELECT s.*, n, top, coalesce(found, 0) AS found,
            coalesce(rel, key_rel)::regclass || '.' || quote_ident(coalesce(name, key_name)) AS key
        FROM sampled s CROSS JOIN cardinality(sample) n LEFT JOIN LATERAL (
            SELECT *, cardinality(idgen_private.ask_numbers(format('SELECT v FROM unnest($1) v '
                'WHERE (SELECT true FROM %s WHERE %I = v LIMIT 1)', rel, name), sample)) AS found
            FROM (SELECT * FROM keys WHERE n > 0 AND coalesce((rel, name) = (key_rel, key_name),
                    is_key AND top >= 0.9 * sample[1]
                    AND (clue <> 'none' OR (n >= 20 AND sample[1] >= 0.9 * top)))
                    AND (key_rel IS NULL OR rel = key_rel)
                ORDER BY top, rel::text COLLATE "C" LIMIT 3) fitting
            ORDER BY found DESC, top, rel::text COLLATE "C" LIMIT 1) best ON true
    )
    SELECT attrelid, attname, is_sure,
        CASE WHEN typed_key IS NOT NULL
                THEN 'holds ids of ' || typed_key || ', by the column for its type'
            WHEN clue = 'typed' THEN 'seems to refer to any table, by a column for its type'
            WHEN found >= greatest(1, 0.8 * n)
                THEN CASE WHEN is_sure THEN 'holds' ELSE 'may hold' END || ' ids of ' || key
            WHEN clue = 'shaped' THEN 'is named like a reference, and has no values to tell by'
            WHEN clue = 'usual' THEN 'is named like the columns that refer to ' || key
            WHEN clue IN ('twin', 'copy') THEN 'looks like a copy of ' || key
            ELSE 'is named like a reference to ' || key END
    FROM matched, LATERAL (SELECT typed_key IS NOT NULL
        OR (clue = 'usual' AND (found >= 0.5 * n OR top IS NULL))
        OR ((clue IN ('named', 'twin', 'suffix') OR (is_wide AND clue = 'shaped'))
            AND attname !~* 'legacy|extern|remote|old'
            AND found >= greatest(3, 0.8 * n) AND sample[1] >= top / 2)) weight (is_sure)
    WHERE (is_sure OR found >= 0.8 * n OR idgen_private.is_narrow(atttypid))
        AND CASE clue WHEN 'none' THEN found >= greatest(1, 0.95 * n)
        WHEN 'shaped' THEN found >= 0.8 * n
        WHEN 'suffix' THEN (found < 0.2 * n AND sample[1] > top) IS NOT TRUE ELSE true END
$$;
COMMENT ON FUNCTION idgen_private.loose_references(idgen_private.linked_column[], bigint)
    IS 'the columns that seem to hold the ids, and why';
