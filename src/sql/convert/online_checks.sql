-- What "idgenctl convert" refuses or warns of, beyond what idgen_convert_column() does.

CREATE FUNCTION idgen_private.online_obstacles(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH columns AS (
        SELECT *, format('column %I of table %s', name, rel) AS label
        FROM idgen_private.online_columns(linked)
    ), tables AS (
        SELECT DISTINCT rel, relnamespace::regnamespace AS schema
        FROM columns JOIN pg_class c ON c.oid = rel
    )
    SELECT format('table %s is part of another conversion, which must be finished or aborted', rel)
    FROM idgen_private.online_unfinished() WHERE twin NOT IN (SELECT twin FROM columns)
    UNION
    SELECT format('Citus manages table %s', rel)
    FROM idgen_private.citus_tables() JOIN unnest(linked) USING (rel) WHERE narrow OR is_key
    UNION
    SELECT format('table %s is in publication %I, whose subscribers would lack the twin column',
        rel, pubname)
    FROM tables JOIN pg_publication_tables ON format('%I.%I', schemaname, tablename) = rel::text
    UNION
    SELECT format('a subscription writes to table %s', rel)
    FROM tables JOIN pg_subscription_rel ON srrelid = rel
    UNION
    SELECT format('row security on table %s could hide rows that must be filled', rel)
    FROM tables WHERE row_security_active(rel)
    UNION
    SELECT format('filling table %s takes the SELECT and UPDATE privileges on it', rel)
    FROM tables
    WHERE NOT (has_table_privilege(rel, 'SELECT') AND has_table_privilege(rel, 'UPDATE'))
    UNION
    SELECT format('building indexes takes the CREATE privilege on schema %s', schema)
    FROM tables WHERE NOT has_schema_privilege(schema, 'CREATE')
    UNION
    SELECT format('%s is an identity column, but is not to get the new default', label)
    FROM columns JOIN pg_attribute ON (attrelid, attnum) = (rel, num)
    WHERE attidentity <> ''
        AND (root, name) NOT IN (SELECT rel, name FROM unnest(linked) WHERE is_key)
    UNION
    SELECT format('%s is generated, so that no trigger can copy it', label)
    FROM columns JOIN pg_attribute ON (attrelid, attnum) = (rel, num) WHERE attgenerated <> ''
    UNION
    -- The swap locks each object that it drops or makes. With no room left for locks, the
    -- application's statements would fail too.
    SELECT format('the swap takes about %s locks, which needs max_locks_per_transaction = %s',
        locks, locks / sessions + 1)
    FROM (SELECT (SELECT count(*) FROM tables) + 3 * (SELECT count(*) FROM columns)
            + 3 * (SELECT count(*) FROM idgen_private.online_indexes(linked))
            + 3 * (SELECT count(*) FROM pg_constraint WHERE contype = 'f'
                AND (conrelid IN (SELECT rel FROM tables) OR confrelid IN (SELECT rel FROM tables)))
        ) needed (locks),
        (SELECT sum(setting::integer) FROM pg_settings WHERE name IN ('max_connections',
            'max_prepared_transactions', 'max_worker_processes', 'max_wal_senders')) room (sessions)
    WHERE locks > sessions * current_setting('max_locks_per_transaction')::integer
    UNION
    SELECT format('%s has a security label', columns.label)
    FROM columns JOIN pg_seclabel ON (classoid, objoid, objsubid) = ('pg_class'::regclass, rel, num)
    UNION
    SELECT format('%s has a privilege that only role %s can grant again', label, grantor::regrole)
    FROM columns JOIN pg_attribute ON (attrelid, attnum) = (rel, num)
    JOIN pg_class c ON c.oid = rel, aclexplode(attacl)
    WHERE grantor <> relowner AND NOT idgen_private.may_become(grantor)
    UNION
    SELECT format('index %s %s, and so cannot be built concurrently', index,
        CASE WHEN indisexclusion THEN 'enforces an exclusion constraint' ELSE 'is deferrable' END)
    FROM idgen_private.online_indexes(linked) JOIN pg_index ON indexrelid = index
    WHERE indisexclusion OR NOT indimmediate
    UNION
    SELECT format('index %s is on whole rows, whose columns would change places',
        indexrelid::regclass)
    FROM tables JOIN pg_index ON indrelid = rel WHERE indexprs::text LIKE '%:varattno 0 %'
    UNION
    SELECT format('%s is NOT VALID, so that a row which breaks it could not be filled',
        pg_describe_object(k.tableoid, k.oid, 0))
    FROM tables JOIN pg_constraint k ON (conrelid, contype, convalidated) = (rel, 'n', false)
    UNION
    SELECT format('%s must be made again, and belongs to role %s',
        pg_describe_object(class, object, 0), owner::regrole)
    FROM (SELECT k.tableoid, k.oid, relowner
        FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
        WHERE k.oid IN (SELECT idgen_private.online_foreign_keys(linked))
        UNION ALL
        SELECT class, object, stxowner FROM idgen_private.convert_dependents(linked)
        JOIN pg_statistic_ext s ON (s.tableoid, s.oid) = (class, object)
    ) remade (class, object, owner)
    WHERE NOT pg_has_role(owner, 'USAGE')
    UNION
    SELECT format('%s has no index in which to find its greatest id at once', label)
    FROM unnest(linked), idgen_private.convert_family(rel) member
    JOIN pg_class c ON c.oid = member AND relkind = 'r'
    WHERE is_key AND NOT narrow AND pg_relation_size(member) > 8 * 2 ^ 20 AND NOT EXISTS (
        SELECT FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
        WHERE (indrelid, attname) = (member, name) AND indisvalid AND indpred IS NULL
            AND pg_index_column_has_property(indexrelid, 1, 'orderable'))
    UNION
    -- As in INSERT INTO history SELECT NEW.*, which would fail as soon as the twin column is added.
    SELECT format('%s inserts whole rows by position', pg_describe_object(t.tableoid, t.oid, 0))
    FROM tables JOIN pg_trigger t ON tgrelid = rel AND tgparentid = 0 AND tgenabled IN ('O', 'A')
    JOIN pg_proc p ON p.oid = tgfoid
    WHERE prosrc ~* '\minsert\s+into\M[^;]*(\mselect|\mvalues\s*\(|,)\s*\(?(new|old|\$1)\)?\.\*'
        OR (coalesce(tgnewtable, tgoldtable) IS NOT NULL
            AND prosrc ~* '\minsert\s+into\M[^;]*(\mselect|,)\s*(\w+\.)?\*')
    UNION
    SELECT format('%s names the columns of a table by position', label)
    FROM idgen_private.convert_dependents(linked) d JOIN pg_rewrite r ON ev_class = d.rel
    WHERE fate = 'remade' AND d.object IN (r.oid, ev_class) AND EXISTS (SELECT FROM tables t
        WHERE pg_get_ruledef(r.oid)
            ~ (idgen_private.word_pattern(t.rel::text) || ' (\w+|"[^"]+")\('))
$$;
COMMENT ON FUNCTION idgen_private.online_obstacles(idgen_private.linked_column[])
    IS 'what would stop only the online conversion';

CREATE FUNCTION idgen_private.online_hazards(linked idgen_private.linked_column[])
    RETURNS TABLE (message text, hint text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH moved AS (
        SELECT rel, relname, reltype, string_agg(quote_ident(name), ', ' ORDER BY num) AS names
        FROM idgen_private.online_columns(linked) JOIN pg_class c ON c.oid = rel
        WHERE depth = 0 GROUP BY rel, relname, reltype
        HAVING min(num) < (SELECT max(attnum) FROM pg_attribute
            WHERE attrelid = rel AND NOT attisdropped AND NOT idgen_private.is_twin(attname)
                AND (rel, attnum) NOT IN (SELECT rel, num FROM unnest(linked) WHERE narrow))
    )
    SELECT format('the columns of table %s will change order: %s will come last', rel, names),
        'An INSERT or COPY without a list of columns, and code that reads SELECT * by position, '
        'must be changed first.'
    FROM moved
    UNION
    SELECT format('%s seems to rely on the order of the columns of table %s',
            pg_describe_object('pg_proc'::regclass, (function).oid, 0), rel),
        'Have it name the columns on both sides first, or it will put values in the wrong ones.'
    FROM moved JOIN idgen_private.user_functions()
        ON strpos(lower(source), lower(relname)) > 0 OR (function).prorettype = reltype
    CROSS JOIN concat('\s+(\S+\.)?"?', idgen_private.word_pattern(relname)) word
    WHERE source ~* ('\minsert\s+into' || word || '"?\s+(values|select)\M')
        OR source ~* ('\minsert\s+into\M[^;]*(\mselect|,)\s*(\w+\.)?\*[^;]*\mfrom' || word)
        OR (((function).prorettype = reltype OR source ~* (word || '"?%rowtype'))
            AND source !~* '(\mselect|\mreturning)\s+(\w+\.)?\*')
    UNION
    SELECT format('the swap will lock %s tables, partitions and views at once', n),
        'It can take 10 ms for each. For a shorter wait, convert fewer keys in a run.'
    FROM (SELECT count(*) FROM unnest(idgen_private.convert_relations(linked)) rel
        JOIN pg_class c ON c.oid = rel AND relkind <> 'S'
        CROSS JOIN idgen_private.convert_family(rel)) locks (n)
    WHERE n > 50
    UNION
    SELECT format('materialized view %s will be filled again', view),
        'If that takes more than a moment, it cannot be read from the swap until it is done.'
    FROM idgen_private.convert_refills(linked) view
$$;
COMMENT ON FUNCTION idgen_private.online_hazards(idgen_private.linked_column[])
    IS 'what the online conversion does differently';
