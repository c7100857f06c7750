#include "pg/generator/slots.h"

#include "core/presets.h"
#include "pg/server/arguments.h"
#include "pg/server/settings.h"
#include "pg/state/mutex.h"
#include "pg/state/shared_area.h"

namespace idgen {
namespace {

constexpr int slots_per_chunk = 64;

// Protected by Mutex::allocation(), as is the list's head.
struct LayoutSlots {
    SharedPtr<LayoutSlots> next;
    Layout layout;  // of those that share these slots, the one that lasts longest
    SharedPtr<SharedPtr<Slot>> chunks;
};

SharedPtr<LayoutSlots>& first_layout() {
    return shared_root<SharedPtr<LayoutSlots>>(Root::layouts);
}

std::size_t chunk_count(const Layout& layout) { return layout.max_shard() / slots_per_chunk + 1; }

Slot& slot_in(const LayoutSlots& entry, int shard) {
    SharedPtr<Slot>& chunk = entry.chunks.get()[shard / slots_per_chunk];
    if (!chunk)
        chunk = allocate_shared<Slot>(slots_per_chunk);
    return chunk.get()[shard % slots_per_chunk];
}

bool is_preset(const Layout& layout) {
    return std::ranges::any_of(
        presets, [&](const Preset& preset) { return preset.layout.same_ids(layout); });
}

// Any role can make up layouts, and each takes shared memory until a restart. The limit is for each
// role, and spares the presets, so that no one can use up what another needs.
LayoutSlots& find_layout(SharedPtr<LayoutSlots>& first, const Layout& layout) {
    for (auto entry = first; entry; entry = entry->next)
        if (entry->layout.same_ids(layout))
            return *entry.get();

    SharedPtr<LayoutSlots>* link = &first;
    int charged = 0;
    for (; *link; link = &(*link)->next)
        charged += slot_in(*link->get(), 0).layout_charged_to == GetSessionUserId() ? 1 : 0;
    if (charged >= settings::max_layouts && !is_preset(layout))
        ereport(
            ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
            errmsg("too many layouts in this database to issue ids in layout \"%s\"",
                   layout_text(layout)),
            errdetail("This role has used %d layouts besides the presets since the server started.",
                      charged),
            errhint("See idgen_status for them, and raise idgen.max_layouts if all are wanted."));

    const auto chunks = allocate_shared<SharedPtr<Slot>>(chunk_count(layout));
    const auto added = allocate_shared<LayoutSlots>();
    *added.get() = {.next = {}, .layout = layout, .chunks = chunks};
    if (!is_preset(layout))
        slot_in(*added.get(), 0).layout_charged_to = GetSessionUserId();
    *link = added;
    return *added.get();
}

List* append_used(List* used, const LayoutSlots& entry) {
    for (int shard = 0; shard <= entry.layout.max_shard(); ++shard) {
        const SharedPtr<Slot> chunk = entry.chunks.get()[shard / slots_per_chunk];
        Slot* slot = chunk ? &chunk.get()[shard % slots_per_chunk] : nullptr;
        if (slot == nullptr || slot->unused == 0)
            continue;
        auto* item = static_cast<UsedSlot*>(palloc(sizeof(UsedSlot)));
        *item = {entry.layout, shard, slot};
        used = lappend(used, item);
    }
    return used;
}

}  // namespace

Slot& find_slot(const Layout& layout, int shard) {
    SharedPtr<LayoutSlots>& first = first_layout();
    const Mutex mutex = Mutex::allocation();
    mutex.lock();
    LayoutSlots& entry = find_layout(first, layout);
    entry.layout.time_bits = std::max(entry.layout.time_bits, layout.time_bits);
    Slot& slot = slot_in(entry, shard);
    mutex.unlock();
    return slot;
}

List* used_slots() {
    const SharedPtr<LayoutSlots>& first = first_layout();
    List* used = NIL;
    const Mutex mutex = Mutex::allocation();
    mutex.lock();
    for (auto entry = first; entry; entry = entry->next)
        used = append_used(used, *entry.get());
    mutex.unlock();
    return used;
}

}  // namespace idgen
