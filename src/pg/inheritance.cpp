#include "pg/inheritance.h"

#include "pg/generator/horizon.h"
#include "pg/server/arguments.h"
#include "pg/server/catalog.h"
#include "pg/tickets/counters.h"
#include "pg/workers/window_floor.h"

namespace idgen {

// A write to idgen_private.origin on this timeline says that the work is done.
void settle_promotions() {
    static bool is_settled;
    if (is_settled || current_timeline() == 1)
        return;
    const Oid origin = private_sequence("origin", RowExclusiveLock);
    if (origin == InvalidOid)
        return;
    is_settled = !Promotions::since(last_write(origin));
    // Others need not wait for this, since each thing also looks after itself.
    if (const Mutex mutex = Mutex::of_sequence(origin); !is_settled && mutex.try_lock()) {
        start_permit();
        window_floor();
        if (settle_counters())
            write_sequence(origin, peek_at_sequence(origin));
        mutex.unlock();
    }
    UnlockRelationOid(origin, RowExclusiveLock);
}

}  // namespace idgen

using namespace idgen;

// For the event trigger that runs before something is dropped. Shared memory may know nothing yet
// of what is stored, and is all that outlasts DROP EXTENSION.
SQL_FUNCTION(idgen_remember) {
    require_writable("idgen_private.remember()");
    renew_origin();
    remember_horizon();
    remember_counters();
    remember_windows();
    PG_RETURN_VOID();
}

// For the install script. The horizon and the counters take their share when they are first set.
SQL_FUNCTION(idgen_inherit) {
    require_writable("idgen_private.inherit()");
    keep_earlier_slots();
    inherit_windows();
    PG_RETURN_VOID();
}
