#include "pg/inheritance.h"

#include "pg/generator/horizon.h"
#include "pg/server/arguments.h"
#include "pg/server/catalog.h"
#include "pg/tickets/counters.h"
#include "pg/workers/window_floor.h"

namespace idgen {
namespace {

// When the transaction began that last tried to settle. The counters that it made skip stay locked
// until it ends, so any more are left to another.
TimestampTz last_attempt;

// Returns false if there is more to do. The caller holds the sequence's mutex.
bool settle(Oid settled) {
    // An update from a release without this sequence has only the others' pages to go by.
    const bool is_first = !read_sequence(settled);
    const bool is_owed = Promotions::missed_by(settled) || (is_first && current_timeline() > 1);
    if (is_owed) {
        start_permit();
        window_floor();
        if (!settle_counters())
            return false;
    }
    if (is_owed || is_first) {
        write_sequence(settled, static_cast<std::int64_t>(GetXLogInsertRecPtr()));
        XLogFlush(XactLastRecEnd);
    }
    renew_origin();
    plant_canary();
    return true;
}

}  // namespace

void settle_promotions() {
    if (is_settled() || last_attempt == GetCurrentTransactionStartTimestamp())
        return;
    const Oid settled = private_sequence("settled", RowExclusiveLock);
    if (settled == InvalidOid)
        return;
    // Others need not wait for this, since each sequence also skips at its own first use.
    if (const Mutex mutex = Mutex::of_sequence(settled); mutex.try_lock()) {
        is_settled() = settle(settled);
        last_attempt = GetCurrentTransactionStartTimestamp();
        mutex.unlock();
    }
    UnlockRelationOid(settled, RowExclusiveLock);
}

}  // namespace idgen

using namespace idgen;

// For the event trigger that runs before something is dropped. Shared memory may know nothing yet
// of what is stored, and is all that outlasts DROP EXTENSION.
SQL_FUNCTION(idgen_remember) {
    require_writable("idgen_private.remember()");
    if (read_origin() != Origin::unsettled_upgrade)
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

// Shared memory may speak of an earlier installation, or of an update that was rolled back.
SQL_FUNCTION(idgen_settle) {
    require_writable("idgen_private.settle()");
    if (!read_sequence(own_relation("settled", RowExclusiveLock, private_schema))) {
        is_settled() = false;
        last_attempt = 0;
    }
    settle_promotions();
    PG_RETURN_VOID();
}
