#include "ctl/import/protocol.h"

#include "ctl/copy/pause.h"
#include "ctl/fleet/id_columns.h"
#include "ctl/import/barrier.h"
#include "ctl/import/marks.h"
#include "ctl/import/preflight.h"
#include "ctl/import/sync.h"
#include "ctl/locking/waits.h"

namespace idgen::ctl {
namespace {

// A transaction that is giving one of the tables $1 a child, perhaps with rows, takes the lock that
// a vacuum does. Unlike a vacuum, it has an id.
constexpr const char* adopters_query = R"(
    SELECT true FROM pg_locks l JOIN pg_database d ON d.oid = database AND datname = current_database()
    WHERE relation = ANY ($1) AND mode = 'ShareUpdateExclusiveLock' AND EXISTS (
        SELECT FROM pg_locks WHERE (virtualtransaction, locktype) = (l.virtualtransaction, 'transactionid')))";

// Makes the source read-only, and waits for the transactions that were already writing. The writers
// get errors meanwhile, so there are few attempts, and each has time for most transactions to end.
void stop_writers(const Import& import, Sync& sync, const Barrier& seal, Pause& pause) {
    const auto outwait_writers = [&](double limit) {
        outwait_holders(import.source, sync.oids(), Excludes::writers, limit);
    };
    const auto outwait = [&] { outwait_writers(import.settings().lock_timeout); };
    const auto attempt = [&](double seconds) {
        seal.define(true);
        outwait_writers(seconds);
        return !import.source.test(adopters_query, sync.oids());
    };
    const auto resume = [&] {
        recover_from_attempt(import.source);
        seal.define(false);
    };
    pause.begin(sync.replay(), {outwait, {}, attempt, resume}, {.least = 0.6, .attempts = 3});
}

// After this, no failover can lose the seal, or a row of the shards'.
void outlast_failovers(const Import& import) {
    await_standbys(import.source, import.settings().lock_timeout);
    secure_copies(import.fleet);
}

// Two things come before the pause: the standbys get the bulk of the rows, and the seal gets its
// CHECKs. Those are not added any earlier, because they keep ATTACH PARTITION from working.
void finish(const Import& import, Sync& sync, const Barrier& seal, const Mark& mark) {
    outlast_failovers(import);
    sync.alter_source([&] {
        for (const SourceTable& table : import.tables) {
            seal.add_check(table.relation);
        }
    });
    Pause pause;
    try {
        stop_writers(import, sync, seal, pause);
        sync.replay().run_batch();
        sync.old_ids().advance_shards();
        outlast_failovers(import);
    } catch (...) {
        const Grace grace;
        if (!import.source.recover(stall_timeout())) {
            import.source.reconnect(stall_timeout());
        }
        seal.define(false);
        throw;
    }
    const Grace grace;
    release_nodes(import.fleet, mark);
    say("the shards are ready, %s after the source became read-only", seconds(pause.end()));
}

// The log goes only once no failover can bring a node's mark back: see require_unfinished().
void tidy_up(const Import& import, const std::string& token) {
    try {
        secure_copies(import.fleet);
        ChangeLog(import.source, import_log).remove(import.settings());
        for (const Node& node : import.fleet.nodes()) {
            Barrier::embargo(node.db(), token).remove(import.settings());
        }
    } catch (Error& error) {
        error.hint = trim(
            error.hint +
            " The import is finished all the same: use the shards, and run this again to tidy up.");
        throw;
    }
    say("the import is finished");
}

// The tokens of the seals on the source's tables, with "" if one has none.
Strings seals_on(const Import& import) {
    return import.source.column(R"(
        SELECT DISTINCT substr(proname, 6) FROM unnest($1::oid[]) rel
            LEFT JOIN pg_trigger ON (tgrelid, tgname) = (rel, 'idgen_seal')
            LEFT JOIN pg_proc p ON p.oid = tgfoid)",
                                import.originals());
}

// The token of the import that these tables were part of, if it got as far as making them
// read-only. Otherwise "".
std::string finished_token(const Import& import) {
    const Strings tokens = seals_on(import);
    const auto has_check = [&](const SourceTable& table) {
        return import.owner(0).test(
            "SELECT true FROM pg_constraint WHERE conrelid = $1::regclass AND conname = $2",
            table.in_shard(0), import_check + tokens[0]);
    };
    const bool all = tokens.size() == 1 && std::ranges::all_of(import.tables, has_check);
    return all && Barrier::seal(import.source, tokens[0]).is_closed() ? tokens[0] : "";
}

