// The floor: a durable time, one per database, that all new windows begin after.
//
// The table of workers normally keeps a number's windows apart. The floor stands in for the rows
// that it has lost, in a failover or to pg_restore --clean.
#pragma once

#include "core/layout.h"

namespace idgen {

// None of these does anything before the extension has been updated to a version with a floor.

// It skips first, if a promotion calls for that.
UnixMs window_floor();

void lower_window_floor(UnixMs time);

// These note in shared memory when a new window ends, and when all the stored ones do. The next
// installation's floor is then after that.
void note_window_end(UnixMs time);
void remember_windows();
void inherit_windows();

}  // namespace idgen
