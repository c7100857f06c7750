// A router's admission and a moved shard's fence are expressions in extended statistics, which only
// the planner evaluates. A cached plan skips the planner, and so does COPY TO. So in a session that
// has used a router, they are evaluated again whenever a statement starts.
#include "pg/server/server.h"

namespace {

bool began_on_standby = false;

// A plan is reused under another search_path if that only adds schemas which are not there. It also
// outlives a promotion, which can make the server a copy of its node. And the fence stops only a
// snapshot that is older than the statement.
bool may_be_refused() {
    return strcasestr(namespace_search_path, "shard_") != nullptr ||
           (began_on_standby && !RecoveryInProgress()) || IsolationUsesXactSnapshot();
}

// The user's own expressions are left alone: a role that only inserts may have no right to run
// them.
bool is_check(Node* expression) {
    return IsA(expression, FuncExpr) &&
           get_func_namespace(reinterpret_cast<FuncExpr*>(expression)->funcid) ==
               get_namespace_oid("idgen_private", true);
}

void evaluate_statistics(Oid relid) {
    Relation table = table_open(relid, NoLock);
    const List* objects = RelationGetStatExtList(table);
    table_close(table, NoLock);
    for (int i = 0; i < list_length(objects); i++) {
        HeapTuple tuple = SearchSysCache1(STATEXTOID, ObjectIdGetDatum(list_nth_oid(objects, i)));
        if (tuple == nullptr)
            continue;
        bool is_null = false;
        const Datum stored =
            SysCacheGetAttr(STATEXTOID, tuple, Anum_pg_statistic_ext_stxexprs, &is_null);
        void* expressions = is_null ? nullptr : stringToNode(TextDatumGetCString(stored));
        ReleaseSysCache(tuple);
        if (expressions == nullptr)
            continue;
        auto* first = static_cast<Node*>(linitial(static_cast<List*>(expressions)));
        if (is_check(first))
            eval_const_expressions(nullptr, first);
    }
}

void recheck(const RangeTblEntry* table, AclMode /*unused*/) {
    if (may_be_refused())
        evaluate_statistics(table->relid);
}

}  // namespace

SQL_FUNCTION(idgen_recheck_statements) {
    static bool installed = false;
    if (!installed) {
        idgen::before_using_tables<recheck>();
        began_on_standby = RecoveryInProgress();
    }
    installed = true;
    PG_RETURN_VOID();
}
