#include "ctl/move/stalls.h"

namespace idgen::ctl {
namespace {

// How long a cancelled statement gets to end. Connecting anew is quicker than a longer wait.
constexpr double cancel_seconds = 0.5;

// When a run last did something on this node, itself or through its witnesses.
constexpr const char* heartbeat_query = R"(
    SELECT max(state_change) AS beat, now() - max(state_change) > $3 * interval '1 s' AS is_old
    FROM pg_stat_activity, unnest($1::integer[]) holder
    WHERE pid = holder OR application_name = $2::text || holder)";

// Runs a query as the role that logged in. Only that role may see and terminate its sessions, and
// not one that was set afterwards.
template <typename... Values>
Rows query_as_login(Db& db, const Sql& sql, const Values&... parameters) {
    const Transaction transaction(db);
    db.query("SET LOCAL ROLE NONE");
    return db.query(sql, parameters...);
}

Strings terminate(const Node& node, const Strings& pids) {
    if (!pids.empty()) {
        query_as_login(node.db(),
                       "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                       "WHERE pid = ANY ($1)",
                       pids);
    }
    return pids;
}

// After a failover, a floating address may lead to a standby, whose map can be out of date.
void reconnect(const Node& node, double patience) {
    for (const Stopwatch waiting;; sleep_ms(200)) {
        try {
            node.db().reconnect(std::max(patience - waiting.elapsed(), stall_timeout()));
            if (local_name(node.db()) == node.name && !is_standby(node.db())) {
                return;
            }
            throw Failure(compose("the address of node \"%s\" now leads elsewhere", node.name));
        } catch (const Error&) {
            if (waiting.elapsed() > patience) {
                throw;
            }
        }
        check_interrupt();
    }
}

}  // namespace

StallWatch::StallWatch(const Move& move)
    : move_(move),
      source_(move.source.db().witness()),
      target_(move.target.db().witness()),
      lookout_([this] { check(); }) {}

// Once a stall is found, every later check throws at once. Otherwise each destructor that runs a
// query would wait for the same node again.
void StallWatch::check() {
    if (!verdict_ && since_probe_.elapsed() > probe_interval()) {
        try {
            probe();
        } catch (const Error&) {
            verdict_ = std::current_exception();
        }
        since_probe_ = Stopwatch();
    }
    if (verdict_) {
        std::rethrow_exception(verdict_);
    }
}

// A dump waits for its restore and a restore for its dump, so the work of either will do.
void StallWatch::probe() {
    const bool source_works = source_.saw_work(move_.children());
    const bool target_works = target_.saw_work(move_.children());
    if (source_works || target_works) {
        since_work_ = Stopwatch();
    } else if (std::min(since_work_.elapsed(), ChildWait::length()) > stall_timeout()) {
        fail_stalled(compose(R"(the copy from "%s" to "%s")", move_.source.name, move_.target.name),
                     stall_timeout());
    }
}

Regained regain(const Move& move, const Node& node, double patience) {
    if (node.db().recover(cancel_seconds)) {
        return {true, {}};
    }
    const std::string old_session = Text(node.db().pid()).value;
    reconnect(node, patience);
    Strings holders = lock_holders(node, move.shard);
    std::erase_if(holders, [&](const std::string& pid) { return pid != old_session; });
    return {!holders.empty(), terminate(node, holders)};
}

Strings evict_stalled_run(const Move& move) {
    const Stopwatch waiting;
    std::optional<std::string> first_beat;
    for (;; sleep_ms(50)) {
        const Strings holders = lock_holders(move.source, move.shard);
        if (holders.empty()) {
            return {};
        }
        const Row run = query_as_login(move.source.db(), heartbeat_query, holders, witness_name,
                                       std::to_string(stall_timeout()))
                            .front();
        if (first_beat && first_beat != run.text("beat")) {
            return {};
        }
        first_beat = run.text("beat");
        if (run.flag("is_old") || waiting.elapsed() > stall_timeout()) {
            warn(compose("ending a stalled idgenctl's session on node \"%s\", process %s",
                         move.source.name, join(holders, ", ")));
            return terminate(move.source, holders);
        }
    }
}

void take_locks(const Move& move, const Node& node, const Strings& evicted) {
    try {
        lock_node(node, Access::move_one, move.shard);
    } catch (const Error& error) {
        if (error.code != Exit::busy || evicted.empty()) {
            throw;
        }
        throw Busy(compose(R"(process %s on node "%s" was told to end, but has not)",
                           join(evicted, ", "), node.name),
                   "It may be stopped. Run the command again when it has gone.");
    }
}

void seize_target(const Move& move, double patience) {
    // This rolls back a handover that is still open, whose own transaction would see it as done.
    regain(move, move.target, patience);
    take_locks(move, move.target, terminate(move.target, lock_holders(move.target, move.shard)));
}

void end_dumps(const Move& move) {
    query_as_login(move.source.db(), R"(
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name ~ $1
            AND pg_has_role(usesysid, 'USAGE'))",
                   move.children());
}

}  // namespace idgen::ctl
