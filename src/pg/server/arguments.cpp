#include "pg/server/arguments.h"

#include "core/layout_text.h"

namespace idgen {

void null_argument_error(const char* name) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", name));
}

void shard_range_error(int shard, int max_shard) {
    ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
            errmsg("shard %d is out of range", shard),
            errhint("Shard numbers run from 0 to %d.", max_shard));
}

void id_range_error(const Layout& layout, std::int64_t id) {
    ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
            errmsg("id %lld is out of range", static_cast<long long>(id)),
            errhint("Ids run from 0 to %lld.", static_cast<long long>(layout.max_id())));
}

void not_writable_error(const char* function) {
    PreventCommandDuringRecovery(function);
    PreventCommandIfReadOnly(function);
    PreventCommandIfParallelMode(function);
}

const char* excerpt(const char* text) {
    constexpr int most_bytes = 200;
    const auto length = static_cast<int>(strnlen(text, most_bytes + 1));
    if (length <= most_bytes)
        return text;
    return psprintf("%.*s...", pg_mbcliplen(text, most_bytes + 1, most_bytes), text);
}

char* layout_text(const Layout& layout) { return pstrdup(format_layout(layout).data()); }

Datum result_row(FunctionCallInfo fcinfo, std::initializer_list<Datum> values) {
    // A set-returning function's fn_extra is taken, and leads to a place for the descriptor.
    FmgrInfo* function = fcinfo->flinfo;
    TupleDesc& row_type = function->fn_retset
                              ? static_cast<FuncCallContext*>(function->fn_extra)->tuple_desc
                              : reinterpret_cast<TupleDesc&>(function->fn_extra);
    if (row_type == nullptr) {
        MemoryContext caller = MemoryContextSwitchTo(function->fn_mcxt);
        TupleDesc described = nullptr;
        if (get_call_result_type(fcinfo, nullptr, &described) != TYPEFUNC_COMPOSITE ||
            described->natts != static_cast<int>(values.size()))
            elog(ERROR, "function's result type does not match its library");
        row_type = BlessTupleDesc(described);
        MemoryContextSwitchTo(caller);
    }
    auto* nulls = static_cast<bool*>(palloc0(values.size()));
    return HeapTupleGetDatum(heap_form_tuple(row_type, const_cast<Datum*>(values.begin()), nulls));
}

}  // namespace idgen

SQL_FUNCTION(idgen_excerpt) {
    PG_RETURN_TEXT_P(cstring_to_text(idgen::excerpt(text_to_cstring(PG_GETARG_TEXT_PP(0)))));
}
