// Putting idgenctl's triggers on tables that are in use, and taking them off again.
#pragma once

#include "ctl/db/db.h"

namespace idgen::ctl {

struct Trigger {
    std::string name;
    std::string events;             // as in "AFTER INSERT"
    std::string action;             // all that follows the table's name
    const char* firing = "ALWAYS";  // which includes session_replication_role = replica
};

// The triggers that run action for any write to a table, so that it can refuse. action follows FOR
// EACH ROW or STATEMENT. One is a statement trigger with this name. Logical replication, and a
// statement on the table's parent, fire only row triggers. So unless row_firing is null, there is a
// row trigger too, whose name adds "_rows".
std::vector<Trigger> refusing_triggers(const std::string& name, const std::string& action,
                                       const char* row_firing);
Strings refusing_trigger_names(const std::string& name);

// Adds the triggers. When this returns, every transaction that wrote to the table before it had
// them has ended.
void add_triggers(Db& db, const Settings& settings, const std::string& table,
                  const std::vector<Trigger>& triggers);

// Drops the table's triggers that have these names, if there are any.
void drop_triggers(Db& db, const Settings& settings, const std::string& table,
                   const Strings& names);

}  // namespace idgen::ctl
