// What a sequence may have missed in a failover.
//
// An asynchronous standby, or a backup that is recovered to a point in time, lacks the last
// reservations of the server that it replaces. But it then starts a new timeline. So a sequence
// whose page was last written before a timeline began is inherited, and must skip ahead before it
// is trusted. That holds across restarts, and ends with the write that skips.
//
// CREATE DATABASE writes every page anew, so idgen_private.settled holds a place in the WAL by
// which all sequences had skipped. The earlier of that and the page's LSN counts. For pg_upgrade,
// see origin.h.
//
// How much was lost cannot be known, and nor can the old server's clock: its messages show only how
// late it was at least. So each timeline is worth a fixed margin.
#pragma once

#include "core/layout.h"
#include "pg/server/server.h"

namespace idgen {

class Promotions {
public:
    // The caller has locked the sequence.
    static Promotions missed_by(Oid sequence);

    explicit operator bool() const { return !all_.empty(); }

    // How many servers may have gone on from that place before this one. Besides its ancestors,
    // this counts abandoned timelines, such as an earlier recovery from the same backup.
    std::int64_t timelines() const;

    // A time after all that those servers used, if the first went on from `time`, and none got
    // further than `margin_ms` beyond that or beyond its own end.
    UnixMs skip(UnixMs time, std::int64_t margin_ms) const;

private:
    struct Promotion {
        UnixMs at;
        std::int64_t timelines;  // from the parent's number to its own
    };

    std::span<Promotion> all_;  // oldest first
};

// One line for the server's log. `outcome` says where things go on.
void log_skip(const char* outcome);

}  // namespace idgen
