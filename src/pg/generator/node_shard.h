// This server's own shard number, which next_node_id() puts in its ids.
//
// In a Citus cluster it is the node's group id. Anywhere else it is the setting idgen.node_shard.
#pragma once

#include "core/layout.h"
#include "pg/server/settings.h"

namespace idgen {

// Points at wherever the number was last found, so a reload of the setting needs no hook. It leads
// to `off` if there is no number, or if the number must be looked up again.
[[gnu::visibility("hidden")]] extern const int* cached_node_shard;

// The number, or `off` if the server has none.
int node_shard();

// Fails unless the server has a number, and the layout has room for it.
int require_node_shard(const Layout& layout);

// Fails unless a caller may choose this shard here. That is for the map to say. Without one, a
// Citus worker may use only its own number, since Citus runs a column's default on all of them.
void require_fixed_shard(int shard);

void watch_node_shard();

}  // namespace idgen
