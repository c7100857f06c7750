// A log of the keys of the rows that change, which triggers keep while tables are being copied.
//
// The log has a schema of its own, and needs nothing but PL/pgSQL. Its tables are unlogged, so a
// crash of the server empties them. A caller can rely on the log being complete only if its session
// has been open since the log was started. Queries on the catalogs recognise its triggers by their
// names, which begin with idgen_log.
#pragma once

#include "ctl/copy/keyed_table.h"

namespace idgen::ctl {

class ChangeLog {
public:
    ChangeLog(Db& db, std::string schema) : db_(db), schema_(std::move(schema)) {}

    // From when this returns, no change to these tables can commit without an entry.
    void start(const KeyedTables& tables, const Settings& settings);

    // Takes over the log that an earlier run started. Returns false unless that logs the same keys
    // of all these tables. Even then, it may have lost entries, also those of a transaction that
    // was prepared before a crash and has yet to commit.
    bool resume(const KeyedTables& tables);

    // Drops the log, if there is one, and its triggers.
    void remove(const Settings& settings) const;

    // A FROM item for the log, with the columns relid and key. A null key stands for all of a
    // table's rows.
    std::string keys() const;

    // Deletes the entries that the transaction can see.
    void clear() const;

    // Frees the space of deleted entries, which every batch would otherwise have to scan. Call it
    // before each batch. One call switches the writers to a spare table, and a later one truncates
    // the table that they left. It never blocks a writer.
    void shrink();

    // The log's size, or 0 if there is none. This needs no privilege.
    int64_t bytes() const;

private:
    std::string function_for(const KeyedTable& table);
    void define_functions() const;

    Db& db_;
    std::string schema_;
    std::map<std::string, KeyedTable> functions_;  // by name, each with a table that it suits
    const char* active_ = "log_a";                 // the table that the triggers write to
    const char* spare_ = "log_b";
};

}  // namespace idgen::ctl
