#include "ctl/util/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it

namespace idgen::ctl {
namespace {

// False if the child is still there a moment after the signal.
bool end_child(pid_t pid, int signal) {
    kill(pid, signal);
    for (const Stopwatch waiting; waiting.elapsed() < 0.15; sleep_ms(2)) {
        if (waitpid(pid, nullptr, WNOHANG) != 0) {
            return true;
        }
    }
    return false;
}

// Returns the child's status.
int wait_for_child(pid_t pid) {
    for (int naps = 0, status = 0;; naps++) {
        const pid_t ended = waitpid(pid, &status, WNOHANG);
        if (ended > 0) {
            return status;
        }
        if (ended < 0) {
            fail_call("wait for a child process", errno);
        }
        check_interrupt();
        sleep_ms(std::min(1 + naps / 16, wait_slice_ms));
    }
}

std::vector<char*> as_argv(Strings& words) {
    std::vector<char*> argv(words.size() + 1);
    std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
    return argv;
}

}  // namespace

std::string run_attached(Strings command) {
    catch_interrupts();
    pid_t pid = 0;
    (void)std::signal(SIGPIPE, SIG_DFL);  // or the child would ignore it too
    const int code = posix_spawnp(&pid, command.front().c_str(), nullptr, nullptr,
                                  as_argv(command).data(), environ);
    (void)std::signal(SIGPIPE, SIG_IGN);
    if (code != 0) {
        fail_call(compose("run \"%s\"", command.front()), code);
    }
    int status = 0;
    try {
        status = wait_for_child(pid);
    } catch (...) {
        kill(pid, SIGTERM);
        waitpid(pid, nullptr, 0);
        throw;
    }
    if (WIFSIGNALED(status)) {
        return compose("was ended by signal %s", WTERMSIG(status));
    }
    return WEXITSTATUS(status) == 0 ? "" : compose("exited with %s", WEXITSTATUS(status));
}

Process::Process(const std::string& program, Strings arguments, Listen listen, Feed feed) {
    File input;
    File output;
    make_pipe(input, to_child_);
    fcntl(to_child_.descriptor(), F_SETFL, O_NONBLOCK);
    make_pipe(from_child_, output);
    log_.reset(fcntl(TemporaryFile().descriptor(), F_DUPFD_CLOEXEC,
                     0));  // nameless, so a kill leaves none

    arguments.insert(arguments.begin(), program);
    const std::vector<char*> argv = as_argv(arguments);

    const bool errors = listen == Listen::to_errors;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, (errors ? log_ : output).descriptor(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, (errors ? output : log_).descriptor(), STDERR_FILENO);
    if (feed == Feed::to_file) {
        // Standard input becomes a directory, so that reading it fails. /dev/null would look like
        // empty input.
        posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, 3);
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/", O_RDONLY, 0);
    }
    const int code = posix_spawn(&pid_, program.c_str(), &files, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&files);
    if (code != 0) {
        fail_call(compose("run \"%s\"", program), code);
    }
}

// SIGKILL may be needed because pg_dump reacts to SIGTERM by cancelling its statement, which hangs
// if the server is dead. The pipes are closed only afterwards, so that the child cannot take the
// end of its input for a normal end, and commit.
Process::~Process() {
    if (pid_ != 0 && !end_child(pid_, SIGTERM)) {
        end_child(pid_, SIGKILL);
    }
}

std::string Process::read_to_end() {
    to_child_.reset();
    return from_child_.read_all();
}

bool Process::finish() {
    to_child_.reset();
    from_child_.reset();
    const ChildWait wait;
    const int status = wait_for_child(pid_);
    pid_ = 0;
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

std::string Process::log() const {
    lseek(log_.descriptor(), 0, SEEK_SET);
    return trim(log_.read_all());
}

std::string find_program(const std::string& name, const std::string& bindir) {
    const char* path = std::getenv("PATH");
    std::string folders = bindir.empty()
                              ? compose("%s:%s:", path != nullptr ? path : "", IDGEN_BINDIR)
                              : bindir + ":";
    for (size_t end = 0; (end = folders.find(':')) != std::string::npos;
         folders.erase(0, end + 1)) {
        std::string program = compose("%s/%s", folders.substr(0, end), name);
        if (end > 0 && access(program.c_str(), X_OK) == 0) {
            return program;
        }
    }
    throw Refusal(
        compose("could not find %s %s", name, bindir.empty() ? "on PATH" : "in " + bindir),
        "Install PostgreSQL's client programs, or name their folder with --bindir.");
}

int program_major_version(const std::string& program) {
    constexpr std::string_view product = "(PostgreSQL) ";
    Process process(program, {"--version"});
    const std::string output = process.read_to_end();
    const size_t at = output.find(product);
    if (!process.finish() || at == std::string::npos) {
        throw Refusal(compose("\"%s\" does not tell its version", program),
                      "Name the folder of PostgreSQL's client programs with --bindir.");
    }
    return std::stoi(output.substr(at + product.size()));
}

}  // namespace idgen::ctl
