// How a command describes itself: its help, its options, and what to run.
//
// command_line.cpp makes the parser out of these descriptions, man_page.cpp the man page, and
// completion.cpp the script for bash. To add a command, write a file like remove_node.cpp, and list
// it in command.cpp.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

// The numbers that an option takes.
struct Range {
    double least;
    double most;
};

struct Option {
    // "-f,--file" or "--json" for an option, and "NAME" for an argument known by its position.
    const char* names;

    // Where the value goes. A bool makes it a flag, and Strings let it be given several times.
    std::variant<bool*, int*, double*, std::string*, Strings*> value;

    const char* help;

    // As in "--file FILE". Bash completes a FILE, a DIR, and a choice such as "id|key".
    const char* value_name = nullptr;

    std::optional<Range> range = {};  // every int and double must have one
    bool required = false;

    bool is_positional() const { return names[0] != '-'; }
};

inline Option required(Option option) {
    option.required = true;
    return option;
}

struct Command {
    const char* name;
    const char* summary;
    const char* examples;
    std::vector<Option> options;
    Exit (*run)(const Settings& settings);
    Strings* verbatim = nullptr;     // gets the words after "--", exactly as they are
    bool takes_any_version = false;  // of the extension, as every command does with --abort
};

// idgenctl as a whole.
struct Program {
    const char* summary;
    const char* examples;
    const char* passwords;  // where they come from
    Strings exit_codes;     // the meaning of each, from 0 on
    std::vector<Option> common_options;
    std::vector<Option> own_options;  // these print something about idgenctl, in place of a command
    std::vector<Command> commands;
};

// In the order in which --help shows them. Their options write to settings, among other places.
std::vector<Command> all_commands(Settings& settings);

// Options that several commands have.
Option dry_run_option(Settings& settings);
Option json_option(Settings& settings);
Option jobs_option(int& value);

// Throws unless a rule for the command's options holds.
void require_usage(const char* command, bool holds, const std::string& rule);

// Parses the command line, and runs the command that it names.
Exit run_command_line(int argc, char** argv);

std::string man_page(const Program& program);         // idgenctl(1), in roff
std::string bash_completion(const Program& program);  // needs no bash-completion package

}  // namespace idgen::ctl
