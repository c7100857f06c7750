// upgrade: brings the extension on every node to idgenctl's own version.
//
// Each node is updated in one transaction, and applications work with any mix of versions. So a
// run can stop anywhere, and the next one does the rest.
#include "ctl/commands/command.h"
#include "ctl/db/sqlstate.h"
#include "ctl/locking/locks.h"
#include "ctl/router/renewal.h"

namespace idgen::ctl {
namespace {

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
// user's function with the name of a new one.
void rehearse(Db& db, const Settings& settings, Obstacles& obstacles) {
    if (!db.test(R"(SELECT path IS NOT NULL FROM pg_extension_update_paths('idgen')
                    WHERE source = $1 AND target = $2)",
                 db.extension_version(), own_version())) {
        obstacles.add("%s: its server lacks the files of idgen %s: install the package there",
                      db.label(), own_version());
        return;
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
        obstacles.add("%s%s", error.what(),
                      old_library ? " (if the server preloads idgen, restart it)" : "");
    }
}

// A subscriber stops at a change to a table that it does not have yet. So those that only subscribe
// come first, and those that only publish come last.
int64_t replication_rank(Db& db) {
    return db.number(R"(
        SELECT EXISTS (SELECT FROM pg_publication)::int - EXISTS (
            SELECT FROM pg_subscription JOIN pg_database d ON d.oid = subdbid
            WHERE datname = current_database())::int)");
}

// Every node, or the database that -d names if that is not a node.
std::vector<Db*> databases_in_order(Fleet& fleet) {
    if (fleet.nodes().empty()) {
        if (fleet.entry().extension_schema().empty()) {
            throw Refusal("the database lacks the extension idgen",
                          "Name a node, or another database that has it, with -d.");
        }
        return {&fleet.entry()};
    }
    fleet.require_all_nodes();
    std::multimap<int64_t, Db*> ranked;
    for (const Node& node : fleet.nodes()) {
        ranked.emplace(replication_rank(node.db()), &node.db());
    }
    std::vector<Db*> databases;
    for (const auto& [rank, db] : ranked) {
        databases.push_back(db);
    }
    return databases;
}

Exit run(const Settings& settings) {
    Fleet fleet(settings, Access::change);
    const std::vector<Db*> databases = databases_in_order(fleet);

    Obstacles obstacles;
    for (Db* db : databases) {
        if (needs_upgrade(*db)) {
            rehearse(*db, settings, obstacles);
        }
    }
    obstacles.refuse(compose("cannot upgrade to %s", own_version()));
    require_upgradable_routers(fleet);

    for (Db* db : databases) {
        if (!needs_upgrade(*db)) {
            say("%s has %s already", db->label(), db->extension_version());
            continue;
        }
        if (!settings.dry_run) {
            update(*db, settings, Ending::commit);
            has_made_changes = true;
        }
        say("%s %s from %s to %s", settings.dry_run ? "would upgrade" : "upgraded", db->label(),
            db->extension_version(), own_version());
    }
    upgrade_routers(fleet);
    return Exit::ok;
}

}  // namespace

Command upgrade_command(Settings& settings) {
    return {
        .name = "upgrade",
        .summary = "Update the extension on every node to this version",
        .examples = "  idgenctl upgrade --dry-run\n  idgenctl upgrade",
        .options = {dry_run_option(settings)},
        .run = run,
        .takes_any_version = true,
    };
}

}  // namespace idgen::ctl
