#include "pg/map/shard_map.h"

#include "pg/map/worker_pools.h"
#include "pg/server/arguments.h"
#include "pg/server/catalog.h"
#include "pg/server/table_scan.h"
#include "pg/state/origin.h"

namespace idgen {
namespace {

constexpr int all_shards = -1;

struct ShardMap {
    const text* local_node;  // null if this database has no name
    const text** owners;     // by shard; null where there is none
    int size;                // of owners; 0 if there is no map
    List* pools;             // of WorkerPool
};

// What decides whether this database may issue ids for one shard.
struct Ownership {
    const text* owner;
    const text* local_node;
    bool has_map;
    const List* pools;
};

ShardMap cached;
std::uint64_t cached_version;
MemoryContext cached_memory;

void set_owner(ShardMap& map, int shard, const text* node) {
    if (shard < 0 || shard > max_mapped_shard)
        elog(ERROR, "unexpected shard %d in the map", shard);
    if (shard >= map.size) {
        const int size = 2 * (shard + 1);
        auto** owners = static_cast<const text**>(palloc0(size * sizeof(text*)));
        std::copy_n(map.owners, map.size, owners);
        map.owners = owners;
        map.size = size;
    }
    map.owners[shard] = node;
}

// Calls `visit` for the rows of idgen_shards, or perhaps only for that of `shard`. Returns this
// database's name as of the same moment.
template <typename Visit>
const text* read_shards(int shard, Visit visit) {
    const Oid identity = own_relation("identity", AccessShareLock, private_schema);
    const Oid shards = own_relation("idgen_shards", AccessShareLock);
    // Always a fresh one for a user table. The transaction's own may be from before a move.
    Snapshot snapshot = RegisterSnapshot(GetCatalogSnapshot(shards));

    const text* local_node = nullptr;
    const auto read_name = [&local_node](auto column) {
        if (DatumGetObjectId(column(1)) == MyDatabaseId)
            local_node = DatumGetTextPCopy(column(2));
    };
    const auto read_owner = [&visit](auto column) {
        visit(DatumGetInt32(column(1)), DatumGetTextPCopy(column(2)));
    };
    for_each_row(identity, read_name, snapshot);
    if (local_node != nullptr && read_origin() == Origin::subscriber_copy)
        local_node = nullptr;
    // A database with no name may issue ids only if the map is empty, and one row cannot tell that.
    if (shard == all_shards || local_node == nullptr)
        for_each_row(shards, read_owner, snapshot);
    else
        for_row_with_key(shards, F_INT4EQ, Int32GetDatum(shard), read_owner, snapshot);
    UnregisterSnapshot(snapshot);
    return local_node;
}

ShardMap read_map() {
    ShardMap map{};
    map.local_node = read_shards(
        all_shards, [&map](int shard, const text* node) { set_owner(map, shard, node); });
    map.pools = read_pools();
    return map;
}

const ShardMap& current_map() {
    while (cached_version != catalog_version) {
        const std::uint64_t version = catalog_version;
        if (cached_memory == nullptr)
            cached_memory =
                AllocSetContextCreate(TopMemoryContext, "idgen map", ALLOCSET_DEFAULT_SIZES);
        MemoryContextReset(cached_memory);
        MemoryContext caller = MemoryContextSwitchTo(cached_memory);
        cached = read_map();
        MemoryContextSwitchTo(caller);
        cached_version = version;
    }
    return cached;
}

const text* owner_in(const ShardMap& map, int shard) {
    return shard < map.size ? map.owners[shard] : nullptr;
}

Ownership read_ownership(int shard) {
    Ownership found{};
    found.local_node = read_shards(shard, [&](int visited, const text* node) {
        found.has_map = true;
        if (visited == shard)
            found.owner = node;
    });
    found.pools = read_pools();
    return found;
}

// A short session uses a shard or two, and reading a large map whole would be most of its work.
// So the first few questions are answered from single rows.
Ownership ownership_of(int shard) {
    static int single_reads_left = 8;
    while (cached_version != catalog_version && single_reads_left > 0) {
        --single_reads_left;
        const std::uint64_t version = catalog_version;
        const Ownership found = read_ownership(shard);
        if (version == catalog_version)
            return found;
    }
    const ShardMap& map = current_map();
    return {owner_in(map, shard), map.local_node, map.size > 0, map.pools};
}

[[noreturn]] void unnamed_error(const char* message) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("%s", message),
            errdetail("This database has no node name, as after a restore or a copy."),
            errhint("If it is the only live copy of a node, name it with idgen_set_local_node()."));
}

}  // namespace

const text* shard_owner(int shard) { return owner_in(current_map(), shard); }

void require_may_lend(const char* pool) {
    const ShardMap& map = current_map();
    if (map.size > 0 && map.local_node == nullptr)
        unnamed_error(psprintf("cannot claim from worker pool \"%s\" here", pool));
}

bool require_own_shard(int shard) {
    const Ownership found = ownership_of(shard);
    if (const WorkerPool* pool = pool_with(found.pools, shard))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("shard %d belongs to worker pool \"%s\"", shard, pool->name),
                errdetail("Numbers %d to %d are lent to applications.", pool->first, pool->last),
                errhint("Use a shard outside the pool."));
    if (!found.has_map && found.local_node == nullptr)
        return false;

    if (found.owner == nullptr)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("shard %d belongs to no node", shard),
                errhint("Use a shard in idgen_shards, or add this one with idgen_assign_shard()."));
    const char* owner = text_to_cstring(found.owner);
    if (found.local_node == nullptr)
        unnamed_error(psprintf("shard %d belongs to node \"%s\"", shard, excerpt(owner)));
    const char* local = text_to_cstring(found.local_node);
    if (strcmp(owner, local) != 0)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("shard %d belongs to node \"%s\"", shard, excerpt(owner)),
                errdetail("This database is node \"%s\".", excerpt(local)),
                errhint("Connect to the owner; idgen_nodes says how."));
    return true;
}

}  // namespace idgen
