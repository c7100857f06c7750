// Running work in another thread, in such a way that it can be interrupted. Use this in place of
// std::async, whose future waits in its destructor for the work to end by itself.
#pragma once

#include <atomic>

#include "ctl/common.h"

namespace idgen::ctl {

constexpr std::chrono::milliseconds wait_slice{wait_slice_ms};

// Leaving the scope interrupts the work. If the work fails, the starting thread is interrupted with
// its error.
template <typename Value>
class Background {
public:
    template <typename Work>
    explicit Background(const Work& work)
        : result_(std::async(std::launch::async,
                             [this, work] {
                                 const Lookout unwanted([this] { require_wanted(); });
                                 return work();
                             })),
          failure_([this] {
              if (ends_within({})) {
                  result_.get();
              }
          }) {}

    ~Background() { wanted_ = false; }

    const Value& get() {
        while (!ends_within(wait_slice)) {
            check_interrupt();
        }
        return result_.get();
    }

    bool ends_within(std::chrono::milliseconds time) const {
        return result_.wait_for(time) == std::future_status::ready;
    }

private:
    void require_wanted() const {
        if (!wanted_) {
            throw Failure("interrupted");
        }
    }

    std::atomic<bool> wanted_ = true;
    std::shared_future<Value> result_;
    Lookout failure_;
};

// Calls work(0) to work(count - 1), in up to jobs threads at a time. In those threads
// check_interrupt() throws after a signal. Unlike with a Background, a failure in one thread does
// not interrupt the others.
template <typename Work>
void run_jobs(size_t count, int jobs, const Work& work) {
    std::atomic<size_t> next = 0;
    std::vector<std::future<void>> threads(std::min(count, static_cast<size_t>(jobs)));
    for (std::future<void>& thread : threads) {
        thread = std::async(std::launch::async, [&] {
            catch_interrupts();
            for (size_t n = next++; n < count; n = next++) {
                work(n);
            }
        });
    }
    for (std::future<void>& thread : threads) {
        thread.get();
    }
}

}  // namespace idgen::ctl
