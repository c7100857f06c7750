#include "ctl/router/renewal.h"

#include "ctl/db/sqlstate.h"
#include "ctl/locking/locks.h"
#include "ctl/router/guards.h"
#include "ctl/router/hazards.h"
#include "ctl/router/parents.h"
#include "ctl/router/servers.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

// What cannot be altered in the parent $1.$2, as idgen_private.require_routable() takes it. $3 is
// the shards' table, $4 the key, $5 whether that may be any integer, and $6 describes the router.
constexpr const char* limits_query = R"(
    SELECT jsonb_agg(jsonb_build_object('tbl', $3::text, 'col', col, 'may_widen', may_widen,
                                        'reason', reason, 'cure', cure))
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, LATERAL (
        SELECT $4::name, $5::boolean, format('Column %I is the partition key of %s.', $4, $6::text),
            'Drop that table, and run "idgenctl router" again after the migration.'
        UNION ALL
        SELECT attname, false,
            format('In %s, %s depends on it.', $6, pg_describe_object(classid, objid, 0)),
            'Drop that, and create it again after the migration.'
        FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
        WHERE (refclassid, refobjid, deptype) = (c.tableoid, c.oid, 'n')
            AND classid <> ALL ('{pg_attrdef, pg_constraint}'::regclass[])
        UNION ALL
        SELECT NULL, NULL, format('This user does not own %s.', $6),
            format('Run this command as a member of %s.', relowner::regrole)
        WHERE NOT pg_has_role(relowner, 'USAGE')) l (col, may_widen, reason, cure)
    WHERE (nspname, relname) = ($1, $2))";

std::string describe(const Node& node, const Parent& parent) {
    return compose(R"(the router %s.%s on node "%s")", parent.schema, parent.name, node.name);
}

void mend(const Fleet& fleet, Db& db, const Parent& parent, const std::vector<Difference>& found) {
    with_locks(db, LockSet(Strings{parent.relation()}, Excludes::everyone),
               {.total = fleet.settings().lock_timeout}, [&] {
                   for (const Difference& difference : found) {
                       db.query(Sql("%s; SELECT", difference.mend));
                   }
               });
}

}  // namespace

bool renew_parent(const Fleet& fleet, const Node& node, const Parent& parent, bool dry_run) {
    Db& db = node.db();
    const Columns columns = parent_columns(fleet, node, parent);
    Db& owner = holder_of(fleet, 0)->db();
    const std::string role = owner_of(db, parent);
    const std::vector<Difference> found = differences(db, parent, columns, owner);
    for (const Difference& difference : found) {
        const std::string message = describe(node, parent) + " " + difference.description;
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
        for (const Column& column : columns) {
            define_substitutes(db, column.type.substitutes);
        }
        // That may have replaced an enum, whose columns now differ too.
        mend(fleet, db, parent, differences(db, parent, columns, owner));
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
                                parent.route.column, parent.is_hashed && parent.route.rule != "id",
                                describe(node, parent))));
            collations = collations.empty() ? collation_conflict(fleet, node) : collations;
        }
    }
    if (tables.empty()) {
        return {};
    }
    return {
        compose(
            R"(SELECT idgen_private.routed_columns(:'schema', ARRAY[%s]) AS idgen_before \gset)",
            join(tables, ", ")),
        compose("SELECT idgen_private.require_routable(:'schema', :'idgen_before', %s, %L);",
                join(limits, " || "), collations)};
}

void renew_routers(const Fleet& fleet) {
    guard_tables(fleet, read_routes(fleet), false);
    Strings failures;
    Exit code = Exit::failed;
    for (const Node& node : fleet.nodes()) {
        for (const Parent& parent : read_parents(node.db())) {
            try {
                if (renew_parent(fleet, node, parent, false)) {
                    say("renewed " + describe(node, parent));
                }
            } catch (const Error& error) {
                if (!node.is_up()) {
                    throw;
                }
                failures.push_back(
                    trim(compose("%s: %s\n%s", describe(node, parent), error.what(), error.hint)));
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
        try {
            for (const Node& node : fleet.nodes()) {
                if (!dry_run && is_router(db) &&
                    db.test("SELECT true FROM pg_foreign_server WHERE srvname = $1",
                            server_name(node))) {
                    secure_server(db, node);
                }
            }
            for (const Parent& parent : dry_run ? std::vector<Parent>{} : read_parents(db)) {
                const Columns columns = parent_columns(fleet, router, parent);
                std::vector<Difference> found =
                    differences(db, parent, columns, holder_of(fleet, 0)->db());
                std::erase_if(found, [](const Difference& one) { return one.changes_shape; });
                if (!found.empty()) {
                    mend(fleet, db, parent, found);
                    say("upgraded " + describe(router, parent));
                }
            }
        } catch (const Error& error) {
            // The routers go on working as they did, and must not stop the upgrade.
            if (error.code != Exit::refused && error.sqlstate != sqlstate::insufficient_privilege) {
                throw;
            }
            warn(compose(R"(the routers on node "%s" are not all upgraded: %s)", router.name,
                         error.what()),
                 "Mend that, or run this command again as their owner. \"idgenctl check\" fails "
                 "until then.");
        }
    }
}

}  // namespace idgen::ctl
