// Telling a session that is hard at work from one that has stalled, through a second connection.
//
// Neither kind of session sends anything. But a role can see in pg_stat_activity what its own
// sessions are waiting for. Where idgen is installed it can also call idgen_private.pulse(), a
// number that rises for as long as a session's process runs. A session counts as working if its
// pulse rises and it is not waiting for another machine. So a stopped process has stalled, and so
// has a commit that waits for a standby.
#pragma once

#include "ctl/db/connection.h"

namespace idgen::ctl {

// The application_name of the witnesses of a session is this, followed by the session's pid.
constexpr const char* witness_name = "idgenctl watch ";

class Witness {
public:
    // pid is the session to watch. The witness connects only when it is first needed.
    Witness(std::string label, const std::string& conninfo, int pid, int lock_timeout_ms);

    // Whether that session has done any work since the last call. True also if the server will not
    // say, as when it has no connection to spare. Throws if the whole server is silent.
    bool saw_work() { return look(pid_, ""); }

    // The same for any of the sessions whose application_name matches a regular expression.
    bool saw_work(const std::string& applications) { return look(0, applications); }

private:
    bool look(int pid, const std::string& applications);
    void connect(const Silence& silence);

    std::string label_;
    std::string conninfo_;
    int pid_;
    int lock_timeout_ms_;

    std::unique_ptr<Connection> connection_;
    bool has_pulse_ = false;
    bool warned_ = false;
    std::string statements_;  // what the last look found
    std::string work_;
};

}  // namespace idgen::ctl
