// The id_layout type. Every value is checked on its way in, so other code may trust it.
#include "core/layout_text.h"
#include "core/presets.h"
#include "pg/server/arguments.h"

using namespace idgen;

namespace {

Datum layout_datum(const Layout& layout) {
    auto* copy = static_cast<Layout*>(palloc(sizeof(Layout)));
    *copy = layout;
    return PointerGetDatum(copy);
}

bool are_equal(FunctionCallInfo fcinfo) {
    return layout_arg(fcinfo, 0).canonical() == layout_arg(fcinfo, 1).canonical();
}

const char* preset_names() {
    StringInfoData names;
    initStringInfo(&names);
    for (const Preset& preset : presets)
        appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "", preset.name.data());
    return names.data;
}

struct Explanation {
    int sqlstate;
    const char* detail;
    const char* hint;
};

Explanation explain(const ParsedLayout& parsed) {
    constexpr int malformed = ERRCODE_INVALID_TEXT_REPRESENTATION;
    constexpr int oversized = ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE;
    const char* culprit = excerpt(
        pnstrdup(parsed.culprit.empty() ? "" : parsed.culprit.data(), parsed.culprit.size()));
    switch (parsed.error) {
        case LayoutError::unknown_preset:
            return {malformed, psprintf("There is no preset \"%s\".", culprit),
                    psprintf("A layout begins with one of: %s.", preset_names())};
        case LayoutError::unknown_option:
            return {malformed, psprintf("There is no option \"%s\".", culprit),
                    "The options are epoch, tick_ms, time_bits, shard_bits and sequence_bits."};
        case LayoutError::repeated_option:
            return {malformed, psprintf("Option \"%s\" is given twice.", culprit),
                    "Give each option once."};
        case LayoutError::bad_epoch:
            return {malformed, psprintf("\"%s\" does not give an epoch.", culprit),
                    "Write epoch=2020-01-01, epoch=2020-01-01T12:00:00Z, or Unix milliseconds."};
        case LayoutError::bad_number:
            return {malformed, psprintf("\"%s\" does not give a whole number.", culprit),
                    "Write an option as in shard_bits=8."};
        case LayoutError::out_of_range:
            return {oversized, psprintf("\"%s\" is out of range.", culprit),
                    psprintf("The epoch is not before 1970, tick_ms is 1 to %d, time_bits 1 to %d, "
                             "shard_bits at most %d, and sequence_bits at most %d.",
                             max_tick_ms, max_id_bits, max_shard_bits, max_sequence_bits)};
        case LayoutError::too_wide:
            return {oversized, "The fields do not fit.",
                    psprintf("Leave the time at least one bit, and use at most %d in all.",
                             max_id_bits)};
        case LayoutError::too_late:
            return {oversized, "The layout would outlast the range of timestamptz.",
                    "Give a smaller time_bits."};
        case LayoutError::none:
            break;
    }
    pg_unreachable();
}

// Nobody's epoch is in the early 1970s, but a date or Unix seconds read as milliseconds is. It
// stays valid, since ids may have been made with it.
void warn_of_early_epoch(const char* text, const Layout& layout) {
    const char* digits = psprintf("%lld", static_cast<long long>(layout.epoch_ms));
    if (strlen(digits) < 4 || strlen(digits) > 10 || strstr(text, digits) == nullptr)
        return;
    ereport(WARNING, errcode(ERRCODE_WARNING),
            errmsg("epoch %s is read as milliseconds, and so lies in 1970", digits),
            errhint("Write a date as in epoch=2020-01-01. Unix seconds need three more zeros."));
}

}  // namespace

SQL_FUNCTION(id_layout_in) {
    const char* text = PG_GETARG_CSTRING(0);
    const ParsedLayout parsed = parse_layout(text);
    if (parsed.error != LayoutError::none) {
        const Explanation why = explain(parsed);
        ereport(ERROR, errcode(why.sqlstate), errmsg("invalid id layout \"%s\"", excerpt(text)),
                errdetail("%s", why.detail), errhint("%s", why.hint));
    }
    warn_of_early_epoch(text, parsed.layout);
    return layout_datum(parsed.layout);
}

SQL_FUNCTION(id_layout_out) { PG_RETURN_CSTRING(layout_text(layout_arg(fcinfo, 0))); }

SQL_FUNCTION(id_layout_recv) {
    auto* message = reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
    const auto byte = [message] { return static_cast<std::uint8_t>(pq_getmsgbyte(message)); };
    Layout layout{};
    layout.epoch_ms = pq_getmsgint64(message);
    layout.tick_ms = static_cast<std::int32_t>(pq_getmsgint(message, 4));
    layout.time_bits = byte();
    layout.shard_bits = byte();
    layout.sequence_bits = byte();
    const std::uint8_t order = byte();
    layout.shard_last = order == 1;
    if (order > 1 || !layout.valid())
        ereport(
            ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
            errmsg("invalid external id layout"),
            errdetail("It has epoch %lld, tick_ms %d, fields of %d, %d and %d bits, and order %d.",
                      static_cast<long long>(layout.epoch_ms), layout.tick_ms, layout.time_bits,
                      layout.shard_bits, layout.sequence_bits, order));
    return layout_datum(layout);
}

SQL_FUNCTION(id_layout_send) {
    const Layout& layout = layout_arg(fcinfo, 0);
    StringInfoData message;
    pq_begintypsend(&message);
    pq_sendint64(&message, layout.epoch_ms);
    pq_sendint32(&message, layout.tick_ms);
    pq_sendbyte(&message, layout.time_bits);
    pq_sendbyte(&message, layout.shard_bits);
    pq_sendbyte(&message, layout.sequence_bits);
    pq_sendbyte(&message, layout.shard_last ? 1 : 0);
    PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

SQL_FUNCTION(id_layout_eq) { PG_RETURN_BOOL(are_equal(fcinfo)); }

SQL_FUNCTION(id_layout_ne) { PG_RETURN_BOOL(!are_equal(fcinfo)); }
