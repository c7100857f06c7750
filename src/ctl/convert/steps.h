// The steps of an online conversion. src/sql/shadow explains the method, and writes the statements.
//
// The swap decides a conversion. Until then the application uses only the original tables, and what
// a killed run has left is dropped by the next, which starts afresh. The swap's transaction records
// the chores that remain, and from then on a later run finishes those.
//
// A large conversion takes these steps for each of its parts in turn. A later run needs no record
// of the parts that are done, since it finds their columns wide.
#pragma once

#include "ctl/convert/findings.h"
#include "ctl/copy/chores.h"

namespace idgen::ctl {

// What the catalogs show would stop it. This is quick enough to repeat before the swap.
Strings obstacles_to(Db& db, const ConvertRequest& request, const Scope& scope);

// Refuses for all that can be foreseen: those obstacles, a failed rehearsal, rows that break a
// constraint, what will break, and old ids that do not fit the layout. It also prints the warnings,
// and how much disk the conversion needs. The request is to be carried out in these parts.
void analyze_conversion(Db& db, const ConvertRequest& request, const Scope& whole,
                        const std::vector<ConvertRequest>& parts, Findings& findings);

// What a dry run prints besides.
void describe_conversion(Db& db, const ConvertRequest& request);

// The one transaction in which the shadows take their originals' places, and the keys get their new
// defaults. prepare is called once DDL on the tables has been locked out. It throws if the shadows
// are no longer right, and returns chores that come before the swap's own.
void swap_shadows(Db& db, const ConvertRequest& request, const LockLimits& limits,
                  const std::function<std::vector<Chore>()>& prepare);

bool is_past_swap(Db& db);

// Runs the chores of a conversion that is past its swap, and drops its work.
void finish_conversion(Db& db, const Settings& settings);

// After an error before the swap, this drops its work if it can.
void convert_online(Db& db, const ConvertRequest& request, const Settings& settings);

// Drops the work of the database's unfinished conversion. The parts that are done stay.
void abort_conversion(Db& db, const Settings& settings);

}  // namespace idgen::ctl
