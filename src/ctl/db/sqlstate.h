// The servers' error codes that idgenctl tells apart. Messages depend on the server's language.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

namespace sqlstate {

constexpr const char* integrity_violations = "23";  // a class
constexpr const char* active_sql_transaction = "25001";
constexpr const char* deadlock_detected = "40P01";

constexpr const char* undefined_function = "42883";
constexpr const char* lock_not_available = "55P03";
constexpr const char* query_canceled = "57014";

}  // namespace sqlstate

// Whether a statement gave way, to lock_timeout, statement_timeout or a deadlock, and can be
// retried.
inline bool gave_way(const Error& error) {
    return error.code == Exit::busy || error.sqlstate == sqlstate::query_canceled;
}

}  // namespace idgen::ctl
