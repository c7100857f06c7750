#include "ctl/copy/fingerprint.h"

namespace idgen::ctl {
namespace {

// The objects in a schema, with what can be compared between major versions. That leaves out the
// text of views and expressions, which a restore may respell, 17's MAINTAIN privilege, 18's named
// NOT NULL constraints, invalid indexes, which pg_dump skips, and the triggers of a move.
constexpr const char* objects_query = R"(
    WITH rel AS (SELECT * FROM pg_class WHERE relnamespace = $1::regnamespace),
        trigger AS NOT MATERIALIZED (
            SELECT tableoid, * FROM pg_trigger WHERE tgname !~ '^idgen_(log|freeze)')
    SELECT format('%s %s', o.type, o.identity) AS object, '' AS facts
    FROM pg_depend d, pg_identify_object(classid, objid, 0) o
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = $1::regnamespace
    UNION ALL
    SELECT 'the owner and privileges of ' || rel.oid::regclass,
        concat_ws(' ', relowner::regrole, relrowsecurity, (
            SELECT string_agg(DISTINCT grantee::regrole || '=' || privilege_type, ' ')
            FROM aclexplode(nullif(relacl, '{}'))
            WHERE grantee <> relowner AND privilege_type <> 'MAINTAIN'))
    FROM rel WHERE relkind NOT IN ('i', 'I')
    UNION ALL
    SELECT 'the owner and privileges of ' || name,
        concat_ws(' ', owner::regrole, (
            SELECT string_agg(DISTINCT grantee::regrole || '=' || privilege_type, ' ')
            FROM aclexplode(nullif(coalesce(acl, acldefault(kind::"char", owner)), '{}'))
            WHERE grantee <> owner))
    FROM (SELECT 'schema ' || nspname, 'n', nspowner, nspacl FROM pg_namespace WHERE nspname = $1
          UNION ALL
          SELECT p.oid::regprocedure::text, 'f', proowner, proacl
          FROM pg_proc p JOIN pg_language l ON l.oid = prolang
          WHERE pronamespace = $1::regnamespace AND lanname <> 'internal'
         ) o (name, kind, owner, acl)
    UNION ALL
    SELECT format('column %s.%I', attrelid::regclass, attname),
        concat_ws(' ', format_type(atttypid, atttypmod), atthasdef, attidentity, attgenerated)
    FROM rel JOIN pg_attribute ON attrelid = rel.oid
    WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT 'index ' || indexrelid::regclass, concat_ws(' ', indrelid::regclass, indisunique)
    FROM rel JOIN pg_index ON indrelid = rel.oid WHERE indisvalid
    UNION ALL
    SELECT format('constraint %I on %s', conname, conrelid::regclass), contype::text
    FROM rel JOIN pg_constraint ON conrelid = rel.oid WHERE contype <> 'n' AND conparentid = 0
    UNION ALL
    SELECT format('trigger %I on %s', tgname, tgrelid::regclass), tgenabled::text
    FROM rel JOIN trigger ON tgrelid = rel.oid WHERE NOT tgisinternal AND tgparentid = 0
    UNION ALL
    SELECT format('policy %I on %s', polname, polrelid::regclass), polcmd::text
    FROM rel JOIN pg_policy ON polrelid = rel.oid
    -- A restore looks up the names that a dump leaves unqualified, and may find something else.
    UNION ALL
    SELECT format('the use of %s in %s', (pg_identify_object(refclassid, refobjid, 0)).identity,
                  rel.oid::regclass), ''
    FROM rel
        JOIN (SELECT tableoid, oid, ev_class FROM pg_rewrite
              UNION ALL SELECT tableoid, oid, conrelid FROM pg_constraint WHERE contype = 'c'
              UNION ALL SELECT tableoid, oid, tgrelid FROM trigger
              UNION ALL SELECT tableoid, oid, polrelid FROM pg_policy
              UNION ALL SELECT d.tableoid, oid, adrelid FROM pg_attrdef d JOIN pg_attribute
                        ON (attrelid, attnum, attgenerated) = (adrelid, adnum, '')
              UNION ALL SELECT 'pg_class'::regclass, indexrelid, indrelid FROM pg_index
                        WHERE indisvalid) part (classid, objid, relid) ON relid = rel.oid
        JOIN pg_depend USING (classid, objid)
    WHERE refclassid IN ('pg_operator'::regclass, 'pg_proc'::regclass))";

// The tables to checksum. An enum value is hashed by its OID, so a table that is hash-partitioned
// by an enum spreads its rows differently on each node. Such a table is compared as a whole, and
// any other by its partitions.
constexpr const char* tables_query = R"(
    WITH whole AS (
        SELECT pg_partition_root(partrelid) AS root
        FROM pg_partitioned_table JOIN pg_opclass o ON o.oid = ANY (partclass)
        WHERE partstrat = 'h' AND opcintype = 'anyenum'::regtype)
    SELECT c.oid::regclass AS name, CASE relkind WHEN 'r' THEN 'ONLY' END AS only, (%s) AS columns
    FROM pg_class c
    WHERE relnamespace = $1::regnamespace AND CASE
        WHEN pg_partition_root(c.oid) IN (TABLE whole) THEN relkind = 'p' AND NOT relispartition
        ELSE relkind = 'r' END)";

}  // namespace

