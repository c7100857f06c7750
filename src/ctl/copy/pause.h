// Stopping the writers for the last batch, and for as short a time as possible.
//
// Each attempt has a budget of time. If that runs out, the writers go on with nothing changed, and
// the next attempt gets a larger budget. So the pause comes about even under constant writes.
#pragma once

#include <climits>

#include "ctl/copy/replay.h"

namespace idgen::ctl {

struct PauseSteps {
    // Waits for the transactions that would make a pause long. It must block nobody.
    std::function<void()> outwait;

    // Optional: the last preparations, after the copy has caught up. Returns false to start over.
    std::function<bool()> approach;

    // Stops the writers, and does all that can still be taken back. It has that many seconds, after
    // which any wait in it is interrupted. Returns false if it had to give way.
    std::function<bool(double)> attempt;

    // Lets the writers go on after a failed attempt.
    std::function<void()> resume;
};

// In seconds, but for attempts.
struct PauseLimits {
    double least = 0.15;     // the first budget is this, or three times the last batch
    double most = HUGE_VAL;  // --max-pause
    double patience = 0;     // for how long to go on trying with that budget
    int attempts = INT_MAX;
};

class Pause {
public:
    // Catches up, and makes attempts until one succeeds. The writers then stay stopped.
    void begin(Replay& replay, const PauseSteps& steps, const PauseLimits& limits);

    // Notes that the caller has stopped the writers itself, for as long as it takes.
    void begin_unlimited() {
        length_.emplace();
        budget_ = HUGE_VAL;
    }

    // The seconds that are left of the budget.
    double left() const { return length_ ? budget_ - length_->elapsed() : 0; }

    // Notes that the writers go on. Returns the seconds of the longest pause so far.
    double end();

private:
    bool attempt(const PauseSteps& steps);

    std::optional<Stopwatch> length_;
    double budget_ = 0;
    double longest_ = 0;
};

// Makes a session usable after an attempt was interrupted in it.
void recover_from_attempt(Db& db);

}  // namespace idgen::ctl
