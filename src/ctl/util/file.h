// Files and pipes, by their descriptors.
#pragma once

#include "ctl/common.h"

namespace idgen::ctl {

// Owns a file descriptor.
class File {
public:
    explicit File(int descriptor = -1) : descriptor_(descriptor) {}
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File() { reset(); }

    void reset(int descriptor = -1);

    // Waits for some bytes; "" at the end.
    std::string read() const;
    std::string read_all() const;

    // False if it could not all be written, as when a pipe's reader is gone.
    bool write(std::string_view bytes) const;

    int descriptor() const { return descriptor_; }

private:
    int descriptor_;
};

// Waits up to wait_slice_ms for one of poll()'s events. It also returns true if using the
// descriptor would fail, so that the caller goes on to get the error.
bool becomes_ready(int descriptor, int events);

// An empty private file, which is removed at the end of the scope.
struct TemporaryFile : File {
    TemporaryFile();
    ~TemporaryFile();

    std::string path;
};

void make_pipe(File& reader, File& writer);

// Throws "could not <action>", with the reason that an errno gives.
[[noreturn]] void fail_call(const std::string& action, int code);

}  // namespace idgen::ctl
