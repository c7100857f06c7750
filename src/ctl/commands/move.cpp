// move, rebalance and plan: moving one shard, moving as many as the weights call for, and showing
// which those would be.
#include "ctl/commands/command.h"
#include "ctl/move/protocol.h"
#include "ctl/rebalance/plan.h"
#include "ctl/util/report.h"

namespace idgen::ctl {
namespace {

// A run has one command, so the three can share these.
struct MoveArguments : MoveOptions {
    int shard = 0;
    std::string node;
    std::string by;
    int jobs = 1;
    bool abort = false;
} options;

// A command's own options, followed by those of any move.
std::vector<Option> with_move_options(Settings& settings, std::vector<Option> own) {
    own.insert(
        own.end(),
        {{"--max-pause", &settings.max_pause,
          "Give up rather than make clients wait longer than this", "SECONDS", Range{0.01, 1e6}},
         {"--offline", &options.offline, "Refuse writes for the whole copy, and keep no log"},
         {"--keep", &options.keep, "Leave the old copy on the source, as shard_NNNN_retired"},
         {"--force", &options.force,
          "Move although the ids are over a minute ahead of the target's clock"},
         {"--allow-publications", &options.allow_publications,
          "Move although a node publishes FOR ALL TABLES"},
         {"--skip-rehearsal", &options.skip_rehearsal,
          "Do not try the copy out in a dry run, or before an offline move"},
         dry_run_option(settings)});
    return own;
}

void check_pause(const Settings& settings) {
    if (options.offline && std::isfinite(settings.max_pause)) {
        throw Misuse("--offline and --max-pause exclude each other",
                     "An offline move pauses writes for as long as its copy takes.");
    }
}

Option by_option() {
    return {"--by", &options.by, "Even out the number of shards (the default), or their bytes",
            "count|size"};
}

Measure parse_measure(const std::string& value) {
    if (!value.empty() && value != "count" && value != "size") {
        throw Misuse(compose(R"(--by: "%s" is not "count" or "size")", value));
    }
    return value == "size" ? Measure::size : Measure::count;
}

Exit run_move(const Settings& settings) {
    require_usage("move", options.abort || !options.node.empty(), "NODE is required");
    check_pause(settings);
    const Fleet fleet(settings, options.abort ? Access::undo : Access::move_one, options.shard);
    if (options.abort) {
        abort_move(fleet, options.shard, options.node);
    } else {
        move_shard(fleet, options.shard, fleet.node(options.node), options);
    }
    return Exit::ok;
}

Exit run_rebalance(const Settings& settings) {
    check_pause(settings);
    rebalance(settings, parse_measure(options.by), options, options.jobs);
    return Exit::ok;
}

Exit run_plan(const Settings& settings) {
    const Measure measure = parse_measure(options.by);
    const Fleet fleet(settings, Access::inspect);
    Table moves{"moves", {{"shard", Kind::number}, {"from"}, {"to"}}};
    for (const PlannedMove& move : plan_moves(fleet, measure)) {
        moves.rows.push_back({move.shard, move.source, move.target});
    }
    if (settings.json) {
        print_json({moves});
    } else if (moves.rows.empty()) {
        say(balanced_text);
    } else {
        print_table(moves);
    }
    return Exit::ok;
}

}  // namespace

Command move_command(Settings& settings) {
    return {
        .name = "move",
        .summary = "Move a shard to a node, or finish or undo a move",
        .examples = "  idgenctl move 5 three\n  idgenctl move --abort 5",
        .options = with_move_options(
            settings,
            {required({"SHARD", &options.shard, "The shard's number", nullptr, Range{0, 65535}}),
             {"NODE", &options.node, "Where it should go"},
             {"--abort", &options.abort, "Undo the shard's unfinished move"}}),
        .run = run_move,
    };
}

Command rebalance_command(Settings& settings) {
    return {
        .name = "rebalance",
        .summary = "Move shards to match the weights",
        .examples = "  idgenctl rebalance --dry-run\n  idgenctl rebalance --by size --jobs 4",
        .options = with_move_options(settings, {by_option(), jobs_option(options.jobs)}),
        .run = run_rebalance,
    };
}

Command plan_command(Settings& settings) {
    return {
        .name = "plan",
        .summary = "Show the moves that rebalance would make",
        .examples = "  idgenctl plan\n  idgenctl plan --by size",
        .options = {by_option(), json_option(settings)},
        .run = run_plan,
    };
}

}  // namespace idgen::ctl
