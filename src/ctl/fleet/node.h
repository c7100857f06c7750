// One node: its row in the map, a connection to it, and what its own map says.
#pragma once

#include "ctl/db/db.h"
#include "ctl/fleet/shard_names.h"
#include "ctl/util/version.h"

namespace idgen::ctl {

using ShardMap = std::map<int, std::string>;  // shard -> node

ShardMap shard_map(Db& db);

// Whether the map has shards, and they are numbered from 0 without gaps.
bool is_numbered(const ShardMap& map);

// A row of idgen_nodes.
struct NodeEntry {
    std::string name;
    std::string conninfo;
    std::string weight;

    bool operator==(const NodeEntry&) const = default;
};

struct Node : NodeEntry {
    explicit Node(NodeEntry entry) : NodeEntry(std::move(entry)) {}

    std::unique_ptr<Db> connection;
    std::string trouble;  // why there is no connection

    bool is_up() const { return connection && connection->is_connected(); }
    Db& db() const;  // throws trouble as an error if there is no connection

    // For psql or pg_dump, which must reach the very server on which idgenctl holds its locks.
    std::string conninfo_for(const std::string& application) const {
        return client_conninfo(conninfo, application) + " " + db().server();
    }

    ShardMap shard_map() const { return ctl::shard_map(db()); }
    std::set<int> shards() const;  // those that it owns
    std::set<int> shard_schemas() const;
    std::map<int, int64_t> shard_sizes() const;  // of those schemas, in bytes

    // A node owns a shard when its own map says so, whatever the other maps say.
    bool owns(int shard) const;
};

using Nodes = std::vector<const Node*>;

// Connects to what should be a node, and refuses a standby.
std::unique_ptr<Db> connect_node(const NodeEntry& node, const Settings& settings);

// A node that cannot be used gets no connection, and its trouble says why.
void try_to_connect(Node& node, const Settings& settings);

bool is_standby(Db& db);

// This database's name in the map, or "" if it has none or lacks the extension.
std::string local_name(Db& db);

// The nodes that this database's map lists, in the order of their names.
std::vector<NodeEntry> listed_nodes(Db& db);
bool lists_node(Db& db, const std::string& name);

// The nodes' names for a message, as in: "one" and "two"
std::string quoted_names(const Nodes& nodes);

// Refuses a database that has another version of the extension, and names the step to take, unless
// the command takes any version. So only such commands need to know what older releases lack.
void require_own_version(const Db& db, const Settings& settings);

// Whether the database's extension is older than idgenctl.
bool needs_upgrade(const Db& db);

}  // namespace idgen::ctl
