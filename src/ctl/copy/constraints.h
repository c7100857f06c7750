// Doing without some constraints for a while, and getting them back without a long lock.
//
// An owner who is not a superuser cannot disable constraints, so they are dropped. They are added
// back as NOT VALID, which takes no time, and are validated once the tables are in use again.
//
// A row's foreign keys act in the order in which they were made. If one cascades and another does
// not, that order decides whether a DELETE works, so they are added back in it.
#pragma once

#include "ctl/copy/chores.h"

namespace idgen::ctl {

// Statements, each with its semicolon.
struct Suspension {
    Strings suspend;
    Strings reinstate;          // within the pause
    std::vector<Chore> chores;  // after it

    // The last two lists in order, for tables that nobody is using.
    Strings restoration() const;

    // Appends the statements in the columns suspend, reinstate and chore of these rows.
    void add(const Rows& rows);
};

// For the foreign keys and CHECKs of an oid[], which must include each CHECK's inherited copies.
// The statements name the tables as they are named now, and are for a server of that major version.
Suspension suspend_constraints(Db& db, const std::string& oids, int major_version);

}  // namespace idgen::ctl
