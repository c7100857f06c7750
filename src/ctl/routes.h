// A router's plumbing: a foreign server for each node, and a foreign table for each shard.
#pragma once

#include <string>
#include <vector>

#include "cluster.h"

namespace idgen::ctl {

// Holds the foreign tables, and marks a database as having routers.
constexpr const char* router_schema = "idgen_router";

// One partition of a router's table.
struct Route {
    std::string name;  // this and the next three are SQL, ready to use
    std::string parent;
    std::string bound;
    std::string owner;
    std::string server;
    std::string table;
    int shard;
};

bool is_router(Db& db);
std::string server_name(const Node& node);

// Creates the node's foreign server or brings it up to date, and maps the current user to it.
void define_server(Db& db, const Node& node);
void drop_server(Db& db, const Node& node);

constexpr int all_shards = -1;
std::vector<Route> routes(Db& db, int shard = all_shards);
void create_route(Db& db, const Route& route);

// Makes this database's routers, if any, send the shard's queries to owner.
void repoint_routes(Db& db, int shard, const Node& owner);

// Why that would fail, or would lock users out. Each continues the phrase "the router ...".
Strings repointing_obstacles(Db& db, int shard, const Node& owner);

}  // namespace idgen::ctl
