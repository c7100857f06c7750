// init and migrate: which shards still need a file, and applying it to them.
#include <algorithm>

#include "cluster.h"
#include "commands.h"
#include "console.h"
#include "psql.h"
#include "routes.h"
#include "script.h"

namespace idgen::ctl {
namespace {

using Pending = std::map<std::string, std::vector<int>>;  // node -> shards

// The shards that have had the file. Refuses when only its name or only its text is known, since
// running it and skipping it could then both be wrong.
std::set<int> applied_shards(const Cluster& cluster, const Script& script,
                             const std::string& checksum, const Options& options) {
    std::set<int> shards;
    for (const Node& node : cluster.nodes()) {
        for (const Row& row : node.db().query(R"(
                 SELECT shard, name, checksum
                 FROM @idgen@.idgen_migrations JOIN @idgen@.idgen_shards USING (shard)
                 WHERE node = %L AND (name = %L OR checksum = %L) ORDER BY shard)",
                                              node.name, script.name(), checksum)) {
            if (row[1] != script.name()) {
                throw Error(Exit::refused,
                            format(R"("%s" was already applied to shard %s, as "%s")",
                                   script.name(), row[0], row[1]),
                            "Use that name to finish it. To run the same statements once more, "
                            "add a comment to the file.");
            }
            if (row[2] != checksum && !options.edited) {
                throw Error(Exit::refused,
                            format("\"%s\" has changed since it was applied to shard %s",
                                   script.name(), row[0]),
                            "Put a new change in a file with a new name. If you mended this one "
                            "after it failed, --edited applies it to the remaining shards.");
            }
            shards.insert(std::stoi(row[0]));
        }
    }
    return shards;
}

void apply_script(const Cluster& cluster, const ShardMap& map, const Script& script,
                  const Options& options) {
    const std::string checksum = cluster.entry_node().db().value(
        "SELECT encode(sha256(decode(%L, 'hex')), 'hex')", script.hex());
    const std::set<int> applied = applied_shards(cluster, script, checksum, options);
    Pending pending;
    for (const auto& [shard, node] : map) {
        if (!applied.contains(shard)) {
            pending[node].push_back(shard);
        }
    }

    size_t done = applied.size();
    for (const auto& [name, shards] : pending) {
        if (!options.dry_run) {
            Psql psql(cluster.node(name), script, checksum, options);
            for (const int shard : shards) {
                show_progress(script.name(), done++, map.size());
                psql.apply(shard);
            }
        }
        say(format(R"(%s "%s" to %s on node "%s")", options.dry_run ? "would apply" : "applied",
                   script.name(), counted(shards.size(), "shard"), name));
    }
    if (!applied.empty()) {
        say(format("%s had \"%s\" already", counted(applied.size(), "shard"), script.name()));
    }
}

// Makes the map on one node and copies it to the rest, or goes on with that after a failure.
ShardMap create_map(const Cluster& cluster, const Options& options) {
    const auto found = std::ranges::find_if(
        cluster.nodes(), [](const Node& node) { return !node.shard_map().empty(); });
    const Node& first = found != cluster.nodes().end() ? *found : cluster.entry_node();

    Transaction transaction(first.db());
    if (found == cluster.nodes().end()) {
        first.db().query("SELECT @idgen@.idgen_create_shards(%s)", options.shards);
    }
    ShardMap map = first.shard_map();
    if (map.size() != static_cast<size_t>(options.shards)) {
        throw Error(Exit::refused,
                    format("the map has %s, not %s", counted(map.size(), "shard"), options.shards),
                    "The number of shards cannot change, since keys are assigned by it.");
    }
    if (options.dry_run) {
        return map;
    }
    transaction.commit();

    for (const Node& node : cluster.nodes()) {
        if (node.shard_map().empty()) {
            copy_rows(first.db(), node.db(), "idgen_shards");
        }
    }
    return cluster.settled_map();
}

}  // namespace

Exit run_init(const Options& options) {
    const Script script(options.file);
    find_program("psql", options.bindir);  // fails before anything has changed
    const Cluster cluster(options, Access::change);
    cluster.require_all_nodes();
    for (const Node& node : cluster.nodes()) {
        const std::string first = node.db().value(
            "SELECT name FROM @idgen@.idgen_migrations ORDER BY name = %L DESC, applied_at LIMIT 1",
            script.name());
        if (!first.empty() && first != script.name()) {
            throw Error(Exit::refused, format("the shards were made with \"%s\"", first),
                        "Change them with \"idgenctl migrate\".");
        }
    }
    apply_script(cluster, create_map(cluster, options), script, options);
    return Exit::ok;
}

Exit run_migrate(const Options& options) {
    const Script script(options.file);
    const Cluster cluster(options, Access::change);
    const ShardMap map = cluster.settled_map();
    const char* init_hint = "Run \"idgenctl init\" first.";
    if (map.empty()) {
        throw Error(Exit::refused, "the map has no shards", init_hint);
    }
    for (const Node& node : cluster.nodes()) {
        const std::set<int> schemas = node.shard_schemas();
        for (const auto& [shard, owner] : map) {
            if (owner == node.name && !schemas.contains(shard)) {
                throw Error(Exit::refused,
                            format("shard %s has no schema on node \"%s\"", shard, owner),
                            init_hint);
            }
        }
    }

    apply_script(cluster, map, script, options);
    for (const Node& node : cluster.nodes()) {
        if (is_router(node.db())) {
            say(format(R"(if columns changed, run "idgenctl router" again on node "%s")",
                       node.name));
        }
    }
    return Exit::ok;
}

}  // namespace idgen::ctl
