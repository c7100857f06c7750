#include "ctl/copy/pause.h"

#include "ctl/db/sqlstate.h"

namespace idgen::ctl {
namespace {

// An attempt is abandoned after this share of its budget. The rest is kept for the commits that
// follow, which cannot be interrupted.
constexpr double revocable_share = 2.0 / 3;

// Thrown when an attempt runs out of time. It is not an Error, so that code which handles servers'
// errors does not catch it.
struct Overrun : std::exception {};

}  // namespace

void Pause::begin(Replay& replay, const PauseSteps& steps, const PauseLimits& limits) {
    int tries_at_most = 3;
    int attempts = 0;
    const Stopwatch trying;
    for (double growth = 1;;) {
        steps.outwait();
        const double batch = replay.catch_up(std::min(limits.most / 6, limits.least / 9));
        budget_ = std::min(growth * std::max(3 * batch, limits.least), limits.most);
        if (batch < budget_) {
            if (steps.approach && !steps.approach()) {
                continue;
            }
            if (attempt(steps)) {
                return;
            }
            const double taken = budget_ - left();
            end();
            steps.resume();
            say("%sa pause of %s was not enough; writes go on until the next attempt",
                replay.label(), seconds(taken));
            growth *= 1.5;
            attempts++;
        }
        const bool is_capped = budget_ >= limits.most;
        if (attempts == limits.attempts ||
            (is_capped && --tries_at_most <= 0 && trying.elapsed() > limits.patience)) {
            throw Busy(compose("%scould not finish within a pause of %s", replay.label(),
                               seconds(budget_)),
                       compose("Try again when the tables are less busy%s.",
                               is_capped ? ", or raise --max-pause" : ""));
        }
        sleep_ms(static_cast<int>(std::min(2 * budget_, 1.0) * 1000));
    }
}

bool Pause::attempt(const PauseSteps& steps) {
    const Stopwatch length = length_.emplace();
    const double allowed = budget_ * revocable_share;
    try {
        const Lookout deadline([&] {
            if (length.elapsed() > allowed) {
                throw Overrun();
            }
        });
        if (steps.attempt(allowed)) {
            check_interrupt();
            return true;
        }
    } catch (const Overrun&) {  // treated like a table that stayed busy
    } catch (const Error& error) {
        if (!gave_way(error)) {
            throw;
        }
    }
    return false;
}

double Pause::end() {
    if (length_) {
        longest_ = std::max(longest_, length_->elapsed());
        length_.reset();
    }
    return longest_;
}

// A busy server can take a while to cancel a statement.
void recover_from_attempt(Db& db) {
    if (!db.recover(stall_timeout())) {
        throw Failure(compose("%s: the connection was lost", db.label()));
    }
}

}  // namespace idgen::ctl
