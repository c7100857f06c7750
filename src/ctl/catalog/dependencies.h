// The dependencies between a schema and the rest of its database, according to pg_depend.
#pragma once

#include "ctl/db/db.h"

namespace idgen::ctl {

// A sentence for each dependency that would break if the schema were moved away.
Strings find_ties(Db& db, const std::string& schema);

// The next three return objects. Each row has a description, and the type, names and arguments for
// pg_get_object_address().

// The objects outside the schema that must exist beside a copy of it.
Rows find_needs(Db& db, const std::string& schema);

// The types and functions outside the schema that it uses, directly or not, and that belong to no
// extension.
Rows find_borrowed(Db& db, const std::string& schema);

// The tables and functions outside the shards that its functions' bodies seem to use.
Rows find_mentioned(Db& db, const std::string& schema);

bool has_object(Db& db, const Row& object);

// The quoted names of the schemas that hold this schema's own functions, and the types, functions
// and operators that it uses. PostgreSQL's and idgen's objects do not count.
Strings find_schemas_of_code(Db& db, const std::string& schema);

// What takes tickets, in the schema or borrowed by it. Each row has the caller, and the counter,
// which is null if its name is computed.
Rows find_ticket_calls(Db& db, const std::string& schema);

// The roles that the schema's objects name. Each row has a name, and the flag owns_something.
Rows find_roles(Db& db, const std::string& schema);

}  // namespace idgen::ctl
