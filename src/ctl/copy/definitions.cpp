#include "ctl/copy/definitions.h"

namespace idgen::ctl {
namespace {

// A catalog row gets a new xmin whenever it changes, so xmin serves as its version. A row of
// pg_class also changes when the table gets a new file, so there the defining columns are read
// instead.
constexpr const char* definitions_query = R"(
    WITH member AS (
        SELECT classid, objid FROM pg_depend
        WHERE refclassid = 'pg_namespace'::regclass
            AND refobjid = (SELECT oid FROM pg_namespace WHERE nspname = $1)
        UNION ALL SELECT 'pg_class'::regclass, unnest($2::oid[])
    ), rel AS (
        SELECT objid AS relid FROM member WHERE classid = 'pg_class'::regclass
    ), part AS (
        TABLE member
        UNION ALL
        SELECT classid, objid FROM rel, LATERAL (
            SELECT * FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = relid
            OFFSET 0) d)
    SELECT md5(string_agg(version, ' ' ORDER BY version)) FROM (
        SELECT xmin::text FROM pg_namespace WHERE nspname = $1
        UNION ALL
        SELECT concat_ws(' ', classid, objid,
            (SELECT string_agg(xmin::text, ' ' ORDER BY objsubid) FROM pg_description
             WHERE (objoid, classoid) = (objid, classid)),
            CASE classid
                WHEN 'pg_class'::regclass THEN concat(
                    (SELECT ROW(relname, relnamespace, relowner, relam, reltablespace, relpersistence,
                                relacl, relrowsecurity, relforcerowsecurity, relispopulated, relreplident,
                                reloptions, relpartbound)
                     FROM pg_class WHERE oid = objid),
                    ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = objid ORDER BY attnum),
                    ARRAY(SELECT xmin FROM pg_inherits WHERE inhrelid = objid ORDER BY inhseqno),
                    ARRAY(SELECT indexrelid::regclass FROM pg_index WHERE indrelid = objid
                          ORDER BY indexrelid),
                    (SELECT xmin FROM pg_sequence WHERE seqrelid = objid))
                WHEN 'pg_type'::regclass THEN concat(
                    (SELECT xmin FROM pg_type WHERE oid = objid),
                    ARRAY(SELECT xmin FROM pg_enum WHERE enumtypid = objid ORDER BY oid),
                    ARRAY(SELECT xmin FROM pg_constraint WHERE contypid = objid ORDER BY oid),
                    ARRAY(SELECT a.xmin FROM pg_type t JOIN pg_attribute a ON attrelid = typrelid
                          WHERE t.oid = objid ORDER BY attnum))
                WHEN 'pg_proc'::regclass THEN (SELECT xmin::text FROM pg_proc WHERE oid = objid)
                WHEN 'pg_policy'::regclass THEN (SELECT xmin::text FROM pg_policy WHERE oid = objid)
                WHEN 'pg_trigger'::regclass THEN (SELECT xmin::text FROM pg_trigger WHERE oid = objid)
                WHEN 'pg_rewrite'::regclass THEN (SELECT xmin::text FROM pg_rewrite WHERE oid = objid)
                WHEN 'pg_constraint'::regclass THEN
                    (SELECT xmin::text FROM pg_constraint WHERE oid = objid)
                WHEN 'pg_default_acl'::regclass THEN
                    (SELECT xmin::text FROM pg_default_acl WHERE oid = objid)
            END)
        FROM (SELECT DISTINCT * FROM part) p
        -- A REFRESH makes a new TOAST table.
        WHERE NOT EXISTS (
            SELECT FROM pg_class WHERE (tableoid, oid, relkind) = (classid, objid, 't') OFFSET 0)
    ) versions (version))";

}  // namespace

std::string definitions_version(Db& db, const std::string& schema) {
    return db.value(definitions_query, schema, "{}");
}

std::string tables_version(Db& db, const std::string& oids) {
    return db.value(definitions_query, "", oids);
}

std::string files_version(Db& db, const std::string& schema) {
    return db.value(R"(
        SELECT array_agg(relfilenode ORDER BY oid) FROM pg_class
        WHERE relnamespace = to_regnamespace($1))",
                    schema);
}

}  // namespace idgen::ctl
