// The statements of a conversion's swap, and running them.
#include <optional>

#include "ctl/convert/steps.h"
#include "ctl/copy/constraints.h"
#include "ctl/copy/definitions.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

std::string relations_to_lock(Db& db, const Scope& scope) {
    return db.value("SELECT pg_temp.convert_relations($1, $2)", scope.linked, scope.replaced);
}

struct SwapPlan {
    Strings widening;
    Strings adoption;
    std::vector<Chore> chores;
};

SwapPlan plan_swap(Db& db, const ConvertRequest& request, const Scope& scope) {
    const Suspension keys = suspend_constraints(
        db,
        db.value("SELECT ARRAY(SELECT oid FROM pg_temp.convert_foreign_keys(NULL, $1))",
                 scope.replaced),
        db.major_version());
    const Strings places = db.column("SELECT pg_temp.swap_places($1)", scope.replaced);
    Strings widening;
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
    std::vector<Chore> chores = keys.chores;
    for (Chore& chore : chores) {
        chore.statement += chore.locks.empty() ? "" : join(places, ";");
    }
    const Strings adoption =
        request.keep_sequence
            ? db.column("SELECT pg_temp.widen_sequences($1)", scope.linked)
            : db.column("SELECT idgen_private.adoption_statements($1, $2, $3, $4)", scope.linked,
                        request.shard, request.layout, request.keep_lastval);
    return {widening, adoption, chores};
}

void require_same_outline(Db& db, const Scope& scope, const std::string& outline) {
    const Strings differences = db.column(R"(
        SELECT coalesce('lost ' || was, 'gained ' || now)
        FROM unnest($1::text[]) was FULL JOIN pg_temp.outline($2) now ON was = now
        WHERE was IS NULL OR now IS NULL ORDER BY coalesce(was, now))",
                                          outline, scope.replaced);
    if (!differences.empty()) {
        throw Error(Exit::failed,
                    "the swap would have changed more than types:\n  " + join(differences, "\n  "),
                    "Look for an event trigger that alters new tables.");
    }
}

}  // namespace

void describe_conversion(Db& db, const ConvertRequest& request) {
    const Scope scope(db, request);
    for (const std::string& line : db.column(R"(
            SELECT format('would copy %s (%s)%s', t.rel, pg_size_pretty(pg_total_relation_size(t.rel)),
                (SELECT ', and widen ' || string_agg(quote_ident(name), ', ' ORDER BY num)
                FROM unnest($1::pg_temp.linked_column[]) l WHERE narrow AND l.rel = t.rel))
            FROM pg_temp.shadow_tables($2) t WHERE has_rows)",
                                             scope.linked, scope.replaced)) {
        say(line);
    }
    say("would then run, in one transaction:");
    const SwapPlan plan = plan_swap(db, request, scope);
    for (const Strings& statements : {plan.widening, plan.adoption}) {
        for (const std::string& statement : statements) {
            say(compose("  %s%s", statement, statement.ends_with(';') ? "" : ";"));
        }
    }
}

void swap_shadows(Db& db, const ConvertRequest& request, const LockLimits& limits,
                  const std::function<std::vector<Chore>()>& prepare) {
    say("swapping");
    std::optional<double> held;
    while (!held) {
        Scope scope(db, request);
        const std::string locked = relations_to_lock(db, scope);
        const std::string watched =
            db.value("SELECT ($1::regclass[] || $2::regclass[])::oid[]", locked, scope.replaced);
        std::string version;
        std::string outline;
        SwapPlan plan;

        // All that can be done while the tables are locked only against DDL.
        const auto ready = [&] {
            const std::vector<Chore> first = prepare();
            version = tables_version(db, watched);
            scope = Scope(db, request);
            db.query("SELECT pg_temp.convert_refuse($1, $2)", scope.linked,
                     obstacles_to(db, request, scope));
            outline = db.value("SELECT ARRAY(SELECT pg_temp.outline($1))", scope.replaced);
            plan = plan_swap(db, request, scope);
            if (scope.has_shadows()) {
                const Chores chores(db, work_schema);
                chores.create();
                chores.add(first);
                chores.add(plan.chores);
            }
            return relations_to_lock(db, scope) == locked;
        };
        const auto work = [&] {
            // A view can be created, or a privilege granted, without a lock that conflicts with
            // ours.
            if (tables_version(db, watched) != version) {
                throw Error(Exit::busy, "the tables' definitions have changed");
            }
            // The analysis has warned already. If this program stalls now, the server ends its
            // session.
            db.query(R"(SET LOCAL client_min_messages = error;
                        SET LOCAL idle_in_transaction_session_timeout = '5s')");
            if (!request.keep_sequence) {
                plan.adoption.push_back(
                    db.value("SELECT idgen_private.convert_advance($1, $2, $3, false)",
                             scope.linked, request.shard, request.layout));
            }
            run_all(db, plan.widening);
            if (scope.has_shadows()) {
                require_same_outline(db, scope, outline);
                run_all(db, db.column("SELECT pg_temp.serializable_fence($1)", scope.replaced));
            }
            run_all(db, plan.adoption);
        };
        held = with_locks(db, {locked, Excludes::everyone, Reach::families}, limits, work, ready);
    }
    say(compose("swapped, with the tables locked for %s", seconds(*held)));
}

}  // namespace idgen::ctl
