// No rollback undoes setval() or nextval(), so these hooks step in before a confined script's
// calls. src/sql/files/sequences.sql has what they do then.
#include "pg/server/confinement.h"

using namespace idgen;

namespace {

List* drawn_from = NIL;

// A rehearsal must not change the numbers that the real run gets, so it gives its own back. A real
// run never does: a number may have been stored where the rollback does not reach.
bool is_rehearsal() {
    const char* value = GetConfigOption("idgenctl.is_rehearsal", true, false);
    return value != nullptr && std::string_view(value) == "true";
}

// The relation is a sequence, or a table whose defaults may draw from some. This is done only once,
// or a loop that rolls back a subtransaction and retries with the next number would not end.
void before_drawing(Oid relid) {
    if (list_member_oid(drawn_from, relid))
        return;
    remember(drawn_from, relid);
    OidFunctionCall1(function_named("idgen_private.before_drawing"), ObjectIdGetDatum(relid));
}

// No query shows the nextval() of an identity column, or of a default that COPY fills in.
void before_inserting(const RangeTblEntry* table, AclMode privileges) {
    if ((privileges & ACL_INSERT) != 0 && is_confined() && is_rehearsal())
        before_drawing(table->relid);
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
    } else if (called_function(node) == F_NEXTVAL && is_rehearsal()) {
        pass_sequence_through("idgen_private.before_nextval", call);
    }
    return walk_children(node, wrap_calls, context);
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

void install_hooks() {
    before_using_tables<before_inserting>();
    before_planning<check_query>();

    static needs_fmgr_hook_type next_need;
    next_need = needs_fmgr_hook;
    needs_fmgr_hook = [](Oid function) {
        return (is_confined() && could_inline_call(function)) ||
               (next_need != nullptr && next_need(function));
    };
}

}  // namespace

void idgen::watch_sequences() {
    static bool installed = false;
    if (!installed)
        install_hooks();
    installed = true;
    list_free(drawn_from);
    drawn_from = NIL;
}

// A setval() that is about to run under its own name was in no query, so nothing has checked it.
void idgen::refuse_unchecked_setval(Oid function) {
    if (is_setval(function))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot tell which sequence this call of setval() would set"),
                errdetail("It is outside a query, as in an argument of CALL or EXECUTE."),
                errhint("Call setval() in a SELECT of its own."));
}

SQL_FUNCTION(idgen_before_nextval) {
    if (is_confined())
        before_drawing(PG_GETARG_OID(0));
    return PG_GETARG_DATUM(0);
}
