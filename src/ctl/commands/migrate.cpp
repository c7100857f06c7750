// migrate: runs a script once in each shard, or on each node, and renews the routers.
#include <set>

#include "ctl/commands/command.h"
#include "ctl/fleet/fleet.h"
#include "ctl/fleet/node.h"
#include "ctl/router/renewal.h"
#include "ctl/script/apply.h"
#include "ctl/script/script.h"
#include "ctl/util/error.h"
#include "ctl/util/settings.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

struct MigrateArguments : ScriptOptions {
    bool per_node = false;
};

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

Exit run(const Settings& settings, MigrateArguments options) {
    const Script script(options.file);
    const Fleet fleet(settings, options.dry_run ? Access::read : Access::change);
    const ShardMap map = fleet.settled_map();
    options.checks = migration_checks(fleet);
    if (options.per_node) {
        apply_to_nodes(fleet, script, options);
    } else {
        require_schemas(fleet, map);
        apply_script(fleet, map, script, options);
    }
    if (!options.dry_run) {
        renew_routers(fleet);
    }
    return Exit::ok;
}

}  // namespace

Command migrate_command() {
    static MigrateArguments options;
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
        .run = [](const Settings& settings) { return run(settings, options); },
    };
}

}  // namespace idgen::ctl
