#include "pg/state/shared_area.h"

#include "pg/server/catalog.h"
#include "pg/state/mutex.h"

namespace idgen {
namespace {

constexpr auto root_count = static_cast<std::size_t>(Root::count);

// Precedes each of a database's allocations, so that all can be freed together. Its size must
// keep what follows it aligned, also where a dsa_pointer has only four bytes.
struct alignas(shared_alignment) Block {
    SharedPtr<Block> next;
};
static_assert(sizeof(Block) % shared_alignment == 0);

struct Database {
    SharedPtr<Database> next;
    Oid oid;
    TransactionId row_version;  // tells this database from a later one with its OID
    std::atomic<int> backends;  // raised under Mutex::directory(), lowered without it
    SharedPtr<Block> blocks;
    std::array<dsa_pointer, root_count> roots;
};

// Protected by Mutex::directory().
struct Anchor {
    bool has_area;
    dsa_handle handle;
    int tranche;
    SharedPtr<Database> databases;
};

Anchor* preloaded_anchor;
dsa_area* area;
Database* my_database;
std::array<void*, root_count> my_roots;

// The server's lock table grows into the same spare memory, and never gives it back.
void advise_preloading(void* /*unused*/) {
    if (!named_structs_use_spare_memory || geterrcode() != ERRCODE_OUT_OF_MEMORY)
        return;
    errdetail("The server's spare shared memory was used up before idgen first needed it.");
    errhint("Add \"idgen\" to shared_preload_libraries, and restart the server.");
}

Anchor& find_anchor() {
    if (preloaded_anchor != nullptr)
        return *preloaded_anchor;
    ErrorContextCallback advice{error_context_stack, advise_preloading, nullptr};
    error_context_stack = &advice;
    Anchor* anchor = named_shared_struct<Anchor>("idgen");
    error_context_stack = advice.previous;
    return *anchor;
}

void attach_area(Anchor& anchor) {
    join_tranche(anchor.tranche, "idgen");

    MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
    dsa_area* attached = anchor.has_area ? dsa_attach(anchor.handle) : dsa_create(anchor.tranche);
    MemoryContextSwitchTo(caller);
    if (!anchor.has_area) {
        dsa_pin(attached);
        anchor.handle = dsa_get_handle(attached);
        anchor.has_area = true;
    }
    dsa_pin_mapping(attached);
    area = attached;
}

// True of a dropped database, even if its OID is in use again. ALTER DATABASE can make it true of
// an idle one, which costs that database no more than a restart would.
bool is_abandoned(const Database& database) {
    return database.backends == 0 &&
           database.row_version != row_version_in(DATABASEOID, database.oid);
}

void free_abandoned(Anchor& anchor) {
    for (SharedPtr<Database>* link = &anchor.databases; *link;) {
        const SharedPtr<Database> database = *link;
        if (!is_abandoned(*database.get())) {
            link = &database->next;
            continue;
        }
        *link = database->next;
        while (const SharedPtr<Block> block = database->blocks) {
            database->blocks = block->next;
            dsa_free(area, block.raw);
        }
        dsa_free(area, database.raw);
    }
}

Database& find_or_add_database(Anchor& anchor) {
    for (auto database = anchor.databases; database; database = database->next) {
        if (database->oid != MyDatabaseId)
            continue;
        if (!is_abandoned(*database.get()))
            return *database.get();
        // An invalidation could change that answer, and no database may have two entries.
        database->oid = InvalidOid;
    }

    free_abandoned(anchor);
    const SharedPtr<Database> added{dsa_allocate0(area, sizeof(Database))};
    added->oid = MyDatabaseId;
    added->next = anchor.databases;
    anchor.databases = added;
    return *added.get();
}

// Runs before the area is unmapped, and before DROP DATABASE can find this backend gone.
void leave_database(int /*code*/, Datum /*unused*/) { --my_database->backends; }

void join_database() {
    const Mutex mutex = Mutex::directory();
    mutex.lock();
    Anchor& anchor = find_anchor();
    if (area == nullptr)
        attach_area(anchor);
    const TransactionId row_version = row_version_in(DATABASEOID, MyDatabaseId);
    Database& database = find_or_add_database(anchor);
    database.row_version = row_version;
    before_shmem_exit(leave_database, 0);
    ++database.backends;
    my_database = &database;
    mutex.unlock();
}

}  // namespace

void secure_shared_memory() {
    if (!process_shared_preload_libraries_in_progress)
        return;
    static shmem_startup_hook_type next_hook;
    next_hook = shmem_startup_hook;
    // The postmaster calls this each time that it makes shared memory, so after a crash too.
    shmem_startup_hook = [] {
        if (next_hook != nullptr)
            next_hook();
        preloaded_anchor = struct_in_spare_memory<Anchor>("idgen");
    };
}

void* shared_address(dsa_pointer pointer) { return dsa_get_address(area, pointer); }

dsa_pointer allocate_shared_bytes(std::size_t size) {
    const SharedPtr<Block> block{dsa_allocate0(area, sizeof(Block) + size)};
    block->next = my_database->blocks;
    my_database->blocks = block;
    return block.raw + sizeof(Block);
}

void* shared_root_bytes(Root root, std::size_t size) {
    const auto index = static_cast<std::size_t>(root);
    if (my_roots[index] != nullptr)
        return my_roots[index];

    Assert(!RecoveryInProgress());
    if (my_database == nullptr)
        join_database();
    const Mutex mutex = Mutex::allocation();
    mutex.lock();
    if (!DsaPointerIsValid(my_database->roots[index]))
        my_database->roots[index] = allocate_shared_bytes(size);
    my_roots[index] = shared_address(my_database->roots[index]);
    mutex.unlock();
    return my_roots[index];
}

}  // namespace idgen
