// A migration file, as editors on any system save it.
#pragma once

#include "ctl/script/scan.h"
#include "ctl/util/file.h"

namespace idgen::ctl {

class Script {
public:
    // Reads the file once: psql gets a private copy, so every shard gets the same text.
    explicit Script(const std::string& path);

    // Text from the command line. path is only what messages call it.
    Script(const std::string& path, std::string text);

    // What the shards remember the file by: its name without the folder.
    const std::string& name() const { return name_; }

    // The text in hexadecimal: without a byte order mark, and with LF ending each line.
    std::string hex(bool with_included_files = false) const;

    const std::string& encoding() const { return encoding_; }
    const std::string& path_for_psql() const { return copy_ ? copy_->path : path_; }

    const Scan& scan() const { return scan_; }

    // psql's message, naming the user's file rather than the copy.
    std::string with_own_path(const std::string& message) const;

private:
    std::string path_;
    std::string name_;
    std::string text_;
    std::string encoding_ = "UTF8";
    std::optional<TemporaryFile> copy_;
    Scan scan_;
};

}  // namespace idgen::ctl
