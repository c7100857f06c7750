// Which shards or nodes still need a file, and applying it to them.
#pragma once

#include "ctl/fleet/fleet.h"
#include "ctl/script/script.h"

namespace idgen::ctl {

struct ScriptOptions {
    std::string file;
    bool edited = false;  // go on although the file has changed since some shards had it
    bool per_node = false;
};

class Rollout {
public:
    // Refuses if a file of that name was applied with another text, or the reverse.
    Rollout(const Fleet& fleet, const ShardMap& map, const Script& script,
            const ScriptOptions& options);

    bool is_per_node() const { return options_.per_node; }

    // Rehearses the file in the first shard of each node that needs it, and in the shards given if
    // they need it. Returns each rehearsal's answer to the question: see Migration::rehearse().
    Strings rehearse(const std::set<int>& shards, const std::string& question = {}) const;

    // Refuses a file whose queries of the catalogs would take one shard's objects for another's.
    void require_independence() const;

    // A dry run rehearses instead, and in every shard, since any shard's rows may fail the file.
    void apply() const;

private:
    const Fleet& fleet_;
    const Script& script_;
    const ScriptOptions& options_;
    std::string checksum_;
    std::map<std::string, std::vector<int>> pending_;  // each node's shards, or whole_node
    std::map<std::string, int> models_;  // a shard of the node that had another text of the file
    size_t total_ = 0;
    size_t applied_ = 0;
};

}  // namespace idgen::ctl
