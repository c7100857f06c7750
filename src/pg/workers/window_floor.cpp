#include "pg/workers/window_floor.h"

#include "pg/generator/horizon.h"
#include "pg/server/arguments.h"
#include "pg/server/catalog.h"
#include "pg/server/clock.h"
#include "pg/server/settings.h"
#include "pg/server/table_scan.h"
#include "pg/server/usage.h"
#include "pg/tickets/counter_slots.h"

namespace idgen {
namespace {

// The floor borrows a counter's slot, under a name that no counter can have. Its bound is the
// floor, and what it has "issued" is the end of the latest window.
constexpr const char* slot_name = "";

enum Column { not_before = 4, expires_at, ttl_ms };

// A ttl counts as in use for this long after its lease has ended.
constexpr std::int64_t ttl_memory_ms = std::int64_t{7} * SECS_PER_DAY * 1000;

template <typename Visit>
void for_each_window(Visit visit) {
    for_each_row(own_relation("workers", AccessShareLock, private_schema), [&visit](Row row) {
        if (!row.is_null(not_before) && !row.is_null(expires_at))
            visit(ceil_ms(DatumGetTimestampTz(row(not_before))),
                  ceil_ms(DatumGetTimestampTz(row(expires_at))),
                  row.is_null(ttl_ms) ? 0 : DatumGetInt32(row(ttl_ms)));
    });
}

// A claim may begin a minute and its ttl from now, after the second that parts two windows.
constexpr std::int64_t reach_ms(std::int64_t ttl) { return 2 * ttl + 61'000; }

// A time after every window that the servers before this one may have granted.
UnixMs skip_lost_windows(UnixMs floor, const Promotions& promotions) {
    if (!promotions)
        return floor;
    // Windows begin after the horizon, which matters if a wrong clock has left it far ahead.
    if (const UnixMs horizon = read_horizon(); horizon > plausible_now() + failover_margin_ms())
        floor = std::max(floor, horizon);

    std::int64_t reach = settings::failover_lease_margin_ms;
    const UnixMs recently = plausible_now() - ttl_memory_ms;
    for_each_window([&](UnixMs begin, UnixMs end, std::int64_t ttl) {
        floor = std::max(floor, begin);
        if (ttl > 0 && end > recently)
            reach = std::max(reach, reach_ms(ttl));
    });
    return promotions.skip(floor, failover_margin_ms() + reach);
}

// This writes nothing, and yet allows for a promotion.
UnixMs read_window_floor() {
    const auto [stored, promotions] =
        read_stored_bound(own_relation("window_floor", AccessShareLock, private_schema));
    return skip_lost_windows(stored, promotions);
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

void raise_window_floor(UnixMs time) {
    with_floor([time](CounterSlot& /*unused*/, Reservation& floor) {
        if (time > floor.bound())
            floor.publish(time);
    });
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

void remember_windows() {
    const Oid sequence = own_relation("window_floor", RowExclusiveLock, private_schema);
    UnixMs latest = read_window_floor();
    for_each_window([&latest](UnixMs /*begin*/, UnixMs end, std::int64_t /*ttl*/) {
        latest = std::max(latest, end);
    });
    find_counter_slot(sequence, slot_name).skip_to(latest);
}

void inherit_windows() {
    if (const UnixMs time = earlier_bound(slot_name); time > 0)
        raise_window_floor(time);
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

SQL_FUNCTION(idgen_window_floor) { PG_RETURN_TIMESTAMPTZ(to_timestamp(read_window_floor())); }

SQL_FUNCTION(idgen_raise_window_floor) {
    require_writable("idgen_private.raise_window_floor()");
    require_database_owner("restore worker pools");
    raise_window_floor(std::min(PG_GETARG_INT64(0), end_of_time - 1));
    PG_RETURN_VOID();
}
