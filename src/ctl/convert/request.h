// What the user asked "idgenctl convert" to do, in the terms of the functions in src/sql.
#pragma once

#include <string>
#include <vector>

#include "ctl/db/db.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

// Holds the change log, the mirrors' functions and the chores, until the conversion has finished.
constexpr const char* work_schema = "idgen_convert";

struct ConvertRequest {
    Strings tables;  // OIDs; columns[i] is a column of tables[i]
    Strings columns;
    size_t keys = 0;  // this many columns are keys; the rest are only widened
    int shard = -1;   // -1 for next_node_id()
    std::string layout = "default";
    bool keep_sequence = false;  // only widen, which needs no idgen in the database
    bool keep_lastval = true;
    bool allow_publications = false;
    bool force = false;
};

// What a request concerns just now. These are arrays, as text.
struct Scope {
    Scope(Db& db, const ConvertRequest& request);

    bool has_shadows() const { return replaced != "{}"; }

    std::string linked;    // the columns, as linked_column[]
    std::string replaced;  // the tables that get shadows
    std::string early;     // the views that do
};

// Loads the functions of src/sql/widen and src/sql/shadow into the session's temporary schema.
void load_widening(Db& db);

// Adds TABLE.COLUMN or SCHEMA.TABLE.COLUMN, which is read as SQL would read it.
void add_column(Db& db, ConvertRequest& request, const std::string& name);

// Splits a request into the smallest ones that change no table or sequence twice. The columns that
// are only widened may hold any key's ids, so they are all in the first.
std::vector<ConvertRequest> split_request(Db& db, const ConvertRequest& request);

// Runs the statements in one round trip.
void run_all(Db& db, const Strings& statements);

}  // namespace idgen::ctl
