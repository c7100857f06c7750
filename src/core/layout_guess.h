// Which preset a table's ids come from, judged by the newest. Only a database that still has an
// earlier release's script asks this. Today's has a twin in src/sql/convert/ids.sql.
#pragma once

#include "core/presets.h"

namespace idgen {

// The preset that gives the id the latest time up to `limit`. Null if all put it later.
constexpr const Preset* likeliest_preset(std::int64_t id, UnixMs limit) {
    const Preset* best = nullptr;
    for (const Preset& preset : presets) {
        if (!preset.layout.holds_id(id) || preset.layout.time_of(id) > limit)
            continue;
        if (best == nullptr || preset.layout.time_of(id) > best->layout.time_of(id))
            best = &preset;
    }
    return best;
}

}  // namespace idgen
