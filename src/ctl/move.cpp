// move: whether to start a move, finish it or undo it.
#include "move.h"

#include <optional>

#include "console.h"

namespace idgen::ctl {
namespace {

std::optional<MoveRecord> find_record(const Cluster& cluster, int shard) {
    for (const MoveRecord& record : cluster.unfinished_moves()) {
        if (record.shard == shard) {
            return record;
        }
    }
    return std::nullopt;
}

const Node& sole_owner(const Cluster& cluster, int shard) {
    cluster.require_all_nodes();
    const Nodes owners = cluster.owners(shard);
    if (owners.size() == 1) {
        return *owners.front();
    }
    if (!cluster.owners().contains(shard)) {
        throw Error(Exit::refused, format("shard %s is not in the map", shard),
                    "\"idgenctl status --shards\" lists the shards.");
    }
    throw Error(Exit::refused, format("shard %s has %s", shard, counted(owners.size(), "owner")),
                "\"idgenctl check\" says how to mend that.");
}

void abort_move(const Cluster& cluster, const Options& options) {
    const std::optional<MoveRecord> record = find_record(cluster, options.shard);
    if (!record) {
        cluster.require_all_nodes();
        say(format("shard %s: no move is unfinished", options.shard));
        return;
    }
    if (!options.node.empty() && options.node != record->target) {
        throw Error(Exit::refused, record->description(), record->advice());
    }
    const Move move{options.shard, cluster.node(record->source), cluster.node(record->target)};
    if (options.dry_run) {
        require_undoable(move);
    } else {
        undo(move);
    }
    step(move,
         format("%s the move to \"%s\"", options.dry_run ? "would undo" : "undid", record->target));
}

}  // namespace

void move_shard(const Cluster& cluster, int shard, const Node& target, const Options& options) {
    const std::optional<MoveRecord> record = find_record(cluster, shard);
    if (record && record->target != target.name) {
        throw Error(Exit::refused, record->description(), record->advice());
    }
    const Move move{shard, record ? cluster.node(record->source) : sole_owner(cluster, shard),
                    target};
    if (&move.source == &target) {
        if (!options.dry_run) {
            announce(cluster, shard, target);
        }
        step(move, format("already on \"%s\"", target.name));
        return;
    }

    const bool handed_over = target.owns(shard);
    if (!handed_over) {
        check_move(cluster, move, options);
    }
    if (!options.dry_run) {
        catch_interrupts();
        if (!handed_over) {
            transfer(move, options);
        }
        tidy_up(cluster, move);
    }
    step(move, format(R"(%s from "%s" to "%s")", options.dry_run ? "would move" : "moved",
                      move.source.name, target.name));
}

Exit run_move(const Options& options) {
    if (options.node.empty() && !options.abort) {
        throw Error(Exit::usage, "NODE is required", "Try \"idgenctl move --help\".");
    }
    const Cluster cluster(options, Access::move_one);
    if (options.abort) {
        abort_move(cluster, options);
    } else {
        move_shard(cluster, options.shard, cluster.node(options.node), options);
    }
    return Exit::ok;
}

}  // namespace idgen::ctl
