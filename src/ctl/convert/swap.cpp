#include "ctl/convert/swap.h"

#include <optional>

#include "ctl/convert/analysis.h"
#include "ctl/copy/constraints.h"
#include "ctl/copy/definitions.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

std::string relations_to_lock(Db& db, const Scope& scope) {
    return db.value("SELECT pg_temp.convert_relations($1, $2)", scope.linked, scope.replaced);
}

// All the work that can be done while the tables are locked only against DDL.
struct Attempt {
    Attempt(Db& db, const ConvertRequest& request, const Scope& scope, const std::string& locked)
        : scope(scope),
          watched(
              db.value("SELECT ($1::regclass[] || $2::regclass[])::oid[]", locked, scope.replaced)),
          version(tables_version(db, watched)),
          outline(db.value("SELECT ARRAY(SELECT pg_temp.outline($1))", scope.replaced)),
          plan(db, request, scope) {}

    Scope scope;
    std::string watched;
    std::string version;
    std::string outline;
    SwapPlan plan;
};

void require_same_outline(Db& db, const Attempt& attempt) {
    const Strings differences = db.column(R"(
        SELECT coalesce('lost ' || was, 'gained ' || now)
        FROM unnest($1::text[]) was FULL JOIN pg_temp.outline($2) now ON was = now
        WHERE was IS NULL OR now IS NULL ORDER BY coalesce(was, now))",
                                          attempt.outline, attempt.scope.replaced);
    if (!differences.empty()) {
        throw Error(Exit::failed,
                    "the swap would have changed more than types:\n  " + join(differences, "\n  "),
                    "Look for an event trigger that alters new tables.");
    }
}

void carry_out(Db& db, const ConvertRequest& request, const Attempt& attempt) {
    // A view can be created, or a privilege granted, without a lock that conflicts with ours.
    if (tables_version(db, attempt.watched) != attempt.version) {
        throw Error(Exit::busy, "the tables' definitions have changed");
    }
    // The analysis has warned already. If this program stalls now, the server ends its session.
    db.query(
        "SET LOCAL client_min_messages = error; SET LOCAL idle_in_transaction_session_timeout = "
        "'5s'");
    const Strings advance =
        request.keep_sequence ? Strings()
                              : db.column("SELECT idgen_private.convert_advance($1, $2, $3, false)",
                                          attempt.scope.linked, request.shard, request.layout);
    run_all(db, attempt.plan.widening);
    if (attempt.scope.has_shadows()) {
        require_same_outline(db, attempt);
        run_all(db, db.column("SELECT pg_temp.serializable_fence($1)", attempt.scope.replaced));
    }
    run_all(db, attempt.plan.adoption);
    run_all(db, advance);
}

}  // namespace

SwapPlan::SwapPlan(Db& db, const ConvertRequest& request, const Scope& scope) {
    const Suspension keys = suspend_constraints(
        db,
        db.value("SELECT ARRAY(SELECT oid FROM pg_temp.convert_foreign_keys(NULL, $1))",
                 scope.replaced),
        db.major_version());
    const Strings places = db.column("SELECT pg_temp.swap_places($1)", scope.replaced);
    for (const Strings& part : {
             db.column("SELECT pg_temp.drop_dependents($1, $2)", scope.linked, scope.replaced),
             keys.suspend,
             db.column("SELECT pg_temp.swap_tables($1, $2)", scope.replaced, scope.early),
             keys.reinstate,
             places,
             db.column("SELECT pg_temp.swap_dependents($1, $2, $3)", scope.linked, scope.replaced,
                       scope.early),
         }) {
        widening.insert(widening.end(), part.begin(), part.end());
    }

    // A chore that takes locks makes foreign keys anew.
    chores = keys.chores;
    for (Chore& chore : chores) {
        chore.statement += chore.locks.empty() ? "" : join(places, ";");
    }
    adoption = request.keep_sequence
                   ? db.column("SELECT pg_temp.widen_sequences($1)", scope.linked)
                   : db.column("SELECT idgen_private.adoption_statements($1, $2, $3, $4)",
                               scope.linked, request.shard, request.layout, request.keep_lastval);
}

void swap_shadows(Db& db, const ConvertRequest& request, const LockLimits& limits,
                  const std::function<std::vector<Chore>()>& prepare) {
    say("swapping");
    std::optional<double> held;
    while (!held) {
        const std::string locked = relations_to_lock(db, Scope(db, request));
        std::optional<Attempt> attempt;
        const auto ready = [&] {
            const std::vector<Chore> first = prepare();
            const Scope scope(db, request);
            attempt.emplace(db, request, scope, locked);
            refuse_obstacles(db, request, scope);
            if (scope.has_shadows()) {
                const Chores chores(db, work_schema);
                chores.create();
                chores.add(first);
                chores.add(attempt->plan.chores);
            }
            return relations_to_lock(db, scope) == locked;
        };
        held = with_locks(
            db, {locked, Excludes::everyone, Reach::families}, limits,
            [&] { carry_out(db, request, *attempt); }, ready);
    }
    say(compose("swapped, with the tables locked for %s", seconds(*held)));
}

}  // namespace idgen::ctl
