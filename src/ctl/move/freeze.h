// Keeping clients out of a copy of a shard that is, or may become, out of date.
//
// The "freeze" stops writers. Each table gets triggers that refuse writes unless the map gives the
// shard to this node. So one commit to the map freezes or thaws all the tables at once, without
// locking any. Adding the triggers locks one table at a time, and so cannot deadlock with writers,
// in whatever order they lock the tables. Readers are stopped by the old copy's new name, and by
// the new copy's "fence".
#pragma once

#include <string>

#include "ctl/db/db.h"
#include "ctl/move/move.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

// The target's copy has the triggers too. This lets the mover's own transaction write there.
constexpr const char* pass_freeze = "SET LOCAL idgenctl.replay = on";

// The portable triggers call idgen_local_node(), so they also work on the target's copy. That call
// costs several times as much as a small write. The light triggers are for tables that stay in use
// during an online move. They have the source's name built in, and so work only there.
enum class Freeze { portable, light };

// Adds triggers that refuse writes whenever the node that has the tables does not own the shard.
void add_freeze_triggers(const Move& move, Freeze kind);

// Statements that give a copy of lightly frozen tables the portable triggers.
std::string copy_freeze(const Move& move);

// Waits for every transaction that has written to the shard on the source.
void wait_for_writers(const Move& move);

// Drops the freeze triggers on the source, whose tables may be in use.
void remove_freeze_triggers(const Move& move);

// Drops the freeze triggers on the target, within the transaction that is open there.
void thaw_copy(const Move& move);

// Statements that make the target's copy unreadable under any snapshot that does not see the
// handover. They put their objects in the work schema, and so last until that is dropped.
Strings fence_statements(const Move& move);

// Renames the source's copy, so that queries fail rather than read stale rows. Unlike a DROP, this
// does not wait for readers.
void hide_old_copy(const Move& move);

// Gives it its name back, if it is hidden.
void show_old_copy(const Move& move);

// Makes the source's old copy permanently read-only, even if the shard later moves back to that
// node.
void keep_old_copy(const Move& move);

// The tables that were created after the freeze, or whose freeze triggers have been disabled.
Strings unfrozen_tables(Db& db, const std::string& schema);

}  // namespace idgen::ctl
