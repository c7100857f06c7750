// Making the source's tables read-only, all at once and without locking them.
//
// Each table gets triggers that call one function. While the seal is "open", that function does
// nothing. Closing the seal replaces it with one that raises an error. A transaction sees the new
// function, at the latest, when it next locks a table for writing.
//
// A view of one row beside the function says which it is. It is no table, since a source that
// publishes all its tables would send a new one to subscribers that lack it.
#pragma once

#include <string>

#include "ctl/import/import.h"

namespace idgen::ctl {

// The schema in the source that has the function of each import.
constexpr const char* seal_schema = "idgen_imported";

class Seal {
public:
    Seal(Db& source, const std::string& token);

    bool exists() const;
    bool is_closed() const;

    // Adds the triggers that are missing.
    void prepare(const Import& import) const;

    void close() const;
    void open() const;

    void remove(const Settings& settings) const;

    // The token of the import whose seal is on this table, or "".
    static std::string token_on(Db& source, const SourceTable& table);

private:
    void define(bool is_closed) const;

    Db& source_;
    std::string view_;
    std::string function_;
};

}  // namespace idgen::ctl
