// Reserving ahead: a bound that is made durable before anything up to it is handed out.
//
// The bound lives in a sequence, since setval() outlasts a rollback and the server replicates and
// upgrades it. Backends go by a copy in shared memory, published once the WAL is on disk here and
// on the synchronous standbys. After a crash, or a failover to such a standby, the sequence is
// therefore at or past all that was handed out, committed or not. After any other failover it
// has to skip ahead: see promotions.h.
#pragma once

#include "pg/server/server.h"
#include "pg/state/mutex.h"
#include "pg/state/origin.h"
#include "pg/state/promotions.h"

namespace idgen {

// In shared memory, and written under the Reservation's mutex. The atomics are read without it.
struct PublishedBound {
    std::atomic<std::int64_t> value;
    std::atomic<Oid> storage;  // the relfilenode that holds the value durably
    bool has_proposal;  // the sequence is ahead of the bound, and none of that was handed out
};

static_assert(sizeof(PublishedBound) == 16, "see shared_area.h");

// For these, the caller has locked the sequence, and needs no privilege. The first two keep
// RowExclusiveLock to the end of the transaction, as the server's functions do.
std::optional<std::int64_t> read_sequence(Oid sequence);
void write_sequence(Oid sequence, std::int64_t value);
std::int64_t peek_at_sequence(Oid sequence);

// The end of the WAL record that last changed a sequence, whichever backend wrote it.
XLogRecPtr last_write(Oid sequence);

// For a reader that cannot take the mutex or write: what a sequence holds, and may have missed.
struct StoredBound {
    std::int64_t value;
    Promotions promotions;
};
StoredBound read_stored_bound(Oid sequence);

class Reservation {
public:
    // The caller holds RowExclusiveLock on the sequence.
    Reservation(Oid sequence, PublishedBound& bound);

    Oid sequence() const { return sequence_; }

    // setval() keeps whichever value comes last, so writers take turns.
    Mutex mutex() const { return Mutex::of_sequence(sequence_); }

    // False in fresh shared memory, and when the bound went to a sequence that has since been
    // dropped or rolled back. Only reconcile() may be trusted then.
    bool is_published() const { return bound_.storage == storage_; }

    std::int64_t bound() const { return bound_.value; }

    // The bound that will hold once the standbys have answered. This and all below need the mutex,
    // and reconcile() comes first.
    std::int64_t proposed() const { return stored_; }

    // Brings the sequence and the published bound to the higher of the two, unless the sequence
    // merely holds a proposal. Any other higher value was reserved by someone else, who may have
    // handed out all of it, so `skip_to(value)` is called before anyone can see the new bound.
    //
    // `inherit(value, promotions)` says how far others may really have got. It is asked only when
    // shared memory knows nothing of the sequence, which is always so after a promotion.
    template <typename Inherit, typename SkipTo>
    void reconcile(Inherit inherit, SkipTo skip_to) {
        stored_ = read_sequence(sequence_).value_or(0);
        if (is_published() && (stored_ == bound() || (stored_ > bound() && bound_.has_proposal)))
            return;
        if (!is_published() && !is_new_)
            stored_ = inherit(stored_, Promotions::missed_by(sequence_));
        if (stored_ > bound())
            skip_to(stored_);
        publish(std::max(stored_, bound()));
    }

    // Writes `value` durably on this server. Nothing above the bound may be handed out yet.
    void propose(std::int64_t value);

    // Makes the proposal the bound, if need be after a wait for the standbys. If that wait is
    // cancelled, the proposal stays for the next caller.
    void confirm();
    bool can_confirm_at_once() const;

    void publish(std::int64_t value) {
        propose(value);
        confirm();
    }

private:
    Oid sequence_;
    Oid storage_;
    // A sequence that this transaction made outlasts a crash or a failover only if the commit does,
    // so the commit is made durable instead. That also spares a restore a flush for each counter.
    bool is_new_;
    std::int64_t stored_ = 0;
    PublishedBound& bound_;
};

}  // namespace idgen
