#include "text.h"

#include <array>
#include <cstdint>
#include <cstdio>
#include <stdexcept>

namespace idgen::ctl {
namespace {

// Quoting byte by byte is safe because every connection speaks UTF-8, with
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

template <typename Number>
std::string print(const char* pattern, Number value) {
    std::array<char, 64> buffer{};
    (void)std::snprintf(buffer.data(), buffer.size(), pattern, value);
    return buffer.data();
}

}  // namespace

std::string format_list(std::string_view pattern, std::initializer_list<Text> arguments) {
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
        result += convert(pattern.at(i), arguments.begin()[next++].value);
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

std::string counted(size_t count, const std::string& noun) {
    return format("%s %s%s", count, noun, count == 1 ? "" : "s");
}

std::string shard_list(const std::vector<int>& shards) {
    constexpr size_t most_ranges = 8;
    Strings ranges;
    size_t first = 0;
    while (first < shards.size() && ranges.size() < most_ranges) {
        size_t last = first;
        while (last + 1 < shards.size() && shards[last + 1] == shards[last] + 1) {
            last++;
        }
        ranges.push_back(format(first == last ? "%s" : "%s-%s", shards[first], shards[last]));
        first = last + 1;
    }
    return format("%s %s%s", shards.size() == 1 ? "shard" : "shards", join(ranges, ", "),
                  first < shards.size() ? format(" and %s more", shards.size() - first) : "");
}

std::string seconds(double value) { return print("%.2f s", value); }

std::string shard_schema(int shard) { return print("shard_%04d", shard); }

std::string fit_identifier(const std::string& stem, const std::string& suffix) {
    if (stem.size() + suffix.size() <= max_identifier) {
        return stem + suffix;
    }
    uint32_t hash = 2166136261U;  // FNV-1a; names made with it are stored, so it cannot change
    for (const char byte : stem) {
        hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619U;
    }
    const std::string tail = print("_%08x", hash) + suffix;
    size_t keep = max_identifier - tail.size();
    while (keep > 0 && (static_cast<unsigned char>(stem[keep]) & 0xC0U) == 0x80U) {
        keep--;  // not inside a UTF-8 character
    }
    return stem.substr(0, keep) + tail;
}

}  // namespace idgen::ctl
