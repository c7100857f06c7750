#include "core/time_range.h"

#include <gtest/gtest.h>

#include "core/layout_guess.h"
#include "random.h"

namespace idgen {
namespace {

// Within two ticks of an id's time, or of an end of the layout.
UnixMs time_near(Random& random, const Layout& layout, std::int64_t id) {
    const std::array anchors{layout.time_of(id), layout.epoch_ms, layout.end_ms()};
    const std::int64_t reach = 2 * std::int64_t{layout.tick_ms};
    return anchors.at(random.between(0, 2)) + random.up_to(2 * reach) - reach;
}

TEST(TimeRange, HoldsJustTheIdsWithTimesInIt) {
    Random random;
    for (int i = 0; i < 100'000; ++i) {
        const Layout layout = random.layout();
        const std::int64_t id = random.up_to(layout.max_id());
        const UnixMs since = time_near(random, layout, id);
        const UnixMs until = time_near(random, layout, id);
        ASSERT_EQ(id >= first_id_from(layout, since) && id <= last_id_between(layout, since, until),
                  layout.time_of(id) >= since && layout.time_of(id) < until);
    }
}

TEST(TimeRange, FirstIdIsTheLeastOrClamps) {
    Random random;
    for (int i = 0; i < 100'000; ++i) {
        const Layout layout = random.layout();
        const UnixMs time = time_near(random, layout, random.up_to(layout.max_id()));
        const std::int64_t first = first_id_from(layout, time);
        ASSERT_TRUE(layout.holds_id(first));
        ASSERT_TRUE(first == 0 || layout.time_of(first - 1) < time);
        ASSERT_TRUE(first == layout.max_id() || layout.time_of(first) >= time);
    }
}

TEST(LayoutGuess, KnowsEachPresetByAFreshId) {
    for (const UnixMs now : {1'767'225'600'000, 2'208'988'800'000}) {  // 2026 and 2040
        for (const Preset& preset : presets) {
            const std::int64_t id = first_id_from(preset.layout, now - 3'600'000);
            EXPECT_EQ(likeliest_preset(id, now), &preset) << preset.name;
        }
        EXPECT_EQ(likeliest_preset(INT64_MAX, now), nullptr);
    }
}

}  // namespace
}  // namespace idgen
