// What the user sees: results on standard output; warnings, errors and progress on standard error.
#pragma once

#include <chrono>
#include <string>

#include "error.h"

namespace idgen::ctl {

// One line, flushed at once, so that the log of a killed run shows the step it was in.
void say(const std::string& line);
void warn(const std::string& message);
void print_error(const Error& error);

// A line that rewrites itself. Shown only on a terminal, and erased by any other output.
void show_progress(const std::string& line);
void show_progress(const std::string& activity, size_t done, size_t total);
void clear_progress();

class Stopwatch {
public:
    double elapsed() const {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// From now on, the first SIGINT or SIGTERM makes check_interrupt() throw. A second one kills.
void catch_interrupts();
void check_interrupt();

}  // namespace idgen::ctl
