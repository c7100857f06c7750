// The record of a conversion that has done some of its parts, and not all. It lets --abort say what
// it cannot undo.
#pragma once

#include "ctl/convert/request.h"

namespace idgen::ctl {

// Call it in the transaction of the part's swap. The last part removes the record.
void record_progress(Db& db, const ConvertRequest& part);

Strings swapped_tables(Db& db);
void forget_progress(Db& db);

}  // namespace idgen::ctl
