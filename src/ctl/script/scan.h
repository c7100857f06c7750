// Searching a script for what must be known before it runs, such as the psql commands that would
// wait for a terminal. The search is only approximate.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

// A script, or a file that it includes, is read into memory whole.
constexpr size_t longest_script = size_t{16} * 1024 * 1024;

struct Scan {
    std::string included_text;
    std::string format_command;      // one that changes how psql prints rows, if there is any
    std::string unbounded_command;   // one for the whole database, such as a bare VACUUM
    bool includes_relative = false;  // by \ir
};

// Searches a script's text, and the files that it includes by a literal name. Refuses the psql
// commands and statements that cannot work in a migration.
Scan scan_script(const std::string& path, std::string_view text);

// Refuses a script that is unfit to be run once for each shard.
void require_bounded(const Scan& scan);

}  // namespace idgen::ctl
