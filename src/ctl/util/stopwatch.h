// Measuring how long something takes, and waiting a while.
#pragma once

#include <chrono>
#include <ctime>

namespace idgen::ctl {

// Counts seconds from when it was made, on a clock that nobody can set.
class Stopwatch {
public:
    double elapsed() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point start_ = Clock::now();
};

// A signal can end the sleep early.
inline void sleep_ms(int milliseconds) {
    const timespec length{milliseconds / 1000, milliseconds % 1000 * 1'000'000L};
    nanosleep(&length, nullptr);
}

}  // namespace idgen::ctl
