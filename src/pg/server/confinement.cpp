// "idgenctl exec" runs a script that may commit as it goes, so idgenctl cannot put a check before
// each commit. The server makes it here. src/sql/files/confinement.sql has the check itself.
#include "pg/server/server.h"

extern "C" {
#include "commands/prepare.h"
}

namespace {

// The switch is a setting, so that a pooler's DISCARD ALL turns it off for the next client. That
// also drops a statement that idgenctl has prepared, which a RESET ALL in the script does not.
bool is_confined() {
    const char* schema = GetConfigOption("idgenctl.confined_to", true, false);
    if (schema != nullptr && *schema != '\0')
        return true;
    if (FetchPreparedStatement("idgen_confined", false) != nullptr)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the script has reset the settings that keep it in its shard"),
                errhint("In place of RESET ALL, reset your own settings by name."));
    return false;
}

// VACUUM must take no snapshot that it relies on, and it changes nothing that the check looks at.
bool must_check() {
    return !proc_exit_inprogress && is_confined() &&
           TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
           (MyProc->statusFlags & PROC_IN_VACUUM) == 0;
}

void on_transaction_event(XactEvent event, void* /*unused*/) {
    if ((event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) || !must_check())
        return;
    // The check's own snapshot must show none of the transaction's changes.
    PushCopiedSnapshot(GetTransactionSnapshot());
    GetActiveSnapshot()->curcid = FirstCommandId;
    OidFunctionCall0(DatumGetObjectId(DirectFunctionCall1(
        regprocedurein, CStringGetDatum("idgen_private.require_confined_commit()"))));
    PopActiveSnapshot();
}

}  // namespace

SQL_FUNCTION(idgen_watch_commits) {
    static bool registered = false;
    if (!registered)
        RegisterXactCallback(on_transaction_event, nullptr);
    registered = true;
    PG_RETURN_VOID();
}
