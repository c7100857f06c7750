// The triggers that several of the extension's tables share.
#include "pg/server/server.h"

namespace {

const TriggerData& trigger_data(FunctionCallInfo fcinfo) {
    if (!CALLED_AS_TRIGGER(fcinfo))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("function can only be called as a trigger"));
    return *reinterpret_cast<TriggerData*>(fcinfo->context);
}

}  // namespace

// Makes a change to a table's rows count as an invalidation of the table.
SQL_FUNCTION(idgen_invalidate) {
    CacheInvalidateRelcache(trigger_data(fcinfo).tg_relation);
    return Datum{};
}

// Discards a change that comes from another server. A trigger that is ENABLE REPLICA would discard
// too much: people also set session_replication_role to load a dump.
SQL_FUNCTION(idgen_skip_replicated) {
    const TriggerData& trigger = trigger_data(fcinfo);
    if (IsLogicalWorker() || idgen::has_replication_origin())
        return Datum{};
    return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(trigger.tg_event) ? trigger.tg_newtuple
                                                                     : trigger.tg_trigtuple);
}
