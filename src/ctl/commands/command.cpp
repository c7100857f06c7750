#include "ctl/commands/command.h"

namespace idgen::ctl {

// Each is defined in the file of its name, or in that of a command that shares its options.
using Describe = Command(Settings&);
Describe keys_command, convert_command, add_node_command, remove_node_command, upgrade_command,
    detach_command, init_command, migrate_command, exec_command, import_command, hold_command,
    status_command, check_command, plan_command, rebalance_command, move_command, router_command;

std::vector<Command> all_commands(Settings& settings) {
    std::vector<Command> commands;
    for (Describe* describe :
         {keys_command, convert_command, add_node_command, remove_node_command, upgrade_command,
          detach_command, init_command, migrate_command, exec_command, import_command, hold_command,
          status_command, check_command, plan_command, rebalance_command, move_command,
          router_command}) {
        commands.push_back(describe(settings));
    }
    return commands;
}

Option dry_run_option(Settings& settings) {
    return {"-n,--dry-run", &settings.dry_run, "Check and report, but change nothing"};
}

Option json_option(Settings& settings) { return {"--json", &settings.json, "Print JSON"}; }

Option jobs_option(int& value) {
    return {"-j,--jobs", &value, "Work on this many shards at once (default 1)", "N", Range{1, 64}};
}

void require_usage(const char* command, bool holds, const std::string& rule) {
    if (!holds) {
        throw Misuse(rule, compose(R"(Try "idgenctl %s --help".)", command));
    }
}

}  // namespace idgen::ctl
