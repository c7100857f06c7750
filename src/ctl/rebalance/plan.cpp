#include "ctl/rebalance/plan.h"

#include "ctl/fleet/shard_uses.h"
#include "ctl/rebalance/by_size.h"

namespace idgen::ctl {
namespace {

// A shard cannot leave a node whose other tables take their ids from it. So the plan moves another
// of that node's shards instead. If there is no other, the move is put last, so that its refusal
// does not prevent the rest.
void spare_used_shards(const Node& node, std::vector<PlannedMove>& moves) {
    const std::set<int> used = used_shards(node.db());
    const auto is_used = [&](const PlannedMove& move) {
        return move.source == node.name && used.contains(move.shard);
    };
    std::set<int> staying = node.shards();
    std::erase_if(staying, [&](int shard) { return used.contains(shard); });
    for (const PlannedMove& move : moves) {
        staying.erase(move.shard);
    }
    std::vector<PlannedMove> last;
    for (PlannedMove& move : moves) {
        if (is_used(move) && !staying.empty()) {
            move.shard = staying.extract(*staying.rbegin()).value();
        } else if (is_used(move)) {
            last.push_back(move);
        }
    }
    std::erase_if(moves, is_used);
    moves.insert(moves.end(), last.begin(), last.end());
}

std::vector<PlannedMove> plan_by_size(const Fleet& fleet) {
    std::vector<SizedShard> shards;
    std::map<std::string, double> weights;
    for (const Node& node : fleet.nodes()) {
        weights[node.name] = std::stod(node.weight);
        const std::set<int> used = used_shards(node.db());
        std::map<int, int64_t> sizes = node.shard_sizes();
        for (const int shard : node.shards()) {
            shards.push_back({shard, node.name, sizes[shard], used.contains(shard)});
        }
    }
    return balance_by_size(shards, weights);
}

}  // namespace

std::vector<PlannedMove> plan_moves(const Fleet& fleet, Measure measure) {
    fleet.settled_map();
    std::vector<PlannedMove> moves;
    for (const Row& row :
         fleet.entry_node().db().query("SELECT * FROM @idgen@.idgen_rebalance_plan()")) {
        moves.push_back({row.integer("shard"), row.text("from_node"), row.text("to_node")});
    }
    if (measure == Measure::size) {  // the query above has refused unusable weights
        return plan_by_size(fleet);
    }
    for (const Node& node : fleet.nodes()) {
        spare_used_shards(node, moves);
    }
    return moves;
}

}  // namespace idgen::ctl
