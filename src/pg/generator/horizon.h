// The horizon: a durable time, one per database, that no id's time has passed.
//
// It is reserved a little ahead of the ids. When shared memory is lost, the horizon becomes the
// cutoff, and all later ids come after it wherever the clock is set.
#pragma once

#include "core/layout.h"
#include "pg/server/catalog.h"
#include "pg/server/server.h"

namespace idgen {

// A backend's private copy of the horizon, which spares it any lock until its ids get there.
//
// The permit is also the fence around a shard that moves. Invalidations reach neither a running
// statement nor an open transaction, but extend_permit() reads the horizon first and accepts
// invalidations second. A backend that has missed a change to the map thus holds a permit from
// before that change, and the horizon read after it bounds all that the backend can still issue.
struct Permit {
    UnixMs cutoff;  // ids come after this time
    UnixMs until;   // and not after this one

    std::uint64_t catalog_version;
    std::uint64_t cutoff_version;
    const std::atomic<std::uint64_t>* shared_cutoff_version;

    bool is_current() const {
        return catalog_version == idgen::catalog_version &&
               cutoff_version == *shared_cutoff_version;
    }
};

// A permit with the current cutoff, which covers no id until extend_permit().
Permit start_permit();

// Tries to make the permit cover `time`, which follows from the clock's reading `now`. The permit
// may have stopped being current on return.
void extend_permit(Permit& permit, UnixMs time, UnixMs now);

// Whether settle_promotions() has done its work since the server started.
std::atomic<bool>& is_settled();

// How far past a promotion, or past the inherited horizon, the old primary's ids may have got.
std::int64_t failover_margin_ms();

// This writes nothing, and yet allows for a promotion.
UnixMs read_horizon();

// Puts it in shared memory if it is not there, without writing it.
void remember_horizon();

struct CheckedClock {
    UnixMs now;
    UnixMs cutoff;
    UnixMs horizon;
};

// Fails if the clock has leapt ahead, as a call for an id would.
CheckedClock check_clock();

// Makes all later ids come after `time`, and returns the horizon.
UnixMs advance_horizon(UnixMs time, bool force);

// Moves the horizon and every shard to `time`, even backwards.
void reset_horizon(UnixMs time);

}  // namespace idgen
