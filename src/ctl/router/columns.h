// The columns that a router's table must have, going by the shards' table.
#pragma once

#include <string>
#include <vector>

#include "ctl/fleet/fleet.h"
#include "ctl/router/routes.h"
#include "ctl/router/substitutes.h"

namespace idgen::ctl {

struct Column {
    std::string name;
    RouterType type;
    std::string default_value;  // SQL, or "" for none
    bool is_left_to_shard;      // only the shard can compute its default
    bool has_shards_type;       // its type, or its domain's, is defined in the shard's schema
};

using Columns = std::vector<Column>;

// The node that has the shard's schema, also in the middle of a move, or null if that node is down.
const Node* holder_of(const Fleet& fleet, int shard);

// Those of the table in shards 0 to shards - 1. Refuses if it does not exist.
Columns shard_columns(const Fleet& fleet, const std::string& table, int shards);

// The same as a parent on that node must declare them. There, is_left_to_shard means GENERATED.
Columns parent_columns(const Fleet& fleet, const Node& node, const Parent& parent);

// Those that the columns need, on the router's node.
void define_substitutes(Db& router, const Columns& columns);

Column& require_column(Columns& columns, const std::string& name, const std::string& table);

}  // namespace idgen::ctl
