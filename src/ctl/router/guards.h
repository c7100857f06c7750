// The triggers on shards' tables that refuse a statement which a router would get wrong.
// src/sql/router/guards.sql has their functions.
#pragma once

#include "ctl/router/routes.h"

namespace idgen::ctl {

// One shard's table behind a router.
struct RoutedTable {
    int shard;
    std::string name;  // SQL, ready to use
    bool has_children;
    bool has_foreign_children;
    bool is_guarded;
    bool may_guard;  // as far as this user's privileges go
    std::string
        open_children;  // an SQL array of the children that need a guard of their own, or ""
};

// The table of that name in each shard's schema of this database, in the order of the shards.
std::vector<RoutedTable> routed_tables(Db& db, const std::string& table,
                                       const std::set<Route>& routes);

// An SQL expression for the name of such a table that lacks guards which this user may not add.
std::string unguardable_table(const std::string& table, const std::set<Route>& routes);

// Adds or renews the guards that these routes need, and refuses if this user may not. Returns the
// number of tables that it changed, or in a dry run would change.
size_t guard_tables(const Fleet& fleet, const Routes& routed, bool dry_run);

// The rows of a table that the route would look for in another shard, as in: 2 rows whose "k"
// belongs in another shard, such as '7'. It is "" if there are none.
std::string misplaced_rows(Db& db, const RoutedTable& table, const Route& route);

}  // namespace idgen::ctl
