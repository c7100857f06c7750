#include "core/tickets.h"

#include <gtest/gtest.h>

#include "random.h"

namespace idgen {
namespace {

// Of any magnitude, and often at either end.
std::int64_t positive(Random& random) {
    const std::int64_t size = random.up_to((INT64_MAX - 1) >> random.between(0, 62));
    return random.between(0, 3) == 0 ? INT64_MAX - size : 1 + size;
}

TEST(Series, AgreesWithWiderArithmetic) {
    Random random;
    int fitted = 0;
    for (int i = 0; i < 100'000; ++i) {
        const Series series{positive(random), positive(random)};
        const std::int64_t value = positive(random) - random.between(0, 1);
        const std::int64_t count = positive(random);

        __int128 first = series.start;
        if (value >= series.start)
            first = __int128{value} - (value - series.start) % series.stride + series.stride;
        const __int128 last = first + __int128{count - 1} * series.stride;

        const Batch batch = series.batch_after(value, count).value_or(Batch{});
        ASSERT_EQ(batch.first, last <= INT64_MAX ? static_cast<std::int64_t>(first) : 0);
        ASSERT_EQ(batch.last, last <= INT64_MAX ? static_cast<std::int64_t>(last) : 0);
        if (last <= INT64_MAX) {
            ++fitted;
            ASSERT_EQ(series.skip(batch.first, count - 1), batch.last);
            ASSERT_EQ(series.after(series.skip(batch.last, INT64_MAX)), 0);
        }
    }
    EXPECT_GT(fitted, 10'000);
}

TEST(Spare, IsNoneForASlowCounter) {
    EXPECT_EQ(next_spare(0, 1, 1000), 0);
    EXPECT_EQ(next_spare(0, INT64_MAX, 60'000), 0);
    EXPECT_EQ(next_spare(1000, 1, 3'600'000), 0);
}

TEST(Spare, SettlesAtAboutASecondsWorth) {
    for (const std::int64_t per_second : {10, 1000, 1'000'000}) {
        std::int64_t spare = 0;
        for (int i = 0; i < 30; ++i)
            spare = next_spare(spare, 1, (spare + 1) * 1000 / per_second);
        EXPECT_GE(spare, per_second * 8 / 10);
        EXPECT_LE(spare, per_second * 2);
    }
}

TEST(Spare, HasALimit) {
    EXPECT_EQ(next_spare(max_spare_tickets, INT64_MAX, 0), max_spare_tickets);
}

}  // namespace
}  // namespace idgen
