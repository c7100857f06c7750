// Spreading a table's rows over the shards, in bounded memory.
#pragma once

#include "ctl/import/import.h"

namespace idgen::ctl {

// What happens when a row violates a constraint.
enum class Conflict {
    fails,
    is_lost,  // and so are the rows sent with it, which a comparison must then find missing
};

// Copies rows, a FROM clause for the source, to their shards. They are committed a part at a time.
// If the expected number of rows is given, a progress line is shown.
void load_rows(const Import& import, const SourceTable& table, const std::string& rows,
               Conflict conflict, int64_t expected = 0);

// Compares the table in these shards with the source, and copies it afresh where it differs. The
// source's transaction must keep one snapshot.
void compare_and_mend(const Import& import, const SourceTable& table, ShardMap shards);

}  // namespace idgen::ctl
