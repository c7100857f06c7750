// One connection to one database.
#pragma once

#include <initializer_list>

#include "ctl/db/conninfo.h"
#include "ctl/db/sql.h"
#include "ctl/db/witness.h"

namespace idgen::ctl {

// A statement may take any time, as long as its session is seen to be working: see witness.h. If
// the session stalls, or the wait is interrupted, the statement is cancelled. The connection then
// takes no other until recover() has been called.
//
// A Db never reconnects by itself. A new session would lack the advisory locks that keep other runs
// of idgenctl away from the node.
class Db {
public:
    // label begins this connection's error messages.
    Db(std::string label, const std::string& conninfo, int lock_timeout_ms);

    // Without parameters, sql may hold several statements. They make one transaction, and the last
    // one's rows come back.
    template <typename... Values>
    Rows query(const Sql& sql, const Values&... parameters) {
        return execute(sql, {Parameter(parameters)...});
    }

    // The first row, for a query that always returns one.
    template <typename... Values>
    Row row(const Sql& sql, const Values&... parameters) {
        return query(sql, parameters...).at(0);
    }

    template <typename... Values>
    Strings column(const Sql& sql, const Values&... parameters) {
        return first_column(query(sql, parameters...));
    }

    // The first field, or "" if it is NULL or there is no row.
    template <typename... Values>
    std::string value(const Sql& sql, const Values&... parameters) {
        const Rows rows = query(sql, parameters...);
        return rows.empty() ? "" : rows.front().first();
    }

    // Whether there is a row, and its first field is true.
    template <typename... Values>
    bool test(const Sql& sql, const Values&... parameters) {
        return value(sql, parameters...) == "t";
    }

    template <typename... Values>
    int64_t number(const Sql& sql, const Values&... parameters) {
        return std::stoll(row(sql, parameters...).first());
    }

    // Runs a statement that may well fail, and returns the server's error if it does. Any other
    // failure, such as a lost connection or a wait for a lock, is thrown as usual.
    template <typename... Values>
    std::optional<Error> objection(const Sql& sql, const Values&... parameters) {
        try {
            query(sql, parameters...);
            return std::nullopt;
        } catch (const Error& error) {
            if (!is_objection(error)) {
                throw;
            }
            return error;
        }
    }
    bool is_objection(const Error& error) const {
        return error.code == Exit::failed && !error.sqlstate.empty() && is_connected();
    }

    // Runs a COPY TO STDOUT here, and feeds its rows to a COPY FROM STDIN in another session.
    void pipe(const Sql& copy_out, Db& to, const Sql& copy_in);

    // The two halves of pipe(), for rows that idgenctl handles itself. The sink gets one row at a
    // time.
    void copy_out(const Sql& sql, const Sink& sink) {
        execute(sql, {}, {.take = sink, .give = {}});
    }
    void copy_in(const Sql& sql, std::string_view rows);

    bool has_schema(const std::string& name);
    bool is_read_only();
    bool is_superuser();
    bool may_create_schema();
    std::string encoding();

    // Looks the extension up again. Its schema and version are "" if it is not installed.
    void find_extension();
    const std::string& extension_schema() const { return extension_schema_; }
    const std::string& extension_version() const { return extension_version_; }

    // Where the user's own search_path would create a table.
    const std::string& default_schema() const { return default_schema_; }

    const std::string& label() const { return label_; }

    // Whether both connections lead to one and the same database.
    bool is_same_database(Db& other);
    bool is_connected() const;
    int major_version() const;

    // The host, port and database reached, wherever libpq found them.
    Keywords address() const;

    // The same server as a connection string. Added to one that lists several, it picks this one.
    std::string server() const { return connection_->server(); }

    // After a failure, waits for any cancelled statement and rolls back any transaction. Returns
    // false if the connection is lost, or stays silent for that many seconds.
    bool recover(double seconds) { return connection_->recover(seconds); }

    // Opens a new session on the same server. It has none of the old one's locks.
    void reconnect(double seconds) { connect(seconds); }

    // Opens a second session on the same server.
    Db another(int lock_timeout_ms) const { return {label_, conninfo_, lock_timeout_ms}; }

    int pid() const { return pid_; }
    Witness witness() const { return {label_, conninfo_, pid_, lock_timeout_ms_}; }

private:
    void connect(double seconds);
    bool shows_life();
    Rows execute(const Sql& sql, std::initializer_list<Parameter> parameters,
                 const CopyEnd& copy = {});
    static Strings first_column(const Rows& rows);

    std::string label_;
    std::string conninfo_;
    int lock_timeout_ms_;
    std::unique_ptr<Connection> connection_;
    std::optional<Witness> witness_;
    int pid_ = 0;
    std::string extension_schema_;
    std::string extension_version_;
    std::string default_schema_;
};

// A transaction that lasts for a scope, and rolls back unless it is committed.
class Transaction {
public:
    explicit Transaction(Db& db);
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction();

    void commit();

private:
    Db& db_;
    bool open_ = true;
};

}  // namespace idgen::ctl
