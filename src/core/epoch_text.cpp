#include "core/epoch_text.h"

#include <chrono>

namespace idgen {
namespace {

constexpr std::int64_t ms_per_minute = 60'000;
constexpr std::int64_t ms_per_day = ms_per_minute * 60 * 24;

std::optional<std::int64_t> take_field(Scanner& in, int digits, int max) {
    const auto value = in.take_number(digits, digits);
    return value && *value <= max ? value : std::nullopt;
}

std::optional<UnixMs> take_date(Scanner& in) {
    const auto year = take_field(in, 4, 9999);
    const auto month = in.take("-") ? take_field(in, 2, 12) : std::nullopt;
    const auto day = in.take("-") ? take_field(in, 2, 31) : std::nullopt;
    if (!year || !month || !day)
        return std::nullopt;
    const auto date = std::chrono::year(static_cast<int>(*year)) / static_cast<int>(*month) /
                      static_cast<int>(*day);
    if (!date.ok())
        return std::nullopt;
    return std::chrono::sys_days(date).time_since_epoch().count() * ms_per_day;
}

std::optional<std::int64_t> take_time_of_day(Scanner& in) {
    const auto hour = take_field(in, 2, 23);
    const auto minute = in.take(":") ? take_field(in, 2, 59) : std::nullopt;
    const bool has_seconds = in.take(":");
    const auto second = has_seconds ? take_field(in, 2, 59) : 0;
    if (!hour || !minute || !second)
        return std::nullopt;
    std::int64_t ms = (*hour * 60 + *minute) * ms_per_minute + *second * 1000;
    if (has_seconds && in.take("."))
        for (const int place : {100, 10, 1})
            ms += place * in.take_number(1, 1).value_or(0);
    return ms;
}

std::optional<std::int64_t> take_utc_offset(Scanner& in) {
    const bool west = in.take("-");
    if (!west && !in.take("+")) {
        in.take("z");
        return 0;
    }
    const auto hours = take_field(in, 2, 15);
    const bool has_minutes = in.take(":") || (!in.at_end() && Scanner::is_digit(in.rest().front()));
    const auto minutes = has_minutes ? take_field(in, 2, 59) : 0;
    if (!hours || !minutes)
        return std::nullopt;
    return (*hours * 60 + *minutes) * (west ? -ms_per_minute : ms_per_minute);
}

// A space may stand for the T, but may also end the epoch.
bool take_time_separator(Scanner& in) {
    Scanner ahead = in;
    if (ahead.take_while(Scanner::is_space).empty())
        return in.take("t");
    if (ahead.at_end() || !Scanner::is_digit(ahead.rest().front()))
        return false;
    in = ahead;
    return true;
}

}  // namespace

std::optional<UnixMs> take_epoch(Scanner& in) {
    Scanner ahead = in;
    if (!ahead.take_number() || !ahead.take("-"))
        return in.take_number();

    const auto date = take_date(in);
    if (!date || !take_time_separator(in))
        return date;
    const auto time = take_time_of_day(in);
    const auto offset = take_utc_offset(in);
    if (!time || !offset)
        return std::nullopt;
    return *date + *time - *offset;
}

}  // namespace idgen
