// Copying a shard while it takes writes.
//
// Triggers log the keys that change during the dump and restore, and batches replay them until few
// are left. Only the last batch and the handover need a pause, during which clients wait for the
// locks in pause_locks.h.
#include <algorithm>
#include <optional>

#include "ctl/copy/definitions.h"
#include "ctl/copy/one_target.h"
#include "ctl/copy/pause.h"
#include "ctl/move/copier.h"
#include "ctl/move/freeze.h"
#include "ctl/move/pause_locks.h"
#include "ctl/move/restore.h"

namespace idgen::ctl {
namespace {

// The materialized views that may have been refreshed since the copy, as statements that refresh
// them on the target. No trigger sees a REFRESH. A plain one shows in that the view's file is no
// longer the one in $2. A concurrent one leaves no trace, but needs a unique index, so every view
// that has one is refreshed.
constexpr const char* refreshes_query = R"(
    SELECT format('REFRESH MATERIALIZED VIEW %s %s;',
                  CASE WHEN has_key THEN 'CONCURRENTLY' END, c.oid::regclass)
    FROM unnest($1::oid[]) WITH ORDINALITY v (view, n) JOIN pg_class c ON c.oid = view,
        LATERAL (SELECT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique
                     AND indisvalid AND indpred IS NULL AND indexprs IS NULL)) i (has_key)
    WHERE has_key OR relfilenode <> ($2::oid[])[n] ORDER BY n)";

constexpr const char* views_query = R"(
    SELECT coalesce(array_agg(oid ORDER BY oid), '{}') AS views,
        coalesce(array_agg(relfilenode ORDER BY oid), '{}') AS files
    FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relkind = 'm' AND relispopulated)";

class OnlineCopier final : public Copier {
public:
    explicit OnlineCopier(const Move& move)
        : move_(move),
          source_(move.source.db()),
          target_(move.target.db()),
          log_(source_, move.work_schema()),
          chores_(target_, move.work_schema()),
          locks_(move) {}

    void copy(const std::function<void()>& stage) override;
    void require_unused() override { locks_.require_held(); }
    double release_routers() override;
    double end_pause() override;

private:
    KeyedTables start_log();
    void make_first_copy();
    bool finish_copy(Replay& replay, const std::function<void()>& stage);

    const Move& move_;
    Db& source_;
    Db& target_;
    ChangeLog log_;
    Chores chores_;
    PauseLocks locks_;
    Pause pause_;
    std::string definitions_;
    Suspension suspension_;
    std::string users_settings_;
    std::string own_settings_;
    std::string views_;  // the materialized ones, and their files before the copy, as two oid[]
    std::string view_files_;
};

void OnlineCopier::copy(const std::function<void()>& stage) {
    const Stopwatch copying;
    KeyedTables tables = start_log();
    make_first_copy();
    OneTarget placement(target_, compose("%s %s", hastened_deadlock_check(target_), pass_freeze),
                        users_settings_);
    Replay replay(
        source_, log_, std::move(tables), placement,
        [this](Db&) { require_unaltered(move_, definitions_); }, move_.label());

    // Giving up throws the copy away, so it is worth waiting for as long as that took.
    const Settings& settings = move_.fleet.settings();
    const double patience = std::max(settings.lock_timeout, copying.elapsed());
    const auto outwait = [&] {
        // The less that a standby lags at the handover, the less a failover can lose.
        await_standbys(target_, patience);
        await_standbys(source_, patience);
        locks_.outwait_holders(patience);
        Snapshots(target_).outwait(patience);  // the fence stops any that are taken later
    };
    const auto attempt = [&](double seconds) {
        step(move_, compose("pausing writes on \"%s\"", move_.source.name));
        return locks_.try_lock(seconds) && finish_copy(replay, stage);
    };
    const auto resume = [&] {
        locks_.release();
        recover_from_attempt(source_);
        recover_from_attempt(target_);
    };
    step(move_, "catching up and comparing");
    pause_.begin(replay, {outwait, [&] { return locks_.approach(); }, attempt, resume},
                 {.most = settings.max_pause, .patience = patience});
}

KeyedTables OnlineCopier::start_log() {
    add_freeze_triggers(move_, Freeze::light);
    step(move_, compose("copying to \"%s\"", move_.target.name));
    const auto describe = [&] { return keyed_tables(source_, tables_in(source_, move_.schema())); };
    KeyedTables tables = describe();
    log_.start(tables, move_.fleet.settings());

    // All that is read from the catalogs from here on stays true for as long as this version does
    // not change. If the tables changed while the log was being started, no version will do.
    definitions_ = definitions_version(source_, move_.schema());
    require_unaltered(move_, describe() == tables ? definitions_ : "");
    return tables;
}

void OnlineCopier::make_first_copy() {
    locks_.find_tables();
    const Row views = source_.row(views_query, move_.schema());
    views_ = views.text("views");
    view_files_ = views.text("files");
    RestorePlan plan = plan_restore(move_, Method::online);
    plan.at_end.push_back(copy_freeze(move_));
    users_settings_ = plan.settings;
    own_settings_ = own_settings(target_);
    suspension_ = plan_suspension(move_);

    copy_schema(move_, plan, [&] { return ", backlog " + pretty_bytes(log_.bytes()); });
    require_unaltered(move_, definitions_);
    require_equal(move_, take_definitions(source_, move_.schema()),
                  take_definitions(target_, move_.schema()));
    target_.query(Sql("%s %s", hastened_deadlock_check(target_), join(suspension_.suspend, "\n")));
    chores_.add(suspension_.chores);
    analyze_copy(move_);
}

bool OnlineCopier::finish_copy(Replay& replay, const std::function<void()>& stage) {
    if (!replay.run_last_batch(locks_.source_session())) {
        return false;
    }
    target_.query(Sql("BEGIN; %s %s %s %s", hastened_deadlock_check(target_), users_settings_,
                      join(suspension_.reinstate, "\n"), own_settings_));
    for (const std::string& refresh : source_.column(refreshes_query, views_, view_files_)) {
        chores_.add({{refresh, ""}});
    }
    stage();
    locks_.repoint();
    return true;
}

// A client that connects directly finds the shard's new node only once the map that it reads has
// been updated, so the rest of the budget goes to waiting for that. But a router that could not be
// repointed would give its clients errors, so then the wait has no limit.
double OnlineCopier::release_routers() {
    return locks_.release_routers() ? pause_.left() : HUGE_VAL;
}

double OnlineCopier::end_pause() {
    const double longest = pause_.end();
    locks_.release();
    return longest;
}

}  // namespace

std::unique_ptr<Copier> online_copier(const Move& move) {
    return std::make_unique<OnlineCopier>(move);
}

}  // namespace idgen::ctl
