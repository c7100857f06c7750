#include "script.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "error.h"
#include "process.h"
#include "text.h"

namespace idgen::ctl {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

std::string read_file(const std::string& path) {
    const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status {};
    const bool opened = file.descriptor() >= 0 && fstat(file.descriptor(), &status) == 0;
    if (!opened || S_ISDIR(status.st_mode)) {
        const char* reason = std::strerror(opened ? EISDIR : errno);
        throw Error(Exit::refused, format("could not read \"%s\": %s", path, reason));
    }
    return file.read_all();
}

// What Windows calls "Unicode", with its byte order mark. A path is the standard library's one
// converter that depends on no locale.
std::string from_utf16(const std::string& bytes, const std::string& file) {
    const size_t high = bytes[0] == '\xFE' ? 0 : 1;
    std::u16string units;
    for (size_t i = 2; i + 1 < bytes.size(); i += 2) {
        units += static_cast<char16_t>(static_cast<unsigned char>(bytes[i + high]) * 256 +
                                       static_cast<unsigned char>(bytes[i + 1 - high]));
    }
    try {
        if (bytes.size() % 2 == 0) {
            const std::u8string text = std::filesystem::path(units).u8string();
            return {text.begin(), text.end()};
        }
    } catch (const std::exception&) {
        // Half a surrogate pair.
    }
    throw Error(Exit::refused, format("\"%s\" is not valid UTF-16", file), "Save it as UTF-8.");
}

bool includes_relative(const std::string& text) {
    const std::string spaced = replace_all(text, "\t", " ");
    return spaced.find("\\ir ") != std::string::npos ||
           spaced.find("\\include_relative ") != std::string::npos;
}

}  // namespace

Script::Script(const std::string& path)
    : path_(path), name_(path.substr(path.rfind('/') + 1)), text_(read_file(path)) {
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
        throw Error(Exit::refused, format("\"%s\" is not text: it holds a zero byte", path),
                    "Save it as UTF-8.");
    }
    if (trim(text_).empty()) {
        throw Error(Exit::refused, format("\"%s\" is empty", path),
                    "If it is meant to do nothing, put a comment in it.");
    }
    text_ = replace_all(text_, "\r\n", "\n");
    if (text_.find('\n') == std::string::npos) {
        text_ = replace_all(text_, "\r", "\n");
    }

    // \ir looks beside the script, so psql has to read such a file itself, where it lies.
    if (includes_relative(text_)) {
        struct stat status {};
        if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
            !replace_all(read_file(path), "\r\n", "\n").ends_with(text_)) {
            throw Error(Exit::refused, format("\"%s\" uses \\ir, and psql cannot read it", path),
                        "Save it as an ordinary file in UTF-8.");
        }
        return;
    }
    File file;
    copy_ = make_temporary(file);
    if (!file.write(text_)) {
        const char* reason = std::strerror(errno);
        unlink(copy_.c_str());
        throw Error(Exit::failed, format("could not write \"%s\": %s", copy_, reason));
    }
}

Script::~Script() {
    if (!copy_.empty()) {
        unlink(copy_.c_str());
    }
}

std::string Script::hex() const {
    constexpr std::string_view digit_chars = "0123456789abcdef";
    std::string digits;
    for (const char byte : text_) {
        digits += digit_chars[static_cast<unsigned char>(byte) / 16];
        digits += digit_chars[static_cast<unsigned char>(byte) % 16];
    }
    return digits;
}

std::string Script::with_own_path(const std::string& message) const {
    return replace_all(message, path_for_psql(), path_);
}

}  // namespace idgen::ctl
