#include "ctl/script/scan.h"

#include <cctype>
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>

namespace idgen::ctl {
namespace {

namespace fs = std::filesystem;

struct UnfitCommand {
    UnfitCommand(const char* pattern, const char* hint)
        : pattern(pattern, std::regex::icase), hint(hint) {}

    std::regex pattern;
    const char* hint;
};

const std::vector<UnfitCommand>& unfit_commands() {
    static const std::vector<UnfitCommand> commands = {
        {R"(\\(prompt|password|e|edit|ef|ev)(\s.*)?)",
         R"(The file runs in each shard, with nobody to answer. Give a value with \set or \getenv.)"},
        {R"(\\copy\s.*\bfrom\s+(pstdin\b|'/dev/stdin').*)",
         "The file has no input. Copy from a file, or from stdin with the rows on the next lines."},
        {R"(\\(c|connect)(\s.*)?)",
         "What follows would run outside the shard and its transaction. To change roles, use SET "
         "ROLE."},
        {R"(\\watch(\s.*)?)", "It would keep the shard's transaction open."},
        {R"((reset|discard)\s+all\b[^]*)",
         "It would undo idgenctl's own settings, such as the search_path. Reset yours by name."},
    };
    return commands;
}

size_t after(std::string_view text, std::string_view closer, size_t from) {
    const size_t found = text.find(closer, from);
    return found == std::string_view::npos ? text.size() : found + closer.size();
}

bool is_word_part(char c) {
    const auto byte = static_cast<unsigned char>(c);
    return std::isalnum(byte) != 0 || byte == '_' || byte >= 0x80;
}

// Comments in SQL nest.
size_t comment_length(std::string_view text) {
    size_t end = 2;
    for (size_t depth = 1; depth > 0 && end < text.size(); end++) {
        const std::string_view pair = text.substr(end, 2);
        if (pair == "/*" || pair == "*/") {
            depth = pair == "/*" ? depth + 1 : depth - 1;
            end++;
        }
    }
    return end;
}

// The length of the comment, quoted text or word with which text begins, or else 1.
size_t token_length(std::string_view text) {
    if (text.starts_with("--")) {
        return after(text, "\n", 2);
    }
    if (text.starts_with("/*")) {
        return comment_length(text);
    }
    if (text.starts_with("E'") || text.starts_with("e'")) {
        size_t end = 2;
        while (end < text.size() && text[end] != '\'') {
            end += text[end] == '\\' ? 2 : 1;
        }
        return end + 1;
    }
    if (text[0] == '\'' || text[0] == '"') {
        return after(text, text.substr(0, 1), 1);
    }
    if (text[0] != '$' && !is_word_part(text[0])) {
        return 1;
    }
    // A dollar sign ends a quote's tag, but may be part of a word.
    size_t end = 1;
    while (end < text.size() && (is_word_part(text[end]) || (text[end] == '$' && text[0] != '$'))) {
        end++;
    }
    return text.substr(end).starts_with('$') ? after(text, text.substr(0, end + 1), end + 1) : end;
}

struct Scanner {
    void scan(const fs::path& path, std::string_view text);
    void read_command(const fs::path& path, std::string_view before, const std::string& command);

    std::set<fs::path> included;
    int depth = 1;
    Scan found;
};

// NOLINTNEXTLINE(misc-no-recursion): each file is read once
void Scanner::read_command(const fs::path& path, std::string_view before,
                           const std::string& command) {
    for (const UnfitCommand& unfit : unfit_commands()) {
        if (std::regex_match(command, unfit.pattern)) {
            // Only the first word is repeated, since \connect can hold a password.
            throw Refusal(compose("%s:%s: this %s cannot be used in a script", path.string(),
                                  std::ranges::count(before, '\n') + 1,
                                  command.substr(0, command.find_first_of(" \t\n"))),
                          unfit.hint);
        }
    }
    static const std::regex unbounded(
        R"((vacuum|analy[sz]e|cluster)(\s*\([^)]*\))?(\s+(full|freeze|verbose|analy[sz]e))*)"
        R"(|reindex(\s*\([^)]*\))?\s*(database|system)\b[^]*)",
        std::regex::icase);
    if (std::regex_match(command, unbounded)) {
        found.unbounded_command = command;
    }
    if (!command.starts_with('\\')) {
        return;
    }
    static const std::regex format(R"(\\([txaHCf]|pset|gx)([\s;].*)?)");
    static const std::regex relative(R"(\\(ir|include_relative)\s)");
    found.format_command = std::regex_match(command, format) ? command : found.format_command;
    // An included file's own \ir looks beside that file, wherever the script is.
    found.includes_relative |= depth == 1 && std::regex_search(command, relative);

    static const std::regex include(R"(\\(?:i|include|(ir|include_relative))\s+'?([^']+?)'?;?)");
    std::smatch match;
    if (std::regex_match(command, match, include)) {
        const fs::path file = (match[1].matched ? path.parent_path() : "") / match.str(2);
        std::error_code ignored;
        if (fs::is_regular_file(file, ignored) && fs::file_size(file, ignored) <= longest_script &&
            included.insert(fs::canonical(file, ignored)).second) {
            std::ostringstream contents;
            contents << std::ifstream(file).rdbuf();
            found.included_text += "\n" + contents.str();
            depth++;
            scan(file, contents.str());
            depth--;
        }
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
void Scanner::scan(const fs::path& path, std::string_view text) {
    static const std::regex copy(R"(\\?copy\b[^]*\bfrom\s+stdin\b[^]*)", std::regex::icase);
    constexpr size_t longest = 1000;  // std::regex recurses for each character

    std::string statement;  // from its first word, without comments
    for (size_t at = 0, next = 0; at < text.size(); at = next) {
        next = at + token_length(text.substr(at));
        const std::string_view token = text.substr(at, std::min(next - at, longest));
        if (token == "\\") {
            next = after(text, "\n", at);
            statement = text.substr(at, std::min(next - at, longest));
        } else if (token != ";") {
            if (statement.empty() ? is_word_part(token[0]) : statement.size() < longest) {
                statement += token.starts_with("--") || token.starts_with("/*") ? " " : token;
            }
            if (next < text.size()) {
                continue;
            }
        }
        const std::string piece = trim(std::exchange(statement, {}).substr(0, longest));
        // Most statements are of no interest, and a regular expression is slow to find that out.
        if (piece.find_first_of("\\AaCcDdRrVv") != 0) {
            continue;
        }
        read_command(path, text.substr(0, at), piece);
        // Rows are not SQL, and may hold stray quotes and backslashes.
        if (std::regex_match(piece, copy)) {
            next = after(text, "\n\\.", next - 1);
        }
    }
}

}  // namespace

Scan scan_script(const std::string& path, std::string_view text) {
    Scanner scanner;
    scanner.scan(path, text);
    return std::move(scanner.found);
}

void require_bounded(const Scan& scan) {
    if (!scan.unbounded_command.empty()) {
        throw Refusal(compose(R"("%s" would cover the whole node, once for each shard)",
                              scan.unbounded_command),
                      "Name the tables, or run it with psql on each node.");
    }
}

}  // namespace idgen::ctl
