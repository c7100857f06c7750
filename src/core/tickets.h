// The arithmetic of a ticket counter, none of which can overflow.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace idgen {

struct Batch {
    std::int64_t first;
    std::int64_t last;
};

// The tickets start, start + stride, and so on to the end of bigint. Both are positive.
struct Series {
    std::int64_t start;
    std::int64_t stride;

    // How many tickets are at or below `value`, and how many above it.
    constexpr std::int64_t up_to(std::int64_t value) const {
        return value < start ? 0 : (value - start) / stride + 1;
    }
    constexpr std::int64_t after(std::int64_t value) const {
        return up_to(INT64_MAX) - up_to(value);
    }

    // The first `count` tickets above `value`, if there are that many. `count` is positive.
    constexpr std::optional<Batch> batch_after(std::int64_t value, std::int64_t count) const {
        if (count > after(value))
            return std::nullopt;
        const std::int64_t first = start + up_to(value) * stride;
        return Batch{first, first + (count - 1) * stride};
    }

    // The ticket `count` places above `value`, or the last there is. It is never below `value`.
    constexpr std::int64_t skip(std::int64_t value, std::int64_t count) const {
        count = std::min(count, after(value));
        return count > 0 ? start + (up_to(value) + count - 1) * stride : value;
    }
};

// So that no role can use a counter up, and one call is far within what a failover skips.
inline constexpr std::int64_t max_batch_tickets = 1'000'000;

inline constexpr std::int64_t max_spare_tickets = std::int64_t{1} << 22;

// How many tickets to reserve beyond the `count` that are wanted now, when the last `spare` lasted
// `lasted_ms`. Each reservation costs a flush of WAL, and a restart skips what is left of it, so
// the aim is a second's worth: none at all for a counter that is slower than that.
constexpr std::int64_t next_spare(std::int64_t spare, std::int64_t count, std::int64_t lasted_ms) {
    constexpr std::int64_t aim_ms = 1000;
    if (lasted_ms >= aim_ms)
        return spare * aim_ms / lasted_ms;
    return std::min(2 * spare + std::min(count, max_spare_tickets), max_spare_tickets);
}

}  // namespace idgen
