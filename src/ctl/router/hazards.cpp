#include "ctl/router/hazards.h"

#include "ctl/catalog/node_differences.h"
#include "ctl/fleet/shard_names.h"

namespace idgen::ctl {

std::string collation_conflict(const Fleet& fleet, const Node& router) {
    for (const Node* node : fleet.reachable()) {
        std::string difference = collation_difference(router, *node);
        if (!difference.empty() && fleet.has_shards(node->name)) {
            return difference;
        }
    }
    return "";
}

std::vector<Hazard> hazards(Db& owner, int shard, const std::string& table,
                            const std::string& collations) {
    std::vector<Hazard> found;
    for (const Row& row : owner.query(
             "SELECT * FROM idgen_private.router_hazards(idgen_private.routed_table($1, $2), $3)",
             shard_schema(shard), table, collations)) {
        found.push_back({row.text("kind"), row.text("problem"), row.text("cure")});
    }
    return found;
}

}  // namespace idgen::ctl
