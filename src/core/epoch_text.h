// Reads a layout's epoch. The server's own date parser will not do: it obeys TimeZone and
// DateStyle and knows words like "now", and a layout must mean one thing for ever.
#pragma once

#include <optional>

#include "core/layout.h"
#include "core/scanner.h"

namespace idgen {

// Takes Unix milliseconds, or YYYY-MM-DD[(T| )HH:MM[:SS[.mmm]][Z|±HH[[:]MM]]], by default in UTC.
std::optional<UnixMs> take_epoch(Scanner& in);

}  // namespace idgen
