#include "ctl/db/row.h"

#include <libpq-fe.h>

namespace idgen::ctl {

bool Row::is_null(const char* name) const {
    return PQgetisnull(result_.get(), index_, position(name)) != 0;
}

std::string Row::text(const char* name) const {
    return PQgetvalue(result_.get(), index_, position(name));
}

bool Row::flag(const char* name) const { return text(name) == "t"; }

int Row::integer(const char* name) const { return std::stoi(text(name)); }

int64_t Row::bigint(const char* name) const { return std::stoll(text(name)); }

std::string Row::first() const {
    return PQnfields(result_.get()) == 0 ? "" : PQgetvalue(result_.get(), index_, 0);
}

int Row::position(const char* name) const {
    const int found = PQfnumber(result_.get(), name);
    if (found < 0) {
        throw std::logic_error(std::string("a query returned no column ") + name);
    }
    return found;
}

}  // namespace idgen::ctl
