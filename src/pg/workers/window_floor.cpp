#include "pg/workers/window_floor.h"

#include "pg/generator/horizon.h"
#include "pg/server/arguments.h"
#include "pg/server/catalog.h"
#include "pg/server/clock.h"
#include "pg/server/settings.h"
#include "pg/server/table_scan.h"
#include "pg/tickets/counter_slots.h"

namespace idgen {
namespace {

// The floor borrows a counter's slot, under a name that no counter can have. Its bound is the
// floor, and what it has "issued" is the end of the latest window.
constexpr const char* slot_name = "";

// A claim may begin a minute and its ttl from now, after the second that parts two windows.
constexpr std::int64_t reach_ms(std::int64_t ttl_ms) { return 2 * ttl_ms + 61'000; }

// A time after every window that the servers before this one may have granted.
UnixMs skip_lost_windows(UnixMs floor, const Promotions& promotions) {
    if (!promotions)
        return floor;
    // Windows begin after the horizon, which matters if a wrong clock has left it far ahead.
    if (const UnixMs horizon = read_horizon(); horizon > plausible_now() + failover_margin_ms())
        floor = std::max(floor, horizon);

    std::int64_t reach = settings::failover_lease_margin_ms;
    for_each_row(own_relation("workers", AccessShareLock, private_schema), [&](Row worker) {
        if (!worker.is_null(4))
            floor = std::max(floor, ceil_ms(DatumGetTimestampTz(worker(4))));
        if (!worker.is_null(6))
            reach = std::max(reach, reach_ms(DatumGetInt32(worker(6))));
    });
    return promotions.skip(floor, failover_margin_ms() + reach);
}

// Calls `change` with the floor's slot and reservation, reconciled and under the mutex.
template <typename Change>
void with_floor(Change change) {
    const Oid sequence = private_sequence("window_floor", RowExclusiveLock);
    if (sequence == InvalidOid)
        return;
    CounterSlot& slot = find_counter_slot(sequence, slot_name);
    Reservation floor(sequence, slot.bound);
    floor.mutex().lock();
    const auto inherit = [](UnixMs stored, const Promotions& promotions) {
        const UnixMs time = skip_lost_windows(stored, promotions);
        if (time > stored)
            log_skip(psprintf("new leases begin after %s", time_text(time)));
        return time;
    };
    floor.reconcile(inherit, [](UnixMs /*unused*/) {});
    floor.confirm();
    change(slot, floor);
    floor.mutex().unlock();
}

}  // namespace

UnixMs window_floor() {
    UnixMs time = 0;
    with_floor([&time](CounterSlot& /*unused*/, Reservation& floor) { time = floor.bound(); });
    return time;
}

void note_window_end(UnixMs time) {
    with_floor([time](CounterSlot& slot, Reservation& /*unused*/) { slot.skip_to(time); });
}

void lower_window_floor(UnixMs time) {
    with_floor([time](CounterSlot& slot, Reservation& floor) {
        slot.issued = std::min<UnixMs>(slot.issued, time);
        if (floor.bound() > time)
            floor.publish(time);
    });
}

}  // namespace idgen

using namespace idgen;

// This writes nothing, and yet allows for a promotion.
SQL_FUNCTION(idgen_window_floor) {
    const auto [stored, promotions] =
        read_stored_bound(own_relation("window_floor", AccessShareLock, private_schema));
    PG_RETURN_TIMESTAMPTZ(to_timestamp(skip_lost_windows(stored, promotions)));
}

// For the install script: takes over what an earlier installation has left in shared memory.
SQL_FUNCTION(idgen_inherit) {
    require_writable("idgen_private.inherit()");
    keep_earlier_slots();
    if (const UnixMs time = earlier_bound(slot_name); time > 0)
        with_floor([time](CounterSlot& /*unused*/, Reservation& floor) {
            floor.publish(std::max(time, floor.bound()));
        });
    PG_RETURN_VOID();
}
