#include "db.h"

#include <libpq-fe.h>

#include "console.h"
#include "error.h"

namespace idgen::ctl {
namespace {

// Settings that a role or a database may have changed and that idgenctl relies on. Going through
// pg_settings skips those which this version of the server lacks.
constexpr const char* session_settings = R"(
    SELECT set_config(name, wanted, false)
    FROM (VALUES
        -- A step that was reported must survive a crash.
        ('synchronous_commit', CASE current_setting('synchronous_commit')
                               WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END),
        ('default_transaction_isolation', 'read committed'),
        ('lock_timeout', %L), ('statement_timeout', '0'), ('transaction_timeout', '0'),
        ('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),
        -- Free our locks even if this machine vanishes.
        ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'),
        -- Two nodes must show all rows, and print equal values alike.
        ('row_security', 'off'), ('DateStyle', 'ISO, YMD'), ('IntervalStyle', 'postgres'),
        ('TimeZone', 'UTC'), ('extra_float_digits', '3'), ('bytea_output', 'hex'),
        ('lc_monetary', 'C'), ('quote_all_identifiers', 'off'),
        ('standard_conforming_strings', 'on'), ('client_min_messages', 'warning'), ('jit', 'off')
    ) AS setting (name, wanted)
    JOIN pg_settings USING (name);

    -- Free them too if idgenctl is killed during a long statement. Not every platform can.
    DO $$ BEGIN
        SET client_connection_check_interval = 250;
    EXCEPTION WHEN invalid_parameter_value THEN
    END $$)";

std::string field(const PGresult* result, int code) {
    const char* text = PQresultErrorField(result, code);
    return text != nullptr ? text : "";
}

Error server_error(const std::string& label, const PGconn* connection, const PGresult* result) {
    const std::string state = field(result, PG_DIAG_SQLSTATE);
    if (state == "55P03" || state == "40P01") {  // lock_not_available, deadlock_detected
        return {Exit::busy, format("%s: gave up waiting for a lock", label),
                "Look for a long transaction in pg_stat_activity, or raise --lock-timeout."};
    }
    const std::string primary = field(result, PG_DIAG_MESSAGE_PRIMARY);
    const std::string detail = field(result, PG_DIAG_MESSAGE_DETAIL);
    return {Exit::failed,
            format("%s: %s%s", label, primary.empty() ? trim(PQerrorMessage(connection)) : primary,
                   detail.empty() ? "" : "\n" + detail),
            field(result, PG_DIAG_MESSAGE_HINT)};
}

}  // namespace

Db::Db(std::string label, const std::string& conninfo, int lock_timeout_ms)
    : label_(std::move(label)), connection_(nullptr, PQfinish) {
    const std::string settings = client_conninfo(conninfo, "idgenctl") + " client_encoding=UTF8";
    connection_.reset(PQconnectdb(settings.c_str()));
    if (!is_connected()) {
        throw Error(Exit::failed,
                    format("%s: %s", label_, trim(PQerrorMessage(connection_.get()))));
    }
    PQsetNoticeReceiver(
        connection_.get(),
        [](void*, const PGresult* notice) { warn(field(notice, PG_DIAG_MESSAGE_PRIMARY)); },
        nullptr);

    default_schema_ = value("SELECT pg_catalog.current_schema()");
    query("SET search_path = pg_catalog, pg_temp");
    query(session_settings, lock_timeout_ms);
    find_extension();
}

Rows Db::execute(const std::string& sql) {
    const std::unique_ptr<PGresult, decltype(&PQclear)> result(
        PQexec(connection_.get(), sql.c_str()), PQclear);
    const ExecStatusType status = PQresultStatus(result.get());
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK && status != PGRES_EMPTY_QUERY) {
        // libpq does not always mark the connection as bad at the first sign of its loss.
        lost_ = lost_ || field(result.get(), PG_DIAG_SQLSTATE).empty() ||
                field(result.get(), PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR";
        throw server_error(label_, connection_.get(), result.get());
    }

    Rows rows;
    for (int i = 0; i < PQntuples(result.get()); i++) {
        Row& row = rows.emplace_back();
        for (int j = 0; j < PQnfields(result.get()); j++) {
            row.emplace_back(PQgetvalue(result.get(), i, j));
        }
    }
    return rows;
}

std::string Db::qualify(std::string_view sql) const {
    return replace_all(std::string(sql), "@idgen@",
                       replace_all(format("%I", extension_schema_), "%", "%%"));
}

Strings Db::first_column(const Rows& rows) {
    Strings values;
    for (const Row& row : rows) {
        values.push_back(row.at(0));
    }
    return values;
}

bool Db::has_schema(const std::string& name) {
    return test("SELECT true FROM pg_namespace WHERE nspname = %L", name);
}

void Db::find_extension() {
    extension_schema_ = value(R"(
        SELECT nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
        WHERE extname = 'idgen')");
}

// Addresses can differ for one database, and a physical clone has its original's identifiers. But
// only sessions in one database see each other's advisory locks.
bool Db::is_same_database(Db& other) {
    const std::string key = value("SELECT hashtextextended(gen_random_uuid()::text, 0)");
    query("SELECT pg_advisory_lock(%L::bigint)", key);
    const bool same = !other.test("SELECT pg_try_advisory_xact_lock(%L::bigint)", key);
    query("SELECT pg_advisory_unlock(%L::bigint)", key);
    return same;
}

bool Db::is_connected() const { return !lost_ && PQstatus(connection_.get()) == CONNECTION_OK; }

int Db::major_version() const { return PQserverVersion(connection_.get()) / 10000; }

Keywords Db::address() const {
    const PGconn* connection = connection_.get();
    return {
        {"host", PQhost(connection)}, {"port", PQport(connection)}, {"dbname", PQdb(connection)}};
}

Transaction::Transaction(Db& db) : db_(db) { db_.query("BEGIN"); }

Transaction::~Transaction() {
    try {
        if (open_) {
            db_.query("ROLLBACK");
        }
    } catch (const std::exception&) {
        // The connection is lost, which rolls back as well.
    }
}

void Transaction::commit() {
    open_ = false;
    db_.query("COMMIT");
}

}  // namespace idgen::ctl
