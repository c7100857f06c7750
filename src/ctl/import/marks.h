// What the nodes remember of an import.
//
// Each imported table keeps, permanently, a CHECK that the keys of its rows belong in its shard.
// Other commands recognise the table by that CHECK, which moves with the shard. While the import is
// unfinished, each node also has a Mark, which is a row of idgen_imports, and an embargo. Only then
// may idgenctl delete rows from those tables.
#pragma once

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

// Refuses if a shard's table has rows that may be a client's, since the import deletes any row that
// the source lacks.
void check_unused(const Import& import, const Mark& mark);

// Lets this run's sessions write under the embargo.
void pass_embargo(const Fleet& fleet, const Mark& mark);

// Adds what is missing of the marks, embargoes and CHECKs, and readies the sessions for copying.
void mark_nodes(const Import& import, const Mark& mark);

// Waits until all that the nodes' sessions have written is on disk, and on their standbys.
void secure_copies(const Fleet& fleet);

// Hands the tables over to their clients, one node after another. Once that has begun, the import
// can neither copy nor be undone.
void release_nodes(const Fleet& fleet, const Mark& mark);
bool has_begun_release(const Fleet& fleet, const Mark& mark);

// Empties the import's tables, and removes all that mark_nodes() added.
void discard_copies(const Fleet& fleet, const Mark& mark);

// Keeps the triggers, rules and foreign keys of the shards from acting on this run's writes. False
// if the user may not.
bool silence_triggers(Db& node);

}  // namespace idgen::ctl
