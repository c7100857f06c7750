// init makes the map of shards, and runs a script in each. migrate runs a further script in each
// shard, or on each node, and renews the routers.
#include "ctl/commands/command.h"
#include "ctl/membership/first_map.h"
#include "ctl/router/renewal.h"
#include "ctl/util/process.h"

namespace idgen::ctl {
namespace {

ScriptOptions options;
int shards = 0;

const Option file_option =
    required({"-f,--file", &options.file, "The script; :shard is the shard's number", "FILE"});
const Option edited_option{"--edited", &options.edited,
                           "Go on although the file has changed since some shards had it"};

Exit init(const Settings& settings) {
    const Script script(options.file);
    find_program("psql", settings.bindir);  // fails before anything has changed
    const Fleet fleet(settings, Access::change);
    fleet.require_all_nodes();
    for (const Node& node : fleet.nodes()) {
        const std::string first = node.db().value(
            "SELECT name FROM @idgen@.idgen_migrations WHERE shard >= 0 "
            "ORDER BY name = $1 DESC, applied_at LIMIT 1",
            script.name());
        if (!first.empty() && first != script.name()) {
            throw Refusal(compose("the shards were made with \"%s\"", first),
                          "Change them with \"idgenctl migrate\".");
        }
    }
    const ShardMap map = first_map(fleet, shards);
    const Rollout rollout(fleet, map, script, options);
    const bool is_first_run = !has_made_shards(fleet);
    // The number of shards cannot be changed later. So first see that the file works, and that its
    // layouts have room for the last shard.
    if (is_first_run) {
        rollout.rehearse({shards - 1});
    }
    rollout.require_independence();
    if (!settings.dry_run) {
        store_first_map(fleet, map);
    }
    if (!is_first_run || !settings.dry_run) {
        fleet.settled_map();  // refuses an unfinished move, and maps that differ
    }
    rollout.apply();
    return Exit::ok;
}

void require_schemas(const Fleet& fleet, const ShardMap& map) {
    const char* init_hint = "Run \"idgenctl init\" first.";
    if (map.empty()) {
        throw Refusal("the map has no shards", init_hint);
    }
    for (const Node& node : fleet.nodes()) {
        const std::set<int> schemas = node.shard_schemas();
        for (const int shard : node.shards()) {
            if (!schemas.contains(shard)) {
                throw Refusal(compose("shard %s has no schema on node \"%s\"", shard, node.name),
                              init_hint);
            }
        }
    }
}

Exit migrate(const Settings& settings) {
    const Script script(options.file);
    const Fleet fleet(settings, Access::change);
    const ShardMap map = fleet.settled_map();
    if (!options.per_node) {
        require_schemas(fleet, map);
    }
    const Rollout rollout(fleet, map, script, options);
    // A real run that fails uses up a serial's numbers. Shared rows would then get other ids on
    // that node than on the others.
    if (!rehearse_with_routers(fleet, rollout) && options.per_node && !settings.dry_run) {
        rollout.rehearse({});
    }
    rollout.require_independence();
    rollout.apply();
    if (!settings.dry_run) {
        renew_routers(fleet);
    }
    return Exit::ok;
}

}  // namespace

Command init_command(Settings& settings) {
    return {
        .name = "init",
        .summary = "Create the shards, and run a psql script in each",
        .examples =
            "  idgenctl init --shards 2000 --file schema.sql\n"
            "where schema.sql holds\n"
            "  CREATE TABLE photos (\n"
            "      id bigint PRIMARY KEY DEFAULT next_shard_id(:shard),\n"
            "      user_id bigint NOT NULL);",
        .options = {required({"--shards", &shards, "How many; this cannot change later", "N",
                              Range{1, 65536}}),
                    file_option, edited_option, dry_run_option(settings)},
        .run = init,
    };
}

Command migrate_command(Settings& settings) {
    return {
        .name = "migrate",
        .summary = "Run a psql script once in each shard",
        .examples = "  idgenctl migrate --file 002_add_caption.sql",
        .options = {file_option,
                    {"--per-node", &options.per_node,
                     "Run it once on each node, for what the shards share"},
                    edited_option,
                    dry_run_option(settings)},
        .run = migrate,
    };
}

}  // namespace idgen::ctl
