#include "ctl/move/copier.h"

#include "ctl/copy/definitions.h"
#include "ctl/copy/one_target.h"
#include "ctl/fleet/map_changes.h"
#include "ctl/move/freeze.h"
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

// No pause is long enough for a query on the target that itself waits for the source, as through
// dblink. So without --max-pause, only this many attempts may be lost to such snapshots.
constexpr int most_held_up = 8;

[[noreturn]] void fail_altered(const Move& move) {
    throw Failure(compose("shard %s was altered while it was copied", move.shard),
                  "Run no DDL on a shard while it moves.");
}

}  // namespace

Copier::Copier(const Move& move, Method method)
    : move_(move),
      method_(method),
      source_(move.source.db()),
      target_(move.target.db()),
      locks_(move) {}

void Copier::copy() {
    add_freeze_triggers(move_);
    method_ == Method::online ? copy_online() : copy_offline();
}

void Copier::copy_offline() {
    const double limit = move_.settings().lock_timeout;
    const std::string schema = move_.schema();
    step(move_, "pausing writes on \"%s\"", move_.source.name);
    pause_.begin_unlimited();
    // A transaction sees the changed map, at the latest, when it next takes a lock that it does not
    // hold yet. So the only ones that can still write already have a table locked for writing.
    assign_shard(source_, move_.shard, move_.target);
    outwait_holders(source_, relations_in(source_, schema, "r"), Excludes::writers, limit);

    step(move_, "copying to \"%s\"", move_.target.name);
    definitions_ = definitions_version(source_, schema);
    const RestorePlan plan = plan_restore(move_, Method::offline);
    // The source has stopped changing, so it can be read while it is being copied.
    Background<Fingerprint> original([&] {
        const Transaction reading(source_);
        return take_fingerprint(source_, fingerprint_queries(source_, schema));
    });
    copy_schema(move_, plan);
    const Snapshots older(target_);

    step(move_, "comparing");
    target_.query(Sql("BEGIN; %s", move_.reveal()));
    const Fingerprint copy = take_fingerprint(target_, fingerprint_queries(target_, schema));
    target_.query("ROLLBACK");
    require_equal(original.get(), copy);
    older.outwait(limit);
    end_standby_snapshots(target_, move_.shard, std::max(limit, outage_timeout()));
    require_unaltered();
    target_.query(Sql("BEGIN; %s", move_.reveal()));
    stage_handover();
}

void Copier::copy_online() {
    const Stopwatch copying;
    step(move_, "copying to \"%s\"", move_.target.name);
    ChangeLog log(source_, move_.work_schema());
    KeyedTables tables = start_log(log);
    locks_.find_tables();
    const Row views = source_.row(views_query, move_.schema());
    const RestorePlan plan = plan_restore(move_, Method::online);
    const Suspension suspension = plan_suspension(move_);
    copy_schema(move_, plan, [&] { return ", backlog " + pretty_bytes(log.bytes()); });

    require_unaltered();
    const std::string setup = hastened_deadlock_check(target_) + move_.reveal();
    const Chores chores(target_, move_.work_schema());
    const Strings definitions{definitions_query(move_.schema())};
    target_.query(Sql("BEGIN; %s", setup));
    source_.query("BEGIN");
    require_equal(take_fingerprint(source_, definitions), take_fingerprint(target_, definitions));
    source_.query("COMMIT");
    target_.query(Sql("%s %s COMMIT", join(suspension.suspend, "\n"), move_.conceal()));
    chores.add(suspension.chores);
    analyze_copy(move_, move_.arriving_schema());

    step(move_, "catching up and comparing");
    OneTarget placement(target_, setup, move_.conceal(), plan.settings);
    Replay replay(
        source_, log, std::move(tables), placement, [this](Db&) { require_unaltered(); },
        move_.label());
    // Giving up throws the copy away, so it is worth waiting for as long as that took.
    const Settings& settings = move_.settings();
    const double patience = std::max(settings.lock_timeout, copying.elapsed());
    replay.catch_up();
    end_standby_snapshots(target_, move_.shard, std::max(patience, outage_timeout()));

    int held_up = 0;
    const auto outwait = [&] {
        if (held_up == most_held_up && !std::isfinite(settings.max_pause)) {
            throw Busy(compose("%stransactions on \"%s\" outlasted %s pauses", move_.label(),
                               move_.target.name, held_up),
                       "Try again when that node is less busy, or with --offline. If its queries "
                       "are merely long, allow for them with --max-pause.");
        }
        // The less that a standby lags at the handover, the less a failover can lose.
        await_standbys(target_, patience);
        await_standbys(source_, patience);
        locks_.outwait_holders(patience);
        Snapshots(target_).outwait(patience);
    };
    const std::string reinstate = compose("BEGIN; %s %s %s %s", setup, plan.settings,
                                          join(suspension.reinstate, "\n"), own_settings(target_));
    const auto attempt = [&](double seconds) {
        step(move_, "pausing writes on \"%s\"", move_.source.name);
        if (!locks_.try_lock(seconds) || !replay.run_last_batch(locks_.source_session())) {
            return false;
        }
        // The fence would stop these snapshots' queries, but their COPY TO only in a session that
        // has used a router. Those in a router's queue cannot end while the pause lasts.
        held_up++;
        Snapshots(target_).outwait(seconds, locks_.target_routers());
        held_up = 0;
        target_.query(Sql("%s", reinstate));
        for (const std::string& refresh :
             source_.column(refreshes_query, views.text("views"), views.text("files"))) {
            chores.add({{refresh, ""}});
        }
        stage_handover();
        locks_.repoint();
        return true;
    };
    const auto resume = [&] {
        locks_.release();
        recover_from_attempt(source_);
        recover_from_attempt(target_);
    };
    pause_.begin(replay, {outwait, [&] { return locks_.approach(); }, attempt, resume},
                 {.most = settings.max_pause, .patience = patience});
}

