// The integer columns that sequences fill, and how close each is to its end.
#pragma once

#include "ctl/db/db.h"

namespace idgen::ctl {

// A row for each such column that is not inherited, in no order. It needs no idgen in the database.
//   key, type, sequence
//   last_value, percent_used  null if this role may not read the sequence
//   narrow                    a JSON array of the columns below bigint that refer to it
//   narrow_text               the first few of those, for people
//   bytes                     the size of the tables that would be copied to widen them all
Rows generated_keys(Db& db);

}  // namespace idgen::ctl
