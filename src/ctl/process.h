// Running PostgreSQL's client programs, without a shell.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "text.h"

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

// Makes an empty private file, opens it in file and returns its path.
std::string make_temporary(File& file);

// A child that works only as long as idgenctl feeds or drains it, so that it does not go far on
// its own when idgenctl is killed.
class Process {
public:
    enum class Listen { to_output, to_errors };

    // The stream that is not listened to goes to a file, so that it cannot block the child.
    Process(const std::string& program, Strings arguments, Listen listen = Listen::to_output);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    std::string read() const { return from_child_.read(); }
    bool write(std::string_view bytes) const { return to_child_.write(bytes); }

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

// The path of a client program: in bindir if that is given, else on PATH, else where idgenctl was
// built to be installed.
std::string find_program(const std::string& name, const std::string& bindir);

int program_major_version(const std::string& program);

}  // namespace idgen::ctl
