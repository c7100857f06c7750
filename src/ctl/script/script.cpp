#include "ctl/script/script.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace idgen::ctl {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

std::string read_file(const std::string& path) {
    const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status {};
    const bool opened = file.descriptor() >= 0 && fstat(file.descriptor(), &status) == 0;
    if (!opened || S_ISDIR(status.st_mode)) {
        const char* reason = std::strerror(opened ? EISDIR : errno);
        throw Refusal(compose("could not read \"%s\": %s", path, reason));
    }
    std::string text;
    for (std::string bytes = file.read(); !bytes.empty(); bytes = file.read()) {
        text += bytes;
        if (text.size() > longest_script) {
            throw Refusal(
                compose("\"%s\" is larger than %s", path, pretty_bytes(longest_script)),
                R"(Put its rows in a file of their own, and load that with \copy or \i.)");
        }
    }
    return text;
}

// What Windows calls "Unicode". The byte order mark tells iconv the order, and is left out.
std::string from_utf16(std::string bytes, const std::string& file) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == reinterpret_cast<iconv_t>(-1)) {
        fail_call("convert from UTF-16", errno);
    }
    std::string text(bytes.size() * 2, '\0');  // two bytes become three at most
    char* input = bytes.data();
    char* output = text.data();
    size_t unread = bytes.size();
    size_t room = text.size();
    iconv(converter, &input, &unread, &output, &room);
    iconv_close(converter);
    if (unread != 0) {
        throw Refusal(compose("\"%s\" is not valid UTF-16", file), "Save it as UTF-8.");
    }
    text.resize(text.size() - room);
    return text;
}

}  // namespace

Script::Script(const std::string& path) : Script(path, read_file(path)) {}

Script::Script(const std::string& path, std::string text)
    : path_(path), name_(path.substr(path.rfind('/') + 1)), text_(std::move(text)) {
    const char* declared = std::getenv("PGCLIENTENCODING");
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
        text_ = from_utf16(text_, path);
    } else if (text_.starts_with(utf8_mark)) {
        text_.erase(0, utf8_mark.size());
    } else if (declared != nullptr && *declared != '\0') {
        encoding_ = declared;
    }
    // psql would silently skip the rest of such a line.
    if (text_.find('\0') != std::string::npos) {
        throw Refusal(compose("\"%s\" is not text: it holds a zero byte", path),
                      "Save it as UTF-8.");
    }
    if (trim(text_).empty()) {
        throw Refusal(compose("\"%s\" is empty", path),
                      "If it is meant to do nothing, put a comment in it.");
    }
    text_ = replace_all(text_, "\r\n", "\n");
    if (text_.find('\n') == std::string::npos) {
        text_ = replace_all(text_, "\r", "\n");
    }
    scan_ = scan_script(path, text_);

    // \ir looks beside the script, so psql has to read such a file itself, where it lies.
    if (scan_.includes_relative) {
        struct stat status {};
        if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
            !replace_all(read_file(path), "\r\n", "\n").ends_with(text_)) {
            throw Refusal(compose("\"%s\" uses \\ir, and psql cannot read it", path),
                          "Save it as an ordinary file in UTF-8.");
        }
        return;
    }
    if (!copy_.emplace().write(text_)) {
        fail_call("write a temporary file", errno);
    }
}

std::string Script::hex(bool with_included_files) const {
    constexpr std::string_view digit_chars = "0123456789abcdef";
    std::string digits;
    for (const char byte : with_included_files ? text_ + scan_.included_text : text_) {
        digits += digit_chars[static_cast<unsigned char>(byte) / 16];
        digits += digit_chars[static_cast<unsigned char>(byte) % 16];
    }
    return digits;
}

std::string Script::with_own_path(const std::string& message) const {
    return replace_all(message, path_for_psql(), path_);
}

}  // namespace idgen::ctl
