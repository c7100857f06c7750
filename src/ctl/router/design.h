// Deciding which tables a router has and how they place rows. Nothing here changes a database.
#pragma once

#include "ctl/router/routes.h"

namespace idgen::ctl {

// The options of "idgenctl router".
struct RouterRequest {
    std::string table;
    std::string key_column;
    std::string id_column;
    std::string by;
    bool hash = false;
    bool key_is_id = false;
    bool is_imported = false;  // set by follow_import()
};

// An imported table's rows can be found in one way only. This fills in the options for that way,
// and refuses any others.
void follow_import(Db& first_owner, RouterRequest& request);

// The tables for a router in the fleet's entry node, with the one for lookups first. Refuses
// a router that would not give the shards' answers.
std::vector<Parent> design_router(const Fleet& fleet, const ShardMap& map,
                                  const RouterRequest& request);

}  // namespace idgen::ctl
