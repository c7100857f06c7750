// Building messages and SQL out of users' text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace idgen::ctl {

using Strings = std::vector<std::string>;

inline void append(Strings& to, const Strings& more) {
    to.insert(to.end(), more.begin(), more.end());
}

// Text, or a number or truth value that becomes text.
struct Text {
    Text(std::string value) : value(std::move(value)) {}
    Text(const char* value) : value(value) {}
    template <typename Integer>
    requires std::is_integral_v<Integer> Text(Integer value) : value(std::to_string(value)) {}
    Text(double value) = delete;  // it would be taken for a bool
    Text(bool value) : value(value ? "true" : "false") {}

    std::string value;
};

std::string compose_list(std::string_view pattern, const std::vector<Text>& arguments);

// Works like the server's format(): %s as it is, %I an identifier, %L a literal, %2$L by position.
// In addition, %Q is one word of a shell command, for hints that can be pasted.
//
// It cannot be called "format": a std::string among the arguments would bring std::format in.
template <typename... Arguments>
std::string compose(std::string_view pattern, const Arguments&... arguments) {
    return compose_list(pattern, {Text(arguments)...});
}

std::string replace_all(std::string text, std::string_view from, std::string_view to);
std::string lower(std::string text);  // of ASCII letters only, as the server folds names
std::string trim(std::string_view text);
Strings split(std::string_view text, std::string_view separator);
std::string join(const Strings& parts, std::string_view separator);

// "1 shard", "2 shards".
std::string counted(size_t count, const std::string& noun);

// Like pg_size_pretty(): at most five digits.
std::string pretty_bytes(int64_t size);

// Seconds with two decimals, and the unit.
std::string seconds(double value);

}  // namespace idgen::ctl
