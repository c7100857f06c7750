// The protocol of a move.
//
// A node takes writes to a shard, and issues its ids, only while its own map gives it the shard.
// The source gives the shard up before the target takes it, so there are never two writers. The
// target's taking it is the one commit that decides the move. Until then a run can only start from
// the beginning or be undone, and never trusts an earlier run's copy; after it, a run can only
// tidy up. So the two maps tell a later run what to do, wherever this one died.
//
// A row of idgen_moves on the source, written first and deleted last, marks the move unfinished.
// The row on the target marks the schema there as ours to drop. Cluster's advisory locks keep a
// second mover out, and they end with the session that does the work.
#include <future>

#include "console.h"
#include "move.h"
#include "routes.h"

namespace idgen::ctl {
namespace {

void assign(Db& db, int shard, const Node& owner) {
    db.query(R"(INSERT INTO @idgen@.idgen_shards (shard, node) VALUES (%s, %L)
                ON CONFLICT (shard) DO UPDATE SET node = excluded.node)",
             shard, owner.name);
}

void forget(const Node& node, const Move& move) {
    node.db().query("DELETE FROM @idgen@.idgen_moves WHERE shard = %s", move.shard);
}

// "t" or "f", or "" if the source has no record of the move.
std::string verified(const Move& move) {
    return move.source.db().value(
        "SELECT verified FROM @idgen@.idgen_moves WHERE shard = %s AND target = %L", move.shard,
        move.target.name);
}

void prepare(const Move& move, const Options& options) {
    step(move, "preparing");
    // A long transaction would stop the move anyway, and here that costs no pause.
    wait_for_snapshots(move, open_snapshots(move.target.db()), options);
    for (const Node* node : {&move.source, &move.target}) {
        node->db().query(R"(
            INSERT INTO @idgen@.idgen_moves (shard, source, target) VALUES (%s, %L, %L)
            ON CONFLICT (shard) DO UPDATE SET verified = false)",
                         move.shard, move.source.name, move.target.name);
    }
    discard_copy(move);
    add_freeze_triggers(move);
    check_interrupt();
}

// Returns a time that none of the shard's ids has passed.
std::string pause_writes(const Move& move) {
    step(move, format("pausing writes on \"%s\"", move.source.name));
    assign(move.source.db(), move.shard, move.target);
    wait_for_writers(move);
    return move.source.db().value("SELECT @idgen@.idgen_horizon()");
}

void copy_and_compare(const Move& move, const Options& options) {
    step(move, format("copying to \"%s\"", move.target.name));
    const std::string definitions = definitions_version(move.source.db(), move.schema());
    // The source has stopped changing, so it can be read while it is being copied.
    std::future<Fingerprint> original = std::async(
        std::launch::async, [&] { return take_fingerprint(move.source.db(), move.schema()); });
    copy_schema(move, options);
    const Strings snapshots = open_snapshots(move.target.db());

    step(move, "comparing");
    const Fingerprint copy = take_fingerprint(move.target.db(), move.schema());
    require_equal(move, original.get(), copy);
    wait_for_snapshots(move, snapshots, options);
    if (definitions_version(move.source.db(), move.schema()) != definitions) {
        throw Error(Exit::failed, format("shard %s was altered while it was copied", move.shard),
                    "Run no DDL on a shard while it moves.");
    }
    check_interrupt();
}

void hand_over(const Move& move, const std::string& horizon) {
    step(move, format("handing over to \"%s\"", move.target.name));
    Db& source = move.source.db();
    Db& target = move.target.db();
    // check_move() has judged how far ahead this is.
    target.query("SELECT @idgen@.idgen_advance_to(%L::timestamptz, true)", horizon);
    source.query("UPDATE @idgen@.idgen_moves SET verified = true WHERE shard = %s", move.shard);

    // This commit also flushes pg_restore's, should that have been asynchronous.
    Transaction transaction(target);
    drop_freeze_triggers(target, move.schema());
    copy_sequences(move);
    target.query("DELETE FROM @idgen@.idgen_migrations WHERE shard = %s", move.shard);
    copy_rows(source, target, "idgen_migrations", format("shard = %s", move.shard));
    assign(target, move.shard, move.target);
    transaction.commit();
}

// Ends stale reads without waiting for a reader, as the drop would.
void hide_old_copy(const Move& move) {
    if (move.source.db().has_schema(move.schema())) {
        move.source.db().query("ALTER SCHEMA %I RENAME TO %I", move.schema(),
                               move.retired_schema());
    }
}

// Routers come first, so that reads go on. But one that was not told must not read the old copy.
void redirect(const Cluster& cluster, const Move& move) {
    step(move, "telling the other nodes");
    try {
        announce(cluster, move.shard, move.target);
    } catch (const Error&) {
        hide_old_copy(move);
        throw;
    }
    hide_old_copy(move);
}

