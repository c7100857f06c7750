#include "ctl/router/renewal.h"

#include "ctl/locking/locks.h"
#include "ctl/router/guards.h"
#include "ctl/router/parents.h"
#include "ctl/router/reach.h"
#include "ctl/router/servers.h"

namespace idgen::ctl {
namespace {

enum class Renewal {
    rehearsal,
    rehearsal_before_node_file,  // which will create on the router's node what it did on the others
    whole,
    without_columns,
};

void require_owner(const Node& node, const Parent& parent) {
    const std::string role = owner_of(node.db(), parent);
    if (!node.db().test("SELECT pg_has_role($1::regrole, 'USAGE')", role)) {
        throw Refusal("this user does not own " + parent.description(node),
                      compose("Run this command as a member of %s.", role));
    }
}

void while_locked(const Fleet& fleet, Db& db, const std::string& table,
                  const std::function<void()>& work) {
    with_locks(db, LockSet(Strings{table}, Excludes::everyone),
               {.total = fleet.settings().lock_timeout}, work);
}

bool renew(const Fleet& fleet, const Node& node, const Parent& parent, Renewal how,
           const Strings& rehearsed = {}) {
    Db& db = node.db();
    const Columns columns = parent_columns(fleet, node, parent, rehearsed);
    const auto to_mend = [&] {
        std::vector<Difference> found = differences(db, parent, columns);
        std::erase_if(found, [&](const Difference& difference) {
            return how == Renewal::without_columns && difference.changes_columns;
        });
        for (const Difference& difference : found) {
            if (!difference.obstacle.empty()) {
                throw Refusal("it " + difference.description, difference.obstacle);
            }
        }
        return found;
    };
    if (to_mend().empty()) {
        return false;
    }
    require_owner(node, parent);
    // A new enum may take an old one's name here, so the differences are found again afterwards.
    const std::string define = substitutes_statement(db, columns);
    if (how == Renewal::rehearsal || how == Renewal::rehearsal_before_node_file) {
        // An enum's new label cannot be used before it is committed, as it will be in a real run.
        // Nor can this session see the objects and labels that a file for the nodes will make.
        const auto attempt = [&](const std::string& statement) {
            db.query(Sql(
                "DO %L",
                compose("BEGIN EXECUTE %L; EXCEPTION WHEN unsafe_new_enum_value_usage %s THEN END",
                        statement,
                        how == Renewal::rehearsal
                            ? ""
                            : "OR undefined_object OR undefined_function OR invalid_schema_name "
                              "OR invalid_text_representation")));
        };
        while_locked(fleet, db, parent.relation(), [&] {
            db.query("SAVEPOINT rehearsal");
            attempt(define);
            for (const Difference& difference : to_mend()) {
                attempt(difference.mend);
            }
            db.query("ROLLBACK TO rehearsal");
        });
        return true;
    }
    has_made_changes = true;
    for (const std::string& partition : open_partitions(db, parent)) {
        while_locked(fleet, db, partition,
                     [&] { db.query(Sql("CALL idgen_private.add_admission(%L)", partition)); });
    }
    db.query(Sql("%s", how == Renewal::whole ? define : "SELECT"));
    const std::vector<Difference> found = to_mend();
    while_locked(fleet, db, parent.relation(), [&] {
        for (const Difference& difference : found) {
            db.query(Sql("%s; SELECT", difference.mend));
        }
    });
    return true;
}

// The same, with errors that name the router. In a rehearsal they are refusals.
bool renew_or_explain(const Fleet& fleet, const Node& node, const Parent& parent, Renewal how,
                      const Strings& rehearsed = {}) {
    try {
        return renew(fleet, node, parent, how, rehearsed);
    } catch (const Error& error) {
        check_interrupt();
        const bool is_rehearsal = how != Renewal::whole && how != Renewal::without_columns;
        throw Error(
            is_rehearsal && error.code != Exit::busy ? Exit::refused : error.code,
            compose("%s cannot follow the shards: %s", parent.description(node), error.what()),
            !error.sqlstate.empty()
                ? R"(Mend that, and run the command again. Create any missing )"
                  R"(type or function first, with "idgenctl migrate --per-node".)"
                : error.hint);
    }
}

// A router that fails must not leave the others out of date.
void renew_all(const Fleet& fleet, Renewal how, const char* verb) {
    std::optional<Error> failure;
    for (const auto& [node, parent] : all_parents(fleet)) {
        try {
            if (!can_ask_own_node(node->db())) {
                Transaction transaction(node->db());
                for (const Node& other : fleet.nodes()) {
                    secure_server(node->db(), other);
                }
                transaction.commit();
            }
            if (renew_or_explain(fleet, *node, parent, how)) {
                say(verb + parent.description(*node));
            }
        } catch (const Error& error) {
            check_interrupt();
            if (failure) {
                print_error(*failure);
            }
            failure = error;
        }
    }
    if (failure) {
        throw Error(*failure);
    }
}

}  // namespace

bool renew_parent(const Fleet& fleet, const Node& node, const Parent& parent, bool dry_run) {
    return renew_or_explain(fleet, node, parent, dry_run ? Renewal::rehearsal : Renewal::whole);
}

bool rehearse_with_routers(const Fleet& fleet, const Rollout& rollout) {
    const auto parents = all_parents(fleet);
    if (parents.empty()) {
        return false;
    }
    std::set<int> described = {0};
    std::map<std::string, std::string> conflicts;  // of collations, by table
    for (const auto& [node, parent] : parents) {
        described.insert(parent.route.shards - 1);
        std::string& conflict = conflicts[parent.shard_table];
        conflict = std::max(conflict, collation_conflict(fleet, *node));
    }
    const Routes routed = read_routes(fleet);
    require_upgradable_routers(fleet);

    Strings tables;
    Strings collations;
    Strings unguardable;
    for (const auto& [table, routes] : routed) {
        tables.push_back(compose("%L", table));
        collations.push_back(compose("%L", conflicts[table]));
        unguardable.push_back(unguardable_table(table, routes));
    }
    Strings schemas;
    for (const int shard : described) {
        schemas.push_back(compose("%L", shard_schema(shard)));
    }
    const Strings answers =
        rollout.rehearse(described, compose(R"(
        CALL idgen_private.require_routable(:'schema', ARRAY[%1$s], ARRAY[%2$s]);
        SELECT coalesce(jsonb_object_agg(s || '.' || t, idgen_private.routed_columns(s, t)), '{}')
            || idgen_private.enum_orders()
            || jsonb_build_object('unguardable', coalesce(%4$s)) AS idgen_answer
        FROM unnest(ARRAY[%3$s]) s, unnest(ARRAY[%1$s]) t
        WHERE :'schema' IN (s, '') AND to_regnamespace(s) IS NOT NULL \gset)",
                                            join(tables, ", "), join(collations, ", "),
                                            join(schemas, ", "), join(unguardable, ", ")));

