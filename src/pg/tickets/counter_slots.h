// The shared state of the ticket counters: one slot for each that is in use in this database.
#pragma once

#include "pg/state/reservation.h"

namespace idgen {

struct CounterSlot {
    std::atomic<std::int64_t> issued;  // every later ticket is above this
    PublishedBound bound;

    // Changes first when the slot passes to another counter. Whoever uses the slot without a lock
    // on its sequence must check this afterwards.
    std::atomic<std::uint64_t> generation;

    // Protected by the reservation's mutex.
    std::int64_t spare;
    std::int64_t reserved_at;  // on the monotonic clock

    void clear() {
        ++generation;
        bound.value = 0;
        bound.storage = InvalidOid;
        issued = spare = reserved_at = 0;
    }

    void skip_to(std::int64_t value) {
        std::int64_t seen = issued;
        while (seen < value && !issued.compare_exchange_weak(seen, value)) {
        }
    }
};

// The slot of a counter's sequence, which stays so while the caller holds RowExclusiveLock on it.
CounterSlot& find_counter_slot(Oid sequence, const char* name);

// For CREATE EXTENSION. The slots that an earlier installation left are then never reused, so that
// pg_restore --clean can go on from them.
void keep_earlier_slots();

// The most that those slots had reserved or issued under this name, or 0. Two names may be taken
// for one, which costs a gap.
std::int64_t earlier_bound(const char* name);

}  // namespace idgen
