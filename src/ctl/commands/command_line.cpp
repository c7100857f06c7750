// The only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <iomanip>
#include <sstream>
#include <type_traits>

#include "ctl/commands/command.h"
#include "ctl/db/conninfo.h"
#include "ctl/util/version.h"

namespace idgen::ctl {
namespace {

// CLI11 acts on these two by itself, so they have no place for a value.
const Option help_option{"-h,--help", {}, "Print help, with examples"};
const Option version_option{"-V,--version", {}, "Print the version"};

Program describe_program(Settings& settings, bool& wants_man_page, bool& wants_completion) {
    return {
        .summary = "Widen the keys of live PostgreSQL tables, and manage idgen's logical shards",
        .examples =
            "  export PGHOST=db1 PGDATABASE=app\n"
            "  idgenctl keys\n"
            "  idgenctl convert --keep-sequence users.id\n"
            "and, for shards,\n"
            "  idgenctl add-node one 'host=db1 dbname=app'\n"
            "  idgenctl add-node two 'host=db2 dbname=app'\n"
            "  idgenctl init --shards 2000 --file schema.sql\n"
            "  idgenctl status",
        .passwords = "Passwords come from ~/.pgpass, a service file or PGPASSWORD.",
        .exit_codes = {"Done", "Failed", "Bad command line", "Refused, with nothing changed",
                       "Found a problem", "Gave up waiting, as for a lock"},
        .common_options = {{"-d,--dbname", &settings.database,
                            "A database, as for psql (default: libpq's environment)", "CONNINFO"},
                           {"--lock-timeout", &settings.lock_timeout,
                            "Longest wait for a lock (default 5)", "SECONDS", Range{0.001, 1e6}},
                           {"--stall-timeout", &settings.stall_timeout,
                            "Longest wait for a server that shows no sign of work (default 15)",
                            "SECONDS", Range{1, 1e6}},
                           {"--bindir", &settings.bindir,
                            "Where psql and pg_dump are (default: PATH, then the server's)", "DIR"},
                           help_option},
        .own_options = {version_option,
                        {"--man-page", &wants_man_page, "Print the man page"},
                        {"--bash-completion", &wants_completion,
                         "Print the completion script for bash"}},
        .commands = all_commands(settings),
    };
}

// Takes only plain decimal numbers. CLI11 would read shard 0010, as its schema is named, in octal.
std::string check_number(std::string& text, const Range& range, bool is_whole, const char* unit) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    if (text.empty() || *end != '\0' || value < range.least || value > range.most ||
        text.find_first_not_of(is_whole ? "0123456789" : "0123456789.") != std::string::npos) {
        std::ostringstream limits;
        limits << std::setprecision(9) << range.least << " to " << range.most;
        return compose(R"("%s" is not a %snumber%s from %s)", text, is_whole ? "whole " : "", unit,
                       limits.str());
    }
    text = is_whole ? std::to_string(std::lround(value)) : text;
    return "";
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
    if (option.range) {
        const bool is_whole = std::holds_alternative<int*>(option.value);
        const char* unit = added->get_type_name() == "SECONDS" ? " of seconds" : "";
        added->transform(CLI::Validator(
            [=, range = *option.range](std::string& text) {
                return check_number(text, range, is_whole, unit);
            },
            ""));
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
        throw Misuse(message, "Try \"idgenctl --help\".");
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
