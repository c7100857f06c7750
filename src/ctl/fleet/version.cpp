#include "ctl/fleet/version.h"

#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

void require_own_version(const Db& db, const Settings& settings) {
    if (db.extension_version().empty() || db.extension_version() == own_version()) {
        return;
    }
    const std::string message = compose("%s has idgen %s, and this is idgenctl %s", db.label(),
                                        db.extension_version(), own_version());
    if (!settings.takes_any_version) {
        throw Error(Exit::refused, message,
                    needs_upgrade(db)
                        ? R"(Run "idgenctl upgrade" first, or ALTER EXTENSION idgen UPDATE there.)"
                        : "Use the idgenctl of that release.");
    }
    if (!needs_upgrade(db)) {
        warn(message);
    }
}

bool needs_upgrade(const Db& db) {
    return parse_version(db.extension_version()) < parse_version(own_version());
}

}  // namespace idgen::ctl
