// Which shards still need a file, and applying it to them.
#pragma once

#include <string>

#include "ctl/fleet/fleet.h"
#include "ctl/script/migration.h"
#include "ctl/script/script.h"

namespace idgen::ctl {

struct ScriptOptions {
    std::string file;
    bool edited = false;  // go on although the file has changed since some shards had it
    bool dry_run = false;
    Checks checks;  // if there are any, each node rehearses the file before any shard gets it
};

void apply_script(const Fleet& fleet, const ShardMap& map, const Script& script,
                  const ScriptOptions& options);

void apply_to_nodes(const Fleet& fleet, const Script& script, const ScriptOptions& options);

}  // namespace idgen::ctl
