// Noticing that a node of a move has stalled, and getting the move's locks from stalled sessions in
// order to undo it.
//
// A session that was sent pg_terminate_backend() runs no further statement. But if its process is
// stopped, it keeps its locks until the process is continued. Such sessions are called "evicted"
// here, and the functions return their pids.
#pragma once

#include "ctl/move/move.h"

namespace idgen::ctl {

// While a StallWatch exists, any wait in its thread throws if the source or the target has stalled.
// A wait for pg_dump or psql also throws if their sessions do no work.
//
// The watch's queries on the source also show "move --abort" that this run is alive.
class StallWatch {
public:
    explicit StallWatch(const Move& move);

private:
    void check();
    void probe();

    const Move& move_;
    Witness source_;
    Witness target_;
    Stopwatch since_probe_;
    Stopwatch since_work_;
    std::exception_ptr verdict_;
    Lookout lookout_;
};

struct Regained {
    bool held_locks;  // this run has had its locks there all along, so no other has been at work
    Strings evicted;
};

// After a failure, makes this run's connection to a node usable again. If the session is lost or
// silent, this reconnects and terminates the old session. It keeps trying to connect for patience
// seconds.
Regained regain(const Move& move, const Node& node, double patience);

// Ends the source's session of another run that has stalled. Leaves a live run alone.
Strings evict_stalled_run(const Move& move);

// Waits for the move's locks on a node, which the evicted sessions may still hold.
void take_locks(const Move& move, const Node& node, const Strings& evicted);

// Terminates any session that an earlier run has left on the target, and takes the move's locks
// there. From then on no handover is in flight, and none can begin. patience is as for regain().
void seize_target(const Move& move, double patience);

// Terminates the sessions of any pg_dump of this shard. One that is stopped or cut off would keep
// its locks on the source's tables for hours. The caller must hold the move's locks on the source,
// which proves that any such session belongs to a run that is over.
void end_dumps(const Move& move);

}  // namespace idgen::ctl
