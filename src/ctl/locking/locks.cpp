#include "ctl/locking/locks.h"

#include "ctl/db/sqlstate.h"
#include "ctl/util/version.h"

namespace idgen::ctl {
namespace {

// How long the first attempt waits for its first lock. The wait grows with each attempt, since a
// table may never be free of transactions that last longer.
constexpr double first_patience_ms = 50;

// Each gate needs a connection, so gates are used only once the order has changed this often.
constexpr int ungated_attempts = 3;

// With gates, a wait need only be long enough for the deadlock check to reorder the queue.
constexpr int gated_wait_ms = 15;

// A wait for the second or a later table can be part of a deadlock. It must time out before the
// application's own deadlock check, by default after 1 s, would fail the application's transaction.
constexpr int most_later_ms = 500;

// The statement that locks each relation. LOCK on a view would lock all that it reads, while giving
// it to its owner locks the view alone. The owner of an append-only table may have revoked the
// privileges that LOCK needs, and gets one back for a moment that no other session sees.
constexpr const char* statements_query = R"(
    SELECT rel, n, CASE
        WHEN relkind NOT IN ('r', 'p') THEN format('ALTER TABLE %%s OWNER TO %%s', rel, owner)
        WHEN has_table_privilege(rel, 'UPDATE, DELETE, TRUNCATE') THEN command
        ELSE format('GRANT TRUNCATE ON %%1$s TO %%2$s; %%3$s; REVOKE TRUNCATE ON %%1$s FROM %%2$s',
                    rel, owner, command) END AS statement
    FROM unnest(%L::regclass[]) WITH ORDINALITY r (rel, n) JOIN pg_class c ON c.oid = rel,
        CAST(relowner AS regrole) owner, format('LOCK TABLE %s %%s IN %s MODE', rel) command)";

// Runs those statements in one round trip. If one has to give way, the block releases the locks
// that it took, and leaves that relation's name in a setting.
constexpr const char* lock_block = R"(
    DECLARE
        awaited regclass;
        next_statement text;
    BEGIN
        FOR awaited, next_statement IN SELECT rel, statement FROM (%s) s ORDER BY n LOOP
            EXECUTE next_statement;
            SET LOCAL lock_timeout = %s;
        END LOOP;
        SET LOCAL idgenctl.busy = '';
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
        PERFORM set_config('idgenctl.busy', awaited::text, true);
    END)";

const char* mode(Excludes excludes) {
    return excludes == Excludes::writers ? "SHARE ROW EXCLUSIVE" : "ACCESS EXCLUSIVE";
}

}  // namespace

Gates::Gates(Db& db, const std::string& relations, const char* mode, int milliseconds) {
    constexpr int most_gates = 8;
    const Strings tables = db.column(R"(
        SELECT rel FROM unnest($1::regclass[]) WITH ORDINALITY r (rel, n)
        JOIN pg_class c ON c.oid = rel AND relkind IN ('r', 'p') ORDER BY n LIMIT $2)",
                                     relations, most_gates);
    std::map<std::string, std::shared_ptr<Db>> sessions;
    try {
        for (const std::string& table : tables) {
            sessions.emplace(table, std::make_shared<Db>(db.another(milliseconds)));
        }
    } catch (const Error&) {
        // The server may have no connection to spare, and fewer gates can be enough.
        check_interrupt();
    }

    for (const auto& gate : sessions) {
        requests_.emplace_back([gate, mode] {
            try {
                gate.second->query(
                    Sql("BEGIN; LOCK TABLE ONLY %s IN %s MODE; ROLLBACK", gate.first, mode));
                return true;
            } catch (const Error&) {
                return false;
            }
        });
    }
}

std::string hastened_deadlock_check(const Db& db) {
    return parse_version(db.extension_version()) >= Version{1, 1, 0}
               ? "SELECT idgen_private.hasten_deadlock_check();"
               : "";
}

std::string LockSet::statements(const char* mode) const {
    return compose(statements_query, order_, reach_ == Reach::tables ? "ONLY" : "", mode);
}

// Only the first wait may be long, since the others could be part of a deadlock with clients' DDL.
void LockSet::approach(Db& db) {
    const std::string timeout =
        db.value(Sql("%s SELECT current_setting('lock_timeout')", hastened_deadlock_check(db)));
    if (!lock_in_order(db, statements("SHARE UPDATE EXCLUSIVE") + " WHERE relkind IN ('r', 'p')",
                       timeout, most_later_ms)) {
        throw Busy(compose("%s: gave up waiting for a lock", db.label()));
    }
    db.query(Sql("SET LOCAL lock_timeout = %L", timeout));
}

