#include "ctl/script/psql_messages.h"

#include "ctl/util/process.h"

namespace idgen::ctl {
namespace {

// Labels such as ERROR and LOCATION are translated, but the punctuation after them is not.
constexpr std::string_view after_label = ":  ";

// "55P03: canceling statement"
bool starts_with_sqlstate(const std::string& text) {
    return text.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 5 &&
           text.substr(5, 2) == ": ";
}

// "int4div, int.c:841"
bool is_source_location(const std::string& text) {
    const size_t colon = text.find_last_not_of("0123456789");
    const size_t comma = text.find(", ");
    return colon != std::string::npos && text[colon] == ':' && colon + 1 < text.size() &&
           comma < colon && text.find(' ') == comma + 1 && text.rfind(' ') == comma + 1 &&
           text.find('.', comma) < colon;
}

}  // namespace

PsqlMessages read_psql_messages(std::string_view output) {
    PsqlMessages messages;
    while (!output.empty()) {
        std::string line(output.substr(0, output.find('\n')));
        output.remove_prefix(std::min(output.size(), line.size() + 1));
        // A line of idgenctl's own script means nothing to the user.
        if (line.starts_with(compose("psql:%s:", Process::fed_file))) {
            line.erase(0, line.find(' ') + 1);
        }
        const size_t label_end = line.find(after_label);
        if (label_end != std::string::npos) {
            const size_t start = label_end + after_label.size();
            if (is_source_location(line.substr(start))) {
                continue;
            }
            if (starts_with_sqlstate(line.substr(start))) {
                messages.sqlstate = line.substr(start, 5);
                line.erase(start, 7);
            }
        }
        messages.text += line + '\n';
    }
    messages.text = trim(messages.text);
    return messages;
}

}  // namespace idgen::ctl
