// Applying a script to shards of one node, through one psql.
#pragma once

#include <set>
#include <string>

#include "ctl/fleet/node.h"
#include "ctl/script/script.h"
#include "ctl/util/process.h"
#include "ctl/util/settings.h"

namespace idgen::ctl {

// In idgen_migrations, and for apply(), this stands for the node itself.
constexpr int whole_node = -1;

// psql commands for before and after the script, in its transaction. The variable "schema" is the
// shard's, or '' for a node. They refuse the script by raising SQLSTATE IDG01.
struct Checks {
    std::string before;
    std::string after;
};

class Migration {
public:
    Migration(const Node& node, const Script& script, const std::string& checksum,
              const Settings& settings, Checks checks = {});

    // Makes the schema if need be, runs the script and records it, in one transaction.
    void apply(int shard);

    // The same, but it rolls back, and an error is a refusal. With Errors::lasting, only those
    // count which no earlier shard could have cured, as when a layout has no room for the shard's
    // number.
    enum class Errors { lasting, all };
    void rehearse(int shard, Errors errors);

private:
    // Returns psql's warnings, or throws the error that ended it.
    std::string run(int shard, bool is_rehearsal);
    [[noreturn]] void fail(int shard, const std::string& output) const;

    const Node& node_;
    const Script& script_;
    Checks checks_;
    Process process_;
    std::set<std::string> warnings_;
};

}  // namespace idgen::ctl
