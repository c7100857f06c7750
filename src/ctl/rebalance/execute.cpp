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
namespace {

// Exit::refused promises that nothing was changed, which is not so once another move is complete.
Error after_other_moves(Error error) {
    if (error.code == Exit::refused) {
        error.code = Exit::failed;
        error.hint = "The moves before this one are complete.";
    }
    return error;
}

}  // namespace

double move_in_turn(const Fleet& fleet, const std::vector<PlannedMove>& moves,
                    const MoveOptions& options) {
    double longest_pause = 0;
    size_t done = 0;
    for (const PlannedMove& move : moves) {
        check_interrupt();
        show_progress("rebalancing", done++, moves.size());
        try {
            longest_pause = std::max(
                longest_pause, move_shard(fleet, move.shard, fleet.node(move.target), options));
        } catch (const Error& error) {
            throw done > 1 && !options.dry_run ? after_other_moves(error) : error;
        }
    }
    return longest_pause;
}

double move_at_once(const Settings& settings, const std::vector<PlannedMove>& moves,
                    const MoveOptions& options, int jobs) {
    std::mutex mutex;
    size_t done = 0;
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
            done++;
        } catch (const Error& error) {
            const std::scoped_lock lock(mutex);
            failures.push_back(error);
        }
    });
    if (failures.empty()) {
        return longest_pause;
    }
    std::for_each(failures.begin() + 1, failures.end(), print_error);
    throw done > 0 ? after_other_moves(failures.front()) : failures.front();
}

}  // namespace idgen::ctl
