// Proving that two copies of a schema are equal.
#pragma once

#include "ctl/db/db.h"

namespace idgen::ctl {

using Fingerprint = std::map<std::string, std::string>;  // object -> what it is or holds

// The queries that make up a schema's fingerprint. Each returns the columns object and facts, and
// must run with the same settings as a Db's session. The first describes the definitions, and each
// of the others a table's rows.
Strings fingerprint_queries(Db& db, const std::string& schema);
std::string definitions_query(const std::string& schema);

// Runs such queries in the caller's transaction, without holding all the tables' locks at once.
Fingerprint take_fingerprint(Db& db, const Strings& queries);

// A subquery that lists the columns of the table c, a row of pg_class, as expressions whose hashes
// are the same on any node.
extern const char* const hashed_columns_query;

// An aggregate expression for the count and the checksum of the rows, given such a list.
std::string checksum(const std::string& hashed_columns);

// Statements that give any session the settings of this one, until the end of its transaction.
std::string own_settings(Db& db);

// A line for each object that differs, or is on one side only. The names are those of the nodes.
Strings differences(const Fingerprint& source, const std::string& source_name,
                    const Fingerprint& target, const std::string& target_name);

}  // namespace idgen::ctl
