// Printing a command's results, for people or as JSON.
#pragma once

#include <string>
#include <vector>

#include "db.h"

namespace idgen::ctl {

enum class Kind { text, number, bytes, boolean };

struct Field {
    const char* name;
    Kind kind = Kind::text;
};

// Values are as the server prints them, with "" for one that is unknown.
struct Table {
    const char* name;
    std::vector<Field> fields;
    Rows rows = {};
};

// Aligned columns under a heading.
void print_table(const Table& table);

// One object, in which each table is an array of objects.
void print_json(const std::vector<Table>& tables);

}  // namespace idgen::ctl
