// What only the server can do to keep a script in its shard. It checks each commit of a script that
// commits as it goes, and steps in before what no rollback would undo: a change to a sequence, and
// a write to a foreign table. src/sql/files has the checks themselves.
//
// Only the sessions that run idgenctl's scripts get these hooks.
#include "pg/server/server.h"

using namespace idgen;

namespace {

constexpr const char* schema_setting = "idgenctl.confined_to";

bool is_on = false;
List* visited_schemas = NIL;

// A script's DISCARD ALL cannot be told from a pooler's, which prepares the session for another
// client. Ending the session is right for both.
bool is_confined() {
    if (!is_on || proc_exit_inprogress)
        return false;
    const char* schema = GetConfigOption(schema_setting, true, false);
    if (schema == nullptr || *schema == '\0')
        ereport(FATAL, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the script has reset the settings that keep it in its shard"),
                errhint("In place of RESET ALL or DISCARD ALL, reset your own settings by name."));
    return true;
}

Oid function_named(const char* name) {
    return DatumGetObjectId(DirectFunctionCall1(regprocin, CStringGetDatum(name)));
}

// VACUUM must take no snapshot that it relies on, and it changes nothing that the check looks at.
void check_commit(XactEvent event, void* /*unused*/) {
    if ((event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) || !is_confined() ||
        !TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
        (MyProc->statusFlags & PROC_IN_VACUUM) != 0)
        return;
    // The check's own snapshot must show none of the transaction's changes.
    PushCopiedSnapshot(GetTransactionSnapshot());
    GetActiveSnapshot()->curcid = FirstCommandId;
    OidFunctionCall0(function_named("idgen_private.require_confined_commit"));
    PopActiveSnapshot();
}

// A partitioned table may route its rows to a foreign one.
void check_write(Oid relid) {
    const char kind = get_rel_relkind(relid);
    if (kind == RELKIND_FOREIGN_TABLE || kind == RELKIND_PARTITIONED_TABLE)
        OidFunctionCall1(function_named("idgen_private.require_inside"), ObjectIdGetDatum(relid));
}

// A rehearsal must not change the numbers that the real run gets. A file for the nodes that has
// failed on one must later get the same numbers there as on the others. Undoing makes the
// sequence's clients wait, so a shard's real run goes without.
bool undoes_nextval() {
    const auto is_set = [](const char* name, std::string_view wanted) {
        const char* value = GetConfigOption(name, true, false);
        return value != nullptr && value == wanted;
    };
    return is_set("idgenctl.is_rehearsal", "true") || is_set(schema_setting, "the node");
}

// No query shows the nextval() of an identity column, or of a default that COPY fills in.
void check_table(const RangeTblEntry* table, AclMode privileges) {
    if (table->rellockmode != RowExclusiveLock || !is_confined())
        return;
    check_write(table->relid);
    if ((privileges & ACL_INSERT) != 0 && undoes_nextval())
        OidFunctionCall1(function_named("idgen_private.before_insert"),
                         ObjectIdGetDatum(table->relid));
}

bool is_setval(Oid function) {
    return function == F_SETVAL_REGCLASS_INT8 || function == F_SETVAL_REGCLASS_INT8_BOOL;
}

Oid called_function(Node* node) {
    return IsA(node, FuncExpr) ? reinterpret_cast<FuncExpr*>(node)->funcid : InvalidOid;
}

bool changes_sequence(Node* node, void* context) {
    return node != nullptr &&
           (is_setval(called_function(node)) || called_function(node) == F_NEXTVAL ||
            walk_children(node, changes_sequence, context));
}

void pass_sequence_through(const char* function, FuncExpr* call) {
    linitial(call->args) =
        makeFuncExpr(function_named(function), REGCLASSOID, lappend(NIL, linitial(call->args)),
                     InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

// Turns setval(s, n) into checked_setval(before_setval(s), n), and nextval(s) into
// nextval(before_nextval(s)).
bool wrap_calls(Node* node, void* context) {
    if (node == nullptr)
        return false;
    auto* call = reinterpret_cast<FuncExpr*>(node);
    if (is_setval(called_function(node))) {
        call->funcid = function_named("idgen_private.checked_setval");
        pass_sequence_through("idgen_private.before_setval", call);
    } else if (called_function(node) == F_NEXTVAL && undoes_nextval()) {
        pass_sequence_through("idgen_private.before_nextval", call);
    }
    return walk_children(node, wrap_calls, context);
}

// A setval() that is about to run under its own name was in no query, so nothing has checked it.
void check_call(Oid function) {
    if (is_setval(function))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot tell which sequence this call of setval() would set"),
                errdetail("It is outside a query, as in an argument of CALL or EXECUTE."),
                errhint("Call setval() in a SELECT of its own."));
}

void check_query(Query* query) {
    if (is_confined())
        wrap_calls(reinterpret_cast<Node*>(query), nullptr);
}

// The planner would inline a function that changes a sequence after check_query() has run. All
// others must stay inlined, since that decides whether an index may use one, and whether a default
// rewrites its table.
bool could_inline_call(Oid function) {
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (tuple == nullptr)
        return false;
    const auto text_of = [tuple](AttrNumber column) {
        bool is_null = false;
        const Datum value = SysCacheGetAttr(PROCOID, tuple, column, &is_null);
        return is_null ? "<>" : TextDatumGetCString(value);  // how a null node is written
    };
    const char* source = text_of(Anum_pg_proc_prosrc);
    const bool could =
        reinterpret_cast<Form_pg_proc>(GETSTRUCT(tuple))->prolang == SQLlanguageId &&
        (strcasestr(source, "setval") != nullptr || strcasestr(source, "nextval") != nullptr ||
         changes_sequence(static_cast<Node*>(stringToNode(text_of(Anum_pg_proc_prosqlbody))),
                          nullptr));
    ReleaseSysCache(tuple);
    return could;
}

void visit(Oid schema) {
    MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
    visited_schemas = list_append_unique_oid(visited_schemas, schema);
    MemoryContextSwitchTo(previous);
}

// Only SnapshotSelf shows the dependencies of an object that the current command has made.
void visit_schema_of(Oid catalog, Oid object) {
    std::array<ScanKeyData, 2> keys;
    ScanKeyInit(keys.data(), Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(catalog));
    ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(object));
    Relation depend = table_open(DependRelationId, AccessShareLock);
    SysScanDesc scan =
        systable_beginscan(depend, DependDependerIndexId, true, SnapshotSelf, 2, keys.data());
    while (HeapTuple tuple = systable_getnext(scan)) {
        const auto* row = reinterpret_cast<Form_pg_depend>(GETSTRUCT(tuple));
        if (row->refclassid == NamespaceRelationId)
            visit(row->refobjid);
    }
    systable_endscan(scan);
    table_close(depend, AccessShareLock);
}

void note_access(ObjectAccessType access, Oid catalog, Oid object) {
    if (access == OAT_NAMESPACE_SEARCH)
        visit(object);
    else if (access == OAT_POST_CREATE || access == OAT_POST_ALTER)
        visit_schema_of(catalog, object);
    else if (access == OAT_TRUNCATE)
        check_write(object);
    else if (access == OAT_FUNCTION_EXECUTE)
        check_call(object);
}

void install_hooks() {
    RegisterXactCallback(check_commit, nullptr);
    before_using_tables<check_table>();
    before_planning<check_query>();

    static needs_fmgr_hook_type next_need;
    next_need = needs_fmgr_hook;
    needs_fmgr_hook = [](Oid function) {
        return (is_on && could_inline_call(function)) ||
               (next_need != nullptr && next_need(function));
    };

    static object_access_hook_type next_access;
    next_access = object_access_hook;
    object_access_hook = [](ObjectAccessType access, Oid catalog, Oid object, int part,
                            void* more) {
        if (next_access != nullptr)
            next_access(access, catalog, object, part, more);
        if (is_confined())
            note_access(access, catalog, object);
    };
}

}  // namespace

SQL_FUNCTION(idgen_confine) {
    static bool installed = false;
    if (!installed)
        install_hooks();
    installed = true;

    const char* schema = TextDatumGetCString(PG_GETARG_DATUM(0));
    SetConfigOption(schema_setting, schema, PGC_USERSET, PGC_S_SESSION);
    is_on = *schema != '\0';
    list_free(visited_schemas);
    visited_schemas = NIL;
    PG_RETURN_VOID();
}

SQL_FUNCTION(idgen_has_visited) {
    PG_RETURN_BOOL(list_member_oid(visited_schemas, PG_GETARG_OID(0)));
}
