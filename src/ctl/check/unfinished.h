// What check and status both say of an unfinished move.
#pragma once

#include <cstdint>

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

// The size of the move's change log, or 0 if it has none or its source is down.
int64_t log_bytes(const Fleet& fleet, const MoveRecord& move);

}  // namespace idgen::ctl
