#include "ctl/db/sql.h"

namespace idgen::ctl {

// The schema goes in before the pieces do, since users' names may hold "@idgen@" too.
std::string Sql::text(const std::string& extension_schema) const {
    const std::string schema = compose("%I", extension_schema);
    if (pieces_.empty()) {
        return replace_all(text_, "@idgen@", schema);
    }
    return compose_list(replace_all(text_, "@idgen@", replace_all(schema, "%", "%%")), pieces_);
}

std::string array_text(const Strings& elements) {
    Strings quoted;
    for (const std::string& element : elements) {
        quoted.push_back('"' + replace_all(replace_all(element, "\\", "\\\\"), "\"", "\\\"") + '"');
    }
    return '{' + join(quoted, ",") + '}';
}

}  // namespace idgen::ctl
