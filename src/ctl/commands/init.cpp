// init makes the map of shards, and runs a script in each. migrate runs a further script in each
// shard, or on each node, and renews the routers.
#include <set>

#include "ctl/commands/command.h"
#include "ctl/membership/first_map.h"
#include "ctl/router/renewal.h"
#include "ctl/script/rollout.h"
#include "ctl/util/error.h"
#include "ctl/util/programs.h"

namespace idgen::ctl {
namespace {

struct InitArguments : ScriptOptions {
    int shards = 0;
};

Exit init(const Settings& settings, const InitArguments& options) {
    const Script script(options.file);
    find_program("psql", settings.bindir);  // fails before anything has changed
    const Fleet fleet(settings, options.dry_run ? Access::read : Access::change);
    fleet.require_all_nodes();
    for (const Node& node : fleet.nodes()) {
        const std::string first = node.db().value(
            "SELECT name FROM @idgen@.idgen_migrations WHERE shard >= 0 "
            "ORDER BY name = $1 DESC, applied_at LIMIT 1",
            script.name());
        if (!first.empty() && first != script.name()) {
            throw Error(Exit::refused, compose("the shards were made with \"%s\"", first),
                        "Change them with \"idgenctl migrate\".");
        }
    }
    const ShardMap map = first_map(fleet, options.shards);
    const Rollout rollout(fleet, map, script, options);
    // The number of shards cannot be changed later. So first see that the file works, and that its
    // layouts have room for the last shard.
    if (options.dry_run || !has_made_shards(fleet)) {
        rollout.rehearse({options.shards - 1});
    }
    rollout.require_independence();
    if (!options.dry_run) {
        store_first_map(fleet, map);
        fleet.settled_map();  // refuses maps that differ
    }
    rollout.apply();
    return Exit::ok;
}

void require_schemas(const Fleet& fleet, const ShardMap& map) {
    const char* init_hint = "Run \"idgenctl init\" first.";
    if (map.empty()) {
        throw Error(Exit::refused, "the map has no shards", init_hint);
    }
    for (const Node& node : fleet.nodes()) {
        const std::set<int> schemas = node.shard_schemas();
        for (const auto& [shard, owner] : map) {
            if (owner == node.name && !schemas.contains(shard)) {
                throw Error(Exit::refused,
                            compose("shard %s has no schema on node \"%s\"", shard, owner),
                            init_hint);
            }
        }
    }
}

Exit migrate(const Settings& settings, const ScriptOptions& options) {
    const Script script(options.file);
    const Fleet fleet(settings, options.dry_run ? Access::read : Access::change);
    const ShardMap map = fleet.settled_map();
    if (!options.per_node) {
        require_schemas(fleet, map);
    }
    const Rollout rollout(fleet, map, script, options);
    if (!rehearse_with_routers(fleet, rollout) && options.dry_run) {
        rollout.rehearse();
    }
    rollout.require_independence();
    rollout.apply();
    if (!options.dry_run) {
        renew_routers(fleet);
    }
    return Exit::ok;
}

}  // namespace

Command init_command() {
    static InitArguments options;
    return {
        .name = "init",
        .summary = "Create the shards, and run a psql script in each",
        .examples =
            "  idgenctl init --shards 2000 --file schema.sql\n"
            "where schema.sql holds\n"
            "  CREATE TABLE photos (\n"
            "      id bigint PRIMARY KEY DEFAULT next_shard_id(:shard),\n"
            "      user_id bigint NOT NULL);",
        .options =
            {
                {.names = "--shards",
                 .value = &options.shards,
                 .help = "How many; this cannot change later",
                 .value_name = "N",
                 .required = true,
                 .range = Range{1, 65536}},
                file_option(options.file),
                edited_option(options.edited),
                dry_run_option(options.dry_run),
            },
        .run = [](const Settings& settings) { return init(settings, options); },
    };
}

Command migrate_command() {
    static ScriptOptions options;
    return {
        .name = "migrate",
        .summary = "Run a psql script once in each shard",
        .examples = "  idgenctl migrate --file 002_add_caption.sql",
        .options =
            {
                file_option(options.file),
                {"--per-node", &options.per_node,
                 "Run it once on each node, for what the shards share"},
                edited_option(options.edited),
                dry_run_option(options.dry_run),
            },
        .run = [](const Settings& settings) { return migrate(settings, options); },
    };
}

}  // namespace idgen::ctl
