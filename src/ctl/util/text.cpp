#include "ctl/util/text.h"

#include <array>
#include <cstdio>
#include <stdexcept>

namespace idgen::ctl {
namespace {

// Quoting byte by byte is safe because every connection uses UTF-8, with
// standard_conforming_strings on.
std::string convert(char conversion, const std::string& value) {
    constexpr const char* plain_in_shell =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-";

    switch (conversion) {
        case 's':
            return value;
        case 'I':
            return '"' + replace_all(value, "\"", "\"\"") + '"';
        case 'L':
            return '\'' + replace_all(value, "'", "''") + '\'';
        case 'Q':
            if (!value.empty() && value.find_first_not_of(plain_in_shell) == std::string::npos) {
                return value;
            }
            return '\'' + replace_all(value, "'", "'\\''") + '\'';
        default:
            throw std::logic_error("unknown conversion in a format string");
    }
}

}  // namespace

std::string compose_list(std::string_view pattern, const std::vector<Text>& arguments) {
    std::string result;
    size_t next = 0;
    for (size_t i = 0; i < pattern.size(); i++) {
        if (pattern[i] != '%' || pattern.at(++i) == '%') {
            result += pattern[i];
            continue;
        }
        if (pattern[i] >= '1' && pattern[i] <= '9') {
            next = static_cast<size_t>(pattern[i] - '1');
            i += 2;
        }
        if (next >= arguments.size()) {
            throw std::logic_error("too few arguments for a format string");
        }
        result += convert(pattern.at(i), arguments[next++].value);
    }
    return result;
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
    std::string result;
    size_t done = 0;
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
        result.append(text, done, at - done).append(to);
        done = at + from.size();
    }
    return done == 0 ? std::move(text) : std::move(result.append(text, done));
}

std::string lower(std::string text) {
    for (char& letter : text) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return text;
}

std::string trim(std::string_view text) {
    constexpr const char* space_chars = " \t\r\n";
    const size_t first = text.find_first_not_of(space_chars);
    if (first == std::string_view::npos) {
        return {};
    }
    return std::string(text.substr(first, text.find_last_not_of(space_chars) - first + 1));
}

std::string join(const Strings& parts, std::string_view separator) {
    std::string result;
    for (size_t i = 0; i < parts.size(); i++) {
        result.append(i == 0 ? "" : separator).append(parts[i]);
    }
    return result;
}

Strings split(std::string_view text, std::string_view separator) {
    Strings parts;
    for (size_t end = text.find(separator); end != std::string_view::npos;
         end = text.find(separator)) {
        parts.emplace_back(text.substr(0, end));
        text.remove_prefix(end + separator.size());
    }
    parts.emplace_back(text);
    return parts;
}

std::string counted(size_t count, const std::string& noun) {
    return compose("%s %s%s", count, noun, count == 1 ? "" : "s");
}

std::string pretty_bytes(int64_t size) {
    for (const char* unit : {"bytes", "kB", "MB", "GB"}) {
        if (size < 10240) {
            return compose("%s %s", size, unit);
        }
        size = (size + 512) / 1024;
    }
    return compose("%s TB", size);
}

std::string seconds(double value) {
    std::array<char, 64> buffer{};
    (void)std::snprintf(buffer.data(), buffer.size(), "%.2f s", value);
    return buffer.data();
}

}  // namespace idgen::ctl
