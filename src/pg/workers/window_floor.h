// The floor: a durable time, one per database, that all new windows begin after.
//
// The table of workers normally keeps a number's windows apart. The floor stands in for the rows
// that it has lost, in a failover or to pg_restore --clean.
#pragma once

#include "core/layout.h"

namespace idgen {

// Each of these skips first, if a promotion calls for that. None does anything before the extension
// has been updated to a version with a floor.
UnixMs window_floor();

// Notes in shared memory that a window ends at this time, for a later installation to inherit.
void note_window_end(UnixMs time);

void lower_window_floor(UnixMs time);

}  // namespace idgen
