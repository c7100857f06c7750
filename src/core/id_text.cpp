#include "core/id_text.h"

#include <algorithm>

#include "core/scanner.h"

namespace idgen {
namespace {

// The digit that someone who typed `c` meant, in Crockford's alphabet.
constexpr char forgive(char c) {
    const char letter = Scanner::lower(c);
    if (letter == 'o')
        return '0';
    if (letter == 'i' || letter == 'l')
        return '1';
    return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : c;
}

}  // namespace

const TextFormat* find_text_format(std::string_view name) {
    for (const TextFormat& format : text_formats) {
        Scanner scanner(name);
        if (scanner.take(format.name) && scanner.at_end())
            return &format;
    }
    return nullptr;
}

IdText format_id(std::int64_t id, const TextFormat& format) {
    const std::size_t base = format.digits.size();
    IdText text{};
    std::size_t length = 0;
    for (auto rest = static_cast<std::uint64_t>(id); rest > 0 || length < format.min_width;
         rest /= base)
        text[length++] = format.digits[rest % base];
    std::reverse(text.begin(), text.begin() + length);
    return text;
}

ParsedId parse_id(std::string_view text, const TextFormat& format) {
    while (!text.empty() && Scanner::is_space(text.back()))
        text.remove_suffix(1);

    ParsedId parsed{.error = IdTextError::no_digits};
    bool overflowed = false;  // reported last, since text with a bad character is no number at all
    for (std::size_t i = Scanner(text).take_while(Scanner::is_space).size(); i < text.size(); ++i) {
        if (format.forgiving && text[i] == '-')
            continue;
        const std::size_t digit = format.digits.find(format.forgiving ? forgive(text[i]) : text[i]);
        if (digit == std::string_view::npos)
            return {.error = IdTextError::bad_character, .offset = i};
        overflowed = overflowed ||
                     __builtin_mul_overflow(parsed.id, format.digits.size(), &parsed.id) ||
                     __builtin_add_overflow(parsed.id, digit, &parsed.id);
        parsed.error = IdTextError::none;
    }
    return overflowed ? ParsedId{.error = IdTextError::overflow} : parsed;
}

}  // namespace idgen
