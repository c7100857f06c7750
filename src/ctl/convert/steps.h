// The steps of an online conversion. src/sql/shadow explains the method, and writes the statements.
//
// The swap decides a conversion. Until then the application uses only the original tables, and what
// a killed run has left is dropped by the next, which starts afresh. The swap's transaction records
// the chores that remain, and from then on a later run finishes those.
#pragma once

#include "ctl/convert/request.h"
#include "ctl/db/db.h"
#include "ctl/util/settings.h"

namespace idgen::ctl {

bool is_past_swap(Db& db);

// Runs the chores of a conversion that is past its swap, and drops its work.
void finish_conversion(Db& db, const Settings& settings);

// After an error before the swap, this drops its work if it can.
void convert_online(Db& db, const ConvertRequest& request, const Settings& settings);

// Drops the work of the database's unfinished conversion.
void abort_conversion(Db& db, const Settings& settings, bool dry_run);

}  // namespace idgen::ctl
