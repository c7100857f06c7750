// Comparing a database's version of the extension with idgenctl's own.
#pragma once

#include "ctl/db/db.h"
#include "ctl/fleet/fleet.h"
#include "ctl/util/settings.h"
#include "ctl/util/version.h"

namespace idgen::ctl {

// Refuses a database that has another version of the extension, and names the step to take, unless
// the command takes any version. So only such commands need to know what older releases lack.
void require_own_version(const Db& db, const Settings& settings);

// Whether the database's extension is older than idgenctl.
bool needs_upgrade(const Db& db);

// GOING: no new callers.
constexpr Version version_1_1 = {1, 1, 0};
bool has_version(const Db& db, const Version& least);
void require_version(const Fleet& fleet, const Version& least, const std::string& purpose);

}  // namespace idgen::ctl
