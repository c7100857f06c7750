// The layouts that have names. Stored ids depend on them, so an entry never changes.
#pragma once

#include <array>
#include <string_view>

#include "core/layout.h"

namespace idgen {

struct Preset {
    std::string_view name;
    Layout layout;
};

// name, {epoch, tick, time bits, shard bits, sequence bits, shard last}
inline constexpr std::array presets{
    Preset{"default", default_layout},
    Preset{"instagram", {1314220021721, 1, 40, 13, 10, false}},
    Preset{"twitter", {1288834974657, 1, 41, 10, 12, false}},
    Preset{"discord", {1420070400000, 1, 41, 10, 12, false}},
    Preset{"pgedge", {1672531200000, 1, 41, 10, 12, false}},
    Preset{"tsid", {1577836800000, 1, 41, 10, 12, false}},
    Preset{"sonyflake", {1409529600000, 10, 39, 16, 8, true}},
    Preset{"mastodon", {0, 1, 47, 0, 16, false}},
    Preset{"js53", {1704067200000, 1, 40, 6, 7, false}},
};

}  // namespace idgen
