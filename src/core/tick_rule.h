// Which position a shard issues next, and whether it may do so yet.
//
// The next position is the lowest that is unused, not before the clock's tick, and after the
// cutoff. So a full tick borrows the one after it, and a clock that steps back changes nothing.
// To open a tick that is more than max_drift ahead of the clock, the caller first sleeps one
// tick. The shard then gains no more on the clock, however many callers it has.
#pragma once

#include <algorithm>

#include "core/layout.h"

namespace idgen {

inline constexpr std::int64_t no_limit = INT64_MAX / 2;
inline constexpr std::int64_t no_tick = -1;

struct Pace {
    std::int64_t max_drift_ms;
    std::int64_t max_lag_ms = no_limit;  // refuse, rather than lead the clock by more than this

    // The lead up to which nothing waits or fails.
    constexpr std::int64_t free_lead_ms() const { return std::min(max_drift_ms, max_lag_ms); }
};

enum class Verdict {
    issue,
    wait,  // sleep one tick, then ask again with slept_for = tick
    before_epoch,
    past_end,
    clock_lags,
};

struct Step {
    Verdict verdict;
    std::int64_t tick = 0;
    Position position = 0;
};

// `unused` is the shard's first position not yet issued. Every id's time comes after `cutoff`, up
// to which ids may have been issued before a restart or on another server.
constexpr Step next_step(const Layout& layout, const Pace& pace, Position unused, UnixMs cutoff,
                         UnixMs now, std::int64_t slept_for = no_tick) {
    if (now < layout.epoch_ms)
        return {Verdict::before_epoch};
    const std::int64_t tick =
        std::max({layout.tick_in(unused), layout.tick_at(now), layout.tick_after(cutoff)});
    if (tick > layout.last_tick())
        return {Verdict::past_end};

    const Position position = std::max(unused, layout.first_position(tick));
    const std::int64_t lead = layout.time_at(tick) - now;
    if (lead <= pace.free_lead_ms())
        return {Verdict::issue, tick, position};

    // A burst can overshoot max_lag by one tick, and the wait takes that back. Any greater lead
    // means that the clock is behind.
    const bool must_wait = layout.sequence_in(position) == 0 && tick != slept_for;
    if (lead > pace.max_lag_ms + (must_wait ? layout.tick_ms : 0))
        return {Verdict::clock_lags, tick};
    return {must_wait ? Verdict::wait : Verdict::issue, tick, position};
}

// A cheaper test for the common case. catch_up() gives the first unused position that is not before
// the clock's tick. If is_due() accepts it, next_step() would issue it too.
constexpr Position catch_up(const Layout& layout, Position unused, UnixMs now) {
    return std::max(unused, layout.first_position(layout.tick_at(now)));
}

constexpr bool is_due(const Layout& layout, std::int64_t free_lead_ms, Position position,
                      UnixMs cutoff, UnixMs now) {
    const std::int64_t tick = layout.tick_in(position);
    return layout.holds_time(now) && tick <= layout.last_tick() && layout.time_at(tick) > cutoff &&
           layout.time_at(tick) - now <= free_lead_ms;
}

struct Positions {
    Position first;
    Position count;

    constexpr bool contains(Position position) const { return position - first < count; }
};

// The positions of the layout's ticks that begin after one time, and not after another.
constexpr Positions positions_between(const Layout& layout, UnixMs after, UnixMs until) {
    const std::int64_t first = layout.tick_after(after);
    const std::int64_t last = std::min(layout.tick_after(until) - 1, layout.last_tick());
    if (first > last)
        return {};
    return {layout.first_position(first), layout.first_position(last - first + 1)};
}

// How far a shard must be ahead of the coarse clock to be surely ahead of the precise one. Linux
// moves the coarse clock on at each timer tick, but lets five ticks pass if the processor that
// keeps the time is stalled. This allows for three times that.
constexpr std::int64_t coarse_clock_margin_ms(std::int64_t timer_tick_ns) {
    return std::max<std::int64_t>(50, 16 * timer_tick_ns / 1'000'000);
}

// How many of `wanted` positions, from `first` on, its tick has room for.
constexpr Position room_in_tick(const Layout& layout, Position first, Position wanted) {
    const auto after_first =
        static_cast<Position>(layout.max_sequence() - layout.sequence_in(first));
    return std::min(wanted, after_first + 1);
}

}  // namespace idgen
