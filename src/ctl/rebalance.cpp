// plan and rebalance: the moves that bring the shards in line with the weights.
#include "cluster.h"
#include "commands.h"
#include "console.h"
#include "move.h"
#include "report.h"

namespace idgen::ctl {
namespace {

constexpr const char* balanced_text = "the shards are balanced";

Rows planned_moves(const Cluster& cluster) {
    cluster.settled_map();  // fails unless the nodes agree
    return cluster.entry_node().db().query(
        "SELECT shard, from_node, to_node FROM @idgen@.idgen_rebalance_plan()");
}

}  // namespace

Exit run_plan(const Options& options) {
    const Cluster cluster(options, Access::read);
    const Table moves{"moves", {{"shard", Kind::number}, {"from"}, {"to"}}, planned_moves(cluster)};
    if (options.json) {
        print_json({moves});
    } else if (moves.rows.empty()) {
        say(balanced_text);
    } else {
        print_table(moves);
    }
    return Exit::ok;
}

Exit run_rebalance(const Options& options) {
    const Cluster cluster(options, Access::move_any);
    const std::vector<MoveRecord> unfinished = cluster.unfinished_moves();
    for (const MoveRecord& move : unfinished) {
        move_shard(cluster, move.shard, cluster.node(move.target), options);
    }
    if (options.dry_run && !unfinished.empty()) {
        say("would then plan the remaining moves");
        return Exit::ok;
    }

    const Rows moves = planned_moves(cluster);
    size_t done = 0;
    for (const Row& move : moves) {
        check_interrupt();
        show_progress("rebalancing", done++, moves.size());
        try {
            move_shard(cluster, std::stoi(move[0]), cluster.node(move[2]), options);
        } catch (Error& error) {
            // "Refused" promises that nothing was changed.
            if (error.code == Exit::refused && done > 1 && !options.dry_run) {
                error.code = Exit::failed;
                error.hint = "The moves before this one are complete.";
            }
            throw;
        }
    }
    say(options.dry_run && !moves.empty() ? "would make " + counted(moves.size(), "move")
                                          : balanced_text);
    return Exit::ok;
}

}  // namespace idgen::ctl
