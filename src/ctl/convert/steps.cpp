#include "ctl/convert/steps.h"

#include "ctl/convert/analysis.h"
#include "ctl/convert/backfill.h"
#include "ctl/locking/locks.h"
#include "ctl/locking/waits.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

// How long the swap may spend on filling materialized views, so that small ones are never empty.
constexpr int refresh_budget_ms = 150;

std::optional<double> with_brief_locks(Db& db, const std::string& relations,
                                       const std::function<void()>& work,
                                       const std::function<bool()>& ready = {}) {
    return with_locks(db, {relations, Excludes::everyone, Reach::families}, {.pause = 0.8}, work,
                      ready);
}

// One round trip, since the tables are locked meanwhile.
void run_all(Db& db, const Strings& statements) { db.query(Sql("%s", join(statements, ";\n"))); }

std::string relations_of(Db& db, const std::string& linked) {
    return db.value("SELECT idgen_private.convert_relations($1)", linked);
}

// Returns the twin indexes that are still to be built.
Rows add_twins(Db& db, const std::string& linked) {
    const std::string tables =
        db.value("SELECT array_agg(DISTINCT root) FROM idgen_private.online_columns($1)", linked);
    Rows builds;
    if (!tables.empty()) {
        say("adding the new columns");
        with_brief_locks(db, tables, [&] {
            run_all(db, db.column("SELECT idgen_private.online_prepare($1)", linked));
            builds = db.query("SELECT * FROM idgen_private.online_builds($1)", linked);
        });
    }
    return builds;
}

void build_indexes(Db& db, const Rows& builds) {
    for (const Row& build : builds) {
        say("building a twin of index " + build.text("original"));
        if (!build.is_null("invalid_twin")) {
            db.query(Sql("DROP INDEX CONCURRENTLY %s", build.text("invalid_twin")));
        }
        db.query(Sql("%s", build.text("statement")));
    }
}

// Statistics stay with a column when it is renamed, so the first queries after the swap have them.
void analyze_twins(Db& db, const std::string& linked) {
    run_all(db,
            db.column("SELECT DISTINCT 'ANALYZE ' || root FROM idgen_private.online_columns($1)",
                      linked));
}

// False if a partition, an index or the like was added meanwhile, and has no twin yet.
bool twins_are_complete(Db& db, const std::string& linked) {
    return db.test(R"(
        SELECT NOT EXISTS (SELECT idgen_private.online_prepare($1))
            AND NOT EXISTS (SELECT idgen_private.online_fills($1))
            AND NOT EXISTS (SELECT FROM idgen_private.online_indexes($1)
                LEFT JOIN pg_index ON indexrelid = built
                WHERE twin IS NOT NULL AND indisvalid IS NOT TRUE))",
                   linked);
}

void try_to_refresh(Db& db) {
    const Strings refreshes =
        db.column("SELECT statements FROM idgen_private.online_pending('{}') WHERE is_view");
    if (refreshes.empty()) {
        return;
    }
    db.query(Sql("SAVEPOINT refresh; SET LOCAL statement_timeout = %s", refresh_budget_ms));
    try {
        db.query(Sql("DO %L", compose("BEGIN %s; END", join(refreshes, "; "))));
    } catch (const Error& error) {
        if (error.sqlstate.empty()) {
            throw;
        }
        db.query("ROLLBACK TO refresh");
    }
    db.query("SET LOCAL statement_timeout = 0");
}

bool swap_twins(Db& db, const ConvertRequest& request) {
    std::string linked = linked_columns(db, request);
    const auto ready = [&] {
        linked = linked_columns(db, request);
        refuse_obstacles(db, request, linked);
        return twins_are_complete(db, linked);
    };
    const auto swap = [&] {
        db.query("SET LOCAL client_min_messages = error");  // the analysis has warned already
        run_all(db, db.column("SELECT idgen_private.online_release()"));
        run_all(db, db.column(R"(SELECT idgen_private.online_swap($1, $2, $3) UNION ALL
                                 SELECT idgen_private.convert_advance($1, $2, $3, false))",
                              linked, request.shard, request.layout));
        try_to_refresh(db);
    };

    say("swapping");
    const std::optional<double> held = with_brief_locks(db, relations_of(db, linked), swap, ready);
    if (held) {
        say(compose("swapped, with the tables locked for %s", seconds(*held)));
    }
    return held.has_value();
}

void finish_pending(Db& db, const ConvertRequest& request) {
    for (const Row& step :
         db.query("SELECT * FROM idgen_private.online_pending($1)", linked_columns(db, request))) {
        say((step.flag("is_view") ? "filling " : "validating ") + step.text("label"));
        const auto run = [&] { db.query(Sql("%s", step.text("statements"))); };
        if (step.is_null("locks")) {
            run();
        } else {
            with_brief_locks(db, step.text("locks"), run);
        }
    }
}

}  // namespace

void convert_online(Db& db, const ConvertRequest& request) {
    // First finish what a killed run left after its swap. Otherwise this run's swap would mistake
    // those NOT VALID constraints for the user's own, and never validate them.
    bool swapped = is_past_swap(db, request);
    finish_pending(db, request);
    while (!swapped) {
        const std::string linked = linked_columns(db, request);
        const Rows builds = add_twins(db, linked);
        fill_twins(db, linked);
        build_indexes(db, builds);
        // After the swap, a snapshot from before the filling would see null for each id, so all
        // such snapshots must have ended. CREATE INDEX CONCURRENTLY has waited for them already, if
        // any index was built.
        if (builds.empty() && db.test("SELECT true FROM idgen_private.online_unfinished()")) {
            Snapshots(db).outwait(HUGE_VAL);
        }
        analyze_twins(db, linked);
        swapped = swap_twins(db, request);
    }
    finish_pending(db, request);
}

void abort_conversion(Db& db, bool dry_run) {
    const Row found = db.row(R"(
        SELECT array_agg(DISTINCT rel) AS relations, string_agg(DISTINCT rel::text, ', ') AS names
        FROM idgen_private.online_unfinished())");
    if (found.is_null("relations")) {
        if (db.test("SELECT true FROM idgen_private.online_pending(NULL)")) {
            throw Error(Exit::refused, "the conversion is past its swap, and cannot be undone",
                        "Run the same command without --abort to finish it.");
        }
        say("there is no unfinished conversion");
        return;
    }
    if (!dry_run) {
        with_brief_locks(db, found.text("relations"),
                         [&] { run_all(db, db.column("SELECT idgen_private.online_abort()")); });
    }
    say(compose("%s the conversion of %s", dry_run ? "would undo" : "undid", found.text("names")));
}

}  // namespace idgen::ctl
