// A way to copy a shard. The steps around the copy, in protocol.cpp, are the same for every way.
#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <string>

#include "ctl/copy/fingerprint.h"
#include "ctl/move/move.h"

namespace idgen::ctl {

class Copier {
public:
    virtual ~Copier() = default;

    // Called when the move is recorded, and the target has no schema for the shard. It begins by
    // adding the freeze triggers.
    //
    // When it returns, writes are paused, the copy equals the original, and no snapshot on the
    // target can see an older state of the copy. It leaves a transaction open on the target, in
    // which it has called stage.
    virtual void copy(const std::function<void()>& stage) = 0;

    // Called when the source has given the shard up and hidden its copy. Throws if that may have
    // taken a write since copy() returned, or if a transaction can still read it.
    virtual void require_unused() = 0;

    // Called when the target has taken the shard, before the other nodes are told. Lets the clients
    // that wait at routers go on. Returns the seconds for which the pause may be extended while the
    // nodes are being told.
    virtual double release_routers() { return HUGE_VAL; }

    // Releases any client that is still waiting, and cannot fail. Returns the longest pause, in
    // seconds.
    virtual double end_pause() = 0;
};

// Copies the shard whole, while its writes fail.
std::unique_ptr<Copier> offline_copier(const Move& move);

// Copies it while it takes writes, and makes its clients wait only for the last batch.
std::unique_ptr<Copier> online_copier(const Move& move);

void require_equal(const Move& move, const Fingerprint& original, const Fingerprint& copy);

// version is what definitions_version() said of the source before the copy.
void require_unaltered(const Move& move, const std::string& version);

}  // namespace idgen::ctl
