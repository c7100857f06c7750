// Waiting out transactions on the target that would see the shard's tables empty.
//
// A snapshot from before the restore finds the tables but none of their rows, so an UPDATE would
// succeed and do nothing. Every transaction that postgres_fdw opens keeps its snapshot like that.
#include <thread>

#include "console.h"
#include "move.h"

namespace idgen::ctl {
namespace {

// Only what any role can see. Vacuums and idgenctl's own sessions read no shard of another's.
constexpr const char* snapshots_query = R"(
    SELECT pid, concat_ws(' ', pid, virtualtransaction, backend_xmin) AS snapshot
    FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE datname = current_database() AND virtualxid = virtualtransaction
        AND backend_xmin IS NOT NULL AND usesysid IS NOT NULL
        AND application_name NOT LIKE 'idgenctl%'
        AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum))";

}  // namespace

Strings open_snapshots(Db& db) { return db.column("SELECT snapshot FROM (%s) s", snapshots_query); }

void wait_for_snapshots(const Move& move, const Strings& snapshots, const Options& options) {
    const Stopwatch waiting;
    for (;;) {
        const Strings holders = move.target.db().column(
            "SELECT pid FROM (%s) s WHERE snapshot = ANY (string_to_array(%L, ','))",
            snapshots_query, join(snapshots, ","));
        if (holders.empty()) {
            return;
        }
        if (waiting.elapsed() > options.lock_timeout) {
            throw Error(
                Exit::busy,
                format(R"(gave up waiting for older transactions on node "%s", in process %s)",
                       move.target.name, join(holders, ", ")),
                "They would see the shard empty. Let them end, or raise --lock-timeout.");
        }
        check_interrupt();
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
}

}  // namespace idgen::ctl
