// What worker pools need beyond SQL: to see past the transaction's snapshot, and to know the
// caller.
#include "pg/generator/horizon.h"
#include "pg/inheritance.h"
#include "pg/map/shard_map.h"
#include "pg/map/worker_pools.h"
#include "pg/server/arguments.h"
#include "pg/server/catalog.h"
#include "pg/server/clock.h"
#include "pg/server/table_scan.h"
#include "pg/server/usage.h"
#include "pg/state/origin.h"
#include "pg/workers/window_floor.h"

using namespace idgen;

namespace {

// A pool's maker holds this lock to the end, which is after its invalidations have been sent. So
// the horizon, read under it, bounds every id of a backend that has yet to hear of the pool: see
// Permit, in generator/horizon.h. The tag is like a Mutex's, but for its last field.
LOCKTAG lock_of_pool(const char* name) {
    LOCKTAG tag{};
    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, ExtensionRelationId, string_hash(name, NAMEDATALEN), 2);
    return tag;
}

// Reads a trigger's new row by column number.
auto new_row(FunctionCallInfo fcinfo, const char* table) {
    const auto* trigger = reinterpret_cast<TriggerData*>(fcinfo->context);
    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
        RelationGetRelid(trigger->tg_relation) != own_relation(table, AccessShareLock))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("function can only be called as a row trigger on \"%s\"", table));
    CommandCounterIncrement();  // one statement may have written both tables
    TupleTableSlot* row =
        TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newslot : trigger->tg_trigslot;
    return [row](int column) {
        bool is_null = false;
        return slot_getattr(row, column, &is_null);
    };
}

[[noreturn]] void overlap_error(int shard, const WorkerPool& pool) {
    ereport(
        ERROR, errcode(ERRCODE_EXCLUSION_VIOLATION),
        errmsg("shard %d cannot be both in the map and in worker pool \"%s\"", shard, pool.name),
        errdetail("The pool has numbers %d to %d.", pool.first, pool.last));
}

// idgen_private.claim_worker(), which no one may call but through here.
Oid claim_function() {
    const std::array<Oid, 3> types{TEXTOID, INTERVALOID, TIMESTAMPTZOID};
    return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("claim_worker"),
                           PointerGetDatum(buildoidvector(types.data(), types.size())),
                           ObjectIdGetDatum(private_schema()));
}

}  // namespace

// These two triggers keep the map and the pools apart. The ShareLock here conflicts with any
// writer of pools, so one of two rivals waits for the other's end, and then sees its rows.
SQL_FUNCTION(idgen_check_shard_is_unpooled) {
    const int shard = DatumGetInt32(new_row(fcinfo, "idgen_shards")(1));
    pool_table(ShareLock);
    if (const WorkerPool* pool = pool_with(read_pools(), shard))
        overlap_error(shard, *pool);
    return PointerGetDatum(nullptr);
}

SQL_FUNCTION(idgen_check_pool_is_unmapped) {
    const WorkerPool pool = pool_from(new_row(fcinfo, "idgen_worker_pools"));
    const LOCKTAG lock = lock_of_pool(pool.name);
    LockAcquire(&lock, ExclusiveLock, false, false);
    for_each_row(own_relation("idgen_shards", AccessShareLock), [&pool](auto column) {
        const int shard = DatumGetInt32(column(1));
        if (pool.first <= shard && shard <= pool.last)
            overlap_error(shard, pool);
    });
    return PointerGetDatum(nullptr);
}

SQL_FUNCTION(idgen_claim_worker) {
    require_writable("idgen_claim_worker()");
    const char* name = TextDatumGetCString(required_arg(fcinfo, 0, "pool"));
    const Datum ttl = required_arg(fcinfo, 1, "ttl");

    const LOCKTAG lock = lock_of_pool(name);
    const bool was_held = LockAcquire(&lock, ExclusiveLock, false, false) != LOCKACQUIRE_OK;
    const WorkerPool* pool = pool_named(read_pools(), name);
    if (pool == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("worker pool \"%s\" does not exist", excerpt(name)),
                errhint("Create it with idgen_create_worker_pool()."));
    require_usage("worker pool", name, NameStr(pool->usable_by));
    refuse_subscriber_copy("lend worker numbers");
    require_may_lend(name);
    if (was_held)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("worker pool \"%s\" is not yet committed", name),
                errdetail("Until it is, other sessions can issue ids with its numbers."),
                errhint("Claim in a later transaction."));

    settle_promotions();
    const UnixMs horizon = check_clock().horizon;
    const UnixMs floor = std::max(horizon, window_floor());
    const Datum claim = OidFunctionCall3(claim_function(), CStringGetTextDatum(name), ttl,
                                         TimestampTzGetDatum(to_timestamp(floor)));
    LockRelease(&lock, ExclusiveLock, false);
    return claim;
}

// Returns the time by which a lease must not have ended if it is to go on. That is the cutoff where
// it is ahead of the clock: an old primary may have lent the number again by then.
SQL_FUNCTION(idgen_check_lease_clock) {
    require_writable("idgen_renew_worker()");
    refuse_subscriber_copy("lend worker numbers");
    settle_promotions();
    const CheckedClock clock = check_clock();
    note_window_end(PG_ARGISNULL(0) ? 0 : ceil_ms(PG_GETARG_TIMESTAMPTZ(0)));
    PG_RETURN_TIMESTAMPTZ(to_timestamp(std::max(clock.now, clock.cutoff)));
}
