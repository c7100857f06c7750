// How a command describes itself: its help, its options, and what to run.
//
// command_line.cpp makes the parser out of these descriptions, man_page.cpp the man page, and
// completion.cpp the script for bash. To add a command, write a file like remove_node.cpp, and list
// it in all_commands.cpp.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ctl/util/error.h"
#include "ctl/util/settings.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

// The numbers that an option takes.
struct Range {
    double least;
    double most;
    const char* description = nullptr;  // ends "... is not ". An int needs none.
};

struct Option {
    // "-f,--file" or "--json" for an option, and "NAME" for an argument known by its position.
    const char* names;

    // Where the value goes. A bool makes it a flag, and Strings let it be given several times.
    std::variant<bool*, int*, double*, std::string*, Strings*> value;

    const char* help;

    // As in "--file FILE". Bash completes a FILE, a DIR, and a choice such as "id|key".
    const char* value_name = nullptr;

    bool required = false;
    std::optional<Range> range = {};  // every int and double must have one

    bool is_positional() const { return names[0] != '-'; }
};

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

// The options that come before or after any command.
std::vector<Option> common_options(Settings& settings);

// Options that several commands have.
Option dry_run_option(bool& value);
Option jobs_option(int& value);
Option json_option(bool& value);
Option file_option(std::string& value);
Option edited_option(bool& value);

}  // namespace idgen::ctl
