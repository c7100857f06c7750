// Proving that two copies of a schema are equal.
#pragma once

#include <map>
#include <string>

#include "ctl/db/db.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

using Fingerprint = std::map<std::string, std::string>;  // object -> what it is or holds

Fingerprint take_fingerprint(Db& db, const std::string& schema);

// The part of the fingerprint that describes the definitions, and not the rows.
Fingerprint take_definitions(Db& db, const std::string& schema);

// A subquery that lists the columns of the table c, a row of pg_class, as expressions whose hashes
// are the same on any node.
extern const char* const hashed_columns_query;

// An aggregate expression for the count and the checksum of the rows, given such a list.
std::string checksum(const std::string& hashed_columns);

// The queries that make up a fingerprint, for a copy that only another session can see. Each
// returns the columns object and facts, and must run with the same settings as a Db's session.
Strings fingerprint_queries(Db& db, const std::string& schema);
void add_facts(Fingerprint& fingerprint, Db& db, const std::string& query);

// Statements that give any session the settings of this one, until the end of its transaction.
std::string own_settings(Db& db);

// A line for each object that differs, or is on one side only. The names are those of the nodes.
Strings differences(const Fingerprint& source, const std::string& source_name,
                    const Fingerprint& target, const std::string& target_name);

}  // namespace idgen::ctl
