// Whether a node's routers send every shard to its owner, match the shards' tables, and let their
// users through.
#include <map>
#include <set>

#include "ctl/check/inspection.h"
#include "ctl/check/owners.h"
#include "ctl/fleet/node.h"
#include "ctl/router/foreign_tables.h"
#include "ctl/router/hazards.h"
#include "ctl/router/parents.h"
#include "ctl/router/reach.h"
#include "ctl/router/servers.h"
#include "ctl/util/error.h"

namespace idgen::ctl {

namespace {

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
        for (const Difference& difference : differences(fleet, node, parent)) {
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
    report_wrong_owners(inspection, node, "stale-router", "a router", wrong);

    const size_t shards = node.shard_map().size();
    for (const auto& [table, count] : reached) {
        if (count < shards) {
            inspection.report({"stale-router", node.name,
                               compose("the router %s on node \"%s\" reaches %s of %s shards",
                                       table, node.name, count, shards),
                               renew_advice});
        }
    }

    std::set<std::string> tables;
    for (const Parent& parent : read_parents(node.db())) {
        check_parent(inspection, node, parent);
        if (!tables.insert(parent.shard_table).second) {
            continue;
        }
        for (const Hazard& hazard : hazards(inspection.fleet, parent.shard_table,
                                            collation_conflict(inspection.fleet, node))) {
            inspection.report({hazard.kind, node.name,
                               compose("%s can give another answer than the shard: %s",
                                       parent.description(node), hazard.problem),
                               hazard.cure});
        }
    }

    // postgres_fdw's asynchronous scans can lose rows, hang, or crash the server.
    for (const Node& other : inspection.fleet.nodes()) {
        if (!reached.empty() && node.db().test(R"(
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

    for (const Lockout& lockout : lockouts(inspection.fleet, node)) {
        inspection.report({"router-lockout", node.name,
                           compose("the router on node \"%s\" %s", node.name, lockout.message),
                           "Mend the options of that server or of the role's user mapping. A "
                           "mapping with a password needs a user too.",
                           lockout.may_be_unused});
    }
}

}  // namespace idgen::ctl
