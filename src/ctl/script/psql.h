// What exec and migrations have in common in the way that they run psql.
#pragma once

#include <string>

#include "ctl/fleet/node.h"
#include "ctl/script/script.h"
#include "ctl/util/error.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

// psql's arguments, followed by the caller's own. psql reads its commands from Process::fed_file,
// and finds the user's script in the variables idgen_file and idgen_encoding, and the extension's
// schema in idgen_schema.
Strings psql_arguments(const Node& node, const std::string& conninfo, const Script& script,
                       Strings own);

// A psql command that fails if the script's setval() would reach outside the shard :schema.
std::string require_own_sequences(const Script& script);

// The error for a psql that stopped with this SQLSTATE, which is "" if the error was psql's own.
Error psql_error(const std::string& state, const std::string& message);

}  // namespace idgen::ctl
