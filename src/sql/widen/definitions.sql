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
CREATE FUNCTION idgen_private.define_grants(target text, owner oid, col name, acl aclitem[])
    RETURNS SETOF text LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT statement
    FROM (SELECT min(n) AS n, grantor, format('GRANT %s ON %s TO %s%s',
            string_agg(privilege || coalesce(' (' || quote_ident(col) || ')', ''), ', ' ORDER BY n),
            target, idgen_private.role_name(grantee),
            CASE WHEN grantable THEN ' WITH GRANT OPTION' END) AS grant_statement
        FROM aclexplode(acl) WITH ORDINALITY e (grantor, grantee, privilege, grantable, n)
        GROUP BY grantor, grantee, grantable) grants
    CROSS JOIN unnest(ARRAY[format('SET LOCAL ROLE %s', grantor::regrole), grant_statement,
        format('SET LOCAL ROLE %L', current_setting('role'))]) WITH ORDINALITY s (statement, part)
    WHERE grantor <> owner OR part = 2
    ORDER BY n, part
$$;
COMMENT ON FUNCTION idgen_private.define_grants(text, oid, name, aclitem[])
    IS 'the statements that give an object or a column these privileges';

-- A new object has got the caller's default privileges, which the old one may have lacked. "type"
-- is as in pg_default_acl.
CREATE FUNCTION idgen_private.define_privileges(target text, type "char", schema oid, owner oid,
        acl aclitem[])
    RETURNS SETOF text LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest(format('REVOKE ALL ON %s FROM %s', target,
            concat_ws(', ', CASE type WHEN 'f' THEN 'PUBLIC' END, owner::regrole, grantees))
        || ARRAY(SELECT idgen_private.define_grants(target, owner, NULL,
            coalesce(acl, acldefault(lower(type)::"char", owner)))))
    FROM (SELECT string_agg(DISTINCT idgen_private.role_name(grantee), ', ') AS grantees
        FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = type
            AND defaclnamespace IN (0, schema)) defaults
    WHERE acl IS NOT NULL OR grantees IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_private.define_privileges(text, "char", oid, oid, aclitem[])
    IS 'the statements that give a new object exactly these privileges';

CREATE FUNCTION idgen_private.define_owner(target text, owner oid) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER %s OWNER TO %s', target, owner::regrole)
    WHERE pg_get_userbyid(owner) <> current_user
$$;
COMMENT ON FUNCTION idgen_private.define_owner(text, oid)
    IS 'the statement that gives a new object to its owner, unless that is the caller';

CREATE FUNCTION idgen_private.define_options(rel regclass) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT '(' || string_agg(format('%s%I = %L', prefix, option_name, option_value), ', '
        ORDER BY prefix, ordinality) || ')'
    FROM pg_class r, LATERAL (VALUES (r.oid, ''), (r.reltoastrelid, 'toast.')) parts (part, prefix)
    JOIN pg_class c ON c.oid = part CROSS JOIN pg_options_to_table(c.reloptions) WITH ORDINALITY
    WHERE r.oid = rel
$$;
COMMENT ON FUNCTION idgen_private.define_options(regclass)
    IS 'a relation''s options, in parentheses, or null if it has none';

-- "target" is the name of the relation that the statements are for, which may be a copy.
CREATE FUNCTION idgen_private.define_column_options(rel regclass, target text) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE ONLY %s ALTER %I SET %s', target, attname, setting)
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    CROSS JOIN unnest(ARRAY[
        'STATISTICS ' || nullif(attstattarget, -1),
        -- Recent minor releases keep an option of their own here, which is not ours to copy.
        (SELECT '(' || string_agg(pair, ', ') || ')' FROM unnest(attoptions) pair
         WHERE NOT starts_with(pair, 'pg_attver=')),
        'STORAGE ' || CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN' WHEN 'm' THEN 'MAIN'
            WHEN 'e' THEN 'EXTERNAL' WHEN 'x' THEN 'EXTENDED' END,
        'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END
    ]) setting
    WHERE attrelid = rel AND attnum > 0 AND setting IS NOT NULL ORDER BY attnum, setting
