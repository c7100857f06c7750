#include "ctl/util/stall.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ctl/util/error.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

double timeout_seconds;
thread_local std::optional<Stopwatch> child_wait;

}  // namespace

void set_stall_timeout(double seconds) { timeout_seconds = seconds; }

double stall_timeout() { return timeout_seconds; }

double probe_interval() { return std::min(timeout_seconds / 8, 1.0); }

double outage_timeout() { return std::max(timeout_seconds, 60.0); }

Silence::Silence(std::string peer, double limit, std::function<bool()> shows_life)
    : peer_(std::move(peer)), limit_(limit), shows_life_(std::move(shows_life)) {}

void Silence::check() {
    const bool overdue = length_.elapsed() > limit_;
    if (shows_life_ && (overdue || since_probe_.elapsed() > probe_interval())) {
        const bool alive = shows_life_();
        since_probe_ = Stopwatch();
        if (alive) {
            reset();
            return;
        }
    }
    if (overdue) {
        fail_stalled(peer_, limit_);
    }
}

void fail_stalled(const std::string& peer, double limit) {
    throw Failure(compose("%s has stalled: no sign of work for %s", peer, seconds(limit)),
                  "Look for a stopped server, a broken network, a lock, or a synchronous standby "
                  "that is down. If it is only slow, raise --stall-timeout.");
}

ChildWait::ChildWait() { child_wait.emplace(); }

ChildWait::~ChildWait() { child_wait.reset(); }

double ChildWait::length() { return child_wait ? child_wait->elapsed() : 0; }

}  // namespace idgen::ctl
