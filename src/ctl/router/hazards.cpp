#include "ctl/router/hazards.h"

#include "ctl/catalog/node_differences.h"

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

std::vector<Hazard> hazards(const Fleet& fleet, const std::string& table,
                            const std::string& collations) {
    std::set<std::string> seen;
    std::vector<Hazard> found;
    for (const Node* node : fleet.reachable()) {
        for (const Row& row : node->db().query(R"(
                 SELECT *, regexp_replace(problem, 'shard_[0-9]+', '', 'g') AS in_any_shard
                 FROM idgen_private.router_hazards(idgen_private.routed_table('', $1), $2))",
                                               table, collations)) {
            if (seen.insert(row.text("in_any_shard")).second) {
                found.push_back({row.text("kind"), row.text("problem"), row.text("cure")});
            }
        }
    }
    return found;
}

}  // namespace idgen::ctl
