#include "ctl/catalog/dependencies.h"

namespace idgen::ctl {
namespace {

// Begins each query below. "member" is the schema $1, what it contains, and their parts: all that
// DROP SCHEMA should take. "inward" and "outward" are the dependencies that cross its border.
// "borrowed" is the types and functions outside that it uses, and those that they use in turn,
// short of what belongs to an extension.
constexpr const char* members = R"(
    WITH RECURSIVE member (classid, objid) AS (
        SELECT tableoid, oid FROM pg_namespace WHERE nspname = $1::text
        UNION
        SELECT d.classid, d.objid
        FROM member m, LATERAL (
            SELECT * FROM pg_depend WHERE refclassid = m.classid AND refobjid = m.objid OFFSET 0) d
        WHERE (d.deptype <> 'n' OR d.refclassid = 'pg_namespace'::regclass)
            AND d.classid::regclass::text !~ '^pg_(extension|publication)'
            AND coalesce((pg_identify_object(d.classid, d.objid, 0)).schema, $1)
                IN ($1, 'pg_toast')
    ), inward AS (
        SELECT d.* FROM member m JOIN pg_depend d ON (refclassid, refobjid) = (m.classid, m.objid)
        WHERE (d.classid, d.objid) NOT IN (TABLE member)
    ), outward AS (
        SELECT d.* FROM member JOIN pg_depend d USING (classid, objid)
        WHERE (refclassid, refobjid) NOT IN (TABLE member) AND NOT EXISTS (
            SELECT FROM pg_trigger t  -- A change log stays behind.
            WHERE (t.tableoid, t.oid) = (classid, objid) AND tgname ^@ 'idgen_log')
    ), reached (classid, objid) AS (
        SELECT refclassid, refobjid FROM outward
        UNION
        SELECT d.refclassid, d.refobjid
        FROM reached r
            LEFT JOIN pg_type t ON (t.tableoid, t.oid) = (r.classid, r.objid),
            LATERAL (VALUES (r.classid, r.objid), ('pg_class'::regclass, t.typrelid)) part (c, o),
            LATERAL (SELECT * FROM pg_depend WHERE classid = c AND objid = o OFFSET 0) d
        WHERE r.classid IN ('pg_type'::regclass, 'pg_proc'::regclass)
    ), borrowed AS (
        SELECT * FROM reached r
        WHERE classid IN ('pg_type'::regclass, 'pg_proc'::regclass) AND NOT EXISTS (
            SELECT FROM pg_depend WHERE (classid, objid, deptype) = (r.classid, r.objid, 'e'))
    ))";

// The rows of a table in another schema do not move with the shard. So a dependency on a relation
// outside is an obstacle, just as one from outside is. The exception is a foreign key to a table
// that is in no shard, which the target checks against its own table of that name.
constexpr const char* ties_query = R"(
    SELECT DISTINCT pg_describe_object(classid, objid, 0) || ' depends on ' ||
        min(pg_describe_object(refclassid, refobjid, 0)) COLLATE "C"
    FROM (TABLE inward UNION ALL SELECT * FROM outward WHERE refclassid = 'pg_class'::regclass
              AND NOT (classid = 'pg_constraint'::regclass AND EXISTS (
                  SELECT FROM pg_constraint k JOIN pg_class c ON c.oid = confrelid
                  WHERE k.oid = objid AND relnamespace::regnamespace::text !~ '^shard_[0-9]'))) d
    GROUP BY classid, objid
    ORDER BY 1)";

constexpr const char* needs_query = R"(
    SELECT pg_describe_object(refclassid, refobjid, 0) AS description, type,
        object_names::text AS names, object_args::text AS arguments
    FROM outward, pg_identify_object_as_address(refclassid, refobjid, 0)
    WHERE refclassid <> 'pg_class'::regclass OR classid = 'pg_constraint'::regclass AND type = 'table'
    UNION
    SELECT 'tablespace ' || quote_ident(spcname), 'tablespace', ARRAY[spcname]::text, '{}'
    FROM pg_class JOIN pg_tablespace t ON t.oid = reltablespace
    WHERE relnamespace = to_regnamespace($1)
    ORDER BY description)";

constexpr const char* borrowed_query = R"(
    SELECT pg_describe_object(classid, objid, 0) AS description, type,
        object_names::text AS names, object_args::text AS arguments
    FROM borrowed, pg_identify_object_as_address(classid, objid, 0)
    ORDER BY description)";

