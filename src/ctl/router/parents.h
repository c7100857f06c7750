// Creating a router's partitioned tables, and finding how they differ from what the shards need.
#pragma once

#include "ctl/router/shard_table.h"

namespace idgen::ctl {

// A statement that creates or updates the substitutes that the columns need.
std::string substitutes_statement(const Db& db, const Columns& columns);

// Creates the table without defaults, triggers or partitions.
void create_parent(Db& db, const Parent& parent, const Columns& columns);

struct Difference {
    std::string column;       // "" if it concerns the whole table
    std::string description;  // continues the phrase "the router ..."
    std::string mend;         // SQL, or "" if substitutes_statement() mends it
    bool changes_columns = true;
    std::string obstacle = {};  // why it cannot be mended, and the way on, as sentences
};

// In the order in which to mend them.
std::vector<Difference> differences(Db& db, const Parent& parent, const Columns& columns);

// The table's partitions that a copy of its node could use, since they lack their admission check.
Strings open_partitions(Db& db, const Parent& parent);

// The role that owns the table, as SQL.
std::string owner_of(Db& db, const Parent& parent);

}  // namespace idgen::ctl
