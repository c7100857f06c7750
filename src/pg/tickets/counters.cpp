#include "pg/tickets/counters.h"

#include "pg/server/arguments.h"
#include "pg/server/catalog.h"
#include "pg/server/settings.h"
#include "pg/server/table_scan.h"
#include "pg/server/usage.h"

namespace idgen {
namespace {

HTAB* counters;
std::uint64_t counters_version;

void forget_counters() {
    hash_destroy(counters);
    counters = nullptr;
    HASHCTL sizes{};
    sizes.keysize = sizeof(NameData);
    sizes.entrysize = sizeof(Counter);
    counters = hash_create("idgen counters", 16, &sizes, HASH_ELEM | HASH_STRINGS);
    counters_version = catalog_version;
}

[[noreturn]] void unknown_counter_error(const text* name) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("counter \"%s\" does not exist", excerpt(text_to_cstring(name))),
            errhint("Create it with idgen_create_counter(). If it has issued tickets on another "
                    "server, start it above those."));
}

Counter counter_from(Row row, std::uint64_t version) {
    Counter counter{};
    text_to_cstring_buffer(DatumGetTextPP(row(1)), NameStr(counter.name), sizeof(counter.name));
    counter.series = {DatumGetInt64(row(2)), DatumGetInt64(row(3))};
    counter.usable_by = *DatumGetName(row(4));
    counter.storage = *DatumGetName(row(5));
    counter.catalog_version = version;
    return counter;
}

std::optional<Counter> counter_stored_in(Name storage) {
    ScanKeyData key;
    ScanKeyInit(&key, 5, BTEqualStrategyNumber, F_NAMEEQ, NameGetDatum(storage));
    Relation table = table_open(own_relation("idgen_counters", AccessShareLock), NoLock);
    const Oid index = get_relname_relid("idgen_counters_storage_key", RelationGetNamespace(table));
    const bool is_indexed = list_member_oid(RelationGetIndexList(table), index);
    std::optional<Counter> found;
    visit_rows(table, systable_beginscan(table, index, is_indexed, nullptr, 1, &key),
               [&found](Row row) { found = counter_from(row, 0); });
    return found;
}

// Calls `visit` with each counter that has a sound sequence, and with that sequence. Unless it may
// wait, it passes over those that another transaction is dropping, and then returns false.
template <typename Visit>
bool for_each_counter(bool may_wait, Visit visit) {
    bool is_complete = true;
    const Oid table = own_relation("idgen_counters", AccessShareLock);
    for_each_row(table, [&, version = catalog_version](Row row) {
        const Counter counter = counter_from(row, version);
        const Oid sequence = get_relname_relid(NameStr(counter.storage), private_schema());
        if (sequence == InvalidOid)
            return;
        if (may_wait) {
            LockRelationOid(sequence, RowExclusiveLock);
        } else if (!ConditionalLockRelationOid(sequence, RowExclusiveLock)) {
            is_complete = false;
            return;
        }
        if (get_rel_relkind(sequence) == RELKIND_SEQUENCE &&
            get_rel_persistence(sequence) == RELPERSISTENCE_PERMANENT)
            visit(counter, sequence);
        UnlockRelationOid(sequence, RowExclusiveLock);
    });
    return is_complete;
}

