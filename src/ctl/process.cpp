#include "process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "console.h"
#include "error.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it

namespace idgen::ctl {
namespace {

[[noreturn]] void fail(const std::string& action, int code) {
    throw Error(Exit::failed, format("could not %s: %s", action, std::strerror(code)));
}

// A child that inherited another's pipe would keep it from ever ending.
void adopt(File& file, int descriptor) {
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    file.reset(descriptor);
}

void make_pipe(File& reader, File& writer) {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) {
        fail("create a pipe", errno);
    }
    adopt(reader, ends[0]);
    adopt(writer, ends[1]);
}

}  // namespace

void File::reset(int descriptor) {
    if (descriptor_ >= 0) {
        close(descriptor_);
    }
    descriptor_ = descriptor;
}

std::string File::read() const {
    std::array<char, 65536> buffer;
    for (;;) {
        const ssize_t count = ::read(descriptor_, buffer.data(), buffer.size());
        if (count >= 0) {
            return {buffer.data(), static_cast<size_t>(count)};
        }
        if (errno != EINTR) {
            fail("read", errno);
        }
        check_interrupt();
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
        check_interrupt();
        const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
        if (count >= 0) {
            bytes.remove_prefix(static_cast<size_t>(count));
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

std::string make_temporary(File& file) {
    const char* folder = std::getenv("TMPDIR");
    std::string path =
        format("%s/idgenctl.XXXXXX", folder != nullptr && *folder != '\0' ? folder : "/tmp");
    const int descriptor = mkstemp(path.data());
    if (descriptor < 0) {
        const int code = errno;
        fail(format("create \"%s\"", path), code);
    }
    adopt(file, descriptor);
    return path;
}

Process::Process(const std::string& program, Strings arguments, Listen listen) {
    File input;
    File output;
    make_pipe(input, to_child_);
    make_pipe(from_child_, output);
    unlink(make_temporary(log_).c_str());

    arguments.insert(arguments.begin(), program);
    std::vector<char*> argv;
    for (std::string& argument : arguments) {
        argv.push_back(argument.data());
    }
    argv.push_back(nullptr);

    const bool errors = listen == Listen::to_errors;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, (errors ? log_ : output).descriptor(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, (errors ? output : log_).descriptor(), STDERR_FILENO);
    const int code = posix_spawn(&pid_, program.c_str(), &files, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&files);
    if (code != 0) {
        fail(format("run \"%s\"", program), code);
    }
}

Process::~Process() {
    if (pid_ != 0) {
        kill(pid_, SIGTERM);  // pg_dump and pg_restore then cancel their statement
        to_child_.reset();
        from_child_.reset();
        waitpid(pid_, nullptr, 0);
    }
}

bool Process::finish() {
    to_child_.reset();
    from_child_.reset();
    int status = 0;
    while (waitpid(pid_, &status, 0) < 0) {
        if (errno != EINTR) {
            fail("wait for a child process", errno);
        }
        check_interrupt();
    }
    pid_ = 0;
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

std::string Process::log() const {
    lseek(log_.descriptor(), 0, SEEK_SET);
    return trim(log_.read_all());
}

std::string find_program(const std::string& name, const std::string& bindir) {
    const char* path = std::getenv("PATH");
    std::string folders =
        bindir.empty() ? format("%s:%s:", path != nullptr ? path : "", IDGEN_BINDIR) : bindir + ":";
    for (size_t end = 0; (end = folders.find(':')) != std::string::npos;
         folders.erase(0, end + 1)) {
        std::string program = format("%s/%s", folders.substr(0, end), name);
        if (end > 0 && access(program.c_str(), X_OK) == 0) {
            return program;
        }
    }
    throw Error(Exit::refused,
                format("could not find %s %s", name, bindir.empty() ? "on PATH" : "in " + bindir),
                "Install PostgreSQL's client programs, or name their folder with --bindir.");
}

int program_major_version(const std::string& program) {
    constexpr std::string_view product = "(PostgreSQL) ";
    Process process(program, {"--version"});
    std::string output;
    for (std::string bytes = process.read(); !bytes.empty(); bytes = process.read()) {
        output += bytes;
    }
    const size_t at = output.find(product);
    if (!process.finish() || at == std::string::npos) {
        throw Error(Exit::refused, format("\"%s\" does not tell its version", program),
                    "Name the folder of PostgreSQL's client programs with --bindir.");
    }
    return std::stoi(output.substr(at + product.size()));
}

}  // namespace idgen::ctl
