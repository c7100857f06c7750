#include "ctl/rebalance/execute.h"

#include <algorithm>
#include <mutex>

#include "ctl/fleet/fleet.h"
#include "ctl/move/protocol.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/interrupt.h"
#include "ctl/util/jobs.h"

namespace idgen::ctl {

double move_in_turn(const Fleet& fleet, const std::vector<PlannedMove>& moves,
                    const MoveOptions& options) {
    double longest_pause = 0;
    size_t done = 0;
    for (const PlannedMove& move : moves) {
        check_interrupt();
        show_progress("rebalancing", done++, moves.size());
        longest_pause = std::max(longest_pause,
                                 move_shard(fleet, move.shard, fleet.node(move.target), options));
    }
    return longest_pause;
}

double move_at_once(const Settings& settings, const std::vector<PlannedMove>& moves,
                    const MoveOptions& options, int jobs) {
    std::mutex mutex;
    double longest_pause = 0;
    std::vector<Error> failures;
    run_jobs(moves.size(), jobs, [&](size_t n) {
        if (const std::scoped_lock lock(mutex); !failures.empty()) {
            return;
        }
        try {
            check_interrupt();
            const Fleet fleet(settings, Access::move_one, moves[n].shard);
            const double pause =
                move_shard(fleet, moves[n].shard, fleet.node(moves[n].target), options);
            const std::scoped_lock lock(mutex);
            longest_pause = std::max(longest_pause, pause);
        } catch (const Error& error) {
            const std::scoped_lock lock(mutex);
            failures.push_back(error);
        }
    });
    if (failures.empty()) {
        return longest_pause;
    }
    std::for_each(failures.begin() + 1, failures.end(), print_error);
    throw Error(failures.front());
}

}  // namespace idgen::ctl
