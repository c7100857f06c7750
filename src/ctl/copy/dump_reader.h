// Reading a script from pg_dump, so that statements can be put between its entries.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

// Rows, comments and function bodies may hold any text, even a piece of another dump. So the reader
// keeps track of quotes, and looks for pg_dump's own comments only outside them.
class DumpReader {
public:
    enum class Kind {
        end,
        entry,       // the comment that announces a definition
        data_entry,  // the one that announces a table's rows
        line,        // any other line that begins outside quotes
        content,     // rows, or the continuation of something quoted
    };

    struct Piece {
        Kind kind;
        std::string text;
    };

    // read returns some more of the script, or "" at its end.
    explicit DumpReader(std::function<std::string()> read) : read_(std::move(read)) {}

    // Returns the next piece. Joined together, the pieces are the script, byte for byte.
    Piece next();

private:
    Piece next_rows();
    void follow_quotes(const std::string& line);
    bool fill();
    std::string take(size_t length);

    std::function<std::string()> read_;
    std::string buffer_;
    std::string closing_quote_;  // "" outside quotes
    bool in_rows_ = false;
};

}  // namespace idgen::ctl
