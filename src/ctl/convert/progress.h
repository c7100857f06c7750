// The record of a conversion that has done some of its parts, and not all. It lets --abort say what
// it cannot undo.
#pragma once

#include "ctl/convert/request.h"

namespace idgen::ctl {

// Refuses to go on with the work that this role has left, unless it has the user's privileges
// anyway.
void require_own_conversion(Db& db, const std::string& role);

// Call it in the transaction of the part's swap. The last part removes the record.
void record_progress(Db& db, const ConvertRequest& part);

Strings swapped_tables(Db& db);
void forget_progress(Db& db);

}  // namespace idgen::ctl
