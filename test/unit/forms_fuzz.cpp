// Any text gets the verdict that slow, wide arithmetic gives it, and any 16 bytes are either the
// UUID of an id or refused.
#include <algorithm>
#include <cctype>
#include <cstring>
#include <string>

#include "core/id_text.h"
#include "core/id_uuid.h"
#include "core/presets.h"
#include "core/scatter.h"
#include "fuzz.h"

using namespace idgen;

namespace {

// The digits that a reader would see in the text.
std::string tidied(std::string text, const TextFormat& format) {
    const char* spaces = " \t\n\v\f\r";
    text.erase(0, text.find_first_not_of(spaces));
    text.erase(text.find_last_not_of(spaces) + 1);
    if (format.forgiving) {
        std::erase(text, '-');
        for (char& c : text) {
            c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
            c = c == 'O' ? '0' : c == 'I' || c == 'L' ? '1' : c;
        }
    }
    return text;
}

bool text_is_right(std::string_view text, const TextFormat& format) {
    const ParsedId parsed = parse_id(text, format);
    const std::string digits = tidied(std::string(text), format);
    if (digits.empty())
        return parsed.error == IdTextError::no_digits;
    if (digits.find_first_not_of(format.digits) != std::string::npos)
        return parsed.error == IdTextError::bad_character &&
               format.digits.find(text.at(parsed.offset)) == std::string::npos;

    const __uint128_t too_large = __uint128_t{1} << 63;
    __uint128_t value = 0;
    for (const char digit : digits)
        value = std::min(value * format.digits.size() + format.digits.find(digit), too_large);
    if (value == too_large)
        return parsed.error == IdTextError::overflow;
    return parsed.error == IdTextError::none && parsed.id == static_cast<std::int64_t>(value) &&
           parse_id(format_id(parsed.id, format).data(), format).id == parsed.id &&
           gather(scatter(parsed.id)) == parsed.id;
}

bool uuid_is_right(Uuid uuid, const Layout& layout) {
    const std::optional<std::int64_t> id = id_in(layout, uuid);
    if (id && (uuid.version() != 7 || layout.time_of(*id) != static_cast<UnixMs>(uuid.high >> 16)))
        return false;
    const std::int64_t other = static_cast<std::int64_t>(uuid.low) & layout.max_id();
    return id_in(layout, uuid_of(layout, other).value_or(Uuid{})) == other;
}

}  // namespace

void fuzz(std::string_view text) {
    const std::size_t size = text.size();
    const TextFormat* named = find_text_format(text);
    bool right = named == nullptr || named->name.size() == size;
    for (const TextFormat& format : text_formats)
        right = right && text_is_right(text, format);
    if (size >= sizeof(Uuid)) {
        Uuid uuid{};
        std::memcpy(&uuid, text.data(), sizeof uuid);
        right = right && uuid_is_right(uuid, presets.at(size % presets.size()).layout);
    }
    require(right);
}
