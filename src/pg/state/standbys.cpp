#include "pg/state/standbys.h"

#include "pg/server/settings.h"

namespace idgen {
namespace {

// Whether synchronous_standby_names is set. Shared memory knows better than a backend that waits,
// and so reads no configuration file, but only once the checkpointer has started.
bool sync_standbys_are_defined() {
    const auto status = static_cast<volatile WalSndCtlData*>(WalSndCtl)->sync_standbys_status;
    if ((status & SYNC_STANDBY_INIT) == 0)
        return SyncRepStandbyNames != nullptr && SyncRepStandbyNames[0] != '\0';
    return (status & SYNC_STANDBY_DEFINED) != 0;
}

}  // namespace

bool standbys_are_awaited() {
    return settings::wait_for_standbys && max_wal_senders > 0 && sync_standbys_are_defined();
}

bool standbys_have(XLogRecPtr lsn) {
    if (!standbys_are_awaited())
        return true;
    LWLockAcquire(SyncRepLock, LW_SHARED);
    const XLogRecPtr flushed = WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH];
    LWLockRelease(SyncRepLock);
    // When the standbys are no longer named, the server wakes waiting commits first and notes that
    // second. It holds the lock throughout, so the note is there by now.
    return flushed >= lsn || !sync_standbys_are_defined();
}

void wait_for_standbys(XLogRecPtr lsn) {
    static uint32 wait_event = 0;
    // Nothing wakes this backend when a standby replies, so it polls. A reply is usually due within
    // milliseconds, and a standby that is down must not cost a thousand polls a second.
    for (int polls = 0; !standbys_have(lsn); polls = std::min(polls + 1, 500)) {
        if (wait_event == 0)
            wait_event = named_wait_event("IdgenStandby");
        WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 1 + polls / 10,
                  wait_event);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
    }
}

}  // namespace idgen
