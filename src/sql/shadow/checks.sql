-- What "idgenctl convert" refuses, and what it needs.

-- Whether finding a column's greatest value would take too long for a swap.
CREATE FUNCTION idgen_private.needs_scan(tbl regclass, col name) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (SELECT FROM idgen_private.convert_family(tbl) member
        WHERE pg_relation_size(member) > 8 * 2 ^ 20 AND NOT EXISTS (
            SELECT FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
            WHERE (indrelid, attname) = (member, col) AND indisvalid AND indpred IS NULL
                AND pg_index_column_has_property(indexrelid, 1, 'orderable')))
$$;

CREATE FUNCTION idgen_private.shadow_obstacles(linked idgen_private.linked_column[],
        replaced regclass[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH tables AS (
        SELECT rel, c.* FROM unnest(replaced) rel JOIN pg_class c ON c.oid = rel
    ), early AS MATERIALIZED (
        SELECT * FROM idgen_private.early_objects(replaced)
    )
    SELECT idgen_private.convert_column_obstacles(linked, replaced)
    UNION
    SELECT idgen_private.convert_dependent_obstacles(linked, replaced)
    UNION
    SELECT format('making the copies takes the CREATE privilege on database %I', current_database())
    WHERE NOT has_database_privilege(current_database(), 'CREATE')
    UNION
    SELECT format('Citus manages table %s', rel) FROM idgen_private.citus_tables()
    WHERE rel = ANY (replaced) OR rel IN (SELECT rel FROM unnest(linked) WHERE is_key)
    UNION
    SELECT format('table %s %s', rel, problem) FROM tables CROSS JOIN LATERAL (
        -- Its worker would seem to go on, and would skip the table's changes once it restarts.
        SELECT 'is written by a subscription' FROM pg_subscription_rel WHERE srrelid = rel
        UNION ALL SELECT 'is temporary' WHERE relpersistence = 't'
        UNION ALL SELECT 'has row security that could hide rows from the copy'
            WHERE row_security_active(rel)
        UNION ALL SELECT format('is defined by type %s', reloftype::regtype) WHERE reloftype <> 0
        UNION ALL SELECT 'is being detached' FROM pg_inherits
            WHERE inhrelid = rel AND inhdetachpending
        UNION ALL SELECT 'has a security label' FROM pg_seclabel
            WHERE (objoid, classoid) = (rel, 'pg_class'::regclass)
        UNION ALL SELECT format('belongs to %s', pg_describe_object(refclassid, refobjid, 0))
            FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, rel, 'e')
        UNION ALL SELECT format('is an exception in publication %I', pubname)
            FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
            WHERE prrelid = rel AND puballtables
        UNION ALL SELECT format('cannot be copied without the %s privilege', privilege)
            FROM unnest('{SELECT, TRIGGER}'::text[]) privilege
            WHERE NOT has_table_privilege(rel, privilege)
        UNION ALL SELECT format('belongs to role %s, which you may not become', relowner::regrole)
            WHERE pg_has_role(relowner, 'USAGE') AND NOT idgen_private.may_become(relowner)
        UNION ALL SELECT format('cannot be replaced without the CREATE privilege on schema %s',
                relnamespace::regnamespace)
            WHERE NOT has_schema_privilege(relnamespace, 'CREATE')
        UNION ALL SELECT format('has a privilege that only role %s can grant again',
            grantor::regrole)
            FROM (SELECT relacl UNION ALL SELECT attacl FROM pg_attribute
                WHERE attrelid = rel) a (acl),
                aclexplode(acl)
            WHERE grantor <> relowner AND NOT idgen_private.may_become(grantor)
        UNION ALL SELECT format('has row security, under which %s would have to be filled', label)
            FROM early JOIN pg_class v ON v.oid = object JOIN pg_rewrite w ON ev_class = object
            JOIN pg_depend ON (classid, objid, refobjid) = (w.tableoid, w.oid, rel)
            WHERE tables.relrowsecurity AND (tables.relforcerowsecurity OR EXISTS (
                SELECT FROM early e JOIN pg_class o ON o.oid = e.object
                WHERE NOT pg_has_role(o.relowner, tables.relowner, 'USAGE')))
    ) problems (problem)
    UNION
    SELECT format('a materialized view uses %s, which must be made again', label)
    FROM early WHERE class = 'pg_proc'::regclass
    UNION
    SELECT format('%s is computed from %s, and would stay narrow',
        pg_describe_object(class, object, attnum), needs)
    FROM idgen_private.convert_dependents(linked) JOIN pg_attribute ON attrelid = object
    WHERE kind = 'table column' AND attgenerated <> '' AND idgen_private.is_narrow(atttypid)
        AND label = pg_describe_object(class, object, attnum)
        AND (attrelid, attnum) NOT IN (SELECT rel, num FROM unnest(linked))
    UNION
    SELECT format('%s depends on sequence %s, which goes with the identity',
        pg_describe_object(classid, objid, objsubid), seq)
    FROM idgen_private.owned_sequences(replaced)
    JOIN pg_depend ON (refclassid, refobjid, deptype) = ('pg_class'::regclass, seq, 'n')
    WHERE link = 'i'
    UNION
    SELECT format('%s must be made again, and belongs to role %s',
        pg_describe_object(class, object, 0), owner::regrole)
    FROM (SELECT 'pg_constraint'::regclass, k.oid, relowner
        FROM idgen_private.convert_foreign_keys(linked, replaced) k
        JOIN pg_class c ON c.oid = conrelid
        UNION ALL SELECT tableoid, oid, stxowner FROM pg_statistic_ext
            WHERE stxrelid = ANY (replaced)
        UNION ALL SELECT 'pg_class', oid, relowner FROM idgen_private.key_sequences(linked)
        JOIN pg_class ON oid = seq JOIN pg_sequence ON seqrelid = seq
        WHERE seqtypid <> 'bigint'::regtype AND current_setting('idgenctl.keep_sequence')::boolean
    ) remade (class, object, owner)
    WHERE NOT pg_has_role(owner, 'USAGE')
    UNION
    -- A row is mirrored with only pg_catalog on the path, and the old rows may never reach that
    -- name.
    SELECT format('%s names %I without a schema, and is run for each row of table %s: '
        'give it a search_path with ALTER FUNCTION', pg_describe_object(refclassid, refobjid, 0),
            name, rel)
    FROM (SELECT tableoid, oid, conrelid::regclass FROM pg_constraint
        UNION ALL SELECT 'pg_class'::regclass, indexrelid, indrelid FROM pg_index
        UNION ALL SELECT a.tableoid, a.oid, adrelid FROM pg_attrdef a
        JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) WHERE attgenerated <> ''
    ) parts (class, object, rel)
    JOIN pg_depend ON (classid, objid, refclassid) = (class, object, 'pg_proc'::regclass)
    JOIN pg_proc p ON p.oid = refobjid,
        regexp_matches(lower(prosrc), '(?<![\w."])(\w+)\s*\(|\m(?:from|join)\s+(\w+)\M(?!\.)',
            'g') word,
        coalesce(word[1], word[2]) name
    WHERE rel = ANY (replaced) AND concat(proconfig) !~ 'search_path=' AND CASE WHEN word[1] IS NULL
        THEN to_regclass(quote_ident(name)) IS NULL
            AND EXISTS (SELECT FROM pg_class WHERE relname = name)
        ELSE (SELECT bool_and(pronamespace <> 'pg_catalog'::regnamespace) FROM pg_proc
            WHERE proname = name)
        END
    UNION
    SELECT format('%s has no index in which to find its greatest id at once', label)
    FROM unnest(linked)
    WHERE is_key AND NOT current_setting('idgenctl.keep_sequence')::boolean
        AND idgen_private.needs_scan(rel, name)
        AND NOT EXISTS (SELECT FROM idgen_private.convert_sequences(rel, name))
