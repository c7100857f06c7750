// router: partitioned tables over the shards' tables. By id there are two: TABLE finds a row by its
// id, and TABLE_in sends a new row to the shard of its key. By key, TABLE does both. Running the
// command again brings them up to date.
#include "ctl/catalog/node_differences.h"
#include "ctl/commands/command.h"
#include "ctl/db/db.h"
#include "ctl/fleet/fleet.h"
#include "ctl/fleet/node.h"
#include "ctl/router/design.h"
#include "ctl/router/foreign_tables.h"
#include "ctl/router/guards.h"
#include "ctl/router/parents.h"
#include "ctl/router/partitions.h"
#include "ctl/router/servers.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/settings.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

struct RouterArguments : RouterRequest {
    bool dry_run = false;
};

void require_usage(bool holds, const char* rule) {
    if (!holds) {
        throw Error(Exit::usage, rule, "Try \"idgenctl router --help\".");
    }
}

void warn_of_collations(const Fleet& fleet) {
    for (const Node& node : fleet.nodes()) {
        const std::string difference = collation_difference(fleet.entry_node(), node);
        if (!difference.empty()) {
            warn(difference +
                 "\nA range or order of text then depends on which of the two "
                 "evaluates it. Give the table's text columns a COLLATE clause.");
        }
    }
}

void build(const Fleet& fleet, const ShardMap& map, const std::string& table,
           const RouterDesign& design) {
    Db& db = fleet.entry_node().db();
    db.query(Sql(R"(CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA %I;
                    CREATE SCHEMA IF NOT EXISTS %I)",
                 db.default_schema(), router_schema));
    for (const Node& node : fleet.nodes()) {
        define_server(db, node);
    }
    // The guards come first, so that a run which stops part-way leaves no unguarded router.
    if (can_guard(fleet)) {
        std::set<Route> routes = read_routes(fleet)[table];
        routes.insert({design.parents.front().route, design.parents.back().route});
        guard_tables(fleet, {{table, routes}}, false);
    }
    for (const Parent& parent : design.parents) {
        define_partitions(fleet, map, parent, define_parent(db, parent, design.columns));
    }
    publish_parents(db, design.parents);
    try_foreign_tables(db);
}

Exit run(const Settings& settings, RouterArguments options) {
    require_usage(options.by.empty() || options.by == "id" || options.by == "key",
                  R"(--by takes "id" or "key")");
    require_usage(!options.hash || !options.key_is_id, "--hash and --key-is-id exclude each other");
    require_usage(options.by != "key" || options.id_column.empty(),
                  "--id is only for a router by id");

    const Fleet fleet(settings, options.dry_run ? Access::read : Access::change);
    const ShardMap map = fleet.numbered_map("a router");
    follow_import(fleet.node(map.at(0)).db(), options);
    require_usage(!options.key_column.empty(), "--key is required");
    const RouterDesign design = design_router(fleet, map, options);
    warn_of_collations(fleet);
    if (!options.dry_run) {
        build(fleet, map, options.table, design);
    }

    Strings ways;
    for (const Parent& parent : design.parents) {
        ways.push_back(compose(R"("%s" by "%s")", parent.name, parent.route.column));
    }
    say(compose("%s %s to %s", options.dry_run ? "would route" : "routing", join(ways, " and "),
                counted(map.size(), "shard")));
    return Exit::ok;
}

}  // namespace

Command router_command() {
    static RouterArguments options;
    return {
        .name = "router",
        .summary = "Make tables in this node that reach TABLE in every shard",
        .examples =
            "  idgenctl router photos --key user_id\n"
            "  idgenctl router orders --key user_id --by key\n"
            "  idgenctl router likes --key photo_id --key-is-id",
        .options =
            {
                dry_run_option(options.dry_run),
                {.names = "TABLE",
                 .value = &options.table,
                 .help = "A table that every shard has",
                 .required = true},
                {"--key", &options.key_column, "The column that chooses a new row's shard",
                 "COLUMN"},
                {"--by", &options.by, "Find rows by their id (the default), or by the key alone",
                 "id|key"},
                {"--hash", &options.hash, "Place an integer key by its text, as import does"},
                {"--key-is-id", &options.key_is_id,
                 "The key is an id, and the row goes to that id's shard"},
                {"--id", &options.id_column,
                 "The id column (default: the one filled by next_shard_id)", "COLUMN"},
            },
        .run = [](const Settings& settings) { return run(settings, options); },
    };
}

}  // namespace idgen::ctl
