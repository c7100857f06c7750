// The server's headers, and every difference between the versions that idgen supports.
//
// ereport(ERROR) jumps over destructors, so nothing in src/pg has one. Locks and memory are
// given back by the server's own error recovery.
#pragma once

// The server's port.h redefines names that these use.
#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <span>
#include <string_view>

extern "C" {
#include <postgres.h>

#include <access/genam.h>
#include <access/heapam.h>
#include <access/htup_details.h>
#include <access/table.h>
#include <access/timeline.h>
#include <access/xact.h>
#include <access/xlog.h>
#include <access/xlog_internal.h>
#include <catalog/dependency.h>
#include <catalog/namespace.h>
#include <catalog/objectaccess.h>
#include <catalog/pg_authid.h>
#include <catalog/pg_class.h>
#include <catalog/pg_collation.h>
#include <catalog/pg_depend.h>
#include <catalog/pg_extension.h>
#include <catalog/pg_language.h>
#include <catalog/pg_namespace.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_statistic_ext.h>
#include <commands/extension.h>
#include <commands/trigger.h>
#include <common/hashfn.h>
#include <executor/executor.h>
#include <fmgr.h>
#include <funcapi.h>
#include <libpq/pqformat.h>
#include <mb/pg_wchar.h>
#include <miscadmin.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <nodes/supportnodes.h>
#include <optimizer/optimizer.h>
#include <optimizer/planner.h>
#include <parser/parse_relation.h>
#include <port/pg_bswap.h>
#include <replication/logicalworker.h>
#include <replication/origin.h>
#include <replication/syncrep.h>
#include <replication/walsender.h>
#include <replication/walsender_private.h>
#include <storage/bufmgr.h>
#include <storage/ipc.h>
#include <storage/latch.h>
#include <storage/lmgr.h>
#include <storage/lock.h>
#include <storage/lwlock.h>
#include <storage/proc.h>
#include <storage/procarray.h>
#include <storage/shmem.h>
#include <storage/sinval.h>
#include <tcop/utility.h>
#include <utils/acl.h>
#include <utils/builtins.h>
#include <utils/catcache.h>
#include <utils/dsa.h>
#include <utils/fmgroids.h>
#include <utils/guc.h>
#include <utils/hsearch.h>
#include <utils/inval.h>
#include <utils/lsyscache.h>
#include <utils/memutils.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
#include <utils/syscache.h>
#include <utils/timestamp.h>
#include <utils/uuid.h>
#include <utils/wait_event.h>

#if PG_VERSION_NUM >= 150000
#include <access/xlogrecovery.h>
#endif
#if PG_VERSION_NUM >= 170000
#include <storage/dsm_registry.h>
#endif
}

// The minor releases of May 2025 brought WalSndCtl->sync_standbys_status.
#if PG_VERSION_NUM < 140000 || !defined(SYNC_STANDBY_DEFINED)
#error "idgen needs PostgreSQL 14.18, 15.13, 16.9, 17.5, or a later release"
#endif

#if PG_VERSION_NUM < 150000
#define MarkGUCPrefixReserved EmitWarningsOnPlaceholders
#endif

// The library's symbols are hidden, and before 16 this macro does not bring them back.
#if PG_VERSION_NUM < 160000
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
#endif

