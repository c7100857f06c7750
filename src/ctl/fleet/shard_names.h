// How shards are named: as schemas, and in messages.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

// "shard_0005".
std::string shard_schema(int shard);

// Where an online move of the shard keeps its own tables.
std::string shard_work_schema(int shard);

// A regular expression for the names that shard_schema() returns.
constexpr const char* shard_schema_pattern = "^shard_[0-9]{4,5}$";

// "shard 3", "shards 0-4, 7". The numbers must ascend.
std::string shard_list(const std::vector<int>& shards);

// "0-4,7", however long, in the form that parse_shards() reads. The numbers must ascend.
std::string shard_ranges(const std::vector<int>& shards);

// Reads a list such as "0-4,7".
std::set<int> parse_shards(const std::string& list);

}  // namespace idgen::ctl
