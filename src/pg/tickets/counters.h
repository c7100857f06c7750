// This backend's copies of rows of idgen_counters, read again whenever the table changes.
#pragma once

#include "core/tickets.h"
#include "pg/server/server.h"
#include "pg/tickets/counter_slots.h"

namespace idgen {

struct Counter {
    NameData name;  // the hash key
    Series series;
    NameData usable_by;
    NameData storage;
    std::uint64_t catalog_version;  // when the row was read

    CounterSlot* slot;  // null until the first reservation has found it
    std::uint64_t generation;

    // How far the servers before this one may have got from a stored bound.
    std::int64_t skip(std::int64_t stored, const Promotions& promotions) const;
};

// Fails unless the counter exists and the current user may use it. The result lasts until the next
// call.
Counter& usable_counter(const text* name);

// The counter's reservation, reconciled and with its mutex locked. Nothing if the counter has to be
// looked up again.
struct LockedCounter {
    CounterSlot& slot;
    Reservation reservation;
};
std::optional<LockedCounter> lock_counter(const Counter& counter);

// Makes the counters skip what a promotion calls for. False if that has to wait for another call.
bool settle_counters();

// Puts in shared memory how far those have got that are not there, without writing them.
void remember_counters();

}  // namespace idgen
