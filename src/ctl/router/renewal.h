// Keeping routers like the shards' tables. A router's tables are altered and never replaced, so
// that the grants and views on them stay.
#pragma once

#include "ctl/fleet/fleet.h"
#include "ctl/router/routes.h"
#include "ctl/script/migration.h"

namespace idgen::ctl {

// Mends all of a parent's differences, or refuses. Returns whether there were any.
bool renew_parent(const Fleet& fleet, const Node& node, const Parent& parent, bool dry_run);

// These refuse a migration's file that the routers could not follow.
Checks migration_checks(const Fleet& fleet);

// After a migration: renews every router, and the guards.
void renew_routers(const Fleet& fleet);

// After the extension's update: gives routers of earlier releases the guards, triggers, defaults
// and options that a new one has. Their columns stay as they are.
void upgrade_routers(const Fleet& fleet, bool dry_run);

}  // namespace idgen::ctl
