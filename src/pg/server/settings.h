// The idgen.* settings. Ordinary roles can change none of them.
#pragma once

#include "core/tick_rule.h"

namespace idgen::settings {

inline constexpr int off = -1;

inline int max_drift_ms = 1000;
inline int max_clock_lag_ms = off;
inline int max_clock_jump_s = 30 * 24 * 60 * 60;
inline int max_layouts = 16;
inline int max_counters = 10'000;
inline int failover_clock_margin_ms = 2 * 60 * 1000;
inline int failover_lease_margin_ms = 60 * 60 * 1000;
inline int failover_ticket_margin = 100'000'000;
inline int node_shard = off;
inline bool wait_for_standbys = true;

inline Pace pace() { return {max_drift_ms, max_clock_lag_ms == off ? no_limit : max_clock_lag_ms}; }

// pace().free_lead_ms() in fewer instructions. Taken as unsigned, `off` is the greatest value.
inline std::int64_t free_lead_ms() { return std::min<unsigned>(max_drift_ms, max_clock_lag_ms); }

inline bool is_leap(std::int64_t ahead_ms) {
    return max_clock_jump_s != off && ahead_ms > max_clock_jump_s * std::int64_t{1000};
}

void define();

}  // namespace idgen::settings
