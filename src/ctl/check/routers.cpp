// Whether the routers send every shard to its owner, match the shards' tables and let their users
// through, and whether those tables are guarded and hold only rows that belong there.
#include "ctl/check/inspection.h"
#include "ctl/fleet/id_columns.h"
#include "ctl/router/foreign_tables.h"
#include "ctl/router/guards.h"
#include "ctl/router/parents.h"
#include "ctl/router/reach.h"
#include "ctl/router/servers.h"

namespace idgen::ctl {
namespace {

void check_rows(Inspection& inspection, const Node& node, const RoutedTable& table,
                const Route& route) {
    const std::string rows = misplaced_rows(node.db(), table, route);
    if (!rows.empty()) {
        inspection.report(
            {"misplaced-rows", node.name,
             compose(R"(%s on node "%s" has %s)", table.name, node.name, rows),
             "A lookup in that shard will not find them, and a unique key can repeat there. "
             "Delete each row, and insert it again through the router."});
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

constexpr const char* renew_advice =
    R"(Run "idgenctl router" for it again, with -d naming that node.)";

void check_parent(Inspection& inspection, const Node& node, const Parent& parent) {
    const Fleet& fleet = inspection.fleet;
    const std::string router = parent.description(node);
    if (holder_of(fleet, 0) == nullptr || holder_of(fleet, parent.route.shards - 1) == nullptr) {
        return;
    }
    try {
        std::set<std::string> named;
        for (const Difference& difference :
             differences(node.db(), parent, parent_columns(fleet, node, parent))) {
            if (difference.column.empty() || named.insert(difference.column).second) {
                inspection.report({difference.column.empty() ? "stale-router" : "router-column",
                                   node.name, router + " " + difference.description, renew_advice});
            }
        }
    } catch (const Error& error) {
        if (error.code != Exit::refused) {
            throw;
        }
        inspection.report({"router-column", node.name,
                           compose("%s does not match the shards: %s", router, error.what()),
                           "Finish any migration. Otherwise drop the router, and make it again."});
    }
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
                    if (!read_elsewhere.contains({table.name, route.column})) {
                        inspection.read_rows(*node, table.name,
                                             [&] { check_rows(inspection, *node, table, route); });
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

void check_routers(Inspection& inspection, const Node& node) {
    std::set<int> wrong;
    std::map<std::string, size_t> reached;
    for (const ForeignTable& foreign : foreign_tables(node.db())) {
        reached[foreign.parent]++;
        const auto settled = inspection.settled.find(foreign.shard);
        const Node* owner =
            settled != inspection.settled.end() ? inspection.fleet.find(settled->second) : nullptr;
        if (owner != nullptr && foreign.server != server_name(*owner)) {
            wrong.insert(foreign.shard);
        }
    }
    if (reached.empty()) {
        return;
    }
    inspection.report_wrong_owners(node, "stale-router", "a router", wrong);

    const size_t shards = node.shard_map().size();
    for (const auto& [table, count] : reached) {
        if (count < shards) {
            inspection.report({"stale-router", node.name,
                               compose("the router %s on node \"%s\" reaches %s of %s shards",
                                       table, node.name, count, shards),
                               renew_advice});
        }
    }

    Routes routed = read_routes(inspection.fleet);
    std::set<std::string> tables;
    for (const Parent& parent : read_parents(node.db())) {
        check_parent(inspection, node, parent);
        if (!tables.insert(parent.shard_table).second) {
            continue;
        }
        for (const Hazard& hazard : router_hazards(inspection.fleet, node, parent.shard_table,
                                                   routed[parent.shard_table])) {
            inspection.report({hazard.kind, node.name,
                               compose("%s can give another answer than the shard: %s",
                                       parent.description(node), hazard.problem),
                               hazard.cure});
        }
    }

    // postgres_fdw's asynchronous scans can lose rows, hang, or crash the server.
    for (const Node& other : inspection.fleet.nodes()) {
        if (node.db().test(R"(
                SELECT option_value::boolean FROM pg_foreign_server, pg_options_to_table(srvoptions)
                WHERE srvname = $1 AND option_name = 'async_capable')",
                           server_name(other))) {
            inspection.report(
                {"stale-router", node.name,
                 compose(R"(server %I on node "%s" is async_capable, so a query can lose rows)",
                         server_name(other), node.name),
                 compose("Run ALTER SERVER %I OPTIONS (DROP async_capable) there.",
                         server_name(other))});
        }
    }

    try {
        require_telling_address(node, inspection.fleet.reachable());
    } catch (const Error& error) {
        inspection.report({"stale-router", node.name, error.what(), error.hint});
    }

    for (const Lockout& lockout : lockouts(inspection.fleet, node)) {
        inspection.report({"router-lockout", node.name,
                           compose("the router on node \"%s\" %s", node.name, lockout.message),
                           "Mend the options of that server or of the role's user mapping. A "
                           "mapping with a password needs a user too.",
                           lockout.may_be_unused});
    }
}

}  // namespace idgen::ctl
