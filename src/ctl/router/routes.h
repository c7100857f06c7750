// The routers that a database has, and how each finds a row's shard.
//
// idgenctl keeps no record of them. It reads the catalogs, which cannot go stale when someone
// drops, renames or restores a router.
#pragma once

#include <compare>

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

struct Route {
    std::string column;
    std::string rule;  // "id", "key" or "text", as for idgen_private.routed_shard
    int shards;

    auto operator<=>(const Route&) const = default;
};

// A parent is one of the partitioned tables that a router's users see. A router by id has two,
// TABLE and TABLE_in, and a router by key has one.
struct Parent {
    std::string schema;
    std::string name;
    std::string shard_table;  // the table that it stands for in each shard
    Route route;
    bool for_inserts;  // false for TABLE in a router by id
    bool is_hashed;    // partitioned by the column itself, or else by a list of shards

    std::string relation() const { return compose("%I.%I", schema, name); }
    std::string description(const Node& node) const {
        return compose(R"(the router %s.%s on node "%s")", schema, name, node.name);
    }
};

std::vector<Parent> read_parents(Db& db);

// Those of every node that can be reached.
std::vector<std::pair<const Node*, Parent>> all_parents(const Fleet& fleet);

// The ways in which the fleet's routers find rows, by the name of the table in a shard's schema.
using Routes = std::map<std::string, std::set<Route>>;
Routes read_routes(const Fleet& fleet);

// An expression for the shard in which a row belongs.
std::string home_shard(const Db& db, const Route& route);

}  // namespace idgen::ctl