// All that is read from the catalogs after this stays true for as long as require_unaltered()
// passes.
KeyedTables Copier::start_log(ChangeLog& log) {
    const auto describe = [&] {
        return keyed_tables(source_, relations_in(source_, move_.schema(), "r"));
    };
    KeyedTables tables = describe();
    log.start(tables, move_.settings());
    definitions_ = definitions_version(source_, move_.schema());
    if (describe() != tables) {
        fail_altered(move_);
    }
    return tables;
}

// If anything fails from here on, settle_failure() rolls the target's transaction back.
void Copier::stage_handover() {
    step(move_, "handing over to \"%s\"", move_.target.name);
    copy_migrations(source_, target_, move_.shard);
    record_handover(move_);
    assign_shard(target_, move_.shard, move_.target);
}

void Copier::close_old_copy() {
    if (method_ == Method::online) {  // this fails if that session has lost its locks
        hand_over_sequences(move_, locks_.source_session());
        return;
    }
    const Settings& settings = move_.settings();
    outwait_holders(source_, relations_in(source_, move_.retired_schema(), "rm"),
                    Excludes::everyone, settings.lock_timeout);
    if (const std::string sequences = relations_in(source_, move_.retired_schema(), "S");
        sequences != "{}") {
        Db locker = source_.another(settings.lock_timeout_ms());
        with_locks(locker, {sequences, Excludes::everyone}, {.total = settings.lock_timeout},
                   [&] { hand_over_sequences(move_, locker); });
    }
}

// A client that connects directly finds the shard's new node only once the map that it reads has
// been updated, so the rest of the budget goes to waiting for that. But a router that could not be
// repointed would give its clients errors, so then the wait has no limit.
double Copier::release_routers() { return locks_.release_routers() ? pause_.left() : HUGE_VAL; }

double Copier::end_pause() {
    const double longest = pause_.end();
    locks_.release();
    return longest;
}

void Copier::require_equal(const Fingerprint& original, const Fingerprint& copy) const {
    Obstacles lines{differences(original, move_.source.name, copy, move_.target.name)};
    lines.add_each(unfrozen_tables(source_, move_.schema()),
                   "table %s: made or unfrozen during the move");
    lines.fail(compose("the copy of shard %s differs from the original", move_.shard),
               "Look for DDL during the move, and for event triggers on the target.");
}

void Copier::require_unaltered() const {
    if (definitions_version(source_, move_.schema()) != definitions_) {
        fail_altered(move_);
    }
}

}  // namespace idgen::ctl
