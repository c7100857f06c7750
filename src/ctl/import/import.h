// What every part of an import needs to know about it. To learn how one works, read protocol.h.
#pragma once

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

// A table of the source's, which each shard has under the same name.
struct SourceTable {
    std::string name;
    std::string key;
    std::string oid;
    std::string relation;  // these three are pieces of SQL
    std::string columns;   // those that are copied
    std::string hashed;    // see checksum()

    bool is_rehearsed = false;  // temporary tables stand in for the shards'

    // The table in a shard, or one of its partitions.
    std::string in_shard(int shard, const std::string& partition = {}) const;
};

struct Import {
    const Fleet& fleet;
    ShardMap map;
    Db& source;
    Strings unique_per_shard;  // indexes that need hold only within each shard
    std::vector<SourceTable> tables = {};

    // Adds the table that TABLE:KEY names, or refuses.
    void add_table(const std::string& argument);
    const SourceTable* find(const std::string& name) const;

    const Settings& settings() const { return fleet.settings(); }
    Db& owner(int shard) const { return fleet.node(map.at(shard)).db(); }

    // The tables in the source, and in a node's shards. Each is fit to be a regclass[].
    Strings originals() const;
    Strings copies(const Node& node, const SourceTable* only = nullptr) const;

    // SQL for the shard of a key, given as an expression. It computes what shard_for_text() does,
    // since the source may not have idgen.
    std::string home(const std::string& key) const;
    std::string home(const SourceTable& table) const { return home(compose("%I", table.key)); }

    // Runs query(shard) for every shard where it is not "", a hundred to a statement. Each node has
    // its own thread.
    Rows in_all_shards(const std::function<std::string(int)>& query) const;
};

// A query for the tables $1, their partitions and their children: rows of pg_class, each with its
// root among $1.
constexpr const char* family_query = R"(
    WITH RECURSIVE family (root, member) AS (
        SELECT root, root::oid FROM unnest($1::regclass[]) root
        UNION SELECT root, inhrelid FROM family JOIN pg_inherits ON inhparent = member)
    SELECT root, c.* FROM family JOIN pg_class c ON c.oid = member)";

}  // namespace idgen::ctl
