// postgres_fdw can run the scans under an Append asynchronously. Its option async_capable allows
// that for every query, which is not safe for a router. So idgenctl leaves the option unset, and
// this file makes the choice each time that a plan is started. These stay sequential:
//
// - An Append that is run again with new parameters, as in a correlated subquery. A request that is
//   left over from the last run is counted as part of the next, and rows are silently lost. That
//   takes several shards on one node. PostgreSQL 14.23 and 15.18 have this fault, and 18.6 has not.
// - A cursor. If FETCH fails under a savepoint, the connection keeps a pointer to a request that
//   CLOSE then frees, and the next query crashes the server.
// - A statement that calls a user's function, or that an SQL function reads row by row. If other
//   code uses the router meanwhile, it collects the answer to this statement's request. An
//   EXCEPTION block there would swallow an error in that answer, and the server would then hang or
//   crash.
// - A statement that locks rows. Two of them could take the nodes in different orders, and no
//   server detects a deadlock that spans nodes.
#include "pg/router/concurrent_scans.h"

#include "pg/server/server.h"
#include "pg/server/table_scan.h"

namespace idgen {
namespace {

ExecutorStart_hook_type next_hook;

// Drivers run every statement in the unnamed portal, and name one only to keep it for later. The
// server's own portals are invisible.
bool is_in_cursor() {
    return ActivePortal != nullptr && ActivePortal->visible && ActivePortal->name[0] != '\0';
}

List* own_function_hashes() {
    std::array<ScanKeyData, 2> keys;
    ScanKeyInit(&keys.front(), Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(ExtensionRelationId));
    ScanKeyInit(&keys.back(), Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(get_extension_oid("idgen", true)));
    List* hashes = NIL;
    const auto add = [&hashes](auto column) {
        if (DatumGetObjectId(column(Anum_pg_depend_classid)) == ProcedureRelationId)
            hashes =
                lappend_oid(hashes, GetSysCacheHashValue1(PROCOID, column(Anum_pg_depend_objid)));
    };
    Relation table = table_open(DependRelationId, AccessShareLock);
    visit_rows(table,
               systable_beginscan(table, DependReferenceIndexId, true, nullptr, 2, keys.data()),
               add);
    return hashes;
}

// A plan lists the functions that it depends on, other than built-in ones, by their hash values.
bool calls_users_function(const PlannedStmt* statement) {
    if (statement->invalItems == NIL)
        return false;
    const List* own = own_function_hashes();
    for (int i = 0; i < list_length(statement->invalItems); i++) {
        const auto* item = static_cast<PlanInvalItem*>(list_nth(statement->invalItems, i));
        if (item->cacheId == PROCOID && !list_member_oid(own, item->hashValue))
            return true;
    }
    return false;
}

bool may_be_concurrent(const QueryDesc* query) {
    const PlannedStmt* statement = query->plannedstmt;
    return enable_async_append && statement->commandType == CMD_SELECT &&
           !statement->hasModifyingCTE && statement->rowMarks == NIL && !is_in_cursor() &&
           query->dest->mydest != DestSQLFunction && !calls_users_function(statement);
}

// A DBA can turn all this off by setting postgres_fdw's own option to false.
bool allows_async(Oid server) {
    const List* options = GetForeignServer(server)->options;
    for (int i = 0; i < list_length(options); i++) {
        auto* option = static_cast<DefElem*>(list_nth(options, i));
        if (strcmp(option->defname, "async_capable") == 0 && !defGetBoolean(option))
            return false;
    }
    return GetFdwRoutineByServerId(server)->ForeignAsyncRequest != nullptr;
}

// The planner may rely on the order of list or range partitions, but never of hash partitions.
bool is_over_hash_partitions(const Append* append, const PlannedStmt* statement) {
    int index = 0;
    if (!bms_get_singleton_member(append->apprelids, &index))
        return false;
    const Oid table = rt_fetch(index, statement->rtable)->relid;
    HeapTuple tuple = SearchSysCache1(PARTRELID, ObjectIdGetDatum(table));
    if (tuple == nullptr)
        return false;
    const char strategy = reinterpret_cast<Form_pg_partitioned_table>(GETSTRUCT(tuple))->partstrat;
    ReleaseSysCache(tuple);
    return strategy == PARTITION_STRATEGY_HASH;
}

void choose_for_scans(const Append* append, const QueryDesc* query) {
    const Oid router_schema = get_namespace_oid("idgen_router", true);
    if (router_schema == InvalidOid)
        return;
    std::optional<bool> concurrent;  // Deciding reads a catalog, so only a router pays for it.
    for (int i = 0; i < list_length(append->appendplans); i++) {
        auto* child = static_cast<Plan*>(list_nth(append->appendplans, i));
        if (!IsA(child, ForeignScan))
            continue;
        const auto* scan = reinterpret_cast<ForeignScan*>(child);
        const Index index = scan->scan.scanrelid;
        if (index == 0 ||
            get_rel_namespace(rt_fetch(index, query->plannedstmt->rtable)->relid) != router_schema)
            continue;
        if (!concurrent.has_value())
            concurrent = bms_is_empty(append->plan.extParam) && may_be_concurrent(query);
        child->async_capable = *concurrent && allows_async(scan->fs_server);
    }
}

void visit(Plan* plan, const QueryDesc* query);

void visit_all(const List* plans, const QueryDesc* query) {
    for (int i = 0; i < list_length(plans); i++)
        visit(static_cast<Plan*>(list_nth(plans, i)), query);
}

void visit(Plan* plan, const QueryDesc* query) {
    if (plan == nullptr)
        return;
    check_stack_depth();
    if (IsA(plan, Append)) {
        const auto* append = reinterpret_cast<Append*>(plan);
        if (is_over_hash_partitions(append, query->plannedstmt))
            choose_for_scans(append, query);
        else
            visit_all(append->appendplans, query);
    } else if (IsA(plan, SubqueryScan)) {
        visit(reinterpret_cast<SubqueryScan*>(plan)->subplan, query);
    }
    visit(plan->lefttree, query);
    visit(plan->righttree, query);
}

// The plan may be a cached one. Changing it is harmless, because the executor reads the flags only
// while it starts, and every start sets them anew.
void start_executor(QueryDesc* query, int flags) {
    visit(query->plannedstmt->planTree, query);
    visit_all(query->plannedstmt->subplans, query);
    (next_hook != nullptr ? next_hook : standard_ExecutorStart)(query, flags);
}

}  // namespace

void scan_routers_concurrently() {
    next_hook = ExecutorStart_hook;
    ExecutorStart_hook = start_executor;
}

}  // namespace idgen
