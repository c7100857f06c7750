#include "pg/generator/horizon.h"

#include "pg/generator/slots.h"
#include "pg/server/clock.h"
#include "pg/server/settings.h"
#include "pg/state/reservation.h"
#include "pg/state/shared_area.h"
#include "pg/state/standbys.h"

namespace idgen {
namespace {

constexpr std::int64_t ahead_of_clock_ms = 1000;
constexpr std::int64_t ahead_of_ids_ms = 80;  // beyond the point at which the next renewal begins
// A database that has been unused for longer than this more likely has a wrong clock.
constexpr std::int64_t max_idle_ms = std::int64_t{5} * 365 * SECS_PER_DAY * 1000;
constexpr std::int64_t max_unforced_advance_ms = 60'000;

// A renewal begins this long before the horizon is reached, so that ids go on meanwhile. It takes a
// flush of WAL, and perhaps a round trip to a distant standby.
std::int64_t renew_early_ms() { return standbys_are_awaited() ? 200 : 20; }

// Written under the reservation's mutex.
struct SharedHorizon {
    [[no_unique_address]] PublishedBound bound;
    std::atomic<bool> is_settled;               // in the bound's padding, and under no mutex
    std::atomic<std::uint64_t> cutoff_version;  // changing it ends every permit
    UnixMs cutoff;
    std::int64_t started;       // on the monotonic clock
    std::int64_t clock_offset;  // the most that the wall clock was believed to be ahead of that one
};
static_assert(sizeof(SharedHorizon) == 48, "see shared_area.h");

SharedHorizon& shared() { return shared_root<SharedHorizon>(Root::horizon); }

Oid horizon_sequence(LOCKMODE mode) { return own_relation("horizon", mode, private_schema); }

Reservation open_horizon() { return {horizon_sequence(RowExclusiveLock), shared().bound}; }

void set_cutoff(UnixMs cutoff) {
    shared().cutoff = cutoff;
    ++shared().cutoff_version;
}

void believe_clock(UnixMs now) {
    shared().clock_offset = std::max(shared().clock_offset, now - monotonic_ms());
}

// The horizon never comes back, so one wild reading would stay in all later ids.
void refuse_leap(UnixMs horizon, UnixMs now) {
    const UnixMs expected = std::max(monotonic_ms() + shared().clock_offset, horizon);
    if (settings::is_leap(now - expected))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("clock has leapt ahead to %s", time_text(now)),
                errdetail("That is more than idgen.max_clock_jump after the expected %s.",
                          time_text(expected)),
                errhint("Correct the clock. If it is right, as after resuming a virtual machine, "
                        "accept the leap with SELECT idgen_advance_to(now(), force => true)."));
}

// The clock may be wrong already when this database first looks at it.
void start_watching_clock(Oid sequence) {
    UnixMs now = plausible_now();
    if (const UnixMs stored = read_sequence(sequence).value_or(0); stored > 0)
        now = std::min(now, stored + max_idle_ms);
    shared().started = monotonic_ms();
    shared().clock_offset = now - shared().started;
}

// Comes first under the mutex, since shared memory may be fresh or the sequence replaced.
void reconcile(Reservation& horizon, bool force = false) {
    if (shared().started == 0)
        start_watching_clock(horizon.sequence());
    const auto inherit = [&](UnixMs stored, const Promotions& promotions) {
        UnixMs time = promotions.skip(stored, failover_margin_ms());
        // What is stored may be the publisher's horizon, however far behind this database's.
        if (subscriptions_copy_sequences && is_subscribed(horizon.sequence()))
            time = std::max(time, plausible_now() + failover_margin_ms());
        if (time == stored)
            return stored;
        if (!force)
            refuse_leap(stored, wall_ms());
        log_skip(psprintf("ids go on after %s", time_text(time)));
        return time;
    };
    horizon.reconcile(inherit, set_cutoff);
}

Reservation lock_horizon(bool force = false) {
    Reservation horizon = open_horizon();
    horizon.mutex().lock();
    reconcile(horizon, force);
    return horizon;
}

void propose_renewal(Reservation& horizon, UnixMs time, UnixMs now) {
    refuse_leap(horizon.bound(), now);
    believe_clock(now);
    // A restart skips the unused margin. Capping it at the time since the first id keeps repeated
    // restarts from pushing ids ever further ahead of the clock.
    const std::int64_t margin =
        std::min(renew_early_ms() + ahead_of_ids_ms, monotonic_ms() - shared().started);
    const UnixMs target = std::max(now + ahead_of_clock_ms, time + margin);
    if (target > horizon.proposed())
        horizon.propose(target);
}

}  // namespace

