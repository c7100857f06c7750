// What confinement.cpp and confined_sequences.cpp share.
#pragma once

#include "pg/server/server.h"

namespace idgen {

// Whether the session is running a script of idgenctl's.
bool is_confined();

Oid function_named(const char* name);

// Adds to a set that outlasts the transaction.
void remember(List*& list, Oid object);

// Call this before each run of a script.
void watch_sequences();

// Call this with each function that a script is about to run.
void refuse_unchecked_setval(Oid function);

}  // namespace idgen
