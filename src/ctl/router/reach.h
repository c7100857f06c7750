// Whether a router's users can connect to the nodes. The router's server connects from its own
// machine and with its own credentials, so the only way to know is to try, as each of them.
#pragma once

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

// Why this node's routers could not follow a move, or who could no longer use the shard through
// them. Each continues the phrase "the router ...". Warns of users that this user cannot act as.
Strings router_obstacles(const Fleet& fleet, const Node& router, int shard, const Node& source,
                         const Node& target);

struct Lockout {
    std::string message;  // continues the phrase "the router ..."
    bool may_be_unused;   // this role reaches no node at all, while the router may work for others
    bool misses_own_node = false;  // it reaches some node, but not the router's own
};

// The router's users who do not get through to a node that has shards, or to the router's own node.
std::vector<Lockout> lockouts(const Fleet& fleet, const Node& router);

}  // namespace idgen::ctl
