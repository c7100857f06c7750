// Running a script in one shard, through a psql of its own. Each of the transactions that the
// script makes is confined to the shard, as a migration is.
#pragma once

#include "ctl/fleet/node.h"
#include "ctl/script/script.h"

namespace idgen::ctl {

// The rows of one statement.
struct Result {
    Strings columns;
    std::vector<std::vector<std::optional<std::string>>> rows;
};

// The error of a shard that had left the node before the script could begin.
constexpr const char* shard_has_left = "IDG02";

constexpr const char* own_format_hint =
    "exec formats the rows itself. For another format, use --json.";

// Runs the script, and appends the rows of its statements to results. It does so even if it then
// throws.
void exec_in_shard(const Node& node, int shard, const Script& script, const Settings& settings,
                   std::vector<Result>& results);

}  // namespace idgen::ctl
