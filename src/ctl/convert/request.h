// What the user asked "idgenctl convert" to do, in the terms of the functions in src/sql.
#pragma once

#include "ctl/db/db.h"

namespace idgen::ctl {

// Holds the change log, the mirrors' functions and the chores, until the conversion has finished.
constexpr const char* work_schema = "idgen_convert";

// A conversion that is too large for one swap has parts. The first only widen tables. The keys
// adopt their new defaults in the rest, so no large id is issued while a column is still narrow.
enum class Stage { whole, widening, adoption };

struct ConvertRequest {
    Strings tables;  // by name, which a swap keeps; columns[i] is a column of tables[i]
    Strings columns;
    size_t keys = 0;  // this many columns are keys; the rest are only widened
    int shard = -1;   // -1 for next_node_id()
    std::string layout = "default";
    bool keep_sequence = false;  // only widen, which needs no idgen in the database
    bool keep_lastval = true;
    bool allow_publications = false;
    bool force = false;
    Stage stage = Stage::whole;
    bool is_last = true;  // of the parts
};

// The columns that a request concerns just now, as a linked_column[].
std::string linked_columns(Db& db, const ConvertRequest& request);

// What a request concerns just now. These are arrays, as text.
struct Scope {
    Scope(Db& db, const ConvertRequest& request);

    bool has_shadows() const { return replaced != "{}"; }

    std::string linked;    // the columns
    std::string replaced;  // the tables that get shadows
    std::string early;     // the views that do
};

// Loads the functions of src/sql/widen and src/sql/shadow into the session's temporary schema.
void load_widening(Db& db);

// Adds TABLE.COLUMN or SCHEMA.TABLE.COLUMN, which is read as SQL would read it.
void add_column(Db& db, ConvertRequest& request, const std::string& name);

// Splits a request into parts that should each hold clients up for much less than pause seconds.
std::vector<ConvertRequest> split_request(Db& db, const ConvertRequest& request, const Scope& whole,
                                          double pause);

// Runs the statements in one round trip.
void run_all(Db& db, const Strings& statements);

}  // namespace idgen::ctl
