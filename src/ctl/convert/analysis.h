// What "idgenctl convert" finds out before it changes anything.
#pragma once

#include "ctl/convert/request.h"
#include "ctl/db/db.h"

namespace idgen::ctl {

// Throws if the catalogs show an obstacle. It is quick enough to repeat before the swap.
void refuse_obstacles(Db& db, const ConvertRequest& request, const Scope& scope);

// Refuses for all that can be foreseen: obstacles in the catalogs, a failed rehearsal, rows that
// break a constraint, and old ids that do not fit the layout. It also prints the warnings, and how
// much disk the conversion needs. The request is to be carried out in these parts.
void analyze_conversion(Db& db, const ConvertRequest& request,
                        const std::vector<ConvertRequest>& parts);

// What a dry run prints besides.
void describe_conversion(Db& db, const ConvertRequest& request);

}  // namespace idgen::ctl
