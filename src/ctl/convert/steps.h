// The steps of an online conversion. src/sql/convert/online_twins.sql explains the method. The extension
// writes the statements, and works out from the catalogs which are still needed. So a run can be
// killed at any point, and the next one goes on from there.
#pragma once

#include "ctl/convert/request.h"
#include "ctl/db/db.h"

namespace idgen::ctl {

void convert_online(Db& db, const ConvertRequest& request);

// Removes the twins of the database's unfinished conversion.
void abort_conversion(Db& db, bool dry_run);

}  // namespace idgen::ctl
