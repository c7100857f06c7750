// Worker pools: ranges of shard numbers that are lent to applications.
#pragma once

#include "pg/server.h"

namespace idgen {

struct WorkerPool {
    const char* name;
    int first;
    int last;
    NameData usable_by;
};

// A List of WorkerPool, as they are now, whatever the transaction's snapshot.
List* read_pools();

// The pool that has this number, or null.
const WorkerPool* pool_with(const List* pools, int number);

}  // namespace idgen
