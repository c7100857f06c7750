#include "ctl/copy/replay.h"

namespace idgen::ctl {

std::string Backlog::entries() const {
    Strings oids{"0"};
    for (const auto& [oid, member] : table.members) {
        oids.push_back(oid);
    }
    return compose("%s WHERE relid IN (%s) AND key[1] IS NOT NULL", log, join(oids, ", "));
}

// DISTINCT applies to the typed values, because two texts can be the same key, as 1.0 and 1.00 are.
std::string Backlog::keys() const {
    return compose("(SELECT DISTINCT %s FROM %s) k", table.typed_key, entries());
}

std::string Backlog::rows(const std::string& from) const {
    return compose(table.is_indexed
                       ? "(SELECT t.* FROM %s, LATERAL (SELECT * FROM %s t WHERE %s OFFSET 0) t) t"
                       : "(SELECT t.* FROM %s JOIN %s t ON %s) t",
                   keys(), from, table.matches);
}

// The log has no statistics, so the planner is told to look each key up in an index: a batch's time
// must depend on its keys, and not on the size of the tables. Starting a parallel query would take
// longer than most batches do.
std::string Backlog::planning(bool for_all) const {
    const bool by_index = !for_all && table.is_indexed;
    return compose(R"(SET LOCAL enable_seqscan = %1$s; SET LOCAL enable_hashjoin = %1$s;
                      SET LOCAL enable_mergejoin = %1$s; SET LOCAL enable_nestloop = %s;
                      SET LOCAL max_parallel_workers_per_gather = %s;)",
                   !by_index, by_index || for_all, for_all ? "DEFAULT" : "0");
}

Replay::Replay(Db& source, ChangeLog& log, KeyedTables tables, Placement& placement,
               std::function<void(Db&)> require_unaltered, std::string label)
    : source_(source),
      log_(log),
      tables_(std::move(tables)),
      placement_(placement),
      require_unaltered_(std::move(require_unaltered)),
      label_(std::move(label)) {
    for (const KeyedTable& table : tables_) {
        uncompared_.insert(table.oid);
    }
}

int64_t Replay::run_batch() {
    log_.shrink();
    Transaction reading(source_);
    source_.query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    const int64_t entries = replay(source_);
    log_.clear();
    reading.commit();
    return entries;
}

bool Replay::run_last_batch(Db& locker) {
    replay(locker);
    return uncompared_.empty();
}

int64_t Replay::replay(Db& source) {
    require_unaltered_(source);
    std::map<std::string, bool> changed;  // member -> whether as a whole
    int64_t entries = 0;
    for (const Row& row : source.query(Sql(R"(
             SET LOCAL xmloption = content; SET LOCAL array_nulls = on;
             SELECT relid, bool_or(key[1] IS NULL) AS whole, count(*) AS entries FROM %s GROUP BY 1)",
                                           log_.keys()))) {
        changed[row.text("relid")] = row.flag("whole");
        entries += row.bigint("entries");
    }
    if (changed.empty() && uncompared_.empty()) {
        return 0;
    }

    // Rolling back to the savepoint releases each table's lock before the next is taken. So a batch
    // cannot deadlock with a TRUNCATE of several tables.
    const bool unlocks = !placement_.writes_to_source();
    placement_.begin_batch(source, log_.keys());
    source.query("SAVEPOINT unlocked");
    std::set<std::string> uncompared;
    for (const KeyedTable& table : tables_) {
        Backlog backlog{table, log_.keys(), false, false, uncompared_.contains(table.oid)};
        for (const auto& [oid, member] : table.members) {
            if (changed.contains(oid)) {
                backlog.has_changed = true;
                backlog.is_whole = backlog.is_whole || changed.at(oid);
            }
        }
        if (!backlog.has_changed && !backlog.is_new) {
            continue;
        }
        if (!placement_.update(source, backlog)) {
            uncompared.insert(table.oid);
        }
        if (unlocks) {
            source.query("ROLLBACK TO unlocked");
        }
    }
    source.query("RELEASE unlocked");
    placement_.commit_batch();
    uncompared_ = uncompared;
    return entries;
}

double Replay::catch_up(double goal) {
    for (double previous = HUGE_VAL;;) {
        const bool was_compared = uncompared_.empty();
        const Stopwatch batch;
        const int64_t backlog = run_batch();
        const double taken = batch.elapsed();
        if (was_compared && (taken < goal || taken >= previous)) {
            return taken;
        }
        // Each batch is shorter than the last by about the same factor.
        const double factor = taken / previous;
        show_progress(compose("%scatching up: backlog %s%s", label_,
                              counted(static_cast<size_t>(backlog), "change"),
                              time_left(factor > 0 ? taken * factor / (1 - factor) : 0)));
        previous = was_compared ? taken : HUGE_VAL;
    }
}

}  // namespace idgen::ctl
