// Any text is either a valid layout that survives printing, or an error that points into the text.
#include <string>

#include "core/layout_text.h"
#include "core/presets.h"
#include "fuzz.h"

using namespace idgen;

namespace {

void check_extremes(const Layout& layout) {
    const std::int64_t last =
        layout.make_id(layout.last_tick(), layout.max_shard(), layout.max_sequence());
    require(last == layout.max_id());
    require(layout.shard_of(last) == layout.max_shard());
    require(layout.sequence_of(last) == layout.max_sequence());
    require(layout.holds_time(layout.time_of(last)) && layout.end_ms() < end_of_time);
}

void check(std::string_view text) {
    const auto [layout, error, culprit] = parse_layout(text);
    if (error != LayoutError::none) {
        require(culprit.empty() ||
                (culprit.begin() >= text.begin() && culprit.end() <= text.end()));
        return;
    }
    require(layout.valid());
    check_extremes(layout);
    const ParsedLayout again = parse_layout(format_layout(layout).data());
    require(again.error == LayoutError::none && again.layout == layout);
}

}  // namespace

void fuzz(std::string_view text) {
    check(text);

    // The keywords are matched a letter at a time, so mutation alone is slow to get past them.
    const std::string preset(presets.at(text.size() % presets.size()).name);
    for (const char* option :
         {"", "epoch=", "tick_ms=", "time_bits=", "shard_bits=", "sequence_bits="})
        check(preset + " " + option + std::string(text));
}
