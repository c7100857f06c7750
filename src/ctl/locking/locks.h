// Locking busy tables without holding the application up for long.
//
// Other sessions queue behind a request for a strong lock, so each attempt is short. After a failed
// attempt, the table that was busy is locked first, which tends to match the order in which the
// application locks them. None of this needs the extension.
#pragma once

#include "ctl/locking/waits.h"
#include "ctl/util/background.h"

namespace idgen::ctl {

enum class Reach { tables, families };  // a family includes the partitions and children

// Getting locks on several tables that a busy application locks in more than one order.
//
// While idgenctl waits for table A, new transactions lock table B and then queue for A behind it.
// When idgenctl gets A, they hold B, which it needs next. Under heavy load that happens on every
// attempt.
//
// A "gate" keeps new transactions away from B. It is a request for an exclusive lock on B from
// another session of idgenctl, behind which they queue while they still hold nothing. The request
// is never granted, because the main session holds a weak lock on B. That weak lock also lets the
// main session's own request go ahead of the gate. If the main session has to wait for a
// transaction that is queued at a gate, the server's deadlock check finds the cycle, and resolves
// it by moving that transaction ahead of the gate.
class Gates {
public:
    // Puts a gate on each of the first few tables of a regclass[], for that long. db must have
    // locked them already, in SHARE UPDATE EXCLUSIVE mode.
    Gates(Db& db, const std::string& relations, const char* mode, int milliseconds);

private:
    std::list<Background<bool>> requests_;
};

class LockSet {
public:
    // relations is a regclass[] as text. A view or a sequence in it is always locked against
    // everyone.
    LockSet(std::string relations, Excludes excludes, Reach reach = Reach::tables)
        : order_(std::move(relations)), excludes_(excludes), reach_(reach) {}
    LockSet(const Strings& relations, Excludes excludes)
        : LockSet(array_text(relations), excludes) {}

    // Begins an attempt, in the caller's transaction. This locks the tables only against DDL and
    // VACUUM. No reader or writer queues behind such a request, so it may wait for the session's
    // whole lock_timeout. If a table stays busy, it throws Exit::busy.
    void approach(Db& db);

    // Locks all the relations and returns true, or locks none. When time runs out it may instead
    // throw query_canceled. It may set up gates. Taking those down is slow, so the caller should
    // keep them until its transaction has ended.
    bool try_lock(Db& db, int patience_ms, std::optional<Gates>& gates);

    // Waits for the transactions that hold the tables now, since an attempt would fail until they
    // have ended.
    void outwait_holders(Db& db, double limit) const;

    const std::string& order() const { return order_; }

private:
    std::string statements(const char* mode) const;
    bool lock_in_order(Db& db, const std::string& statements, const std::string& first_timeout,
                       int later_ms);

    std::string order_;
    Excludes excludes_;
    Reach reach_;
    int reordered_ = 0;
};

// In seconds.
struct LockLimits {
    double pause = HUGE_VAL;  // for which an attempt's wait may hold others up
    double total = HUGE_VAL;  // after which to give up
};

// Takes the locks, calls work in the same transaction, and commits. An attempt that has to wait
// long, for these locks or in work, is rolled back and repeated. Returns the seconds for which the
// last attempt held others up.
//
// Each attempt first calls ready, while the tables are locked only against DDL. If that returns
// false, nothing is done, and the result is empty.
std::optional<double> with_locks(Db& db, LockSet locks, const LockLimits& limits,
                                 const std::function<void()>& work,
                                 const std::function<bool()>& ready = {});

// A statement after which the transaction looks for a deadlock as soon as it waits. Only then is an
// autovacuum in its way cancelled. It is "" in a database without the extension, where that takes
// deadlock_timeout.
std::string hastened_deadlock_check(const Db& db);

}  // namespace idgen::ctl
