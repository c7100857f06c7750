#include "ctl/move/pause_locks.h"

#include "ctl/router/foreign_tables.h"

namespace idgen::ctl {
namespace {

// Parents come first and sequences last, as they do for a statement.
constexpr const char* tables_query = R"(
    SELECT ARRAY(SELECT oid::regclass FROM pg_class
                 WHERE relnamespace = to_regnamespace($1) AND relkind IN ('r', 'p', 'm', 'S')
                 ORDER BY relkind = 'S', (SELECT count(*) FROM pg_partition_ancestors(oid)), relname))";

void end_when_idle(Db& session, double seconds) {
    session.query(Sql("SET LOCAL idle_in_transaction_session_timeout = %s",
                      static_cast<int>(std::min(seconds, 1e6) * 1000)));
}

}  // namespace

PauseLocks::PauseLocks(const Move& move)
    : move_(move), source_{move.source, {"{}", Excludes::everyone}} {}

void PauseLocks::find_tables() {
    source_.locks = {move_.source.db().value(tables_query, move_.schema()), Excludes::everyone};
    for (const Node& node : move_.fleet.nodes()) {
        std::set<std::string> parents;
        for (const ForeignTable& foreign : foreign_tables(node.db(), move_.shard)) {
            parents.insert(foreign.parent);
        }
        if (!parents.empty()) {
            routers_.emplace_back(
                node, LockSet(Strings(parents.begin(), parents.end()), Excludes::everyone));
        }
    }
}

std::vector<PauseLocks::Site*> PauseLocks::all() {
    std::vector<Site*> sites;
    for (Site& router : routers_) {
        sites.push_back(&router);
    }
    sites.push_back(&source_);
    return sites;
}

void PauseLocks::outwait_holders(double limit) const {
    for (const Site& router : routers_) {
        router.locks.outwait_holders(router.node.db(), limit);
    }
    source_.locks.outwait_holders(source_.node.db(), limit);
}

bool PauseLocks::approach() {
    for (Site* site : all()) {
        site->session =
            std::make_unique<Db>(site->node.db().another(move_.settings().lock_timeout_ms()));
    }
    try {
        for (Site* site : all()) {
            Db& session = *site->session;
            session.query("BEGIN");
            end_when_idle(session, outage_timeout());
            site->locks.approach(session);
        }
        return true;
    } catch (const Error& error) {
        if (error.code != Exit::busy) {
            throw;
        }
        release();
        step(move_, "waiting for a VACUUM, DDL or another move to finish with the tables");
        return false;
    }
}

bool PauseLocks::try_lock(double budget) {
    const Stopwatch locking;
    return std::ranges::all_of(all(), [&](Site* site) {
        end_when_idle(*site->session, budget + stall_timeout() / 5);
        const int patience_ms = std::max(static_cast<int>((budget - locking.elapsed()) * 500), 1);
        return site->locks.try_lock(*site->session, patience_ms, site->gates);
    });
}

std::string PauseLocks::target_routers() const {
    const auto site = std::ranges::find(routers_, &move_.target, [](auto& s) { return &s.node; });
    return site == routers_.end() ? "{}" : site->locks.order();
}

void PauseLocks::repoint() {
    for (Site& router : routers_) {
        for (const ForeignTable& foreign : foreign_tables(*router.session, move_.shard)) {
            replace_foreign_table(*router.session, foreign, move_.target);
        }
    }
}

// A router that fails here is repointed again when the nodes are told.
bool PauseLocks::release_routers() {
    bool all_released = true;
    for (Site& router : routers_) {
        try {
            if (router.session) {
                router.session->query("COMMIT");
            }
        } catch (const Error&) {
            router.session.reset();
        }
        all_released = all_released && router.session;
    }
    return all_released;
}

void PauseLocks::release() {
    for (Site* site : all()) {
        site->session.reset();
    }
    for (Site* site : all()) {
        site->gates.reset();
    }
}

}  // namespace idgen::ctl
