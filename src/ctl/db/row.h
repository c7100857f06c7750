// One row of a query's result, read by the names of its columns.
#pragma once

struct pg_result;

#include "ctl/common.h"

namespace idgen::ctl {

// A name that the result lacks is a bug, and throws std::logic_error.
class Row {
public:
    Row(std::shared_ptr<const pg_result> result, int index)
        : result_(std::move(result)), index_(index) {}

    bool is_null(const char* name) const;
    std::string text(const char* name) const;  // "" for NULL
    bool flag(const char* name) const;         // false for NULL
    int integer(const char* name) const;
    int64_t bigint(const char* name) const;

    // The first column as text, whatever its name.
    std::string first() const;

private:
    int position(const char* name) const;

    std::shared_ptr<const pg_result> result_;
    int index_;
};

using Rows = std::vector<Row>;

}  // namespace idgen::ctl
