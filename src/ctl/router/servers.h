// The foreign servers through which a database's routers reach the nodes.
#pragma once

#include "ctl/fleet/node.h"

namespace idgen::ctl {

// Holds the foreign tables, and marks a database as having routers.
constexpr const char* router_schema = "idgen_router";

bool is_router(Db& db);
std::string server_name(const Node& node);
Keywords server_options(Db& db, const Node& node);  // none if there is no such server

// Whether the node's address is a socket or a loopback address, which each machine takes for
// itself.
bool has_local_address(const Node& node);

// Refuses a router whose own node has a local address while another node has not. A copy of its
// server on another machine would find itself at that address, and reach the other's original.
void require_telling_address(const Node& router, const Nodes& nodes);

// Refuses a node on which a router's wait for a lock would have no limit.
void require_limited_waits(const Nodes& nodes);

// Creates the node's foreign server or brings it up to date, and maps the current user to it.
void define_server(Db& db, const Node& node);

// Gives an existing foreign server its lock_timeout, and the foreign tables that src/sql/router
// reads. Unlike define_server(), it leaves the address and the user mappings alone.
void secure_server(Db& db, const Node& node);

// Whether the database has the foreign table with which it finds out if it is a copy. One whose
// routers are from an earlier release has not.
bool can_ask_own_node(Db& db);

void drop_server(Db& db, const Node& node);

}  // namespace idgen::ctl
