#include "ctl/copy/dump_reader.h"

namespace idgen::ctl {
namespace {

constexpr size_t npos = std::string::npos;
constexpr std::string_view end_of_rows = "\n\\.\n";

}  // namespace

DumpReader::Piece DumpReader::next() {
    if (in_rows_) {
        return next_rows();
    }
    while (buffer_.find('\n') == npos && fill()) {
    }
    const std::string line = take(std::min(buffer_.find('\n'), buffer_.size()) + 1);
    if (line.empty()) {
        return {Kind::end, ""};
    }
    const bool quoted = !closing_quote_.empty();
    if (!quoted && line.starts_with("--")) {
        return {line.starts_with("-- Data for Name: ") ? Kind::data_entry
                : line.starts_with("-- Name: ")        ? Kind::entry
                                                       : Kind::line,
                line};
    }
    follow_quotes(line);
    in_rows_ = closing_quote_.empty() && line.ends_with(" FROM stdin;\n");
    const Kind kind = quoted ? Kind::content : Kind::line;
    if (in_rows_) {
        // The newline goes back, since it is part of the end marker if there are no rows.
        buffer_.insert(0, "\n");
        return {kind, line.substr(0, line.size() - 1)};
    }
    return {kind, line};
}

DumpReader::Piece DumpReader::next_rows() {
    while (buffer_.size() < end_of_rows.size() && fill()) {
    }
    const size_t end = buffer_.find(end_of_rows);
    if (end == npos && buffer_.size() >= end_of_rows.size()) {
        // What stays behind may be the start of the marker.
        return {Kind::content, take(buffer_.size() - end_of_rows.size() + 1)};
    }
    in_rows_ = false;
    return {Kind::content, take(end == npos ? npos : end + end_of_rows.size())};
}

// pg_dump doubles a quote inside quotes, which reads here as one string after another. Its dollar
// quotes are $$, $_$, $_X$ and so on.
void DumpReader::follow_quotes(const std::string& line) {
    size_t at = 0;
    while ((at = closing_quote_.empty() ? line.find_first_of("'\"$", at)
                                        : line.find(closing_quote_, at)) != npos) {
        if (!closing_quote_.empty()) {
            at += closing_quote_.size();
            closing_quote_.clear();
            continue;
        }
        const size_t last = line[at] == '$' ? line.find_first_not_of("_X", at + 1) : at;
        if (last != npos && line[last] == line[at]) {
            closing_quote_ = line.substr(at, last + 1 - at);
            at = last;
        }
        at++;
    }
}

bool DumpReader::fill() {
    const std::string bytes = read_();
    buffer_ += bytes;
    return !bytes.empty();
}

std::string DumpReader::take(size_t length) {
    std::string taken = buffer_.substr(0, length);
    buffer_.erase(0, length);
    return taken;
}

}  // namespace idgen::ctl