// As in pg_sequences, since a counter's progress can tell how many invoices a business has written.
bool may_watch(const Counter& counter, Oid sequence) {
    return may_use(NameStr(counter.usable_by)) || has_privs_of_role(GetUserId(), ROLE_PG_MONITOR) ||
           pg_class_aclcheck(sequence, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

// Reads the one row, since a restore changes the table for each counter that it then advances.
void read_counter(const NameData& key, const text* name) {
    bool exists = false;
    const auto remember = [&](Row row) {
        const Counter counter = counter_from(row, counters_version);
        *static_cast<Counter*>(hash_search(counters, &key, HASH_ENTER, nullptr)) = counter;
        exists = true;
    };
    for_row_with_key(own_relation("idgen_counters", AccessShareLock), F_TEXTEQ,
                     PointerGetDatum(name), remember);
    if (!exists)
        unknown_counter_error(name);
}

}  // namespace

std::int64_t Counter::skip(std::int64_t stored, const Promotions& promotions) const {
    return series.skip(stored, promotions.timelines() * settings::failover_ticket_margin);
}

Counter& usable_counter(const text* name) {
    NameData key;
    if (VARSIZE_ANY_EXHDR(name) >= sizeof(key))
        unknown_counter_error(name);
    text_to_cstring_buffer(name, NameStr(key), sizeof(key));

    // No lock is taken on the way to most tickets, so nothing else would do this.
    AcceptInvalidationMessages();
    for (;;) {
        if (counters_version != catalog_version)
            forget_counters();
        if (auto* counter =
                static_cast<Counter*>(hash_search(counters, &key, HASH_FIND, nullptr))) {
            require_usage("counter", NameStr(key), NameStr(counter->usable_by));
            return *counter;
        }
        read_counter(key, name);
    }
}

std::optional<LockedCounter> lock_counter(const Counter& counter) {
    const Oid sequence = private_sequence(NameStr(counter.storage), RowExclusiveLock);
    AcceptInvalidationMessages();
    if (counter.catalog_version != catalog_version)
        return std::nullopt;
    if (sequence == InvalidOid)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("counter \"%s\" has no sequence", NameStr(counter.name)),
                errdetail("Its row was copied here without it, as logical replication did before "
                          "idgen 1.1.0."),
                errhint("Drop it, and create it with a start above every ticket issued."));

    CounterSlot& slot = find_counter_slot(sequence, NameStr(counter.name));
    Reservation reservation(sequence, slot.bound);
    reservation.mutex().lock();
    // A sequence that was never written owes nothing to an earlier one with its OID.
    if (!read_sequence(sequence))
        slot.clear();
    const auto inherit = [&counter](std::int64_t stored, const Promotions& promotions) {
        const std::int64_t value = counter.skip(stored, promotions);
        if (value > stored)
            log_skip(psprintf("counter \"%s\" goes on after %lld", NameStr(counter.name),
                              static_cast<long long>(value)));
        return value;
    };
    reservation.reconcile(inherit, [&slot](std::int64_t value) { slot.skip_to(value); });
    return LockedCounter{slot, reservation};
}

bool settle_counters() {
    // Each stays locked to the end of the transaction. Any more are left to a later one.
    int room = 1000;
    bool is_complete = true;
    const auto settle = [&](const Counter& counter, Oid sequence) {
        if (Reservation(sequence, find_counter_slot(sequence, NameStr(counter.name)).bound)
                .is_published())
            return;
        if (const auto locked = room-- > 0 ? lock_counter(counter) : std::nullopt)
            locked->reservation.mutex().unlock();
        else
            is_complete = false;
    };
    return for_each_counter(false, settle) && is_complete;
}

void remember_counters() {
    for_each_counter(true, [](const Counter& counter, Oid sequence) {
        CounterSlot& slot = find_counter_slot(sequence, NameStr(counter.name));
        if (slot.bound.storage != InvalidOid)
            return;
        const auto [stored, promotions] = read_stored_bound(sequence);
        slot.skip_to(counter.skip(stored, promotions));
    });
}

}  // namespace idgen

// Unlike pg_sequence_last_value(), this gives the sequence's lock back at once, so that one query
// can read any number of counters. It returns null if the counter is gone, and -1 if the current
// user may not know.
SQL_FUNCTION(idgen_reserved_to) {
    using namespace idgen;
    const std::optional<Counter> counter = counter_stored_in(PG_GETARG_NAME(0));
    if (!counter)
        PG_RETURN_NULL();
    const Oid sequence = private_sequence(NameStr(counter->storage), AccessShareLock);
    if (sequence == InvalidOid)
        PG_RETURN_NULL();
    const auto [stored, promotions] = read_stored_bound(sequence);
    const bool is_visible = may_watch(*counter, sequence);
    UnlockRelationOid(sequence, AccessShareLock);
    PG_RETURN_INT64(is_visible ? counter->skip(stored, promotions) : -1);
}
