// Searching a script for what must be known before it runs, such as the psql commands that would
// wait for a terminal. The search is only approximate.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace idgen::ctl {

// A script, or a file that it includes, is read into memory whole.
constexpr size_t longest_script = size_t{16} * 1024 * 1024;

struct Scan {
    std::set<std::string> sequences;  // as calls of setval() name them, or name their tables
    std::string format_command;       // one that changes how psql prints rows, if there is any
    bool includes_relative = false;   // by \ir
};

// Searches a script's text, and the files that it includes by a literal name. Refuses the psql
// commands that cannot work in a migration.
Scan scan_script(const std::string& path, std::string_view text);

}  // namespace idgen::ctl
