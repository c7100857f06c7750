// Keeping routers like the shards' tables. A router's tables are altered and never replaced, so
// that the grants and views on them stay.
#pragma once

#include "ctl/router/routes.h"
#include "ctl/script/rollout.h"

namespace idgen::ctl {

// Mends all that differs in one of a router's tables, or refuses. Returns whether anything did.
bool renew_parent(const Fleet& fleet, const Node& node, const Parent& parent, bool dry_run);

// Rehearses a migration, and then each router's renewal to the tables as the migration left them.
// Refuses if either fails. If there is no router, does nothing and returns false.
bool rehearse_with_routers(const Fleet& fleet, const Rollout& rollout);

// After a migration: renews every router, and the guards.
void renew_routers(const Fleet& fleet);

// Refuses what would stop the guards, or the upgrade of a router from an earlier release. This
// works before the extension's update too.
void require_upgradable_routers(const Fleet& fleet);

// After the extension's update: gives routers of earlier releases the guards, triggers, defaults
// and options that a new one has. Their columns stay as they are.
void upgrade_routers(const Fleet& fleet);

}  // namespace idgen::ctl
