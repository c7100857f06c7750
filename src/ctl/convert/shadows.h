// The rows of the shadow tables: copying them, keeping them up to date, and comparing them.
#pragma once

#include "ctl/copy/replay.h"

namespace idgen::ctl {

// The shadows are in their originals' database, so a batch is a transaction of one session.
class Shadows final : public Placement {
public:
    // db has the functions of src/sql/shadow. replaced is a regclass[].
    Shadows(Db& db, const std::string& replaced);

    const KeyedTables& tables() const { return tables_; }

    // Copies each table under a snapshot of its own. The change log must have been started.
    void fill(Db& db) const;

    // Makes a batch give way after that many seconds from now.
    void limit(double seconds) { deadline_ = age_.elapsed() + seconds; }

    bool update(Db& db, const Backlog& backlog) override;
    bool writes_to_source() const override { return true; }

    // Once writers mirror their changes, a table and its shadow are equal under any new snapshot.
    // Returns how the first one that is not differs, or "".
    std::string difference(Db& db) const;

private:
    KeyedTables tables_;
    Stopwatch age_;
    double deadline_ = HUGE_VAL;
};

}  // namespace idgen::ctl
