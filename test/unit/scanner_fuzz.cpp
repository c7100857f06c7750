// Any text is either refused or scanned, and a comment around it hides it.
#include <string>

#include "ctl/script/scan.h"
#include "ctl/util/error.h"
#include "ctl/util/text.h"
#include "fuzz.h"

using namespace idgen::ctl;

namespace {

bool is_refused(const std::string& text) {
    try {
        scan_script("fuzz.sql", text);
        return false;
    } catch (const Error& error) {
        require(error.code == Exit::refused);
        return true;
    }
}

}  // namespace

void fuzz(std::string_view input) {
    // The scanner would read the files that the text includes.
    const std::string text = replace_all(std::string(input), "\\i", "\\j");
    is_refused(text);

    const std::string inert = replace_all(text, "*", "+");
    for (const std::string& hidden : {compose("/* /* %1$s */ \\c %1$s */", inert),
                                      compose("SELECT '%s';", replace_all(text, "'", "''"))}) {
        const bool has_rows = lower(hidden).find("stdin") != std::string::npos;
        require(!is_refused(hidden) && (has_rows || is_refused(hidden + "\n\\c other")));
    }
}
