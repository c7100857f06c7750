// What concerns the horizon, the counters and the windows together: a promotion, and DROP
// EXTENSION.
#pragma once

namespace idgen {

// After a promotion, makes all of them skip ahead at the first use of any, and notes that they
// have. Until then each skips at its own first use after every start, since a copy of the database
// cannot tell which of them already has. The caller holds no mutex.
void settle_promotions();

}  // namespace idgen
