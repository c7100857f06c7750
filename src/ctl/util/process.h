// Finding PostgreSQL's client programs, and running a program without a shell.
#pragma once

#include <sys/types.h>

#include "ctl/util/file.h"

namespace idgen::ctl {

// A child process that is connected by pipes. It makes progress only while idgenctl writes to it or
// reads from it, so it cannot get far on its own if idgenctl is killed.
class Process {
public:
    enum class Listen { to_output, to_errors };

    // With to_file, the child reads what write() sends from the path fed_file, and any attempt to
    // read its standard input fails.
    enum class Feed { to_input, to_file };
    static constexpr const char* fed_file = "/dev/fd/3";

    // listen says whether read() returns the child's standard output or its standard error. The
    // other stream goes to a file, so that it cannot fill a pipe and block the child.
    Process(const std::string& program, Strings arguments, Listen listen = Listen::to_output,
            Feed feed = Feed::to_input);

    ~Process();

    std::string read() const { return from_child_.read(); }
    bool write(std::string_view bytes) const { return to_child_.write(bytes); }

    // Closes the child's input, and reads all the rest of its output.
    std::string read_to_end();

    // Closes the pipes and waits. True if the child succeeded.
    bool finish();

    // What the child wrote to the other stream.
    std::string log() const;

private:
    pid_t pid_ = 0;
    File to_child_;
    File from_child_;
    File log_;
};

// Runs a program from PATH with idgenctl's own input and output, and ends it if idgenctl gets a
// signal. Returns "" if it succeeded, and otherwise a phrase such as "exited with 1".
std::string run_attached(Strings command);

// The path of a client program: in bindir if that is given, else on PATH, else where idgenctl was
// built to be installed.
std::string find_program(const std::string& name, const std::string& bindir);

int program_major_version(const std::string& program);

}  // namespace idgen::ctl
