-- The obstacles to a conversion that the catalogs show. Looking for them first lets a dry run
-- report them, and keeps a real run from failing after an hour's rewrite.

CREATE FUNCTION idgen_private.convert_column_obstacles(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH widened AS (
        SELECT l.*, c.reltype, c.reloftype FROM unnest(linked) l JOIN pg_class c ON c.oid = rel
        WHERE narrow
    ), keys AS (
        SELECT * FROM unnest(linked) WHERE is_key
    ), changed AS (
        SELECT rel FROM widened UNION SELECT idgen_private.convert_family(rel) FROM keys
        UNION SELECT unnest(replaced)
    )
    SELECT format('%s has type %s, a domain narrower than bigint', label, type)
    FROM widened WHERE type NOT IN ('smallint'::regtype, 'integer'::regtype)
    UNION
    SELECT format('%s is defined by type %s', label, reloftype::regtype)
    FROM widened WHERE reloftype <> 0
    UNION
    -- A row type can also be stored inside an array, a domain, a range or another row type.
    SELECT format('%s stores rows of table %s', pg_describe_object(classid, objid, objsubid), rel)
    FROM (WITH RECURSIVE holders (rel, type) AS (
            SELECT rel, reltype FROM widened
            UNION
            SELECT rel, coalesce(c.reltype, objid) FROM holders
            JOIN pg_depend ON (refclassid, refobjid) = ('pg_type'::regclass, type)
            LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
                AND c.relkind IN ('c', 'v')
            WHERE classid = refclassid OR c.oid IS NOT NULL
        ) TABLE holders) holders
    JOIN pg_depend ON (refclassid, refobjid) = ('pg_type'::regclass, type)
    JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid) AND c.relkind IN ('r', 'p', 'm', 'i')
    UNION
    SELECT format('%s refers to column %I of table %s, which would stay narrower than bigint',
        label, a.attname, a.attrelid::regclass)
    FROM keys
    JOIN pg_constraint c ON c.conrelid = rel AND c.contype = 'f' AND c.conparentid = 0
    JOIN pg_attribute a ON a.attrelid = confrelid
        AND a.attnum = confkey[array_position(conkey, num)]
    WHERE a.attlen IN (2, 4) AND (a.attrelid, a.attnum) NOT IN (SELECT rel, num FROM unnest(linked))
    UNION
    SELECT format('foreign table %s keeps its rows on another server', rel)
    FROM changed JOIN pg_foreign_table ON ftrelid = rel
    UNION
    SELECT format('table %s belongs to role %s', rel, relowner::regrole)
    FROM changed JOIN pg_class c ON c.oid = rel WHERE NOT pg_has_role(relowner, 'USAGE')
    UNION
    SELECT format('table %s is a temporary table of another session', rel)
    FROM changed JOIN pg_class c ON c.oid = rel WHERE pg_is_other_temp_schema(relnamespace)
    UNION
    SELECT format('row security on table %s could hide its greatest id', rel)
    FROM keys WHERE row_security_active(rel)
    UNION
    SELECT idgen_private.untied_defaults(linked)
    UNION
    SELECT format(problem, t.oid::regclass)
    FROM idgen_private.convert_foreign_keys(linked, replaced) JOIN pg_class t ON t.oid = confrelid
    CROSS JOIN LATERAL (VALUES
        ('row security on table %s could hide rows that a foreign key refers to',
            t.relforcerowsecurity AND row_security_active(t.oid)
            AND pg_has_role(t.relowner, 'USAGE') AND t.oid NOT IN (SELECT rel FROM keys)),
        ('a foreign key must be made again, which takes the REFERENCES privilege on table %s',
            false = ANY (SELECT has_column_privilege(t.oid, unnest(confkey), 'REFERENCES')))
    ) problems (problem, is_there)
    WHERE is_there
$$;
COMMENT ON FUNCTION idgen_private.convert_column_obstacles(idgen_private.linked_column[],
        regclass[])
    IS 'why these columns cannot be converted';