void retire(const Move& move) {
    step(move, format("dropping the old copy on \"%s\"", move.source.name));
    Db& source = move.source.db();
    Strings late = find_dependencies(source, move.retired_schema()).ties;
    for (const std::string& table : unfrozen_tables(source, move.retired_schema())) {
        late.push_back(format("table %s was made or unfrozen during the move", table));
    }
    if (!late.empty()) {
        throw Error(Exit::failed,
                    format("dropping the old copy would lose more than was moved:\n  %s",
                           join(late, "\n  ")),
                    "Save what you need of these objects, and drop them.");
    }
    source.query(R"(DROP SCHEMA IF EXISTS %I CASCADE;
                    DELETE FROM @idgen@.idgen_migrations WHERE shard = %s)",
                 move.retired_schema(), move.shard);
}

// False also if the target is down, or turns out to be.
bool is_handed_over(const Move& move) {
    try {
        return move.target.owns(move.shard);
    } catch (const Error&) {
        if (move.target.is_up()) {
            throw;
        }
        return false;
    }
}

}  // namespace

void step(const Move& move, const std::string& action) {
    say(format("shard %s: %s", move.shard, action));
}

void announce(const Cluster& cluster, int shard, const Node& owner) {
    std::exception_ptr failure;
    for (const Node& node : cluster.nodes()) {
        try {
            assign(node.db(), shard, owner);
            repoint_routes(node.db(), shard, owner);
        } catch (const Error&) {
            failure = std::current_exception();
        }
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

void tidy_up(const Cluster& cluster, const Move& move) {
    if (move.source.is_up() && (verified(move) != "t" || move.source.owns(move.shard))) {
        throw Error(Exit::refused,
                    format(R"(node "%s" owns shard %s, but "%s" has not handed it over)",
                           move.target.name, move.shard, move.source.name),
                    "A map was changed by hand, or a node was restored. Decide which copy is "
                    "right, and delete the shard's row from idgen_moves on both nodes.");
    }
    try {
        redirect(cluster, move);
        retire(move);
        step(move, "analyzing");
        for (const std::string& table : move.target.db().column(R"(
                 SELECT oid::regclass FROM pg_class
                 WHERE relnamespace = to_regnamespace(%L) AND relkind IN ('r', 'p', 'm')
                     AND NOT relispartition)",
                                                                move.schema())) {
            move.target.db().query("ANALYZE %s", table);
        }
        forget(move.target, move);
        forget(move.source, move);
    } catch (const Error& error) {
        throw Error(error.code, error.what(),
                    trim(format(R"(%s Node "%s" has the shard and takes writes. Finish with )"
                                R"("idgenctl move %s %2$Q".)",
                                error.hint, move.target.name, move.shard)));
    }
}

// The target can take the shard only after the source has recorded "verified". Short of that, the
// source can safely have it back even while the target is down.
void require_undoable(const Move& move) {
    if (is_handed_over(move)) {
        throw Error(
            Exit::refused,
            format("node \"%s\" has already taken shard %s over", move.target.name, move.shard),
            format(R"(Finish with "idgenctl move %s %Q". It can be moved back afterwards.)",
                   move.shard, move.target.name));
    }
    if (!move.target.is_up() && verified(move) == "t") {
        throw Error(Exit::refused,
                    format("node \"%s\" is down, and may have taken shard %s over",
                           move.target.name, move.shard),
                    "Run the command again when that node is back.");
    }
}

void undo(const Move& move) {
    require_undoable(move);
    if (!verified(move).empty()) {
        Db& source = move.source.db();
        Transaction transaction(source);
        source.query("UPDATE @idgen@.idgen_moves SET verified = false WHERE shard = %s",
                     move.shard);
        assign(source, move.shard, move.source);
        transaction.commit();
        step(move, format("\"%s\" keeps the shard and takes writes", move.source.name));

        drop_freeze_triggers(source, move.schema());
    }
    if (!move.target.is_up()) {
        warn(format(R"(node "%s" is down; when it is back, "idgenctl move --abort %s" drops any )"
                    "copy left there",
                    move.target.name, move.shard));
    } else if (move.target.db().test("SELECT true FROM @idgen@.idgen_moves WHERE shard = %s",
                                     move.shard)) {
        discard_copy(move);
        forget(move.target, move);
    }
    forget(move.source, move);
}

void transfer(const Move& move, const Options& options) {
    try {
        prepare(move, options);
        const Stopwatch pause;
        const std::string horizon = pause_writes(move);
        copy_and_compare(move, options);
        hand_over(move, horizon);
        step(move, format("writes resumed after %s", seconds(pause.elapsed())));
    } catch (const Error&) {
        // A failed move gains nothing from keeping writes paused.
        try {
            undo(move);
        } catch (const Error& error) {
            const MoveRecord record{move.shard, move.source.name, move.target.name, ""};
            warn(format("%s: %s\n%s", record.description(), error.what(), record.advice()));
        }
        throw;
    }
}

}  // namespace idgen::ctl
