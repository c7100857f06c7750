// The checks that SQL functions share, one for each rule.
#pragma once

#include "core/layout.h"
#include "pg/server/server.h"

namespace idgen {

[[noreturn, gnu::cold]] void null_argument_error(const char* name);
[[noreturn, gnu::cold]] void shard_range_error(int shard, int max_shard);
[[noreturn, gnu::cold]] void id_range_error(const Layout& layout, std::int64_t id);
[[gnu::cold]] void not_writable_error(const char* function);

// As much of a user's text as a message should repeat.
const char* excerpt(const char* text);

// The canonical spelling, palloc'd.
char* layout_text(const Layout& layout);

// For functions that are not STRICT because a null result would pass for an id.
inline Datum required_arg(FunctionCallInfo fcinfo, int n, const char* name) {
    if (PG_ARGISNULL(n))
        null_argument_error(name);
    return PG_GETARG_DATUM(n);
}

// The last argument of the overload that has one, else the default layout.
inline const Layout& layout_arg(FunctionCallInfo fcinfo, int n) {
    if (n >= PG_NARGS())
        return default_layout;
    return *reinterpret_cast<const Layout*>(DatumGetPointer(required_arg(fcinfo, n, "layout")));
}

inline std::int64_t id_arg(FunctionCallInfo fcinfo, int n, const Layout& layout) {
    const std::int64_t id = PG_GETARG_INT64(n);
    if (!layout.holds_id(id))
        id_range_error(layout, id);
    return id;
}

inline int shard_arg(FunctionCallInfo fcinfo, int n, int max_shard) {
    const int shard = DatumGetInt32(required_arg(fcinfo, n, "shard"));
    if (shard < 0 || shard > max_shard)
        shard_range_error(shard, max_shard);
    return shard;
}

// Checked on every call, though few calls write, so that the error does not come and go.
// Transactions on a standby are read-only.
inline void require_writable(const char* function) {
    if (XactReadOnly || IsInParallelMode())
        not_writable_error(function);
}

// The row that a function with OUT parameters returns, none of it null.
Datum result_row(FunctionCallInfo fcinfo, std::initializer_list<Datum> values);

}  // namespace idgen
