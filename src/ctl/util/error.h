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
    problems = 4,  // the command worked, and found something wrong
    busy = 5,      // a wait, as for a lock, took too long; the same command may succeed later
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

template <Exit Code>
struct ErrorWith : Error {
    explicit ErrorWith(const std::string& message, std::string hint = {})
        : Error(Code, message, std::move(hint)) {}
};
using Failure = ErrorWith<Exit::failed>;
using Misuse = ErrorWith<Exit::usage>;
using Refusal = ErrorWith<Exit::refused>;
using Busy = ErrorWith<Exit::busy>;

}  // namespace idgen::ctl
