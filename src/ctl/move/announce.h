// Telling the fleet where a shard is.
#pragma once

#include "ctl/fleet/fleet.h"
#include "ctl/util/background.h"

namespace idgen::ctl {

// Updates one node's map and routers.
void tell_owner(const Node& node, int shard, const Node& owner);

// Updates the map and the routers of every node, each in its own thread, so that a node that has
// stalled does not delay the clients of the others. The caller must not use a node's connection
// until it has waited for that node.
class Announcement {
public:
    Announcement(const Fleet& fleet, int shard, const Node& owner);

    // Waits until this node has been told. It waits for the other nodes too, but for no more than
    // that many seconds in all.
    void await(const Node& node, double seconds);

    // Waits for all nodes, and then throws if one could not be told.
    void finish();

private:
    std::map<const Node*, Background<std::exception_ptr>> answers_;
};

}  // namespace idgen::ctl
