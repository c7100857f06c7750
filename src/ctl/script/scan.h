// Searching a script for what must be known before it runs, such as the psql commands that would
// wait for a terminal. The search is only approximate.
#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>

namespace idgen::ctl {

// A script, or a file that it includes, is read into memory whole.
constexpr size_t longest_script = size_t{16} * 1024 * 1024;

// The beginnings of the names of the catalogs and views that list every schema's objects.
inline constexpr std::array catalog_names = {
    "information_schema", "pg_attr",     "pg_class",         "pg_collation",
    "pg_constraint",      "pg_enum",     "pg_index",         "pg_inherits",
    "pg_matviews",        "pg_polic",    "pg_proc",          "pg_rewrite",
    "pg_rules",           "pg_sequence", "pg_statistic_ext", "pg_tables",
    "pg_trigger",         "pg_type",     "pg_views"};

struct Scan {
    std::set<std::string> sequences;  // as calls of setval() name them, or name their tables
    std::string format_command;       // one that changes how psql prints rows, if there is any
    std::string unbounded_command;    // one for the whole database, such as a bare VACUUM
    bool includes_relative = false;   // by \ir
    bool names_catalog = false;       // one of catalog_names
};

// Searches a script's text, and the files that it includes by a literal name. Refuses the psql
// commands and statements that cannot work in a migration.
Scan scan_script(const std::string& path, std::string_view text);

// Refuses a script that is unfit to be run once for each shard.
void require_bounded(const Scan& scan);

}  // namespace idgen::ctl
