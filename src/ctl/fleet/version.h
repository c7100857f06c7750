// Comparing a database's version of the extension with idgenctl's own.
#pragma once

#include "ctl/db/db.h"
#include "ctl/util/settings.h"
#include "ctl/util/version.h"

namespace idgen::ctl {

// Refuses a database that has another version of the extension, and names the step to take, unless
// the command takes any version. So only such commands need to know what older releases lack.
void require_own_version(const Db& db, const Settings& settings);

// Whether the database's extension is older than idgenctl.
bool needs_upgrade(const Db& db);

}  // namespace idgen::ctl
