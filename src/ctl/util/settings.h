// The options that say how any command treats the servers.
#pragma once

#include <cmath>
#include <string>

namespace idgen::ctl {

struct Settings {
    std::string database;         // any node, as for psql's -d
    std::string bindir;           // where PostgreSQL's client programs are; "" to search for them
    double lock_timeout = 5;      // seconds
    double stall_timeout = 15;    // seconds
    double max_pause = HUGE_VAL;  // seconds for which a command may make clients wait
    bool dry_run = false;
    bool json = false;
    bool takes_any_version = false;  // of the extension; see require_own_version()

    int lock_timeout_ms() const { return static_cast<int>(lock_timeout * 1000); }
};

}  // namespace idgen::ctl
