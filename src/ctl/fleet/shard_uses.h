// The DEFAULTs and triggers that take ids from a shard which is not that of their own schema. They
// work only while their node owns that shard, and so keep it from leaving.
#pragma once

#include "ctl/db/db.h"

namespace idgen::ctl {

struct ShardUse {
    std::string user;          // "default value for column id of table public.users"
    std::optional<int> home;   // the shard whose schema it is in, if any
    std::optional<int> shard;  // unknown if it is computed, or is a server's number that is not set
    bool is_node_id;           // the shard is the server's own number
};

std::vector<ShardUse> shard_uses(Db& db);

// The shards that those uses name, as far as they are known.
std::set<int> used_shards(Db& db);

// The server's own shard number, which next_node_id() uses, if it has one.
std::optional<int> node_shard(Db& db);

}  // namespace idgen::ctl
