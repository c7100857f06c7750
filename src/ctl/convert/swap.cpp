// The statements of a conversion's swap, and running them.
#include "ctl/convert/progress.h"
#include "ctl/convert/steps.h"
#include "ctl/copy/constraints.h"
#include "ctl/copy/definitions.h"

namespace idgen::ctl {
namespace {

// A client that draws from an identity's sequence before it inserts can foil each attempt that
// locks the sequence late. After this many, the sequence is locked with the tables.
constexpr int lingering_attempts = 5;

std::string relations_to_lock(Db& db, const Scope& scope, bool lingers) {
    return db.value(R"(
        SELECT ARRAY(
            SELECT rel FROM unnest(pg_temp.convert_relations($1, $2)) WITH ORDINALITY r (rel, n)
            WHERE NOT $3 OR rel NOT IN (SELECT pg_temp.remade_identities($1, $2)) ORDER BY n))",
                    scope.linked, scope.replaced, lingers);
}

// The statement that makes new ids exceed the old, or "". It is for the keys whose greatest id
// takes a scan to find, or for the others. The former have sequences, which climb too slowly to
// matter between the scan and the swap.
std::string advance(Db& db, const ConvertRequest& request, const Scope& scope, bool scans) {
    if (request.keep_sequence || request.keys == 0) {
        return "";
    }
    return db.value(R"(
        SELECT idgen_private.convert_advance(array_agg(l)::text::idgen_private.linked_column[],
            $2, $3, false)
        FROM unnest($1::pg_temp.linked_column[]) l WHERE is_key AND pg_temp.needs_scan(rel, name) = $4
        HAVING count(*) > 0)",
                    scope.linked, request.shard, request.layout, scans);
}

Strings adoption_statements(Db& db, const ConvertRequest& request, const std::string& linked) {
    if (request.keys == 0) {
        return {};
    }
    return request.keep_sequence
               ? db.column("SELECT pg_temp.widen_sequences($1)", linked)
               : db.column("SELECT idgen_private.adoption_statements($1, $2, $3, $4)", linked,
                           request.shard, request.layout, request.keep_lastval);
}

void say_statements(const Strings& statements) {
    for (const std::string& statement : statements) {
        say("  %s%s", statement, statement.ends_with(';') ? "" : ";");
    }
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
             db.column("SELECT pg_temp.lock_identities($1, $2)", scope.linked, scope.replaced),
             db.column("SELECT pg_temp.swap_tables($1, $2)", scope.replaced, scope.early),
             keys.reinstate,
             places,
             db.column("SELECT pg_temp.swap_dependents($1, $2, $3)", scope.linked, scope.replaced,
                       scope.early),
         }) {
        append(widening, part);
    }

    // A chore that takes locks makes foreign keys anew, which must then get their places again.
    std::vector<Chore> chores = keys.chores;
    for (Chore& chore : chores) {
        chore.statement += chore.locks.empty() ? "" : join(places, ";");
    }
    return {widening, adoption_statements(db, request, scope.linked), chores};
}

void require_same_outline(Db& db, const Scope& scope, const std::string& outline) {
    const Obstacles differences{db.column(R"(
        SELECT coalesce('lost ' || was, 'gained ' || now)
        FROM unnest($1::text[]) was FULL JOIN pg_temp.outline($2) now ON was = now
        WHERE was IS NULL OR now IS NULL ORDER BY coalesce(was, now))",
                                          outline, scope.replaced)};
    differences.fail("the swap would have changed more than types",
                     "Look for an event trigger that alters new tables.");
}

}  // namespace

void describe_conversion(Db& db, const ConvertRequest& request) {
    if (request.stage == Stage::adoption) {
        say("would then run, in one transaction:");
        say_statements(adoption_statements(db, request, linked_columns(db, request)));
        return;
    }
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
    say_statements(plan.widening);
    say_statements(plan.adoption);
}

void swap_shadows(Db& db, const ConvertRequest& request, const LockLimits& limits,
                  const std::function<std::vector<Chore>()>& prepare) {
    const bool is_adoption = request.stage == Stage::adoption;
    say(is_adoption ? "switching the keys of " + join(request.tables, ", ") : "swapping");
    std::optional<double> held;
    Stopwatch committing;
    for (int attempts = 0; !held;) {
        Scope scope(db, request);
        const std::string locked = relations_to_lock(db, scope, attempts < lingering_attempts);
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
            Obstacles{obstacles_to(db, request, scope)}.fail("obstacles have arisen during the run",
                                                             "Remove them, and convert again.");
            outline = db.value("SELECT ARRAY(SELECT pg_temp.outline($1))", scope.replaced);
            plan = plan_swap(db, request, scope);
            if (scope.has_shadows()) {
                const Chores chores(db, work_schema);
                chores.create();
                chores.add(first);
                chores.add(plan.chores);
            }
            plan.adoption.push_back(advance(db, request, scope, true));
            record_progress(db, request);
            return relations_to_lock(db, scope, attempts < lingering_attempts) == locked;
        };
        const auto work = [&] {
            attempts++;
            // A view can be created, or a privilege granted, without a lock that conflicts with
            // ours.
            if (tables_version(db, watched) != version) {
                throw Busy("the tables' definitions have changed");
            }
            // The analysis has warned already. If this program stalls now, the server ends its
            // session.
            db.query(R"(SET LOCAL client_min_messages = error;
                        SET LOCAL idle_in_transaction_session_timeout = '5s')");
            plan.adoption.push_back(advance(db, request, scope, false));
            run_all(db, plan.widening);
            if (scope.has_shadows()) {
                require_same_outline(db, scope, outline);
                run_all(db, db.column("SELECT pg_temp.serializable_fence($1)", scope.replaced));
            }
            run_all(db, plan.adoption);
            committing = Stopwatch();
        };
        held = with_locks(db, {locked, Excludes::everyone, Reach::families}, limits, work, ready);
    }
    // The commit releases the locks, and then spends most of its time deleting the old files.
    say("%s, with the tables locked for %s before the commit", is_adoption ? "switched" : "swapped",
        seconds(*held - committing.elapsed()));
}

}  // namespace idgen::ctl
