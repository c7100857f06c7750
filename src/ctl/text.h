// Building messages, SQL and names out of users' text.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace idgen::ctl {

using Strings = std::vector<std::string>;

// An argument of format(): text, or a number that becomes text.
struct Text {
    Text(std::string value) : value(std::move(value)) {}
    Text(const char* value) : value(value) {}
    Text(int value) : value(std::to_string(value)) {}
    Text(size_t value) : value(std::to_string(value)) {}

    std::string value;
};

std::string format_list(std::string_view pattern, std::initializer_list<Text> arguments);

// Works like the server's format(): %s as it is, %I an identifier, %L a literal, %2$L by position.
// In addition, %Q is one word of a shell command, for hints that can be pasted.
template <typename... Arguments>
std::string format(std::string_view pattern, const Arguments&... arguments) {
    return format_list(pattern, {Text(arguments)...});
}

std::string replace_all(std::string text, std::string_view from, std::string_view to);
std::string trim(std::string_view text);
std::string join(const Strings& parts, std::string_view separator);

// "1 shard", "2 shards".
std::string counted(size_t count, const std::string& noun);

// "shard 3", "shards 0-4, 7". The numbers must ascend.
std::string shard_list(const std::vector<int>& shards);

// Seconds with two decimals, and the unit.
std::string seconds(double value);

// "shard_0005".
std::string shard_schema(int shard);

// A regular expression for those names.
constexpr const char* shard_schema_pattern = "^shard_[0-9]{4,5}$";

// PostgreSQL's longest identifier, in bytes.
constexpr size_t max_identifier = 63;

// stem + suffix. Where that is too long for an identifier, a hash stands in for the stem's end.
std::string fit_identifier(const std::string& stem, const std::string& suffix = {});

}  // namespace idgen::ctl
