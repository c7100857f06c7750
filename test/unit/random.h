// Seeded inputs for the property tests. Set IDGEN_SEED to try others.
#pragma once

#include <cstdlib>
#include <random>

#include "core/layout.h"
#include "core/presets.h"

namespace idgen {

class Random {
public:
    std::int64_t between(std::int64_t min, std::int64_t max) {
        return std::uniform_int_distribution<std::int64_t>(min, max)(engine_);
    }

    // Often one of the ends, where the faults are.
    std::int64_t up_to(std::int64_t max) {
        const std::int64_t choice = between(0, 7);
        return choice < 2 ? choice * max : between(0, max);
    }

    Layout layout() {
        if (between(0, 3) == 0)
            return presets.at(between(0, presets.size() - 1)).layout;
        for (;;) {
            const Layout layout{
                .epoch_ms = up_to(4'000'000'000'000),
                .tick_ms = static_cast<std::int32_t>(1 + up_to(max_tick_ms - 1)),
                .time_bits = static_cast<std::uint8_t>(between(1, 53)),
                .shard_bits = static_cast<std::uint8_t>(up_to(max_shard_bits)),
                .sequence_bits = static_cast<std::uint8_t>(up_to(max_sequence_bits)),
                .shard_last = between(0, 1) == 1,
            };
            if (layout.valid())
                return layout;
        }
    }

private:
    static std::uint64_t seed() {
        const char* text = std::getenv("IDGEN_SEED");
        return text != nullptr ? std::strtoull(text, nullptr, 10) : 1;
    }

    std::mt19937_64 engine_{seed()};
};

}  // namespace idgen
