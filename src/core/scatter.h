// A bijection on the non-negative bigints that spreads neighbours evenly. It never changes.
//
// It is SplitMix64's finalizer, modulo 2^63. Reversing the bits would not do: a quiet shard's ids
// all end in the same shard and sequence number, and so would all begin alike.
#pragma once

#include <cstdint>

namespace idgen {
namespace scatter_steps {

inline constexpr std::uint64_t first_factor = 0x3f58476d1ce4e5b9;
inline constexpr std::uint64_t second_factor = 0x14d049bb133111eb;

constexpr std::uint64_t times(std::uint64_t x, std::uint64_t factor) {
    return x * factor & INT64_MAX;
}

// By Newton's method: an odd number is its own inverse to 3 bits, and each round doubles that.
consteval std::uint64_t inverse(std::uint64_t odd) {
    std::uint64_t result = odd;
    while (odd * result != 1)
        result *= 2 - odd * result;
    return result;
}

constexpr std::uint64_t fold(std::uint64_t x, int shift) { return x ^ x >> shift; }

// Two terms are enough, as three shifts leave none of the 63 bits.
constexpr std::uint64_t unfold(std::uint64_t x, int shift) {
    return x ^ x >> shift ^ x >> 2 * shift;
}

}  // namespace scatter_steps

constexpr std::int64_t scatter(std::int64_t id) {
    using namespace scatter_steps;
    std::uint64_t x = times(fold(id, 30), first_factor);
    x = times(fold(x, 27), second_factor);
    return static_cast<std::int64_t>(fold(x, 31));
}

constexpr std::int64_t gather(std::int64_t scattered) {
    using namespace scatter_steps;
    std::uint64_t x = times(unfold(scattered, 31), inverse(second_factor));
    x = times(unfold(x, 27), inverse(first_factor));
    return static_cast<std::int64_t>(unfold(x, 30));
}

}  // namespace idgen
