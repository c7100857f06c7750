-- The statements that make an object again as it is now. Each function returns them in order.

CREATE FUNCTION idgen_private.define_comment(class regclass, object oid, part integer DEFAULT 0)
    RETURNS SETOF text LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('COMMENT ON %s %s IS %L',
        upper(regexp_replace(type, '^.* (column|constraint|index)$| object$', '\1') COLLATE "C"),
        identity, description)
    FROM pg_description, pg_identify_object(class, object, part)
    WHERE (classoid, objoid, objsubid) = (class, object, part)
$$;
COMMENT ON FUNCTION idgen_private.define_comment(regclass, oid, integer)
    IS 'the statement that gives an object its comment';

CREATE FUNCTION idgen_private.role_name(role oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    RETURN CASE role WHEN 0::oid THEN 'PUBLIC' ELSE role::regrole::text END;
COMMENT ON FUNCTION idgen_private.role_name(oid) IS 'a role as GRANT would name it';

-- Only the role that made a grant can revoke it, so the same role must make it again.
CREATE FUNCTION idgen_private.define_grants(rel regclass, col name, acl aclitem[])
    RETURNS SETOF text LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM (SELECT min(n) AS n, grantor, format('GRANT %s ON %s TO %s%s',
            string_agg(privilege || coalesce(' (' || quote_ident(col) || ')', ''), ', ' ORDER BY n),
            rel, idgen_private.role_name(grantee),
            CASE WHEN grantable THEN ' WITH GRANT OPTION' END) AS grant_statement
        FROM aclexplode(acl) WITH ORDINALITY e (grantor, grantee, privilege, grantable, n)
        GROUP BY grantor, grantee, grantable) grants
    JOIN pg_class c ON c.oid = rel
    CROSS JOIN unnest(ARRAY[format('SET LOCAL ROLE %s', grantor::regrole), grant_statement,
        format('SET LOCAL ROLE %L', current_setting('role'))]) WITH ORDINALITY s (statement, part)
    WHERE grantor <> relowner OR part = 2
    ORDER BY n, part
$$;
COMMENT ON FUNCTION idgen_private.define_grants(regclass, name, aclitem[])
    IS 'the statements that give a relation or a column these privileges';

CREATE FUNCTION idgen_private.define_column(rel regclass, num smallint) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE ONLY %s ALTER %I SET %s', rel, attname, setting)
    FROM pg_attribute
    JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (rel, num)
    CROSS JOIN unnest(ARRAY[
        'DEFAULT ' || pg_get_expr(adbin, rel),
        'STATISTICS ' || nullif(attstattarget, -1),
        -- Recent minor releases keep an option of their own here, which is not ours to copy.
        (SELECT '(' || string_agg(pair, ', ') || ')' FROM unnest(attoptions) pair
         WHERE NOT starts_with(pair, 'pg_attver=')),
        'STORAGE ' || CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN' WHEN 'm' THEN 'MAIN'
            WHEN 'e' THEN 'EXTERNAL' WHEN 'x' THEN 'EXTENDED' END,
        'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END
    ]) setting
    WHERE (attrelid, attnum) = (rel, num) AND setting IS NOT NULL
    UNION ALL
    SELECT idgen_private.define_grants(rel, attname, attacl)
    FROM pg_attribute WHERE (attrelid, attnum) = (rel, num)
    UNION ALL
    SELECT idgen_private.define_comment('pg_class', rel, num)
$$;
COMMENT ON FUNCTION idgen_private.define_column(regclass, smallint)
    IS 'the statements that give a column its default, options, privileges and comment';

-- The name follows CREATE INDEX as it is given, so it can be empty or begin with CONCURRENTLY.
CREATE FUNCTION idgen_private.define_index(index regclass, name text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat(head, name,
        substr(left(whole, length(whole) - length(predicate)),
            length(head || quote_ident(relname)) + 1),
        ' TABLESPACE ' || quote_ident(spcname), predicate)
    FROM pg_index
    JOIN pg_class c ON c.oid = indexrelid
    LEFT JOIN pg_tablespace s ON s.oid = reltablespace
    CROSS JOIN pg_get_indexdef(index) whole
    CROSS JOIN concat('CREATE ', CASE WHEN indisunique THEN 'UNIQUE ' END, 'INDEX ') head
    CROSS JOIN concat(' WHERE ' || pg_get_expr(indpred, indrelid)) predicate
    WHERE indexrelid = index
$$;
COMMENT ON FUNCTION idgen_private.define_index(regclass, text)
    IS 'the statement that builds an index like this one';

CREATE FUNCTION idgen_private.define_index_settings(index regclass) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE %s %s %I', indrelid::regclass, action, relname)
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    CROSS JOIN LATERAL (VALUES (indisclustered, 'CLUSTER ON'),
        (indisreplident, 'REPLICA IDENTITY USING INDEX')) uses (is_used, action)
    WHERE indexrelid = index AND is_used
    UNION ALL
    SELECT format('ALTER INDEX %s ALTER %s SET STATISTICS %s', index, attnum, attstattarget)
    FROM pg_attribute WHERE attrelid = index AND attstattarget >= 0
    UNION ALL
    SELECT idgen_private.define_comment('pg_class', index)
$$;
COMMENT ON FUNCTION idgen_private.define_index_settings(regclass)
    IS 'the statements that follow the creation of an index';

CREATE FUNCTION idgen_private.define_statistics(statistics oid) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM pg_statistic_ext s, pg_identify_object(s.tableoid, s.oid, 0), unnest(ARRAY[
        pg_get_statisticsobjdef(s.oid),
        'ALTER STATISTICS ' || identity || ' SET STATISTICS ' || nullif(stxstattarget, -1),
        'ALTER STATISTICS ' || identity || ' OWNER TO ' || stxowner::regrole]) statement
    WHERE s.oid = statistics AND statement IS NOT NULL
    UNION ALL
    SELECT idgen_private.define_comment('pg_statistic_ext', statistics)
$$;
COMMENT ON FUNCTION idgen_private.define_statistics(oid)
    IS 'the statements that make a statistics object';

-- A materialized view is left empty. Filling it comes last, once it has its owner again.
CREATE FUNCTION idgen_private.define_view(view regclass) RETURNS SETOF text
    LANGUAGE plpgsql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v pg_class;
    kind text;
    default_grantees text;
BEGIN
    SELECT * INTO v FROM pg_class WHERE oid = view;
    kind := CASE v.relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END;
    RETURN NEXT concat('CREATE ', CASE v.relpersistence WHEN 't' THEN 'TEMP ' END, kind, ' ', view,
        (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = v.relam),
        (SELECT ' WITH ('
                || string_agg(format('%s%I = %L', prefix, option_name, option_value), ', ') || ')'
            FROM (VALUES (v.oid, ''), (v.reltoastrelid, 'toast.')) parts (part, prefix)
            JOIN pg_class c ON c.oid = part CROSS JOIN pg_options_to_table(reloptions)),
        (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace
            WHERE oid = v.reltablespace),
        ' AS', rtrim(pg_get_viewdef(view), ';'), CASE v.relkind WHEN 'm' THEN ' WITH NO DATA' END);

    -- The caller's default privileges have just been applied. The old view may have lacked them.
    SELECT string_agg(DISTINCT idgen_private.role_name(grantee), ', ') INTO default_grantees
    FROM pg_default_acl, aclexplode(defaclacl)
    WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
        AND defaclnamespace IN (0, v.relnamespace);
    IF pg_get_userbyid(v.relowner) <> current_user THEN
        RETURN NEXT format('ALTER %s %s OWNER TO %s', kind, view, v.relowner::regrole);
    END IF;
    IF v.relacl IS NOT NULL OR default_grantees IS NOT NULL THEN
        RETURN NEXT format('REVOKE ALL ON %s FROM %s', view,
            concat_ws(', ', v.relowner::regrole, default_grantees));
        RETURN QUERY SELECT idgen_private.define_grants(view, NULL,
            coalesce(v.relacl, acldefault('r', v.relowner)));
    END IF;

    RETURN QUERY SELECT idgen_private.define_comment('pg_class', view);
    RETURN QUERY SELECT idgen_private.define_column(view, num::smallint)
        FROM generate_series(1, v.relnatts) num;
    RETURN QUERY SELECT unnest(idgen_private.define_index(c.oid, quote_ident(relname))
            || ARRAY(SELECT idgen_private.define_index_settings(c.oid)))
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid
        WHERE indrelid = view AND indisvalid ORDER BY relname;
    RETURN QUERY SELECT idgen_private.define_statistics(oid)
        FROM pg_statistic_ext WHERE stxrelid = view ORDER BY stxname;
END
$$;
COMMENT ON FUNCTION idgen_private.define_view(regclass)
    IS 'the statements that make a view or a materialized view';

CREATE FUNCTION idgen_private.define_firing(rel regclass, what text, name name, state "char")
    RETURNS SETOF text LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE ONLY %s %s %s %I', rel, CASE state WHEN 'D' THEN 'DISABLE'
        WHEN 'R' THEN 'ENABLE REPLICA' WHEN 'A' THEN 'ENABLE ALWAYS' END, what, name)
    WHERE state <> 'O'
$$;
COMMENT ON FUNCTION idgen_private.define_firing(regclass, text, name, "char")
    IS 'the statement that says when a new trigger or rule fires, unless that is the default';

-- The first statement is the one that creates the object.
CREATE FUNCTION idgen_private.define(class regclass, object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    CASE class WHEN 'pg_class'::regclass THEN
        RETURN QUERY SELECT idgen_private.define_view(object);
    WHEN 'pg_rewrite'::regclass THEN
        RETURN NEXT rtrim(pg_get_ruledef(object), ';');
        RETURN QUERY SELECT idgen_private.define_firing(ev_class, 'RULE', rulename, ev_enabled)
            FROM pg_rewrite WHERE oid = object
            UNION ALL SELECT idgen_private.define_comment(class, object);
    WHEN 'pg_policy'::regclass THEN
        RETURN QUERY SELECT concat(
                format('CREATE POLICY %I ON %s AS %s FOR %s TO %s', polname, polrelid::regclass,
                    CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                    CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                        WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                    (SELECT string_agg(idgen_private.role_name(r), ', ') FROM unnest(polroles) r)),
                ' USING (' || pg_get_expr(polqual, polrelid) || ')',
                ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')
            FROM pg_policy WHERE oid = object
            UNION ALL SELECT idgen_private.define_comment(class, object);
    WHEN 'pg_trigger'::regclass THEN
        -- Each partition's copy can be disabled on its own.
        RETURN NEXT pg_get_triggerdef(object);
        RETURN QUERY SELECT unnest(
                ARRAY(SELECT idgen_private.define_firing(rel, 'TRIGGER', t.tgname, t.tgenabled)
                    UNION ALL SELECT idgen_private.define_comment(class, t.oid)
                    UNION ALL SELECT idgen_private.define_comment('pg_constraint', t.tgconstraint)))
            FROM pg_trigger root, idgen_private.convert_family(root.tgrelid) rel, pg_trigger t
            WHERE root.oid = object AND (t.tgrelid, t.tgname) = (rel, root.tgname)
                AND (t.oid = object OR t.tgparentid <> 0);
    END CASE;
END
$$;
COMMENT ON FUNCTION idgen_private.define(regclass, oid)
    IS 'the statements that make a view, rule, policy or trigger';

CREATE FUNCTION idgen_private.define_drop(class regclass, object oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('DROP %s %s', upper(type COLLATE "C"), identity)
    FROM pg_identify_object(class, object, 0)
$$;
COMMENT ON FUNCTION idgen_private.define_drop(regclass, oid)
    IS 'the statement that drops a view, rule, policy or trigger';
