// The dependencies between a schema and the rest of its database, according to pg_depend.
#pragma once

#include <string>
#include <vector>

#include "ctl/db/db.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

// A sentence for each dependency that would break if the schema were moved away.
Strings find_ties(Db& db, const std::string& schema);

// An object outside the schema that must exist beside a copy of it.
struct Need {
    std::string description;
    std::string type;  // this and the next two are for pg_get_object_address()
    std::string names;
    std::string arguments;
};

std::vector<Need> find_needs(Db& db, const std::string& schema);
bool has_object(Db& db, const Need& need);

// The types and functions outside the schema that it uses, directly or not, and that belong to no
// extension.
std::vector<Need> find_borrowed(Db& db, const std::string& schema);

// The tables and functions outside the shards that its functions' bodies seem to use.
std::vector<Need> find_mentioned(Db& db, const std::string& schema);

// The quoted names of the schemas that hold this schema's own functions, and the types, functions
// and operators that it uses. PostgreSQL's and idgen's objects do not count.
Strings find_schemas_of_code(Db& db, const std::string& schema);

// Something in the schema, or borrowed by it, that takes tickets.
struct TicketCall {
    std::string caller;
    std::string counter;  // "" if its name is computed
};

std::vector<TicketCall> find_ticket_calls(Db& db, const std::string& schema);

// A role that the schema's objects name.
struct Role {
    std::string name;
    bool owns_something;
};

std::vector<Role> find_roles(Db& db, const std::string& schema);

}  // namespace idgen::ctl
