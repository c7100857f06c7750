#include "ctl/move/protocol.h"

#include "ctl/catalog/dependencies.h"
#include "ctl/copy/drop_schema.h"
#include "ctl/fleet/map_changes.h"
#include "ctl/move/announce.h"
#include "ctl/move/freeze.h"
#include "ctl/move/preflight.h"
#include "ctl/move/restore.h"
#include "ctl/move/stalls.h"
#include "ctl/move/undo.h"

namespace idgen::ctl {
namespace {

// The limit for a wait after the handover, when giving up would only leave work for a later run.
double patience(const Move& move) {
    return std::max(move.settings().lock_timeout, outage_timeout());
}

// For locking the target's tables, which are in use by then.
LockLimits brief_limits(const Move& move) {
    return {std::min(move.settings().max_pause, 0.8), patience(move)};
}

void prepare(const Move& move) {
    step(move, "preparing");
    const Settings& settings = move.settings();
    // A long transaction on the target would stop the move later. Finding it now saves making a
    // copy in vain.
    Snapshots(move.target.db()).outwait(settings.lock_timeout);
    write_records(move);
    discard_copy(move);
    end_dumps(move);
    ChangeLog(move.source.db(), move.work_schema()).remove(settings);
}

// While the target's COMMIT is in flight, nobody can tell whether the source may take the shard
// back. To keep that time short, every other step that could stall is done here, before it.
void give_up_shard(const Move& move, Copier& copier) {
    Db& source = move.source.db();
    Transaction transaction(source);
    if (move.source.owns(move.shard)) {
        assign_shard(source, move.shard, move.target);
    }
    hide_old_copy(move);
    transaction.commit();
    copier.close_old_copy();
    advance_past(move.target, move.source);
    record_state(move, MoveState::verified);
    // A standby that had missed this would be a second owner after its promotion.
    const Settings& settings = move.settings();
    await_standbys(source, std::min(settings.lock_timeout, settings.max_pause));
    move.target.db().query("SELECT");  // fails if the target has stalled meanwhile
}

void redirect(const Move& move, Copier* copier) {
    const double extension = copier != nullptr ? copier->release_routers() : HUGE_VAL;
    if (copier == nullptr && move.source.is_up()) {
        hide_old_copy(move);  // the move may be an older release's, which did this late
    }
    step(move, "telling the other nodes");
    Announcement news(move.fleet, move.shard, move.target);
    news.await(move.source, extension);
    const double pause = copier != nullptr ? copier->end_pause() : 0;
    news.finish();
    if (copier != nullptr) {
        step(move, "writes resumed after %s", seconds(pause));
    }
}

// idgenctl runs the chores with its own privileges. So it ignores them unless their owner is a role
// that could have moved the shard.
void do_chores(const Move& move) {
    Db& target = move.target.db();
    const Chores chores(target, move.work_schema());
    const std::string owner = chores.owner();
    if (owner.empty() || !target.test("SELECT has_table_privilege($1, $2, 'INSERT')", owner,
                                      compose("%I.idgen_moves", target.extension_schema()))) {
        return;
    }
    // Views are refreshed as they were on the source, if that is still there to say how.
    const std::string settings =
        users_settings(move.source.is_up() ? move.source.db() : target, target, move.schema());
    chores.run(settings, brief_limits(move), move.label());
}

// After a failover of the target, the old copy may be the only one.
void await_target_standbys(const Move& move) {
    try {
        await_standbys(move.target.db(), std::max(move.settings().lock_timeout, stall_timeout()));
    } catch (Error& error) {
        error.hint = trim(compose(R"(%s The old copy stays on "%s" until then, as schema %s.)",
                                  error.hint, move.source.name, move.retired_schema()));
        throw;
    }
}

void retire(const Move& move) {
    Db& source = move.source.db();
    ChangeLog(source, move.work_schema()).remove(move.settings());
    source.query("DELETE FROM @idgen@.idgen_migrations WHERE shard = $1", move.shard);
    if (keeps_old_copy(move)) {
        keep_old_copy(move);
        step(move, R"(keeping the old copy on "%s" as schema %s)", move.source.name,
             move.retired_schema());
        return;
    }
    step(move, "dropping the old copy on \"%s\"", move.source.name);
    Obstacles late{find_ties(source, move.retired_schema())};
    late.add_each(unfrozen_tables(source, move.retired_schema()),
                  "table %s was made or unfrozen during the move");
    late.fail("dropping the old copy would lose more than was moved",
              "Save what you need of these objects, and drop them.");
    drop_schema(source, move.retired_schema());
}

// Removes the fence, once no transaction is left that it has to stop. DROP STATISTICS by itself
// would let the table's queries go on, and one that is being planned just then would fail.
void open_copy(const Move& move, const Snapshots& earlier) {
    Db& target = move.target.db();
    if (!target.has_schema(move.work_schema())) {
        return;
    }
    earlier.outwait(patience(move));
    end_standby_snapshots(target, move.shard, patience(move));
    for (const Row& fence : target.query(R"(
             SELECT stxname, ARRAY[stxrelid::regclass] AS tables FROM pg_statistic_ext
             WHERE stxnamespace = to_regnamespace($1))",
                                         move.work_schema())) {
        with_locks(target, {fence.text("tables"), Excludes::everyone}, brief_limits(move), [&] {
            target.query(Sql("DROP STATISTICS %I.%I", move.work_schema(), fence.text("stxname")));
        });
    }
    drop_schema(target, move.work_schema());
}

// The steps up to the handover. If one fails, this undoes the move and throws.
void transfer(const Move& move, Copier& copier) {
    Handover handover = Handover::unsent;
    try {
        {
            const StallWatch watch(move);
            prepare(move);
            copier.copy();
            give_up_shard(move, copier);
        }
        handover = Handover::sent;
        // This commit also flushes the restore's, should that have been asynchronous.
        move.target.db().query("COMMIT");
    } catch (...) {
        if (!settle_failure(move, handover, copier)) {
            throw;
        }
    }
}

// The steps after it. copier is null if an earlier run made the handover.
void tidy_up(const Move& move, Copier* copier) {
    // Clients cannot find the shard until the nodes are told, and the rest is usually quick.
    const Grace grace;
    has_made_changes = true;
    try {
        redirect(move, copier);
        confirm_handover(move);
        const Snapshots earlier(move.target.db());
        do_chores(move);
        step(move, "analyzing");
        analyze_copy(move, move.schema());
        await_target_standbys(move);
        retire(move);
        open_copy(move, earlier);
        delete_record(move.target, move);
        delete_record(move.source, move);
    } catch (const Error& error) {
        throw Error(error.code, error.what(),
                    trim(compose(R"(%s Node "%s" has the shard and takes writes. Finish with )"
                                 R"("idgenctl move %s %2$Q".)",
                                 error.hint, move.target.name, move.shard)));
    }
}

std::optional<MoveRecord> find_record(const Fleet& fleet, int shard) {
    for (const MoveRecord& record : fleet.unfinished_moves()) {
        if (record.shard == shard) {
            return record;
        }
    }
    return std::nullopt;
}

const Node& sole_owner(const Fleet& fleet, int shard) {
    fleet.require_all_nodes();
    const Nodes owners = fleet.owners(shard);
    if (owners.size() == 1) {
        return *owners.front();
    }
    if (!fleet.owners().contains(shard)) {
        throw Refusal(compose("shard %s is not in the map", shard),
                      "\"idgenctl status --shards\" lists the shards.");
    }
    throw Refusal(compose("shard %s has %s", shard, counted(owners.size(), "owner")),
                  "\"idgenctl check\" says how to mend that.");
}

// Checks the move. An online move makes its copy before it pauses any write. So it needs a
// rehearsal only if the target may not understand the dump.
Method examine(const Move& move) {
    const StallWatch watch(move);
    check_move(move);
    const Method method = choose_method(move);
    const DumpProgram dump = find_dump_program(move);
    const bool is_too_new = dump.version > move.target.db().major_version();
    if (is_too_new) {
        step(move, R"(%s is version %s, newer than node "%s": see --bindir)", dump.path,
             dump.version, move.target.name);
    }
    if (move.settings().dry_run || method == Method::offline || is_too_new) {
        rehearse(move, method);
    }
    return method;
}

// For a run that finds the shard on the target. The source has no record if the move had ended, and
// a failover of the target has lost only its last steps.
void finish_handed_over(const Move& move) {
    const MoveState state = move.source.is_up() ? recorded_state(move) : MoveState::verified;
    if (state == MoveState::copying || (move.source.is_up() && move.source.owns(move.shard))) {
        throw Refusal(
            compose(R"(node "%s" owns shard %s, but "%s" has not handed it over)", move.target.name,
                    move.shard, move.source.name),
            R"(After a failover, run "idgenctl add-node" for that node. If a map was changed )"
            "by hand, decide which copy is right, and delete the shard's row from "
            "idgen_moves on both nodes.");
    }
    if (!move.settings().dry_run) {
        catch_interrupts();
        if (state == MoveState::verified) {
            tidy_up(move, nullptr);
        } else {
            finish_without_source(move);
        }
    }
    step(move, R"(%s from "%s" to "%s")", move.settings().dry_run ? "would move" : "moved",
         move.source.name, move.target.name);
}

}  // namespace

