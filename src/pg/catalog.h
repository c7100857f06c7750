// Finds the extension's own relations, and notices when one of them changes.
#pragma once

#include "pg/server.h"

namespace idgen {

// Counts the invalidations of own_relation()'s results. Whatever was read from them is good
// while this keeps the value that it had before the reading began.
inline std::uint64_t catalog_version = 1;

Oid extension_schema();

// Locks and returns the relation of this name, which must be a literal, in the extension's schema.
Oid own_relation(const char* name, LOCKMODE mode);

void watch_catalog();

}  // namespace idgen
