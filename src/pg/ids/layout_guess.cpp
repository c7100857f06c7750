// Only the released scripts call this, from idgen_convert_column().
#include "core/layout_guess.h"
#include "pg/server/clock.h"

using namespace idgen;

SQL_FUNCTION(idgen_likeliest_preset) {
    const Preset* preset = likeliest_preset(PG_GETARG_INT64(0), floor_ms(PG_GETARG_TIMESTAMPTZ(1)));
    if (preset == nullptr)
        PG_RETURN_NULL();
    PG_RETURN_POINTER(&preset->layout);
}
