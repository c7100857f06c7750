// How an id's bits are divided among time, shard and sequence.
//
//     default layout:  0 | 40 bits of ms since 2024-01-01 UTC | 13 bits shard | 10 bits sequence
#pragma once

#include <cstdint>

namespace idgen {

// Milliseconds since 1970-01-01 UTC.
using UnixMs = std::int64_t;

// A tick and a sequence number as one integer, which counts a shard's ids in their order.
// Adding one to a full tick's last position gives the next tick's first.
using Position = std::uint64_t;

inline constexpr int max_id_bits = 63;  // the 64th is bigint's sign
inline constexpr int max_shard_bits = 16;
inline constexpr int max_sequence_bits = 31;  // a sequence number is an int
inline constexpr int max_tick_ms = 1000;
inline constexpr UnixMs end_of_time = 9'224'318'016'000'000;  // 294277-01-01, timestamptz's end

// These 16 bytes are id_layout's stored form: no field may move or change its meaning.
// Methods expect a valid() layout, and arguments that it has room for.
struct Layout {
    UnixMs epoch_ms;
    std::int32_t tick_ms;
    std::uint8_t time_bits;
    std::uint8_t shard_bits;
    std::uint8_t sequence_bits;
    bool shard_last;  // time | sequence | shard, as in Sonyflake

    constexpr bool operator==(const Layout&) const = default;

    constexpr int id_bits() const { return time_bits + shard_bits + sequence_bits; }
    constexpr std::int64_t max_id() const { return INT64_MAX >> (max_id_bits - id_bits()); }
    constexpr std::int64_t last_tick() const { return INT64_MAX >> (max_id_bits - time_bits); }
    constexpr int max_shard() const { return (1 << shard_bits) - 1; }
    constexpr int max_sequence() const { return INT32_MAX >> (max_sequence_bits - sequence_bits); }

    constexpr bool holds_id(std::int64_t id) const { return id >= 0 && id <= max_id(); }
    constexpr bool holds_shard(int shard) const { return shard >= 0 && shard <= max_shard(); }
    constexpr bool holds_time(UnixMs time) const { return time >= epoch_ms && time < end_ms(); }

    // When a tick begins, which is the time of its ids.
    constexpr UnixMs time_at(std::int64_t tick) const { return epoch_ms + tick * tick_ms; }

    // The first instant that the layout cannot hold.
    constexpr UnixMs end_ms() const { return time_at(last_tick()) + tick_ms; }

    // The tick that contains a time at or after the epoch. Most layouts are spared the division.
    constexpr std::int64_t tick_at(UnixMs time) const {
        return tick_ms > 1 ? (time - epoch_ms) / tick_ms : time - epoch_ms;
    }

    // The first tick that begins after a time. It may be past last_tick().
    constexpr std::int64_t tick_after(UnixMs time) const {
        return time < epoch_ms ? 0 : tick_at(time) + 1;
    }

    constexpr std::int64_t tick_of(std::int64_t id) const {
        return id >> (shard_bits + sequence_bits);
    }
    constexpr UnixMs time_of(std::int64_t id) const { return time_at(tick_of(id)); }
    constexpr int shard_of(std::int64_t id) const {
        return static_cast<int>((id >> shard_shift()) & max_shard());
    }
    constexpr int sequence_of(std::int64_t id) const {
        return static_cast<int>((id >> sequence_shift()) & max_sequence());
    }

    constexpr std::int64_t make_id(std::int64_t tick, int shard, int sequence) const {
        return tick << (shard_bits + sequence_bits) | std::int64_t{shard} << shard_shift() |
               std::int64_t{sequence} << sequence_shift();
    }

    constexpr Position first_position(std::int64_t tick) const {
        return static_cast<Position>(tick) << sequence_bits;
    }
    constexpr std::int64_t tick_in(Position position) const {
        return static_cast<std::int64_t>(position >> sequence_bits);
    }
    constexpr int sequence_in(Position position) const {
        return static_cast<int>(position & static_cast<Position>(max_sequence()));
    }
    constexpr std::int64_t id_at(Position position, int shard) const {
        return make_id(tick_in(position), shard, sequence_in(position));
    }

    // The order of the last two fields means nothing if one of them has no bits. Version 1.1.0
    // stored either order for such a layout.
    constexpr Layout canonical() const {
        Layout same = *this;
        same.shard_last = shard_last && shard_bits > 0 && sequence_bits > 0;
        return same;
    }

    // Whether two layouts make the same id of the same position. Those that do must count
    // together, though one may end sooner.
    constexpr bool same_ids(Layout other) const {
        other.time_bits = time_bits;
        return canonical() == other.canonical();
    }

    constexpr bool valid() const {
        return epoch_ms >= 0 && epoch_ms < end_of_time && tick_ms >= 1 && tick_ms <= max_tick_ms &&
               time_bits >= 1 && shard_bits <= max_shard_bits &&
               sequence_bits <= max_sequence_bits && id_bits() <= max_id_bits &&
               last_tick() < (end_of_time - 1 - epoch_ms) / tick_ms;
    }

    constexpr int shard_shift() const { return shard_last ? 0 : sequence_bits; }
    constexpr int sequence_shift() const { return shard_last ? shard_bits : 0; }
};

static_assert(sizeof(Layout) == 16);

inline constexpr Layout default_layout{1704067200000, 1, 40, 13, 10, false};

}  // namespace idgen
