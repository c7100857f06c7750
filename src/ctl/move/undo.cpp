#include "ctl/move/undo.h"

#include "ctl/fleet/map_changes.h"
#include "ctl/move/announce.h"
#include "ctl/move/freeze.h"
#include "ctl/move/restore.h"
#include "ctl/move/stalls.h"

namespace idgen::ctl {
namespace {

[[noreturn]] void refuse_taken(const Move& move) {
    throw Refusal(
        compose("node \"%s\" has already taken shard %s over", move.target.name, move.shard),
        compose(R"(Finish with "idgenctl move %s %Q". It can be moved back afterwards.)",
                move.shard, move.target.name));
}

[[noreturn]] void refuse_in_doubt(const Move& move) {
    throw Refusal(compose("node \"%s\" is down or has stalled, and may have taken shard %s over",
                          move.target.name, move.shard),
                  "Run the command again when that node is back.");
}

// A source that has failed over may have the record of a move that ended long ago.
void require_not_passed_on(const Move& move) {
    if (recorded_state(move) == MoveState::verified &&
        move.target.db().test(
            "SELECT node NOT IN ($2, $3) FROM @idgen@.idgen_shards WHERE shard = $1", move.shard,
            move.source.name, move.target.name)) {
        throw Refusal(
            compose(R"(shard %s has moved on from node "%s")", move.shard, move.target.name),
            compose(R"(Run "idgenctl add-node %Q %Q".)", move.source.name, move.source.conninfo));
    }
}

// Finds out for certain whether the handover has committed. Refuses if the target cannot be asked.
bool target_has_taken(const Move& move) {
    try {
        seize_target(move, outage_timeout());
        return move.target.owns(move.shard);
    } catch (const Error& error) {
        warn(error.what());
        refuse_in_doubt(move);
    }
}

// Gives the shard back to the source. This cannot wait for the move's advisory locks, which an
// evicted session may still hold. It locks the row in idgen_moves instead, which any new run must
// write before it can pause writes.
//
// untaken says that the target is known not to have the shard, whatever the record says.
void give_back(const Move& move, const Strings& evicted, bool untaken) {
    Db& source = move.source.db();
    Transaction transaction(source);
    // A dead standby must not hold this up. A failover that loses it only pauses writes again.
    source.query("SET LOCAL synchronous_commit = local");
    lock_record(move);
    for (const std::string& holder : lock_holders(move.source, move.shard)) {
        if (std::ranges::find(evicted, holder) == evicted.end()) {
            throw Busy(compose("another idgenctl is at work on node \"%s\"", move.source.name));
        }
    }
    const MoveState state = recorded_state(move);
    if (state == MoveState::unrecorded) {
        return;
    }
    if (state == MoveState::verified && !untaken && target_has_taken(move)) {
        refuse_taken(move);
    }
    record_state(move, MoveState::copying);
    assign_shard(source, move.shard, move.source);
    show_old_copy(move);
    transaction.commit();
    step(move, "\"%s\" keeps the shard and takes writes", move.source.name);
}

// give_back() for another run's move. If that was verified, a failover of the target may have lost
// the handover. The lost primary has then issued ids for the shard, which its successor's horizon
// covers, and the other nodes have been told of it.
void retract(const Move& move, const Strings& evicted, bool untaken) {
    const bool was_verified = recorded_state(move) == MoveState::verified;
    if (was_verified) {
        advance_past(move.source, move.target);
    }
    give_back(move, evicted, untaken);
    for (const Node* node : was_verified ? move.fleet.reachable() : Nodes()) {
        tell_owner(*node, move.shard, move.source);
    }
}

void tidy_target(const Move& move) {
    seize_target(move, 0);
    if (move.target.owns(move.shard)) {
        refuse_taken(move);
    }
    if (has_record(move.target, move)) {
        if (!move.source.owns(move.shard) && move.fleet.owners(move.shard).empty()) {
            throw Refusal(
                compose(R"(no node that is up owns shard %s, so the copy on "%s" may be the last)",
                        move.shard, move.target.name),
                "See \"A failover during a move\" in docs/failover.md.");
        }
        discard_copy(move);
        delete_record(move.target, move);
    }
}

// Removes all that the move has made. If the target is down, its own row in idgen_moves lets a
// later run clean up there.
void tidy(const Move& move, const Strings& evicted) {
    take_locks(move, move.source, evicted);
    if (recorded_state(move) != MoveState::unrecorded) {
        end_dumps(move);
        ChangeLog(move.source.db(), move.work_schema()).remove(move.settings());
        remove_freeze_triggers(move);
    }
    try {
        tidy_target(move);
    } catch (const Error&) {
        if (move.target.is_up()) {
            throw;
        }
        warn(compose(R"(node "%s" is down; when it is back, "idgenctl move --abort %s" drops any )"
                     "copy left there",
                     move.target.name, move.shard));
    }
    const Grace grace;  // waiting for the target may have used up the caller's Grace
    delete_record(move.source, move);
}

}  // namespace

bool settle_failure(const Move& move, Handover handover, Copier& copier) {
    const Grace grace;
    try {
        // Writes stay paused until the target has answered and the source has the shard back.
        // Giving up would not resume them, so both steps wait through a short outage.
        if (handover == Handover::sent) {
            copier.end_pause();
            step(move, "asking \"%s\" whether it has taken the shard", move.target.name);
            if (target_has_taken(move)) {
                return true;
            }
        }
        copier.release_source();
        const Regained source = regain(move, move.source, outage_timeout());
        give_back(move, source.evicted, source.held_locks);
        copier.end_pause();  // only now, or the routers' clients would find the shard frozen
        tidy(move, source.evicted);
    } catch (const std::exception& error) {
        copier.end_pause();
        const MoveRecord record{move.shard, move.source.name, move.target.name, ""};
        warn(compose("%s: %s\n%s", record.description(), error.what(), record.advice()));
    }
    return false;
}

void take_back(const Move& move) {
    require_not_passed_on(move);
    retract(move, {}, true);
}

void require_undoable(const Move& move) {
    bool taken = false;
    try {
        taken = move.target.owns(move.shard);
    } catch (const Error&) {
        if (move.target.is_up()) {
            throw;
        }
        if (recorded_state(move) == MoveState::verified) {
            refuse_in_doubt(move);
        }
    }
    if (taken) {
        refuse_taken(move);
    }
    require_not_passed_on(move);
}

void undo(const Move& move) {
    require_undoable(move);
    const Strings evicted = evict_stalled_run(move);
    if (evicted.empty()) {
        lock_node(move.source, Access::move_one, move.shard);
    }
    retract(move, evicted, false);
    tidy(move, evicted);
}

}  // namespace idgen::ctl
