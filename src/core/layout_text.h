// A layout as text: a preset's name, then overrides, as in "instagram epoch=2020-01-01".
#pragma once

#include <array>
#include <string_view>

#include "core/layout.h"

namespace idgen {

enum class LayoutError {
    none,
    unknown_preset,
    unknown_option,
    repeated_option,
    bad_epoch,
    bad_number,
    out_of_range,
    too_wide,  // the fields leave no bit for the time, or take more than 63 in all
    too_late,  // its end does not fit timestamptz
};

struct ParsedLayout {
    Layout layout{};
    LayoutError error = LayoutError::none;
    std::string_view culprit{};  // the part of the input at fault, if one part is
};

// Without time_bits, the time takes what the other fields leave of the preset's width.
ParsedLayout parse_layout(std::string_view text);

// The one spelling of a valid layout, NUL-terminated. parse_layout() reads it back.
using LayoutText = std::array<char, 128>;
LayoutText format_layout(const Layout& given);

}  // namespace idgen