// From 19 this is a macro that does not compile with nullptr. Before, it was this function.
#if PG_VERSION_NUM >= 190000
#undef PointerGetDatum
inline Datum PointerGetDatum(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
#endif

// Opens the definition of a function that SQL calls.
#define SQL_FUNCTION(name)                    \
    extern "C" {                              \
    PGDLLEXPORT Datum name(PG_FUNCTION_ARGS); \
    PG_FUNCTION_INFO_V1(name);                \
    }                                         \
    extern "C" Datum name(PG_FUNCTION_ARGS)

namespace idgen {

// The first release of this major version that idgen runs on, as in server_version_num.
constexpr int oldest_server = std::array{140018, 150013, 160009, 170005, 180000}.at(
    std::min(PG_VERSION_NUM / 10000, 18) - 14);

// Before 17, a named struct comes out of the spare memory in the server's main segment.
constexpr bool named_structs_use_spare_memory = PG_VERSION_NUM < 170000;

// A few zero-initialized bytes in the server's main segment, which all backends find by name.
template <typename T>
T* struct_in_spare_memory(const char* name) {
    static_assert(sizeof(T) <= 128 && alignof(T) <= MAXIMUM_ALIGNOF);
    bool found = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    void* memory = ShmemInitStruct(name, sizeof(T), &found);
    if (!found)
        memset(memory, 0, sizeof(T));
    LWLockRelease(AddinShmemInitLock);
    return static_cast<T*>(memory);
}

// The same for a library that was not preloaded. From 17 it uses a dynamic segment, so the two
// functions do not find each other's structs.
template <typename T>
T* named_shared_struct(const char* name) {
    [[maybe_unused]] bool found = false;
#if PG_VERSION_NUM >= 190000
    return static_cast<T*>(GetNamedDSMSegment(
        name, sizeof(T), [](void* fresh, void*) { memset(fresh, 0, sizeof(T)); }, &found, nullptr));
#elif PG_VERSION_NUM >= 170000
    return static_cast<T*>(GetNamedDSMSegment(
        name, sizeof(T), [](void* fresh) { memset(fresh, 0, sizeof(T)); }, &found));
#else
    return struct_in_spare_memory<T>(name);
#endif
}

// Gives `tranche`, which is in shared memory, the id of a new group of LWLocks if it is 0. Before
// 19 each backend must be told the group's name.
inline void join_tranche(int& tranche, const char* name) {
#if PG_VERSION_NUM >= 190000
    if (tranche == 0)
        tranche = LWLockNewTrancheId(name);
#else
    if (tranche == 0)
        tranche = LWLockNewTrancheId();
    LWLockRegisterTranche(tranche, name);
#endif
}

// Before 16 the callback's type has C's open parameter list, which to C++ is an empty one.
inline Node* mutate_children(Node* node, Node* (*mutator)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
    return expression_tree_mutator(node, mutator, context);
#else
    auto* untyped = reinterpret_cast<void (*)()>(mutator);
    return expression_tree_mutator(node, reinterpret_cast<Node* (*)()>(untyped), context);
#endif
}

// The same for a walk, whose node may also be a query.
inline bool walk_children(Node* node, bool (*walker)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
    auto* callback = walker;
#else
    auto* callback = reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(walker));
#endif
    return IsA(node, Query)
               ? query_tree_walker(reinterpret_cast<Query*>(node), callback, context, 0)
               : expression_tree_walker(node, callback, context);
}

// From now on, calls `edit` with each query that this session plans. 19 added to the hook's
// arguments.
template <void (*edit)(Query*)>
void before_planning() {
    static planner_hook_type next;
    next = planner_hook != nullptr ? planner_hook : standard_planner;
    planner_hook = [](Query* query, auto... rest) {
        edit(query);
        return next(query, rest...);
    };
}

// Takes the other arguments of ExecutorCheckPerms_hook, to which 16 added.
#if PG_VERSION_NUM >= 160000
inline AclMode needed_privileges(RangeTblEntry* table, List* permissions, bool /*unused*/) {
    return table->perminfoindex == 0 ? 0 : getRTEPermissionInfo(permissions, table)->requiredPerms;
}
#else
inline AclMode needed_privileges(RangeTblEntry* table, bool /*unused*/) {
    return table->requiredPerms;
}
#endif

// From now on, calls `check` with each table that a plan or a COPY of this session names, and the
// privileges that it needs there. The table is locked by then. The partitions and children that the
// planner has added need no privileges, and are left out.
template <void (*check)(const RangeTblEntry*, AclMode)>
void before_using_tables() {
    static ExecutorCheckPerms_hook_type next;
    next = ExecutorCheckPerms_hook;
    ExecutorCheckPerms_hook = [](List* entries, auto... rest) {
        for (int i = 0; i < list_length(entries); i++) {
            auto* entry = static_cast<RangeTblEntry*>(list_nth(entries, i));
            const AclMode needed = needed_privileges(entry, rest...);
            if (entry->rtekind == RTE_RELATION && needed != 0)
                check(entry, needed);
        }
        return next == nullptr || next(entries, rest...);
    };
}

// Before 17 every extension's wait is shown as "Extension".
inline uint32 named_wait_event([[maybe_unused]] const char* name) {
#if PG_VERSION_NUM >= 170000
    return WaitEventExtensionNew(name);
#else
    return PG_WAIT_EXTENSION;
#endif
}

// The timeline that the server writes, or that a standby has replayed into.
inline TimeLineID current_timeline() {
    if (RecoveryInProgress()) {
        TimeLineID replayed = 0;
        GetXLogReplayRecPtr(&replayed);
        return replayed;
    }
#if PG_VERSION_NUM >= 150000
    return GetWALInsertionTimeLine();
#else
    return ThisTimeLineID;
#endif
}

// From 19, a publication FOR ALL SEQUENCES makes its subscribers overwrite theirs.
constexpr bool subscriptions_copy_sequences = PG_VERSION_NUM >= 190000;

// Whether this session replays another server's changes, as a replication tool does.
inline bool has_replication_origin() {
#if PG_VERSION_NUM >= 190000
    return replorigin_xact_state.origin != InvalidReplOriginId;
#else
    return replorigin_session_origin != InvalidRepOriginId;
#endif
}

}  // namespace idgen
