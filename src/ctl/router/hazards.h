// What would make a router's answer differ from the shard's. src/sql/router/hazards.sql finds it.
#pragma once

#include <string>
#include <vector>

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

struct Hazard {
    std::string kind;  // of the finding in "idgenctl check"
    std::string problem;
    std::string cure;
};

// How the default collation of a node with shards differs from that of a router's node, or "".
std::string collation_conflict(const Fleet& fleet, const Node& router);

// collations is such a difference. One shard on each node stands for the rest.
std::vector<Hazard> hazards(const Fleet& fleet, const std::string& table,
                            const std::string& collations);

}  // namespace idgen::ctl
