// Making a rebalance's moves.
#include <mutex>

#include "ctl/move/protocol.h"
#include "ctl/rebalance/plan.h"
#include "ctl/util/background.h"

namespace idgen::ctl {

void rebalance(const Settings& settings, Measure measure, const MoveOptions& options, int jobs) {
    std::optional<Fleet> held(std::in_place, settings, Access::move_any);
    const std::vector<MoveRecord> unfinished = held->unfinished_moves();
    double longest = 0;
    for (const MoveRecord& move : unfinished) {
        longest =
            std::max(longest, move_shard(*held, move.shard, held->node(move.target), options));
    }
    if (settings.dry_run && !unfinished.empty()) {
        say("would then plan the remaining moves");
        return;
    }

    const std::vector<PlannedMove> moves = plan_moves(*held, measure);
    if (jobs > 1 && !settings.dry_run) {
        held.reset();  // each move gets the connections and locks of an "idgenctl move" instead
    }
    std::mutex mutex;
    std::vector<Error> failures;
    run_jobs(moves.size(), held ? 1 : jobs, [&](size_t n) {
        if (const std::scoped_lock lock(mutex); !failures.empty()) {
            return;
        }
        try {
            check_interrupt();
            show_progress("rebalancing", n, moves.size());
            std::optional<Fleet> own;
            const Fleet& fleet =
                held ? *held : own.emplace(settings, Access::move_one, moves[n].shard);
            const double pause =
                move_shard(fleet, moves[n].shard, fleet.node(moves[n].target), options);
            const std::scoped_lock lock(mutex);
            longest = std::max(longest, pause);
        } catch (const Error& error) {
            const std::scoped_lock lock(mutex);
            failures.push_back(error);
        }
    });
    if (!failures.empty()) {
        std::for_each(failures.begin() + 1, failures.end(), print_error);
        throw Error(failures.front());
    }
    say(settings.dry_run && !moves.empty()
            ? "would make " + counted(moves.size(), "move")
            : balanced_text + (longest > 0 ? "; the longest pause was " + seconds(longest) : ""));
}

}  // namespace idgen::ctl
