// upgrade: brings the extension on every node to idgenctl's own version.
//
// Each node is updated in one transaction, and applications work with any mix of versions. So a
// run can stop anywhere, and the next one does the rest.
#include <algorithm>

#include "ctl/commands/command.h"
#include "ctl/db/sqlstate.h"
#include "ctl/db/transaction.h"
#include "ctl/fleet/fleet.h"
#include "ctl/fleet/version.h"
#include "ctl/locking/locks.h"
#include "ctl/router/renewal.h"
#include "ctl/util/console.h"

namespace idgen::ctl {
namespace {

struct UpgradeArguments {
    bool dry_run = false;
};

enum class Ending { commit, roll_back };

// The extension's tables that a publication of this database includes.
Strings published_tables(Db& db) {
    return db.column(R"(
        SELECT DISTINCT objid::regclass::text
        FROM pg_depend JOIN pg_extension e ON (refclassid, refobjid) = (e.tableoid, e.oid)
        WHERE extname = 'idgen' AND deptype = 'e' AND classid = 'pg_class'::regclass
            AND objid IN (SELECT relid FROM pg_publication, pg_get_publication_tables(pubname))
        ORDER BY 1)");
}

// Returns the tables that the update adds to a publication.
Strings update(Db& db, const Settings& settings, Ending ending) {
    Strings added;
    with_locks(db, LockSet("{}", Excludes::everyone),
               {.pause = 0.2, .total = settings.lock_timeout}, [&] {
                   const Strings before = published_tables(db);
                   db.query(Sql("ALTER EXTENSION idgen UPDATE TO %L", own_version()));
                   added = published_tables(db);
                   std::erase_if(added, [&](const std::string& table) {
                       return std::ranges::find(before, table) != before.end();
                   });
                   if (ending != Ending::commit) {
                       db.query("ROLLBACK AND CHAIN");
                   }
               });
    return added;
}

// Runs the update and rolls it back, which is the only way to learn of every obstacle, such as a
// user's function with the name of a new one. Returns the obstacle, or "" if there is none.
std::string rehearse(Db& db, const Settings& settings) {
    if (!db.test(R"(SELECT path IS NOT NULL FROM pg_extension_update_paths('idgen')
                    WHERE source = $1 AND target = $2)",
                 db.extension_version(), own_version())) {
        return compose("%s: its server lacks the files of idgen %s: install the package there",
                       db.label(), own_version());
    }
    try {
        const Strings tables = update(db, settings, Ending::roll_back);
        if (!tables.empty()) {
            warn(
                compose("%s publishes the new %s\nA subscriber that is not a node must be updated "
                        "too, or its replication can stop until it is.",
                        db.label(), join(tables, ", ")));
        }
    } catch (const Error& error) {
        if (error.code == Exit::busy || !db.is_connected()) {
            throw;
        }
        const bool old_library = error.sqlstate == sqlstate::undefined_function;
        return compose("%s%s", error.what(),
                       old_library ? " (if the server preloads idgen, restart it)" : "");
    }
    return "";
}

// A subscriber stops at a change to a table that it does not have yet. So those that only subscribe
// come first, and those that only publish come last.
int replication_rank(Db& db) {
    return std::stoi(db.value(R"(
        SELECT EXISTS (SELECT FROM pg_publication)::int - EXISTS (
            SELECT FROM pg_subscription JOIN pg_database d ON d.oid = subdbid
            WHERE datname = current_database())::int)"));
}

// Every node, or the database that -d names if that is not a node.
std::vector<Db*> databases_in_order(Fleet& fleet) {
    if (fleet.nodes().empty()) {
        if (fleet.entry().extension_schema().empty()) {
            throw Error(Exit::refused, "the database lacks the extension idgen",
                        "Name a node, or another database that has it, with -d.");
        }
        return {&fleet.entry()};
    }
    fleet.require_all_nodes();
    std::multimap<int, Db*> ranked;
    for (const Node& node : fleet.nodes()) {
        ranked.emplace(replication_rank(node.db()), &node.db());
    }
    std::vector<Db*> databases;
    for (const auto& [rank, db] : ranked) {
        databases.push_back(db);
    }
    return databases;
}

Exit run(const Settings& settings, const UpgradeArguments& options) {
    Fleet fleet(settings, options.dry_run ? Access::read : Access::change);
    const std::vector<Db*> databases = databases_in_order(fleet);

    Strings obstacles;
    for (Db* db : databases) {
        const std::string obstacle = needs_upgrade(*db) ? rehearse(*db, settings) : "";
        if (!obstacle.empty()) {
            obstacles.push_back(obstacle);
        }
    }
    if (!obstacles.empty()) {
        throw Error(Exit::refused,
                    compose("cannot upgrade to %s:\n  %s", own_version(), join(obstacles, "\n  ")));
    }
    require_upgradable_routers(fleet);

    for (Db* db : databases) {
        if (!needs_upgrade(*db)) {
            say(compose("%s has %s already", db->label(), db->extension_version()));
            continue;
        }
        if (!options.dry_run) {
            update(*db, settings, Ending::commit);
            has_made_changes = true;
        }
        say(compose("%s %s from %s to %s", options.dry_run ? "would upgrade" : "upgraded",
                    db->label(), db->extension_version(), own_version()));
    }
    upgrade_routers(fleet, options.dry_run);
    return Exit::ok;
}

}  // namespace

Command upgrade_command() {
    static UpgradeArguments options;
    return {
        .name = "upgrade",
        .summary = "Update the extension on every node to this version",
        .examples = "  idgenctl upgrade --dry-run\n  idgenctl upgrade",
        .options = {dry_run_option(options.dry_run)},
        .run = [](const Settings& settings) { return run(settings, options); },
        .takes_any_version = true,
    };
}

}  // namespace idgen::ctl
