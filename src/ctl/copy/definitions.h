// Noticing DDL on a schema or on tables, which no lock or trigger of ours can stop.
#pragma once

#include "ctl/db/db.h"

namespace idgen::ctl {

// A hash that changes with any DDL in the schema, but not with TRUNCATE or VACUUM. Its cost depends
// only on the schema's own objects.
std::string definitions_version(Db& db, const std::string& schema);

// The same for the tables of an oid[], and for what depends on them directly.
std::string tables_version(Db& db, const std::string& oids);

// A value that changes when a table is truncated or rewritten, or a materialized view is refreshed.
std::string files_version(Db& db, const std::string& schema);

}  // namespace idgen::ctl
