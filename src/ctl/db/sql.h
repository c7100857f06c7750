// What is sent to a server: the text of a statement, and the values for its $1, $2 and so on.
//
//     db.query("SELECT node FROM @idgen@.idgen_shards WHERE shard = $1", shard);
//     db.query(Sql("LOCK TABLE %I.%I", schema, table));
//     db.query(Sql("SELECT max(%I) FROM %s WHERE key = $1", column, table), key);
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

// The text is a constant of the program, in which @idgen@ stands for the extension's schema.
class Sql {
public:
    // The text goes as it is written, percent signs included.
    Sql(const char* text) : text_(text) {}

    // The text is a pattern for compose(). This is for what cannot be a parameter: names, pieces of
    // SQL that a server wrote, and the values in a utility statement.
    template <typename First, typename... Rest>
    Sql(const char* pattern, const First& first, const Rest&... rest)
        : text_(pattern), pieces_{Text(first), Text(rest)...} {}

    std::string text(const std::string& extension_schema) const;

private:
    const char* text_;
    std::vector<Text> pieces_;
};

// As in {"one","two"}.
std::string array_text(const Strings& elements);

// The server infers a parameter's type, as it does that of a quoted literal.
struct Parameter {
    template <typename Value>
    Parameter(const Value& value) : text(Text(value).value) {}
    Parameter(const Strings& array) : text(array_text(array)) {}
    Parameter(const std::optional<std::string>& value_or_null) : text(value_or_null) {}
    Parameter(std::nullopt_t) {}

    std::optional<std::string> text;
};

}  // namespace idgen::ctl
