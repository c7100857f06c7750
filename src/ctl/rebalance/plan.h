// Planning and making the moves that bring the shards in line with the weights.
#pragma once

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

struct PlannedMove {
    int shard;
    std::string source;
    std::string target;
};

enum class Measure { count, size };

// Refuses unless all nodes are up and agree.
std::vector<PlannedMove> plan_moves(const Fleet& fleet, Measure measure);

struct MoveOptions;

// Finishes any unfinished moves, and then makes the planned ones, up to jobs at a time. It begins
// no more after a failure.
void rebalance(const Settings& settings, Measure measure, const MoveOptions& options, int jobs);

// What to print when no move is needed.
constexpr const char* balanced_text = "the shards are balanced";

}  // namespace idgen::ctl
