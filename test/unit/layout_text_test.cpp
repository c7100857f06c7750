#include "core/layout_text.h"

#include <gtest/gtest.h>

#include <string>

#include "random.h"

namespace idgen {
namespace {

std::string canonical(std::string_view text) {
    const ParsedLayout parsed = parse_layout(text);
    return parsed.error == LayoutError::none ? format_layout(parsed.layout).data() : "invalid";
}

TEST(LayoutText, PresetsKeepTheirNames) {
    for (const Preset& preset : presets)
        EXPECT_EQ(canonical(preset.name), preset.name);
}

TEST(LayoutText, SpellingsHaveOneCanonicalForm) {
    EXPECT_EQ(canonical(" \tInstaGram\r\n"), "instagram");
    EXPECT_EQ(canonical("discord epoch=1577836800000"), "tsid");
    EXPECT_EQ(canonical("instagram EPOCH = 2024-01-01"), "default");
    EXPECT_EQ(canonical("default sequence_bits=14, shard_bits=8"),
              "default shard_bits=8 sequence_bits=14");
    EXPECT_EQ(canonical("js53 shard_bits=4"), "default time_bits=42 shard_bits=4 sequence_bits=7");
    EXPECT_EQ(canonical("sonyflake tick_ms=1"), "sonyflake tick_ms=1");
}

TEST(LayoutText, EpochsAreUtcUnlessTheySayOtherwise) {
    for (const std::string epoch :
         {"1577836800000", "2020-01-01", "2020-01-01T00:00", "2020-01-01t00:00:00z",
          "2020-01-01 00:00:00.000+00", "2020-01-01T05:30:00+05:30", "2019-12-31 16:00-0800"})
        EXPECT_EQ(canonical("default epoch=" + epoch + " tick_ms=1"), "default epoch=1577836800000")
            << epoch;
    EXPECT_EQ(canonical("default epoch=2011-08-24T21:07:01.721Z"), "instagram");
    EXPECT_EQ(canonical("default epoch=1970-01-01T00:00:00.5"), "default epoch=500");
}

TEST(LayoutText, ErrorsNameTheirCause) {
    using enum LayoutError;
    const std::tuple<const char*, LayoutError, const char*> cases[] = {
        {"", unknown_preset, ""},
        {"defaults", unknown_preset, "defaults"},
        {"epoch=0", unknown_preset, "epoch"},
        {"default bits=1", unknown_option, "bits"},
        {"default =1", unknown_option, ""},
        {"default tick_ms=1 TICK_MS=1", repeated_option, "TICK_MS"},
        {"default epoch", bad_epoch, "epoch"},
        {"default epoch=now", bad_epoch, "epoch=now"},
        {"default epoch=-1", bad_epoch, "epoch=-1"},
        {"default epoch=2023-02-29", bad_epoch, "epoch=2023-02-29"},
        {"default epoch=01/02/2020", bad_epoch, "epoch=01/02/2020"},
        {"default epoch=2020-01-01T24:00", bad_epoch, "epoch=2020-01-01T24:00"},
        {"default epoch=2020-01-01T00:00:00.0001", bad_epoch, "epoch=2020-01-01T00:00:00.0001"},
        {"default shard_bits 8", bad_number, "shard_bits 8"},
        {"default shard_bits=8x", bad_number, "shard_bits=8x"},
        {"default tick_ms=18446744073709551617", bad_number, "tick_ms=18446744073709551617"},
        {"default epoch=1969-12-31", out_of_range, "epoch=1969-12-31"},
        {"default shard_bits=17", out_of_range, "shard_bits=17"},
        {"default shard_bits=269", out_of_range, "shard_bits=269"},
        {"default tick_ms=0", out_of_range, "tick_ms=0"},
        {"default time_bits=41", too_wide, ""},
        {"default shard_bits=0 sequence_bits=0", too_late, ""},
        {"default epoch=9224318015999999", too_late, ""},
    };
    for (const auto& [text, error, culprit] : cases) {
        EXPECT_EQ(parse_layout(text).error, error) << text;
        EXPECT_EQ(parse_layout(text).culprit, culprit) << text;
    }
}

TEST(LayoutText, TheOrderOfAnEmptyFieldDoesNotCount) {
    const Layout mastodon = parse_layout("mastodon").layout;
    EXPECT_EQ(parse_layout("sonyflake epoch=0 tick_ms=1 shard_bits=0 sequence_bits=16").layout,
              mastodon);
    EXPECT_EQ(parse_layout("sonyflake epoch=0 tick_ms=1 sequence_bits=0").layout,
              parse_layout("mastodon shard_bits=16 sequence_bits=0").layout);

    Layout stored = mastodon;
    stored.shard_last = true;
    EXPECT_TRUE(stored.same_ids(mastodon));
    EXPECT_STREQ(format_layout(stored).data(), "mastodon");
}

TEST(LayoutText, EveryLayoutReadsBack) {
    Random random;
    for (int i = 0; i < 20'000; ++i) {
        const Layout layout = random.layout();
        const LayoutText text = format_layout(layout);
        ASSERT_EQ(parse_layout(text.data()).layout, layout.canonical()) << text.data();
    }
}

}  // namespace
}  // namespace idgen
