// What concerns the horizon, the counters and the windows together: a promotion, and DROP
// EXTENSION.
#pragma once

namespace idgen {

// After a promotion, makes all of them skip ahead at the first use of any. Each would do so at its
// own first use, but pg_upgrade and CREATE DATABASE write sequences anew, and lose a skip that is
// still to come. The caller holds no mutex.
void settle_promotions();

}  // namespace idgen
