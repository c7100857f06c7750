// Keeping clients out of a copy of a shard that is, or may become, out of date.
//
// The "freeze" stops writers on the source. Each table gets triggers that refuse writes unless the
// map gives the shard to that node. So one commit to the map freezes or thaws all the tables at
// once, without locking any. Adding the triggers locks one table at a time, and so cannot deadlock
// with writers, in whatever order they lock the tables.
//
// Readers are stopped by the names that the two copies have while they are not the shard, and by
// the new copy's "fence".
#pragma once

#include "ctl/move/move.h"

namespace idgen::ctl {

void add_freeze_triggers(const Move& move);

// Drops them again, while the tables are in use.
void remove_freeze_triggers(const Move& move);

// The tables that were created after the freeze, or whose freeze triggers have been disabled.
Strings unfrozen_tables(Db& db, const std::string& schema);

// Statements that make the target's copy unreadable under any snapshot that does not see the
// handover. They put their objects in the work schema, and so last until that is dropped.
Strings fence_statements(const Move& move);

// Renames the source's copy, so that queries fail rather than read stale rows. Unlike a DROP, this
// does not wait for readers.
void hide_old_copy(const Move& move);

// No trigger can stop nextval(), and a transaction that has looked a sequence up goes on using it
// under any name. So this gives the target's sequences the values of the hidden copy's, and sets
// those to their ends, where nextval() fails. locker is a session that has locked them.
void hand_over_sequences(const Move& move, Db& locker);

// Takes back whatever those two have done. No session of this run may still lock the sequences.
void show_old_copy(const Move& move);

// Makes the source's old copy permanently read-only, even if the shard later moves back to that
// node.
void keep_old_copy(const Move& move);

}  // namespace idgen::ctl
