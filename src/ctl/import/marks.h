// What the nodes remember of an import.
//
// Each imported table keeps, permanently, a CHECK that the keys of its rows belong in its shard.
// Other commands recognise the table by that CHECK, which moves with the shard. While the import is
// unfinished, each node also has a Mark, which is a row of idgen_imports. Only while
// that row exists may idgenctl delete rows from those tables.
#pragma once

#include <optional>
#include <string>

#include "ctl/import/import.h"

namespace idgen::ctl {

struct Mark {
    std::string token;   // pairs the nodes with their source
    std::string source;  // see identify()
    std::string tables;  // as they were named
};

// A string that identifies the source. It differs for any copy of the database, even a promoted
// standby.
std::string identify(Db& source);

// The mark of an unfinished import, if any node has one.
std::optional<Mark> find_mark(const Fleet& fleet);

Mark new_mark(const Import& import);
void mark_nodes(const Import& import, const Mark& mark);

// Ends the import. This also makes all that the nodes' sessions have written durable.
void unmark_nodes(const Fleet& fleet);

// Empties the import's tables, and takes their CHECKs off.
void discard_rows(const Fleet& fleet, const Mark& mark);

// Keeps the triggers, rules and foreign keys of the shards from acting on this run's writes. False
// if the user may not.
bool silence_triggers(Db& node);

}  // namespace idgen::ctl
