// Substitutes for the types and collations that are defined in a shard's schema, and so do not
// exist on a router's node.
//
// PostgreSQL may evaluate a condition on either node. A substitute reads, compares and sorts as its
// original does, so that the condition picks the same rows on both.
#pragma once

#include <string>
#include <vector>

#include "ctl/db/db.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

struct Substitute {
    std::string kind;        // "TYPE", "DOMAIN" or "COLLATION"
    std::string name;        // SQL, as the server would print it
    std::string definition;  // what follows the name in CREATE
    Strings labels;          // an enum's, in order
};

// Each comes after those that it uses.
using Substitutes = std::vector<Substitute>;

// How a router declares a column or an attribute.
struct RouterType {
    std::string name;
    std::string collation;  // " COLLATE name", or ""
    Substitutes substitutes;
};

// The row has atttypid, atttypmod and attcollation, from a table or type of the shard.
RouterType router_type(Db& owner, const Row& attribute);

// Whether the router has it, and all of an enum's labels.
bool is_current(Db& router, const Substitute& substitute);

// Makes that so. An enum whose labels are in another order is replaced by a new one of its name.
void define_substitute(Db& router, const Substitute& substitute);

}  // namespace idgen::ctl
