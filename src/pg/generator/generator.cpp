// next_shard_id() and its kin. An id is a clock read and a compare-and-swap on its shard's slot.
//
// There are three ways to an id, and each leaves to the next what it cannot do. next_id() serves a
// burst. next_id_by_clock() serves any other call that can be answered at once. claim() may wait or
// fail, and alone takes locks: in open_slot(), once for each shard that a backend uses, and in
// extend_permit(), about once a second.
#include "core/tick_rule.h"
#include "pg/generator/horizon.h"
#include "pg/generator/known_slots.h"
#include "pg/generator/node_shard.h"
#include "pg/generator/slots.h"
#include "pg/inheritance.h"
#include "pg/map/shard_map.h"
#include "pg/server/arguments.h"
#include "pg/server/clock.h"
#include "pg/server/settings.h"

using namespace idgen;

namespace {

// Where a shard's number came from.
enum class ChosenBy { caller, server };

Permit permit;
KnownSlots known_slots;  // those that this backend may use under that permit
constexpr std::int64_t no_id = -1;
std::int64_t last_id = no_id;

[[noreturn, gnu::cold]] void refuse(const Layout& layout, Step step, UnixMs now) {
    if (step.verdict == Verdict::before_epoch)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("clock reads %s, before the epoch of layout \"%s\"", time_text(now),
                       layout_text(layout)),
                errdetail("The layout begins at %s.", time_text(layout.epoch_ms)),
                errhint("Correct the clock, or use a layout with an earlier epoch."));
    if (step.verdict == Verdict::past_end)
        ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
                errmsg("layout \"%s\" has no more ids", layout_text(layout)),
                errdetail("The layout ends at %s, and the clock reads %s.",
                          time_text(layout.end_ms()), time_text(now)),
                errhint("Check the clock and idgen_horizon(), or use a layout that lasts longer."));
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("clock is %lld ms behind the next id",
                   static_cast<long long>(layout.time_at(step.tick) - now)),
            errdetail("idgen.max_clock_lag allows %d ms.", settings::max_clock_lag_ms),
            errhint("Correct the clock or wait for it, or raise idgen.max_clock_lag."));
}

// Ownership is checked here alone. A change to the map ends the permit, and that forgets the slots.
void open_slot(const Layout& layout, int shard, ChosenBy chooser) {
    if (!permit.is_current()) {
        settle_promotions();
        known_slots.clear();
        permit = start_permit();
    }
    if (chooser == ChosenBy::caller)
        require_fixed_shard(shard);
    else
        require_own_shard(shard);

    // Refuse first, so that a layout that cannot issue does not count towards idgen.max_layouts.
    const UnixMs now = wall_ms();
    const Step step = next_step(layout, Pace{no_limit}, 0, permit.cutoff, now);
    if (step.verdict != Verdict::issue)
        refuse(layout, step, now);
    known_slots.add(layout, shard, find_slot(layout, shard));
}

Slot* usable_slot(const Layout& layout, int shard) {
    return permit.is_current() ? known_slots.find(layout, shard) : nullptr;
}

// Takes up to `wanted` positions, all in one tick. Only the compare-and-swap changes the shard, so
// an error at any other point leaves it as it was.
[[gnu::noinline]] Positions claim(const Layout& layout, int shard, Position wanted,
                                  ChosenBy chooser = ChosenBy::caller) {
    std::int64_t slept_for = no_tick;
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        Slot* slot = usable_slot(layout, shard);
        if (slot == nullptr) {
            open_slot(layout, shard, chooser);
            continue;
        }

        Position unused = slot->unused;
        // Check again after reading the slot. If idgen_reset_horizon() has just emptied it, an id
        // based on the old cutoff would put the shard back in the future.
        if (!permit.is_current())
            continue;
        const UnixMs now = wall_ms();
        const Step step =
            next_step(layout, settings::pace(), unused, permit.cutoff, now, slept_for);
        if (step.verdict == Verdict::wait) {
            ++slot->waits;
            sleep_ms(layout.tick_ms);
            slept_for = step.tick;
        } else if (step.verdict != Verdict::issue) {
            refuse(layout, step, now);
        } else if (layout.time_at(step.tick) > permit.until) {
            extend_permit(permit, layout.time_at(step.tick), now);
            node_shard();  // ends the permit if the server has joined a Citus cluster
        } else {
            const Position count = room_in_tick(layout, step.position, wanted);
            if (slot->unused.compare_exchange_strong(unused, step.position + count))
                return {step.position, count};
        }
    }
}

Datum return_id(std::int64_t id) {
    last_id = id;
    return Int64GetDatum(id);
}

// In a long statement, claim() may be the first to hear that the server's number has changed.
[[gnu::noinline]] Datum claim_node_id(const Layout& layout) {
    for (;;) {
        const int shard = require_node_shard(layout);
        const Position position = claim(layout, shard, 1, ChosenBy::server).first;
        if (shard == node_shard())
            return return_id(layout.id_at(position, shard));
    }
}

[[gnu::noinline]] Datum claim_id(const Layout& layout, int shard, ChosenBy chooser) {
    if (chooser == ChosenBy::server)
        return claim_node_id(layout);
    return return_id(layout.id_at(claim(layout, shard, 1).first, shard));
}

