// The steps that are left for after the pause, such as validating keys. They are rows of a table,
// so that a later run can finish them.
#pragma once

#include "ctl/locking/locks.h"

namespace idgen::ctl {

struct Chore {
    std::string statement;
    std::string locks;  // a regclass[] of the tables that it needs to itself, or ""
};

class Chores {
public:
    // The table is named "chores", in a schema that the caller creates and drops.
    Chores(Db& db, std::string schema) : db_(db), schema_(std::move(schema)) {}

    void create() const;
    void add(const std::vector<Chore>& chores) const;

    // The name of the table's owner, or "" if there is no table. run() executes whatever that role
    // has put there, so the caller must decide whether to trust it.
    std::string owner() const;

    // Runs and removes each chore, in a transaction that begins with the statements in setup. If
    // there is any, it first says so, after the label.
    void run(const std::string& setup, const LockLimits& limits, const std::string& label) const;

private:
    Db& db_;
    std::string schema_;
};

}  // namespace idgen::ctl
