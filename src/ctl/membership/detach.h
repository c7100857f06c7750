// Turning copies of all of a fleet's nodes, physical or restored from dumps, into a fleet.
#pragma once

#include "ctl/fleet/node.h"

namespace idgen::ctl {

// Refuses unless there is one copy of every node, and no original among them. Each is connected at
// its own address.
void require_copies(const std::vector<Node>& copies, const Settings& settings);

// Gives one copy its node's name, and points its map and its routers at the other copies.
void detach(const Node& copy, const std::vector<Node>& copies);

}  // namespace idgen::ctl
