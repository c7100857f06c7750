// Undoing a move. The source gets the shard back first, and the target is tidied afterwards.
//
// The target commits the handover only after the source has recorded the state "verified". Before
// that state, the source can take the shard back without contacting the target. In that state, the
// target must be asked whether it has the shard. It is asked under the move's lock there, which
// proves that no commit is still in flight.
#pragma once

#include "ctl/move/copier.h"

namespace idgen::ctl {

// What a run knows of the commit that gives the target the shard.
enum class Handover { unsent, sent };

// Undoes this run's move after a failure, or warns that it cannot. Returns true, and undoes
// nothing, if the handover turns out to have committed after all.
bool settle_failure(const Move& move, Handover handover, Copier& copier);

// Undoes another run's move, and takes its locks. Refuses if the target may have taken the shard.
void undo(const Move& move);

// Lets the source take writes again, after a run that died in its pause or a failover that lost the
// handover. The caller has the move's locks, and has seen that the target lacks the shard.
void take_back(const Move& move);

// Refuses as undo() would, and changes nothing. It is for a dry run.
void require_undoable(const Move& move);

}  // namespace idgen::ctl
