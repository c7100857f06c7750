// Refusing writes to many tables, and letting them in again, all at once and without locking them.
//
// Each table gets triggers that call one function. While the barrier is open, that function does
// nothing. Closing the barrier replaces it with one that raises an error. A transaction sees the
// new function, at the latest, when it next locks a table for writing.
//
// A view of one row beside the function says which it is. It is no table, since a database that
// publishes all its tables would send a new one to subscribers that lack it.
#pragma once

#include "ctl/import/import.h"

namespace idgen::ctl {

constexpr const char* seal_schema = "idgen_imported";

struct Barrier {
    // The seal is on the source's tables. It closes at the end of the import, and stays.
    static Barrier seal(Db& source, const std::string& token);

    // The embargo is on a node's. It is closed until the import is finished, and then removed. It
    // lets in a session that has set idgenctl.import to the token.
    static Barrier embargo(Db& node, const std::string& token);

    bool exists() const;
    bool is_closed() const;
    void define(bool is_closed) const;

    // Puts the triggers on these tables, their partitions and their children, and on no others.
    void cover(const Strings& tables, const Settings& settings) const;

    // A partition or child that is made later inherits none of the triggers, but does inherit a
    // CHECK. This adds one that keeps it empty while the barrier is closed. It is NOT VALID
    // throughout the family, so that a dump can be restored.
    void add_check(const std::string& table) const;
    void drop_checks(const Settings& settings) const;

    void remove(const Settings& settings) const;

    Db& db;
    std::string schema;
    std::string trigger;
    std::string name;       // of the functions and the view
    std::string condition;  // the triggers' WHEN clause
    std::string refusal;    // arguments for RAISE, in which %s stands for the table
};

}  // namespace idgen::ctl
