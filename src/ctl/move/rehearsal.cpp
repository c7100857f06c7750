// Trying the copy out while the source still takes writes.
//
// Too much can go wrong in a restore to be listed, and most of it depends on the rows. So the whole
// shard is restored on the target, compared with the snapshot that it came from, and rolled back.
#include <sstream>

#include "ctl/copy/definitions.h"
#include "ctl/copy/fingerprint.h"
#include "ctl/move/preflight.h"
#include "ctl/move/restore.h"

namespace idgen::ctl {
namespace {

// In psql's output, the fingerprint follows this field.
constexpr const char* marker = "idgenctl: fingerprint";

Fingerprint read_fingerprint(const File& output) {
    std::istringstream fields(output.read_all());
    std::string object;
    while (std::getline(fields, object, '\0') && object != marker) {
    }
    Fingerprint fingerprint;
    while (std::getline(fields, object, '\0')) {
        std::getline(fields, fingerprint[object], '\0');
    }
    return fingerprint;
}

// Returns a line for each way in which the copy differs. Rolling back to the savepoint releases
// each table's lock, as in take_fingerprint().
Strings copy_and_compare(const Move& move, const RestorePlan& plan) {
    Db& source = move.source.db();
    const Transaction transaction(source);
    source.query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY");
    const std::string snapshot = source.value("SELECT pg_export_snapshot()");
    const Strings queries = fingerprint_queries(source, move.schema());
    const Fingerprint original = take_fingerprint(source, queries);

    const TemporaryFile output;
    Restore restore(move, plan, Restore::Purpose::rehearsal, output.path);
    restore.load(snapshot);
    restore.run(own_settings(move.target.db()) + " SAVEPOINT unlocked;");
    restore.run(compose("SELECT %L;", marker));
    for (const std::string& query : queries) {
        restore.run(query + "; ROLLBACK TO unlocked;");
    }
    restore.run("ROLLBACK;");
    restore.finish();
    return differences(original, move.source.name, read_fingerprint(output), move.target.name);
}

// A failure here must not hide the rehearsal's own. The next run drops what is left.
void drop_partial_copy(const Move& move, const RestorePlan& plan) {
    try {
        if (plan.in_steps) {
            const Grace grace;
            move.target.db().recover(1);
            discard_restores(move);
        }
    } catch (const Error& error) {
        warn(compose("could not drop schema %s: %s", move.partial_schema(), error.what()));
    }
}

}  // namespace

void rehearse(const Move& move, Method method) {
    if (move.options.skip_rehearsal) {
        return;
    }
    if (move.settings().dry_run) {  // two restores of one shard would be in each other's way
        lock_node(move.target, Access::move_one, move.shard);
    }
    catch_interrupts();
    discard_restores(move);
    RestorePlan plan = plan_restore(move, method);
    if (method == Method::online) {
        const Suspension steps = plan_suspension(move);
        plan.at_end.push_back(join(steps.suspend, "\n"));
        plan.at_end.push_back(join(steps.restoration(), "\n"));
    }
    if (move.target.db().has_schema(move.schema())) {  // an earlier release has left that
        step(move, "not rehearsing, since the unfinished move's copy is in the way");
        return;
    }

    step(move, "rehearsing on \"%s\"", move.target.name);
    const Stopwatch stopwatch;
    const auto version = [&] {
        return definitions_version(move.source.db(), move.schema()) +
               files_version(move.source.db(), move.schema());
    };
    const std::string before = version();
    Obstacles obstacles;
    try {
        obstacles.add_each(copy_and_compare(move, plan), "in the rehearsal, the copy differed: %s");
    } catch (...) {
        drop_partial_copy(move, plan);
        throw;
    }
    const double elapsed = stopwatch.elapsed();
    drop_partial_copy(move, plan);

    // TRUNCATE and DDL that rewrites a table are not MVCC-safe. If one ran meanwhile, it would
    // explain any difference.
    if (version() == before) {
        refuse_move(move, obstacles);
    }
    step(move, "the rehearsal took %s", seconds(elapsed));
}

}  // namespace idgen::ctl
