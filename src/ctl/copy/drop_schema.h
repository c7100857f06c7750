// Dropping a copy of a shard, however many tables it has.
#pragma once

#include "ctl/db/db.h"

namespace idgen::ctl {

// DROP SCHEMA ... CASCADE, if the schema exists, in as many transactions as it takes. If this is
// cut short, another call drops the rest.
void drop_schema(Db& db, const std::string& schema);

}  // namespace idgen::ctl
