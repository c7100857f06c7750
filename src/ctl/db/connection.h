// libpq's calls, in forms that can be interrupted and that give up on a silent server.
#pragma once

#include "ctl/db/row.h"

struct pg_conn;

namespace idgen::ctl {

using Sink = std::function<void(std::string_view)>;

// The client's end of a COPY. Without take, the rows of a COPY TO STDOUT are discarded. Without
// give, a COPY FROM STDIN fails.
struct CopyEnd {
    Sink take;                              // for COPY TO STDOUT; gets one row at a time
    std::function<void(const Sink&)> give;  // for COPY FROM STDIN; sends all there is to the sink
};

class Connection {
public:
    // Failing to connect throws nothing: ask is_open(). label begins each error message.
    Connection(std::string label, const std::string& conninfo, Silence silence);
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection();

    // If the wait ends in an exception, the statement is cancelled, but may yet succeed. The
    // connection then takes no other until recover() has been called.
    Rows execute(const std::string& sql, const std::vector<const char*>& values, Silence silence,
                 const CopyEnd& copy = {});

    // Waits for a cancelled statement to end, and rolls back. False if the session is lost or
    // silent.
    bool recover(double seconds);

    bool is_open() const;

    // Whether a server answered the attempt to connect, if only to turn it down.
    bool was_answered() const;

    // Throws libpq's reason for having no connection.
    [[noreturn]] void fail() const;

    // The host and port that were reached, as a connection string. The original string may have
    // listed several servers.
    std::string server() const;

    const pg_conn* get() const;

private:
    struct Handle;

    std::shared_ptr<pg_result> receive(Silence& silence, const CopyEnd& copy = {});
    void read_rows(Silence& silence, const CopyEnd& copy);
    void write_rows(Silence& silence, const CopyEnd& copy);
    void exchange(Silence& silence, bool has_unsent);
    void abandon();

    std::string label_;
    std::shared_ptr<Handle> handle_;
    bool lost_ = false;
    bool abandoned_ = false;
};

}  // namespace idgen::ctl
