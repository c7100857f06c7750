-- The whole SQL interface, so that no change to it goes unseen. Released lines must stay, but for
-- those in idgen_private. Of its functions, only those that can do more than their caller are listed.
\pset format unaligned
\pset tuples_only on

CREATE TEMP VIEW members AS
    SELECT classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE refclassid = 'pg_extension'::regclass AND extname = 'idgen' AND deptype = 'e';

CREATE FUNCTION pg_temp.grants(acl aclitem[], owner oid) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(privileges, '; ' ORDER BY privileges COLLATE "C"), 'owner only')
    FROM (SELECT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END || ': '
              || string_agg(lower(privilege_type), ', ' ORDER BY privilege_type)
          FROM aclexplode(acl) WHERE grantee <> owner GROUP BY grantee) s (privileges)
$$;

SELECT format(E'%s%s(%s) -> %s\n    %s', nullif(pronamespace::regnamespace::text, 'public') || '.', proname,
    pg_get_function_arguments(oid), pg_get_function_result(oid),
    concat_ws(', ',
        CASE provolatile WHEN 'i' THEN 'immutable' WHEN 's' THEN 'stable' ELSE 'volatile' END,
        CASE proparallel WHEN 's' THEN 'parallel safe' WHEN 'r' THEN 'parallel restricted' ELSE 'parallel unsafe' END,
        CASE WHEN proisstrict THEN 'strict' END,
        CASE WHEN prosecdef THEN 'security definer' END,
        pg_temp.grants(coalesce(proacl, acldefault('f', proowner)), proowner)))
FROM pg_proc JOIN members ON classid = 'pg_proc'::regclass AND objid = oid
WHERE pronamespace = 'public'::regnamespace OR prosecdef OR probin IS NOT NULL
ORDER BY pronamespace, proname, pronargs, pg_get_function_arguments(oid) COLLATE "C";

SELECT format(E'%s %s(%s)\n    %s%s', (pg_identify_object(classid, oid, 0)).type, oid::regclass,
    (SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
     FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND relkind <> 'S'),
    CASE WHEN oid IN (SELECT unnest(extconfig) FROM pg_extension) THEN 'dumped, ' END,
    pg_temp.grants(relacl, relowner))
FROM pg_class c JOIN members ON classid = 'pg_class'::regclass AND objid = oid
ORDER BY relnamespace, relname;

-- From 16 on, array and row types are members too.
CREATE TEMP VIEW objects AS
    SELECT * FROM members WHERE NOT EXISTS (
        SELECT FROM pg_type WHERE classid = 'pg_type'::regclass AND oid = objid AND (typelem <> 0 OR typrelid <> 0))
    UNION ALL
    SELECT tableoid, oid FROM pg_trigger WHERE ('pg_class'::regclass, tgrelid) IN (TABLE members);

SELECT pg_describe_object(classid, objid, 0) COLLATE "C" FROM objects
WHERE classid NOT IN ('pg_proc'::regclass, 'pg_class'::regclass) ORDER BY 1;

-- Nothing lacks a comment.
SELECT pg_describe_object(classid, objid, 0) FROM objects
WHERE obj_description(objid, classid::regclass::name) IS NULL;
