#include "ctl/locking/waits.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/interrupt.h"
#include "ctl/util/stopwatch.h"
#include "ctl/util/version.h"

namespace idgen::ctl {
namespace {

// These queries use only columns that any role can see.
constexpr const char* snapshots_query = R"(
    SELECT pid, concat_ws(' ', pid, virtualtransaction, backend_xmin) AS snapshot
    FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE datname = current_database() AND virtualxid = virtualtransaction
        AND backend_xmin IS NOT NULL AND usesysid IS NOT NULL
        AND application_name NOT LIKE 'idgenctl%'
        AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum))";

constexpr const char* feedback_query = R"(
    SELECT format('standby "%s"', r.application_name)
    FROM pg_stat_replication r JOIN pg_stat_activity USING (pid)
    WHERE datid IS NULL AND age(r.backend_xmin) > age($1::xid)
    UNION
    SELECT format('the standby of slot "%s"', slot_name) FROM pg_replication_slots
    WHERE slot_type = 'physical' AND age(xmin) > age($1::xid))";

constexpr const char* let_it_end = "Let it end, or raise --lock-timeout.";

// Waits until awaited() names nobody. goal ends the phrase "waiting for process 123".
void wait_for(Db& db, const std::function<Strings()>& awaited, const char* goal, double limit,
              const char* hint) {
    const Stopwatch waited;
    bool told = false;
    for (Strings names = awaited(); !names.empty(); names = awaited()) {
        const std::string waiting = compose("waiting for %s %s", join(names, ", "), goal);
        if (waited.elapsed() > limit) {
            throw Error(Exit::busy, compose("%s: gave up %s", db.label(), waiting), hint);
        }
        if (!told && waited.elapsed() > 1) {
            say(waiting);
            told = true;
        }
        check_interrupt();
        sleep_ms(static_cast<int>(std::clamp(waited.elapsed() * 100, 2.0, 250.0)));
    }
}

}  // namespace

void outwait_holders(Db& db, const std::string& relations, Excludes excludes, double limit) {
    Strings harmless{"ShareUpdateExclusiveLock", "SIReadLock"};
    if (excludes == Excludes::writers) {
        harmless.insert(harmless.end(), {"AccessShareLock", "RowShareLock"});
    }
    std::optional<std::string> transactions;
    const auto holders = [&] {
        const Row found = db.row(R"(
            SELECT array_agg(DISTINCT virtualtransaction) AS transactions,
                string_agg(DISTINCT coalesce('process ' || pid, 'a prepared transaction'), ', ') AS who
            FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()
            WHERE granted AND relation = ANY ($1) AND mode <> ALL ($2)
                AND coalesce(virtualtransaction = ANY ($3), true))",
                                 relations, harmless, transactions);
        transactions = found.text("transactions");
        return found.is_null("who") ? Strings() : Strings{found.text("who")};
    };
    wait_for(db, holders, "to finish with the tables", limit, let_it_end);
}

Snapshots::Snapshots(Db& db)
    : db_(db),
      held_(db.column(Sql("SELECT snapshot FROM (%s) s", snapshots_query))),
      next_xid_(db.value("SELECT pg_snapshot_xmax(pg_current_snapshot())::xid")) {}

void Snapshots::outwait(double limit) const {
    const auto holders = [&] {
        db_.query("SELECT pg_stat_clear_snapshot()");
        return db_.column(
            Sql("SELECT 'process ' || pid FROM (%s) s WHERE snapshot = ANY ($1)", snapshots_query),
            held_);
    };
    if (!held_.empty()) {
        wait_for(db_, holders, "to finish with an older snapshot", limit, let_it_end);
    }
}

void Snapshots::outwait_standbys(double limit) const {
    wait_for(
        db_, [&] { return db_.column(feedback_query, next_xid_); },
        "to finish with an older snapshot", limit,
        "Let its long transactions end, and those on the primary. If it is gone, drop its slot.");
}

// A standby that loses its connection meanwhile is still waited for, even if it has no slot.
// An import's source may lack the extension. There only connected standbys count, if the role may
// see them.
void await_standbys(Db& db, double limit) {
    const std::string flushed = db.value("SELECT pg_current_wal_flush_lsn()");
    const char* query =
        parse_version(db.extension_version()) >= Version{1, 2, 0}
            ? "SELECT * FROM idgen_private.standbys($1)"
            : R"(SELECT format('standby "%s"', r.application_name) AS name, bool_or(flush_lsn < $1) AS is_behind
                 FROM pg_stat_replication r JOIN pg_stat_activity USING (pid)
                 WHERE datid IS NULL AND replay_lsn IS NOT NULL GROUP BY 1)";
    std::set<std::string> behind;
    const auto lagging = [&] {
        for (const Row& row : db.query(query, flushed)) {
            behind.erase(row.text("name"));
            if (row.flag("is_behind")) {
                behind.insert(row.text("name"));
            }
        }
        return Strings(behind.begin(), behind.end());
    };
    wait_for(db, lagging, "to catch up", limit,
             "Let it catch up. If it is gone for good, drop any slot that it has.");
}

}  // namespace idgen::ctl