double move_shard(const Fleet& fleet, int shard, const Node& target, const MoveOptions& options) {
    const std::optional<MoveRecord> record = find_record(fleet, shard);
    if (record && record->target != target.name) {
        throw Refusal(record->description(), record->advice());
    }
    const Move move{fleet, shard, record ? fleet.node(record->source) : sole_owner(fleet, shard),
                    target, options};
    if (&move.source == &target) {
        if (!fleet.settings().dry_run) {
            Announcement(fleet, shard, target).finish();
        }
        step(move, "already on \"%s\"", target.name);
        return 0;
    }
    if (target.owns(shard)) {
        finish_handed_over(move);
        return 0;
    }
    if (record && !move.source.owns(shard)) {
        if (fleet.settings().dry_run) {  // which cannot examine a shard that is hidden
            throw Refusal(record->description(), record->advice());
        }
        take_back(move);
        has_made_changes = true;
    }

    const Method method = examine(move);
    if (fleet.settings().dry_run) {
        step(move, R"(would move from "%s" to "%s", %s)", move.source.name, target.name,
             method == Method::online ? "online" : "offline");
        return 0;
    }
    catch_interrupts();
    Copier copier(move, method);
    transfer(move, copier);
    tidy_up(move, &copier);
    const double pause = copier.end_pause();
    step(move, R"(moved from "%s" to "%s", with a pause of %s)", move.source.name, target.name,
         seconds(pause));
    return pause;
}

void abort_move(const Fleet& fleet, int shard, const std::string& target) {
    std::optional<MoveRecord> record = find_record(fleet, shard);
    if (!record && !fleet.settings().dry_run) {
        // A run that is at work may not have written its record yet.
        for (const Node* node : fleet.reachable()) {
            lock_node(*node, Access::move_one, shard);
        }
        record = find_record(fleet, shard);
    }
    if (!record) {
        fleet.require_all_nodes();
        say("shard %s: no move is unfinished", shard);
        return;
    }
    if (!target.empty() && target != record->target) {
        throw Refusal(record->description(), record->advice());
    }
    const Move move{fleet, shard, fleet.node(record->source), fleet.node(record->target)};
    if (fleet.settings().dry_run) {
        require_undoable(move);
    } else {
        undo(move);
    }
    step(move, "%s the move to \"%s\"", fleet.settings().dry_run ? "would undo" : "undid",
         record->target);
}

void finish_without_source(const Move& move) {
    do_chores(move);
    analyze_copy(move, move.schema());
    open_copy(move, Snapshots(move.target.db()));
    delete_record(move.target, move);
}

}  // namespace idgen::ctl
