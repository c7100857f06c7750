// What an import refuses before it changes anything.
#pragma once

#include "ctl/import/import.h"

namespace idgen::ctl {

// Refuses for what the definitions and privileges show, on the source and the nodes.
void check_definitions(const Import& import, bool finishing);

// Reads all the source's rows, and says how they would spread over the shards.
void check_rows(const Import& import);

// Copies all the rows into temporary twins of the shards' tables, and rolls that back. This meets
// every type, constraint and partition bound that the real copy would.
void rehearse(const Import& import);

}  // namespace idgen::ctl
