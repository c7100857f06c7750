// An id as a version 7 UUID (RFC 9562). People store these, so the form never changes.
//
//     48 bits Unix ms | 0111 | 11 zeros | the id's bit 62 | 10 | the id's bits 61 to 0
//
// The time is thus there twice, which tells these UUIDs from all others, and from another layout's.
#pragma once

#include <compare>
#include <optional>

#include "core/layout.h"

namespace idgen {

struct Uuid {
    std::uint64_t high;
    std::uint64_t low;

    constexpr auto operator<=>(const Uuid&) const = default;

    constexpr int version() const { return static_cast<int>(high >> 12 & 0xf); }
};

inline constexpr UnixMs end_of_uuid_time = UnixMs{1} << 48;  // in the year 10889
inline constexpr std::uint64_t below_uuid_variant = UINT64_MAX >> 2;

// Empty if the id's time is too late for a UUID.
constexpr std::optional<Uuid> uuid_of(const Layout& layout, std::int64_t id) {
    const UnixMs time = layout.time_of(id);
    if (time >= end_of_uuid_time)
        return std::nullopt;
    const auto bits = static_cast<std::uint64_t>(id);
    return Uuid{.high = static_cast<std::uint64_t>(time) << 16 | 0x7000 | bits >> 62,
                .low = std::uint64_t{0b10} << 62 | (bits & below_uuid_variant)};
}

// Empty unless uuid_of() makes this very UUID of some id.
constexpr std::optional<std::int64_t> id_in(const Layout& layout, Uuid uuid) {
    const auto id =
        static_cast<std::int64_t>((uuid.high & 1) << 62 | (uuid.low & below_uuid_variant));
    return layout.holds_id(id) && uuid_of(layout, id) == uuid ? std::optional(id) : std::nullopt;
}

}  // namespace idgen
