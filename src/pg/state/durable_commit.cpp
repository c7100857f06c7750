#include "pg/state/durable_commit.h"

#include "pg/server/server.h"
#include "pg/server/settings.h"
#include "pg/state/standbys.h"

namespace idgen {
namespace {

bool must_be_durable;

void raise_commit_level() {
    const bool remote = settings::wait_for_standbys;
    if (synchronous_commit <
        (remote ? SYNCHRONOUS_COMMIT_REMOTE_FLUSH : SYNCHRONOUS_COMMIT_LOCAL_FLUSH))
        set_config_option("synchronous_commit", remote ? "on" : "local", PGC_USERSET, PGC_S_SESSION,
                          GUC_ACTION_LOCAL, true, 0, false);
}

// A cancel ends a commit's wait for the standbys with a mere warning, and the client is told that
// all went well. It is too late for an error, so end the session without that answer, as the server
// does when a waiting backend is terminated.
void withhold_unreplicated_commit() {
    if (standbys_have(XactLastCommitEnd))
        return;
    ereport(WARNING, errcode(ERRCODE_ADMIN_SHUTDOWN),
            errmsg("terminating connection because its commit has not reached the standbys"),
            errdetail("After a failover, what the transaction was given could be given out again."),
            errhint("Do not use its ids, tickets or worker numbers."));
    whereToSendOutput = DestNone;
    ProcDiePending = true;
    InterruptPending = true;
}

void on_transaction_event(XactEvent event, void* /*unused*/) {
    if (!must_be_durable)
        return;
    // The caller, or the SET clause of a function, may have put the setting back meanwhile.
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        raise_commit_level();
        return;
    }
    must_be_durable = false;
    if (event == XACT_EVENT_COMMIT)
        withhold_unreplicated_commit();
}

}  // namespace

void commit_durably() {
    static bool registered = false;
    if (!registered)
        RegisterXactCallback(on_transaction_event, nullptr);
    registered = must_be_durable = true;
    raise_commit_level();
}

}  // namespace idgen

// The name is the one in 1.1.0's script, and in the libraries that open sessions keep.
SQL_FUNCTION(idgen_guard_commit) {
    idgen::commit_durably();
    PG_RETURN_VOID();
}
