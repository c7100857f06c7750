// router: partitioned tables over the shards' tables. By id there are two: TABLE finds a row by its
// id, and TABLE_in sends a new row to the shard of its key. By key, TABLE does both. Running the
// command again brings them up to date.
#include "ctl/commands/command.h"
#include "ctl/db/identifier.h"
#include "ctl/router/design.h"
#include "ctl/router/foreign_tables.h"
#include "ctl/router/guards.h"
#include "ctl/router/parents.h"
#include "ctl/router/reach.h"
#include "ctl/router/renewal.h"
#include "ctl/router/servers.h"

namespace idgen::ctl {
namespace {

RouterRequest options;

bool exists(Db& db, const Parent& parent) {
    return db.test("SELECT to_regclass($1) IS NOT NULL", parent.relation());
}

// A new table is named NAME_unfinished until it has all its partitions, since a query would
// silently miss the other shards.
Parent as_named_now(Db& db, Parent parent) {
    if (!exists(db, parent)) {
        parent.name = fit_identifier(parent.name, "_unfinished");
    }
    return parent;
}

// Refuses what would otherwise stop the command half-way.
void require_buildable(const Fleet& fleet, const Parent& wanted) {
    Db& db = fleet.entry_node().db();
    if (wanted.name.size() > max_identifier) {
        throw Refusal(compose("the name \"%s\" would be too long", wanted.name));
    }
    for (const Column& column : parent_columns(fleet, fleet.entry_node(), wanted)) {
        const bool has_default = !column.is_left_to_shard && !column.default_value.empty();
        const Sql trial("EXPLAIN SELECT (%s)::%s%s", has_default ? column.default_value : "NULL",
                        column.type, column.collate_clause);
        if (const auto error = column.substitutes == "[]" ? db.objection(trial) : std::nullopt) {
            throw Refusal(
                compose("the router cannot have column %I: %s", column.name, error->what()),
                R"(Create what is missing with "idgenctl migrate --per-node".)");
        }
    }
    const Parent parent = as_named_now(db, wanted);
    if (!exists(db, parent)) {
        return;
    }
    if (std::ranges::none_of(read_parents(db), [&](const Parent& found) {
            return found.relation() == parent.relation() && found.route == parent.route &&
                   found.shard_table == parent.shard_table && found.is_hashed == parent.is_hashed;
        })) {
        throw Refusal(
            compose("%s exists, and is not a router with this key", parent.relation()),
            "Drop it if it is a router that you want to replace. If it holds data, rename "
            "it, or put the router on another node.");
    }
    renew_parent(fleet, fleet.entry_node(), parent, true);
}

void build_parent(const Fleet& fleet, const ShardMap& map, const Parent& wanted) {
    const Node& node = fleet.entry_node();
    Db& db = node.db();
    const Parent parent = as_named_now(db, wanted);
    if (!exists(db, parent)) {
        const Columns columns = parent_columns(fleet, node, parent);
        db.query(Sql("%s", substitutes_statement(db, columns)));
        // Without a partition, a later run would not recognize the table as a router's.
        Transaction transaction(db);
        create_parent(db, parent, columns);
        create_partition(db, parent, wanted.name, 0, fleet.node(map.at(0)));
        transaction.commit();
    }
    renew_parent(fleet, node, parent, false);
    define_partitions(fleet, map, parent, wanted.name);
}

void build(const Fleet& fleet, const ShardMap& map, const std::vector<Parent>& parents,
           const Routes& routes) {
    Db& db = fleet.entry_node().db();
    db.query(Sql(R"(CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA %I;
                    CREATE SCHEMA IF NOT EXISTS %I)",
                 db.default_schema(), router_schema));
    has_made_changes = true;
    for (const Node& node : fleet.nodes()) {
        define_server(db, node);
    }
    // The guards come first, so that a run which stops part-way leaves no unguarded router.
    guard_tables(fleet, routes, false);
    for (const Parent& parent : parents) {
        build_parent(fleet, map, parent);
    }
    Transaction transaction(db);
    for (const Parent& parent : parents) {
        if (!exists(db, parent)) {
            db.query(Sql("ALTER TABLE %s RENAME TO %I", as_named_now(db, parent).relation(),
                         parent.name));
        }
    }
    transaction.commit();
    for (const Lockout& lockout : lockouts(fleet, fleet.entry_node())) {
        warn("the router " + lockout.message,
             "If it needs a password, run ALTER USER MAPPING FOR ... SERVER ... OPTIONS (ADD "
             "password '...') for each node. Otherwise mend the options of the server or mapping.");
    }
}

Exit run(const Settings& settings) {
    require_usage("router", options.by.empty() || options.by == "id" || options.by == "key",
                  R"(--by takes "id" or "key")");
    require_usage("router", !options.hash || !options.key_is_id,
                  "--hash and --key-is-id exclude each other");
    require_usage("router", options.by != "key" || options.id_column.empty(),
                  "--id is only for a router by id");

    const Fleet fleet(settings, Access::change);
    const ShardMap map = fleet.numbered_map("a router");
    follow_import(fleet.node(map.at(0)).db(), options);
    require_usage("router", !options.key_column.empty(), "--key is required");
    const std::vector<Parent> parents = design_router(fleet, map, options);
    Routes routes = {{options.table, read_routes(fleet)[options.table]}};
    for (const Parent& parent : parents) {
        require_buildable(fleet, parent);
        routes[options.table].insert(parent.route);
    }
    guard_tables(fleet, routes, true);
    require_telling_address(fleet.entry_node(), fleet.reachable());
    require_limited_waits(fleet.reachable());
    if (!fleet.entry_node().db().test(R"(
            SELECT current_setting('is_superuser')::boolean OR EXISTS (
                SELECT FROM pg_foreign_data_wrapper
                WHERE fdwname = 'postgres_fdw' AND has_foreign_data_wrapper_privilege(oid, 'USAGE')))")) {
        throw Refusal(
            "this user may not use postgres_fdw",
            "Have a superuser run CREATE EXTENSION postgres_fdw, and GRANT USAGE ON FOREIGN "
            "DATA WRAPPER postgres_fdw to this user.");
    }
    if (!settings.dry_run) {
        build(fleet, map, parents, routes);
    }

    Strings ways;
    for (const Parent& parent : parents) {
        ways.push_back(compose(R"("%s" by "%s")", parent.name, parent.route.column));
    }
    say("%s %s to %s", settings.dry_run ? "would route" : "routing", join(ways, " and "),
        counted(map.size(), "shard"));
    return Exit::ok;
}

}  // namespace

Command router_command(Settings& settings) {
    return {
        .name = "router",
        .summary = "Make tables in this node that reach TABLE in every shard",
        .examples =
            "  idgenctl router photos --key user_id\n"
            "  idgenctl router orders --key user_id --by key\n"
            "  idgenctl router likes --key photo_id --key-is-id",
        .options = {dry_run_option(settings),
                    required({"TABLE", &options.table, "A table that every shard has"}),
                    {"--key", &options.key_column, "The column that chooses a new row's shard",
                     "COLUMN"},
                    {"--by", &options.by,
                     "Find rows by their id (the default), or by the key alone", "id|key"},
                    {"--hash", &options.hash, "Place an integer key by its text, as import does"},
                    {"--key-is-id", &options.key_is_id,
                     "The key is an id, and the row goes to that id's shard"},
                    {"--id", &options.id_column,
                     "The id column (default: the one filled by next_shard_id)", "COLUMN"}},
        .run = run,
    };
}

}  // namespace idgen::ctl
