// Changing one database's copy of the map.
#pragma once

#include "ctl/fleet/node.h"

namespace idgen::ctl {

// Adds the node, or changes its address and weight.
void store_node(Db& db, const NodeEntry& node);

// Does nothing if the map lacks the node.
void forget_node(Db& db, const std::string& name);

// Says which node the database is, or that it is none.
void set_local_name(Db& db, const std::optional<std::string>& name);

void assign_shard(Db& db, int shard, const NodeEntry& owner);

// Replaces all that a database has recorded about a fleet with another's nodes and shards.
void copy_map(Db& from, Db& to);

void replace_shards(Db& db, const ShardMap& map);

// Gives the owner each of these shards that is not in the map yet.
void assign_free_shards(Db& db, const std::set<int>& shards, const NodeEntry& owner);

// Replaces the record of the files that were applied to a shard.
void copy_migrations(Db& from, Db& to, int shard);

}  // namespace idgen::ctl
