#include "ctl/db/witness.h"

namespace idgen::ctl {
namespace {

// Returns a row if the server has pulse(). Only a superuser can create a function in C, so a
// function that passes this test was not planted by another user. SET ROLE NONE is needed because a
// role that is set at login may not be allowed to see the login role's sessions.
constexpr const char* setup_query = R"(
    SET ROLE NONE;
    SET search_path = pg_catalog, pg_temp;
    SET jit = off;
    SELECT FROM pg_proc JOIN pg_language l ON l.oid = prolang
    WHERE pronamespace = to_regnamespace('idgen_private') AND proname = 'pulse'
        AND lanname = 'c')";

// The column "work" changes from one call to the next for as long as a session is working. On a
// server without pulse(), a COPY is judged by its progress, and any other statement is assumed to
// be working.
//
// idgenctl's own session ($1) also counts as working while it waits for a lock, since it has a
// lock_timeout, and while it flushes a new index, which can take long. The sessions of pg_dump and
// psql ($2) are judged more strictly, because writes may be paused while they run.
constexpr const char* sessions_query = R"(
    SELECT string_agg(concat(pid, ' ', query_start), ' ' ORDER BY pid) AS statements,
        string_agg(CASE
            WHEN pid = $1 AND wait_event = 'DataFileImmediateSync' THEN now()::text
            WHEN coalesce(wait_event_type, 'IO') IN ('IO', 'LWLock', 'Timeout')
                OR wait_event_type = 'Lock' AND (pid = $1 OR EXISTS (
                    SELECT FROM pg_locks l
                    WHERE l.pid = a.pid AND waitstart > now() - $3 * interval '1 ms'))
            THEN coalesce(%s::text, (bytes_processed + tuples_processed)::text, now()::text)
            END, ' ' ORDER BY pid) AS work
    FROM pg_stat_activity a LEFT JOIN pg_stat_progress_copy USING (pid)
    WHERE a.datname = current_database() AND usename = session_user
        AND ($1 IN (pid, leader_pid) OR application_name ~ nullif($2, '')))";

}  // namespace

Witness::Witness(std::string label, const std::string& conninfo, int pid, int lock_timeout_ms)
    : label_(std::move(label)),
      conninfo_(compose("%s application_name='%s%s'", conninfo, witness_name, pid)),
      pid_(pid),
      lock_timeout_ms_(lock_timeout_ms) {}

void Witness::connect(const Silence& silence) {
    connection_ = std::make_unique<Connection>(label_, conninfo_, silence);
    if (connection_->is_open()) {
        has_pulse_ = !connection_->execute(setup_query, {}, silence).empty();
    }
}

bool Witness::look(int pid, const std::string& applications) {
    const Silence silence(label_, stall_timeout());
    Rows rows;
    try {
        if (!connection_ || !connection_->is_open()) {
            connect(silence);
        }
        if (!connection_->was_answered()) {
            return false;
        }
        if (connection_->is_open()) {
            rows = connection_->execute(
                compose(sessions_query, has_pulse_ ? "idgen_private.pulse(pid)" : "NULL"),
                {Text(pid).value.c_str(), applications.c_str(),
                 Text(lock_timeout_ms_).value.c_str()},
                silence);
        }
    } catch (const Error& error) {
        if (error.sqlstate.empty()) {
            throw;
        }
    }
    if (rows.empty()) {
        if (!std::exchange(warned_, true)) {
            warn(compose("%s refuses the connection that watches for a stall", label_));
        }
        return true;
    }

    // A process that only polls for something is seen working now and then, but hardly ever in two
    // looks in a row. So both looks must have found it working.
    const std::string statements = std::exchange(statements_, rows.front().text("statements"));
    const std::string work = std::exchange(work_, rows.front().text("work"));
    return statements != statements_ || (work != work_ && !work.empty() && !work_.empty());
}

}  // namespace idgen::ctl
