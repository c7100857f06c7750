#include "ctl/fleet/locks.h"

namespace idgen::ctl {
namespace {

// Each advisory lock has two keys. The first is lock_space, which spells "idgn". The second is a
// shard's number, or one of the negative numbers below.
constexpr int lock_space = 0x6964676e;
constexpr int whole_map_lock = -1;
constexpr int scripts_lock = -2;  // idgen_private.begin_migration() takes it
constexpr int conversion_lock = -3;

enum class Mode { shared, exclusive };

// Waits up to --lock-timeout, because a killed run's session takes a moment to end. activity says
// what the holder of the lock is doing.
void take(Db& db, int key, Mode mode, const std::string& activity) {
    try {
        db.query(mode == Mode::shared ? "SELECT pg_advisory_lock_shared($1, $2)"
                                      : "SELECT pg_advisory_lock($1, $2)",
                 lock_space, key);
    } catch (const Error& error) {
        if (error.code != Exit::busy) {
            throw;
        }
        throw Busy("another idgenctl is " + activity,
                   "Wait for it to end. Its sessions show in pg_stat_activity as \"idgenctl\".");
    }
}

}  // namespace

void lock_node(const Node& node, Access access, int shard) {
    if (access == Access::undo) {
        return;
    }
    const std::string activity = compose("at work on node \"%s\"", node.name);
    const bool shares_map = access == Access::move_one || access == Access::use;
    take(node.db(), whole_map_lock, shares_map ? Mode::shared : Mode::exclusive, activity);
    if (access != Access::change) {
        take(node.db(), scripts_lock, Mode::shared, activity);
    }
    if (access == Access::move_one) {
        take(node.db(), shard, Mode::exclusive, activity);
    }
}

std::string keep_in_place(int shard) {
    return compose(R"(pg_catalog.pg_advisory_lock_shared(%1$s, %2$s) AS map,
                      pg_catalog.pg_advisory_lock_shared(%1$s, %3$s) AS shard)",
                   lock_space, whole_map_lock, shard);
}

void lock_conversion(Db& db) {
    take(db, conversion_lock, Mode::exclusive, "converting columns in this database");
}

Strings lock_holders(const Node& node, int shard) {
    return node.db().column(R"(
        SELECT DISTINCT pid FROM pg_locks JOIN pg_database d ON d.oid = database
        WHERE datname = current_database() AND locktype = 'advisory' AND objsubid = 2
            AND classid = $1 AND objid::integer IN ($2, $3, $4) AND mode = 'ExclusiveLock'
            AND granted AND pid <> pg_backend_pid())",
                            lock_space, whole_map_lock, scripts_lock, shard);
}

}  // namespace idgen::ctl
