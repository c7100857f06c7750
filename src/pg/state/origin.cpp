#include "pg/state/origin.h"

#include "pg/server/catalog.h"
#include "pg/state/reservation.h"

namespace idgen {
namespace {

struct Marks {
    std::int64_t stored;
    std::int64_t expected;

    bool is_void() const { return stored >> 32 != expected >> 32; }
};

Marks read_marks() {
    const Oid sequence = private_sequence("origin", AccessShareLock);
    if (sequence == InvalidOid)
        return {};
    const std::int64_t catalog = row_version_in(SEQRELID, sequence) & INT32_MAX;
    const Marks marks{peek_at_sequence(sequence),
                      catalog << 32 | static_cast<std::uint32_t>(GetSystemIdentifier())};
    UnlockRelationOid(sequence, AccessShareLock);
    return marks;
}

// pg_upgrade keeps subscriptions, and is often the next step after pg_createsubscriber.
bool still_follows_original() {
    return is_subscribed(get_relname_relid("idgen_counters", extension_schema()),
                         "pg_createsubscriber_");
}

}  // namespace

bool is_subscriber_copy() {
    const Marks marks = read_marks();
    return marks.is_void() ? still_follows_original() : marks.stored != marks.expected;
}

void refuse_subscriber_copy(const char* action) {
    if (is_subscriber_copy())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot %s in a database that pg_createsubscriber made", action),
                errdetail("Its publisher may have handed out the same numbers."),
                errhint("Stop the publisher's writers, and load the output of its pg_dump "
                        "--data-only --table='*.idgen_restored_*' here."));
}

void renew_origin() {
    if (!read_marks().is_void())
        return;
    // The lock keeps out ALTER SEQUENCE, which may have changed both marks since that reading.
    const Oid sequence = private_sequence("origin", RowExclusiveLock);
    if (const Marks marks = read_marks(); marks.is_void())
        write_sequence(sequence, still_follows_original() ? marks.expected ^ 1 : marks.expected);
}

}  // namespace idgen
