// Copying a shard, in one of two ways. The steps around the copy, in protocol.cpp, are the same for
// both.
//
// Offline, the shard's writes fail while it is copied. Online, triggers log the keys that change
// during the dump and restore, and batches replay them until few are left. Only the last batch and
// the handover need a pause, during which clients wait for the locks in pause_locks.h.
#pragma once

#include "ctl/copy/fingerprint.h"
#include "ctl/copy/pause.h"
#include "ctl/move/pause_locks.h"

namespace idgen::ctl {

class Copier {
public:
    Copier(const Move& move, Method method);

    // Called when the move is recorded, and the target has no copy. When it returns, writes are
    // paused, the copy equals the original, and the target's part of the handover is done but for
    // its COMMIT.
    void copy();

    // Called when the source has given the shard up and hidden its copy. Hands the sequences over.
    // Throws if the old copy may have taken a write since copy() returned, or can still be read.
    void close_old_copy();

    // Lets the source's direct clients go on, so that the move can be undone.
    void release_source() { locks_.release_source(); }

    // Called when the target has taken the shard, before the other nodes are told. Lets the clients
    // that wait at routers go on. Returns the seconds for which the pause may be extended while the
    // nodes are being told.
    double release_routers();

    // Releases any client that is still waiting, and cannot fail. Returns the longest pause, in
    // seconds.
    double end_pause();

private:
    void copy_offline();
    void copy_online();
    KeyedTables start_log(ChangeLog& log);
    void stage_handover();
    void require_equal(const Fingerprint& original, const Fingerprint& copy) const;
    void require_unaltered() const;

    const Move& move_;
    Method method_;
    Db& source_;
    Db& target_;
    PauseLocks locks_;
    Pause pause_;
    std::string definitions_;  // their version on the source, before the copy
};

}  // namespace idgen::ctl
