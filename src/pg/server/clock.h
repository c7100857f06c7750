// The machine's clocks, and times in the server's terms.
#pragma once

#include <ctime>

#include "core/layout.h"
#include "pg/server/server.h"

namespace idgen {

// The result lasts until the next call.
inline const timespec& read_clock(clockid_t clock) {
    static timespec now;  // on the stack, it would cost every id a check of the stack's canary
    clock_gettime(clock, &now);
    return now;
}

inline std::int64_t to_ms(const timespec& time) {
    return time.tv_sec * std::int64_t{1000} + static_cast<std::uint32_t>(time.tv_nsec) / 1'000'000;
}

inline UnixMs wall_ms() { return to_ms(read_clock(CLOCK_REALTIME)); }

// The wall clock at a recent tick of the kernel's timer. It costs a fifth as much, and is less than
// coarse_margin_ms old.
#ifdef CLOCK_REALTIME_COARSE
inline constexpr clockid_t coarse_clock = CLOCK_REALTIME_COARSE;
#else
inline constexpr clockid_t coarse_clock = CLOCK_REALTIME;
#endif

// -fvisibility=hidden does not cover a declaration. Hidden, a variable takes one load and not two.
[[gnu::visibility("hidden")]] extern const std::int64_t coarse_margin_ms;

inline std::int64_t monotonic_ms() { return to_ms(read_clock(CLOCK_MONOTONIC)); }

// The wall clock, unless it has leapt ahead since the server started. Then this is the latest time
// that it could rightly read. It is for a database that has no earlier reading to go by.
UnixMs plausible_now();

// Sleeps at least this long, whatever the wall clock does. A cancel ends it with an error.
void sleep_ms(int duration_ms);

inline constexpr UnixMs server_epoch_ms =
    std::int64_t{POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE} * SECS_PER_DAY * 1000;

static_assert(end_of_time == END_TIMESTAMP / 1000 + server_epoch_ms);

constexpr TimestampTz to_timestamp(UnixMs time) { return (time - server_epoch_ms) * 1000; }

// Rounded down and up. The infinities come out beyond either end of every layout.
constexpr UnixMs floor_ms(TimestampTz time) {
    return time / 1000 - (time % 1000 < 0 ? 1 : 0) + server_epoch_ms;
}
constexpr UnixMs ceil_ms(TimestampTz time) { return floor_ms(time) + (time % 1000 != 0 ? 1 : 0); }

// For messages. Unlike timestamptz_to_str()'s result, it outlives the next call.
inline const char* time_text(UnixMs time) {
    return pstrdup(timestamptz_to_str(to_timestamp(time)));
}

}  // namespace idgen
