// The ids that belong to a span of time. They are consecutive, since time has an id's top bits.
#pragma once

#include "core/layout.h"

namespace idgen {

// The greatest id whose time is before `time`, or -1. Unlike the id after it, it cannot overflow.
constexpr std::int64_t last_id_before(const Layout& layout, UnixMs time) {
    const std::int64_t tick = layout.tick_after(time - 1);
    return tick > layout.last_tick() ? layout.max_id() : layout.make_id(tick, 0, 0) - 1;
}

// The least id whose time is not before `time`, or the layout's greatest if there is none.
constexpr std::int64_t first_id_from(const Layout& layout, UnixMs time) {
    const std::int64_t before = last_id_before(layout, time);
    return before < layout.max_id() ? before + 1 : before;
}

// The ids with times in [since, until) run from first_id_from(since) to this one, inclusive.
// It is -1 if there are none, which also shuts out the id that first_id_from() clamps to.
constexpr std::int64_t last_id_between(const Layout& layout, UnixMs since, UnixMs until) {
    const std::int64_t last = last_id_before(layout, until);
    return last > last_id_before(layout, since) ? last : -1;
}

}  // namespace idgen
