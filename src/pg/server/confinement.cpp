// "idgenctl exec" runs a script that may commit as it goes, so idgenctl cannot put a check before
// each commit. The server makes it here. src/sql/files/confinement.sql has the check itself.
#include "pg/server/server.h"

namespace {

// The switch is a setting, so that a pooler's DISCARD ALL turns it off for the next client. VACUUM
// must take no snapshot that it relies on, and it changes nothing that the check looks at.
bool must_check() {
    const char* schema = GetConfigOption("idgenctl.confined_to", true, false);
    return schema != nullptr && *schema != '\0' &&
           TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
           (MyProc->statusFlags & PROC_IN_VACUUM) == 0 && !proc_exit_inprogress;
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
