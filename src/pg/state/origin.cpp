#include "pg/state/origin.h"

#include "pg/server/catalog.h"
#include "pg/server/table_scan.h"
#include "pg/state/reservation.h"

namespace idgen {
namespace {

// A copy that has been noticed gets this mark, which no pg_upgrade makes void.
constexpr std::int64_t mark_of_copy = 0;

std::int64_t own_mark(Oid sequence) {
    const std::int64_t catalog = row_version_in(SEQRELID, sequence) & INT32_MAX;
    return catalog << 32 | static_cast<std::uint32_t>(GetSystemIdentifier());
}

bool is_void(std::int64_t mark, Oid sequence) {
    return mark != mark_of_copy && mark >> 32 != own_mark(sequence) >> 32;
}

// A standby cannot read an unlogged table.
bool has_canary() {
    bool found = false;
    if (!RecoveryInProgress())
        for_each_row(own_relation("canary", AccessShareLock, private_schema),
                     [&found](Row /*unused*/) { found = true; });
    return found;
}

Origin origin_by(Oid sequence) {
    // Another session may mark this as a copy and then plant the canary. With the mark from before
    // and the canary from after, it would pass for an original, so the mark is read last.
    const bool is_harmless = is_void(peek_at_sequence(sequence), sequence) && has_canary();
    if (const std::int64_t mark = peek_at_sequence(sequence); !is_void(mark, sequence))
        return mark == own_mark(sequence) ? Origin::own : Origin::subscriber_copy;
    // A subscription to all sequences brings its publisher's mark.
    if (is_harmless || is_subscribed(sequence))
        return Origin::own;
    // pg_createsubscriber promotes its copy, and pg_upgrade is often the next step.
    return is_subscribed(get_relname_relid("idgen_counters", extension_schema()))
               ? Origin::subscriber_copy
               : Origin::unsettled_upgrade;
}

std::int64_t lasting_mark(Oid sequence) {
    return origin_by(sequence) == Origin::subscriber_copy ? mark_of_copy : own_mark(sequence);
}

}  // namespace

Origin read_origin() {
    const Oid sequence = private_sequence("origin", AccessShareLock);
    if (sequence == InvalidOid)
        return Origin::own;
    const Origin origin = origin_by(sequence);
    UnlockRelationOid(sequence, AccessShareLock);
    return origin;
}

void refuse_subscriber_copy(const char* action) {
    if (read_origin() == Origin::subscriber_copy)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot %s in a database that pg_createsubscriber made", action),
                errdetail("Its publisher may have handed out the same numbers."),
                errhint("Stop the publisher's writers, and load the output of its pg_dump "
                        "--data-only --table='*.idgen_restored_*' here."));
}

void renew_origin() {
    // The lock keeps out ALTER SEQUENCE, which changes both the mark and what it should be.
    const Oid sequence = private_sequence("origin", RowExclusiveLock);
    if (sequence == InvalidOid)
        return;
    if (const std::int64_t mark = lasting_mark(sequence); mark != peek_at_sequence(sequence)) {
        write_sequence(sequence, mark);
        XLogFlush(XactLastRecEnd);
    }
    UnlockRelationOid(sequence, RowExclusiveLock);
}

void plant_canary() {
    if (has_canary())
        return;
    Relation table = table_open(own_relation("canary", RowExclusiveLock, private_schema), NoLock);
    heap_insert(table, heap_form_tuple(RelationGetDescr(table), nullptr, nullptr),
                GetCurrentCommandId(true), HEAP_INSERT_FROZEN, nullptr);
    table_close(table, RowExclusiveLock);
}

}  // namespace idgen
