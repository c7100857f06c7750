// Guessing from a script's text what it may change, for where a rollback cannot help: outside a
// transaction, and in a sequence. It errs towards too many names.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace idgen::ctl {

struct Targets {
    std::set<std::string> names;      // without a schema, where a statement names what it changes
    std::set<std::string> sequences;  // as written in calls of setval()
    bool reaches_further = false;     // by CASCADE, or through an extension

    void add(std::string_view text);
};

}  // namespace idgen::ctl
