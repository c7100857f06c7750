// What only the server can do to keep a script in its shard. It checks each commit of a script that
// commits as it goes, and stops writes through a foreign table or dblink, which no check would see.
// src/sql/files/confinement.sql has the checks themselves.
//
// Only the sessions that run idgenctl's scripts get these hooks.
#include "pg/server/confinement.h"

using namespace idgen;

namespace {

// A shard's schema, or "the node".
constexpr const char* schema_setting = "idgenctl.confined_to";

bool is_on = false;
List* visited_schemas = NIL;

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

void check_table(const RangeTblEntry* table, AclMode /*unused*/) {
    if (table->rellockmode == RowExclusiveLock && is_confined())
        check_write(table->relid);
}

// dblink's statements commit by themselves, so a rehearsal's would be done twice.
void check_call(Oid function) {
    refuse_unchecked_setval(function);
    if (function < FirstNormalObjectId)
        return;  // built in, as most are, so no extension's
    const Oid extension = getExtensionOfObject(ProcedureRelationId, function);
    if (OidIsValid(extension) && extension == get_extension_oid("dblink", true))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a script of idgenctl cannot call %s()", get_func_name(function)),
                errdetail("What dblink changes can be neither checked nor rolled back."),
                errhint("Use a foreign table, or run the statement with psql."));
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
            remember(visited_schemas, row->refobjid);
    }
    systable_endscan(scan);
    table_close(depend, AccessShareLock);
}

void note_access(ObjectAccessType access, Oid catalog, Oid object) {
    if (access == OAT_NAMESPACE_SEARCH)
        remember(visited_schemas, object);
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

void idgen::remember(List*& list, Oid object) {
    MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
    list = list_append_unique_oid(list, object);
    MemoryContextSwitchTo(previous);
}

// A script's DISCARD ALL cannot be told from a pooler's, which prepares the session for another
// client. Ending the session is right for both.
bool idgen::is_confined() {
    if (!is_on || proc_exit_inprogress)
        return false;
    const char* schema = GetConfigOption(schema_setting, true, false);
    if (schema == nullptr || *schema == '\0')
        ereport(FATAL, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the script has reset the settings that keep it in its shard"),
                errhint("In place of RESET ALL or DISCARD ALL, reset your own settings by name."));
    return true;
}

Oid idgen::function_named(const char* name) {
    return DatumGetObjectId(DirectFunctionCall1(regprocin, CStringGetDatum(name)));
}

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
    watch_sequences();
    PG_RETURN_VOID();
}

SQL_FUNCTION(idgen_has_visited) {
    PG_RETURN_BOOL(list_member_oid(visited_schemas, PG_GETARG_OID(0)));
}
