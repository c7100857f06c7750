#include "ctl/check/inspection.h"

#include "ctl/fleet/shard_names.h"
#include "ctl/fleet/version.h"
#include "ctl/util/error.h"

namespace idgen::ctl {

// Each is defined in one of the other files of this folder.
using Check = void(Inspection&);
Check check_unfinished, check_maps, check_servers, check_shard_tables, check_node_differences,
    check_routers, check_shards, check_tickets;

std::vector<Finding> inspect(const Fleet& fleet, const CheckOptions& options) {
    Inspection inspection{fleet, options};
    check_unfinished(inspection);  // fills in the moving shards
    check_maps(inspection);        // fills in the settled shards
    check_servers(inspection);
    check_shard_tables(inspection);
    check_node_differences(inspection);

    // The rest calls functions that only the extension's present version has.
    if (std::ranges::none_of(fleet.reachable(),
                             [](const Node* node) { return needs_upgrade(node->db()); })) {
        check_routers(inspection);
        check_shards(inspection);
        check_tickets(inspection);
    }
    return inspection.findings;
}

void Inspection::read_rows(const Node& node, const std::string& table,
                           const std::function<void()>& check) {
    try {
        if (!options.skip_rows) {
            check();
        }
    } catch (const Error& error) {
        if (!node.is_up()) {
            throw;
        }
        report({"unreadable", node.name, compose("%s: %s", table, error.what()),
                "Check again as a user who can read all its rows, when no DDL is running."});
    }
}

void Inspection::report_wrong_owners(const Node& node, const char* kind, const char* what,
                                     const std::set<int>& wrong) {
    if (!wrong.empty()) {
        const int first = *wrong.begin();
        report({kind, node.name,
                compose("%s on node \"%s\" has the wrong owner for %s", what, node.name,
                        shard_list({wrong.begin(), wrong.end()})),
                compose(R"(Move each to the node that it is on, as in "idgenctl move %s %Q". That )"
                        "copies nothing, and tells all nodes.",
                        first, settled.at(first))});
    }
}

}  // namespace idgen::ctl
