#include "pg/state/reservation.h"

#include "pg/server/table_scan.h"
#include "pg/state/durable_commit.h"
#include "pg/state/standbys.h"

namespace idgen {
namespace {

// Calls a sequence function as the sequence's owner. After an error, the abort of the transaction
// or subtransaction restores the user.
NullableDatum call_as_owner(PGFunction function, Oid sequence, std::int64_t value = 0) {
    LOCAL_FCINFO(call, 2);
    InitFunctionCallInfoData(*call, nullptr, 2, InvalidOid, nullptr, nullptr);
    call->args[0] = {ObjectIdGetDatum(sequence), false};
    call->args[1] = {Int64GetDatum(value), false};

    Oid user = InvalidOid;
    int context = 0;
    GetUserIdAndSecContext(&user, &context);
    Relation relation = table_open(sequence, NoLock);
    const Oid owner = relation->rd_rel->relowner;
    table_close(relation, NoLock);
    SetUserIdAndSecContext(owner, context | SECURITY_LOCAL_USERID_CHANGE);
    const Datum result = function(call);
    SetUserIdAndSecContext(user, context);
    return {result, call->isnull};
}

}  // namespace

XLogRecPtr last_write(Oid sequence) {
    Relation relation = table_open(sequence, NoLock);
    const Buffer buffer = ReadBuffer(relation, 0);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    const XLogRecPtr lsn = BufferGetLSNAtomic(buffer);
    UnlockReleaseBuffer(buffer);
    table_close(relation, NoLock);
    return lsn;
}

std::optional<std::int64_t> read_sequence(Oid sequence) {
    const NullableDatum last = call_as_owner(pg_sequence_last_value, sequence);
    return last.isnull ? std::nullopt : std::optional<std::int64_t>(DatumGetInt64(last.value));
}

void write_sequence(Oid sequence, std::int64_t value) {
    call_as_owner(setval_oid, sequence, value);
}

std::int64_t peek_at_sequence(Oid sequence) {
    std::int64_t last_value = 0;
    LockRelationOid(sequence, AccessShareLock);
    for_each_row(sequence, [&](Row row) { last_value = DatumGetInt64(row(1)); });
    return last_value;
}

StoredBound read_stored_bound(Oid sequence) {
    // The write that skips changes the value and the page's LSN, and either alone would mislead.
    for (;;) {
        const XLogRecPtr written = last_write(sequence);
        const StoredBound bound{peek_at_sequence(sequence), Promotions::missed_by(sequence)};
        if (written == last_write(sequence))
            return bound;
    }
}

Reservation::Reservation(Oid sequence, PublishedBound& bound) : sequence_(sequence), bound_(bound) {
    Relation relation = table_open(sequence, NoLock);
    const FormData_pg_class& form = *relation->rd_rel;
    if (form.relpersistence != RELPERSISTENCE_PERMANENT)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("sequence \"%s\" is unlogged", NameStr(form.relname)),
                errdetail("A crash would reset it."),
                errhint("Use ALTER SEQUENCE ... SET LOGGED."));
    storage_ = form.relfilenode;
    is_new_ = relation->rd_createSubid != InvalidSubTransactionId;
    table_close(relation, NoLock);
}

void Reservation::propose(std::int64_t value) {
    write_sequence(sequence_, value);
    // The caller may never commit, or not synchronously, and yet pass on what it was given.
    if (is_new_)
        commit_durably();
    else
        XLogFlush(XactLastRecEnd);
    stored_ = value;
    bound_.has_proposal = true;
}

void Reservation::confirm() {
    if (!bound_.has_proposal)
        return;
    if (!is_new_ && standbys_are_awaited())
        wait_for_standbys(last_write(sequence_));
    bound_.value = stored_;
    bound_.storage = storage_;
    bound_.has_proposal = false;
}

bool Reservation::can_confirm_at_once() const {
    return !standbys_are_awaited() || standbys_have(last_write(sequence_));
}

}  // namespace idgen
