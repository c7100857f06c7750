#include "ctl/script/targets.h"

#include <algorithm>
#include <cctype>

#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

bool is_name_part(char c) {
    const auto byte = static_cast<unsigned char>(c);
    return std::isalnum(byte) != 0 || byte >= 0x80 || c == '_' || c == '.' || c == '"';
}

}  // namespace

// Quotes are searched too, since they may hold the body of a DO block.
void Targets::add(std::string_view text) {
    static const std::set<std::string> leads = {
        "aggregate", "concurrently", "copy", "delete", "domain",    "exists",  "function",
        "index",     "into",         "on",   "only",   "procedure", "routine", "sequence",
        "table",     "truncate",     "type", "update", "view"};
    std::string previous;
    bool is_expected = false;
    bool follows_name = false;
    for (size_t at = 0, end = 0; at < text.size(); at = std::max(end, at + 1)) {
        end = std::find_if_not(text.begin() + at, text.end(), is_name_part) - text.begin();
        if (end == at) {
            is_expected = text[at] == ',' ? follows_name : is_expected && text[at] != ';';
            continue;
        }
        const std::string written(text.substr(at, end - at));
        const std::string word = lower(written);
        if (is_expected && word.find('.') == std::string::npos) {
            names.insert(word.starts_with('"') ? replace_all(written, "\"", "") : word);
        }
        if ((previous == "setval" || previous == "pg_catalog.setval") && text[at - 1] == '\'' &&
            text[at - 2] != ':' && text.substr(end).starts_with('\'')) {
            sequences.insert(written);
        }
        reaches_further = reaches_further || word == "extension" ||
                          (word == "cascade" && previous != "delete" && previous != "update");
        follows_name = is_expected;
        is_expected = leads.contains(word) || (is_expected && word == "from");
        previous = word;
    }
}

}  // namespace idgen::ctl
