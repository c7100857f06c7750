#include "ctl/util/interrupt.h"

#include <atomic>
#include <csignal>
#include <list>
#include <optional>
#include <utility>

#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

std::atomic<bool> signalled = false;

thread_local bool heeds_signals = false;
thread_local std::optional<Stopwatch> since_signal;
thread_local const Grace* grace = nullptr;
thread_local std::list<Lookout*> lookouts;

void catch_signal(int number, int flags) {
    struct sigaction action {};
    action.sa_handler = [](int) { signalled = true; };
    action.sa_flags = flags;
    sigaction(number, &action, nullptr);
}

}  // namespace

// A second SIGINT kills the program. A second SIGTERM or SIGHUP does not, because timeout(1) and a
// closing terminal each send their signal twice.
void catch_interrupts() {
    heeds_signals = true;
    catch_signal(SIGINT, SA_RESETHAND);
    catch_signal(SIGTERM, 0);
    struct sigaction hangup {};
    sigaction(SIGHUP, nullptr, &hangup);
    if (hangup.sa_handler != SIG_IGN) {  // as it is under nohup
        catch_signal(SIGHUP, 0);
    }
}

void check_interrupt() {
    if (signalled && heeds_signals) {
        if (!since_signal) {
            since_signal.emplace();
        }
        if (grace == nullptr || grace->is_over()) {
            throw Failure("interrupted");
        }
    }
    for (Lookout* lookout : lookouts) {
        lookout->check();
    }
}

Grace::Grace(double seconds) : seconds_(seconds), outer_(std::exchange(grace, this)) {}

Grace::~Grace() { grace = outer_; }

bool Grace::is_over() const {
    return since_signal && since_signal->elapsed() > seconds_ && age_.elapsed() > seconds_;
}

Lookout::Lookout(std::function<void()> check) : check_(std::move(check)) {
    lookouts.push_back(this);
}

Lookout::~Lookout() { lookouts.remove(this); }

void Lookout::check() {
    if (std::exchange(checking_, true)) {
        return;
    }
    try {
        check_();
    } catch (...) {
        checking_ = false;
        throw;
    }
    checking_ = false;
}

}  // namespace idgen::ctl
