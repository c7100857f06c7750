// The only file that includes CLI11, which is slow to compile.
#include "ctl/commands/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <type_traits>
#include <vector>

#include "ctl/commands/all_commands.h"
#include "ctl/commands/command.h"
#include "ctl/commands/completion.h"
#include "ctl/commands/man_page.h"
#include "ctl/db/conninfo.h"
#include "ctl/util/console.h"
#include "ctl/util/settings.h"
#include "ctl/util/stall.h"
#include "ctl/util/text.h"
#include "ctl/util/version.h"

namespace idgen::ctl {
namespace {

// CLI11 acts on these two by itself, so they have no place for a value.
const Option help_option{"-h,--help", {}, "Print help, with examples"};
const Option version_option{"-V,--version", {}, "Print the version"};

Program describe_program(Settings& settings, bool& wants_man_page, bool& wants_completion) {
    std::vector<Option> common = common_options(settings);
    common.push_back(help_option);
    return {
        .summary = "Widen the keys of live PostgreSQL tables, and manage idgen's logical shards",
        .examples =
            "  export PGHOST=db1 PGDATABASE=app\n"
            "  idgenctl add-node one 'host=db1 dbname=app'\n"
            "  idgenctl add-node two 'host=db2 dbname=app'\n"
            "  idgenctl init --shards 2000 --file schema.sql\n"
            "  idgenctl status",
        .passwords = "Passwords come from ~/.pgpass, a service file or PGPASSWORD.",
        .exit_codes = {"Done", "Failed", "Bad command line", "Refused, with nothing changed",
                       "status, check or keys found a problem", "Gave up waiting for a lock"},
        .common_options = common,
        .own_options =
            {
                version_option,
                {"--man-page", &wants_man_page, "Print the man page"},
                {"--bash-completion", &wants_completion, "Print the completion script for bash"},
            },
        .commands = all_commands(),
    };
}

// CLI11 would read shard 0010, as its schema is named, in octal.
CLI::Validator whole_number(int least, int most) {
    return {[=](std::string& text) -> std::string {
                if (text.empty() || text.size() > 9 ||
                    text.find_first_not_of("0123456789") != std::string::npos ||
                    std::stoi(text) < least || std::stoi(text) > most) {
                    return '"' + text + "\" is not a whole number from " + std::to_string(least) +
                           " to " + std::to_string(most);
                }
                text = std::to_string(std::stoi(text));
                return {};
            },
            ""};
}

CLI::Validator number(const Range& range) {
    return {[=](const std::string& text) -> std::string {
                char* end = nullptr;
                const double value = std::strtod(text.c_str(), &end);
                const bool plain = text.find_first_not_of("0123456789.") == std::string::npos;
                if (!plain || text.empty() || *end != '\0' || value < range.least ||
                    value > range.most) {
                    return '"' + text + "\" is not " + range.description;
                }
                return {};
            },
            ""};
}

void add_option(CLI::App& app, const Option& option, bool has_arguments = true) {
    CLI::Option* added = std::visit(
        [&]<typename Value>(Value* value) {
            if constexpr (std::is_same_v<Value, bool>) {
                return app.add_flag(option.names, *value, option.help);
            } else {
                return app.add_option(option.names, *value, option.help);
            }
        },
        option.value);
    added->required(option.required);
    if (option.value_name != nullptr) {
        added->type_name(option.value_name);
    }
    if (std::holds_alternative<Strings*>(option.value) && !added->get_positional() &&
        has_arguments) {
        added->allow_extra_args(false);  // one value each time, so that arguments can follow
    }
    if (option.range && std::holds_alternative<int*>(option.value)) {
        added->transform(whole_number(static_cast<int>(option.range->least),
                                      static_cast<int>(option.range->most)));
    } else if (option.range) {
        added->check(number(*option.range));
    }
}

void add_command(CLI::App& app, const Command& command) {
    CLI::App* added = app.add_subcommand(command.name, command.summary);
    added->footer(std::string("Examples:\n") + command.examples +
                  "\n\n\"idgenctl --help\" lists the options that all commands take.");
    const bool has_arguments = std::ranges::any_of(command.options, &Option::is_positional);
    for (const Option& option : command.options) {
        add_option(*added, option, has_arguments);
    }
}

void add_program(CLI::App& app, const Program& program) {
    app.set_help_flag(help_option.names, help_option.help);
    app.set_version_flag(version_option.names, compose("idgenctl %s", own_version()),
                         version_option.help);
    for (const auto& options : {program.common_options, program.own_options}) {
        for (const Option& option : options) {
            if (option.value != decltype(option.value){}) {
                add_option(app, option);
            }
        }
    }
    app.fallthrough();
    app.require_subcommand(0, 1);
    for (const Command& command : program.commands) {
        add_command(app, command);
    }
    std::string footer =
        compose("Examples:\n%s\n\n%s\n\nExit codes:", program.examples, program.passwords);
    for (size_t code = 0; code < program.exit_codes.size(); code++) {
        footer += compose("\n  %s  %s", code, program.exit_codes[code]);
    }
    app.footer(footer);
}

}  // namespace

Exit run_command_line(int argc, char** argv) {
    Settings settings;
    bool wants_man_page = false;
    bool wants_completion = false;
    const Program program = describe_program(settings, wants_man_page, wants_completion);
    CLI::App app(program.summary, "idgenctl");
    add_program(app, program);

    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& help_or_version) {
        app.exit(help_or_version);
        return Exit::ok;
    } catch (const CLI::ParseError& error) {
        // The message repeats stray arguments, such as the rest of an unquoted connection string.
        const std::string message = error.what();
        if (may_hold_password(message.substr(message.find(':') + 1))) {
            refuse_password();
        }
        throw Error(Exit::usage, message, "Try \"idgenctl --help\".");
    }
    if (wants_man_page || wants_completion) {
        say(wants_man_page ? man_page(program) : bash_completion(program));
        return Exit::ok;
    }
    set_stall_timeout(settings.stall_timeout);
    for (const Command& command : program.commands) {
        if (app.got_subcommand(command.name)) {
            // CLI11 would take an argument such as "[ -d x ]" for a list.
            char** mark = std::find(argv, argv + argc, std::string_view("--"));
            if (command.verbatim != nullptr && argv + argc - mark > 1) {
                command.verbatim->assign(mark + 1, argv + argc);
            }
            const CLI::Option* abort =
                app.get_subcommand(command.name)->get_option_no_throw("--abort");
            settings.takes_any_version =
                command.takes_any_version || (abort != nullptr && abort->count() > 0);
            return command.run(settings);
        }
    }
    (void)std::fputs(app.help().c_str(), stderr);
    return Exit::usage;
}

}  // namespace idgen::ctl
