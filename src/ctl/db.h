// One connection to one database.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "conninfo.h"
#include "text.h"

struct pg_conn;

namespace idgen::ctl {

using Row = Strings;  // NULL reads as ""
using Rows = std::vector<Row>;

// Never reconnects: the session's advisory locks are what entitles idgenctl to act on a node.
class Db {
public:
    // label begins this connection's error messages.
    Db(std::string label, const std::string& conninfo, int lock_timeout_ms);

    // sql is a pattern for format(), in which @idgen@ stands for the extension's schema. Several
    // statements make one transaction, and the last one's rows come back.
    template <typename... Arguments>
    Rows query(std::string_view sql, const Arguments&... arguments) {
        return execute(format(qualify(sql), arguments...));
    }

    template <typename... Arguments>
    Strings column(std::string_view sql, const Arguments&... arguments) {
        return first_column(query(sql, arguments...));
    }

    // The first field, or "" if there is no row.
    template <typename... Arguments>
    std::string value(std::string_view sql, const Arguments&... arguments) {
        const Strings values = column(sql, arguments...);
        return values.empty() ? "" : values.front();
    }

    template <typename... Arguments>
    bool test(std::string_view sql, const Arguments&... arguments) {
        return value(sql, arguments...) == "t";
    }

    bool has_schema(const std::string& name);

    // Looks the extension up again. Its schema is "" if it is not installed.
    void find_extension();
    const std::string& extension_schema() const { return extension_schema_; }

    // Where the user's own search_path would create a table.
    const std::string& default_schema() const { return default_schema_; }

    bool is_same_database(Db& other);
    bool is_connected() const;
    int major_version() const;

    // The host, port and database reached, wherever libpq found them.
    Keywords address() const;

private:
    Rows execute(const std::string& sql);
    std::string qualify(std::string_view sql) const;
    static Strings first_column(const Rows& rows);

    std::string label_;
    std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
    bool lost_ = false;
    std::string extension_schema_;
    std::string default_schema_;
};

// Rolls back unless committed.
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
