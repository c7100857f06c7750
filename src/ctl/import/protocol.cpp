#include "ctl/import/protocol.h"

#include <algorithm>

#include "ctl/copy/pause.h"
#include "ctl/fleet/imported.h"
#include "ctl/import/marks.h"
#include "ctl/import/preflight.h"
#include "ctl/import/references.h"
#include "ctl/import/seal.h"
#include "ctl/import/sync.h"
#include "ctl/locking/waits.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/interrupt.h"
#include "ctl/util/stall.h"

namespace idgen::ctl {
namespace {

// Makes the source read-only, and waits for the transactions that were already writing. The writers
// get errors meanwhile, so there are few attempts, and each has time for most transactions to end.
void stop_writers(const Import& import, Sync& sync, const Seal& seal, Pause& pause) {
    const auto outwait_writers = [&](double limit) {
        outwait_holders(import.source, sync.oids(), Excludes::writers, limit);
    };
    const auto outwait = [&] { outwait_writers(import.fleet.settings().lock_timeout); };
    const auto attempt = [&](double seconds) {
        seal.close();
        outwait_writers(seconds);
        return true;
    };
    const auto resume = [&] {
        recover_from_attempt(import.source);
        seal.open();
    };
    pause.begin(sync.replay(), {outwait, {}, attempt, resume}, {.least = 0.6, .attempts = 3});
}

void finish(const Import& import, Sync& sync, const Seal& seal) {
    Pause pause;
    try {
        stop_writers(import, sync, seal, pause);
        sync.replay().run_batch();
        sync.old_ids().advance_shards();
    } catch (...) {
        const Grace grace;
        if (!import.source.recover(stall_timeout())) {
            import.source.reconnect(stall_timeout());
        }
        seal.open();
        throw;
    }
    const Grace grace;
    unmark_nodes(import.fleet);
    say(compose("the shards are ready, %s after the source became read-only",
                seconds(pause.end())));
}

void tidy_up(const Import& import) {
    try {
        ChangeLog(import.source, import_log).remove(import.fleet.settings());
        require_whole_references(import);
    } catch (Error& error) {
        error.hint = trim(error.hint + " The import is finished all the same: use the shards.");
        throw;
    }
    say("the import is finished");
}

// The token of the import that these tables were part of, if it got as far as making them
// read-only. Otherwise "".
std::string finished_token(const Import& import) {
    const std::string token = Seal::token_on(import.source, import.tables.front());
    const bool all = std::ranges::all_of(import.tables, [&](const SourceTable& table) {
        return Seal::token_on(import.source, table) == token &&
               import.owner(0).test(
                   "SELECT true FROM pg_constraint WHERE conrelid = $1::regclass AND conname = $2",
                   table.in_shard(0), import_check + token);
    });
    return all && Seal(import.source, token).is_closed() ? token : "";
}

// Refuses if the source has finished the import although a node still has the mark, as after that
// node was restored from a backup. The shards may be in use by now, so their rows must not be
// replaced.
void require_unfinished(Db& source, const Mark& mark) {
    if (Seal(source, mark.token).is_closed() && !source.has_schema(import_log)) {
        throw Error(Exit::refused, "the source has finished this import, but a node has not",
                    "If the shards have all the rows, upgrade the nodes and run DELETE FROM "
                    "idgen_imports on each.");
    }
}

[[noreturn]] void refuse_other_source() {
    throw Error(Exit::refused, "the unfinished import is from another source",
                "Correct --from. If the source has failed over, use --abort, and begin again.");
}

void require_own_source(const Import& import, const Mark& mark) {
    if (identify(import.source) != mark.source) {
        refuse_other_source();
    }
    require_unfinished(import.source, mark);
    const bool has_others_seal = std::ranges::any_of(import.tables, [&](const SourceTable& table) {
        const std::string token = Seal::token_on(import.source, table);
        return !token.empty() && token != mark.token;
    });
    if (has_others_seal ||
        (import.source.has_schema(import_log) && !Seal(import.source, mark.token).exists())) {
        throw Error(
            Exit::refused, "the source takes part in another import",
            "Finish or abort that one. A table that it has finished cannot be imported again.");
    }
}

}  // namespace

void run_import(const Import& import, bool finish_now, bool dry_run) {
    const std::optional<Mark> found = find_mark(import.fleet);
    if (const std::string token = finished_token(import); !found && !token.empty()) {
        dry_run ? say("the import is finished") : tidy_up(import);
        return;
    }
    const Mark wanted = new_mark(import);
    const Mark mark = found.value_or(wanted);
    if (mark.tables != wanted.tables) {
        throw Error(Exit::refused,
                    compose("an import of other tables is unfinished: %s", mark.tables),
                    "Finish it first, or undo it with --abort.");
    }
    if (!found) {
        check_unused(import);
    }
    require_own_source(import, mark);
    check_definitions(import);
    if (!found || dry_run) {
        check_rows(import);
    }
    if (dry_run) {
        say(compose("would import %s into %s%s", counted(import.tables.size(), "table"),
                    counted(import.map.size(), "shard"),
                    finish_now ? ", and make the source's tables read-only" : ""));
        return;
    }

    catch_interrupts();
    mark_nodes(import, mark);
    for (const Node& node : import.fleet.nodes()) {
        silence_triggers(node.db());
    }
    const Seal seal(import.source, mark.token);
    seal.prepare(import);
    Sync sync(import);
    sync.replay().run_batch();
    require_whole_references(import);
    sync.old_ids().advance_shards();  // now, so that a failure shows before the pause
    if (finish_now) {
        finish(import, sync, seal);
        tidy_up(import);
    } else {
        sync.replay().catch_up();
        say("the shards have caught up; run this again with --finish to switch over");
    }
}

void abort_import(const Fleet& fleet, Db& source, bool dry_run) {
    const std::optional<Mark> mark = find_mark(fleet);
    if (!mark) {
        if (source.has_schema(seal_schema)) {
            throw Error(Exit::refused, "these nodes have no unfinished import",
                        "A finished one cannot be undone, since the shards may have newer rows.");
        }
        say("no import is unfinished");
        return;
    }
    const Seal seal(source, mark->token);
    if (!seal.exists() && identify(source) != mark->source) {
        refuse_other_source();
    }
    require_unfinished(source, *mark);
    if (!dry_run) {
        if (seal.exists()) {
            seal.open();
            ChangeLog(source, import_log).remove(fleet.settings());
            seal.remove(fleet.settings());
        }
        discard_rows(fleet, *mark);
        unmark_nodes(fleet);
    }
    say(compose("%s the import of %s", dry_run ? "would undo" : "undid", mark->tables));
}

}  // namespace idgen::ctl