// Common types are hashed as they are stored, which is several times faster than printing them.
const char* const hashed_columns_query = R"(
    SELECT string_agg(
        quote_ident(attname) || CASE
            WHEN atttypid = ANY ('{bool,int2,int4,int8,uuid,bytea,date,timestamp,timestamptz}'
                                 ::regtype[]) THEN ''
            ELSE '::text COLLATE "C"' END,
        ', ' ORDER BY attname)
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)";

// A sum does not depend on the order of the rows. A record's hash is linear in its fields' hashes,
// so each row's is hashed again. Otherwise two rows could exchange values without changing the sum.
std::string checksum(const std::string& hashed_columns) {
    return compose(R"(count(*) || ' rows with checksum ' ||
        coalesce(sum(hashint8extended(hash_record_extended(ROW(%s), 1), 1)), 0))",
                   hashed_columns);
}

std::string definitions_query(const std::string& schema) {
    return replace_all(objects_query, "$1", compose("%L", schema));
}

Strings fingerprint_queries(Db& db, const std::string& schema) {
    Strings queries{definitions_query(schema)};
    for (const Row& table : db.query(Sql(tables_query, hashed_columns_query), schema)) {
        queries.push_back(compose(
            "SELECT %L AS object, %s AS facts FROM %s %s", "the data of " + table.text("name"),
            checksum(table.text("columns")), table.text("only"), table.text("name")));
    }
    return queries;
}

Fingerprint take_fingerprint(Db& db, const Strings& queries) {
    Fingerprint fingerprint;
    db.query("SAVEPOINT unlocked");
    for (const std::string& query : queries) {
        for (const Row& row : db.query(Sql("%s", query))) {
            fingerprint[row.text("object")] = row.text("facts");
        }
        db.query("ROLLBACK TO unlocked");
    }
    db.query("RELEASE unlocked");
    return fingerprint;
}

std::string own_settings(Db& db) {
    return db.value(R"(
        SELECT string_agg(format('SELECT pg_catalog.set_config(%L, %L, true);', name, setting), ' ')
        FROM pg_settings WHERE source = 'session' AND name !~ '^(transaction|tcp)_')");
}

Strings differences(const Fingerprint& source, const std::string& source_name,
                    const Fingerprint& target, const std::string& target_name) {
    Strings lines;
    for (const auto& [object, original] : source) {
        const auto copy = target.find(object);
        if (copy == target.end()) {
            lines.push_back(compose("%s: only on \"%s\"", object, source_name));
        } else if (copy->second != original) {
            lines.push_back(compose(R"(%s: %s on "%s", %s on "%s")", object, original, source_name,
                                    copy->second, target_name));
        }
    }
    for (const auto& [object, copy] : target) {
        if (!source.contains(object)) {
            lines.push_back(compose("%s: only on \"%s\"", object, target_name));
        }
    }
    return lines;
}

}  // namespace idgen::ctl
