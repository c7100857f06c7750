// Printing a command's results, for people or as JSON.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

enum class Kind { text, number, bytes, boolean, json };

struct Field {
    const char* name;
    Kind kind = Kind::text;
};

// A row has a value for each field, or "" where that is unknown.
struct Table {
    const char* name;
    std::vector<Field> fields;
    std::vector<std::vector<Text>> rows = {};
};

// The value for a field of Kind::json.
std::string json_object(const Strings& names,
                        const std::vector<std::optional<std::string>>& values);

// Aligned columns under a heading.
void print_table(const Table& table);

// One object, in which each table is an array of objects.
void print_json(const std::vector<Table>& tables);

}  // namespace idgen::ctl