    const std::string table =
        fleet.entry().value("SELECT min(a ->> 'unguardable') FROM unnest($1::jsonb[]) a", answers);
    if (!table.empty()) {
        throw Refusal(compose("after this file, this user may not guard %s", table),
                      "Keep the privilege TRIGGER on that table and its children.");
    }
    for (const auto& [node, parent] : parents) {
        renew_or_explain(
            fleet, *node, parent,
            rollout.is_per_node() ? Renewal::rehearsal_before_node_file : Renewal::rehearsal,
            answers);
        // One that is there already may take several files to cure.
        const std::string& name = parent.shard_table;
        const auto before = disagreements(fleet, *node, name, routed.at(name), {});
        for (const Hazard& hazard : disagreements(fleet, *node, name, routed.at(name), answers)) {
            if (std::ranges::count(before, hazard.problem, &Hazard::problem) == 0) {
                throw Refusal(compose("after this file, %s could give another answer: %s",
                                      parent.description(*node), hazard.problem),
                              hazard.cure);
            }
        }
    }
    return true;
}

void renew_routers(const Fleet& fleet) {
    renew_all(fleet, Renewal::whole, "renewed ");
    guard_tables(fleet, read_routes(fleet), false);
}

// A router of an earlier release will begin to connect to its own node, which must not lock out
// anyone who uses it now.
void require_upgradable_routers(const Fleet& fleet) {
    guard_tables(fleet, read_routes(fleet), true);
    std::set<const Node*> tried;
    for (const auto& [router, parent] : all_parents(fleet)) {
        if (can_ask_own_node(router->db())) {
            continue;
        }
        require_owner(*router, parent);
        if (!tried.insert(router).second) {
            continue;
        }
        require_limited_waits(fleet.reachable());
        for (const Lockout& lockout : lockouts(fleet, *router)) {
            if (lockout.misses_own_node) {
                throw Refusal(
                    compose(R"(the router on node "%s" %s)", router->name, lockout.message),
                    "It will have to. Give that role a user mapping that works.");
            }
        }
    }
}

void upgrade_routers(const Fleet& fleet) {
    const bool dry_run = fleet.settings().dry_run;
    const size_t tables = guard_tables(fleet, read_routes(fleet), dry_run);
    if (tables > 0) {
        say("%s %s behind routers", dry_run ? "would guard" : "guarded", counted(tables, "table"));
    }
    if (!dry_run) {
        renew_all(fleet, Renewal::without_columns, "upgraded ");
    }
}

}  // namespace idgen::ctl
