// One run of "idgenctl check": what it was asked, what it has learnt, and what it has found.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

struct Finding {
    std::string kind;  // scripts depend on these words
    std::string node;
    std::string message;
    std::string advice;
    bool is_warning = false;
};

struct CheckOptions {
    bool skip_rows = false;
    double max_skew = 1;  // seconds
};

struct Inspection {
    const Fleet& fleet;
    const CheckOptions& options;
    std::set<int> moving = {};  // the shards that have an unfinished move
    ShardMap settled = {};      // the owner of each other shard that has exactly one
    std::vector<Finding> findings = {};

    void report(Finding finding) { findings.push_back(std::move(finding)); }
};

// Runs every check. inspection.cpp lists them.
std::vector<Finding> inspect(const Fleet& fleet, const CheckOptions& options);

}  // namespace idgen::ctl
