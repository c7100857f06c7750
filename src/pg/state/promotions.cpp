#include "pg/state/promotions.h"

#include <sys/stat.h>

#include "pg/server/clock.h"
#include "pg/server/settings.h"

namespace idgen {
namespace {

// A timeline's history file is written by the promotion, or copied here after it. A base backup
// leaves out the files of earlier timelines, which then count as long ago.
UnixMs start_of(TimeLineID timeline) {
    std::array<char, MAXPGPATH> path{};
    TLHistoryFilePath(path.data(), timeline);
    struct stat file {};
    if (stat(path.data(), &file) == 0)
        return std::min(plausible_now(), (file.st_mtime + 1) * UnixMs{1000});
    if (errno != ENOENT)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not stat file \"%s\": %m", path.data()));
    return 0;
}

// The time of the last commit that was replayed, by the old primary's clock. It shows up a clock
// here that is slow by more than any margin. A time for which ids would be refused is ignored.
UnixMs last_replayed_commit() {
    const UnixMs time = RecoveryInProgress() ? 0 : floor_ms(GetLatestXTime());
    return settings::is_leap(time - plausible_now()) ? 0 : time;
}

}  // namespace

Promotions Promotions::since(XLogRecPtr lsn) {
    const TimeLineID current = current_timeline();
    if (current == 1 || lsn == InvalidXLogRecPtr)
        return {};

    const List* history = readTimeLineHistory(current);  // newest first
    const auto entry = [history](int n) {
        return *static_cast<const TimeLineHistoryEntry*>(list_nth(history, n));
    };
    int count = 0;
    while (lsn <= entry(count).begin)  // the first timeline begins at 0
        ++count;
    if (count == 0)
        return {};

    Promotions found;
    found.all_ = std::span(static_cast<Promotion*>(palloc(count * sizeof(Promotion))), count);
    for (int n = 0; n < count; ++n)
        found.all_[count - 1 - n] = {start_of(entry(n).tli), entry(n).tli - entry(n + 1).tli};
    found.all_.back().at = std::max(found.all_.back().at, last_replayed_commit());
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
