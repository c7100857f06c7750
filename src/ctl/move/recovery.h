// Putting the fleet right after a failover that has lost part of a move.
//
// A promoted standby may still claim a shard that its primary gave up, or lack one that its primary
// took. It may also have missed moves between other nodes.
#pragma once

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

// A shard that two nodes claim.
struct Dispute {
    int shard;
    const Node* loser;  // the one that has missed a handover
    const Node* winner;
};

// The disputes between the fleet's other nodes and this one, which is connected at its new address.
// Refuses if it cannot tell who is right. Changes nothing.
std::vector<Dispute> find_disputes(const Fleet& fleet, const Node& node);

// Takes the shard from the loser, as if a move with --keep had just been handed over. The loser may
// have taken writes that the winner lacks, so its copy is never dropped.
void concede(const Fleet& fleet, const Dispute& dispute);

// Gives a source its shard back if the target has lost the handover, tells each node of the moves
// that it has missed, and finishes those that were handed over. Throws if a shard is left with no
// owner. All nodes must be up.
void recover_moves(const Fleet& fleet);

}  // namespace idgen::ctl
