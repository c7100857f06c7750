#include "ctl/router/renewal.h"

#include "ctl/db/sqlstate.h"
#include "ctl/db/transaction.h"
#include "ctl/locking/locks.h"
#include "ctl/router/guards.h"
#include "ctl/router/hazards.h"
#include "ctl/router/parents.h"
#include "ctl/router/reach.h"
#include "ctl/router/servers.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

// What cannot be altered in the parent $1.$2, as idgen_private.require_routable() takes it. $3 is
// the shards' table, and $4 the key, whose type must stay as $5 says. $6 describes the router, and
// $7 says whether it takes inserts. Some changes drop a column together with all after it, so the
// columns before a fixed one have limits too.
constexpr const char* limits_query = R"(
    WITH parent AS (
        SELECT c.oid, relowner FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE (nspname, relname) = ($1, $2)
    ), fixed (col, keeps, reason, cure) AS (
        SELECT $4::name, $5::text, format('Column %I is the partition key of %s.', $4, $6::text),
            'Drop that router, and run "idgenctl router" again after the migration.'
        UNION ALL
        SELECT attname, 'type',
            format('In %s, %s depends on %I.', $6, pg_describe_object(classid, objid, 0), attname),
            'Drop that, and create it again after the migration.'
        FROM parent JOIN pg_depend ON refobjid = oid
            JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
        WHERE refclassid = 'pg_class'::regclass AND deptype = 'n'
            AND classid <> ALL ('{pg_attrdef, pg_constraint}'::regclass[])
        UNION ALL
        SELECT attname, 'name', format('In %s, column %I has privileges of its own.', $6, attname),
            'Revoke them, and grant them again after the migration.'
        FROM parent JOIN pg_attribute ON attrelid = oid WHERE attacl IS NOT NULL AND NOT attisdropped)
    SELECT jsonb_agg(to_jsonb(l) || jsonb_build_object('tbl', $3::text)) FROM (
        TABLE fixed
        UNION ALL
        (SELECT DISTINCT ON (a.attname, kept) a.attname, kept, reason, cure
         FROM parent JOIN pg_attribute a ON a.attrelid = oid AND a.attnum > 0
             JOIN pg_attribute f ON f.attrelid = oid AND f.attnum >= a.attnum
             JOIN fixed ON col = f.attname JOIN unnest('{place, filling}'::text[]) kept
                 ON kept = 'place' OR $7)
        UNION ALL
        SELECT NULL, 'all', format('This user does not own %s.', $6),
            format('Run this command as a member of %s.', relowner::regrole)
        FROM parent WHERE NOT pg_has_role(relowner, 'USAGE')) l)";

void mend(const Fleet& fleet, Db& db, const Parent& parent, const std::vector<Difference>& found) {
    with_locks(db, LockSet(Strings{parent.relation()}, Excludes::everyone),
               {.total = fleet.settings().lock_timeout}, [&] {
                   for (const Difference& difference : found) {
                       db.query(Sql("%s; SELECT", difference.mend));
                   }
               });
}

// A router of an earlier release will begin to connect to its own node, which must not lock out
// anyone who uses it now.
void upgrade_servers(const Fleet& fleet, const Node& router) {
    if (can_ask_own_node(router.db())) {
        return;
    }
    for (const Lockout& lockout : lockouts(fleet, router)) {
        if (lockout.misses_own_node) {
            throw Error(Exit::refused, "it " + lockout.message);
        }
    }
    Transaction transaction(router.db());
    for (const Node& node : fleet.nodes()) {
        secure_server(router.db(), node);
    }
    transaction.commit();
}

// A router that cannot be upgraded goes on working as it did, and must not stop the others.
void if_possible(const std::string& what, const std::function<void()>& upgrade) {
    try {
        upgrade();
    } catch (const Error& error) {
        if (error.code != Exit::refused && error.sqlstate != sqlstate::insufficient_privilege) {
            throw;
        }
        warn(compose("could not upgrade %s: %s", what, error.what()),
             R"(Mend that, or run this command as its owner. "idgenctl check" fails until then.)");
    }
}

}  // namespace

