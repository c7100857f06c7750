// Evening out the nodes' bytes, in proportion to their weights.
#pragma once

#include "ctl/rebalance/plan.h"

namespace idgen::ctl {

struct SizedShard {
    int shard;
    std::string node;
    int64_t bytes;
    bool is_pinned = false;  // it leaves only a node of weight 0, and then last
};

// No shard moves twice. Nodes that are within a tenth of a share of each other count as even, so
// that the plan after a rebalance is empty although sizes drift.
std::vector<PlannedMove> balance_by_size(std::vector<SizedShard> shards,
                                         const std::map<std::string, double>& weights);

}  // namespace idgen::ctl
