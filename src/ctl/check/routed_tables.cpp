// Whether the shards' tables behind routers are guarded, behave there as they do directly, and hold
// only rows that belong in their shard.
#include <set>
#include <utility>

#include "ctl/check/inspection.h"
#include "ctl/fleet/id_columns.h"
#include "ctl/fleet/shard_names.h"
#include "ctl/router/guards.h"
#include "ctl/router/hazards.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

void check_guards(Inspection& inspection, const Node& node, const std::string& name,
                  const std::vector<RoutedTable>& tables) {
    std::vector<int> shards;
    for (const RoutedTable& table : tables) {
        if (!table.is_guarded) {
            shards.push_back(table.shard);
        }
    }
    if (!shards.empty()) {
        inspection.report(
            {"unguarded-table", node.name,
             compose(R"(table "%s" in %s on node "%s" lacks its guards, so a router can misplace )"
                     "rows, or change the wrong rows",
                     name, shard_list(shards), node.name),
             "Run \"idgenctl upgrade\", which adds them."});
    }
}

void check_rows(Inspection& inspection, const Node& node, const RoutedTable& table,
                const Route& route) {
    try {
        const std::string rows = misplaced_rows(node.db(), table, route);
        if (!rows.empty()) {
            inspection.report(
                {"misplaced-rows", node.name,
                 compose(R"(%s on node "%s" has %s)", table.name, node.name, rows),
                 "A lookup in that shard will not find them, and a unique key can repeat there. "
                 "Delete each row, and insert it again through the router."});
        }
    } catch (const Error& error) {
        if (!node.is_up()) {
            throw;
        }
        inspection.report({"unreadable", node.name, compose("%s: %s", table.name, error.what()),
                           "Check again as a user who can read all its rows. If a column was "
                           "renamed, drop the router and make it again."});
    }
}

// Each table and column whose ids check_id_columns() reads.
std::set<std::pair<std::string, std::string>> generated_ids(Db& db) {
    std::set<std::pair<std::string, std::string>> columns;
    for (const IdColumn& id : id_columns(db)) {
        if (id.holds_ids) {
            columns.emplace(id.table, id.column);
        }
    }
    return columns;
}

// Migrations keep the shards alike, so one on each node stands for the rest.
void check_hazards(Inspection& inspection, const Node& router) {
    std::set<std::string> tables;
    for (const Parent& parent : read_parents(router.db())) {
        tables.insert(parent.shard_table);
    }
    const std::string collations =
        tables.empty() ? "" : collation_conflict(inspection.fleet, router);
    std::set<std::string> nodes;
    std::set<std::string> reported;
    for (const auto& [shard, name] : inspection.settled) {
        const Node* owner = inspection.fleet.find(name);
        if (owner == nullptr || !owner->is_up() || !nodes.insert(name).second) {
            continue;
        }
        for (const std::string& table : tables) {
            for (const Hazard& hazard : hazards(owner->db(), shard, table, collations)) {
                if (reported.insert(table + replace_all(hazard.problem, shard_schema(shard), ""))
                        .second) {
                    inspection.report(
                        {hazard.kind, router.name,
                         compose(
                             R"(the router for "%s" on node "%s" can give another answer than the shard: %s)",
                             table, router.name, hazard.problem),
                         hazard.cure});
                }
            }
        }
    }
}

void check_node(Inspection& inspection, const Node& node, const Routes& routed) {
    const auto read_elsewhere = generated_ids(node.db());
    for (const auto& [name, routes] : routed) {
        std::vector<RoutedTable> tables = routed_tables(node.db(), name, routes);
        std::erase_if(tables, [&](const RoutedTable& table) {
            const auto owner = inspection.settled.find(table.shard);
            return owner == inspection.settled.end() || owner->second != node.name;
        });
        check_guards(inspection, node, name, tables);

        size_t done = 0;
        for (const RoutedTable& table : tables) {
            show_progress(compose(R"(checking "%s" on "%s")", name, node.name), done++,
                          tables.size());
            for (const Route& route : routes) {
                if (!inspection.options.skip_rows &&
                    !read_elsewhere.contains({table.name, route.column})) {
                    check_rows(inspection, node, table, route);
                }
            }
        }
    }
}

}  // namespace

void check_routed_tables(Inspection& inspection) {
    const Routes routed = read_routes(inspection.fleet);
    if (routed.empty()) {
        return;
    }
    for (const Node* node : inspection.fleet.reachable()) {
        check_hazards(inspection, *node);
        check_node(inspection, *node, routed);
    }
}

}  // namespace idgen::ctl
