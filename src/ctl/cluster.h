// The nodes that the map lists, a connection to each, and what they say about shards.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "commands.h"
#include "db.h"

namespace idgen::ctl {

using ShardMap = std::map<int, std::string>;  // shard -> node

struct Node {
    std::string name;
    std::string conninfo;
    std::string weight;
    std::unique_ptr<Db> connection;
    std::string trouble;  // why there is no connection

    bool is_up() const { return connection && connection->is_connected(); }
    Db& db() const;  // throws the trouble

    ShardMap shard_map() const;
    std::set<int> shard_schemas() const;

    // A node owns a shard when its own map says so, whatever the other maps say.
    bool owns(int shard) const;
};

using Nodes = std::vector<const Node*>;

// A row of idgen_moves.
struct MoveRecord {
    int shard;
    std::string source;
    std::string target;
    std::string started_at;

    std::string description() const;
    std::string advice() const;
};

// What a command needs other runs of idgenctl to keep away from.
enum class Access {
    read,
    change,    // the map or the shards' schemas
    move_one,  // options.shard; other shards may move meanwhile
    move_any,
};

class Cluster {
public:
    // Connects to every node that it can reach, and takes the locks for access on each.
    Cluster(const Options& options, Access access);

    // The database that -d names. Its map lists the nodes.
    Db& entry() { return entry_; }
    const Node& entry_node() const;

    const std::vector<Node>& nodes() const { return nodes_; }
    const Node* find(const std::string& name) const;
    const Node& node(const std::string& name) const;
    Nodes reachable() const;

    // The reachable nodes that own each shard. A shard that is in a map and has none is listed too.
    std::map<int, Nodes> owners() const;
    Nodes owners(int shard) const;

    std::vector<MoveRecord> unfinished_moves() const;

    void require_all_nodes() const;

    // Each shard's owner. Refuses unless all nodes are up, agree, and no move is unfinished.
    ShardMap settled_map() const;

private:
    Db entry_;
    std::string entry_name_;
    std::vector<Node> nodes_;
};

// Connects to what should be a node, and refuses a standby.
std::unique_ptr<Db> connect_node(const std::string& name, const std::string& conninfo,
                                 const Options& options);

// This database's name in the map, or "" if it has none or lacks the extension.
std::string local_name(Db& db);

// Copies rows of one of the extension's tables.
void copy_rows(Db& from, Db& to, const std::string& table, const std::string& condition = "true");

std::string quoted_names(const Nodes& nodes);

}  // namespace idgen::ctl
