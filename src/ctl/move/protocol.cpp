#include "ctl/move/protocol.h"

#include "ctl/catalog/dependencies.h"
#include "ctl/copy/change_log.h"
#include "ctl/copy/drop_schema.h"
#include "ctl/db/db.h"
#include "ctl/db/transaction.h"
#include "ctl/fleet/map_changes.h"
#include "ctl/move/announce.h"
#include "ctl/move/chores.h"
#include "ctl/move/freeze.h"
#include "ctl/move/record.h"
#include "ctl/move/schema_copy.h"
#include "ctl/move/snapshots.h"
#include "ctl/move/stall_watch.h"
#include "ctl/move/takeover.h"
#include "ctl/move/undo.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/interrupt.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

void prepare(const Move& move) {
    step(move, "preparing");
    const Settings& settings = move.fleet.settings();
    // A long transaction on the target would stop the move later. Finding it now saves making a
    // copy in vain.
    wait_for_snapshots(move, open_snapshots(move.target.db()), settings.lock_timeout);
    write_records(move);
    discard_copy(move);
    end_dumps(move);
    ChangeLog(move.source.db(), move.work_schema()).remove({move.schema()}, settings);
}

// The target's part of the handover, in the transaction that the copier has begun there. If
// anything fails from here on, settle_failure() rolls that back.
void stage_handover(const Move& move) {
    step(move, compose("handing over to \"%s\"", move.target.name));
    thaw_copy(move);
    copy_sequences(move);
    copy_migrations(move.source.db(), move.target.db(), move.shard);
    assign_shard(move.target.db(), move.shard, move.target);
}

// While the target's COMMIT is in flight, nobody can tell whether the source may take the shard
// back. To keep that time short, every other step that could stall is done here, before it.
void give_up_shard(const Move& move, Copier& copier) {
    Db& source = move.source.db();
    Db& target = move.target.db();
    if (move.source.owns(move.shard)) {
        assign_shard(source, move.shard, move.target);
    }
    copier.require_unchanged();
    // The target's ids must come after all that the source has issued, and none of those has passed
    // the source's horizon. The advance is forced, since check_move() has judged how far ahead that
    // is.
    target.query("SELECT @idgen@.idgen_advance_to($1::timestamptz, true)",
                 source.value("SELECT @idgen@.idgen_horizon()"));
    record_state(move, MoveState::verified);
    target.query("SELECT");  // fails if the target has stalled meanwhile
}

// Renames the old copy, so that queries fail rather than read stale rows. Unlike a DROP, this does
// not wait for readers.
void hide_old_copy(const Move& move) {
    const Grace grace;
    if (move.source.db().has_schema(move.schema())) {
        move.source.db().query(
            Sql("ALTER SCHEMA %I RENAME TO %I", move.schema(), move.retired_schema()));
    }
}

// The routers are repointed before the old copy is hidden, so that reads through them never fail.
// The copy is hidden even if some router could not be told, since that one would read stale rows.
void redirect(const Move& move, Copier* copier) {
    const double patience = copier != nullptr ? copier->release_routers() : HUGE_VAL;
    step(move, "telling the other nodes");
    try {
        Announcement news(move.fleet, move.shard, move.target);
        news.await(move.source, patience);
        hide_old_copy(move);
        const double pause = copier != nullptr ? copier->end_pause() : 0;
        news.finish();
        if (copier != nullptr) {
            step(move, compose("writes resumed after %s", seconds(pause)));
        }
    } catch (...) {
        hide_old_copy(move);
        throw;
    }
}

void retire(const Move& move) {
    Db& source = move.source.db();
    ChangeLog(source, move.work_schema()).remove({move.retired_schema()}, move.fleet.settings());
    source.query("DELETE FROM @idgen@.idgen_migrations WHERE shard = $1", move.shard);
    if (keeps_old_copy(move)) {
        seal_old_copy(move);
        step(move, compose(R"(keeping the old copy on "%s" as schema %s)", move.source.name,
                           move.retired_schema()));
        return;
    }
    step(move, compose("dropping the old copy on \"%s\"", move.source.name));
    Strings late = find_ties(source, move.retired_schema());
    for (const std::string& table : unfrozen_tables(source, move.retired_schema())) {
        late.push_back(compose("table %s was made or unfrozen during the move", table));
    }
    if (!late.empty()) {
        throw Error(Exit::failed,
                    compose("dropping the old copy would lose more than was moved:\n  %s",
                            join(late, "\n  ")),
                    "Save what you need of these objects, and drop them.");
    }
    drop_schema(source, move.retired_schema());
}

void analyze(const Move& move) {
    step(move, "analyzing");
    analyze_copy(move);
}

}  // namespace

void transfer(const Move& move, Copier& copier) {
    Handover handover = Handover::unsent;
    try {
        {
            const StallWatch watch(move);
            prepare(move);
            copier.copy([&] { stage_handover(move); });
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

void require_handed_over(const Move& move) {
    if (move.source.is_up() &&
        (recorded_state(move) != MoveState::verified || move.source.owns(move.shard))) {
        throw Error(Exit::refused,
                    compose(R"(node "%s" owns shard %s, but "%s" has not handed it over)",
                            move.target.name, move.shard, move.source.name),
                    "A map was changed by hand, or a node was restored. Decide which copy is "
                    "right, and delete the shard's row from idgen_moves on both nodes.");
    }
}

void tidy_up(const Move& move, Copier* copier) {
    // Clients cannot find the shard until the nodes are told, and the rest is usually quick.
    const Grace grace;
    try {
        redirect(move, copier);
        confirm_handover(move);
        do_chores(move);
        retire(move);
        analyze(move);
        delete_record(move.target, move);
        delete_record(move.source, move);
    } catch (const Error& error) {
        throw Error(error.code, error.what(),
                    trim(compose(R"(%s Node "%s" has the shard and takes writes. Finish with )"
                                 R"("idgenctl move %s %2$Q".)",
                                 error.hint, move.target.name, move.shard)));
    }
}

}  // namespace idgen::ctl
