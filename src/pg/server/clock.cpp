#include "pg/server/clock.h"

#include "core/tick_rule.h"
#include "pg/server/settings.h"

namespace idgen {
namespace {

std::int64_t monotonic_us() {
    const timespec& now = read_clock(CLOCK_MONOTONIC);
    return now.tv_sec * USECS_PER_SEC + now.tv_nsec / 1000;
}

// Unlike the monotonic clock, this one goes on while the machine sleeps.
#ifdef CLOCK_BOOTTIME
constexpr clockid_t uptime_clock = CLOCK_BOOTTIME;
#else
constexpr clockid_t uptime_clock = CLOCK_MONOTONIC;
#endif

std::int64_t timer_tick_ns() {
    timespec resolution{};
    clock_getres(coarse_clock, &resolution);
    return resolution.tv_nsec;
}

}  // namespace

const std::int64_t coarse_margin_ms = coarse_clock_margin_ms(timer_tick_ns());

UnixMs plausible_now() {
    // The server has not been running for longer than the machine.
    const UnixMs latest = floor_ms(PgStartTime) + to_ms(read_clock(uptime_clock));
    const UnixMs now = wall_ms();
    return settings::is_leap(now - latest) ? latest : now;
}

void sleep_ms(int duration_ms) {
    static uint32 wait_event = 0;
    if (wait_event == 0)
        wait_event = named_wait_event("IdgenTick");

    // Any signal may set the latch and cut a wait short, so go by a deadline.
    std::int64_t left_us = duration_ms * std::int64_t{1000};
    const std::int64_t deadline = monotonic_us() + left_us;
    for (; left_us > 0; left_us = deadline - monotonic_us()) {
        WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, (left_us + 999) / 1000,
                  wait_event);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
    }
}

}  // namespace idgen
