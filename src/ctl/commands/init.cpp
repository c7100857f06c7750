// init: makes the map of shards, and runs a script in each.
#include <set>

#include "ctl/commands/command.h"
#include "ctl/fleet/fleet.h"
#include "ctl/fleet/node.h"
#include "ctl/membership/first_map.h"
#include "ctl/membership/kept_shards.h"
#include "ctl/script/apply.h"
#include "ctl/script/migration.h"
#include "ctl/script/script.h"
#include "ctl/util/error.h"
#include "ctl/util/programs.h"
#include "ctl/util/settings.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

struct InitArguments : ScriptOptions {
    int shards = 0;
};

Exit run(const Settings& settings, const InitArguments& options) {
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
    // The number of shards cannot be changed later. So first see that the file works in each node's
    // first shard, and that its layouts have room for the last.
    if (!has_made_shards(fleet)) {
        std::set<std::string> rehearsed;
        for (const auto& [shard, owner] : map) {
            const bool is_first = rehearsed.insert(owner).second;
            if (is_first || shard == map.rbegin()->first) {
                Migration(fleet.node(owner), script, "", settings)
                    .rehearse(shard,
                              is_first ? Migration::Errors::all : Migration::Errors::lasting);
            }
        }
    }
    if (!options.dry_run) {
        store_first_map(fleet, map);
    }
    apply_script(fleet, options.dry_run ? map : fleet.settled_map(), script, options);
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
        .run = [](const Settings& settings) { return run(settings, options); },
    };
}

}  // namespace idgen::ctl
