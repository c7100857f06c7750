// Reading what psql writes to standard error under VERBOSITY=verbose, which is the only way that
// it tells the SQLSTATE of the error that stopped it.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

struct PsqlMessages {
    std::string text;      // without SQLSTATEs and places in the server's source code
    std::string sqlstate;  // of the last message that has one
};

PsqlMessages read_psql_messages(std::string_view output);

}  // namespace idgen::ctl
