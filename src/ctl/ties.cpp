// How a schema hangs together with the rest of its database, according to pg_depend.
#include "move.h"

namespace idgen::ctl {
namespace {

// "member" is the schema, what it contains, and their parts: all that DROP SCHEMA should take.
constexpr const char* dependencies_query = R"(
    WITH RECURSIVE member (classid, objid) AS (
        SELECT tableoid, oid FROM pg_namespace WHERE nspname = %1$L
        UNION
        SELECT d.classid, d.objid
        FROM member m, LATERAL (
            SELECT * FROM pg_depend WHERE refclassid = m.classid AND refobjid = m.objid OFFSET 0) d
        WHERE (d.deptype <> 'n' OR d.refclassid = 'pg_namespace'::regclass)
            AND d.classid::regclass::text !~ '^pg_(extension|publication)'
            AND coalesce((pg_identify_object(d.classid, d.objid, 0)).schema, %1$L)
                IN (%1$L, 'pg_toast')
    ), inward AS (
        SELECT d.* FROM member m JOIN pg_depend d ON (refclassid, refobjid) = (m.classid, m.objid)
        WHERE (d.classid, d.objid) NOT IN (TABLE member)
    ), outward AS (
        SELECT d.* FROM member JOIN pg_depend d USING (classid, objid)
        WHERE (refclassid, refobjid) NOT IN (TABLE member)
    )
    -- Rows elsewhere do not come along, so a tie to a relation counts in either direction.
    SELECT 'tie', pg_describe_object(classid, objid, 0) || ' depends on ' ||
        min(pg_describe_object(refclassid, refobjid, 0)), NULL, NULL, NULL
    FROM (TABLE inward UNION ALL SELECT * FROM outward WHERE refclassid = 'pg_class'::regclass) d
    GROUP BY classid, objid
    UNION
    SELECT 'need', pg_describe_object(refclassid, refobjid, 0),
        type, object_names::text, object_args::text
    FROM outward, pg_identify_object_as_address(refclassid, refobjid, 0)
    WHERE refclassid <> 'pg_class'::regclass
    UNION
    SELECT 'need', 'tablespace ' || quote_ident(spcname), 'tablespace', ARRAY[spcname]::text, '{}'
    FROM pg_class JOIN pg_tablespace t ON t.oid = reltablespace
    WHERE relnamespace = to_regnamespace(%1$L)
    UNION
    SELECT 'role', pg_get_userbyid(role), bool_or(owns)::text, NULL, NULL
    FROM (
        SELECT refobjid, deptype = 'o' FROM member JOIN pg_shdepend USING (classid, objid)
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND refclassid = 'pg_authid'::regclass
        -- The bootstrap superuser is not in pg_shdepend.
        UNION SELECT nspowner, true FROM pg_namespace WHERE nspname = %1$L
        UNION SELECT relowner, true FROM pg_class WHERE relnamespace = to_regnamespace(%1$L)
    ) r (role, owns)
    GROUP BY role
    ORDER BY 1, 2)";

}  // namespace

Dependencies find_dependencies(Db& db, const std::string& schema) {
    Dependencies found;
    for (const Row& row : db.query(dependencies_query, schema)) {
        if (row[0] == "tie") {
            found.ties.push_back(row[1]);
        } else {
            (row[0] == "need" ? found.needs : found.roles).emplace_back(row.begin() + 1, row.end());
        }
    }
    return found;
}

}  // namespace idgen::ctl
