// Applying a script to shards of one node, through one psql.
#pragma once

#include "ctl/fleet/node.h"
#include "ctl/script/script.h"
#include "ctl/util/process.h"

namespace idgen::ctl {

// In place of a shard's number, here and in idgen_migrations, this stands for the node itself.
constexpr int whole_node = -1;

inline std::string place_name(const Node& node, int shard) {
    return shard == whole_node ? compose("node \"%s\"", node.name) : compose("shard %s", shard);
}

class Migration {
public:
    Migration(const Node& node, const Script& script, const std::string& checksum,
              const Settings& settings);

    // Makes the schema if need be, runs the script and records it, in one transaction.
    void apply(int shard);

    // The same, but it rolls back, and an error is a refusal. question holds psql commands that run
    // just before the rollback, where :schema is the shard's, or '' for a node. The result is what
    // they leave in the variable idgen_answer, which must be one line of JSON.
    std::string rehearse(int shard, const std::string& question);

    // Refuses a script that leaves the second shard different according to whether the first has
    // had it. This runs it three times, and rolls back.
    void require_independence(int first, int second);

private:
    enum class Run {
        real,
        rehearsal,
        trial,   // a rehearsal without the closing checks, which leaves its transaction open
        sequel,  // another trial in that transaction
    };

    // Returns what psql wrote to its standard error, or throws the error that ended it.
    std::string run(int shard, Run how, const std::string& question);

    const Node& node_;
    const Script& script_;
    Process process_;
    std::set<std::string> warnings_;
};

}  // namespace idgen::ctl