// Here and in next_id(), as in claim(), the permit is checked after the slot was read.
[[gnu::always_inline]] inline Datum next_id_by_clock(const Layout& layout, int shard,
                                                     ChosenBy chooser) {
    if (Slot* slot = known_slots.find(layout, shard)) [[likely]] {
        Position unused = slot->unused;
        const UnixMs now = wall_ms();
        const Position position = catch_up(layout, unused, now);
        const auto time = [&] { return layout.time_at(layout.tick_in(position)); };
        if (is_due(layout, settings::free_lead_ms(), position, permit.cutoff, now) &&
            time() <= permit.until && permit.is_current() &&
            slot->unused.compare_exchange_strong(unused, position + 1)) [[likely]] {
            if (time() - now > coarse_margin_ms) [[unlikely]]
                known_slots.burst(layout).renew(layout, permit);
            return return_id(layout.id_at(position, shard));
        }
    }
    return claim_id(layout, shard, chooser);
}

// Out of line, it costs a burst no registers. The default layout gets code of its own.
[[gnu::noinline]] Datum next_id_outside_burst(const Layout& layout, int shard, ChosenBy chooser) {
    return &layout == &default_layout ? next_id_by_clock(default_layout, shard, chooser)
                                      : next_id_by_clock(layout, shard, chooser);
}

[[gnu::always_inline]] inline Datum next_id(const Layout& layout, int shard, ChosenBy chooser) {
    if (Slot* slot = known_slots.find(layout, shard)) [[likely]] {
        Position unused = slot->unused;
        if (known_slots.burst(layout).allows(unused) && permit.is_current() &&
            slot->unused.compare_exchange_strong(unused, unused + 1)) [[likely]]
            return return_id(layout.id_at(unused, shard));
    }
    return next_id_outside_burst(layout, shard, chooser);
}

[[gnu::always_inline]] inline Datum next_id_of_shard(FunctionCallInfo fcinfo,
                                                     const Layout& layout) {
    require_writable("next_shard_id()");
    return next_id(layout, shard_arg(fcinfo, 0, layout.max_shard()), ChosenBy::caller);
}

[[gnu::always_inline]] inline Datum next_id_of_node(const Layout& layout) {
    require_writable("next_node_id()");
    const int shard = *cached_node_shard;
    if (!layout.holds_shard(shard)) [[unlikely]]
        return claim_node_id(layout);
    return next_id(layout, shard, ChosenBy::server);
}

// Ids claimed a tick at a time, and returned one by one.
struct IdStream {
    Positions left;
    Position claim_size;

    Position next(const Layout& layout, int shard, Position wanted) {
        // An id must exceed all that were returned before it, so what has been overtaken is lost.
        // Smaller claims keep rivals from wasting whole ticks on each other.
        if (left.count > 0 && is_overtaken(layout, shard)) {
            left.count = 0;
            claim_size = 1;
        }
        if (left.count == 0) {
            left = claim(layout, shard, std::min(claim_size, wanted));
            claim_size = std::min(2 * claim_size, wanted);
        }
        --left.count;
        return left.first++;
    }

    bool is_overtaken(const Layout& layout, int shard) const {
        const Slot* slot = usable_slot(layout, shard);
        return slot == nullptr || slot->unused != left.first + left.count ||
               layout.time_at(layout.tick_in(left.first)) <= permit.cutoff;
    }
};

}  // namespace

// Two entry points each, so that the default layout's shifts and masks are constants.
SQL_FUNCTION(next_shard_id) { return next_id_of_shard(fcinfo, default_layout); }

SQL_FUNCTION(next_shard_id_in_layout) { return next_id_of_shard(fcinfo, layout_arg(fcinfo, 1)); }

SQL_FUNCTION(next_node_id) { return next_id_of_node(default_layout); }

SQL_FUNCTION(next_node_id_in_layout) { return next_id_of_node(layout_arg(fcinfo, 0)); }

SQL_FUNCTION(next_shard_ids) {
    require_writable("next_shard_ids()");
    const Layout& layout = layout_arg(fcinfo, 2);
    const int shard = shard_arg(fcinfo, 0, layout.max_shard());

    if (SRF_IS_FIRSTCALL()) {
        const int count = DatumGetInt32(required_arg(fcinfo, 1, "count"));
        if (count < 0)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("count %d is negative", count));
        FuncCallContext* first = SRF_FIRSTCALL_INIT();
        first->max_calls = count;
        first->user_fctx = MemoryContextAlloc(first->multi_call_memory_ctx, sizeof(IdStream));
        *static_cast<IdStream*>(first->user_fctx) = {.left = {}, .claim_size = first->max_calls};
    }

    FuncCallContext* call = SRF_PERCALL_SETUP();
    if (call->call_cntr == call->max_calls)
        SRF_RETURN_DONE(call);
    IdStream& stream = *static_cast<IdStream*>(call->user_fctx);
    const Position position = stream.next(layout, shard, call->max_calls - call->call_cntr);
    SRF_RETURN_NEXT(call, return_id(layout.id_at(position, shard)));
}

SQL_FUNCTION(last_shard_id) {
    if (last_id == no_id)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("last_shard_id is not yet defined in this session"),
                errhint("Call next_shard_id() first, or use INSERT ... RETURNING."));
    PG_RETURN_INT64(last_id);
}
