// Proving that the target's copy of a shard equals the source's.
#include "move.h"

namespace idgen::ctl {
namespace {

// The objects in a schema, with what can be compared between major versions. That leaves out the
// text of views and expressions, which a restore may respell, 17's MAINTAIN privilege, 18's named
// NOT NULL constraints, and invalid indexes, which pg_dump skips.
constexpr const char* objects_query = R"(
    WITH rel AS (SELECT * FROM pg_class WHERE relnamespace = %1$L::regnamespace)
    SELECT format('%%s %%s', o.type, o.identity), ''
    FROM pg_depend d, pg_identify_object(classid, objid, 0) o
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = %1$L::regnamespace
    UNION ALL
    SELECT 'the owner and privileges of ' || rel.oid::regclass,
        concat_ws(' ', relowner::regrole, relrowsecurity, (
            SELECT string_agg(DISTINCT grantee::regrole || '=' || privilege_type, ' ')
            FROM aclexplode(nullif(relacl, '{}'))
            WHERE grantee <> relowner AND privilege_type <> 'MAINTAIN'))
    FROM rel WHERE relkind NOT IN ('i', 'I')
    UNION ALL
    SELECT format('column %%s.%%I', attrelid::regclass, attname),
        concat_ws(' ', format_type(atttypid, atttypmod), atthasdef, attidentity, attgenerated)
    FROM rel JOIN pg_attribute ON attrelid = rel.oid
    WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT 'index ' || indexrelid::regclass, concat_ws(' ', indrelid::regclass, indisunique)
    FROM rel JOIN pg_index ON indrelid = rel.oid WHERE indisvalid
    UNION ALL
    SELECT format('constraint %%I on %%s', conname, conrelid::regclass), contype::text
    FROM rel JOIN pg_constraint ON conrelid = rel.oid WHERE contype <> 'n' AND conparentid = 0
    UNION ALL
    SELECT format('trigger %%I on %%s', tgname, tgrelid::regclass), tgenabled::text
    FROM rel JOIN pg_trigger ON tgrelid = rel.oid WHERE NOT tgisinternal AND tgparentid = 0
    UNION ALL
    SELECT format('policy %%I on %%s', polname, polrelid::regclass), polcmd::text
    FROM rel JOIN pg_policy ON polrelid = rel.oid)";

// Each table, and its columns in a form whose hash is the same on any node. Common types are
// hashed as they are stored, which is several times faster than printing them.
constexpr const char* tables_query = R"(
    SELECT c.oid::regclass, (
        SELECT string_agg(
            quote_ident(attname) || CASE
                WHEN atttypid = ANY ('{bool,int2,int4,int8,uuid,bytea,date,timestamp,timestamptz}'
                                     ::regtype[]) THEN ''
                ELSE '::text COLLATE "C"' END,
            ', ' ORDER BY attname)
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
    FROM pg_class c WHERE relnamespace = %L::regnamespace AND relkind = 'r')";

// A sum does not depend on the rows' order. A record's hash is linear in its fields, so it is mixed
// once more: otherwise two rows could trade values unnoticed.
constexpr const char* rows_query = R"(
    SELECT format('%%s rows with checksum %%s', count(*),
                  coalesce(sum(hashint8extended(hash_record_extended(ROW(%s), 1), 1)), 0))
    FROM ONLY %s)";

}  // namespace

Fingerprint take_fingerprint(Db& db, const std::string& schema) {
    Fingerprint fingerprint;
    for (const Row& object : db.query(objects_query, schema)) {
        fingerprint[object[0]] = object[1];
    }
    for (const Row& table : db.query(tables_query, schema)) {
        fingerprint["the data of " + table[0]] = db.value(rows_query, table[1], table[0]);
    }
    return fingerprint;
}

void require_equal(const Move& move, const Fingerprint& source, const Fingerprint& target) {
    Strings differences;
    for (const auto& [object, original] : source) {
        const auto copy = target.find(object);
        if (copy == target.end()) {
            differences.push_back(format("%s: only on \"%s\"", object, move.source.name));
        } else if (copy->second != original) {
            differences.push_back(format(R"(%s: %s on "%s", %s on "%s")", object, original,
                                         move.source.name, copy->second, move.target.name));
        }
    }
    for (const auto& [object, copy] : target) {
        if (!source.contains(object)) {
            differences.push_back(format("%s: only on \"%s\"", object, move.target.name));
        }
    }
    for (const std::string& table : unfrozen_tables(move.source.db(), move.schema())) {
        differences.push_back(format("table %s: made or unfrozen during the move", table));
    }
    if (!differences.empty()) {
        throw Error(Exit::failed,
                    format("the copy of shard %s differs from the original:\n  %s", move.shard,
                           join(differences, "\n  ")),
                    "Look for DDL during the move, and for event triggers or default privileges "
                    "on the target.");
    }
}

}  // namespace idgen::ctl
