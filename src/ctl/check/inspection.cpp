#include "ctl/check/inspection.h"

namespace idgen::ctl {

// Each is defined in one of the other files of this folder.
using Check = void(Inspection&);
Check check_unfinished, check_maps, check_clocks, check_shard_tables, compare_nodes,
    check_routed_tables;
using NodeCheck = void(Inspection&, const Node&);
NodeCheck check_version, check_triggers, check_dump_locks, check_replication,
    check_extensions_in_shards, check_routers, check_schemas, check_id_columns, check_shard_uses,
    check_layouts, check_tickets;

std::vector<Finding> inspect(const Fleet& fleet, const CheckOptions& options) {
    Inspection inspection{fleet, options};
    const auto on_each_node = [&](std::initializer_list<NodeCheck*> checks) {
        for (const Node* node : fleet.reachable()) {
            std::ranges::for_each(checks, [&](NodeCheck* check) { check(inspection, *node); });
        }
    };
    check_unfinished(inspection);  // fills in the moving shards
    check_maps(inspection);        // fills in the settled shards
    check_clocks(inspection);
    on_each_node({check_version, check_triggers, check_dump_locks});
    check_shard_tables(inspection);
    compare_nodes(inspection);
    on_each_node({check_replication, check_extensions_in_shards});

    // The rest calls functions that only the extension's present version has.
    if (std::ranges::none_of(fleet.reachable(),
                             [](const Node* node) { return needs_upgrade(node->db()); })) {
        check_routed_tables(inspection);
        on_each_node({check_routers});
        on_each_node({check_schemas, check_id_columns, check_shard_uses, check_layouts});
        on_each_node({check_tickets});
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