bool LockSet::try_lock(Db& db, int patience_ms, std::optional<Gates>& gates) {
    if (reordered_ >= ungated_attempts) {
        gates.emplace(db, order_, mode(excludes_), patience_ms);
    }
    const auto attempt = [&](int first_ms, int later_ms) {
        const std::string before = order_;
        const bool locked =
            lock_in_order(db, statements(mode(excludes_)), std::to_string(first_ms), later_ms);
        reordered_ += order_ == before ? 0 : 1;
        return locked;
    };
    // A partitioned table takes a wait for each partition, so the whole has a limit too. If
    // idgenctl stalls with the locks held, the server ends the session.
    db.query(Sql(R"(
        SET LOCAL statement_timeout = %s;
        SELECT set_config(name, %L, true) FROM (VALUES ('idle_in_transaction_session_timeout')) s (name)
        WHERE current_setting(name) = '0')",
                 gates ? patience_ms : patience_ms * 3 / 2,
                 static_cast<int>(std::min(outage_timeout(), 1e6) * 1000)));
    const Stopwatch trying;
    bool locked = !gates && attempt(patience_ms, std::clamp(patience_ms / 4, 1, most_later_ms));
    while (gates && !locked && trying.elapsed() * 1000 < patience_ms) {
        locked = attempt(gated_wait_ms, gated_wait_ms);
    }
    db.query(Sql("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = %s",
                 std::min(patience_ms, most_later_ms)));
    return locked;
}

// The relation that was busy goes to the front, for the next try.
bool LockSet::lock_in_order(Db& db, const std::string& statements, const std::string& first_timeout,
                            int later_ms) {
    const std::string next =
        db.value(Sql(R"(
        SET LOCAL lock_timeout = %L;
        DO %L;
        SELECT busy::regclass || array_remove(%L::regclass[], busy::regclass)
        FROM current_setting('idgenctl.busy') busy WHERE busy <> '')",
                     first_timeout, compose(lock_block, statements, later_ms), order_));
    order_ = next.empty() ? order_ : next;
    return next.empty();
}

void LockSet::outwait_holders(Db& db, double limit) const {
    const std::string relations = db.value(R"(
        WITH RECURSIVE family (member) AS (
            SELECT unnest($1::regclass[])::oid
            UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member AND $2)
        SELECT ARRAY(TABLE family))",
                                           order_, reach_ == Reach::families);
    ctl::outwait_holders(db, relations, excludes_, limit);
}

std::optional<double> with_locks(Db& db, LockSet locks, const LockLimits& limits,
                                 const std::function<void()>& work,
                                 const std::function<bool()>& ready) {
    const double most_ms = std::max(std::min({limits.pause / 2, limits.total, 60.0}) * 1000, 1.0);
    const Stopwatch trying;
    for (double patience_ms = std::min(first_patience_ms, most_ms);;) {
        const std::string order = locks.order();
        try {
            std::optional<Gates> gates;
            Transaction transaction(db);
            locks.approach(db);
            if (ready && !ready()) {
                return std::nullopt;
            }
            const Stopwatch held;
            if (locks.try_lock(db, static_cast<int>(patience_ms), gates)) {
                work();
                transaction.commit();
                return held.elapsed();
            }
        } catch (const Error& error) {
            if (!gave_way(error)) {
                throw;
            }
        }
        const std::string names = order.substr(1, order.size() - 2);
        const std::string waiting = "waiting for a lock" + (names.empty() ? "" : " on " + names);
        if (trying.elapsed() > limits.total) {
            throw Busy(compose("%s: gave up %s", db.label(), waiting),
                       "Try again when the tables are less busy, or raise --lock-timeout.");
        }
        show_progress(compose("%s: %s", db.label(), waiting));
        locks.outwait_holders(db, limits.total - trying.elapsed());
        sleep_ms(static_cast<int>(std::min(patience_ms * 2, 1000.0)));
        // A new order may be all that is needed.
        patience_ms = std::min(patience_ms * (locks.order() == order ? 1.5 : 1.1), most_ms);
    }
}

}  // namespace idgen::ctl
