// A copy whose rows are all in one other database. Each batch is one transaction there, and ends by
// comparing the rows that it wrote.
#pragma once

#include <string>

#include "ctl/copy/replay.h"

namespace idgen::ctl {

// After an error, the target's session needs recover().
class OneTarget final : public Placement {
public:
    // setup is SQL with which each of the target's transactions begins. writing is SQL that makes
    // the settings under which the copy's indexes and generated columns are computed.
    OneTarget(Db& target, std::string setup, std::string writing);

    void begin_batch(Db& source, const std::string& log) override;
    bool update(Db& source, const Backlog& backlog) override;
    void commit_batch() override { target_.query("COMMIT"); }

private:
    Db& target_;
    std::string setup_;
    std::string writing_;
    std::string comparing_;
    std::string encoding_;
};

}  // namespace idgen::ctl