$$;

-- No lock covers a function, or a session's memory of a sequence.
CREATE FUNCTION idgen_private.swap_hazards(linked idgen_private.linked_column[],
    replaced regclass[])
    RETURNS TABLE (message text, hint text)
        LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('%s is made again in the swap', label),
        'A call that is under way at that moment can fail once.'
    FROM idgen_private.convert_dependents(linked, replaced) WHERE class = 'pg_proc'::regclass
    UNION
    SELECT format('the identity''s sequence %s is made again in the swap', seq),
        'lastval() and currval() fail once if the swap comes between them and their INSERT. It gives '
        'a client 30 ms for the call, and waits for one that makes both in a transaction.'
    FROM idgen_private.remade_identities(linked, replaced) seq
$$;

-- For the rehearsal, once it has made the shadows. A child's columns come in the order in which
-- they were added to it and to its parents, which CREATE TABLE cannot always repeat.
CREATE FUNCTION idgen_private.misordered_tables(replaced regclass[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('table %s has its own and its inherited columns in an order that cannot be repeated', rel)
    FROM unnest(replaced) rel WHERE 1 < (SELECT count(DISTINCT ARRAY(
            SELECT attname FROM pg_attribute WHERE attrelid = t AND attnum > 0 AND NOT attisdropped
                AND attname <> 'idgen_ctid' ORDER BY attnum))
        FROM unnest(ARRAY[rel, idgen_private.shadow(rel)::regclass]) t)
$$;

-- Also for the rehearsal. A subscriber stops at a change to a table that it lacks, but skips the
-- changes to one that it has and has not subscribed to.
CREATE FUNCTION idgen_private.subscriber_tables() RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH tables AS (
        SELECT c.oid, relname,
            quote_ident(regexp_replace(regexp_replace(nspname, '^idgen_rehearsal$',
                'idgen_convert'),
                '^idgen_rehearsal_', 'idgen_shadow_')) AS schema
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname ~ '^idgen_rehearsal(_|$)' AND relkind IN ('r', 'p') AND relpersistence = 'p'
    )
    (SELECT DISTINCT format('CREATE SCHEMA %s', schema) FROM tables ORDER BY 1)
    UNION ALL
    (SELECT format('CREATE TABLE %s.%I (%s)', schema, relname, (
        SELECT string_agg(format('%I text', attname), ', ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = oid AND attnum > 0 AND NOT attisdropped))
    FROM tables ORDER BY 1)
$$;

-- A bigint takes up to 8 bytes more in each row and index entry, with its padding.
CREATE FUNCTION idgen_private.shadow_bytes(linked idgen_private.linked_column[], rel regclass)
    RETURNS bigint LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT pg_total_relation_size(oid) + greatest(reltuples, 0) * (
        8 * (SELECT count(*) FROM unnest(linked) l WHERE narrow AND l.rel = oid)
        + CASE WHEN relkind = 'r' AND idgen_private.row_key(oid) IS NULL THEN 32 ELSE 0 END)
    FROM pg_class WHERE oid = rel AND relkind <> 'p'
$$;

-- Changes whenever the shadows that were made would no longer be right. Privileges, triggers and
-- the like are not part of it, since the swap reads them afresh.
CREATE FUNCTION idgen_private.shadow_version(linked idgen_private.linked_column[]) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT encode(sha256(convert_to(concat(replaced::oid[], early::oid[],
        ARRAY(SELECT idgen_private.shadow_creation(linked, replaced, early)),
        ARRAY(SELECT statements FROM idgen_private.shadow_indexes(replaced)),
        ARRAY(SELECT idgen_private.shadow_views(replaced, early)),
        ARRAY(SELECT (attrelid, attnum) FROM pg_attribute
            WHERE attrelid = ANY (replaced) AND attnum > 0 ORDER BY attrelid, attnum),
        ARRAY(SELECT pg_relation_filenode(rel) FROM idgen_private.shadow_tables(replaced)
            WHERE by_ctid)
    ), 'UTF8')), 'hex')
    FROM idgen_private.replaced_tables(linked) replaced, idgen_private.early_views(replaced) early
$$;
