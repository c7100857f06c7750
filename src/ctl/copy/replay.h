// Bringing a copy up to date from a change log, a batch at a time.
//
// A batch reads the log and the logged keys' rows under one snapshot. The copy deletes those keys
// and inserts those rows, and so comes to equal that snapshot. It commits before the source forgets
// the entries, and a key that is replayed twice does no harm. In the first batch, the placement may
// also compare every row.
//
// No trigger, rule or foreign key may act on the copy.
#pragma once

#include "ctl/copy/change_log.h"

namespace idgen::ctl {

// What one batch has to do for one table.
struct Backlog {
    const KeyedTable& table;
    std::string log;  // a FROM item with the columns relid and key
    bool has_changed;
    bool is_whole;  // the log does not say which rows have changed
    bool is_new;    // the copy has not been compared yet

    // FROM items: the table's entries in the log, their distinct keys as k, and the rows that have
    // those keys in a table that is like this one, as t.
    std::string entries() const;
    std::string keys() const;
    std::string rows(const std::string& from) const;

    // Statements that steer the planner to read all rows, or only those of the keys.
    std::string planning(bool for_all) const;
};

// Where the copy's rows are.
class Placement {
public:
    virtual ~Placement() = default;

    virtual void begin_batch(Db& /*source*/, const std::string& /*log*/) {}

    // Makes the table's copy equal to what the source's transaction sees. Returns false if all its
    // rows must be compared in the next batch.
    virtual bool update(Db& source, const Backlog& backlog) = 0;

    virtual void commit_batch() {}

    // Whether update() writes in the source's own transaction.
    virtual bool writes_to_source() const { return false; }
};

class Replay {
public:
    // Each batch begins with require_unaltered, which throws if there has been DDL on the tables.
    // label begins each message.
    Replay(Db& source, ChangeLog& log, KeyedTables tables, Placement& placement,
           std::function<void(Db&)> require_unaltered, std::string label = {});

    // Replays all that the log holds, and returns the number of entries.
    int64_t run_batch();

    // The same within a transaction of the caller's, whose locks keep the writers out. It leaves
    // the entries in the log. Returns false if a table is still to be compared.
    bool run_last_batch(Db& locker);

    // Runs batches until one takes less than goal seconds, or is no quicker than the one before.
    // Returns the seconds that it took.
    double catch_up(double goal = 0.05);

    const std::string& label() const { return label_; }

private:
    int64_t replay(Db& source);

    Db& source_;
    ChangeLog& log_;
    KeyedTables tables_;
    Placement& placement_;
    std::function<void(Db&)> require_unaltered_;
    std::string label_;
    std::set<std::string> uncompared_;
};

}  // namespace idgen::ctl
