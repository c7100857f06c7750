// The columns of the shards' table options.table, as a router must declare them.
#pragma once

#include <string>
#include <vector>

#include "cluster.h"

namespace idgen::ctl {

struct Column {
    std::string name;
    std::string type;
    std::string default_value;
    bool made_by_owner;
};

using Columns = std::vector<Column>;

Columns shard_columns(const Cluster& cluster, const ShardMap& map, const Options& options);
Columns::iterator find_column(Columns& columns, const std::string& name);
Column& require_column(Columns& columns, const std::string& name, const Options& options);

// The column to route lookups by. Refuses a layout that id_shard_ops cannot serve.
std::string id_column(Db& first_owner, const Options& options);

}  // namespace idgen::ctl
