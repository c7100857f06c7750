#include "ctl/fleet/id_columns.h"

#include "ctl/fleet/shard_names.h"

namespace idgen::ctl {
namespace {

// A call whose shard or layout is computed cannot be judged, and is left out.
constexpr const char* id_columns_query = R"(
    SELECT substr(nspname, 7) AS shard, c.oid::regclass AS table, attname AS column,
        call.shard AS named_shard, layout, atttypid = 'bigint'::regtype AND is_whole AS holds_ids,
        relispartition AS is_partition,
        EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND conname ^@ $3 OFFSET 0) AS is_imported
    FROM pg_attrdef
        JOIN pg_class c ON c.oid = adrelid
        JOIN pg_namespace n ON n.oid = relnamespace
        JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum),
        idgen_private.generator_calls(
            pg_get_expr(adbin, CASE attgenerated WHEN '' THEN 0 ELSE adrelid END)) call
    WHERE nspname ~ $1 AND relkind IN ('r', 'p') AND call.shard IS NOT NULL AND layout IS NOT NULL
        AND ($2 = '' OR c.oid = nullif($2, '')::regclass)
    ORDER BY nspname, relname, attnum)";

}  // namespace

std::vector<IdColumn> id_columns(Db& db, const std::string& table) {
    std::vector<IdColumn> columns;
    for (const Row& row : db.query(id_columns_query, shard_schema_pattern, table, import_check)) {
        columns.push_back({.shard = row.integer("shard"),
                           .table = row.text("table"),
                           .column = row.text("column"),
                           .named_shard = row.integer("named_shard"),
                           .layout = row.text("layout"),
                           .holds_ids = row.flag("holds_ids"),
                           .is_partition = row.flag("is_partition"),
                           .is_imported = row.flag("is_imported")});
    }
    return columns;
}

std::map<std::string, std::string> imported_keys(Db& owner, int shard) {
    std::map<std::string, std::string> keys;
    for (const Row& row : owner.query(R"(
             SELECT relname, attname FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
                 JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
             WHERE connamespace = to_regnamespace($1) AND conname ^@ $2)",
                                      shard_schema(shard), import_check)) {
        keys[row.text("relname")] = row.text("attname");
    }
    return keys;
}

}  // namespace idgen::ctl
