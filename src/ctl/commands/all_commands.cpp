#include "ctl/commands/all_commands.h"

namespace idgen::ctl {

// Each is defined in the file of its name, or in that of a command that shares its options.
Command add_node_command();
Command remove_node_command();
Command upgrade_command();
Command detach_command();
Command init_command();
Command migrate_command();
Command exec_command();
Command import_command();
Command hold_command();
Command status_command();
Command check_command();
Command plan_command();
Command rebalance_command();
Command move_command();
Command router_command();
Command keys_command();
Command convert_command();

std::vector<Command> all_commands() {
    std::vector<Command> commands;
    commands.push_back(add_node_command());
    commands.push_back(remove_node_command());
    commands.push_back(upgrade_command());
    commands.push_back(detach_command());
    commands.push_back(init_command());
    commands.push_back(migrate_command());
    commands.push_back(exec_command());
    commands.push_back(import_command());
    commands.push_back(hold_command());
    commands.push_back(status_command());
    commands.push_back(check_command());
    commands.push_back(plan_command());
    commands.push_back(rebalance_command());
    commands.push_back(move_command());
    commands.push_back(router_command());
    commands.push_back(keys_command());
    commands.push_back(convert_command());
    return commands;
}

}  // namespace idgen::ctl
