#include "ctl/locking/waits.h"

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

// idgen_private.standbys(), for an import's source that lacks the extension. Any role can see how
// far a slot has got, but only one in pg_monitor can see that of a standby without a slot.
constexpr const char* standbys_query = R"(
    SELECT coalesce('the standby of slot "' || slot_name || '"', 'standby "' || application_name || '"'
                    || CASE WHEN state IS NULL THEN ', which only pg_monitor may watch,' ELSE '' END) AS name,
        bool_or(coalesce(flush_lsn, restart_lsn, '0/0') < $1) AS is_behind
    FROM (SELECT r.* FROM pg_stat_replication r JOIN pg_stat_activity USING (pid)
          WHERE datid IS NULL) sender
        FULL JOIN (SELECT * FROM pg_replication_slots
                   WHERE slot_type = 'physical' AND wal_status <> 'lost') slot ON active_pid = pid
    WHERE state IS DISTINCT FROM 'backup' AND (replay_lsn IS NOT NULL OR write_lsn IS NULL)
    GROUP BY 1)";

constexpr const char* let_it_end = "Let it end, or raise --lock-timeout.";

// Waits until awaited() names nobody. goal ends the phrase "waiting for process 123".
void wait_for(Db& db, const std::function<Strings()>& awaited, const char* goal, double limit,
              const char* hint) {
    const Stopwatch waited;
    bool told = false;
    for (Strings names = awaited(); !names.empty(); names = awaited()) {
        const std::string waiting = compose("waiting for %s %s", join(names, ", "), goal);
        if (waited.elapsed() > limit) {
            throw Busy(compose("%s: gave up %s", db.label(), waiting), hint);
        }
        if (!told && waited.elapsed() > 1) {
            say(waiting);
            told = true;
        }
        check_interrupt();
        sleep_ms(static_cast<int>(std::clamp(waited.elapsed() * 100, 2.0, 250.0)));
    }
}

// Waits for the transactions that now have a row in pg_locks for which the condition holds.
void outwait_locks(Db& db, const std::string& condition, const char* goal, double limit) {
    std::optional<std::string> transactions;
    const auto holders = [&] {
        const Row found = db.row(Sql(R"(
            SELECT array_agg(DISTINCT virtualtransaction) AS transactions,
                string_agg(DISTINCT coalesce('process ' || pid, 'a prepared transaction'), ', ') AS who
            FROM pg_locks WHERE granted AND %s AND coalesce(virtualtransaction = ANY ($1), true))",
                                     condition),
                                 transactions);
        transactions = found.text("transactions");
        return found.is_null("who") ? Strings() : Strings{found.text("who")};
    };
    wait_for(db, holders, goal, limit, let_it_end);
}

// The same for the transactions of other sessions, given a condition on pg_stat_activity.
void outwait_sessions(Db& db, const char* condition, double limit) {
    outwait_locks(db,
                  compose(R"(virtualxid = virtualtransaction AND pid <> pg_backend_pid()
                             AND pid IN (SELECT pid FROM pg_stat_activity WHERE %s))",
                          condition),
                  "to end its transaction", limit);
}

}  // namespace

void outwait_holders(Db& db, const std::string& relations, Excludes excludes, double limit) {
    outwait_locks(
        db,
        compose(R"(database = (SELECT oid FROM pg_database WHERE datname = current_database())
                             AND relation = ANY (%L) AND mode NOT IN ('ShareUpdateExclusiveLock', 'SIReadLock' %s))",
                relations,
                excludes == Excludes::writers ? ", 'AccessShareLock', 'RowShareLock'" : ""),
        "to finish with the tables", limit);
}

void outwait_clients(Db& db, double limit) {
    outwait_sessions(db, R"(datname = current_database() AND usesysid IS NOT NULL
                            AND application_name NOT LIKE 'idgenctl%')",
                     limit);
}

Snapshots::Snapshots(Db& db)
    : db_(db),
      held_(db.column(Sql("SELECT snapshot FROM (%s) s", snapshots_query))),
      next_xid_(db.value("SELECT pg_snapshot_xmax(pg_current_snapshot())::xid")) {}

void Snapshots::outwait(double limit, const std::string& locked) const {
    const auto holders = [&] {
        db_.query("SELECT pg_stat_clear_snapshot()");
        return db_.column(Sql(R"(
            WITH RECURSIVE waits AS MATERIALIZED (
                SELECT pid, relation, pg_blocking_pids(pid) AS blockers FROM pg_locks WHERE NOT granted),
            queued AS (SELECT pid FROM waits WHERE relation = ANY ($2::regclass[])
                       UNION SELECT w.pid FROM queued q JOIN waits w ON q.pid = ANY (blockers))
            SELECT 'process ' || pid FROM (%s) s WHERE snapshot = ANY ($1) AND pid NOT IN (TABLE queued))",
                              snapshots_query),
                          held_, locked);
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

// VACUUM freezes the updated row once no snapshot that the primary knows of is older. A standby
// that replays the freezing first cancels its own older ones. Another move's copy would delay all
// that, and is no reason to give up.
void end_standby_snapshots(Db& db, int shard, double limit) {
    if (!db.test("SELECT true FROM idgen_private.standbys('0/0')")) {
        return;
    }
    const std::string xid = db.value(
        "UPDATE @idgen@.idgen_moves SET target = target WHERE shard = $1 RETURNING "
        "pg_current_xact_id()::xid",
        shard);
    const Snapshots older(db);
    outwait_sessions(db, "application_name LIKE 'idgenctl%'", HUGE_VAL);
    older.outwait_standbys(limit);
    const auto unfrozen = [&] {
        db.query("VACUUM (FREEZE, TRUNCATE false) @idgen@.idgen_moves");
        return db.column(
            R"(SELECT 'an older transaction, which may be prepared or in another database,'
                            FROM @idgen@.idgen_moves m JOIN pg_class c ON c.oid = m.tableoid
                            WHERE shard = $1 AND age(relfrozenxid) >= age(nullif($2, '')::xid))",
            shard, xid);
    };
    wait_for(db, unfrozen, "to end", limit, let_it_end);
}

// A standby that loses its connection meanwhile is still waited for, even if it has no slot.
void await_standbys(Db& db, double limit) {
    const std::string flushed = db.value("SELECT pg_current_wal_flush_lsn()");
    const char* query = parse_version(db.extension_version()) >= Version{1, 2, 0}
                            ? "SELECT * FROM idgen_private.standbys($1)"
                            : standbys_query;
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
