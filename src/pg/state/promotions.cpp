#include "pg/state/promotions.h"

#include <sys/stat.h>

#include "pg/server/catalog.h"
#include "pg/server/clock.h"
#include "pg/server/settings.h"
#include "pg/state/reservation.h"

namespace idgen {
namespace {

// pg_upgrade forgets how many promotions were still to be dealt with, so this is a margin too.
constexpr std::int64_t timelines_of_upgrade = 5;

// A file that is missing counts as long ago.
UnixMs written_at(const char* path) {
    struct stat file {};
    if (stat(path, &file) == 0)
        return std::min(plausible_now(), (file.st_mtime + 1) * UnixMs{1000});
    if (errno != ENOENT)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not stat file \"%s\": %m", path));
    return 0;
}

// A timeline's history file is written by the promotion, or copied here after it. A base backup
// leaves out the files of earlier timelines.
UnixMs start_of(TimeLineID timeline) {
    std::array<char, MAXPGPATH> path{};
    TLHistoryFilePath(path.data(), timeline);
    return written_at(path.data());
}

// The time of the last commit that was replayed, by the old primary's clock. It shows up a clock
// here that is slow by more than any margin. A time for which ids would be refused is ignored.
UnixMs last_replayed_commit() {
    const UnixMs time = RecoveryInProgress() ? 0 : floor_ms(GetLatestXTime());
    return settings::is_leap(time - plausible_now()) ? 0 : time;
}

// The place in the WAL up to which a sequence knows what was handed out.
XLogRecPtr known_until(Oid sequence) {
    const XLogRecPtr written = last_write(sequence);
    const Oid settled = private_sequence("settled", AccessShareLock);
    if (settled == InvalidOid)
        return written;
    const auto place = static_cast<XLogRecPtr>(peek_at_sequence(settled));
    UnlockRelationOid(settled, AccessShareLock);
    return place == InvalidXLogRecPtr ? written : std::min(written, place);
}

}  // namespace

Promotions Promotions::missed_by(Oid sequence) {
    const XLogRecPtr lsn = known_until(sequence);
    const List* history = readTimeLineHistory(current_timeline());  // newest first
    const auto entry = [history](int n) {
        return *static_cast<const TimeLineHistoryEntry*>(list_nth(history, n));
    };
    int missed = 0;
    while (lsn != InvalidXLogRecPtr && lsn <= entry(missed).begin)  // the first begins at 0
        ++missed;

    auto* all = static_cast<Promotion*>(palloc((missed + 1) * sizeof(Promotion)));
    std::size_t count = 0;
    // A promotion of the old cluster came before pg_upgrade made this database's folder.
    if (read_origin() == Origin::unsettled_upgrade)
        all[count++] = {written_at(psprintf("%s/PG_VERSION", DatabasePath)), timelines_of_upgrade};
    for (int n = missed - 1; n >= 0; --n)
        all[count++] = {start_of(entry(n).tli), entry(n).tli - entry(n + 1).tli};
    if (missed > 0)
        all[count - 1].at = std::max(all[count - 1].at, last_replayed_commit());

    Promotions found;
    found.all_ = std::span(all, count);
    return found;
}

std::int64_t Promotions::timelines() const {
    std::int64_t sum = 0;
    for (const Promotion& promotion : all_)
        sum += promotion.timelines;
    return sum;
}

UnixMs Promotions::skip(UnixMs time, std::int64_t margin_ms) const {
    for (const Promotion& promotion : all_)
        time = std::max(time, promotion.at) + promotion.timelines * margin_ms;
    return time;
}

void log_skip(const char* outcome) {
    ereport(LOG, errmsg("idgen skips what another server may have issued: %s", outcome),
            errhidestmt(true), errhidecontext(true));
}

}  // namespace idgen
