// Creating a router's partitioned tables, and finding how they differ from what the shards need.
#pragma once

#include <string>
#include <vector>

#include "ctl/db/db.h"
#include "ctl/router/columns.h"
#include "ctl/router/routes.h"

namespace idgen::ctl {

// Without defaults, triggers or partitions. The columns' substitutes must exist.
void create_parent(Db& db, const Parent& parent, const Columns& columns);

struct Difference {
    std::string column;       // "" if it concerns the whole table
    std::string description;  // continues the phrase "the router ..."
    std::string mend;         // SQL
    bool changes_shape;       // of the table's rows, which a view or a partition key may prevent
};

// In the order in which to mend them. An enum's labels are mended by define_substitutes().
std::vector<Difference> differences(const Fleet& fleet, const Node& node, const Parent& parent);

// The role that owns the table, as SQL.
std::string owner_of(Db& db, const Parent& parent);

}  // namespace idgen::ctl
