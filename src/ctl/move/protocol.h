// The protocol of a move.
//
// A node takes writes to a shard, and issues its ids, only while its own map gives it the shard.
// The source gives the shard up before the target takes it, so there are never two writers. The
// commit with which the target takes the shard is the "handover", and decides the move. Before it,
// a later run can only undo the move or start again, and never reuses an earlier run's copy. After
// it, a later run can only tidy up. So the two maps tell a later run what to do, wherever this one
// died.
//
// A node's standbys are part of it. The handover waits until the source's know that it has given
// the shard up, and the old copy is dropped only when the target's have the handover. recovery.h
// deals with a failover that comes sooner, or goes to a standby that its primary did not know.
//
// Advisory locks keep a second run from moving the same shard. They belong to the session that does
// the work, and end with it. move.h describes what the nodes store about a move, copier.h the
// ways to copy, freeze.h how clients are kept from a stale copy, stalls.h how a stall is noticed,
// and undo.h how a move is undone.
#pragma once

#include "ctl/move/move.h"

namespace idgen::ctl {

// Starts the move, or finishes it. Returns the seconds of its longest pause.
double move_shard(const Fleet& fleet, int shard, const Node& target, const MoveOptions& options);

// Undoes the shard's unfinished move, if it has one. Unless target is "", the move must go there.
void abort_move(const Fleet& fleet, int shard, const std::string& target = {});

// Does the target's part of a move that was handed over, and whose source is done or gone.
void finish_without_source(const Move& move);

}  // namespace idgen::ctl
