#include "ctl/check/inspection.h"

#include <algorithm>

#include "ctl/fleet/node.h"
#include "ctl/fleet/version.h"

namespace idgen::ctl {

// The checks are defined in the other files of this folder, one topic in each.
using FleetCheck = void(Inspection&);
using NodeCheck = void(Inspection&, const Node&);

FleetCheck check_copies;
FleetCheck check_reachable;
FleetCheck check_moves;
FleetCheck check_owners;
FleetCheck check_clocks;
FleetCheck check_migrations;
FleetCheck check_node_files;
FleetCheck check_imports;
FleetCheck check_shard_tables;
FleetCheck check_routed_tables;
FleetCheck check_node_differences;

NodeCheck check_node_list;
NodeCheck check_shard_map;
NodeCheck check_foreign_servers;
NodeCheck check_routers;
NodeCheck check_version;
NodeCheck check_triggers;
NodeCheck check_dump_locks;
NodeCheck check_schemas;
NodeCheck check_id_columns;
NodeCheck check_ticket_columns;
NodeCheck check_replication;
NodeCheck check_leftovers;
NodeCheck check_shard_uses;
NodeCheck check_layouts;
NodeCheck check_extensions_in_shards;

std::vector<Finding> inspect(const Fleet& fleet, const CheckOptions& options) {
    Inspection inspection{fleet, options};
    check_copies(inspection);
    check_reachable(inspection);
    check_moves(inspection);   // fills in the moving shards
    check_owners(inspection);  // fills in the settled shards
    check_clocks(inspection);
    check_migrations(inspection);
    check_node_files(inspection);
    check_imports(inspection);
    check_shard_tables(inspection);
    check_node_differences(inspection);
    for (const Node* node : fleet.reachable()) {
        check_node_list(inspection, *node);
        check_shard_map(inspection, *node);
        check_foreign_servers(inspection, *node);
        check_version(inspection, *node);
        check_triggers(inspection, *node);
        check_dump_locks(inspection, *node);
        check_replication(inspection, *node);
        check_leftovers(inspection, *node);
        check_extensions_in_shards(inspection, *node);
    }

    // The rest calls functions that only the extension's present version has.
    if (std::ranges::any_of(fleet.reachable(),
                            [](const Node* node) { return needs_upgrade(node->db()); })) {
        return inspection.findings;
    }
    check_routed_tables(inspection);
    for (const Node* node : fleet.reachable()) {
        check_routers(inspection, *node);
        check_schemas(inspection, *node);
        check_id_columns(inspection, *node);
        check_ticket_columns(inspection, *node);
        check_shard_uses(inspection, *node);
        check_layouts(inspection, *node);
    }
    return inspection.findings;
}

}  // namespace idgen::ctl
