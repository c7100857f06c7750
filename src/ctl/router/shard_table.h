// What the shards' table means for a router: the columns that the router must have, and whatever
// would make its answers differ. src/sql/router finds both.
#pragma once

#include "ctl/router/routes.h"

namespace idgen::ctl {

struct Column {
    std::string name;
    std::string type;            // on the router's node
    std::string collate_clause;  // " COLLATE name", or ""
    std::string substitutes;     // those that the type needs; see src/sql/router/types.sql
    std::string default_value;   // SQL, or "" for none
    std::string id_layout;       // if its default is a call of next_shard_id()
    bool is_left_to_shard;       // only the shard can compute its default
    bool has_shards_type;        // its type, or its domain's, is defined in the shard's schema
    bool can_defer;              // a write to the table can meet a deferrable constraint
    bool has_taken_name;         // from another column, in the migration that was rehearsed
};

using Columns = std::vector<Column>;

// The node that has the shard's schema, also in the middle of a move, or null if that node is down.
const Node* holder_of(const Fleet& fleet, int shard);

// The table's columns, going by the first and the last of that many shards. Refuses if there is no
// such table. To get them as a migration would leave them, pass the answers from its rehearsal:
// JSON objects that map "SCHEMA.TABLE" to the result of idgen_private.routed_columns().
Columns shard_columns(const Fleet& fleet, const std::string& table, int shards,
                      const Strings& rehearsed = {});

// The columns that a router's table on that node must declare. In the result, is_left_to_shard
// means that the column is GENERATED.
Columns parent_columns(const Fleet& fleet, const Node& node, const Parent& parent,
                       const Strings& rehearsed = {});

Column& require_column(Columns& columns, const std::string& name, const std::string& table);

// How the default collation of a node with shards differs from that of a router's node, or "".
std::string collation_conflict(const Fleet& fleet, const Node& router);

// The rows of idgen_private.router_hazards(), which have a kind, a problem and a cure. One shard on
// each node stands for the rest. collations is a difference as collation_conflict() words it.
Rows hazards(const Fleet& fleet, const std::string& table, const std::string& collations);

struct Hazard {
    std::string kind;
    std::string problem;
    std::string cure;
};

// The hazards that only a comparison of shards or nodes shows, for a router on that node. A
// rehearsal's answers must also hold idgen_private.enum_orders().
std::vector<Hazard> disagreements(const Fleet& fleet, const Node& router, const std::string& table,
                                  const std::set<Route>& routes, const Strings& rehearsed);

// The hazards of both kinds.
std::vector<Hazard> router_hazards(const Fleet& fleet, const Node& router, const std::string& table,
                                   const std::set<Route>& routes);

}  // namespace idgen::ctl
