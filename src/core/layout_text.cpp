#include "core/layout_text.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "core/epoch_text.h"
#include "core/presets.h"
#include "core/scanner.h"

namespace idgen {
namespace {

struct Option {
    std::string_view name;
    std::int64_t min;
    std::int64_t max;
};

enum OptionIndex : std::size_t { epoch, tick_ms, time_bits, shard_bits, sequence_bits };

constexpr std::array options{
    Option{"epoch", 0, end_of_time - 1},           Option{"tick_ms", 1, max_tick_ms},
    Option{"time_bits", 1, max_id_bits},           Option{"shard_bits", 0, max_shard_bits},
    Option{"sequence_bits", 0, max_sequence_bits},
};

using Overrides = std::array<std::optional<std::int64_t>, options.size()>;

constexpr bool is_separator(char c) { return Scanner::is_space(c) || c == ','; }
constexpr bool is_in_word(char c) { return !is_separator(c) && c != '='; }

template <typename Table>
const auto* find_named(const Table& table, std::string_view word) {
    return std::ranges::find_if(
        table, [word](const auto& entry) { return Scanner::is_word(word, entry.name); });
}

ParsedLayout failure(LayoutError error, std::string_view culprit = {}) {
    return {.error = error, .culprit = culprit};
}

// Reads one "name=value" into `overrides`. Only the result's error means anything.
ParsedLayout take_override(Scanner& in, Overrides& overrides) {
    const std::string_view name = in.take_while(is_in_word);
    const Option* option = find_named(options, name);
    if (option == options.end())
        return failure(LayoutError::unknown_option, name);
    const auto index = static_cast<std::size_t>(option - options.begin());
    if (overrides[index])
        return failure(LayoutError::repeated_option, name);

    in.take_while(Scanner::is_space);
    const bool has_value = in.take("=");
    in.take_while(Scanner::is_space);
    const auto value = index == epoch ? take_epoch(in) : in.take_number();
    const std::string_view junk = in.take_while([](char c) { return !is_separator(c); });
    const std::string_view whole(name.data(), in.rest().data());
    if (!has_value || !value || !junk.empty())
        return failure(index == epoch ? LayoutError::bad_epoch : LayoutError::bad_number, whole);
    if (*value < option->min || *value > option->max)
        return failure(LayoutError::out_of_range, whole);
    overrides[index] = value;
    return {};
}

ParsedLayout with_overrides(const Layout& preset, const Overrides& overrides) {
    const std::int64_t shard = overrides[shard_bits].value_or(preset.shard_bits);
    const std::int64_t sequence = overrides[sequence_bits].value_or(preset.sequence_bits);
    const std::int64_t time = overrides[time_bits].value_or(preset.id_bits() - shard - sequence);
    if (time < 1 || time + shard + sequence > max_id_bits)
        return failure(LayoutError::too_wide);

    const Layout layout{
        .epoch_ms = overrides[epoch].value_or(preset.epoch_ms),
        .tick_ms = static_cast<std::int32_t>(overrides[tick_ms].value_or(preset.tick_ms)),
        .time_bits = static_cast<std::uint8_t>(time),
        .shard_bits = static_cast<std::uint8_t>(shard),
        .sequence_bits = static_cast<std::uint8_t>(sequence),
        .shard_last = preset.shard_last,
    };
    return layout.valid() ? ParsedLayout{.layout = layout.canonical()}
                          : failure(LayoutError::too_late);
}

// The preset that a layout is spelled with: its own, else the first with its order of fields.
const Preset& base_preset(const Layout& layout) {
    const auto* own = std::ranges::find(presets, layout, &Preset::layout);
    if (own != presets.end())
        return *own;
    return *std::ranges::find(presets, layout.shard_last,
                              [](const Preset& preset) { return preset.layout.shard_last; });
}

}  // namespace

ParsedLayout parse_layout(std::string_view text) {
    Scanner in(text);
    in.take_while(is_separator);
    const std::string_view name = in.take_while(is_in_word);
    const Preset* preset = find_named(presets, name);
    if (preset == presets.end())
        return failure(LayoutError::unknown_preset, name);

    Overrides overrides{};
    for (in.take_while(is_separator); !in.at_end(); in.take_while(is_separator))
        if (const ParsedLayout step = take_override(in, overrides); step.error != LayoutError::none)
            return step;
    return with_overrides(preset->layout, overrides);
}

LayoutText format_layout(const Layout& given) {
    const Layout layout = given.canonical();
    const auto& [name, base] = base_preset(layout);
    LayoutText text{};
    std::ranges::copy(name, text.begin());

    const auto append = [&text](OptionIndex option, std::int64_t value, std::int64_t implied) {
        const std::size_t used = std::strlen(text.data());
        if (value != implied)
            (void)std::snprintf(&text[used], text.size() - used, " %s=%" PRId64,
                                options[option].name.data(), value);
    };
    append(epoch, layout.epoch_ms, base.epoch_ms);
    append(tick_ms, layout.tick_ms, base.tick_ms);
    append(time_bits, layout.time_bits, base.id_bits() - layout.shard_bits - layout.sequence_bits);
    append(shard_bits, layout.shard_bits, base.shard_bits);
    append(sequence_bits, layout.sequence_bits, base.sequence_bits);
    return text;
}

}  // namespace idgen
