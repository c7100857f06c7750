// The nodes that the map lists, a connection to each, and what they say about shards.
#pragma once

#include "ctl/fleet/locks.h"

namespace idgen::ctl {

// A row of idgen_moves.
struct MoveRecord {
    int shard;
    std::string source;
    std::string target;
    std::string started_at;

    std::string description() const;
    std::string advice() const;
};

class Fleet {
public:
    // Connects to every node that it can reach, and on each takes the advisory locks that access
    // needs, or none in a dry run. shard matters only for Access::move_one. Except with
    // Access::inspect, it refuses if some of the databases may be copies of nodes: see identity.h.
    Fleet(const Settings& settings, Access access, int shard = 0);

    // Leaves out the check for copies. This is for the commands that change the list of nodes,
    // which make that check in their own way.
    struct Unverified {};
    Fleet(const Settings& settings, Access access, Unverified tag);

    const Settings& settings() const { return settings_; }

    // The "entry" is the database that -d names. Its map is the one that lists the nodes.
    Db& entry() const { return entry_; }
    const Node& entry_node() const;

    const std::vector<Node>& nodes() const { return nodes_; }
    const Node* find(const std::string& name) const;
    const Node& node(const std::string& name) const;
    Nodes reachable() const;

    // The reachable nodes that own each shard. A shard that is in a map and has none is listed too.
    std::map<int, Nodes> owners() const;
    Nodes owners(int shard) const;

    // Whether any reachable map gives the node a shard.
    bool has_shards(const std::string& name) const;

    std::vector<MoveRecord> unfinished_moves() const;

    bool are_all_up() const { return std::ranges::all_of(nodes_, &Node::is_up); }
    void require_all_nodes() const;

    // Each shard's owner. Refuses unless all nodes are up, agree, and no move is unfinished.
    ShardMap settled_map() const;

    // The same, but it also refuses unless the shards are numbered 0 to n - 1. purpose begins that
    // message, as in "an import".
    ShardMap numbered_map(const char* purpose) const;

private:
    explicit Fleet(const Settings& settings);
    void lock(Access access, int shard);

    Settings settings_;
    mutable Db entry_;
    std::string entry_name_;
    std::vector<Node> nodes_;
};

}  // namespace idgen::ctl
