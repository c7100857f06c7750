// rebalance: finishes any unfinished moves, and then makes those that the weights call for.
#include <algorithm>
#include <optional>

#include "ctl/commands/command.h"
#include "ctl/commands/move_options.h"
#include "ctl/fleet/fleet.h"
#include "ctl/move/protocol.h"
#include "ctl/rebalance/execute.h"
#include "ctl/rebalance/plan.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/settings.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

struct RebalanceArguments : MoveFlags {
    std::string by;
    int jobs = 1;
};

Exit run(const Settings& settings, const RebalanceArguments& options) {
    const Measure measure = parse_measure(options.by);
    std::optional<Fleet> fleet(std::in_place, settings,
                               options.dry_run ? Access::read : Access::move_any);
    const std::vector<MoveRecord> unfinished = fleet->unfinished_moves();
    double pause = 0;
    for (const MoveRecord& move : unfinished) {
        pause = std::max(pause, move_shard(*fleet, move.shard, fleet->node(move.target), options));
    }
    if (options.dry_run && !unfinished.empty()) {
        say("would then plan the remaining moves");
        return Exit::ok;
    }

    const std::vector<PlannedMove> moves = plan_moves(*fleet, measure);
    if (options.jobs == 1 || options.dry_run) {
        pause = std::max(pause, move_in_turn(*fleet, moves, options));
    } else {
        fleet.reset();
        pause = std::max(pause, move_at_once(settings, moves, options, options.jobs));
    }
    if (options.dry_run && !moves.empty()) {
        say("would make " + counted(moves.size(), "move"));
    } else {
        say(balanced_text + (pause > 0 ? "; the longest pause was " + seconds(pause) : ""));
    }
    return Exit::ok;
}

}  // namespace

Command rebalance_command() {
    static RebalanceArguments options;
    return {
        .name = "rebalance",
        .summary = "Move shards to match the weights",
        .examples = "  idgenctl rebalance --dry-run\n  idgenctl rebalance --by size --jobs 4",
        .options = with_move_options(options, {by_option(options.by), jobs_option(options.jobs)}),
        .run =
            [](const Settings& settings) {
                return run(with_max_pause(settings, options), options);
            },
    };
}

}  // namespace idgen::ctl
