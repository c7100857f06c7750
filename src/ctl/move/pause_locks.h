// The locks that make a shard's clients wait during an online move's pause. Without them, the
// freeze triggers would give those clients errors. Readers wait too, since a transaction that had
// read the old copy could go on reading it after the handover.
//
// The routers' parent tables are locked first, and then the source's own tables. A client that
// waits at a router goes on to the shard's new node, and sees no error. Locking only the shard's
// partitions would not do: replacing them locks their parents too, and would deadlock.
#pragma once

#include "ctl/locking/locks.h"
#include "ctl/move/move.h"

namespace idgen::ctl {

class PauseLocks {
public:
    explicit PauseLocks(const Move& move);

    // Finds the tables to lock. Call it only after the shard's definitions have been recorded, so
    // that a table which is added later fails the move.
    void find_tables();

    // Waits for the transactions that hold the tables now. It takes no lock, so it blocks nobody.
    void outwait_holders(double limit) const;

    // Opens the sessions that will hold the locks, and keeps DDL and VACUUM off the tables. Other
    // moves wait here for their turn at the routers. Returns false if a wait passed --lock-timeout.
    bool approach();

    // Returns false if a table stayed busy. If idgenctl falls silent for much longer than budget,
    // the servers end these sessions, which releases the locks.
    bool try_lock(double budget);

    // The routers that are locked on the target, as a regclass[].
    std::string target_routers() const;

    // Points the routers at the target, which takes effect with release_routers().
    void repoint();

    // The session that has locked the source's tables and sequences.
    Db& source_session() const { return *source_.session; }

    // Commits the routers' sessions, which releases their locks. Returns false if one could not
    // commit.
    bool release_routers();

    // Releases all the locks at once by disconnecting, whatever state the servers are in.
    void release();
    void release_source() { source_.session.reset(); }

private:
    // One node's routers, or the shard's tables on the source, with the session that locks them.
    struct Site {
        const Node& node;
        LockSet locks;
        std::optional<Gates> gates = {};
        std::unique_ptr<Db> session = {};
    };

    std::vector<Site*> all();

    const Move& move_;
    std::list<Site> routers_;
    Site source_;
};

}  // namespace idgen::ctl
