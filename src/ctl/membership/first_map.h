// A fleet's first map, which init makes, and the shards that a database keeps in it.
//
// Before a database joins a fleet, it issues ids for any shard. As a node it issues them only for
// its own, so it must own the shards that its tables' DEFAULTs already use.
#pragma once

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

// Whether init has made any shard's schema. From then on, the map takes no more shards.
bool has_made_shards(const Fleet& fleet);

// The shards to assign to the node. Refuses if it cannot have them all, and inserts that work now
// would stop. If they have stopped already, as on a node that idgenctl 1.0.0 added, it returns the
// shards that the node can have.
std::set<int> shards_to_keep(const Fleet& fleet, const Node& node);

// The map with count shards. It is the one that an earlier run made, if there is one. Otherwise it
// is a new one, in which each node keeps the shards that it owns already. Changes nothing.
ShardMap first_map(const Fleet& fleet, int count);

// Stores the map on each node that has no complete map yet.
void store_first_map(const Fleet& fleet, const ShardMap& map);

}  // namespace idgen::ctl
