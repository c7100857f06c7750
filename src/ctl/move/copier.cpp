#include "ctl/move/copier.h"

#include "ctl/copy/definitions.h"
#include "ctl/copy/fingerprint.h"
#include "ctl/fleet/map_changes.h"
#include "ctl/locking/waits.h"
#include "ctl/move/freeze.h"
#include "ctl/move/restore.h"
#include "ctl/util/background.h"
#include "ctl/util/error.h"
#include "ctl/util/stopwatch.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

class OfflineCopier final : public Copier {
public:
    explicit OfflineCopier(const Move& move) : move_(move) {}

    void copy(const std::function<void()>& stage) override;
    void require_unused() override;
    double end_pause() override;

private:
    const Move& move_;
    Stopwatch pause_;
    double length_ = 0;
};

void OfflineCopier::copy(const std::function<void()>& stage) {
    Db& source = move_.source.db();
    Db& target = move_.target.db();
    add_freeze_triggers(move_, Freeze::portable);
    step(move_, compose("pausing writes on \"%s\"", move_.source.name));
    pause_ = Stopwatch();
    assign_shard(source, move_.shard, move_.target);
    wait_for_writers(move_);

    step(move_, compose("copying to \"%s\"", move_.target.name));
    const std::string definitions = definitions_version(source, move_.schema());
    const RestorePlan plan = plan_restore(move_, Method::offline);
    // The source has stopped changing, so it can be read while it is being copied.
    Background<Fingerprint> original([&] { return take_fingerprint(source, move_.schema()); });
    copy_schema(move_, plan);
    const Snapshots snapshots(target);

    step(move_, "comparing");
    const Fingerprint copy = take_fingerprint(target, move_.schema());
    require_equal(move_, original.get(), copy);
    snapshots.outwait(move_.fleet.settings().lock_timeout);
    require_unaltered(move_, definitions);
    target.query("BEGIN");
    stage();
}

void OfflineCopier::require_unused() {
    Db& source = move_.source.db();
    const std::string tables = source.value(R"(
        SELECT ARRAY(SELECT oid FROM pg_class
                     WHERE relnamespace = to_regnamespace($1) AND relkind IN ('r', 'm')))",
                                            move_.retired_schema());
    outwait_holders(source, tables, Excludes::everyone, move_.fleet.settings().lock_timeout);
}

double OfflineCopier::end_pause() {
    length_ = length_ > 0 ? length_ : pause_.elapsed();
    return length_;
}

}  // namespace

std::unique_ptr<Copier> offline_copier(const Move& move) {
    return std::make_unique<OfflineCopier>(move);
}

void require_equal(const Move& move, const Fingerprint& original, const Fingerprint& copy) {
    Strings lines = differences(original, move.source.name, copy, move.target.name);
    for (const std::string& table : unfrozen_tables(move.source.db(), move.schema())) {
        lines.push_back(compose("table %s: made or unfrozen during the move", table));
    }
    if (!lines.empty()) {
        throw Error(Exit::failed,
                    compose("the copy of shard %s differs from the original:\n  %s", move.shard,
                            join(lines, "\n  ")),
                    "Look for DDL during the move, and for event triggers on the target.");
    }
}

void require_unaltered(const Move& move, const std::string& version) {
    if (definitions_version(move.source.db(), move.schema()) != version) {
        throw Error(Exit::failed, compose("shard %s was altered while it was copied", move.shard),
                    "Run no DDL on a shard while it moves.");
    }
}

}  // namespace idgen::ctl