CREATE FUNCTION idgen_private.may_become(role oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT pg_has_role(role, CASE WHEN current_setting('server_version_num')::integer < 160000
        THEN 'MEMBER' ELSE 'SET' END)
$$;
COMMENT ON FUNCTION idgen_private.may_become(oid) IS 'whether the caller may SET ROLE to this one';

CREATE FUNCTION idgen_private.convert_dependent_obstacles(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    -- Views and functions stand alone: they have an owner and privileges of their own.
    WITH dependents AS (
        SELECT * FROM idgen_private.convert_dependents(linked, replaced)
    ), remade AS (
        SELECT d.*, coalesce(pubowner, proowner, relowner) AS owner, relispopulated, prolang,
            coalesce(pronamespace, relnamespace) AS schema, coalesce(proacl, relacl) AS acl,
            step < 100 AS stands_alone
        FROM dependents d LEFT JOIN pg_class c ON c.oid = rel
        LEFT JOIN pg_proc f ON (f.tableoid, f.oid) = (class, object)
        LEFT JOIN pg_publication_rel u ON (u.tableoid, u.oid) = (class, object)
        LEFT JOIN pg_publication p ON p.oid = prpubid
        WHERE fate = 'remade'
    )
    SELECT format('%s depends on %s', label, needs) FROM dependents WHERE fate = 'obstacle'
    UNION
    -- GROUP BY can rely on a primary key of which the column is only an INCLUDE.
    SELECT format('%s depends on %s', pg_describe_object(classid, objid, 0), label)
    FROM dependents JOIN pg_depend ON (refclassid, refobjid, deptype) = (class, object, 'n')
    LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
    WHERE kind = 'table constraint' AND NOT EXISTS (SELECT FROM dependents d
        WHERE d.object IN (objid, ev_class))
    UNION
    SELECT format('%s depends on %s, and %s', label, needs, problem)
    FROM remade CROSS JOIN LATERAL (
        SELECT format('belongs to role %s', owner::regrole)
        WHERE NOT pg_has_role(owner, 'USAGE')
            OR (stands_alone AND NOT idgen_private.may_become(owner))
        UNION ALL
        SELECT 'is temporary in another session' WHERE pg_is_other_temp_schema(schema)
        UNION ALL
        SELECT format('belongs to %s', pg_describe_object(refclassid, refobjid, 0))
        FROM pg_depend WHERE (classid, objid) = (class, object) AND deptype IN ('e', 'x')
        UNION ALL
        SELECT 'has a security label' FROM pg_seclabel WHERE (classoid, objoid) = (class, object)
        UNION ALL
        SELECT format('role %I may not create it in schema %s', rolname, schema::regnamespace)
        FROM pg_roles r
        WHERE stands_alone AND (r.oid = owner OR rolname = current_user)
            AND NOT has_schema_privilege(r.oid, schema, 'CREATE')
            AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
        UNION ALL
        SELECT format('has a privilege that only role %s can grant again', grantor::regrole)
        FROM (SELECT acl UNION ALL
            SELECT attacl FROM pg_attribute WHERE attrelid = rel) a (list), aclexplode(list)
        WHERE stands_alone AND grantor <> owner AND NOT idgen_private.may_become(grantor)
        UNION ALL
        SELECT format('its owner may not read %s to fill it again', refobjid::regclass)
        FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
        WHERE kind = 'materialized view' AND relispopulated AND r.ev_class = object
            AND refclassid = class AND refobjid <> object
            AND NOT has_column_privilege(owner, refobjid,
                nullif(refobjsubid, 0)::smallint, 'SELECT')
        UNION ALL
        SELECT format('only a superuser may use its language, %I', lanname) FROM pg_language
        WHERE oid = prolang AND NOT lanpltrusted AND current_setting('is_superuser') = 'off'
        UNION ALL
        SELECT format('making it again takes the EXECUTE privilege on %s', tgfoid::regprocedure)
        FROM pg_trigger t
        WHERE (t.tableoid, t.oid) = (class, object)
            AND NOT has_function_privilege(tgfoid, 'EXECUTE')
    ) problems (problem)
$$;
COMMENT ON FUNCTION idgen_private.convert_dependent_obstacles(idgen_private.linked_column[],
        regclass[])
    IS 'what depends on these columns and cannot be made again';
