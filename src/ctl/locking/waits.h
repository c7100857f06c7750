// Waiting for other transactions and for standbys, without a lock that others would queue behind.
// Each wait gives up after limit seconds, with Exit::busy.
#pragma once

#include "ctl/db/db.h"

namespace idgen::ctl {

// Whom a lock keeps out of a table.
enum class Excludes { writers, everyone };

// Waits for the transactions that now hold a lock on one of these relations, an oid[] as text, if
// they are among those excluded. Vacuums do not count.
void outwait_holders(Db& db, const std::string& relations, Excludes excludes, double limit);

// Waits for the transactions that clients now have open in this database.
void outwait_clients(Db& db, double limit);

// The snapshots that may miss what has been committed in a database so far. Those of vacuums and of
// idgenctl's own sessions do not count.
class Snapshots {
public:
    explicit Snapshots(Db& db);

    // Waits for those on this server, except while their sessions wait for one of the tables that
    // the caller has locked, a regclass[] as text, or for another such session.
    void outwait(double limit, const std::string& locked = "{}") const;

    // Waits for those that standbys report through hot_standby_feedback, with or without a slot. A
    // standby reports only every wal_receiver_status_interval, so this can take that long.
    void outwait_standbys(double limit) const;

private:
    Db& db_;
    Strings held_;
    std::string next_xid_;
};

// Sees to it that a standby has no snapshot left from before now, when it replays what is written
// next. This waits for the standbys that report their snapshots, and makes the others cancel
// theirs. For that it needs the shard's row in idgen_moves.
void end_standby_snapshots(Db& db, int shard, double limit);

// Waits until each standby that is connected or holds a slot has all the WAL that this server has
// flushed, so that no failover can lose a commit which came before.
void await_standbys(Db& db, double limit);

}  // namespace idgen::ctl