constexpr const char* code_schemas_query = R"(
    SELECT DISTINCT (pg_identify_object(classid, objid, 0)).schema
    FROM (SELECT * FROM member WHERE classid = 'pg_proc'::regclass UNION TABLE reached) o
    WHERE classid IN ('pg_proc'::regclass, 'pg_type'::regclass, 'pg_operator'::regclass)
        AND NOT EXISTS (
            SELECT FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
            WHERE (classid, objid, deptype, extname) = (o.classid, o.objid, 'e', 'idgen'))
    ORDER BY 1)";

constexpr const char* tickets_query = R"re(
    SELECT DISTINCT pg_describe_object(classid, objid, 0) AS caller, counter
    FROM (TABLE member UNION TABLE borrowed) o
        LEFT JOIN pg_attrdef a ON (a.tableoid, a.oid) = (classid, objid)
        LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
        LEFT JOIN pg_type t ON (t.tableoid, t.oid) = (classid, objid)
        LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid),
        idgen_private.generator_calls(concat_ws(' ', pg_get_expr(adbin, adrelid),
            pg_get_ruledef(r.oid), typdefault, prosrc, pg_get_function_sqlbody(p.oid)))
    WHERE generator ^@ 'next_ticket'
    ORDER BY 1, 2)re";

constexpr const char* roles_query = R"(
    SELECT pg_get_userbyid(role) AS name, bool_or(owns) AS owns_something
    FROM (
        SELECT refobjid, deptype = 'o' FROM member JOIN pg_shdepend USING (classid, objid)
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND refclassid = 'pg_authid'::regclass
        -- The bootstrap superuser is not in pg_shdepend.
        UNION SELECT nspowner, true FROM pg_namespace WHERE nspname = $1
        UNION SELECT relowner, true FROM pg_class WHERE relnamespace = to_regnamespace($1)
    ) r (role, owns)
    GROUP BY role
    ORDER BY name)";

// Tables and functions outside the shards whose names occur in the bodies of the schema's
// functions, and which the schema itself does not have. A word can be there by chance.
constexpr const char* mentions_query = R"(
    WITH named (class, oid, name, namespace) AS (
        SELECT tableoid, oid, relname, relnamespace FROM pg_class WHERE relkind NOT IN ('i', 'I')
        UNION ALL SELECT tableoid, oid, proname, pronamespace FROM pg_proc
    ), word AS (
        SELECT lower(regexp_split_to_table(prosrc, '\W+')) FROM pg_proc
        WHERE pronamespace = to_regnamespace($1)
        EXCEPT SELECT lower(name) FROM named WHERE namespace = to_regnamespace($1))
    SELECT pg_describe_object(class, named.oid, 0) AS description, type,
        object_names::text AS names, object_args::text AS arguments
    FROM named JOIN pg_namespace n ON n.oid = namespace,
        pg_identify_object_as_address(class, named.oid, 0)
    WHERE lower(name) IN (TABLE word) AND nspname !~ '^(shard_[0-9]|pg_|idgen_|information_schema$)'
    ORDER BY 1)";

}  // namespace

Strings find_ties(Db& db, const std::string& schema) {
    return db.column(Sql("%s %s", members, ties_query), schema);
}

Rows find_needs(Db& db, const std::string& schema) {
    return db.query(Sql("%s %s", members, needs_query), schema);
}

Rows find_borrowed(Db& db, const std::string& schema) {
    return db.query(Sql("%s %s", members, borrowed_query), schema);
}

Rows find_mentioned(Db& db, const std::string& schema) { return db.query(mentions_query, schema); }

Strings find_schemas_of_code(Db& db, const std::string& schema) {
    return db.column(Sql("%s %s", members, code_schemas_query), schema);
}

Rows find_ticket_calls(Db& db, const std::string& schema) {
    return db.query(Sql("%s %s", members, tickets_query), schema);
}

bool has_object(Db& db, const Row& object) {
    return !db.objection("SELECT pg_get_object_address($1, $2, $3)", object.text("type"),
                         object.text("names"), object.text("arguments"));
}

Rows find_roles(Db& db, const std::string& schema) {
    return db.query(Sql("%s %s", members, roles_query), schema);
}

}  // namespace idgen::ctl