$$;
COMMENT ON FUNCTION idgen_private.define_column_options(regclass, text)
    IS 'the statements that say how a relation''s columns are stored and analyzed';

CREATE FUNCTION idgen_private.define_trimmings(rel regclass) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.define_privileges(rel::text, 'r', relnamespace, relowner, relacl)
    FROM pg_class WHERE oid = rel
    UNION ALL
    SELECT idgen_private.define_grants(rel::text, relowner, attname, attacl)
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE attrelid = rel AND attacl IS NOT NULL AND NOT attisdropped
    UNION ALL
    SELECT format('ALTER TABLE ONLY %s %s', rel, string_agg(
        format('ALTER %I SET DEFAULT %s', attname, pg_get_expr(adbin, rel)), ', ' ORDER BY attnum))
    FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = rel AND attgenerated = '' HAVING count(*) > 0
    UNION ALL
    SELECT idgen_private.define_comment('pg_class', rel, objsubid)
    FROM pg_description WHERE (objoid, classoid) = (rel, 'pg_class'::regclass)
$$;
COMMENT ON FUNCTION idgen_private.define_trimmings(regclass)
    IS 'the statements that give a table or view and its columns privileges, defaults and comments';

-- "head" replaces the index's name and its table, as in "name ON ONLY table".
CREATE FUNCTION idgen_private.define_index(index regclass, head text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT concat(command, head,
        substr(left(whole, length(whole) - length(predicate)), 1 + length(format('%s%I ON %s%s',
            command, relname, CASE relkind WHEN 'I' THEN 'ONLY ' END, indrelid::regclass))),
        ' TABLESPACE ' || quote_ident(spcname), predicate)
    FROM pg_index
    JOIN pg_class c ON c.oid = indexrelid
    LEFT JOIN pg_tablespace s ON s.oid = reltablespace
    CROSS JOIN pg_get_indexdef(index) whole
    CROSS JOIN concat('CREATE ', CASE WHEN indisunique THEN 'UNIQUE ' END, 'INDEX ') command
    CROSS JOIN concat(' WHERE ' || pg_get_expr(indpred, indrelid)) predicate
    WHERE indexrelid = index
$$;
COMMENT ON FUNCTION idgen_private.define_index(regclass, text)
    IS 'the statement that builds an index like this one';

CREATE FUNCTION idgen_private.define_index_extras(index regclass, target text) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER INDEX %s ALTER %s SET STATISTICS %s', target, attnum, attstattarget)
    FROM pg_attribute WHERE attrelid = index AND attstattarget >= 0
    UNION ALL
    SELECT format('ALTER INDEX %s DEPENDS ON EXTENSION %I', target, extname)
    FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE (classid, objid, deptype) = ('pg_class'::regclass, index, 'x')
$$;
COMMENT ON FUNCTION idgen_private.define_index_extras(regclass, text)
    IS 'the statements that give an index what its definition leaves out';

CREATE FUNCTION idgen_private.define_index_settings(index regclass) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('ALTER TABLE %s %s %I', indrelid::regclass, action, relname)
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    CROSS JOIN LATERAL (VALUES (indisclustered, 'CLUSTER ON'),
        (indisreplident, 'REPLICA IDENTITY USING INDEX')) uses (is_used, action)
    WHERE indexrelid = index AND is_used
    UNION ALL
    SELECT idgen_private.define_comment('pg_class', index)
$$;
COMMENT ON FUNCTION idgen_private.define_index_settings(regclass)
    IS 'the statements that give an index its uses and its comment';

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
CREATE FUNCTION idgen_private.define_view(view regclass, target text, query text) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest(concat('CREATE ', CASE relpersistence WHEN 't'
        THEN 'TEMP ' END, kind, ' ', target,
            (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = relam),
            ' WITH ' || idgen_private.define_options(view),
            (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace
                WHERE oid = reltablespace),
            ' AS', rtrim(query, ';'), CASE relkind WHEN 'm' THEN ' WITH NO DATA' END)
        || ARRAY(SELECT idgen_private.define_owner(kind || ' ' || target, relowner)))
    FROM pg_class, concat(CASE relkind WHEN 'm' THEN 'MATERIALIZED ' END, 'VIEW') kind
    WHERE oid = view
    UNION ALL
    SELECT idgen_private.define_column_options(view, target)
$$;
COMMENT ON FUNCTION idgen_private.define_view(regclass, text, text)
    IS 'the statements that make a view or a materialized view, with this name and query';

CREATE FUNCTION idgen_private.define_function(function regprocedure) RETURNS SETOF text
    LANGUAGE sql STABLE ROWS 3 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest(rtrim(pg_get_functiondef(function), E'\n') || ARRAY(
        SELECT idgen_private.define_owner(target, proowner)
        UNION ALL SELECT idgen_private.define_privileges(target, 'f', pronamespace, proowner,
            proacl)
        UNION ALL SELECT idgen_private.define_comment('pg_proc', function)))
    FROM pg_proc, concat('ROUTINE ', function) target WHERE oid = function
$$;
COMMENT ON FUNCTION idgen_private.define_function(regprocedure)
    IS 'the statements that make a function or a procedure';

-- Lists of columns and row filters came with 15.
CREATE FUNCTION idgen_private.define_publishing(membership oid) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    choice text;
BEGIN
    IF current_setting('server_version_num')::integer >= 150000 THEN
        SELECT concat(
            (SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')'
                FROM pg_attribute WHERE attrelid = prrelid AND attnum = ANY (prattrs)),
            ' WHERE (' || pg_get_expr(prqual, prrelid) || ')')
        INTO choice FROM pg_publication_rel WHERE oid = membership;
    END IF;
    RETURN format('ALTER PUBLICATION %I ADD TABLE ONLY %s%s', pubname, prrelid::regclass, choice)
    FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE r.oid = membership;
END
$$;
COMMENT ON FUNCTION idgen_private.define_publishing(oid)
    IS 'the statement that adds a table to a publication';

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
        RETURN QUERY SELECT idgen_private.define_view(object, object::regclass::text,
                pg_get_viewdef(object))
            UNION ALL SELECT idgen_private.define_trimmings(object);
        RETURN QUERY SELECT unnest(
                idgen_private.define_index(c.oid, format('%I ON %s', relname, object::regclass))
                || ARRAY(SELECT idgen_private.define_index_extras(c.oid, c.oid::regclass::text)
                    UNION ALL SELECT idgen_private.define_index_settings(c.oid)))
            FROM pg_index JOIN pg_class c ON c.oid = indexrelid
            WHERE indrelid = object AND indisvalid ORDER BY relname;
        RETURN QUERY SELECT idgen_private.define_statistics(oid)
            FROM pg_statistic_ext WHERE stxrelid = object ORDER BY stxname;
    WHEN 'pg_proc'::regclass THEN
        RETURN QUERY SELECT idgen_private.define_function(object);
    WHEN 'pg_publication_rel'::regclass THEN
        RETURN NEXT idgen_private.define_publishing(object);
    WHEN 'pg_attrdef'::regclass THEN
        RETURN QUERY SELECT format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s', adrelid::regclass,
                attname, pg_get_expr(adbin, adrelid))
            FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
            WHERE oid = object;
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
    IS 'the statements that make an object that a conversion has dropped';

CREATE FUNCTION idgen_private.define_drop(class regclass, object oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(
        (SELECT format('ALTER TABLE ONLY %s ALTER %I DROP DEFAULT', adrelid::regclass, attname)
            FROM pg_attrdef a JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
            WHERE (a.tableoid, a.oid) = (class, object)),
        (SELECT format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, prrelid::regclass)
            FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
            WHERE (r.tableoid, r.oid) = (class, object)),
        format('DROP %s %s', upper(type COLLATE "C"), identity))
    FROM pg_identify_object(class, object, 0)
$$;
COMMENT ON FUNCTION idgen_private.define_drop(regclass, oid)
    IS 'the statement that drops an object that define() can make again';