// Refuses if the import was finished although a node still has the mark: idgenctl was killed while
// it released the nodes, or that one was restored from a backup. The shards may be in use by now,
// so their rows must not be replaced.
void require_unfinished(const Fleet& fleet, Db& source, const Mark& mark) {
    if (has_begun_release(fleet, mark)) {
        throw Refusal("some nodes have finished this import, and may have newer rows",
                      "Run it again with --finish, and with the same source and tables.");
    }
    if (Barrier::seal(source, mark.token).is_closed() && !source.has_schema(import_log)) {
        throw Refusal(
            "the source has finished this import, but a node has not",
            "If its shards have all the rows, upgrade it, and there run DELETE FROM idgen_imports "
            "and DROP SCHEMA IF EXISTS idgen_embargo CASCADE.");
    }
}

[[noreturn]] void refuse_other_source() {
    throw Refusal("the unfinished import is from another source",
                  "Correct --from. If the source has failed over, use --abort, and begin again.");
}

void require_own_source(const Import& import, const Mark& mark) {
    if (identify(import.source) != mark.source) {
        refuse_other_source();
    }
    require_unfinished(import.fleet, import.source, mark);
    const bool has_others_seal = std::ranges::any_of(
        seals_on(import),
        [&](const std::string& token) { return !token.empty() && token != mark.token; });
    if (has_others_seal || (import.source.has_schema(import_log) &&
                            !Barrier::seal(import.source, mark.token).exists())) {
        throw Refusal(
            "the source takes part in another import",
            "Finish or abort that one. A table that it has finished cannot be imported again.");
    }
}

}  // namespace

void run_import(const Import& import, bool finish_now) {
    const bool dry_run = import.settings().dry_run;
    const std::optional<Mark> found = find_mark(import.fleet);
    if (const std::string token = finished_token(import);
        !token.empty() &&
        (!found || (found->token == token && has_begun_release(import.fleet, *found)))) {
        if (found && !dry_run) {
            release_nodes(import.fleet, *found);
        }
        dry_run ? say("the import is finished") : tidy_up(import, token);
        return;
    }
    const Mark wanted = new_mark(import);
    const Mark mark = found.value_or(wanted);
    if (mark.tables != wanted.tables) {
        throw Refusal(compose("an import of other tables is unfinished: %s", mark.tables),
                      "Finish it first, or undo it with --abort.");
    }
    check_unused(import, mark);
    require_own_source(import, mark);
    check_definitions(import, finish_now);
    if (!found || dry_run) {
        check_rows(import);
    }
    pass_embargo(import.fleet, mark);
    if (dry_run) {
        rehearse(import);
        if (finish_now) {
            outlast_failovers(import);
        }
        say("would import %s into %s%s", counted(import.tables.size(), "table"),
            counted(import.map.size(), "shard"),
            finish_now ? ", and make the source's tables read-only" : "");
        return;
    }

    catch_interrupts();
    mark_nodes(import, mark);
    const Barrier seal = Barrier::seal(import.source, mark.token);
    seal.define(seal.is_closed());
    if (!seal.is_closed()) {
        seal.drop_checks(import.settings());  // of a --finish that failed
    }
    seal.cover(import.originals(), import.settings());
    Sync sync(import);
    if (finish_now) {
        // A prepared transaction outlives a crash, and its entries in the log do not.
        outwait_holders(import.source, sync.oids(), Excludes::writers,
                        import.settings().lock_timeout);
    }
    sync.replay().run_batch();
    sync.old_ids().advance_shards();  // now, so that a failure shows before the pause
    if (finish_now) {
        finish(import, sync, seal, mark);
        tidy_up(import, mark.token);
    } else {
        sync.replay().catch_up();
        say("the shards have caught up; run this again with --finish to switch over");
    }
}

void abort_import(const Fleet& fleet, Db& source) {
    const bool dry_run = fleet.settings().dry_run;
    const std::optional<Mark> mark = find_mark(fleet);
    if (!mark) {
        if (source.has_schema(seal_schema)) {
            throw Refusal("these nodes have no unfinished import",
                          "A finished one cannot be undone, since the shards may have newer rows.");
        }
        say("no import is unfinished");
        return;
    }
    const Barrier seal = Barrier::seal(source, mark->token);
    if (!seal.exists() && identify(source) != mark->source) {
        refuse_other_source();
    }
    require_unfinished(fleet, source, *mark);
    if (!dry_run) {
        if (seal.exists()) {
            seal.define(false);
            ChangeLog(source, import_log).remove(fleet.settings());
            seal.remove(fleet.settings());
        }
        discard_copies(fleet, *mark);
    }
    say("%s the import of %s", dry_run ? "would undo" : "undid", mark->tables);
}

}  // namespace idgen::ctl
