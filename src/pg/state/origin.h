// Notices that this database is a copy that pg_createsubscriber made.
//
// Unlike a promoted standby, such a copy lives on beside its original, which it no longer follows
// for counters. It has the original's catalogs under a new system identifier. pg_upgrade changes
// the identifier too, but writes the catalogs anew. So idgen_private.origin holds a mark with two
// halves: the identifier, and the transaction that wrote the sequence's own row in pg_sequence.
// generator/origin.sql has the same test for SQL, and ends the state.
#pragma once

namespace idgen {

bool is_subscriber_copy();

// Fails in such a copy. `action` completes "cannot ...".
void refuse_subscriber_copy(const char* action);

// Writes the mark again if pg_upgrade has made it void. A copy stays marked as one.
void renew_origin();

}  // namespace idgen
