// What the analysis of a conversion finds. src/sql/widen/findings.sql explains the weights.
#pragma once

#include "ctl/convert/request.h"

namespace idgen::ctl {

class Findings {
public:
    Findings(Db& db, bool as_json) : db_(db), as_json_(as_json) {}

    // Adds what the conversion will or might break. Then it warns, or refuses for that and for the
    // obstacles.
    void report(const ConvertRequest& request, const Scope& whole, const Strings& obstacles);

    // Adds what the rehearsal on stand-ins shows, and returns the obstacles among it.
    Strings rehearse(const Scope& scope);

    // Prints a line for people, unless standard output is for JSON.
    void note(const std::string& line) const;

    // Prints the JSON, if that is wanted. A refusal that no finding explains becomes one.
    void finish(const Error* refusal = nullptr) const;

private:
    Db& db_;
    bool as_json_;
    bool has_refused_ = false;
    Strings found_;  // each is a convert_finding, as text
};

}  // namespace idgen::ctl
