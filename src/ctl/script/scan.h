// Searching a migration file for the psql commands that cannot work in it, some of which would wait
// for a terminal. The search is only approximate. What it misses fails when the file runs.
#pragma once

#include <string>
#include <string_view>

#include "ctl/script/targets.h"

namespace idgen::ctl {

// A script, or a file that it includes, is read into memory whole.
constexpr size_t longest_script = size_t{16} * 1024 * 1024;

// Searches a script's text, and the files that it includes by a literal name. Refuses the psql
// commands that cannot work in a migration.
Targets scan_script(const std::string& path, std::string_view text);

}  // namespace idgen::ctl
