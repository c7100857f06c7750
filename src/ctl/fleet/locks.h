// The advisory locks with which runs of idgenctl keep out of each other's way. They last as long
// as the session.
#pragma once

#include "ctl/fleet/node.h"

namespace idgen::ctl {

// What a command does to the fleet, which decides the locks that it takes.
enum class Access {
    inspect,   // only reports, and so may be pointed at a copy
    read,      // takes no locks, but refuses what a change would refuse
    use,       // needs the fleet to stay as it is, but lets single shards move
    change,    // changes the map or the shards' schemas
    move_one,  // moves one shard; other shards may move meanwhile
    move_any,  // may move any shard, or needs none to move
    undo,      // takes no locks yet, since a stalled run may hold them; see move/stalls.h
};

// shard counts only for Access::move_one.
void lock_node(const Node& node, Access access, int shard);

// A select list that takes the locks which keep moves and migrations away from a shard. It is for a
// session that is not idgenctl's own, such as psql's.
std::string keep_in_place(int shard);

// A database has one online conversion at a time.
void lock_conversion(Db& db);

// The pids of the other sessions whose locks keep a move of the shard out.
Strings lock_holders(const Node& node, int shard);

}  // namespace idgen::ctl
