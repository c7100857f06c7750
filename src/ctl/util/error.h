// How idgenctl fails: one exception, which carries a hint and the exit code.
#pragma once

#include <atomic>
#include <stdexcept>
#include <string>
#include <utility>

namespace idgen::ctl {

// Scripts depend on these numbers.
enum class Exit {
    ok = 0,
    failed = 1,
    usage = 2,
    refused = 3,   // a precondition does not hold, and nothing was changed
    problems = 4,  // status or check found something wrong
    busy = 5,      // a lock was not granted in time; the same command may succeed later
};

// Set once a command has done a part of its work. What is refused after that is a failure.
inline std::atomic<bool> has_made_changes = false;

struct Error : std::runtime_error {
    Error(Exit code, const std::string& message, std::string hint = {})
        : std::runtime_error(message), code(code), hint(std::move(hint)) {}

    Exit code;
    std::string hint;
    std::string sqlstate;  // if the error is a server's; see db/sqlstate.h
};

}  // namespace idgen::ctl
