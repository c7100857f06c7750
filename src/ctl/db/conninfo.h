// Connection strings, parsed by libpq.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

using Keywords = std::map<std::string, std::string>;

// Takes what psql's -d takes: keywords, a URI or a database's name. Refuses a password.
Keywords parse_conninfo(const std::string& conninfo);

std::string to_conninfo(const Keywords& keywords);

// What to keep in the map: the user's own spelling, unless that is a database's bare name.
std::string storable_conninfo(const std::string& conninfo);

// What to connect with: conninfo, plus timeouts that notice a server which has gone silent.
std::string client_conninfo(const std::string& conninfo, const std::string& application);

// Whether a server at that address accepts connections, even if it would not accept this user's. It
// waits only briefly.
bool server_is_running(const std::string& conninfo);

// Whether a text looks like one of the ways in which any driver spells a password.
bool may_hold_password(std::string text);

[[noreturn]] void refuse_password();

}  // namespace idgen::ctl
