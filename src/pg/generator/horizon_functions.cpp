// The SQL functions that read and move the horizon.
#include "pg/generator/horizon.h"
#include "pg/inheritance.h"
#include "pg/server/arguments.h"
#include "pg/server/clock.h"
#include "pg/server/usage.h"
#include "pg/workers/window_floor.h"

using namespace idgen;

namespace {

// Rounded up, so that the horizon is never short of what was asked for.
UnixMs horizon_arg(FunctionCallInfo fcinfo) {
    const TimestampTz time = DatumGetTimestampTz(required_arg(fcinfo, 0, "target"));
    if (ceil_ms(time) < 0 || ceil_ms(time) >= end_of_time)
        ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
                errmsg("time %s is out of range for the horizon", timestamptz_to_str(time)),
                errhint("Use a finite time, not before 1970."));
    return ceil_ms(time);
}

}  // namespace

SQL_FUNCTION(idgen_horizon) { PG_RETURN_TIMESTAMPTZ(to_timestamp(read_horizon())); }

SQL_FUNCTION(idgen_advance_to) {
    require_writable("idgen_advance_to()");
    require_database_owner("advance the horizon");
    const UnixMs time = horizon_arg(fcinfo);
    const bool force = DatumGetBool(required_arg(fcinfo, 1, "force"));
    const UnixMs horizon = advance_horizon(time, force);
    settle_promotions();  // not before, since it would refuse a leap that `force` accepts
    PG_RETURN_TIMESTAMPTZ(to_timestamp(horizon));
}

SQL_FUNCTION(idgen_reset_horizon) {
    require_writable("idgen_reset_horizon()");
    if (!superuser())
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("must be superuser to reset the horizon"));
    const UnixMs time = horizon_arg(fcinfo);
    const UnixMs horizon = read_horizon();
    reset_horizon(time);
    const UnixMs before = std::max(horizon, window_floor());
    lower_window_floor(time);
    settle_promotions();
    if (time < before)
        ereport(WARNING,
                errmsg("horizon moved back from %s to %s", time_text(before), time_text(time)),
                errdetail("Ids with times between the two can be issued again."));
    PG_RETURN_VOID();
}
