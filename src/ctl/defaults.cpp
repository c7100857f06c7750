#include "defaults.h"

namespace idgen::ctl {

// A shard that is computed, rather than written as a number, cannot be judged and is left out.
std::vector<IdColumn> id_columns(Db& db, const std::string& table) {
    std::vector<IdColumn> columns;
    for (const Row& row :
         db.query(R"re(
             SELECT substr(nspname, 7), c.oid::regclass, attname, call[1],
                 coalesce(substring(expression FROM '''([^'']*)''::[^'']*id_layout'), 'default'),
                 atttypid = 'bigint'::regtype AND expression ~ '^[^(]*next_shard_id\(.*\)$',
                 relispartition
             FROM pg_attrdef
                 JOIN pg_class c ON c.oid = adrelid
                 JOIN pg_namespace n ON n.oid = relnamespace
                 JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum),
                 pg_get_expr(adbin, CASE attgenerated WHEN '' THEN 0 ELSE adrelid END) expression,
                 regexp_match(expression,
                     '\.next_shard_id\((?:.*shard => )?[('']*(-?[0-9]{1,9})(?:''|[,)])') call
             WHERE nspname ~ %L AND relkind IN ('r', 'p') AND call IS NOT NULL
                 AND %s
             ORDER BY nspname, relname, attnum)re",
                  shard_schema_pattern,
                  table.empty() ? "true" : format("c.oid = %L::regclass", table))) {
        columns.push_back({std::stoi(row[0]), row[1], row[2], std::stoi(row[3]), row[4],
                           row[5] == "t", row[6] == "t"});
    }
    return columns;
}

}  // namespace idgen::ctl
