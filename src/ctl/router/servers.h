// The foreign servers through which a database's routers reach the nodes.
#pragma once

#include <string>

#include "ctl/db/db.h"
#include "ctl/fleet/node.h"

namespace idgen::ctl {

// Holds the foreign tables, and marks a database as having routers.
constexpr const char* router_schema = "idgen_router";

bool is_router(Db& db);
std::string server_name(const Node& node);

// Creates the node's foreign server or brings it up to date, and maps the current user to it.
void define_server(Db& db, const Node& node);

// The part of that which leaves the address and the mappings alone. The server must exist.
void secure_server(Db& db, const Node& node);

// Whether that has been done for the database's own node.
bool can_ask_own_node(Db& db);

void drop_server(Db& db, const Node& node);

}  // namespace idgen::ctl
