// A copy whose rows are all in one other database. Each batch is one transaction there, and ends by
// comparing the rows that it wrote.
#pragma once

#include "ctl/copy/replay.h"

namespace idgen::ctl {

// After an error, the target's session needs recover().
class OneTarget final : public Placement {
public:
    // Each of the target's transactions begins with the SQL in setup, and ends with that in
    // teardown. writing makes the settings under which indexes and generated columns are computed.
    OneTarget(Db& target, std::string setup, std::string teardown, std::string writing);

    void begin_batch(Db& source, const std::string& log) override;
    bool update(Db& source, const Backlog& backlog) override;
    void commit_batch() override { target_.query(Sql("%s COMMIT", teardown_)); }

private:
    Db& target_;
    std::string setup_;
    std::string teardown_;
    std::string writing_;
    std::string comparing_;
    std::string encoding_;
};

}  // namespace idgen::ctl
