// What check finds. check.cpp looks at the maps and nodes, check_shards.cpp inside the shards.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cluster.h"

namespace idgen::ctl {

struct Finding {
    const char* kind;  // scripts depend on these words
    std::string node;
    std::string message;
    std::string advice;
    bool is_warning = false;
};

using Findings = std::vector<Finding>;

// Leaves out the shards that are moving.
void check_shards(const Node& node, const std::set<int>& moving, const Options& options,
                  Findings& findings);

// Finds a file that some shards have had and others have not.
void check_migrations(const Cluster& cluster, Findings& findings);

}  // namespace idgen::ctl
