// Whether a database may take a node's place in the maps, as after a failover.
#pragma once

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

// node must be connected at the address that is to be stored. This refuses unless that database
// belongs to this fleet, and no other running database can be found that has its name.
void require_rightful(const Fleet& fleet, const Node& node);

// The nodes whose addresses changed while this node was down, so that its map still has the old
// ones. Refuses if an old address leads to another database that has the same node name.
Nodes missed_addresses(const Fleet& fleet, const Node& node);

}  // namespace idgen::ctl
