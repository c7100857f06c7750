#include "ctl/script/apply.h"

#include <map>
#include <set>
#include <vector>

#include "ctl/fleet/node.h"
#include "ctl/script/migration.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

using Pending = std::map<std::string, std::vector<int>>;  // node -> shards

// record is a row of idgen_migrations that has the file's name or its checksum, and place names its
// shard or node. If only one of the two matches, this refuses, since either running the file or
// skipping it could be wrong.
void require_same_file(const Row& record, const std::string& place, const Script& script,
                       const std::string& checksum, const ScriptOptions& options) {
    if (record.text("name") != script.name()) {
        throw Error(Exit::refused,
                    compose(R"("%s" was already applied to %s, as "%s")", script.name(), place,
                            record.text("name")),
                    "Use that name to finish it. To run the same statements once more, "
                    "add a comment to the file.");
    }
    if (record.text("checksum") != checksum && !options.edited) {
        throw Error(Exit::refused,
                    compose("\"%s\" has changed since it was applied to %s", script.name(), place),
                    "Put a new change in a file with a new name. If you mended this one "
                    "after it failed, --edited applies it where it is still missing.");
    }
}

std::string checksum_of(const Fleet& fleet, const Script& script) {
    return fleet.entry_node().db().value("SELECT encode(sha256(decode($1, 'hex')), 'hex')",
                                         script.hex());
}

std::set<int> applied_shards(const Fleet& fleet, const Script& script, const std::string& checksum,
                             const ScriptOptions& options) {
    std::set<int> shards;
    for (const Node& node : fleet.nodes()) {
        for (const Row& row : node.db().query(R"(
                 SELECT shard, name, checksum
                 FROM @idgen@.idgen_migrations JOIN @idgen@.idgen_shards USING (shard)
                 WHERE node = $1 AND (name = $2 OR checksum = $3) ORDER BY shard)",
                                              node.name, script.name(), checksum)) {
            require_same_file(row, "shard " + row.text("shard"), script, checksum, options);
            shards.insert(row.integer("shard"));
        }
    }
    return shards;
}

Pending pending_shards(const ShardMap& map, const std::set<int>& applied) {
    Pending pending;
    for (const auto& [shard, node] : map) {
        if (!applied.contains(shard)) {
            pending[node].push_back(shard);
        }
    }
    return pending;
}

// A dry run takes two shards, which shows whether the file names one of them.
void rehearse(const Fleet& fleet, const Node& node, const std::vector<int>& shards,
              const Script& script, const ScriptOptions& options) {
    if (!options.dry_run && options.checks.after.empty()) {
        return;
    }
    Migration migration(node, script, "", fleet.settings(), options.checks);
    migration.rehearse(shards.front(),
                       options.dry_run ? Migration::Errors::all : Migration::Errors::lasting);
    if (options.dry_run && shards.size() > 1) {
        migration.rehearse(shards[1], Migration::Errors::all);
    }
}

}  // namespace

void apply_script(const Fleet& fleet, const ShardMap& map, const Script& script,
                  const ScriptOptions& options) {
    const std::string checksum = checksum_of(fleet, script);
    const std::set<int> applied = applied_shards(fleet, script, checksum, options);
    const Pending pending = pending_shards(map, applied);
    for (const auto& [name, shards] : pending) {
        rehearse(fleet, fleet.node(name), shards, script, options);
    }
    size_t done = applied.size();
    for (const auto& [name, shards] : pending) {
        if (!options.dry_run) {
            Migration migration(fleet.node(name), script, checksum, fleet.settings(),
                                options.checks);
            for (const int shard : shards) {
                show_progress(script.name(), done++, map.size());
                migration.apply(shard);
            }
        }
        say(compose(R"(%s "%s" to %s on node "%s")", options.dry_run ? "would apply" : "applied",
                    script.name(), counted(shards.size(), "shard"), name));
    }
    if (!applied.empty()) {
        say(compose("%s had \"%s\" already", counted(applied.size(), "shard"), script.name()));
    }
}

void apply_to_nodes(const Fleet& fleet, const Script& script, const ScriptOptions& options) {
    const std::string checksum = checksum_of(fleet, script);
    Nodes pending;
    for (const Node& node : fleet.nodes()) {
        const Rows records = node.db().query(
            "SELECT * FROM @idgen@.idgen_migrations WHERE shard = $1 AND (name = $2 OR checksum = "
            "$3)",
            whole_node, script.name(), checksum);
        for (const Row& record : records) {
            require_same_file(record, compose("node \"%s\"", node.name), script, checksum, options);
        }
        if (records.empty()) {
            pending.push_back(&node);
        }
    }
    for (const Node* node : pending) {
        rehearse(fleet, *node, {whole_node}, script, options);
    }
    for (const Node* node : pending) {
        if (!options.dry_run) {
            Migration(*node, script, checksum, fleet.settings(), options.checks).apply(whole_node);
        }
        say(compose(R"(%s "%s" to node "%s")", options.dry_run ? "would apply" : "applied",
                    script.name(), node->name));
    }
    if (pending.size() < fleet.nodes().size()) {
        say(compose("%s had \"%s\" already", counted(fleet.nodes().size() - pending.size(), "node"),
                    script.name()));
    }
}

}  // namespace idgen::ctl
