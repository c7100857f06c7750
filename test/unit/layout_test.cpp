#include "core/layout.h"

#include <gtest/gtest.h>

#include "random.h"

namespace idgen {
namespace {

TEST(Layout, DefaultIsInstagramsShape) {
    EXPECT_EQ(default_layout.make_id(1, 2, 3), (1 << 23) | (2 << 10) | 3);
    EXPECT_EQ(default_layout.make_id(default_layout.last_tick(), 8191, 1023), INT64_MAX);
    EXPECT_EQ(default_layout.end_ms(), 2803578827776);  // 2058-11-03
}

TEST(Layout, PresetsAreValidAndFillTheirWidth) {
    for (const auto& [name, layout] : presets) {
        EXPECT_TRUE(layout.valid()) << name;
        EXPECT_EQ(layout.id_bits(), name == "js53" ? 53 : 63) << name;
    }
}

TEST(Layout, PartsRoundTrip) {
    Random random;
    for (int i = 0; i < 100'000; ++i) {
        const Layout layout = random.layout();
        const std::int64_t tick = random.up_to(layout.last_tick());
        const auto shard = static_cast<int>(random.up_to(layout.max_shard()));
        const auto sequence = static_cast<int>(random.up_to(layout.max_sequence()));
        const std::int64_t id = layout.make_id(tick, shard, sequence);
        ASSERT_TRUE(layout.holds_id(id));
        ASSERT_EQ(layout.tick_at(layout.time_of(id) + random.up_to(layout.tick_ms - 1)), tick);
        ASSERT_EQ(layout.shard_of(id), shard);
        ASSERT_EQ(layout.sequence_of(id), sequence);
        ASSERT_LT(layout.end_ms(), end_of_time);
    }
}

TEST(Layout, IdsRiseWithPositions) {
    Random random;
    for (int i = 0; i < 100'000; ++i) {
        const Layout layout = random.layout();
        const auto shard = static_cast<int>(random.up_to(layout.max_shard()));
        const Position position = layout.first_position(random.up_to(layout.last_tick() - 1)) +
                                  random.up_to(layout.max_sequence());
        ASSERT_LT(layout.id_at(position, shard), layout.id_at(position + 1, shard));
    }
}

TEST(Layout, TickAfterIsTheFirstThatBeginsLater) {
    Random random;
    for (int i = 0; i < 100'000; ++i) {
        const Layout layout = random.layout();
        const UnixMs time = layout.epoch_ms + random.between(-2000, 2000);
        const std::int64_t tick = layout.tick_after(time);
        ASSERT_GT(layout.time_at(tick), time);
        ASSERT_TRUE(tick == 0 || layout.time_at(tick - 1) <= time);
    }
}

TEST(Layout, OnlyTimeWidthLeavesIdsTheSame) {
    Layout other = default_layout;
    other.time_bits = 39;
    EXPECT_TRUE(other.same_ids(default_layout));
    other.epoch_ms += 1;
    EXPECT_FALSE(other.same_ids(default_layout));
}

}  // namespace
}  // namespace idgen