Permit start_permit() {
    const std::uint64_t version = catalog_version;
    const Reservation horizon = lock_horizon();
    const Permit permit{
        .cutoff = shared().cutoff,
        .until = -1,
        .catalog_version = version,
        .cutoff_version = shared().cutoff_version,
        .shared_cutoff_version = &shared().cutoff_version,
    };
    horizon.mutex().unlock();
    return permit;
}

void extend_permit(Permit& permit, UnixMs time, UnixMs now) {
    Reservation horizon = open_horizon();
    const std::int64_t early = renew_early_ms();

    bool locked = true;
    if (!horizon.is_published() || time > horizon.bound())
        horizon.mutex().lock();
    else
        locked = time > horizon.bound() - early && horizon.mutex().try_lock();
    if (locked) {
        reconcile(horizon);
        // With a stale permit, `time` may be from before a reset, and must not undo it.
        if (time > horizon.proposed() - early && permit.is_current())
            propose_renewal(horizon, time, now);
        // While the old bound lasts, not even this backend waits for the standbys. Whoever reaches
        // it confirms the renewal, and by then they have usually answered.
        if (time > horizon.bound() || horizon.can_confirm_at_once())
            horizon.confirm();
        horizon.mutex().unlock();
    }

    const UnixMs bound = horizon.bound();
    AcceptInvalidationMessages();
    permit.until = time <= bound - early ? bound - early : bound;
}

std::atomic<bool>& is_settled() { return shared().is_settled; }

std::int64_t failover_margin_ms() {
    return std::int64_t{settings::failover_clock_margin_ms} + settings::max_drift_ms;
}

UnixMs read_horizon() {
    const auto [stored, promotions] = read_stored_bound(horizon_sequence(RowExclusiveLock));
    const UnixMs time = promotions.skip(stored, failover_margin_ms());
    if (RecoveryInProgress())
        return time;
    const bool has_skipped = open_horizon().is_published();
    return std::max<UnixMs>(has_skipped ? stored : time, shared().bound.value);
}

void remember_horizon() {
    const Reservation horizon = open_horizon();
    horizon.mutex().lock();
    if (const UnixMs time = read_horizon(); !horizon.is_published() && time > horizon.bound()) {
        set_cutoff(time);
        shared().bound.value = time;
    }
    horizon.mutex().unlock();
}

CheckedClock check_clock() {
    const Reservation horizon = lock_horizon();
    const UnixMs now = wall_ms();
    refuse_leap(horizon.bound(), now);
    believe_clock(now);
    const CheckedClock clock{now, shared().cutoff, std::max(horizon.bound(), horizon.proposed())};
    horizon.mutex().unlock();
    return clock;
}

UnixMs advance_horizon(UnixMs time, bool force) {
    Reservation horizon = lock_horizon(force);
    horizon.confirm();  // so that the horizon which others have read does not go back
    const UnixMs now = wall_ms();
    if (time > horizon.bound() && !force) {
        if (time > now + max_unforced_advance_ms)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("time %s is more than a minute ahead of the clock", time_text(time)),
                    errdetail("Every later id would carry that time or a later one."),
                    errhint("Pass force => true if that is what you want."));
        refuse_leap(horizon.bound(), std::min(time, now));
    }

    if (time > horizon.bound())
        horizon.publish(time);
    if (time > shared().cutoff)
        set_cutoff(time);
    believe_clock(std::min(time, now));
    const UnixMs bound = horizon.bound();
    horizon.mutex().unlock();
    return bound;
}

void reset_horizon(UnixMs time) {
    Reservation horizon = lock_horizon(true);
    // End the permits first, which parks every generator at the mutex until this is done.
    ++shared().cutoff_version;
    List* slots = used_slots();
    horizon.publish(time);
    set_cutoff(time);
    shared().clock_offset = wall_ms() - monotonic_ms();
    for (int i = 0; i < list_length(slots); ++i)
        static_cast<UsedSlot*>(list_nth(slots, i))->slot->unused = 0;
    horizon.mutex().unlock();
}

}  // namespace idgen
