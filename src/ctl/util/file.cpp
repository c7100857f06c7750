#include "ctl/util/file.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace idgen::ctl {
namespace {

void await(int descriptor, int events) {
    const ChildWait wait;
    while (!becomes_ready(descriptor, events)) {
        check_interrupt();
    }
    check_interrupt();
}

}  // namespace

bool becomes_ready(int descriptor, int events) {
    pollfd wanted{descriptor, static_cast<short>(events), 0};
    return descriptor < 0 || poll(&wanted, 1, wait_slice_ms) > 0;
}

void File::reset(int descriptor) {
    if (descriptor_ >= 0) {
        close(descriptor_);
    }
    descriptor_ = descriptor;
}

std::string File::read() const {
    std::array<char, 65536> buffer;
    for (;;) {
        await(descriptor_, POLLIN);
        const ssize_t count = ::read(descriptor_, buffer.data(), buffer.size());
        if (count >= 0) {
            return {buffer.data(), static_cast<size_t>(count)};
        }
        if (errno != EINTR) {
            fail_call("read", errno);
        }
    }
}

std::string File::read_all() const {
    std::string all;
    for (std::string bytes = read(); !bytes.empty(); bytes = read()) {
        all += bytes;
    }
    return all;
}

bool File::write(std::string_view bytes) const {
    while (!bytes.empty()) {
        await(descriptor_, POLLOUT);
        const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
        if (count >= 0) {
            bytes.remove_prefix(static_cast<size_t>(count));
        } else if (errno != EINTR && errno != EAGAIN) {
            return false;
        }
    }
    return true;
}

TemporaryFile::TemporaryFile() {
    const char* folder = std::getenv("TMPDIR");
    path = compose("%s/idgenctl.XXXXXX", folder != nullptr && *folder != '\0' ? folder : "/tmp");
    reset(mkostemp(path.data(), O_CLOEXEC));
    if (descriptor() < 0) {
        const int code = errno;
        fail_call(compose("create \"%s\"", path), code);
    }
}

TemporaryFile::~TemporaryFile() { unlink(path.c_str()); }

// The ends close on exec. A child that inherited the write end of another child's pipe would keep
// its reader from ever seeing the end of the input.
void make_pipe(File& reader, File& writer) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        fail_call("create a pipe", errno);
    }
    reader.reset(ends[0]);
    writer.reset(ends[1]);
}

void fail_call(const std::string& action, int code) {
    throw Failure(compose("could not %s: %s", action, std::strerror(code)));
}

}  // namespace idgen::ctl
