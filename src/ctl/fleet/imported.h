// Recognising what "idgenctl import" has left on a node. import/marks.h says what that is.
#pragma once

#include <map>
#include <string>

#include "ctl/db/db.h"

namespace idgen::ctl {

constexpr const char* import_check =
    "idgen_import_";  // the start of a CHECK's name; the token follows

// The key of each table of this shard that was imported, by the table's name.
std::map<std::string, std::string> imported_keys(Db& owner, int shard);

}  // namespace idgen::ctl
