// Waiting for other transactions and for standbys, without a lock that others would queue behind.
// Each wait gives up after limit seconds, with Exit::busy.
#pragma once

#include <string>

#include "ctl/db/db.h"

namespace idgen::ctl {

// Whom a lock keeps out of a table.
enum class Excludes { writers, everyone };

// Waits for the transactions that now hold a lock on one of these relations, an oid[] as text, if
// they are among those excluded. Vacuums do not count.
void outwait_holders(Db& db, const std::string& relations, Excludes excludes, double limit);

// The snapshots that may miss what has been committed in a database so far. Those of vacuums and of
// idgenctl's own sessions do not count.
class Snapshots {
public:
    explicit Snapshots(Db& db);

    // Waits for those on this server.
    void outwait(double limit) const;

    // Waits for those that standbys report through hot_standby_feedback, with or without a slot. A
    // standby reports only every wal_receiver_status_interval, so this can take that long.
    void outwait_standbys(double limit) const;

private:
    Db& db_;
    Strings held_;
    std::string next_xid_;
};

// Waits until each standby that is connected or holds a slot has all the WAL that this server has
// flushed, so that no failover can lose a commit which came before.
void await_standbys(Db& db, double limit);

}  // namespace idgen::ctl
