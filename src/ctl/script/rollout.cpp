#include "ctl/script/rollout.h"

#include "ctl/script/migration.h"

namespace idgen::ctl {

// If only one of the name and the checksum matches, either running the file or skipping it could be
// wrong.
Rollout::Rollout(const Fleet& fleet, const ShardMap& map, const Script& script,
                 const ScriptOptions& options)
    : fleet_(fleet),
      script_(script),
      options_(options),
      checksum_(
          fleet.entry().value("SELECT encode(sha256(decode($1, 'hex')), 'hex')", script.hex())),
      total_(options.per_node ? fleet.nodes().size() : map.size()) {
    if (!options.per_node) {
        require_bounded(script.scan());
    }
    for (const Node& node : fleet.nodes()) {
        std::set<int> needy;
        for (const auto& [shard, owner] :
             options.per_node ? ShardMap{{whole_node, node.name}} : map) {
            if (owner == node.name) {
                needy.insert(shard);
            }
        }
        for (const Row& record : node.db().query("SELECT * FROM @idgen@.idgen_migrations WHERE "
                                                 "name = $1 OR checksum = $2 ORDER BY shard",
                                                 script.name(), checksum_)) {
            const int shard = record.integer("shard");
            if (needy.erase(shard) == 0) {
                continue;
            }
            const std::string place = place_name(node, shard);
            if (record.text("name") != script.name()) {
                throw Refusal(compose(R"("%s" was already applied to %s, as "%s")", script.name(),
                                      place, record.text("name")),
                              "Use that name to finish it. To run the same statements once more, "
                              "add a comment to the file.");
            }
            if (record.text("checksum") != checksum_ && !options.edited) {
                throw Refusal(
                    compose("\"%s\" has changed since it was applied to %s", script.name(), place),
                    "Put a new change in a file with a new name. If you mended this one "
                    "after it failed, --edited applies it where it is still missing.");
            }
            if (record.text("checksum") != checksum_) {
                models_[node.name] = shard;
            }
            applied_++;
        }
        if (!needy.empty()) {
            pending_[node.name].assign(needy.begin(), needy.end());
        }
    }
}

Strings Rollout::rehearse(const std::set<int>& shards, const std::string& question) const {
    Strings answers;
    for (const auto& [name, pending] : pending_) {
        Migration migration(fleet_.node(name), script_, "", fleet_.settings());
        for (const int shard : pending) {
            if (shard == pending.front() || shards.contains(shard)) {
                answers.push_back(migration.rehearse(shard, question));
            }
        }
    }
    return answers;
}

void Rollout::require_independence() const {
    const std::string text = script_.hex(true);
    for (const auto& [name, pending] : pending_) {
        const Node& node = fleet_.node(name);
        if ((pending.size() == 1 && !models_.contains(name)) ||
            !node.db().test("SELECT idgen_private.may_read_catalogs(decode($1, 'hex'), $2)", text,
                            shard_schema(pending[0]))) {
            continue;
        }
        Migration migration(node, script_, "", fleet_.settings());
        if (models_.contains(name)) {
            migration.rehearse(
                pending[0],
                compose("CALL idgen_private.require_likeness(:'schema', %L, decode(%L, 'hex'));",
                        shard_schema(models_.at(name)), text));
        }
        if (pending.size() > 1) {
            migration.require_independence(pending[0], pending[1]);
        }
    }
}

void Rollout::apply() const {
    const bool dry_run = fleet_.settings().dry_run;
    size_t done = applied_;
    for (const auto& [name, pending] : pending_) {
        Migration migration(fleet_.node(name), script_, checksum_, fleet_.settings());
        for (const int shard : pending) {
            show_progress(script_.name(), done++, total_);
            if (dry_run) {
                migration.rehearse(shard, "");
            } else {
                migration.apply(shard);
            }
        }
        say(R"(%s "%s" to %snode "%s")", dry_run ? "would apply" : "applied", script_.name(),
            options_.per_node ? "" : counted(pending.size(), "shard") + " on ", name);
    }
    if (applied_ > 0) {
        say("%s had \"%s\" already", counted(applied_, options_.per_node ? "node" : "shard"),
            script_.name());
    }
}

}  // namespace idgen::ctl
