// Finds the extension's own relations, and notices when one of them changes.
#pragma once

#include "pg/server/server.h"

namespace idgen {

// Counts the invalidations of own_relation()'s results. Whatever was read from them is good
// while this keeps the value that it had before the reading began.
inline std::uint64_t catalog_version = 1;

// The schema that the extension was installed in, and idgen_private.
Oid extension_schema();
Oid private_schema();

// Locks and returns one of the extension's relations. The name must be a literal.
Oid own_relation(const char* name, LOCKMODE mode, Oid (*schema)() = extension_schema);

// Locks and returns a sequence in idgen_private, or InvalidOid if there is none. That is so of a
// counter that was just dropped, and of the newer sequences before ALTER EXTENSION UPDATE.
Oid private_sequence(const char* name, LOCKMODE mode);

// The transaction that wrote an object's row in a catalog, which is named by its cache. It tells
// the object from a later one with the same OID. InvalidTransactionId if there is no such row.
TransactionId row_version_in(SysCacheIdentifier cache, Oid object);

// Whether a subscription covers the relation.
bool is_subscribed(Oid relid);

void watch_catalog();

}  // namespace idgen
