#include "pg/server/settings.h"

#include "pg/server/server.h"

namespace idgen::settings {
namespace {

void define_int(const char* name, int& value, int min, int unit, const char* summary,
                const char* detail = nullptr) {
    DefineCustomIntVariable(name, summary, detail, &value, value, min, INT_MAX, PGC_SUSET, unit,
                            nullptr, nullptr, nullptr);
}

// The last value that the configuration files give a setting, or null.
const char* value_in_files(const char* name) {
    ConfigVariable* first = nullptr;
    ConfigVariable* last = nullptr;
    for (const char* file : std::array<const char*, 2>{ConfigFileName, PG_AUTOCONF_FILENAME})
        if (!ParseConfigFile(file, false, nullptr, 0, 0, DEBUG1, &first, &last))
            return nullptr;
    const char* value = nullptr;
    for (const ConfigVariable* line = first; line != nullptr; line = line->next)
        if (!line->ignore && pg_strcasecmp(line->name, name) == 0)
            value = line->value;
    return value;
}

// Only the server's configuration may set this. Citus copies ALTER DATABASE ... SET to every node,
// and a dump carries it to other servers, which would then share the number.
void define_node_shard() {
    const char* name = "idgen.node_shard";
    const bool had_placeholder = GetConfigOption(name, true, false) != nullptr;
    DefineCustomIntVariable(name, "Sets the shard number that next_node_id() uses on this server.",
                            "No two servers may have the same. -1 means none.", &node_shard, off,
                            off, (1 << max_shard_bits) - 1, PGC_SIGHUP, 0, nullptr, nullptr,
                            nullptr);

    // The server has just rejected any value that came from the role, the database or the client.
    // But that value had replaced the configuration's in the placeholder, so fetch that one again.
    if (had_placeholder && node_shard == off)
        if (const char* value = value_in_files(name))
            SetConfigOption(name, value, PGC_SIGHUP, PGC_S_FILE);
}

}  // namespace

void define() {
    define_int("idgen.max_drift", max_drift_ms, 0, GUC_UNIT_MS,
               "Sets how far a burst of ids may run ahead of the clock before it waits.");
    define_int("idgen.max_clock_lag", max_clock_lag_ms, off, GUC_UNIT_MS,
               "Sets how far the clock may be behind the next id before that is an error.",
               "-1 lets ids run ahead of a clock that stepped back.");
    define_int("idgen.max_clock_jump", max_clock_jump_s, off, GUC_UNIT_S,
               "Sets how far the clock may leap ahead before ids are refused.",
               "-1 accepts any leap.");
    define_int("idgen.max_layouts", max_layouts, 0, 0,
               "Sets how many layouts besides the presets each role may use in one database.");
    define_int("idgen.max_counters", max_counters, 0, 0,
               "Sets how many ticket counters one database may have.");
    define_int("idgen.failover_clock_margin", failover_clock_margin_ms, 0, GUC_UNIT_MS,
               "Sets how far ids skip ahead after a promotion.",
               "The old primary's clock may have been ahead of this server's by that much.");
    define_int("idgen.failover_lease_margin", failover_lease_margin_ms, 0, GUC_UNIT_MS,
               "Sets how far new leases skip ahead after a promotion, at least.",
               "The old primary may have granted a lease of that length.");
    define_int("idgen.failover_ticket_margin", failover_ticket_margin, 0, 0,
               "Sets how many tickets each counter skips after a promotion.");
    // All sessions issue from one reservation, so none may choose how durable it is.
    DefineCustomBoolVariable("idgen.wait_for_standbys",
                             "Makes reservations wait for the synchronous standbys.", nullptr,
                             &wait_for_standbys, true, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
    define_node_shard();
    static bool can_recheck = true;  // see idgen_private.can_recheck()
    DefineCustomBoolVariable("idgen.can_recheck", "Shows that the library can recheck statements.",
                             nullptr, &can_recheck, true, PGC_INTERNAL,
                             GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, nullptr, nullptr, nullptr);
    MarkGUCPrefixReserved("idgen");
}

}  // namespace idgen::settings
