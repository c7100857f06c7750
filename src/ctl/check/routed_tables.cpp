// Whether the shards' tables behind routers are guarded, and hold only rows that belong there.
#include <set>
#include <utility>

#include "ctl/check/inspection.h"
#include "ctl/fleet/id_columns.h"
#include "ctl/fleet/shard_names.h"
#include "ctl/router/guards.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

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

}  // namespace

void check_routed_tables(Inspection& inspection) {
    const Routes routed = read_routes(inspection.fleet);
    for (const Node* node : routed.empty() ? Nodes{} : inspection.fleet.reachable()) {
        const auto read_elsewhere = generated_ids(node->db());
        for (const auto& [name, routes] : routed) {
            std::vector<int> unguarded;
            for (const RoutedTable& table : routed_tables(node->db(), name, routes)) {
                const auto owner = inspection.settled.find(table.shard);
                if (owner == inspection.settled.end() || owner->second != node->name) {
                    continue;
                }
                show_progress("checking " + table.name);
                if (!table.is_guarded) {
                    unguarded.push_back(table.shard);
                }
                for (const Route& route : routes) {
                    if (!inspection.options.skip_rows &&
                        !read_elsewhere.contains({table.name, route.column})) {
                        check_rows(inspection, *node, table, route);
                    }
                }
            }
            if (!unguarded.empty()) {
                inspection.report(
                    {"unguarded-table", node->name,
                     compose(R"(table "%s" in %s on node "%s" lacks its guards, so a router can )"
                             "misplace rows, or change the wrong rows",
                             name, shard_list(unguarded), node->name),
                     R"(Run "idgenctl upgrade", which adds them.)"});
            }
        }
    }
}

}  // namespace idgen::ctl
