// What exec and migrations have in common in the way that they run psql.
#pragma once

#include "ctl/fleet/node.h"
#include "ctl/script/psql_messages.h"
#include "ctl/script/script.h"

namespace idgen::ctl {

// psql's arguments, followed by the caller's own. psql reads its commands from Process::fed_file,
// and finds the user's script in the variables idgen_file and idgen_encoding, and the extension's
// schema in idgen_schema.
Strings psql_arguments(const Node& node, const std::string& conninfo, const Script& script,
                       Strings own);

// The psql commands that set the search_path and run the user's script. A shard's schema is
// :schema.
std::string inclusion(bool in_shard);

// The error for a psql that has stopped with these messages. It has no SQLSTATE if the error was
// psql's own.
Error psql_error(const Script& script, const std::string& output, const std::string& heading = {});

}  // namespace idgen::ctl
