// What the user sees: results on standard output; warnings, errors and progress on standard error.
#pragma once

#include <string>

#include "ctl/util/error.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

// One line, flushed at once, so that the log of a killed run shows the step it was in.
void say(const std::string& line);

template <typename First, typename... Rest>
void say(const char* pattern, const First& first, const Rest&... rest) {
    say(compose(pattern, first, rest...));
}
void warn(const std::string& message, const std::string& hint = {});
void print_error(const Error& error);

// A line that rewrites itself. Shown only on a terminal, and erased by any other output.
void show_progress(const std::string& line);
void show_progress(const std::string& activity, size_t done, size_t total);
void clear_progress();

// Text for the end of a progress line, as in ", about 3 min left". It is "" for an estimate of
// under a second.
std::string time_left(double seconds);

}  // namespace idgen::ctl
