// Whether some shards' tables differ from the others', or have invalid indexes.
#include "ctl/check/inspection.h"
#include "ctl/router/routes.h"

namespace idgen::ctl {
namespace {

// Only what every version of PostgreSQL spells alike. Partitions come and go, and are left out.
constexpr const char* parts_query = R"(
    SELECT substr(nspname, 7)::int AS shard,
        string_agg(replace(part, nspname || '.', ''), E'\n') AS parts
    FROM pg_namespace n, LATERAL (
        SELECT c.oid, quote_ident(relname) AS name
        FROM pg_depend JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
        WHERE (refclassid, refobjid) = (n.tableoid, n.oid) AND relkind IN ('r', 'p')
            AND NOT relispartition OFFSET 0) t, LATERAL (
        SELECT 'table ' || name
        UNION ALL
        SELECT format('column %s.%I %s%s', name, attname, format_type(atttypid, atttypmod),
                      CASE WHEN attnotnull THEN ' NOT NULL' END)
        FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT concat(CASE WHEN NOT indisvalid THEN 'invalid ' END,
                      CASE WHEN indisunique THEN 'unique ' END, 'index ', indexrelid::regclass)
        FROM pg_index WHERE indrelid = t.oid
        UNION ALL
        SELECT format('constraint %I on %s', conname, name) FROM pg_constraint
        WHERE conrelid = t.oid AND contype IN ('c', 'f', 'x') AND conparentid = 0) p (part)
    WHERE nspname ~ $1 GROUP BY nspname)";

// CREATE INDEX CONCURRENTLY leaves one when it fails, and IF NOT EXISTS then takes it for done.
void check_indexes(Inspection& inspection, const Node& node) {
    for (const Row& row : node.db().query(R"(
             SELECT relname, indisunique, string_agg(substr(nspname, 7), ',') AS shards
             FROM pg_index JOIN pg_class c ON c.oid = indexrelid
                 JOIN pg_namespace n ON n.oid = relnamespace
             WHERE NOT indisvalid AND nspname ~ $1
                 AND NOT EXISTS (SELECT FROM pg_stat_progress_create_index
                                 WHERE relid = indrelid AND datname = current_database())
             GROUP BY 1, 2 ORDER BY 1)",
                                          shard_schema_pattern)) {
        const std::set<int> shards = parse_shards(row.text("shards"));
        inspection.report({"invalid-index", node.name,
                           compose("index %I is invalid in %s", row.text("relname"),
                                   shard_list({shards.begin(), shards.end()})),
                           R"(Drop it and create it again, with "idgenctl exec --shards".)",
                           !row.flag("indisunique")});
    }
}

}  // namespace

// Whatever most shards have counts as right.
void check_shard_tables(Inspection& inspection) {
    std::set<int> shards;
    std::map<std::string, std::set<int>> holders;
    for (const Node* node : inspection.fleet.reachable()) {
        check_indexes(inspection, *node);
        for (const int shard : node->shard_schemas()) {
            if (inspection.settled.contains(shard) && inspection.settled.at(shard) == node->name) {
                shards.insert(shard);
            }
        }
        for (const Row& row : node->db().query(parts_query, shard_schema_pattern)) {
            const int shard = row.integer("shard");
            if (shards.contains(shard) && inspection.settled.at(shard) == node->name) {
                for (const std::string& part : split(row.text("parts"), "\n")) {
                    holders[part].insert(shard);
                }
            }
        }
    }

    std::map<std::vector<int>, Strings> oddities;
    for (const auto& [part, have] : holders) {
        const bool is_usual = have.size() * 2 > shards.size();
        std::vector<int> odd;
        std::ranges::copy_if(shards, std::back_inserter(odd), [&, &have = have](int shard) {
            return have.contains(shard) != is_usual;
        });
        if (!odd.empty()) {
            Strings& list = oddities[odd];
            list.insert(part.starts_with("table ") ? list.begin() : list.end(),
                        (is_usual ? "no " : "") + part);
        }
    }
    const Routes routed = read_routes(inspection.fleet);
    for (auto& [odd, parts] : oddities) {
        // A router declares the first shard's columns for all, and would convert the others'
        // values.
        const bool is_routed = std::ranges::any_of(routed, [&, &parts = parts](const auto& table) {
            const std::string name =
                inspection.fleet.entry().value("SELECT quote_ident($1)", table.first);
            return join(parts, "\n").find("column " + name + ".") != std::string::npos;
        });
        if (parts.size() > 4) {
            parts.resize(3);
            parts.emplace_back("and more");
        }
        inspection.report({"tables-differ", "",
                           compose("unlike the others, %s: %s", shard_list(odd), join(parts, "; ")),
                           R"(If that is not meant, mend it with "idgenctl exec --shards".)",
                           !is_routed});
    }
}

}  // namespace idgen::ctl