bool renew_parent(const Fleet& fleet, const Node& node, const Parent& parent, bool dry_run) {
    Db& db = node.db();
    const std::string role = owner_of(db, parent);
    const std::vector<Difference> found = differences(fleet, node, parent);
    for (const Difference& difference : found) {
        const std::string message = parent.description(node) + " " + difference.description;
        if (difference.changes_shape && difference.column == parent.route.column) {
            throw Error(Exit::refused, message,
                        R"(A partition key cannot be altered. Drop that table, and run "idgenctl )"
                        R"(router" again.)");
        }
        if (!db.test("SELECT pg_has_role($1::regrole, 'USAGE')", role)) {
            throw Error(Exit::refused, message,
                        compose("Run this command as its owner, %s.", role));
        }
    }
    if (!found.empty() && !dry_run) {
        define_substitutes(db, parent_columns(fleet, node, parent));
        // That may have replaced an enum, whose columns now differ too.
        mend(fleet, db, parent, differences(fleet, node, parent));
    }
    return !found.empty();
}

Checks migration_checks(const Fleet& fleet) {
    Strings tables;
    Strings limits;
    std::string collations;
    for (const Node& node : fleet.nodes()) {
        for (const Parent& parent : read_parents(node.db())) {
            tables.push_back(compose("%L", parent.shard_table));
            limits.push_back(compose(
                "%L::pg_catalog.jsonb",
                node.db().value(limits_query, parent.schema, parent.name, parent.shard_table,
                                parent.route.column,
                                parent.is_hashed && parent.route.rule != "id" ? "kind" : "type",
                                parent.description(node), parent.for_inserts)));
            collations = collations.empty() ? collation_conflict(fleet, node) : collations;
        }
    }
    if (tables.empty()) {
        return {};
    }
    // The checks take milliseconds for each table, and a node's shards are alike. So each psql
    // makes them for its first shard only.
    constexpr const char* before = R"(\if :{?idgen_before} \else
        SELECT idgen_private.routed_columns(:'schema', ARRAY[%s]) AS idgen_before \gset
        \endif)";
    constexpr const char* after = R"(\if :{?idgen_after} \else
        SELECT idgen_private.require_routable(:'schema', :'idgen_before', %s, %L) AS idgen_after \gset
        \endif)";
    return {compose(before, join(tables, ", ")), compose(after, join(limits, " || "), collations)};
}

void renew_routers(const Fleet& fleet) {
    guard_tables(fleet, read_routes(fleet), false);
    Strings failures;
    Exit code = Exit::failed;
    for (const Node& node : fleet.nodes()) {
        for (const Parent& parent : read_parents(node.db())) {
            try {
                upgrade_servers(fleet, node);
                if (renew_parent(fleet, node, parent, false)) {
                    say("renewed " + parent.description(node));
                }
            } catch (const Error& error) {
                if (!node.is_up()) {
                    throw;
                }
                failures.push_back(trim(
                    compose("%s: %s\n%s", parent.description(node), error.what(), error.hint)));
                code = error.code == Exit::busy ? Exit::busy : code;
            }
        }
    }
    if (!failures.empty()) {
        throw Error(code, "the file is applied, but could not renew " + join(failures, "\nnor "),
                    "Mend the cause, and run the command again.");
    }
}

void upgrade_routers(const Fleet& fleet, bool dry_run) {
    const size_t tables = guard_tables(fleet, read_routes(fleet), dry_run);
    if (tables > 0) {
        say(compose("%s %s behind routers", dry_run ? "would guard" : "guarded",
                    counted(tables, "table")));
    }
    for (const Node& router : fleet.nodes()) {
        Db& db = router.db();
        for (const Parent& parent : dry_run ? std::vector<Parent>{} : read_parents(db)) {
            if_possible(parent.description(router), [&] {
                upgrade_servers(fleet, router);
                std::vector<Difference> found = differences(fleet, router, parent);
                std::erase_if(found, [](const Difference& one) { return one.changes_shape; });
                if (!found.empty()) {
                    mend(fleet, db, parent, found);
                    say("upgraded " + parent.description(router));
                }
            });
        }
    }
}

}  // namespace idgen::ctl
