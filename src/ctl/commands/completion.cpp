// Completion of idgenctl's command line, written from the descriptions of the commands.
#include "ctl/commands/command.h"

namespace idgen::ctl {
namespace {

constexpr const char* script =
    R"bash(# Completion for idgenctl in bash, from "idgenctl --bash-completion".
_idgenctl() {
    # "COMMAND" leads to the words that can follow it, and "COMMAND OPTION" to the option's value.
    local -A after=(
%s    )
    local command=idgenctl value='' word
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word == -- ]]; then
            value=FILE
            break
        elif [[ $word == = ]]; then # bash splits "--by=key" and "dbname=app" into three words
            value=${value:-TEXT}
        elif [[ $value ]]; then
            value=''
        elif [[ $command == idgenctl && $word && ${after[$word]-} ]]; then
            command=$word
        else
            value=${after[$command $word]-}
        fi
    done
    case $value in
    '') mapfile -t COMPREPLY < <(compgen -W "${after[$command]}" -- "$2") ;;
    *'|'*) mapfile -t COMPREPLY < <(compgen -W "${value//|/ }" -- "$2") ;;
    FILE) compopt -o default ;;
    DIR) compopt -o dirnames ;;
    esac
}
complete -F _idgenctl idgenctl)bash";

// The script's table for one command. Only the long names of options are offered.
std::string entries(const char* command, Strings words, const std::vector<Option>& own,
                    const std::vector<Option>& common) {
    std::string values;
    for (const auto& options : {own, common}) {
        for (const Option& option : options) {
            if (option.is_positional()) {
                continue;
            }
            const Strings names = split(option.names, ",");
            words.push_back(names.back());
            if (option.value_name == nullptr) {
                continue;
            }
            for (const std::string& name : names) {
                values += compose("        ['%s %s']=%Q\n", command, name, option.value_name);
            }
        }
    }
    return compose("        ['%s']=%Q\n%s", command, join(words, " "), values);
}

}  // namespace

std::string bash_completion(const Program& program) {
    Strings names;
    std::string table;
    for (const Command& command : program.commands) {
        names.emplace_back(command.name);
        table += entries(command.name, {}, command.options, program.common_options);
    }
    return compose(script,
                   entries("idgenctl", names, program.own_options, program.common_options) + table);
}

}  // namespace idgen::ctl
