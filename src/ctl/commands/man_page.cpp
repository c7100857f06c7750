// idgenctl(1), written from the descriptions of the commands.
#include "ctl/commands/command.h"

#include "ctl/util/version.h"

namespace idgen::ctl {
namespace {

// roff would set some of these as typographic marks, which cannot be pasted into a shell.
std::string escaped(std::string text) {
    for (const auto& [plain, roff] :
         {std::pair{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"~", "\\(ti"}}) {
        text = replace_all(text, plain, roff);
    }
    return text;
}

// As in "-f, --file FILE", with what is typed literally in bold.
std::string label(const Option& option) {
    if (option.is_positional()) {
        return compose("\\fI%s\\fR%s", option.names,
                       std::holds_alternative<Strings*>(option.value) ? "..." : "");
    }
    return compose("\\fB%s\\fR", replace_all(escaped(option.names), ",", "\\fR, \\fB")) +
           (option.value_name != nullptr ? compose(" \\fI%s\\fR", option.value_name) : "");
}

std::string option_list(const std::vector<Option>& options) {
    std::string list;
    for (const Option& option : options) {
        list += compose(".TP\n%s\n%s%s\n", label(option), escaped(option.help),
                        option.required && !option.is_positional() ? " (required)" : "");
    }
    return list;
}

std::string command_section(const Command& command) {
    std::string usage = escaped(command.name) + " \\fR[\\fIOPTION\\fR]...";
    if (command.verbatim != nullptr) {
        usage += " \\-\\-";
    }
    for (const Option& option : command.options) {
        if (option.is_positional()) {
            usage += compose(option.required ? " %s" : " [%s]", label(option));
        }
    }
    return compose(".SS %s\n%s.\n%s.PP\nExamples:\n.EX\n%s\n.EE\n", usage, escaped(command.summary),
                   option_list(command.options), escaped(command.examples));
}

}  // namespace

std::string man_page(const Program& program) {
    std::string page =
        compose(R"(.TH IDGENCTL 1 "" "idgen %s" "User Commands"
.nh
.SH NAME
idgenctl \- %s
.SH SYNOPSIS
\fBidgenctl\fR [\fIOPTION\fR]... \fICOMMAND\fR [\fIARGUMENT\fR]...
.SH DESCRIPTION
The commands keys and convert work on any one PostgreSQL database.
The others administer databases that share out idgen's logical shards.
Each logical shard is a schema in one of those databases, which are called nodes.
Every node holds a map of all nodes and shards, so idgenctl can connect to any of them.
.PP
%s
.SH OPTIONS
These can come before or after any command.
%s.PP
These take the place of a command.
%s.SH COMMANDS
)",
                own_version(), escaped(program.summary), escaped(program.passwords),
                option_list(program.common_options), option_list(program.own_options));
    for (const Command& command : program.commands) {
        page += command_section(command);
    }
    page += ".SH EXIT STATUS\n";
    for (size_t code = 0; code < program.exit_codes.size(); code++) {
        page += compose(".TP\n.B %s\n%s\n", code, escaped(program.exit_codes[code]));
    }
    return page + compose(R"(.SH EXAMPLES
.EX
%s
.EE
.SH SEE ALSO
.BR psql (1),
.BR pg_dump (1),
and idgen's manual, in the folder docs of its source.)",
                          escaped(program.examples));
}

}  // namespace idgen::ctl
