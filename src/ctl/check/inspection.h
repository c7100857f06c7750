// One run of "idgenctl check": what it was asked, what it has learnt, and what it has found.
#pragma once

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

    // Reports the shards, if any, that a node's map or router ("what") sends to the wrong owner.
    void report_wrong_owners(const Node& node, const char* kind, const char* what,
                             const std::set<int>& wrong);

    // Runs a check that reads the table, unless rows are skipped. An error becomes a finding.
    void read_rows(const Node& node, const std::string& table, const std::function<void()>& check);
};

// Runs every check. inspection.cpp lists them.
std::vector<Finding> inspect(const Fleet& fleet, const CheckOptions& options);

// The size of a move's change log, or 0 if it has none or its source is down. status shows it too.
int64_t log_bytes(const Fleet& fleet, const MoveRecord& move);

}  // namespace idgen::ctl
