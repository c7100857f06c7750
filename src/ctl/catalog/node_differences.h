// What a shard relies on in its database but does not take along when it moves, and how that
// differs between two nodes.
#pragma once

#include "ctl/fleet/node.h"

namespace idgen::ctl {

// The names of the publications FOR ALL TABLES.
Strings publications_of_all(Db& db);

// Whether both databases have the counter, set up so that they never issue the same ticket: one the
// odd tickets and one the even, say.
bool are_ticket_pair(Db& one, Db& other, const std::string& counter);

// A sentence if the two sort text differently by default, or else "".
std::string collation_difference(const Node& one, const Node& other);

// Whether their locales have the same name, although the libraries' versions may differ.
bool have_same_locale(const Node& one, const Node& other);

// A sentence for each type or function that a shard uses from outside its schema, and that another
// node defines differently.
Strings find_mismatches(const Node& owner, const std::string& schema, const Node& other);

}  // namespace idgen::ctl
