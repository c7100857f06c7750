// The partitions of a database's routers: for each router, one foreign table a shard.
#pragma once

#include "ctl/router/routes.h"

namespace idgen::ctl {

struct ForeignTable {
    std::string name;  // this and the next three are SQL, ready to use
    std::string parent;
    std::string bound;
    std::string owner;
    std::string server;
    std::string table;  // its name in the shard's schema
    int shard;
    bool has_admission;  // false until a router of an earlier release is upgraded
};

constexpr int all_shards = -1;
std::vector<ForeignTable> foreign_tables(Db& db, int shard = all_shards);

// Gives a parent the partition for a shard, whose name begins with stem.
void create_partition(Db& db, const Parent& parent, const std::string& stem, int shard,
                      const Node& owner);

// Creates the partitions that a parent in the fleet's entry node lacks. It also points every
// foreign table there at its shard's owner.
void define_partitions(const Fleet& fleet, const ShardMap& map, const Parent& parent,
                       const std::string& stem);

// Points all of this database's foreign tables for the shard at its owner.
void repoint_shard(Db& db, int shard, const Node& owner);

// Points one foreign table at that node, in the caller's transaction.
void replace_foreign_table(Db& db, ForeignTable foreign, const Node& owner);

}  // namespace idgen::ctl
