// next_ticket() and its kin. A batch of any size is one compare-and-swap, in take(), below a bound
// that reserve() has made durable about a second ahead.
#include "core/tickets.h"

#include "pg/inheritance.h"
#include "pg/server/arguments.h"
#include "pg/server/catalog.h"
#include "pg/server/clock.h"
#include "pg/server/usage.h"
#include "pg/tickets/counters.h"

using namespace idgen;

namespace {

// Calls `change` with the counter's slot and reservation, under the mutex. Returns false instead if
// the counter has to be looked up again.
template <typename Change>
bool with_reservation(const Counter& counter, Change change) {
    std::optional<LockedCounter> locked = lock_counter(counter);
    if (!locked)
        return false;
    change(locked->slot, locked->reservation);
    locked->reservation.mutex().unlock();
    return true;
}

// Makes room for `count` tickets, though others may get there first.
[[gnu::noinline]] void reserve(Counter& counter, std::int64_t count) {
    if (counter.slot == nullptr) {
        refuse_subscriber_copy("issue tickets");
        settle_promotions();
    }
    with_reservation(counter, [&](CounterSlot& slot, Reservation& reservation) {
        counter.slot = &slot;
        counter.generation = slot.generation;
        const std::int64_t issued = slot.issued;
        const std::optional<Batch> batch = counter.series.batch_after(issued, count);
        if (!batch)
            ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
                    errmsg("counter \"%s\" would pass the end of bigint", NameStr(counter.name)),
                    errdetail("Tickets wanted: %lld. Tickets left: %lld.",
                              static_cast<long long>(count),
                              static_cast<long long>(counter.series.after(issued))));
        if (batch->last <= reservation.bound())
            return;
        const std::int64_t now = monotonic_ms();
        slot.spare = next_spare(slot.spare, count, now - slot.reserved_at);
        slot.reserved_at = now;
        reservation.publish(counter.series.skip(batch->last, slot.spare));
    });
}

// Only this changes what is issued, so an error at any other point consumes nothing.
std::optional<Batch> take(const Counter& counter, std::int64_t count) {
    CounterSlot* slot = counter.slot;
    if (slot == nullptr || slot->generation != counter.generation)
        return std::nullopt;
    for (std::int64_t issued = slot->issued;;) {
        const std::optional<Batch> batch = counter.series.batch_after(issued, count);
        if (!batch || batch->last > slot->bound.value)
            return std::nullopt;
        if (slot->issued.compare_exchange_weak(issued, batch->last))
            return slot->generation == counter.generation ? batch : std::nullopt;
    }
}

struct Tickets {
    Batch batch;
    std::int64_t stride;
};

Tickets next_tickets(const text* name, std::int64_t count) {
    for (;;) {
        Counter& counter = usable_counter(name);
        if (const std::optional<Batch> batch = take(counter, count)) [[likely]]
            return {*batch, counter.series.stride};
        CHECK_FOR_INTERRUPTS();
        reserve(counter, count);
    }
}

const text* name_arg(FunctionCallInfo fcinfo) {
    return DatumGetTextPP(required_arg(fcinfo, 0, "name"));
}

}  // namespace

SQL_FUNCTION(next_ticket) {
    require_writable("next_ticket()");
    PG_RETURN_INT64(next_tickets(name_arg(fcinfo), 1).batch.first);
}

SQL_FUNCTION(next_ticket_batch) {
    require_writable("next_ticket_batch()");
    const std::int64_t count = DatumGetInt64(required_arg(fcinfo, 1, "count"));
    if (count < 1 || count > max_batch_tickets)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("count %lld is out of range", static_cast<long long>(count)),
            errhint("A batch has 1 to %lld tickets.", static_cast<long long>(max_batch_tickets)));
    const auto [batch, stride] = next_tickets(name_arg(fcinfo), count);
    return result_row(
        fcinfo, {Int64GetDatum(batch.first), Int64GetDatum(batch.last), Int64GetDatum(stride)});
}

SQL_FUNCTION(idgen_advance_counter) {
    require_writable("idgen_advance_counter()");
    require_database_owner("advance a counter");
    const std::int64_t past = DatumGetInt64(required_arg(fcinfo, 1, "past"));
    settle_promotions();
    const auto advance = [past](CounterSlot& slot, Reservation& reservation) {
        slot.skip_to(past);
        if (past > reservation.bound())
            reservation.publish(past);
    };
    while (!with_reservation(usable_counter(name_arg(fcinfo)), advance))
        CHECK_FOR_INTERRUPTS();
    PG_RETURN_VOID();
}

SQL_FUNCTION(idgen_earlier_reserved_to) {
    require_writable("idgen_private.earlier_reserved_to()");
    require_database_owner("restore a counter");
    PG_RETURN_INT64(earlier_bound(text_to_cstring(name_arg(fcinfo))));
}
