#include "pg/tickets/counter_slots.h"

#include "pg/state/shared_area.h"

namespace idgen {
namespace {

// Protected by Mutex::allocation(), but for the slot. Entries are reused, never freed, so a pointer
// to a slot stays valid.
struct Entry {
    SharedPtr<Entry> next;
    Oid sequence;
    std::uint32_t name_hash : 31;
    std::uint32_t is_kept : 1;
    CounterSlot slot;
};
static_assert(offsetof(Entry, slot) == 16, "see shared_area.h");

SharedPtr<Entry>& first_entry() { return shared_root<SharedPtr<Entry>>(Root::counters); }

std::uint32_t hash_of(const char* name) { return string_hash(name, NAMEDATALEN) >> 1; }

bool exists(Oid relid) { return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)); }

// The lock is refused while another transaction has made the sequence and not yet committed. If
// this one has dropped it and rolls back, the lost slot costs no more than a restart would.
bool is_dropped(Oid sequence) {
    if (exists(sequence) || !ConditionalLockRelationOid(sequence, ExclusiveLock))
        return false;
    const bool dropped = !exists(sequence);
    UnlockRelationOid(sequence, ExclusiveLock);
    return dropped;
}

Entry& find_entry(SharedPtr<Entry>& first, Oid sequence) {
    std::size_t count = 0;
    for (auto entry = first; entry; entry = entry->next, ++count)
        if (entry->sequence == sequence)
            return *entry.get();

    // Asking the catalog about every entry would make a restore quadratic. A sample, which differs
    // from one sequence to the next, keeps dropped counters to a small share of the list.
    constexpr std::size_t sample_size = 32;
    const std::size_t stride = count / sample_size + 1;
    std::size_t place = sequence;
    for (auto entry = first; entry; entry = entry->next) {
        if (place++ % stride == 0 && entry->is_kept == 0 && is_dropped(entry->sequence)) {
            entry->slot.clear();
            return *entry.get();
        }
    }
    const auto added = allocate_shared<Entry>();
    added->next = first;
    first = added;
    return *added.get();
}

}  // namespace

CounterSlot& find_counter_slot(Oid sequence, const char* name) {
    auto& first = first_entry();
    const Mutex mutex = Mutex::allocation();
    mutex.lock();
    Entry& entry = find_entry(first, sequence);
    entry.sequence = sequence;
    entry.name_hash = hash_of(name);
    entry.is_kept = 0;  // the DROP EXTENSION may have been rolled back
    mutex.unlock();
    return entry.slot;
}

void keep_earlier_slots() {
    const auto& first = first_entry();
    const Mutex mutex = Mutex::allocation();
    mutex.lock();
    for (auto entry = first; entry; entry = entry->next)
        entry->is_kept = 1;
    mutex.unlock();
}

std::int64_t earlier_bound(const char* name) {
    const auto& first = first_entry();
    const std::uint32_t hash = hash_of(name);
    std::int64_t bound = 0;
    const Mutex mutex = Mutex::allocation();
    mutex.lock();
    for (auto entry = first; entry; entry = entry->next)
        if (entry->is_kept == 1 && entry->name_hash == hash)
            bound = std::max({bound, entry->slot.bound.value.load(), entry->slot.issued.load()});
    mutex.unlock();
    return bound;
}

}  // namespace idgen
