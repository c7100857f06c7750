// Collecting all that is wrong, so that one refusal tells the user everything.
#pragma once

#include "ctl/util/error.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

struct Obstacles {
    Strings lines;

    template <typename... Arguments>
    void add(const char* pattern, const Arguments&... arguments) {
        lines.push_back(compose(pattern, arguments...));
    }

    template <typename... Arguments>
    void add_if(bool holds, const char* pattern, const Arguments&... arguments) {
        if (holds) {
            add(pattern, arguments...);
        }
    }

    // Adds a line for each item, which is the pattern's first argument.
    template <typename... Arguments>
    void add_each(const Strings& items, const char* pattern = "%s", const Arguments&... arguments) {
        for (const std::string& item : items) {
            add(pattern, item, arguments...);
        }
    }

    // These throw if there is any line.
    void refuse(const std::string& headline, const char* hint = "") const {
        fail(headline, hint, Exit::refused);
    }
    void fail(const std::string& headline, const char* hint, Exit code = Exit::failed) const {
        if (!lines.empty()) {
            throw Error(code, compose("%s:\n  %s", headline, join(lines, "\n  ")), hint);
        }
    }
};

}  // namespace idgen::ctl
